"""A structured SVM by dual coordinate descent (Chang and Yih, 2013), with RGS as its oracle.

It minimises |w|^2 / 2 + C * the sum of weight * slack^2 over the examples.
"""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.inference.search.guide import Guide
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.state import Goal
from pslpy.inference.search.strategy import Strategy
from pslpy.learning.settings import Dcd
from pslpy.learning.structured.cuts import (
    Cuts,
    Dual,
    add_cuts,
    drop_idle,
    enlarged,
    in_use,
    no_cuts,
    sweep,
)
from pslpy.learning.structured.examples import Examples
from pslpy.learning.structured.violations import most_violating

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


class Descent:
    """Passes over the examples, until they converge. Free weights start from 0."""

    def __init__(
        self,
        searcher: Searcher,
        examples: Examples,
        written: Floats,
        free: Flags,
        settings: Dcd,
        strategy: Strategy,
        seed: int = 0,
    ) -> None:
        self.searcher, self.examples, self.cuts = searcher, examples, no_cuts()
        self.written, self.settings, self.strategy, self.seed = written, settings, strategy, seed
        self.prices, self.random = settings.c * examples.weights, np.random.default_rng(seed)
        count, ridges = len(self.prices), 0.5 / np.where(self.prices > 0, self.prices, 1)
        self.dual = Dual(written * ~free, free, np.zeros(count), ridges, np.zeros(count))
        self.done = 0  # rounds
        self._take_as_truth(examples.on.copy())

    def __iter__(self) -> Iterator[Round]:
        searcher, examples, random = self.searcher, self.examples, self.random
        taught, vector = np.flatnonzero(examples.weights > 0).astype(np.int32), self.dual.vector
        worth = _FEWEST_BATCHES + int(searcher.climb_costs[taught].sum() // _BATCH_WORK)
        batches = max(1, min(_BATCHES, worth, len(taught) // _SMALLEST_BATCH))
        if not self.done:
            self.complete(self.written, self.seed)
        converged = False
        while not converged and self.done < self.settings.rounds:
            self.done += 1
            before, stream = int(self.cuts.used[0]), int(random.integers(2**63))
            # The loss has a scale of 1, even where the weights are still 0.
            goal = examples.augment(searcher.goal(vector, examples.costs, least=1.0))
            if self.strategy.guide and self.done % _REFRESH_EVERY == 2:
                whole = goal._replace(unary=searcher.unary(vector, to=examples.costs.copy()))
                self.strategy = self.strategy.trained(
                    searcher, whole, stream, _REFRESH_STEPS, taught, self.from_truth
                )
            for batch in np.array_split(random.permutation(taught), batches):
                self.visit(goal, stream, np.sort(batch))
            added = self.cuts.used[0] - before
            objective, gap = self.standing()
            self.settle()
            converged = not added or gap <= self.settings.tolerance
            if converged or self.done % _COMPLETE_EVERY == 0:
                converged &= not self.complete(vector, self.seed + self.done)
            yield Round(vector, objective, gap, bool(converged))

    def state(self) -> dict[str, np.ndarray]:
        """All that the rounds so far have changed."""
        guide, numbers = self.strategy.guide, [self.done, self.random.bit_generator.state]
        return {
            **{f"cuts.{name}": own for name, own in in_use(self.cuts)._asdict().items()},
            **{f"guide.{k}": np.array(v) for k, v in (guide._asdict() if guide else {}).items()},
            "vector": self.dual.vector,
            "totals": self.dual.totals,
            "truth": self.truth.on,
            "numbers": np.frombuffer(json.dumps(numbers).encode(), np.uint8),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.cuts = Cuts._make(state[f"cuts.{name}"].copy() for name in Cuts._fields)
        self.dual.vector[:], self.dual.totals[:] = state["vector"], state["totals"]
        self.done, self.random.bit_generator.state = json.loads(state["numbers"].tobytes())
        self._take_as_truth(state["truth"].copy())
        if self.strategy.guide:
            surface, forecast, steps = (state[f"guide.{name}"] for name in Guide._fields)
            self.strategy = self.strategy._replace(guide=Guide(surface, forecast, int(steps)))

    def visit(self, goal: Goal, seed: int, batch: Ints) -> None:
        """Search these examples for the answers that violate most, and learn from them."""
        given = goal, self.truth, self.from_truth, self.strategy, seed
        for parts in self.searcher.ask(most_violating, batch, *given):
            for found in parts:
                self.cuts = enlarged(self.cuts, len(found.examples), len(found.places))
                add_cuts(self.cuts, self.dual, found, _SMALLEST_VIOLATION)

    def standing(self) -> tuple[float, float]:
        """The objective, and its gap to the dual as a share of it."""
        cuts, dual, count = self.cuts, self.dual, self.cuts.used[0]
        size, slacks = np.square(dual.vector[dual.free]).sum() / 2, dual.ridges * dual.totals
        bound = (cuts.duals[:count] * cuts.losses[:count]).sum() - size
        bound -= (self.prices * slacks**2).sum()
        objective = float(size + (self.prices * np.maximum(dual.shortfalls, slacks) ** 2).sum())
        return objective, float((objective - bound) / objective) if objective else 0.0

    def settle(self) -> None:
        """Descend on the working set, and drop the cuts that no longer bind."""
        count, random = self.cuts.used[0], self.random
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
        self._take_as_truth(truth.on)
        stale = changed[self.cuts.examples[: self.cuts.used[0]]]
        sweep(self.cuts, self.dual, np.flatnonzero(stale), True)
        drop_idle(self.cuts)
        return bool(changed.any())

    def _take_as_truth(self, on: Flags) -> None:
        self.truth = self.searcher.nothing()._replace(on=on, chosen=self.searcher.labels(on))
        self.from_truth = self.searcher.plan_from(on)
