"""Finds a rule's groundings again, with their substitutions, when somebody asks about them."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from pslpy.grounding.database import Database
from pslpy.grounding.folding import Groundings, of_columns
from pslpy.grounding.joins import needs_unlisted, whole_join
from pslpy.grounding.shards import shards_of, stacked
from pslpy.grounding.sums import ground_sum, has_sum
from pslpy.grounding.tables import Relation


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
        yield ground_sum(database, rule, within)
        return
    shared = whole_join(database, index, within)
    (member,) = shared.members
    coefficients = [cast(float, term.coefficient) for _, term in member.terms]
    for shard in shards_of(shared.join):
        for found in shard.run(database.store):
            substitution, ids = stacked(found.substitution, found.size), found.ids
            if (skipped := needs_unlisted(database, member, ids)) is not None:
                substitution = np.compress(~skipped, substitution, axis=1)
                ids = [column[~skipped] for column in ids]
            columns = [ids[column] for column, _ in member.terms]
            yield of_columns(substitution, member.constant, columns, coefficients)
