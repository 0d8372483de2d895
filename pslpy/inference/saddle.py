"""A program as one sparse saddle problem, with its variables in the order of their elimination.

min over x in [0, 1], max over y in [low, high]:  slopes . x + y . (A x + b) - softness y^2 / 2
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.inference.rows import Potentials
from pslpy.inference.sparse import Factor, Matrix, blank_factor, elimination_ranks

UNBOUNDED = 1e100  # a bound this far off needs no case of its own


class Saddle(NamedTuple):
    matrix: Matrix
    transposed: Matrix
    factor: Factor
    slopes: Floats
    constants: Floats
    softness: Floats
    lows: Floats
    highs: Floats
    weights: Floats  # of the soft rows only
    ranks: Ints  # each variable's column
    kept: Flags  # the potentials that have a row: all but those of weight 0


def saddle_of(
    parts: Sequence[Potentials], weights: Floats, slopes: Floats, most_fill: int
) -> Saddle | None:
    """None if its factor would have more than `most_fill` entries."""

    def by_row(number: Callable[[Potentials], Any]) -> np.ndarray:
        return np.concatenate([np.broadcast_to(number(part), part.size) for part in parts])

    count, hard = len(slopes), by_row(lambda part: part.hard)
    own = by_row(lambda part: UNBOUNDED if part.hard else weights[part.slots])
    kept, widths = own > 0, by_row(lambda part: part.variables.shape[1])
    columns = np.concatenate([part.variables.ravel() for part in parts])
    entries = [np.broadcast_to(part.coefficients, part.variables.shape).ravel() for part in parts]
    rows, held = (slice(None),) * 2 if kept.all() else (kept, kept.repeat(widths))
    matrix = Matrix(np.r_[0, np.cumsum(widths[rows])], columns[held], np.concatenate(entries)[held])
    ranks = elimination_ranks(matrix, matrix.transposed(count))
    matrix = matrix._replace(columns=ranks[matrix.columns])
    transposed = matrix.transposed(count)
    if (factor := blank_factor(matrix, transposed, most_fill)) is None:
        return None

    ranked, own = np.empty(count), own[rows]
    ranked[ranks] = slopes
    squared = by_row(lambda part: part.squared and not part.hard)[rows]
    highs = np.where(squared, UNBOUNDED, own)
    lows = np.where(by_row(lambda part: part.equality)[rows], -highs, 0.0)
    terms = by_row(lambda part: part.constants)[rows], squared / (2 * own), lows, highs
    return Saddle(matrix, transposed, factor, ranked, *terms, own[~hard[rows]], ranks, kept)
