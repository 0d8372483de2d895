"""Logistic regression on the unary factors: the independent classifier that seeds the search."""

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.inference.search.forms import CHOICE, Units
from pslpy.inference.search.searcher import Searcher, runs_of
from pslpy.inference.search.sums import carry_unary
from pslpy.learning.structured.examples import Examples
from pslpy.native.kernel import kernel

_ITERATIONS = 40  # seeds need no more
_MOST_PIECES, _SMALLEST_PIECE = 4, 100_000  # not by the threads, which must not change a sum


def fit_classifier(searcher: Searcher, examples: Examples, fixed: Floats, free: Flags) -> Floats:
    """A weight vector that equals `fixed` outside `free`, under a ridge penalty of 1."""
    from scipy.optimize import minimize

    vector, everything = fixed.copy(), searcher.everything
    used = np.flatnonzero(free & np.any(searcher.ask(_unary_weights, everything), axis=0))

    def objective(weights: Floats) -> tuple[float, Floats]:
        vector[used] = weights
        parts = searcher.ask(_misfit, everything, examples, vector, used)
        misfit, gradient = (np.sum(own, axis=0) for own in zip(*parts, strict=True))
        return float(np.square(weights).sum()) / 2 + misfit, gradient + weights

    if len(used):
        options = {"maxiter": _ITERATIONS, "maxcor": 6, "ftol": 1e-4}
        found = minimize(
            objective, np.zeros(len(used)), jac=True, method="L-BFGS-B", options=options
        )
        vector[used] = found.x
    return vector


def _unary_weights(searcher: Searcher, components: Ints) -> Flags:
    # Random numbers, so that two factors of one weight cannot cancel and hide it.
    by_cell = np.random.default_rng(0).random(len(searcher.landscape.cells))
    carried = np.zeros(searcher.landscape.starts[-1])
    carry_unary(searcher.graph, components, carried, by_cell, True)
    return carried != 0


def _misfit(
    searcher: Searcher, components: Ints, examples: Examples, vector: Floats, used: Longs
) -> tuple[float, Floats]:
    """Minus the log likelihood, and its gradient in the `used` weights."""
    graph, scores, costs = searcher.graph, searcher.spare[1], searcher.unary_costs[components]
    scores[:] = 0

    def of_piece(piece: Ints) -> tuple[float, Floats]:
        gradient = np.zeros(len(vector))
        carry_unary(graph, piece, vector, scores, False)
        misfit = to_errors(graph.units, examples, piece, scores)
        carry_unary(graph, piece, gradient, scores, True)
        return misfit, gradient[used]

    count = int(np.clip(costs.sum() // _SMALLEST_PIECE, 1, _MOST_PIECES))
    store = searcher.landscape.program.database.store
    misfits, gradients = zip(*store.map(of_piece, runs_of(components, costs, count)), strict=True)
    return sum(misfits), np.sum(gradients, axis=0)


@kernel
def to_errors(units: Units, examples: Examples, components: Ints, scores: Floats) -> float:
    """Turn scores into the slopes of minus the log likelihood, and return its value.

    A cell's chance is the softmax of the scores among rivals, or else their logistic function.
    """
    misfit = 0.0
    for component in components:
        for unit in range(units.spans[component], units.spans[component + 1]):
            cells = range(np.uint64(units.firsts[unit]), np.uint64(units.firsts[unit + 1]))
            exclusive, total = units.kinds[unit] >= CHOICE, 0.0
            top = -np.inf if exclusive else 0.0
            for cell in cells:
                top = max(top, scores[cell]) if exclusive else top
            for cell in cells:
                scores[cell] = np.exp(min(scores[cell] - top, 700.0))
                total += scores[cell]
            for cell in cells:
                share = examples.weights[component] * examples.labelled[cell]
                error = scores[cell] / (total if exclusive else 1 + scores[cell])
                error -= examples.on[cell]
                if examples.on[cell] or not exclusive:
                    misfit -= share * np.log(max(1 - abs(error), 1e-15))
                scores[cell] = share * error
    return misfit
