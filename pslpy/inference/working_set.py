"""The potentials that the solver iterates on: those violated, nearly so, or still pushing.

A slack hinge adds nothing to the objective, yet its local copy holds its variables back. Leaving
it out makes iterations both cheaper and fewer. The stop rule still looks at every potential.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pslpy.arrays import Flags, Floats, Longs
from pslpy.inference.iteration import Team
from pslpy.inference.rows import Potentials, Rows, gather_load, mark_near

_MARGIN = 0.01
_WORTH_COPYING = 0.8  # of the rows; if more are wanted, all are used where they stand
_WORTH_SHRINKING = 0.85
_HARD_STEP = 1.0


@dataclass
class _Selection:
    potentials: Potentials
    duals: Floats
    weighted: Flags  # (1 or rows,); a potential of weight 0 is never wanted
    near: Flags
    chosen: Longs | None = None  # None: all

    def wanted(self) -> Longs | None:
        wanted = (self.near | (self.duals != 0)) & self.weighted
        if self.weighted.all() and np.count_nonzero(wanted) > _WORTH_COPYING * len(wanted):
            return None
        return np.flatnonzero(wanted)

    def count(self, chosen: Longs | None) -> int:
        return self.potentials.size if chosen is None else len(chosen)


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
        self._weights, self._load, self._values, self._team = weights, load, values, team
        self.rows: Sequence[Rows] = ()
        self._selections = []
        for part, own in zip(potentials, duals, strict=True):
            weighted = (weights[part.slots] > 0) | part.hard
            if not weighted.all():
                own *= weighted
            self._selections.append(_Selection(part, own, weighted, np.ones(part.size, bool)))
        self._scan(self._selections)
        self._choose([selection.wanted() for selection in self._selections])

    def grow(self) -> bool:
        """Take in the violated potentials that were left out, and say whether there were any."""
        partial = [selection for selection in self._selections if selection.chosen is not None]
        for selection in partial:
            selection.near[:] = ~selection.weighted
            selection.near[selection.chosen] = True
        if not self._scan(partial):
            return False
        for selection in partial:
            selection.near[selection.chosen] = True
        self._choose([None if s.chosen is None else s.wanted() for s in self._selections])
        return True

    def shrink(self) -> bool:
        """Choose afresh, if that saves enough to be worth it."""
        self.save()
        self._scan(self._selections)
        wanted = [selection.wanted() for selection in self._selections]
        after = sum(map(_Selection.count, self._selections, wanted))
        if after >= _WORTH_SHRINKING * sum(s.count(s.chosen) for s in self._selections):
            return False
        self._choose(wanted)
        return True

    def save(self) -> None:
        for selection, rows in zip(self._selections, self.rows, strict=True):
            if selection.chosen is not None:
                selection.duals[selection.chosen] = rows.duals

    def _scan(self, selections: list[_Selection]) -> bool:
        batches = [
            mark_near.bind([(selection.potentials, self._values, _MARGIN, selection.near)])
            for selection in sorted(selections, key=lambda selection: -selection.potentials.size)
            if not selection.potentials.equality
        ]
        self._team.run(batches, small=sum(s.potentials.size for s in selections) < 100_000)
        return any(batch.results[0] for batch in batches)

    def _choose(self, choices: list[Longs | None]) -> None:
        if self.rows:
            self.save()
        self.rows, rows = (), []
        for selection, chosen in zip(self._selections, choices, strict=True):
            part, duals, selection.chosen = selection.potentials, selection.duals, chosen
            if chosen is not None:
                part, duals = part.take(chosen), duals[chosen]
            rows.append(Rows(part, self._steps(part), duals, duals.copy()))
        self.rows = self._fit_hard_steps(rows)

    def _steps(self, part: Potentials) -> Floats:
        """A step in proportion to the weight makes the iterates independent of its scale."""
        if part.squared:
            return self._weights[part.slots]
        norms = np.abs(part.coefficients) @ np.ones(part.variables.shape[1])
        return 1 / norms**2 if part.hard else self._weights[part.slots] / norms

    def _fit_hard_steps(self, rows: list[Rows]) -> list[Rows]:
        """A hard rule has no weight, so it takes its share of the weight on its variables."""
        if not any(part.potentials.hard for part in rows):
            return rows
        soft, hard, unused = self._load.copy(), *np.zeros((2, len(self._load)))
        gather_load.bind((part, hard if part.potentials.hard else soft, unused) for part in rows)()
        loaded = soft > 0
        share = np.where(loaded, soft, soft[loaded].mean() if loaded.any() else 1.0)
        share *= _HARD_STEP / np.maximum(hard, 1e-100)

        def fitted(part: Rows) -> Rows:
            width = part.potentials.variables.shape[1]
            typical = share.take(part.potentials.variables) @ np.full(width, 1 / width)
            return part._replace(steps=part.steps * typical)

        return [fitted(part) if part.potentials.hard else part for part in rows]
