"""The learners for models that are searched: `dcd`, and `amortize`, which needs no truth."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from pslpy.api.calls import timed
from pslpy.api.definition import Definition, Loaded, search_settings
from pslpy.api.judging import first_metric
from pslpy.api.learned import with_fit
from pslpy.api.searching import ALPHAS, Search, ground_searchable, searcher_for
from pslpy.arrays import Floats
from pslpy.errors import PSLError, suggest, warn
from pslpy.grounding.database import Database
from pslpy.grounding.faults import broken_message, warn_of_idle_parts
from pslpy.grounding.tabled import TabledProgram
from pslpy.inference.search import rgs
from pslpy.inference.search.guide import untrained
from pslpy.inference.search.restarts import VARIED
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.state import Goal
from pslpy.inference.search.strategy import Strategy
from pslpy.learning.checkpoints import Stage, State, identity_of
from pslpy.learning.labels import checked_truth
from pslpy.learning.outcome import Fit, Learning, Point, Status, curve_points, curve_table
from pslpy.learning.settings import Amortize, Dcd
from pslpy.learning.slots import domain_tables, weight_tables
from pslpy.learning.structured import dcd, examples
from pslpy.learning.structured.classifier import fit_classifier
from pslpy.learning.structured.memory import alpha_tables, classifier_tables, guide_tables
from pslpy.learning.tables import Tables
from pslpy.progress import Progress

if TYPE_CHECKING:
    from pslpy.api.learning import Lesson, Request

_STOPPED_EARLY = "learning was interrupted before it gained, so the weights stay as written"
_JITTER = 0.1  # of the largest weight
_STEPS_IN_RESERVE = 10  # for the evaluation function of a model that does not ask for one
_MEASURING_RESTARTS = 5  # at most, for the metric on the training data


def fit_dcd(
    definition: Definition, lesson: "Lesson", request: "Request", seconds: dict[str, float]
) -> Fit:
    """The classifier, then the weights, and then what search needs to find their answers."""
    with timed(seconds, "ground"):
        course = _Course(lesson, request)
    with timed(seconds, "learn"):
        if not course.begin():
            message = course.landscape.fault or "search found no answer that keeps the hard rules"
            return Fit({}, {}, course.learning("infeasible", message))
        fit = course.follow(definition.tables)
        if course.fell():
            return Fit({}, {}, _unimproved(fit.learning))
        request.progress("learning", None, "the evaluation function")
        if request.validation is None:
            more = course.guide_tables()
        else:
            more, score = _validate(with_fit(definition, lesson.loaded.model, fit), request)
            course.curve[-1] = course.curve[-1]._replace(validation=score)
    learning = replace(fit.learning, curve=tuple(course.curve))
    return Fit(fit.weights, {**fit.tables, **more}, learning)


def _unimproved(learning: Learning) -> Learning:
    message = (
        f"dcd found no weights with a better {learning.metric}, so they stay as written\n"
        "  fix: try a higher c or more rounds, or take its weights anyway with keep=last"
    )
    if learning.status == "interrupted":
        return replace(learning, kept=0, after=learning.before, message=_STOPPED_EARLY)
    return replace(learning, status="unimproved", kept=0, after=learning.before, message=message)


class _Course:
    """One run of DCD: its examples, its weights so far, and its learning curve."""

    def __init__(self, lesson: "Lesson", request: "Request") -> None:
        self.settings, self.request, loaded = lesson.settings, request, lesson.loaded
        self.searcher, shares = _lay_out_examples(lesson.database, self.settings, request)
        self.landscape, self.program = self.searcher.landscape, self.searcher.landscape.program
        self.examples = examples.make_examples(
            self.searcher, lesson.truth, self.settings.loss, shares
        )
        self.vector = self.landscape.vector(loaded.weights(self.program))
        self.free = examples.learnable(self.landscape)
        if not self.free.any():
            fix = "a rule needs groundings on these data, and no `fixed`"
            raise PSLError("there is no weight to learn", fix=fix)
        if not self.examples.weights.any():
            raise PSLError("no example has both truth and a weight above 0")
        self.metric, self.inference = (
            first_metric(loaded, lesson.database),
            search_settings(loaded.model),
        )
        self.strategy = Strategy(self.searcher.unary(self.vector), restarts=2)
        self.curve: list[Point] = []
        self.resumed = 0  # rounds

    def begin(self) -> bool:
        """Score the written weights. Returns whether the hard rules can be kept."""
        found = self._solve()
        self.curve.append(Point(0, 0, 0.0, None, self.metric.of(found.values)))
        return found.solution().status == "solved"

    def follow(self, earlier: Tables) -> Fit:
        self.request.progress("learning", None, "the classifier")
        began, landscape, inference = time.perf_counter(), self.landscape, self.inference
        stage = self.request.checkpoints.stage(
            self.settings, self.request.seed, identity_of(self.program.database), self.vector
        )
        classifier = stage.saved.get("classifier")
        if classifier is None:
            fixed = self.vector * ~self.free
            classifier = fit_classifier(self.searcher, self.examples, fixed, self.free)
        alpha = VARIED if inference.alpha == "auto" else inference.alpha
        self.strategy = Strategy(self.searcher.unary(classifier), alpha, inference.restarts)
        status = self._descend(stage, classifier, began)
        self.curve[-1] = self.curve[-1]._replace(training=self.metric.of(self._solve().values))

        weights = landscape.weights(self.vector)
        numbers = {  # a `per` rule's number is the weight of the keys that training never met
            at: 0.0 if rule.per else float(weights[at][0])
            for at, rule in enumerate(self.program.rules)
            if self.free[landscape.starts[at] : landscape.starts[at + 1]].any()
        }
        tables = {
            **classifier_tables(self.program, landscape.weights(classifier), earlier),
            **weight_tables(self.program, weights, earlier),
            **domain_tables(self.program.database, earlier),
        }
        stopped = f"learning was interrupted after round {self.curve[-1].round}"
        return Fit(numbers, tables, self.learning(status, stopped * (status == "interrupted")))

    def fell(self) -> bool:
        """Whether the written weights are to stay: the new ones do worse, or are all 0."""
        before, after = self.curve[0].training, self.curve[-1].training
        assert before is not None and after is not None
        worse = self.metric.sign * after < self.metric.sign * before
        return self.settings.keep == "best" and (worse or not self.vector.any())

    def guide_tables(self) -> Tables:
        steps = Amortize.rounds if self.inference.amortized else _STEPS_IN_RESERVE
        guide = self.strategy.trained(self.searcher, self._goal(), self.request.seed, steps).guide
        assert guide
        return guide_tables(self.program, guide)

    def learning(self, status: Status, message: str) -> Learning:
        first, last = self.curve[0], self.curve[-1]
        assert first.training is not None and last.training is not None
        label, curve = f"{self.metric.name} of {self.metric.predicate}", tuple(self.curve)
        scores = first.training, last.training
        return Learning(
            "dcd", status, label, curve, last.round, *scores, message, resumed=self.resumed
        )

    def _descend(self, stage: Stage, classifier: Floats, began: float) -> Status:
        settings, searcher, curve, status = self.settings, self.searcher, self.curve, ""
        oracle = self.strategy._replace(
            restarts=settings.restarts or self.inference.restarts,
            guide=untrained(len(self.program.rules)) if self.inference.amortized else None,
        )
        task = searcher, self.examples, self._first_vector(), self.free, settings, oracle
        descent = dcd.Descent(*task, self.request.seed)
        if saved := stage.saved:
            curve[:], self.vector = curve_points(saved["curve"]), saved["vector"]
            self.resumed, searcher.climbs = curve[-1].round, curve[-1].iterations
            began -= curve[-1].seconds
            if status := str(saved["status"]):
                return cast(Status, status)
            descent.restore(saved)

        def state() -> State:
            own = {"vector": self.vector} if status else descent.state()
            return {**own, "classifier": classifier, "curve": curve_table(curve), "status": status}

        try:
            for last in descent:
                self.vector, seconds = last.vector.copy(), time.perf_counter() - began
                curve.append(Point(len(curve), searcher.climbs, seconds, last.objective))
                if last.converged or descent.done == settings.rounds:
                    status = "converged" if last.converged else "round_limit"
                (stage.finish if status else stage.offer)(state)
                share = descent.done / settings.rounds
                self.request.progress("learning", share, f"gap {last.gap:.3f}")
        except KeyboardInterrupt:
            if len(curve) == 1:
                raise
            return "interrupted"
        return cast(Status, status)

    def _first_vector(self) -> Floats:
        """It makes the first guess at latent cells. Chance tells apart states that would tie."""
        if all(p.role != "latent" for p in self.program.database.model.predicates.values()):
            return self.vector
        noise = np.random.default_rng(self.request.seed).uniform(-1, 1, len(self.vector))
        return (
            self.vector + _JITTER * (np.abs(self.vector[self.free]).max() or 1) * noise * self.free
        )

    def _goal(self) -> Goal:
        return self.searcher.goal(self.vector, self.searcher.unary(self.vector))

    def _solve(self) -> rgs.Found:
        few = self.strategy._replace(restarts=min(self.strategy.restarts, _MEASURING_RESTARTS))
        return rgs.solve(self.searcher, self._goal(), few, self.request.seed)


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
) -> tuple[Searcher, Floats | float]:
    """A searcher whose components are the examples, and their weights if they have any."""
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
    searcher = searcher_for(_ground(database, request.progress), [examples.ties(*named)])
    return searcher, examples.listed_weights(searcher.landscape, key, *named) if key else 1.0


def _search_on(
    definition: Definition, data: object, phase: str, request: "Request"
) -> tuple[Loaded, Search]:
    loaded = request.load(definition, data, phase)
    return loaded, Search.of(loaded, _ground(loaded.database(), request.progress))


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


def _ground(database: Database, progress: Progress) -> TabledProgram:
    """Learning goes on although the observations break a hard rule."""
    grounded = ground_searchable(database, progress)
    warn_of_idle_parts(grounded)
    if grounded.broken:
        warn(broken_message(grounded))
    return grounded
