"""Gives each variable to a part, from the workers' spanning forests alone.

The variables are put in a line, which is cut into stretches of equal work. Components stay
together, near the worker that ground them. A component too large for one part is laid out breadth
first, so that neighbours stay close, and variables that hard rules tie stay together.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pslpy.arrays import Floats, Ints, IntTable
from pslpy.cluster.bundles import Census
from pslpy.cluster.kernels import Forest, link, number_sets

_VARIABLE_WORK = 4  # in entries of rows
_WORTH_CUTTING = 1_000_000  # entries; a smaller component is solved before a few exchanges are
# Of a part's fair share of the work: above these, a component is cut, and a group is unwieldy.
_OVERSIZE, _UNWIELDY = 1.25, 0.1
_HUB = 50  # times the mean degree; a hub's rows go with their other variables


def assign(censuses: Sequence[Census], parts: int) -> tuple[Ints, bool]:
    """The part of each variable, and whether any component was cut. Census i is from part i."""
    degrees = np.sum([census.degrees for census in censuses], axis=0)
    count = len(degrees)
    if parts == 1 or not count:
        return np.zeros(count, np.int32), False
    hard = np.concatenate([census.hard_ties for census in censuses])
    ties = np.concatenate([hard, *(census.soft_ties for census in censuses)])
    work = degrees + float(_VARIABLE_WORK)
    share = work.sum() / parts
    units = _components(ties, count)
    sizes = np.bincount(units, work)
    large = sizes > max(_OVERSIZE * share, _WORTH_CUTTING)

    held = sum(at * census.degrees for at, census in enumerate(censuses))
    homes = np.bincount(units, held) / np.maximum(np.bincount(units, degrees), 1)
    # The unwieldy go first, since small ones can then even out the parts.
    line = np.argsort(np.where(sizes > _UNWIELDY * share, -sizes, homes), kind="stable")
    if large.any():
        components, inside = units, large[units]
        groups = _hard_groups(hard, work, _UNWIELDY * share)
        starts = [groups[(components == own).argmax()] for own in np.flatnonzero(large)]
        walks = [len(large) + w for w in _walks(groups[ties], int(groups.max()) + 1, starts)]
        units = np.where(inside, len(large) + groups, components)
        line = np.concatenate([*walks, line[~large[line]]])
        work = np.where(inside, np.minimum(work, _HUB * work.mean()), work)
    sizes = np.bincount(units, work)
    middles = np.cumsum(sizes[line]) - sizes[line] / 2
    owners = np.zeros(len(sizes), np.int32)
    owners[line] = middles * parts // sizes.sum()
    return owners[units], bool(large.any())


def _components(ties: IntTable, count: int) -> Ints:
    forest = Forest.of(count)
    link(ties, forest, np.zeros(count, np.int64))
    number_sets(forest.parents)
    return forest.parents


def _hard_groups(hard: IntTable, work: Floats, most: float) -> Ints:
    """Numbers what hard rules tie together, or its single variables where that is too much."""
    groups = _components(hard, len(work))
    loose = (np.bincount(groups, work) > most)[groups]
    groups[loose] = groups.max() + 1 + np.arange(np.count_nonzero(loose))
    return groups


def _walks(ties: IntTable, count: int, starts: Sequence[int]) -> list[Ints]:
    """The components of `starts`, each breadth first from one of its far ends."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    one, other = ties[ties[:, 0] != ties[:, 1]].T
    graph = csr_array(
        (np.ones(2 * len(one)), (np.r_[one, other], np.r_[other, one])), (count, count)
    )
    walk = partial(breadth_first_order, graph, return_predecessors=False)
    return [walk(walk(start)[-1]) for start in starts]
