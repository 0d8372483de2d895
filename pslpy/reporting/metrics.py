"""Scores of one predicate's inferred values against its truth."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import SupportsFloat

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.data.keys import group_rows
from pslpy.errors import PSLError, raise_any
from pslpy.language.model import Mode, Predicate
from pslpy.language.modes import mode_error, settings_for

_PIECE = 1 << 16  # ranks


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


@dataclass(frozen=True)
class _Example(_Threshold):
    example: int = 0  # the position of the argument that names an example


def _ratio(part: SupportsFloat, whole: SupportsFloat) -> float:
    return float(part) / float(whole) if whole else 0.0


def _f1(predicted: Flags, true: Flags) -> float:
    return _ratio(2 * np.sum(predicted & true), np.sum(predicted) + np.sum(true))


def _share(among: Flags, hits: Flags) -> float:
    return _ratio(np.sum(among & hits), np.sum(among))


def _ranking(predicted: Floats, positive: Flags) -> Iterator[tuple[Longs, Floats]]:
    """Ranks by falling prediction, and the positives up to each, which tied atoms share equally.

    They come in pieces, each of which starts at the rank where the last one ended.
    """
    ranked, hits = -predicted, -predicted[positive]
    ranked.sort()
    hits.sort()
    for start in range(0, len(ranked), _PIECE):
        levels = np.unique(ranked[start : start + _PIECE])
        ends, found = (
            np.r_[np.searchsorted(keys, levels[0]), np.searchsorted(keys, levels, "right")]
            for keys in (ranked, hits)
        )
        ranks = np.arange(start, min(start + _PIECE, len(ranked)) + 1)
        yield ranks, np.interp(ranks, ends, found)


def _auroc(predicted: Floats, positive: Flags) -> float:
    positives = int(positive.sum())
    if positives in (0, positive.size):
        return float(positives > 0)
    area = sum(np.trapezoid(found, ranks - found) for ranks, found in _ranking(predicted, positive))
    return _ratio(area, positives * (positive.size - positives))


def _auprc(predicted: Floats, positive: Flags) -> float:
    area = sum(
        np.trapezoid(np.where(ranks, found / np.maximum(ranks, 1), 1), found)
        for ranks, found in _ranking(predicted, positive)
    )
    return _ratio(area, positive.sum())


_ERRORS: dict[str, Callable[[Floats], float]] = {
    "mae": lambda error: _ratio(np.sum(np.abs(error)), error.size),
    "mse": lambda error: _ratio(np.sum(error**2), error.size),
    "rmse": lambda error: math.sqrt(_ERRORS["mse"](error)),
}
_CLASSIFICATIONS: dict[str, Callable[[Flags, Flags], float]] = {
    "accuracy": lambda predicted, true: _ratio(np.sum(predicted == true), true.size),
    "hamming_accuracy": lambda predicted, true: _CLASSIFICATIONS["accuracy"](predicted, true),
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
_CLUSTERINGS = ("conll", "muc", "b_cubed", "ceaf_e")
_OPTIONS: dict[str, type[_Options]] = {
    **dict.fromkeys(_ERRORS, _Options),
    **dict.fromkeys([*_CLASSIFICATIONS, *_RANKINGS], _Threshold),
    **dict.fromkeys(["categorical_accuracy", "global_accuracy", "class_accuracy"], _Category),
    **dict.fromkeys(_CLUSTERINGS, _Threshold),
    "example_f1": _Example,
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


def default_metrics(
    scored: Scored, *, searched: bool = False, partition: bool = False
) -> tuple[Mode, ...]:
    """The metrics that suit the targets' truth, the best for learning first; none without truth."""
    truth = scored.truth[~scored.observed & ~np.isnan(scored.truth)]
    if not truth.size:
        names = []
    elif np.any((truth != 0) & (truth != 1)):
        names = ["mse", "mae", "rmse"]
    elif scored.one is not None:
        names = ["accuracy"]
    elif partition:
        names = [*_CLUSTERINGS]
    elif searched:  # 0s and 1s make no ranking
        sets = ["example_f1", "hamming_accuracy"] * (len(scored.arguments) > 1)
        names = ["f1", "precision", "recall", "accuracy", *sets]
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
            if (
                isinstance(options, _Example)
                and not -predicate.arity <= options.example < predicate.arity
            ):
                cause = f"{predicate.name} has no argument at position {options.example}"
                raise mode_error(metric, cause, "count from 0, or back from -1", "example")
            if metric.name in _CLUSTERINGS and predicate.arity != 2:
                cause = f"{metric.name} scores pairs, and {predicate.name} does not hold two things"
                raise mode_error(metric, cause, "evaluate a predicate such as Same(Item, Item)")
        except PSLError as fault:
            faults.append(fault)
    raise_any(faults)


