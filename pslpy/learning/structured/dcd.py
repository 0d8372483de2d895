"""A structured SVM by dual coordinate descent (Chang and Yih, 2013), with RGS as its oracle.

It minimises |w|^2 / 2 + C * the sum of weight * slack^2 over the examples.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.inference.search.restarts import Best
from pslpy.inference.search.searcher import NO_FLOATS, Searcher
from pslpy.inference.search.state import Goal
from pslpy.inference.search.strategy import Strategy
from pslpy.inference.search.sums import Totals
from pslpy.learning.settings import Dcd
from pslpy.learning.structured.cuts import Dual, add_cuts, drop_idle, enlarged, no_cuts, sweep
from pslpy.learning.structured.examples import Examples

_BATCHES = 40  # in a round; the examples of one are searched side by side, at the same weights
_SMALLEST_BATCH = 16
_FEWEST_BATCHES, _BATCH_WORK = 8, 100_000  # for light examples, the calls cost more than the search
_SWEEPS = 10  # over the working set, after each round
_SMALLEST_VIOLATION = 1e-3
_COMPLETE_EVERY = 10  # rounds
_REFRESH_EVERY, _REFRESH_STEPS = 5, 3  # rounds, and steps for the evaluation function
_CLAMP = 1e4  # times the largest weight: holds labelled cells while the others are guessed


class Round(NamedTuple):
    vector: Floats  # changed in place by the next round
    objective: float  # with the slacks that search found, so a lower estimate
    gap: float  # to the dual, as a share of the objective
    converged: bool


def rounds(
    searcher: Searcher,
    examples: Examples,
    written: Floats,
    free: Flags,
    settings: Dcd,
    strategy: Strategy,
    seed: int = 0,
) -> Iterator[Round]:
    """Passes over the examples, until they converge. Free weights start from 0."""
    random, descent = (
        np.random.default_rng(seed),
        _Descent(searcher, examples, written, free, settings),
    )
    taught = np.flatnonzero(examples.weights > 0).astype(np.int32)
    worth = _FEWEST_BATCHES + int(searcher.climb_costs[taught].sum() // _BATCH_WORK)
    batches = max(1, min(_BATCHES, worth, len(taught) // _SMALLEST_BATCH))
    descent.complete(written, seed)
    vector, unary = descent.dual.vector, examples.costs.copy()
    for number in range(1, settings.rounds + 1):
        before, stream = int(descent.cuts.used[0]), int(random.integers(2**63))
        # The loss has a scale of 1, even where the weights are still 0.
        goal = examples.augment(searcher.goal(vector, unary, least=1.0))
        if strategy.guide and number % _REFRESH_EVERY == 2:
            unary[:] = searcher.unary(vector, to=examples.costs.copy())
            strategy = strategy.trained(
                searcher, goal, stream, _REFRESH_STEPS, taught, descent.from_truth
            )
        found = searcher.nothing()
        for batch in np.array_split(random.permutation(taught), batches):
            descent.visit(goal, strategy, stream, found, np.sort(batch))
        added = descent.cuts.used[0] - before
        objective, gap = descent.standing()
        descent.settle(random)
        converged = not added or gap <= settings.tolerance
        if converged or number % _COMPLETE_EVERY == 0:
            converged &= not descent.complete(vector, seed + number)
        yield Round(vector, objective, gap, bool(converged))
        if converged:
            return


class _Descent:
    def __init__(
        self, searcher: Searcher, examples: Examples, written: Floats, free: Flags, settings: Dcd
    ) -> None:
        self.searcher, self.examples, self.cuts = searcher, examples, no_cuts()
        self.prices = settings.c * examples.weights
        count, graph = len(self.prices), searcher.graph
        ridges = 0.5 / np.where(self.prices > 0, self.prices, 1)
        self.dual = Dual(written * ~free, free, np.zeros(count), ridges, np.zeros(count))
        self.truth = searcher.nothing()._replace(
            on=examples.on.copy(), chosen=searcher.labels(examples.on)
        )
        self.from_truth = searcher.plan_from(self.truth.on)
        touched = np.empty(2 * len(written) + 2 * len(graph.hinges.rules), np.int32)
        self.scratch = Totals(np.zeros(len(written)), NO_FLOATS, touched, np.zeros(1, np.int64))

    def visit(self, goal: Goal, strategy: Strategy, seed: int, found: Best, batch: Ints) -> None:
        """Search these examples for the answers that violate most, and learn from them."""
        searcher, costs = self.searcher, self.examples.costs
        cells = searcher.cells_of(batch)
        goal.unary[cells] = costs[cells]
        searcher.unary(goal.vector, batch, goal.unary)
        searcher.search(goal, self.from_truth, found, batch)
        strategy.search(searcher, goal, seed, found, batch)
        while len(batch):
            fixed = self.dual, self.truth, found, costs, batch, self.scratch, _SMALLEST_VIOLATION
            batch = batch[add_cuts(searcher.graph, self.cuts, *fixed) :]
            if len(batch):
                self.cuts = enlarged(self.cuts, len(batch), max(self.scratch.used[0], 2**16))

    def standing(self) -> tuple[float, float]:
        """The objective, and its gap to the dual as a share of it."""
        cuts, dual, count = self.cuts, self.dual, self.cuts.used[0]
        size, slacks = np.square(dual.vector[dual.free]).sum() / 2, dual.ridges * dual.totals
        bound = (cuts.duals[:count] * cuts.losses[:count]).sum() - size
        bound -= (self.prices * slacks**2).sum()
        objective = float(size + (self.prices * np.maximum(dual.shortfalls, slacks) ** 2).sum())
        return objective, float((objective - bound) / objective) if objective else 0.0

    def settle(self, random: np.random.Generator) -> None:
        """Descend on the working set, and drop the cuts that no longer bind."""
        count = self.cuts.used[0]
        for _ in range(_SWEEPS):
            if sweep(self.cuts, self.dual, random.permutation(count), False) < _SMALLEST_VIOLATION:
                break
        drop_idle(self.cuts)

    def complete(self, vector: Floats, seed: int) -> bool:
        """Guess the unlabelled cells, given the others. Returns whether a guess changed."""
        searcher, examples, truth = self.searcher, self.examples, self.truth
        components = searcher.landscape.components
        partial = np.unique(components[~examples.labelled & (examples.weights[components] > 0)])
        if not len(partial):
            return False
        force = _CLAMP * max(np.abs(vector).max(), 1.0) * examples.labelled * (examples.on - 0.5)
        goal = searcher.goal(vector, searcher.unary(vector, partial, force))
        best = searcher.search(goal, self.from_truth, None, partial)
        best.scores[:] += _SMALLEST_VIOLATION  # so that a tie changes nothing
        searcher.search(goal, searcher.plan(force, 0.5, 8, seed), best, partial)
        changed = np.zeros(len(truth.scores), bool)
        changed[components[best.on != truth.on]] = True
        changed &= best.scores > -np.inf
        np.copyto(truth.on, best.on, where=changed[components])
        self.truth = truth._replace(chosen=searcher.labels(truth.on))
        self.from_truth = searcher.plan_from(truth.on)
        stale = changed[self.cuts.examples[: self.cuts.used[0]]]
        sweep(self.cuts, self.dual, np.flatnonzero(stale), True)
        drop_idle(self.cuts)
        return bool(changed.any())
