"""What a climb knows, and the one way it changes: a cell is toggled, and its neighbours told."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.inference.search.forms import CHOICE, ITEM, Graph
from pslpy.inference.search.sums import add_scaled, penalty, wide

NO_LOSS, F1, B_CUBED = 0, 1, 2

# Places in `State.sums`.
SCORE, VIOLATION, PRECISION, RECALL = 0, 1, 2, 3
# Places in `State.counts`.
RANDOM, QUEUED, FIRST_UNIT, HITS, GUESSES, WANTED, BROKEN, WORK = 0, 1, 2, 3, 4, 5, 6, 7


class Goal(NamedTuple):
    """What is maximised: the factors' score, plus a loss when learning."""

    vector: Floats
    unary: Floats  # by cell; includes any loss that decomposes
    slack: float  # a smaller gain is rounding
    loss: int  # one that does not decompose
    truth: Ints  # for F1, by cell: 1, 0, or -1 if it does not count. For B_CUBED, by unit: entity
    sizes: Ints  # for B_CUBED, by unit: the size of its entity


class State(NamedTuple):
    """Threads may share these arrays while they work on different components."""

    on: Flags  # by cell
    drafted: Flags  # by cell: a copy of `on` while the scores are built
    field: Floats  # by cell: the score with it on, less that with it and its rivals off
    relief: Floats  # by cell: likewise for minus the violation of hard rules
    noise: Floats  # by cell: scores that steer a start
    chances: Floats  # by cell: of being drawn for a start
    favourites: Ints  # by unit: the cell with the best seed
    moved: Longs  # by cell: the last attempt that changed it or a rival
    chosen: Ints  # by unit: its true cell, or for an ITEM its cluster, named after a unit
    distances: Floats  # by hinge: its d
    gains: Floats  # by unit: its best move
    options: Ints  # by unit: that move's cell or cluster
    partners: Ints  # by unit: a cell of another node that must be chosen with it, or -1
    checked: Longs  # by unit: the step at which that move was found
    refused: Longs  # by unit: the step at which it proved no better
    queued: Flags  # by unit: whether its best move is out of date
    queue: Ints
    winners: Ints  # a tournament among the units' gains
    clusters: Ints  # by cluster: its size
    squares: Floats  # by cluster: the sum of its squared overlaps with the entities
    pulls: Floats  # by cluster: scratch for one item, as are the next two
    met: Ints
    mates: Ints
    # The rest belong to one call.
    emphasis: Floats  # by rule: what its linking factors are multiplied by
    sums: Floats
    counts: Longs
    broken: Ints  # hard groundings that the present attempt has violated
    trail: Ints  # pairs of unit and option that undo the present attempt


def enqueue(state: State, unit: int) -> None:
    if not state.queued[unit]:
        state.queued[unit] = True
        state.queue[state.counts[FIRST_UNIT] + state.counts[QUEUED]] = unit
        state.counts[QUEUED] += 1


def toggle(graph: Graph, goal: Goal, state: State, cell: int) -> None:
    """Turn a cell on or off. Of a unit's rivals, the old one must go off first."""
    unit = graph.units.owners[cell]
    state.on[cell] = now = not state.on[cell]
    sign = 1.0 if now else -1.0
    state.sums[SCORE] += sign * state.field[cell]
    state.sums[VIOLATION] -= sign * state.relief[cell]
    if graph.units.kinds[unit] >= CHOICE:
        state.chosen[unit] = cell if now else -1
    if goal.loss == F1 and goal.truth[cell] >= 0:
        state.counts[GUESSES] += 2 * now - 1
        state.counts[HITS] += (2 * now - 1) * goal.truth[cell]
    enqueue(state, unit)
    tell_tables(graph, goal, state, unit, cell, sign)
    tell_hinges(graph, goal, state, cell, sign)


def tell_tables(graph: Graph, goal: Goal, state: State, unit: int, cell: int, sign: float) -> None:
    tables, firsts, own = graph.tables, graph.units.firsts, state.field[cell]
    for touch in range(tables.touch_firsts[unit], tables.touch_firsts[unit + 1]):
        factor, mine = tables.touch_factors[touch], tables.touch_entries[touch]
        scale = sign * tables.scales[factor] * state.emphasis[tables.rules[factor]]
        if scale == 0:
            continue
        begin, end = tables.firsts[factor], tables.firsts[factor + 1]
        place = tables.offsets[factor] + (cell - firsts[unit]) * tables.strides[mine]
        unset, last_unset = 0, -1
        for entry in range(begin, end if end - begin > 2 else begin):
            other = tables.units[entry]
            if entry != mine and state.chosen[other] < 0:
                unset, last_unset = unset + 1, entry
            elif entry != mine:
                place += (state.chosen[other] - firsts[other]) * tables.strides[entry]
        for entry in range(begin, end):
            # A unit sees this factor only if all of the others have a label.
            if entry != mine and (unset == 0 or (unset == 1 and entry == last_unset)):
                other, stride, row = tables.units[entry], tables.strides[entry], place
                if end - begin > 2 and unset == 0:
                    row -= (state.chosen[other] - firsts[other]) * stride
                size = firsts[other + 1] - firsts[other]
                add_scaled(state.field, firsts[other], size, scale, goal.vector, row, stride)
                state.counts[WORK] += size
                enqueue(state, other)
    state.field[cell] = own  # in a set that is paired with itself, the diagonal is unary