def higher_is_better(name: str) -> bool:
    return name.partition("(")[0] not in _ERRORS


def _options(metric: Mode, one: int | None) -> _Options:
    categorical = one is not None and "threshold" not in metric.options
    grouped = dict.fromkeys(["accuracy", "hamming_accuracy"], _Category)
    offered = _OPTIONS | grouped if categorical else _OPTIONS
    return settings_for(metric, offered, noun="metric")


def _score(scored: Scored, metric: Mode) -> float:
    options = _options(metric, scored.one)
    eligible = ~scored.observed | options.include_observed
    if isinstance(options, _Category):
        category = _category_positions(metric, options, len(scored.arguments), scored.one)
        return _categorical_accuracy(scored, eligible, category, metric.name == "class_accuracy")
    paired = eligible & (~np.isnan(scored.truth) | (~scored.observed & options.close_truth))
    predicted, truth = scored.predicted, scored.truth
    if not paired.all():
        predicted, truth = predicted[paired], truth[paired]
    if options.close_truth:
        truth = np.nan_to_num(truth)
    if not isinstance(options, _Threshold):
        return _ERRORS[metric.name](predicted - truth)
    threshold = options.threshold
    if metric.name in _CLUSTERINGS:
        return _cluster_score(scored, metric.name, threshold)
    if isinstance(options, _Example):
        names = scored.arguments[options.example, paired], scored.unlisted_true[options.example]
        return _example_f1(*names, predicted >= threshold, truth >= threshold)
    if metric.name in _RANKINGS:
        return _RANKINGS[metric.name](predicted, truth > threshold)
    return _CLASSIFICATIONS[metric.name](predicted >= threshold, truth >= threshold)


def _example_f1(names: Ints, missed: Ints, predicted: Flags, true: Flags) -> float:
    """`missed` names the example of each true atom that is not listed. Empty for empty is 1."""
    examples, example = np.unique(names, return_inverse=True)
    sizes = np.bincount(example, predicted * 1.0 + true, len(examples))
    sizes += np.bincount(
        np.searchsorted(examples, missed[np.isin(missed, examples)]), None, len(sizes)
    )
    hits = np.bincount(example, predicted & true, len(examples))
    return _ratio(np.where(sizes, 2 * hits / np.maximum(sizes, 1), 1).sum(), len(examples))


def _cluster_score(scored: Scored, name: str, threshold: float) -> float:
    from pslpy.reporting import clusters

    truth = np.where(scored.observed & np.isnan(scored.truth), scored.predicted, scored.truth)
    labelled = scored.arguments[:, ~np.isnan(truth)]
    items = np.unique(np.r_[labelled.ravel(), scored.unlisted_true.ravel()])
    linked = (scored.predicted >= threshold) & np.isin(scored.arguments, items).all(axis=0)
    true = np.concatenate([scored.arguments[:, truth >= threshold], scored.unlisted_true], axis=1)
    if not len(items):
        return 0.0
    return getattr(clusters, name)(clusters.overlaps(items, scored.arguments[:, linked], true))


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


def _categorical_accuracy(
    scored: Scored, competing: Flags, category: list[int], by_class: bool
) -> float:
    predicted = scored.predicted[competing]
    entities, entity = group_rows(np.delete(scored.arguments[:, competing], category, axis=0))
    best = np.full(entities.shape[1], -np.inf)
    np.maximum.at(best, entity, predicted)
    chosen = predicted == best[entity]
    true = scored.truth == 1
    credit = np.zeros(len(true))
    credit[competing] = chosen / np.maximum(np.bincount(entity, chosen), 1)[entity]
    # Java PSL counts truth for an observed atom as a miss. It has no `one`, which need not.
    asked = true if scored.one is None else true & competing
    credit = np.r_[credit[asked], np.zeros(scored.unlisted_true.shape[1])]
    if by_class:
        atoms = np.concatenate([scored.arguments[:, asked], scored.unlisted_true], axis=1)
        classes = group_rows(atoms[category])[1]
        credit = np.bincount(classes, credit) / np.bincount(classes)
    return _ratio(credit.sum(), credit.size)
