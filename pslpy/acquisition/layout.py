"""Which targets an item bears on, and which items are neighbours, by the free evidence alone."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import depth_first_order, dijkstra

from pslpy.acquisition.market import Market
from pslpy.acquisition.masking import costed_atoms, guard_of
from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.data.keys import distinct_rows, find_rows, group_rows
from pslpy.grounding.program import GroundProgram
from pslpy.grounding.tabled import exclusive_positions, linked_variables
from pslpy.inference.search.forms import connect, members
from pslpy.language.model import Atom, Constant, Variable

# A target's argument that is the part, or else a free predicate's two arguments that lead there.
_Route = tuple[Atom, int, tuple[str, int, int] | None]
_CROWD = 32
_LARGE_SHARE, _STRETCH = 0.1, 16  # an input with more of the items is cut into stretches


class Reach(NamedTuple):
    """Pairs of an item and a variable."""

    items: Longs
    variables: Longs


class Layout:
    """A *group* is the atoms of which one is true, or else one atom. An *input* is a connected
    set of groups and items."""

    def __init__(self, market: Market, links: Iterable[np.ndarray]) -> None:
        """`links` are the `linked_pairs` of the free groundings."""
        self.market, database = market, market.empty
        self._labels: dict[str, int | None] = {}
        leaders = np.arange(database.variable_count)
        self.exclusive = np.zeros(len(leaders), bool)  # by variable
        for key, atoms in database.atoms.items():
            summed = exclusive_positions(database.model, key) if atoms.variables else []
            self._labels[key] = summed[-1] if summed else None
            if summed:
                own = atoms.span
                group = group_rows(np.delete(atoms.targets, summed[-1], axis=0))[1]
                leaders[own], self.exclusive[own] = own.start + group, True
        distinct, self.groups = np.unique(leaders, return_inverse=True)  # by variable
        self.group_count = len(distinct)
        self._order = np.argsort(self.groups, kind="stable")
        self._firsts = np.searchsorted(self.groups[self._order], np.arange(self.group_count))
        # An item is the subject of its `own` atoms, and a `rival` among the labels of others.
        found = list(self._reaches())
        self.own, self.rival = (
            Reach(*np.concatenate([np.empty((2, 0), int), *(r for k, r in found if k == kind)], 1))
            for kind in (False, True)
        )
        self._links = self._matrix(*self.groups[np.concatenate([*links], axis=1)])
        self._arcs = np.concatenate([np.empty((2, 0), int), *self._tree_arcs()], 1)

    def by_group(self, combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        return combine.reduceat(values[self._order], self._firsts)

    def decided(self, values: Floats) -> Flags:
        """The first of the highest atoms of each group, and the lone atoms above a half."""
        top = np.flatnonzero(values == self.by_group(np.maximum, values)[self.groups])[::-1]
        first, on = np.zeros(self.group_count, int), np.zeros(len(values), bool)
        first[self.groups[top]] = top
        on[first] = True
        return np.where(self.exclusive, on, values > 0.5)

    def margins(self, scores: Floats, on: Flags) -> Floats:
        """By variable: the score lost if it changes, or gives way to its best rival."""
        held = self.by_group(np.add, scores * on)[self.groups]
        rival = self.by_group(np.maximum, np.where(on, -np.inf, scores))[self.groups]
        lost = held - np.where(on, rival, scores)
        return np.where(self.exclusive, lost, np.where(on, scores, -scores))

    def neighbours(self, on: Flags) -> csr_array:
        """Items whose groups share a free grounding, or an arc of this answer's trees."""
        if not self._arcs.size:
            return self._fixed_neighbours
        cells, parents = self._arcs.compress(on[self._arcs[0]], axis=1)
        return self._joined(self._links + self._matrix(self.groups[cells], parents))

    @cached_property
    def useless(self) -> Flags:
        """The items that can be in no grounding with a target, whatever their values are."""
        market, database = self.market, self.market.empty
        useless = ~market.nothing()
        useless[self.own.items] = useless[self.rival.items] = False
        for bought, targets, routes in _uses(market):
            key = bought.predicate
            part = bought.arguments[database.model.costs[key].position]
            if isinstance(part, Constant):
                items = market.items(key, np.array([database.codes[part.text]], np.int32))
                useless[items[items >= 0]] = False
            elif set(targets) - {target for target, _, through in routes if not through}:
                useless[market.kinds == market.keys.index(key)] = False
        return useless

    @cached_property
    def siblings(self) -> csr_array:
        """Items that are bought for the same group."""
        return _without_diagonal(self._tied @ self._tied.T)

    @cached_property
    def inputs(self) -> Ints:
        """For the items, and then for the groups."""
        return connect(self._graph.shape[0], *self._graph.nonzero())

    @cached_property
    def lots(self) -> Longs:
        """By item: its input, or a stretch of neighbours if that is a large share of them all."""
        count = len(self.market)
        lots, sizes = self.inputs[:count].astype(int), np.bincount(self.inputs[:count])
        for large in np.flatnonzero(sizes > max(_LARGE_SHARE * count, _STRETCH)):
            walk = depth_first_order(self._graph, (self.inputs == large).argmax())[0]
            walk = walk[walk < count]
            lots[walk] = lots.max() + 1 + np.arange(len(walk)) // _STRETCH
        return np.unique(lots, return_inverse=True)[1]

    def nearest(self, items: Longs) -> Ints:
        """For each group, the closest of these items, or a negative number."""
        found = dijkstra(self._graph, indices=items, min_only=True, return_predecessors=True)
        return found[2][len(self.market) :]

    @cached_property
    def _owned(self) -> csr_array:
        return self._incidence(self.own)

    @cached_property
    def _tied(self) -> csr_array:
        """Without the groups that so many items bear on that their pairs would say nothing."""
        tied = self._owned.multiply(self._owned.sum(axis=0) <= _CROWD).tocsr()
        tied.eliminate_zeros()
        return tied

    @cached_property
    def _fixed_neighbours(self) -> csr_array:
        return self._joined(self._links)

    @cached_property
    def _graph(self) -> csr_array:
        """Items, then groups. An item lies nearer to its own groups than to any others."""
        count, arcs = len(self.market), self._matrix(self.groups[self._arcs[0]], self._arcs[1])
        own, rival = self._owned.tocoo(), self._incidence(self.rival).tocoo()
        links = (self._links + arcs).tocoo()
        starts = np.r_[own.row, rival.row, links.row + count].astype(np.int32)
        ends = np.r_[own.col, rival.col, links.col].astype(np.int32) + np.int32(count)
        lengths = np.repeat([0.25, 1.0, 1.0], [own.nnz, rival.nnz, links.nnz])
        edges = csr_array((lengths, (starts, ends)), (count + self.group_count,) * 2)
        return edges.maximum(edges.T)

    def _incidence(self, reach: Reach) -> csr_array:
        pairs = reach.items, self.groups[reach.variables]
        return csr_array(
            (np.ones(len(pairs[0]), bool), pairs), (len(self.market), self.group_count)
        )

    def _matrix(self, ones: np.ndarray, others: np.ndarray) -> csr_array:
        apart = ones != others
        pairs = ones[apart], others[apart]
        links = coo_array((np.ones(apart.sum(), bool), pairs), (self.group_count,) * 2).tocsr()
        return links + links.T

    def _joined(self, links: csr_array) -> csr_array:
        return _without_diagonal(self._tied @ links @ self._tied.T)

    def _tree_arcs(self) -> Iterator[np.ndarray]:
        """Each candidate of a tree, and the group of the parent that it names."""
        database = self.market.empty
        for key, predicate in database.model.predicates.items():
            if predicate.structure and predicate.one is not None:
                atoms = database.atoms[key]
                nodes, first = np.unique(atoms.targets[1 - predicate.one], return_index=True)
                parent = find_rows(nodes[None], atoms.targets[None, predicate.one])
                cells, start = np.flatnonzero(parent >= 0), atoms.variables.start
                yield np.stack([start + cells, self.groups[start + first[parent[cells]]]])

    def _reaches(self) -> Iterator[tuple[bool, np.ndarray]]:
        database = self.market.empty
        routes = [
            (bought.predicate, target.predicate, position, through)
            for bought, _, own in _uses(self.market)
            for target, position, through in own
        ]
        for key, target, position, through in dict.fromkeys(routes):
            atoms = database.atoms[target]
            parts, variables = atoms.targets[position], np.arange(len(atoms.variables))
            if through:
                rows = database.atoms[through[0]].possible.arguments
                order = np.argsort(parts, kind="stable")
                codes, firsts = np.unique(parts[order], return_index=True)
                runs = find_rows(codes[None], rows[None, through[2]])
                firsts, found = np.append(firsts, len(parts)), runs[runs >= 0]
                variables = order[members(firsts, found)]
                parts = rows[through[1], runs >= 0].repeat(np.diff(firsts)[found])
            items = self.market.items(key, parts)
            pairs = np.stack([items, variables + atoms.variables.start])
            yield position == self._labels[target], pairs.compress(items >= 0, axis=1)


