"""Steers the iterations: acceleration, restarts, the step size and the working set.

Squared hinges converge fastest with plain over-relaxation. Linear ones make the iterates circle
the optimum, so each is drawn toward the last restart (Halpern's iteration). At a restart the step
is moved toward the ratio of the distances that the duals and the values have travelled.
"""

from collections.abc import Sequence
from math import inf, sqrt
from typing import NamedTuple

from pslpy.arrays import Floats
from pslpy.inference.curves import Curves
from pslpy.inference.iteration import Iteration, Survey, Team
from pslpy.inference.rows import Potentials
from pslpy.inference.working_set import WorkingSet

_RELAXATION = 1.7
_FIRST_SHRINK = 20
_SLOW = 150  # iterations, after which badly scaled steps are suspected
_STEP_RANGE = 1e-4, 1e8
# Restart when the error has fallen by the first factor, or by the second and is rising again,
# or when this share of all iterations has passed since the last restart.
_GOOD_PROGRESS, _SOME_PROGRESS, _LONGEST_RUN = 0.2, 0.8, 0.36


class State(NamedTuple):
    """A convex problem, and where its solution stands."""

    potentials: Sequence[Potentials]
    duals: Sequence[Floats]
    curves: Curves
    load: Floats  # the weight of each variable's own potentials
    weights: Floats
    values: Floats
    linear: bool  # whether any potential is a linear hinge
    team: Team


class Descent:
    """Improves the values and the duals of a state, in place."""

    def __init__(self, state: State, step: float) -> None:
        self.step, self.iterations, self.work = step, 0, 0
        self._anchored = state.linear
        self._context = state.curves, state.weights, state.values, state.team
        self._working = WorkingSet(
            state.potentials, state.duals, state.weights, state.load, state.values, state.team
        )
        self._iteration = Iteration(self._working.rows, *self._context)
        self._since_restart, self._next_shrink = 0, _FIRST_SHRINK
        self._next_soften, self._next_tighten = _SLOW, 0.0
        self._restart_error = self._last_error = inf

    def advance(self, iterations: int) -> Survey:
        """Iterate, and survey the working set."""
        for _ in range(iterations - 1):
            self._since_restart += 1
            if self._anchored:
                self._iteration.advance(self.step, 2.0, 1 / (self._since_restart + 1))
            else:
                self._iteration.advance(self.step, _RELAXATION)
        self._iteration.advance(self.step)
        self.iterations += iterations
        self.work += iterations * self._iteration.work
        return self._iteration.survey()

    def longest_move(self) -> float:
        return self._iteration.longest_move()

    def unhindered(self, longest: float) -> bool:
        """Whether no variable is still only because slack copies hold it, as they can a hub.

        If one is, they are left out from now on.
        """
        if self._iteration.longest_free_move() <= longest:
            return True
        if self.iterations >= self._next_tighten:
            self._next_tighten = 1.2 * self.iterations
            self._working.tighten()
            self._rebuild()
        return False

    def complete(self) -> bool:
        """Whether the last survey holds for all potentials. If not, the working set has grown."""
        if grown := self._working.grow():
            self._restart(inf)
            self._rebuild()
        return not grown

    def adapt(self, error: float) -> None:
        if (
            error < _GOOD_PROGRESS * self._restart_error
            or self._last_error < error < _SOME_PROGRESS * self._restart_error
            or self._since_restart > _LONGEST_RUN * self.iterations
        ):
            self._restart(error)
            changed = self._working.grow()
            if not changed and self.iterations >= self._next_shrink:
                changed, self._next_shrink = self._working.shrink(), 2 * self.iterations
            if self.iterations >= self._next_soften:
                self._next_soften = 2 * self.iterations
                if fall := self._working.soften():
                    changed, self.step = True, min(self.step * fall, max(self.step, 1.0))
            if changed:
                self._rebuild()
        self._last_error = error

    def finish(self) -> None:
        self._working.save()

    def _restart(self, error: float) -> None:
        values_travel, duals_travel = self._iteration.anchor()
        if values_travel > 0 and duals_travel > 0:
            balanced = min(max(duals_travel / values_travel, self.step / 100), self.step * 100)
        else:
            # One side is stuck at its bounds until the other has moved far enough.
            balanced = self.step * (4.0 if duals_travel else 0.25 if values_travel else 1.0)
        self.step = min(max(sqrt(self.step * balanced), _STEP_RANGE[0]), _STEP_RANGE[1])
        self._since_restart, self._restart_error = 0, error

    def _rebuild(self) -> None:
        del self._iteration  # before its successor is allocated
        self._iteration = Iteration(self._working.rows, *self._context)
