"""Runs a small or pinned join on the arrays, where writing and planning a query would cost more."""

from collections.abc import Sequence

import numpy as np

from pslpy.arrays import Flags, Ints, Longs
from pslpy.data.keys import ranges, row_keys, runs
from pslpy.grounding.sql import ABSENT, OPERATORS, Join
from pslpy.grounding.tables import Relation, Slot

_MOST_ROWS = 600_000  # at any step; beyond this, the store does it in bounded memory
_FEW_PROBES = 0.1  # of a table's rows: for so few, sifting it costs less than sorting it
_SIEVE = 50  # places for each code that is looked for

Bound = dict[str, Ints]  # a column for each variable


def look_up(join: Join, order: Sequence[int] = ()) -> list[Ints] | None:
    """The columns that its query would return; None if there are too many rows on the way.

    Without an `order`, it works outward from the smallest table.
    """
    bound: Bound = {}
    ids: dict[int, Ints] = {}
    size, waiting = 1, list(order or range(len(join.required)))
    while waiting:
        at = (
            waiting[0] if order else min(waiting, key=lambda at: _fan_out(join.required[at], bound))
        )
        waiting.remove(at)
        table, slots = join.required[at]
        rows, starts, counts = _partners(join.required[at], bound, size)
        if (size := int(counts.sum())) > _MOST_ROWS:
            return None
        single = counts.max(initial=0) <= 1
        rows = rows.take(starts.compress(counts) if single else ranges(starts, counts))
        if not single or size < len(counts):
            kept = np.flatnonzero(counts) if single else np.repeat(np.arange(len(counts)), counts)
            bound = {name: column.take(kept) for name, column in bound.items()}
            ids = {other: column.take(kept) for other, column in ids.items()}
        for column, slot in zip(table.arguments, slots, strict=True):
            if isinstance(slot, str) and slot not in bound:
                bound[slot] = column.take(rows)
        if at in join.ids + join.any_below:
            ids[at] = table.ids.take(rows)
    passed = np.ones(size, bool)
    for at, relation in enumerate(join.optional + join.forbidden, len(join.required)):
        rows, starts, counts = _partners(relation, bound, size)
        found = np.flatnonzero(counts)
        ids[at] = np.full(size, ABSENT, np.int32)
        ids[at][found] = relation.table.ids.take(rows.take(starts.take(found)))
        if at >= len(join.required) + len(join.optional):
            passed[found] = False
    for name, left, right in join.checks:
        passed &= OPERATORS[name](_column(left, bound, size), _column(right, bound, size))
    if join.any_below:
        passed &= np.logical_or.reduce([ids[at] < join.bound for at in join.any_below])
    columns = [_column(slot, bound, size) for slot in join.variables] + [ids[at] for at in join.ids]
    columns = columns or [np.zeros(size, np.int32)]
    return columns if passed.all() else [column.compress(passed) for column in columns]


def _fan_out(relation: Relation, bound: Bound) -> float:
    """A guess at the rows that match one row of the join so far."""
    free = len(relation.variables - bound.keys())
    return len(relation.table) ** (free / len(relation.slots)) if free else 0.0


def _column(slot: Slot, bound: Bound, size: int) -> Ints:
    return bound[slot] if isinstance(slot, str) else np.full(size, slot, np.int32)


def _partners(relation: Relation, bound: Bound, size: int) -> tuple[Longs, Longs, Longs]:
    """Rows of the table, and for each row of the join the start and length of its run in them."""
    arguments, slots = relation.table.arguments, relation.slots
    probes = {at: bound[slot] for at, slot in enumerate(slots) if slot in bound}
    rows = _candidates(relation, probes) if size else np.empty(0, np.int64)
    if not probes:
        return rows, np.zeros(size, np.int64), np.full(size, len(rows))
    own = np.array([arguments[at].take(rows) for at in probes])
    order, starts, counts = runs(*row_keys(own, np.array([*probes.values()])))
    return rows.take(order), starts, counts


def _candidates(relation: Relation, probes: dict[int, Ints]) -> Longs:
    """The rows that fit its constants and repeated variables, less some that no probe matches."""
    arguments, slots = relation.table.arguments, relation.slots
    few = {at: p for at, p in probes.items() if len(p) < _FEW_PROBES * len(relation.table) - 100}
    few |= {
        at: np.array([slot], np.int32) for at, slot in enumerate(slots) if isinstance(slot, int)
    }
    if 0 in few and relation.table.ascending:
        codes = np.unique(few.pop(0))
        starts, stops = (np.searchsorted(arguments[0], codes, side) for side in ("left", "right"))
        rows = ranges(starts, stops - starts)
    elif few:
        at = min(few, key=lambda at: int(few[at].max()) - int(few[at].min()))
        rows = np.flatnonzero((arguments[at] >= few[at].min()) & (arguments[at] <= few[at].max()))
    else:
        rows = np.arange(len(relation.table))
    for at, probe in few.items():
        rows = rows.compress(_among(arguments[at].take(rows), probe))
    for at, slot in enumerate(slots):
        if (first := slots.index(slot)) < at:
            rows = rows.compress(arguments[at].take(rows) == arguments[first].take(rows))
    return rows


def _among(codes: Ints, wanted: Ints) -> Flags:
    """`np.isin`, which may also pass others if there are several `wanted`."""
    if len(wanted) == 1:
        return codes == wanted[0]
    mask = (1 << (_SIEVE * len(wanted)).bit_length()) - 1
    sieve = np.zeros(mask + 1, bool)
    sieve[wanted & mask] = True
    return sieve.take(codes & mask)
