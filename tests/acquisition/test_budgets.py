"""Limits, providers, and what a result tells."""

import json
import shlex
import sys
import time
from collections import Counter

import pandas as pd
import pytest

import pslpy
from pslpy.cli.main import main
from tests.acquisition.conftest import CLINIC


class Lab:
    """Takes its table out of the data, and counts what it is asked for."""

    def __init__(self, data, name, fails_after=None, seconds=0):
        self.rows, self.asked, self.calls = data.pop(name), Counter(), 0
        self.fails_after, self.seconds = fails_after, seconds

    def __call__(self, parts):
        if self.calls == self.fails_after:
            self.fails_after = None
            raise OSError("the lab is closed")
        self.calls += 1
        self.asked.update(parts)
        time.sleep(self.seconds * len(parts))
        return (row for row in self.rows if row[0] in parts)


def test_spending_keeps_to_any_budget(learned, ward):
    costs = [learned.infer(ward, budget=share, threads=1).cost for share in (0.003, 0.13)]
    full = 5 * len(ward["Has.truth"])
    for cost, share in zip(costs, (0.003, 0.13), strict=True):
        assert share * full - 4 < cost <= share * full
    assert 3 < learned.infer(ward, cost=7.5).cost <= 7


def test_rounding_never_overspends():
    model = pslpy.parse("observed A(X) cost 0.1\ntarget B(X)\n1: A(X) -> B(X)")
    costs = [model.infer({"A": range(9)}, cost=limit).cost for limit in (0.3, 0.7, 0.8)]
    assert costs == [0.2, 0.1 * 6, 0.8]  # as floats, 3 * 0.1 and 7 * 0.1 are too much


def test_providers_are_asked_once_for_what_is_bought(learned, ward):
    expected = learned.infer(ward, threads=1)
    labs = {name: Lab(ward, name) for name in ("Swab", "Scan")}
    assert learned.infer(ward, providers=labs, budget=0).cost == 0
    assert not any(lab.calls for lab in labs.values())
    result = learned.infer(ward, providers=labs, threads=1)
    pd.testing.assert_frame_equal(result.purchases, expected.purchases)
    assert result.objective == pytest.approx(expected.objective)
    for name, lab in labs.items():
        own = result.purchases[result.purchases.predicate == name]
        assert lab.asked == Counter(own.part)
        assert lab.calls < len(result.steps)
    assert set(result.measured_costs) == set(result.purchases.predicate)


def test_a_step_is_bought_only_when_asked_for(plain, ward):
    lab = Lab(ward, "Swab")
    steps = plain.steps(ward, providers={"Swab": lab})
    assert next(steps).cost == lab.calls == 0
    assert len(next(steps).purchases.query("predicate == 'Swab'")) == lab.asked.total() > 0


def test_what_was_paid_for_survives_a_failure(plain, ward):
    expected, lab = plain.infer(ward), Lab(ward, "Swab", fails_after=2)
    with pytest.raises(
        pslpy.ProviderError, match="Swab raised OSError: the lab is closed"
    ) as error:
        plain.infer(ward, providers={"swab": lab})
    result = plain.infer(ward, providers=error.value.providers)
    assert set(lab.asked.values()) == {1}
    pd.testing.assert_frame_equal(result.purchases, expected.purchases)


def test_a_folder_keeps_deliveries_for_another_run(plain, ward, tmp_path):
    lab = Lab(ward, "Scan")
    for budget in (0.2, 1):
        provider = pslpy.Provider(lab, batch=5, folder=tmp_path / "paid")
        result = plain.infer(ward, providers={"Scan": provider}, budget=budget)
    assert lab.asked == Counter(patient for patient, _ in ward["Has.truth"])
    assert result.objective == plain.infer(ward | {"Scan": lab.rows}, budget=1).objective
    next((tmp_path / "paid").iterdir()).write_text("damaged")
    with pytest.raises(pslpy.PSLError, match="does not hold bought rows of Scan"):
        plain.infer(ward, providers={"Scan": pslpy.Provider(lab, folder=tmp_path / "paid")})


