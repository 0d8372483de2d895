"""How the lines of a text file split into cells: the separator, quotes and padding."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice
from typing import NamedTuple

from pslpy.data.tables import Shape
from pslpy.errors import PSLError

TITLE_ROWS = 10
NUMBER = re.compile(r"\s*([-+]?(\d++[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*+%?|true|false)\s*", re.I)
_TRUTH_VALUE = re.compile(r"\s*(0?[.,]\d+|[01]([.,]0*)?|[\d.,]+(e-\d+| ?%)|true|false)\s*", re.I)
_HEAD_ROWS = 40


@dataclass(frozen=True)
class Dialect:
    separator: str = "\t"
    quoted: bool = False
    padded: bool = False  # spaces around cells are layout, not part of the constants


class Record(NamedTuple):
    number: int  # among all records, from 0
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        """Its cells, without the empty ones at the end."""
        count = len(self.cells)
        while count and not self.cells[count - 1].strip(" "):
            count -= 1
        return self.cells[:count]


def records(data: bytes, dialect: Dialect, name: str) -> Iterator[Record]:
    """Every record, slowly: for a file's first lines, and for finding the line of a fault."""
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded and dialect.separator != " ",
    )
    line = 1
    try:
        for number, cells in enumerate(reader):
            yield Record(number, line, [c.strip(" ") for c in cells] if dialect.padded else cells)
            line = reader.line_num + 1
    except csv.Error:
        fix = "look for a quote that is never closed"
        raise PSLError("this row is over 128 KiB long", place=f"{name}:{line}", fix=fix) from None


def head(data: bytes, dialect: Dialect, name: str) -> list[Record]:
    return list(islice((r for r in records(data, dialect, name) if r.filled), _HEAD_ROWS))


def choose_dialect(data: bytes, usual: str, shape: Shape, name: str) -> Dialect:
    """The separator that fits the first rows best; `usual` unless another does better."""
    start = data[: 1 << 16]
    start = start if len(start) == len(data) else start[: start.rfind(b"\n") + 1]
    others = "\t;,|" + " " * (1 not in shape.widths)
    separators = [usual] + [s for s in others if s != usual and s.encode() in start]
    separator = max(separators, key=lambda s: _merit(start, s, usual, shape, name))
    dialect = Dialect(separator, _is_quoted(data, separator, name))
    return replace(dialect, padded=_is_padded(head(start, dialect, name), start, dialect))


def _merit(start: bytes, separator: str, usual: str, shape: Shape, name: str) -> tuple[int, ...]:
    found = head(start, Dialect(separator, quoted=True), name)
    splits = 2 * sum(len(record.cells) > 1 for record in found) >= max(len(found), 1)
    if not splits and separator != usual:
        return (-_HEAD_ROWS - 1,)
    rows, most = [record.filled for record in found], shape.widths[-1]
    fits = [
        bool(NUMBER.fullmatch(row[-1])) if len(row) == most else len(row) in shape.widths
        for row in rows
    ]
    fitting = list(compress(rows, fits))
    values = [row[-1] for row in fitting if len(row) == most]
    valued = bool(values) and all(map(_TRUTH_VALUE.fullmatch, values))
    # Rows above the first that fits may be a title and a header; but spaces split any prose.
    above = rows.index(max(fitting, key=lambda row: len(row) > 1)) if fitting else 0
    above = 0 if separator == " " else min(above, TITLE_ROWS)
    # A spreadsheet gives every row, even a title, the same number of cells.
    even = splits and len({len(record.cells) for record in found}) == 1
    return (
        -fits[above:].count(False),  # not the fits, since `;;` is a row under any other separator
        splits and separator == "\t",
        even and separator in (";", usual),
        valued and separator == ";",  # `ann;bob;0,5` splits well at its comma too
        splits and separator == usual,
        valued or (splits and not values),
    )


def _is_quoted(data: bytes, separator: str, name: str) -> bool:
    """Whether quotes enclose cells. Between tabs, only if a program clearly put them there."""
    if b'"' not in data:
        return False
    data = data.removeprefix(b"\xef\xbb\xbf")
    edge = re.escape(separator.encode()) + rb"\r\n"
    enclosed = rb'(?<![^%b]) ?"(?:[^"]++|"")*+" *(?![^%b])' % (edge, edge)
    if separator == "\t":
        needed = rb'(?="[^",;\t\r\n]*+(?:[,;\t\r\n]|""))' + enclosed
        where_needed = rb'(?:[^"]++|%b)*+' % needed
        all_text = rb"(?:[-+.,\deE\t\r\n]++|%b)*+" % enclosed
        return bool(re.fullmatch(where_needed, data) or re.fullmatch(all_text, data))
    bare = rb'(?! ?")[^%b]++' % edge
    match = re.match(rb"(?:%b|%b|[%b]++)*+" % (enclosed, bare, edge), data)
    if match and match.end() < len(data):
        raise PSLError(
            "a quote opens a cell here, but none closes it at the cell's end",
            place=f"{name}:{line_at(data, match.end())}",
            fix='put the whole cell in quotes and double those inside it: "5"" nail"',
        )
    return True


def line_at(data: bytes, offset: int) -> int:
    return len((data[:offset] + b".").splitlines())


def _is_padded(rows: Sequence[Record], start: bytes, dialect: Dialect) -> bool:
    """Whether every row has spaces in the same place, as in `ann, bob`, and not within quotes."""
    if dialect.quoted and re.search(rb'(?m)(^|[,;|\t])" | "([,;|\t]|\r?$)', start):
        return False
    if dialect.separator == "\t" and len(rows) < 2:
        return False
    body = [record.filled for record in rows[len(rows) > 2 :] if len(record.filled) > 1]
    columns = list(zip(*(body or [record.filled for record in rows]), strict=False))
    return any(
        all(cell.startswith(" ") for cell in column) or all(cell.endswith(" ") for cell in column)
        for column in columns
    )
