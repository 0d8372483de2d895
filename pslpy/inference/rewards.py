"""Negative weights, which keep the problem convex only on potentials that are linear."""

import numpy as np

from pslpy.arrays import Floats
from pslpy.grounding.program import GroundProgram, Weights


def linear_rewards(program: GroundProgram, weights: Weights) -> tuple[Floats, float]:
    """The potentials of negative weight, summed into a slope for each variable and a constant."""
    slopes, constant = np.zeros(program.variable_count), 0.0
    negative = {rule for rule, own in enumerate(weights) if len(own) and own.min() < 0}
    for block in (block for block in program.blocks if block.rule in negative):
        rule = program.rules[block.rule]
        weight = np.broadcast_to(np.minimum(block.weights(weights), 0), block.size)
        above = block.constants + np.minimum(block.coefficients, 0).sum(axis=1) >= -1e-9
        below = block.constants + np.maximum(block.coefficients, 0).sum(axis=1) <= 1e-9
        curved = (weight < 0) & (rule.squared | ~(above | below))
        if curved.any():
            raise (rule.weight_span or rule.span).error(
                f"admm cannot take the negative weight {weight[curved][0]:g}: this rule is not"
                " linear over [0, 1], so the problem would not be convex",
                "state the opposite with a positive weight; a negative one suits only a linear"
                " rule such as `-0.5: !Buy(P)`; `infer rgs` takes any sign",
            )
        weight = np.where(above, weight, -weight)
        pushes = weight[:, None] * block.coefficients
        slopes += np.bincount(block.variables.ravel(), pushes.ravel(), len(slopes))
        constant += float((weight * block.constants).sum())
    return slopes, constant
