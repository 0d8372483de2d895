"""Grounds a searched program on the workers, and then deals whole components to them.

Every shard numbers the cells, units and components as one process would, and holds the factors of
one run of components. So a restart has the same random stream wherever it is climbed.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from pslpy.arrays import Flags, Floats, Ints, IntTable, Longs
from pslpy.cluster.bundles import Bundle, spanning_ties
from pslpy.cluster.connection import Cluster, connect
from pslpy.cluster.shards import Tallied, ground_bundles
from pslpy.cluster.shipping import Shipped, publish
from pslpy.data.keys import distinct_rows, find_rows
from pslpy.grounding.database import Database
from pslpy.grounding.program import Block
from pslpy.grounding.tabled import (
    Plans,
    Tabled,
    TabledProgram,
    empty_table,
    ground_tables,
    linked_variables,
    plan_tables,
)
from pslpy.inference.search.landscape import Landscape, Ties, lay_out
from pslpy.inference.search.searcher import Searcher, runs_of
from pslpy.inference.search.units import wants_one
from pslpy.progress import Progress, quiet

Piece = Bundle | Mapping[int, Tabled]  # some groundings, with keys of their own
_Rows = tuple[Longs, Ints, Floats]  # of a table: their keys, groups and penalties
_Hand = tuple[Bundle, dict[int, _Rows]]  # a piece's rows for one shard


class Census(NamedTuple):
    """All that the client learns of a piece."""

    ties: IntTable  # (2, ties): pairs of variables, which connect whatever its rows connect
    mentioned: Longs  # variables
    degrees: Longs  # the rows on each of those
    counts: list[int]
    keys: Mapping[int, Ints]
    broken: Sequence[Block]
    choices: list[Block]  # the groundings that may become units


@dataclass(frozen=True, eq=False)
class Outline:
    """What every shard is laid out from, beside its own rows."""

    program: TabledProgram  # its blocks are the choices, and its tables are empty; no database
    leaders: Ints  # by variable: one variable of its component
    owners: Ints  # by variable: its shard
    count: int  # of shards


class Shard:
    """A worker's part of the landscape. Dask may move it, so it has no store until it is asked."""

    def __init__(self, shipped: Shipped, landscape: Landscape) -> None:
        self._shipped, self._landscape = shipped, _on(landscape, None)
        self._lock = threading.Lock()  # a cancelled task may still be running

    def __reduce__(self) -> tuple:
        return Shard, (self._shipped, self._landscape)

    def __sizeof__(self) -> int:
        return sum(array.nbytes for part in self._landscape.graph for array in part)

    def serve(self, errand: Callable[[Searcher], Any]) -> Any:
        with self._lock:
            return errand(self._searcher)

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(_on(self._landscape, self._shipped.database))


class Pieces:
    """The client's handle on the groundings, which stay on the cluster while it lives."""

    def __init__(
        self,
        cluster: Cluster,
        root: Future,
        pieces: list[Future],
        censuses: list[Census],
        degrees: Longs,
    ) -> None:
        self.cluster, self._root, self._pieces = cluster, root, pieces
        self._ties = np.concatenate([census.ties for census in censuses], axis=1)
        self._degrees = degrees
        self._choices = [block for census in censuses for block in census.choices]

    def deal(
        self, program: TabledProgram, ties: Ties
    ) -> tuple[Landscape, list[Future], list[Ints]]:
        """Once only. Returns a landscape without factors, the shards, and their components."""
        cluster, workers = self.cluster, self.cluster.workers()
        bare = TabledProgram(
            program.database, _in_order(self._choices), program.keys, (), program.tabled
        )
        landscape = lay_out(bare, [*ties, tuple(self._ties)])
        if landscape.fault:
            return landscape, [], []
        components = landscape.components[landscape.cells]
        costs = np.bincount(components, 1 + self._degrees, landscape.component_count)
        runs = runs_of(np.arange(len(costs), dtype=np.int32), costs, len(workers))
        runs = [run for run in runs if len(run)]
        owners = np.searchsorted([run[-1] for run in runs], components).astype(np.int32)
        leaders = landscape.variables[landscape.cell_spans[components]]
        plan = publish(cluster, Outline(_with_database(bare, None), leaders, owners, len(runs)))
        hands: list[list[Future]] = [[] for _ in runs]
        with cluster.cancelling([self._root]):
            while self._pieces:  # emptied, so that Dask drops each as soon as it is dealt
                dealt = cluster.submit(_deal, plan, self._pieces.pop(0))
                for at, own in enumerate(hands):
                    own.append(cluster.submit(getitem, dealt, at))
            shards = [
                cluster.submit(_build, self._root, plan, at, *own, near=workers[at])
                for at, own in enumerate(hands)
            ]
            cluster.wait(shards)
        return landscape, shards, runs

    def release(self) -> None:
        self.cluster.cancel([self._root])


@dataclass(frozen=True, eq=False)
class DealtProgram(Tallied, TabledProgram):
    """It has no blocks, and its tables have no rows."""

    shards: Pieces
    sizes: list[int]
    used: Flags


