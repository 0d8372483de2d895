"""Runs a descent until its answer is proven, or the hard rules are proven to conflict.

Any duals give a lower bound on the objective, so the gap to that bound says how far the values can
still be from the optimum.
"""

from math import log, sqrt
from typing import NamedTuple, Protocol

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference.descent import Descent
from pslpy.inference.engine import Engine
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Checkpoint, Conflict, Solution, Start, Status
from pslpy.progress import Progress

TOLERANCE = 1e-4
# By default a small program goes on toward this, for a few ms; for a tenth of that if warm.
_POLISHED, _POLISH_WORK, _WARM_POLISH_WORK = 1e-10, 3_000_000, 240_000
_REPAIRABLE = 100  # times the tolerance
_FIRST_DOUBT = 200  # iterations before hard rules that still do not hold are examined alone


class Answer(NamedTuple):
    values: Floats
    objective: float
    violation: float

    def checkpoint(self, iteration: int, bound: float) -> Checkpoint:
        return Checkpoint(iteration, self.objective, abs(self.objective - bound), self.violation)


class Scales(NamedTuple):
    rounding: float  # the rounding error of a gap
    floor: float  # stands in for an objective that is nearly 0

    @staticmethod
    def of(weights: Floats, slopes: Floats, mass: float) -> "Scales":
        """`mass` is the sum of all potentials' weights."""
        sizes = np.abs(np.concatenate([weights, slopes[slopes != 0]]))
        if not sizes.any():
            return Scales(0.0, 1.0)
        floor = max(1e-4 * float(sizes[sizes > 0].min()), 1e-300)
        return Scales(1e-15 * (mass + float(sizes.sum())), floor)

    def share(self, point: Checkpoint) -> float:
        """The gap as a share of the objective."""
        return max(point.gap - self.rounding, 0) / max(abs(point.objective), self.floor)

    def meets(self, point: Checkpoint, tolerance: float) -> bool:
        return max(self.share(point), 2 * point.violation) <= tolerance


class Objective(Protocol):
    """Judges an engine's values on every potential, whatever its working set holds."""

    @property
    def constant(self) -> float: ...
    @property
    def scales(self) -> Scales: ...
    def answer(self, *, repair: bool) -> Answer: ...
    def conflict(self, allowed: float, iterations: int) -> tuple[Conflict, ...] | None: ...


class Shortcut(Protocol):
    """Sees each unfinished checkpoint, and may give a proven answer within `left` iterations."""

    def __call__(
        self, point: Checkpoint, error: float, work: int, left: int
    ) -> tuple[Answer, Checkpoint] | None: ...


class Course(NamedTuple):
    status: Status
    answer: Answer
    history: list[Checkpoint]
    step: float = 1.0
    conflict: tuple[Conflict, ...] = ()

    def solution(self, restart: Start) -> Solution:
        iterations, history = self.history[-1].iteration, tuple(self.history)
        return Solution(self.status, *self.answer, iterations, history, restart, self.conflict)


def resting(tolerance: float) -> float:
    """Heavy rules can dwarf the rest of the objective, so no variable may move more than this."""
    return sqrt(tolerance) / 5


def converge(
    objective: Objective,
    engine: Engine,
    step: float | None,
    settings: Admm,
    progress: Progress,
    shortcut: Shortcut | None = None,
) -> Course:
    """`step` is that of the solve before, if this one starts warm."""
    descent = Descent(engine, step=1.0 if step is None else min(max(step, 0.1), 100.0))
    tolerance, scales = settings.tolerance or TOLERANCE, objective.scales
    history: list[Checkpoint] = []
    conflict: tuple[Conflict, ...] | None = None
    next_doubt, polish_work = _FIRST_DOUBT, _POLISH_WORK if step is None else _WARM_POLISH_WORK
    while not conflict and (left := settings.max_iterations - descent.iterations) > 0:
        survey = descent.advance(min(left, _stride(descent.iterations, warm=step is not None)))
        gap = abs(survey.objective - survey.bound) + survey.slack
        point = Checkpoint(
            descent.iterations, survey.objective + objective.constant, gap, survey.violation
        )
        last = descent.iterations == settings.max_iterations
        polishing = settings.tolerance is None and descent.work < polish_work and not last
        wanted = _POLISHED if polishing else tolerance

        close = max(scales.share(point), point.violation / _REPAIRABLE) <= wanted
        close = close and engine.longest_move() <= resting(wanted)
        close = close and (engine.linear or descent.unhindered(5 * resting(wanted)))
        if close:
            answer = objective.answer(repair=True)
            point = answer.checkpoint(descent.iterations, survey.bound + objective.constant)
        history.append(point)
        if close and scales.meets(point, wanted):
            engine.save()
            return Course("solved", answer, history, descent.step)
        if close and not descent.complete():
            continue

        doubted = descent.iterations >= next_doubt or last
        if doubted and conflict is None and 2 * survey.violation > tolerance:
            conflict = objective.conflict(tolerance / 2, next_doubt)
            next_doubt *= 4
        error = max(scales.share(point), survey.violation)
        left = settings.max_iterations - descent.iterations
        if shortcut and not conflict and (found := shortcut(point, error, descent.work, left)):
            return Course("solved", found[0], [*history, found[1]], descent.step)
        descent.adapt(error)
        done = log(min(max(error, tolerance), 1.0)) / log(tolerance)
        progress("solving", done, f"iteration {descent.iterations:,}, gap {error:.1e}")

    engine.save()
    status: Status = "infeasible" if conflict else "not_converged"
    return Course(status, objective.answer(repair=False), history, conflict=conflict or ())


def _stride(done: int, *, warm: bool) -> int:
    """Iterations until the next survey, which costs about as much as one of them."""
    if warm and done < 20:
        return 5
    return 10 if done < 200 else 20
