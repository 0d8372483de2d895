"""Inference by search: the best 0/1 answer that a strategy finds, checked from scratch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.grounding.program import Block
from pslpy.inference.search.rescue import satisfy
from pslpy.inference.search.restarts import Best
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.state import Goal
from pslpy.inference.search.strategy import Strategy
from pslpy.inference.search.sums import HOLDS_WITHIN
from pslpy.inference.solution import Solution, Start

_MOST_BLAMED = 20  # components tried alone, to find one that cannot be satisfied


@dataclass(frozen=True, eq=False)
class Found:
    """An answer, and what it takes to question it."""

    searcher: Searcher
    goal: Goal
    on: Flags  # by cell
    climbs: int
    impossible: Ints  # components that are proven to have no valid answer

    @cached_property
    def values(self) -> Floats:
        """By variable."""
        return self.on[self.searcher.landscape.cells].astype(float)

    @cached_property
    def energies(self) -> Floats:
        """By rule."""
        return 0.0 - self.searcher.rule_scores(self.goal.vector, self.on)

    @cached_property
    def margins(self) -> Floats:
        """By variable: the score lost if it alone changes, or gives way to its best rival.

        Hard rules and structures, which may forbid that change, are left out of account.
        """
        searcher, landscape, on = self.searcher, self.searcher.landscape, self.on
        if landscape.fault:
            return np.full(len(on), np.nan)
        plan = searcher.plan_at(on)._replace(climbs=False)
        fields = searcher.search(self.goal, plan, searcher.nothing(fields=True)).fields
        held = searcher.by_unit(np.add, fields * on)
        rival = searcher.by_unit(np.maximum, np.where(on, -np.inf, fields))
        lost = held - np.where(on, rival, fields)
        return np.where(landscape.exclusive, lost, np.where(on, fields, -fields))[landscape.cells]

    @cached_property
    def breaches(self) -> tuple[float, list[Block]]:
        """The worst violation of a hard rule, and the groundings to blame."""
        searcher = self.searcher
        parts = searcher.ask(_breaches, searcher.everything, self.on, self.impossible)
        return max(worst for worst, _ in parts), [block for _, own in parts for block in own]

    def solution(self) -> Solution:
        (worst, blamed), fault = self.breaches, self.searcher.landscape.fault
        return Solution(
            "infeasible" if blamed or fault else "solved",
            self.values,
            float(self.energies.sum()),
            1.0 if fault else worst,
            self.climbs,
            (),
            Start(self.values, ()),
        )


def solve(
    searcher: Searcher, goal: Goal, strategy: Strategy, seed: int = 0, start: Floats | None = None
) -> Found:
    """`start`, by variable and in [0, 1], is rounded and climbed from as well."""
    landscape, best, before = searcher.landscape, searcher.nothing(), searcher.climbs
    if landscape.fault:
        return Found(searcher, goal, best.on, 0, searcher.everything[:0])
    if start is not None:
        searcher.search(goal, searcher.plan_from(start[landscape.variables]), best)
    strategy.search(searcher, goal, seed, best)
    impossible = _rescue(searcher, goal, best)
    idle = np.flatnonzero(~landscape.program.mentioned)
    best.on[landscape.cells[idle]] = landscape.program.database.start[idle] >= 0.5
    return Found(searcher, goal, best.on, searcher.climbs - before, impossible)


def _rescue(searcher: Searcher, goal: Goal, best: Best) -> Ints:
    """Mend the components that break a hard rule. Returns some that cannot be mended."""
    broken = np.flatnonzero(best.violations > 0).astype(np.int32)
    if not len(broken):
        return broken
    values, impossible = satisfy(searcher, broken)
    if values is not None:
        searcher.search(goal, searcher.plan_from(values), best, broken)
    if impossible and len(broken) > 1:
        alone = (each for each in broken[:_MOST_BLAMED, None] if satisfy(searcher, each).impossible)
        return next(alone, broken)
    return broken if impossible else broken[:0]


def _breaches(
    searcher: Searcher, components: Ints, on: Flags, impossible: Ints
) -> tuple[float, list[Block]]:
    landscape, worst, blamed = searcher.landscape, 0.0, []
    program, values = landscape.program, on[landscape.cells].astype(float)
    suspects = np.intersect1d(components, impossible) if len(impossible) else components
    for block in (block for block in program.blocks if program.rules[block.rule].hard):
        distances = block.linear(values)
        distances = np.abs(distances) if program.rules[block.rule].equality else distances
        worst, rows = max(worst, float(distances.max())), np.flatnonzero(distances > HOLDS_WITHIN)
        rows = rows[
            np.isin(landscape.components[landscape.cells[block.variables[rows, 0]]], suspects)
        ]
        if len(rows):
            blamed.append(block.take(rows))
    return worst, blamed
