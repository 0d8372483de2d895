"""The arrays that search works on.

A *cell* is an atom to infer, and a *unit* is a run of cells that move together. Cells, units and
factors are numbered so that those of one connected component lie side by side.
"""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.data.keys import ranges

# The kinds of unit.
SET = 0  # cells that flip one at a time; a plain atom is a set of one
ITEM = 1  # the pairs that start with one item of a partition
CHOICE = 2  # cells of which exactly one is on
NODE = 3  # a choice of parent in a tree
STRUCTURED = 1  # the bit that ITEM and NODE share

# What a cell of a NODE can point at, if not at another unit.
TOP = -1
SOLE_ROOT = -2  # only ever handed over, so that one node has it
BARRED = -3


class Units(NamedTuple):
    spans: Ints  # (components + 1,): where each component's units begin
    firsts: Ints  # (units + 1,): where each unit's cells begin
    kinds: Ints  # by unit
    owners: Ints  # by cell: its unit
    leaders: Ints  # by cell: the first of the cells that it excludes, or else itself


class Trees(NamedTuple):
    parents: Ints  # by cell
    anchors: Ints  # by unit: its cell in one valid tree


class Links(NamedTuple):
    """For each ITEM, the cells that pair it with another, in the order of that other."""

    firsts: Ints
    items: Ints
    cells: Ints


class Tables(NamedTuple):
    """Factors that score scale * weights[offset + the sum of label * stride over their units]."""

    spans: Ints  # (2 * components + 1,): the factors that link cells, and then the unary ones
    firsts: Ints  # (factors + 1,): where each factor's entries begin
    rules: Ints
    scales: Floats
    offsets: Ints
    units: Ints  # by entry
    strides: Ints  # by entry
    touch_firsts: Ints  # (units + 1,): where each unit's uses in linking factors begin
    touch_factors: Ints
    touch_entries: Ints


class Hinges(NamedTuple):
    """Factors that score scale * weights[offset] * the penalty of their grounding.

    The first and last fields are as in Tables, but hard factors always count as linking, and
    `touch_firsts` goes by cell.
    """

    spans: Ints
    firsts: Ints
    rules: Ints
    scales: Floats
    offsets: Ints
    cells: Ints  # by entry, rising within a factor
    coefficients: Floats  # by entry
    touch_firsts: Ints
    touch_factors: Ints
    touch_entries: Ints
    constants: Floats
    reaches: Floats  # by factor: the most that one move can change its d
    squared: Flags  # by rule
    equality: Flags
    hard: Flags


class Graph(NamedTuple):
    units: Units
    trees: Trees
    links: Links
    tables: Tables
    hinges: Hinges


def firsts_of(sizes: np.ndarray) -> Ints:
    """Where runs of these sizes begin, and then where the last one ends."""
    firsts = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=firsts[1:])
    return firsts


def members(firsts: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """The positions within the chosen runs, one run after another."""
    starts = firsts[runs]
    return ranges(starts, firsts[runs + 1] - starts)


def connect(count: int, ones: np.ndarray, others: np.ndarray, *, strong: bool = False) -> Ints:
    """The connected component of each of `count` nodes."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = coo_array((np.ones(len(ones), bool), (ones, others)), (count, count))
    return connected_components(edges, connection="strong" if strong else "weak")[1]
