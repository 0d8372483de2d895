"""`check`, `evaluate`, and the warning about rules that have no groundings."""

import json
import shutil

import pytest

import pslpy
from pslpy.cli.main import main
from pslpy.locations import bundled

KARATE = str(bundled("models") / "karate" / "karate.psl")
DATA = {
    "Ad": [("ann", 0.5), ("bob", 1.0)],
    "Pal": [("ann", "bob"), ("bob", "cy")],
    "Buy.targets": ["ann", "bob"],
}


def test_every_fault_of_the_grounding_at_once():
    model = pslpy.parse(
        "1: Pal(A, B) & Buy(A) -> Buy(B)\n"
        "-1: Ad(A) -> Buy(A)\n"
        "Ad(A) <= 0.7 .\n"
        "1: Buy(+B) / |B| <= Ad(A) {B: Pal(A, B)}\n"
        "1: !Buy(A)\n"
    )
    check = model.check(DATA)
    causes = ["Buy(cy) is needed", "negative weight", "observations alone break", "divides by zero"]
    assert not check.ok
    assert [f.place.split(":")[1] for f in check.faults] == ["1", "2", "3", "4"]
    assert all(cause in f.cause for cause, f in zip(causes, check.faults, strict=True))
    assert [rule.groundings for rule in check.rules] == [None, 2, 0, None, 2]
    assert "4 faults" in repr(check)


def test_every_fault_of_the_data_at_once():
    check = pslpy.parse("1: Ad(A) & Pal(A, B) -> Buy(A)").check(
        DATA | {"Ad": [("ann", 2.0)], "Pal": [("ann", "bob", 0.1), ("ann", "bob", 0.2)]}
    )
    assert len(check.faults) == 2


def test_a_grounding_that_cannot_fit(monkeypatch):
    monkeypatch.setattr("pslpy.grounding.limits.capacity", lambda *_, **__: 2e6)
    model = pslpy.parse("1: !Buy(A)\n1: Buy(A) & Buy(B) -> Buy('0')")
    check = model.check({"Buy.targets": list(range(600))})
    assert [(f.place, "too large" in f.cause) for f in check.faults] == [("<model>:2:1", True)]
    assert check.rules[0].groundings == 600


