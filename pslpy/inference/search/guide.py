"""The evaluation function of amortized search, learned from where earlier climbs ended.

It judges a state by the score's own parts: its unary score, and each rule's linking score. One
weighing of them is a surface to climb first, whose peaks are good starts for the true score.
Another forecasts whether more starts would beat a component's best answer so far.
"""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints
from pslpy.inference.search.restarts import Best, Plan
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.state import Goal

COMMON_FEATURES = 4  # of the forecast, after those of the rules
_WORTHWHILE = 0.2  # over `restarts`: the least chance of a gain for which a climb is made
_TRIAL_RESTARTS = 3
_TRIAL_WORK, _FORECAST_WORK = 4e6, 8e6  # for one climb in each component of a sample
_FORECAST_RESTARTS = 32
_PROBE, _PACE, _FARTHEST = 0.35, 0.25, 2.5  # in logarithms
_MOST_TIES = 3  # in a row: then any surface will do
_HEATING = 0.3  # the power of the restarts so far with which the temperature rises
_MEMORY = 30  # steps; older lessons fade


class Guide(NamedTuple):
    surface: Floats  # logarithms: of each rule's emphasis, then of the seeds' temperature
    forecast: Floats  # log odds for each feature
    steps: int = 0  # of learning so far

    def bounded(self) -> "Guide":
        return self._replace(surface=self.surface.clip(-_FARTHEST, _FARTHEST))

    def plan(self, searcher: Searcher, seeds: Floats, restarts: int, seed: int) -> Plan:
        plan, (*emphasis, temperature) = (
            searcher.plan(seeds, 0.0, restarts, seed),
            np.exp(self.surface),
        )
        return plan._replace(temperature=temperature, stages=np.vstack([emphasis, plan.stages]))


def untrained(rules: int) -> Guide:
    return Guide(np.zeros(rules + 1), np.zeros(rules + COMMON_FEATURES))


def search_guided(
    searcher: Searcher, goal: Goal, guide: Guide, plan: Plan, best: Best, components: Ints
) -> None:
    """Double the restarts of each component for as long as the forecast finds it worthwhile."""
    done = 0
    while len(components) and done < plan.stop:
        if done:
            odds = _features(searcher, goal, best, components, done) @ guide.forecast
            chance = 1 / (1 + np.exp(-odds.clip(-30, 30)))
            hopeful = chance / done >= _WORTHWHILE / plan.stop
            components = components[hopeful | (best.violations[components] > 0)]
        stop = min(max(1, 2 * done), plan.stop)
        searcher.search(goal, _later(plan, done, stop), best, components)
        done = stop


def train(
    searcher: Searcher,
    goal: Goal,
    guide: Guide,
    seeds: Floats,
    components: Ints,
    *,
    seed: int,
    steps: int,
    head_start: Plan | None = None,
) -> Guide:
    """Go on learning, on samples of the components. It needs no truth."""
    random, surface = np.random.default_rng(seed), guide.surface

    def sample(work: float) -> Ints:
        shuffled = random.permutation(components)
        count = np.searchsorted(np.cumsum(searcher.climb_costs[shuffled]), work) + 1
        return np.sort(shuffled[:count])

    def reached(surface: Floats, chosen: Ints, stream: int) -> float:
        plan = guide._replace(surface=surface).plan(searcher, seeds, _TRIAL_RESTARTS, stream)
        return float(searcher.search(goal, plan, None, chosen).scores[chosen].sum())

    # Probe two opposite surfaces with the same random numbers, and lean towards the better.
    ties = 0
    for step in range(steps):
        chosen, stream = sample(_TRIAL_WORK), int(random.integers(2**63))
        probe = random.choice([-_PROBE, _PROBE], len(surface))
        if step % 2 == 0:
            probe[:-1] = probe[0]  # the rules mostly want to move together
        gain = reached(surface + probe, chosen, stream) - reached(surface - probe, chosen, stream)
        pace = _PACE / np.sqrt(1 + min(guide.steps + step, _MEMORY) / 4)
        lean = np.sign(gain) * (abs(gain) > goal.slack * len(chosen))
        if (ties := 0 if lean else ties + 1) == _MOST_TIES:
            break
        surface = (surface + pace * lean * np.sign(probe)).clip(-_FARTHEST, _FARTHEST)

    guide, chosen = guide._replace(surface=surface), sample(_FORECAST_WORK * min(1, steps / 20))
    best = searcher.search(goal, head_start, None, chosen) if head_start else searcher.nothing()
    plan = guide.plan(searcher, seeds, 1, int(random.integers(2**63)))
    searcher.search(goal, plan, best, chosen)
    features, outcomes, done = [], [], 1
    while done < _FORECAST_RESTARTS:
        features.append(_features(searcher, goal, best, chosen, done))
        before = best.scores[chosen]
        searcher.search(goal, _later(plan, done, 2 * done), best, chosen)
        outcomes.append(best.scores[chosen] > before + 1e3 * goal.slack)
        done *= 2
    fitted = _logistic_regression(np.concatenate(features), np.concatenate(outcomes))
    # While the weights are being learned, as a head start shows, old forecasts are stale.
    share = 1.0 if head_start else steps / (steps + min(guide.steps, _MEMORY))
    return Guide(surface, guide.forecast + share * (fitted - guide.forecast), guide.steps + steps)


def _later(plan: Plan, first: int, stop: int) -> Plan:
    """Later restarts are drawn hotter: the likely starts have been tried by then."""
    heat = max(first / 2, 1) ** _HEATING
    return plan._replace(first=first, stop=stop, temperature=plan.temperature * heat)


def _features(searcher: Searcher, goal: Goal, best: Best, components: Ints, done: int) -> Floats:
    spans = searcher.graph.units.spans
    sizes, ones = spans[components + 1] - spans[components], np.ones(len(components))
    parts = searcher.rule_parts(goal, best, components) / sizes[:, None]
    return np.column_stack([parts, np.log(sizes), np.log(done) * ones, ones])


def _logistic_regression(features: Floats, outcomes: np.ndarray) -> Floats:
    """By Newton's method. The last feature is 1. With few cases, it leans to even odds."""
    centre, spread = features.mean(axis=0), features.std(axis=0)
    centre[-1], spread[-1] = 0, 1
    spread[spread <= 1e-9 * np.abs(centre)] = np.inf
    scaled, weights = (features - centre) / spread, np.zeros(len(centre))
    for _ in range(12):
        chances = 1 / (1 + np.exp(-(scaled @ weights).clip(-30, 30)))
        curvature = (scaled.T * (chances * (1 - chances))) @ scaled + np.eye(len(weights))
        weights += np.linalg.solve(curvature, scaled.T @ (outcomes - chances) - weights)
    weights /= spread
    weights[-1] -= weights @ centre
    return weights
