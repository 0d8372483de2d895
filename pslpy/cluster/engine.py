"""ADMM's engine over all parts. Each runs the local one, and they add up boundary forces.

Every holder of a boundary variable has its whole curve, stiffness and force, so all take the same
step, and one exchange an iteration gives the iterates of a single process.
"""

from collections.abc import Sequence
from inspect import isgenerator
from math import hypot
from typing import Any

import numpy as np

from pslpy.arrays import Floats
from pslpy.cluster.held import Held, Talk
from pslpy.cluster.kernels import collect
from pslpy.cluster.parts import Part
from pslpy.inference.engine import LocalEngine, Pace, State
from pslpy.inference.iteration import Survey

_ROUND_WORK = 8_000_000  # the entries that could be swept while Dask passes one message


class PartEngine:
    """One part's side. It is ready once `join` has run."""

    def __init__(self, part: Part, state: State) -> None:
        self.part, self.state, self.local = part, state, LocalEngine(state)

    def perform(self, orders: Sequence[tuple]) -> Talk[Any]:
        """Run methods of this engine, or else of the local one. Returns what the last does."""
        outcome = None
        for name, *arguments in orders:
            outcome = getattr(self if hasattr(self, name) else self.local, name)(*arguments)
            if isgenerator(outcome):
                outcome = yield from outcome
        return outcome

    def join(self) -> Talk[None]:
        variables, edge = self.local.iteration.variables, self.part.boundary
        totals = yield np.stack([self._collected(), variables.stiffness[edge]])
        variables.forces[0, edge], variables.stiffness[edge] = totals

    def rebuild(self) -> Talk[None]:
        self.local.rebuild()
        yield from self.join()

    def iterate(self, paces: Sequence[Pace]) -> Talk[tuple[Survey, float, int]]:
        iteration, part = self.local.iteration, self.part
        forces, values = iteration.variables.forces[0], iteration.variables.values
        for pace in paces[:-1]:
            iteration.advance(*pace)
            forces[part.boundary] = yield self._collected()
        iteration.advance(*paces[-1])
        # Copies sum their curves in other orders, so rounding could set them apart for good.
        totals = yield np.stack([self._collected(), part.as_owner(values)])
        forces[part.boundary], values[part.boundary] = totals
        return iteration.survey(part.owned), iteration.longest_move(), iteration.work

    def longest_free_move(self) -> Talk[float]:
        pushing = self.local.iteration.pushing()
        pushing[self.part.boundary] = yield pushing[self.part.boundary]
        return self.local.iteration.longest_free_move(pushing)

    def _collected(self) -> Floats:
        forces = np.zeros(len(self.part.boundary))
        collect(self.local.iteration.variables.forces, self.part.boundary, forces)
        return forces


class ClusterEngine:
    """The client's side. An order that needs no reply travels with the next that does."""

    def __init__(self, held: Held, linear: bool) -> None:
        self.linear, self.work, self._held = linear, _ROUND_WORK, held
        self._waiting: list[tuple] = []
        self._rounds, self._move = 0, 0.0
        self._tell("join", rounds=1)

    def ask(self, *order: Any, rounds: int = 0) -> list:
        """Each part's reply to a method of `PartEngine`, which yields `rounds` times."""
        self._tell(*order, rounds=rounds)
        orders, rounds, self._waiting, self._rounds = self._waiting, self._rounds, [], 0
        return self._held.call(PartEngine.perform, orders, rounds=rounds)

    def _tell(self, *order: Any, rounds: int = 0) -> None:
        self._waiting.append(order)
        self._rounds += rounds

    def iterate(self, paces: Sequence[Pace]) -> Survey:
        surveys, moves, works = zip(*self.ask("iterate", paces, rounds=len(paces)), strict=True)
        self._move, self.work = max(moves), _ROUND_WORK + max(works)
        objectives, bounds, slacks, violations = zip(*surveys, strict=True)
        return Survey(sum(objectives), sum(bounds), sum(slacks), max(violations))

    def longest_move(self) -> float:
        return self._move

    def longest_free_move(self) -> float:
        return max(self.ask("longest_free_move", rounds=1))

    def anchor(self) -> tuple[float, float]:
        values, duals = zip(*self.ask("anchor"), strict=True)
        return hypot(*values), hypot(*duals)

    def grow(self) -> bool:
        return any(self.ask("grow"))

    def shrink(self) -> bool:
        return any(self.ask("shrink"))

    def balance(self, step: float) -> bool:
        return any(self.ask("balance", step))

    def tighten(self) -> None:
        self._tell("tighten")

    def rebuild(self) -> None:
        self._tell("rebuild", rounds=1)

    def save(self) -> None:
        self._tell("save")
