"""A ground program as search sees it, with the way back to its variables and weights."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.errors import PSLError
from pslpy.grounding.program import Weights
from pslpy.grounding.tabled import TabledProgram
from pslpy.inference.search.factors import Factors, hinge_factors, joined, table_factors
from pslpy.inference.search.forms import (
    CHOICE,
    ITEM,
    TOP,
    Graph,
    Hinges,
    Links,
    Tables,
    Trees,
    Units,
    connect,
    firsts_of,
    members,
)
from pslpy.inference.search.structures import Arcs, Pairs, find_arcs, find_pairs
from pslpy.inference.search.units import group_variables

# Pairs of variables to keep in one component, though no rule links them.
Ties = Sequence[tuple[np.ndarray, ...]]


class Partition(NamedTuple):
    key: str
    codes: Ints  # of its items
    units: Ints  # of its items


@dataclass(frozen=True, eq=False)
class Landscape:
    """The score, minus the energy, is linear in one vector that holds all the weights."""

    program: TabledProgram
    graph: Graph
    cells: Ints  # by variable
    variables: Ints  # by cell
    starts: Longs  # (rules + 1,): where each rule's part of the vector begins
    resting: Floats  # times the vector: the part of the score that no factor holds
    partitions: tuple[Partition, ...]
    fault: str  # why a structure has no valid answer, if so

    @property
    def component_count(self) -> int:
        return len(self.graph.units.spans) - 1

    @cached_property
    def cell_spans(self) -> Ints:
        return self.graph.units.firsts[self.graph.units.spans]

    @cached_property
    def components(self) -> Ints:
        """By cell."""
        numbers = np.arange(self.component_count, dtype=np.int32)
        return np.repeat(numbers, np.diff(self.cell_spans))

    @cached_property
    def kinds(self) -> Ints:
        """By cell: the kind of its unit."""
        return self.graph.units.kinds[self.graph.units.owners]

    @cached_property
    def exclusive(self) -> Flags:
        """By cell: whether it has rivals."""
        return self.kinds >= CHOICE

    def vector(self, weights: Weights) -> Floats:
        tabled = self.program.tabled
        return np.concatenate(
            [
                tabled[at].table(own) if at in tabled else np.zeros(len(own)) if rule.hard else own
                for at, (rule, own) in enumerate(zip(self.program.rules, weights, strict=True))
            ]
        )

    def weights(self, vector: Floats) -> list[Floats]:
        """The inverse of `vector`."""
        tabled, weights = self.program.tabled, self.program.written_weights()
        for at, (start, stop) in enumerate(pairwise(self.starts)):
            if not self.program.rules[at].hard:
                own = vector[start:stop]
                weights[at] = tabled[at].weights(own) if at in tabled else own.copy()
        return weights

    def without(self, rules: Collection[int], variables: Flags) -> "Landscape":
        """A view in which these weighted rules' factors on these variables are switched off."""
        graph, cells = self.graph, variables[self.variables]
        units = np.bincount(graph.units.owners, cells, len(graph.units.kinds)) > 0

        def scales(factors: Tables | Hinges, touched: Flags) -> Floats:
            hit = np.diff(np.r_[0, np.cumsum(touched)][factors.firsts]) > 0
            return np.where(hit & np.isin(factors.rules, list(rules)), 0.0, factors.scales)

        tables = graph.tables._replace(scales=scales(graph.tables, units[graph.tables.units]))
        hinges = graph.hinges._replace(scales=scales(graph.hinges, cells[graph.hinges.cells]))
        return replace(self, graph=graph._replace(tables=tables, hinges=hinges))


def lay_out(program: TabledProgram, ties: Ties = ()) -> Landscape:
    database, count = program.database, program.variable_count
    grouping = group_variables(program)
    shapes = {k: p.structure.name for k, p in database.model.predicates.items() if p.structure}
    forests = [find_arcs(database, k, grouping) for k in shapes if shapes[k] != "partition"]
    clusters = {k: find_pairs(database, k, grouping) for k in shapes if shapes[k] == "partition"}

    # Units get provisional numbers. An item that starts no pair is a unit without cells.
    leaders = np.flatnonzero(grouping.leaders == np.arange(count))
    unit_of = np.searchsorted(leaders, grouping.leaders).astype(np.int32)
    kinds, item_units = grouping.kinds[leaders], {}
    for key, pairs in clusters.items():
        bare = pairs.leaders < 0
        item_units[key] = np.where(bare, len(kinds) + bare.cumsum() - 1, unit_of[pairs.leaders])
        kinds = np.append(kinds, np.full(bare.sum(), ITEM, np.int32))

    starts = _starts(program)
    resting = np.zeros(starts[-1])
    lookups = [
        part
        for at, tabled in program.tabled.items()
        for part in table_factors(at, tabled, starts[at], resting[starts[at] : starts[at + 1]])
    ]
    tables = joined(lookups, np.int32)
    sums = [
        hinge_factors(b, program.rules[b.rule], starts[b.rule], unit_of) for b in grouping.blocks
    ]
    hinges = joined(sums, float)

    edges: list = [
        *ties,
        *map(_edges, (tables, hinges)),
        *((a.variables, a.sentences) for a in forests),
    ]
    linked = [unit_of[np.stack(pair)] for pair in edges]
    linked += [item_units[key][pairs.items] for key, pairs in clusters.items()]
    component = connect(len(kinds), *np.concatenate(linked, axis=1))
    order = np.argsort(component, kind="stable")
    renumbered = _inverse(order)
    unit_of, component = renumbered[unit_of], component[order]
    variables = np.argsort(unit_of, kind="stable").astype(np.int32)
    cells, owners = _inverse(variables), unit_of[variables]
    firsts, kinds = firsts_of(np.bincount(owners, minlength=len(kinds))), kinds[order]
    heads = np.where(kinds[owners] >= CHOICE, firsts[owners], np.arange(count, dtype=np.int32))
    units = Units(firsts_of(np.bincount(component)), firsts, kinds, owners, heads)

    partitions = tuple(
        Partition(k, p.codes, renumbered[item_units[k]]) for k, p in clusters.items()
    )
    graph = Graph(
        units,
        _trees(forests, cells, unit_of, len(kinds)),
        _links(list(clusters.values()), partitions, cells, len(kinds)),
        Tables._make(_arranged(tables, component, unit_of, unit_of, len(kinds))[:-1]),
        _hinges(program, _arranged(hinges, component, unit_of, cells, count)),
    )
    fault = "\n".join(arcs.fault for arcs in forests if arcs.fault)
    return Landscape(program, graph, cells, variables, starts, resting, partitions, fault)


