"""The potentials that the solver iterates on: those violated, nearly so, or still pushing.

A slack hinge adds nothing to the objective, yet its local copy holds its variables back. Leaving
it out makes iterations both cheaper and fewer. The stop rule still looks at every potential.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.inference.iteration import Team
from pslpy.inference.rows import Potentials, Rows, find_near, gather_load

_MARGIN = 0.01
_WORTH_COPYING = 0.8  # of the rows; if more are wanted, all are used where they stand
_WORTH_CHOOSING = 1000  # rows; fewer are all used, unless the solve turns out slow
_WORTH_SHRINKING = 0.85
_MOST_ADDITIONS = 4  # after which the set is laid out afresh
# A weight is heavy beside the median of all potentials, or of what pulls on a variable alone.
_HEAVY, _HEAVY_BESIDE_LOAD = 30, 3000
_SAMPLES = 2000  # for the median
_STEP_REACH = 1e4  # beyond the range of the weights
_WORTH_THREADS = 100_000  # rows


class _Piece(NamedTuple):
    source: int
    chosen: Ints | None  # rows of the source, or None for all of them, in place
    rows: Rows


class WorkingSet:
    """Brings `duals`, one array for each of `potentials`, up to date on `save`."""

    def __init__(
        self,
        potentials: Sequence[Potentials],
        duals: Sequence[Floats],
        weights: Floats,
        load: Floats,
        values: Floats,
        team: Team,
    ) -> None:
        self._potentials, self._duals = potentials, duals
        self._weights, self._load, self._values, self._team = weights, load, values, team
        self._weightless = [(weights[part.slots] == 0) & (not part.hard) for part in potentials]
        self._idle = [np.count_nonzero(weightless) > 0 for weightless in self._weightless]
        for own, weightless in compress(zip(duals, self._weightless, strict=True), self._idle):
            own *= ~weightless
        self._choosy = sum(part.size for part in potentials) >= _WORTH_CHOOSING or any(self._idle)
        self._worth_copying = _WORTH_COPYING
        self._ceiling = _ceiling(potentials, weights, load)
        self._pieces: list[_Piece] = []
        self._widened = False
        self._lay_out(*self._wanted())

    @property
    def rows(self) -> list[Rows]:
        return [piece.rows for piece in self._pieces]

    def grow(self) -> bool:
        """Take in the violated potentials that were left out, and say whether there were any."""
        whole = {piece.source for piece in self._pieces if piece.chosen is None}
        sources = [at for at in range(len(self._potentials)) if at not in whole]
        if not sources:
            return False
        found, missed = self._near(sources, self._taken)
        if missed and self._additions == _MOST_ADDITIONS:
            self.save()
            self._lay_out(*self._wanted())
        elif missed:
            self._additions += 1
            self._add(found)
        return missed

    def shrink(self) -> bool:
        """Choose afresh, if that saves enough to be worth it."""
        if not self._choosy:
            return False
        self.save()
        wanted, taken = self._wanted()
        sizes = (
            self._potentials[at].size if own is None else len(own) for at, own in wanted.items()
        )
        if sum(sizes) >= _WORTH_SHRINKING * sum(rows.potentials.size for rows in self.rows):
            return False
        self._lay_out(wanted, taken)
        return True

    def tighten(self) -> None:
        """Choose afresh, and from now on keep no idle row for convenience."""
        self._choosy, self._worth_copying = True, 1.0
        self.save()
        self._lay_out(*self._wanted())

    def widen_steps(self) -> None:
        """Give every row a step of its own, which it keeps for as long as it stays."""
        self._choosy = self._widened = True
        for at, piece in enumerate(self._pieces):
            if len(piece.rows.steps) < len(piece.rows.duals):
                steps = self._team.room.zeros(len(piece.rows.duals), shelved=True)
                steps[:] = piece.rows.steps
                self._pieces[at] = piece._replace(rows=piece.rows._replace(steps=steps))

    @cached_property
    def step_range(self) -> tuple[float, float]:
        sizes = np.concatenate([self._weights, self._load])
        sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
        return float(sizes.min()) / _STEP_REACH, float(sizes.max()) * _STEP_REACH

    def save(self) -> None:
        for source, chosen, rows in self._pieces:
            if chosen is not None:
                self._duals[source][chosen] = rows.duals

    def _wanted(self) -> tuple[dict[int, Ints | None], list[Flags]]:
        """The rows worth having now, and flags for those that are never to be taken."""
        if not self._choosy:
            return dict.fromkeys(range(len(self._potentials))), []
        pairs = list(zip(self._potentials, self._weightless, strict=True))
        barred = [
            self._team.room.shelve(np.full(part.size, weightless)) for part, weightless in pairs
        ]
        wanted, _ = self._near(range(len(pairs)), barred)
        for (at, own), part, idle in zip(wanted.items(), self._potentials, self._idle, strict=True):
            if own is not None and len(own) >= self._worth_copying * part.size and not idle:
                wanted[at] = None
        return wanted, barred

    def _near(
        self, sources: Sequence[int], barred: list[Flags]
    ) -> tuple[dict[int, Ints | None], bool]:
        found: dict[int, Ints | None] = dict.fromkeys(sources)
        missed = np.zeros(len(self._potentials), np.int64)

        def scan(at: int) -> None:
            part, rows = self._potentials[at], np.empty(self._potentials[at].size + 1, np.int32)
            arguments = self._duals[at], barred[at], self._values, _MARGIN, rows, missed[at:]
            found[at] = self._team.room.shelve(rows[: find_near(part, *arguments)].copy())

        self._on_each(scan, sources)
        return found, bool(missed.any())

    def _lay_out(self, wanted: dict[int, Ints | None], barred: list[Flags]) -> None:
        fitted = defaultdict(list)
        for source, chosen, rows in self._pieces if self._widened else ():
            fitted[source].append((slice(None) if chosen is None else chosen, rows.steps))
        self._pieces, self._taken, self._additions = [], barred, 0
        self._soft, self._hard = self._load.copy(), np.zeros(len(self._load))
        self._add(wanted)
        if fitted:
            self.widen_steps()
        for source, chosen, rows in (piece for piece in self._pieces if piece.source in fitted):
            here = slice(None) if chosen is None else chosen
            steps = self._team.room.zeros(self._potentials[source].size, shelved=True)
            for where, own in [(here, rows.steps), *fitted.pop(source)]:
                steps[where] = own
            rows.steps[:] = steps[here]

    def _add(self, wanted: dict[int, Ints | None]) -> None:
        added = [at for at, chosen in wanted.items() if chosen is None or len(chosen)]
        pieces: dict[int, _Piece] = {}

        def copy(at: int) -> None:
            part, duals, chosen = self._potentials[at], self._duals[at], wanted[at]
            keep = self._team.room.shelve
            if chosen is not None:
                rows = chosen.astype(np.intp)
                part, duals = part.take(rows).held(keep), keep(duals.take(rows))
                self._taken[at][rows] = True
            steps = keep(self._steps(part, duals))
            pieces[at] = _Piece(at, chosen, Rows(part, steps, duals, keep(duals.copy())))

        self._on_each(copy, added)
        new = [pieces[at] for at in added]
        if any(part.hard for part in self._potentials):
            new = self._fit_hard_steps(new)
        self._pieces += new

    def _on_each(self, work: Callable[[int], None], sources: Sequence[int]) -> None:
        sizes = {at: self._potentials[at].size for at in sources}
        jobs = [partial(work, at) for at in sorted(sizes, key=lambda at: -sizes[at])]
        self._team.run(jobs, small=sum(sizes.values()) < _WORTH_THREADS)

    def _steps(self, part: Potentials, duals: Floats) -> Floats:
        """A step in proportion to the weight makes the iterates independent of its scale.

        But a rule far heavier than most acts as a hard one, and such a step would freeze its
        variables. Its steps start low, and follow the forces that it carries.
        """
        weights = self._weights[part.slots]
        heavy = weights.max() > self._ceiling
        if part.squared and not heavy:
            return weights
        norms = np.einsum("ij->i", np.abs(part.coefficients))
        if heavy:  # the mean of a long sum spreads its weight thinly
            ceiling = self._ceiling * part.variables.shape[1] / (norms + 1e-100)
            if (weights > ceiling).any():
                weights = np.minimum(weights, np.maximum(np.abs(duals), ceiling))
        if part.squared:
            return weights
        return 1 / norms**2 if part.hard else weights / norms

    def _fit_hard_steps(self, pieces: list[_Piece]) -> list[_Piece]:
        """A hard rule has no weight, so it takes its share of the weight on its variables."""
        soft, hard, unused = self._soft, self._hard, np.zeros(len(self._soft))
        gather_load.bind((r, hard if r.potentials.hard else soft, unused) for _, _, r in pieces)()
        usual = soft.sum() / np.count_nonzero(soft) if soft.any() else 1.0

        def fitted(piece: _Piece) -> _Piece:
            variables = piece.rows.potentials.variables
            loads = soft.take(variables)
            shares = np.where(loads > 0, loads, usual) / hard.take(variables)
            steps = piece.rows.steps * np.einsum("ij->i", shares) / variables.shape[1]
            return piece._replace(rows=piece.rows._replace(steps=self._team.room.shelve(steps)))

        return [fitted(piece) if piece.rows.potentials.hard else piece for piece in pieces]


def _ceiling(potentials: Sequence[Potentials], weights: Floats, load: Floats) -> float:
    """The weight above which a rule is heavy."""
    heaviest = weights.max(initial=0.0)
    if heaviest <= _HEAVY * weights.min(where=weights > 0, initial=heaviest):
        return np.inf
    stride = 1 + (len(load) + sum(part.size for part in potentials)) // _SAMPLES
    tying = [weights[np.broadcast_to(part.slots, part.size)[::stride]] for part in potentials]
    every = np.concatenate([load[::stride], *tying])
    return min(_HEAVY * median(every), _HEAVY_BESIDE_LOAD * median(load[::stride]))


def median(weights: Floats) -> float:
    """Of those that are not 0."""
    positive = np.sort(weights[weights > 0])
    return float(positive[(len(positive) - 1) // 2]) if len(positive) else np.inf
