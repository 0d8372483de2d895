"""Cuts a join's tables down to the rows that one shard can match.

Every shard builds its own hash tables. On whole tables, that work grows with the data squared.
"""

from collections.abc import Sequence

import numpy as np

from pslpy.arrays import Ints, Longs
from pslpy.data.keys import ranges
from pslpy.grounding.tables import Relation, Slot, Table

_WORTH_NARROWING = 100_000  # rows in hash tables
_SHARD_SHARE = 3  # they must also outnumber the shard's own rows by this


def narrowed(relations: Sequence[Relation], order: Sequence[int]) -> list[Table]:
    """Tables that give the same join. `order` lists the required ones, the shard's own first."""
    tables = [relation.table for relation in relations]
    own = len(tables[order[0]])
    if sum(map(len, tables)) - own < max(_WORTH_NARROWING, _SHARD_SHARE * own):
        return tables
    # For each variable, a column that holds every code that it can take.
    columns: dict[Slot, Ints] = {}
    for at in (*order, *range(len(order), len(relations))):
        slots = relations[at].slots
        for place, slot in enumerate(slots):
            if isinstance(slot, str) and slot in columns and len(tables[at]):
                columns[slot] = codes = np.unique(columns[slot])
                tables[at] = tables[at].take(_holding(tables[at].arguments[place], codes))
        if at in order:
            columns.update(zip(slots, tables[at].arguments, strict=True))
    return tables


def _holding(column: Ints, codes: Ints) -> Longs:
    """The rows of `column` that hold one of the sorted `codes`."""
    if (column[1:] < column[:-1]).any():
        return np.flatnonzero(np.isin(column, codes))
    starts, stops = np.searchsorted(column, codes), np.searchsorted(column, codes, "right")
    return ranges(starts, stops - starts)
