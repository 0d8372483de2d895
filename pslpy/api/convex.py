"""A program under `infer admm`, in this process or on the call's cluster."""

from typing import TYPE_CHECKING, cast

from pslpy.grounding.database import Database
from pslpy.grounding.grounder import ground
from pslpy.grounding.program import GroundProgram, Weights
from pslpy.inference import admm
from pslpy.inference.problem import Problem
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Solution, Start
from pslpy.progress import Progress, quiet

if TYPE_CHECKING:
    from pslpy.cluster.shards import ShardedProgram


def ground_convex(database: Database, progress: Progress = quiet) -> GroundProgram:
    """The program for ADMM: whole, or in shards."""
    if not database.on_cluster:
        return ground(database, progress)
    from pslpy.cluster.shards import ground_shards

    return ground_shards(database, progress)


def solve_convex(
    problem: Problem,
    weights: Weights,
    settings: Admm,
    start: Start | None = None,
    progress: Progress = quiet,
) -> Solution:
    """For a program that `ground_convex` gave."""
    database = problem.program.database
    if not database.on_cluster:
        threads = database.store.threads
        return admm.solve(
            problem, weights, settings, start=start, threads=threads, progress=progress
        )
    from pslpy.cluster.solving import solve

    program = cast("ShardedProgram", problem.program)
    return solve(program, weights, settings, start=start, progress=progress)
