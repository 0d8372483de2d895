"""The moves of each kind of unit: finding the best, and making one."""

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference.search.forms import CHOICE, ITEM, NODE, SET, SOLE_ROOT, Graph
from pslpy.inference.search.state import (
    B_CUBED,
    F1,
    FIRST_UNIT,
    GUESSES,
    HITS,
    PRECISION,
    RECALL,
    WANTED,
    WORK,
    Goal,
    State,
    b_cubed_loss,
    f1_loss,
    toggle,
)
from pslpy.inference.search.sums import wide

ALONE = -1  # the option of an item that leaves for a cluster of its own


def worth(state: State, scores: Floats, hardness: float, cell: int) -> float:
    at = np.uint64(cell)
    return scores[at] + hardness * state.relief[at] if hardness else scores[at]


def best_flip(
    graph: Graph, goal: Goal, state: State, unit: int, hardness: float
) -> tuple[float, int]:
    add_wrong = add_right = drop_wrong = drop_right = 0.0
    if goal.loss == F1:
        hits, guesses, wanted = state.counts[HITS], state.counts[GUESSES], state.counts[WANTED]
        now = f1_loss(hits, guesses, wanted)
        add_wrong = f1_loss(hits, guesses + 1, wanted) - now
        add_right = f1_loss(hits + 1, guesses + 1, wanted) - now
        drop_wrong = f1_loss(hits, guesses - 1, wanted) - now
        drop_right = f1_loss(hits - 1, guesses - 1, wanted) - now
    best, option = 0.0, -1
    for cell in range(graph.units.firsts[unit], graph.units.firsts[unit + 1]):
        on, gain = state.on[np.uint64(cell)], worth(state, state.field, hardness, cell)
        gain = -gain if on else gain
        true = goal.truth[np.uint64(cell)] if goal.loss == F1 else -1
        if true >= 0:
            gain += (drop_right if true else drop_wrong) if on else add_right if true else add_wrong
        if gain > best:
            best, option = gain, cell
    return best, option


def best_label(
    graph: Graph, state: State, unit: int, scores: Floats, hardness: float
) -> tuple[float, int]:
    option = wide(state.chosen[unit])
    best = now = worth(state, scores, hardness, option)
    for cell in range(graph.units.firsts[unit], graph.units.firsts[unit + 1]):
        value = worth(state, scores, hardness, cell)
        if value > best:
            best, option = value, cell
    return best - now, option


def best_parent(
    graph: Graph, state: State, unit: int, scores: Floats, hardness: float
) -> tuple[float, int, int]:
    """A node may also hang from a node below it, which then takes the node's old parent."""
    firsts, parents, held = graph.units.firsts, graph.trees.parents, state.chosen[unit]
    now = worth(state, scores, hardness, held)
    best, option, partner = 0.0, -1, -1
    for cell in range(firsts[unit], firsts[unit + 1]):
        parent, gain, second = parents[cell], worth(state, scores, hardness, cell) - now, -1
        if parent == unit or (parent <= SOLE_ROOT and parent != parents[held]):
            continue
        above = parent
        while above >= 0 and above != unit:
            above = parents[state.chosen[above]]
        if above == unit:
            top = -np.inf
            for other in range(firsts[parent], firsts[parent + 1]):
                if parents[other] == parents[held] and worth(state, scores, hardness, other) > top:
                    top, second = worth(state, scores, hardness, other), other
            gain += top - worth(state, scores, hardness, state.chosen[parent])
        if gain > best:
            best, option, partner = gain, cell, second
    return best, option, partner


def survey_clusters(
    graph: Graph, goal: Goal, state: State, unit: int, scores: Floats, hardness: float
) -> None:
    """For each cluster that an item has pairs with: their worth, its members met, and its mates."""
    links, own, previous = graph.links, state.chosen[unit], -1
    state.pulls[own], state.met[own], state.mates[own] = 0.0, 0, 0
    for link in range(links.firsts[unit], links.firsts[unit + 1]):
        cluster = state.chosen[links.items[link]]
        state.pulls[cluster], state.met[cluster], state.mates[cluster] = 0.0, 0, 0
    for link in range(links.firsts[unit], links.firsts[unit + 1]):
        item = links.items[link]
        if item != unit:
            cluster = state.chosen[item]
            state.pulls[cluster] += worth(state, scores, hardness, links.cells[link])
            if item != previous:
                state.met[cluster] += 1
                state.mates[cluster] += (
                    goal.loss == B_CUBED and goal.truth[item] == goal.truth[unit]
                )
            previous = item


