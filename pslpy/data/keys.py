"""Sorting and matching tuples of constant codes, held as arrays of shape (arity, rows)."""

import numpy as np

from pslpy.arrays import Ints, Longs


def row_keys(*tables: Ints) -> list[Longs]:
    """One integer for each row, comparable across `tables` and ordered as the rows are."""
    joined = tables[0] if len(tables) == 1 else np.concatenate(tables, axis=1)
    keys, bound = np.zeros(joined.shape[1], np.int64), 1
    for column in joined if keys.size else ():
        low = int(column.min())
        width = int(column.max()) - low + 1
        if bound * width >= 2**63:
            distinct, keys = np.unique(keys, return_inverse=True)
            bound = len(distinct)
        keys *= width
        keys += column
        keys -= low
        bound *= width
    return np.split(keys, np.cumsum([table.shape[1] for table in tables[:-1]], dtype=np.int64))


def find_rows(table: Ints, wanted: Ints) -> Longs:
    """Where each row of `wanted` stands in the sorted `table`, or -1."""
    keys, wanted_keys = row_keys(table, wanted)
    if not keys.size:
        return np.full(wanted_keys.size, -1)
    at = np.minimum(np.searchsorted(keys, wanted_keys), keys.size - 1)
    return np.where(keys[at] == wanted_keys, at, -1)


def group_rows(table: Ints) -> tuple[Ints, Longs]:
    """The distinct rows, sorted, and for each row of `table` its number among them."""
    _, first, group = np.unique(row_keys(table)[0], return_index=True, return_inverse=True)
    return table.take(first, axis=1), group
