"""What is not bought has no say, and what is bought counts as in plain inference."""

import re
from random import Random

import pandas as pd
import pytest

import pslpy


def bought(result):
    return set(zip(result.purchases.predicate, result.purchases.part, strict=True))


def twin(text, data, items):
    """The same state as an ordinary model, whose rules ask whether each test was ordered."""
    text = re.sub(r" cost \d per P|acquire.*", "", text)
    text = re.sub(r"!(Swab|Scan)\((\w), I\)", r"Got\1(\2) & \g<0>", text)
    data = dict(data)
    for name in ("Swab", "Scan"):
        data[name] = [row for row in data[name] if (name, row[0]) in items]
        data[f"Got{name}"] = [(part,) for predicate, part in items if predicate == name]
    return pslpy.parse(text), data


@pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")
def test_each_step_is_plain_inference_on_what_was_bought(text, kind, ward):
    method = "admm(tolerance=1e-9)" if kind == "admm" else "rgs(restarts=200)"
    results = list(pslpy.parse(text).steps(ward, budget=1, method=method, threads=1))
    assert results[0].cost == 0 and results[-1].cost == results[-1].full_cost
    for result in (results[0], results[3], results[-1]):
        model, data = twin(text, ward, bought(result))
        expected = model.infer(data, method=method, threads=1)
        assert result.objective == pytest.approx(expected.objective, rel=1e-6)
        assert result.potentials == expected.potentials
        assert list(result.rules.penalty) == pytest.approx(list(expected.rules.penalty), abs=1e-3)


@pytest.mark.parametrize(
    "rule",
    [
        "1: !Test(P, 'x') -> Sick(P)",
        "1: !Sick(P) -> Test(P, 'x')",
        "1: Test(P, +K) + Sick(P) >= 1",
        "Test(P, 'x') | Sick(P) .",
        "1: Person(P) & !Test('ann', 'x') -> Sick(P)",
    ],
)
@pytest.mark.parametrize("method", ["admm", "rgs"])
def test_unbought_is_not_false(rule, method):
    head = "observed Person(Who)\nobserved Test(P: Who, Kind) cost 1 per P\ntarget Sick(Who)\n"
    model = pslpy.parse(f"{head}0.1: !Sick(P)\n{rule}")
    data = {"Person": ["ann"], "Test": [("ann", "x", 0)]}
    values = [step["Sick"].value[0] for step in model.steps(data, method=method)]
    assert values == pytest.approx([0, 1], abs=1e-3)


def test_scrambling_unbought_values_changes_nothing(learned, ward):
    result, random = learned.infer(ward, threads=1), Random(2)
    items, scrambled = bought(result), dict(ward)
    assert 0 < result.cost < result.full_cost
    for name in ("Swab", "Scan"):
        own = [row for row in ward[name] if (name, row[0]) in items]
        rest = [(p, i, random.random()) for p, i, _ in ward[name] if (name, p) not in items]
        scrambled[name] = own + random.sample(rest, len(rest) // 2)
    del scrambled["Has.truth"]
    again = learned.infer(scrambled, threads=1)
    pd.testing.assert_frame_equal(again.purchases, result.purchases, check_exact=True)
    pd.testing.assert_frame_equal(again["Has"], result["Has"], check_exact=True)


def test_a_budget_of_1_is_plain_inference(text, ward):
    result = pslpy.parse(text).infer(ward, budget=1)
    expected = pslpy.parse(re.sub(r" cost \d per P|acquire.*", "", text)).infer(ward)
    pd.testing.assert_frame_equal(result["Has"], expected["Has"], check_exact=True)
    assert result.cost == result.full_cost == 5 * len(ward["Has.truth"])


def test_an_explanation_knows_only_what_was_bought(text, ward):
    result = pslpy.parse(text).infer(ward, budget=0.1)
    swabbed = {part for name, part in bought(result) if name == "Swab"}
    for patient in (min(swabbed), min({p for p, _ in ward["Has.truth"]} - swabbed)):
        told = str(result.explain(f"Has({patient}, flu)", top=50))
        assert (f"Swab({patient}," in told) == (patient in swabbed)


@pytest.mark.parametrize("method", ["admm", "rgs"])
def test_a_part_reaches_its_targets_through_another_predicate(method):
    model = pslpy.parse("""
        observed Hint(Who) observed From(Sample, Who) observed Assay(S: Sample) cost 2
        target Sick(Who)
        1: Hint(P) -> Sick(P) ^2
        1: !Hint(P) -> !Sick(P) ^2
        9: From(S, P) & Assay(S) -> Sick(P) ^2
    """)
    hints, samples = [("ann", 0.05), ("bob", 0.45), ("cy", 1)], ["s1", "s2", "s3"]
    data = {"Hint": hints, "From": [*zip(samples, dict(hints), strict=True)], "Assay": samples}
    result = model.infer(data, cost=3, method=method)
    assert bought(result) == {("Assay", "s2")}
    assert list(result["Sick"].value.round()) == [0, 1, 1]


@pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")
@pytest.mark.parametrize("rule", ["Seen(I, W) -> Tag(I, T)", "Seen(I, W) -> !Tag(I, T) ^2"])
def test_tabled_sets_are_scored_as_in_plain_inference(rule):
    random = Random(0)
    text = f"""observed Seen(I: Item, Word) cost 1 per I
        target Tag(Item, Label) domain Label = 1..3 domain Item = 1..5
        1 per(W, T): {rule}
        0.3: Tag(I, 1) -> Tag(I, 2)
        infer rgs"""
    table = [(word, label, random.gauss(0, 1)) for word in "ab" for label in (1, 2, 3)]
    rows = [(item, word, random.random()) for item in range(1, 6) for word in "ab"]
    model = pslpy.parse(text).with_table(0, table)
    result = model.infer({"Seen": rows}, cost=3)
    kept = [row for row in rows if ("Seen", str(row[0])) in bought(result)]
    expected = model.ground({"Seen": kept}).solve()
    assert len(kept) == 6 and result.objective == pytest.approx(expected.objective)
    assert list(result.margins("Tag").margin) == pytest.approx(list(expected.margins("Tag").margin))


@pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")
@pytest.mark.parametrize("method", ["admm", "rgs"])
def test_a_purchase_can_break_a_hard_rule(method):
    model = pslpy.parse("observed A(X) cost 1\ntarget B(X)\nA(X) -> B(X) .\n!B(X) .")
    steps = model.steps({"A": ["a"]}, method=method)
    assert [step.status for step in steps] == ["solved", "infeasible"]
