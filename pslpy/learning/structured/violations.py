"""Loss-augmented search: each example's most violating answer, as features that it differs by."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints, Longs
from pslpy.inference.search.forms import Graph
from pslpy.inference.search.restarts import Best, Plan
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.state import Goal
from pslpy.inference.search.strategy import Strategy
from pslpy.inference.search.sums import Totals, add_factors
from pslpy.native.kernel import kernel

_CANCELLED = 1e-12
_FIRST_ROOM = 2**17  # entries


class Differences(NamedTuple):
    """For each example, the features of its truth less those of the answer found."""

    examples: Ints
    losses: Floats
    firsts: Longs
    places: Ints  # by entry: which weight
    values: Floats


def most_violating(
    searcher: Searcher,
    examples: Ints,
    goal: Goal,
    truth: Best,
    from_truth: Plan,
    strategy: Strategy,
    seed: int,
) -> list[Differences]:
    """`goal.unary` holds only the part of the loss that decomposes."""

    def of_run(lane: Searcher, run: Ints) -> list[Differences]:
        (found, unary), cells = lane.spare, lane.cells_of(run)
        unary[cells], found.scores[run], found.violations[run] = goal.unary[cells], -np.inf, np.inf
        whole = goal._replace(unary=lane.unary(goal.vector, run, unary))
        lane.search(whole, from_truth, found, run)
        strategy.search(lane, whole, seed, found, run)
        return _differences(lane, run, truth, found, goal.unary)

    runs = searcher.share_out(of_run, examples, strategy.restarts + 1)
    return [part for parts in runs for part in parts]


def _differences(
    searcher: Searcher, examples: Ints, truth: Best, found: Best, costs: Floats
) -> list[Differences]:
    parts, room = [], _FIRST_ROOM
    while count := len(examples):
        by_example = np.empty(count), np.zeros(count + 1, np.int64)
        own = Differences(examples, *by_example, np.empty(room, np.int32), np.empty(room))
        done = subtract(searcher.graph, truth, found, costs, searcher.features, own)
        end = own.firsts[done]
        entries = own.places[:end], own.values[:end]
        parts.append(
            Differences(examples[:done], own.losses[:done], own.firsts[: done + 1], *entries)
        )
        examples, room = examples[done:], max(2 * room, searcher.features.used[0])
    return parts


@kernel
def subtract(
    graph: Graph, truth: Best, found: Best, costs: Floats, scratch: Totals, into: Differences
) -> int:
    """Returns how many examples had room."""
    units = graph.units
    for done, example in enumerate(into.examples):
        loss, differs, end = found.losses[example], False, into.firsts[done]
        first, stop = units.firsts[units.spans[example]], units.firsts[units.spans[example + 1]]
        for cell in range(np.uint64(first), np.uint64(stop)):
            if found.on[cell] != truth.on[cell]:
                loss, differs = loss + (costs[cell] if found.on[cell] else -costs[cell]), True
        scratch.used[0] = 0
        for side in range(2 * differs):
            on, chosen = (found.on, found.chosen) if side else (truth.on, truth.chosen)
            add_factors(graph, 2 * example, 2 * example + 2, on, chosen, 1.0 - 2 * side, scratch)
        room = end + scratch.used[0] <= len(into.places)
        for at in range(scratch.used[0]):
            place = scratch.touched[at]
            value, scratch.sums[place] = scratch.sums[place], 0.0
            if room and abs(value) > _CANCELLED:
                into.places[end], into.values[end] = place, value
                end += 1
        if not room:
            return done
        into.losses[done], into.firsts[done + 1] = loss * differs, end
    return len(into.examples)
