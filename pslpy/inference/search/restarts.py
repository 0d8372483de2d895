"""The search kernel: draw a start, climb from it, keep the best, and start again."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, FloatTable, Ints
from pslpy.inference.search.climbing import climb
from pslpy.inference.search.forms import CHOICE, ITEM, NODE, SET, STRUCTURED, Graph
from pslpy.inference.search.moves import best_cluster, best_parent, change_cluster, survey_clusters
from pslpy.inference.search.state import (
    B_CUBED,
    F1,
    FIRST_UNIT,
    NO_LOSS,
    PRECISION,
    QUEUED,
    RANDOM,
    RECALL,
    SCORE,
    VIOLATION,
    WANTED,
    WORK,
    Goal,
    State,
    build_scores,
    loss_now,
)
from pslpy.inference.search.sums import HOLDS_WITHIN, wide
from pslpy.native.kernel import kernel

VARIED = -1.0  # an alpha that is 1 at first, and then spreads evenly over the restarts
_GOLDEN = 0.6180339887498949


class Plan(NamedTuple):
    seed: int
    first: int  # restart
    stop: int
    alpha: float  # the share of the variables that take their best seed, or VARIED
    seeds: Floats  # by cell: a classifier's scores
    temperature: float  # at which the other variables are drawn from the seeds; 0: uniformly
    anchors: Ints  # by unit: the valid trees that starts are drawn from
    stages: FloatTable  # for each climb of a restart, the emphasis on each rule; the last is all 1
    climbs: bool  # false only scores the starts


class Best(NamedTuple):
    """The best so far of each component."""

    on: Flags  # by cell
    chosen: Ints  # by unit
    scores: Floats  # with the loss, and but for a constant
    losses: Floats
    violations: Floats
    fields: Floats  # by cell; empty if they are not wanted


def mixed(number: int) -> int:
    """SplitMix64's finaliser."""
    bits = np.uint64(number)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


def uniform(state: State) -> float:
    state.counts[RANDOM] = np.uint64(state.counts[RANDOM]) + np.uint64(0x9E3779B97F4A7C15)
    return (mixed(state.counts[RANDOM]) & (2**53 - 1)) / 2.0**53


def draw_start(
    graph: Graph, goal: Goal, state: State, plan: Plan, component: int, alpha: float
) -> None:
    units = graph.units
    begin, end = units.spans[component], units.spans[component + 1]
    for cell in range(np.uint64(units.firsts[begin]), np.uint64(units.firsts[end])):
        state.on[cell] = False
    left, informed, structured = 0, plan.temperature > 0, False
    state.sums[PRECISION] = state.sums[RECALL] = 0.0
    for unit in range(begin, end):
        kind = units.kinds[unit]
        left += units.firsts[unit + 1] - units.firsts[unit] if kind == SET else 1
        structured |= kind & STRUCTURED != 0
        state.clusters[unit], state.squares[unit] = kind == ITEM, kind == ITEM
        state.chosen[unit] = plan.anchors[unit] if kind == NODE else unit
        if kind == ITEM and goal.loss == B_CUBED:
            state.sums[PRECISION] += 1.0
            state.sums[RECALL] += 1.0 / goal.sizes[unit]
    state.counts[WORK] += 4 * left

    wanted = int(alpha * left + 1e-9)
    for unit in range(begin, end):
        kind, first, stop = units.kinds[unit], units.firsts[unit], units.firsts[unit + 1]
        for cell in range(first, stop if kind == SET else first + 1):
            seeded = wanted > 0 and (wanted == left or uniform(state) * left < wanted)
            wanted, left = wanted - seeded, left - 1
            if kind == SET and seeded:
                state.on[cell] = plan.seeds[cell] > 0
            elif kind == SET:
                state.on[cell] = uniform(state) < (state.chances[cell] if informed else 0.5)
            elif kind == CHOICE:
                option, luck = wide(state.favourites[unit]), uniform(state)
                if not seeded and not informed:
                    option = first + int(luck * (stop - first))
                elif not seeded:
                    option = wide(first)
                    for other in range(np.uint64(first), np.uint64(stop - 1)):
                        option += state.chances[other] < luck * state.chances[stop - 1]
                state.chosen[unit], state.on[option] = option, True
            else:
                draw_in_structure(graph, goal, state, plan, wide(unit), seeded)
    links = graph.links
    for unit in range(begin, end if structured else begin):
        if units.kinds[unit] == NODE:  # only now, since a move may read another node's noise
            gain, parent, partner = best_parent(graph, state, wide(unit), state.noise, 0.0)
            if gain > 0:
                state.chosen[unit] = parent
            if gain > 0 and partner >= 0:
                state.chosen[units.owners[partner]] = partner
    for unit in range(begin, end if structured else begin):
        if units.kinds[unit] == NODE:
            state.on[state.chosen[unit]] = True
        for link in range(links.firsts[unit], links.firsts[unit + 1]):
            state.on[links.cells[link]] = state.chosen[links.items[link]] == state.chosen[unit]


