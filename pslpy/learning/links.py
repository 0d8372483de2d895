"""One part's share of a chain: its arrays, and the iterations on them."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference.curves import CURVATURE, SLOPE, build_curves, fill_curves
from pslpy.inference.iteration import Iteration
from pslpy.inference.rows import Rows, add_penalties, distance, gather_load, linear, own
from pslpy.learning.clamping import clamped, unclamped
from pslpy.learning.hosts import Exchanging, Part
from pslpy.native.kernel import kernel


class Plan(NamedTuple):
    """What every link of a chain is made from. Vectors are over all the variables."""

    truth: Floats | None  # to clamp to
    slopes: Floats
    least_step: float
    connected: bool
    local: bool  # take each penalty at the potential's own copy, not at the consensus
    watched: bool  # report the values


class Change(NamedTuple):
    weights: Floats
    slopes: Floats | None
    refit: bool  # whether the steps are to follow the weights

    def exchanges(self, plan: Plan) -> int:
        return (plan.truth is not None) + 2 * self.refit


class Report(NamedTuple):
    move: float  # the longest in its last iteration, if more are to come
    penalties: Floats | None = None
    values: Floats | None = None  # of the variables that the part owns


class Link:
    def __init__(self, part: Part, plan: Plan) -> None:
        self._part, self._team = part, part.team()
        self._least_step, self._connected, self._local, self._watched = plan[2:]
        room, start = self._team.room, part.problem.program.database.start
        self._truth = None if plan.truth is None else plan.truth[part.variables]
        self._share = share = unclamped(part) if self._truth is None else clamped(part, self._truth)
        self._values = values = room.keep(start[share.free])
        self._slopes = room.keep(plan.slopes[part.variables][share.free])
        self._open = np.flatnonzero(share.free[part.boundary])  # places on the boundary
        self._shared = (np.cumsum(share.free) - 1)[part.boundary[self._open]]  # their variables
        self._weights, self._sums = np.zeros((2, len(share.settled)))
        self._curves, _ = build_curves(share.knots, self._weights, self._slopes, room)
        self.rows = []
        for potentials in share.tied:
            duals = before = room.zeros(potentials.size, shelved=True)
            if self._local and not potentials.hard:
                before = room.zeros(potentials.size, shelved=True)
            self.rows.append(Rows(potentials, np.ones(1), duals, before))
        self._add_lone = add_penalties.bind((lone, values, self._sums) for lone in share.lone)
        soft = [tied for tied in share.tied if not tied.hard]
        self._add_tied = add_penalties.bind((tied, values, self._sums) for tied in soft)
        self._iteration: Iteration | None = None

    def traits(self) -> tuple[bool, bool, bool]:
        """Whether it has any variables, any local copies, and any of linear hinges."""
        cornered = any(not (tied.squared or tied.hard) for tied in self._share.tied)
        return bool(len(self._values)), bool(self.rows), cornered

    def run(
        self, change: Change | None, iterations: int, relaxation: float, last: bool
    ) -> Exchanging[Report]:
        """The `last` iteration at some weights is a plain one, and is followed by a full report."""
        if change:
            yield from self._reweigh(change)
        iteration = self._iteration
        for left in reversed(range(iterations)):
            assert iteration
            if plain := last and not left:
                for rows in self.rows:
                    if rows.anchors is not rows.duals:
                        rows.anchors[:] = rows.duals
            iteration.advance(1.0, 1.0 if plain else relaxation)
            if self._connected:
                yield from self._add_up(iteration.variables.forces)
        if not last:
            assert iteration
            return Report(iteration.longest_move())
        self._sums[:] = self._share.settled
        self._add_lone()
        self._add_tied()
        return Report(0.0, self._sums.copy(), self._completed() if self._watched else None)

    def _completed(self) -> Floats:
        if self._truth is None:
            return self._values[: self._part.owned]
        values = self._truth.copy()
        values[self._share.free] = self._values
        return values[: self._part.owned]

    def _reweigh(self, change: Change) -> Exchanging[None]:
        np.maximum(change.weights, 0, out=self._weights)
        if change.slopes is not None:
            self._slopes[:] = change.slopes[self._part.variables][self._share.free]
        load = fill_curves(self._curves, self._share.knots, self._weights, self._slopes)
        if self._connected and self._truth is not None:
            yield from self._add_unbent(load)
        if change.refit:
            yield from self._fit_steps(load)

    def _add_unbent(self, load: Floats) -> Exchanging[None]:
        """Add to the shared variables' curves what all their holders have beside them."""
        terms = np.zeros((3, len(load)))
        if self._share.unbent:
            curves, own_load = build_curves(self._share.unbent, self._weights, np.zeros(len(load)))
            terms[:] = own_load, curves.segments[:, SLOPE], curves.segments[:, CURVATURE]
        yield from self._add_up(*terms[:, None])
        load += terms[0]
        for column, term in ((SLOPE, terms[1]), (CURVATURE, terms[2])):
            self._curves.segments[:, column] += term.repeat(np.diff(self._share.knots.firsts))

    def _fit_steps(self, load: Floats) -> Exchanging[None]:
        """Steps in proportion to the weights. A hard rule's match the load on its variables."""
        keep, sizes = self._team.room.shelve, self._weights + self._least_step
        self._iteration, rows = None, self.rows
        soft = [r._replace(steps=keep(sizes[r.potentials.slots])) for r in rows if not _is_hard(r)]
        hard = [r._replace(steps=np.ones(1)) for r in rows if _is_hard(r)]
        if hard or self._connected:
            loads, unused = np.zeros((2, 1, len(load))), np.zeros(len(load))
            for own_rows, own_load in zip((soft, hard), loads, strict=True):
                gather_load.bind((r, own_load[0], unused) for r in own_rows)()
            yield from self._add_up(*loads)
            share = (load + loads[0, 0] + self._least_step) / np.maximum(loads[1, 0], 1e-100)
            hard = [r._replace(steps=keep(share[r.potentials.variables].mean(1))) for r in hard]
        self.rows = soft + hard
        self._iteration = Iteration(
            self.rows, self._curves, self._weights, self._values, self._team
        )
        state = self._iteration.variables
        yield from self._add_up(state.forces, state.stiffness[None])
        if self._local:
            self._add_tied = add_local_penalties.bind((r, state.ahead, self._sums) for r in soft)

    def _add_up(self, *tables: Floats) -> Exchanging[None]:
        """Give the shared variables their sums over all parts. A table's rows are its terms."""
        if self._connected:
            own_sums = np.zeros((len(tables), len(self._part.boundary)))
            own_sums[:, self._open] = [table[:, self._shared].sum(axis=0) for table in tables]
            totals = yield own_sums
            for table, total in zip(tables, totals, strict=True):
                table[:, self._shared] = 0
                table[0, self._shared] = total[self._open]


def _is_hard(rows: Rows) -> bool:
    return rows.potentials.hard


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
