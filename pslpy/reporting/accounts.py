"""Why atoms have their values: the groundings that push on each, strongest first."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints, Longs
from pslpy.errors import PSLError
from pslpy.grounding.names import atom_texts
from pslpy.grounding.sql import ABSENT
from pslpy.reporting.answer import Answer
from pslpy.reporting.selection import Selection, forces_on, select
from pslpy.reporting.text import figure
from pslpy.reporting.wording import Wording

MOST_ATOMS = 10_000  # in one explanation
_AT_BOUND = 1e-7
_NEGLIGIBLE = 1e-8  # of the grounding's weight, or for a hard one of the atom's other weights
_IDLE_SHOWN = 3
_CROWDS = 10  # a group with more than this part of all lines is thinned before they are sorted


class Fact(NamedTuple):
    id: int
    atom: str
    value: float
    kind: Literal["observed", "inferred", "absent"]


class Push(NamedTuple):
    force: float
    rule: int
    text: str
    weight: float
    distance: float
    facts: list[Fact]
    more_facts: int

    @property
    def hard(self) -> bool:
        return self.weight == np.inf


@dataclass
class Side:
    """The groundings that push one way, or not at all. Only the strongest are spelt out."""

    count: int
    force: float
    shown: list[Push] = field(default_factory=list)

    @property
    def rest(self) -> tuple[int, float]:
        return self.count - len(self.shown), self.force - sum(push.force for push in self.shown)


class Account(NamedTuple):
    id: int
    atom: str
    value: float
    up: Side
    down: Side
    idle: Side
    bound: float  # the force with which 0 holds the atom up, or 1 holds it down
    margin: float | None = None  # in a searched answer: the score lost if it alone changes

    @property
    def bound_text(self) -> str:
        return "the lower bound 0" if self.bound > 0 else "the upper bound 1"

    @property
    def remarks(self) -> list[str]:
        if self.margin is None:
            left = f"{figure(self.unbalanced, '+')} is left over; a tighter tolerance settles it"
            return [left] if self.unbalanced else []
        if not np.isfinite(self.margin):
            return ["it has no rival"] if self.margin == np.inf else []
        if self.margin >= -_AT_BOUND:
            return [f"changing it alone would raise the objective by {figure(abs(self.margin))}"]
        gain = figure(-self.margin)
        return [f"changing it alone would save {gain}, but break a hard rule or a structure"]

    @property
    def unbalanced(self) -> float:
        """What the solver's tolerance leaves over, if that is enough to show."""
        left = self.up.force + self.down.force + self.bound
        return left if abs(left) > max(5e-3 * (self.up.force - self.down.force), 1e-6) else 0.0


@dataclass(frozen=True, eq=False)
class Level:
    """Some variables, with a line for each grounding of each."""

    selection: Selection
    variables: Ints  # (lines,)
    rows: Longs  # (lines,): in the selection
    forces: Floats  # (lines,)
    accounts: list[Account]


def explain_levels(answer: Answer, variable: int, depth: int, top: int) -> list[Level]:
    """The variable's account, then those of the targets that it shows, and so on, each once."""
    levels: list[Level] = []
    seen = fresh = {variable}
    while fresh and len(levels) < depth:
        if len(seen) > MOST_ATOMS:
            raise PSLError(
                f"depth {len(levels) + 1} reaches {len(seen):,} atoms; the limit is {MOST_ATOMS:,}",
                fix="lower the depth, or the number of groundings shown for each atom",
            )
        levels.append(explain_level(answer, np.array(sorted(fresh), np.int32), top))
        pushes = (p for a in levels[-1].accounts for p in a.up.shown + a.down.shown)
        fresh = {f.id for push in pushes for f in push.facts if f.kind == "inferred"} - seen
        seen = seen | fresh
    return levels


def explain_level(answer: Answer, variables: Ints, top: int) -> Level:
    """Accounts of sorted `variables`, which spell out `top` groundings in each direction."""
    selection = select(answer, atoms=variables, ranked=False)
    subjects, rows, forces = forces_on(answer, selection, variables)
    owners = np.searchsorted(variables, subjects)
    scale = np.abs(selection.weights[rows])
    loads = np.bincount(owners, np.where(np.isinf(scale), 0, scale), len(variables))
    forces[np.abs(forces) < _NEGLIGIBLE * np.minimum(scale, loads[owners])] = 0.0

    groups = 3 * owners + np.select([forces > 0, forces < 0], [0, 1], 2)  # up, down, idle
    counts = np.bincount(groups, minlength=3 * len(variables))
    totals = np.bincount(groups, forces, len(counts))
    sides = [Side(*pair) for pair in zip(counts.tolist(), totals.tolist(), strict=True)]
    ranking = np.abs(forces), selection.distances.take(rows)
    by_side = _strongest(groups, counts, *ranking, top)
    rank = np.arange(len(by_side)) - np.searchsorted(groups[by_side], groups[by_side])
    shown = by_side[rank < np.where(forces[by_side] == 0, min(top, _IDLE_SHOWN), top)]
    pushes = _pushes(answer, selection.take(rows[shown]), subjects[shown], forces[shown])
    for group, push in zip(groups[shown].tolist(), pushes, strict=True):
        sides[group].shown.append(push)

    values, net = answer.values[variables], totals.reshape(-1, 3).sum(axis=1)
    pressed = np.where(net < 0, values <= _AT_BOUND, values >= 1 - _AT_BOUND)
    pressed &= np.abs(net) > _NEGLIGIBLE * loads
    bounds = np.where(pressed, -net, 0.0)
    margins = answer.found.margins[variables].tolist() if answer.found else [None] * len(variables)
    accounts = [
        Account(int(variables[at]), name, values[at], up, down, idle, bounds[at], margins[at])
        for at, name in enumerate(atom_texts(answer.database, variables))
        for up, down, idle in [sides[3 * at : 3 * at + 3]]
    ]
    return Level(selection, subjects, rows, forces, accounts)


def _strongest(groups: Longs, counts: Longs, forces: Floats, distances: Floats, top: int) -> Longs:
    """At least the `top` lines of each group, by group, falling force and falling distance."""
    kept = np.ones(len(groups), bool)
    for group in np.flatnonzero(counts > max(top, len(groups) // _CROWDS)):
        lines = np.flatnonzero(groups == group)
        own = forces.take(lines)
        kept[lines] = own >= np.partition(own, -top)[-top]
    lines = np.flatnonzero(kept)
    return lines[np.lexsort((-distances[lines], -forces[lines], groups[lines]))]


def _pushes(answer: Answer, shown: Selection, subjects: Ints, forces: Floats) -> list[Push]:
    wording = Wording(answer.database, shown)
    found = wording.facts(answer, subjects)
    kinds = fact_kinds(answer, found.ids)
    facts = list(map(Fact, *(c.tolist() for c in (found.ids, found.texts, found.values, kinds))))
    cuts = np.searchsorted(found.rows, np.arange(len(shown) + 1)).tolist()
    columns = (forces, shown.rules, wording.texts(), shown.weights, shown.distances)
    own = [list(dict.fromkeys(facts[start:stop])) for start, stop in pairwise(cuts)]
    return list(map(Push, *(c.tolist() for c in columns), own, found.left_out.tolist()))


def fact_kinds(answer: Answer, ids: Ints) -> np.ndarray:
    kinds = np.array(["observed", "inferred", "absent"], object)
    return kinds[np.select([ids == ABSENT, ids < len(answer.values)], [2, 1], 0)]
