"""ADMM's variable step, with each variable's own potentials folded into one convex curve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, FloatTable, Ints, Longs
from pslpy.inference.rows import ANCHORING, RELAXATION, STEP, Potentials, own
from pslpy.native.kernel import kernel
from pslpy.room import BOUNDLESS, Room

# The columns of a segment, on which the curve is offset + slope x + curvature x^2 / 2.
# The outer ends are infinite, which spares the search a test.
LOW, HIGH, SLOPE, CURVATURE = 0, 1, 2, 3
_TINY = 1e-200  # keeps a flat, unattached variable where it is


class Knots(NamedTuple):
    """Where the curves bend. This does not depend on the weights."""

    potentials: tuple[Potentials, ...]
    segments: tuple[Ints, ...]  # for each potential, the segment that starts at its knot, or -1
    firsts: Longs  # (variables + 1,): each variable's first segment
    lows: Floats  # (segments,)


class Curves(NamedTuple):
    segments: FloatTable  # (segments, 4)
    offsets: Floats  # (segments,)
    current: Ints  # (variables,): where the last search ended, which is nearly always right


class Variables(NamedTuple):
    """The state of the variables."""

    values: Floats
    ahead: Floats  # extrapolated, for the next local steps
    anchors: Floats
    stiffness: Floats  # the sum of the ADMM penalties on its copies, at step 1
    forces: FloatTable  # (lanes, variables): the sum of coefficient * dual


def find_knots(potentials: Sequence[Potentials], variable_count: int) -> Knots:
    owners = np.concatenate([np.empty(0, np.int32), *(p.variables[:, 0] for p in potentials)])
    places = np.concatenate([[], *(-p.constants / p.coefficients[:, 0] for p in potentials)])
    inside = np.flatnonzero((places > 0) & (places < 1))
    order = inside[np.argsort(places[inside])]
    segments = np.full(len(owners), -1, np.int32)
    firsts, last = np.zeros(variable_count + 1, np.int64), np.zeros(variable_count)
    lows = np.zeros(variable_count + len(order))
    _number_segments(order, owners, places, segments, firsts, last, lows)
    ends = np.cumsum([p.size for p in potentials], dtype=int)
    return Knots(
        tuple(potentials), tuple(np.split(segments, ends)[:-1]), firsts, lows[: firsts[-1]]
    )


@kernel
def _number_segments(
    order: Longs,
    owners: Ints,
    places: Floats,
    segments: Ints,
    firsts: Longs,
    last: Floats,
    lows: Floats,
) -> None:
    for knot in order:
        owner = owners[knot]
        firsts[owner + 1] += places[knot] > last[owner]
        last[owner] = places[knot]
        segments[knot] = firsts[owner + 1]
    for variable in range(len(last)):
        firsts[variable + 1] += firsts[variable] + 1
    for knot in range(len(segments)):
        if segments[knot] > 0:
            segments[knot] += firsts[owners[knot]]
            lows[segments[knot]] = places[knot]


def build_curves(
    knots: Knots, weights: Floats, slopes: Floats, room: Room = BOUNDLESS
) -> tuple[Curves, Floats]:
    """The curves at these weights, on top of plain `slopes`, and the weight on each variable."""
    count = len(knots.lows)
    curves = Curves(room.zeros((count, 4)), room.zeros(count), knots.firsts[:-1].astype(np.int32))
    load = np.abs(slopes)
    pairs = zip(knots.potentials, knots.segments, strict=True)
    _add_hinges.bind((*pair, weights, curves, load) for pair in pairs)()
    _accumulate(knots.firsts, knots.lows, slopes, curves)
    return curves, load


def _add(curves: Curves, segment: int, squared: bool, weight: float, a: float, b: float) -> None:
    """Add weight * (a x + b), or its square, from this segment on."""
    if squared:
        curves.segments[segment, CURVATURE] += 2.0 * weight * a * a
        curves.segments[segment, SLOPE] += 2.0 * weight * a * b
        curves.offsets[segment] += weight * b * b
    else:
        curves.segments[segment, SLOPE] += weight * a
        curves.offsets[segment] += weight * b


@kernel
def _add_hinges(
    potentials: Potentials, segments: Ints, weights: Floats, curves: Curves, load: Floats
) -> None:
    squared = potentials.squared
    otherwise = (1.0 if squared else -1.0) if potentials.equality else 0.0  # where d < 0
    for row in range(len(segments)):
        variable, b = potentials.variables[row, 0], potentials.constants[row]
        a = potentials.coefficients[own(potentials.coefficients, row), 0]
        weight = weights[potentials.slots[own(potentials.slots, row)]]
        load[variable] += weight * (a * a if squared else abs(a))
        starts_violated = b > 0.0 if segments[row] >= 0 else 0.5 * a + b > 0.0
        before = 1.0 if starts_violated else otherwise
        _add(curves, curves.current[variable], squared, weight * before, a, b)
        if segments[row] >= 0:
            _add(curves, segments[row], squared, weight * (1.0 + otherwise - 2.0 * before), a, b)


@kernel
def _accumulate(firsts: Longs, lows: Floats, slopes: Floats, curves: Curves) -> None:
    segments = curves.segments
    for variable in range(len(slopes)):
        segments[firsts[variable], SLOPE] += slopes[variable]
        for segment in range(firsts[variable] + 1, firsts[variable + 1]):
            segments[segment, LOW] = segments[segment - 1, HIGH] = lows[segment]
            segments[segment, SLOPE] += segments[segment - 1, SLOPE]
            curvature = segments[segment, CURVATURE] + segments[segment - 1, CURVATURE]
            segments[segment, CURVATURE] = max(curvature, 0.0)
            curves.offsets[segment] += curves.offsets[segment - 1]
        segments[firsts[variable], LOW] = -np.inf
        segments[firsts[variable + 1] - 1, HIGH] = np.inf


def _stationary(segments: FloatTable, at: int, value: float, force: float, pull: float) -> float:
    curvature = segments[np.uint32(at), CURVATURE]
    return value - (force + segments[np.uint32(at), SLOPE] + curvature * value) / (pull + curvature)


def _minimise(
    segments: FloatTable, at: int, value: float, force: float, pull: float
) -> tuple[int, float]:
    """The segment and x in [0, 1] that minimise curve(x) + force x + pull (x - value)^2 / 2."""
    x = _stationary(segments, at, value, force, pull)
    if x > segments[np.uint32(at), HIGH]:
        while x > segments[np.uint32(at), HIGH]:
            at += 1
            x = _stationary(segments, at, value, force, pull)
    else:
        while x < segments[np.uint32(at), LOW]:
            at -= 1
            x = _stationary(segments, at, value, force, pull)
    low, high = max(segments[np.uint32(at), LOW], 0.0), min(segments[np.uint32(at), HIGH], 1.0)
    return at, min(max(x, low), high)


@kernel
def step_variables(
    variables: Variables, curves: Curves, pace: Floats, start: int, stop: int
) -> float:
    """The consensus step, which uses up the forces. Returns the longest move."""
    step, relaxation, anchoring = pace[STEP], pace[RELAXATION], pace[ANCHORING]
    forces, longest = variables.forces, 0.0
    for lane in range(1, len(forces)):
        for index in range(start, stop):
            forces[0, np.uint64(index)] += forces[lane, np.uint64(index)]
            forces[lane, np.uint64(index)] = 0.0
    for index in range(start, stop):
        variable = np.uint64(index)
        force, forces[0, variable] = forces[0, variable], 0.0
        old, pull = variables.values[variable], step * variables.stiffness[variable] + _TINY
        at, new = _minimise(curves.segments, curves.current[variable], old, force, pull)
        curves.current[variable] = at
        variables.ahead[variable] = new + new - old
        longest = max(longest, abs(new - old))
        new += (relaxation - 1.0) * (new - old)
        variables.values[variable] = new + anchoring * (variables.anchors[variable] - new)
    return longest


def _height(curves: Curves, at: int, x: float) -> float:
    slope, curvature = curves.segments[at, SLOPE], curves.segments[at, CURVATURE]
    return curves.offsets[at] + x * (slope + 0.5 * curvature * x)


@kernel
def survey_curves(
    variables: Variables, curves: Curves, start: int, stop: int, totals: Floats
) -> None:
    """Add the curves' share of the objective and of its lower bound, after a plain step."""
    penalty = bound = 0.0
    for variable in range(start, stop):
        force = 0.0
        for lane in range(len(variables.forces)):
            force += variables.forces[lane, variable]
        value, current = variables.values[variable], curves.current[variable]
        at, best = _minimise(curves.segments, current, value, force, _TINY)
        penalty += _height(curves, current, value)
        bound += _height(curves, at, best) + force * best
    totals[0] += penalty
    totals[1] += bound
