"""Fetches the rows of joins, and solves filters and `where` clauses as unions of joins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import inf, prod

import numpy as np

from pslpy.arrays import Ints
from pslpy.data.keys import distinct_rows
from pslpy.data.store import Store
from pslpy.grounding.database import Database
from pslpy.grounding.limits import Allowance
from pslpy.grounding.lookups import look_up
from pslpy.grounding.shards import Matches, run_join, stacked
from pslpy.grounding.sql import Join, unified
from pslpy.grounding.tables import Relation, Table
from pslpy.language.model import And, Atom, Comparison, Condition, Not, Or, leaves
from pslpy.language.source import Span

Conjunction = tuple[Atom | Not | Comparison, ...]

_MOST_ALTERNATIVES = 256
_BYTES_A_CELL = 40  # at the peak of sorting and folding what a query returned


class TooMany(Exception):
    """A join has more rows than its caller wants at once."""

    def __init__(self, excess: float) -> None:
        self.excess = excess  # about how many times too many


def matches(join: Join, store: Store, *, pinned: bool = True) -> Iterator[Matches]:
    """The matches of a join, by look-ups if it is `pinned` to few enough rows, else by shards."""
    if pinned and (columns := look_up(unified(join))):
        yield Matches.of(join, columns)
    else:
        yield from run_join(join, store)


def fetch_all(
    database: Database, join: Join, span: Span, *, pinned: bool = False, most: float = inf
) -> Ints:
    """The whole result of a join: a row for each of its variables, then each of its ids."""
    width = len(join.variables) + len(join.ids)
    pieces, allowance = [np.empty((width, 0), np.int32)], Allowance(database.store.resources)
    size, share = 0, 0.0
    for found in matches(join, database.store, pinned=pinned):
        size, share = size + found.size, share + found.share
        if size > most:
            raise TooMany(size / min(share, 1.0) / most)
        allowance.spend(span, _BYTES_A_CELL * width * found.size, found.size, found.share)
        pieces.append(stacked(found.substitution + found.ids, found.size))
    return np.concatenate(pieces, axis=1)


def satisfying(
    database: Database,
    condition: Condition,
    base: Join,
    span: Span,
    domains: Mapping[str, Table] = {},
    *,
    pinned: bool = False,
    most: float = inf,
) -> Ints:
    """The rows of `base` where `condition` holds. Unbound variables range over `domains`."""
    found = []
    for conjunction in alternatives(condition):
        present, absent, comparisons = split_conjunction(database, conjunction)
        ranks, checks = database.checks(comparisons)
        required = [*base.required, *present]
        bound = {name for relation in required for name in relation.variables}
        required += [Relation(domains[name], (name,)) for name in domains if name not in bound]
        join = replace(base, required=(*required, *ranks), forbidden=tuple(absent), checks=checks)
        found.append(fetch_all(database, join, span, pinned=pinned, most=most))
    return found[0] if len(found) == 1 else distinct_rows(np.concatenate(found, axis=1))


def split_conjunction(
    database: Database, parts: Conjunction
) -> tuple[list[Relation], list[Relation], tuple[Comparison, ...]]:
    """The atoms that must be above 0, those that must not be, and the comparisons."""
    present = [database.relation(a, possible=True) for a in parts if isinstance(a, Atom)]
    absent = [database.relation(a.atom, possible=True) for a in parts if isinstance(a, Not)]
    return present, absent, tuple(part for part in parts if isinstance(part, Comparison))


def alternatives(condition: Condition) -> Sequence[Conjunction]:
    """The disjunctive normal form."""
    if _count_alternatives(condition) > _MOST_ALTERNATIVES:
        raise next(leaves(condition)).span.error(
            f"this condition has more than {_MOST_ALTERNATIVES} alternatives once multiplied out",
            "list the cases in a predicate of their own",
        )
    if isinstance(condition, Or):
        return [conjunction for part in condition.parts for conjunction in alternatives(part)]
    if isinstance(condition, And):
        return [sum(choice, ()) for choice in product(*map(alternatives, condition.parts))]
    return [(condition,)]


def _count_alternatives(condition: Condition) -> int:
    if not isinstance(condition, And | Or):
        return 1
    counts = map(_count_alternatives, condition.parts)
    return sum(counts) if isinstance(condition, Or) else prod(counts)
