"""Scores of one predicate's inferred values against its truth."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import SupportsFloat

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.data.keys import group_rows
from pslpy.errors import PSLError, raise_any
from pslpy.language.model import Mode, Predicate
from pslpy.language.modes import mode_error, settings_for


@dataclass(frozen=True)
class Scored:
    """All the listed atoms of one predicate, sorted by their arguments' codes."""

    arguments: Ints  # (arity, n)
    predicted: Floats
    truth: Floats  # NaN where unlabelled
    observed: Flags
    unlisted_true: Ints  # (arity, m): truth atoms of value 1, neither targets nor observed
    one: int | None  # the position of its `one` argument


@dataclass(frozen=True)
class _Options:
    include_observed: bool = False
    close_truth: bool = False


@dataclass(frozen=True)
class _Threshold(_Options):
    threshold: float = field(default=0.5, metadata={"at_least": 0, "at_most": 1})


@dataclass(frozen=True)
class _Category(_Options):
    category: int | str | None = None


def _ratio(part: SupportsFloat, whole: SupportsFloat) -> float:
    return float(part) / float(whole) if whole else 0.0


def _f1(predicted: Flags, true: Flags) -> float:
    return _ratio(2 * np.sum(predicted & true), np.sum(predicted) + np.sum(true))


def _share(among: Flags, hits: Flags) -> float:
    return _ratio(np.sum(among & hits), np.sum(among))


def _ranked_credit(predicted: Floats, positive: Flags) -> Floats:
    """The labels by falling prediction, with tied atoms sharing theirs equally."""
    _, tie, sizes = np.unique(-predicted, return_inverse=True, return_counts=True)
    return np.repeat(np.bincount(tie, weights=positive) / sizes, sizes)


def _auroc(predicted: Floats, positive: Flags) -> float:
    positives = int(positive.sum())
    if positives in (0, positive.size):
        return float(positives > 0)
    credit = _ranked_credit(predicted, positive)
    ahead = np.cumsum(credit) - credit / 2
    return _ratio(np.sum(ahead * (1 - credit)), positives * (positive.size - positives))


def _auprc(predicted: Floats, positive: Flags) -> float:
    credit = _ranked_credit(predicted, positive)
    precision = np.concatenate([[1.0], np.cumsum(credit) / np.arange(1, credit.size + 1)])
    return _ratio(np.sum(credit * (precision[:-1] + precision[1:]) / 2), positive.sum())


_ERRORS: dict[str, Callable[[Floats], float]] = {
    "mae": lambda error: _ratio(np.sum(np.abs(error)), error.size),
    "mse": lambda error: _ratio(np.sum(error**2), error.size),
    "rmse": lambda error: math.sqrt(_ERRORS["mse"](error)),
}
_CLASSIFICATIONS: dict[str, Callable[[Flags, Flags], float]] = {
    "accuracy": lambda predicted, true: _ratio(np.sum(predicted == true), true.size),
    "f1": _f1,
    "precision": lambda predicted, true: _share(predicted, true),
    "recall": lambda predicted, true: _share(true, predicted),
    "negative_precision": lambda predicted, true: _share(~predicted, ~true),
    "negative_recall": lambda predicted, true: _share(~true, ~predicted),
}
_RANKINGS: dict[str, Callable[[Floats, Flags], float]] = {
    "auroc": _auroc,
    "auprc": _auprc,
    "negative_auprc": lambda predicted, positive: _auprc(-predicted, ~positive),
}
_OPTIONS: dict[str, type[_Options]] = {
    **dict.fromkeys(_ERRORS, _Options),
    **dict.fromkeys([*_CLASSIFICATIONS, *_RANKINGS], _Threshold),
    "categorical_accuracy": _Category,
}


