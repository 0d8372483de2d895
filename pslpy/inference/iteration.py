"""One ADMM iteration over fixed rows, split into lanes that threads can run side by side.

The lanes depend on the program alone, so any number of threads gives the same sums.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference import rows as kernels
from pslpy.inference.curves import CURVATURE, Curves, Variables, step_variables, survey_curves
from pslpy.inference.rows import BOUND, PENALTY, SLACK, VIOLATION, Rows
from pslpy.native.kernel import Batch, Kernel
from pslpy.room import BOUNDLESS, Room

_LANE_ENTRIES = 150_000  # less work than this is not worth waking a thread for
_ENTRIES_A_VARIABLE = 4  # each lane has a force for every variable, which must be added up
_VARIABLE_ENTRIES = 4  # the cost of a variable's step, in entries
_CALL_ENTRIES = 8_000  # and of an iteration's calls
_MOST_LANES = 16


class Team(NamedTuple):
    """The calling thread, its helpers, and the room for their arrays."""

    helpers: Executor | None = None
    size: int = 1
    room: Room = BOUNDLESS

    def run(self, jobs: Sequence[Callable[[], object]], *, small: bool = False) -> None:
        size = 1 if small else self.size

        def work(member: int) -> None:
            for job in jobs[member::size]:
                job()

        others = range(1, min(size, len(jobs)))
        pending = [self.helpers.submit(work, member) for member in others] if self.helpers else []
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
        self._lanes = [[_share(part, lane, lanes) for part in rows] for lane in range(lanes)]
        self._spans = list(pairwise(count * part // parts for part in range(parts + 1)))
        self._curves, self._weights, self._team = curves, weights, team
        self._pace = np.zeros(3)
        self._surveys: dict[int | None, tuple[Floats, list[Batch], list[Batch]]] = {}

        room = team.room
        loads, forces = room.zeros((lanes, count)), room.zeros((lanes, count))
        team.run(self._on_lanes(kernels.gather_load, lambda lane: (loads[lane], forces[lane])))
        ahead, anchors = room.keep(values.copy()), room.keep(values.copy())
        stiffness = room.keep(loads.sum(axis=0))
        self.variables = state = Variables(values, ahead, anchors, stiffness, forces)
        self._steps = [
            step_variables.bind([(state, curves, self._pace, *span)]) for span in self._spans
        ]
        self._sweeps = self._on_lanes(
            kernels.sweep, lambda lane: (weights, self._pace, state.ahead, forces[lane])
        )

    def advance(self, step: float, relaxation: float = 1.0, anchoring: float = 0.0) -> None:
        """The consensus step, then every local step; over-relaxed, and drawn toward the anchors."""
        self._pace[:] = step, relaxation, anchoring
        self._team.run(self._steps)
        self._team.run(self._sweeps)

    def longest_move(self) -> float:
        return max(float(batch.results[0]) for batch in self._steps)

    def pushing(self) -> Floats:
        """Each variable's stiffness without the copies that push nothing."""
        pushing, unused = np.zeros((2, len(self.variables.values)))
        parts = (part for lane in self._lanes for part in lane)
        kernels.gather_load.bind(
            (part._replace(steps=part.steps * (part.duals != 0)), pushing, unused) for part in parts
        )()
        return pushing

    def longest_free_move(self, pushing: Floats | None = None) -> float:
        """The last move as it would have been with only the `pushing` stiffness."""
        state, step = self.variables, self._pace[kernels.STEP]
        pushing = self.pushing() if pushing is None else pushing
        curvature = self._curves.segments[self._curves.current, CURVATURE]
        held = step * state.stiffness + curvature
        free = step * pushing + curvature + 1e-9 * held + 1e-300
        return float((np.abs(state.ahead - state.values) * held / free).max(initial=0.0))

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
        sums = totals.sum(axis=0).tolist()
        return Survey(sums[PENALTY], sums[BOUND], sums[SLACK], float(totals[:, VIOLATION].max()))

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

    @cached_property
    def _travels(self) -> list[Batch]:
        return self._on_lanes(kernels.dual_travel, lambda lane: ())

    def anchor(self) -> tuple[float, float]:
        """Move the anchors here. Returns how far the values and the duals had come from them."""
        state, batches = self.variables, self._travels
        self._team.run(batches)
        travel = (np.square(state.values - state.anchors) * state.stiffness).sum()
        state.anchors[:] = state.values
        return float(travel) ** 0.5, sum(float(b.results.sum()) for b in batches) ** 0.5

    def _on_lanes(self, kernel: Kernel, arguments: Callable[[int], tuple]) -> list[Batch]:
        return [
            kernel.bind((part, *arguments(lane)) for part in parts)
            for lane, parts in enumerate(self._lanes)
        ]


def _lane_count(wanted: float) -> int:
    """A power of two, which divides evenly among the usual numbers of threads."""
    return min(_MOST_LANES, 1 << max(0, round(wanted).bit_length() - 1))


def _share(rows: Rows, lane: int, lanes: int) -> Rows:
    size = rows.potentials.size
    return rows.take(slice(size * lane // lanes, size * (lane + 1) // lanes)) if lanes > 1 else rows
