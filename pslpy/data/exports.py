"""Inferred atoms to tables of a database: all of them in one transaction, or none.

A table that pslpy makes carries a comment, and only a table whose comment fits it is replaced.
"""

import hashlib
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from pslpy.arrays import Ints
from pslpy.data.output import Atoms, check_folder, first_holding, spare_data, write_file
from pslpy.data.persistent import HEADER
from pslpy.data.store import Store, connect, literal, reason_of
from pslpy.data.tables import identifier
from pslpy.data.urls import RESULT_ENDING, file_of, parse_url
from pslpy.errors import PSLError
from pslpy.room import scratch_folder
from pslpy.spelling import shown

_LONGEST_NAME = 63  # bytes; PostgreSQL would cut a longer one short
_WRITERS_LOCK = 0x70736C7079  # any number that all runs agree on
_LOCK_PATIENCE = "60s"


class _Database:
    """An open transaction, in standard SQL."""

    def __init__(self, connection: Any, name: str, schema: str) -> None:
        self.connection, self.name, self.schema = connection, name, schema

    def quoted(self, table: str) -> str:
        return f"{identifier(self.schema)}.{identifier(table)}"

    def comment(self, table: str) -> str | None:
        """None if nothing has this name."""
        raise NotImplementedError

    def fill(self, table: str, store: Store, atoms: Atoms) -> None:
        raise NotImplementedError

    def columns(self, table: str) -> list[str]:
        found = self.connection.execute(f"SELECT * FROM {self.quoted(table)} LIMIT 0")
        return [column[0] for column in found.description]

    def create(self, table: str, declared: str, comment: str) -> None:
        self.connection.execute(f"CREATE TABLE {self.quoted(table)} ({declared})")
        self.connection.execute(f"COMMENT ON TABLE {self.quoted(table)} IS {literal(comment)}")

    def delete(self, table: str, condition: str = "1 = 1") -> None:
        """TRUNCATE would wait for every open transaction that has read the table."""
        self.connection.execute(f"DELETE FROM {self.quoted(table)} WHERE {condition}")

    def _one(self, query: str, *parameters: str) -> Any:
        return next((row[0] for row in self.connection.execute(query, parameters).fetchall()), None)


class _Postgres(_Database):
    def comment(self, table: str) -> str | None:
        query = "SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class"
        return self._one(f"{query} WHERE oid = to_regclass(%s)", self.quoted(table))

    def fill(self, table: str, store: Store, atoms: Atoms) -> None:
        statement = f"COPY {self.quoted(table)} FROM STDIN (FORMAT csv)"
        with (
            _as_file(store, atoms, "csv") as path,
            open(path, "rb") as file,
            self.connection.cursor().copy(statement) as copy,
        ):
            while piece := file.read(1 << 20):
                copy.write(piece)


class _DuckDB(_Database):
    def comment(self, table: str) -> str | None:
        return self._one(
            "SELECT coalesce(table_comment, '') FROM information_schema.tables"
            " WHERE table_catalog = 'own' AND table_schema = 'main' AND lower(table_name) = ?",
            table,
        )

    def fill(self, table: str, store: Store, atoms: Atoms) -> None:
        with _as_file(store, atoms, "parquet") as path:
            source = f"read_parquet({literal(str(path))}, hive_partitioning = false)"
            self.connection.execute(f"INSERT INTO {self.quoted(table)} FROM {source}")


class _SQLite(_Database):
    """It has no comments on tables, but keeps the text that made each."""

    def comment(self, table: str) -> str | None:
        return self._one("SELECT sql FROM sqlite_master WHERE lower(name) = ?", table)

    def create(self, table: str, declared: str, comment: str) -> None:
        self.connection.execute(f"CREATE TABLE {self.quoted(table)} (/* {comment} */ {declared})")

    def fill(self, table: str, store: Store, atoms: Atoms) -> None:
        _, arguments, values = atoms
        rows = zip(*store.decode(arguments), np.asarray(values, float).tolist(), strict=True)
        marks = ", ".join("?" * (len(arguments) + 1))
        self.connection.executemany(f"INSERT INTO {self.quoted(table)} VALUES ({marks})", rows)


def write_tables(store: Store, url: Any, tables: Mapping[str, Atoms]) -> list[str]:
    """Write a table for each predicate, and return their names."""
    with _transaction(store, parse_url(url)) as database:
        for key, atoms in tables.items():
            table, columns = _layout(key, atoms[0])
            _provide(database, table, columns)
            database.delete(table)
            database.fill(table, store, atoms)
        database.connection.execute("COMMIT")
    return [_layout(key, atoms[0])[0] for key, atoms in tables.items()]


