"""Sessions that hold integer tables and join them.

The tables are temporary, so they lie in a schema that no other session sees, and the server
removes them when the connection ends, however it ends.
"""

import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count

import numpy as np
from sqlalchemy import URL

from pslpy.arrays import Ints, Longs
from pslpy.data.postgres.connection import cancel, closed_on_error, connect, connected, explained
from pslpy.data.postgres.wire import array_of, copy_data

_MOST_SESSIONS = 4  # each holds its own copy of the tables that it joins
_SETTINGS = {
    # The grounder orders its own joins, and they have no indexes to loop over.
    "join_collapse_limit": "1",
    "enable_nestloop": "off",
    "enable_mergejoin": "off",
    "cpu_operator_cost": "0",  # without statistics, it would fear long chains in each hash table
    "jit": "off",
    "work_mem": "'128MB'",
    "temp_buffers": "'64MB'",
    "synchronous_commit": "off",
    "search_path": "pg_temp",
}


class Session:
    def __init__(self, url: URL) -> None:
        self.connection = connect(url)
        self._tables: dict[str, weakref.ref[object]] = {}
        self._numbers = count()
        with closed_on_error(self.connection), explained(self.connection, "set up a session"):
            self.connection.execute("; ".join(f"SET {k} = {v}" for k, v in _SETTINGS.items()))

    def table(self, owner: object, columns: Mapping[str, Ints]) -> str:
        """The name of a table of `columns` and the row number `n`, sent once for each `owner`."""
        for name, known in list(self._tables.items()):
            if known() is owner:
                return name
            if known() is None:
                self.connection.execute(f"DROP TABLE {name}")
                del self._tables[name]
        name, size = f"pg_temp.atoms{next(self._numbers)}", len(next(iter(columns.values())))
        columns = {"n": np.arange(size, dtype=np.int32), **columns}
        declared = ", ".join(f"{column} int NOT NULL" for column in columns)
        self.connection.execute(f"CREATE TEMPORARY TABLE {name} ({declared})")
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT binary)") as copy:
            for piece in copy_data(list(columns.values())):
                copy.write(piece)
        self._tables[name] = weakref.ref(owner)
        return name

    def index(self, name: str) -> None:
        """Let a few consecutive rows be found without reading them all."""
        index = f"{name.partition('.')[2]}_rows"
        self.connection.execute(f"CREATE INDEX IF NOT EXISTS {index} ON {name} USING brin (n)")

    def fetch(self, query: str, columns: list[str]) -> list[Longs]:
        """Expressions of type bigint over the rows of `query`."""
        arrays = ", ".join(f"array_send(array_agg({column}))" for column in columns)
        found = self.connection.execute(f"SELECT {arrays} FROM ({query}) AS found", binary=True)
        return [array_of(sent, np.int64) for sent in found.fetchall()[0]]


class Server:
    """Lends sessions to threads. Between spells of work it has no connection open."""

    def __init__(self, url: URL) -> None:
        self._url = url
        self._lock, self._seats = threading.Lock(), threading.Semaphore(_MOST_SESSIONS)
        self._idle: list[Session] = []
        self._busy: set[Session] = set()
        self._holders = 0

    def check(self) -> None:
        with connected(self._url, "serve as the store") as connection:
            connection.execute("BEGIN; CREATE TEMPORARY TABLE trial (); ROLLBACK")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Meanwhile, sessions stay open and keep their tables."""
        with self._lock:
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                while self._idle and not self._holders:
                    self._idle.pop().connection.close()

    @contextmanager
    def session(self) -> Iterator[Session]:
        with self.held(), self._seats:
            with self._lock:
                idle = self._idle.pop() if self._idle else None
            session = idle or Session(self._url)
            with self._lock:
                self._busy.add(session)
            try:
                connection = session.connection
                with closed_on_error(connection), explained(connection, "run a join"):
                    yield session
            finally:
                with self._lock:
                    self._busy.remove(session)
                    self._idle += [session] * (not session.connection.closed)

    def cancel(self) -> None:
        with self._lock:
            busy = list(self._busy)
        for session in busy:
            cancel(session.connection)
