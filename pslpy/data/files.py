"""Tables in files: delimited text, perhaps gzipped, and Parquet."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from pslpy.arrays import Ints
from pslpy.data.contents import read_text, scannable
from pslpy.data.dialect import Dialect, Record, choose_dialect, head, records
from pslpy.data.digits import own_code, read_numbers
from pslpy.data.frames import described, typed_scan
from pslpy.data.indexes import saved_index, with_index
from pslpy.data.layout import Layout, choose_layout
from pslpy.data.plain import is_small, plain_table
from pslpy.data.store import Store, literal
from pslpy.data.tables import FAULTS_SHOWN, Coded, Column, Scan, Shape, Table
from pslpy.errors import PSLError, raise_any
from pslpy.spelling import counted

ENDINGS = (".tsv", ".txt", ".csv", ".tsv.gz", ".txt.gz", ".csv.gz", ".parquet")
_PLAIN_VALUES = re.compile(r"(?:[0-9](?:\.[0-9]+)?(?:e-[0-9]+)?\n)+")
_SMALL_FILE = 100_000  # bytes
_LONGEST_ROW = 128 * 1024


def file_table(path: Path) -> Table:
    return ParquetFile(path) if path.suffix.lower() == ".parquet" else TextFile(path)


@dataclass(frozen=True)
class ParquetFile:
    path: Path
    exact: bool = False  # our own output, in which an empty cell is a constant

    @property
    def name(self) -> str:
        return str(self.path)

    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan]:
        with scannable(self.path, None) as path:
            source = f"read_parquet({path}, hive_partitioning = false)"
            notes = store.fetch(
                f"SELECT value FROM parquet_kv_metadata({path}) WHERE key = 'pandas'"
            )
            saved = saved_index(described(store, source, {}), next(iter(notes["value"]), None))
            scan = typed_scan(source, {}, with_index(*saved, shape), shape, self.name)
            yield replace(scan, empty_constants=self.exact)


@dataclass(frozen=True)
class TextFile:
    """`loose` is as people save files. The others have tabs only; `java` trims its lines."""

    path: Path
    style: Literal["loose", "java", "exact"] = "loose"

    @property
    def name(self) -> str:
        return str(self.path)

    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan | Coded]:
        data, changed = self._contents()
        layout, rows = self._layout(data, shape)
        if (codes := _whole_numbers(data, layout, rows, shape)) is not None:
            yield Coded(codes, self._placer(layout))
            return
        small = len(data) < _SMALL_FILE and is_small(data.count(b"\n"), store)
        if small and (plain := self._plain(data, layout, shape)):
            yield plain
            return
        with scannable(self.path, data if changed else None) as path:
            del data
            yield self._scan(path, layout, rows, shape)

    def _layout(self, data: bytes, shape: Shape) -> tuple[Layout, list[Record]]:
        """The layout, and the first few rows of atoms."""
        if self.style == "loose":
            usual = "," if ".csv" in self.path.name.lower() else "\t"
            dialect = choose_dialect(data, usual, shape, self.name)
            rows = head(data, dialect, self.name)
            layout = choose_layout(rows, dialect, shape, self.name)
            return layout, [record for record in rows if record.number >= layout.skip]
        rows, arity = head(data, Dialect(), self.name), shape.predicate.arity
        width = len(rows[0].cells) if rows and len(rows[0].cells) in shape.widths else arity
        value = arity if width > arity else None
        return Layout(Dialect(), 0, range(min(width, arity)), value, width), rows

    def _plain(self, data: bytes, layout: Layout, shape: Shape) -> Coded | None:
        """For a file without quotes, blank rows or a second header."""
        lines = data.decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n").split("\n")
        rows = [line.split(layout.dialect.separator) for line in lines[layout.skip :]]
        if b'"' in data or len(set(map(len, rows))) != 1 or list(layout.header) in rows:
            return None
        columns, values = list(zip(*rows, strict=True)), None
        used = list(layout.arguments)
        if layout.value is not None and (layout.value < len(columns) or self.style != "loose"):
            used.append(layout.value)
        if set(used) != set(range(len(columns))):
            return None
        if len(used) > len(layout.arguments):
            if not _PLAIN_VALUES.fullmatch("\n".join(columns[used[-1]]) + "\n"):
                return None
            values = list(map(float, columns[used[-1]]))
        arguments = [columns[i] for i in layout.arguments]
        plain = plain_table(arguments, values, shape, self._placer(layout))
        return plain and replace(plain, unsure_start=self.style == "loose" and not layout.header)

    def _scan(self, path: str, layout: Layout, rows: Sequence[Record], shape: Shape) -> Scan:
        dialect, loose = layout.dialect, self.style == "loose"
        count = max([layout.width + loose, *(len(record.cells) for record in rows if loose)])
        cells = [f"trim(c{i}, ' ')" if dialect.padded else f"c{i}" for i in range(count)]
        types = {f"c{i}": "VARCHAR" for i in range(count)}
        quote = literal('"' * dialect.quoted)
        # A short row is padded with NULL. An empty cell stays '', as none equals the null string.
        source = (
            f"read_csv({path}, columns = {types},"
            f" delim = {literal(dialect.separator)}, quote = {quote}, escape = {quote},"
            f" skip = {layout.skip}, max_line_size = {_LONGEST_ROW}, nullstr = chr(10),"
            " allow_quoted_nulls = false, null_padding = true, header = false, parallel = false,"
            " auto_detect = false, compression = 'none', hive_partitioning = false)"
        )
        filled = [f"coalesce(trim(c{i}, ' ') <> '', false)" for i in range(count)]
        if self.style != "exact":
            source += f" WHERE CASE WHEN c0 >= '!' THEN true ELSE {' OR '.join(filled)} END"
        if len(layout.header) > 1:  # files joined end to end repeat it
            same = (f"{cells[i]} = {literal(text)}" for i, text in enumerate(layout.header))
            source += f" AND ({' AND '.join(same)}) IS NOT TRUE"
        used = {*layout.arguments, layout.value, *range(len(layout.header))}
        last = max(layout.arguments) if loose else layout.width - 1
        stray = [f"c{i} <> ''" for i in range(count) if i not in used]
        return Scan(
            source,
            [Column(cells[i]) for i in layout.arguments],
            None if layout.value is None else Column(cells[layout.value]),
            place=self._placer(layout),
            ragged=loose,
            misshapen=" OR ".join([f"c{last} IS NULL", *stray]),
            explain=partial(self._explain, layout, shape),
            likely_numbers=_look_whole(layout, rows),
            empty_constants=not loose,
            unsure_start=loose and not layout.header,
        )

    def _contents(self) -> tuple[bytes, bool]:
        return read_text(self.path, trimmed=self.style == "java")

    def _atoms(self, layout: Layout) -> Iterator[Record]:
        found = islice(records(self._contents()[0], layout.dialect, self.name), layout.skip, None)
        repeat = layout.header if len(layout.header) > 1 else None
        for record in found:
            cells = record.cells if self.style == "exact" else record.filled
            if cells and cells != repeat:
                yield record

    def _placer(self, layout: Layout) -> Callable[[int], str]:
        """Finds a row's line by reading the file again, but only when asked and only once."""
        lines, unread = array("q"), self._atoms(layout)

        def place(row: int) -> str:
            with suppress(PSLError):  # the file may have gone since
                lines.extend(record.line for record in islice(unread, max(0, row + 1 - len(lines))))
            return f"{self.name}:{lines[row]}" if row < len(lines) else self.name

        return place

    def _explain(self, layout: Layout, shape: Shape) -> None:
        raise_any(islice(self._wrong_lengths(layout, shape), FAULTS_SHOWN))

    def _wrong_lengths(self, layout: Layout, shape: Shape) -> Iterator[PSLError]:
        loose = self.style == "loose"
        least = max(layout.arguments) + 1 if loose else layout.width
        for record in self._atoms(layout):
            count, place = len(record.cells), f"{self.name}:{record.line}"
            if count >= least and len(record.filled if loose else record.cells) <= layout.width:
                continue
            if count in shape.widths:
                cause = f"found {counted(count, 'column')}, which differs from the first row"
                yield PSLError(cause, place=place, fix="give every row the same columns")
            elif not loose:
                yield shape.wrong_length(count, place, "separate the columns with single tabs")
            elif count > layout.width and layout.dialect.separator != "\t":
                mark = layout.dialect.separator
                fix = f"remove the extra columns, or put quotes around a cell that holds {mark!r}"
                yield shape.wrong_length(count, place, fix)
            else:
                yield shape.wrong_length(count, place)


def _look_whole(layout: Layout, rows: Sequence[Record]) -> bool:
    cells = (cell for row in rows for i, cell in enumerate(row.cells) if i in layout.arguments)
    return all(own_code(cell) >= 0 for cell in cells)


def _whole_numbers(
    data: bytes, layout: Layout, rows: Sequence[Record], shape: Shape
) -> Ints | None:
    width = len(layout.arguments)
    if not rows or len(rows[0].cells) != width or max(layout.arguments) >= width:
        return None
    if not _look_whole(layout, rows) or any(a.kind == "Double" for a in shape.predicate.arguments):
        return None
    start = 0
    for _ in range(rows[0].line - 1):
        start = data.index(b"\n", start) + 1
    columns = read_numbers(data, start, layout.dialect.separator, width)
    return columns[list(layout.arguments)] if columns is not None and layout.header else columns
