"""The coefficients of a rule with sums, which |X| can make differ between its groundings."""

from collections.abc import Mapping

import numpy as np

from pslpy.arrays import Flags, Floats
from pslpy.language.model import Cardinality, Coefficient, Operation, Rule

_OPERATIONS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}


def coefficients_of(rule: Rule) -> tuple[Coefficient, ...]:
    return rule.constant, *(term.coefficient for term in rule.terms)


def counted_variables(rule: Rule) -> set[str]:
    """The X of each |X|."""
    return set().union(*map(_counted, coefficients_of(rule)))


def _counted(coefficient: Coefficient) -> set[str]:
    if isinstance(coefficient, Operation):
        return _counted(coefficient.left) | _counted(coefficient.right)
    return {coefficient.variable} if isinstance(coefficient, Cardinality) else set()


def evaluate(coefficient: Coefficient, counts: Mapping[str, np.ndarray], live: Flags) -> Floats:
    """Its value in each grounding. Those that are not `live` can raise no error."""
    if isinstance(coefficient, Cardinality):
        return counts[coefficient.variable].astype(float)
    if not isinstance(coefficient, Operation):
        return np.full(len(live), float(coefficient))
    left, right = (evaluate(side, counts, live) for side in (coefficient.left, coefficient.right))
    if coefficient.operator == "/" and (right[live] == 0).any():
        raise coefficient.span.error(
            "this divides by zero in some of the rule's groundings",
            "a filter can leave a sum empty: divide by @Max[1, |X|]",
        )
    with np.errstate(all="ignore"):
        result = np.where(live, _OPERATIONS[coefficient.operator](left, right), 0.0)
    if not np.isfinite(result).all():
        raise coefficient.span.error("this coefficient is too large to compute")
    return result
