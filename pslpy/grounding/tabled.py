"""Grounds a `per` rule over its evidence alone, leaving its labels to a table of weights.

In `per(P, C): Pixel(I, P) -> Letter(I, C)` the label C only picks an atom out of the group
Letter(I, *), and a weight. So one row for each (I, P) stands for a grounding with every C.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, IntTable, Longs
from pslpy.data.keys import group_rows
from pslpy.grounding.conditions import fetch_all
from pslpy.grounding.database import Database
from pslpy.grounding.folding import can_be_violated
from pslpy.grounding.grounder import ground
from pslpy.grounding.limits import Allowance
from pslpy.grounding.program import GroundProgram
from pslpy.grounding.sql import Join
from pslpy.grounding.tables import Relation, numbered
from pslpy.language.model import CheckedModel, Rule, Term, Variable
from pslpy.progress import Progress, quiet

_BYTES_AN_ENTRY = 100  # at the peak of laying it out for search
_BYTES_A_WEIGHT = 100  # with its key, and the copies that learning keeps


@dataclass(frozen=True, eq=False)
class Groups:
    """A predicate's atoms as a full grid: a row for each group, and a column for each label."""

    key: str
    position: int  # of the label among the arguments
    names: Ints  # (arity - 1, groups)
    labels: Ints
    ids: Ints  # (groups, labels); a group is wholly observed, or wholly to be inferred
    exclusive: bool  # whether a group has exactly one true atom, and is not a set
    observed: Flags  # by group
    given: Ints  # by group: the true label of an observed, exclusive one


class Axis(NamedTuple):
    """One inferred atom of a tabled rule."""

    groups: Groups
    variable: str  # its label
    positive: bool  # in the clause: the grounding is violated only while this atom is false


Plans = Mapping[int, tuple[Axis, ...]]  # by rule


