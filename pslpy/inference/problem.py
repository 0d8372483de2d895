"""A program in the solver's layout: few large arrays, and one vector of all the weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pslpy.arrays import Flags, Floats, Longs, compact
from pslpy.grounding.program import Block, GroundProgram, Weights
from pslpy.inference.knots import Knots, find_knots
from pslpy.inference.rows import Potentials, add_penalties
from pslpy.room import Room

# Blocks of few rows cost more to call for than to solve, so they merge: the small with any of their
# shape, and those of modest size only if they can go on sharing their coefficients.
_SMALL_BLOCK, _MODEST_BLOCK = 1024, 16_384


@dataclass(frozen=True, eq=False)
class Problem:
    """All that the solver works out once for a program, whatever the weights."""

    program: GroundProgram
    potentials: tuple[Potentials, ...]
    sources: tuple[tuple[int, ...], ...]  # the blocks that each is made of, in order
    offsets: Longs  # (rules + 1,): where each rule's weights start in the vector

    @property
    def room(self) -> Room:
        return self.program.database.store.room

    @cached_property
    def coupling(self) -> list[int]:
        """The potentials that need local copies: those that tie variables, or are hard."""
        return [at for at, p in enumerate(self.potentials) if p.hard or p.variables.shape[1] > 1]

    @cached_property
    def knots(self) -> Knots:
        coupling = set(self.coupling)
        lone = [p for at, p in enumerate(self.potentials) if at not in coupling]
        return find_knots(lone, self.program.variable_count, self.room)

    @cached_property
    def hard(self) -> Flags:
        """Which places in the vector of weights belong to hard rules."""
        return np.repeat([rule.hard for rule in self.program.rules], np.diff(self.offsets))

    def flatten(self, weights: Weights) -> Floats:
        """The vector of all weights, with 0 for a hard rule."""
        vector = np.concatenate([[], *weights])
        return np.where(np.isinf(vector), 0.0, vector)

    def by_rule(self, vector: Floats) -> list[Floats]:
        return np.split(vector, self.offsets[1:-1])

    def penalties(self, values: Floats) -> Floats:
        """For each weight, its potentials' unweighted sum; for a hard rule, its worst violation."""
        penalties = np.zeros(self.offsets[-1])
        add_penalties.bind((potentials, values, penalties) for potentials in self.potentials)()
        return penalties

    def merge(self, by_block: Sequence[Floats]) -> list[Floats]:
        """A copy of a number for each row of each block, in this layout."""
        groups = ([by_block[block] for block in blocks] for blocks in self.sources)
        return [self.room.shelve(np.concatenate(group)) for group in groups]

    def split(self, merged: Sequence[Floats]) -> tuple[Floats, ...]:
        """The inverse of `merge`."""
        by_block = {}
        for blocks, numbers in zip(self.sources, merged, strict=True):
            start = 0
            for block in blocks:
                stop = start + self.program.blocks[block].size
                by_block[block], start = numbers[start:stop], stop
        return tuple(by_block[block] for block in range(len(by_block)))


def prepare(program: GroundProgram) -> Problem:
    offsets = np.cumsum([0, *map(len, program.written_weights())])
    groups: dict[object, list[int]] = {}
    converted = [_convert(program, block, offsets) for block in program.blocks]
    for at, potentials in enumerate(converted):
        shape = potentials.variables.shape[1], *potentials[4:]
        key: object = shape
        if potentials.size >= _SMALL_BLOCK:
            modest = potentials.size < _MODEST_BLOCK and len(potentials.coefficients) == 1
            key = (shape, potentials.coefficients.tobytes()) if modest else at
        groups.setdefault(key, []).append(at)
    shelve = program.database.store.room.shelve
    parts = ([converted[at] for at in group] for group in groups.values())
    merged = tuple(own[0] if len(own) == 1 else _concatenate(own).held(shelve) for own in parts)
    return Problem(program, merged, tuple(map(tuple, groups.values())), offsets)


def _convert(program: GroundProgram, block: Block, offsets: Longs) -> Potentials:
    rule = program.rules[block.rule]
    slots = (block.slots if len(block.slots) else np.zeros(1, np.int32)) + int(offsets[block.rule])
    return Potentials(
        block.variables,
        block.coefficients,
        block.constants,
        slots,
        rule.squared,
        rule.equality,
        rule.hard,
    )


def _concatenate(parts: list[Potentials]) -> Potentials:
    def joined(arrays: list[np.ndarray]) -> np.ndarray:
        if all(len(array) == 1 for array in arrays) and (np.array(arrays) == arrays[0]).all():
            return arrays[0]
        pairs = zip(arrays, parts, strict=True)
        return np.concatenate([a if len(a) == p.size else a.repeat(p.size, 0) for a, p in pairs])

    return parts[0]._replace(
        variables=np.concatenate([part.variables for part in parts]),
        coefficients=joined([part.coefficients for part in parts]),
        constants=compact(np.concatenate([part.constants for part in parts])),
        slots=joined([part.slots for part in parts]),
    )
