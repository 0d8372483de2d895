"""Runs a join outward from a few pinned rows, where planning a query would cost more than it."""

import operator
from collections.abc import Iterator

import numpy as np

from pslpy.arrays import Ints, Longs
from pslpy.data.keys import row_keys
from pslpy.data.store import Store
from pslpy.grounding.shards import Matches, shards_of, stacked
from pslpy.grounding.sql import ABSENT, Join, unified
from pslpy.grounding.tables import Relation, Slot

_MOST_ROWS = 500_000  # at any step; beyond this, the store does it in bounded memory
_TESTS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}

Bound = dict[str, Ints]  # a column for each variable


def matches(join: Join, store: Store, *, pinned: bool = True) -> Iterator[Matches]:
    """The matches of a join, by look-ups if it is `pinned` to few enough rows, else by shards."""
    if pinned and (near := look_up(unified(join))):
        yield near
    else:
        for shard in shards_of(join):
            yield from shard.run(store)


def look_up(join: Join) -> Matches | None:
    """The join's matches, wholly observed ones included; None if they are too many."""
    assert not join.forbidden
    bound: Bound = {}
    ids: dict[int, Ints] = {}
    size, waiting = 1, dict(enumerate(join.required))
    while waiting:
        at = min(waiting, key=lambda at: _fan_out(waiting[at], bound))
        table, slots = relation = waiting.pop(at)
        rows, starts, counts = _partners(relation, bound, size)
        if (size := int(counts.sum())) > _MOST_ROWS:
            return None
        rows, kept = rows[ranges(starts, counts)], np.repeat(np.arange(len(counts)), counts)
        new = {s: table.arguments[i, rows] for i, s in enumerate(slots) if isinstance(s, str)}
        bound = new | {name: column[kept] for name, column in bound.items()}
        ids = {at: table.ids[rows]} | {other: column[kept] for other, column in ids.items()}
    for at, relation in enumerate(join.optional, len(join.required)):
        rows, starts, counts = _partners(relation, bound, size)
        ids[at] = np.full(size, ABSENT, np.int32)
        ids[at][counts > 0] = relation.table.ids[rows[starts[counts > 0]]]
    passed = np.ones(size, bool)
    for name, left, right in join.checks:
        passed &= _TESTS[name](_column(left, bound, size), _column(right, bound, size))
    substitution = [_column(slot, bound, size)[passed] for slot in join.variables]
    return Matches(substitution, [ids[at][passed] for at in join.ids], int(passed.sum()), 1.0)


def ranges(starts: Longs, counts: Longs) -> Longs:
    """`counts` consecutive numbers from each of `starts`."""
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)


def _fan_out(relation: Relation, bound: Bound) -> float:
    """A guess at the rows that match one row of the join so far."""
    free = len(relation.variables - bound.keys())
    return len(relation.table) ** (free / len(relation.slots)) if free else 0.0


def _column(slot: Slot, bound: Bound, size: int) -> Ints:
    return bound[slot] if isinstance(slot, str) else np.full(size, slot, np.int32)


def _partners(relation: Relation, bound: Bound, size: int) -> tuple[Longs, Longs, Longs]:
    """Rows of the table, and for each row of the join the start and length of its run in them."""
    arguments, slots = relation.table.arguments, relation.slots
    known = [at for at, slot in enumerate(slots) if isinstance(slot, int) or slot in bound]
    probes = stacked([_column(slots[at], bound, size) for at in known], size)
    if not size:
        rows = np.empty(0, np.int64)
    elif known:
        at, probe = min(zip(known, probes, strict=True), key=lambda pair: np.ptp(pair[1]))
        rows = np.flatnonzero((arguments[at] >= probe.min()) & (arguments[at] <= probe.max()))
    else:
        rows = np.arange(len(relation.table))
    for at, probe in zip(known, probes, strict=True):
        rows = rows[np.isin(arguments[at].take(rows), probe)]
    for at, slot in enumerate(slots):
        if (first := slots.index(slot)) < at:
            rows = rows[arguments[at, rows] == arguments[first, rows]]
    keys, wanted = row_keys(arguments.take(rows, axis=1)[known], probes)
    order = np.argsort(keys, kind="stable")
    starts, stops = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    return rows[order], starts, stops - starts
