"""Keeps interchangeable latent states level while learning tells them apart.

Left alone, the state with slightly more weight wins more atoms, and so more weight, until it has
them all. That outruns the weaker signal of which atoms belong together.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, Longs
from pslpy.language.model import CheckedModel, Rule, Variable
from pslpy.learning.task import Task


class States(NamedTuple):
    """A `per` rule's table, in which one variable names a latent state."""

    slots: slice
    state: Longs  # of each weight
    shares: Floats  # each weight's share of its state's potentials

    def level(self, weights: Floats) -> None:
        """Scale each state's weights, so that all states have the same mean."""
        means = np.bincount(self.state, self.shares * weights[self.slots])
        weights[self.slots] *= np.where(means > 0, means.mean() / (means + 1e-300), 1)[self.state]


def interchangeable_states(task: Task) -> Iterator[States]:
    """Those that the written weights do not tell apart, in tables that say more than the state."""
    program, offsets = task.problem.program, task.problem.offsets
    for at, keys in program.keys.items():
        rule, slots = program.rules[at], slice(offsets[at], offsets[at + 1])
        names = _state_variables(program.database.model, rule)
        if not (keys.size and task.learnable[slots].all()) or np.ptp(task.start[slots]):
            continue
        if len(names) == 1 < len(rule.per):
            state = np.unique(keys[rule.per.index(names.pop())], return_inverse=True)[1]
            counts = task.counts[slots]
            yield States(slots, state, counts / np.bincount(state, counts)[state])


def _state_variables(model: CheckedModel, rule: Rule) -> set[str]:
    """Its `per` variables that fill a latent argument marked `one`, or with a declared domain."""
    return {
        written.name
        for atom in (term.atom for term in rule.terms)
        if (predicate := model.predicates[atom.predicate]).role == "latent"
        for argument, written in zip(predicate.arguments, atom.arguments, strict=True)
        if isinstance(written, Variable) and written.name in rule.per
        if argument.one or argument.type in model.domains
    }
