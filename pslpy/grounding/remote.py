"""Runs the query of a shard in a PostgreSQL server."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pslpy.arrays import Ints
from pslpy.grounding.sql import ABSENT, Join, table_columns, table_name

if TYPE_CHECKING:
    from pslpy.data.postgres.server import Server

_WORD_BITS = 63
_INDEXED_SHARE = 0.2  # a shard that reads less of a table than this finds its rows by an index
# The server hashes the side that it thinks smaller, and thinks that cyclic joins give almost no
# rows. Hashing a partial result is slow, and LIMIT cannot stop it. So the first table is made to
# look vast, by rows that are never read, and it streams past the others as the plan intends.
_VAST_AND_EMPTY = (
    f"generate_series(1, {10**18}) a, generate_series(1, {10**18}) b WHERE (SELECT false)"
)


class _Field(NamedTuple):
    """Where a column of the result lies in a 64-bit word."""

    column: int
    low: int
    bits: int
    shift: int


def fetch_remotely(
    server: "Server", join: Join, sql: str, ranges: Sequence[range], first: int
) -> list[Ints]:
    """The columns of `sql`, with its rows sorted: the server's order varies from run to run.

    Several columns travel in one word, which is less to collect, to send and to sort.
    """
    words = _pack(list(_bounds(join)) or [(0, 0)])
    packed = [
        " + ".join(f"((c{f.column} - ({f.low})::int8) << {f.shift})" for f in word)
        for word in words
    ]
    with server.session() as session:
        parts = []
        for at, ((table, _), rows) in enumerate(zip(join.relations, ranges, strict=True)):
            name = session.table(table, columns := table_columns(table))
            if len(rows) < _INDEXED_SHARE * len(table):
                session.index(name)
            where = f" WHERE n >= {rows.start} AND n < {rows.stop}" * (len(rows) < len(table))
            query = f"SELECT {', '.join(columns)} FROM {name}{where}"
            if at == first:
                cells = ", ".join(["a::int"] * len(columns))
                query += f" UNION ALL SELECT {cells} FROM {_VAST_AND_EMPTY}"
            parts.append(f"{table_name(at)} AS ({query})")
        found = session.fetch(f"WITH {', '.join(parts)} {sql}", packed)
    if len(found) == 1:
        found[0].sort()
    else:
        order = np.lexsort(found[::-1])
        found = [numbers[order] for numbers in found]
    return [
        (((numbers >> field.shift) & (2**field.bits - 1)) + field.low).astype(np.int32)
        for word, numbers in zip(words, found, strict=True)
        for field in word
    ]


def _bounds(join: Join) -> Iterator[tuple[int, int]]:
    """The least and the most that each column of the result can hold."""
    columns = {
        slot: column
        for table, slots in join.required
        for slot, column in zip(slots, table.arguments, strict=True)
    }
    for slot in join.variables:
        column = columns[slot] if isinstance(slot, str) else np.array([slot])
        yield int(column.min()), int(column.max())
    for at in join.ids:
        ids = join.relations[at].table.ids
        yield int(ids.min(initial=ABSENT)), int(ids.max(initial=ABSENT))


def _pack(bounds: list[tuple[int, int]]) -> list[list[_Field]]:
    words: list[list[_Field]] = []
    free = -1
    for column, (low, high) in enumerate(bounds):
        if (bits := (high - low).bit_length()) > free:
            words.append([])
            free = _WORD_BITS
        free -= bits
        words[-1].append(_Field(column, low, bits, free))
    return words
