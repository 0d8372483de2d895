"""Counts the values that a filter keeps for each grounding, without listing the pairs.

A filter such as `Ad(F) & !Blocked(P, F)` keeps most pairs (P, F). Only its *links*, the atoms and
equalities that hold both F and an ordinary variable, can single out a pair. So count as if no link
held, which takes prefix sums, and correct that on the few pairs where one does.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pslpy.arrays import Flags, Ints, Longs
from pslpy.data.keys import find_rows, group_rows
from pslpy.grounding.conditions import satisfying
from pslpy.grounding.database import Database
from pslpy.grounding.sql import Join
from pslpy.grounding.tables import Relation, numbered
from pslpy.language.model import And, Atom, Comparison, Condition, Not, Or, leaves

Leaf = Atom | Comparison

_OPPOSITES: dict = {"!=": "==", ">=": "<"}


def count_kept(
    database: Database, condition: Condition, cases: Relation, name: str, values: Ints
) -> Longs:
    """For each row of `cases`, how many of `values`, as the variable `name`, meet `condition`."""
    tests = list(dict.fromkeys(map(_plain, leaves(condition))))
    of_case = [test for test in tests if name not in test.variables]
    of_value = [test for test in tests if set(test.variables) == {name}]
    of_both = [test for test in tests if test not in of_case + of_value]
    orders = [t for t in of_both if isinstance(t, Comparison) and t.operator == "<"]
    links = [test for test in of_both if test not in orders]

    ranks = _ranks(database, orders[0], values) if orders else values
    by_rank = np.argsort(ranks)
    ranked = Relation(numbered(values[None, by_rank]), (name,))
    cuts = [_cut(database, order, cases, name, ranks[by_rank]) for order in orders]
    case_truth = {test: _truth(database, test, cases) for test in of_case}
    value_truth = {test: _truth(database, test, ranked) for test in of_value}
    unlinked = dict.fromkeys(links, np.False_)

    def truth_at(rows: np.ndarray, places: np.ndarray) -> dict[Leaf, Flags]:
        """The tests of the cases `rows`, and their orders against the values at `places`."""
        return {test: truth[rows] for test, truth in case_truth.items()} | {
            order: (places < cut[rows]) == _on_left(order, name)
            for order, cut in zip(orders, cuts, strict=True)
        }

    size = len(cases.table)
    counts, rows = np.zeros(size, np.int64), np.arange(size)
    # Between two neighbouring cuts of a case, only the tests of the value alone can change.
    for low, high in pairwise(np.sort([rows * 0, *cuts, rows * 0 + len(values)], axis=0)):
        truth = truth_at(rows, low)
        kinds, kind = group_rows(np.array([*truth.values()], np.int32).reshape(len(truth), size))
        for number, row in enumerate(kinds.T.astype(bool)):
            kept = _holds(condition, dict(zip(truth, row, strict=True)) | value_truth | unlinked)
            before = np.r_[0, np.cumsum(np.broadcast_to(kept, len(values)))]
            alike = kind == number
            counts[alike] += before[high[alike]] - before[low[alike]]

    if links:
        span, both = links[0].span, Join((cases, ranked), ids=(0, 1))
        rows, places = satisfying(database, Or(tuple(links)), both, span)
        arguments = np.vstack([cases.table.arguments[:, rows], ranked.table.arguments[:, places]])
        pairs = Relation(numbered(arguments), (*cases.slots, name))
        truth = truth_at(rows, places) | {
            test: flags[places] for test, flags in value_truth.items()
        }
        linked = {test: _truth(database, test, pairs) for test in links}
        for sign, link_truth in ((1, linked), (-1, unlinked)):
            kept = np.broadcast_to(_holds(condition, truth | link_truth), len(rows))
            counts += sign * np.bincount(rows[kept], minlength=size)
    return counts


def _plain(leaf: Leaf) -> Leaf:
    """The leaf, or its opposite if it is `!=` or `>=`."""
    if isinstance(leaf, Comparison) and leaf.operator in _OPPOSITES:
        return replace(leaf, operator=_OPPOSITES[leaf.operator])
    return leaf


def _holds(condition: Condition, truth: Mapping) -> Flags:
    if isinstance(condition, And | Or):
        parts = np.broadcast_arrays(*(_holds(part, truth) for part in condition.parts))
        return np.all(parts, axis=0) if isinstance(condition, And) else np.any(parts, axis=0)
    leaf = condition.atom if isinstance(condition, Not) else _plain(condition)
    return truth[leaf] if leaf == condition else ~truth[leaf]


def _truth(database: Database, test: Leaf, rows: Relation) -> Flags:
    truth = np.zeros(len(rows.table), bool)
    truth[satisfying(database, test, Join((rows,), ids=(0,)), test.span)[0]] = True
    return truth


def _on_left(order: Comparison, name: str) -> bool:
    return order.variables[0] == name


def _ranks(database: Database, order: Comparison, codes: Ints) -> Ints:
    known, ranks = database.checks((order,))[0][0].table.arguments
    by_code = np.argsort(known)
    return ranks[by_code[find_rows(known[None, by_code], codes[None])]]


def _cut(database: Database, order: Comparison, cases: Relation, name: str, ranks: Ints) -> Longs:
    """For each case, the place among the sorted `ranks` where `order` changes its truth."""
    on_left = _on_left(order, name)
    other = cases.table.arguments[cases.slots.index(order.variables[on_left])]
    return np.searchsorted(ranks, _ranks(database, order, other), "left" if on_left else "right")
