"""Inference for a model with costs."""

import os
import time
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from pslpy.acquisition import choosers
from pslpy.acquisition.masking import costed_atoms
from pslpy.acquisition.predictor import Guess, Predictor
from pslpy.acquisition.settings import POLICIES, Anytime, Limits, OneStep
from pslpy.acquisition.shopping import SHARES, Chooser, shop
from pslpy.acquisition.supply import choose_providers, keeping_paid
from pslpy.acquisition.training import saved_policies
from pslpy.acquisition.trajectory import Judge
from pslpy.api.calls import timed, whole_number
from pslpy.api.definition import Definition, inference_settings
from pslpy.api.judging import first_metric
from pslpy.api.program import ground_program, verdict
from pslpy.api.purchases import BudgetResult, Step
from pslpy.api.result import Result, check_saving
from pslpy.api.searching import search_verdict
from pslpy.api.supplies import open_market, predictor_for, with_everything
from pslpy.errors import PSLError, UnsolvedWarning, warn
from pslpy.grounding.faults import warn_of_idle_rules
from pslpy.grounding.truth import variable_truth
from pslpy.inference.settings import Admm, Rgs
from pslpy.language.model import CheckedModel, Mode
from pslpy.language.modes import settings_for
from pslpy.learning.task import Metric
from pslpy.progress import Progress, quiet
from pslpy.reporting.scoring import Scorer
from pslpy.resources import Resources

STRATEGIES = ("policy", "least_confident", "random", "uniform", "oracle")


@dataclass(frozen=True)
class Order:
    """The arguments of a call that buys."""

    data: Any
    providers: Any
    limits: Mapping[str, Any]  # by the fields of `Limits`; None leaves the model's own
    method: str | None = None
    functions: Any = None
    seed: int = 0
    resources: Resources | None = None
    progress: Progress = quiet


def acquire_settings(model: CheckedModel, limits: Mapping[str, Any] = {}) -> Anytime:
    """A call's `budget` or `cost` takes the place of both in the model."""
    mode = model.modes.get("acquire")
    written = settings_for(mode, POLICIES) if mode else Anytime()
    given = {name: limit for name, limit in limits.items() if limit is not None}
    if given and not model.costs:
        fix = "mark what is bought, as in `observed Scan(P: Patient, Sign) cost 4 per P`"
        raise PSLError(f"a {min(given)} needs a predicate with a cost", fix=fix)
    numbers = {
        k: float(v) if isinstance(v, Real) and v is not bool(v) else v for k, v in given.items()
    }
    checked = settings_for(Mode("acquire", numbers), {"acquire": Limits})
    names = {*given, *(("budget", "cost") if given.keys() - {"deadline"} else ())}
    return replace(written, **{name: getattr(checked, name) for name in names})


def refuse_start(inference: Admm | Rgs) -> None:
    if isinstance(inference, Rgs) and inference.start:
        raise PSLError("rgs cannot start from admm under a budget", fix="leave out `start`")


