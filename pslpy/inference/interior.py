"""Mehrotra's predictor-corrector interior-point method, on a `Saddle`.

The values x and the duals y are both only boxed, so they are one vector here. At the solution, its
gradient (with the sign turned for y) equals what the lower bounds push, less what the upper do.
"""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference.saddle import UNBOUNDED, Saddle
from pslpy.inference.sparse import add_product, factorise, substitute
from pslpy.native.kernel import kernel

_TO_THE_BOUNDARY = 0.995
_GIVE = 1e-10  # of a row, to a typical force; a hard equality would have an infinite weight


class Point(NamedTuple):
    """The values and then the duals, with their bounds and what those push."""

    places: Floats
    lows: Floats
    highs: Floats
    ups: Floats
    downs: Floats


class Interior:
    """`scale` is a typical weight."""

    def __init__(self, saddle: Saddle, scale: float) -> None:
        self._saddle, self._count = saddle, len(saddle.slopes)
        self._give = saddle.softness + _GIVE / scale
        zeros = np.zeros(self._count)
        lows, highs = np.r_[zeros, saddle.lows], np.r_[zeros + 1, saddle.highs]
        duals = np.where(saddle.lows < 0, 0, np.minimum(saddle.highs / 2, scale))
        places = np.r_[zeros + 0.5, duals]
        self.values, self.duals = self._halves(places)
        vectors = np.zeros((5, len(places)))
        self._gradient, self._trial, self._move, self._spare, self._stiffness = vectors
        self._measure(places)
        ups = scale / (places - lows) + np.maximum(self._gradient, 0) * (lows > -UNBOUNDED)
        downs = scale / (highs - places) + np.maximum(-self._gradient, 0) * (highs < UNBOUNDED)
        self.point = Point(places, lows, highs, ups, downs)
        # The sum of each bound's push times its distance, which is the gap once forces balance.
        self.gap = _advance(self.point, self._trial, 0.0, self._move, 0.0, self._stiffness)

    @property
    def barrier(self) -> float:
        return self.gap / (2 * len(self.point.places))

    def bound(self) -> float:
        """No values in [0, 1] that hold the hard rules have a lower objective."""
        saddle, duals = self._saddle, self.duals
        rows = (duals * (saddle.constants - saddle.softness * duals / 2)).sum()
        return float(rows + np.minimum(self._gradient[: self._count], 0).sum())

    def settled_duals(self, slack: float) -> Floats:
        """A dual's bound pushes as hard as its row is slack; past `slack`, the dual is at it."""
        _, lows, highs, ups, downs = (own[self._count :] for own in self.point)
        return np.where(ups > slack, lows, np.where(downs > slack, highs, self.duals))

    def advance(self) -> float:
        """One iteration. Returns the share of Newton's step that it could take."""
        saddle, point, trial, move = self._saddle, self.point, self._trial, self._move
        diagonal, weights = self._halves(self._stiffness)
        np.reciprocal(np.add(weights, self._give, out=weights), out=weights)
        factorise(saddle.matrix, saddle.transposed, diagonal, weights, saddle.factor)

        self._solve(np.negative(self._gradient, out=trial))
        move[:] = 0
        bend = _strain(point, move, 0.0, trial, self._spare)
        length = 1 / max(float(self._spare.max()), 1.0)
        target = self.barrier * min(max(1 - length + length**2 * bend / self.gap, 0.01), 1) ** 3

        _aim(point, trial, target, self._gradient, move)
        self._solve(move)
        _strain(point, trial, target, move, self._spare)
        length = _TO_THE_BOUNDARY / max(float(self._spare.max()), _TO_THE_BOUNDARY)
        self.gap = _advance(point, trial, target, move, length, self._stiffness)
        self._measure(point.places)
        return length

    def _halves(self, vector: Floats) -> tuple[Floats, Floats]:
        return vector[: self._count], vector[self._count :]

    def _measure(self, places: Floats) -> None:
        saddle, (values, duals) = self._saddle, self._halves(places)
        forces, excess = self._halves(self._gradient)
        add_product(saddle.transposed, duals, 1.0, saddle.slopes, forces)
        np.subtract(np.multiply(saddle.softness, duals, out=excess), saddle.constants, out=excess)
        add_product(saddle.matrix, values, -1.0, excess, excess)

    def _solve(self, vector: Floats) -> None:
        """Newton's system, in place: the duals are eliminated, and found from the values."""
        saddle, (values, duals) = self._saddle, self._halves(vector)
        weights, weighted = self._stiffness[self._count :], self._spare[self._count :]
        add_product(
            saddle.transposed, np.multiply(weights, duals, out=weighted), -1.0, values, values
        )
        substitute(saddle.factor, values)
        add_product(saddle.matrix, values, 1.0, duals, duals)
        duals *= weights


def _changes(
    point: Point, at: int, trial: float, target: float, move: float
) -> tuple[float, float, float]:
    """Of the two pushes, to go with a `move`; and its share of the way to a bound.

    Each push times its distance is to become `target`, less the second-order term of the `trial`.
    """
    below = 1.0 / (point.places[at] - point.lows[at])
    above = 1.0 / (point.highs[at] - point.places[at])
    up, down = point.ups[at], point.downs[at]
    more_up = (target + up * (trial * (1.0 + trial * below) - move)) * below - up
    more_down = (target - down * (trial * (1.0 - trial * above) - move)) * above - down
    return more_up, more_down, max(-move * below, move * above)


@kernel
def _aim(point: Point, trial: Floats, target: float, gradient: Floats, out: Floats) -> None:
    """The right side of the corrector's system."""
    for at in range(len(out)):
        more_up, more_down, _ = _changes(point, at, trial[at], target, 0.0)
        out[at] = (point.ups[at] + more_up) - (point.downs[at] + more_down) - gradient[at]


@kernel
def _strain(point: Point, trial: Floats, target: float, move: Floats, shares: Floats) -> float:
    """Each entry's share of the way to a bound, or to no push. Returns the gap's quadratic term."""
    bend = 0.0
    for at in range(len(move)):
        more_up, more_down, share = _changes(point, at, trial[at], target, move[at])
        shares[at] = max(share, -more_up / point.ups[at], -more_down / point.downs[at])
        bend += move[at] * (more_up - more_down)
    return bend


@kernel
def _advance(
    point: Point, trial: Floats, target: float, move: Floats, length: float, stiffness: Floats
) -> float:
    """Go `length` along the move, and note the barrier's curvature there. Returns the gap."""
    gap = 0.0
    for at in range(len(move)):
        more_up, more_down, _ = _changes(point, at, trial[at], target, move[at])
        place = point.places[at] + length * move[at]
        up, down = point.ups[at] + length * more_up, point.downs[at] + length * more_down
        below, above = place - point.lows[at], point.highs[at] - place
        point.places[at], point.ups[at], point.downs[at] = place, up, down
        stiffness[at] = up / below + down / above
        gap += up * below + down * above
    return gap
