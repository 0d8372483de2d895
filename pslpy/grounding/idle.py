"""The likely reason why a rule has no groundings."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from pslpy.arrays import Ints
from pslpy.grounding.conditions import matches
from pslpy.grounding.database import Database
from pslpy.grounding.joins import whole_join, zero_satisfies
from pslpy.grounding.provenance import find_groundings
from pslpy.grounding.sums import has_sum
from pslpy.language.model import Atom, Constant, Rule, Term
from pslpy.spelling import constant_text, some

_EXAMPLES = 3


def why_idle(database: Database, index: int) -> str:
    rule = database.model.rules[index]
    if not any(database.atoms[term.atom.predicate].variables for term in rule.terms):
        predicates = (database.model.predicates[term.atom.predicate] for term in rule.terms)
        if empty := next((predicate for predicate in predicates if predicate.inferred), None):
            listed = database.dataset.listings[empty.key].targets is not None
            source = "its list" if listed else "its `where` query" if empty.where else "its domains"
            return f"{empty.name} has no targets: no unobserved atom comes from {source}"
        return "it is wholly observed: none of its predicates has targets"
    if mismatch := next(_mismatches(database, rule), None):
        return f"no substitution matches, because {mismatch}"
    if _has_match(database, index):
        return "wherever it matches, it is always satisfied or wholly observed"
    compared = " and pass its comparisons" * bool(rule.guards)
    return (
        "no substitution matches: its atoms share constants, but no rows fit together"
        f"{compared}; check the order of their arguments"
    )


def _mismatches(database: Database, rule: Rule) -> Iterator[str]:
    columns: dict[str, list[tuple[Atom, Ints]]] = {}
    for term in (term for term in rule.terms if term.binds):
        atom, arguments = term.atom, _usable(database, rule, term)
        name = database.model.predicates[atom.predicate].name
        if not arguments.shape[1]:
            listed = len(database.atoms[atom.predicate].table)
            yield f"every atom of {name} is 0" if listed else f"{name} is empty"
        for at, argument in enumerate(atom.arguments):
            if isinstance(argument, Constant):
                if not (kept := arguments[at] == database.slot(argument)).any():
                    yield (
                        f"{name} has no {constant_text(argument.text)} as argument {at + 1},"
                        f" only {_examples(database, arguments[at])}"
                    )
                arguments = arguments.compress(kept, axis=1)
        for argument, column in zip(atom.arguments, arguments, strict=True):
            if not isinstance(argument, Constant):
                columns.setdefault(argument.name, []).append((atom, np.unique(column)))
    for variable, uses in columns.items():
        for (one, left), (other, right) in combinations(uses, 2):
            if not np.isin(left, right).any():
                yield (
                    f"{one.span.text} and {other.span.text} share no constant for {variable}:"
                    f" {_examples(database, left)} against {_examples(database, right)}"
                )


def _usable(database: Database, rule: Rule, term: Term) -> Ints:
    return database.relation(term.atom, possible=zero_satisfies(rule, term)).table.arguments


def _examples(database: Database, column: Ints) -> str:
    distinct = np.unique(column)
    texts = database.store.decode(distinct[:_EXAMPLES])
    return some([constant_text(text) for text in texts], len(distinct))


def _has_match(database: Database, index: int) -> bool:
    if has_sum(database.model.rules[index]):
        return any(map(len, find_groundings(database, index)))
    join = replace(whole_join(database, index).join, optional=(), ids=(), any_below=())
    return any(found.size for found in matches(join, database.store, pinned=False))