def linked_pairs(program: GroundProgram) -> np.ndarray:
    """(2, pairs): variables that stand side by side in a grounding."""
    tables = [own for own in linked_variables(program) if own.shape[1] > 1]
    pairs = [np.stack([own[:, :-1].ravel(), own[:, 1:].ravel()]) for own in tables]
    return distinct_rows(np.concatenate([np.empty((2, 0), np.int32), *pairs], axis=1))


def position_of(atom: Atom, variable: object) -> int | None:
    name = variable.name if isinstance(variable, Variable) else None
    names = [a.name if isinstance(a, Variable) else "" for a in atom.arguments]
    return names.index(name) if name in names else None


def _uses(market: Market) -> Iterator[tuple[Atom, list[Atom], list[_Route]]]:
    """Each costed atom of each rule, that rule's targets, and the routes to them."""
    database, model = market.empty, market.empty.model
    unknown = {*market.keys, *map(guard_of, market.keys)}
    for rule in model.rules:
        atoms = [term.atom for term in rule.terms if term.atom.predicate not in unknown]
        targets = [atom for atom in atoms if database.atoms[atom.predicate].variables]
        for bought in costed_atoms(model, rule):
            part = bought.arguments[model.costs[bought.predicate].position]
            direct: list[_Route] = [
                (t, at, None) for t in targets if (at := position_of(t, part)) is not None
            ]
            yield (
                bought,
                targets,
                direct
                or [
                    (target, at, (link.predicate, start, end))
                    for link in atoms
                    if (start := position_of(link, part)) is not None
                    for target in targets
                    for at, argument in enumerate(target.arguments)
                    if (end := position_of(link, argument)) is not None
                ],
            )


def _without_diagonal(matrix: csr_array) -> csr_array:
    rows, columns = matrix.nonzero()
    apart = rows != columns
    return csr_array((np.ones(apart.sum()), (rows[apart], columns[apart])), matrix.shape)
