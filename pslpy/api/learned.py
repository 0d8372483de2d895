"""Learned models: making one from a fit, and showing it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pslpy.api.definition import Definition, check, is_config
from pslpy.arrays import Floats
from pslpy.data.urls import refuse_url
from pslpy.errors import PSLError
from pslpy.language.model import CheckedModel, Rule
from pslpy.language.modes import mode_error
from pslpy.language.source import Source
from pslpy.learning.outcome import Fit
from pslpy.learning.saving import reweighted
from pslpy.learning.settings import Amortize, Dcd
from pslpy.learning.slots import table_of
from pslpy.learning.tables import Tables, are_bounded, owners, rule_name

if TYPE_CHECKING:
    import pandas as pd

_SEARCH = Source("<learned>", "infer rgs\n")


def with_sources(definition: Definition, sources: tuple[Source, ...]) -> Definition:
    given = definition.config.predicates if definition.config else None
    return replace(definition, sources=sources, checked=check(sources, given))


def with_fit(definition: Definition, model: CheckedModel, fit: Fit) -> Definition:
    """The learned text is read again, so the model is exactly what a saved file would give."""
    learned = with_sources(definition, reweighted(model, fit.weights))
    weights = tuple(rule.weight for rule in learned.checked.rules if rule.weight is not None)
    learning = replace(fit.learning, weights=weights)
    return replace(learned, tables=_renewed(definition.tables, fit.tables), learning=learning)


def suited_to(definition: Definition, learner: object) -> Definition:
    """What `dcd` and `amortize` learn suits search alone, so the learned model asks for it."""
    if definition.checked.searched or not isinstance(learner, Dcd | Amortize):
        return definition
    if mode := definition.checked.modes.get("infer"):
        cause = f"{type(learner).__name__.lower()} learns for rgs, and cannot serve {mode.name}"
        raise mode_error(mode, cause, "write `infer rgs`, or choose another learner")
    return with_sources(definition, (*definition.sources, _SEARCH))


def with_infer_rules(learned: Definition) -> Definition:
    """After learning, a config's inference adds rules of its own, or has only those."""
    config = learned.config
    if not config or not (config.own_sources("infer") or config.clears_rules):
        return learned
    kept, own = () if config.clears_rules else learned.sources, config.own_sources("infer")
    if _SEARCH in kept and "infer" in check(config.sources("infer"), config.predicates).modes:
        kept = tuple(source for source in kept if source != _SEARCH)
    return with_sources(learned, (*kept, *own))


def model_path(path: Any) -> Path:
    """Where a model may be saved. Asked before learning too, so that no run is wasted."""
    if not isinstance(path, str | os.PathLike):
        raise PSLError(f"a model is saved to a path, not to a {type(path).__name__}")
    refuse_url(path, "a model file")
    if os.path.isdir(path) or not Path(path).name:
        raise PSLError(f"cannot write {path}: it is a folder", fix="name a file: learned.psl")
    if is_config(path):
        raise PSLError(f"{path} would be read as a Java PSL config", fix="end its name in .psl")
    folder = next(parent for parent in Path(path).absolute().parents if os.path.exists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PSLError(f"cannot write {path}: {folder} is not a folder that can be written to")
    return Path(path)


def weight_frame(definition: Definition, number: int) -> "pd.DataFrame":
    import pandas as pd

    rule = _per_rule(definition, number)
    empty = np.empty((len(rule.per), 0), object), np.empty(0)
    keys, weights = table_of(rule, definition.tables) or empty
    frame = pd.DataFrame(keys.T, columns=list(rule.per), dtype=str)
    frame.insert(len(rule.per), "weight", weights.copy(), allow_duplicates=True)
    return frame


def with_weight_frame(definition: Definition, number: int, table: Any) -> Definition:
    import pandas as pd

    rule = _per_rule(definition, number)
    headings = [*rule.per, "weight"]
    fix = f"give a frame, or a list of rows, with the columns {', '.join(headings)}"
    try:
        frame = pd.DataFrame(table)
        frame = frame[headings] if set(frame.columns) == set(headings) else frame
        weights = frame.iloc[:, len(rule.per) :].to_numpy(float).reshape(len(frame))
    except (TypeError, ValueError) as error:
        raise PSLError(f"this is not a table of weights for rule {number}", fix=fix) from error
    columns = frame.iloc[:, :-1]
    if not are_bounded(weights) or columns.isna().any(axis=None):
        raise PSLError(
            "the table has a missing cell, or a weight that is not finite or above 1e50", fix=fix
        )
    keys = columns.convert_dtypes().astype(str)
    if keys.duplicated().any():
        raise PSLError(f"the table has two weights for {tuple(keys[keys.duplicated()].iloc[0])}")
    name = rule_name(rule)
    own = {f"{name}.keys": keys.to_numpy(object).T, f"{name}.weights": weights.copy()}
    return replace(definition, tables=_renewed(definition.tables, own))


def _renewed(tables: Tables, new: Tables) -> Tables:
    """A rule's arrays share its keys, so they are replaced together."""
    rules = owners(new)
    return {**{name: a for name, a in tables.items() if not owners([name]) & rules}, **new}


def _per_rule(definition: Definition, number: int) -> Rule:
    if number >= len(definition.checked.rules) or not definition.checked.rules[number].per:
        raise PSLError(f"rule {number} has no per(...), so it has no table", fix="see `weights`")
    return definition.checked.rules[number]


def write_report(path: str | os.PathLike[str], before: Definition, after: Definition) -> None:
    from pslpy.reporting.html import write_learning_report

    learning = after.learning
    assert learning
    titles = {"objective": "Objective"} | {
        data: f"{data.capitalize()} {learning.metric}" for data in ("training", "validation")
    }
    curves = {}
    for name, title in titles.items():
        if points := [p for p in learning.curve if getattr(p, name) is not None]:
            curves[title] = [p.round for p in points], [getattr(p, name) for p in points]
    facts = {
        name: fact
        for name, fact in learning.summary().items()
        if isinstance(fact, str | int | float)
    }
    new, old = _weights_by_rule(after), _weights_by_rule(before)
    written = sum(not rule.implied for rule in before.checked.rules)
    old = old[:written] + new[written:]  # learning may have added priors
    write_learning_report(path, after.checked, facts, curves, old, new)


def _weights_by_rule(definition: Definition) -> list[Floats]:
    return [
        table[1]
        if (table := table_of(rule, definition.tables))
        else np.array([np.inf if rule.weight is None else rule.weight])
        for rule in definition.checked.rules
    ]
