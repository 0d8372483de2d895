"""A value for each variable of a program, whichever solver found them, and each rule's part."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pslpy.arrays import Floats
from pslpy.grounding.database import Database
from pslpy.grounding.names import rule_text
from pslpy.grounding.program import GroundProgram, Weights
from pslpy.grounding.tabled import tables_of
from pslpy.language.model import Rule

if TYPE_CHECKING:
    from pslpy.inference.search.rgs import Found

VIOLATED = 1e-4  # a smaller distance is within the solver's usual tolerance
Columns = dict[str, np.ndarray]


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

    @cached_property
    def distances(self) -> list[Floats]:
        """For each block, each row's distance to satisfaction."""
        rules, blocks = self.program.rules, self.program.blocks
        return [distance(rules[block.rule], block.linear(self.values)) for block in blocks]


def distance(rule: Rule, linear: Floats) -> Floats:
    return np.abs(linear) if rule.equality else np.maximum(linear, 0.0)


def rule_columns(answer: Answer) -> Columns:
    """A row for each rule. The penalties add up to the objective."""
    rules, counts = answer.program.rules, np.array(answer.program.counts)
    violated, penalties = np.zeros((2, len(rules)))
    for block, distances in zip(answer.program.blocks, answer.distances, strict=True):
        rule = rules[block.rule]
        violated[block.rule] += np.count_nonzero(distances > VIOLATED)
        if not rule.hard:
            costs = distances**2 if rule.squared else distances
            penalties[block.rule] += (block.weights(answer.weights) * costs).sum()
    for at, tabled in tables_of(answer.program).items():
        assert answer.found
        violated[at] = tabled.violated(answer.atom_values)[tabled.distances > VIOLATED].sum()
        penalties[at] = answer.found.energies[at]
    return {
        "rule": np.arange(len(rules)),
        "text": np.array([rule_text(rule) for rule in rules], object),
        "weight": np.array([own.mean() if len(own) else np.nan for own in answer.weights]),
        "count": counts,
        "violated_share": violated / np.maximum(counts, 1),
        "penalty": penalties,
    }