def _starts(program: TabledProgram) -> Longs:
    sizes = [
        prod(program.tabled[at].shape) if at in program.tabled else len(weights)
        for at, weights in enumerate(program.written_weights())
    ]
    if sum(sizes) >= 2**31:
        raise PSLError(f"the model has {sum(sizes):,} weights, more than the limit of 2**31")
    return np.cumsum([0, *sizes])


def _inverse(order: np.ndarray) -> Ints:
    inverse = np.empty(len(order), np.int32)
    inverse[order] = np.arange(len(order))
    return inverse


def _edges(factors: Factors) -> tuple[Ints, Ints]:
    """Each entry with the one before it in its factor."""
    follows = np.ones(len(factors.variables), bool)
    follows[firsts_of(factors.widths)[:-1]] = False
    return factors.variables[follows], factors.variables[np.flatnonzero(follows) - 1]


def _arranged(factors: Factors, component: Ints, unit_of: Ints, places: Ints, count: int) -> tuple:
    """The fields of Tables, and then the constants. `places` renumbers the entries' variables."""
    before = firsts_of(factors.widths)
    section = 2 * component[unit_of[factors.variables[before[:-1]]]] + ~factors.linking
    order = np.argsort(section, kind="stable")
    entries, widths = members(before, order), factors.widths[order]
    touched = places[factors.variables[entries]]
    uses = np.flatnonzero(np.repeat(factors.linking[order], widths))
    uses = uses[np.argsort(touched[uses], kind="stable")].astype(np.int32)
    return (
        firsts_of(np.bincount(section, minlength=2 * (component.max(initial=-1) + 1))),
        firsts_of(widths),
        factors.rules[order],
        factors.scales[order],
        factors.offsets[order],
        touched,
        factors.multipliers[entries],
        firsts_of(np.bincount(touched[uses], minlength=count)),
        np.repeat(np.arange(len(order), dtype=np.int32), widths)[uses],
        uses,
        factors.constants[order] if len(factors.constants) else factors.constants,
    )


def _hinges(program: TabledProgram, arranged: tuple) -> Hinges:
    firsts, coefficients = arranged[1], arranged[6]
    reaches = 2 * np.maximum.reduceat(np.abs(coefficients), firsts[:-1])
    shapes = np.array([(rule.squared, rule.equality, rule.hard) for rule in program.rules])
    return Hinges._make([*arranged, reaches, *np.ascontiguousarray(shapes.T)])


def _trees(forests: list[Arcs], cells: Ints, unit_of: Ints, unit_count: int) -> Trees:
    parents = np.full(len(cells) if forests else 0, TOP, np.int32)
    anchors = np.zeros(unit_count if forests else 0, np.int32)
    for arcs in forests:
        pointed = unit_of[np.maximum(arcs.parents, 0)]
        parents[cells[arcs.variables]] = np.where(arcs.parents < 0, arcs.parents, pointed)
        anchors[unit_of[arcs.anchors]] = cells[arcs.anchors]
    return Trees(parents, anchors)


def _links(found: list[Pairs], partitions: Sequence[Partition], cells: Ints, count: int) -> Links:
    parts = [np.empty((3, 0), np.int32)]
    for pairs, partition in zip(found, partitions, strict=True):
        (one, other), own = partition.units[pairs.items], cells[pairs.variables]
        parts += [np.stack([one, other, own]), np.stack([other, one, own])[:, one != other]]
    links = np.concatenate(parts, axis=1, dtype=np.int32)
    links = links.take(np.lexsort((links[1], links[0])), axis=1)
    return Links(firsts_of(np.bincount(links[0], minlength=count)), links[1], links[2])
