"""Tables with typed, named columns: pandas, Polars and Arrow."""

import datetime
import decimal
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pslpy.data.indexes import Headed, saved_index, with_index
from pslpy.data.plain import is_small, numeric_table, plain_table
from pslpy.data.staging import is_number
from pslpy.data.store import Store
from pslpy.data.tables import VALUE_HEADINGS, Coded, Column, Scan, Shape, identifier
from pslpy.errors import PSLError
from pslpy.spelling import shown


def described(store: Store, source: str, tables: Mapping[str, Any]) -> list[Headed]:
    with store.cursor(tables) as cursor:
        found = cursor.execute(f"SELECT * FROM {source} LIMIT 0").description
    return [
        Headed(name, Column(f"given.{identifier(name)}", str(kind))) for name, kind, *_ in found
    ]


def typed_scan(
    source: str, tables: Mapping[str, Any], headed: Sequence[Headed], shape: Shape, name: str
) -> Scan:
    headings, columns = [h.heading for h in headed], [h.column for h in headed]
    chosen, value = shape.pick(headings, name)
    for i in chosen:
        if columns[i].type.endswith("]") or columns[i].type.startswith(("STRUCT", "MAP")):
            cause = f"column {shown(headings[i])} holds {columns[i].type}, not text or numbers"
            raise PSLError(cause, place=name)
    arguments = [columns[i] for i in chosen]
    return Scan(
        f"{source} AS given",
        arguments,
        None if value is None else columns[value],
        place=lambda row: row_place(name, row),
        tables=tables,
        likely_numbers=all(map(is_number, arguments)),
    )


def row_place(name: str, row: int) -> str:
    return f"{name}, row {row + 1}"


def spell(cell: Any) -> str:
    """A Python value as a file would hold it; empty if it is missing or is no constant."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating):
        exact = abs(float(cell)) < (2**24 if isinstance(cell, np.float32) else 2**53)
        return "" if not exact else str(int(cell)) if cell == int(cell) else str(cell)
    if isinstance(cell, numbers.Integral | np.bool_ | decimal.Decimal | datetime.date):
        return str(cell).removesuffix(" 00:00:00") if cell == cell else ""
    return str(cell) if type(cell).__name__ == "UUID" else ""


@dataclass(frozen=True, eq=False)
class PandasFrame:
    frame: Any
    name: str

    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan | Coded]:
        from pandas import DataFrame

        frame = self.frame
        if frame.shape == (0, 0):
            frame = DataFrame(columns=shape.predicate.columns)
        headings = [str(heading) for heading in frame.columns]
        if shape.predicate.arity == len(headings) == 1 and _are_shares(frame.iloc[:, 0]):
            headings = ["value"]  # as in Series({7: 0.8}), whatever its index
        elif (coded := _plain_frame(frame, headings, shape, store, self.name)) is not None:
            yield coded
            return
        levels = ["" if name is None else str(name) for name in frame.index.names]
        labels = [f"c{i}" for i in range(len(levels) + len(headings))]
        frame = frame.set_axis(labels[len(levels) :], axis=1)
        frame = frame.reset_index(names=labels[: len(levels)])
        tables = {"frame": frame.assign(**{c: _readable(frame[c]) for c in labels})}
        columns = (column for _, column in described(store, "frame", tables))
        headed = list(map(Headed, levels + headings, columns))
        kept = with_index(headed[: len(levels)], headed[len(levels) :], shape)
        yield typed_scan("frame", tables, kept, shape, self.name)


def _plain_frame(
    frame: Any, headings: list[str], shape: Shape, store: Store, name: str
) -> Coded | None:
    """For a frame of numbered rows, if SQL would only copy it or take longer to start."""
    from pandas import RangeIndex

    numbered = isinstance(frame.index, RangeIndex) and frame.index.name is None
    if not numbered or not len(frame) or len(headings) < shape.predicate.arity:
        return None
    if len(headings) == 1 and headings[0].strip().lower() in VALUE_HEADINGS:
        return None
    chosen, value = shape.pick(headings, name)
    columns = [column for _, column in frame.items()]
    if all(isinstance(column.dtype, np.dtype) for column in columns):
        arrays = [column.to_numpy() for column in columns]
        values = None if value is None else arrays[value]
        place = partial(row_place, name)
        if coded := numeric_table([arrays[i] for i in chosen], values, shape, place):
            return coded
    if not is_small(len(frame), store):
        return None
    return _plain_lists([column.tolist() for column in columns], headings, shape, name)


def _plain_lists(columns: list[list], headings: list[str], shape: Shape, name: str) -> Coded | None:
    chosen, value = shape.pick(headings, name)
    values = None if value is None else columns[value]
    return plain_table([columns[i] for i in chosen], values, shape, partial(row_place, name))


def _are_shares(column: Any) -> bool:
    """Whether a column holds truth values, of which some are no whole numbers."""
    if column.dtype.kind != "f":
        return False
    return bool(column.dropna().between(0, 1).all() and column.between(0, 1, "neither").any())


def _readable(column: Any) -> Any:
    """The column in a type that DuckDB reads, and need not guess from a sample."""
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    categorical = column.dtype == "category"
    if column.dtype != object and not categorical and not isinstance(column.dtype, pd.PeriodDtype):
        return column
    kind = pd.api.types.infer_dtype(column.cat.categories if categorical else column)
    if kind in ("period", "interval"):
        return column.astype(object).map(str, na_action="ignore")
    if kind == "string" or (categorical and kind != "mixed-integer"):
        return column
    return column.astype(object).map(spell)


@dataclass(frozen=True, eq=False)
class ArrowTable:
    """Anything that exports an Arrow stream. Wrapped, a Polars frame needs no pyarrow."""

    table: Any
    name: str
    lists: Callable[[], dict[str, list]] | None = None  # its columns, if their names differ

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__()

    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan | Coded]:
        tables = {"frame": self}
        metadata = getattr(getattr(self.table, "schema", None), "metadata", None) or {}
        if self.lists and not metadata and is_small(len(self.table), store):
            named = self.lists()
            if plain := _plain_lists([*named.values()], [*named], shape, self.name):
                yield plain
                return
        saved = saved_index(described(store, "frame", tables), metadata.get(b"pandas"))
        yield typed_scan("frame", tables, with_index(*saved, shape), shape, self.name)
