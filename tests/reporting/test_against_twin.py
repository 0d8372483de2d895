"""Listings, forces and exports on random models, against the nested loops of `twin`."""

import warnings
from collections import Counter

import numpy as np
import pytest

import pslpy
from pslpy.grounding import lookups
from pslpy.spelling import atom_text, constant_text
from tests.random_models import random_case, seeds

pytestmark = pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")
TIGHT = "admm(tolerance=1e-10)"


def solved(seed):
    case = random_case(seed, hard=0.25, per=0.2)
    program = pslpy.parse(case.text).ground(case.data, threads=1)
    with warnings.catch_warnings(action="ignore"):
        result = program.solve(method=TIGHT)
    values = {
        (name, tuple(row[:-1])): row[-1]
        for name, rows in case.world.targets.items()
        if rows
        for row in result[name].itertuples(index=False)
    }
    return case, program, result, values


def named(rule, substitution):
    return rule, frozenset(f"{name} = {constant_text(c)}" for name, c in substitution.items())


def listed(frame):
    pairs = zip(frame["rule"], frame["substitution"], strict=True)
    return [(rule, frozenset(filter(None, text.split(", ")))) for rule, text in pairs]


def potentials(case):
    return {named(g.rule, g.substitution): g for g in case.groundings if g.coefficients}


@pytest.mark.parametrize("seed", seeds(12))
def test_frames_list_the_potentials(seed):
    case, program, result, values = solved(seed)
    expected, frame = potentials(case), result.groundings()
    assert Counter(listed(frame)) == Counter(listed(program.groundings())) == Counter([*expected])
    assert len(frame) == result.potentials
    distances = [expected[key].distance(values) for key in listed(frame)]
    assert frame["distance"].tolist() == pytest.approx(distances, abs=1e-9)
    assert frame["weight"].tolist() == [case.rules[rule].weight or np.inf for rule in frame["rule"]]

    assert len(result.groundings(violated=True)) == sum(d > 1e-4 for d in distances)
    assert len(result.groundings(violated=False)) == sum(d <= 1e-4 for d in distances)
    worst = sorted(distances, reverse=True)[:3]
    assert result.groundings(limit=3)["distance"].tolist() == pytest.approx(worst, abs=1e-9)
    assert program.groundings(limit=3).equals(program.groundings().head(3))
    counts = [len(result.groundings(rule=rule)) for rule in range(len(case.rules))]
    assert counts == result.rules["count"].tolist()
    assert result.rules["penalty"].sum() == pytest.approx(result.objective, abs=1e-9)
    assert pslpy.parse(case.text).check(case.data).potentials == len(expected)

    matrices = program.matrices()
    by_name = {atom_text(*atom).lower(): value for atom, value in values.items()}
    point = [by_name[name.lower()] for name in matrices.variables]
    d = matrices.coefficients @ point + matrices.constants
    in_order = [expected[key].distance(values) for key in listed(program.groundings())]
    assert np.where(matrices.equality, abs(d), d.clip(0)) == pytest.approx(in_order, abs=1e-9)


@pytest.mark.parametrize("seed", seeds(20))
def test_forces_balance_and_are_slopes_of_their_penalties(seed, monkeypatch):
    if seed % 8 == 0:
        monkeypatch.setattr(lookups, "_MOST_ROWS", 0)  # as for a hub, which the store joins
    case, _, result, values = solved(seed)
    expected = potentials(case)
    for atom in list(values)[:: 1 + len(values) // 5]:
        frame = result.groundings(atom=atom_text(*atom))
        holding = {key for key, g in expected.items() if atom in g.coefficients}
        assert len(set(listed(frame))) == len(frame)
        assert holding <= set(listed(frame)) <= set(expected)
        if result.status != "solved":
            continue
        for key, force in zip(listed(frame), frame["force"], strict=True):
            grounding = expected[key]
            low, high = slopes(case.rules[grounding.rule], grounding, values)
            factor = grounding.coefficients.get(atom, 0)
            assert low - 1e-3 <= -force / factor <= high + 1e-3 if factor else abs(force) < 1e-9
        forces = result.explain(atom_text(*atom)).frame
        assert forces["force"].sum() == pytest.approx(0, abs=1e-3)
        bound = forces["force"][forces["rule"].isna()].sum()
        assert frame["force"].sum() + bound == pytest.approx(0, abs=1e-3)
        assert bound == 0 or values[atom] == pytest.approx(float(bound < 0), abs=1e-6)


def slopes(rule, grounding, values):
    """The subdifferential of a penalty in d, with a kink that is 1e-4 wide."""
    d = grounding.constant + sum(c * values[atom] for atom, c in grounding.coefficients.items())
    if rule.squared:
        return (2 * rule.weight * (d if grounding.equality else max(d, 0)),) * 2
    high = rule.weight or np.inf
    low = -high if grounding.equality else 0
    return (high if d > 1e-4 else low), (low if d < -1e-4 else high)
