"""Finds 0/1 values that keep the hard rules, by integer programming, where climbing found none."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints
from pslpy.inference.search.forms import CHOICE, members
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.sums import HOLDS_WITHIN

_MOST_NODES = 20_000  # of branch and bound; unlike a time limit, this repeats
_INFEASIBLE = 2  # SciPy's status


class Rescue(NamedTuple):
    values: Floats | None  # by cell
    impossible: bool  # proven to be


def satisfy(searcher: Searcher, components: Ints) -> Rescue:
    """Knows the hard groundings and the choices, but nothing of trees and partitions."""
    parts = searcher.ask(_satisfy, components)
    if len(found := [part.values for part in parts if part.values is not None]) < len(parts):
        return Rescue(None, any(part.impossible for part in parts))
    values = np.zeros(len(searcher.landscape.cells))
    values[searcher.cells_of(components)] = np.concatenate(found)
    return Rescue(values, False)


def _satisfy(searcher: Searcher, components: Ints) -> Rescue:
    """Its values are those of these components' cells alone."""
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csr_array

    hinges, units, cells = (
        searcher.graph.hinges,
        searcher.graph.units,
        searcher.cells_of(components),
    )
    count = len(units.owners)
    rows = members(hinges.spans, 2 * components)
    rows = rows[hinges.hard[hinges.rules[rows]]]
    sums = csr_array((hinges.coefficients, hinges.cells, hinges.firsts), (len(hinges.rules), count))
    limits = -hinges.constants[rows]
    lows = np.where(hinges.equality[hinges.rules[rows]], limits - HOLDS_WITHIN / 2, -np.inf)
    choices = members(units.spans, components)
    choices = choices[units.kinds[choices] >= CHOICE]
    groups = csr_array((np.ones(count), np.arange(count), units.firsts), (len(units.kinds), count))
    found = milp(
        np.zeros(len(cells)),
        constraints=[
            LinearConstraint(sums[rows][:, cells], lows, limits + HOLDS_WITHIN / 2),
            LinearConstraint(groups[choices][:, cells], 1, 1),
        ],
        integrality=np.ones(len(cells)),
        bounds=Bounds(0, 1),
        options={"node_limit": _MOST_NODES},
    )
    if found.x is None:
        return Rescue(None, found.status == _INFEASIBLE)
    return Rescue(found.x.round(), False)
