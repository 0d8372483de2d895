"""Every listed atom, numbered: the targets first, whose ids are the solver's variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.data.dataset import Dataset
from pslpy.data.functions import Function
from pslpy.data.store import Store
from pslpy.grounding.sql import Check
from pslpy.grounding.tables import Relation, Slot, Table, numbered
from pslpy.language.model import Atom, CheckedModel, Comparison, Constant, Variable
from pslpy.room import BOUNDLESS, Room

# UTF-16 puts U+E000 to U+FFFF after the astral planes, and UTF-8 before them.
_TEXT_ORDER = (
    r"regexp_replace(coalesce(text, code::VARCHAR), '[\x{E000}-\x{FFFF}]',"
    r" chr(1114111) || '\0', 'g')"
)
_NUMBER_ORDER = "coalesce(try_cast(text AS BIGINT), code)"


class Listed(NamedTuple):
    """The observations and targets of one predicate, sorted together."""

    arguments: Ints  # (arity, atoms)
    values: Floats  # for a target, the value in its row
    target: Flags


@dataclass(frozen=True, eq=False)
class Atoms:
    """One predicate's atoms."""

    listed: Listed
    table: Table  # their ids
    variables: range  # the ids of its targets, in sorted order
    observed: range  # and of its observations
    open: bool
    room: Room = BOUNDLESS

    @property
    def span(self) -> slice:
        """Its part of any array that goes by variable."""
        return slice(self.variables.start, self.variables.stop)

    @cached_property
    def possible(self) -> Table:
        """The atoms that can be above 0."""
        kept = self.listed.target | (self.listed.values > 0)
        if kept.all():
            return self.table
        arrays = self.table.arguments.compress(kept, axis=1), self.table.ids.compress(kept)
        return Table(self.room.shelve(arrays[0]), self.room.shelve(arrays[1]))

    @cached_property
    def all_true(self) -> bool:
        """Whether every atom that can be above 0 is observed at exactly 1."""
        values = self.listed.values
        return not self.variables and bool(((values == 0) | (values == 1)).all())

    @cached_property
    def targets(self) -> Ints:
        """The arguments of its variables."""
        if not self.observed:
            return self.listed.arguments
        return self.room.shelve(self.listed.arguments.compress(self.listed.target, axis=1))


@dataclass(frozen=True, eq=False)
class Recipe:
    """What decides the atoms, beside the data."""

    model: CheckedModel  # as written
    learning: bool = False  # whether truth adds to the domains
    known_domains: Mapping[str, Ints] = field(default_factory=dict)  # add to those seen, by type
    functions: Mapping[str, Function] = field(default_factory=dict)  # by upper-case name


