"""Where the curve of each variable's own potentials bends. This does not depend on the weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints, Longs
from pslpy.inference.rows import Potentials, own
from pslpy.native.kernel import kernel
from pslpy.room import BOUNDLESS, Room


class Knots(NamedTuple):
    potentials: tuple[Potentials, ...]
    segments: tuple[Ints, ...]  # for each potential, the segment that starts at its knot, or -1
    firsts: Longs  # (variables + 1,): each variable's first segment
    lows: Floats  # (segments,): where each starts


def find_knots(
    potentials: Sequence[Potentials], variable_count: int, room: Room = BOUNDLESS
) -> Knots:
    """Of potentials that each hold one variable."""
    firsts = np.ones(variable_count + 1, np.int64)
    _list_knots.bind((part, firsts, np.empty(0)) for part in potentials)()
    firsts = np.cumsum(firsts) - firsts
    lows, ends = room.zeros(int(firsts[-1]), shelved=True), firsts + 1
    _list_knots.bind((part, ends, lows) for part in potentials)()
    _order_knots(firsts, lows)
    segments = [room.zeros(part.size, np.int32, shelved=True) for part in potentials]
    _find_segments.bind((*pair, firsts, lows) for pair in zip(potentials, segments, strict=True))()
    return Knots(tuple(potentials), tuple(segments), room.shelve(firsts), lows[: firsts[-1]])


def _knot(potentials: Potentials, row: int) -> float:
    """Where the row's d is 0; or 0, if that is not inside (0, 1)."""
    a = potentials.coefficients[own(potentials.coefficients, row), 0]
    place = -potentials.constants[row] / a
    return place if 0.0 < place < 1.0 else 0.0


@kernel
def _list_knots(potentials: Potentials, ends: Longs, lows: Floats) -> None:
    """Count each variable's knots in `ends`, and note them there in `lows`, unless it is empty."""
    for row in range(len(potentials.constants)):
        place, variable = _knot(potentials, row), np.uint32(potentials.variables[row, 0])
        if place > 0.0:
            if len(lows):
                lows[ends[variable]] = place
            ends[variable] += 1


def _sort(numbers: Floats) -> None:
    """Shell's method: it needs no room, and most variables have a knot or two."""
    gap = len(numbers)
    while gap > 1:
        gap = 1 if gap < 12 else gap * 5 // 11
        for last in range(gap, len(numbers)):
            number, at = numbers[last], last
            while at >= gap and numbers[at - gap] > number:
                numbers[at] = numbers[at - gap]
                at -= gap
            numbers[at] = number


@kernel
def _order_knots(firsts: Longs, lows: Floats) -> None:
    """Sort each variable's knots, and close the gaps that repeated ones leave."""
    kept = 0
    for variable in range(len(firsts) - 1):
        start, stop, last = firsts[variable], firsts[variable + 1], -1.0
        _sort(lows[start + 1 : stop])
        firsts[variable] = kept
        for at in range(start, stop):
            if lows[at] > last:
                lows[kept] = last = lows[at]
                kept += 1
    firsts[len(firsts) - 1] = kept


@kernel
def _find_segments(potentials: Potentials, segments: Ints, firsts: Longs, lows: Floats) -> None:
    for row in range(len(segments)):
        place, segments[row] = _knot(potentials, row), -1
        if place > 0.0:
            variable = potentials.variables[row, 0]
            low, high = firsts[variable] + 1, firsts[variable + 1] - 1
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if lows[middle] < place else (low, middle)
            segments[row] = low
