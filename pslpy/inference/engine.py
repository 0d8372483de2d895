"""The arrays of one solve, behind the few operations that steering needs.

Steering sees only numbers, so the same code drives a program that is spread over a cluster.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from pslpy.arrays import Floats
from pslpy.inference.curves import Curves
from pslpy.inference.iteration import Iteration, Survey, Team
from pslpy.inference.rows import Potentials
from pslpy.inference.working_set import WorkingSet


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


class Pace(NamedTuple):
    step: float
    relaxation: float = 1.0
    anchoring: float = 0.0


class Engine(Protocol):
    """`Iteration` and `WorkingSet` say what these do. A change of the set needs a `rebuild`."""

    @property
    def linear(self) -> bool: ...
    @property
    def work(self) -> int: ...
    def iterate(self, paces: Sequence[Pace]) -> Survey: ...
    def longest_move(self) -> float: ...
    def longest_free_move(self) -> float: ...
    def anchor(self) -> tuple[float, float]: ...
    def grow(self) -> bool: ...
    def shrink(self) -> bool: ...
    def tighten(self) -> None: ...
    def balance(self, step: float) -> bool: ...
    def rebuild(self) -> None: ...
    def save(self) -> None: ...


class LocalEngine(WorkingSet):
    """Improves the values and the duals of a state in this process, in place."""

    def __init__(self, state: State) -> None:
        super().__init__(
            state.potentials, state.duals, state.weights, state.load, state.values, state.team
        )
        self.state, self.linear = state, state.linear
        self._build()

    @property
    def work(self) -> int:
        return self.iteration.work

    def iterate(self, paces: Sequence[Pace]) -> Survey:
        for pace in paces:
            self.iteration.advance(*pace)
        return self.iteration.survey()

    def longest_move(self) -> float:
        return self.iteration.longest_move()

    def longest_free_move(self) -> float:
        return self.iteration.longest_free_move()

    def anchor(self) -> tuple[float, float]:
        return self.iteration.anchor()

    def balance(self, step: float) -> bool:
        """Give each row the step that its own travel asks for. False if there are no rows."""
        self.widen_steps()
        self.iteration.balance(self.rows, step, *self.step_range)
        return bool(self.rows)

    def rebuild(self) -> None:
        del self.iteration  # before its successor is allocated
        self._build()

    def _build(self) -> None:
        state = self.state
        self.iteration = Iteration(self.rows, state.curves, state.weights, state.values, state.team)
