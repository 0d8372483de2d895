"""The passes over rows that divide a program among workers."""

from typing import Annotated, NamedTuple

import numpy as np

from pslpy.arrays import Floats, FloatTable, Ints, IntTable, Longs, Singles
from pslpy.native.kernel import kernel

# For each variable, a bit for each part.
Bits = Annotated[Longs, 2]


class Forest(NamedTuple):
    """A union-find, with the ties that joined its sets."""

    parents: Ints
    ties: IntTable  # (variables, 2): the tie that ended each variable's time as a root

    @staticmethod
    def of(count: int) -> "Forest":
        return Forest(np.arange(count, dtype=np.int32), np.zeros((count, 2), np.int32))


def _root(parents: Ints, variable: np.int32) -> np.int32:
    while parents[variable] != variable:
        parents[variable] = parents[parents[variable]]
        variable = parents[variable]
    return variable


@kernel
def link(variables: IntTable, forest: Forest, degrees: Longs) -> None:
    """Join the variables of each row, and count each variable's rows."""
    parents = forest.parents
    for row in range(len(variables)):
        first = np.uint32(variables[row, 0])
        degrees[first] += 1
        for place in range(1, variables.shape[1]):
            other = np.uint32(variables[row, place])
            degrees[other] += 1
            if parents[first] != parents[other]:
                one, two = _root(parents, np.int32(first)), _root(parents, np.int32(other))
                if one != two:
                    parents[max(one, two)] = min(one, two)
                    forest.ties[max(one, two), 0] = first
                    forest.ties[max(one, two), 1] = other


@kernel
def number_sets(parents: Ints) -> None:
    """Replace each parent by the number of its set. A parent never comes after its child."""
    count = 0
    for variable in range(len(parents)):
        is_root = parents[variable] == variable
        parents[variable] = count if is_root else parents[np.uint32(parents[variable])]
        count += is_root


def _straddles(variables: IntTable, row: int, owners: Ints) -> bool:
    first, found = owners[np.uint32(variables[row, 0])], False
    for place in range(1, variables.shape[1]):
        found |= owners[np.uint32(variables[row, place])] != first
    return found


def _least_connected(variables: IntTable, row: int, degrees: Singles) -> np.uint32:
    """A row with two owners goes with this variable, so that hubs are what is copied."""
    best = np.uint32(variables[row, 0])
    for place in range(1, variables.shape[1]):
        other = np.uint32(variables[row, place])
        best = other if degrees[other] < degrees[best] else best
    return best


@kernel
def mark_holders(variables: IntTable, owners: Ints, degrees: Singles, holders: Bits) -> None:
    """Note which parts get rows on variables that they do not own."""
    for row in range(len(variables)):
        if _straddles(variables, row, owners):
            part = owners[_least_connected(variables, row, degrees)]
            for place in range(variables.shape[1]):
                variable = np.uint32(variables[row, place])
                if owners[variable] != part:
                    holders[variable, part >> 6] |= np.int64(1) << (part & 63)


@kernel
def sort_rows(
    variables: IntTable, owners: Ints, degrees: Singles, parts: Ints, ends: Longs, order: Ints
) -> None:
    """List the rows in `order` by their part. `ends` starts as zeros, and `parts` is scratch.

    `degrees` is empty if no row has two owners.
    """
    for row in range(len(variables)):
        parts[row] = owners[np.uint32(variables[row, 0])]
        if len(degrees) and _straddles(variables, row, owners):
            parts[row] = owners[_least_connected(variables, row, degrees)]
        ends[np.uint32(parts[row])] += 1
    start = 0
    for part in range(len(ends)):
        start, ends[part] = start + ends[part], start
    for row in range(len(variables)):
        order[np.uint64(ends[np.uint32(parts[row])])] = row
        ends[np.uint32(parts[row])] += 1


@kernel
def renumber(variables: IntTable, rows: Ints, places: Ints, out: IntTable) -> None:
    for at in range(len(rows)):
        for place in range(variables.shape[1]):
            out[at, place] = places[np.uint32(variables[np.uint32(rows[at]), place])]


@kernel
def collect(forces: FloatTable, boundary: Ints, out: Floats) -> None:
    """Move the forces on the boundary out of all lanes."""
    for lane in range(len(forces)):
        for at in range(len(boundary)):
            out[at] += forces[lane, np.uint32(boundary[at])]
            forces[lane, np.uint32(boundary[at])] = 0.0
