"""The embedded SQL engine, and the dictionary that turns constants into integers."""

import itertools
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb
import numpy as np

from pslpy.arrays import Ints, Texts
from pslpy.data.digits import own_code
from pslpy.data.spill import SpillFolder, spill_folder
from pslpy.data.urls import file_of, parse_url
from pslpy.errors import PSLError
from pslpy.resources import Resources
from pslpy.room import scratch_folder

if TYPE_CHECKING:
    from pslpy.data.postgres.server import Server

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Columns = Mapping[str, np.ndarray]

# A whole number below 2**31 in its plain spelling is its own code; this is SQL for that code,
# or NULL. Any other constant has a negative code, in the table constants(code, text).
OWN_CODE = (
    "CASE WHEN try_cast({0} AS INTEGER) >= 0 AND try_cast({0} AS INTEGER)::VARCHAR = {0}"
    " THEN try_cast({0} AS INTEGER) END"
)

_SETTINGS: dict[str, Any] = {
    # One thread a query keeps row order, and so every sum, repeatable. Queries run side by side.
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}
_FEW_CONSTANTS = 50_000
_ENGINE_SHARE = 0.25  # of the memory; DuckDB writes what it needs beyond that to disk
_JOB_BYTES = 400e6  # of the memory, for each job that runs at once


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    """A new database in memory, which downloads nothing and writes nowhere."""
    return duckdb.connect(config=_SETTINGS | settings)


def scratch_name() -> str:
    return f"scratch_{os.urandom(8).hex()}"


def literal(text: str) -> str:
    """`text` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def reason_of(error: Exception) -> str:
    """In one line. DuckDB wraps the system's words for a failed write in much else."""
    found = re.search(r'Could not (?:write|fsync|truncate) file .*?": ([\w /]+)', str(error))
    return found[1] if found else str(error).partition("\n")[0]


def unnest_texts(texts: Sequence[str]) -> tuple[str, list[str]]:
    """SQL for a column of `texts` (at least one), and its parameters.

    One joined string is ten times faster than a list, and an array of strings would make DuckDB
    import pandas.
    """
    whole = "".join(texts)
    try:
        whole.encode()
    except UnicodeEncodeError as error:
        shown = ascii(whole[error.start : error.end])
        raise PSLError(f"a constant holds {shown}, which is not valid Unicode") from None
    separator = next(mark for mark in map(chr, itertools.count(1)) if mark not in whole)
    return "unnest(string_split(?, ?))", [separator.join(texts), separator]


def _places(given: str | None) -> tuple[Path | None, "Server | None"]:
    """The file that keeps what is loaded, or the server that runs the joins, if a URL names one."""
    if given is None:
        return None, None
    url = parse_url(given)
    if url.drivername == "postgresql":
        from pslpy.data.postgres.server import Server

        server = Server(url)
        server.check()
        return None, server
    if url.drivername != "duckdb":
        fix = "write duckdb:///FILE or postgresql://...; to read its tables, use --data"
        raise PSLError("SQLite cannot be the store", fix=fix)
    return None if url.database == ":memory:" else file_of(url), None