@dataclass(frozen=True, eq=False)
class Tabled:
    """A rule's groundings. Its table has a row for each key, and then an axis for each label."""

    rule: Rule
    axes: tuple[Axis, ...]
    keys: Ints  # the values of the other `per` variables
    allowed: Flags  # by labels: whether the rule's comparisons hold
    row_keys: Longs  # (rows,)
    row_groups: Ints  # (axes, rows)
    penalties: Floats  # (rows,): for each unit of weight, if the labels violate it

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.keys.shape[1], *self.allowed.shape)

    @property
    def bytes_needed(self) -> int:
        return _BYTES_A_WEIGHT * prod(self.shape) + _BYTES_AN_ENTRY * self.row_groups.size

    @property
    def distances(self) -> Floats:
        return np.sqrt(self.penalties) if self.rule.squared else self.penalties

    @cached_property
    def slots(self) -> tuple[Ints, Longs]:
        """The `per` values of each of the rule's weights, sorted, and its place in the table."""
        places = np.flatnonzero(np.broadcast_to(self.allowed, self.shape))
        key, *labels = np.unravel_index(places, self.shape)
        columns = {a.variable: a.groups.labels[at] for a, at in zip(self.axes, labels, strict=True)}
        others = [name for name in self.rule.per if name not in columns]
        columns |= dict(zip(others, self.keys.take(key, axis=1), strict=True))
        keys, rank = group_rows(np.stack([columns[name] for name in self.rule.per]))
        ordered = np.empty_like(places)
        ordered[rank] = places
        return keys, ordered

    def variables(self) -> IntTable:
        """(rows, axes): a variable of each group. An observed group repeats one before or after."""
        pairs = zip(self.axes, self.row_groups, strict=True)
        ids = [np.where(a.groups.observed[g], -1, a.groups.ids[g, 0]) for a, g in pairs]
        for order in (range(len(ids)), reversed(range(len(ids)))):
            for source, at in pairwise(order):
                ids[at] = np.where(ids[at] < 0, ids[source], ids[at])
        return np.stack(ids, axis=1, dtype=np.int32)

    def table(self, weights: Floats) -> Floats:
        """The cost of each choice of labels. A true label makes all of its rivals false."""
        table = np.zeros(self.shape)
        table.flat[self.slots[1]] = weights
        for axis in self._rivalrous:
            table = table.sum(axis, keepdims=True) - table
        return table.ravel()

    def weights(self, table: Floats) -> Floats:
        """The inverse of `table`."""
        table = table.reshape(self.shape)
        for axis in self._rivalrous:
            table = table.sum(axis, keepdims=True) / max(self.shape[axis] - 1, 1) - table
        return table.ravel()[self.slots[1]]

    @property
    def _rivalrous(self) -> list[int]:
        return [1 + at for at, a in enumerate(self.axes) if a.positive and a.groups.exclusive]

    def false_literals(self, atom_values: Floats) -> list[Flags]:
        """For each axis, by group and label: whether its literal is false at these 0/1 values."""
        return [(atom_values[axis.groups.ids] > 0.5) != axis.positive for axis in self.axes]

    def violated(self, atom_values: Floats) -> Longs:
        """For each row, how many of its groundings these 0/1 values violate."""
        pairs = list(zip(self.false_literals(atom_values), self.row_groups, strict=True))
        if self.allowed.all():
            return np.prod([false.sum(axis=1)[group] for false, group in pairs], axis=0)
        if all(axis.groups.exclusive for axis in self.axes):  # and none of them is positive
            return self.allowed[tuple(false.argmax(axis=1)[group] for false, group in pairs)] * 1
        (false, group), *other = pairs
        counts = (false @ self.allowed.astype(float))[group]
        return ((counts * other[0][0][other[0][1]]).sum(axis=1) if other else counts).astype(int)

    def count(self) -> int:
        """How many groundings can be violated. Rows are alike if the same groups are special."""
        marks = np.empty_like(self.row_groups)
        for at, (axis, group) in enumerate(zip(self.axes, self.row_groups, strict=True)):
            marks[at] = at
            for other in reversed(range(at)):
                if self.axes[other].groups is axis.groups:
                    marks[at, self.row_groups[other] == group] = other
            label = 0 if self.allowed.all() else axis.groups.given[group]
            marks[at] = np.where(axis.groups.observed[group], -1 - label, marks[at])
        kinds, kind = group_rows(marks)
        labels, total = np.indices(self.allowed.shape, sparse=True), 0
        for marked, rows in zip(kinds.T, np.bincount(kind), strict=True):
            open_ = self.allowed
            for at, mark in enumerate(marked):
                if mark < 0:
                    open_ = open_ & ((labels[at] == -1 - mark) != self.axes[at].positive)
                    continue
                for other in np.flatnonzero(marked[:at] == mark).tolist():
                    if self.axes[other].positive != self.axes[at].positive:
                        open_ = open_ & (labels[at] != labels[other])
            total += int(rows) * int(open_.sum())
        return total


@dataclass(frozen=True, eq=False)
class TabledProgram(GroundProgram):
    """A program for 0/1 values, in which some `per` rules have a table and no blocks."""

    tabled: Mapping[int, Tabled]

    @cached_property
    def counts(self) -> list[int]:
        counts = self._written_out.counts
        return [self.tabled[at].count() if at in self.tabled else n for at, n in enumerate(counts)]

    @cached_property
    def mentioned(self) -> Flags:
        mentioned = self._written_out.mentioned
        for tabled in self.tabled.values():
            for axis, group in zip(tabled.axes, tabled.row_groups, strict=True):
                used = np.bincount(group, minlength=len(axis.groups.ids)) > 0
                mentioned[axis.groups.ids[used & ~axis.groups.observed]] = True
        for key, atoms in self.database.atoms.items():
            if self.database.model.predicates[key].structure:
                mentioned[atoms.span] = True
        return mentioned

    @property
    def _written_out(self) -> GroundProgram:
        return GroundProgram(self.database, self.blocks, {}, ())


def ground_tabled(
    database: Database, progress: Progress = quiet, written_out: GroundProgram | None = None
) -> TabledProgram:
    """Table every rule that can be. The others are ground as usual, or taken from `written_out`."""
    tabled = ground_tables(database)
    rest = written_out or ground(database, progress, skip=tabled)
    blocks = tuple(block for block in rest.blocks if block.rule not in tabled)
    keys = {**rest.keys, **{index: rule.slots[0] for index, rule in tabled.items()}}
    return TabledProgram(database, blocks, keys, rest.broken, tabled)


