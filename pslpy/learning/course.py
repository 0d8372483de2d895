"""Runs a learner: scores its weights now and then, keeps the best, and decides when to stop."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Solution, Start
from pslpy.learning import bilevel, latent, margins, pseudolikelihood, search
from pslpy.learning.checkpoints import NO_CHECKPOINTS, Checkpoints, State
from pslpy.learning.outcome import Learning, Point, Status, curve_points, curve_table
from pslpy.learning.settings import LEARNERS, Bilevel, Latent, Learner, Search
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
_PLATEAU = 120  # rounds that latent states may take to part, with nothing else to show
_LARGEST = 1e12  # times the typical weight
_VANISHED = 1e-5  # of the largest at the start; a mean of iterates never quite reaches 0
_ROUGHNESS = 0.02  # the share by which a check may misjudge the metric, and it not matter
_DIGITS, _DISTINCT_DIGITS = 6, 2  # of a weight, and of a value
_EXACT_POWERS = 22  # of ten, in a float


class _Check(NamedTuple):
    merit: float  # the validation metric, or else the training one; higher is better
    round: int
    weights: Floats
    training: float
    objective: float


def name_of(settings: Learner) -> str:
    return next(name for name, kind in LEARNERS.items() if kind is type(settings))


def learn(
    task: Task,
    settings: Learner,
    *,
    written: Floats,
    inference: Admm,
    validation: Judge | None = None,
    progress: Progress = quiet,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> tuple[Floats, Learning]:
    """The weights to keep, which are `written` if no others are as good under `inference`."""
    progress("learning", 0.0, "")
    course = _Course(task, validation, written, inference, progress, checkpoints)
    status: Status = "infeasible"
    try:
        if not course.infeasible:
            status = course.follow(task, settings, "learning")
            # With more weights than labels, only validation data could stop it from overfitting.
            safe = validation or task.learnable.sum() <= task.labelled.sum()
            if settings.refine and safe and (best := course.candidates(settings)):
                refiner = Bilevel(rounds=settings.refine, tolerance=settings.tolerance)
                resumed = best[0].weights if best[0].merit > course.start.merit else None
                status = course.follow(replace(task, resumed=resumed), refiner, "refining")
                # The first learner may have ended in a corner that no gradient leads out of.
                if resumed is not None and task.cornered and task.labelled.all():
                    status = course.follow(task, refiner, "refining")
        kept = course.choose(settings, confirm=True)
    except KeyboardInterrupt:
        status, kept = "interrupted", course.choose(settings, confirm=False)
    if not kept.round and status in ("converged", "round_limit"):
        status = "unimproved"
    method, metric = name_of(settings), f"{task.judge.metric.name} of {task.judge.metric.predicate}"
    message = {
        "infeasible": "the hard rules cannot all hold on these data; `pslpy infer` names them",
        "diverged": f"{method} diverged: the weights all fell to 0, or grew without bound\n"
        "  fix: try a smaller step, another learner, or a `fixed` prior",
        "unimproved": f"{method} found no weights with a better {metric}, so they stay as written",
        "interrupted": f"learning was interrupted; the weights are those of round {kept.round}",
    }.get(status, "")
    refined = sum(point.objective is None for point in course.curve[1:])
    scores = kept.round, course.start.training, kept.training
    return kept.weights, Learning(
        method, status, metric, tuple(course.curve), *scores, message, refined, course.resumed
    )


class _Course:
    def __init__(
        self,
        task: Task,
        validation: Judge | None,
        written: Floats,
        inference: Admm,
        progress: Progress,
        checkpoints: Checkpoints,
    ) -> None:
        self._task, self._validation, self._inference = task, validation, inference
        self._began, self._progress = time.perf_counter(), progress
        self._checkpoints, self.resumed = checkpoints, 0
        training, solution = task.judge(written, inference)
        self.infeasible = solution.status == "infeasible"
        self._warm: Start = solution.restart
        self._warm_validation: Start | None = None
        self.curve = [Point(0, 0, 0.0, None)]
        self.start = self._record(written, training, solution, 0.0)
        self._checks: list[_Check] = []

    def follow(self, task: Task, settings: Learner, phase: str) -> Status:
        """Run one learner, or what a killed run left of it."""
        stage, first, earlier = self._checkpoints.stage(phase), len(self.curve), len(self._checks)

        def state(**own: Any) -> State:
            checks = self._checks[earlier:]
            return {
                "curve": curve_table(self.curve[first:]),
                "checks": [(c.merit, c.round, c.training, c.objective) for c in checks],
                **{f"check.{at}": check.weights for at, check in enumerate(checks)},
                **own,
            }

        def offer(own: State) -> None:
            stage.offer(lambda: state(**own))

        if stage.saved:
            self._recall(stage.saved)
            if "status" in stage.saved:
                return stage.saved["status"].item()
            task = replace(task, recalled=stage.saved)
        status = self._run(task, settings, phase, self.curve[first - 1].round, offer)
        stage.finish(lambda: state(status=status))
        return status

    def _recall(self, saved: State) -> None:
        self.curve += curve_points(saved["curve"])
        for at, (merit, number, *scores) in enumerate(saved["checks"].tolist()):
            self._checks.append(_Check(merit, int(number), saved[f"check.{at}"], *scores))
        self.resumed = self.curve[-1].round
        self._began = time.perf_counter() - self.curve[-1].seconds

    def _run(
        self, task: Task, settings: Learner, phase: str, after: int, offer: Callable[[State], None]
    ) -> Status:
        """A learner that comes `after` some rounds has another objective, left off the curve."""
        done, rounds = self.curve[-1], ROUNDS[name_of(settings)](task, settings)
        checks = [check for check in self._checks if check.round > after]
        vanished = _VANISHED * task.first_weights()[task.learnable].max() / task.scale
        numbers = range(done.round - after + 1, settings.rounds + 1)
        for number, (weights, objective, iterations, state) in zip(numbers, rounds, strict=False):
            largest = weights[task.learnable].max() / task.scale
            if not (isfinite(objective) and largest < _LARGEST):
                return "diverged"
            seconds, plotted = time.perf_counter() - self._began, None if after else objective
            self.curve.append(Point(after + number, done.iterations + iterations, seconds, plotted))
            due = (checks[-1].round - after) * _CHECK_GROWTH if checks else _FIRST_CHECK
            if number >= min(due, settings.rounds):
                if largest < vanished:
                    return "converged" if self._improved() else "diverged"
                checks.append(self._check(weights, objective))
                if self._stalled(checks, settings):
                    return "converged"
            offer(state)
            shown = (checks or [self.start])[-1].training
            note = f"round {number}, {task.judge.metric.name} {shown:.4f}"
            self._progress(phase, number / settings.rounds, note)
        return "round_limit"

    def candidates(self, settings: Learner) -> list[_Check]:
        """The checks that might be kept, the best first. Of equals, the later is better."""
        if settings.keep == "last":
            return self._checks[-1:]
        return sorted(self._checks, key=lambda check: check[:2], reverse=True)

    def choose(self, settings: Learner, *, confirm: bool) -> _Check:
        """To `confirm` a check is to score it by a solve like the user's own, from cold.

        That may lower its merit, so confirming goes on while another may be clearly better.
        """
        sign, last = self._task.judge.metric.sign, settings.keep == "last"
        kept = self.start
        for place, check in enumerate(self.candidates(settings)):
            if not last and check.merit < self.start.merit and (place or self._validation):
                break
            if kept.round and check.merit <= kept.merit + _ROUGHNESS * abs(kept.merit):
                break
            if confirm:
                check = self._confirmed(check)
            no_worse = sign * check.training >= sign * self.start.training
            if last or (no_worse and (not kept.round or check.merit > kept.merit)):
                kept = check
        return kept

    def _confirmed(self, check: _Check) -> _Check:
        training, solution = self._task.judge(check.weights, self._inference)
        merit = (
            check.merit if self._validation else self._merit(self._task.judge, training, solution)
        )
        return check._replace(training=training, merit=merit)

    def _merit(self, judge: Judge, score: float, solution: Solution) -> float:
        """Linear hinges tie many values, and the solver's errors must not break those ties."""
        if self._task.cornered:
            score = judge.metric.of(solution.values.round(_DISTINCT_DIGITS))
        return judge.metric.sign * score

    def _improved(self) -> bool:
        return any(check.merit > self.start.merit for check in self._checks)

    def _check(self, weights: Floats, objective: float) -> _Check:
        weights = np.where(self._task.learnable, _rounded(weights), self._task.start)
        training, solution = self._task.judge(weights, start=self._warm)
        self._warm = solution.restart
        self._checks.append(self._record(weights, training, solution, objective))
        return self._checks[-1]

    def _record(
        self, weights: Floats, training: float, solution: Solution, objective: float
    ) -> _Check:
        merit, validation = self._merit(self._task.judge, training, solution), None
        if self._validation:
            validation, solution = self._validation(weights, start=self._warm_validation)
            merit = self._merit(self._validation, validation, solution)
            self._warm_validation = solution.restart
        self.curve[-1] = self.curve[-1]._replace(training=training, validation=validation)
        return _Check(merit, self.curve[-1].round, weights, training, objective)

    def _stalled(self, checks: list[_Check], settings: Learner) -> bool:
        """Whether the last few checks brought nothing. Validation data alone decide that."""
        earlier, recent = checks[:-_PATIENCE], checks[-_PATIENCE:]
        if not earlier or not settings.tolerance or isinstance(settings, Search):
            return False
        if isinstance(settings, Latent) and recent[-1].round < _PLATEAU:
            return False
        best = max(check.merit for check in earlier)
        if max(check.merit for check in recent) > best + settings.tolerance * abs(best):
            return False
        then, now = recent[-2].objective, recent[-1].objective
        return self._validation is not None or abs(now - then) <= settings.tolerance * abs(then)


def _rounded(weights: Floats) -> Floats:
    """To a few significant digits, as they will be written."""
    places = _DIGITS - 1 - np.floor(np.log10(np.abs(weights), where=weights != 0, out=0 * weights))
    exact = np.abs(places) <= _EXACT_POWERS
    powers = 10.0 ** np.where(exact, np.abs(places), 0)
    rounded = np.where(
        places > 0, np.rint(weights * powers) / powers, np.rint(weights / powers) * powers
    )
    rounded[~exact] = np.strings.mod(f"%.{_DIGITS}g", weights[~exact]).astype(float)
    return rounded
