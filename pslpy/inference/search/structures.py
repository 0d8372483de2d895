"""The arrays that keep trees and partitions valid, over variables and their units' leaders."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Ints, Longs
from pslpy.data.keys import find_rows
from pslpy.grounding.database import Database
from pslpy.inference.search.forms import BARRED, NODE, SOLE_ROOT, TOP, connect
from pslpy.inference.search.units import Grouping
from pslpy.spelling import atom_text


class Arcs(NamedTuple):
    """The candidates of a tree or forest."""

    variables: Ints
    parents: Longs  # the leader of the parent's unit, or TOP, SOLE_ROOT or BARRED
    anchors: Ints  # the variables of one valid answer
    sentences: Longs  # by candidate: a variable that stands for the nodes of its tree
    fault: str  # why there is no valid answer


class Pairs(NamedTuple):
    """The candidates of a partition. Its items are numbered from 0."""

    variables: Longs
    items: Longs  # (2, candidates)
    leaders: Longs  # by item: the leader of its unit, or -1 if no pair starts with it
    codes: Ints  # by item


def find_pairs(database: Database, key: str, grouping: Grouping) -> Pairs:
    atoms, predicate = database.atoms[key], database.model.predicates[key]
    listed, name = atoms.listed, predicate.name
    assert predicate.structure and predicate.structure.span
    first, second = listed.arguments
    mirror = find_rows(listed.arguments, listed.arguments[::-1])
    unusable = np.where(first == second, listed.values != 1, listed.values != 0)
    unusable |= (mirror >= 0) & listed.target[mirror]
    if (wrong := np.flatnonzero(unusable & ~listed.target)).size:
        atom = atom_text(name, database.store.decode(listed.arguments[:, wrong[0]]))
        raise predicate.structure.span.error(
            f"{atom} is observed, but a partition can only be told that two items are apart,"
            " and only if neither order of them is a target",
            f"make such pairs targets, and add a hard rule such as `Known(A, B) -> {name}(A, B) .`",
        )
    codes, items = np.unique(atoms.targets.ravel(), return_inverse=True)
    items, variables = items.reshape(2, -1), np.array(atoms.variables, np.int64)
    leaders = np.full(len(codes), -1)
    leaders[items[0]] = grouping.leaders[variables]
    return Pairs(variables, items, leaders, codes)


def find_arcs(database: Database, key: str, grouping: Grouping) -> Arcs:
    """A node whose parent is itself, or is no node, is a root."""
    atoms, predicate = database.atoms[key], database.model.predicates[key]
    assert predicate.one is not None and predicate.structure
    ids, values = atoms.table.ids, atoms.listed.values
    free = atoms.listed.target.copy()
    free[free] = grouping.kinds[ids[free]] == NODE
    given = ~atoms.listed.target & (values == 1)
    codes, node = np.unique(atoms.listed.arguments[1 - predicate.one], return_inverse=True)
    parent = find_rows(codes[None], atoms.listed.arguments[None, predicate.one])
    parent[parent == node] = TOP

    usable, sole = free | given, predicate.structure.name == "tree"
    inner, rooted = usable & (parent != TOP), usable & (parent == TOP)
    sentence = connect(len(codes), node[inner], parent[inner])
    given_roots = np.bincount(sentence[node[rooted & given]], minlength=len(codes))
    if sole:
        rooted = _sole_roots(node, parent, inner, rooted, given, sentence)
    reached_by = _spanning_arcs(len(codes), node, parent, inner | rooted)
    stranded = (reached_by < 0) | (sole & (given_roots[sentence] > 1))
    fault = ""
    if stranded.any():
        text = database.store.decode(codes[stranded][:1])[0]
        fault = f"the candidates of {predicate.name} hold no {predicate.structure.name} for {text}"

    # An observed arc is no choice, so follow such arcs up to a node that has one.
    above = np.append(np.arange(len(codes)), TOP)
    above[node[given]] = parent[given]
    for _ in range(len(codes).bit_length()):
        above = above[above]
    leaders = np.full(len(codes) + 1, TOP)
    leaders[node[free]] = grouping.leaders[ids[free]]
    parents = leaders[above[parent]]
    if sole:
        parents[parent == TOP] = np.where(given_roots[sentence[node]], BARRED, SOLE_ROOT)[
            parent < 0
        ]
    stands_for = np.zeros(len(codes), np.int64)
    stands_for[sentence[node[free]]] = ids[free]
    anchors = reached_by[reached_by >= 0]
    return Arcs(
        ids[free],
        parents[free],
        ids[anchors[free[anchors]]],
        stands_for[sentence[node[free]]],
        fault,
    )


def _sole_roots(
    node: Longs, parent: Longs, inner: Flags, rooted: Flags, given: Flags, sentence: Ints
) -> Flags:
    """One arc to the top for each tree: an observed one, or one from which most can be reached."""
    cycle = connect(len(sentence), node[inner], parent[inner], strong=True)
    leaves_cycle = inner & (cycle[node] != cycle[parent])
    arcs = np.flatnonzero(rooted)
    hangs = np.isin(cycle[node[arcs]], cycle[node[leaves_cycle]])
    arcs = arcs[np.lexsort((hangs, ~given[arcs]))]
    chosen = np.zeros_like(rooted)
    chosen[arcs[np.unique(sentence[node[arcs]], return_index=True)[1]]] = True
    return chosen


def _spanning_arcs(count: int, node: Longs, parent: Longs, usable: Flags) -> Longs:
    """For each node, the arc by which a walk down from the top first reaches it, or -1."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import breadth_first_order

    arcs = np.flatnonzero(usable)
    sources = parent[arcs] % (count + 1)
    edges = coo_array((np.ones(len(arcs)), (sources, node[arcs])), (count + 1,) * 2)
    before = breadth_first_order(edges.tocsr(), count)[1]
    arcs = arcs[before[node[arcs]] == sources]
    reached_by = np.full(count, -1)
    reached_by[node[arcs]] = arcs
    return reached_by
