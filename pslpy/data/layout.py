"""Titles, headers and columns of a text file, judged from its first rows and the declaration."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pslpy.data.dialect import NUMBER, TITLE_ROWS, Dialect, Record
from pslpy.data.tables import VALUE_HEADINGS, Shape
from pslpy.errors import PSLError, warn
from pslpy.spelling import shown

Row = Sequence[str]

# Not numbers, but what stands in a value's place when something went wrong; never a heading.
_FAILED_VALUE = re.compile(r"[-+.,#\d].*|nan|na|n/a|null|none|inf|infinity|yes|no|\W*", re.I)
_USUAL_HEADING = re.compile(
    r"(source|target|src|dst|from|to|id|name|node|head|tail|subject|object|relation|user|item"
    r"|entity|label|category|class|key|arg|argument|col|column|field)([ _.]?\d)?|\w+[ _]id"
    r"|score|weight|rating|strength|confidence|similarity|prob|probability",
    re.I,
)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    skip: int  # records before the first atom, empty ones included
    arguments: Sequence[int]  # columns
    value: int | None
    width: int  # columns in use; any further cell must be empty
    header: Row = ()  # columns under it that the predicate does not need are passed over


def choose_layout(rows: Sequence[Record], dialect: Dialect, shape: Shape, name: str) -> Layout:
    """Set aside title and header rows, and say which column holds what."""
    arity = shape.predicate.arity
    start = _count_titles(rows, shape, name)
    skip = rows[start - 1].number + 1 if start else 0
    rows = rows[start:]
    if not rows:
        return Layout(dialect, skip, range(arity), arity, arity + 1)
    margin = min(next(i for i, cell in enumerate(r.cells) if cell.strip(" ")) for r in rows)
    first, body = rows[0].filled[margin:], [record.filled[margin:] for record in rows[1:]]
    place = f"{name}:{rows[0].line}"
    if _is_header(first, body, shape, place):
        return _under_header(rows[0], dialect, shape, place)
    # Empty columns on the left are a margin only if they cannot be arguments left out.
    if len(rows[0].filled) in shape.widths or len(first) not in shape.widths:
        margin, first = 0, rows[0].filled
    if len(first) == shape.widths[0] < arity:
        return Layout(dialect, skip, range(margin, margin + arity - 1), None, margin + arity - 1)
    return Layout(dialect, skip, range(margin, margin + arity), margin + arity, margin + arity + 1)


def _under_header(header: Record, dialect: Dialect, shape: Shape, place: str) -> Layout:
    headings = header.filled
    width = len(headings)
    # A margin has no heading, and neither has the index that pandas writes.
    start = next(i for i, heading in enumerate(headings) if heading)
    arguments, value = shape.pick(headings[start:], place)
    chosen = [start + i for i in arguments]
    if value is None and len(chosen) == shape.predicate.arity:
        value, width = width - start, width + 1
    column = None if value is None else start + value
    return Layout(dialect, header.number + 1, chosen, column, width, headings)


def _count_titles(rows: Sequence[Record], shape: Shape, name: str) -> int:
    """How many of the first rows are titles or notes."""
    cells = [record.filled for record in rows]
    if comments := _count_comments(cells):
        return comments + _count_titles(rows[comments:], shape, name)
    lone = 0
    while lone < min(len(rows), TITLE_ROWS) and sum(map(bool, cells[lone])) == 1:
        lone += 1
    for count, row in enumerate(cells[:TITLE_ROWS]):
        if _names_columns([cell for cell in row if cell], shape):
            if not count or _set_apart(rows, count):
                return count
            too_short = count <= lone and 1 not in shape.widths
            too_short |= all(len(above) < len(row) for above in cells[:count])
            if too_short or all(_reads_as_title(above, shape) for above in cells[:count]):
                return count
            if count <= lone:
                raise _ambiguous(cells[0], "a title", shape, f"{name}:{rows[0].line}")
    if 1 in shape.widths:
        return _count_titles_of_list(rows, lone, shape, name)
    if lone in (0, len(rows)):
        return 0
    constants = {cell for row in cells[lone:] for cell in row}
    if len(cells[lone]) < shape.widths[0] or any(
        row[-1] in constants or NUMBER.fullmatch(row[-1]) for row in cells[:lone]
    ):
        return 0  # rows cut short, more likely
    if not (_reads_as_title(cells[0], shape) or _set_apart(rows, lone)):
        text, place = shown(cells[0][-1]), f"{name}:{rows[0].line}"
        warn(f"{place}: {text} is too short for an atom, so it was skipped as a title")
    return lone


def _count_comments(cells: Sequence[Row]) -> int:
    """A row that starts with `# ` is still an atom if it is made like the rows without that."""
    plain = [row for row in cells if not row[0].startswith("# ")]
    constants = {cell for row in plain for cell in row}
    for count, row in enumerate(cells if plain else ()):
        alike = NUMBER.fullmatch(row[-1]) or constants.intersection(row)
        if row in plain or (len(row) == len(plain[0]) and alike):
            return count
    return 0


def _count_titles_of_list(rows: Sequence[Record], lone: int, shape: Shape, name: str) -> int:
    """Where one cell makes an atom, only a header under it shows that a row is a title."""
    cells = [record.filled for record in rows]
    if not lone or len(rows) < 2:
        return 0
    stem, prose = shape.predicate.key[:5], _reads_as_title(cells[0], shape)
    mentions = [len(stem) > 3 and stem in row[0].upper() for row in cells]
    topical = mentions[0] and not any(mentions[1:])  # as in "Who smokes" for Smokes
    if prose and lone < len(rows) and _stands_over_values(cells[lone], cells[lone + 1 :], shape):
        return lone
    others_longer = len(rows) > 2 and all(len(row) > 1 for row in cells[1:])
    alone_apart = _set_apart(rows, 1) and rows[-1].number - rows[1].number < len(rows) - 1
    if prose + topical + (others_longer or alone_apart) > 1:
        raise _ambiguous(cells[0], "a title", shape, f"{name}:{rows[0].line}")
    return 0


def _set_apart(rows: Sequence[Record], index: int) -> bool:
    """Whether an empty row comes just before this one."""
    return rows[index].number > rows[index - 1].number + 1


def _reads_as_title(row: Row, shape: Shape) -> bool:
    return bool(re.search(r"[ #=:]", row[-1])) or row[-1].upper() == shape.predicate.key


def _names_columns(row: Row, shape: Shape) -> bool:
    """Whether a row is beyond doubt a header, from the declaration alone."""
    folded = [cell.strip().lower() for cell in row]
    if VALUE_HEADINGS.intersection(folded[shape.predicate.arity :]):
        return not any(map(NUMBER.fullmatch, row))
    spellings = {
        label for a in shape.predicate.arguments for label in (a.name, a.type) if label
    }.union(shape.predicate.columns)
    count = sum(len(cell) > 1 and cell.strip() in spellings for cell in row)
    return count >= min(max(len(row), shape.widths[0]), shape.predicate.arity)


def _stands_over_values(row: Row, body: Sequence[Row], shape: Shape) -> bool:
    """Whether a row of words, found nowhere below, heads rows that end in a number."""
    if len(row) < shape.widths[-1] or _FAILED_VALUE.fullmatch(row[-1].strip()):
        return False
    constants = {cell for other in body for cell in other}
    if any(cell in constants or NUMBER.fullmatch(cell) for cell in row):
        return False
    return any(len(other) == len(row) and NUMBER.fullmatch(other[-1]) for other in body)


def _is_header(row: Row, body: Sequence[Row], shape: Shape, place: str) -> bool:
    if any(map(NUMBER.fullmatch, row)):
        return False
    if _names_columns(row if row[0] else row[1:], shape):
        return True
    if not row[0]:
        indexed = bool(body) and all(other[0].isdecimal() for other in body)
        # pandas and R leave the heading of their row numbers empty.
        if indexed and len(row) - 1 in shape.widths and int(body[0][0][:9]) < 2:
            return True
        return indexed and _is_header(row[1:], [other[1:] for other in body], shape, place)
    declared = [_is_declared(cell, shape) for cell in row]
    usual = [
        known or cell.upper() == shape.predicate.key or _USUAL_HEADING.fullmatch(cell.strip())
        for cell, known in zip(row, declared, strict=True)
    ]
    over_numbers = bool(body) and any(
        all(other[i].isdigit() for other in body if i < len(other))
        for i in range(min(len(row), shape.predicate.arity))
    )
    if _stands_over_values(row, body, shape):
        if not (any(usual) or over_numbers):
            warn(f"{place}: {shown(', '.join(row))} has no value, so it was skipped as a header")
        return True
    if _is_like_the_rest(row, body):
        return False
    if sum(declared) >= min(max(len(row), shape.widths[0]), shape.predicate.arity):
        return True
    if len(row) not in shape.widths[:-1] or not body:
        return False
    if all(usual) and over_numbers:
        return True
    named = any(known and len(cell) > 1 for cell, known in zip(row, declared, strict=True))
    if all(usual) or named or (over_numbers and len(body) > 2):
        raise _ambiguous(row, "a header", shape, place)
    return False


def _is_declared(cell: str, shape: Shape) -> bool:
    """Whether a cell is an argument's name or type, perhaps as in `person_2` or `PersonID`."""
    labels, folded = shape.declared, cell.strip().lower()
    return folded in labels or re.sub(r"(?<=\w\w)[ _.]?(\d|id)$", "", folded) in labels


def _is_like_the_rest(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row resembles those below: `person1` above `person3`, or `a` above `c`."""

    def pattern(cell: str) -> str:
        if len(cell) == 1 and cell.isalpha():
            return "a" if cell.islower() else "A"
        return re.sub(r"\d+$", "0", cell)

    patterns = {pattern(cell) for other in body for cell in other if cell}
    if not body:
        return any(pattern(cell) == "a" or cell[-1:].isdigit() for cell in row)
    return any(pattern(cell) in patterns for cell in row)


def _ambiguous(row: Row, other: str, shape: Shape, place: str) -> PSLError:
    predicate = shape.predicate
    columns = ", ".join(predicate.columns[i] for i in shape.positions(len(row)))
    return PSLError(
        f"the first row, {shown(', '.join(row))}, is ambiguous: it could be {other}"
        f" or an atom of {predicate.name}",
        place=place,
        fix=f"if it is {other}, remove it; if it is an atom, put the header {columns} above it",
    )
