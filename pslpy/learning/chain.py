"""An ADMM state that is never reset, while the weights change under it."""

import numpy as np

from pslpy.arrays import Floats
from pslpy.learning.hosts import Held, Lasting
from pslpy.learning.links import Change, Link, Plan
from pslpy.learning.task import Task

_RELAXATION = 1.6
_LEAST_STEP = 0.02  # of the typical weight, since a weight may reach 0
_DRIFT = 2.0  # the factor by which a weight may leave its step behind
_REFIT_ROUNDS = 5
_MOST_ITERATIONS = 2000
_CAUGHT_UP = 1e-4


class Chain:
    """Minimises the energy a few iterations at a time, with the truth `clamped` or with all free.

    With `local`, each penalty is taken at its potential's own copy. If it is `watched`, `values`
    follows all the variables.
    """

    def __init__(
        self, task: Task, *, clamped: bool = False, local: bool = False, watched: bool = False
    ) -> None:
        self.values, self.iterations = task.problem.program.database.start, 0
        self._host, self._least_step = task.host, _LEAST_STEP * task.scale
        truth = task.truth if clamped else None
        self._plan = Plan(truth, task.slopes, self._least_step, task.host.connected, local, watched)
        self._links = Lasting(task.host, Link, self._plan)
        self._under_way = bool(task.recalled)
        self._fitted, self._rounds = task.start, 0
        self._settled: Floats | None = None  # the penalties, if no variable is free

    def advance(
        self, weights: Floats, iterations: int, precision: float = 0.0, slopes: Floats | None = None
    ) -> Floats:
        """Iterate, or stop early once no variable moves by `precision`. Returns the penalties.

        They are, for each weight, the sum of its potentials. `slopes` replace the task's.
        """

        def work(links: Held, new: bool) -> Floats:
            if new:
                self._begin(links)
                if self._under_way:  # its state died with a worker, or with a killed run
                    self._iterate(links, weights, _MOST_ITERATIONS, _CAUGHT_UP, slopes)
            return self._iterate(links, weights, iterations, precision, slopes)

        penalties = self._links.use(work) if self._settled is None else self._settled
        self._under_way, self._settled = True, None if self._moves else penalties
        return penalties.copy()

    def solve(self, weights: Floats, precision: float) -> Floats:
        return self.advance(weights, _MOST_ITERATIONS, precision)

    def _begin(self, links: Held) -> None:
        self._moves, self._tied, cornered = map(any, zip(*links.call(Link.traits), strict=True))
        # Over-relaxation makes the iterates of linear hinges circle.
        self._relaxation, self._rounds = 1.0 if cornered else _RELAXATION, 0

    def _iterate(
        self, links: Held, weights: Floats, left: int, precision: float, slopes: Floats | None
    ) -> Floats:
        change = Change(weights, slopes, self._outgrown(weights)) if self._moves else None
        left, calm = left if self._tied else int(self._moves), 0
        while True:
            count = min(left, 1) if precision else left
            # New weights reach the variables only in the second iteration.
            last = count == left or calm == 2
            exchanges = count + (change.exchanges(self._plan) if change else 0)
            reports = links.call(Link.run, change, count, self._relaxation, last, rounds=exchanges)
            change, left, self.iterations = None, left - count, self.iterations + count
            if last:
                break
            calm = calm + 1 if max(report.move for report in reports) < precision else 0
        if reports[0].values is not None:
            self.values = self._host.assemble([report.values for report in reports])
        return sum((report.penalties for report in reports[1:]), reports[0].penalties)

    def _outgrown(self, weights: Floats) -> bool:
        """Whether the steps must be fitted to these weights."""
        done, self._rounds = self._rounds, self._rounds + 1
        if done % _REFIT_ROUNDS:
            return False
        sizes = np.maximum(weights, 0) + self._least_step
        if done and ((sizes >= self._fitted / _DRIFT) & (sizes <= self._fitted * _DRIFT)).all():
            return False
        self._fitted = sizes
        return True
