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


# Places in the `pace` array, which the loop changes between iterations.
STEP, RELAXATION, ANCHORING = 0, 1, 2
# Places in the `totals` of a survey.
PENALTY, BOUND, SLACK, VIOLATION = 0, 1, 2, 3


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


def limits(potentials: Potentials, weight: float, step: float) -> tuple[float, float, float]:
    """The local step in closed form: a dual shrinks by a factor, and is clipped to a range."""
    shrink = 2.0 * weight / (2.0 * weight + step) if potentials.squared else 1.0
    high = np.inf if potentials.squared or potentials.hard else weight
    return shrink, -high if potentials.equality else 0.0, high


def moved(dual: float, pushed: float, low: float, high: float, relaxation: float) -> float:
    return dual + relaxation * (min(max(pushed, low), high) - dual)


def sweep_narrow(
    rows: Rows, width: int, weights: Floats, pace: Floats, ahead: Floats, forces: Floats
) -> None:
    """`sweep` for two or three variables with one weight, step and set of coefficients."""
    potentials, duals, anchors = rows.potentials, rows.duals, rows.anchors
    variables, constants = potentials.variables, potentials.constants
    step, relaxation, anchoring = pace[STEP] * rows.steps[0], pace[RELAXATION], pace[ANCHORING]
    shrink, low, high = limits(potentials, weights[potentials.slots[0]], step)
    a, b = potentials.coefficients[0, 0], potentials.coefficients[0, 1]
    c = potentials.coefficients[0, width - 1]
    for row in range(len(duals)):
        i = np.uint32(variables[row, 0])
        j = np.uint32(variables[row, 1])
        k = np.uint32(variables[row, width - 1])
        d = constants[row] + a * ahead[i] + b * ahead[j]
        if width == 3:
            d += c * ahead[k]
        dual = moved(duals[row], shrink * (duals[row] + step * d), low, high, relaxation)
        if anchoring > 0.0:
            dual += anchoring * (anchors[row] - dual)
        duals[row] = dual
        forces[i] += a * dual
        forces[j] += b * dual
        if width == 3:
            forces[k] += c * dual


@kernel
def sweep(rows: Rows, weights: Floats, pace: Floats, ahead: Floats, forces: Floats) -> None:
    """The local step of every potential, at the extrapolated values `ahead`; adds up the forces."""
    potentials = rows.potentials
    width = potentials.variables.shape[1]
    uniform = len(potentials.coefficients) == len(potentials.slots) == len(rows.steps) == 1
    if uniform and width == 2:
        sweep_narrow(rows, 2, weights, pace, ahead, forces)
    elif uniform and width == 3:
        sweep_narrow(rows, 3, weights, pace, ahead, forces)
    else:
        scale, relaxation, anchoring = pace[STEP], pace[RELAXATION], pace[ANCHORING]
        for row in range(len(rows.duals)):
            step = scale * rows.steps[own(rows.steps, row)]
            weight = weights[np.uint32(potentials.slots[own(potentials.slots, row)])]
            shrink, low, high = limits(potentials, weight, step)
            pushed = shrink * (rows.duals[row] + step * linear(potentials, row, ahead))
            dual = moved(rows.duals[row], pushed, low, high, relaxation)
            if anchoring > 0.0:
                dual += anchoring * (rows.anchors[row] - dual)
            rows.duals[row] = dual
            shared = own(potentials.coefficients, row)
            for place in range(width):
                variable = np.uint32(potentials.variables[row, place])
                forces[variable] += potentials.coefficients[shared, place] * dual


@kernel
def gather_load(rows: Rows, stiffness: Floats, forces: Floats) -> None:
    """Add each copy's ADMM penalty, and its present force, to its variable."""
    potentials = rows.potentials
    for row in range(len(rows.duals)):
        shared, norm = own(potentials.coefficients, row), 0.0
        for place in range(potentials.variables.shape[1]):
            norm += abs(potentials.coefficients[shared, place])
        penalty, dual = norm * rows.steps[own(rows.steps, row)], rows.duals[row]
        for place in range(potentials.variables.shape[1]):
            variable = np.uint32(potentials.variables[row, place])
            coefficient = potentials.coefficients[shared, place]
            stiffness[variable] += penalty * abs(coefficient)
            forces[variable] += dual * coefficient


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
def dual_travel(rows: Rows) -> float:
    """The squared distance from the anchors, in the norm of the steps; then anchor here."""
    total = 0.0
    for row in range(len(rows.duals)):
        change = rows.duals[row] - rows.anchors[row]
        total += change * change / rows.steps[own(rows.steps, row)]
        rows.anchors[row] = rows.duals[row]
    return total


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
