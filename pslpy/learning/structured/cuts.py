"""The working set of the structured SVM, and dual coordinate descent on it.

A cut asks that the truth of one example outscore one other answer by that answer's loss:
weights . d >= loss - slack, where d is the difference of their features.
"""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs, Singles
from pslpy.learning.structured.violations import Differences
from pslpy.native.kernel import kernel

_CACHE_LINE, _FETCHED = 16, 16  # entries, and cuts


class Cuts(NamedTuple):
    """Arrays with room to spare, of which the first `used` cuts are in use."""

    used: Longs  # (1,)
    firsts: Longs
    places: Ints  # by entry of d
    values: Singles
    examples: Ints
    losses: Floats  # less what the fixed weights already give
    norms: Floats
    duals: Floats


class Dual(NamedTuple):
    vector: Floats  # the fixed weights, plus the sum of dual * d
    free: Flags
    totals: Floats  # by example: the sum of its duals
    ridges: Floats  # by example: 1 / (2 C weight). Its slack is ridge * total
    shortfalls: Floats  # by example: loss - margin of the last answer found


def no_cuts() -> Cuts:
    longs, ints, floats = np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0)
    return Cuts(longs, longs.copy(), ints, np.empty(0, np.float32), ints, floats, floats, floats)


def in_use(cuts: Cuts) -> Cuts:
    """Without the room to spare."""
    count, entries = cuts.used[0], cuts.firsts[cuts.used[0]]
    sizes = 1, count + 1, entries, entries, count, count, count, count
    arrays: tuple[np.ndarray, ...] = cuts
    return Cuts._make(array[:size] for array, size in zip(arrays, sizes, strict=True))


def enlarged(cuts: Cuts, more_cuts: int, more_entries: int) -> Cuts:
    """With at least this much room."""
    count, entries = cuts.used[0], cuts.firsts[cuts.used[0]]

    def grown(array: np.ndarray, used: int, room: int) -> np.ndarray:
        if len(array) >= used + room:
            return array
        longer = np.empty(2 * used + room, array.dtype)
        longer[:used] = array[:used]
        return longer

    return Cuts(
        cuts.used,
        grown(cuts.firsts, count + 1, more_cuts),
        *(grown(array, entries, more_entries) for array in (cuts.places, cuts.values)),
        *(grown(array, count, more_cuts) for array in cuts[4:]),
    )


@kernel
def drop_idle(cuts: Cuts) -> None:
    """Keep only the cuts whose duals are above 0."""
    kept, end = 0, 0
    for cut in range(cuts.used[0]):
        first, size = cuts.firsts[cut], cuts.firsts[cut + 1] - cuts.firsts[cut]
        if cuts.duals[cut] > 0:
            for at in range(size if end < first else 0):
                to, source = np.uint64(end + at), np.uint64(first + at)
                cuts.places[to], cuts.values[to] = cuts.places[source], cuts.values[source]
            cuts.examples[kept], cuts.losses[kept] = cuts.examples[cut], cuts.losses[cut]
            cuts.norms[kept], cuts.duals[kept] = cuts.norms[cut], cuts.duals[cut]
            cuts.firsts[kept] = end
            kept, end = kept + 1, end + size
    cuts.used[0], cuts.firsts[kept] = kept, end


def step(cuts: Cuts, dual: Dual, cut: int, retract: bool) -> float:
    """Maximise the dual along one cut, or set it to 0. Returns the slope that it acted on."""
    example, margin = cuts.examples[cut], 0.0
    entries = range(np.uint64(cuts.firsts[cut]), np.uint64(cuts.firsts[cut + 1]))
    for entry in entries:
        margin += cuts.values[entry] * dual.vector[np.uint32(cuts.places[entry])]
    slope = cuts.losses[cut] - margin - dual.ridges[example] * dual.totals[example]
    change = max(slope / (cuts.norms[cut] + dual.ridges[example]), -cuts.duals[cut])
    change = -cuts.duals[cut] if retract else change
    if change == 0:
        return 0.0
    cuts.duals[cut] += change
    dual.totals[example] += change
    for entry in entries:
        dual.vector[np.uint32(cuts.places[entry])] += change * cuts.values[entry]
    return abs(slope)


def fetch(cuts: Cuts, order: Longs) -> float:
    """Read each cache line of these cuts, so that the waits for memory overlap. At most 0."""
    seen = 0
    for cut in order:
        entry, end = np.uint64(cuts.firsts[cut]), np.uint64(cuts.firsts[cut + 1])
        while entry < end:
            seen += cuts.places[entry] + np.int32(cuts.values[entry])
            entry += np.uint64(_CACHE_LINE)
    return min(seen, 0)


@kernel
def sweep(cuts: Cuts, dual: Dual, order: Longs, retract: bool) -> float:
    steepest = 0.0
    for at, cut in enumerate(order):
        if at % _FETCHED == 0:  # its result is used only so that the compiler keeps the reads
            steepest = max(steepest, fetch(cuts, order[at : at + _FETCHED]))
        steepest = max(steepest, step(cuts, dual, cut, retract))
    return steepest


@kernel
def add_cuts(cuts: Cuts, dual: Dual, found: Differences, tolerance: float) -> None:
    """Add a cut for each answer that is violated enough. There must be room for them all."""
    for at, example in enumerate(found.examples):
        cut, loss = cuts.used[0], found.losses[at]
        end, margin, norm = cuts.firsts[cut], 0.0, 0.0
        for entry in range(found.firsts[at], found.firsts[at + 1]):
            place = found.places[entry]
            if dual.free[place]:
                cuts.places[end], cuts.values[end] = place, found.values[entry]
                value = np.float64(cuts.values[end])
                end, margin, norm = end + 1, margin + value * dual.vector[place], norm + value**2
            else:
                loss -= found.values[entry] * dual.vector[place]
        dual.shortfalls[example] = max(loss - margin, 0.0)
        if loss - margin - dual.ridges[example] * dual.totals[example] > tolerance:
            cuts.firsts[cut + 1], cuts.examples[cut], cuts.duals[cut] = end, example, 0.0
            cuts.losses[cut], cuts.norms[cut] = loss, norm
            cuts.used[0] += 1
            step(cuts, dual, cut, False)
