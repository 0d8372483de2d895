"""Decides whether the hard rules of all parts can hold, and fetches those that cannot."""

import numpy as np

from pslpy.arrays import Floats
from pslpy.cluster.connection import StateLost
from pslpy.cluster.engine import ClusterEngine, PartEngine
from pslpy.cluster.held import Held
from pslpy.cluster.parts import Part
from pslpy.cluster.shards import Shards
from pslpy.grounding.program import Block
from pslpy.inference.feasibility import (
    contradicts,
    dual_norms,
    involved,
    softened,
    worst_conflict,
)


class _HardRules(PartEngine):
    def __init__(self, part: Part, solver: PartEngine | None) -> None:
        if solver is None:
            raise StateLost
        state, self._duals = softened(part.counted, solver.state.values, solver.state.team)
        super().__init__(part, state)

    def norms(self) -> tuple[float, float]:
        return dual_norms(self.state)

    def largest(self) -> float:
        return max((float(np.abs(own).max()) for own in self.state.duals), default=0.0)

    def involved(self, largest: float) -> list[tuple[Block, Floats]]:
        problem = self.part.counted
        sizes = [np.abs(own) for own in problem.split(self._duals)]
        found = zip(problem.program.blocks, sizes, involved(sizes, largest), strict=True)
        return [
            (self.part.exported(b.take(rows)), size[rows]) for b, size, rows in found if len(rows)
        ]


def find_conflict(
    shards: Shards, solvers: Held, allowed: float, iterations: int
) -> tuple[Block, ...] | None:
    """As `feasibility.find_conflict`."""
    held = shards.hold(_HardRules, earlier=[solvers])
    engine = ClusterEngine(held, linear=False)

    def norms() -> tuple[float, float]:
        sizes, squares = zip(*engine.ask("norms"), strict=True)
        return sum(sizes), sum(squares)

    try:
        if not (proven := contradicts(engine, norms, allowed, iterations)):
            return None if proven is None else ()
        found = engine.ask("involved", max(engine.ask("largest")))
    finally:
        held.release()
    blocks, sizes = zip(*(pair for own in found for pair in own), strict=True)
    worst = worst_conflict(blocks, sizes, len(shards.layout.ownership.owners))
    return tuple(blocks[at].take(rows) for at, rows in worst)
