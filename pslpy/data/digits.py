"""Text that holds nothing but plain whole numbers, read three times faster than by SQL."""

import numpy as np

from pslpy.arrays import Ints

_DIGITS = b"0123456789"


def read_numbers(data: bytes, separator: str, width: int) -> Ints | None:
    """The columns, if every line is `width` constants that are their own codes; else None."""
    marks = data.translate(None, _DIGITS)
    ending = b"\r\n" if b"\r" in marks else b"\n"
    line = separator.encode() * (width - 1) + ending
    ended = marks if data.endswith(ending) else marks + ending
    rows = len(ended) // len(line)
    if ended != line * rows or len(marks) == len(data):
        return None
    spaced = data if separator.isspace() else data.replace(separator.encode(), b" ")
    numbers = np.fromstring(spaced, np.int64, sep=" ")
    if numbers.size != rows * width or (largest := numbers.max()) >= 2**31:
        return None
    columns = numbers.reshape(rows, width).T.astype(np.int32, order="C")
    # Leading zeros would show as more digits than these numbers need.
    longer = (np.count_nonzero(columns >= 10**power) for power in range(1, len(str(largest))))
    return columns if columns.size + sum(longer) == len(data) - len(marks) else None