def plan_tables(database: Database, only: Iterable[int]) -> Plans:
    """Those of these rules that can be tabled. It holds for as long as the targets are the same."""
    rules, grids = database.model.rules, dict[str, Groups | None]()
    return {at: axes for at in only if (axes := _axes(database, rules[at], grids))}


def ground_tables(
    database: Database, plans: Plans | None = None, share: tuple[int, int] = (0, 1)
) -> dict[int, Tabled]:
    """The rules that can be tabled, or those planned. `share` is which of how many stretches."""
    rules = database.model.rules
    plans = plan_tables(database, range(len(rules))) if plans is None else plans
    found = database.store.map(
        lambda at: _ground_rule(database, rules[at], plans[at], share), plans
    )
    return dict(zip(plans, found, strict=True))


def empty_table(database: Database, rule: Rule, axes: tuple[Axis, ...], keys: Ints) -> Tabled:
    """The table of weights for these keys, without any groundings."""
    size = max(keys.shape[1], 1) * prod(len(axis.groups.labels) for axis in axes)
    Allowance(database.store.resources).spend(rule.span, size * _BYTES_A_WEIGHT)
    rows = np.empty(0, np.int64), np.empty((len(axes), 0), np.int32), np.empty(0)
    return Tabled(rule, axes, keys, _allowed(database, rule, axes), *rows)


def linked_variables(program: GroundProgram) -> Iterator[IntTable]:
    """Tables of variables, in which those of a row share a grounding."""
    yield from (block.variables for block in program.blocks)
    yield from (tabled.variables() for tabled in tables_of(program).values())


def tables_of(program: GroundProgram) -> Mapping[int, Tabled]:
    return program.tabled if isinstance(program, TabledProgram) else {}


def exclusive_rule(model: CheckedModel, key: str, position: int) -> int | None:
    """The hard rule, if any, that makes every group of a predicate sum to 1 over `position`."""
    for index, rule in reversed(list(enumerate(model.rules))):
        (term, *others) = rule.terms
        plain = not (others or rule.guards or rule.filters) and rule.repeats is None
        sums_to_one = rule.equality and (term.coefficient, rule.constant) in ((1, -1), (-1, 1))
        if rule.hard and plain and sums_to_one and term.atom.predicate == key:
            names = term.atom.variables
            if len(names) == len(term.atom.arguments) and term.atom.summed == (names[position],):
                return index
    return None


def exclusive_positions(model: CheckedModel, key: str) -> list[int]:
    """The arguments over which a hard rule makes a predicate sum to 1."""
    places = range(model.predicates[key].arity)
    return [at for at in places if exclusive_rule(model, key, at) is not None]


def _axes(database: Database, rule: Rule, grids: dict[str, Groups | None]) -> tuple[Axis, ...]:
    """The rule's inferred atoms, or none if it has to be written out."""
    if not (rule.logical and rule.per) or rule.repeats is not None:
        return ()
    uses = [a.name for t in rule.terms for a in t.atom.arguments if isinstance(a, Variable)]
    free = {name for name in rule.per if uses.count(name) == 1}
    axes = []
    for term in _open_terms(database, rule):
        key, arguments = term.atom.predicate, term.atom.arguments
        places = {
            at: a.name
            for at, a in enumerate(arguments)
            if isinstance(a, Variable) and a.name in free
        }
        if places and key not in grids:
            grids[key] = _grid(database, key, max(places))
        groups = grids.get(key)
        if groups is None or groups.position not in places or not term.binds:
            return ()
        axes.append(Axis(groups, places[groups.position], term.coefficient == -1))
    labels = {axis.variable for axis in axes}
    compared = [set(guard.variables) for guard in rule.guards if labels & set(guard.variables)]
    sets = [axis.groups for axis in axes if not axis.groups.exclusive]
    irregular = (
        any(names - labels for names in compared)
        or (compared and any(axis.positive and axis.groups.exclusive for axis in axes))
        or (sets and len(axes) > 2)
        or (len(axes) > 1 and any(groups.observed.any() for groups in sets))
    )
    return () if irregular else tuple(axes)


