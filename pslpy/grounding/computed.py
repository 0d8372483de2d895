"""Finds the atoms of computed predicates that the model can need, and has them computed.

A computed atom binds nothing. Once its values are listed, it is ground like any observation.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pslpy.arrays import Ints
from pslpy.data.dataset import Dataset
from pslpy.data.functions import Function
from pslpy.data.keys import distinct_rows
from pslpy.errors import PSLError, raise_any
from pslpy.grounding.coefficients import coefficients_of
from pslpy.grounding.conditions import Conjunction, alternatives, fetch_all, split_conjunction
from pslpy.grounding.database import Database, Listed
from pslpy.grounding.joins import zero_satisfies
from pslpy.grounding.sql import Join
from pslpy.grounding.tables import Relation, numbered, projected
from pslpy.language.conditions import variables_in
from pslpy.language.model import (
    Atom,
    CheckedModel,
    Comparison,
    Not,
    Rule,
    Term,
    leaves,
)


def bound_for(model: CheckedModel, dataset: Dataset, computed: Collection[str]) -> CheckedModel:
    """The model in which an open atom binds the variables that only a computed atom held."""
    faults = []
    for key in computed:
        listing, name = dataset.listings[key], model.predicates[key].name
        if rows := listing.observations or listing.targets:
            cause = f"{name} is computed by a function, so it cannot also have data"
            faults.append(PSLError(cause, place=rows.place(0), fix="remove one or the other"))
    is_open = {
        key
        for key, predicate in model.predicates.items()
        if predicate.inferred or predicate.force_open or dataset.listings[key].targets is not None
    }
    rules = []
    for rule in model.rules if computed else ():
        try:
            rules.append(_rebound(rule, computed, is_open))
        except PSLError as fault:
            faults.append(fault)
    raise_any(faults)
    return replace(model, rules=tuple(rules)) if computed else model


def _rebound(rule: Rule, computed: Collection[str], is_open: Collection[str]) -> Rule:
    def bound_by(terms: Iterable[Term]) -> set[str]:
        binding = (t.atom for t in terms if t.binds and t.atom.predicate not in computed)
        return {name for atom in binding for name in atom.variables}

    bound = bound_by(rule.terms)
    terms = tuple(
        replace(term, binds=True)
        if term.atom.predicate in is_open and not bound.issuperset(term.atom.variables)
        else term
        for term in rule.terms
    )
    for term in terms:
        if term.atom.predicate in computed:
            _require_bound(term.atom, bound_by(terms))
    return replace(rule, terms=terms)


def _require_bound(atom: Atom, bound: Collection[str]) -> None:
    for variable in variables_in(atom):
        if variable.name not in bound:
            raise variable.span.error(
                f"nothing binds {variable.name}: this atom is computed, so it has no list of"
                " constants to range over",
                "sum over a predicate that has data"
                if variable.summed
                else f"add an atom that lists the values of {variable.name} to compute it for",
            )


class Computer:
    """Gathers the computed atoms that one database needs."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self._functions = functions
        self._needed: dict[str, list[Ints]] = {}

    def listed(self, database: Database) -> dict[str, Listed]:
        """All the atoms that were needed so far."""
        listed = {}
        for key, pieces in self._needed.items():
            arguments = distinct_rows(np.concatenate(pieces, axis=1))
            values = self._functions[key].values(database.store, arguments)
            listed[key] = Listed(arguments, values, np.zeros(len(values), bool))
        return listed

    def add_rule(self, database: Database, rule: Rule) -> None:
        own = [term for term in rule.terms if term.atom.predicate in self._functions]
        binders = [
            database.relation(term.atom, possible=zero_satisfies(rule, term))
            for term in rule.terms
            if term.binds and term not in own
        ]
        # Where a body's atom is 0, the rule holds whatever the later functions would say.
        for term in sorted(own, key=lambda term: not term.binds):
            above_zero = self._add(database, term.atom, binders, (), rule.guards, not rule.logical)
            binders += [above_zero] * (rule.logical and term.binds)
        for name, condition in rule.filters:
            if any(map(self.computes, leaves(condition))):
                summands = _summand_binders(database, rule, name, self._functions)
                for conjunction in alternatives(condition):
                    self.add_conjunction(database, (*conjunction, *rule.guards), summands)

    def add_conjunction(
        self, database: Database, conjunction: Conjunction, binders: Sequence[Relation]
    ) -> None:
        """For one alternative of a condition, within the substitutions that `binders` allow."""
        plain = tuple(part for part in conjunction if not self.computes(part))
        present, absent, comparisons = split_conjunction(database, plain)
        present += binders
        own = [part for part in conjunction if not isinstance(part, Comparison)]
        own = [part for part in own if self.computes(part)]
        bound = {name for relation in present for name in relation.variables}
        atoms = [part.atom if isinstance(part, Not) else part for part in own]
        for atom in atoms:
            _require_bound(atom, bound)
        for part, atom in zip(own, atoms, strict=True):
            above_zero = self._add(database, atom, present, absent, comparisons)
            (absent if isinstance(part, Not) else present).append(above_zero)

    def computes(self, part: Atom | Not | Comparison) -> bool:
        atom = part.atom if isinstance(part, Not) else part
        return isinstance(atom, Atom) and atom.predicate in self._functions

    def _add(
        self,
        database: Database,
        atom: Atom,
        present: Sequence[Relation],
        absent: Sequence[Relation],
        comparisons: tuple[Comparison, ...],
        list_zeros: bool = False,
    ) -> Relation:
        """Compute `atom` wherever the rest holds, and return where it is above 0.

        Only an arithmetic rule tells a listed 0 from an absent atom, and most pairs are 0.
        """
        ranks, checks = database.checks(comparisons)
        names, slots = atom.variables, database.relation(atom).slots
        found = np.empty((0, 1), np.int32)
        if present:
            join = Join((*present, *ranks), forbidden=tuple(absent), checks=checks, variables=names)
            found = distinct_rows(fetch_all(database, join, atom.span))
        arguments = np.empty((len(slots), found.shape[1]), np.int32)
        for column, slot in zip(arguments, slots, strict=True):
            column[:] = found[names.index(slot)] if isinstance(slot, str) else slot
        values = self._functions[atom.predicate].values(database.store, arguments)
        above_zero = arguments.compress(values > 0, axis=1)
        self._needed.setdefault(atom.predicate, []).append(arguments if list_zeros else above_zero)
        return Relation(numbered(above_zero), slots)


def _summand_binders(
    database: Database, rule: Rule, name: str, computed: Collection[str]
) -> list[Relation]:
    """What binds the rule's ordinary variables and the summation variable `name`."""
    binders = []
    for atom in (term.atom for term in rule.terms if term.atom.predicate not in computed):
        table, slots = database.relation(atom)
        apart = name in atom.summed and counts_unlisted(database, rule, atom)
        groups = [rule.variables, (name,)] if apart else [(*rule.variables, name)]
        binders += [projected(table.arguments, slots, names) for names in groups]
    # An atom with none of these variables binds nothing.
    return [binder for binder in binders if binder.slots]


def counts_unlisted(database: Database, rule: Rule, atom: Atom) -> bool:
    """Whether a sum's groundings can depend on constants that none of their own atoms has."""
    counts = not all(isinstance(coefficient, float) for coefficient in coefficients_of(rule))
    return bool(atom.summed) and not database.atoms[atom.predicate].open and (rule.hard or counts)
