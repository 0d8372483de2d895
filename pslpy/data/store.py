"""The embedded SQL engine, and the dictionary that turns constants into integers."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import duckdb
import numpy as np

from pslpy.arrays import Ints, Texts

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
    # The grounder orders its own joins, from statistics that DuckDB does not keep.
    "disabled_optimizers": "join_order,build_side_probe_side",
}


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Store:
    """Runs SQL over arrays, from any thread. Codes, once given, never change."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or available_threads()
        self._database = duckdb.connect(config=_SETTINGS)
        self._database.execute("CREATE TABLE constants (code INTEGER, text VARCHAR)")
        self._lock = threading.RLock()

    @contextmanager
    def cursor(self, tables: Mapping[str, Any] = {}) -> Iterator[duckdb.DuckDBPyConnection]:
        """A private connection that sees `tables` (dicts of arrays, or frames) without a copy."""
        with self._database.cursor() as cursor:
            cursor.execute("SET enable_progress_bar = false")
            for name, table in tables.items():
                cursor.register(name, table)
            yield cursor

    def fetch(
        self, sql: str, tables: Mapping[str, Any] = {}, parameters: Sequence[Any] = ()
    ) -> dict[str, Any]:
        """The columns of one query, as arrays."""
        with self.cursor(tables) as cursor:
            return cursor.execute(sql, parameters).fetchnumpy()

    def map(self, work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
        """Do `work` on each item, on this store's threads."""
        items = list(items)
        if self.threads == 1 or len(items) < 2:
            return [work(item) for item in items]
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, items))

    def encode(self, texts: Sequence[str]) -> Ints:
        """The code of each constant; new ones get new codes."""
        if not len(texts):
            return np.empty(0, np.int32)
        given = {"given": {"text": np.array(texts, object), "position": np.arange(len(texts))}}
        own = OWN_CODE.format("given.text")
        with self._lock, self.cursor(given) as cursor:
            cursor.execute(
                "INSERT INTO constants SELECT"
                " -(SELECT count(*) FROM constants) - row_number() OVER (ORDER BY text DESC), text"
                f" FROM (SELECT text::VARCHAR AS text FROM given WHERE {own} IS NULL"
                " EXCEPT SELECT text FROM constants)"
            )
            found = cursor.execute(
                f"SELECT coalesce({own}, code) AS code"
                " FROM given LEFT JOIN constants USING (text) ORDER BY position"
            )
            return np.asarray(found.fetchnumpy()["code"], np.int32)

    def decode(self, codes: Ints) -> Texts:
        """The constants with these codes, in the same shape."""
        distinct, position = np.unique(codes, return_inverse=True)
        found = self.fetch(
            "SELECT coalesce(text, code::VARCHAR) AS text"
            " FROM given LEFT JOIN constants USING (code) ORDER BY code",
            {"given": {"code": distinct}},
        )
        return np.asarray(found["text"], object)[position].reshape(codes.shape)
