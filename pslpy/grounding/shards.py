"""Runs a join in shards, which bound its memory and can run side by side.

Shards depend on the data alone, never on the number of threads, so results repeat.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Ints
from pslpy.data.store import Store
from pslpy.grounding.lookups import look_up
from pslpy.grounding.narrowing import narrowed
from pslpy.grounding.planner import Plan, plan_parts
from pslpy.grounding.remote import fetch_remotely
from pslpy.grounding.sql import Join, join_sql, table_columns, table_name, unified
from pslpy.grounding.tables import Relation, Table

_SMALLEST_SHARD = 200_000  # rows of output
_MOST_SHARDS = 4096
_SHARD_CELLS = 12_000_000  # a shard that returns more numbers than this is split and run again
_SPLIT = 8
_SMALL_COST = 3_500_000  # as the planner counts; about here, DuckDB overtakes look-ups


class Matches(NamedTuple):
    substitution: list[Ints]  # a column for each of Join.variables
    ids: list[Ints]  # and for each of Join.ids
    size: int
    share: float  # of the whole join's input

    @classmethod
    def of(cls, join: Join, columns: list[Ints], share: float = 1.0) -> "Matches":
        split = len(join.variables)
        return cls(columns[:split], columns[split : split + len(join.ids)], len(columns[0]), share)


@dataclass(frozen=True)
class Shard:
    join: Join
    small: bool  # whether the whole join takes less time than a query for it would
    order: tuple[int, ...]
    most_rows: int
    ranges: tuple[range, ...]  # of the rows of each relation
    share: float = 1.0

    @property
    def sql(self) -> str:
        return join_sql(self.join, self.order, self.most_rows + 1)

    def split(self, pieces: int) -> list["Shard"]:
        position = next((at for at in self.order if len(self.ranges[at]) > 1), self.order[0])
        rows = self.ranges[position]
        pieces = max(1, min(pieces, len(rows)))
        cuts = [rows.start + len(rows) * piece // pieces for piece in range(pieces + 1)]
        before, after = self.ranges[:position], self.ranges[position + 1 :]
        return [
            replace(self, ranges=(*before, range(*ends), *after), share=self.share / pieces)
            for ends in pairwise(cuts)
        ]

    def _fetch(self, store: Store) -> list[Ints]:
        if store.server:
            return fetch_remotely(store.server, self.join, self.sql, self.ranges, self.order[0])
        own = [
            Relation(Table(t.arguments[:, r.start : r.stop], t.ids[r.start : r.stop]), slots)
            for (t, slots), r in zip(self.join.relations, self.ranges, strict=True)
        ]
        if self.small and not store.resources.store:
            first, last = len(self.order), len(self.order) + len(self.join.optional)
            part = replace(
                self.join,
                required=tuple(own[:first]),
                optional=tuple(own[first:last]),
                forbidden=tuple(own[last:]),
            )
            if columns := look_up(part, self.order):
                return columns
        tables = {
            table_name(at): table_columns(table)
            for at, table in enumerate(narrowed(own, self.order))
        }
        return list(store.fetch(self.sql, tables).values())

    def run(self, store: Store) -> Iterator[Matches]:
        columns = self._fetch(store)
        if len(columns[0]) > self.most_rows:
            del columns
            for smaller in self.split(_SPLIT):
                yield from smaller.run(store)
        else:
            yield Matches.of(self.join, columns, self.share)


def run_join(join: Join, store: Store) -> Iterator[Matches]:
    """The matches of one shard after another."""
    with store.joining():
        for shard in shards_of(join):
            yield from shard.run(store)


def shards_of(join: Join) -> list[Shard]:
    if not all(len(relation.table) for relation in join.required):
        return []
    join, shards = unified(join), []
    for required, plan in plan_parts(join.required):
        share = len(required[plan.order[0]].table) / len(join.required[plan.order[0]].table)
        shards += _planned_shards(replace(join, required=required), plan, share)
    return shards


def _planned_shards(join: Join, plan: Plan, share: float) -> list[Shard]:
    most_rows = max(1, _SHARD_CELLS // (2 + len(join.variables) + len(join.ids)))
    ranges = tuple(range(len(relation.table)) for relation in join.relations)
    small = max(plan.cost, sum(map(len, ranges))) < _SMALL_COST
    whole = Shard(join, small, plan.order, most_rows, ranges, share)
    # Every shard builds its own hash tables, so it should have several times their work to do.
    built = sum(map(len, ranges)) - len(ranges[plan.order[0]])
    size = min(max(_SMALLEST_SHARD, 4 * built), most_rows / 2)
    return whole.split(ceil(min(plan.rows / size, _MOST_SHARDS)))


def stacked(columns: list[Ints], size: int) -> Ints:
    """Columns as one array of shape (columns, size), even if there are none."""
    return np.array(columns, np.int32).reshape(len(columns), size)
