"""Sparse rows, and the Cholesky factor of their weighted Gram matrix where that stays sparse.

SciPy's factorisation cannot say beforehand how far it will fill in, and must be told the pattern
anew each time. Here the pattern is worked out once, and given up as soon as it grows too large.
"""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.native.kernel import kernel

_ROUNDING = 1e-14  # of a diagonal entry; a smaller pivot is noise


class Matrix(NamedTuple):
    """Compressed rows."""

    starts: Longs  # (rows + 1,)
    columns: Ints
    entries: Floats

    def transposed(self, column_count: int) -> "Matrix":
        starts = np.zeros(column_count + 1, np.int64)
        np.cumsum(np.bincount(self.columns, minlength=column_count), out=starts[1:])
        other = Matrix(starts, np.empty_like(self.columns), np.empty_like(self.entries))
        _transpose(self, other, starts.copy())
        return other


class Factor(NamedTuple):
    """L D L' = diag + A' diag A, with room to compute it in."""

    lower: Matrix  # the columns of L, without its unit diagonal
    inverses: Floats  # of D
    parents: Ints  # the elimination tree
    ends: Longs
    marks: Ints
    stack: Ints
    sums: Floats


@kernel
def _transpose(matrix: Matrix, other: Matrix, ends: Longs) -> None:
    for row in range(len(matrix.starts) - 1):
        for at in _span(matrix, row):
            column = np.uint32(matrix.columns[at])
            place = np.uint64(ends[column])
            other.columns[place], other.entries[place] = row, matrix.entries[at]
            ends[column] += 1


def _span(matrix: Matrix, row: int | np.integer) -> range:
    starts = matrix.starts
    return range(np.uint64(starts[np.uint64(row)]), np.uint64(starts[np.uint64(row + 1)]))


def _dot(matrix: Matrix, row: int, vector: Floats) -> float:
    total = 0.0
    for at in _span(matrix, row):
        total += matrix.entries[at] * vector[np.uint32(matrix.columns[at])]
    return total


@kernel
def add_product(matrix: Matrix, vector: Floats, factor: float, base: Floats, out: Floats) -> None:
    """out = base + factor * matrix @ vector."""
    for row in range(len(out)):
        out[row] = base[row] + factor * _dot(matrix, row, vector)


def elimination_ranks(matrix: Matrix, transposed: Matrix) -> Ints:
    """Each column's turn: breadth first and backwards, in which chains and trees fill nothing in.

    Hubs would cut across every level, so they come last.
    """
    degrees = np.diff(transposed.starts)
    hubs = np.flatnonzero(degrees > 10 * len(degrees) ** 0.5)
    queue, ranks = np.empty(len(degrees), np.int32), np.full(len(degrees), -1, np.int32)
    ranks[hubs] = np.arange(len(hubs))
    _breadth_first(matrix, transposed, len(hubs), ranks, queue, np.zeros(len(matrix.starts), bool))
    return len(ranks) - 1 - ranks


@kernel
def _breadth_first(
    matrix: Matrix, transposed: Matrix, count: int, ranks: Ints, queue: Ints, seen: Flags
) -> None:
    for root in range(len(ranks)):
        head = count
        if ranks[root] < 0:
            queue[count], ranks[root] = root, count
            count += 1
        while head < count:
            for at in _span(transposed, queue[head]):
                row = transposed.columns[at]
                if not seen[row]:
                    seen[row] = True
                    for other in _span(matrix, row):
                        column = matrix.columns[other]
                        if ranks[column] < 0:
                            queue[count], ranks[column] = column, count
                            count += 1
            head += 1


def blank_factor(matrix: Matrix, transposed: Matrix, most_entries: int) -> Factor | None:
    """Room for the factor, with columns eliminated in order; None if it would be larger."""
    count = len(transposed.starts) - 1
    parents, marks, stack = np.full((3, count), -1, np.int32)
    starts = np.zeros(count + 1, np.int64)
    size = _count_fill(matrix, transposed, parents, marks, starts[1:], most_entries)
    if size > most_entries:
        return None
    lower = Matrix(np.cumsum(starts), np.empty(size, np.int32), np.empty(size))
    return Factor(lower, np.empty(count), parents, starts[1:], marks, stack, np.zeros(count))


@kernel
def _count_fill(
    matrix: Matrix, transposed: Matrix, parents: Ints, marks: Ints, counts: Longs, most: int
) -> int:
    """Row k of L holds what the tree's paths pass on their way up from k's earlier neighbours."""
    total = 0
    for k in range(len(parents)):
        marks[k] = k
        for at in _span(transposed, k):
            for other in _span(matrix, transposed.columns[at]):
                column = np.uint32(matrix.columns[other])
                while column < k and marks[column] != k:
                    if parents[column] < 0:
                        parents[column] = k
                    counts[column] += 1
                    marks[column], column, total = k, np.uint32(parents[column]), total + 1
        if total > most:
            break
    return total


@kernel
def factorise(
    matrix: Matrix, transposed: Matrix, diagonal: Floats, weights: Floats, factor: Factor
) -> None:
    """Factor diag(diagonal) + A' diag(weights) A, a row of L at a time."""
    lower, inverses, parents, ends, marks, stack, sums = factor
    count = len(diagonal)
    for k in range(count):
        marks[k], ends[k], top, whole = k, lower.starts[k], count, diagonal[k]
        for at in _span(transposed, k):
            row = np.uint32(transposed.columns[at])
            weight = weights[row] * transposed.entries[at]
            whole += weight * transposed.entries[at]
            for other in _span(matrix, row):
                column, length = np.uint32(matrix.columns[other]), 0
                if column < k:
                    sums[column] += weight * matrix.entries[other]
                    while marks[column] != k:
                        stack[length], marks[column] = column, k
                        column, length = np.uint32(parents[column]), length + 1
                    while length > 0:
                        top, length = top - 1, length - 1
                        stack[top] = stack[length]
        pivot = whole
        for place in range(top, count):
            column = np.uint32(stack[np.uint64(place)])
            total, sums[column], end = sums[column], 0.0, np.uint64(ends[column])
            for at in range(np.uint64(lower.starts[column]), end):
                sums[np.uint32(lower.columns[at])] -= lower.entries[at] * total
            lower.columns[end], lower.entries[end] = k, total * inverses[column]
            pivot -= total * lower.entries[end]
            ends[column] += 1
        inverses[k] = 1.0 / max(pivot, _ROUNDING * whole)


@kernel
def substitute(factor: Factor, vector: Floats) -> None:
    """Divide by the factored matrix, in place."""
    lower = factor.lower
    for k in range(len(vector)):
        known = vector[k]
        for at in _span(lower, k):
            vector[np.uint32(lower.columns[at])] -= lower.entries[at] * known
    for k in range(len(vector) - 1, -1, -1):
        last = np.uint64(k)
        vector[last] = vector[last] * factor.inverses[last] - _dot(lower, k, vector)
