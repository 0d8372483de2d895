"""Turns a program's blocks and tabled rules into factors over its variables."""

from collections.abc import Iterator
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.grounding.program import Block
from pslpy.grounding.tabled import Tabled
from pslpy.language.model import Rule


class Factors(NamedTuple):
    """Factors of either sort, before they are put in order."""

    rules: Ints
    scales: Floats
    offsets: Ints
    constants: Floats  # empty for tables
    linking: Flags
    widths: Ints
    variables: Ints  # by entry; a table's unit goes by its first variable
    multipliers: np.ndarray  # by entry: a stride or a coefficient


def joined(parts: list[Factors], multiplier: type) -> Factors:
    kinds = (np.int32, float, np.int32, float, bool, np.int32, np.int32, multiplier)
    return Factors._make(
        np.concatenate([np.empty(0, kind), *(part[at] for part in parts)], dtype=kind)
        for at, kind in enumerate(kinds)
    )


def hinge_factors(block: Block, rule: Rule, start: int, places: Ints) -> Factors:
    """`start` is where the rule's weights begin. Entries follow `places`, by variable."""
    size, width = block.variables.shape
    variables = block.variables
    coefficients = np.broadcast_to(block.coefficients, variables.shape)
    if width > 1:
        order = np.argsort(places[variables], axis=1)
        variables = np.take_along_axis(variables, order, axis=1)
        coefficients = np.take_along_axis(coefficients, order, axis=1)
    return Factors(
        np.full(size, block.rule, np.int32),
        np.full(size, -1.0),
        start + block.slots if len(block.slots) else np.full(size, start, np.int32),
        block.constants,
        np.full(size, width > 1 or rule.hard),
        np.full(size, width, np.int32),
        variables.ravel(),
        coefficients.ravel(),
    )


def table_factors(index: int, tabled: Tabled, start: int, resting: Floats) -> Iterator[Factors]:
    """Also adds to `resting` what each of the rule's weights scores whatever the atoms are."""
    axes, shape, groups = tabled.axes, tabled.shape, tabled.row_groups
    steps = [prod(shape[at + 2 :]) for at in range(len(axes))]
    offsets = tabled.row_keys * prod(shape[1:])
    variables = np.stack([a.groups.ids[group, 0] for a, group in zip(axes, groups, strict=True)], 1)
    strides = np.tile(np.array(steps, np.int32), (len(offsets), 1))  # 0 where an atom drops out
    for at, axis in enumerate(axes):
        if axis.groups.observed.any():
            known = axis.groups.observed[groups[at]]
            offsets += known * axis.groups.given[groups[at]] * steps[at]
            strides[known, at] = 0
    for one, other in combinations(range(len(axes)), 2):
        if axes[one].groups.exclusive and (twin := variables[:, one] == variables[:, other]).any():
            strides[twin, one] += strides[twin, other]
            strides[twin, other] = 0

    def factors(rows: np.ndarray, offsets: np.ndarray, strides: Ints, sign: float) -> Factors:
        used = strides > 0
        widths = used.sum(axis=1, dtype=np.int32)
        rules, scales = np.full(len(rows), index, np.int32), sign * tabled.penalties[rows]
        entries = variables[rows][used], strides[used]
        return Factors(rules, scales, start + offsets, np.empty(0), widths > 1, widths, *entries)

    # A set's false atom is 1 - y, so multiply out: each such axis is either summed or negated.
    false = [at for at, axis in enumerate(axes) if axis.positive and not axis.groups.exclusive]
    for choice in product((False, True), repeat=len(false)):
        summed = [at for at, chosen in zip(false, choice, strict=True) if chosen]
        sign = -((-1.0) ** (len(false) - len(summed)))
        left = strides * np.array([at not in summed for at in range(len(axes))])
        live = left.any(axis=1)
        if not live.all():
            fixed = np.bincount(offsets[~live], sign * tabled.penalties[~live], prod(shape))
            across = tuple(1 + at for at in summed)
            resting.reshape(shape)[...] += fixed.reshape(shape).sum(across, keepdims=True)
        rows = np.flatnonzero(live)
        if summed:
            labels = np.arange(shape[1 + summed[0]]) * steps[summed[0]]
            repeated = np.repeat(rows, len(labels))
            yield factors(repeated, (offsets[rows, None] + labels).ravel(), left[repeated], sign)
            continue
        yield factors(rows, offsets[rows], left[rows], sign)
        if len(axes) == 2 and not axes[0].groups.exclusive and tabled.allowed.diagonal().any():
            rows = np.flatnonzero(variables[:, 0] == variables[:, 1])  # y * y is y: unary
            diagonal = np.tile(np.array([sum(steps), 0], np.int32), (len(rows), 1))
            yield factors(rows, offsets[rows], diagonal, sign)
