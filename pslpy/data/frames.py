"""Tables with typed, named columns: pandas, Polars and Arrow."""

import datetime
import decimal
import numbers
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from pslpy.data.staging import is_number
from pslpy.data.store import Store
from pslpy.data.tables import Column, Scan, Shape, identifier, shown
from pslpy.errors import PSLError


def typed_scan(
    store: Store,
    source: str,
    tables: Mapping[str, Any],
    shape: Shape,
    name: str,
    headings: list[str] | None = None,
) -> Scan:
    with store.cursor(tables) as cursor:
        described = cursor.execute(f"SELECT * FROM {source} LIMIT 0").description
    # pandas saves an unnamed index to Parquet and Arrow under this name.
    described = [entry for entry in described if entry[0] != "__index_level_0__"]
    columns = [Column(f"given.{identifier(entry[0])}", str(entry[1])) for entry in described]
    headings = headings or [entry[0] for entry in described]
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
    def open(self, shape: Shape, store: Store) -> Iterator[Scan]:
        from pandas import DataFrame
        from pandas.api.types import infer_dtype

        frame = self.frame
        if all(frame.index.names) and frame.shape[1] + frame.index.nlevels <= shape.widths[-1]:
            frame = frame.reset_index(allow_duplicates=True)
        headings = [str(heading) for heading in frame.columns]
        if not headings:
            frame = DataFrame(columns=shape.predicate.columns)
        frame = frame.set_axis([f"c{i}" for i in range(frame.shape[1])], axis=1)
        # DuckDB would guess the type of a column of mixed objects from a sample.
        mixed = {
            label: column.astype(object).map(spell)
            for label, column in frame.items()
            if (column.dtype == object and infer_dtype(column) != "string")
            or (
                column.dtype == "category" and infer_dtype(column.cat.categories) == "mixed-integer"
            )
        }
        tables = {"frame": frame.assign(**mixed)}
        headings = headings or list(shape.predicate.columns)
        yield typed_scan(store, "frame", tables, shape, self.name, headings)


@dataclass(frozen=True, eq=False)
class ArrowTable:
    """Anything that exports an Arrow stream. Wrapped, a Polars frame needs no pyarrow."""

    table: Any
    name: str

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__()

    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan]:
        yield typed_scan(store, "frame", {"frame": self}, shape, self.name)
