"""Runs a learner: scores its weights now and then, keeps the best, and decides when to stop."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Start
from pslpy.learning import bilevel, latent, margins, pseudolikelihood, search
from pslpy.learning.outcome import Learning, Point, Status
from pslpy.learning.settings import LEARNERS, Learner, Search
from pslpy.learning.task import Judge, Round, Task
from pslpy.progress import Progress, quiet

ROUNDS: dict[str, Callable[[Task, Any], Iterator[Round]]] = {
    "paired_dual": latent.paired_dual,
    "em": latent.em,
    "primal": latent.primal,
    "bilevel": bilevel.bilevel,
    "perceptron": margins.perceptron,
    "pseudolikelihood": pseudolikelihood.pseudolikelihood,
    "max_margin": margins.max_margin,
    "energy": margins.energy,
    "search": search.search,
}
_FIRST_CHECK, _CHECK_GROWTH = 5, 1.5  # a check costs a solve, so they thin out
_PATIENCE = 3  # checks
_LARGEST = 1e12  # times the typical weight
_DIGITS = 6


class _Check(NamedTuple):
    merit: float  # the validation metric, or else the training one; higher is better
    round: int
    weights: Floats


def learn(
    task: Task,
    settings: Learner,
    *,
    written: Floats,
    inference: Admm,
    validation: Judge | None = None,
    progress: Progress = quiet,
) -> tuple[Floats, Learning]:
    """The weights to keep, which are `written` if no others are as good under `inference`."""
    method = next(name for name, kind in LEARNERS.items() if kind is type(settings))
    progress("learning", 0.0, "")
    course = _Course(task, validation, written, inference)
    if course.infeasible:
        status: Status = "infeasible"
    else:
        try:
            status = course.follow(ROUNDS[method](task, settings), settings, progress)
        except KeyboardInterrupt:
            status = "interrupted"
    kept, after = course.choose(settings, confirm=status != "interrupted")
    if not kept.round and status in ("converged", "round_limit"):
        status = "unimproved" if course.usable(course.latest) else "diverged"
    metric = f"{task.judge.metric.name} of {task.judge.metric.predicate}"
    message = {
        "infeasible": "the hard rules cannot all hold on these data; `pslpy infer` names them",
        "diverged": f"{method} diverged: the weights all fell to 0, or grew without bound\n"
        "  fix: try a smaller step, another learner, or a `fixed` prior",
        "unimproved": f"{method} found no weights with a better {metric}, so they stay as written",
        "interrupted": f"learning was interrupted; the weights are those of round {kept.round}",
    }.get(status, "")
    curve = tuple(course.curve)
    return kept.weights, Learning(
        method, status, metric, curve, kept.round, course.before, after, message
    )


class _Course:
    def __init__(
        self, task: Task, validation: Judge | None, written: Floats, inference: Admm
    ) -> None:
        self._task, self._validation, self._inference = task, validation, inference
        self._began, self._sign = time.perf_counter(), task.judge.metric.sign
        self.before, solution = task.judge(written, inference)
        self.infeasible, self.latest = solution.status == "infeasible", written
        self._starts: list[Start | None] = [solution.restart, None]
        self.curve = [Point(0, 0, 0.0, None, self.before, self._validate(written))]
        self._checks = [_Check(self._merit(self.curve[0]), 0, written)]

    def follow(self, rounds: Iterator[Round], settings: Learner, progress: Progress) -> Status:
        due, shown = float(_FIRST_CHECK), self.before
        for number, (weights, objective, iterations) in enumerate(
            islice(rounds, settings.rounds), 1
        ):
            if not (isfinite(objective) and weights.max() < _LARGEST * self._task.scale):
                return "diverged"
            self.latest = weights
            self.curve.append(
                Point(number, iterations, time.perf_counter() - self._began, objective)
            )
            if (number >= due or number == settings.rounds) and self.usable(weights):
                due, shown = number * _CHECK_GROWTH, self._check(weights)
                if self._stalled(settings):
                    return "converged"
            note = f"round {number}, {self._task.judge.metric.name} {shown:.4f}"
            progress("learning", number / settings.rounds, note)
        return "round_limit"

    def usable(self, weights: Floats) -> bool:
        return bool(weights[self._task.learnable].max() > self._task.scale / _LARGEST)

    def choose(self, settings: Learner, *, confirm: bool) -> tuple[_Check, float]:
        """The check to keep, and its training metric by a solve like the user's own."""
        start, *later = self._checks
        last = settings.keep == "last"
        for check in later[-1:] if last else sorted(later, key=lambda c: c[:2], reverse=True):
            rough = self.curve[check.round].training
            if not last and self._validation and check.merit < start.merit:
                break
            exact = self._task.judge(check.weights, self._inference)[0] if confirm else rough
            if exact is not None and (last or self._sign * exact >= self._sign * self.before):
                return check, exact
        return start, self.before

    def _check(self, weights: Floats) -> float:
        weights = np.where(self._task.learnable, _rounded(weights), self._task.start)
        training, solution = self._task.judge(weights, start=self._starts[0])
        self._starts[0] = solution.restart
        point = self.curve[-1]._replace(training=training, validation=self._validate(weights))
        self.curve[-1] = point
        self._checks.append(_Check(self._merit(point), point.round, weights))
        return training

    def _validate(self, weights: Floats) -> float | None:
        if self._validation is None:
            return None
        score, solution = self._validation(weights, start=self._starts[1])
        self._starts[1] = solution.restart
        return score

    def _merit(self, point: Point) -> float:
        if self._validation and point.validation is not None:
            return self._validation.metric.sign * point.validation
        return self._sign * (point.training or 0.0)

    def _stalled(self, settings: Learner) -> bool:
        """Whether the last few checks brought nothing. Validation data alone decide that."""
        earlier, recent = self._checks[1:-_PATIENCE], self._checks[-_PATIENCE:]
        if not earlier or not settings.tolerance or isinstance(settings, Search):
            return False
        best = max(check.merit for check in earlier)
        if max(check.merit for check in recent) > best + settings.tolerance * abs(best):
            return False
        then, now = (self.curve[c.round].objective or 0.0 for c in (recent[-2], recent[-1]))
        return self._validation is not None or abs(now - then) <= settings.tolerance * abs(then)


def _rounded(weights: Floats) -> Floats:
    """To a few significant digits, as they will be written."""
    return np.strings.mod(f"%.{_DIGITS}g", weights).astype(float)
