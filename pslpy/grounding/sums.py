"""Grounds a rule with sums: one join finds its groundings, and others the terms of each sum."""

from collections.abc import Iterator, Sequence
from math import ceil, inf

import numpy as np

from pslpy.arrays import Ints, Longs
from pslpy.data.keys import distinct_rows, group_rows, ranges, runs
from pslpy.grounding.coefficients import counted_variables, evaluate
from pslpy.grounding.conditions import TooMany, matches, satisfying
from pslpy.grounding.counting import count_kept
from pslpy.grounding.database import Database
from pslpy.grounding.folding import Groundings, is_variable
from pslpy.grounding.shards import Matches, stacked
from pslpy.grounding.sql import Join
from pslpy.grounding.tables import Relation, Table, numbered
from pslpy.language.model import (
    And,
    Atom,
    Condition,
    Rule,
    atoms_in,
    leaves,
)

_BATCH = 250_000  # summands; each takes about 100 bytes while it is folded
_MOST_BATCHES = 100  # for a table, which each of them reads
_LEEWAY = 2


def has_sum(rule: Rule) -> bool:
    return any(term.atom.summed for term in rule.terms)


def heads_join(database: Database, rule: Rule, within: Sequence[Relation] = ()) -> Join:
    """Finds the groundings: their substitutions, and the ids of the atoms that are not summed."""
    _check_filters(database, rule)
    ranks, checks = database.checks(rule.guards)
    plain = [database.relation(term.atom) for term in rule.terms if not term.atom.summed]
    sums = [_without_summed(database, term.atom) for term in rule.terms if term.atom.summed]
    return Join(
        (*plain, *sums, *ranks, *within),
        checks=checks,
        variables=rule.variables,
        ids=tuple(range(len(plain))),
    )


def sum_groundings(
    database: Database, rule: Rule, within: Sequence[Relation] = (), *, totals: bool = False
) -> Iterator[Groundings]:
    """With `totals`, observed summands go into the constants, and are not listed as entries."""
    pinned = bool(within)
    for found in matches(heads_join(database, rule, within), database.store, pinned=pinned):
        yield from (batch for batch, _ in batches(database, rule, found, totals, pinned))


def batches(
    database: Database, rule: Rule, found: Matches, totals: bool = True, pinned: bool = False
) -> Iterator[tuple[Groundings, float]]:
    """Matches of `heads_join` with their summands, a bounded number at once, and their share."""
    heads = stacked(found.substitution + found.ids, found.size)
    summed = [term.atom for term in rule.terms if term.atom.summed]
    sizes = [len(database.relation(atom).table) for atom in summed]
    wanted = max(_BATCH, max(sizes) / _MOST_BATCHES)
    # A sum that has all of the rule's variables shares out its table. Others can be any size.
    each = sum(
        size / max(1, len(_without_summed(database, atom).table))
        for atom, size in zip(summed, sizes, strict=True)
        if set(atom.variables) >= set(rule.variables)
    )
    start, step = 0, (longest := ceil(wanted / max(each, 1)))
    while start < found.size:
        own = heads[:, start : start + step]
        size = own.shape[1]
        most = _LEEWAY * wanted if size > 1 else inf
        try:
            batch = _with_summands(database, rule, own, totals, pinned, most)
        except TooMany as too_many:
            step = max(1, int(size / (_LEEWAY * too_many.excess)))
            continue
        yield batch, found.share * size / found.size
        start += size
        if len(batch.rows) < wanted / 2:
            step = min(2 * step, longest)


