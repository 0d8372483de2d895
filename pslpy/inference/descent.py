"""Steers the iterations: acceleration, restarts, the step size and the working set.

Squared hinges converge fastest with plain over-relaxation. Linear ones make the iterates circle
the optimum, so each is drawn toward the last restart (Halpern's iteration). At a restart the step
is moved toward the ratio of the distances that the duals and the values have travelled; in a
slow solve, so is each row's own step.
"""

from math import inf, sqrt

from pslpy.inference.engine import Engine, Pace
from pslpy.inference.iteration import Survey

_RELAXATION = 1.7
_FIRST_SHRINK = 20
_SLOW_LINEAR, _SLOW_SQUARED = 30, 50  # iterations, after which each row gets a step of its own
_WORTH_BALANCING = 1_000_000  # work; a tiny program's iterations are cheaper than its refits
_STEP_RANGE = 1e-10, 1e8
# Restart when the error has fallen by the first factor, or by the second and is rising again,
# or when this share of all iterations has passed since the last restart.
_GOOD_PROGRESS, _SOME_PROGRESS, _LONGEST_RUN = 0.2, 0.8, 0.36
_USUAL_RUN = (
    40  # iterations; steps are refitted at restarts, so runs lengthen only slowly past this
)


class Descent:
    def __init__(self, engine: Engine, step: float) -> None:
        self.step, self.iterations, self.work = step, 0, 0
        self._engine = engine
        self._since_restart, self._next_shrink = 0, _FIRST_SHRINK
        self._next_tighten = 0.0
        self._restart_error = self._last_error = inf

    def advance(self, iterations: int) -> Survey:
        """Iterate, and survey the working set."""
        counts = range(self._since_restart + 1, self._since_restart + iterations)
        if self._engine.linear:
            paces = [Pace(self.step, 2.0, 1 / (count + 1)) for count in counts]
        else:
            paces = [Pace(self.step, _RELAXATION)] * len(counts)
        self._since_restart += len(counts)
        self.iterations += iterations
        self.work += iterations * self._engine.work
        return self._engine.iterate([*paces, Pace(self.step)])

    def unhindered(self, longest: float) -> bool:
        """Whether no variable is still only because slack copies hold it, as they can a hub.

        If one is, they are left out from now on.
        """
        if self._engine.longest_free_move() <= longest:
            return True
        if self.iterations >= self._next_tighten:
            self._next_tighten = 1.2 * self.iterations
            self._engine.tighten()
            self._engine.rebuild()
        return False

    def complete(self) -> bool:
        """Whether the last survey holds for all potentials. If not, the working set has grown."""
        if grown := self._engine.grow():
            self._restart(inf)
            self._engine.rebuild()
        return not grown

    def adapt(self, error: float) -> None:
        slow = self.iterations >= (_SLOW_LINEAR if self._engine.linear else _SLOW_SQUARED)
        slow = slow and self.work >= _WORTH_BALANCING
        longest = min(_LONGEST_RUN * self.iterations, max(_USUAL_RUN, self.iterations / 20))
        if (
            error < _GOOD_PROGRESS * self._restart_error
            or self._last_error < error < _SOME_PROGRESS * self._restart_error
            or self._since_restart > longest
        ):
            balanced = slow and self._engine.balance(self.step)
            self._restart(error)
            changed = self._engine.grow()
            if not changed and self.iterations >= self._next_shrink:
                changed, self._next_shrink = self._engine.shrink(), 2 * self.iterations
            if changed or balanced:
                self._engine.rebuild()
        self._last_error = error

    def _restart(self, error: float) -> None:
        values_travel, duals_travel = self._engine.anchor()
        if values_travel > 0 and duals_travel > 0:
            balanced = min(max(duals_travel / values_travel, self.step / 100), self.step * 100)
        else:
            # One side is stuck at its bounds until the other has moved far enough.
            balanced = self.step * (4.0 if duals_travel else 0.25 if values_travel else 1.0)
        self.step = min(max(sqrt(self.step * balanced), _STEP_RANGE[0]), _STEP_RANGE[1])
        self._since_restart, self._restart_error = 0, error
