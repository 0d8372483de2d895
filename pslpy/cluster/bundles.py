"""Blocks as they are ground, counted and sent between workers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Ints, IntTable, Longs, is_repeated
from pslpy.cluster.kernels import Forest, link
from pslpy.cluster.shipping import Shipped, worker_resources
from pslpy.data.keys import find_rows
from pslpy.grounding.database import Database
from pslpy.grounding.grounder import Job, Part, assemble, jobs_of, run_jobs, shelver
from pslpy.grounding.limits import Allowance, capacity
from pslpy.grounding.program import Block
from pslpy.room import is_mapped

_BATCHES_A_WORKER = 4  # so that an idle worker has something to take over
_MOST_JOBS = 32  # in a batch, which travels and is cancelled whole


@dataclass(frozen=True, eq=False)
class Bundle:
    blocks: Sequence[Block]
    copies: Sequence[Block] = ()  # rows that another part counts
    keys: Mapping[int, Ints] = field(default_factory=dict)  # of its slots, if they are its own
    broken: Sequence[Block] = ()

    def with_slots_of(self, keys: Mapping[int, Ints]) -> list[Block]:
        """Its blocks, with the whole program's numbers for the weights."""
        slots = {
            at: find_rows(keys[at], self.keys[at]).astype(np.int32)
            for at in self.keys.keys() & {block.rule for block in self.blocks}
        }
        return [
            b._replace(slots=slots[b.rule].take(b.slots)) if b.rule in slots else b
            for b in self.blocks
        ]

    def __sizeof__(self) -> int:
        """For Dask, which has no use in evicting what is in files."""
        arrays = {id(a): a for block in (*self.blocks, *self.copies) for a in block[1:]}
        return sum(a.nbytes for a in arrays.values() if not (is_repeated(a) or is_mapped(a)))

    def __reduce__(self) -> tuple:
        return _unpacked, (_packed(self.blocks), _packed(self.copies), self.keys, self.broken)


def _packed(blocks: Sequence[Block]) -> list[Block]:
    """Pickling would write out a repeated constant."""
    return [
        block._replace(constants=block.constants[:1]) if is_repeated(block.constants) else block
        for block in blocks
    ]


def _unpacked(blocks: list[Block], copies: list[Block], *rest: Mapping | Sequence) -> Bundle:
    def whole(block: Block) -> Block:
        if len(block.constants) == len(block.variables):
            return block
        return block._replace(constants=np.broadcast_to(block.constants[0], len(block.variables)))

    return Bundle([*map(whole, blocks)], [*map(whole, copies)], *rest)  # type: ignore[arg-type]


def shelved(bundle: Bundle) -> Bundle:
    """In this worker's room."""
    keep, none = shelver(worker_resources().room), np.empty((0, 0), np.int32)
    blocks, copies = (
        [keep(Part(b, none)).block for b in own] for own in (bundle.blocks, bundle.copies)
    )
    return replace(bundle, blocks=blocks, copies=copies)


def batches_of(database: Database, only: Sequence[int], workers: int) -> list[list[Job]]:
    """Each takes the same stretch of every join, as those tend to be about the same atoms."""
    placed = [
        ((at + 0.5) / len(own), job)
        for own in jobs_of(database, only)
        for at, job in enumerate(own)
    ]
    jobs = [job for _, job in sorted(placed, key=lambda pair: pair[0])]
    each = max(_BATCHES_A_WORKER, len(jobs) // (_MOST_JOBS * workers))
    count = max(1, min(len(jobs), each * workers))
    return [jobs[a:b] for a, b in pairwise(len(jobs) * at // count for at in range(count + 1))]


def ground_batch(shipped: Shipped, only: Sequence[int], workers: int, batch: int) -> Bundle:
    database = shipped.database
    jobs, resources = batches_of(database, only, workers)[batch], database.store.resources
    allowance = Allowance(replace(resources, memory=workers * capacity(resources, spills=True)))
    program = assemble(database, run_jobs(database, jobs, shelver(resources.room), allowance))
    return Bundle(program.blocks, keys=program.keys, broken=program.broken)


class Census(NamedTuple):
    """All that the client learns of one worker's blocks."""

    degrees: Longs  # the rows on each variable
    soft_ties: IntTable  # pairs of variables, which connect whatever its soft rows connect
    hard_ties: IntTable
    counts: Longs  # the rows of each rule
    keys: list[Mapping[int, Ints]]
    broken: list[Block]


def take_census(shipped: Shipped, *bundles: Bundle) -> Census:
    return census_of(shipped.database, bundles)


def census_of(database: Database, bundles: Sequence[Bundle]) -> Census:
    rules, count = database.model.rules, database.variable_count
    blocks = [block for bundle in bundles for block in bundle.blocks]
    degrees = np.zeros(count, np.int64)
    ties = [
        spanning_ties((b.variables for b in blocks if rules[b.rule].hard == hard), degrees)
        for hard in (False, True)
    ]
    counts = np.zeros(len(rules), np.int64)
    np.add.at(counts, [block.rule for block in blocks], [block.size for block in blocks])
    broken = [block for bundle in bundles for block in bundle.broken]
    return Census(degrees, ties[0], ties[1], counts, [bundle.keys for bundle in bundles], broken)


def spanning_ties(tables: Iterable[IntTable], degrees: Longs) -> IntTable:
    """Pairs of variables that connect whatever the rows do. The rows are added to `degrees`."""
    forest = Forest.of(len(degrees))
    link.bind((variables, forest, degrees) for variables in tables)()
    return forest.ties.compress(forest.parents != np.arange(len(degrees)), axis=0)
