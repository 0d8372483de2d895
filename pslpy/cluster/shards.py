"""Grounds a program on the workers, and leaves it there in parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Any

import numpy as np
from distributed import Future

from pslpy.arrays import Flags, Floats, Ints
from pslpy.cluster.bundles import Census, batches_of, ground_batch, shelved, take_census
from pslpy.cluster.connection import Cluster, connect
from pslpy.cluster.dealing import Layout, Ownership, deal, find_holders, whole_boundary
from pslpy.cluster.held import Held
from pslpy.cluster.partition import assign
from pslpy.cluster.parts import build_part
from pslpy.cluster.shipping import NamesNeeded, publish, ship
from pslpy.data.keys import distinct_rows
from pslpy.grounding.database import Database
from pslpy.grounding.grounder import run_jobs
from pslpy.grounding.program import GroundProgram
from pslpy.progress import Progress, quiet


class Shards:
    """The client's handle on the parts, which stay on the cluster for as long as it lives."""

    def __init__(self, cluster: Cluster, root: Future, parts: list[Future], layout: Layout) -> None:
        self.cluster, self.layout, self._root, self._parts = cluster, layout, root, parts
        self._neighbours = [layout.boundary.neighbours(at) for at in range(len(parts))]
        self.connected = any(self._neighbours)

    def map(self, function: Callable, *arguments: Any) -> list:
        """The pure `function(part, *arguments)` for each part."""
        pairs = zip(self._parts, self.cluster.homes(self._parts), strict=True)
        return self.cluster.gather(
            [self.cluster.submit(function, part, *arguments, near=home) for part, home in pairs]
        )

    def hold(
        self, make: Callable, *arguments: Any, rounds: int = 0, earlier: Sequence[Held | None] = ()
    ) -> Held:
        """Keeps `make(part, *states, *arguments)`, with the states of `earlier`: None if lost."""
        held = Held(self.cluster, self._parts, self._neighbours)
        held.make(make, *arguments, rounds=rounds, earlier=earlier)
        return held

    def assemble(self, pieces: Sequence[Floats]) -> Floats:
        """One array by variable, from each part's numbers for those that it owns."""
        whole = np.empty(len(self.layout.ownership.owners), pieces[0].dtype)
        for owned, piece in zip(self.layout.owned, pieces, strict=True):
            whole[owned] = piece
        return whole

    def release(self) -> None:
        self.cluster.cancel([self._root])


class Tallied:
    """A program whose rows are on the workers, which have counted them for it."""

    sizes: list[int]
    used: Flags

    @property
    def counts(self) -> list[int]:
        return self.sizes

    @property
    def mentioned(self) -> Flags:
        return self.used


@dataclass(frozen=True, eq=False)
class ShardedProgram(Tallied, GroundProgram):
    """It has no blocks of its own."""

    shards: Shards
    sizes: list[int]
    used: Flags


def ground_bundles(
    cluster: Cluster, database: Database, only: Sequence[int], progress: Progress
) -> tuple[Future, list[Future]]:
    """The shipped database, whose cancelling cancels all else, and each batch's finished bundle."""
    workers = cluster.workers()
    batches = batches_of(database, only, len(workers))  # first: its statistics are shipped too
    root = ship(cluster, database)
    with cluster.cancelling([root]):
        homes = [workers[at * len(workers) // len(batches)] for at in range(len(batches))]
        bundles = [
            cluster.submit(ground_batch, root, only, len(workers), at, near=home)
            for at, home in enumerate(homes)
        ]
        for at, (bundle, jobs) in enumerate(zip(bundles, batches, strict=True)):
            progress("grounding", at / len(bundles), "")
            try:
                cluster.wait([bundle])
            except NamesNeeded:
                run_jobs(database, jobs, lambda part: None, None)  # fails alike, with the names
                raise
    return root, bundles


def ground_shards(database: Database, progress: Progress = quiet) -> ShardedProgram:
    """As `grounder.ground`, on the cluster of the database's resources."""
    cluster, rules = connect(database.store.resources), list(range(len(database.model.rules)))
    root, bundles = ground_bundles(cluster, database, rules, progress)
    with cluster.cancelling([root]):
        progress("grounding", 1.0, "dividing it among the workers")
        homes, workers = cluster.homes(bundles), cluster.workers()
        censuses = _on_each(cluster, workers, bundles, homes, take_census, root)
        owners, cut = assign(censuses, len(workers))
        used = np.flatnonzero(np.bincount(owners, minlength=1)) if len(owners) else [0]
        degrees = np.array([census.degrees for census in censuses], np.float32).sum(axis=0)
        owners = np.searchsorted(used, owners).astype(np.int32)
        ownership = Ownership(len(used), owners, degrees if cut else degrees[:0])
        found = _on_each(cluster, workers, bundles, homes, find_holders, ownership) if cut else []
        hard = [rule.hard for rule in database.model.rules]
        layout = Layout(ownership, whole_boundary(ownership, found), _keys(censuses), hard)
        parts = _shuffle(cluster, root, layout, bundles, homes, [workers[at] for at in used])
        cluster.wait(parts)
    broken = tuple(block for census in censuses for block in census.broken)
    counts = np.sum([census.counts for census in censuses], axis=0).tolist()
    shards = Shards(cluster, root, parts, layout)
    return ShardedProgram(database, (), layout.keys, broken, shards, counts, degrees > 0)


def _on_each(
    cluster: Cluster,
    workers: list[str],
    bundles: list[Future],
    homes: list[str],
    function: Callable,
    first: Any,
) -> list:
    """`function(first, *bundles)`, for each worker's bundles."""
    groups: list[list[Future]] = [[] for _ in workers]
    for bundle, home in zip(bundles, homes, strict=True):
        groups[workers.index(home) if home in workers else 0].append(bundle)
    pairs = zip(workers, groups, strict=True)
    return cluster.gather([cluster.submit(function, first, *own, near=w) for w, own in pairs])


def _keys(censuses: Sequence[Census]) -> dict[int, Ints]:
    found = [keys for census in censuses for keys in census.keys]
    return {at: distinct_rows(np.concatenate([own[at] for own in found], 1)) for at in found[0]}


def _shuffle(
    cluster: Cluster,
    root: Future,
    layout: Layout,
    bundles: list[Future],
    homes: list[str],
    workers: list[str],
) -> list[Future]:
    """Empties `bundles`, so that Dask drops each as soon as it is dealt."""
    plan = publish(cluster, layout, root)
    hands: list[list[Future]] = [[] for _ in workers]
    for home in homes:
        dealt = cluster.submit(deal, plan, bundles.pop(0), near=home)
        for at, worker in enumerate(workers):
            hand = cluster.submit(getitem, dealt, at, near=home)
            hands[at].append(hand if worker == home else cluster.submit(shelved, hand, near=worker))
    return [
        cluster.submit(build_part, root, plan, at, *hands[at], near=worker)
        for at, worker in enumerate(workers)
    ]
