"""`Model.learn`: from a model and data with truth to a learner's task, and back to a model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pslpy.api.calls import chosen_settings, timed
from pslpy.api.definition import Definition, Loaded, check, define, is_config, refuse_structures
from pslpy.api.judging import first_metric
from pslpy.api.learned import suited_to, with_fit
from pslpy.arrays import Floats
from pslpy.data.java_config import read_config
from pslpy.data.output import spare_data
from pslpy.errors import PSLError, PSLWarning, UnsolvedWarning, warn
from pslpy.grounding.database import Database
from pslpy.grounding.faults import broken_message
from pslpy.grounding.grounder import ground
from pslpy.grounding.names import rule_text
from pslpy.grounding.program import GroundProgram
from pslpy.inference.problem import Problem, prepare
from pslpy.inference.settings import METHODS, Admm
from pslpy.language.model import Mode
from pslpy.language.source import Source
from pslpy.learning import course
from pslpy.learning.checkpoints import NO_CHECKPOINTS, Checkpoints, identity_of
from pslpy.learning.hosts import Host, Whole
from pslpy.learning.labels import checked_truth
from pslpy.learning.outcome import Fit
from pslpy.learning.settings import LEARNERS, SUPERVISED, THROUGH_LATENTS, Amortize, Dcd, Latent
from pslpy.learning.slots import domain_tables, find_slots, weight_tables
from pslpy.learning.surrogate import default_surrogate, is_surrogate
from pslpy.learning.task import Judge, Task
from pslpy.progress import Progress, quiet
from pslpy.resources import Resources

_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Request:
    """The arguments of a call to `learn`."""

    data: Any = None
    validation: Any = None
    method: str | None = None
    functions: Any = None
    seed: int = 0
    resources: Resources | None = None
    progress: Progress = quiet
    output: Path | None = None
    checkpoints: Checkpoints = NO_CHECKPOINTS

    def load(self, definition: Definition, data: Any, phase: str) -> Loaded:
        loaded = definition.load(data, self.resources, phase, functions=self.functions)
        if self.output:
            spare_data(loaded.dataset.store, self.output)
        return loaded


@dataclass(frozen=True)
class Lesson:
    """The training data, read and numbered, and the learner that suits them."""

    loaded: Loaded
    database: Database
    truth: Floats
    settings: Any
    surrogate: tuple[Source, ...] = ()  # the priors that learning adds, if any


def learning_definition(definition: Definition) -> Definition:
    """A config learns other rules than it infers with."""
    config = definition.config
    if not config or definition.learning or config.sources("learn") == definition.sources:
        return definition
    return define(config.sources("learn"), definition.path, config)


def learn(definition: Definition, request: Request) -> Definition:
    seconds: dict[str, float] = {}
    settings = asked_settings(definition, request)
    definition = suited_to(definition, settings)
    if isinstance(settings, Amortize):
        from pslpy.api.structured import amortize

        return amortize(definition, settings, request)
    lesson = open_lesson(definition, request, seconds)
    if isinstance(settings, Dcd):
        from pslpy.api.structured import fit_dcd

        fit = fit_dcd(definition, lesson, request, seconds)
    else:
        fit = _fit(definition, lesson, request, seconds)
    overridden = request.method is not None or "learn" in definition.checked.modes
    replaces = definition.config.learner_name if definition.config and not overridden else None
    learning = replace(fit.learning, seconds=seconds, replaces=replaces)
    if learning.message:
        warn(learning.message, UnsolvedWarning if learning.failed else PSLWarning)
    if not learning.kept:
        fit = Fit({}, {}, learning)
    model = lesson.loaded.model if learning.kept else definition.checked
    tables = {**fit.tables, **domain_tables(lesson.database, definition.tables)}
    return with_fit(definition, model, Fit(fit.weights, tables, learning))


def asked_settings(definition: Definition, request: Request) -> Any:
    """The learner that the call or the model asks for; None leaves it to the data."""
    config, model = definition.config, definition.checked
    written = model.modes.get("learn") or (config and config.mode("learn"))
    settings = Dcd() if model.searched else None
    if written or request.method is not None:
        settings = chosen_settings(request.method, written or Mode("bilevel"), LEARNERS)
    if not isinstance(settings, Dcd | Amortize):
        refuse_structures(model, "this learner", "add `infer rgs`, and learn with dcd")
    return settings


def open_lesson(definition: Definition, request: Request, seconds: dict[str, float]) -> Lesson:
    settings = asked_settings(definition, request)
    request.progress("loading", None, "")
    with timed(seconds, "load"):
        loaded = request.load(definition, request.data, "learn")
    with timed(seconds, "ground"):
        database = loaded.database(learning=True)
    truth = database.store.room.keep(checked_truth(database))
    latent = bool(np.isnan(truth).any())
    lesson = Lesson(
        loaded, database, truth, settings or (THROUGH_LATENTS if latent else SUPERVISED)
    )
    if latent and isinstance(lesson.settings, Latent):
        plain = definition.config is not None
        if priors := default_surrogate(database, lesson.settings.entropy, plain=plain):
            loaded = _extended(loaded, (priors,))
            database = loaded.database(learning=True)
            return Lesson(loaded, database, truth, lesson.settings, (priors,))
    return lesson


def make_task(lesson: Lesson, request: Request) -> Task:
    """Ground the training data."""
    judge = _judge(lesson.loaded, lesson.database, request.progress)
    problem, program = judge.problem, judge.problem.program
    if program.broken:
        warn(broken_message(program))
    frozen = [rule.fixed or is_surrogate(rule) for rule in program.rules]
    start = problem.flatten(lesson.loaded.weights(program))
    task = Task(judge, lesson.truth, start, _by_weight(problem, frozen), request.seed)
    _explain_unlearned(task)
    return task


def held_out_judge(
    definition: Definition, lesson: Lesson, task: Task, request: Request
) -> Judge | None:
    """Scores the task's weights on the validation data: those given, or else a config's own."""
    data = request.validation
    if data is None:
        own = definition.config if request.data is None else None
        config = read_config(request.data) if is_config(request.data) else own
        if not config or "validation" not in config.phases:
            return None
        data = request.data
    loaded = request.load(definition, data, "validation")
    domains = domain_tables(lesson.database, definition.tables)
    loaded = replace(_extended(loaded, lesson.surrogate), tables={**loaded.tables, **domains})
    database = loaded.database()
    checked_truth(database, "validation data")
    judge = _judge(loaded, database, request.progress)
    problem, program = judge.problem, judge.problem.program
    own_weights = problem.flatten(loaded.weights(program))
    places = _places(program, problem.offsets, task.problem)

    def convert(weights: Floats) -> Floats:
        converted = own_weights.copy()
        converted[places[places >= 0]] = weights[places >= 0]
        return converted

    return replace(judge, convert=convert)


def _fit(
    definition: Definition, lesson: Lesson, request: Request, seconds: dict[str, float]
) -> Fit:
    with timed(seconds, "ground"):
        task = make_task(lesson, request)
        validation = held_out_judge(definition, lesson, task, request)
    request.checkpoints.stage(_identity(lesson.settings, task, validation))
    problem = task.problem
    program, mode = problem.program, lesson.database.model.modes.get("infer")
    added = _by_weight(problem, [rule.span.source in lesson.surrogate for rule in program.rules])
    with timed(seconds, "learn"):
        vector, learning = course.learn(
            task,
            lesson.settings,
            written=np.where(added, 0.0, task.start),
            inference=chosen_settings(None, mode, METHODS)
            if mode and mode.name == "admm"
            else Admm(),
            validation=validation,
            progress=request.progress,
            checkpoints=request.checkpoints,
        )
    weights = problem.by_rule(vector)
    plain = {
        at: float(weights[at][0])
        for at, rule in enumerate(program.rules)
        if not (rule.hard or rule.per)
    }
    return Fit(plain, weight_tables(program, weights, definition.tables), learning)


def _identity(settings: Any, task: Task, validation: Judge | None) -> tuple:
    """All that decides the learned weights."""
    judges = [judge for judge in (task.judge, validation) if judge]
    return (
        settings,
        task.seed,
        [(identity_of(judge.problem.program.database), judge.metric.spelling) for judge in judges],
        [judge.convert(task.start) for judge in judges],
        list(task.problem.program.keys.values()),
    )


def _extended(loaded: Loaded, sources: tuple[Source, ...]) -> Loaded:
    if not sources:
        return loaded
    model = loaded.model
    rules = *model.rules, *(r for r in check(sources, model.predicates).rules if not r.implied)
    ordered = tuple(sorted(rules, key=lambda rule: rule.implied))
    return replace(loaded, model=replace(model, sources=model.sources + sources, rules=ordered))


def _by_weight(problem: Problem, by_rule: list[bool]) -> np.ndarray:
    return np.repeat(by_rule, np.diff(problem.offsets))


def _places(program: GroundProgram, offsets: np.ndarray, training: Problem) -> np.ndarray:
    """Where each of the training weights stands among those of another program, or -1."""
    places = []
    for at in range(len(training.program.rules)):
        slots = np.zeros(1, np.int64)
        if at in program.keys:
            keys = training.program.database.store.decode(training.program.keys[at])
            slots = find_slots(program, at, keys)
        places.append(np.where(slots < 0, -1, slots + offsets[at]))
    return np.concatenate(places)


def _judge(loaded: Loaded, database: Database, progress: Progress) -> Judge:
    """Ground the data, here or on the cluster."""
    host: Host
    if not database.on_cluster:
        host = Whole(prepare(ground(database, progress)))
    else:
        from pslpy.cluster.learning import Spread

        host = Spread(database, progress)
    return Judge(host, first_metric(loaded, database))


def _explain_unlearned(task: Task) -> None:
    program, notes = task.problem.program, []
    for rule, count, weights in zip(
        program.rules, program.counts, task.problem.by_rule(task.start), strict=True
    ):
        if rule.hard or rule.fixed or rule.repeats is not None:
            continue
        if not count or (weights < 0).any():
            cause = "has a negative weight" if count else "has no groundings that can be violated"
            notes.append(f"{rule.span.place}: this rule {cause}, so it keeps its weight")
            notes[-1] += f"\n    {rule_text(rule)}"
    for note in notes[:_MOST_WARNINGS]:
        warn(note)
    if len(notes) > _MOST_WARNINGS:
        warn(f"{len(notes) - _MOST_WARNINGS} more rules keep their weights")
    if not task.learnable.any():
        raise PSLError(
            "there is no weight to learn",
            fix="a rule needs groundings on these data, a weight of 0 or more, and no `fixed`",
        )
