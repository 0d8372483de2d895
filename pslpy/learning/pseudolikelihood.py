"""Makes each labelled variable likely given all the others, which needs no joint inference.

Variables that a hard rule makes sum to 1 vary together, as one unit. A unit's integral is a sum
over a few draws and its truth. Other hard rules are ignored.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pslpy.arrays import Floats, FloatTable, Ints
from pslpy.inference.rows import Potentials, distance, linear, own
from pslpy.learning.chain import Chain
from pslpy.learning.hosts import Held, Lasting, Part
from pslpy.learning.settings import Pseudolikelihood
from pslpy.learning.steps import Steps
from pslpy.learning.task import Round, Task
from pslpy.native.kernel import kernel

_REACH = 0.05
_LATENT_ITERATIONS = 10
_GROUPS_AT_ONCE = 1 << 12


class Draws(NamedTuple):
    units: Ints  # (variables,): the unit of each, or -1 if it is latent
    shifts: FloatTable  # (variables, draws): from the truth, which is the first draw
    table: FloatTable  # (units, draws): energies, and then probabilities
    distances: Floats  # (draws,): scratch


class Conditionals:
    """The distribution of each unit, given the values of everything else."""

    def __init__(self, task: Task, samples: int) -> None:
        self.units, self.shifts = _draw(task, samples)
        self.table = task.problem.room.zeros((self.units.max() + 1, samples + 1))
        self._shares = Lasting(task.host, _Share, self.units, self.shifts)
        self._tilted = np.flatnonzero(task.labelled & (task.slopes != 0))
        self._slopes = task.slopes[self._tilted, None]

    def loss(self, weights: Floats, values: Floats) -> tuple[float, Floats]:
        """The negative log pseudolikelihood, and its gradient."""

        def work(shares: Held, _: bool) -> tuple[float, Floats]:
            table, tilted = self.table, self._tilted
            table[:] = 0
            np.subtract.at(table, self.units[tilted], self._slopes * self.shifts[tilted])
            for units, energies in shares.call(_Share.weigh, weights, values):
                table[units] -= energies
            table -= table.max(axis=1, keepdims=True)
            total = -float(table[:, 0].sum())
            sums = np.exp(table, out=table).sum(axis=1, keepdims=True)
            table /= sums
            gradient = np.sum(shares.call(_Share.expect, table), axis=0)
            return total + float(np.log(sums).sum()), gradient

        return self._shares.use(work)


class _Share:
    """One part's terms in the units' energies, and in the gradient."""

    def __init__(self, part: Part, units: Ints, shifts: FloatTable) -> None:
        room, own = part.counted.room, units[part.variables]
        present, places = np.unique(own, return_inverse=True)
        latent = int(present[:1].sum() < 0)
        present, numbers = present[latent:], room.shelve((places - latent).astype(np.int32))
        self._variables = part.variables
        self._units = slice(None) if len(present) > units.max() else present
        self._table = room.zeros((len(present), shifts.shape[1]))
        draws = Draws(numbers, room.shelve(shifts[part.variables]), self._table, 0 * shifts[0])
        self._values = room.zeros(len(own))
        self._weights, self._sums = np.zeros((2, part.counted.offsets[-1]))
        soft = [potentials for potentials in part.counted.potentials if not potentials.hard]
        self._weigh, self._expect = (
            _pass.bind((potentials, self._values, draws, vector, expecting) for potentials in soft)
            for vector, expecting in ((self._weights, False), (self._sums, True))
        )

    def weigh(self, weights: Floats, values: Floats) -> tuple[Any, FloatTable]:
        self._values[:], self._weights[:] = values[self._variables], np.maximum(weights, 0)
        self._table[:] = 0
        self._weigh()
        return self._units, self._table

    def expect(self, probabilities: FloatTable) -> Floats:
        self._table[:], self._sums[:] = probabilities[self._units], 0
        self._expect()
        return self._sums.copy()


def pseudolikelihood(task: Task, settings: Pseudolikelihood) -> Iterator[Round]:
    conditionals = Conditionals(task, settings.samples)
    latent, steps = Chain(task, clamped=True, watched=True), Steps(task, settings.step, _REACH)
    while True:
        latent.advance(steps.weights, _LATENT_ITERATIONS)
        total, gradient = conditionals.loss(steps.weights, latent.values)
        pull = settings.regularization * steps.weights * task.learnable
        total += float((pull * steps.weights).sum()) / 2
        steps.take(gradient + pull)
        yield steps.round(total / len(conditionals.table), latent.iterations)


def _draw(task: Task, samples: int) -> tuple[Ints, FloatTable]:
    """The `units` and `shifts` of `Draws`. They do not depend on how the program is divided."""
    random, count = np.random.default_rng(task.seed), len(task.truth)
    shifts = task.problem.room.zeros((count, samples + 1), shelved=True)
    shifts[:] = (np.arange(samples + 1) - 0.5) / samples
    leaders, taken = np.arange(count), ~task.labelled
    found = [pair for own in task.host.map(_groups, count) for pair in own]
    for kind in sorted({kind for kind, _ in found}):
        groups = np.sort(np.concatenate([groups for its, groups in found if its == kind]))
        groups = groups[~taken[groups].any(axis=1)]
        groups = groups[(np.bincount(groups.ravel(), minlength=count)[groups] == 1).all(axis=1)]
        groups = groups[np.argsort(groups[:, 0])]
        for some in np.array_split(groups, 1 + len(groups) // _GROUPS_AT_ONCE):
            simplex = random.dirichlet(np.ones(some.shape[1]), (len(some), samples + 1))
            shifts[some] = simplex.transpose(0, 2, 1)
        leaders[groups], taken[groups] = groups[:, :1], True
    units = np.full(count, -1, np.int32)
    units[task.labelled] = np.unique(leaders[task.labelled], return_inverse=True)[1]
    shifts -= np.nan_to_num(task.truth)[:, None]
    shifts[:, 0] = 0
    return task.problem.room.shelve(units), shifts


def _groups(part: Part, count: int) -> list[tuple[tuple[int, int], np.ndarray]]:
    """The variables that a hard rule makes sum to 1, by that rule and their number."""
    program, found = part.counted.program, []
    numbers = np.arange(count)[part.variables]
    for block in program.blocks:
        if program.rules[block.rule].hard and program.rules[block.rule].equality:
            sums_to_one = (block.coefficients == -block.constants[:, None]).all(axis=1)
            groups = numbers[block.variables[sums_to_one]]
            found.append(((block.rule, groups.shape[1]), groups))
    return found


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
