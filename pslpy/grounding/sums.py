"""Grounds a rule with sums: one query finds its groundings, and one the terms of each sum."""

from collections.abc import Mapping, Sequence

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.data.keys import group_rows
from pslpy.grounding.conditions import fetch_all, satisfying
from pslpy.grounding.counting import count_kept
from pslpy.grounding.database import Database
from pslpy.grounding.folding import Groundings, is_variable
from pslpy.grounding.sql import Join
from pslpy.grounding.tables import Relation, Table, numbered
from pslpy.language.model import (
    And,
    Atom,
    Cardinality,
    Coefficient,
    Condition,
    Operation,
    Rule,
    leaves,
)

_OPERATIONS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}


def has_sum(rule: Rule) -> bool:
    return any(term.atom.summed for term in rule.terms)


def ground_sum(
    database: Database, rule: Rule, within: Sequence[Relation] = (), *, totals: bool = False
) -> Groundings:
    """With `totals`, observed summands go into the constants, and are not listed as entries."""
    _check_filters(database, rule)
    plain = [term for term in rule.terms if not term.atom.summed]
    sums = [term for term in rule.terms if term.atom.summed]
    ranks, checks = database.checks(rule.guards)
    required = [database.relation(term.atom) for term in plain]
    required += [_without_summed(database, term.atom) for term in sums]
    join = Join(
        (*required, *ranks, *within),
        checks=checks,
        variables=rule.variables,
        ids=tuple(range(len(plain))),
    )
    substitution, plain_ids = np.split(fetch_all(database, join, rule.span), [len(rule.variables)])
    heads = Relation(numbered(substitution), rule.variables)
    size = len(heads.table)

    entries = [(np.arange(size), ids) for ids in plain_ids]
    counted = {
        name for c in (rule.constant, *(t.coefficient for t in rule.terms)) for name in _counted(c)
    }
    counts = {}
    has_atoms = np.full(size, bool(plain))
    observed: list[np.ndarray] = [np.zeros(size) for _ in plain]
    for term in sums:
        # Groundings that differ only in variables which this sum does not use share its summands.
        filters = And(tuple(part for name, part in rule.filters if name in term.atom.summed))
        cases, case = _cases(heads, And((term.atom, filters)))
        base = Join((cases, database.relation(term.atom)), variables=term.atom.summed, ids=(0, 1))
        *values, owners, ids = satisfying(database, filters, base, rule.span)
        listed = is_variable(database, ids) | (not totals)
        known = database.known[ids] * ~listed
        observed.append(np.bincount(owners, known, len(cases.table))[case])
        entries.append(_spread(database, rule, case, owners[listed], ids[listed]))
        if database.atoms[term.atom.predicate].open:
            has_atoms |= np.bincount(owners, minlength=len(cases.table))[case] > 0
            for name, column in zip(term.atom.summed, values, strict=True):
                if name in counted:
                    distinct = group_rows(np.stack([owners, column]))[0][0]
                    counts[name] = np.bincount(distinct, minlength=len(cases.table))[case]
        elif rule.hard or counted:
            sizes = {
                n: _closed_count(database, rule, heads, term.atom, n) for n in term.atom.summed
            }
            any_left = np.all([count > 0 for count in sizes.values()], axis=0)
            has_atoms |= any_left
            counts |= {name: count * any_left for name, count in sizes.items()}

    # With every summand filtered away and no other atom, there is nothing to hold the rule to.
    factors = [_evaluate(term.coefficient, counts, has_atoms) for term in plain + sums]
    constants = _evaluate(rule.constant, counts, has_atoms) * has_atoms
    constants += sum(factor * total for factor, total in zip(factors, observed, strict=True))
    return Groundings(
        substitution,
        constants,
        np.concatenate([rows for rows, _ in entries]),
        np.concatenate([ids for _, ids in entries]),
        np.concatenate([factor[rows] for factor, (rows, _) in zip(factors, entries, strict=True)]),
    )


