"""Closes the last small violations of hard rules, which ADMM itself does only slowly."""

from collections.abc import Sequence

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference.rows import Potentials, distance, linear, own
from pslpy.native.kernel import kernel

_MOST_PASSES = 12
_CLOSED = 1e-13


def repaired(potentials: Sequence[Potentials], values: Floats) -> Floats:
    """Nearby values that break the hard ones among `potentials` less, and often not at all."""
    values = values.copy()
    project = _project.bind((part, values) for part in potentials if part.hard)
    for _ in range(_MOST_PASSES):
        if project().max(initial=0.0) < 1e-9:
            break
    return values


def _freedom(value: float) -> float:
    """A value at 0 or 1 is usually pressed there, so moving it would cost far more."""
    return value * (1.0 - value)


@kernel
def _project(potentials: Potentials, values: Floats) -> float:
    """Move each broken row's variables onto its plane, in turn. Returns the worst violation."""
    worst = 0.0
    for row in range(len(potentials.constants)):
        d = linear(potentials, row, values)
        if distance(potentials, d) > _CLOSED:
            worst = max(worst, abs(d))
            shared, reach = own(potentials.coefficients, row), abs(d)
            for place in range(potentials.variables.shape[1]):
                value = values[np.uint32(potentials.variables[row, place])]
                reach += potentials.coefficients[shared, place] ** 2 * _freedom(value)
            for place in range(potentials.variables.shape[1]):
                variable = np.uint32(potentials.variables[row, place])
                move = d / reach * potentials.coefficients[shared, place]
                value = values[variable] - move * _freedom(values[variable])
                values[variable] = min(max(value, 0.0), 1.0)
    return worst
