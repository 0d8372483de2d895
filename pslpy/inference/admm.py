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
from pslpy.inference.descent import Descent
from pslpy.inference.feasibility import find_conflict
from pslpy.inference.iteration import Iteration, Team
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

    @cached_property
    def negligible(self) -> float:
        """A gap this small is met whatever the objective, whose optimum may be 0."""
        sizes = np.abs(np.concatenate([self.weights, self.slopes[self.slopes != 0]]))
        if not sizes.any():
            return 1e-100
        parts = self.problem.potentials
        mass = sum(float(self.weights[part.slots].mean()) * part.size for part in parts)
        return 1e-14 * (mass + float(sizes.sum())) + 1e-12 * float(sizes[sizes > 0].min())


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
        return _minimise(objective, settings, start, Team(helpers, threads), progress)


def _minimise(
    objective: _Objective, settings: Admm, start: Start | None, team: Team, progress: Progress
) -> Solution:
    problem, tolerance = objective.problem, settings.tolerance or _TOLERANCE
    descent, values, duals = _begin(objective, start, team)
    history: list[Checkpoint] = []
    status: Status = "not_converged"
    conflict: tuple[Conflict, ...] | None = None
    next_doubt = _FIRST_DOUBT

    def share(gap: float, of: float) -> float:
        return max(gap - objective.negligible, 0) / max(abs(of), objective.negligible)

    while (left := settings.max_iterations - descent.iterations) > 0:
        survey = descent.advance(min(left, _stride(descent.iterations, warm=start is not None)))
        value, bound = survey.objective + objective.constant, survey.bound + objective.constant
        gap = abs(value - bound) + survey.slack
        history.append(Checkpoint(descent.iterations, value, gap, survey.violation))
        last = descent.iterations == settings.max_iterations
        polishing = settings.tolerance is None and descent.work < _POLISH_WORK and not last
        wanted = _POLISHED if polishing else tolerance

        # Heavy rules can dwarf the rest of the objective, so no variable may be moving either.
        resting = descent.longest_move() <= sqrt(wanted) / 5
        if resting and max(share(gap, value), survey.violation / _REPAIRABLE) <= wanted:
            answer = objective.answer(repaired(problem.potentials, values))
            gap = abs(answer.objective - bound)
            if max(share(gap, answer.objective), 2 * answer.violation) <= wanted:
                history[-1] = Checkpoint(
                    descent.iterations, answer.objective, gap, answer.violation
                )
                status = "solved"
                break
            if not descent.complete():
                continue
        doubted = descent.iterations >= next_doubt or last
        if doubted and conflict is None and 2 * survey.violation > tolerance:
            conflict = find_conflict(problem, values, tolerance / 2, next_doubt, team)
            next_doubt *= 4
            if conflict:
                status = "infeasible"
                break
        error = max(share(history[-1].gap, value), survey.violation)
        descent.adapt(error)
        done = log(min(max(error, tolerance), 1.0)) / log(tolerance)
        progress("solving", done, f"iteration {descent.iterations:,}, gap {error:.1e}")

    descent.finish()
    if status != "solved":
        answer = objective.answer(values)
    restart = Start(values, problem.split(duals), descent.step if status == "solved" else 1.0)
    return Solution(status, *answer, descent.iterations, tuple(history), restart, conflict or ())


def _stride(done: int, *, warm: bool) -> int:
    """Iterations until the next survey, which costs about as much as one of them."""
    return 5 if warm and done < 20 else 10 if done < 200 else 20


def _begin(
    objective: _Objective, start: Start | None, team: Team
) -> tuple[Descent, Floats, list[Floats]]:
    problem, weights = objective.problem, objective.weights
    curves, load = build_curves(problem.knots, weights, objective.slopes)
    if start is None:
        # Begin where each variable's own potentials would put it.
        values = problem.program.database.start.copy()
        Iteration([], curves, weights, values, team).advance(1.0)
        duals = [np.zeros(potentials.size) for potentials in problem.potentials]
    else:
        values, duals = start.values.copy(), problem.merge(start.duals)
    descent = Descent(
        [problem.potentials[at] for at in problem.coupling],
        [duals[at] for at in problem.coupling],
        curves,
        load,
        weights,
        values,
        team,
        step=min(max(start.step, 0.1), 100.0) if start else 1.0,
        anchored=any(not (p.squared or p.hard) for p in problem.potentials),
    )
    return descent, values, duals
