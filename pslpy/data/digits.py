"""Text that holds nothing but plain whole numbers, read three times faster than by SQL."""

import re

import numpy as np

from pslpy.arrays import Ints

_DIGITS = b"0123456789"
_PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]{0,9}")
_PIECE = 1 << 20  # bytes; what is made of so few stays in the cache


def own_code(text: str) -> int:
    """As `store.OWN_CODE` has it; -1 for a constant that is not its own code."""
    return int(text) if _PLAIN_NUMBER.fullmatch(text) and int(text) < 2**31 else -1


def read_numbers(data: bytes, start: int, separator: str, width: int) -> Ints | None:
    """The columns, if every line from `start` on is `width` own codes; else None."""
    columns = np.empty((width, data.count(b"\n", start) + (not data.endswith(b"\n"))), np.int32)
    row = 0
    while start < len(data):
        stop = data.find(b"\n", start + _PIECE) + 1 or len(data)
        if (piece := _read_lines(data[start:stop], separator, width)) is None:
            return None
        columns[:, row : row + len(piece)] = piece.T
        start, row = stop, row + len(piece)
    return columns if row == columns.shape[1] else None


def _read_lines(data: bytes, separator: str, width: int) -> np.ndarray | None:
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
    # Leading zeros would show as more digits than these numbers need.
    longer = (np.count_nonzero(numbers >= 10**power) for power in range(1, len(str(largest))))
    plain = numbers.size + sum(longer) == len(data) - len(marks)
    return numbers.reshape(rows, width) if plain else None
