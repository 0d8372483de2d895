"""Smooth losses of predictions against truth: their sum, and its gradient in the predictions."""

from collections.abc import Callable

import numpy as np

from pslpy.arrays import Floats

_CORNER = 0.05  # the width over which an absolute error is rounded off
_BINS, _SOFTNESS = 256, 0.25


def squared(values: Floats, truth: Floats) -> tuple[float, Floats]:
    errors = values - truth
    return float(np.square(errors).sum()), 2 * errors


def absolute(values: Floats, truth: Floats) -> tuple[float, Floats]:
    errors = values - truth
    sizes = np.sqrt(np.square(errors) + _CORNER**2)
    return float((sizes - _CORNER).sum()) / 2, errors / sizes / 2


def ranking(values: Floats, truth: Floats) -> tuple[float, Floats]:
    """A smooth count of the pairs of a true and a false atom that are in the wrong order.

    Values are standardised, as their order ignores their spread, and binned, so that the pairs
    need not be listed. The sum is scaled to the size of the rarer class.
    """
    true, spread = truth > 0.5, float(values.std())
    if true.all() or not true.any() or spread < 1e-6:
        return squared(values, truth)
    scores = (values - values.mean()) / spread
    grid = np.linspace(scores.min(), scores.max(), _BINS)
    bins = np.rint((scores - grid[0]) / (grid[1] - grid[0])).astype(int)
    trues, falses = (np.bincount(bins[side], minlength=_BINS) for side in (true, ~true))
    wrong = (1 - np.tanh((grid[:, None] - grid) / (2 * _SOFTNESS))) / 2  # by true, then false
    steepness, pairs = wrong * (1 - wrong) / _SOFTNESS, max(true.sum(), (~true).sum())
    slopes = np.where(true, -(steepness @ falses)[bins], (trues @ steepness)[bins]) / pairs
    slopes -= slopes.mean() + scores * (slopes * scores).mean()
    return float(trues @ wrong @ falses / pairs), slopes / spread


LOSSES: dict[str, Callable[[Floats, Floats], tuple[float, Floats]]] = {
    "squared": squared,
    "absolute": absolute,
    "ranking": ranking,
}


def loss_for(metric: str) -> str:
    if metric in ("auroc", "auprc", "negative_auprc"):
        return "ranking"
    return "absolute" if metric == "mae" else "squared"
