"""An ADMM state that is never reset, while the weights change under it."""

from collections.abc import Callable, Sequence

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference.curves import build_curves, find_knots
from pslpy.inference.iteration import Iteration, Team
from pslpy.inference.rows import (
    Potentials,
    Rows,
    add_penalties,
    distance,
    gather_load,
    linear,
    own,
)
from pslpy.learning.task import Task
from pslpy.native.kernel import kernel

_RELAXATION = 1.6
_LEAST_STEP = 0.02  # of the typical weight, since a weight may reach 0
_DRIFT = 2.0  # the factor by which a weight may leave its step behind
_REFIT_ROUNDS = 5
_MOST_ITERATIONS = 2000
_CAUGHT_UP = 1e-4
_WORTH_A_THREAD = 50_000  # potentials


class Chain:
    """Minimises the energy of `potentials` over `values`, a few iterations at a time."""

    def __init__(
        self, task: Task, potentials: Sequence[Potentials], values: Floats, slopes: Floats
    ) -> None:
        self.values, self.slopes, self.iterations = values, slopes.copy(), 0
        self._least_step = _LEAST_STEP * task.scale
        self._team = Team(task.team.helpers, max(1, task.team.size // 2))
        self._weights, self._sums = np.zeros((2, len(task.start)))
        self._hard = task.problem.hard
        tied = [part for part in potentials if part.hard or part.variables.shape[1] > 1]
        lone = [part for part in potentials if not part.hard and part.variables.shape[1] == 1]
        self._knots = find_knots(lone, len(values))
        self._curves, _ = build_curves(self._knots, self._weights, slopes)
        self._rows = [Rows(part, np.ones(1), *np.zeros((2, part.size))) for part in tied]
        self._add_lone = add_penalties.bind((part, values, self._sums) for part in lone)
        self._add_tied = add_penalties.bind((part, values, self._sums) for part in tied)
        self._fitted, self._rounds = self._weights, 0
        self._behind = bool(task.recalled)  # a checkpoint holds no chains

    @staticmethod
    def free(task: Task) -> "Chain":
        """Over all the variables."""
        start = task.problem.program.database.start.copy()
        return Chain(task, task.problem.potentials, start, task.slopes)

    def advance(self, weights: Floats, iterations: int, precision: float = 0.0) -> None:
        """Iterate at these weights, or stop early once no variable moves by `precision`."""
        if not len(self.values):
            return
        if self._behind:
            self._behind = False
            self.solve(weights, _CAUGHT_UP)
        self._reweigh(weights)
        calm = 0
        for left in reversed(range(iterations if self._rows else 1)):
            # New weights reach the variables only in the second iteration.
            last = not left or calm == 2
            if last:
                for rows in self._rows:
                    rows.anchors[:] = rows.duals
            self._iteration.advance(1.0, 1.0 if last else self._relaxation)
            self.iterations += 1
            if last:
                break
            calm = calm + 1 if precision and self._iteration.longest_move() < precision else 0

    def solve(self, weights: Floats, precision: float) -> None:
        self.advance(weights, _MOST_ITERATIONS, precision)

    def penalties(self, *, local: bool = False) -> Floats:
        """For each weight, the sum of its potentials: at the consensus, or each at its own copy."""
        self._sums[:] = 0
        if len(self.values):
            self._add_lone()
            (self._add_local if local else self._add_tied)()
        return np.where(self._hard, 0.0, self._sums)

    def _reweigh(self, weights: Floats) -> None:
        np.maximum(weights, 0, out=self._weights)
        curves, load = build_curves(self._knots, self._weights, self.slopes)
        for bound, fresh in zip(self._curves, curves, strict=True):
            np.copyto(bound, fresh)  # type: ignore[arg-type]
        if self._rounds % _REFIT_ROUNDS == 0:
            sizes = self._weights + self._least_step
            low, high = self._fitted / _DRIFT, self._fitted * _DRIFT
            if not self._rounds or ((sizes < low) | (sizes > high)).any():
                self._fit_steps(sizes, load)
        self._rounds += 1

    def _fit_steps(self, sizes: Floats, load: Floats) -> None:
        """Steps in proportion to the weights. A hard rule's match the load on its variables."""
        soft = [r._replace(steps=sizes[r.potentials.slots]) for r in self._rows]
        soft = [rows for rows in soft if not rows.potentials.hard]
        hard = [rows._replace(steps=np.ones(1)) for rows in self._rows if rows.potentials.hard]
        if hard:
            held, unused = np.zeros((2, len(load)))
            gather_load.bind((rows, load, unused) for rows in soft)()
            gather_load.bind((rows, held, unused) for rows in hard)()
            share = (load + self._least_step) / np.maximum(held, 1e-100)
            hard = [r._replace(steps=share[r.potentials.variables].mean(axis=1)) for r in hard]
        self._fitted, self._rows = sizes, soft + hard
        # Over-relaxation makes the iterates of linear hinges circle.
        self._relaxation = _RELAXATION if all(r.potentials.squared for r in soft) else 1.0
        self._iteration = Iteration(
            self._rows, self._curves, self._weights, self.values, self._team
        )
        ahead = self._iteration.variables.ahead
        self._add_local = add_local_penalties.bind((rows, ahead, self._sums) for rows in soft)


@kernel
def add_local_penalties(rows: Rows, ahead: Floats, penalties: Floats) -> None:
    """Add each potential's value at its local copy, after a plain step from the `anchors`.

    The copy lies as far short of the point `ahead` as it took to change the dual.
    """
    potentials = rows.potentials
    for row in range(len(rows.duals)):
        lag = (rows.duals[row] - rows.anchors[row]) / rows.steps[own(rows.steps, row)]
        miss = distance(potentials, linear(potentials, row, ahead) - lag)
        slot = np.uint32(potentials.slots[own(potentials.slots, row)])
        penalties[slot] += miss * miss if potentials.squared else miss


def side_by_side(task: Task, *jobs: Callable[[], Floats]) -> list[Floats]:
    """What each job returns. They run on threads of their own if the program is large."""
    results: list[Floats] = [task.start] * len(jobs)

    def keeping(at: int) -> Callable[[], None]:
        return lambda: results.__setitem__(at, jobs[at]())

    small = task.counts.sum() < _WORTH_A_THREAD
    task.team.run([keeping(at) for at in range(len(jobs))], small=bool(small))
    return results
