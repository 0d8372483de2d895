"""Tables that need no SQL: arrays of plain numbers, and small tables with nothing unusual.

Whatever needs respelling, a warning or a refusal is left to `staging`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pslpy.data.digits import own_code
from pslpy.data.store import Store
from pslpy.data.tables import TEXT_KINDS, Coded, Shape

_FEW_ROWS = 3000


def is_small(rows: int, store: Store) -> bool:
    """A store that the user names does all its work in SQL, and may keep it."""
    return 0 < rows <= _FEW_ROWS and not store.resources.store


def numeric_table(
    arguments: Sequence[np.ndarray],
    values: np.ndarray | None,
    shape: Shape,
    place: Callable[[int], str],
) -> Coded | None:
    """From arrays; None unless they are constants that are their own codes, and sound values."""
    if not len(arguments[0]) or any(a.kind == "Double" for a in shape.predicate.arguments):
        return None
    if not all(c.dtype.kind in "iu" and c.min() >= 0 and c.max() < 2**31 for c in arguments):
        return None
    if values is not None:
        if not (values.dtype.kind in "iuf" and values.min() >= 0 and values.max() <= 1):
            return None
        values = values.astype(np.float64)
    return Coded(np.array(arguments, np.int32), place, values)


def plain_table(
    arguments: Sequence[Sequence[Any]],
    values: Sequence[Any] | None,
    shape: Shape,
    place: Callable[[int], str],
) -> Coded | None:
    """From columns of Python values; None unless they are sound numbers and tidy text."""
    cells = [cell for column in arguments for cell in column]
    if not set(map(type, cells)) <= {int, str} or not set(map(type, values or ())) <= {int, float}:
        return None
    if not all(0 <= value <= 1 for value in values or ()):
        return None
    distinct = set(cells)
    if not all(_is_tidy(cell) if isinstance(cell, str) else abs(cell) < 2**63 for cell in distinct):
        return None
    own = {cell: own_code(str(cell)) for cell in distinct}
    codes = np.array([own[cell] for cell in cells], np.int32).reshape(len(arguments), -1)
    for column, position in zip(codes, shape.positions(len(codes)), strict=True):
        kind = shape.predicate.arguments[position].kind
        if kind == "Double" or (kind not in TEXT_KINDS and column.min() < 0):
            return None
    texts = [str(cell) for cell in cells if own[cell] < 0]
    return Coded(codes, place, None if values is None else np.array(values, np.float64), texts)


def _is_tidy(text: str) -> bool:
    return text.isprintable() and text.strip() == text != ""