@pytest.mark.parametrize(
    ("provider", "cause"),
    [
        (lambda parts: [(parts[0], "flu", 1.5)], "1.5"),
        (lambda parts: [(parts[0], "flu", float("nan"))], "returned bad rows"),
        (
            lambda parts: [("nobody", "flu", 1)],
            r"Swab\(nobody, flu\) belongs to a part that was not",
        ),
        (lambda parts: [(parts[0],)], "returned bad rows"),
        (lambda parts: None, "not a table"),
        (lambda parts: sys.exit(1), "raised SystemExit"),
        ("swab.py", "a str is no provider"),
    ],
)
def test_bad_providers_are_named(plain, ward, provider, cause):
    with pytest.raises(pslpy.PSLError, match=cause):
        plain.infer(ward, providers={"Swab": provider})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": 30}, "at most 1"),
        ({"budget": float("nan")}, "budget"),
        ({"budget": True}, "budget"),
        ({"cost": -1}, "at least 0"),
        ({"deadline": "soon"}, "deadline"),
        ({"providers": {"Swap": list}}, "did you mean Swab"),
        ({"providers": {"Swab": list, "SWAB": list}}, "two providers"),
        ({"providers": list}, "must be a dict"),
    ],
)
def test_bad_options_are_named(plain, ward, options, cause):
    with pytest.raises(pslpy.PSLError, match=cause):
        plain.infer(ward, **options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("target A(X) cost 1", "only an observed predicate"),
        ("observed A(X) cost 0", "a cost must lie between"),
        ("observed A(X, Y) cost 1", "by which argument"),
        ("observed A(X, X) cost 1 per X", "several arguments"),
        ("observed A(Image, Y) cost 1 per Imag", "did you mean Image"),
        ("observed A(X) cost 1\ntarget C(X) where A(X)", "may be unbought"),
        ("observed A(X) cost 1\n1: A(+X) <= B('b')", "a sum cannot run over parts"),
        ("acquire anytime", "nothing to acquire"),
        ("observed A(X) cost 1\nacquire any_time", "did you mean anytime"),
        ("observed A(X)", "a budget needs a predicate with a cost"),
        ("observed A(X) cost 1\nacquire one_step", "has no policy yet"),
    ],
)
def test_bad_models_are_named(text, cause):
    with pytest.raises(pslpy.PSLError, match=cause):
        pslpy.parse(f"{text}\n1: !B(X)").infer({}, budget=0.5)


