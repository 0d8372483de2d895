"""Coreference metrics, from the overlaps of the predicted clusters with the true ones."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Ints, Longs
from pslpy.data.keys import group_rows
from pslpy.inference.search.forms import connect


class Overlaps(NamedTuple):
    """Each predicted and true cluster that share items, and how many."""

    clusters: Ints  # (2, overlaps)
    shared: Longs
    sizes: tuple[Longs, Longs]  # of all the predicted clusters, and of all the true ones


def overlaps(items: Ints, predicted: Ints, true: Ints) -> Overlaps:
    """The sorted `items` fall into the clusters that each list of pairs connects."""
    labels = np.stack([connect(len(items), *np.searchsorted(items, p)) for p in (predicted, true)])
    clusters, overlap = group_rows(labels)
    return Overlaps(
        clusters, np.bincount(overlap), (np.bincount(labels[0]), np.bincount(labels[1]))
    )


def muc(found: Overlaps) -> float:
    """The F1 of the links that it takes to join each cluster up."""
    needed = sum((sizes - 1).sum() for sizes in found.sizes)
    return float(2 * (found.shared - 1).sum() / needed) if needed else 0.0


def b_cubed(found: Overlaps) -> float:
    """The F1 of the mean precision and the mean recall of each item's cluster."""
    precision, recall = (
        (found.shared**2 / sizes[clusters]).sum() / sizes.sum()
        for sizes, clusters in zip(found.sizes, found.clusters, strict=True)
    )
    return float(2 * precision * recall / (precision + recall))


def ceaf_e(found: Overlaps) -> float:
    """The F1 of the best one-to-one match of clusters, each couple worth its Dice overlap."""
    from scipy.sparse import coo_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    (predicted, true), shape = found.clusters, tuple(map(len, found.sizes))
    dice = 2 * found.shared / (found.sizes[0][predicted] + found.sizes[1][true])
    # Each predicted cluster may also go unmatched. Adding 1 keeps those edges from being 0.
    worth = hstack([coo_array((1 + dice, (predicted, true)), shape), eye_array(shape[0])]).tocsr()
    total = worth[min_weight_full_bipartite_matching(worth, maximize=True)].sum() - shape[0]
    return float(2 * total / sum(shape))


def conll(found: Overlaps) -> float:
    return (muc(found) + b_cubed(found) + ceaf_e(found)) / 3