@dataclass(frozen=True, eq=False)
class Database:
    model: CheckedModel
    dataset: Dataset
    codes: Mapping[str, int]  # of the constants in the model
    atoms: Mapping[str, Atoms]  # by upper-case name
    variable_count: int
    known: Floats  # by id: the observed value, and 0 for a target. The last is 0, for ABSENT.
    recipe: Recipe

    @property
    def store(self) -> Store:
        return self.dataset.store

    @property
    def on_cluster(self) -> bool:
        return self.store.resources.cluster is not None

    @cached_property
    def start(self) -> Floats:
        """Each variable's value until a grounding moves it."""
        start = np.zeros(self.variable_count)  # takes no memory until it is written to
        for atoms in self.atoms.values() if self.dataset.java else ():
            if atoms.variables and (given := atoms.listed.values[atoms.listed.target]).any():
                start[atoms.span] = given
        return start

    def slot(self, argument: Variable | Constant) -> Slot:
        return argument.name if isinstance(argument, Variable) else self.codes[argument.text]

    def relation(self, atom: Atom, *, possible: bool = False) -> Relation:
        atoms = self.atoms[atom.predicate]
        table = atoms.possible if possible else atoms.table
        return Relation(table, tuple(map(self.slot, atom.arguments)))

    def checks(
        self, comparisons: tuple[Comparison, ...]
    ) -> tuple[tuple[Relation, ...], tuple[Check, ...]]:
        """Comparisons as checks on codes. Order is not in the codes, so it joins in ranks."""
        ranks: dict[Slot, Relation] = {}
        checks = []
        for comparison in comparisons:
            sides = [self.slot(comparison.left), self.slot(comparison.right)]
            if comparison.operator in ("<", ">="):
                table = self._number_ranks if comparison.numeric else self._text_ranks
                ranks |= {side: Relation(table, (side, f"rank of {side}")) for side in sides}
                sides = [f"rank of {side}" for side in sides]
            checks.append(Check(comparison.operator, *sides))
        return tuple(ranks.values()), tuple(checks)

    @cached_property
    def _text_ranks(self) -> Table:
        return self._ranks(_TEXT_ORDER)

    @cached_property
    def _number_ranks(self) -> Table:
        return self._ranks(_NUMBER_ORDER)

    def _ranks(self, order: str) -> Table:
        used = [np.unique(atoms.listed.arguments) for atoms in self.atoms.values()]
        used += [
            np.unique(rows.arguments)
            for listing in self.dataset.listings.values()
            for rows in (listing.targets, listing.truth)
            if rows is not None
        ]
        used += self.recipe.known_domains.values()
        codes = np.unique(np.concatenate([*used, np.array([*self.codes.values()], np.int32)]))
        ordered = self.store.fetch(
            f"SELECT code FROM used LEFT JOIN constants USING (code) ORDER BY {order}, code",
            {"used": {"code": codes}},
        )["code"]
        return numbered(np.stack([ordered, np.arange(len(ordered), dtype=np.int32)]))


def number_atoms(
    model: CheckedModel,
    dataset: Dataset,
    codes: Mapping[str, int],
    listed: Mapping[str, Listed],
    recipe: Recipe,
    earlier: Mapping[str, Atoms] = {},
) -> Database:
    """What is the same in `earlier` is shared, with its statistics."""
    counts = {key: int(np.count_nonzero(part.target)) for key, part in listed.items()}
    variable_count = sum(counts.values())
    known = np.zeros(sum(len(part.values) for part in listed.values()) + 1)
    atoms, room = {}, dataset.store.room
    variables, observed = range(0), range(variable_count, variable_count)
    for key, part in listed.items():
        variables = range(variables.stop, variables.stop + counts[key])
        observed = range(observed.stop, observed.stop + len(part.values) - counts[key])
        if observed:
            values = part.values[~part.target] if variables else part.values
            known[observed.start : observed.stop] = values
        predicate = model.predicates[key]
        is_open = bool(variables) or predicate.force_open or predicate.inferred
        atoms[key] = _numbered(part, variables, observed, is_open, earlier.get(key), room)
    return Database(model, dataset, codes, atoms, variable_count, room.shelve(known), recipe)


def _numbered(
    part: Listed,
    variables: range,
    observed: range,
    is_open: bool,
    earlier: Atoms | None,
    room: Room,
) -> Atoms:
    same_rows = earlier is not None and earlier.listed.arguments is part.arguments
    if earlier and same_rows and np.array_equal(earlier.listed.target, part.target):
        ranges = earlier.variables, earlier.observed
        if ranges == (variables, observed) and earlier.variables.start == variables.start:
            return earlier if earlier.listed is part else replace(earlier, listed=part)
    first = observed.start if observed else variables.start
    ids = np.arange(first, first + len(part.values), dtype=np.int32)
    if variables and observed:
        ids[part.target] = np.arange(variables.start, variables.stop, dtype=np.int32)
        ids[~part.target] = np.arange(observed.start, observed.stop, dtype=np.int32)
    ids = room.shelve(ids)
    table = replace(earlier.table, ids=ids) if earlier and same_rows else Table(part.arguments, ids)
    return Atoms(part, table, variables, observed, is_open, room)