def check_tables(store: Store, url: Any, tables: Mapping[str, tuple[Sequence[str], Ints]]) -> None:
    """Refuse now what `write_tables` would refuse after the solve. Nothing is changed."""
    layouts = [_layout(key, headings) for key, (headings, _) in tables.items()]
    url, arguments = parse_url(url), [codes for _, codes in tables.values()]
    if url.drivername == "postgresql" and (text := first_holding(store, arguments, "\0")):
        cause = f"the constant {shown(text)} holds a zero byte, which text in PostgreSQL cannot"
        raise PSLError(cause, fix="write to a folder")
    if url.drivername != "postgresql" and not _writable_file(store, url).exists():
        return
    with _transaction(store, url) as database:
        for table, columns in layouts:
            _provide(database, table, columns)
            database.delete(table, "1 = 0")  # needs the same right


def _layout(key: str, headings: Sequence[str]) -> tuple[str, list[str]]:
    """The names of a table and its columns, in lower case so that queries need no quotes."""
    table, columns = key.lower() + RESULT_ENDING, [*map(str.lower, headings), "value"]
    if long := [name for name in (table, *columns) if len(name.encode()) > _LONGEST_NAME]:
        cause = f"{long[0]} is too long a name for a table or column: the limit is {_LONGEST_NAME}"
        raise PSLError(cause, fix="shorten it in the model, or write to a folder")
    if len(set(columns)) < len(columns):
        columns[:-1] = (f"arg{i}" for i in range(len(headings)))
    return table, columns


def _signature(table: str, columns: list[str]) -> str:
    """It fits no copy of the table, and not the table once the user has added a column."""
    digest = hashlib.sha256("\0".join([table, *columns]).encode()).hexdigest()[:12]
    return f"Inferred by pslpy, which replaces these rows on each run ({digest})"


def _own_columns(database: _Database, table: str) -> list[str]:
    """The columns of a table that pslpy wrote, or none if the name is free."""
    if (comment := database.comment(table)) is None:
        return []
    if "pslpy" in comment and _signature(table, columns := database.columns(table)) in comment:
        return columns
    raise PSLError(
        f"there is already a table {table}, which pslpy did not write or which was altered since",
        place=database.name,
        fix="rename it, or write to another database or schema",
    )


def _provide(database: _Database, table: str, columns: list[str]) -> None:
    """An earlier table stays if it fits, and with it the user's views, grants and indexes."""
    if (old := _own_columns(database, table)) == columns:
        return
    if old:
        database.connection.execute(f"DROP TABLE {database.quoted(table)}")
    declared = [f"{identifier(column)} TEXT NOT NULL" for column in columns[:-1]]
    declared.append("value DOUBLE PRECISION NOT NULL")
    database.create(table, ", ".join(declared), _signature(table, columns))


def _transaction(store: Store, url: Any) -> AbstractContextManager[_Database]:
    """Unless it is committed, it ends with its connection."""
    if url.drivername == "postgresql":
        return _in_server(url)
    return _in_file(_writable_file(store, url), url.drivername)


def _writable_file(store: Store, url: Any) -> Path:
    path = file_of(url)
    check_folder(path.parent)
    spare_data(store, path)
    return path


@contextmanager
def _in_server(url: Any) -> Iterator[_Database]:
    from pslpy.data.postgres.connection import connected, name_of

    with connected(url, "write the results") as connection:
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        query = f"SELECT current_schema(), pg_advisory_xact_lock({_WRITERS_LOCK})"
        schema, _ = connection.execute(query).fetchall()[0]
        # Another run's turn ends, but a transaction that the user has left open may not.
        connection.execute(f"SET LOCAL lock_timeout = '{_LOCK_PATIENCE}'")
        yield _Postgres(connection, name_of(connection), schema or "public")


@contextmanager
def _in_file(path: Path, kind: str) -> Iterator[_Database]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "sqlite":
            with closing(sqlite3.connect(path.absolute(), isolation_level=None)) as sqlite:
                sqlite.execute("BEGIN IMMEDIATE")
                try:
                    yield _SQLite(sqlite, str(path), "main")
                except sqlite3.Error:
                    # After a full disk, only the next read undoes the write and frees its space.
                    with suppress(sqlite3.Error):
                        sqlite.execute("SELECT count(*) FROM sqlite_master").fetchall()
                    raise
            return
        with connect() as duck:
            duck.execute(f"ATTACH {literal(str(path.absolute()))} AS own (TYPE duckdb); USE own")
            database = _DuckDB(duck.begin(), str(path), "main")
            if database.comment(HEADER) is not None:
                raise PSLError("this is a store", place=str(path), fix="write to another file")
            yield database
    except (sqlite3.Error, duckdb.Error, OSError) as error:
        raise PSLError(f"cannot write the results: {reason_of(error)}", place=str(path)) from None


@contextmanager
def _as_file(store: Store, atoms: Atoms, format: str) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="pslpy-", dir=scratch_folder()) as folder:
            write_file(store, path := Path(folder, "atoms"), atoms, format)
            yield path
    except (duckdb.IOException, OSError) as error:
        cause = f"cannot write a temporary file: {reason_of(error)}"
        raise PSLError(cause, place=scratch_folder()) from None
