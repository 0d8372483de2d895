"""Learners that lower the truth's energy: alone, or against that of a rival answer."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pslpy.arrays import Floats
from pslpy.learning.chain import Chain
from pslpy.learning.latent import contrast
from pslpy.learning.settings import Energy, MaxMargin, Perceptron
from pslpy.learning.steps import Steps
from pslpy.learning.task import Round, Task

_ITERATIONS, _PRECISION = 30, 1e-3  # for each round's inference, which starts warm
_REACH = 0.02
_CENTRING = 0.8  # at 1, the weights of all rules but one soon vanish


def perceptron(task: Task, settings: Perceptron) -> Iterator[Round]:
    """The rival is the MAP state."""
    truth, rival = Chain(task, clamped=True), Chain(task)
    steps = Steps(task, settings.step, _REACH, rescale=True)
    while True:
        excess = _excess(task, truth, rival, steps.weights)
        objective, gradient = contrast(task, steps.weights, excess, 0)
        steps.take(gradient if task.anchored else _centred(task, steps.weights, gradient))
        yield steps.round(objective, truth.iterations + rival.iterations)


def _excess(
    task: Task, truth: Chain, rival: Chain, weights: Floats, slopes: Floats | None = None
) -> Floats:
    """The truth's penalties less the rival's, which has `slopes` of its own."""
    ours, theirs = task.host.side_by_side(
        partial(truth.advance, weights, _ITERATIONS, _PRECISION),
        partial(rival.advance, weights, _ITERATIONS, _PRECISION, slopes),
    )
    return ours - theirs


def _centred(task: Task, weights: Floats, gradient: Floats) -> Floats:
    """Less most of what all weights share, since shrinking them alike changes no answer.

    The truth often breaks every rule more than the MAP state does. Steps follow the gradient's
    sign far more than its size, so without this they would cancel.
    """
    own, sizes = task.learnable, np.sqrt(task.counts)
    mean = (weights * gradient)[own].sum() / ((weights * sizes)[own].sum() or 1.0)
    return gradient - _CENTRING * mean * sizes


def max_margin(task: Task, settings: MaxMargin) -> Iterator[Round]:
    """The rival is rewarded for its distance from the truth, in units of the typical weight."""
    truth, rival = Chain(task, clamped=True), Chain(task, watched=True)
    steps, labels = (
        Steps(task, settings.step, _REACH),
        task.problem.room.keep(np.nan_to_num(task.truth)),
    )
    while True:
        # The distance is linear only on one side of an interior truth: take the rival's side.
        above = (labels == 0) | ((rival.values > labels) & (labels < 1))
        reward = task.scale * np.where(above, 1.0, -1.0) * task.labelled
        excess = _excess(task, truth, rival, steps.weights, task.slopes - reward)
        objective, gradient = contrast(task, steps.weights, excess, settings.regularization)
        objective += float((reward * (rival.values - labels)).sum() / task.labelled.sum())
        steps.take(gradient)
        yield steps.round(objective, truth.iterations + rival.iterations)


def energy(task: Task, settings: Energy) -> Iterator[Round]:
    """Mirror descent on the truth's energy for each potential; the weights keep their sum."""
    truth, weights, own = Chain(task, clamped=True), task.first_weights(), task.learnable
    weights[own] += _REACH * task.scale * (weights[own] == 0)
    total = weights[own].sum()
    weights[:] = task.recalled.get("weights", weights)
    while True:
        gradient = truth.advance(weights, _ITERATIONS, _PRECISION)[own] / task.counts[own]
        objective = float((weights[own] * gradient).sum() / total)
        weights[own] *= np.exp(-settings.step * (gradient - gradient.min()) / (gradient.max() or 1))
        weights[own] *= total / weights[own].sum()
        yield Round(weights, objective, truth.iterations, {"weights": weights})
