"""Sorting and matching tuples of constant codes, held as arrays of shape (arity, rows)."""

from itertools import accumulate

import numpy as np

from pslpy.arrays import Flags, Ints, Longs

_DENSE = 4  # keys below this many times their number are counted, which is faster than searching


def row_keys(*tables: Ints) -> list[Longs]:
    """One integer for each row, comparable across `tables` and ordered as the rows are."""
    sizes = [table.shape[1] for table in tables]
    keys, bound = np.zeros(sum(sizes), np.int64), 1
    pieces = [keys[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]
    for columns in zip(*tables, strict=True) if keys.size else ():
        low = min(int(column.min()) for column in columns if len(column))
        width = max(int(column.max()) for column in columns if len(column)) - low + 1
        if bound * width >= 2**63:
            distinct, keys[:] = np.unique(keys, return_inverse=True)
            bound = len(distinct)
        if bound > 1:
            keys *= width
        for piece, column in zip(pieces, columns, strict=True):
            piece += column
        if low:
            keys -= low
        bound *= width
    return pieces


def find_rows(table: Ints, wanted: Ints) -> Longs:
    """Where each row of `wanted` stands in the sorted, distinct `table`, or -1."""
    if table.shape == wanted.shape and table.size and np.array_equal(table, wanted):
        return np.arange(table.shape[1])  # as targets and their truth often are
    keys, wanted_keys = row_keys(table, wanted)
    if not keys.size:
        return np.full(wanted_keys.size, -1)
    at = np.searchsorted(keys, wanted_keys)
    at[keys.take(at, mode="clip") != wanted_keys] = -1
    return at


def group_rows(table: Ints) -> tuple[Ints, Longs]:
    """The distinct rows, sorted, and for each row of `table` its number among them."""
    order, first = _sorted_rows(table)
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(first) - 1
    return table.take(order.compress(first), axis=1), group


def distinct_rows(table: Ints) -> Ints:
    """Sorted."""
    return table.take(first_rows(table), axis=1)


def first_rows(table: Ints) -> Longs:
    """Where each distinct row first stands, in the order of the rows."""
    order, first = _sorted_rows(table)
    return order if first.all() else order.compress(first)


def row_order(table: Ints) -> Longs:
    """The stable order that sorts the rows."""
    return sort_keys(row_keys(table)[0])[0]


def _sorted_rows(table: Ints) -> tuple[Longs, Flags]:
    """The order of the rows, and in that order whether each differs from the one before."""
    order, keys = sort_keys(row_keys(table)[0])
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return order, first


def sort_keys(keys: Longs) -> tuple[Longs, Longs]:
    """The stable order of keys that are not negative, and those keys in that order."""
    order = np.arange(len(keys))
    if (keys[1:] >= keys[:-1]).all():
        return order, keys
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return order, keys.take(order)
    # NumPy sorts numbers several times faster than it finds their order.
    packed = keys << bits
    packed |= order
    packed.sort()
    np.bitwise_and(packed, (1 << bits) - 1, out=order)
    packed >>= bits
    return order, packed


def runs(keys: Longs, wanted: Longs) -> tuple[Longs, Longs, Longs]:
    """The order of `keys`, and in that order where each of `wanted` starts and how often it is."""
    order, keys = sort_keys(keys)
    if not len(keys):
        return order, np.zeros_like(wanted), np.zeros_like(wanted)
    if keys[-1] < _DENSE * (len(keys) + len(wanted)):
        counts = np.bincount(keys, minlength=keys[-1] + 2)
        starts = np.cumsum(counts) - counts
        return order, starts.take(wanted, mode="clip"), counts.take(wanted, mode="clip")
    starts = np.searchsorted(keys, wanted)
    counts = (keys.take(starts, mode="clip") == wanted).astype(np.int64)
    if (keys[1:] == keys[:-1]).any():
        found = np.flatnonzero(counts)
        counts[found] = np.searchsorted(keys, wanted.take(found), "right") - starts.take(found)
    return order, starts, counts


def ranges(starts: Longs, counts: Longs) -> Longs:
    """`counts` consecutive numbers from each of `starts`."""
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
