"""The host for learning whose potentials stay on the workers."""

from collections.abc import Callable

from pslpy.arrays import Floats
from pslpy.cluster.held import persist
from pslpy.cluster.shards import ground_shards
from pslpy.cluster.solving import solve
from pslpy.grounding.database import Database
from pslpy.inference.problem import prepare
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Solution, Start
from pslpy.progress import Progress


class Spread:
    persist = staticmethod(persist)

    def __init__(self, database: Database, progress: Progress) -> None:
        self._program = ground_shards(database, progress)
        shards, self.problem = self._program.shards, prepare(self._program)
        self.map, self.hold, self.assemble = shards.map, shards.hold, shards.assemble
        self.connected = shards.connected

    def solve(self, weights: list[Floats], settings: Admm, start: Start | None) -> Solution:
        return solve(self._program, weights, settings, start=start)

    def side_by_side(self, *jobs: Callable[[], Floats]) -> list[Floats]:
        """In turn, since each keeps every worker busy."""
        return [job() for job in jobs]
