"""ADMM's variable step, with each variable's own potentials folded into one convex curve."""

from typing import Any, NamedTuple

import numpy as np

from pslpy.arrays import Floats, FloatTable, Ints, Longs
from pslpy.inference.knots import Knots
from pslpy.inference.rows import Potentials, own
from pslpy.inference.sweep import ANCHORING, BATCH, RELAXATION, STEP
from pslpy.native.kernel import kernel
from pslpy.room import BOUNDLESS, Room

# The columns of a segment, on which the curve is offset + slope x + curvature x^2 / 2.
# The outer ends are infinite, which spares the search a test.
LOW, HIGH, SLOPE, CURVATURE = 0, 1, 2, 3
_TINY = 1e-200  # keeps a flat, unattached variable where it is


class Curves(NamedTuple):
    segments: FloatTable  # (segments, 4)
    offsets: Floats  # (segments,)
    current: Ints  # (variables,): the last search ended on this segment or the next


class Variables(NamedTuple):
    """The state of the variables."""

    values: Floats
    ahead: Floats  # extrapolated, for the next local steps
    anchors: Floats
    stiffness: Floats  # the sum of the ADMM penalties on its copies, at step 1
    forces: FloatTable  # (lanes, variables): the sum of coefficient * dual


def build_curves(
    knots: Knots, weights: Floats, slopes: Floats, room: Room = BOUNDLESS
) -> tuple[Curves, Floats]:
    """The curves at these weights, on top of plain `slopes`, and the weight on each variable."""
    count = len(knots.lows)
    segments, offsets = room.zeros((count, 4), shelved=True), room.zeros(count, shelved=True)
    curves = Curves(segments, offsets, room.zeros(len(slopes), np.int32, shelved=True))
    return curves, room.shelve(_fill_blank(curves, knots, weights, slopes))


def fill_curves(curves: Curves, knots: Knots, weights: Floats, slopes: Floats) -> Floats:
    """Build the curves again, in place. Returns the weight on each variable."""
    curves.segments[:], curves.offsets[:] = 0, 0
    return _fill_blank(curves, knots, weights, slopes)


def _fill_blank(curves: Curves, knots: Knots, weights: Floats, slopes: Floats) -> Floats:
    curves.current[:], load = knots.firsts[:-1], np.abs(slopes)
    pairs = zip(knots.potentials, knots.segments, strict=True)
    _add_hinges.bind((*pair, weights, curves, load) for pair in pairs)()
    _accumulate(knots.firsts, knots.lows, slopes, curves)
    return load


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


def _on_pair(
    segments: FloatTable, at: int, value: float, force: float, pull: float
) -> tuple[float, float]:
    """The minimum if the curve were only this segment and the next, and where they end.

    Values often rest on a knot. Looking at both of its sides at once spares a branch that the
    processor cannot predict.
    """
    after, knot = min(at + 1, len(segments) - 1), segments[np.uint32(at), HIGH]
    x = _stationary(segments, at, value, force, pull)
    beyond = max(_stationary(segments, after, value, force, pull), knot)
    return beyond if x > knot else x, max(knot, segments[np.uint32(after), HIGH])


def _minimise(
    segments: FloatTable, at: int, value: float, force: float, pull: float
) -> tuple[int, float]:
    """`current`, and the x in [0, 1] that minimises curve(x) + force x + pull (x - value)^2 / 2."""
    x, end = _on_pair(segments, at, value, force, pull)
    while x < segments[np.uint32(at), LOW]:
        at -= 1
        x, end = _on_pair(segments, at, value, force, pull)
    while x > end:
        at += 1
        x, end = _on_pair(segments, at, value, force, pull)
    return at, min(max(x, 0.0), 1.0)


@kernel
def step_variables(
    variables: Variables, curves: Curves, pace: Floats, start: int, stop: int
) -> float:
    """The consensus step, which uses up the forces. Returns the longest move.

    All but the search of the curves is kept in loops of its own, which run on vector instructions.
    """
    step, relaxation, anchoring = pace[STEP], pace[RELAXATION], pace[ANCHORING]
    longest: Any = 0
    for first in range(start, stop, BATCH):
        batch = slice(first, min(first + BATCH, stop))
        values, ahead = variables.values[batch], variables.ahead[batch]
        anchors, stiffness = variables.anchors[batch], variables.stiffness[batch]
        current, forces = curves.current[batch], variables.forces[0, batch]
        for lane in range(1, len(variables.forces)):
            more = variables.forces[lane, batch]
            for at in range(len(values)):
                forces[at], more[at] = forces[at] + more[at], 0.0
        for at in range(len(values)):
            pull = step * stiffness[at] + _TINY
            current[at], ahead[at] = _minimise(
                curves.segments, current[at], values[at], forces[at], pull
            )
        for at in range(len(values)):
            move = ahead[at] - values[at]
            longest = max(longest, np.float64(abs(move)).view(np.int64))  # orders as the floats do
            relaxed = values[at] + relaxation * move
            if anchoring > 0.0:
                relaxed += anchoring * (anchors[at] - relaxed)
            values[at], ahead[at], forces[at] = relaxed, ahead[at] + move, 0.0
    return np.int64(longest).view(np.float64)


@kernel
def longest_free_move(variables: Variables, curves: Curves, pushing: Floats, step: float) -> float:
    """The longest move of the last plain step, had the stiffness been only `pushing`."""
    longest = 0.0
    for variable in range(len(pushing)):
        value, at = variables.values[variable], curves.current[variable]
        curvature = curves.segments[at + (value > curves.segments[at, HIGH]), CURVATURE]
        held = step * variables.stiffness[variable] + curvature
        free = step * pushing[variable] + curvature + 1e-9 * held + 1e-300
        longest = max(longest, abs(variables.ahead[variable] - value) * held / free)
    return longest


def _height(curves: Curves, at: int, x: float) -> float:
    at += x > curves.segments[at, HIGH]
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
