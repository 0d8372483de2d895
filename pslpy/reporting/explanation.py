"""`Explanation`: accounts of atoms, as text, as a frame and as HTML."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pslpy.errors import printable
from pslpy.grounding.names import atom_texts
from pslpy.reporting.accounts import Account, Level, Push, Side, explain_levels, fact_kinds
from pslpy.reporting.answer import Answer, Columns
from pslpy.reporting.text import figure, frame_of, records
from pslpy.reporting.wording import Wording
from pslpy.spelling import some

if TYPE_CHECKING:
    import pandas as pd

_MARKS = {"observed": " (observed)", "absent": " (absent)", "inferred": ""}


class Explanation:
    """The groundings that push an atom up and down. Print it, or read its `frame`."""

    def __init__(self, answer: Answer, atom: int, depth: int, top: int) -> None:
        self._answer = answer
        self.observed = atom >= len(answer.values)
        self._levels = [] if self.observed else explain_levels(answer, atom, depth, top)
        self.value = float(answer.atom_values[atom])
        (self.atom,) = atom_texts(answer.database, [atom])

    def __repr__(self) -> str:
        if self.observed:
            return printable(f"{self.atom} = {figure(self.value)} is observed, so no rule moves it")
        sections = (
            "\n".join(_account_lines(account, depth))
            for depth, level in enumerate(self._levels, 1)
            for account in level.accounts
        )
        return printable("\n\n".join(sections))

    def _repr_html_(self) -> str:
        from pslpy.reporting.html import render

        levels = [level.accounts for level in self._levels]
        return render("explanation", levels=levels, observed=self.observed and repr(self))

    @cached_property
    def frame(self) -> "pd.DataFrame":
        """A row for every grounding of each atom explained, and for a bound that holds it."""
        frame = frame_of(self._columns())
        return frame.astype({"rule": "Int64"})

    def summary(self) -> dict[str, Any]:
        """The frame as plain data, as `--json` prints it."""
        plain = {"atom": self.atom, "value": self.value, "observed": self.observed}
        return plain | {"forces": records(self._columns())}

    def _columns(self) -> Columns:
        parts = [_bound_columns([], 0)]
        for depth, level in enumerate(self._levels, 1):
            parts.append(_level_columns(self._answer, level, depth))
            parts.append(_bound_columns([a for a in level.accounts if a.bound], depth))
        whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        order = np.lexsort(
            (-whole["distance"], -np.abs(whole["force"]), whole.pop("id"), whole["depth"])
        )
        return {name: column[order] for name, column in whole.items()}


def _level_columns(answer: Answer, level: Level, depth: int) -> Columns:
    lines = level.selection.take(level.rows)
    wording = Wording(answer.database, lines)
    facts = wording.facts(answer, level.variables)
    distinct, place = np.unique(facts.values, return_inverse=True)
    cells = facts.texts + " = " + np.frompyfunc(figure, 1, 1)(distinct)[place]
    cells += np.frompyfunc(_MARKS.get, 1, 1)(fact_kinds(answer, facts.ids))
    firsts = np.diff(facts.rows, prepend=-1) > 0
    cells[~firsts] = ", " + cells[~firsts]
    evidence = np.full(len(lines), "", object)
    evidence[facts.rows[firsts]] = np.add.reduceat(cells, np.flatnonzero(firsts))
    evidence[facts.left_out > 0] += ", ..."
    return {
        "id": level.variables,
        "depth": np.full(len(lines), depth),
        "atom": np.array(atom_texts(answer.database, level.variables), object),
        "value": answer.values[level.variables],
        "force": level.forces,
        "rule": lines.rules.astype(object),
        "text": wording.texts(),
        "weight": lines.weights,
        "distance": lines.distances,
        "evidence": evidence,
    }


def _bound_columns(held: Sequence[Account], depth: int) -> Columns:
    return {
        "id": np.array([account.id for account in held], int),
        "depth": np.full(len(held), depth),
        "atom": np.array([account.atom for account in held], object),
        "value": np.array([account.value for account in held]),
        "force": np.array([account.bound for account in held]),
        "rule": np.full(len(held), None),
        "text": np.array([account.bound_text for account in held], object),
        "weight": np.full(len(held), np.inf),
        "distance": np.zeros(len(held)),
        "evidence": np.full(len(held), "", object),
    }


def _account_lines(account: Account, depth: int) -> Iterator[str]:
    yield f"{account.atom} = {figure(account.value)}" + f"   (depth {depth})" * (depth > 1)
    for verb, side in (("pushed up", account.up), ("pushed down", account.down)):
        if side.count:
            yield f"  {verb} by {figure(abs(side.force))}"
            yield from _side_lines(side)
    if account.bound:
        yield f"  held by {account.bound_text}, with {figure(account.bound, '+')}"
    if account.idle.count:
        yield "  not pushed by"
        yield from _side_lines(account.idle)
    elif not account.up.count and not account.down.count:
        yield "  it is in no grounding that can be violated"
    yield from (f"  {remark}" for remark in account.remarks)


def _side_lines(side: Side) -> Iterator[str]:
    for push in side.shown:
        weight = "hard" if push.hard else f"weight {figure(push.weight)}"
        yield f"    {figure(push.force, '+'):>10}  {push.text}   [rule {push.rule}, {weight}]"
        if push.facts:
            yield f"{'':18}{_evidence(push)}"
    count, force = side.rest
    if count:
        yield f"    {figure(force, '+'):>10}  {count:,} more"


def _evidence(push: Push) -> str:
    facts = [f"{fact.atom} = {figure(fact.value)}{_MARKS[fact.kind]}" for fact in push.facts]
    return some(facts, len(facts) + push.more_facts)
