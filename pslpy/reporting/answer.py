"""A value for each variable of a program, whichever solver found them, and each rule's part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pslpy.arrays import Flags, Floats, FloatTable, Ints, Longs
from pslpy.grounding.database import Database
from pslpy.grounding.names import rule_text
from pslpy.grounding.program import Block, GroundProgram, Weights
from pslpy.grounding.tabled import tables_of
from pslpy.language.model import Rule

if TYPE_CHECKING:
    from pslpy.inference.search.rgs import Found
    from pslpy.inference.search.searcher import Searcher

VIOLATED = 1e-4  # a smaller distance is within the solver's usual tolerance
Columns = dict[str, np.ndarray]
Outcome = TypeVar("Outcome")


@dataclass(frozen=True, eq=False)
class Answer:
    program: GroundProgram
    weights: Weights
    values: Floats
    # As in `Start`. Empty from a solver that has none, and None before any solve.
    duals: tuple[Floats, ...] | None = None
    found: "Found | None" = None  # if search gave the values

    @property
    def database(self) -> Database:
        return self.program.database

    @cached_property
    def most_variables(self) -> int:
        """The length of the longest substitution."""
        return max(len(rule.variables) for rule in self.program.rules)

    @cached_property
    def atom_values(self) -> Floats:
        """By id, observations included."""
        return np.concatenate([self.values, self.database.known[len(self.values) :]])

    def totals(self) -> FloatTable:
        """For each rule: how many of its blocks' rows are violated, and their penalty."""
        violated, penalties = totals = np.zeros((2, len(self.program.rules)))
        for block in self.program.blocks:
            rule, distances = self.program.rules[block.rule], self._distances(block)
            violated[block.rule] += np.count_nonzero(distances > VIOLATED)
            if not rule.hard:
                costs = distances**2 if rule.squared else distances
                penalties[block.rule] += (block.weights(self.weights) * costs).sum()
        return totals

    def worst(self, rules: Sequence[int], violated: bool | None, limit: int) -> FloatTable:
        """Distances, rules and a variable each, of at least the `limit` most violated rows."""
        found, among = [np.empty((3, 0))], set(rules)
        for block in (block for block in self.program.blocks if block.rule in among):
            distances = self._distances(block)
            rows = np.flatnonzero(passes(distances, violated))
            rows = rows[largest(distances[rows], limit)]
            owners = np.full(len(rows), block.rule)
            found.append(np.stack([distances[rows], owners, block.variables[rows, 0]]))
        return np.concatenate(found, axis=1)

    def holding(self, variables: Ints | None) -> tuple[list[Block], list[Floats]]:
        """The rows that hold any of `variables` (all if None), and their duals."""
        blocks, duals = list(self.program.blocks), list(self.duals or ())
        if variables is not None:
            wanted = np.zeros(len(self.values), bool)
            wanted[variables] = True
            for at, block in enumerate(blocks):
                entries = np.flatnonzero(wanted.take(block.variables.ravel()))
                rows = entries // block.variables.shape[1]
                rows = rows[np.diff(rows, prepend=-1) > 0]
                blocks[at], duals[at] = block.take(rows), duals[at].take(rows)
        return blocks, duals

    def by_part(self, work: Callable[..., Outcome], *given: Any) -> list[Outcome]:
        """`work(answer, *given)` wherever a searched program's rows are: a cluster has many."""
        if not self.found:
            return [work(self, *given)]
        searcher = self.found.searcher
        return searcher.ask(_on_part, searcher.everything, self.weights, self.values, work, *given)

    def _distances(self, block: Block) -> Floats:
        return distance(self.program.rules[block.rule], block.linear(self.values))


def _on_part(
    searcher: "Searcher",
    _: Ints,
    weights: Weights,
    values: Floats,
    work: Callable[..., Outcome],
    *given: Any,
) -> Outcome:
    return work(Answer(searcher.landscape.program, weights, values, ()), *given)


def _totals(answer: Answer) -> FloatTable:
    totals = answer.totals()
    for at, tabled in tables_of(answer.program).items():
        totals[0, at] = tabled.violated(answer.atom_values)[tabled.distances > VIOLATED].sum()
    return totals


def passes(distances: Floats, violated: bool | None) -> Flags:
    return np.ones(len(distances), bool) if violated is None else (distances > VIOLATED) == violated


def largest(values: Floats, count: int) -> Longs:
    return (
        np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    )


def distance(rule: Rule, linear: Floats) -> Floats:
    return np.abs(linear) if rule.equality else np.maximum(linear, 0.0)


def rule_columns(answer: Answer) -> Columns:
    """A row for each rule. The penalties add up to the objective."""
    rules, counts = answer.program.rules, np.array(answer.program.counts)
    violated, penalties = np.sum(answer.by_part(_totals), axis=0)
    for at in tables_of(answer.program):
        assert answer.found
        penalties[at] = answer.found.energies[at]
    return {
        "rule": np.arange(len(rules)),
        "text": np.array([rule_text(rule) for rule in rules], object),
        "weight": np.array([own.mean() if len(own) else np.nan for own in answer.weights]),
        "count": counts,
        "violated_share": violated / np.maximum(counts, 1),
        "penalty": penalties,
    }