def _open_terms(database: Database, rule: Rule) -> list[Term]:
    return [term for term in rule.terms if database.atoms[term.atom.predicate].open]


def _grid(database: Database, key: str, position: int) -> Groups | None:
    atoms, predicate = database.atoms[key], database.model.predicates[key]
    listed = atoms.listed
    if predicate.structure or not atoms.variables:
        return None
    summed = exclusive_positions(database.model, key)
    if summed and position not in summed:
        position = summed[-1]
    names, group = group_rows(np.delete(listed.arguments, position, axis=0))
    labels = np.unique(listed.arguments[position])
    if names.shape[1] * len(labels) != len(group):
        return None
    ids = atoms.table.ids[np.argsort(group, kind="stable")].reshape(-1, len(labels))
    known, values = ids >= database.variable_count, database.known[ids]
    observed = known.sum(axis=1) > 0
    whole = values[observed]
    certain = np.isin(whole, (0, 1)).all() and (whole.sum(axis=1) == 1).all()
    if not known[observed].all() or (summed and not certain):
        return None
    given = values.argmax(axis=1).astype(np.int32)
    return Groups(key, position, names, labels, ids, bool(summed), observed, given)


def _ground_rule(
    database: Database, rule: Rule, axes: tuple[Axis, ...], share: tuple[int, int]
) -> Tabled:
    labels = {axis.variable for axis in axes}
    inferred = _open_terms(database, rule)
    grouped: list[Relation] = []
    for term, axis in zip(inferred, axes, strict=True):
        slots = [database.slot(argument) for argument in term.atom.arguments]
        del slots[axis.groups.position]
        table = numbered(axis.groups.names)
        if not grouped and share[1] > 1:
            table = table.take(np.array_split(table.ids, share[1])[share[0]])
        grouped.append(Relation(table, tuple(slots)))
    evidence = sorted((t for t in rule.terms if t not in inferred), key=lambda t: not t.binds)
    ranks, checks = database.checks(tuple(g for g in rule.guards if labels.isdisjoint(g.variables)))
    needed = [database.relation(term.atom, possible=True) for term in evidence if term.binds]
    others = tuple(name for name in rule.per if name not in labels)
    join = Join(
        required=(*ranks, *grouped, *needed),
        optional=tuple(database.relation(term.atom) for term in evidence if not term.binds),
        checks=checks,
        variables=others,
        ids=tuple(range(len(ranks), len(ranks) + len(rule.terms))),
    )
    found = fetch_all(database, join, rule.span)
    keys, groups, atoms = np.split(found, [len(others), len(others) + len(axes)])

    # With every inferred literal false, a clause is as far from true as its evidence leaves it.
    distances = np.ones(found.shape[1])
    for term, ids in zip(evidence, atoms, strict=True):
        distances -= database.known[ids] if term.coefficient == -1 else 1 - database.known[ids]
    known = [axis.groups.observed[group] for axis, group in zip(axes, groups, strict=True)]
    violable = can_be_violated(rule, np.zeros((1, 1)), distances)
    kept = np.flatnonzero(violable & ~np.logical_and.reduce(known))
    keys, row_keys = group_rows(keys.take(kept, axis=1))
    empty, groups = empty_table(database, rule, axes, keys), groups.take(kept, axis=1)
    Allowance(database.store.resources).spend(rule.span, _BYTES_AN_ENTRY * groups.size)
    penalties = distances[kept] ** (1 + rule.squared)
    return replace(empty, row_keys=row_keys, row_groups=groups, penalties=penalties)


def _allowed(database: Database, rule: Rule, axes: tuple[Axis, ...]) -> Flags:
    shape, labels = [len(a.groups.labels) for a in axes], {a.variable for a in axes}
    guards = tuple(guard for guard in rule.guards if not labels.isdisjoint(guard.variables))
    if not guards:
        return np.ones(shape, bool)
    ranks, checks = database.checks(guards)
    domains = [Relation(numbered(axis.groups.labels[None]), (axis.variable,)) for axis in axes]
    join = Join((*domains, *ranks), checks=checks, ids=tuple(range(len(axes))))
    allowed = np.zeros(shape, bool)
    allowed[tuple(fetch_all(database, join, rule.span))] = True
    return allowed
