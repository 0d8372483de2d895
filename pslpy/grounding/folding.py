"""Turns groundings over atoms into blocks over variables, by folding in what is observed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs, compact
from pslpy.data.keys import sort_keys
from pslpy.grounding.database import Database
from pslpy.grounding.program import Block
from pslpy.language.model import Rule

_ROUNDING = 1e-9  # 0.1 + 0.2 - 0.3 is no violation
BROKEN_BY = 1e-5  # nor are observations that add up to 1 in the digits they were saved with


@dataclass(frozen=True, eq=False)
class Groundings:
    """Groundings of one rule, in the most general form: entries that each add to one row's d."""

    substitution: Ints  # (variables, rows)
    constants: Floats  # (rows,)
    rows: Longs  # (entries,)
    atoms: Ints  # (entries,) ids
    coefficients: Floats  # (entries,)

    def __len__(self) -> int:
        return len(self.constants)

    def linear(self, values: Floats) -> Floats:
        """Each row's d, given a value for each atom id."""
        terms = self.coefficients * values.take(self.atoms)
        return self.constants + np.bincount(self.rows, terms, len(self))


class Folded(NamedTuple):
    """Groundings that can be violated. With no variable, they are violated whatever happens."""

    block: Block  # without slots
    rows: Longs  # where they stood among the groundings


def of_columns(
    substitution: Ints, constant: float, columns: list[Ints], coefficients: list[float]
) -> Groundings:
    """Groundings that take one atom from each column."""
    size = substitution.shape[1]
    return Groundings(
        substitution,
        np.full(size, constant),
        np.repeat(np.arange(size), len(columns)),
        np.stack(columns, axis=1).ravel() if columns else np.empty(0, np.int32),
        np.tile(np.array(coefficients, float), size),
    )


def is_variable(database: Database, ids: Ints) -> Flags:
    return ids.view(np.uint32) < database.variable_count


def can_be_violated(rule: Rule, coefficients: Floats, constants: Floats) -> Flags:
    if not coefficients.shape[1]:
        return (np.abs(constants) if rule.equality else constants) > BROKEN_BY
    if rule.equality:
        return np.ones(len(constants), bool)
    return constants > _ROUNDING - np.maximum(coefficients, 0).sum(axis=1)


def fold(database: Database, index: int, groundings: Groundings) -> Iterator[Folded]:
    rule = database.model.rules[index]
    constants = groundings.linear(database.known)
    rows, variables, coefficients = _merged_variables(database, groundings)
    widths = np.bincount(rows, minlength=len(groundings))
    starts = np.cumsum(widths) - widths
    by_width = sort_keys(widths)[0]
    for chosen in np.split(by_width, np.flatnonzero(np.diff(widths[by_width])) + 1):
        if not len(chosen):
            continue
        entries = starts[chosen, None] + np.arange(widths[chosen[0]])
        factors = coefficients.take(entries)
        if (factors == factors[0]).all():
            factors = factors[:1].copy()
        own = compact(constants[chosen])
        block = Block(index, variables.take(entries), factors, own, np.empty(0, np.int32))
        kept = np.flatnonzero(can_be_violated(rule, factors, block.constants))
        if len(kept):
            yield Folded(block if len(kept) == block.size else block.take(kept), chosen[kept])


def _merged_variables(database: Database, groundings: Groundings) -> tuple[Longs, Ints, Floats]:
    """The entries that are variables, sorted by row, with one entry for a repeated variable."""
    free = np.flatnonzero(is_variable(database, groundings.atoms))
    keys = groundings.rows.take(free) * database.variable_count + groundings.atoms.take(free)
    order, keys = sort_keys(keys)
    free = free.take(order)
    coefficients = groundings.coefficients.take(free)
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    kept = coefficients != 0
    if len(firsts) < len(keys):
        scale = np.add.reduceat(np.abs(coefficients), firsts)
        free, coefficients = free[firsts], np.add.reduceat(coefficients, firsts)
        kept = np.abs(coefficients) > 1e-12 * scale
    if not kept.all():
        free, coefficients = free[kept], coefficients[kept]
    return groundings.rows.take(free), groundings.atoms.take(free), coefficients
