"""ADMM over a sharded program: the steering of one process, on the cluster's engine."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from pslpy.arrays import Floats
from pslpy.cluster.conflicts import find_conflict
from pslpy.cluster.connection import StateLost
from pslpy.cluster.engine import ClusterEngine, PartEngine
from pslpy.cluster.held import Held, Talk, persist
from pslpy.cluster.parts import Part
from pslpy.cluster.shards import ShardedProgram, Shards
from pslpy.grounding.program import Weights
from pslpy.inference.admm import LocalObjective, begin
from pslpy.inference.engine import State
from pslpy.inference.repair import repaired
from pslpy.inference.rewards import linear_rewards
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Solution, Start
from pslpy.inference.stopping import Answer, Scales, converge
from pslpy.progress import Progress, quiet

_REPAIR_ROUNDS = 4  # where hard rules cross between parts


@dataclass(frozen=True)
class Duals:
    """Stands for a `Start`'s duals, which stay on the workers."""

    held: Held
    settings: Admm  # that they were found with


class _Facts(NamedTuple):
    constant: float
    scales: Scales
    crossing: bool  # whether a hard row holds a variable of another part


class PartSolver(PartEngine):
    def __init__(
        self, part: Part, state: State, duals: list[Floats], slopes: Floats, constant: float
    ) -> None:
        super().__init__(part, state)
        self._duals, self._running = duals, True
        own_slopes = slopes * (np.arange(len(slopes)) < part.owned)
        self._objective = LocalObjective(part.counted, state, own_slopes, constant)

    def facts(self) -> _Facts:
        hard = (rows.variables for rows in self.state.potentials if rows.hard)
        crossing = any(table.max() >= self.part.owned for table in hard)
        return _Facts(self._objective.constant, self._objective.scales, crossing)

    def answer(self, repairs: int) -> Talk[Answer]:
        values, edge = self.state.values, self.part.boundary
        for _ in range(repairs):
            before, values = values[edge], repaired(self.state.potentials, values)
            moves = values[edge] - before
            moved, movers = yield np.stack([moves, moves != 0])
            values[edge] = np.clip(before + moved / np.maximum(movers, 1), 0, 1)
        objective = replace(self._objective, state=self.state._replace(values=values))
        return objective.answer(repair=False)._replace(values=values[: self.part.owned].copy())

    def restart(self) -> Start:
        if self._running:
            self.local.save()
        return Start(np.clip(self.state.values, 0, 1), self.part.problem.split(self._duals))

    def retire(self) -> None:
        """Keep only what a warm start or an explanation needs."""
        self._running = False
        self.state = self.state._replace(curves=None, load=None, team=None)  # type: ignore[arg-type]
        del self.local, self._objective


def _begin(
    part: Part,
    earlier: PartSolver | None,
    weights: Weights,
    values: Floats | None,
    linear: bool,
) -> Talk[PartSolver]:
    problem, edge = part.problem, part.boundary
    rewards, constant = linear_rewards(part.counted.program, weights)
    rewards[edge] = yield rewards[edge]
    start = earlier.restart() if earlier else None
    if start is None and values is not None:
        duals = tuple(np.broadcast_to(0.0, block.size) for block in problem.program.blocks)
        start = Start(values[part.variables], duals)
    state, own = begin(
        problem, np.maximum(problem.flatten(weights), 0), rewards, start, part.team()
    )
    state.values[edge] = yield part.as_owner(state.values)
    return PartSolver(part, state._replace(linear=linear), own, rewards, constant)


class ClusterObjective:
    def __init__(self, shards: Shards, held: Held, engine: ClusterEngine) -> None:
        self._shards, self._held, self._engine = shards, held, engine
        constants, scales, crossing = zip(*engine.ask("facts"), strict=True)
        self.constant = sum(constants)
        self.scales = Scales(sum(own.rounding for own in scales), min(own.floor for own in scales))
        self._repairs = _REPAIR_ROUNDS if any(crossing) else 1

    def answer(self, *, repair: bool) -> Answer:
        rounds = self._repairs * repair
        answers = self._engine.ask("answer", rounds, rounds=rounds)
        values, objectives, violations = zip(*answers, strict=True)
        return Answer(self._shards.assemble(values), sum(objectives), max(violations))

    def conflict(self, allowed: float, iterations: int) -> Any:
        """Blocks of the groundings themselves, as the client has none to point into."""
        return find_conflict(self._shards, self._held, allowed, iterations)


def solve(
    program: ShardedProgram,
    weights: Weights,
    settings: Admm,
    *,
    start: Start | None = None,
    progress: Progress = quiet,
) -> Solution:
    """As `admm.solve`. If a worker is lost, it begins again from where the others stand."""
    shards, pairs = program.shards, zip(program.rules, program.counts, strict=True)
    linear = any(count and not (rule.squared or rule.hard) for rule, count in pairs)
    values, step = (start.values, start.step) if start else (None, None)
    duals: object = start.duals if start else None
    begun: list[Held] = []

    def attempt() -> Solution:
        earlier = begun[0] if begun else duals.held if isinstance(duals, Duals) else None
        held = shards.hold(_begin, weights, values, linear, rounds=2, earlier=[earlier])
        if begun:
            begun.pop().release()
        begun.append(held)
        engine = ClusterEngine(held, linear)
        course = converge(ClusterObjective(shards, held, engine), engine, step, settings, progress)
        with suppress(StateLost):  # the answer stands
            engine.ask("retire")
        held_duals = cast(tuple, Duals(held, settings))
        return course.solution(Start(course.answer.values, held_duals, course.step))

    try:
        return persist(attempt)
    except BaseException:
        for held in begun:
            held.release()
        raise
