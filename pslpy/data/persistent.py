"""The persistent store: files as they were read, kept in a DuckDB file.

A file is known by a digest of its bytes and of how it is to be read. Checks between rows and tables
are not kept, but made anew. The store is replaced whole and never changed in place, so any number
of runs may share it, and none can leave it half written.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from pslpy.arrays import Ints
from pslpy.atomic import replacing
from pslpy.data.files import ParquetFile, TextFile
from pslpy.data.staging import Staged, encode, stage
from pslpy.data.store import Store, literal, reason_of, scratch_name
from pslpy.data.tables import Shape, Table
from pslpy.errors import PSLError, noting_warnings, warn

FORMAT = 1
HEADER = "pslpy_store"  # one row: the format, and a list of entries in JSON
_OTHER_FILE = "name a new file for the store"
_OBJECTS = " UNION ALL ".join(
    f"SELECT schema_name || '.' || {kind}_name FROM duckdb_{kind}s()"
    " WHERE database_name = $1" + " AND NOT internal" * (kind != "sequence")
    for kind in ("table", "view", "type", "sequence", "function")
)


class _Entry(NamedTuple):
    """Entry number N has the tables rowsN(a0, a1, ..., value) and textsN(code, text)."""

    path: str
    slot: str
    digest: str
    valued: bool
    unsure_start: bool
    warnings: list[str]


class _Restored(NamedTuple):
    table: Staged
    old_codes: Ints
    texts: Staged  # one column, which gets the new codes


class Keeper:
    """Stages tables, from the store where their files are unchanged."""

    def __init__(self, store: Store, path: Path, alias: str, entries: list[_Entry]) -> None:
        self._store, self._path, self._alias, self._entries = store, path, alias, entries
        self._restored: list[_Restored] = []
        self._fresh: dict[tuple[str, str], tuple[_Entry, Staged]] = {}

    def stage(self, table: Table, shape: Shape) -> Staged:
        if not isinstance(table, TextFile | ParquetFile) or not (digest := digest_of(table, shape)):
            return stage(self._store, table, shape)
        key = str(table.path.absolute()), f"{shape.predicate.key} {shape.partition}"
        for number, entry in enumerate(self._entries):
            if entry[:3] == (*key, digest):
                with _explained(self._path, "read"):
                    return self._restore(number, _placer(table, shape))
        with noting_warnings() as warnings:
            staged = stage(self._store, table, shape)
        if digest_of(table, shape) == digest:  # or else it changed while it was read
            entry = _Entry(*key, digest, staged.valued, staged.unsure_start, warnings)
            self._fresh[key] = entry, staged
        return staged

    def encode(self, tables: Sequence[Staged]) -> None:
        """Give all text the codes that it would have without a store, and keep what is new."""
        restored = [part.table for part in self._restored]
        read = [table for table in tables if table not in restored]
        encode(self._store, read + [part.texts for part in self._restored])
        for table, old_codes, texts in self._restored:
            new_codes = np.zeros(1 - old_codes.min(), np.int32)
            new_codes[-old_codes] = texts.codes[0]
            for column in table.codes:
                textual = column < 0
                column[textual] = new_codes[-column[textual]]
        if self._fresh or not self._path.exists():
            with _explained(self._path, "write"), replacing([self._path]) as (draft,):
                try:
                    self._write(draft)
                finally:
                    Path(f"{draft}.wal").unlink(missing_ok=True)  # a failed checkpoint leaves it

    def _restore(self, number: int, place: Callable[[int], str]) -> Staged:
        entry, store = self._entries[number], self._store
        for message in entry.warnings:
            warn(message)
        *columns, values = store.fetch(f"FROM {self._alias}.rows{number}").values()
        texts = f"{self._alias}.texts{number}"
        old_codes = store.fetch(f"SELECT code FROM {texts}")["code"]
        waiting = scratch_name() if len(old_codes) else None
        codes = np.array(columns, np.int32)
        table = Staged(codes, values, entry.valued, place, waiting, entry.unsure_start)
        if waiting:
            store.fetch(f"CREATE TABLE {waiting} AS SELECT text AS text0 FROM {texts}")
            blank = np.zeros((1, len(old_codes)), np.int32)
            column = Staged(blank, np.empty(0), False, place, waiting, False)
            self._restored.append(_Restored(table, old_codes, column))
        return table

    def _write(self, draft: Path) -> None:
        store, entries = self._store, list[_Entry]()
        with _attached(store, draft, "RECOVERY_MODE no_wal_writes") as new:
            if self._path.exists():
                shutil.copymode(self._path, draft)

            def add(entry: _Entry, rows: str, texts: str, tables: dict[str, Any]) -> None:
                store.fetch(f"CREATE TABLE {new}.rows{len(entries)} AS {rows}", tables)
                store.fetch(f"CREATE TABLE {new}.texts{len(entries)} AS {texts}", tables)
                entries.append(entry)

            for number, entry in enumerate(self._entries):
                if entry[:2] not in self._fresh and os.path.exists(entry.path):
                    old = self._alias
                    add(entry, f"FROM {old}.rows{number}", f"FROM {old}.texts{number}", {})
            for entry, table in self._fresh.values():
                rows = {f"a{i}": codes for i, codes in enumerate(table.codes)}
                uses = np.bincount(-table.codes[table.codes < 0])
                used = {"code": -np.flatnonzero(uses).astype(np.int32)}
                texts = "FROM constants SEMI JOIN used USING (code)"
                add(entry, "FROM own", texts, {"own": rows | {"value": table.values}, "used": used})
            store.fetch(
                f"CREATE TABLE {new}.{HEADER} AS SELECT {FORMAT} AS format, ? AS entries",
                parameters=[json.dumps(entries)],
            )
            store.fetch(f"CHECKPOINT {new}")


@contextmanager
def keeper_of(store: Store, path: Path) -> Iterator[Keeper]:
    path = Path(os.path.realpath(path))
    if os.path.exists(path) and not os.path.isfile(path):
        raise PSLError("the store must be a file", place=str(path), fix=_OTHER_FILE)
    if not os.path.exists(path) or not os.path.getsize(path):
        yield Keeper(store, path, "", [])
        return
    with _explained(path, "read"), _attached(store, path, "READ_ONLY") as alias:
        yield Keeper(store, path, alias, _entries(store, path, alias))


def digest_of(table: TextFile | ParquetFile, shape: Shape) -> str | None:
    """None for what cannot be read twice, as a pipe cannot, or cannot be read at all."""
    reading = repr((version("pslpy"), table, shape.predicate, shape.partition)).encode()
    if not os.path.isfile(table.path):
        return None
    try:
        with open(table.path, "rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(reading)).hexdigest()
    except OSError:
        return None


def _entries(store: Store, path: Path, alias: str) -> list[_Entry]:
    with store.cursor() as cursor:
        objects = {name for (name,) in cursor.execute(_OBJECTS, [alias]).fetchall()}
        query = "SELECT 1 FROM duckdb_tables() WHERE database_name = ? AND table_name = ?"
        entries = []
        if cursor.execute(query, [alias, HEADER]).fetchall():
            (found,) = cursor.execute(f"SELECT max(format) FROM {alias}.{HEADER}").fetchall()[0]
            if found != FORMAT:
                raise PSLError(
                    f"this store has format {found}, and this pslpy reads only format {FORMAT}",
                    place=str(path),
                    fix=f"upgrade pslpy, or {_OTHER_FILE}",
                )
            (listed,) = cursor.execute(f"SELECT entries FROM {alias}.{HEADER}").fetchall()[0]
            try:
                entries = [_Entry(*fields) for fields in json.loads(listed)]
            except (ValueError, TypeError):
                raise PSLError("the store is damaged", place=str(path), fix="delete it") from None
            objects.discard(f"main.{HEADER}")
    own = {f"main.{kind}{n}" for kind in ("rows", "texts") for n in range(len(entries))}
    if others := sorted(name.removeprefix("main.") for name in objects - own):
        cause = f"this database holds {others[0]}, which pslpy did not write, so it is no store"
        raise PSLError(cause, place=str(path), fix=f"{_OTHER_FILE}; to read tables, use --data")
    return entries


def _placer(table: Table, shape: Shape) -> Callable[[int], str]:
    """Opens the file only if a message needs one of its lines."""

    @cache
    def opened() -> Callable[[int], str]:
        try:
            with table.open(shape, Store()) as scan:
                return scan.place
        except PSLError:
            return lambda _: table.name

    return lambda row: opened()(row)


@contextmanager
def _attached(store: Store, path: Path, option: str) -> Iterator[str]:
    alias = scratch_name()
    store.fetch(f"ATTACH {literal(str(path))} AS {alias} (TYPE duckdb, {option})")
    try:
        yield alias
    finally:
        with suppress(duckdb.FatalException):  # it would hide the failed write that caused it
            store.fetch(f"DETACH DATABASE IF EXISTS {alias}")


@contextmanager
def _explained(path: Path, action: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        reason = reason_of(error)
        fix = _OTHER_FILE if action == "read" else ""
        raise PSLError(f"cannot {action} the store: {reason}", place=str(path), fix=fix) from None
