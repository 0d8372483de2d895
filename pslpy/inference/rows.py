"""The kernels that pass over potentials: ADMM's local step, and the sums that steer it.

A potential's local copy only ever moves along its coefficients a, so its copy and its
multipliers collapse into one number, the dual: the slope of its penalty in d = a . x + b.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, FloatTable, Ints, IntTable, Longs, Repeated, pick
from pslpy.native.kernel import kernel


class Potentials(NamedTuple):
    """Potentials of one width and shape. An array of length 1 holds for every row."""

    variables: IntTable  # (rows, width)
    coefficients: FloatTable  # (1 or rows, width)
    constants: Repeated  # (rows,)
    slots: Ints  # (1 or rows,): places in the vector of all weights
    squared: bool
    equality: bool
    hard: bool

    @property
    def size(self) -> int:
        return len(self.constants)

    def take(self, rows: np.ndarray | slice) -> "Potentials":
        arrays = (take_rows(array, rows, self.size) for array in self[:4])
        return Potentials._make([*arrays, *self[4:]])

    def held(self, keep: Callable) -> "Potentials":
        return Potentials._make([*map(keep, self[:4]), *self[4:]])


class Rows(NamedTuple):
    """Potentials with their state."""

    potentials: Potentials
    steps: Floats  # (1 or rows,)
    duals: Floats  # (rows,)
    anchors: Floats  # (rows,): the duals at the last restart

    def take(self, rows: slice) -> "Rows":
        size = self.potentials.size
        return Rows(self.potentials.take(rows), *(take_rows(p, rows, size) for p in self[1:]))


def take_rows(array: np.ndarray, rows: np.ndarray | slice, size: int) -> np.ndarray:
    if len(array) != size:
        return array
    return array[rows] if isinstance(rows, slice) else pick(array, rows)


# Places in the `totals` of a survey.
PENALTY, BOUND, SLACK, VIOLATION = 0, 1, 2, 3
_LEAP = 4.0  # the most that a step changes at once


def own(array: np.ndarray, row: int) -> np.uint64:
    """The index of `row` in an array that may be shared by all rows."""
    return np.uint64(row * (len(array) > 1))  # unsigned: Numba need not test for wraparound


def term(potentials: Potentials, row: int, place: int, values: Floats) -> float:
    coefficient = potentials.coefficients[own(potentials.coefficients, row), place]
    return coefficient * values[np.uint32(potentials.variables[row, place])]


def linear(potentials: Potentials, row: int, values: Floats) -> float:
    """The row's d. The usual widths are spelt out, since a loop costs more than their terms."""
    width = potentials.variables.shape[1]
    total = potentials.constants[row] + term(potentials, row, 0, values)
    if width > 1:
        total += term(potentials, row, 1, values)
    if width > 2:
        total += term(potentials, row, 2, values)
    for place in range(3, width):
        total += term(potentials, row, place, values)
    return total


def distance(potentials: Potentials, d: float) -> float:
    return max(d, -1.0 * potentials.equality * d)


def _penalty(rows: Rows, row: int) -> float:
    """The ADMM penalty on the row's copies, for each unit of their coefficients."""
    coefficients = rows.potentials.coefficients
    shared, norm = own(coefficients, row), 0.0
    for place in range(coefficients.shape[1]):
        norm += abs(coefficients[shared, place])
    return norm * rows.steps[own(rows.steps, row)]


@kernel
def gather_load(rows: Rows, stiffness: Floats, forces: Floats) -> None:
    """Add each copy's ADMM penalty, and its present force, to its variable."""
    potentials = rows.potentials
    for row in range(len(rows.duals)):
        shared, penalty, dual = (
            own(potentials.coefficients, row),
            _penalty(rows, row),
            rows.duals[row],
        )
        for place in range(potentials.variables.shape[1]):
            variable = np.uint32(potentials.variables[row, place])
            coefficient = potentials.coefficients[shared, place]
            stiffness[variable] += penalty * abs(coefficient)
            forces[variable] += dual * coefficient


