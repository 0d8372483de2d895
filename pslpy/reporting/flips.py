"""Forces in a 0/1 answer: what a grounding saves when an atom is 1 and not 0, all else held."""

import numpy as np

from pslpy.arrays import Floats, Ints, Longs
from pslpy.inference.search.sums import HOLDS_WITHIN
from pslpy.reporting.answer import Answer


def flip_forces(
    answer: Answer,
    variables: Ints,
    rules: Ints,
    weights: Floats,
    linear: Floats,
    factors: np.ndarray,
) -> Floats:
    """A line for each variable in each grounding, with its d and the variable's coefficient.

    Where the weighted rules would change an atom, the hard groundings that forbid it push back.
    """
    shapes = np.array([(rule.equality, rule.squared) for rule in answer.program.rules])
    (equality, squared), values, hard = shapes[rules].T, answer.values[variables], np.isinf(weights)
    at_zero = linear - factors * values
    low, high = (
        np.where(equality, np.abs(d), np.maximum(d, 0)) ** (1 + squared)
        for d in (at_zero, at_zero + factors)
    )
    forces = np.where(hard, 0.0, weights) * (low - high)
    blocking = hard & (np.where(values > 0, low, high) > HOLDS_WITHIN)
    owners: Longs = np.unique(variables, return_inverse=True)[1]
    net, blockers = np.bincount(owners, forces)[owners], np.bincount(owners, blocking)[owners]
    resists = blocking & ((net > 0) != (values > 0))
    return np.where(resists, -net / np.maximum(blockers, 1), forces) + 0.0