class Store:
    """Runs SQL over arrays, from any thread. Codes, once given, never change."""

    def __init__(self, resources: Resources | None = None) -> None:
        self.resources = resources or Resources()
        self.threads, self.room = self.resources.threads, self.resources.room
        self.file, self.server = _places(self.resources.store)
        self._database: duckdb.DuckDBPyConnection | None = None
        self._spill: SpillFolder | None = None
        self._early: dict[str, int] = {}  # the constants, until there is a database to hold them
        self._lock, self._connecting = threading.RLock(), threading.Lock()
        self._cancels: list[Callable[[], None]] = [self.server.cancel] if self.server else []
        self.sources: set[Path] = set()  # the files and folders that were read into it

    def _connected(self) -> duckdb.DuckDBPyConnection:
        """Connecting takes longer than all the rest of a tiny run, which may never need to."""
        with self._connecting:
            if self._database is None:
                self._spill = spill_folder()
                database = connect(
                    # The grounder orders its own joins, from statistics that DuckDB does not keep.
                    disabled_optimizers="join_order,build_side_probe_side",
                    memory_limit=f"{min(_ENGINE_SHARE * self.resources.memory, 1e15):.0f}B",
                    temp_directory=f"{self._spill.path}/{scratch_name()}" if self._spill else "",
                )
                database.execute("CREATE TABLE constants (code INTEGER, text VARCHAR)")
                if self._early:
                    cells, parameters = unnest_texts(list(self._early))
                    codes = f"unnest(range(-1, {-1 - len(self._early)}, -1))"
                    database.execute(f"INSERT INTO constants SELECT {codes}, {cells}", parameters)
                self._database = database
            return self._database

    def joining(self) -> AbstractContextManager[None]:
        """Meanwhile, a server keeps the tables that joins send to it."""
        return self.server.held() if self.server else nullcontext()

    @contextmanager
    def cancelling(self, cancel: Callable[[], None]) -> Iterator[None]:
        """Meanwhile, Ctrl-C in `map` calls `cancel` to stop what its threads wait for."""
        self._cancels.append(cancel)
        try:
            yield
        finally:
            self._cancels.remove(cancel)

    @contextmanager
    def cursor(self, tables: Mapping[str, Any] = {}) -> Iterator[duckdb.DuckDBPyConnection]:
        """A private connection that sees `tables` (dicts of arrays, or frames) without a copy."""
        with self._connected().cursor() as cursor:
            cursor.execute("SET enable_progress_bar = false")
            for name, table in tables.items():
                cursor.register(name, table)
            try:
                yield cursor
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
                    raise KeyboardInterrupt from None
                raise
            except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
                if fault := self._shortage(error):
                    raise fault from None
                raise

    def _shortage(self, error: duckdb.Error) -> PSLError | None:
        text = str(error)
        if "max_temp_directory_size" in text or (self._spill and self._spill.path in text):
            return PSLError(
                "there is no room on the disk for data that do not fit in memory",
                place=scratch_folder(),
                fix="free some space, or set TMPDIR to a folder on a larger disk",
            )
        if isinstance(error, duckdb.OutOfMemoryException):
            cause = f"a query needs more than its share of {self.resources.memory / 1e9:.3g} GB"
            return PSLError(f"out of memory: {cause}", fix="raise --memory, or lower --threads")
        return None

    def fetch(
        self, sql: str, tables: Mapping[str, Any] = {}, parameters: Sequence[Any] = ()
    ) -> dict[str, Any]:
        """The columns of one query, as arrays."""
        with self.cursor(tables) as cursor:
            return cursor.execute(sql, parameters).fetchnumpy()

    def map(
        self, work: Callable[[Item], Outcome], items: Iterable[Item], job_bytes: float = 0
    ) -> list[Outcome]:
        """Do `work` on each item, on as many of this store's threads as the memory allows."""
        items = list(items)
        fitting = self.resources.memory / max(job_bytes, _JOB_BYTES)
        threads = int(min(self.threads, len(items), fitting))
        with self.joining():
            if threads < 2:
                return [work(item) for item in items]
            with ThreadPoolExecutor(threads) as pool:
                try:
                    # Once Polars is imported, Ctrl-C does not end a wait that has no time limit.
                    return list(pool.map(work, items, timeout=threading.TIMEOUT_MAX / 2))
                except KeyboardInterrupt:
                    for cancel in self._cancels:
                        cancel()
                    raise

    def encode(self, texts: Sequence[str]) -> Ints:
        """The code of each constant; new ones get new codes."""
        if not len(texts):
            return np.empty(0, np.int32)
        cells, parameters = unnest_texts(texts)
        with self._connecting:
            if self._database is None and len(texts) + len(self._early) <= _FEW_CONSTANTS:
                return self._encode_early(texts)
        table = scratch_name()
        own = OWN_CODE.format("text")
        with self.cursor() as cursor:
            cursor.execute(f"CREATE TABLE {table} AS SELECT {cells} AS text", parameters)
            try:
                found = cursor.execute(f"SELECT coalesce({own}, -1) AS code FROM {table}")
                codes = np.asarray(found.fetchnumpy()["code"], np.int32)
                if codes.min() < 0:
                    self.fill(codes, f"SELECT rowid, text FROM {table} WHERE {own} IS NULL")
            finally:
                cursor.execute(f"DROP TABLE {table}")
        return codes

    def _encode_early(self, texts: Sequence[str]) -> Ints:
        """The codes that `fill` would give."""
        early, own = self._early, {text: own_code(text) for text in set(texts)}
        for text in sorted((text for text, code in own.items() if code < 0), reverse=True):
            own[text] = early.setdefault(text, -1 - len(early))
        return np.array([own[text] for text in texts], np.int32)

    def fill(self, codes: Ints, query: str) -> None:
        """Set codes[position] for each (position, text) of `query`; no text is its own code.

        New constants are numbered in sorted order, so their codes do not depend on row order.
        """
        given = f"({query}) given(position, text)"
        with self._lock, self.cursor() as cursor:
            cursor.execute(
                "INSERT INTO constants SELECT"
                " -(SELECT count(*) FROM constants) - row_number() OVER (ORDER BY text DESC), text"
                f" FROM (SELECT DISTINCT text FROM {given}) ANTI JOIN constants USING (text)"
            )
            found = cursor.execute(
                f"SELECT position, code FROM {given} JOIN constants USING (text)"
            ).fetchnumpy()
        codes[found["position"]] = found["code"]

    def decode(self, codes: Ints) -> Texts:
        """The constants with these codes, in the same shape."""
        distinct, position = np.unique(codes, return_inverse=True)
        if self._database is None:
            early = list(self._early)
            texts = [str(code) if code >= 0 else early[-1 - code] for code in distinct.tolist()]
            return np.array(texts, object)[position].reshape(codes.shape)
        found = self.fetch(
            "SELECT coalesce(text, code::VARCHAR) AS text"
            " FROM given LEFT JOIN constants USING (code) ORDER BY code",
            {"given": {"code": distinct}},
        )
        return np.asarray(found["text"], object)[position].reshape(codes.shape)