def _check_filters(database: Database, rule: Rule) -> None:
    for _, condition in rule.filters:
        for leaf in leaves(condition):
            if isinstance(leaf, Atom) and database.atoms[leaf.predicate].open:
                name = database.model.predicates[leaf.predicate].name
                raise leaf.span.error(
                    f"a filter cannot use {name}, whose atoms are inferred",
                    "filter on a predicate that has only observations",
                )


def _matching(database: Database, atom: Atom, positions: list[int]) -> Ints:
    """The distinct values at `positions` among the listed atoms that have `atom`'s constants."""
    table, slots = database.relation(atom)
    arguments = table.arguments
    for position, slot in enumerate(slots):
        if isinstance(slot, int):
            arguments = arguments.compress(arguments[position] == slot, axis=1)
    return group_rows(arguments[positions])[0]


def _without_summed(database: Database, atom: Atom) -> Relation:
    slots = database.relation(atom).slots
    kept = [
        at for at, slot in enumerate(slots) if isinstance(slot, str) and slot not in atom.summed
    ]
    return Relation(numbered(_matching(database, atom, kept)), tuple(slots[at] for at in kept))


def _cases(heads: Relation, condition: Condition) -> tuple[Relation, Longs]:
    """The distinct values of the variables that `condition` uses, and each grounding's row."""
    mentioned = {variable for leaf in leaves(condition) for variable in leaf.variables}
    used = [at for at, variable in enumerate(heads.slots) if variable in mentioned]
    if len(used) == len(heads.slots):
        return heads, np.arange(len(heads.table))
    distinct, case = group_rows(heads.table.arguments[used])
    return Relation(numbered(distinct), tuple(heads.slots[at] for at in used)), case


def _spread(
    database: Database, rule: Rule, case: Longs, owners: Ints, ids: Ints
) -> tuple[Longs, Ints]:
    """The summands `ids` of the cases `owners`, as (grounding, id) for each grounding's case."""
    if np.array_equal(case, np.arange(len(case))):
        return owners.astype(np.int64), ids
    groundings = Relation(numbered(np.array([case, np.arange(len(case))], np.int32)), ("c", "g"))
    summands = Relation(Table(np.stack([owners, ids]), ids), ("c", "atom"))
    rows, atoms = fetch_all(database, Join((groundings, summands), ids=(0, 1)), rule.span)
    return rows.astype(np.int64), atoms


def _closed_count(database: Database, rule: Rule, heads: Relation, atom: Atom, name: str) -> Longs:
    """For each grounding, how many values of `name` its filter keeps, listed or not."""
    (values,) = _matching(database, atom, [database.relation(atom).slots.index(name)])
    condition = dict(rule.filters).get(name)
    if condition is None or not len(heads.table):
        return np.full(len(heads.table), len(values))
    cases, case = _cases(heads, condition)
    return count_kept(database, condition, cases, name, values)[case]


def _counted(coefficient: Coefficient) -> set[str]:
    if isinstance(coefficient, Operation):
        return _counted(coefficient.left) | _counted(coefficient.right)
    return {coefficient.variable} if isinstance(coefficient, Cardinality) else set()


def _evaluate(coefficient: Coefficient, counts: Mapping[str, np.ndarray], live: Flags) -> Floats:
    """Its value in each grounding. Those that are not `live` can raise no error."""
    if isinstance(coefficient, Cardinality):
        return counts[coefficient.variable].astype(float)
    if not isinstance(coefficient, Operation):
        return np.full(len(live), float(coefficient))
    left, right = (_evaluate(side, counts, live) for side in (coefficient.left, coefficient.right))
    if coefficient.operator == "/" and (zeros := int((right[live] == 0).sum())):
        raise coefficient.span.error(
            f"this divides by zero in {zeros:,} of the rule's {live.sum():,} groundings",
            "a filter can leave a sum empty: divide by @Max[1, |X|]",
        )
    with np.errstate(all="ignore"):
        result = np.where(live, _OPERATIONS[coefficient.operator](left, right), 0.0)
    if not np.isfinite(result).all():
        raise coefficient.span.error("this coefficient is too large to compute")
    return result
