"""After a small change, solves again only around it, while the other variables stay put.

The region grows wherever the forces across its edge have changed enough to move a variable.
"""

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.inference.descent import Descent
from pslpy.inference.engine import LocalEngine, State
from pslpy.inference.iteration import Iteration
from pslpy.inference.rows import Potentials, Rows
from pslpy.native.kernel import kernel

_SMALLEST_PROGRAM = 100_000  # rows; below this, whole iterations are as quick
_LARGEST_REGION = 0.15  # of the rows
_ROUNDS = 6
WHOLE_ITERATIONS, _WHOLE_STEP = 3, 0.5
_EAGERNESS = 0.3  # taking in variables before they must move saves rounds
_STRIDE, _MOST_ITERATIONS = 10, 40


def settle(state: State, disturbed: Ints, resting: float) -> float | None:
    """Improve the state in place, until no variable would move by more than `resting`.

    Returns a lower bound on the whole objective, or None if the change is not local.
    """
    total = sum(part.size for part in state.potentials)
    if total < _SMALLEST_PROGRAM:
        return None
    pairs = zip(state.potentials, state.duals, strict=True)
    rows = [Rows(part, state.weights[part.slots] + 1e-100, duals, duals) for part, duals in pairs]
    whole = Iteration(rows, state.curves, state.weights, state.values, state.team)
    felt = resting * (whole.variables.stiffness + state.load)
    inside, pushes = np.zeros(len(felt), bool), np.zeros(len(felt))
    inside[disturbed] = True
    for _ in range(_ROUNDS):
        # A hard rule that crossed the edge would pin the variables inside.
        for part in (part for part in state.potentials if part.hard):
            inside[part.variables[_touching(part, inside)]] = True
        chosen = [_touching(part, inside) for part in state.potentials]
        if sum(map(len, chosen)) > _LARGEST_REGION * total:
            return None
        if not _solve_region(state, inside, chosen, pushes, resting):
            return None
        strain = np.abs(pushes) * ~inside
        if not (strain > felt).any():
            whole.variables.forces[0] += pushes
            return _tightened_bound(whole, state.values)
        inside |= strain > _EAGERNESS * felt
    return None


def _tightened_bound(whole: Iteration, values: Floats) -> float:
    """The forces on the region's edge are slightly out of balance, which weakens the bound.

    A few iterations spread that out. They leave hard rules' duals alone, so only the soft duals
    are kept from them.
    """
    settled = values.copy()
    for _ in range(WHOLE_ITERATIONS):
        whole.advance(_WHOLE_STEP)
    bound, values[:] = whole.survey().bound, settled
    return bound


def _solve_region(
    state: State, inside: Flags, chosen: list[Longs], pushes: Floats, resting: float
) -> bool:
    """If the region comes to rest, keep that, and add its changes of force to `pushes`."""
    region = np.flatnonzero(inside)
    places = np.zeros(len(inside), np.int32)
    places[region] = np.arange(len(region))
    parts = [part.take(rows) for part, rows in zip(state.potentials, chosen, strict=True)]
    local = state._replace(
        potentials=[_within(part, inside, places, state.values) for part in parts],
        duals=[duals[rows] for duals, rows in zip(state.duals, chosen, strict=True)],
        curves=state.curves._replace(current=state.curves.current[region]),
        load=state.load[region],
        values=state.values[region],
    )
    engine = LocalEngine(local)
    descent = Descent(engine, step=1.0)
    while True:
        moving = max(descent.advance(_STRIDE).violation, engine.longest_move()) > resting
        if descent.complete() and not moving:
            break
        if descent.iterations >= _MOST_ITERATIONS:
            return False
    engine.save()
    state.values[region] = local.values
    for part, rows, old, new in zip(parts, chosen, state.duals, local.duals, strict=True):
        changes = (new - old[rows])[:, None] * part.coefficients
        np.add.at(pushes, part.variables.ravel(), changes.ravel())
        old[rows] = new
    return True


def _within(part: Potentials, inside: Flags, places: Ints, values: Floats) -> Potentials:
    """Potentials over the region's variables, with the others held at their values."""
    free = inside[part.variables]
    held = np.einsum("ij->i", part.coefficients * values[part.variables] * ~free)
    return part._replace(
        variables=places[part.variables],
        coefficients=part.coefficients * free,
        constants=part.constants + held,
    )


def _touching(part: Potentials, inside: Flags) -> Longs:
    room = np.empty(part.size, np.int64)
    return room[: _list_touching(part, inside, room)]


@kernel
def _list_touching(potentials: Potentials, inside: Flags, found: Longs) -> int:
    count, width = 0, potentials.variables.shape[1]
    for row in range(len(found)):
        first, last = potentials.variables[row, 0], potentials.variables[row, width - 1]
        touches = inside[np.uint32(first)] | inside[np.uint32(last)]
        for place in range(1, width - 1):
            touches |= inside[np.uint32(potentials.variables[row, place])]
        found[np.uint64(count)] = row
        count += touches
    return count
