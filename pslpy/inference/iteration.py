"""One ADMM iteration over fixed rows, split into lanes that threads can run side by side.

The lanes depend on the program alone, so any number of threads gives the same sums.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, FloatTable
from pslpy.inference import rows as kernels
from pslpy.inference.curves import (
    Curves,
    Variables,
    longest_free_move,
    step_variables,
    survey_curves,
)
from pslpy.inference.rows import BOUND, PENALTY, SLACK, VIOLATION, Rows
from pslpy.inference.sweep import ANCHORING, RELAXATION, STEP, scratch, sweep
from pslpy.native.kernel import Batch, Kernel
from pslpy.room import BOUNDLESS, Room

_LANE_ENTRIES = 150_000  # less work than this is not worth waking a thread for
_ENTRIES_A_VARIABLE = 4  # each lane has a force for every variable, which must be added up
_VARIABLE_ENTRIES = 4  # the cost of a variable's step, in entries
_CALL_ENTRIES = 8_000  # and of an iteration's calls
_MOST_LANES = 16
_NOISE = 0.005  # of the mean travel of a row


class Team(NamedTuple):
    """The calling thread, its helpers, and the room for their arrays."""

    helpers: Executor | None = None
    size: int = 1
    room: Room = BOUNDLESS

    def run(self, jobs: Sequence[Callable[[], object]], *, small: bool = False) -> None:
        size = self.size
        if small or size == 1 or len(jobs) == 1 or not self.helpers:
            for job in jobs:
                job()
            return

        def work(member: int) -> None:
            for job in jobs[member::size]:
                job()

        others = range(1, min(size, len(jobs)))
        pending = [self.helpers.submit(work, member) for member in others]
        work(0)
        for future in pending:
            future.result()


class Survey(NamedTuple):
    objective: float
    bound: float  # no feasible point has a lower objective
    slack: float  # what the objective gains by breaking hard rules, to first order
    violation: float


class Iteration:
    """Changes `values`, and the duals of `rows`, in place; `weights` may change between steps."""

    def __init__(
        self, rows: Sequence[Rows], curves: Curves, weights: Floats, values: Floats, team: Team
    ) -> None:
        count = len(values)
        entries = sum(part.potentials.variables.size for part in rows)
        lanes = _lane_count(entries / max(_LANE_ENTRIES, _ENTRIES_A_VARIABLE * count))
        self.work = entries + _VARIABLE_ENTRIES * count + _CALL_ENTRIES
        parts = _lane_count(_VARIABLE_ENTRIES * count / _LANE_ENTRIES)
        self._lanes = _deal(rows, lanes)
        self._spans = list(pairwise(count * part // parts for part in range(parts + 1)))
        self._curves, self._weights, self._team = curves, weights, team
        self._pace = np.zeros(3)
        self._surveys: dict[int | None, tuple[Floats, list[Batch], list[Batch]]] = {}

        room = team.room
        forces = room.zeros((lanes, count))
        stiffness = room.shelve(self._gather(forces))
        ahead, anchors = room.keep(values.copy()), room.shelve(values.copy())
        self.variables = state = Variables(values, ahead, anchors, stiffness, forces)
        self._steps = [
            step_variables.bind([(state, curves, self._pace, *span)]) for span in self._spans
        ]
        spares = [scratch() for _ in range(lanes)]
        self._sweeps = self._on_lanes(
            sweep, lambda lane: (weights, self._pace, state.ahead, forces[lane], spares[lane])
        )

    def _gather(self, forces: FloatTable) -> Floats:
        """Add up the forces. Returns the stiffness."""
        loads = self._team.room.zeros(forces.shape, shelved=True)
        self._team.run(self._on_lanes(kernels.gather_load, lambda at: (loads[at], forces[at])))
        return loads.sum(axis=0) if len(loads) > 1 else loads[0]

    def advance(self, step: float, relaxation: float = 1.0, anchoring: float = 0.0) -> None:
        """The consensus step, then every local step; over-relaxed, and drawn toward the anchors."""
        pace = self._pace
        pace[STEP], pace[RELAXATION], pace[ANCHORING] = step, relaxation, anchoring
        self._team.run(self._steps)
        self._team.run(self._sweeps)

    def longest_move(self) -> float:
        return max(float(batch.results[0]) for batch in self._steps)

    def pushing(self) -> Floats:
        """Each variable's stiffness without the copies that push nothing."""
        pushing = np.zeros(len(self.variables.values))
        kernels.gather_pushing.bind((part, pushing) for lane in self._lanes for part in lane)()
        return pushing

    def longest_free_move(self, pushing: Floats | None = None) -> float:
        """The last move as it would have been with only the `pushing` stiffness."""
        pushing = self.pushing() if pushing is None else pushing
        return longest_free_move(self.variables, self._curves, pushing, self._pace[STEP])

    def survey(self, owned: int | None = None) -> Survey:
        """Valid after a plain `advance`, which leaves values and duals within their ranges.

        Only the curves of the first `owned` variables count, if that is given.
        """
        if owned not in self._surveys:
            self._surveys[owned] = self._bind_survey(owned)
        totals, on_rows, on_curves = self._surveys[owned]
        totals[:] = 0
        self._team.run(on_rows)
        self._team.run(on_curves)
        parts = totals.T.tolist()
        return Survey(
            sum(parts[PENALTY]), sum(parts[BOUND]), sum(parts[SLACK]), max(parts[VIOLATION])
        )

    def _bind_survey(self, owned: int | None) -> tuple[Floats, list[Batch], list[Batch]]:
        state, lanes = self.variables, len(self._lanes)
        spans = [
            (start, stop if owned is None else min(stop, owned)) for start, stop in self._spans
        ]
        totals = np.zeros((lanes + len(self._spans), 4))
        on_rows = self._on_lanes(
            kernels.survey_rows, lambda lane: (self._weights, state.values, totals[lane])
        )
        on_curves = [
            survey_curves.bind([(state, self._curves, *span, out)])
            for span, out in zip(spans, totals[lanes:], strict=True)
        ]
        return totals, on_rows, on_curves

    def anchor(self) -> tuple[float, float]:
        """Move the anchors here. Returns how far the values and the duals had come from them."""
        state = self.variables
        travel = (np.square(state.values - state.anchors) * state.stiffness).sum()
        state.anchors[:] = state.values
        return float(travel) ** 0.5, self._dual_travel(self._anchorings) ** 0.5

    def balance(self, rows: Sequence[Rows], step: float, least: float, most: float) -> None:
        """Refit the steps to the travel from the anchors. The stiffness is then out of date.

        `rows` are those of this iteration, each with a step of its own.
        """
        self._lanes = _deal(rows, len(self._lanes))
        state = self.variables
        moves = np.square(state.values - state.anchors)
        duals = self._dual_travel(self._on_lanes(kernels.dual_travel, lambda lane: (False,)))
        travel = step * (moves * state.stiffness).sum() + duals / step
        count = sum(len(part.duals) for part in rows)
        arguments = moves, step, _NOISE * travel / max(count, 1) + 1e-200, least, most
        self._team.run(self._on_lanes(kernels.balance_steps, lambda lane: arguments))

    @cached_property
    def _anchorings(self) -> list[Batch]:
        return self._on_lanes(kernels.dual_travel, lambda lane: (True,))

    def _dual_travel(self, batches: list[Batch]) -> float:
        self._team.run(batches)
        return sum(sum(batch.results.tolist()) for batch in batches)

    def _on_lanes(self, kernel: Kernel, arguments: Callable[[int], tuple]) -> list[Batch]:
        return [
            kernel.bind((part, *arguments(lane)) for part in parts)
            for lane, parts in enumerate(self._lanes)
        ]


def _lane_count(wanted: float) -> int:
    """A power of two, which divides evenly among the usual numbers of threads."""
    return min(_MOST_LANES, 1 << max(0, round(wanted).bit_length() - 1))


def _deal(rows: Sequence[Rows], count: int) -> list[list[Rows]]:
    """Cut the rows, laid end to end, into lanes of equally many entries."""
    if count == 1:
        return [list(rows)]
    lanes: list[list[Rows]] = [[] for _ in range(count)]
    total, before = sum(part.potentials.variables.size for part in rows), 0
    for part in rows:
        size, width = part.potentials.variables.shape
        cuts = (min(max(total * at // count - before, 0) // width, size) for at in range(count + 1))
        for lane, (start, stop) in zip(lanes, pairwise(cuts), strict=True):
            if start < stop:
                lane.append(part if stop - start == size else part.take(slice(start, stop)))
        before += size * width
    return lanes
