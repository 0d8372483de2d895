"""The predictor under `admm`, on a cluster. Only the client buys, and so calls providers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pslpy.acquisition.layout import linked_pairs
from pslpy.acquisition.predictor import Convex
from pslpy.cluster.parts import Part
from pslpy.cluster.shards import ground_shards
from pslpy.cluster.solving import solve
from pslpy.grounding.database import Database
from pslpy.grounding.program import GroundProgram, Weights
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Solution, Start


class ClusterConvex(Convex):
    """Each state is ground afresh, and its solve starts from the last one's values."""

    def _ground(self, database: Database) -> GroundProgram:
        return ground_shards(database)

    def _links(self, program: Any) -> Iterable[np.ndarray]:
        return program.shards.map(_pairs)

    def _reground(
        self, program: GroundProgram, database: Database, start: Start | None
    ) -> tuple[GroundProgram, Start | None]:
        return ground_shards(database), start and Start(start.values, ())

    def _solve(
        self, program: Any, weights: Weights, settings: Admm, start: Start | None
    ) -> Solution:
        return solve(program, weights, settings, start=start)


def _pairs(part: Part) -> np.ndarray:
    return part.variables[linked_pairs(part.counted.program)]
