"""The learners for models that are searched: `dcd`, and `amortize`, which needs no truth."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pslpy.api.calls import timed
from pslpy.api.definition import Definition, Loaded, search_settings
from pslpy.api.judging import first_metric
from pslpy.api.learned import with_fit
from pslpy.api.program import ground_for_search
from pslpy.api.searching import ALPHAS, Search
from pslpy.arrays import Floats
from pslpy.errors import PSLError, suggest, warn
from pslpy.grounding.database import Database
from pslpy.inference.search import rgs
from pslpy.inference.search.guide import untrained
from pslpy.inference.search.landscape import Landscape, lay_out
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.strategy import Strategy
from pslpy.learning.labels import checked_truth
from pslpy.learning.outcome import Fit, Learning, Point, Status
from pslpy.learning.settings import Amortize, Dcd
from pslpy.learning.slots import domain_tables, weight_tables
from pslpy.learning.structured import dcd, examples
from pslpy.learning.structured.classifier import fit_classifier
from pslpy.learning.structured.memory import alpha_tables, classifier_tables, guide_tables
from pslpy.learning.tables import Tables
from pslpy.learning.task import Metric

if TYPE_CHECKING:
    from pslpy.api.learning import Lesson, Request


def fit_dcd(
    definition: Definition, lesson: "Lesson", request: "Request", seconds: dict[str, float]
) -> Fit:
    """The classifier, then the weights, and then what search needs to find their answers."""
    settings, loaded, seed = lesson.settings, lesson.loaded, request.seed
    inference = search_settings(loaded.model)
    with timed(seconds, "ground"):
        landscape, shares = _lay_out_examples(lesson.database, settings, request)
        program, searcher = landscape.program, Searcher(landscape)
        taught = examples.make_examples(searcher, lesson.truth, settings.loss, shares)
        written, free = landscape.vector(loaded.weights(program)), examples.learnable(landscape)
        metric = first_metric(loaded, lesson.database)
    if not (free.any() and taught.weights.any()):
        raise PSLError(
            "there is no weight to learn" if taught.weights.any() else "no example has any weight",
            fix="a rule needs groundings and no `fixed`, and an example needs truth and a weight",
        )

    def measured(vector: Floats, strategy: Strategy) -> tuple[float, bool]:
        found = rgs.solve(searcher, searcher.goal(vector, searcher.unary(vector)), strategy, seed)
        return metric.of(found.values), found.solution().status == "solved"

    with timed(seconds, "learn"):
        began = time.perf_counter()
        before, feasible = measured(written, Strategy(searcher.unary(written), restarts=2))
        curve = [Point(0, 0, 0.0, None, before)]
        if not feasible:
            message = landscape.fault or "search found no answer that keeps the hard rules"
            return Fit({}, {}, _learning("dcd", "infeasible", metric, curve, message))
        request.progress("learning", None, "the classifier")
        classifier = fit_classifier(searcher, taught, written * ~free, free)
        guide = untrained(len(program.rules)) if inference.amortized else None
        strategy = Strategy(searcher.unary(classifier), restarts=inference.restarts, guide=guide)
        if inference.alpha != "auto":
            strategy = strategy._replace(alpha=inference.alpha)
        oracle = strategy._replace(restarts=settings.restarts or inference.restarts)
        status: Status = "round_limit"
        for last in dcd.rounds(searcher, taught, written, free, settings, oracle, seed):
            curve.append(
                Point(len(curve), searcher.climbs, time.perf_counter() - began, last.objective)
            )
            request.progress("learning", (len(curve) - 1) / settings.rounds, f"gap {last.gap:.3f}")
            status = "converged" if last.converged else status
        curve[-1] = curve[-1]._replace(
            training=measured(last.vector, strategy._replace(guide=None))[0]
        )

        weights = landscape.weights(last.vector)
        numbers = {
            at: 0.0 if rule.per else float(weights[at][0])
            for at, rule in enumerate(program.rules)
            if free[landscape.starts[at] : landscape.starts[at + 1]].any()
        }
        tables = {
            **classifier_tables(program, landscape.weights(classifier), definition.tables),
            **weight_tables(program, weights, definition.tables),
            **domain_tables(lesson.database, definition.tables),
        }
        request.progress("learning", None, "the evaluation function")
        if request.validation is None:
            goal = searcher.goal(last.vector, searcher.unary(last.vector))
            guide = strategy._replace(guide=None).trained(searcher, goal, seed).guide
            assert guide
            tables |= guide_tables(program, guide)
        else:
            fit = Fit(numbers, tables, _learning("dcd", status, metric, curve))
            more, score = _validate(with_fit(definition, loaded.model, fit), request)
            tables, curve[-1] = {**tables, **more}, curve[-1]._replace(validation=score)
    if not loaded.model.searched:
        warn("dcd learned these weights for search: add `infer rgs`, or infer with --method rgs")
    return Fit(numbers, tables, _learning("dcd", status, metric, curve))


def amortize(definition: Definition, settings: Amortize, request: "Request") -> Definition:
    """The model, with an evaluation function that has gone on learning from these inputs."""
    seconds: dict[str, float] = {}
    if request.validation is not None:
        raise PSLError("amortize uses no truth, so it takes no validation data")
    with timed(seconds, "ground"):
        loaded, search = _search_on(definition, request.data, "infer", request)
    if search.landscape.fault:
        raise PSLError(search.landscape.fault)
    with timed(seconds, "learn"):
        searcher, goal = search.searcher, search.goal(loaded.weights(search.program))
        first = search.strategy(goal, replace(search_settings(loaded.model), amortized=True))
        second = first.trained(searcher, goal, request.seed, settings.rounds)
        before, after = (
            float(rgs.solve(searcher, goal, strategy, request.seed).energies.sum())
            for strategy in (first, second)
        )
    assert second.guide
    curve = (
        Point(0, 0, 0.0, before),
        Point(settings.rounds, searcher.climbs, seconds["learn"], after),
    )
    learning = Learning(
        "amortize", "round_limit", "objective", curve, settings.rounds, before, after
    )
    tables = {**definition.tables, **guide_tables(search.program, second.guide)}
    return replace(definition, tables=tables, learning=replace(learning, seconds=seconds))


def _lay_out_examples(
    database: Database, settings: Dcd, request: "Request"
) -> tuple[Landscape, Floats | float]:
    """A landscape whose components are the examples, and their weights if they have any."""
    model, example, key = database.model, settings.example, None
    examples.check_loss(model, settings.loss)
    if settings.example_weights is not None:
        key = settings.example_weights.upper()
        usable = {
            k: p for k, p in model.predicates.items() if p.role == "observed" and p.arity == 1
        }
        if key not in usable:
            raise PSLError(
                f"{settings.example_weights} is not an observed predicate of one argument",
                fix=suggest(key, (p.name for p in usable.values())) or "declare one",
            )
        example = example or usable[key].arguments[0].type
    named = examples.example_names(
        database, examples.example_positions(model, settings.loss, example)
    )
    landscape = lay_out(ground_for_search(database, request.progress), [examples.ties(*named)])
    return landscape, examples.listed_weights(landscape, key, *named) if key else 1.0


def _search_on(
    definition: Definition, data: object, phase: str, request: "Request"
) -> tuple[Loaded, Search]:
    loaded = definition.load(data, request.threads, phase, functions=request.functions)
    return loaded, Search.of(loaded, ground_for_search(loaded.database(), request.progress))


def _validate(learned: Definition, request: "Request") -> tuple[Tables, float]:
    """The best alpha and a guide for the validation data, and the metric that they reach."""
    loaded, search = _search_on(learned, request.validation, "validation", request)
    database, searcher = search.program.database, search.searcher
    checked_truth(database, "validation data")
    if search.landscape.fault:
        raise PSLError(f"in the validation data, {search.landscape.fault}")
    metric, goal = first_metric(loaded, database), search.goal(loaded.weights(search.program))
    settings = replace(search_settings(loaded.model), amortized=False)
    plain = search.strategy(goal, settings)
    scores = {
        alpha: metric.of(
            rgs.solve(searcher, goal, plain._replace(alpha=alpha), request.seed).values
        )
        for alpha in (ALPHAS[::-1] if settings.alpha == "auto" else [settings.alpha])
    }
    best = max(scores, key=lambda alpha: metric.sign * scores[alpha])
    guide = plain.trained(searcher, goal, request.seed).guide
    assert guide
    chosen = alpha_tables(best) if settings.alpha == "auto" else {}
    return {**chosen, **guide_tables(search.program, guide)}, scores[best]


def _learning(
    method: str, status: Status, metric: Metric, curve: list[Point], message: str = ""
) -> Learning:
    before, after = (np.nan if p.training is None else p.training for p in (curve[0], curve[-1]))
    label = f"{metric.name} of {metric.predicate}"
    return Learning(method, status, label, tuple(curve), curve[-1].round, before, after, message)