def overlap_change(goal: Goal, state: State, unit: int, cluster: int) -> tuple[float, float]:
    """What a move to `cluster` adds to the sums of B-cubed precision and recall."""
    own = state.chosen[unit]
    size, square, lost = state.clusters[own], state.squares[own], 2 * state.mates[own] + 1
    precision = ((square - lost) / (size - 1) if size > 1 else 0.0) - square / size
    size, square, won = 0, 0.0, 1
    if cluster != ALONE and state.clusters[cluster]:
        size, square = state.clusters[cluster], state.squares[cluster]
        won = 2 * state.mates[cluster] + 1
    precision += (square + won) / (size + 1) - (square / size if size else 0.0)
    return precision, (won - lost) / goal.sizes[unit]


def can_join(state: State, unit: int, cluster: int) -> bool:
    """An item joins only a cluster with whose every member it has a pair."""
    if cluster == ALONE:
        return state.clusters[state.chosen[unit]] > 1
    return cluster != state.chosen[unit] and state.met[cluster] == state.clusters[cluster]


def best_cluster(
    graph: Graph, goal: Goal, state: State, unit: int, with_loss: bool
) -> tuple[float, int]:
    """Needs a survey."""
    links, best, option = graph.links, 0.0, ALONE
    precision, recall, items = state.sums[PRECISION], state.sums[RECALL], state.counts[WANTED]
    for link in range(links.firsts[unit] - 1, links.firsts[unit + 1]):
        cluster = ALONE if link < links.firsts[unit] else state.chosen[links.items[link]]
        if can_join(state, unit, cluster):
            gain = (0.0 if cluster == ALONE else state.pulls[cluster]) - state.pulls[
                state.chosen[unit]
            ]
            if with_loss and goal.loss == B_CUBED:
                more_precision, more_recall = overlap_change(goal, state, unit, cluster)
                gain += b_cubed_loss(precision + more_precision, recall + more_recall, items)
                gain -= b_cubed_loss(precision, recall, items)
            if gain > best:
                best, option = gain, cluster
    return best, option


def best_move(
    graph: Graph, goal: Goal, state: State, unit: int, hardness: float
) -> tuple[float, int, int]:
    """Its gain, option and partner. Where several cells change, the gain is an estimate."""
    kind, partner = graph.units.kinds[unit], -1
    state.counts[WORK] += graph.units.firsts[unit + 1] - graph.units.firsts[unit]
    if kind == CHOICE:
        gain, option = best_label(graph, state, unit, state.field, hardness)
    elif kind == SET:
        gain, option = best_flip(graph, goal, state, unit, hardness)
    elif kind == NODE:
        gain, option, partner = best_parent(graph, state, unit, state.field, hardness)
    else:
        survey_clusters(graph, goal, state, unit, state.field, hardness)
        gain, option = best_cluster(graph, goal, state, unit, True)
    return gain, option, partner


def change_cluster(graph: Graph, goal: Goal, state: State, unit: int, cluster: int) -> None:
    """Move an item, but not its cells."""
    own = state.chosen[unit]
    if cluster == ALONE:
        cluster = unit if state.clusters[unit] == 0 else state.counts[FIRST_UNIT]
        while state.clusters[cluster]:
            cluster += 1
    if goal.loss == B_CUBED:
        survey_clusters(graph, goal, state, unit, state.field, 0.0)
        precision, recall = overlap_change(goal, state, unit, cluster)
        state.sums[PRECISION] += precision
        state.sums[RECALL] += recall
        state.squares[own] -= 2 * state.mates[own] + 1
        state.squares[cluster] += 2 * state.mates[cluster] + 1 if state.clusters[cluster] else 1
    state.clusters[own] -= 1
    state.clusters[cluster] += 1
    state.chosen[unit] = cluster


def play(graph: Graph, goal: Goal, state: State, unit: int, option: int) -> int:
    """Make a move, and return the option that takes it back."""
    kind, links, back = graph.units.kinds[unit], graph.links, wide(state.chosen[unit])
    begin, end = (1, 2) if kind == SET else (0, 2)
    if kind == ITEM:
        change_cluster(graph, goal, state, unit, option)
        begin, end = links.firsts[unit], links.firsts[unit + 1]
    for at in range(begin, end):
        cell = option if at else back
        if kind == ITEM:
            cell = links.cells[at]
            if state.on[cell] == (state.chosen[links.items[at]] == state.chosen[unit]):
                continue
        toggle(graph, goal, state, cell)
    return option if kind == SET else back
