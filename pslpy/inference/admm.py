"""Consensus ADMM for hinge-loss potentials under hard linear constraints.

It stops on a proof: any duals give a lower bound on the objective, so the gap to that bound says
how far the values can still be from the optimum.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats
from pslpy.grounding.program import Weights
from pslpy.inference.curves import build_curves
from pslpy.inference.descent import Descent, State
from pslpy.inference.feasibility import find_conflict
from pslpy.inference.iteration import Iteration, Team
from pslpy.inference.local import WHOLE_ITERATIONS, settle
from pslpy.inference.problem import Problem
from pslpy.inference.repair import repaired
from pslpy.inference.rewards import linear_rewards
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Checkpoint, Conflict, Solution, Start, Status
from pslpy.progress import Progress, quiet

_TOLERANCE = 1e-4
# By default a small program goes on toward this, until it has done about 10 ms of work.
_POLISHED, _POLISH_WORK = 1e-10, 8_000_000
_REPAIRABLE = 100  # times the tolerance
_FIRST_DOUBT = 200  # iterations before hard rules that still do not hold are examined alone


class _Answer(NamedTuple):
    values: Floats
    objective: float
    violation: float

    def checkpoint(self, iteration: int, bound: float) -> Checkpoint:
        return Checkpoint(iteration, self.objective, abs(self.objective - bound), self.violation)


@dataclass(frozen=True)
class _Objective:
    """The convex weights, and the linear terms that stand for everything else."""

    problem: Problem
    weights: Floats
    slopes: Floats
    constant: float

    def answer(self, values: Floats) -> _Answer:
        """Judged on every potential, whatever the working set holds."""
        penalties = self.problem.penalties(values)
        total = (penalties * self.weights).sum() + (self.slopes * values).sum() + self.constant
        return _Answer(values, float(total), float(penalties[self.problem.hard].max(initial=0.0)))

    def share(self, point: Checkpoint) -> float:
        """The gap as a share of the objective."""
        rounding, floor = self._scales
        return max(point.gap - rounding, 0) / max(abs(point.objective), floor)

    def meets(self, point: Checkpoint, tolerance: float) -> bool:
        return max(self.share(point), 2 * point.violation) <= tolerance

    @cached_property
    def _scales(self) -> tuple[float, float]:
        """The rounding error of a gap, and a stand-in for an objective that is nearly 0."""
        sizes = np.abs(np.concatenate([self.weights, self.slopes[self.slopes != 0]]))
        if not sizes.any():
            return 0.0, 1.0
        parts = self.problem.potentials
        mass = sum(float(self.weights[part.slots].mean()) * part.size for part in parts)
        return 1e-15 * (mass + float(sizes.sum())), 1e-4 * float(sizes[sizes > 0].min())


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
    objective = _Objective(problem, np.maximum(problem.flatten(weights), 0), rewards, constant)
    with ThreadPoolExecutor(max(1, threads - 1)) as helpers:
        state, duals = _begin(objective, start, Team(helpers, threads))
        course = _locally(objective, state, start, settings.tolerance or _TOLERANCE)
        course = course or _globally(objective, state, start, settings, progress)
    restart = Start(state.values, problem.split(duals), course.step)
    iterations, history = course.history[-1].iteration, tuple(course.history)
    return Solution(course.status, *course.answer, iterations, history, restart, course.conflict)


class _Course(NamedTuple):
    status: Status
    answer: _Answer
    history: list[Checkpoint]
    step: float = 1.0
    conflict: tuple[Conflict, ...] = ()


def _resting(tolerance: float) -> float:
    """Heavy rules can dwarf the rest of the objective, so no variable may move more than this."""
    return sqrt(tolerance) / 5


def _locally(
    objective: _Objective, state: State, start: Start | None, tolerance: float
) -> _Course | None:
    """The solution, if settling the variables that a small change disturbed is enough."""
    if start is None or start.disturbed is None:
        return None
    if (bound := settle(state, start.disturbed, _resting(tolerance))) is None:
        return None
    answer = objective.answer(repaired(state.potentials, state.values))
    point = answer.checkpoint(WHOLE_ITERATIONS, bound + objective.constant)
    return (
        _Course("solved", answer, [point], start.step)
        if objective.meets(point, tolerance)
        else None
    )


def _globally(
    objective: _Objective, state: State, start: Start | None, settings: Admm, progress: Progress
) -> _Course:
    descent = Descent(state, step=min(max(start.step, 0.1), 100.0) if start else 1.0)
    tolerance = settings.tolerance or _TOLERANCE
    history: list[Checkpoint] = []
    conflict: tuple[Conflict, ...] | None = None
    next_doubt = _FIRST_DOUBT
    while not conflict and (left := settings.max_iterations - descent.iterations) > 0:
        survey = descent.advance(min(left, _stride(descent.iterations, start)))
        gap = abs(survey.objective - survey.bound) + survey.slack
        point = Checkpoint(
            descent.iterations, survey.objective + objective.constant, gap, survey.violation
        )
        last = descent.iterations == settings.max_iterations
        polishing = settings.tolerance is None and descent.work < _POLISH_WORK and not last
        wanted = _POLISHED if polishing else tolerance

        close = max(objective.share(point), point.violation / _REPAIRABLE) <= wanted
        close = close and descent.longest_move() <= _resting(wanted)
        close = close and (state.linear or descent.unhindered(5 * _resting(wanted)))
        if close:
            answer = objective.answer(repaired(state.potentials, state.values))
            point = answer.checkpoint(descent.iterations, survey.bound + objective.constant)
        history.append(point)
        if close and objective.meets(point, wanted):
            descent.finish()
            return _Course("solved", answer, history, descent.step)
        if close and not descent.complete():
            continue

        doubted = descent.iterations >= next_doubt or last
        if doubted and conflict is None and 2 * survey.violation > tolerance:
            problem, allowed = objective.problem, tolerance / 2
            conflict = find_conflict(problem, state.values, allowed, next_doubt, state.team)
            next_doubt *= 4
        error = max(objective.share(point), survey.violation)
        descent.adapt(error)
        done = log(min(max(error, tolerance), 1.0)) / log(tolerance)
        progress("solving", done, f"iteration {descent.iterations:,}, gap {error:.1e}")

    descent.finish()
    status: Status = "infeasible" if conflict else "not_converged"
    return _Course(status, objective.answer(state.values), history, conflict=conflict or ())


def _stride(done: int, start: Start | None) -> int:
    """Iterations until the next survey, which costs about as much as one of them."""
    if start and done < 20:
        return 5
    return 10 if done < 200 else 20


def _begin(objective: _Objective, start: Start | None, team: Team) -> tuple[State, list[Floats]]:
    """The first state, and the duals of all potentials, which it shares."""
    problem, weights = objective.problem, objective.weights
    curves, load = build_curves(problem.knots, weights, objective.slopes)
    if start is None:
        # Begin where each variable's own potentials would put it.
        values = problem.program.database.start.copy()
        Iteration([], curves, weights, values, team).advance(1.0)
        duals = [np.zeros(potentials.size) for potentials in problem.potentials]
    else:
        values, duals = start.values.copy(), problem.merge(start.duals)
    coupling = [problem.potentials[at] for at in problem.coupling]
    own = [duals[at] for at in problem.coupling]
    linear = any(not (part.squared or part.hard) for part in problem.potentials)
    return State(coupling, own, curves, load, weights, values, linear, team), duals