def test_check_command(tmp_path, capsys):
    assert main(["check", KARATE, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["status"], summary["variables"], summary["potentials"]) == ("ok", 64, 278)
    assert main(["check", KARATE]) == 0
    assert "no faults: 64 variables, 278 potentials" in capsys.readouterr().out

    (tmp_path / "bad.psl").write_text("1: A(X) -> B(Y)\n1: A(X) & -> B(X)\n")
    assert main(["check", str(tmp_path / "bad.psl"), "--json"]) == 2
    out, err = capsys.readouterr()
    assert len(json.loads(out)["faults"]) == err.count("error:") == 2


@pytest.mark.parametrize(
    ("rule", "data", "reason"),
    [
        ("Saw(A) -> Buy(A)", {"Saw": []}, "because Saw is empty"),
        ("Saw(A) -> Buy(A)", {"Saw": [("ann", 0.0)]}, "every atom of Saw is 0"),
        ("Pal(A, 'Bob') -> Buy(A)", {}, "Pal has no Bob as argument 2, only bob, cy"),
        (
            "Saw(A) & Ad(A) -> Buy(A)",
            {"Saw": ["Ann"]},
            "Saw(A) and Ad(A) share no constant for A: Ann against ann, bob",
        ),
        ("Pal(A, B) & Pal(B, A) -> Buy(A)", {}, "no rows fit together"),
        ("Buy(A) & Saw(A) -> Ad(A)", {"Saw": ["bob"]}, "always satisfied or wholly observed"),
        ("Buy(+A) <= 5", {}, "always satisfied"),
        ("Pal(A, B) -> Ad(A)", {}, "none of its predicates has targets"),
    ],
)
def test_why_a_rule_has_no_groundings(rule, data, reason):
    given = {name: rows for name, rows in (DATA | data).items() if name[:3] in rule + "Buy"}
    with pytest.warns(pslpy.PSLWarning) as caught:
        pslpy.parse(f"1: !Buy(A)\n1: {rule}").ground(given)
    (message,) = (str(w.message) for w in caught if "no groundings" in str(w.message))
    assert "<model>:2:1" in message
    assert reason in message


def test_many_idle_rules_give_one_warning():
    rules = "1: !Buy(A)\n" + "".join(f"1: Buy(A) <= {n}\n" for n in range(2, 10))
    with pytest.warns(pslpy.PSLWarning, match=r"(?s)8 rules have no.*numbered 6, 7, 8") as caught:
        pslpy.parse(rules).ground({"Buy.targets": ["ann"]})
    assert len(caught) == 1


@pytest.mark.parametrize("format", ["tsv", "parquet"])
def test_saved_predictions_score_as_the_result_did(tmp_path, capsys, format):
    result = pslpy.load(KARATE).infer(output=tmp_path, format=format)
    assert main(["evaluate", KARATE, str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"] == result.metrics


def test_missing_predictions_are_refused(tmp_path):
    model = pslpy.load(KARATE)
    with pytest.raises(pslpy.PSLError, match="no predictions for Faction"):
        model.evaluate(tmp_path)
    (file,) = model.infer().save(tmp_path)
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[1:]))
    with pytest.raises(pslpy.PSLError, match=r"1 of 64 targets have no prediction: Faction\(1, "):
        model.evaluate(tmp_path)
    file.write_text("".join([*reversed(lines), "99\tofficer\t1\n"]))
    with pytest.warns(pslpy.PSLWarning, match=r"Faction\(99, officer\)"):
        assert model.evaluate(tmp_path) == model.infer().metrics

    shutil.copytree(bundled("models") / "karate" / "data", tmp_path / "data")
    (tmp_path / "data" / "Faction.truth.tsv").unlink()
    with pytest.raises(pslpy.PSLError, match="nothing to score"):
        model.evaluate(tmp_path, tmp_path / "data")


def test_ground_and_explain_commands(capsys):
    assert main(["ground", KARATE]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 1 + 278
    assert main(["ground", KARATE, "--rule", "1", "--atom", "Faction(8, officer)", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)["groundings"]
    assert (row["text"], row["weight"]) == ("Faction(8, +Side) = 1 .", None)
    assert main(["explain", KARATE, "Faction(8, officer)", "--json"]) == 0
    forces = [row["force"] for row in json.loads(capsys.readouterr().out)["forces"]]
    assert max(forces) > 0.5
    assert sum(forces) == pytest.approx(0, abs=1e-4)
    assert main(["explain", KARATE, "Faction(8, oficer)"]) == 2
    assert "did you mean Faction(8, officer)?" in capsys.readouterr().err


def faults_of(capsys, folder, model, ads):
    (folder / "data").mkdir()
    (folder / "data/Ad.tsv").write_text(ads)
    (folder / "m.psl").write_text(model)
    assert main(["check", str(folder / "m.psl"), "--json"]) == 2
    return json.loads(capsys.readouterr().out)["faults"]


DECLARED = "observed Ad(Person)\ntarget Buy(Person)\n"


def test_check_goes_on_from_faulty_rules_to_the_data(capsys, tmp_path):
    rules = "1: Ad(P, Q) -> Buy(P)\n1: !Ad(P) -> Ad(P)\n1: Ad(P) ->\n1: Ads(P) -> Buy(P)\n"
    faults = faults_of(capsys, tmp_path, DECLARED + rules, "ann\t3\n")
    causes = [
        "takes 1 argument",
        "unbound",
        "`->`",
        "Ads, but it has no data",
        "'3' is not a number",
    ]
    assert all(cause in fault["cause"] for cause, fault in zip(causes, faults, strict=True))
    assert faults[3]["place"].endswith("m.psl:6:4") and "did you mean Ad?" in faults[3]["fix"]


def test_check_goes_on_from_faulty_rules_to_the_groundings(capsys, tmp_path):
    rules = "1: Ad(P, Q) -> Buy(P)  Ad(P) <= 0.5 .\n1: !Buy(P)\n"
    _, broken = faults_of(capsys, tmp_path, DECLARED + rules, "ann\n")
    assert "observations alone break" in broken["cause"]


@pytest.mark.parametrize(
    "model", ["1: Ad(P) -> Buy(P) &\n1: !Ad(P)", "observed Ad(Person\n1: Ad(P) -> Buy(P)"]
)
def test_what_check_leaves_out_causes_no_further_fault(capsys, tmp_path, model):
    assert len(faults_of(capsys, tmp_path, model, "ann\n")) == 1


def test_a_query_that_finds_no_targets_is_named():
    model = pslpy.parse("target Buy(P: Person) where Ad(P)\n1: !Buy(P)")
    with pytest.warns(pslpy.PSLWarning, match="Buy has no targets: .* its `where` query"):
        model.infer({"Ad": []})
