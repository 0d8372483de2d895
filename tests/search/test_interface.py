"""Search through the interface that ADMM has too: methods, updates, explanations and faults."""

import numpy as np
import pandas as pd
import pytest

import pslpy
from pslpy.cli.main import main
from pslpy.locations import bundled
from tests.search.small import DECLARATIONS, SET_PAIRS, TABLED, world

pytestmark = pytest.mark.filterwarnings("ignore")
RULES = [TABLED[0], TABLED[4], TABLED[9], TABLED[11], TABLED[14], SET_PAIRS[1], SET_PAIRS[4]]
TEXT = DECLARATIONS + "".join(f"{0.3 + at / 5} {rule}\n" for at, rule in enumerate(RULES))


def test_either_method_solves_a_program_ground_for_the_other():
    model, data = pslpy.parse(TEXT), world(1)
    searched, relaxed = model.infer(data), model.infer(data, method="admm")
    assert relaxed.objective <= searched.objective + 1e-3
    assert relaxed.potentials == searched.potentials
    assert model.ground(data).solve(method="admm").objective == pytest.approx(relaxed.objective)
    from_admm = model.ground(data, method="admm").solve(method="rgs")
    assert from_admm.objective == pytest.approx(searched.objective)


def test_admm_gives_a_start_that_random_ones_miss():
    model = pslpy.parse(
        "target On(T)\n1: Next(A, B) + On(A) - On(B) = 1\n0.5: On(0)\n0.001: !On(T)"
    )
    data = {"Next": [(at, at + 1) for at in range(200)], "On.targets": [[at] for at in range(201)]}
    assert model.infer(data, method="rgs(start=admm)").objective == pytest.approx(0.201)
    assert model.infer(data, method="rgs").objective > 0.3


def test_new_evidence_gives_the_answer_of_a_fresh_run():
    model, data, new = pslpy.parse(TEXT), world(0), [("i9", "g", 0.6)]
    program = model.ground(data)
    program.solve()
    program.observe({"Has": new})
    fresh = model.infer(data | {"Has": data["Has"] + new})
    assert program.solve().objective == pytest.approx(fresh.objective)
    assert program.variables == fresh.variables


def test_a_target_in_no_grounding_is_0():
    model = pslpy.parse("target On(T)\ndomain T = 1..40\n1: On(1)\ninfer rgs(alpha=0)")
    assert model.infer({})["On"].value.sum() == 1


@pytest.mark.parametrize("seed", range(3))
def test_groundings_of_tabled_rules_add_up(seed):
    model, data = pslpy.parse(TEXT), world(seed)
    result = model.infer(data)
    every, rules = result.groundings(), result.rules
    assert every.groupby("rule").size().tolist() == [n for n in rules["count"] if n]
    assert every.force.sum() == pytest.approx(result.objective)
    assert rules.penalty.sum() == pytest.approx(result.objective)
    assert (rules.violated_share * rules["count"]).sum() == pytest.approx(
        (every.distance > 0).sum()
    )
    assert model.check(data).summary()["potentials"] == result.potentials
    for rule, violated in [(None, None), (None, True), (2, True), (3, True), (4, False), (5, None)]:
        all_of_them = result.groundings(rule=rule, violated=violated).distance
        first = result.groundings(rule=rule, violated=violated, limit=7).distance
        assert first.tolist() == all_of_them[:7].tolist()


def test_forces_are_what_each_grounding_saves():
    text = "target On(T)\ndomain T = {a, b}\n3: On('a')\n-0.5: On('b') ^2\n1: !On(T)\n"
    result = pslpy.parse(text + "On('a') -> On('b') .\ninfer rgs").infer({})
    assert result.explain("On(a)").frame.dropna().set_index("rule").force.to_dict() == {
        0: 3,
        2: -1,
        3: 0,
    }
    held = result.explain("On(b)")
    assert held.frame.set_index("rule").force.to_dict() == {1: -0.5, 2: -1, 3: 1.5}
    assert "would save 1.5, but break a hard rule" in str(held)
    assert result.margins("On").margin.tolist() == [2, -1.5]


def test_a_vast_rule_is_never_written_out(tmp_path):
    text = (bundled("models") / "handwriting" / "handwriting.psl").read_text()
    model = pslpy.parse(text + "domain Char = 1..15")
    data = {"Pixel": [(0, 0)], "Next": [(at, at + 1) for at in range(3000)]}
    result = model.infer(data, method="rgs(restarts=1)")
    assert result.potentials == model.check(data).summary()["potentials"] > 10**8
    assert len(result.groundings(rule=4, limit=3)) == 3
    assert "less it costs" in result.report(tmp_path / "report.html").read_text()
    with pytest.raises(pslpy.PSLError, match="are listed"):
        result.groundings()


def test_broken_hard_rules_exit_3(tmp_path, capsys):
    (tmp_path / "data").mkdir()
    (tmp_path / "half.psl").write_text("target On(T)\ndomain T = {a}\nOn(T) = 0.5 .\ninfer rgs")
    assert main(["infer", str(tmp_path / "half.psl"), "-o", str(tmp_path / "out")]) == 3
    assert "On(a)" in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*"))


SAME = "target Same(T, T)\ndomain T = 1..3\n1: Same(A, B)\n"


@pytest.mark.parametrize(
    ("text", "data", "cause"),
    [
        (SAME + "structure Same: partition", {}, "admm cannot keep Same a partition"),
        (SAME + "structure Same: partitoin", {}, "did you mean partition"),
        (SAME + "structure Same: tree", {}, "of which one is `one`"),
        (SAME + "structure Same: partition\ninfer rgs", {"Same": [(1, 2)]}, r"Same\(1, 2\) is obs"),
        (SAME + "infer rgs(alpha=2)", {}, "at most 1 or auto"),
        ("target On(T)\n1: On(T)\nevaluate On: muc", {}, "scores pairs"),
    ],
)
def test_faults_are_named(text, data, cause):
    with pytest.raises(pslpy.PSLError, match=cause):
        pslpy.parse(text).infer(data)


def test_signed_features_are_split_and_scaled_like_the_training_table():
    train = pd.DataFrame({"age": [10, 20, 60], "flat": [7, 7, 7]})  # mean 30, farthest 30 away
    test = pd.DataFrame({"flat": [9, 7, 7], "age": [15, 300, np.nan]}, index=["a", "b", "c"])
    rows = pslpy.as_evidence(test, like=train).values.tolist()
    assert rows == [["a", "age-", 0.5], ["b", "age+", 1.0]]
    with pytest.raises(pslpy.PSLError, match="same columns"):
        pslpy.as_evidence(test[["age"]], like=train)
