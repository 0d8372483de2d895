"""Python objects as tables: lists of rows, sparse matrices and graphs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pslpy.data.files import file_table
from pslpy.data.frames import ArrowTable, PandasFrame, row_place, spell
from pslpy.data.plain import is_small, numeric_table, plain_table
from pslpy.data.store import Store, unnest_texts
from pslpy.data.tables import FAULTS_SHOWN, Coded, Column, Scan, Shape, Table
from pslpy.errors import PSLError, raise_any, warn
from pslpy.spelling import counted, shown


def as_table(given: Any, name: str) -> Table:
    """Tell the kinds of table apart without importing the libraries that make them."""
    library = {kind.__module__.partition(".")[0] for kind in type(given).__mro__}
    if isinstance(given, str | os.PathLike):
        return file_table(Path(given))
    if "networkx" in library and hasattr(given, "is_directed"):
        return Graph(given, name)
    if "scipy" in library and hasattr(given, "tocoo"):
        return Matrix(given, name)
    if "pandas" in library:
        return PandasFrame(given.to_frame() if hasattr(given, "to_frame") else given, name)
    if "polars" in library:
        given = given.to_frame() if hasattr(given, "to_frame") else given
        given = given.collect() if hasattr(given, "collect") else given
        return ArrowTable(given, name, partial(given.to_dict, as_series=False))
    if "pyarrow" in library and hasattr(given, "read_all"):
        return ArrowTable(given.read_all(), name)
    if "pyarrow" in library and hasattr(given, "to_pylist") and not hasattr(given, "schema"):
        return RowList(given.to_pylist(), name)
    if "pyarrow" in library and hasattr(given, "to_pydict"):
        distinct = len(set(given.column_names)) == given.num_columns
        return ArrowTable(given, name, given.to_pydict if distinct else None)
    if hasattr(given, "__arrow_c_stream__"):
        return ArrowTable(given, name)
    if type(given) is np.ndarray and given.ndim == 2 and given.dtype.kind in "iu":
        return WholeNumbers(given, name)
    if isinstance(given, np.ndarray) and given.ndim:
        return RowList(given.tolist(), name)
    if isinstance(given, Iterable) and not isinstance(given, dict | bytes | np.ndarray):
        return RowList(list(given), name)
    raise PSLError(
        f"a {type(given).__name__} is not a table",
        place=name,
        fix="give a frame, a list of rows, a path, a sparse matrix or a graph",
    )


def column_table(
    store: Store,
    shape: Shape,
    arguments: Sequence[Sequence[Any]],
    values: Sequence[Any] | None,
    place: Callable[[int], str],
    empty_constants: bool = False,
) -> Scan | Coded:
    """Columns of Python values, opened."""
    if is_small(len(arguments[0]), store) and (
        plain := plain_table(arguments, values, shape, place)
    ):
        return plain
    return column_scan(arguments, values, place, empty_constants)


def column_scan(
    arguments: Sequence[Sequence[Any]],
    values: Sequence[Any] | None,
    place: Callable[[int], str],
    empty_constants: bool = False,
) -> Scan:
    """A scan of columns of Python values."""
    columns = [*arguments] if values is None else [*arguments, values]
    numbers, cells, parameters, found = {}, [], [], []
    for i, column in enumerate(columns):
        kinds, is_value = set(map(type, column)), i == len(arguments)
        plain = {int, float} if is_value else {int}
        if kinds <= plain and max(map(abs, column), default=0) < 2**63:
            numbers[f"c{i}"] = np.array(column, np.float64 if is_value else np.int64)
            found.append(Column(f"c{i}", "DOUBLE" if is_value else "BIGINT"))
            continue
        texts = column if kinds == {str} else _spell_all(column, place, is_value)
        sql, joined = unnest_texts(texts)
        cells.append(f"{sql} AS c{i}")
        parameters += joined
        found.append(Column(f"c{i}"))
    parts = [f"(SELECT {', '.join(cells)})"] * bool(cells) + ["numbers"] * bool(numbers)
    return Scan(
        " POSITIONAL JOIN ".join(parts),
        found[: len(arguments)],
        None if values is None else found[-1],
        place,
        {"numbers": numbers} if numbers else {},
        parameters,
        likely_numbers=all(spell(column[0]).isdigit() for column in arguments if column),
        empty_constants=empty_constants,
    )


def _spell_all(column: Sequence[Any], place: Callable[[int], str], value: bool) -> list[str]:
    texts = list(map(spell, column))
    for row, cell in enumerate(column) if "" in texts else ():
        if texts[row] or cell is None or isinstance(cell, str):
            continue
        if value:
            texts[row] = str(cell)
        elif not (isinstance(cell, float) and np.isnan(cell)):
            cause = f"{shown(cell)} cannot be a constant"
            raise PSLError(cause, place=place(row), fix="use text or integers")
    return texts


@dataclass(frozen=True, eq=False)
class RowList:
    rows: Sequence[Any]
    name: str
    place: Callable[[int], str] | None = None
    empty_constants: bool = False

    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan | Coded]:
        place = self.place or partial(row_place, self.name)
        rows, arity = self.rows, shape.predicate.arity
        if rows and all(isinstance(row, Mapping) for row in rows):
            headings = list(dict.fromkeys(key for row in rows for key in row))
            chosen, value = shape.pick(list(map(str, headings)), self.name)
            keys = [headings[i] for i in (chosen if value is None else [*chosen, value])]
            rows, arity = [[row.get(key) for key in keys] for row in rows], len(chosen)
        else:
            if not set(map(type, rows)) <= {tuple, list}:
                rows = [row if _is_row(row) else (row,) for row in rows]
            if rows and len(rows[0]) == shape.widths[0] < arity:
                arity -= 1
            allowed = {arity} if arity < shape.predicate.arity else {arity, arity + 1}
            if not set(map(len, rows)) <= allowed:
                wrong = (i for i, row in enumerate(rows) if len(row) not in allowed)
                raise_any(
                    shape.wrong_length(len(rows[i]), place(i)) for i in islice(wrong, FAULTS_SHOWN)
                )
        valued = max(map(len, rows), default=0) > arity
        yield column_table(
            store,
            shape,
            [[row[i] for row in rows] for i in range(arity)],
            [row[arity] if len(row) > arity else shape.default for row in rows] if valued else None,
            place,
            self.empty_constants,
        )


@dataclass(frozen=True, eq=False)
class WholeNumbers:
    rows: np.ndarray
    name: str

    def open(self, shape: Shape, store: Store) -> AbstractContextManager[Scan | Coded]:
        columns, place = list(self.rows.T), partial(row_place, self.name)
        if len(columns) == shape.predicate.arity and (
            coded := numeric_table(columns, None, shape, place)
        ):
            return nullcontext(coded)
        return RowList(self.rows.tolist(), self.name).open(shape, store)


def _is_row(row: object) -> bool:
    return isinstance(row, Sequence | np.ndarray) and not isinstance(row, str | bytes)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Each stored entry is an atom, whose constants are its indices."""

    matrix: Any
    name: str

    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan | Coded]:
        entries = self.matrix.tocoo(copy=True)
        if shape.predicate.arity == 1 and entries.ndim == 2 and 1 in entries.shape:
            from scipy.sparse import coo_array

            entries = coo_array(entries).reshape(-1)  # a sparse matrix cannot have one dimension
        if entries.ndim != shape.predicate.arity:
            raise _wrong_arity(shape, f"has {counted(entries.ndim, 'dimension')}", self.name)
        if entries.dtype.kind not in "biuf":
            raise PSLError(f"its entries are {entries.dtype}, not real numbers", place=self.name)
        if not getattr(self.matrix, "has_canonical_format", False):
            entries.sum_duplicates()
        indices = entries.coords
        columns = {f"c{i}": np.ascontiguousarray(index) for i, index in enumerate(indices)}
        valued = shape.partition != "targets" and bool((entries.data != 1).any())

        def place(row: int) -> str:
            return f"{self.name}, entry {[int(index[row]) for index in indices]}"

        if coded := numeric_table(indices, entries.data if valued else None, shape, place):
            yield coded
            return
        yield Scan(
            "matrix",
            [Column(label, "BIGINT") for label in columns],
            Column("entry", "DOUBLE") if valued else None,
            place,
            tables={"matrix": columns | {"entry": entries.data.astype(np.float64)}},
            likely_numbers=True,
        )


