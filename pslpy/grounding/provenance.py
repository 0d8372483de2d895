"""Finds a rule's groundings again, with their substitutions, when somebody asks about them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np

from pslpy.arrays import Flags
from pslpy.data.keys import find_rows
from pslpy.grounding.conditions import matches
from pslpy.grounding.database import Database
from pslpy.grounding.folding import Groundings, of_columns
from pslpy.grounding.joins import needs_unlisted, whole_join
from pslpy.grounding.shards import stacked
from pslpy.grounding.sums import has_sum, sum_groundings
from pslpy.grounding.tables import Relation, Table, projected


def find_groundings(
    database: Database, index: int, within: Sequence[Relation] = ()
) -> Iterator[Groundings]:
    """The groundings whose substitution matches each of `within`, a shard at a time.

    They include all that can be violated, and some that cannot: `fold` tells them apart.
    """
    rule = database.model.rules[index]
    if rule.repeats is not None:
        return
    if has_sum(rule):
        yield from sum_groundings(database, rule, within)
        return
    shared = whole_join(database, index, within)
    (member,) = shared.members
    coefficients = [cast(float, term.coefficient) for _, term in member.terms]
    for found in matches(shared.join, database.store, pinned=bool(within)):
        substitution, ids = stacked(found.substitution, found.size), found.ids
        if (skipped := needs_unlisted(database, member, ids)) is not None:
            substitution = np.compress(~skipped, substitution, axis=1)
            ids = [column[~skipped] for column in ids]
        columns = [ids[column] for column, _ in member.terms]
        yield of_columns(substitution, member.constant, columns, coefficients)


def groundings_on(
    database: Database, index: int, atoms: Mapping[str, Table]
) -> Iterator[tuple[Groundings, Flags]]:
    """Groundings, and which of them hold any of `atoms` and have not been given before."""
    rule = database.model.rules[index]
    ids = np.concatenate([table.ids for table in atoms.values()])
    done: list[Relation] = []
    for atom in (term.atom for term in rule.terms if term.atom.predicate in atoms):
        pin = projected(
            atoms[atom.predicate].arguments, database.relation(atom).slots, rule.variables
        )
        if not len(pin.table):
            continue
        for groundings in find_groundings(database, index, [pin] if pin.slots else []):
            wanted = np.zeros(len(groundings), bool)
            wanted[groundings.rows[np.isin(groundings.atoms, ids)]] = True
            for table, slots in done:
                columns = [rule.variables.index(str(slot)) for slot in slots]
                wanted &= find_rows(table.arguments, groundings.substitution[columns]) < 0
            yield groundings, wanted
        done.append(pin)
