"""From scans to arrays: constants become codes, values become numbers, and bad cells are named."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import duckdb
import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.data.store import OWN_CODE, Store, scratch_name, unnest_texts
from pslpy.data.tables import FAULTS_SHOWN, TEXT_KINDS, Coded, Column, Scan, Shape, Table
from pslpy.errors import PSLError, raise_any
from pslpy.language.kinds import canonical
from pslpy.language.model import Kind
from pslpy.spelling import counted, shown

# In place of a code, until the constants of a load are numbered.
_TEXT, _MISSING = -1, -2
# In place of a value. A cell that holds -1 or less, or no number, becomes NaN.
_ABSENT, _EMPTY, _MISSHAPEN = -1.0, -2.0, -3.0

_WHOLE_NUMBERS = {"FLOAT": 2**24, "DOUBLE": 2**53}  # beyond these, floats skip some


@dataclass(frozen=True, eq=False)
class Staged:
    """One table in its own order. Until `encode`, its text waits in the store."""

    codes: Ints  # (columns, rows)
    values: Floats
    valued: bool
    place: Callable[[int], str]
    waiting: str | None  # the store's table, with columns text0, text1, ...
    unsure_start: bool
    texts: Sequence[str] = ()  # or, for a small table, that text itself


def stage(store: Store, table: Table, shape: Shape) -> Staged:
    waiting = scratch_name()
    try:
        with table.open(shape, store) as scan:
            if isinstance(scan, Coded):
                return _as_staged(scan, shape)
            try:
                with store.cursor(scan.tables) as cursor:
                    return _stage(cursor, scan, shape, waiting)
            except duckdb.Error:
                scan.explain()
                raise
    except (duckdb.Error, PSLError) as error:
        store.fetch(f"DROP TABLE IF EXISTS {waiting}")
        if isinstance(error, duckdb.Error):
            raise unreadable(table.name, error) from error
        error.place = error.place or table.name
        raise


def _as_staged(table: Coded, shape: Shape) -> Staged:
    codes, given = table.codes, table.values
    values = np.full(codes.shape[1], float(shape.default)) if given is None else given
    valued = given is not None
    return Staged(codes, values, valued, table.place, None, table.unsure_start, table.texts)


def unreadable(place: str, error: Exception) -> PSLError:
    cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
    return PSLError(f"cannot read it: {cause}", place=place)


def encode(store: Store, tables: Sequence[Staged]) -> None:
    """Give all waiting text its codes, in one batch."""
    tables = [table for table in tables if table.waiting or table.texts]
    if not tables:
        return
    codes = np.concatenate([table.codes.ravel() for table in tables])
    if any(table.waiting for table in tables):
        _fill(store, codes, tables)
    else:
        codes[codes < 0] = store.encode([text for table in tables for text in table.texts])
    for table in tables:
        table.codes.ravel()[:], codes = codes[: table.codes.size], codes[table.codes.size :]


def _fill(store: Store, codes: Ints, tables: Sequence[Staged]) -> None:
    queries, start = [], 0
    names = [table.waiting or scratch_name() for table in tables]
    try:
        for table, name in zip(tables, names, strict=True):
            if table.waiting:
                queries += [
                    f"SELECT {start + i * len(column)} + rowid, text{i} FROM {name}"
                    f" WHERE text{i} IS NOT NULL"
                    for i, column in enumerate(table.codes)
                ]
            else:
                cells, parameters = unnest_texts(table.texts)
                store.fetch(
                    f"CREATE TABLE {name} AS FROM places POSITIONAL JOIN (SELECT {cells} AS text)",
                    {"places": {"place": start + np.flatnonzero(table.codes < 0)}},
                    parameters,
                )
                queries.append(f"SELECT place, text FROM {name}")
            start += table.codes.size
        store.fill(codes, " UNION ALL ".join(queries))
    finally:
        with store.cursor() as cursor:
            cursor.execute("; ".join(f"DROP TABLE IF EXISTS {name}" for name in names))


def _stage(cursor: duckdb.DuckDBPyConnection, scan: Scan, shape: Shape, waiting: str) -> Staged:
    count = len(scan.arguments)
    kinds = [shape.predicate.arguments[i].kind for i in shape.positions(count)]
    value = f"CASE WHEN {scan.misshapen} THEN {_MISSHAPEN} ELSE {_value(scan)} END::DOUBLE AS value"
    own = ["NULL" if k == "Double" else _own(c) for c, k in zip(scan.arguments, kinds, strict=True)]
    if scan.likely_numbers:
        wanted = ", ".join(f"coalesce({code}, {_TEXT}) AS code{i}" for i, code in enumerate(own))
        codes, values = _fetch(cursor, f"{wanted}, {value} FROM {scan.source}", scan.parameters)
        if not codes.size or codes.min() >= 0:
            valued = _settle(cursor, scan, shape, codes, values)
            return Staged(codes, values, valued, scan.place, None, False)

    cells = ", ".join(
        f"{own[i]}::INTEGER AS own{i}, CASE WHEN own{i} IS NULL THEN {_text(column)} END AS text{i}"
        for i, column in enumerate(scan.arguments)
    )
    cursor.execute(
        f"CREATE TABLE {waiting} AS SELECT {cells}, {value} FROM {scan.source}", scan.parameters
    )
    for i, kind in enumerate(kinds):
        if kind not in TEXT_KINDS:
            _respell(cursor, waiting, i, kind)
    present = "IS NOT NULL" if scan.empty_constants else "<> ''"
    wanted = ", ".join(
        f"coalesce(own{i}, if(text{i} {present}, {_TEXT}, {_MISSING})) AS code{i}"
        for i in range(count)
    )
    codes, values = _fetch(cursor, f"{wanted}, value FROM {waiting}")
    valued = _settle(cursor, scan, shape, codes, values)
    return Staged(codes, values, valued, scan.place, waiting, scan.unsure_start)


def _fetch(
    cursor: duckdb.DuckDBPyConnection, selection: str, parameters: Sequence[object] = ()
) -> tuple[Ints, Floats]:
    *codes, values = cursor.execute(f"SELECT {selection}", parameters).fetchnumpy().values()
    return np.array(codes, np.int32), np.asarray(values, np.float64)


def is_number(column: Column) -> bool:
    return column.type in _WHOLE_NUMBERS or column.type.endswith(("INT", "INTEGER"))


def _own(column: Column) -> str:
    if not is_number(column):
        return OWN_CODE.format(_text(column))
    cell, limit = column.sql, min(2**31, _WHOLE_NUMBERS.get(column.type, 2**31))
    whole = f" AND {cell} = floor({cell})" if column.type in _WHOLE_NUMBERS else ""
    return f"CASE WHEN {cell} >= 0 AND {cell} < {limit}{whole} THEN {cell}::INTEGER END"


def _text(column: Column) -> str:
    """SQL for the constant in a cell, or NULL if it holds none."""
    cell = column.sql
    if limit := _WHOLE_NUMBERS.get(column.type):
        return (
            f"CASE WHEN abs({cell}) < {limit} THEN"
            f" if({cell} = floor({cell}), {cell}::BIGINT::VARCHAR, {cell}::VARCHAR) END"
        )
    if column.type == "BOOLEAN":
        return f"CASE {cell} WHEN true THEN 'True' WHEN false THEN 'False' END"
    if column.type.startswith("TIMESTAMP"):
        # pandas holds dates as midnights, and writes them to files as dates.
        return f"regexp_replace({cell}::VARCHAR, ' 00:00:00$', '')"
    return f"{cell}::VARCHAR"


def _value(scan: Scan) -> str:
    if scan.value is None:
        return str(_ABSENT)
    cell = scan.value.sql
    number = f"try_cast({cell} AS DOUBLE)"
    if scan.value.type == "VARCHAR":
        pointed = f"replace(trim({cell}), ',', '.')"
        number = (
            f"coalesce({number}, try_cast({pointed} AS DOUBLE),"
            f" CASE lower(trim({cell})) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END,"
            f" CASE WHEN ends_with({pointed}, '%')"
            f" THEN try_cast(trim(rtrim({pointed}, '%')) || 'e-2' AS DOUBLE) END)"
        )
    # Unlike a CASE, this parses each cell only once.
    checked = f"coalesce(nullif(greatest({number}, -1), -1), 'NaN'::DOUBLE)"
    if not scan.ragged:
        return checked
    return (
        f"CASE WHEN {cell} IS NULL THEN {_ABSENT} WHEN {cell} = '' THEN {_EMPTY} ELSE {checked} END"
    )


def _respell(cursor: duckdb.DuckDBPyConnection, table: str, i: int, kind: Kind) -> None:
    """Respell the numbers of a typed argument (07 as 7); what is no such number goes missing."""
    found = cursor.execute(f"SELECT DISTINCT text{i} FROM {table} WHERE text{i} IS NOT NULL")
    old = [text for (text,) in found.fetchall()]
    if not old:
        return
    cells, before = unnest_texts(old)
    _, after = unnest_texts([_canonical(text, kind) for text in old])
    own = OWN_CODE.format("new")
    cursor.execute(
        f"UPDATE {table} SET own{i} = {own}, text{i} = if({own} IS NULL, nullif(new, ''), NULL)"
        f" FROM (SELECT {cells} AS old, {cells} AS new) WHERE text{i} = old",
        before + after,
    )


def _canonical(text: str, kind: Kind) -> str:
    try:
        return canonical(text, kind)
    except PSLError:
        return ""


def _settle(
    cursor: duckdb.DuckDBPyConnection, scan: Scan, shape: Shape, codes: Ints, values: Floats
) -> bool:
    """Refuse bad rows, fill in the values left out, and say whether any was given."""
    if not values.size:
        return scan.value is not None and not scan.ragged
    low, high = values.min(), values.max()
    valued = not high <= _ABSENT
    if not (low >= 0 and high <= 1) or codes.min() == _MISSING:
        _refuse_misshapen(scan, values)
        absent = values == _ABSENT if valued else values <= _ABSENT
        bad = ~(absent | ((values >= 0) & (values <= 1))) | (codes == _MISSING).any(axis=0)
        if bad.any():
            raise_any(_cell_faults(cursor, scan, shape, codes, bad))
        values[absent] = shape.default
    return valued


def _refuse_misshapen(scan: Scan, values: Floats) -> None:
    if (rows := np.flatnonzero(values == _MISSHAPEN)).size:
        scan.explain()
        raise PSLError("this row has the wrong number of columns", place=scan.place(int(rows[0])))


def _cell_faults(
    cursor: duckdb.DuckDBPyConnection, scan: Scan, shape: Shape, codes: Ints, bad: Flags
) -> list[PSLError]:
    rows, faults = np.flatnonzero(bad).tolist(), []
    columns = [*scan.arguments, scan.value or Column("NULL")]
    query = f"SELECT {', '.join(f'{c.sql}::VARCHAR' for c in columns)} FROM {scan.source}"
    positions = shape.positions(len(scan.arguments))
    for row in rows[:FAULTS_SHOWN]:
        cells = cursor.execute(f"{query} LIMIT 1 OFFSET {row}", scan.parameters).fetchall()[0]
        if (missing := np.flatnonzero(codes[:, row] == _MISSING)).size:
            i = int(missing[0])
            cause, fix = _argument_fault(shape, positions[i], columns[i], cells[i])
        else:
            cause, fix = _value_fault(shape, cells[-1])
        if row == rows[:FAULTS_SHOWN][-1] and len(rows) > FAULTS_SHOWN:
            cause += f" (and {counted(len(rows) - FAULTS_SHOWN, 'more bad row')})"
        faults.append(PSLError(cause, place=scan.place(row), fix=fix))
    return faults


def _argument_fault(
    shape: Shape, position: int, column: Column, cell: str | None
) -> tuple[str, str]:
    argument = f"argument {position + 1} of {shape.predicate.name}"
    if not cell or (is_number(column) and cell.endswith("nan")):
        return f"{argument} is missing", "fill in the cell, or remove the row"
    kind = shape.predicate.arguments[position].kind
    if kind in TEXT_KINDS:
        cause = f"{argument} is the float {cell}, too large to have kept its digits"
        return cause, "keep this column as integers or text"
    wanted = {"Double": "a number", "Long": "a 64-bit integer"}.get(kind, "a 32-bit integer")
    return f"{argument} has type {kind}, but {shown(cell)} is not {wanted}", ""


def _value_fault(shape: Shape, cell: str | None) -> tuple[str, str]:
    predicate = shape.predicate
    if not cell or not cell.strip():
        return "the value is missing or NaN", "give a number from 0 to 1, or remove the row"
    return (
        f"the value {shown(cell)} is not a number in [0, 1]",
        f"{predicate.name} takes {counted(predicate.arity, 'argument')}, and the next column is"
        " its truth value, from 0 to 1",
    )