def tell_hinges(graph: Graph, goal: Goal, state: State, cell: int, sign: float) -> None:
    hinges, leaders = graph.hinges, graph.units.leaders
    for touch in range(hinges.touch_firsts[cell], hinges.touch_firsts[cell + 1]):
        factor = hinges.touch_factors[touch]
        rule, before = hinges.rules[factor], state.distances[factor]
        after = before + sign * hinges.coefficients[hinges.touch_entries[touch]]
        state.distances[factor] = after
        hard, reach = hinges.hard[rule], hinges.reaches[factor]
        if hard and state.counts[BROKEN] < len(state.broken) and penalty(hinges, rule, after) > 0:
            state.broken[state.counts[BROKEN]] = factor
            state.counts[BROKEN] += 1
        # Far from the hinge's corner, a long sum's other atoms see no change.
        if max(before, after) <= -reach and not hinges.equality[rule]:
            continue
        if min(before, after) > 2 * reach and not hinges.squared[rule]:
            continue
        weight = -1.0 if hard else hinge_weight(graph, goal, state, factor)
        scores = state.relief if hard else state.field
        entry, end = hinges.firsts[factor], hinges.firsts[factor + 1]
        state.counts[WORK] += 4 * (end - entry)
        while entry < end and weight != 0:
            leader, stop, held = leaders[hinges.cells[entry]], entry, 0.0
            while stop < end and leaders[hinges.cells[stop]] == leader:
                held += hinges.coefficients[stop] * state.on[hinges.cells[stop]]
                stop += 1
            if leader != leaders[cell]:
                new, old = after - held, before - held
                shift = penalty(hinges, rule, new) - penalty(hinges, rule, old)
                for at in range(entry, stop):
                    step = hinges.coefficients[at]
                    change = penalty(hinges, rule, new + step) - penalty(hinges, rule, old + step)
                    scores[hinges.cells[at]] += weight * (change - shift)
                enqueue(state, graph.units.owners[leader])
            entry = stop


def hinge_weight(graph: Graph, goal: Goal, state: State, factor: int) -> float:
    hinges = graph.hinges
    emphasis = state.emphasis[hinges.rules[factor]]
    return hinges.scales[factor] * emphasis * goal.vector[hinges.offsets[factor]]


def build_scores(graph: Graph, goal: Goal, state: State, component: int) -> None:
    """Score the cells that are on, by turning them all off and then on again."""
    units, hinges = graph.units, graph.hinges
    begin, end = units.spans[component], units.spans[component + 1]
    state.sums[SCORE] = state.sums[VIOLATION] = 0.0
    state.counts[HITS] = state.counts[GUESSES] = 0
    for unit in range(begin, end):
        if units.kinds[unit] != ITEM:
            state.chosen[unit] = -1
    cells = range(np.uint64(units.firsts[begin]), np.uint64(units.firsts[end]))
    for cell in cells:
        state.drafted[cell], state.on[cell] = state.on[cell], False
        state.field[cell], state.relief[cell] = goal.unary[cell], 0.0
    state.counts[WORK] += units.firsts[end] - units.firsts[begin]
    for factor in range(hinges.spans[2 * component], hinges.spans[2 * component + 1]):
        rule = hinges.rules[factor]
        state.distances[factor] = d = hinges.constants[factor]
        hard, cost = hinges.hard[rule], penalty(hinges, rule, d)
        weight = -1.0 if hard else hinge_weight(graph, goal, state, factor)
        scores = state.relief if hard else state.field
        state.sums[VIOLATION if hard else SCORE] += cost if hard else weight * cost
        for entry in range(hinges.firsts[factor], hinges.firsts[factor + 1]):
            rise = penalty(hinges, rule, d + hinges.coefficients[entry]) - cost
            scores[hinges.cells[entry]] += weight * rise
        state.counts[WORK] += 4
    for at in range(units.firsts[begin], units.firsts[end]):
        if state.drafted[np.uint64(at)]:
            toggle(graph, goal, state, wide(at))


def f1_loss(hits: int, guesses: int, wanted: int) -> float:
    return 1.0 - 2.0 * hits / (guesses + wanted) if guesses + wanted else 0.0


def b_cubed_loss(precision: float, recall: float, items: int) -> float:
    """From sums over the items, and scaled by their number, so that examples add up."""
    return items - 2.0 * precision * recall / (precision + recall) if items else 0.0


def loss_now(goal: Goal, state: State) -> float:
    if goal.loss == F1:
        return f1_loss(state.counts[HITS], state.counts[GUESSES], state.counts[WANTED])
    if goal.loss == B_CUBED:
        return b_cubed_loss(state.sums[PRECISION], state.sums[RECALL], state.counts[WANTED])
    return 0.0
