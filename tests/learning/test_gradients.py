"""Each learner's gradient against finite differences, and its parts against plain twins."""

import traceback
from pathlib import Path

import numpy as np
import pytest

import pslpy
from pslpy.inference import admm
from pslpy.inference.settings import Admm
from pslpy.learning.bilevel import Tilted
from pslpy.learning.chain import _LEAST_STEP, Chain
from pslpy.learning.latent import contrast
from pslpy.learning.losses import LOSSES
from pslpy.learning.pseudolikelihood import Conditionals
from pslpy.room import Room
from tests.learning.lessons import MIXED, differences, mixed, penalties, task_for

SEEDS = range(3)
EXACT = Admm(tolerance=1e-11)


@pytest.fixture(params=SEEDS)
def task(request):
    return task_for(MIXED, mixed(request.param))


def test_a_chain_ends_where_the_solver_does_after_its_weights_have_moved(task):
    chain, local = Chain(task, watched=True), Chain(task, local=True)
    for factor in (30, 0, 0.01):
        chain.advance(np.where(task.learnable, factor, 1) * task.start, 7)
    found = chain.advance(task.start, 3000)
    assert chain.values == pytest.approx(task.judge(task.start, EXACT)[1].values, abs=1e-5)
    assert found == pytest.approx(penalties(task, chain.values))
    assert local.advance(task.start, 3000) == pytest.approx(found, abs=1e-6)


def test_clamping_counts_every_potential_and_minimises_over_the_rest(task, monkeypatch):
    monkeypatch.setattr("pslpy.learning.clamping._PIECE", 16)
    clamped = Chain(task, clamped=True, watched=True)
    found, values = clamped.advance(task.start, 3000), clamped.values
    assert (values == task.truth)[task.labelled].all()
    assert found == pytest.approx(penalties(task, values))
    # A slope steeper than any rule's pins a variable to its truth of 0 or 1.
    pins = np.where(task.labelled, 1e3 * (1 - 2 * task.truth), 0)
    weights = task.problem.by_rule(np.where(task.problem.hard, np.inf, task.start))
    assert values == pytest.approx(
        admm.solve(task.problem, weights, EXACT, slopes=pins).values, abs=2e-3
    )


@pytest.mark.parametrize("power", ["", " ^2"])
def test_local_copies_are_those_of_textbook_admm(power):
    """One potential, w max(0, x - y)^p, with x drawn to 0.9 and y to 0.1."""
    rules = f"0.3: X(A) -> Y(A){power}\n1 fixed: X(A) = 0.9 ^2\n1: Y(A) = 0.1 ^2"
    task = task_for(rules, {"X.targets": [("a",)], "Y.targets": [("a",)], "Y.truth": [("a", 0.5)]})
    chain, weight, along = Chain(task, local=True, watched=True), 0.3, np.array([1.0, -1.0])
    rho = 2 * (weight + _LEAST_STEP * task.scale)
    consensus, multipliers, copy = np.zeros(2), np.zeros(2), np.zeros(2)
    for _ in range(6):
        pulled = 2 * np.array([0.9, 0.1]) + rho * copy + multipliers
        consensus = np.clip(pulled / (2 + rho), 0, 1)
        multipliers += rho * (copy - consensus)
        point = consensus - multipliers / rho
        d = along @ point
        move = (
            2 * weight * max(d, 0) / (rho + 4 * weight)
            if power
            else min(max(d, 0) / 2, weight / rho)
        )
        copy = point - move * along
        local = chain.advance(task.start, 1)[0]
        assert chain.values == pytest.approx(consensus)
        assert local == pytest.approx(max(along @ copy, 0) ** (1 + bool(power)))


def test_latent_objective(task):
    chains = Chain(task, clamped=True), Chain(task)

    def evaluate(weights):
        clamped, free = (chain.advance(weights, 1500) for chain in chains)
        return contrast(task, weights, clamped - free, 0.3)

    own = task.learnable
    expected = differences(lambda weights: evaluate(weights)[0], task.start, own)
    assert evaluate(task.start)[1][own] == pytest.approx(expected, abs=1e-5)


def test_bilevel(task):
    slopes, own = np.random.default_rng(0).normal(size=len(task.truth)), task.learnable
    expected = differences(lambda w: slopes @ task.judge(w, EXACT)[1].values, task.start, own, 1e-3)
    found = Tilted(task).gradient(task.start, slopes, 1e-5, 3000)
    assert np.abs(expected).max() > 0.05
    assert found[own] == pytest.approx(expected, abs=3e-3)


def test_pseudolikelihood(task):
    conditionals, own = Conditionals(task, 5), task.learnable
    units, shifts = conditionals.units, conditionals.shifts
    values = np.nan_to_num(task.truth, nan=0.4)
    twin = 0.0
    for unit in range(units.max() + 1):
        states = values + (shifts * (units == unit)[:, None]).T
        assert states[:, units == unit].sum(axis=1) == pytest.approx(1)
        energies = np.array([task.start @ penalties(task, state) for state in states])
        twin += energies[0] + np.log(np.exp(-energies).sum())
    loss, gradient = conditionals.loss(task.start, values)
    assert loss == pytest.approx(twin)
    expected = differences(lambda weights: conditionals.loss(weights, values)[0], task.start, own)
    assert gradient[own] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["squared", "absolute"])
def test_pointwise_losses(name):
    values, truth = np.random.default_rng(0).random((2, 20))
    expected = differences(lambda point: LOSSES[name](point, truth)[0], values, slice(None))
    assert LOSSES[name](values, truth)[1] == pytest.approx(expected, abs=1e-5)


def test_ranking_loss_against_a_sum_over_all_pairs():
    random = np.random.default_rng(0)
    values, true = random.random(40), random.random(40) < 0.3

    def twin(point):
        margins = (point[true, None] - point[~true]) / point.std()
        return (1 / (1 + np.exp(margins / 0.25))).sum() / (~true).sum()

    loss, gradient = LOSSES["ranking"](values, true * 1.0)
    assert loss == pytest.approx(twin(values), rel=0.01)
    assert gradient == pytest.approx(differences(twin, values, slice(None)), abs=0.02)


@pytest.mark.parametrize("method", ["paired_dual", "bilevel", "pseudolikelihood"])
def test_arrays_in_files_give_the_same_weights(method, monkeypatch):
    def learned():
        return pslpy.parse(MIXED).learn(mixed(0), method=f"{method}(rounds=6, refine=0, keep=last)")

    expected, placed, place = learned().weights, set(), Room._place

    def noting(*arguments):
        placed.update(Path(frame.filename).name for frame in traceback.extract_stack(limit=4))
        return place(*arguments)

    monkeypatch.setattr(Room, "_fits", lambda room, size, share: not size)
    monkeypatch.setattr(Room, "_place", noting)
    assert learned().weights == expected
    assert "links.py" in placed