@kernel
def gather_pushing(rows: Rows, stiffness: Floats) -> None:
    """Add the ADMM penalties of the copies whose dual is not 0."""
    potentials = rows.potentials
    for row in range(len(rows.duals)):
        shared = own(potentials.coefficients, row)
        penalty = _penalty(rows, row) * (rows.duals[row] != 0.0)
        for place in range(potentials.variables.shape[1]):
            size = abs(potentials.coefficients[shared, place])
            stiffness[np.uint32(potentials.variables[row, place])] += penalty * size


@kernel
def survey_rows(rows: Rows, weights: Floats, values: Floats, totals: Floats) -> None:
    """Add these potentials' share of the objective, of its lower bound and of the violation."""
    potentials = rows.potentials
    penalty = bound = slack = violation = 0.0
    for row in range(len(rows.duals)):
        dual, miss = rows.duals[row], distance(potentials, linear(potentials, row, values))
        weight = weights[np.uint32(potentials.slots[own(potentials.slots, row)])]
        bound += dual * potentials.constants[row]
        if potentials.hard:
            slack += abs(dual) * miss
            violation = max(violation, miss)
        elif potentials.squared:
            penalty += weight * miss * miss
            bound -= dual * dual / (4.0 * weight + 1e-300)
        else:
            penalty += weight * miss
            bound -= 1e100 * (abs(dual) > weight)  # left over from other weights: no bound
    totals[PENALTY] += penalty
    totals[BOUND] += bound
    totals[SLACK] += slack
    totals[VIOLATION] = max(totals[VIOLATION], violation)


@kernel
def dual_travel(rows: Rows, anchor: bool) -> float:
    """The squared distance from the anchors, in the norm of the steps; then `anchor` here."""
    total = 0.0
    for row in range(len(rows.duals)):
        change = rows.duals[row] - rows.anchors[row]
        total += change * change / rows.steps[own(rows.steps, row)]
        if anchor:
            rows.anchors[row] = rows.duals[row]
    return total


@kernel
def balance_steps(
    rows: Rows, moves: Floats, scale: float, noise: float, least: float, most: float
) -> None:
    """Move each step toward the ratio of its dual's travel to that of its variables.

    `moves` are the variables' squared travels. Travel well below `noise` changes nothing.
    """
    potentials = rows.potentials
    for row in range(len(rows.duals)):
        shared, norm, moved = own(potentials.coefficients, row), 0.0, 0.0
        for place in range(potentials.variables.shape[1]):
            size = abs(potentials.coefficients[shared, place])
            norm += size
            moved += size * moves[np.uint32(potentials.variables[row, place])]
        step, change = scale * rows.steps[row], rows.duals[row] - rows.anchors[row]
        ratio = (change * change + noise * step) / (step * (step * norm * moved + noise))
        factor = min(max(np.sqrt(np.sqrt(ratio)), 1 / _LEAP), _LEAP)
        rows.steps[row] = min(max(rows.steps[row] * factor, least / (norm * norm + 1.0)), most)


@kernel
def find_near(
    potentials: Potentials,
    duals: Floats,
    barred: Flags,
    values: Floats,
    margin: float,
    found: Ints,
    missed: Longs,
) -> int:
    """List the rows that push, or are within `margin` of it. Count the violated in missed[0]."""
    count = violated = 0
    for row in range(len(barred)):
        d, free = linear(potentials, row, values), not barred[row]
        found[np.uint64(count)] = row
        count += free & ((d > -margin) | (duals[row] != 0.0) | potentials.equality)
        violated += free & (d > 0.0)
    missed[0] = violated
    return count


@kernel
def add_penalties(potentials: Potentials, values: Floats, penalties: Floats) -> None:
    """Add each distance, squared or not, to its weight's place; for a hard rule keep the worst."""
    if len(potentials.slots) == 1 and not potentials.hard:
        total = 0.0
        for row in range(len(potentials.constants)):
            miss = distance(potentials, linear(potentials, row, values))
            total += miss * miss if potentials.squared else miss
        penalties[potentials.slots[0]] += total
        return
    for row in range(len(potentials.constants)):
        miss = distance(potentials, linear(potentials, row, values))
        slot = np.uint32(potentials.slots[own(potentials.slots, row)])
        if potentials.hard:
            penalties[slot] = max(penalties[slot], miss)
        else:
            penalties[slot] += miss * miss if potentials.squared else miss
