"""Tables and views of a database, which is only ever read."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path

import duckdb

from pslpy.data.frames import ArrowTable, row_place
from pslpy.data.objects import column_scan
from pslpy.data.staging import unreadable
from pslpy.data.store import Store, connect, literal
from pslpy.data.tables import VALUE_HEADINGS, Coded, Scan, Shape, Table, identifier
from pslpy.data.urls import file_of, parse_url
from pslpy.errors import PSLError


def database_tables(given: object) -> tuple[str, dict[str, Table]]:
    """The name of the database behind a SQLAlchemy URL, and its tables by name."""
    url = parse_url(given)
    if url.drivername == "postgresql":
        from pslpy.data.postgres.source import postgres_tables

        return postgres_tables(url)
    path = file_of(url)
    if not os.path.isfile(path):
        fix = "write three slashes before a relative path, and four before an absolute one"
        raise PSLError("there is no such database file", place=str(path), fix=fix)
    if url.drivername == "sqlite":
        with _sqlite(path) as sqlite:
            query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
            return str(path), {name: SQLiteTable(path, name) for (name,) in sqlite.execute(query)}
    with _duckdb(path) as duck:
        names = duck.execute("SHOW TABLES").fetchall()
        return str(path), {name: DuckDBTable(path, name) for (name,) in names}


@contextmanager
def _sqlite(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise unreadable(str(path), error) from None


@contextmanager
def _duckdb(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with connect() as database:
            name = literal(str(path.absolute()))
            database.execute(f"ATTACH {name} AS source (TYPE duckdb, READ_ONLY); USE source")
            yield database
    except duckdb.Error as error:
        fault = unreadable(str(path), error)
        if "conflict" in str(error).lower():
            fault.fix = "close the connection that has it open; DuckDB shares a file only to read"
        raise fault from None


@dataclass(frozen=True)
class _Stored:
    path: Path
    table: str

    @property
    def name(self) -> str:
        return f"{self.path}, table {self.table}"

    @property
    def query(self) -> str:
        return f"SELECT * FROM {identifier(self.table)}"


class SQLiteTable(_Stored):
    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan]:
        # A query left unfinished would keep the user's database locked.
        with _sqlite(self.path) as database, closing(database.execute(self.query)) as found:
            headings, rows = [entry[0] for entry in found.description], found.fetchall()
        if starts_with_row_numbers(headings, rows, shape):
            headings, rows = headings[1:], list(map(itemgetter(slice(1, None)), rows))
        chosen, value = shape.pick(headings, self.name)
        yield column_scan(
            [list(map(itemgetter(i), rows)) for i in chosen],
            None if value is None else list(map(itemgetter(value), rows)),
            partial(row_place, self.name),
        )


def starts_with_row_numbers(
    headings: Sequence[str], rows: Sequence[Sequence[object]], shape: Shape
) -> bool:
    """Whether pandas' `to_sql` has added its index to a table of arguments alone."""
    if not rows or headings[0] != "index" or len(headings) != shape.widths[-1]:
        return False
    valued = headings[-1].lower() in VALUE_HEADINGS or isinstance(rows[0][-1], float)
    return isinstance(rows[0][0], int) and not valued and "index" not in shape.declared


class DuckDBTable(_Stored):
    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan | Coded]:
        with (
            _duckdb(self.path) as database,
            ArrowTable(database.sql(self.query), self.name).open(shape, store) as scan,
        ):
            yield scan
