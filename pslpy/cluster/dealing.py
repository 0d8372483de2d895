"""Moves each row to its part, and renumbers it there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pslpy.arrays import Flags, Ints, IntTable, Longs, Singles, pick
from pslpy.cluster.bundles import Bundle, shelved
from pslpy.cluster.kernels import Bits, mark_holders, renumber, sort_rows
from pslpy.grounding.program import Block


@dataclass(frozen=True, eq=False)
class Ownership:
    parts: int
    owners: Ints  # of each variable
    degrees: Singles  # empty if no component is cut


@dataclass(frozen=True, eq=False)
class Boundary:
    """The variables that several parts hold."""

    variables: Ints
    holders: Bits  # for each of them, with its owner

    def held_by(self, part: int) -> Flags:
        return self.holders[:, part >> 6] >> (part & 63) & 1 != 0

    def neighbours(self, part: int) -> list[int]:
        """The parts that share a variable with this one, and itself if there are any."""
        words = np.bitwise_or.reduce(self.holders[self.held_by(part)], axis=0).tolist()
        return [at for at in range(64 * len(words)) if words[at >> 6] >> (at & 63) & 1]


@dataclass(frozen=True, eq=False)
class Layout:
    """Where every variable and weight stands."""

    ownership: Ownership
    boundary: Boundary
    keys: Mapping[int, Ints]
    hard: Sequence[bool]  # by rule

    @cached_property
    def owned(self) -> list[Ints]:
        """The variables of each part, in order."""
        owners = self.ownership.owners
        order = np.argsort(owners.astype(np.uint16), kind="stable").astype(np.int32)
        return np.split(order, np.cumsum(np.bincount(owners, minlength=self.ownership.parts))[:-1])

    def copies(self, part: int) -> Ints:
        """The variables that a part holds, and another owns."""
        held = self.boundary.variables[self.boundary.held_by(part)]
        return held[self.ownership.owners[held] != part]


def find_holders(ownership: Ownership, *bundles: Bundle) -> Boundary:
    """The variables that these rows take to parts that do not own them."""
    holders = _no_holders(ownership)
    tables = (block.variables for bundle in bundles for block in bundle.blocks)
    mark_holders.bind((t, ownership.owners, ownership.degrees, holders) for t in tables)()
    variables = np.flatnonzero(holders.any(axis=1)).astype(np.int32)
    return Boundary(variables, holders[variables])


def whole_boundary(ownership: Ownership, found: Sequence[Boundary]) -> Boundary:
    holders = _no_holders(ownership)
    for own in found:
        holders[own.variables] |= own.holders
    variables = np.flatnonzero(holders.any(axis=1)).astype(np.int32)
    owners = ownership.owners[variables].astype(np.int64)
    holders[variables, owners >> 6] |= 1 << (owners & 63)
    return Boundary(variables, holders[variables])


def _no_holders(ownership: Ownership) -> Bits:
    return np.zeros((len(ownership.owners), (ownership.parts + 63) // 64), np.int64)


def deal(layout: Layout, bundle: Bundle) -> list[Bundle]:
    """The rows for each part, with its own numbers for variables and everyone's for weights."""
    blocks = bundle.with_slots_of(layout.keys)
    if layout.ownership.parts == 1:
        return [shelved(Bundle(blocks))]
    return [shelved(hand) for hand in _hands(layout, blocks)]


def _hands(layout: Layout, blocks: list[Block]) -> Iterator[Bundle]:
    tables = {id(block.variables): block.variables for block in blocks}  # rules may share one
    rows = {name: _rows_by_part(layout.ownership, table) for name, table in tables.items()}
    lone = [b for b in blocks if b.variables.shape[1] == 1 and not layout.hard[b.rule]]
    places = np.zeros(len(layout.ownership.owners), np.int32)
    for part, owned in enumerate(layout.owned):
        copies, copied = layout.copies(part), np.zeros(len(places), bool)
        places[owned] = np.arange(len(owned))
        places[copies], copied[copies] = np.arange(len(owned), len(owned) + len(copies)), True
        local = {name: _renumbered(tables[name], own[part], places) for name, own in rows.items()}
        own = [_taken(b, rows[id(b.variables)][part], local[id(b.variables)]) for b in blocks]
        extra = []
        for block in lone if len(copies) else ():
            chosen = np.flatnonzero(copied.take(block.variables[:, 0])).astype(np.int32)
            extra.append(_taken(block, chosen, _renumbered(block.variables, chosen, places)))
        yield Bundle([b for b in own if b.size], [b for b in extra if b.size])


def _rows_by_part(ownership: Ownership, variables: IntTable) -> list[Ints]:
    scratch, order = (np.empty(len(variables), np.int32) for _ in range(2))
    ends: Longs = np.zeros(ownership.parts, np.int64)
    sort_rows(variables, ownership.owners, ownership.degrees, scratch, ends, order)
    return np.split(order, ends[:-1])


def _renumbered(variables: IntTable, rows: Ints, places: Ints) -> IntTable:
    out = np.empty((len(rows), variables.shape[1]), np.int32)
    renumber(variables, rows, places, out)
    return out


def _taken(block: Block, rows: Ints, variables: IntTable) -> Block:
    shared = len(block.coefficients) == 1
    return Block(
        block.rule,
        variables,
        block.coefficients if shared else block.coefficients.take(rows, axis=0),
        pick(block.constants, rows),
        block.slots.take(rows) if len(block.slots) else block.slots,
    )
