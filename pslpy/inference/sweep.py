"""ADMM's local step: gather each row's d, move its dual, and scatter its force.

Rows go through these three loops a batch at a time. Apart, the middle one runs on vector
instructions, and the outer ones are short enough to overlap many cache misses.
"""

import numpy as np

from pslpy.arrays import Floats, FloatTable, IntTable, Repeated
from pslpy.inference.rows import Potentials, Rows, own
from pslpy.native.hints import prefetch
from pslpy.native.kernel import kernel

# Places in the `pace` array, which the loop changes between iterations.
STEP, RELAXATION, ANCHORING = 0, 1, 2
BATCH = 256  # rows; a batch stays in the first cache
_MANY = 100_000  # variables, which outgrow the second cache
_LEAD = 24  # pairs, by which their variables are then asked for ahead


def scratch() -> FloatTable:
    return np.empty((3, BATCH))


def _gather(
    variables: IntTable,
    coefficients: FloatTable,
    constants: Repeated,
    values: Floats,
    forces: Floats,
    out: Floats,
) -> None:
    """The usual widths are spelt out, since a loop costs more than their terms."""
    width, alike = variables.shape[1], len(coefficients) == 1
    if alike and width == 2:
        a, b = coefficients[0, 0], coefficients[0, 1]
        for row in range(len(out)):
            i, j = np.uint32(variables[row, 0]), np.uint32(variables[row, 1])
            out[row] = constants[row] + a * values[i] + b * values[j]
            if len(forces) > _MANY:
                prefetch(forces, i)
                prefetch(forces, j)
    elif alike and width == 3:
        a, b, c = coefficients[0, 0], coefficients[0, 1], coefficients[0, 2]
        for row in range(len(out)):
            i, j = np.uint32(variables[row, 0]), np.uint32(variables[row, 1])
            k = np.uint32(variables[row, 2])
            out[row] = constants[row] + a * values[i] + b * values[j] + c * values[k]
    else:
        for row in range(len(out)):
            total, shared = constants[row], own(coefficients, row)
            for place in range(width):
                total += coefficients[shared, place] * values[np.uint32(variables[row, place])]
            out[row] = total


def _scatter(variables: IntTable, coefficients: FloatTable, duals: Floats, forces: Floats) -> None:
    width, alike = variables.shape[1], len(coefficients) == 1
    if alike and width == 2:
        a, b = coefficients[0, 0], coefficients[0, 1]
        for row in range(len(duals)):
            dual, i, j = duals[row], np.uint32(variables[row, 0]), np.uint32(variables[row, 1])
            forces[i] += a * dual
            forces[j] += b * dual
    elif alike and width == 3:
        a, b, c = coefficients[0, 0], coefficients[0, 1], coefficients[0, 2]
        for row in range(len(duals)):
            dual, i, j = duals[row], np.uint32(variables[row, 0]), np.uint32(variables[row, 1])
            k = np.uint32(variables[row, 2])
            forces[i] += a * dual
            forces[j] += b * dual
            forces[k] += c * dual
    else:
        for row in range(len(duals)):
            dual, shared = duals[row], own(coefficients, row)
            for place in range(width):
                forces[np.uint32(variables[row, place])] += coefficients[shared, place] * dual


def _limits(potentials: Potentials, weight: float, step: float) -> tuple[float, float, float]:
    """The local step in closed form: a dual shrinks by a factor, and is clipped to a range."""
    shrink = weight / (weight + 0.5 * step) if potentials.squared else 1.0
    high = weight + 1e300 * (potentials.squared | potentials.hard)
    return shrink, -high * potentials.equality, high


