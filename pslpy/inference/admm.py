"""Consensus ADMM for hinge-loss potentials under hard linear constraints, in one process."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pslpy.arrays import Floats
from pslpy.grounding.program import Weights
from pslpy.inference.curves import build_curves
from pslpy.inference.direct import Direct
from pslpy.inference.engine import LocalEngine, State
from pslpy.inference.feasibility import find_conflict
from pslpy.inference.iteration import Iteration, Team
from pslpy.inference.local import WHOLE_ITERATIONS, settle
from pslpy.inference.problem import Problem
from pslpy.inference.repair import repaired
from pslpy.inference.rewards import linear_rewards
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Conflict, Solution, Start
from pslpy.inference.stopping import TOLERANCE, Answer, Course, Scales, converge, resting
from pslpy.progress import Progress, quiet


@dataclass(frozen=True)
class LocalObjective:
    """The convex weights of `state`, and the linear terms that stand for everything else."""

    problem: Problem
    state: State
    slopes: Floats
    constant: float

    def answer(self, *, repair: bool) -> Answer:
        state = self.state
        values = repaired(state.potentials, state.values) if repair else state.values
        penalties = self.problem.penalties(values)
        total = (penalties * state.weights).sum() + (self.slopes * values).sum() + self.constant
        return Answer(values, float(total), float(penalties[self.problem.hard].max(initial=0.0)))

    def conflict(self, allowed: float, iterations: int) -> tuple[Conflict, ...] | None:
        return find_conflict(self.problem, self.state.values, allowed, iterations, self.state.team)

    @cached_property
    def scales(self) -> Scales:
        weights, parts = self.state.weights, self.problem.potentials
        mass = sum(float(weights[p.slots].sum()) * p.size / len(p.slots) for p in parts)
        return Scales.of(weights, self.slopes, mass)


def solve(
    problem: Problem,
    weights: Weights,
    settings: Admm,
    *,
    start: Start | None = None,
    slopes: Floats | None = None,
    threads: int = 1,
    progress: Progress = quiet,
) -> Solution:
    """The MAP state. `slopes` adds a linear term for each variable to the objective."""
    rewards, constant = linear_rewards(problem.program, weights)
    if slopes is not None:
        rewards += slopes
    with ThreadPoolExecutor(max(1, threads - 1)) as helpers:
        team = Team(helpers, threads, problem.room)
        state, duals = begin(problem, np.maximum(problem.flatten(weights), 0), rewards, start, team)
        objective = LocalObjective(problem, state, rewards, constant)
        tolerance, step = settings.tolerance or TOLERANCE, start.step if start else None
        direct = Direct(problem, state, rewards, objective, tolerance)
        course = _locally(objective, start, tolerance) or converge(
            objective, LocalEngine(state), step, settings, progress, direct
        )
    return course.solution(Start(state.values, problem.split(duals), course.step))


def _locally(objective: LocalObjective, start: Start | None, tolerance: float) -> Course | None:
    """The solution, if settling the variables that a small change disturbed is enough."""
    if start is None or start.disturbed is None:
        return None
    if (bound := settle(objective.state, start.disturbed, resting(tolerance))) is None:
        return None
    answer = objective.answer(repair=True)
    point = answer.checkpoint(WHOLE_ITERATIONS, bound + objective.constant)
    met = objective.scales.meets(point, tolerance)
    return Course("solved", answer, [point], start.step) if met else None


def begin(
    problem: Problem, weights: Floats, slopes: Floats, start: Start | None, team: Team
) -> tuple[State, list[Floats]]:
    """The first state, and the duals of all potentials, which it shares."""
    curves, load = build_curves(problem.knots, weights, slopes, team.room)
    if start is None:
        # Begin where each variable's own potentials would put it.
        values = problem.program.database.start.copy()
        Iteration([], curves, weights, values, team).advance(1.0)
        duals = [
            team.room.zeros(potentials.size, shelved=True) for potentials in problem.potentials
        ]
    else:
        values, duals = start.values.copy(), problem.merge(start.duals)
    coupling = [problem.potentials[at] for at in problem.coupling]
    own = [duals[at] for at in problem.coupling]
    linear = any(not (part.squared or part.hard) for part in problem.potentials)
    return State(coupling, own, curves, load, weights, values, linear, team), duals
