"""Greedy ascent: always the best move, until none gains. Mending hard rules comes first."""

import numpy as np

from pslpy.inference.search.forms import CHOICE, ITEM, NODE, SET, STRUCTURED, Graph
from pslpy.inference.search.moves import ALONE, best_move, can_join, play, survey_clusters, worth
from pslpy.inference.search.state import (
    BROKEN,
    FIRST_UNIT,
    NO_LOSS,
    QUEUED,
    SCORE,
    VIOLATION,
    Goal,
    State,
    enqueue,
    loss_now,
)
from pslpy.inference.search.sums import HOLDS_WITHIN, penalty, wide

LONGEST_ATTEMPT = 64  # moves
_HARDNESS = 1e22  # times the slack: what a unit of violation weighs against the score
_STEPS_A_CELL = 100  # a climb that takes more is going round in rounding errors


def refresh(graph: Graph, goal: Goal, state: State, size: int, hardness: float, step: int) -> int:
    """Find the best moves of the queued units, and return the unit with the best of all."""
    begin, winners = state.counts[FIRST_UNIT], state.winners
    whole = 2 * state.counts[QUEUED] > size
    for at in range(begin, begin + state.counts[QUEUED]):
        unit = wide(state.queue[at])
        gain, state.options[unit], state.partners[unit] = best_move(
            graph, goal, state, unit, hardness
        )
        state.gains[unit] = 0.0 if state.refused[unit] == step else gain
        state.queued[unit], state.checked[unit] = False, step
        node = 0 if whole else (size + unit - begin) >> 1
        while node:
            hold_match(state, 2 * begin, node)
            node >>= 1
    for node in range(size - 1 if whole else 0, 0, -1):
        hold_match(state, 2 * begin, node)
    state.counts[QUEUED] = 0
    return winners[2 * begin + 1]


def hold_match(state: State, base: int, node: int) -> None:
    left, right = state.winners[base + 2 * node], state.winners[base + 2 * node + 1]
    state.winners[base + node] = left if state.gains[left] >= state.gains[right] else right


def mending_move(graph: Graph, state: State, hardness: float, number: int) -> int:
    """The best cell to flip or choose for a grounding that this attempt has broken, or -1."""
    hinges, units, best, option = graph.hinges, graph.units, -np.inf, -1
    while state.counts[BROKEN] and option < 0:
        state.counts[BROKEN] -= 1
        factor = state.broken[state.counts[BROKEN]]
        rule, d = hinges.rules[factor], state.distances[factor]
        for entry in range(hinges.firsts[factor], hinges.firsts[factor + 1]):
            cell = hinges.cells[entry]
            unit, on, step = units.owners[cell], state.on[cell], hinges.coefficients[entry]
            kind, after = units.kinds[unit], d - step if on else d + step
            if kind & STRUCTURED != 0 or state.moved[units.leaders[cell]] == number:
                continue
            if penalty(hinges, rule, after) >= penalty(hinges, rule, d):
                continue
            rivals = kind == CHOICE and on
            now = worth(state, state.field, hardness, state.chosen[unit]) if kind == CHOICE else 0.0
            first = units.firsts[unit] if rivals else cell
            for other in range(first, units.firsts[unit + 1] if rivals else cell + 1):
                gain = worth(state, state.field, hardness, other) - now
                gain = -gain if on and not rivals else gain
                if gain > best and not (rivals and other == cell):
                    best, option = gain, other
    state.counts[BROKEN] += option >= 0  # it may need another move
    return option


