"""Columns of arrays as text for a terminal, as a frame and as JSON."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pslpy.errors import printable

if TYPE_CHECKING:
    import pandas as pd

_WIDEST_PADDING = 60  # one long cell should not push every other row apart


def aligned(columns: Mapping[str, np.ndarray], total: int = 0) -> str:
    """Columns under their headings, with a note if they hold only some of `total` rows."""
    text = np.dtypes.StringDType()
    lines = np.array("", text)
    for heading, column in columns.items():
        numeric = column.dtype.kind in "iuf"
        cells = np.concatenate([np.array([heading], text), _spelt(column).astype(text)])
        for mark, escape in (("\n", r"\n"), ("\t", r"\t")):
            cells = np.strings.replace(cells, mark, escape)
        width = min(int(np.strings.str_len(cells).max()), _WIDEST_PADDING)
        lines = lines + "  " + (np.strings.rjust if numeric else np.strings.ljust)(cells, width)
    left_out = total - (len(lines) - 1)
    note = [f"  ... and {left_out:,} more"] if left_out > 0 else []
    return printable("\n".join([*np.strings.rstrip(lines, " ").tolist(), *note]))


def _spelt(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind != "f":
        return column
    distinct, position = np.unique(column.round(4) + 0.0, return_inverse=True)
    return np.strings.mod("%.4f", distinct)[position]


def figure(number: float, sign: str = "", digits: int = 4) -> str:
    """A few significant digits, without an exponent for the large numbers that people count."""
    if number == 0:
        return "0"
    return format(number, sign + (",.0f" if 1e4 <= abs(number) < 1e15 else f".{digits}g"))


def frame_of(columns: Mapping[str, np.ndarray]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)


def records(columns: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """Rows for JSON, which has no infinity: the weight of a hard rule is null."""
    plain = [
        np.where(np.isfinite(c), c.astype(object), np.array(None)) if c.dtype.kind == "f" else c
        for c in columns.values()
    ]
    rows = zip(*(column.tolist() for column in plain), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
