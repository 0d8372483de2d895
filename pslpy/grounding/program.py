"""The ground program: arrays of hinge potentials and linear constraints over the variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, FloatTable, Ints, IntTable, Repeated, pick
from pslpy.grounding.database import Database
from pslpy.language.model import Rule

# For each rule, its weights: one, or one for each key of a `per` rule. Infinite if it is hard.
Weights = Sequence[Floats]


class Block(NamedTuple):
    """Groundings of one rule with equally many variables: d = constant + coefficients . values.

    Each holds at least one variable, none twice, and some values in [0, 1] violate it.
    """

    rule: int
    variables: IntTable  # (rows, width)
    coefficients: FloatTable  # (rows, width), or (1, width) if all rows share them
    constants: Repeated  # (rows,)
    slots: Ints  # (rows,): which of a `per` rule's weights; empty for any other rule

    @property
    def size(self) -> int:
        return len(self.constants)

    def take(self, rows: np.ndarray) -> "Block":
        shared = len(self.coefficients) == 1
        return Block(
            self.rule,
            self.variables.take(rows, axis=0),
            self.coefficients if shared else self.coefficients.take(rows, axis=0),
            pick(self.constants, rows),
            self.slots.take(rows) if len(self.slots) else self.slots,
        )

    def linear(self, values: Floats) -> Floats:
        """Each row's d."""
        coefficients = np.broadcast_to(self.coefficients, self.variables.shape)
        return self.constants + np.einsum("ij,ij->i", coefficients, values.take(self.variables))

    def weights(self, weights: Weights) -> Floats:
        """Each row's weight, or one for all."""
        return weights[self.rule][self.slots] if len(self.slots) else weights[self.rule]


@dataclass(frozen=True, eq=False)
class GroundProgram:
    database: Database
    blocks: tuple[Block, ...]
    keys: Mapping[int, Ints]  # by `per` rule: (variables, slots), what each slot stands for
    broken: tuple[Block, ...]  # hard groundings with no variable, which the observations break

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.database.model.rules

    @property
    def variable_count(self) -> int:
        return self.database.variable_count

    @cached_property
    def counts(self) -> list[int]:
        """The potentials of each rule."""
        counts = [0] * len(self.rules)
        for block in self.blocks:
            counts[block.rule] += block.size
        return counts

    @cached_property
    def mentioned(self) -> Flags:
        mentioned = np.zeros(self.variable_count, bool)
        # Narrow blocks come first: a prior usually settles it at once.
        for block in sorted(self.blocks, key=lambda block: block.variables.shape[1]):
            mentioned[block.variables.ravel()] = True
            if mentioned.all():
                break
        return mentioned

    def written_weights(self) -> list[Floats]:
        return [
            np.full(
                self.keys[at].shape[1] if at in self.keys else 1,
                np.inf if rule.weight is None else rule.weight,
            )
            for at, rule in enumerate(self.rules)
        ]
