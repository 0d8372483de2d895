"""Logistic regression on the unary factors: the independent classifier that seeds the search."""

import numpy as np

from pslpy.arrays import Flags, Floats
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.sums import carry_unary
from pslpy.learning.structured.examples import Examples

_ITERATIONS = 40  # seeds need no more


def fit_classifier(
    searcher: Searcher, examples: Examples, fixed: Floats, free: Flags, ridge: float = 1.0
) -> Floats:
    """A weight vector that equals `fixed` outside `free`."""
    from scipy.optimize import minimize

    landscape = searcher.landscape
    shares = examples.labelled * examples.weights[landscape.components]
    vector, truth = fixed.copy(), examples.on.astype(float)

    def carried_back(by_cell: Floats) -> Floats:
        gradient = np.zeros(len(vector))
        carry_unary(searcher.graph, searcher.everything, gradient, by_cell, True)
        return gradient

    # Random numbers, so that two factors of one weight cannot cancel and hide it.
    used = np.flatnonzero(free & (carried_back(np.random.default_rng(0).random(len(truth))) != 0))
    outcomes = np.flatnonzero(examples.on | (examples.labelled & ~landscape.exclusive))

    def objective(weights: Floats) -> tuple[float, Floats]:
        vector[used] = weights
        errors = searcher.chances(searcher.unary(vector)) - truth
        likelihood = np.log(np.maximum(1 - np.abs(errors[outcomes]), 1e-15)) * shares[outcomes]
        gradient = carried_back(errors * shares)[used] + ridge * weights
        return ridge * float(np.square(weights).sum()) / 2 - likelihood.sum(), gradient

    if len(used):
        options = {"maxiter": _ITERATIONS, "maxcor": 6, "ftol": 1e-4}
        found = minimize(
            objective, np.zeros(len(used)), jac=True, method="L-BFGS-B", options=options
        )
        vector[used] = found.x
    return vector
