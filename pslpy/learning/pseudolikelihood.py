"""Makes each labelled variable likely given all the others, which needs no joint inference.

Variables that a hard rule makes sum to 1 vary together, as one unit. A unit's integral is a sum
over a few draws and its truth. Other hard rules are ignored.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, FloatTable, Ints
from pslpy.inference.rows import Potentials, distance, linear, own
from pslpy.learning.clamping import Clamped
from pslpy.learning.settings import Pseudolikelihood
from pslpy.learning.steps import Steps
from pslpy.learning.task import Round, Task
from pslpy.native.kernel import kernel

_REACH = 0.05
_LATENT_ITERATIONS = 10


class Draws(NamedTuple):
    units: Ints  # (variables,): the unit of each, or -1 if it is latent
    shifts: FloatTable  # (variables, draws): from the truth, which is the first draw
    table: FloatTable  # (units, draws): energies, and then probabilities
    distances: Floats  # (draws,): scratch


class Conditionals:
    """The distribution of each unit, with everything else at `values`."""

    def __init__(self, task: Task, samples: int) -> None:
        self.values, self.draws = np.nan_to_num(task.truth), _draw(task, samples)
        self._weights, self._sums = np.zeros((2, len(task.start)))
        self._base = np.zeros_like(self.draws.table)
        labelled = task.labelled
        tilts = task.slopes[labelled, None] * self.draws.shifts[labelled]
        np.add.at(self._base, self.draws.units[labelled], tilts)
        soft = [part for part in task.problem.potentials if not part.hard]
        self._weigh, self._expect = (
            _pass.bind((part, self.values, self.draws, vector, expecting) for part in soft)
            for vector, expecting in ((self._weights, False), (self._sums, True))
        )

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        """The negative log pseudolikelihood, and its gradient."""
        table = self.draws.table
        table[:], self._weights[:], self._sums[:] = self._base, np.maximum(weights, 0), 0
        self._weigh()
        table -= table.min(axis=1, keepdims=True)
        total = float(table[:, 0].sum())
        np.exp(-table, out=table)
        sums = table.sum(axis=1, keepdims=True)
        table /= sums
        self._expect()
        return total + float(np.log(sums).sum()), self._sums.copy()


def pseudolikelihood(task: Task, settings: Pseudolikelihood) -> Iterator[Round]:
    conditionals, latent = Conditionals(task, settings.samples), Clamped(task)
    steps = Steps(task, settings.step, _REACH)
    while True:
        latent.advance(steps.weights, _LATENT_ITERATIONS)
        conditionals.values[:] = latent.completed()
        total, gradient = conditionals.loss(steps.weights)
        pull = settings.regularization * steps.weights * task.learnable
        total += float((pull * steps.weights).sum()) / 2
        steps.take(gradient + pull)
        yield steps.round(total / len(conditionals.draws.table), latent.iterations)


def _draw(task: Task, samples: int) -> Draws:
    random, count = np.random.default_rng(task.seed), len(task.truth)
    draws = np.tile((np.arange(samples + 1) - 0.5) / samples, (count, 1))
    leaders, taken = np.arange(count), ~task.labelled
    for part in task.problem.potentials:
        if not (part.hard and part.equality):
            continue
        sums_to_one = (part.coefficients == -part.constants[:, None]).all(axis=1)
        groups = part.variables[sums_to_one & ~taken[part.variables].any(axis=1)]
        groups = groups[(np.bincount(groups.ravel(), minlength=count)[groups] == 1).all(axis=1)]
        simplex = random.dirichlet(np.ones(groups.shape[1]), (len(groups), samples + 1))
        draws[groups] = simplex.transpose(0, 2, 1)
        leaders[groups], taken[groups] = groups[:, :1], True
    units = np.full(count, -1, np.int32)
    distinct, units[task.labelled] = np.unique(leaders[task.labelled], return_inverse=True)
    shifts = draws - np.nan_to_num(task.truth)[:, None]
    shifts[:, 0] = 0
    return Draws(units, shifts, np.zeros((len(distinct), samples + 1)), np.zeros(samples + 1))


def _penalty(potentials: Potentials, d: float) -> float:
    miss = distance(potentials, d)
    return miss * miss if potentials.squared else miss


def _vary(potentials: Potentials, row: int, place: int, d: float, draws: Draws) -> bool:
    """Find the row's d under each draw of one unit, unless an earlier place has that unit."""
    unit = draws.units[potentials.variables[row, place]]
    draws.distances[:] = d
    for other in range(potentials.variables.shape[1]):
        variable = potentials.variables[row, other]
        if draws.units[variable] == unit:
            if other < place or unit < 0:
                return False
            coefficient = potentials.coefficients[own(potentials.coefficients, row), other]
            for draw in range(len(draws.distances)):
                draws.distances[draw] += coefficient * draws.shifts[variable, draw]
    return True


@kernel
def _pass(
    potentials: Potentials, values: Floats, draws: Draws, vector: Floats, expecting: bool
) -> None:
    """Add up energies at the weights in `vector`, or add true less expected penalties to it."""
    for row in range(len(potentials.constants)):
        d, slot = linear(potentials, row, values), potentials.slots[own(potentials.slots, row)]
        for place in range(potentials.variables.shape[1]):
            if not _vary(potentials, row, place, d, draws):
                continue
            unit = draws.units[potentials.variables[row, place]]
            weight, excess = vector[slot], _penalty(potentials, d)
            for draw in range(len(draws.distances)):
                penalty = _penalty(potentials, draws.distances[draw])
                if expecting:
                    excess -= draws.table[unit, draw] * penalty
                else:
                    draws.table[unit, draw] += weight * penalty
            if expecting:
                vector[slot] += excess
