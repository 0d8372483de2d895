"""Columns in PostgreSQL's binary formats, packed and unpacked by NumPy.

Rows go in by COPY. They come out as aggregated arrays, since COPY sends a message for each row.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pslpy.arrays import Ints

_COPY_START, _COPY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_COPY_ROWS = 1 << 16
_ARRAY_START = 20  # bytes: dimensions, whether it has nulls, element type, length, first index


def copy_data(columns: Sequence[Ints]) -> Iterator[bytes]:
    """Integer columns, for `COPY ... FROM STDIN (FORMAT binary)`."""
    layout = np.dtype([("count", ">i2"), ("cells", ">i4", (len(columns), 2))])
    yield _COPY_START
    for start in range(0, len(columns[0]), _COPY_ROWS):
        pieces = [column[start : start + _COPY_ROWS] for column in columns]
        rows = np.empty(len(pieces[0]), layout)
        rows["count"], rows["cells"][:, :, 0] = len(columns), 4
        for at, piece in enumerate(pieces):
            rows["cells"][:, at, 1] = piece
        yield rows.tobytes()
    yield _COPY_END


def array_of(sent: bytes | None, dtype: type) -> np.ndarray:
    """What `array_send(array_agg(...))` made of a column without nulls."""
    if sent is None:
        return np.empty(0, dtype)
    layout = np.dtype([("size", ">i4"), ("cell", np.dtype(dtype).newbyteorder(">"))])
    return np.frombuffer(sent, layout, offset=_ARRAY_START)["cell"].astype(dtype)
