"""The fast way to fold a join's columns: rows with targets in the same places form one block."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from pslpy.arrays import Ints, Longs, compact
from pslpy.grounding.database import Database
from pslpy.grounding.faults import unlisted_error
from pslpy.grounding.folding import Folded, can_be_violated, fold, is_variable, of_columns
from pslpy.grounding.joins import SharedJoin, needs_unlisted
from pslpy.grounding.program import Block
from pslpy.grounding.shards import Matches, stacked

_MOST_OPEN_COLUMNS = 6  # beyond this, the ways to place the targets make too many small blocks
_IRREGULAR = 255


def fold_columns(database: Database, shared: SharedJoin, found: Matches) -> Iterator[Folded]:
    ids = found.ids
    open_columns = [at for at, key in enumerate(shared.predicates) if database.atoms[key].variables]
    layouts = _layouts(database, shared, found, open_columns)
    skipped = {member.rule: needs_unlisted(database, member, ids) for member in shared.members}
    for member in shared.members:
        if skipped[member.rule] is not None and not database.dataset.skip_unlisted:
            raise unlisted_error(database, member.rule)
    for layout in np.flatnonzero(np.bincount(layouts)).tolist():
        rows = np.flatnonzero(layouts == layout)
        columns = ids if len(rows) == found.size else [column.take(rows) for column in ids]
        if layout == _IRREGULAR:
            parts = _fold_irregular(database, shared, columns, rows)
        else:
            free = [column for bit, column in enumerate(open_columns) if layout >> bit & 1]
            parts = _fold_regular(database, shared, columns, rows, free)
        for part in parts:
            skip = skipped[part.block.rule]
            kept = None if skip is None else np.flatnonzero(~skip[part.rows])
            if kept is None or len(kept):
                yield part if kept is None else Folded(part.block.take(kept), part.rows[kept])


def _layouts(
    database: Database, shared: SharedJoin, found: Matches, open_columns: list[int]
) -> np.ndarray:
    """For each row, a bit for each open column that holds a target."""
    if len(open_columns) > _MOST_OPEN_COLUMNS:
        return np.full(found.size, _IRREGULAR, np.uint8)
    layouts = np.zeros(found.size, np.uint8)
    free = {column: is_variable(database, found.ids[column]) for column in open_columns}
    for bit, column in enumerate(open_columns):
        layouts += free[column].view(np.uint8) * np.uint8(1 << bit)
    for one, other in combinations(open_columns, 2):
        if shared.predicates[one] == shared.predicates[other]:
            layouts[(found.ids[one] == found.ids[other]) & free[one]] = _IRREGULAR
    return layouts


def _fold_regular(
    database: Database, shared: SharedJoin, columns: list[Ints], rows: Longs, free: list[int]
) -> Iterator[Folded]:
    known = {at: database.known.take(ids) for at, ids in enumerate(columns) if at not in free}
    tables: dict[tuple[int, ...], Ints] = {}
    for member in shared.members:
        coefficients = member.coefficients(len(columns))
        constants = np.full(len(rows), member.constant)
        for at, values in known.items():
            constants += coefficients[at] * values
        used = tuple(at for at in free if coefficients[at])
        if used not in tables:
            tables[used] = np.empty((len(rows), len(used)), np.int32)
            for place, at in enumerate(used):
                tables[used][:, place] = columns[at]
        factors = np.array([[coefficients[at] for at in used]], float)
        block = Block(member.rule, tables[used], factors, compact(constants), np.empty(0, np.int32))
        violable = can_be_violated(database.model.rules[member.rule], factors, constants)
        if violable.all():
            yield Folded(block, rows)
        elif len(kept := np.flatnonzero(violable)):
            yield Folded(block.take(kept), rows.take(kept))


def _fold_irregular(
    database: Database, shared: SharedJoin, columns: list[Ints], rows: Longs
) -> Iterator[Folded]:
    for member in shared.members:
        coefficients = member.coefficients(len(columns))
        groundings = of_columns(stacked([], len(rows)), member.constant, columns, coefficients)
        for block, places in fold(database, member.rule, groundings):
            yield Folded(block, rows[places])