@dataclass(frozen=True, eq=False)
class Graph:
    """Each edge is an atom; an undirected edge is two."""

    graph: Any
    name: str

    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan | Coded]:
        if shape.predicate.arity != 2:
            raise _wrong_arity(shape, "lists pairs of nodes", self.name)
        edges = list(self.graph.edges(data=True))
        starts, ends = [edge[0] for edge in edges], [edge[1] for edge in edges]
        values = None if shape.partition == "targets" else self._values([e[2] for e in edges])
        if not self.graph.is_directed():
            starts, ends, values = starts + ends, ends + starts, values and values * 2
        yield column_table(
            store,
            shape,
            [starts, ends],
            values,
            lambda row: f"{self.name}, edge ({shown(starts[row])}, {shown(ends[row])})",
        )

    def _values(self, attributes: Sequence[Mapping[str, Any]]) -> list[Any] | None:
        key = next((k for k in ("value", "weight") if any(k in a for a in attributes)), None)
        if key is None:
            return None
        values = [edge.get(key, 1) for edge in attributes]
        counts = all(isinstance(v, int | np.integer) and v >= 1 for v in values)
        if key == "weight" and counts and max(values) > 1:
            warn(
                f"{self.name}: the edge weights are counts (up to {max(values)}), not truth values,"
                " so every edge is taken as 1; give edges a `value` in [0, 1] to change that"
            )
            return None
        return values


def _wrong_arity(shape: Shape, fact: str, name: str) -> PSLError:
    predicate = shape.predicate
    cause = f"this {fact}, but {predicate.name} takes {counted(predicate.arity, 'argument')}"
    return PSLError(cause, place=name)
