"""The tables and views of a database, read in bulk as they all were at one moment."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import URL

from pslpy.data.databases import starts_with_row_numbers
from pslpy.data.frames import row_place
from pslpy.data.postgres.connection import (
    Connection,
    cancel,
    connect,
    connected,
    explained,
    name_of,
)
from pslpy.data.postgres.wire import array_of
from pslpy.data.staging import is_number
from pslpy.data.store import Store, scratch_name
from pslpy.data.tables import Column, Scan, Shape, Table, identifier
from pslpy.errors import PSLError
from pslpy.spelling import shown

_BATCH_ROWS = 1 << 16
_VISIBLE = """
    SELECT relname::text, relnamespace::regnamespace::text, relkind IN ('r', 'p', 'v')
    FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND pg_table_is_visible(oid)
    AND relnamespace <> 'pg_catalog'::regnamespace
"""


class _Form(NamedTuple):
    """How a type of column travels: SQL for the server, and SQL for the store to undo it."""

    kind: str = "VARCHAR"
    # No text in PostgreSQL holds a zero byte. A null is as missing as empty text.
    sent: str = "string_agg(convert_to(coalesce({}::text, ''), 'UTF8'), decode('00', 'hex'))"
    read: str = "{}"
    dtype: type | None = None


_NULL = f"({-(2**63) + 1} - 1)"
_INTEGER = _Form(
    "BIGINT",
    f"array_send(array_agg(coalesce({{}}::int8, {_NULL})))",
    f"nullif({{}}, {_NULL})",
    np.int64,
)
_FLOAT = "array_send(array_agg(coalesce({}, 'NaN')))"
_FORMS = {
    **dict.fromkeys(("smallint", "integer", "bigint"), _INTEGER),
    "real": _Form("FLOAT", _FLOAT, dtype=np.float32),
    "double precision": _Form("DOUBLE", _FLOAT, dtype=np.float64),
    "boolean": _Form("BOOLEAN", read="try_cast({} AS BOOLEAN)"),
    "timestamp without time zone": _Form("TIMESTAMP"),
}


def postgres_tables(url: URL) -> tuple[str, dict[str, Table]]:
    """The database's name, and the tables on its search path."""
    with connected(url, "list its tables") as connection:
        origin, found = name_of(connection), connection.execute(_VISIBLE).fetchall()
    snapshot = Snapshot(url)
    return origin, {
        name: PostgresTable(
            f"{origin}, table {name}", f"{schema}.{identifier(name)}", lock, snapshot
        )
        for name, schema, lock in found
    }


class Snapshot:
    """One read-only transaction, which tables take turns to use."""

    def __init__(self, url: URL) -> None:
        self._url, self._lock = url, threading.Lock()

    @contextmanager
    def of(self, tables: Sequence["PostgresTable"], store: Store) -> Iterator[None]:
        self._connection = connection = connect(self._url)
        self._cancelled = False
        with closing(connection), store.cancelling(self._cancel):
            with explained(connection, "read it"):
                connection.execute(
                    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                    " SET LOCAL datestyle = ISO; SET LOCAL jit = off"
                )
                # A reader's lock, taken early: a snapshot is no guard against TRUNCATE.
                if names := ", ".join(table.sql for table in tables if table.lockable):
                    connection.execute(f"LOCK {names} IN ACCESS SHARE MODE")
            yield

    @contextmanager
    def turn(self, place: str) -> Iterator[Connection]:
        with self._lock, explained(self._connection, "read it", place):
            if self._cancelled:
                raise KeyboardInterrupt
            with self._connection.transaction():  # a savepoint, so that a fault is this table's
                yield self._connection

    def _cancel(self) -> None:
        self._cancelled = True
        cancel(self._connection)


@dataclass(frozen=True)
class PostgresTable:
    name: str
    sql: str
    lockable: bool
    snapshot: Snapshot = field(repr=False)

    @contextmanager
    def open(self, shape: Shape, store: Store) -> Iterator[Scan]:
        with self.snapshot.turn(self.name) as connection:
            headings, types = self._describe(connection)
        # Only the types of the first row matter.
        sample = [{_INTEGER: 0, _FORMS["double precision"]: 0.0}.get(_form(t)) for t in types]
        skipped = starts_with_row_numbers(headings, [sample], shape) if headings else 0
        chosen, value = shape.pick(headings[skipped:], self.name)
        wanted = [skipped + i for i in (chosen if value is None else [*chosen, value])]
        for i in wanted:
            if types[i].endswith("]"):
                cause = f"column {shown(headings[i])} holds {types[i]}, not text or numbers"
                raise PSLError(cause, place=self.name)
        forms = {headings[i]: _form(types[i]) for i in wanted}
        columns = [Column(f.read.format(f"c{i}"), f.kind) for i, f in enumerate(forms.values())]
        texts = scratch_name()
        try:
            numbers = self._fetch(forms, store, texts)
            parts = ["numbers"] * bool(numbers) + [texts] * (len(numbers) < len(forms))
            yield Scan(
                " POSITIONAL JOIN ".join(parts),
                columns[: len(chosen)],
                None if value is None else columns[-1],
                partial(row_place, self.name),
                {"numbers": numbers} if numbers else {},
                likely_numbers=all(map(is_number, columns[: len(chosen)])),
            )
        finally:
            store.fetch(f"DROP TABLE IF EXISTS {texts}")

    def _describe(self, connection: Connection) -> tuple[list[str], list[str]]:
        columns = connection.execute(f"SELECT * FROM {self.sql} LIMIT 0").description or []
        query = "SELECT format_type(kind, NULL) FROM unnest(%s::oid[]) AS kind"
        types = connection.execute(query, [[column.type_code for column in columns]])
        return [column.name for column in columns], [name for (name,) in types]

    def _fetch(self, forms: dict[str, _Form], store: Store, texts: str) -> dict[str, np.ndarray]:
        """The columns of numbers. Those of text go to the store's table `texts`."""
        labelled = {f"c{i}": form for i, form in enumerate(forms.values())}
        numbers = {c: [array_of(None, form.dtype)] for c, form in labelled.items() if form.dtype}
        textual = [c for c in labelled if c not in numbers]
        cells = ", ".join(f"{identifier(name)} AS c{i}" for i, name in enumerate(forms))
        query = (
            f"SELECT {', '.join(form.sent.format(c) for c, form in labelled.items())} FROM"
            f" (SELECT {cells}, (row_number() OVER () - 1) / {_BATCH_ROWS} AS batch"
            f" FROM {self.sql}) AS numbered GROUP BY batch ORDER BY batch"
        )
        split = ", ".join(["unnest(string_split(?, chr(0)))"] * len(textual))
        if textual:
            store.fetch(f"CREATE TABLE {texts} ({', '.join(f'{c} VARCHAR' for c in textual)})")
        with (
            self.snapshot.turn(self.name) as connection,
            closing(connection.cursor(binary=True).stream(query)) as batches,  # type: ignore[type-var]
        ):
            for batch in batches:
                sent: dict[str, Any] = dict(zip(labelled, batch, strict=True))
                for c, pieces in numbers.items():
                    pieces.append(array_of(sent[c], pieces[0].dtype.type))
                if textual:
                    joined = [sent[c].decode() for c in textual]
                    store.fetch(f"INSERT INTO {texts} SELECT {split}", parameters=joined)
        return {c: np.concatenate(numbers.pop(c)) for c in list(numbers)}


def _form(type_name: str) -> _Form:
    return _FORMS.get(type_name, _Form())
