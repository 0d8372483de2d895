"""Finishes a slow solve by interior points, if the program's linear systems are cheap to factor.

ADMM carries news one potential further an iteration, so it crawls along chains. Those are the
very programs that elimination hardly fills in. The answer must pass the same proof as ADMM's.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from math import inf, log
from typing import TYPE_CHECKING

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference.engine import State
from pslpy.inference.problem import Problem
from pslpy.inference.solution import Checkpoint
from pslpy.inference.stopping import Answer, Objective, resting
from pslpy.inference.working_set import median

if TYPE_CHECKING:  # imported when needed, so that a first run does not wait for their kernels
    from pslpy.inference.interior import Interior
    from pslpy.inference.saddle import Saddle

_FIRST_CHANCE = 60  # iterations
_FORESIGHT = 12  # times the iterations so far, beyond which no forecast is believed
_LARGE = 5_000_000  # entries; even to look at such a program takes much memory, so ADMM must crawl
_USUAL_STEPS, _MOST_STEPS = 25, 120
_SHORT_STEP, _MOST_SHORT_STEPS = 0.01, 6
# The work of a step, in the unit of ADMM's: for each entry or variable, and for its calls.
_ENTRY_WORK, _CALL_WORK = 20, 300_000
_FILL, _FILL_ANYWAY = 8, 1_000_000  # entries of the factor: for each of the program's, and at least
_BYTES = 250  # for each entry or variable, at the most
_ROOM_SHARE = 0.5
_SNAP = 1e-6  # a value this near to 0 or 1 is taken to be there
_SLACK = 1e-3  # and a row this slack, to push nothing


class Direct:
    """A `Shortcut`. It is tried once, when ADMM's forecast work exceeds its own."""

    def __init__(
        self, problem: Problem, state: State, slopes: Floats, objective: Objective, tolerance: float
    ) -> None:
        self._problem, self._state, self._slopes = problem, state, slopes
        self._objective, self._tolerance = objective, tolerance
        self._size = sum(part.variables.size for part in problem.potentials) + len(slopes)
        self._open = self._size * _BYTES <= _ROOM_SHARE * problem.room.limit
        self._iterations, self._errors = [0], [inf]
        self._elimination = 0.0  # its work in each step, once known

    @np.errstate(all="ignore")  # it stalls on overflow, and ADMM goes on
    def __call__(
        self, point: Checkpoint, error: float, work: int, left: int
    ) -> tuple[Answer, Checkpoint] | None:
        self._iterations.append(point.iteration)
        self._errors.append(min(error, self._errors[-1]))
        if not self._open or point.iteration < _FIRST_CHANCE:
            return None
        # What has been spent counts too: forecasts of a crawl are always too hopeful.
        forecast = self._forecast() if self._size < _LARGE else min(self._forecast(), 1.0)
        affordable = work * (forecast + 0.5) / _USUAL_STEPS
        affordable -= _ENTRY_WORK * self._size + _CALL_WORK
        if affordable < 0 or (saddle := self._saddle) is None or affordable < self._elimination:
            return None
        self._open, self._saddle = False, None
        return self._solve(saddle, point, min(left, _MOST_STEPS))

    def _forecast(self) -> float:
        """The iterations to come, over those so far, at the pace of their later half."""
        now, error = self._iterations[-1], self._errors[-1]
        if error <= self._tolerance:
            return 0.0
        half = bisect_left(self._iterations, now / 2)
        pace = log(self._errors[half] / error) * now / max(now - self._iterations[half], 1)
        return min(log(error / self._tolerance) / pace, _FORESIGHT) if pace > 0 else _FORESIGHT

    @cached_property
    def _saddle(self) -> "Saddle | None":
        from pslpy.inference.saddle import saddle_of

        parts, most = self._problem.potentials, _FILL * self._size + _FILL_ANYWAY
        pairs = sum(part.size * part.variables.shape[1] ** 2 for part in parts)
        if pairs > 4 * most:
            return None
        if saddle := saddle_of(parts, self._state.weights, self._slopes, most):
            fill = np.diff(saddle.factor.lower.starts)
            self._elimination = pairs + float((fill * (fill / 2 + 8)).sum())
        return saddle

    def _solve(
        self, saddle: "Saddle", last: Checkpoint, steps: int
    ) -> tuple[Answer, Checkpoint] | None:
        """If it fails, the state is left as it was."""
        from pslpy.inference.interior import Interior

        objective, values, tolerance = self._objective, self._state.values, self._tolerance
        weights = saddle.weights if len(saddle.weights) else np.ones(1)
        method = Interior(saddle, median(weights))
        # The barrier keeps a variable sqrt(barrier / weight) from where its lightest rule wants it.
        faint = resting(tolerance) ** 2 * weights.min()
        idle = (np.diff(saddle.transposed.starts) == 0)[saddle.ranks] & (self._slopes == 0)
        without_duals = float(np.minimum(self._slopes, 0).sum())
        before, size, found = values.copy(), abs(last.objective), None
        for step in _steps(method, steps):
            if method.gap > 2 * tolerance * size and method.barrier > faint:
                continue
            inside = method.values[saddle.ranks]
            near = np.minimum(inside, 1 - inside) < min(_SNAP, tolerance / 100)
            values[:] = np.where(idle, before, np.where(near, inside.round(), inside))
            answer = objective.answer(repair=True)
            bound = max(method.bound(), without_duals) + objective.constant
            point, size = answer.checkpoint(last.iteration + step, bound), abs(answer.objective)
            if objective.scales.meets(point, tolerance):
                found = answer, point
                self._keep_duals(saddle, method.settled_duals(_SLACK))
                if method.barrier <= faint:
                    break
        values[:] = found[0].values if found else before
        return found

    def _keep_duals(self, saddle: "Saddle", kept: Floats) -> None:
        duals = np.zeros(len(saddle.kept))
        duals[saddle.kept] = kept
        by_part = np.split(duals, np.cumsum([part.size for part in self._problem.potentials]))
        for own, at in zip(self._state.duals, self._problem.coupling, strict=True):
            own[:] = by_part[at]


def _steps(method: "Interior", most: int) -> Iterator[int]:
    """Advance until it stalls, as it does when hard rules conflict or rounding takes over."""
    short = 0
    for step in range(1, most + 1):
        short += method.advance() < _SHORT_STEP
        if short > _MOST_SHORT_STEPS or not 0 < method.gap < inf:
            return
        yield step