def attempt(
    graph: Graph,
    goal: Goal,
    state: State,
    move: tuple[int, int, int],
    hardness: float,
    number: int,
) -> bool:
    """Make a move, then more to mend what it breaks. Take them all back unless that gains."""
    unit, option, partner = move
    score, violation = state.sums[SCORE] + loss_now(goal, state), state.sums[VIOLATION]
    state.counts[BROKEN], made, undoing = 0, 0, False
    while True:
        back = play(graph, goal, state, unit, option)
        if not undoing:
            state.trail[2 * made], state.trail[2 * made + 1] = unit, back
            made += 1
            if graph.units.kinds[unit] != ITEM:
                state.moved[graph.units.leaders[option]] = number
            worse = state.sums[VIOLATION] > violation + HOLDS_WITHIN / 2
            if partner < 0 and worse and made < LONGEST_ATTEMPT:
                partner = mending_move(graph, state, hardness, number)
            if partner >= 0:
                unit, option, partner = graph.units.owners[partner], partner, -1
                continue
            gained = state.sums[SCORE] + loss_now(goal, state) > score + goal.slack / 2
            if state.sums[VIOLATION] < violation - HOLDS_WITHIN / 2 or (gained and not worse):
                return True
            undoing = True
        if made == 0:
            return False
        made -= 1
        unit, option = state.trail[2 * made], state.trail[2 * made + 1]


def long_shot(
    graph: Graph, goal: Goal, state: State, end: int, unit: int, tried: int
) -> tuple[int, int, int]:
    """The next move whose gain only an attempt can show: its unit, option and place in line.

    Those are moves that gain but break a hard rule, and all moves of items in a partition.
    """
    units, links = graph.units, graph.links
    while unit < end:
        kind = units.kinds[unit]
        if kind == ITEM:
            survey_clusters(graph, goal, state, unit, state.field, 0.0)
            for at in range(links.firsts[unit + 1] - links.firsts[unit] + 1):
                cluster = state.chosen[links.items[links.firsts[unit] + at - 1]] if at else ALONE
                if can_join(state, unit, cluster):
                    if at >= tried:
                        return unit, wide(cluster), at + 1
                    if at:
                        state.met[cluster] = 0  # each cluster once
        elif kind != NODE:
            now = state.field[state.chosen[unit]] if kind == CHOICE else 0.0
            for cell in range(units.firsts[unit] + tried, units.firsts[unit + 1]):
                gain = state.field[cell] - now
                if (-gain if kind == SET and state.on[cell] else gain) > goal.slack:
                    return unit, cell, cell + 1 - units.firsts[unit]
        unit, tried = unit + 1, 0
    return end, -1, 0


def climb(graph: Graph, goal: Goal, state: State, component: int, traits: tuple[bool, ...]) -> None:
    """`traits`: whether the component has hard rules, a structure, and pairs that interact."""
    constrained, structured, tangled = traits
    units = graph.units
    begin, end = wide(units.spans[component]), wide(units.spans[component + 1])
    size, hardness = end - begin, _HARDNESS * goal.slack if constrained else 0.0
    # With a structure or a loss, a move can change the best move of a unit that it never touched.
    drifting = structured or goal.loss != NO_LOSS
    for unit in range(begin, end):
        state.winners[begin + size + unit], state.refused[unit] = unit, -1
        enqueue(state, unit)
    for cell in range(units.firsts[begin], units.firsts[end if constrained else begin]):
        state.moved[cell] = -1
    step = surveyed = attempts = tried = 0
    cursor, lap = end, -1
    while step < _STEPS_A_CELL * (units.firsts[end] - units.firsts[begin] + 1):
        unit = wide(refresh(graph, goal, state, size, hardness, step))
        option, partner = wide(state.options[unit]), wide(state.partners[unit])
        if state.gains[unit] > goal.slack:
            if drifting and state.checked[unit] != step:
                enqueue(state, unit)
                continue
        elif drifting and surveyed != step and cursor == end:
            surveyed = step
            for other in range(begin, end):
                enqueue(state, other)
            continue
        elif (constrained or tangled) and (cursor < end or lap != step):
            if cursor == end:
                cursor, lap = begin, step
            cursor, option, tried = long_shot(graph, goal, state, end, cursor, tried)
            unit, partner = cursor, -1
            if cursor == end:
                continue
        else:
            break
        attempts += 1
        if attempt(graph, goal, state, (unit, option, partner), hardness, attempts):
            step += 1
        else:
            state.refused[unit] = step
            enqueue(state, unit)
