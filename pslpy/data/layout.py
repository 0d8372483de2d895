"""How a text file is laid out, judged from its first lines and the predicate's declaration."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from pslpy.data.tables import VALUE_HEADINGS, Shape, shown
from pslpy.errors import PSLError, warn

_HEAD_ROWS = 40
_TITLE_ROWS = 10
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*%?\s*|true|false", re.I)
# Not numbers, but what stands in a value's place when something went wrong; never a heading.
_FAILED_VALUE = re.compile(r"[-+.,#\d].*|nan|na|n/a|null|none|inf|infinity|yes|no|\W*", re.I)
_USUAL_HEADING = re.compile(
    r"(source|target|src|dst|from|to|id|name|node|head|tail|subject|object|relation|user|item"
    r"|entity|label|category|class|key|arg|argument|col|column|field)(?P<number>[ _.]?\d)?"
    r"|\w+[ _]id"
)


@dataclass(frozen=True)
class Dialect:
    separator: str = "\t"
    quoted: bool = False
    padded: bool = False  # spaces around cells are layout, not part of the constants


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    skip: int  # records before the first atom, empty ones included
    arguments: Sequence[int]  # columns
    value: int | None
    width: int  # columns in use; any further cell must be empty
    ignored: Sequence[int] = ()  # columns that the header names, but the predicate does not need
    headed: bool = False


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
    """The separator under which most of the first rows fit; `usual` unless another does better."""
    start = data[: 1 << 16]
    start = start if len(start) == len(data) else start[: start.rfind(b"\n") + 1]
    others = "\t;,|" + " " * (1 not in shape.widths)
    separators = [usual] + [s for s in others if s != usual and s.encode() in start]
    scored = []
    for separator in separators:
        rows = [r.filled for r in head(start, Dialect(separator, quoted=True), name)]
        if separator == usual or 2 * sum(len(row) > 1 for row in rows) >= max(len(rows), 1):
            fitting = [row for row in rows if _fits(row, shape)]
            valued = sum(len(row) == shape.widths[-1] for row in fitting)
            # Rows above the first that fits may be a title and a header.
            above = min(rows.index(fitting[0]), _TITLE_ROWS) if fitting else 0
            # `ann;0,5` splits well at the comma too, but only a semicolon file would hold it.
            score = (len(fitting) + above, valued, bool(valued) and separator == ";")
            scored.append((score, separator))
    separator = max(scored, key=lambda entry: entry[0])[1]
    dialect = Dialect(separator, _is_quoted(data, separator, name))
    return replace(dialect, padded=_is_padded(head(start, dialect, name), start, dialect))


def _fits(row: Sequence[str], shape: Shape) -> bool:
    if len(row) == shape.widths[-1]:
        return bool(_NUMBER.fullmatch(row[-1]))
    return len(row) in shape.widths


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
    body = [record.filled for record in rows[len(rows) > 2 :] if len(record.filled) > 1]
    columns = list(zip(*(body or [record.filled for record in rows]), strict=False))
    return any(
        all(cell.startswith(" ") for cell in column) or all(cell.endswith(" ") for cell in column)
        for column in columns
    )


def choose_layout(rows: Sequence[Record], dialect: Dialect, shape: Shape, name: str) -> Layout:
    """Set aside title and header rows, and say which column holds what."""
    arity = shape.predicate.arity
    start = _count_titles(rows, shape, name)
    skip = rows[start - 1].number + 1 if start else 0
    rows = rows[start:]
    if not rows:
        return Layout(dialect, skip, range(arity), arity, arity + 1)
    margin = min(next(i for i, cell in enumerate(r.cells) if cell.strip(" ")) for r in rows)
    if max(len(record.filled) for record in rows) - margin not in shape.widths:
        margin = 0
    first, body = rows[0].filled[margin:], [record.filled[margin:] for record in rows[1:]]
    place = f"{name}:{rows[0].line}"
    if _is_header(first, body, shape, place):
        # A frame saved with its index has a first column with no heading.
        named = [margin + i for i, heading in enumerate(first) if i or heading]
        arguments, value = shape.pick([rows[0].cells[i] for i in named], place)
        chosen = [named[i] for i in arguments]
        width = margin + len(first)
        ignored = [i for i in range(margin, width) if i not in chosen]
        if value is None and len(chosen) == arity:
            return Layout(dialect, rows[0].number + 1, chosen, width, width + 1, ignored, True)
        column = None if value is None else named[value]
        return Layout(dialect, rows[0].number + 1, chosen, column, width, ignored, True)
    if len(first) == shape.widths[0] < arity:
        return Layout(dialect, skip, range(margin, margin + arity - 1), None, margin + arity - 1)
    return Layout(dialect, skip, range(margin, margin + arity), margin + arity, margin + arity + 1)


def _count_titles(rows: Sequence[Record], shape: Shape, name: str) -> int:
    """How many of the first rows are titles: lone cells that cannot be atoms."""
    lone = 0
    while lone < min(len(rows), _TITLE_ROWS) and sum(map(bool, rows[lone].filled)) == 1:
        lone += 1
    if 1 in shape.widths:
        return _count_titles_of_list(rows, lone, shape, name)
    if lone in (0, len(rows)) or len(rows[lone].filled) < shape.widths[0]:
        return 0
    body = [record.filled for record in rows[lone:]]
    constants = {cell for row in body for cell in row}
    for count, record in enumerate(rows[:lone]):
        text = record.filled[-1]
        if text in constants or _NUMBER.fullmatch(text):
            return count
    text, place = rows[0].filled[-1], f"{name}:{rows[0].line}"
    if not (
        re.search(r"[ #=:]", text)
        or text.upper() == shape.predicate.key
        or rows[lone].number > rows[lone - 1].number + 1
        or _is_header(body[0], body[1:], shape, f"{name}:{rows[lone].line}")
    ):
        warn(f"{place}: {shown(text)} is too short for an atom, so it was skipped as a title")
    return lone


def _count_titles_of_list(rows: Sequence[Record], lone: int, shape: Shape, name: str) -> int:
    """Where one cell makes an atom, only a header under it shows that a row is a title."""
    cells = [record.filled for record in rows]
    for count in range(min(lone + 1, len(rows))):
        row = cells[count]
        if len(row) > 1 and _has_value_heading(row, cells[count + 1 :], shape):
            return count
        if all(len(cell) > 1 for cell in row) and all(_declared(row, shape)):
            return count
    if lone and len(rows) > 1:
        text = cells[0][-1]
        apart = rows[1].number > rows[0].number + 1 and rows[-1].number - rows[1].number < len(rows)
        others_valued = len(rows) > 2 and all(len(row) > 1 for row in cells[1:])
        if text.startswith("# ") or (" " in text and (apart or others_valued)):
            raise _ambiguous(cells[0], "a title", shape, f"{name}:{rows[0].line}")
    return 0


def _declared(row: Sequence[str], shape: Shape) -> list[bool]:
    """For each cell, whether it is a heading that the declaration gives, perhaps numbered."""
    labels = set().union(*map(shape.labels, range(shape.predicate.arity)))
    folded = [cell.strip().lower() for cell in row]
    return [c in labels or re.sub(r"[ _.]?(\d|id)$", "", c) in labels for c in folded]


def _has_value_heading(row: Sequence[str], body: Sequence[Sequence[str]], shape: Shape) -> bool:
    """Whether words stand over a column of values."""
    if len(row) < shape.widths[-1]:
        return False
    last = row[-1].strip()
    if last.lower() in VALUE_HEADINGS:
        return True
    if _NUMBER.fullmatch(last) or _FAILED_VALUE.fullmatch(last):
        return False
    constants = {cell for other in body for cell in other}
    return any(
        len(other) == len(row) and _NUMBER.fullmatch(other[-1]) for other in body
    ) and not any(cell in constants or _NUMBER.fullmatch(cell) for cell in row)


def _is_header(row: Sequence[str], body: Sequence[Sequence[str]], shape: Shape, place: str) -> bool:
    if any(_NUMBER.fullmatch(cell) for cell in row):
        return False
    if any(cell.strip().lower() in VALUE_HEADINGS for cell in row) and len(row) > 1:
        return True
    if not row[0] and all(other[0].isdigit() for other in body) and len(row) > shape.widths[0]:
        return bool(body) and all(row[1:])
    if _has_value_heading(row, body, shape):
        return True
    constants = {cell for other in body for cell in other}
    if len(row) not in shape.widths or constants.intersection(row):
        return False
    declared = _declared(row, shape)
    if all(len(cell) == 1 for cell in row):
        # Argument names such as A and B are also the constants of many a small example.
        letters = [cell for cell in constants if len(cell) == 1 and cell.isalpha()]
        if any(cell.islower() == row[0].islower() for cell in letters):
            return False
        if not body and row[0].islower():
            return False
    if sum(declared) >= min(len(row), shape.predicate.arity):
        return True
    if len(row) == shape.widths[-1]:
        return False
    # In `item1, item2, ...` the first row is like the rest, whatever it looks like alone.
    stems = {cell.rstrip("0123456789").lower() for cell in constants}
    if any(cell.rstrip("0123456789").lower() in stems for cell in row):
        return False
    usual = [
        known or cell.upper() == shape.predicate.key or _USUAL_HEADING.fullmatch(cell.lower())
        for cell, known in zip(row, declared, strict=True)
    ]
    over_numbers = [
        bool(body) and all(other[i].isdigit() for other in body if i < len(other))
        for i in range(len(row))
    ]
    if all(usual) and any(over_numbers):
        return True
    if body and (all(usual) or (any(declared) and min(map(len, row)) > 1)):
        raise _ambiguous(row, "a header", shape, place)
    if any(over_numbers) and len(body) > 2:
        raise _ambiguous(row, "a header", shape, place)
    return False


def _ambiguous(row: Sequence[str], other: str, shape: Shape, place: str) -> PSLError:
    predicate = shape.predicate
    columns = ", ".join(predicate.columns[i] for i in shape.positions(len(row)))
    return PSLError(
        f"the first row, {shown(', '.join(row))}, is ambiguous: it could be {other}"
        f" or an atom of {predicate.name}",
        place=place,
        fix=f"if it is {other}, remove it; if it is an atom, put the header {columns} above it",
    )