class Trip:
    """One call's data and limits, with what it takes to answer at each step."""

    def __init__(self, definition: Definition, order: Order) -> None:
        began, model = time.perf_counter(), definition.checked
        self._order, self._seconds = order, dict[str, float]()
        self._inference = inference_settings(model, order.method)
        self.settings = settings = acquire_settings(model, order.limits)
        providers = choose_providers(model, order.providers)
        if not model.costs:
            raise PSLError("there are no steps to take: no predicate has a cost", fix="use `infer`")
        if self._is_limited():
            refuse_start(self._inference)
        self._seed = whole_number("seed", order.seed, 0)
        self._keeping_paid = partial(keeping_paid, model, providers)
        self._policies = saved_policies(definition.tables, model, settings)
        if isinstance(settings, OneStep) and not self._policies:
            raise PSLError("one_step has no policy yet", fix="learn the model, or use `anytime`")
        order.progress("loading", None, "")
        with timed(self._seconds, "load"):
            self._loaded = definition.load(
                order.data,
                order.resources,
                functions=order.functions,
                provided=providers,
            )
        with timed(self._seconds, "ground"):
            self.market = open_market(self._loaded, providers)
        share = 1.0 if settings.budget is None else settings.budget
        self._limit = min(
            share * self.market.full_cost, np.inf if settings.cost is None else settings.cost
        )
        self._until = None if settings.deadline is None else began + settings.deadline

    def _is_limited(self) -> bool:
        settings = self.settings
        limits = (
            settings.budget not in (None, 1),
            (settings.cost, settings.deadline) != (None, None),
        )
        return isinstance(settings, OneStep) or any(limits)

    def check_output(self, folder: str | os.PathLike[str], format: str = "tsv") -> None:
        check_saving(self.market.empty, folder, format)

    def last(self) -> BudgetResult:
        """With enough for everything, there is nothing to choose, and one plain solve will do."""
        unlimited = self._limit >= self.market.full_cost and self._until is None
        if unlimited and (self.settings.budget == 1 or not isinstance(self.settings, OneStep)):
            with self._keeping_paid():
                return self._at_once()
        return self._result(*deque(self._stops(), maxlen=1)[0])

    def __iter__(self) -> Iterator[BudgetResult]:
        refuse_start(self._inference)
        return (self._result(*stop) for stop in self._stops())

    def curve(self, strategies: tuple[str, ...] = STRATEGIES) -> dict[str, list]:
        """Each strategy's metric after each of its steps, from no purchase to all."""
        market, predictor = self.market, self._predictor
        if not self._scorer.plans:
            raise PSLError("a curve needs the truth of some targets")
        with self._keeping_paid():
            market.fetch(np.arange(len(market)))
        metric, first = self._metric, predictor.guess(market.nothing())
        judge = Judge(predictor.layout, variable_truth(market.empty))
        plans = {
            "policy": self._plan(),
            "least_confident": (choosers.least_confident, SHARES),
            "random": (choosers.at_random(len(market), self._seed), SHARES),
            "uniform": choosers.uniformly(market),
            "oracle": (choosers.with_labels(predictor, judge), SHARES[:5]),
        }
        rows = [
            (name, market.cost(stop.guess.state), metric.of(stop.guess.values))
            for name in strategies
            for stop in shop(predictor, *plans[name], first=first)
        ]
        names, costs, scores = map(list, zip(*rows, strict=True))
        shares = [cost / (market.full_cost or 1) for cost in costs]
        return {"strategy": names, "cost": costs, "share": shares, metric.name: scores}

    def score(self, values: np.ndarray) -> dict[str, float]:
        """The first metric, if there is truth."""
        return {self._metric.name: self._metric.of(values)} if self._scorer.plans else {}

    @cached_property
    def _metric(self) -> Metric:
        return first_metric(self._loaded, self.market.empty)

    @cached_property
    def _predictor(self) -> Predictor:
        return predictor_for(self.market, self._loaded.tables, self._inference, self._seed)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.market.empty, self._loaded.evaluations)

    def _plan(self) -> tuple[Chooser, tuple[float, ...]]:
        if not self._policies:
            return choosers.sparing(self._predictor.layout, choosers.least_confident), SHARES
        single = isinstance(self.settings, OneStep)
        choose = choosers.by_policies(self._predictor.layout, self._policies, priced=not single)
        return choosers.sparing(self._predictor.layout, choose), (1.0,) if single else SHARES

    def _stops(self) -> Iterator[tuple[Guess, tuple[Step, ...]]]:
        market, seconds, steps = self.market, self._seconds, tuple[Step, ...]()
        with timed(seconds, "ground"):
            free, model = (predictor := self._predictor).free, market.empty.model
            waiting = [at for at, rule in enumerate(model.rules) if costed_atoms(model, rule)]
            warn_of_idle_rules(
                free.database, free.counts, {*waiting, *(b.rule for b in free.broken)}
            )
        stops = shop(predictor, *self._plan(), limit=self._limit, until=self._until)
        while True:
            bought_in = market.seconds
            with timed(seconds, "solve"), self._keeping_paid():
                stop = next(stops, None)
            seconds["solve"] -= market.seconds - bought_in
            seconds["buy"] = market.seconds
            if stop is None:
                return
            guess, cost = stop.guess, market.cost(stop.guess.state)
            self._order.progress("buying", cost / (min(self._limit, market.full_cost) or 1), "")
            steps += (
                Step(cost, guess.values, stop.bought, stop.scores, stop.margins, stop.reasons),
            )
            yield guess, steps

    def _result(self, guess: Guess, steps: tuple[Step, ...]) -> BudgetResult:
        ending, reasons = guess.ending(), list[str]()
        solution = ending.solution
        if ending.found:
            reasons = search_verdict(ending.found)[1]
        solution, message = verdict(ending.program, solution, reasons)
        if message:
            warn(message, UnsolvedWarning)
        seconds = dict(self._seconds)

        def explained() -> Result:
            whole = ending.whole()
            return Result(
                whole, whole.weights, solution, message, self._scorer, seconds, whole.found
            )

        plain = Result(ending, (), solution, message, self._scorer, seconds)
        plain.potentials = ending.potentials
        return BudgetResult(plain, explained, self, steps)

    def _at_once(self) -> BudgetResult:
        market, progress = self.market, self._order.progress
        with timed(self._seconds, "buy"):
            loaded = with_everything(self._loaded, market)
        program = ground_program(loaded, self._inference, self._seconds, progress)
        plain = program.solve(seed=self._seed, progress=progress)
        unknown = np.full(len(market), np.nan)
        everything = np.arange(len(market)), unknown, unknown
        step = Step(market.full_cost, None, *everything, lambda: ["no limit"] * len(market))
        return BudgetResult(plain, lambda: plain, self, (step,))