def test_a_deadline_stops_the_buying(plain, ward, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    labs = {name: Lab(ward, name, seconds=1) for name in ("Swab", "Scan")}
    result = plain.infer(ward, providers=labs, budget=1, deadline=20.5)
    assert len(result.purchases) == clock[0] == 20
    assert result.measured_costs == {"Swab": 1000, "Scan": 1000}


def test_the_curve_and_the_report(plain, ward, tmp_path):
    result = plain.infer(ward)
    curve = result.curve().groupby("strategy")
    assert set(curve.groups) == {"policy", "least_confident", "random", "uniform", "oracle"}
    assert set(curve.accuracy.first()) == {result.steps.accuracy[0]}
    assert list(curve.get_group("uniform").share) == [0, 0.2, 1]
    assert curve.get_group("oracle").accuracy.iloc[-1] > result.steps.accuracy.iloc[-1]
    assert "● oracle" in result.report(tmp_path / "all.html").read_text("utf-8")
    lab = Lab(ward, "Scan")
    result = plain.infer(ward, providers={"Scan": lab})
    calls, page = lab.calls, result.report(tmp_path / "own.html").read_text("utf-8")
    with pytest.raises(pslpy.PSLError, match="buy=True"):
        result.curve()
    assert "● this run" in page and lab.calls == calls


def test_the_command_line_keeps_what_a_failed_run_paid_for(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "beside_lab.py").write_text("GREETING = 'this is no JSON'")
    (tmp_path / "lab.py").write_text(
        "from pathlib import Path\n"
        "from beside_lab import GREETING\n"
        "def scan(parts):\n"
        "    print(GREETING)\n"
        "    if Path('asked').exists() and not Path('open').exists():\n"
        "        raise OSError('closed')\n"
        "    with open('asked', 'a') as log:\n"
        "        print(*parts, file=log)\n"
        "    return [(part, 'flu', 0.5) for part in parts]\n"
    )
    main(["example", "clinic"])
    command = shlex.split("infer clinic/clinic.psl --provider Scan=lab.py:scan --budget 0.2 --json")
    assert main(command) == 2
    folder = capsys.readouterr().err.partition("--paid ")[2].strip()
    (tmp_path / "open").touch()
    assert main([*command, "--paid", folder]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert 0.19 < summary["cost"] / summary["full_cost"] <= 0.2
    assert set(Counter((tmp_path / "asked").read_text().split()).values()) == {1}


def test_a_start_from_admm_is_refused_under_a_budget():
    model = pslpy.parse("observed Scan(P) cost 1  target Ill(P)  1: Scan(X) -> Ill(X)")
    with pytest.raises(pslpy.PSLError, match="cannot start from admm"):
        model.infer({"Scan": ["ann"]}, method="rgs(start=admm)", budget=0.5)
    with pytest.raises(pslpy.PSLError, match="cannot start from admm"):
        model.steps({"Scan": ["ann"]}, method="rgs(start=admm)")


TESTS = "observed Test(P) cost 1  observed Hint(P)  target Ill(P)  0.1: Hint(P) -> Ill(P)\n"
HINTS = {"Hint": [(patient, 0.5) for patient in range(10)], "Test": [1, 2, 3]}


@pytest.mark.filterwarnings("ignore:a rule has no groundings")
@pytest.mark.parametrize("method", ["admm", "rgs"])
@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        ("1: Test(P) -> Ill(P)", "789"),
        ("1: Test(2) & Hint(P) -> !Ill(P)", "2"),
        ("1: Test(P) & Ill(P) & Hint(Q) -> Ill(Q)", "0123456789"),
        ("", ""),
    ],
)
def test_what_cannot_matter_is_not_bought(rule, wanted, method):
    data = HINTS | {"Ill": range(7)}
    result = pslpy.parse(TESTS + rule).infer(data, method=method, deadline=1e6)
    assert set(result.purchases.part) == set(wanted)
    everything = pslpy.parse(TESTS + rule).infer(data, method=method)
    assert result.objective == pytest.approx(everything.objective, abs=1e-3)


@pytest.mark.parametrize("method", ["admm", "rgs"])
@pytest.mark.parametrize("rule", ["Ill(P) = 1 .  Ill(P) = 0 .", "Hint(P) = 1 ."])
def test_nothing_is_bought_for_hard_rules_that_cannot_hold(rule, method):
    model = pslpy.parse(f"{TESTS}1: Test(P) -> Ill(P)\n{rule}")
    with pytest.warns(pslpy.PSLWarning, match="hard rule"):
        result = model.infer(HINTS, method=method, budget=0.9)
    assert (result.status, result.cost) == ("infeasible", 0)


def test_a_free_rule_without_groundings_is_named_under_a_budget():
    model = pslpy.parse(f"{TESTS}1: Test(P) -> Ill(P)")
    with pytest.warns(pslpy.PSLWarning, match="a rule has no groundings\n.*Hint"):
        model.infer(HINTS | {"Hint": []}, budget=0.5)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, MemoryError, pslpy.PSLError])
@pytest.mark.parametrize("call", ["infer", "learn"])
def test_whatever_stops_a_call_keeps_what_was_paid_for(plain, ward, stop, call):
    def progress(phase, share, note):
        if lab.calls:
            raise stop("stopped")

    lab, limit = Lab(ward, "Swab"), {"budget": 1} if call == "infer" else {}
    with pytest.raises(stop) as error:
        getattr(plain, call)(ward, providers={"Swab": lab}, progress=progress, **limit)
    plain.infer(ward, providers=error.value.providers, budget=1)
    assert set(lab.asked.values()) == {1}


def test_nothing_is_bought_to_learn_without_truth(ward):
    lab, model = Lab(ward, "Swab"), pslpy.parse(CLINIC.partition("acquire")[0])
    del ward["Has.truth"]
    with pytest.raises(pslpy.PSLError, match="truth"):
        model.learn(ward, providers={"Swab": lab})
    assert not lab.calls
