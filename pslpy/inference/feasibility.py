"""Decides whether the hard rules can all hold, by minimising their squared violations alone."""

from collections.abc import Callable, Sequence

import numpy as np

from pslpy.arrays import Floats, Longs
from pslpy.grounding.program import Block
from pslpy.inference.curves import build_curves
from pslpy.inference.descent import Descent
from pslpy.inference.engine import Engine, LocalEngine, State
from pslpy.inference.iteration import Team
from pslpy.inference.knots import find_knots
from pslpy.inference.problem import Problem
from pslpy.inference.search.forms import connect
from pslpy.inference.solution import Conflict

_CLEAR_GAP = 1e-4  # by now, the duals of innocent groundings have died away
_INVOLVED = 0.02  # of the largest dual


def find_conflict(
    problem: Problem, values: Floats, allowed: float, iterations: int, team: Team
) -> tuple[Conflict, ...] | None:
    """Groundings of which one must be broken by more than `allowed`.

    Empty if there are none, and None if `iterations` did not settle it.
    """
    state, duals = softened(problem, values, team)
    proven = contradicts(LocalEngine(state), lambda: dual_norms(state), allowed, iterations)
    if not proven:
        return None if proven is None else ()
    sizes = [np.abs(part) for part in problem.split(duals)]
    return worst_conflict(problem.program.blocks, sizes, len(values))


def softened(problem: Problem, values: Floats, team: Team) -> tuple[State, list[Floats]]:
    """The hard rules alone, as squared ones; and the duals of all potentials, which it shares."""
    duals = [team.room.zeros(potentials.size, shelved=True) for potentials in problem.potentials]
    hard = [at for at, potentials in enumerate(problem.potentials) if potentials.hard]
    one_weight = np.zeros(1, np.int32)
    parts = [
        problem.potentials[at]._replace(hard=False, squared=True, slots=one_weight) for at in hard
    ]
    own, weights = [duals[at] for at in hard], np.ones(1)
    curves, load = build_curves(find_knots([], len(values)), weights, np.zeros(len(values)))
    return State(parts, own, curves, load, weights, values.copy(), False, team), duals


def dual_norms(state: State) -> tuple[float, float]:
    """The sums of the duals' sizes and of their squares."""
    sizes = sum(float(np.abs(part).sum()) for part in state.duals)
    return sizes, sum(float(np.square(part).sum()) for part in state.duals)


def contradicts(
    engine: Engine, norms: Callable[[], tuple[float, float]], allowed: float, iterations: int
) -> bool | None:
    """Whether a softened state's rules cannot hold to `allowed`; None if that is not settled."""
    descent = Descent(engine, step=1.0)
    proven = False
    while descent.iterations < iterations:
        survey = descent.advance(20)
        if survey.objective <= allowed**2 and descent.complete():
            return False
        engine.save()
        # Farkas: the duals weigh the groundings into one whose d is this much, at best.
        sizes, squares = norms()
        proven = survey.bound + squares / 4 > allowed * sizes > 0
        error = abs(survey.objective - survey.bound) / max(survey.objective, allowed**2)
        if proven and error < _CLEAR_GAP:
            break
        descent.adapt(error)
    return proven or None


def involved(sizes: Sequence[Floats], largest: float) -> list[Longs]:
    """The rows whose duals are not small beside the `largest`."""
    return [np.flatnonzero(size > _INVOLVED * largest) for size in sizes]


def worst_conflict(
    blocks: Sequence[Block], sizes: Sequence[Floats], variable_count: int
) -> tuple[Conflict, ...]:
    """The groundings that push hardest against each other, linked through shared variables."""
    rows = involved(sizes, max(float(size.max(initial=0.0)) for size in sizes))
    tables = [b.variables[own] for b, own in zip(blocks, rows, strict=True)]
    firsts = np.concatenate([np.repeat(table[:, 0], table.shape[1]) for table in tables])
    others = np.concatenate([table.ravel() for table in tables])
    component = connect(variable_count, firsts, others)
    worst = max(range(len(sizes)), key=lambda block: sizes[block].max(initial=0.0))
    chosen = component[blocks[worst].variables[sizes[worst].argmax(), 0]]
    kept = [own[component[table[:, 0]] == chosen] for own, table in zip(rows, tables, strict=True)]
    return tuple(Conflict(block, own) for block, own in enumerate(kept) if len(own))
