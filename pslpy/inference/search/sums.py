"""Kernels that pass over factors from scratch: unary scores, their transpose, and features."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.inference.search.forms import CHOICE, Graph, Hinges
from pslpy.native.kernel import kernel

HOLDS_WITHIN = 1e-6  # of a hard grounding


class Totals(NamedTuple):
    """Where `add_factors` adds: each rule's score, or else each weight's feature."""

    sums: Floats
    weights: Floats  # empty to add features
    touched: Ints  # the features that were 0 when something was added
    used: Longs  # (1,): how many those are


def wide(number: int) -> int:
    """As 64 bits. A helper is compiled once for each mix of widths that it is called with."""
    return number + 0


def penalty(hinges: Hinges, rule: int, d: float) -> float:
    distance = abs(d) if hinges.equality[rule] else max(d, 0.0)
    if hinges.hard[rule]:
        return distance if distance > HOLDS_WITHIN else 0.0
    return distance * distance if hinges.squared[rule] else distance


def add_scaled(
    to: Floats, first: int, size: int, scale: float, source: Floats, offset: int, stride: int
) -> None:
    if stride == 1:  # spelt out, so that it is vectorised
        for at in range(size):
            to[np.uint64(first + at)] += scale * source[np.uint64(offset + at)]
    else:
        for at in range(size):
            to[np.uint64(first + at)] += scale * source[np.uint64(offset + at * stride)]


@kernel
def carry_unary(graph: Graph, components: Ints, vector: Floats, cells: Floats, back: bool) -> None:
    """Add to each cell what its unary factors score for it being on; `back` is the transpose."""
    tables, hinges, firsts = graph.tables, graph.hinges, graph.units.firsts
    for component in components:
        for factor in range(tables.spans[2 * component + 1], tables.spans[2 * component + 2]):
            entry = tables.firsts[factor]
            unit, stride = tables.units[entry], tables.strides[entry]
            first, offset, scale = firsts[unit], tables.offsets[factor], tables.scales[factor]
            size = firsts[unit + 1] - first
            if not back:
                add_scaled(cells, first, size, scale, vector, offset, stride)
            elif stride == 1:
                add_scaled(vector, offset, size, scale, cells, first, 1)
            else:
                for at in range(size):
                    vector[offset + at * stride] += scale * cells[first + at]
        for factor in range(hinges.spans[2 * component + 1], hinges.spans[2 * component + 2]):
            entry, rule, d = hinges.firsts[factor], hinges.rules[factor], hinges.constants[factor]
            rise = penalty(hinges, rule, d + hinges.coefficients[entry]) - penalty(hinges, rule, d)
            cell, offset = hinges.cells[entry], hinges.offsets[factor]
            if back:
                vector[offset] += hinges.scales[factor] * rise * cells[cell]
            else:
                cells[cell] += hinges.scales[factor] * rise * vector[offset]


def add(totals: Totals, rule: int, place: int, value: float) -> None:
    if len(totals.weights):
        totals.sums[rule] += value * totals.weights[place]
    elif value != 0:
        if totals.sums[place] == 0 and totals.used[0] < len(totals.touched):
            totals.touched[totals.used[0]] = place
            totals.used[0] += 1
        totals.sums[place] += value


def add_factors(
    graph: Graph, begin: int, end: int, on: Flags, chosen: Ints, sign: float, totals: Totals
) -> None:
    """Add up the weighted factors between two places in `spans`, with these cells on."""
    tables, hinges, units = graph.tables, graph.hinges, graph.units
    for factor in range(tables.spans[begin], tables.spans[end]):
        rule, scale = tables.rules[factor], sign * tables.scales[factor]
        place, one, other = wide(tables.offsets[factor]), -1, -1
        for entry in range(tables.firsts[factor], tables.firsts[factor + 1]):
            unit = tables.units[entry]
            if units.kinds[unit] == CHOICE:
                place += (chosen[unit] - units.firsts[unit]) * tables.strides[entry]
            else:
                one, other = entry, one
        if one < 0:
            add(totals, rule, place, scale)
            continue
        first = units.firsts[tables.units[one]]
        for cell in range(first, units.firsts[tables.units[one] + 1]):
            if on[np.uint64(cell)]:
                row = place + (cell - first) * tables.strides[one]
                if other < 0:
                    add(totals, rule, row, scale)
                    continue
                start = units.firsts[tables.units[other]]
                for mate in range(start, units.firsts[tables.units[other] + 1]):
                    if on[np.uint64(mate)] and mate != cell:
                        add(totals, rule, row + (mate - start) * tables.strides[other], scale)
    for factor in range(hinges.spans[begin], hinges.spans[end]):
        rule, d = hinges.rules[factor], hinges.constants[factor]
        if not hinges.hard[rule]:
            for entry in range(hinges.firsts[factor], hinges.firsts[factor + 1]):
                d += hinges.coefficients[entry] * on[hinges.cells[entry]]
            value = sign * hinges.scales[factor] * penalty(hinges, rule, d)
            add(totals, rule, hinges.offsets[factor], value)


@kernel
def score_rules(
    graph: Graph, components: Ints, on: Flags, chosen: Ints, totals: Totals, unary: Floats
) -> None:
    """Add each rule's score to `totals.sums`.

    Given `unary` scores, the sums hold a row for each component instead: the rules' linking
    factors alone, and then how far the unary score falls short of its highest.
    """
    units, width = graph.units, len(graph.hinges.hard) + 1
    for row in range(len(components)):
        component, apart = components[row], len(unary) > 0
        sums = totals.sums[row * width * apart :]
        own = Totals(sums, totals.weights, totals.touched, totals.used)
        add_factors(graph, 2 * component, 2 * component + 2 - apart, on, chosen, 1.0, own)
        for unit in range(units.spans[component], units.spans[component + apart]):
            exclusive = units.kinds[unit] >= CHOICE
            top, held = -np.inf if exclusive else 0.0, 0.0
            for cell in range(np.uint64(units.firsts[unit]), np.uint64(units.firsts[unit + 1])):
                top = max(top, unary[cell]) if exclusive else top + max(unary[cell], 0.0)
                held += unary[cell] * on[cell]
            sums[width - 1] += top - held
