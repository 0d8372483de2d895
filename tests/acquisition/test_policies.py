"""Trajectory search against enumeration, and what the policies learn."""

import re
from itertools import product
from random import Random

import numpy as np
import pandas as pd
import pytest

import pslpy
from pslpy.acquisition import policy, trajectory, variants
from pslpy.acquisition.signs import SIGNS
from pslpy.api.supplies import open_market, predictor_for
from pslpy.data.store import Store
from pslpy.grounding.grounder import ground
from pslpy.grounding.truth import variable_truth
from pslpy.inference.settings import Admm
from tests.bench.example_data import clinic

CHAINS = """
observed Hint(Item) observed Next(Item, Item) observed Test(I: Item) cost 1 target On(Item)
1: Hint(I) -> On(I) ^2
1: !Hint(I) -> !On(I) ^2
3: Test(I) -> On(I) ^2
3: !Test(I) -> !On(I) ^2
{0}: Next(I, J) & On(I) -> On(J) ^2
{0}: Next(I, J) & On(J) -> On(I) ^2
"""


def chains(seed, count=12, length=4):
    random, size = np.random.default_rng(seed), count * length
    truth = random.random(size) < 0.5
    hint, test = ((truth + random.normal(0, noise, size)).clip(0.01, 0.99) for noise in (0.9, 0.4))
    return {
        "Hint": list(enumerate(hint)),
        "Test": list(enumerate(test)),
        "Next": [(at, at + 1) for at in range(size) if (at + 1) % length],
        "On.truth": list(enumerate(truth * 1)),
    }


def opened(text, data):
    market = open_market(pslpy.parse(text)._definition.load(data))
    return market, predictor_for(market, {}, Admm(), 0)


@pytest.mark.parametrize(("link", "tradeoff"), [(0, 0.1), (1.5, 0.1), (1.5, 0.6)])
def test_trajectory_search_against_enumeration(link, tradeoff, monkeypatch):
    monkeypatch.setattr("pslpy.acquisition.predictor.ROUGH", Admm(tolerance=1e-10))
    data = chains(3)
    market, predictor = opened(CHAINS.format(link), data)
    truth = np.array(data["On.truth"])[:, 1]
    risks = {}  # of each chain, in each of its states
    for state in product((False, True), repeat=4):
        values = predictor.guess(np.tile(state, 12)).values
        risks[state] = ((values > 0.5) != truth).reshape(12, 4).sum(axis=1) + tradeoff * sum(state)
    judge = trajectory.Judge(predictor.layout, variable_truth(market.empty))
    start = predictor.guess(market.nothing())
    path = trajectory.search(predictor, judge, start, np.zeros(48), tradeoff)
    assert path.best.any()
    for chain, best in enumerate(path.best.reshape(12, 4)):
        walk = [(False,) * 4]
        while not all(walk[-1]):
            here = walk[-1]
            options = [(*here[:at], True, *here[at + 1 :]) for at in range(4) if not here[at]]
            walk.append(min(options, key=lambda state: round(risks[state][chain], 9)))
        seen = [round(risks[state][chain], 9) for state in walk]
        assert tuple(best) == walk[np.argmin(seen)]
        assert path.savings[chain] == pytest.approx(seen[0] - min(seen))
        everywhere = [own[chain] for own in risks.values()]
        ends = max(seen[0], seen[-1]) - min(seen)
        assert ends - 1e-9 <= path.spreads[chain] <= np.ptp(everywhere) + 1e-9
        if not link:  # items are independent, so greed is exact
            assert min(seen) == pytest.approx(min(everywhere))


def test_a_policy_learns_stakes_and_that_neighbours_stand_in_for_each_other():
    random, count = np.random.default_rng(0), 6000
    signs = np.zeros((len(SIGNS), count))
    signs[0] = np.repeat(random.random(count // 2), 2)
    needed = random.random(count // 2) < signs[0, ::2]
    one_of_two = np.eye(2)[random.integers(2, size=count // 2)] * needed[:, None]
    pairs = np.stack([np.arange(0, count, 2), np.arange(1, count, 2), np.zeros(count // 2, int)])
    offer = policy.Offer(signs, np.zeros(count, int), pairs)
    fitted = policy.fit(offer, 1, one_of_two.ravel() - 0.2, Store(), 0)
    assert np.abs(fitted.terms(offer).sum(axis=0) - (signs[0] / 2 - 0.2)).mean() < 0.04
    chosen = (fitted._replace(ties=np.array([-1.0, 0])).scores(offer, Store()) > 0).reshape(-1, 2)
    assert fitted.ties[0] < 0
    assert chosen.sum(axis=1).max() == 1 and chosen[signs[0, ::2] > 0.6].any(axis=1).all()


@pytest.mark.parametrize("statement", ["anytime(budget=0.2)", "one_step(tradeoff=0.03)"])
def test_a_learned_policy_shuns_a_useless_test_and_is_saved(plain, statement, tmp_path):
    def wards(seed):
        data, random = clinic(Random(seed), 100), Random(seed)
        return data | {"Scan": [(p, i, random.random()) for p, i, _ in data["Scan"]]}

    text = re.sub("acquire.*", f"acquire {statement}", plain._definition.sources[0].text)
    learned = pslpy.parse(text + "infer rgs").learn(wards(1), output=tmp_path / "m.psl", threads=1)
    result = learned.infer(wards(2), threads=1)
    assert (result.purchases.predicate == "Swab").mean() > 0.8
    baseline = result.curve("least_confident")
    level = np.interp(result.cost, baseline.cost, baseline.accuracy)
    assert result.metrics["Has"]["accuracy"] > level + 0.02
    again = pslpy.load(tmp_path / "m.psl").infer(wards(2), threads=1)
    pd.testing.assert_frame_equal(again.purchases, result.purchases)
    saved = (tmp_path / "m.psl").read_text()
    edits = [(statement, "one_step(tradeoff=7)"), ("cost 4", "cost 5")]
    for old, new in edits[: 1 + statement.startswith("one_step")]:
        (tmp_path / "m.psl").write_text(saved.replace(old, new))
        with pytest.raises(pslpy.PSLError, match="learned for another `acquire` statement"):
            pslpy.load(tmp_path / "m.psl").infer(wards(2))


@pytest.mark.parametrize(("rule", "copies"), [("", 2), ("1: On(+I) <= 3", 1)])
def test_training_sees_each_item_bought_and_not(rule, copies):
    market, predictor = opened(CHAINS.format(1) + rule, chains(0))
    mixed = variants.in_mixed_states(market, predictor.layout.lots, np.random.default_rng(0))
    counts, whole = ground(mixed).counts, ground(market.database(~market.nothing())).counts
    assert counts[:2] + counts[4:] == [copies * count for count in whole[:2] + whole[4:]]
    assert counts[2:4] == whole[2:4] if copies == 2 else 0 < counts[2] < whole[2]
    assert np.nansum(variable_truth(mixed)) == copies * np.nansum(variable_truth(market.empty))


def test_a_crowd_of_parts_for_one_target_makes_no_pairs():
    text = "observed A(X) cost 1\nobserved Of(X, Y)\ntarget B(Y)\n1: A(X) & Of(X, Y) -> B(Y)"
    owners = [(part, "crowded" if part > 1 else "quiet") for part in range(1000)]
    assert opened(text, {"A": range(1000), "Of": owners})[1].layout.siblings.nnz == 2
