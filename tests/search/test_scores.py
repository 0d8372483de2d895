"""Scores: tabled rules against their groundings, and incremental against from scratch."""

from itertools import product
from random import Random

import numpy as np
import pytest

import pslpy
from pslpy.inference.search import rgs
from pslpy.inference.search.strategy import Strategy
from pslpy.learning.structured.examples import make_examples
from tests.random_models import seeds
from tests.search.small import (
    DECLARATIONS,
    SET_PAIRS,
    TABLED,
    WRITTEN_OUT,
    WrittenOut,
    random_weights,
    world,
)

pytestmark = pytest.mark.filterwarnings("ignore")
RULES = TABLED + SET_PAIRS + WRITTEN_OUT


def search_of(rules, data):
    text = DECLARATIONS + "".join(f"1 {rule}\n" for rule in rules)
    return pslpy.parse(text).ground(data, threads=1)._searchable()


def random_answer(search, goal, seed):
    plan = search.searcher.plan(goal.unary, 0.0, 1, seed)._replace(climbs=False)
    plan = plan._replace(first=0, stop=1)
    return search.searcher.search(goal, plan)


def test_the_rules_that_can_be_tabled_are():
    tabled = search_of(RULES, world(0)).program.tabled
    assert sorted(tabled) == list(range(len(TABLED + SET_PAIRS)))


@pytest.mark.parametrize("seed", seeds(6))
def test_each_rule_scores_minus_the_energy_of_its_groundings(seed):
    search = search_of(RULES, world(seed))
    program, weights = search.program, random_weights(search.program, seed)
    slow, goal = WrittenOut(program, weights), search.goal(weights)
    assert program.counts == slow.program.counts
    assert (program.mentioned == slow.program.mentioned).all()
    for draw in range(5):
        on = random_answer(search, goal, draw).on
        values = on[search.landscape.cells].astype(float)
        energies, violated = np.zeros((2, len(weights)))
        for block, rule, distances in slow.distances(values):
            if not rule.hard:
                costs = block.weights(slow.weights) * distances ** (1 + rule.squared)
                energies[block.rule] += costs.sum()
                violated[block.rule] += (distances > 1e-9).sum()
        assert -search.searcher.rule_scores(goal.vector, on) == pytest.approx(energies)
        atoms = np.r_[values, program.database.known[len(values) :]]
        for at, tabled in program.tabled.items():
            assert tabled.violated(atoms).sum() == violated[at]


def test_a_per_rule_equals_its_rules_written_out_as_text():
    random, data = Random(0), world(1, items=6)
    table = [(c, d, round(random.gauss(0, 1), 3)) for c, d in product("abc", repeat=2)]
    rule = "Next(I, J) & Class(I, {}) -> Class(J, {})\n"
    common = DECLARATIONS + "0.7: Has(I, 'g') -> Class(I, 'a')\n"
    tabled = pslpy.parse(common + "0 per(C, D): " + rule.format("C", "D")).with_table(1, table)
    lines = "".join(f"{w}: " + rule.format(f"'{c}'", f"'{d}'") for c, d, w in table)
    one, other = tabled.infer(data), pslpy.parse(common + lines).infer(data)
    assert one.objective == pytest.approx(other.objective)
    assert one.potentials == other.potentials
    assert one["Class"].equals(other["Class"])


def test_weights_and_tables_convert_exactly():
    search = search_of(RULES, world(1))
    weights = random_weights(search.program, 0)
    for back, own in zip(search.landscape.weights(search.landscape.vector(weights)), weights):  # noqa: B905
        assert back == pytest.approx(own, abs=1e-12)


@pytest.mark.parametrize("seed", seeds(8))
def test_incremental_scores_equal_scores_from_scratch(seed):
    search = search_of(Random(seed).sample(RULES, 9), world(seed, items=5))
    searcher, goal = search.searcher, search.goal(random_weights(search.program, seed))
    offsets = []
    for draw in range(6):
        best = searcher.search(goal, searcher.plan(goal.unary, 0.0, 1, draw))
        offsets.append(best.scores.sum() - searcher.rule_scores(goal.vector, best.on).sum())
    assert np.ptp(offsets) < 1e-9  # the climb leaves out a constant


@pytest.mark.parametrize("seed", seeds(4))
def test_margins_are_the_cost_of_single_changes_and_none_gains(seed):
    search = search_of(Random(seed).sample(RULES, 12), world(seed))
    weights, landscape = random_weights(search.program, seed), search.landscape
    goal, slow = search.goal(weights), WrittenOut(search.program, weights)
    found = rgs.solve(search.searcher, goal, Strategy(goal.unary, 0.0, 1), seed)
    groups = landscape.graph.units.leaders[landscape.cells]

    def cost(*variables):
        values = found.values.copy()
        values[list(variables)] = 1 - values[list(variables)]
        return slow.energy(values) - slow.energy(found.values)

    for at, margin in enumerate(found.margins):
        rivals = np.flatnonzero((groups == groups[at]) & (found.values != found.values[at]))
        expected = min(cost(at, rival) for rival in rivals) if len(rivals) else cost(at)
        assert margin == pytest.approx(expected, abs=1e-9)
        assert margin > -1e-9


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_loss_augmented_search_finds_the_best_score_plus_loss(loss):
    text = "target Tag(Item, Word)\ndomain Word = 1..6\ninfer rgs\n"
    text += "1 per(T): Tag(I, T)\n1 per(T, U): Tag(I, T) & T % U -> !Tag(I, U)"
    search = (
        pslpy.parse(text).ground({"Tag.targets": [("d", n) for n in range(1, 7)]})._searchable()
    )
    searcher, truth = search.searcher, np.array([1.0, 0, 0, 1, 1, 0])
    examples = make_examples(searcher, truth, loss)

    def lost(values):
        f1 = 2 * (values @ truth) / (values.sum() + truth.sum())
        return np.abs(values - truth).sum() if loss == "hamming" else 1 - f1

    for seed in range(5):
        weights = [w / 4 for w in random_weights(search.program, seed)]
        goal, slow = search.goal(weights), WrittenOut(search.program, weights)
        goal = examples.augment(goal._replace(unary=goal.unary + examples.costs))
        found = Strategy(goal.unary, 0.0, 50).search(searcher, goal).on.astype(float)
        every = map(np.array, product([0.0, 1.0], repeat=6))
        best = max(lost(values) - slow.energy(values) for values in every)
        assert lost(found) - slow.energy(found) == pytest.approx(best)


def test_switching_factors_off_equals_leaving_their_evidence_out():
    rules, data = [TABLED[3], TABLED[9]], world(0, items=5)
    search = search_of(rules, data)
    weights, database = random_weights(search.program, 0), search.program.database
    hidden = np.zeros(database.variable_count, bool)
    hidden[: len(database.atoms["CLASS"].variables)] = (
        database.store.decode(database.atoms["CLASS"].targets[0]) == "i2"
    )
    masked = type(search.searcher)(search.landscape.without([0], hidden))
    vector = search.landscape.vector(weights)
    unary = masked.unary(vector)[search.landscape.cells]
    assert not unary[hidden].any()
    assert unary[~hidden] == pytest.approx(
        search.goal(weights).unary[search.landscape.cells][~hidden]
    )
