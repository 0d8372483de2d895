"""The program with its labelled variables made constants."""

from collections.abc import Iterator

import numpy as np

from pslpy.arrays import Floats, Ints
from pslpy.inference.rows import Potentials, add_penalties
from pslpy.learning.chain import Chain
from pslpy.learning.task import Task


class Clamped(Chain):
    """A chain over the latent variables. Its penalties include the potentials that have none."""

    def __init__(self, task: Task) -> None:
        self._truth, self._latent = task.truth, ~task.labelled
        self._settled = np.zeros(len(task.start))
        numbers = np.where(self._latent, np.cumsum(self._latent) - 1, -1).astype(np.int32)
        known = np.nan_to_num(task.truth)
        potentials: list[Potentials] = []
        for part in task.problem.potentials:
            widths = self._latent[part.variables].sum(axis=1)
            if not part.hard and not widths.all():
                settled = part.take(np.flatnonzero(widths == 0)) if widths.any() else part
                add_penalties(settled, known, self._settled)
            potentials += _folded(part, widths, known, numbers)
        start = task.problem.program.database.start[self._latent]
        super().__init__(task, potentials, start, task.slopes[self._latent])

    def penalties(self, *, local: bool = False) -> Floats:
        return super().penalties(local=local) + self._settled

    def completed(self) -> Floats:
        """The truth, with the latent values filled in."""
        values = self._truth.copy()
        values[self._latent] = self.values
        return values


def _folded(
    whole: Potentials, widths: np.ndarray, known: Floats, numbers: Ints
) -> Iterator[Potentials]:
    """The rows that hold latent variables and can still be violated, by their new width."""
    for width in np.flatnonzero(np.bincount(widths)[1:]) + 1:
        part = whole.take(np.flatnonzero(widths == width))
        renumbered = numbers[part.variables]
        latent = renumbered >= 0
        coefficients = np.broadcast_to(part.coefficients, latent.shape)[latent].reshape(-1, width)
        constants = part.constants + (part.coefficients * known[part.variables]).sum(axis=1)
        shared = (coefficients == coefficients[0]).all()
        part = part._replace(
            variables=renumbered[latent].reshape(-1, width),
            coefficients=coefficients[:1].copy() if shared else coefficients,
            constants=constants,
        )
        worst = constants + np.maximum(part.coefficients, 0).sum(axis=1)
        if (rows := np.flatnonzero((worst > 0) | part.equality)).size:
            yield part.take(rows)
