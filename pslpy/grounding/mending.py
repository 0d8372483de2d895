"""Takes given groundings out of a rule's blocks, and puts others in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, Longs, compact
from pslpy.data.keys import group_rows
from pslpy.grounding.program import Block

_SMALL_BLOCK = 1024  # rows; it takes in rows with other coefficients, so that blocks stay few
_ROUNDING = 1e-12  # the same constant, added up in another order


class Held(NamedTuple):
    """A block, with a number for each row that moves with it."""

    block: Block
    duals: Floats


def without(held: Sequence[Held], gone: Sequence[Block], variables: int) -> list[Held] | None:
    """Remove one equal row for each row of `gone`; None if one of them is not there."""
    kept = list(held)
    for width in {block.variables.shape[1] for block in gone}:
        wanted = [block for block in gone if block.variables.shape[1] == width]
        places = [at for at, (block, _) in enumerate(held) if block.variables.shape[1] == width]
        involved = np.zeros(variables, bool)
        for block in wanted:
            involved[block.variables] = True
        near = [_rows_over(held[at].block, involved) for at in places]
        candidates = [held[at].block.take(rows) for at, rows in zip(places, near, strict=True)]
        if (matched := _match(candidates, wanted)) is None:
            return None
        for at, rows in zip(places, near, strict=True):
            own, matched = np.split(matched, [len(rows)])
            if own.any():
                block, duals = held[at]
                staying = np.ones(block.size, bool)
                staying[rows[own]] = False
                rest = np.flatnonzero(staying)
                kept[at] = Held(block.take(rest), duals.take(rest))
    return [part for part in kept if part.block.size]


def _rows_over(block: Block, involved: np.ndarray) -> Longs:
    """The rows whose variables are all `involved`."""
    if not block.variables.shape[1]:
        return np.arange(block.size)
    rows = np.flatnonzero(involved.take(block.variables[:, 0]))
    return rows[involved[block.variables[rows]].all(axis=1)]


def _match(candidates: list[Block], wanted: list[Block]) -> np.ndarray | None:
    """Which rows of `candidates` pair off with the rows of `wanted`."""
    blocks = candidates + wanted
    shapes = group_rows(np.concatenate([_shape(block) for block in blocks], axis=1))[1]
    constants = np.concatenate([block.constants for block in blocks])
    order = np.lexsort((constants, shapes))
    ordered = constants[order]
    apart = np.diff(ordered) > _ROUNDING * (1 + np.abs(ordered[1:]))
    kinds = np.empty(len(order), np.int64)
    kinds[order] = np.cumsum(np.r_[False, apart | (np.diff(shapes[order]) != 0)])
    offered, asked = np.split(kinds, [sum(block.size for block in candidates)])
    order = np.argsort(offered, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(offered[order], offered[order])
    matched = np.zeros(len(offered), bool)
    matched[order] = rank < np.bincount(asked, minlength=len(kinds))[offered[order]]
    return matched if np.count_nonzero(matched) == len(asked) else None


def _shape(block: Block) -> np.ndarray:
    """All of each row but its constant, as a column of integers, whatever its terms' order."""
    order = np.argsort(block.variables, axis=1)
    bits = np.broadcast_to(block.coefficients, order.shape).astype(np.float32).view(np.int32)
    terms = [np.take_along_axis(table, order, axis=1).T for table in (block.variables, bits)]
    slots = block.slots if len(block.slots) else np.zeros(block.size, np.int32)
    return np.concatenate([*terms, slots[None]])


def including(held: Sequence[Held], added: Sequence[Block]) -> list[Held]:
    """Append the rows of `added`, with duals of 0, to blocks that are already there if it can."""
    groups = [[part] for part in held]
    for block in added:
        alike = [g for g in groups if g[0].block.variables.shape[1] == block.variables.shape[1]]
        same = [g for g in alike if _share_coefficients([g[0].block, block])]
        mixed = [g for g in alike if g[0].block.size < _SMALL_BLOCK or _is_mixed(g[0].block)]
        if not same + mixed:
            groups.append([])
        (same + mixed + groups[-1:])[0].append(Held(block, np.zeros(block.size)))
    return [group[0] if len(group) == 1 else _joined(group) for group in groups]


def _is_mixed(block: Block) -> bool:
    return len(block.coefficients) > 1


def _share_coefficients(blocks: list[Block]) -> bool:
    first = blocks[0].coefficients
    return len(first) == 1 and all(np.array_equal(first, block.coefficients) for block in blocks)


def _joined(group: list[Held]) -> Held:
    blocks = [part.block for part in group]
    coefficients = blocks[0].coefficients
    if not _share_coefficients(blocks):
        full = [np.broadcast_to(block.coefficients, block.variables.shape) for block in blocks]
        coefficients = np.ascontiguousarray(np.concatenate(full))
    block = Block(
        blocks[0].rule,
        np.ascontiguousarray(np.concatenate([block.variables for block in blocks])),
        coefficients,
        compact(np.concatenate([block.constants for block in blocks])),
        np.concatenate([block.slots for block in blocks]),
    )
    return Held(block, np.concatenate([part.duals for part in group]))
