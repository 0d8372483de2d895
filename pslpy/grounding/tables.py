"""Tables of constant codes, as joins see them, with the statistics that order those joins."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Ints
from pslpy.data.keys import distinct_rows, row_keys


class Spread(NamedTuple):
    """How a table's rows fall into groups that agree on some columns."""

    groups: int
    skew: float  # the size of a random row's group, over the mean size of a group
    largest: int


@dataclass(frozen=True, eq=False)
class Table:
    arguments: Ints  # (columns, rows); the rows are distinct
    ids: Ints  # what a join returns for each row
    _spreads: dict[tuple[int, ...], Spread] = field(default_factory=dict, repr=False)
    _distinct: dict[tuple, "Table"] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def ascending(self) -> bool:
        """Whether its first column is sorted, as that of listed atoms is."""
        return bool((self.arguments[:1, 1:] >= self.arguments[:1, :-1]).all())

    def take(self, rows: np.ndarray) -> "Table":
        return Table(self.arguments.take(rows, axis=1), self.ids[rows])

    def distinct(self, positions: tuple[int, ...], fixed: tuple[tuple[int, int], ...]) -> "Table":
        """The values at `positions` in the rows that have each (position, code) of `fixed`."""
        if (positions, fixed) not in self._distinct:
            arguments = self.arguments[list(positions)]
            if fixed:
                fits = np.all([self.arguments[at] == code for at, code in fixed], axis=0)
                arguments = arguments.compress(fits, axis=1)
            self._distinct[positions, fixed] = numbered(distinct_rows(arguments))
        return self._distinct[positions, fixed]

    def spread(self, positions: tuple[int, ...]) -> Spread:
        if not positions or not len(self):
            return Spread(1, 1.0, len(self))
        if len(positions) == len(self.arguments):
            return Spread(len(self), 1.0, 1)
        if positions not in self._spreads:
            (keys,) = row_keys(self.arguments[list(positions)])
            if (keys[1:] < keys[:-1]).any():
                keys.sort()
            sizes = np.diff(np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True]))
            skew = float(np.square(sizes).sum()) * len(sizes) / len(self) ** 2
            self._spreads[positions] = Spread(len(sizes), skew, int(sizes.max()))
        return self._spreads[positions]


def numbered(arguments: Ints) -> Table:
    """A table whose ids are its row numbers."""
    return Table(np.ascontiguousarray(arguments), np.arange(arguments.shape[1], dtype=np.int32))


# The name of a variable, or the code of a constant.
Slot = str | int


class Relation(NamedTuple):
    """One use of a table in a join."""

    table: Table
    slots: tuple[Slot, ...]

    @property
    def variables(self) -> set[str]:
        return {slot for slot in self.slots if isinstance(slot, str)}


# One row of no columns, from which a join with nothing to bind can look up its atoms.
UNIT = Relation(numbered(np.empty((0, 1), np.int32)), ())


def projected(arguments: Ints, slots: Sequence[Slot], wanted: Collection[str]) -> Relation:
    """The sorted, distinct values of the `wanted` variables in the atoms that fit `slots`."""
    fits = np.ones(arguments.shape[1], bool)
    for column, slot in zip(arguments, slots, strict=True):
        fits &= column == (arguments[slots.index(slot)] if isinstance(slot, str) else slot)
    names = tuple(dict.fromkeys(slot for slot in slots if slot in wanted))
    columns = arguments[[slots.index(name) for name in names]].compress(fits, axis=1)
    return Relation(numbered(distinct_rows(columns)), names)
