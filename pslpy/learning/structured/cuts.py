"""The working set of the structured SVM, and dual coordinate descent on it.

A cut asks that the truth of one example outscore one other answer by that answer's loss:
weights . d >= loss - slack, where d is the difference of their features.
"""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.inference.search.forms import Graph
from pslpy.inference.search.restarts import Best
from pslpy.inference.search.sums import Totals, add_factors
from pslpy.native.kernel import kernel

_CANCELLED = 1e-12


class Cuts(NamedTuple):
    """Arrays with room to spare, of which the first `used` cuts are in use."""

    used: Longs  # (1,)
    firsts: Longs
    places: Ints  # by entry of d
    values: Floats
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
    return Cuts(longs, longs.copy(), ints, floats, ints, floats, floats, floats)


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


@kernel
def sweep(cuts: Cuts, dual: Dual, order: Longs, retract: bool) -> float:
    steepest = 0.0
    for cut in order:
        steepest = max(steepest, step(cuts, dual, cut, retract))
    return steepest


@kernel
def add_cuts(
    graph: Graph,
    cuts: Cuts,
    dual: Dual,
    truth: Best,
    found: Best,
    costs: Floats,
    examples: Ints,
    scratch: Totals,
    tolerance: float,
) -> int:
    """Add a cut for each answer that is violated enough. Returns how many examples had room."""
    units = graph.units
    for done, example in enumerate(examples):
        loss, differs = found.losses[example], False
        for cell in range(
            units.firsts[units.spans[example]], units.firsts[units.spans[example + 1]]
        ):
            if found.on[cell] != truth.on[cell]:
                loss, differs = loss + (costs[cell] if found.on[cell] else -costs[cell]), True
        dual.shortfalls[example] = scratch.used[0] = 0
        if not differs:
            continue
        for sign in (1.0, -1.0):
            on, chosen = (truth.on, truth.chosen) if sign > 0 else (found.on, found.chosen)
            add_factors(graph, 2 * example, 2 * example + 2, on, chosen, sign, scratch)
        cut = cuts.used[0]
        end, margin, norm = cuts.firsts[cut], 0.0, 0.0
        room = cut < min(len(cuts.duals), len(cuts.firsts) - 1) and end + scratch.used[0] <= len(
            cuts.places
        )
        for at in range(scratch.used[0]):
            place = scratch.touched[at]
            value, scratch.sums[place] = scratch.sums[place], 0.0
            if not dual.free[place]:
                loss -= value * dual.vector[place]
            elif room and abs(value) > _CANCELLED:
                cuts.places[end], cuts.values[end] = place, value
                end, margin, norm = end + 1, margin + value * dual.vector[place], norm + value**2
        if not room:
            return done
        dual.shortfalls[example] = max(loss - margin, 0.0)
        if loss - margin - dual.ridges[example] * dual.totals[example] > tolerance:
            cuts.firsts[cut + 1], cuts.examples[cut], cuts.duals[cut] = end, example, 0.0
            cuts.losses[cut], cuts.norms[cut] = loss, norm
            cuts.used[0] += 1
            step(cuts, dual, cut, False)
    return len(examples)