def _with_summands(
    database: Database, rule: Rule, columns: Ints, totals: bool, pinned: bool, most: float
) -> Groundings:
    """Raises TooMany if a sum has more than `most` summands in all these groundings."""
    plain = [term for term in rule.terms if not term.atom.summed]
    sums = [term for term in rule.terms if term.atom.summed]
    substitution, plain_ids = np.split(columns, [len(rule.variables)])
    heads = Relation(numbered(substitution), rule.variables)
    size = len(heads.table)

    entries = [(np.arange(size), ids) for ids in plain_ids]
    counted = counted_variables(rule)
    counts = {}
    has_atoms = np.full(size, bool(plain))
    observed: list[np.ndarray] = [np.zeros(size) for _ in plain]
    for term in sums:
        # Groundings that differ only in variables which this sum does not use share its summands.
        filters = And(tuple(part for name, part in rule.filters if name in term.atom.summed))
        cases, case = _cases(heads, And((term.atom, filters)))
        base = Join((cases, database.relation(term.atom)), variables=term.atom.summed, ids=(0, 1))
        # Fewer groundings would not shorten a sum that they all share.
        own_most = most if len(cases.table) > 1 else inf
        *values, owners, ids = satisfying(
            database, filters, base, rule.span, pinned=pinned, most=own_most
        )
        listed = is_variable(database, ids) | (not totals)
        known = database.known[ids] * ~listed
        observed.append(np.bincount(owners, known, len(cases.table))[case])
        entries.append(_spread(case, owners[listed], ids[listed], most))
        if database.atoms[term.atom.predicate].open:
            has_atoms |= np.bincount(owners, minlength=len(cases.table))[case] > 0
            for name, column in zip(term.atom.summed, values, strict=True):
                if name in counted:
                    distinct = distinct_rows(np.stack([owners, column]))[0]
                    counts[name] = np.bincount(distinct, minlength=len(cases.table))[case]
        elif rule.hard or counted:
            sizes = {
                n: _closed_count(database, rule, heads, term.atom, n) for n in term.atom.summed
            }
            any_left = np.all([count > 0 for count in sizes.values()], axis=0)
            has_atoms |= any_left
            counts |= {name: count * any_left for name, count in sizes.items()}

    # With every summand filtered away and no other atom, there is nothing to hold the rule to.
    factors = [evaluate(term.coefficient, counts, has_atoms) for term in plain + sums]
    constants = evaluate(rule.constant, counts, has_atoms) * has_atoms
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
        for atom in atoms_in(condition):
            if database.atoms[atom.predicate].open:
                name = database.model.predicates[atom.predicate].name
                raise atom.span.error(
                    f"a filter cannot use {name}, whose atoms are inferred",
                    "filter on a predicate that has only observations",
                )


def _matching(database: Database, atom: Atom, positions: list[int]) -> Table:
    """The distinct values at `positions` among the listed atoms that have `atom`'s constants."""
    table, slots = database.relation(atom)
    fixed = tuple((at, slot) for at, slot in enumerate(slots) if isinstance(slot, int))
    return table.distinct(tuple(positions), fixed)


def _without_summed(database: Database, atom: Atom) -> Relation:
    slots = database.relation(atom).slots
    kept = [
        at for at, slot in enumerate(slots) if isinstance(slot, str) and slot not in atom.summed
    ]
    return Relation(_matching(database, atom, kept), tuple(slots[at] for at in kept))


def _cases(heads: Relation, condition: Condition) -> tuple[Relation, Longs]:
    """The distinct values of the variables that `condition` uses, and each grounding's row."""
    mentioned = {variable for leaf in leaves(condition) for variable in leaf.variables}
    used = [at for at, variable in enumerate(heads.slots) if variable in mentioned]
    if len(used) == len(heads.slots):
        return heads, np.arange(len(heads.table))
    distinct, case = group_rows(heads.table.arguments[used])
    return Relation(numbered(distinct), tuple(heads.slots[at] for at in used)), case


def _spread(case: Longs, owners: Ints, ids: Ints, most: float) -> tuple[Longs, Ints]:
    """The summands `ids` of the cases `owners`, as (grounding, id) for each grounding's case."""
    if np.array_equal(case, np.arange(len(case))):
        return owners.astype(np.int64), ids
    order, starts, counts = runs(owners.astype(np.int64), case)
    if counts.sum() > most:
        raise TooMany(counts.sum() / most)
    return np.repeat(np.arange(len(case)), counts), ids[order][ranges(starts, counts)]


def _closed_count(database: Database, rule: Rule, heads: Relation, atom: Atom, name: str) -> Longs:
    """For each grounding, how many values of `name` its filter keeps, listed or not."""
    (values,) = _matching(database, atom, [database.relation(atom).slots.index(name)]).arguments
    condition = dict(rule.filters).get(name)
    if condition is None or not len(heads.table):
        return np.full(len(heads.table), len(values))
    cases, case = _cases(heads, condition)
    return count_kept(database, condition, cases, name, values)[case]
