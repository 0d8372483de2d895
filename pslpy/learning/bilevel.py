"""Descends the loss of the predictions themselves.

Tilt the energy by a small multiple of the loss's gradient in the values, once each way. The two
MAP states then differ in their penalties by that multiple of the loss's gradient in the weights,
so no linear system is solved. Both states are kept warm, and their errors nearly cancel.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pslpy.arrays import Floats
from pslpy.learning.chain import Chain
from pslpy.learning.losses import LOSSES, loss_for
from pslpy.learning.settings import Bilevel
from pslpy.learning.steps import Steps
from pslpy.learning.task import Round, Task

_REACH = 0.02
_FIRST_ITERATIONS = 20
# How far apart the tilts should hold the two states. Under linear hinges the MAP state jumps
# between corners, and only a wide tilt feels the next one.
_SQUARED_SPREAD, _LINEAR_SPREAD = 0.02, 0.25


class Tilted:
    """Two chains, tilted each way."""

    def __init__(self, task: Task) -> None:
        self._task, self.chains = task, (Chain(task, watched=True), Chain(task, watched=True))

    def values(self, combine: np.ufunc) -> Floats:
        return combine(*(chain.values for chain in self.chains))

    def gradient(self, weights: Floats, slopes: Floats, tilt: float, iterations: int) -> Floats:
        """That of `slopes` . (the MAP state), in the weights."""

        def advanced(chain: Chain, sign: float) -> Floats:
            return chain.advance(weights, iterations, 0, self._task.slopes + sign * tilt * slopes)

        jobs = (partial(advanced, *pair) for pair in zip(self.chains, (1, -1), strict=True))
        against, along = self._task.host.side_by_side(*jobs)
        return (against - along) / (2 * tilt)


def bilevel(task: Task, settings: Bilevel) -> Iterator[Round]:
    loss = LOSSES[settings.loss or loss_for(task.judge.metric.name)]
    steps, tilted = Steps(task, settings.step, _REACH, rescale=True), Tilted(task)
    labelled, room = task.labelled, task.problem.room
    truth, slopes = room.keep(task.truth[labelled]), room.zeros(len(labelled))
    origin = task.first_weights() + steps.reach
    spread = _LINEAR_SPREAD if task.cornered else _SQUARED_SPREAD
    own = task.learnable
    prior = settings.regularization / np.sqrt(task.table_sizes[own])
    tilt = float(task.recalled.get("tilt", spread * task.scale))
    tilted.gradient(steps.weights, slopes, tilt, _FIRST_ITERATIONS)
    while True:
        total, slopes[labelled] = loss(tilted.values(np.add)[labelled] / 2, truth)
        gradient = tilted.gradient(steps.weights, slopes, tilt, settings.iterations)
        apart = float(np.sqrt(np.mean(np.square(tilted.values(np.subtract)[labelled]))))
        tilt *= min(max(spread / (apart + 1e-12), 0.7), 1.4)
        tilt = min(max(tilt, 1e-6 * task.scale), 1e6 * task.scale)

        # A prior on each weight's ratio to its start, which more data outweigh.
        padded = steps.weights[own] + steps.reach
        ratios = np.log(padded / origin[own])
        gradient[own] += prior * ratios / padded
        total += float((prior * np.square(ratios)).sum()) / 2
        steps.take(gradient)
        iterations = sum(chain.iterations for chain in tilted.chains)
        yield steps.round(total / len(truth), iterations, tilt=tilt)
