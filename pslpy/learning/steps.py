"""Moves the weights against a gradient, by steps whose size does not depend on its units."""

import numpy as np

from pslpy.arrays import Floats
from pslpy.learning.states import interchangeable_states
from pslpy.learning.task import Round, Task

_MEMORY = 0.92
_HALF_LIFE = 20  # rounds; the steps shrink with the square root of time from about here
_RECENCY = 4  # the mean weighs round t by about t to this power


class Steps:
    """Adam's steps, each a share of the weight itself plus `reach` of the typical weight.

    So large weights move by factors, and a weight of 0 still moves.
    """

    def __init__(
        self, task: Task, size: float, reach: float, *, rescale: bool = False, momentum: float = 0.7
    ) -> None:
        self.weights = task.first_weights()
        self.mean = self.weights.copy()  # of the iterates, favouring the later ones
        self.reach, self._momentum = reach * task.scale, momentum
        self._own, self._size, self._taken = np.flatnonzero(task.learnable), size, 0
        self._first, self._second = np.zeros((2, len(self._own)))
        self.states = list(interchangeable_states(task)) if task.resumed is None else []
        # Inference ignores the scale of the weights, so nothing else would hold it.
        self._total = self.weights[self._own].sum() if rescale and not task.anchored else None
        if saved := task.recalled:
            self.weights[:], self.mean[:] = saved["weights"], saved["mean"]
            self._first[:], self._second[:] = saved["first"], saved["second"]
            self._taken = int(saved["taken"])

    def round(self, objective: float, iterations: int, **more: float) -> Round:
        """The outcome of the last step. `more` is the learner's own state."""
        state = {"weights": self.weights, "mean": self.mean, "taken": self._taken, **more}
        moments = {"first": self._first, "second": self._second}
        return Round(self.mean, objective, iterations, state | moments)

    def take(self, gradient: Floats) -> None:
        self._taken += 1
        weights, gradient, time = self.weights[self._own], gradient[self._own], self._taken
        self._first += (1 - self._momentum) * (gradient - self._first)
        self._second += (1 - _MEMORY) * (gradient**2 - self._second)
        spread = np.sqrt(self._second / (1 - _MEMORY**time))
        # Rounding errors are not a direction.
        spread += 1e-9 * spread.max() + 1e-300
        direction = self._first / (1 - self._momentum**time) / spread
        factor = np.exp(-self._size / np.sqrt(1 + time / _HALF_LIFE) * direction)
        weights = np.maximum((weights + self.reach) * factor - self.reach, 0)
        if self._total and weights.any():
            weights *= self._total / weights.sum()
        self.weights[self._own] = weights
        for states in self.states:
            states.level(self.weights)
        weights = self.weights[self._own]
        share = (_RECENCY + 1) / (time + _RECENCY)
        self.mean[self._own] = (1 - share) * self.mean[self._own] + share * weights
