"""One worker's share of a program. It never changes, so Dask can rebuild it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints, Longs
from pslpy.cluster.bundles import Bundle
from pslpy.cluster.dealing import Layout
from pslpy.cluster.shipping import Shipped, worker_resources, worker_store
from pslpy.data.dataset import Dataset
from pslpy.grounding.database import Database, Recipe
from pslpy.grounding.program import Block, GroundProgram
from pslpy.inference.iteration import Team
from pslpy.inference.problem import Problem, prepare
from pslpy.language.model import CheckedModel


class Overlap(NamedTuple):
    """Where the variables that two parts share stand on each one's boundary."""

    mine: Longs | slice
    theirs: Longs | slice


@dataclass(frozen=True, eq=False)
class Part:
    model: CheckedModel
    keys: Mapping[int, Ints]
    rows: Bundle
    variables: Ints  # in the whole program; its own come first, and then copies of others'
    owned: int
    start: Floats
    boundary: Ints  # its variables that other parts hold too
    overlaps: Sequence[Overlap]  # with each neighbour, itself among them

    @cached_property
    def counted(self) -> Problem:
        """The rows that no other part has."""
        return self._problem(self.rows.blocks)

    @cached_property
    def problem(self) -> Problem:
        """With all soft rows on single variables, so that every copy of one takes the same step."""
        blocks, copies = self.rows.blocks, self.rows.copies
        return self._problem([*blocks, *copies]) if copies else self.counted

    def team(self) -> Team:
        own = worker_resources()
        return Team(ThreadPoolExecutor(max(1, own.threads - 1)), own.threads, own.room)

    def total(self, messages: Sequence[Floats]) -> Floats:
        """The neighbours' numbers for the boundary, added in the same order by every holder."""
        total = np.zeros((*messages[0].shape[:-1], len(self.boundary)))
        for (mine, theirs), message in zip(self.overlaps, messages, strict=True):
            total[..., mine] += message[..., theirs]
        return total

    def as_owner(self, values: Floats) -> Floats:
        """Numbers for the boundary, whose sum over all holders is each owner's value."""
        return values[self.boundary] * (self.boundary < self.owned)

    def exported(self, block: Block) -> Block:
        """One of its blocks, on the variables of the whole program."""
        return block._replace(variables=self.variables[block.variables])

    def _problem(self, blocks: Sequence[Block]) -> Problem:
        model, dataset = self.model, Dataset(worker_store(), {})
        database = Database(model, dataset, {}, {}, len(self.start), np.zeros(1), Recipe(model))
        vars(database)["start"] = self.start
        return prepare(GroundProgram(database, tuple(blocks), self.keys, ()))

    def __sizeof__(self) -> int:
        return self.rows.__sizeof__() + self.variables.nbytes + self.start.nbytes

    def __getstate__(self) -> dict[str, Any]:
        """What is cached belongs to one process."""
        return {name: getattr(self, name) for name in self.__match_args__}


def build_part(shipped: Shipped, layout: Layout, index: int, *hands: Bundle) -> Part:
    owned, database, boundary = layout.owned[index], shipped.database, layout.boundary
    variables = np.concatenate([owned, layout.copies(index)])
    places = np.zeros(database.variable_count, np.int32)
    places[variables] = np.arange(len(variables))
    mine = boundary.held_by(index)
    overlaps = [
        Overlap(_chosen(theirs[mine]), _chosen(mine[theirs]))
        for theirs in map(boundary.held_by, boundary.neighbours(index))
    ]
    rows = Bundle(
        [block for hand in hands for block in hand.blocks],
        [block for hand in hands for block in hand.copies],
    )
    start, edge = database.start[variables], places[boundary.variables[mine]]
    return Part(database.model, layout.keys, rows, variables, len(owned), start, edge, overlaps)


def _chosen(flags: np.ndarray) -> Longs | slice:
    return slice(None) if flags.all() else np.flatnonzero(flags)
