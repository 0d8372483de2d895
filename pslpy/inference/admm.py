"""Consensus ADMM for hinge-loss potentials under hard linear constraints.

It stops on a proof: any duals give a lower bound on the objective, so the gap to that bound says
how far the values can still be from the optimum.
"""

from concurrent.futures import ThreadPoolExecutor
from math import log, sqrt

import numpy as np

from pslpy.arrays import Floats
from pslpy.grounding.program import Weights
from pslpy.inference.curves import build_curves
from pslpy.inference.descent import Descent
from pslpy.inference.feasibility import find_conflict
from pslpy.inference.iteration import Iteration, Team
from pslpy.inference.problem import Problem
from pslpy.inference.rewards import linear_rewards
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Checkpoint, Conflict, Solution, Start, Status
from pslpy.progress import Progress, quiet

_TOLERANCE = 1e-4
# By default a small program goes on toward this, until it has done about 10 ms of work.
_POLISHED, _POLISH_WORK = 1e-10, 8_000_000
_FIRST_DOUBT = 200  # iterations before hard rules that still do not hold are examined alone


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
    with ThreadPoolExecutor(max(1, threads - 1)) as helpers:
        return _solve(problem, weights, settings, start, slopes, Team(helpers, threads), progress)


def _solve(
    problem: Problem,
    weights: Weights,
    settings: Admm,
    start: Start | None,
    extra_slopes: Floats | None,
    team: Team,
    progress: Progress,
) -> Solution:
    slopes, constant = linear_rewards(problem.program, weights)
    if extra_slopes is not None:
        slopes += extra_slopes
    vector = np.maximum(problem.flatten(weights), 0)
    descent, values, duals = _begin(problem, vector, slopes, start, team)

    tolerance = settings.tolerance or _TOLERANCE
    floor = _smallest_objective(problem, vector, slopes) / tolerance
    history: list[Checkpoint] = []
    status: Status = "not_converged"
    conflict: tuple[Conflict, ...] | None = None
    next_doubt = _FIRST_DOUBT
    while (left := settings.max_iterations - descent.iterations) > 0:
        survey = descent.advance(min(left, 10 if descent.iterations < 200 else 20))
        objective = survey.objective + constant
        gap = abs(survey.objective - survey.bound) + survey.slack
        history.append(Checkpoint(descent.iterations, objective, gap, survey.violation))
        error = max(gap / max(abs(objective), floor), 2 * survey.violation)
        last = descent.iterations == settings.max_iterations
        polishing = settings.tolerance is None and descent.work < _POLISH_WORK and not last
        wanted = _POLISHED if polishing else tolerance
        # Heavy rules can dwarf the rest of the objective, so no variable may be moving either.
        if error <= wanted and descent.longest_move() <= sqrt(wanted) / 5:
            if descent.complete():
                status = "solved"
                break
            continue
        doubted = descent.iterations >= next_doubt or last
        if doubted and conflict is None and 2 * survey.violation > tolerance:
            conflict = find_conflict(problem, values, tolerance / 2, next_doubt, team)
            next_doubt *= 4
            if conflict:
                status = "infeasible"
                break
        descent.adapt(error)
        done = log(min(max(error, tolerance), 1.0)) / log(tolerance)
        progress("solving", done, f"iteration {descent.iterations:,}, gap {error:.1e}")
    descent.finish()

    penalties = problem.penalties(values)
    objective = float((penalties * problem.flatten(weights)).sum())
    if extra_slopes is not None:
        objective += float((extra_slopes * values).sum())
    violation = float(penalties[problem.hard].max(initial=0.0))
    restart = Start(values, problem.split(duals), descent.step if status == "solved" else 1.0)
    return Solution(
        status,
        values,
        objective,
        violation,
        descent.iterations,
        tuple(history),
        restart,
        conflict or (),
    )


def _begin(
    problem: Problem, weights: Floats, slopes: Floats, start: Start | None, team: Team
) -> tuple[Descent, Floats, list[Floats]]:
    curves, load = build_curves(problem.knots, weights, slopes)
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


def _smallest_objective(problem: Problem, weights: Floats, slopes: Floats) -> float:
    """A gap this small is met whatever the objective, whose optimum may be 0."""
    positive = np.concatenate([weights[weights > 0], np.abs(slopes[slopes != 0])])
    if not len(positive):
        return 1e-100
    total = sum(
        float(weights[potentials.slots].mean()) * potentials.size
        for potentials in problem.potentials
    )
    return 1e-14 * (total + float(positive.sum())) + 1e-12 * float(positive.min())
