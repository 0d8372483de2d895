"""The join behind a rule that has no sum, shared by rules that differ only in their signs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from pslpy.arrays import Flags, Ints
from pslpy.grounding.database import Database
from pslpy.grounding.planner import plan_join
from pslpy.grounding.sql import ABSENT, Check, Join, unified
from pslpy.grounding.tables import UNIT, Relation, Slot
from pslpy.language.model import Rule, Term

Pattern = tuple[str, tuple[Slot, ...]]  # an atom, with variables numbered by their first use

_CANCELLED = 1e-15


class Member(NamedTuple):
    """How one rule reads the columns of a join."""

    rule: int
    constant: float
    terms: tuple[tuple[int, Term], ...]  # (column of ids, term); atoms that must be 1 are folded
    variables: tuple[int, ...]  # the columns of the substitution that it asked for

    def coefficients(self, columns: int) -> list[float]:
        totals = [0.0] * columns
        for column, term in self.terms:
            totals[column] += cast(float, term.coefficient)
        return [total if abs(total) > _CANCELLED else 0.0 for total in totals]


@dataclass(frozen=True)
class SharedJoin:
    join: Join
    predicates: tuple[str, ...]  # of each column of ids
    members: tuple[Member, ...]


def share_joins(database: Database, indices: Iterable[int]) -> list[SharedJoin]:
    """Joins for these rules, which return only what their potentials need."""
    families: dict[object, list[int]] = {}
    for index in indices:
        rule = database.model.rules[index]
        atoms = frozenset(_pattern(database, rule, term) for term in rule.terms)
        guards = frozenset(_renamed(rule, database.checks(rule.guards))[1])
        families.setdefault((atoms, guards, rule.hard), []).append(index)
    joins = []
    for family in families.values():
        own = [_shared_join(database, [index], whole=False) for index in family]
        if len(family) > 1 and _can_share(database, family):
            # What the rules have in common may be a cross product that each of them avoids.
            shared = _shared_join(database, family, whole=False)
            own = [shared] if _cost(shared) <= sum(map(_cost, own)) else own
        joins += own
    return joins


def whole_join(database: Database, index: int, within: Sequence[Relation] = ()) -> SharedJoin:
    """One rule's join with every variable and atom, for the substitutions that match `within`."""
    return _shared_join(database, [index], whole=True, within=within)


def needs_unlisted(database: Database, member: Member, ids: list[Ints]) -> Flags | None:
    """The groundings that need an open atom which is not listed; None if there are none."""
    missing = [
        ids[column] == ABSENT
        for column, term in member.terms
        if not term.binds and database.atoms[term.atom.predicate].open
    ]
    if not any(column.any() for column in missing):
        return None
    needed = np.logical_or.reduce(missing)
    for column, term in member.terms:
        observed = ids[column] >= database.variable_count
        makes_clause_true = 0 if term.coefficient == 1 else 1
        needed &= ~(observed & (database.known[ids[column]] == makes_clause_true))
        if term.binds:
            needed &= ids[column] != ABSENT
    return needed if needed.any() else None


def _name(rule: Rule, slot: Slot) -> Slot:
    if isinstance(slot, int):
        return slot
    prefix, _, name = slot.rpartition(" ")
    return f"{prefix} v{rule.variables.index(name)}" if name in rule.variables else slot


def _pattern(database: Database, rule: Rule, term: Term) -> Pattern:
    return term.atom.predicate, tuple(_name(rule, database.slot(a)) for a in term.atom.arguments)


def _renamed(
    rule: Rule, parts: tuple[Sequence[Relation], Sequence[Check]]
) -> tuple[list[Relation], list[Check]]:
    relations, checks = parts
    return (
        [Relation(table, tuple(_name(rule, s) for s in slots)) for table, slots in relations],
        [Check(name, _name(rule, left), _name(rule, right)) for name, left, right in checks],
    )


def _common(database: Database, rules: list[Rule], *, in_body: bool = False) -> set[Pattern]:
    """The atoms that bind in all of `rules`; with `in_body`, as literals that a 0 makes true."""
    return set.intersection(
        *(
            {
                _pattern(database, rule, term)
                for term in rule.terms
                if term.binds and (zero_satisfies(rule, term) or not in_body)
            }
            for rule in rules
        )
    )


def zero_satisfies(rule: Rule, term: Term) -> bool:
    """Whether the rule holds wherever this atom is 0, as it does for a plain atom of a body."""
    return rule.logical and term.coefficient == 1


def _cost(shared: SharedJoin) -> float:
    return plan_join(unified(shared.join).required).cost


def _can_share(database: Database, family: list[int]) -> bool:
    """An atom that binds in only some rules is looked up, which is safe if absence reads as 0."""
    rules = [database.model.rules[index] for index in family]
    common = _common(database, rules)
    bound = {slot for _, slots in common for slot in slots if isinstance(slot, str)}
    return len(bound) == len(rules[0].variables) and all(
        zero_satisfies(rule, term) or _pattern(database, rule, term) in common
        for rule in rules
        for term in rule.terms
        if term.binds
    )


def _shared_join(
    database: Database, indices: list[int], *, whole: bool, within: Sequence[Relation] = ()
) -> SharedJoin:
    rules = [database.model.rules[index] for index in indices]
    first, atoms = rules[0], database.atoms
    required, in_body = _common(database, rules), _common(database, rules, in_body=True)
    written = dict.fromkeys(_pattern(database, first, term) for term in first.terms)
    patterns = sorted(written, key=lambda pattern: pattern not in required)
    relations = [
        Relation(atoms[key].possible if (key, slots) in in_body else atoms[key].table, slots)
        for key, slots in patterns
    ]
    ranks, checks = database.checks(first.guards)
    extra, renamed_checks = _renamed(first, ([*ranks, *within], checks))
    if not required and not extra:
        extra = [UNIT]
    # An atom that is also in a head must be seen, since at 1 it excuses an unlisted atom.
    in_head = {_pattern(database, r, t) for r in rules for t in r.terms if not t.binds}
    always_one = {p for p in in_body - in_head if atoms[p[0]].all_true}
    returned = [p for p in patterns if whole or p not in always_one]
    positions = tuple(len(extra) + patterns.index(pattern) for pattern in returned)

    asked = [[str(_name(r, name)) for name in (r.variables if whole else r.per)] for r in rules]
    variables = tuple(dict.fromkeys(name for names in asked for name in names))
    members = []
    for index, rule, names in zip(indices, rules, asked, strict=True):
        terms = [(_pattern(database, rule, term), term) for term in rule.terms]
        ones = sum(cast(float, term.coefficient) for p, term in terms if p not in returned)
        read = tuple((returned.index(p), term) for p, term in terms if p in returned)
        wanted = tuple(map(variables.index, names))
        members.append(Member(index, cast(float, rule.constant) + ones, read, wanted))

    # Only a hard rule cares about groundings that are wholly observed.
    free = [at for at, (key, _) in zip(positions, returned, strict=True) if atoms[key].open]
    always_free = any(atoms[key].open and not atoms[key].observed for key, _ in returned)
    join = Join(
        required=(*extra, *relations[: len(required)]),
        optional=tuple(relations[len(required) :]),
        checks=tuple(renamed_checks),
        variables=variables,
        ids=positions,
        any_below=() if first.hard or always_free else tuple(free),
        bound=database.variable_count,
    )
    return SharedJoin(join, tuple(key for key, _ in returned), tuple(members))