def draw_in_structure(
    graph: Graph, goal: Goal, state: State, plan: Plan, unit: int, seeded: bool
) -> None:
    """Score the unit's cells by the seeds, or else by noise. An item moves at once."""
    is_item, links = graph.units.kinds[unit] == ITEM, graph.links
    firsts = links.firsts if is_item else graph.units.firsts
    for at in range(firsts[unit], firsts[unit + 1]):
        cell = links.cells[at] if is_item else at
        state.noise[cell] = plan.seeds[cell]
        if not seeded:
            state.noise[cell] *= 1 / plan.temperature if plan.temperature else 0.0
            luck = uniform(state) + 2.0**-54
            state.noise[cell] += np.log(luck / (1 - luck)) if is_item else -np.log(-np.log(luck))
    if is_item:
        survey_clusters(graph, goal, state, unit, state.noise, 0.0)
        gain, option = best_cluster(graph, goal, state, unit, False)
        if gain > 0:
            change_cluster(graph, goal, state, unit, option)


def weigh_labels(graph: Graph, state: State, plan: Plan, unit: int) -> None:
    """Find a choice's best seed, and each cell's chance in a draw: for a choice, summed up."""
    first, stop = graph.units.firsts[unit], graph.units.firsts[unit + 1]
    is_choice, favourite, total = graph.units.kinds[unit] == CHOICE, wide(first), 0.0
    for cell in range(first, stop if is_choice else first):
        if plan.seeds[np.uint64(cell)] > plan.seeds[np.uint64(favourite)]:
            favourite = cell
    state.favourites[unit] = favourite
    for cell in range(np.uint64(first), np.uint64(stop if plan.temperature else first)):
        seed = plan.seeds[cell] - (plan.seeds[favourite] if is_choice else 0.0)
        odds = np.exp(min(seed / plan.temperature, 700.0))
        total += odds
        state.chances[cell] = total if is_choice else odds / (1 + odds)


def enter(
    graph: Graph, goal: Goal, state: State, plan: Plan, component: int
) -> tuple[bool, bool, bool]:
    """Point the state at a component, and return the traits that `climb` asks for."""
    units, hinges = graph.units, graph.hinges
    constrained = structured = tangled = False
    state.counts[FIRST_UNIT], state.counts[QUEUED] = units.spans[component], 0
    state.counts[WANTED] = 0
    for unit in range(units.spans[component], units.spans[component + 1]):
        kind, first, stop = units.kinds[unit], units.firsts[unit], units.firsts[unit + 1]
        state.queued[unit] = False
        weigh_labels(graph, state, plan, unit)
        structured |= kind & STRUCTURED != 0
        tangled |= kind == ITEM and hinges.touch_firsts[stop] > hinges.touch_firsts[first]
        state.counts[WANTED] += kind == ITEM and goal.loss == B_CUBED
        for cell in range(first, stop if goal.loss == F1 else first):
            state.counts[WANTED] += goal.truth[cell] == 1
    for factor in range(hinges.spans[2 * component], hinges.spans[2 * component + 1]):
        constrained |= hinges.hard[hinges.rules[factor]]
    return constrained, structured, tangled


def keep_if_best(graph: Graph, goal: Goal, state: State, best: Best, component: int) -> None:
    loss, units = loss_now(goal, state), graph.units
    score = state.sums[SCORE] + loss
    violation = np.rint(state.sums[VIOLATION] * (2 / HOLDS_WITHIN))
    if (-violation, score) > (-best.violations[component], best.scores[component]):
        best.scores[component], best.losses[component] = score, loss
        best.violations[component] = violation
        begin, end = units.spans[component], units.spans[component + 1]
        for unit in range(begin, end):
            best.chosen[unit] = state.chosen[unit]
        for cell in range(np.uint64(units.firsts[begin]), np.uint64(units.firsts[end])):
            best.on[cell] = state.on[cell]
            if len(best.fields):
                best.fields[cell] = state.field[cell]


@kernel
def search_components(
    graph: Graph, goal: Goal, state: State, plan: Plan, best: Best, components: Ints
) -> int:
    """Returns the work done, in scores read or written."""
    state.counts[WORK] = 0
    for component in components:
        traits = enter(graph, goal, state, plan, component)
        tables, hinges, at = graph.tables.spans, graph.hinges.spans, 2 * component
        linked = tables[at] < tables[at + 1] or hinges[at] < hinges[at + 1]
        easy = not (linked or traits[1] or goal.loss != NO_LOSS)  # one climb finds the optimum
        for restart in range(plan.first, min(plan.stop, 1) if easy and plan.climbs else plan.stop):
            state.counts[RANDOM] = mixed(mixed(mixed(plan.seed) + component) + restart)
            alpha = 1 - restart * _GOLDEN % 1 if plan.alpha == VARIED else plan.alpha
            alpha = 1.0 if easy else alpha
            draw_start(graph, goal, state, plan, component, alpha)
            for stage in range(len(plan.stages)):
                for rule in range(len(state.emphasis)):
                    state.emphasis[rule] = plan.stages[stage, rule]
                build_scores(graph, goal, state, component)
                if plan.climbs:
                    climb(graph, goal, state, component, traits)
            keep_if_best(graph, goal, state, best, component)
    return state.counts[WORK]