def score(scored: Scored, metrics: Sequence[Mode]) -> dict[str, float]:
    """Each metric's value by its name; a name used again is followed by its options."""
    scores: dict[str, float] = {}
    for at, metric in enumerate(metrics):
        if metric not in metrics[:at]:
            options = ", ".join(f"{name}={value}" for name, value in metric.options.items())
            label = f"{metric.name}({options})" if metric.name in scores else metric.name
            scores[label] = _score(scored, metric)
    return scores


def default_metrics(scored: Scored) -> tuple[Mode, ...]:
    """The metrics that suit the targets' truth, the best for learning first; none without truth."""
    truth = scored.truth[~scored.observed & ~np.isnan(scored.truth)]
    if not truth.size:
        names = []
    elif np.any((truth != 0) & (truth != 1)):
        names = ["mse", "mae", "rmse"]
    elif scored.one is not None:
        names = ["accuracy"]
    elif truth.min() == truth.max():  # one class has no ranking
        names = ["mse", "mae", "accuracy"]
    else:
        names = ["auroc", "auprc", "negative_auprc", "f1", "precision", "recall", "accuracy"]
    return tuple(map(Mode, names))


def check_metrics(metrics: Sequence[Mode], predicate: Predicate) -> None:
    faults = []
    for metric in metrics:
        try:
            options = _options(metric, predicate.one)
            if isinstance(options, _Category):
                _category_positions(metric, options, predicate.arity, predicate.one)
        except PSLError as fault:
            faults.append(fault)
    raise_any(faults)


def higher_is_better(name: str) -> bool:
    return name.partition("(")[0] not in _ERRORS


def _options(metric: Mode, one: int | None) -> _Options:
    categorical = one is not None and "threshold" not in metric.options
    offered = _OPTIONS | {"accuracy": _Category} if categorical else _OPTIONS
    return settings_for(metric, offered, noun="metric")


def _score(scored: Scored, metric: Mode) -> float:
    options = _options(metric, scored.one)
    eligible = ~scored.observed | options.include_observed
    if isinstance(options, _Category):
        category = _category_positions(metric, options, len(scored.arguments), scored.one)
        return _categorical_accuracy(scored, eligible, category)
    paired = eligible & (~np.isnan(scored.truth) | (~scored.observed & options.close_truth))
    predicted, truth = scored.predicted[paired], np.nan_to_num(scored.truth[paired])
    if not isinstance(options, _Threshold):
        return _ERRORS[metric.name](predicted - truth)
    threshold = options.threshold
    if metric.name in _RANKINGS:
        return _RANKINGS[metric.name](predicted, truth > threshold)
    return _CLASSIFICATIONS[metric.name](predicted >= threshold, truth >= threshold)


def _category_positions(metric: Mode, options: _Category, arity: int, one: int | None) -> list[int]:
    if options.category is None:
        return [arity - 1 if one is None else one]
    parts = [part.strip() for part in str(options.category).split(":")]
    if all(re.fullmatch(r"-?[0-9]{1,9}", part) and -arity <= int(part) < arity for part in parts):
        return [int(part) % arity for part in parts]
    raise mode_error(
        metric,
        f"category {options.category!r} does not name positions among {arity} arguments",
        "count from 0, or back from -1, and join several with colons: '0:-1'",
        "category",
    )


def _categorical_accuracy(scored: Scored, competing: Flags, category: list[int]) -> float:
    predicted = scored.predicted[competing]
    entities, entity = group_rows(np.delete(scored.arguments[:, competing], category, axis=0))
    best = np.full(entities.shape[1], -np.inf)
    np.maximum.at(best, entity, predicted)
    chosen = predicted == best[entity]
    true = scored.truth == 1
    hits = np.sum(1 / np.bincount(entity[chosen])[entity[chosen & true[competing]]])
    # Java PSL counts truth for an observed atom as a miss. It has no `one`, which need not.
    asked = true if scored.one is None else true[competing]
    return _ratio(hits, np.sum(asked) + scored.unlisted_true.shape[1])