def _move_duals(
    rows: Rows, start: int, distances: Floats, steps: Floats, weights: Floats, pace: Floats
) -> None:
    duals, anchors = rows.duals[start:], rows.anchors[start:]
    scale, relaxation, anchoring = pace[STEP], pace[RELAXATION], pace[ANCHORING]
    for row in range(len(distances)):
        dual, step = duals[row], scale * steps[row]
        shrink, low, high = _limits(rows.potentials, weights[row], step)
        dual += relaxation * (min(max(shrink * (dual + step * distances[row]), low), high) - dual)
        if anchoring > 0.0:
            dual += anchoring * (anchors[row] - dual)
        duals[row] = dual


def _sweep_plain(
    rows: Rows, width: int, lead: int, weight: float, pace: Floats, ahead: Floats, forces: Floats
) -> None:
    """Narrow rows with one weight, step and set of coefficients: so little work fits one loop.

    It is compiled for each `width` and `lead`.
    """
    potentials, duals = rows.potentials, rows.duals
    variables, coefficients = potentials.variables, potentials.coefficients
    a, b, c = coefficients[0, 0], coefficients[0, 1], coefficients[0, width - 1]
    step, relaxation = pace[STEP] * rows.steps[0], pace[RELAXATION]
    shrink, low, high = _limits(potentials, weight, step)
    for row in range(len(duals)):
        if lead and row + lead < len(duals):
            for place in range(width):
                coming = np.uint32(variables[np.uint64(row + lead), place])
                prefetch(ahead, coming)
                prefetch(forces, coming)
        i, j = np.uint32(variables[row, 0]), np.uint32(variables[row, 1])
        k = np.uint32(variables[row, width - 1])
        dual, d = duals[row], potentials.constants[row] + a * ahead[i] + b * ahead[j]
        if width == 3:
            d += c * ahead[k]
        dual += relaxation * (min(max(shrink * (dual + step * d), low), high) - dual)
        duals[row] = dual
        forces[i] += a * dual
        forces[j] += b * dual
        if width == 3:
            forces[k] += c * dual


def _sweep_batches(
    rows: Rows, weights: Floats, pace: Floats, ahead: Floats, forces: Floats, spare: FloatTable
) -> None:
    potentials, size = rows.potentials, len(rows.duals)
    slots, batch_steps, batch_weights = potentials.slots, spare[1], spare[2]
    for row in range(min(size, BATCH)):
        batch_steps[row], batch_weights[row] = rows.steps[0], weights[slots[0]]
    for start in range(0, size, BATCH):
        stop = min(start + BATCH, size)
        variables, distances = potentials.variables[start:stop], spare[0, : stop - start]
        coefficients = potentials.coefficients[start * (len(potentials.coefficients) > 1) :]
        if len(slots) > 1:
            for row in range(stop - start):
                batch_weights[row] = weights[np.uint32(slots[np.uint64(start + row)])]
        steps = rows.steps[start:] if len(rows.steps) > 1 else batch_steps
        _gather(variables, coefficients, potentials.constants[start:], ahead, forces, distances)
        _move_duals(rows, start, distances, steps, batch_weights, pace)
        _scatter(variables, coefficients, rows.duals[start:stop], forces)


@kernel
def sweep(
    rows: Rows, weights: Floats, pace: Floats, ahead: Floats, forces: Floats, spare: FloatTable
) -> None:
    """The local step of every potential, at the extrapolated values `ahead`; adds up the forces."""
    potentials = rows.potentials
    width, slots = potentials.variables.shape[1], potentials.slots
    uniform = len(potentials.coefficients) == len(slots) == len(rows.steps) == 1
    if not uniform or pace[ANCHORING] > 0.0 or width < 2 or width > 3:
        _sweep_batches(rows, weights, pace, ahead, forces, spare)
    elif width == 3:
        _sweep_plain(rows, 3, 0, weights[slots[0]], pace, ahead, forces)
    elif len(ahead) > _MANY:
        _sweep_plain(rows, 2, _LEAD, weights[slots[0]], pace, ahead, forces)
    else:
        _sweep_plain(rows, 2, 0, weights[slots[0]], pace, ahead, forces)