def ground_components(database: Database, progress: Progress = quiet) -> DealtProgram:
    """As `ground_tabled`, on the cluster of the database's resources."""
    cluster, rules = connect(database.store.resources), range(len(database.model.rules))
    plans, workers = plan_tables(database, rules), cluster.workers()
    root, pieces = ground_bundles(cluster, database, [r for r in rules if r not in plans], progress)
    with cluster.cancelling([root]):
        shared = publish(cluster, plans)
        for at, worker in enumerate(workers if plans else ()):
            pieces.append(cluster.submit(_tables, root, shared, at, len(workers), near=worker))
        censuses = cluster.gather(
            [cluster.submit(_census, root, shared, piece) for piece in pieces]
        )
    found = [pair for census in censuses for pair in census.keys.items()]
    keys = {
        rule: distinct_rows(np.concatenate([own for at, own in found if at == rule], axis=1))
        for rule in dict(found)
    }
    tabled = {
        at: empty_table(database, database.model.rules[at], plans[at], keys[at]) for at in plans
    }
    keys |= {at: table.slots[0] for at, table in tabled.items()}
    broken = tuple(block for census in censuses for block in census.broken)
    counts = np.sum([census.counts for census in censuses], axis=0).tolist()
    used, degrees = (np.zeros(database.variable_count, kind) for kind in (bool, np.int64))
    for census in censuses:
        used[census.mentioned] = True
        degrees[census.mentioned] += census.degrees
    held = Pieces(cluster, root, pieces, censuses, degrees)
    return DealtProgram(database, (), keys, broken, tabled, held, counts, used)


def _tables(shipped: Shipped, plans: Plans, at: int, count: int) -> Piece:
    return ground_tables(shipped.database, plans, (at, count))


def _parts_of(piece: Piece) -> tuple[Bundle, Mapping[int, Tabled]]:
    return (piece, {}) if isinstance(piece, Bundle) else (Bundle([]), piece)


def _census(shipped: Shipped, plans: Plans, piece: Piece) -> Census:
    (bundle, tabled), count = _parts_of(piece), shipped.database.variable_count
    program = TabledProgram(shipped.database, tuple(bundle.blocks), {}, (), tabled)
    degrees = np.zeros(count, np.int64)
    ties = spanning_ties(linked_variables(program), degrees).T
    keys = {at: own for at, own in bundle.keys.items() if at not in plans}
    keys |= {at: table.keys for at, table in tabled.items()}
    choices = [b.take(np.flatnonzero(wants_one(b, program.rules[b.rule]))) for b in bundle.blocks]
    own = [block for block in choices if block.size]
    mentioned = np.flatnonzero(program.mentioned)
    return Census(ties, mentioned, degrees[mentioned], program.counts, keys, bundle.broken, own)


def _deal(outline: Outline, piece: Piece) -> list[_Hand]:
    """The rows for each shard, with everyone's numbers for the weights."""
    (bundle, tabled), program = _parts_of(piece), outline.program

    def by_shard(variables: IntTable) -> list[Longs]:
        owners = outline.owners[variables[:, 0]]
        ends = np.bincount(owners, minlength=outline.count).cumsum()
        return np.split(np.argsort(owners, kind="stable"), ends[:-1])

    blocks: list[list[Block]] = [[] for _ in range(outline.count)]
    tables: list[dict[int, _Rows]] = [{} for _ in range(outline.count)]
    for block in bundle.with_slots_of(program.keys):
        for hand, rows in zip(blocks, by_shard(block.variables), strict=True):
            hand += [block.take(rows)] if len(rows) else []
    for at, table in tabled.items():
        keys = find_rows(program.tabled[at].keys, table.keys)[table.row_keys]
        for own, rows in zip(tables, by_shard(table.variables()), strict=True):
            own[at] = keys[rows], table.row_groups.take(rows, axis=1), table.penalties[rows]
    return list(zip(map(Bundle, blocks), tables, strict=True))


def _build(shipped: Shipped, outline: Outline, at: int, *hands: _Hand) -> Shard:
    bare, ties = outline.program, [(np.arange(len(outline.leaders)), outline.leaders)]
    own, tabled = [block for bundle, _ in hands for block in bundle.blocks], {}
    for rule, table in bare.tabled.items():
        columns = zip(*(rows[rule] for _, rows in hands if rows), strict=True)
        keys, groups, penalties = (np.concatenate(column, axis=-1) for column in columns)
        tabled[rule] = replace(table, row_keys=keys, row_groups=groups, penalties=penalties)
    program = TabledProgram(shipped.database, _in_order(own), bare.keys, (), tabled)
    # The other shards' choices make the units, and so the numbers, the same everywhere.
    foreign = [b.take(np.flatnonzero(outline.owners[b.variables[:, 0]] != at)) for b in bare.blocks]
    landscape = lay_out(replace(program, blocks=_in_order([*own, *foreign])), ties)
    return Shard(shipped, replace(landscape, program=program))


def _in_order(blocks: Sequence[Block]) -> tuple[Block, ...]:
    return tuple(sorted((block for block in blocks if block.size), key=lambda block: block.rule))


def _with_database(program: TabledProgram, database: Any) -> TabledProgram:
    return replace(program, database=database)


def _on(landscape: Landscape, database: Database | None) -> Landscape:
    return replace(landscape, program=_with_database(landscape.program, database))
