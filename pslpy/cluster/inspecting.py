"""Questions about a sharded program's groundings, which each part answers for its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from pslpy.arrays import Floats, FloatTable, Ints
from pslpy.cluster.connection import StateLost
from pslpy.cluster.held import persist
from pslpy.cluster.parts import Part
from pslpy.cluster.shards import ShardedProgram
from pslpy.cluster.solving import Duals, PartSolver, solve
from pslpy.grounding.program import Block, Weights
from pslpy.inference.solution import Start
from pslpy.reporting.answer import Answer


@dataclass(frozen=True, eq=False)
class ShardedAnswer(Answer):
    program: ShardedProgram

    def totals(self) -> FloatTable:
        return np.sum(self._on_parts(_totals), axis=0)

    def worst(self, rules: Sequence[int], violated: bool | None, limit: int) -> FloatTable:
        return np.concatenate(self._on_parts(_worst, list(rules), violated, limit), axis=1)

    def holding(self, variables: Ints | None) -> tuple[list[Block], list[Floats]]:
        def attempt() -> list:
            try:
                return self._duals[-1].held.call(_holding, variables)
            except StateLost:
                # The duals went with a worker. From these values, they are soon found again.
                settings, start = (
                    self._duals[-1].settings,
                    Start(self.values, cast(tuple, self._duals[-1])),
                )
                again = solve(self.program, self.weights, settings, start=start)
                self._duals[-1] = cast(Duals, again.restart.duals)
                raise

        found = [pair for own in persist(attempt) for pair in own]
        return [block for block, _ in found], [duals for _, duals in found]

    @cached_property
    def _duals(self) -> list[Duals]:
        return [cast(Duals, self.duals)]

    def _on_parts(self, function: Callable, *arguments: Any) -> list:
        return self.program.shards.map(function, self.weights, self.values, *arguments)


def _totals(part: Part, weights: Weights, values: Floats) -> FloatTable:
    return Answer(part.counted.program, weights, values[part.variables]).totals()


def _worst(part: Part, weights: Weights, values: Floats, *filters: Any) -> FloatTable:
    worst = Answer(part.counted.program, weights, values[part.variables]).worst(*filters)
    worst[2] = part.variables[worst[2].astype(int)]
    return worst


def _holding(solver: PartSolver, variables: Ints | None) -> list[tuple[Block, Floats]]:
    part, start = solver.part, solver.restart()
    program = part.counted.program
    if variables is not None:
        variables = np.flatnonzero(np.isin(part.variables, variables)).astype(np.int32)
    answer = Answer(program, (), start.values, start.duals[: len(program.blocks)])
    pairs = zip(*answer.holding(variables), strict=True)
    return [(part.exported(block), duals) for block, duals in pairs if block.size]
