"""A join as plain data, and the SQL for it. Constants are codes, so no user's text gets here."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pslpy.arrays import Ints
from pslpy.grounding.tables import Relation, Slot, Table

ABSENT = -1
OPERATORS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


class Check(NamedTuple):
    operator: str
    left: Slot
    right: Slot


@dataclass(frozen=True)
class Join:
    """The substitutions that match every required relation, and what to return for each."""

    required: tuple[Relation, ...]
    optional: tuple[Relation, ...] = ()  # their id is ABSENT where they have no row
    forbidden: tuple[Relation, ...] = ()
    checks: tuple[Check, ...] = ()
    variables: tuple[Slot, ...] = ()  # returned first
    ids: tuple[int, ...] = ()  # returned next: those of these relations
    # Keep a row only if one of these relations gives an id below `bound`.
    any_below: tuple[int, ...] = ()
    bound: int = 0

    @property
    def relations(self) -> tuple[Relation, ...]:
        return self.required + self.optional + self.forbidden


def unified(join: Join) -> Join:
    """The same join with `A == B` as one variable, so that the planner sees the link."""
    for check in join.checks:
        old, new = sorted(check[1:], key=lambda slot: isinstance(slot, int))
        if check.operator == "==" and isinstance(old, str) and old != new:
            return unified(_substituted(join, {old: new}))
    return join


def _substituted(join: Join, names: dict[Slot, Slot]) -> Join:
    def slots(old: Sequence[Slot]) -> tuple[Slot, ...]:
        return tuple(names.get(slot, slot) for slot in old)

    def relations(old: Sequence[Relation]) -> tuple[Relation, ...]:
        return tuple(Relation(relation.table, slots(relation.slots)) for relation in old)

    return replace(
        join,
        required=relations(join.required),
        optional=relations(join.optional),
        forbidden=relations(join.forbidden),
        checks=tuple(Check(check.operator, *slots(check[1:])) for check in join.checks),
        variables=slots(join.variables),
    )


def table_name(position: int) -> str:
    return f"t{position}"


def table_columns(table: Table) -> dict[str, Ints]:
    return {"id": table.ids, **{f"a{at}": column for at, column in enumerate(table.arguments)}}


def join_sql(join: Join, order: Sequence[int], limit: int) -> str:
    """A query over tables t0, t1, ... with columns a0, a1, ... and id, joined in `order`."""
    import sqlalchemy as sa  # a third of the start-up, which small joins do without
    from sqlalchemy.dialects.postgresql.base import PGDialect

    bound: dict[str, Any] = {}

    def value(slot: Slot) -> Any:
        return bound[slot] if isinstance(slot, str) else _number(slot)

    source: Any = None
    ids: dict[int, Any] = {}
    where = []
    for position in (*order, *range(len(order), len(join.relations))):
        slots = join.relations[position].slots
        columns: list[Any] = [sa.column(f"a{at}") for at in range(len(slots))]
        table = sa.table(table_name(position), sa.column("id"), *columns)
        matches = []
        for slot, column in zip(slots, columns, strict=True):
            if isinstance(slot, str) and slot not in bound:
                bound[slot] = column
            else:
                matches.append(column == value(slot))
        outer = position >= len(order)
        ids[position] = sa.func.coalesce(table.c.id, _number(ABSENT)) if outer else table.c.id
        if source is None:
            source, where = table, matches
        else:
            source = source.join(table, sa.and_(sa.true(), *matches), isouter=outer)
        if position >= len(join.required) + len(join.optional):
            where.append(table.c.id.is_(None))

    where += [OPERATORS[name](value(left), value(right)) for name, left, right in join.checks]
    if join.any_below:
        where.append(sa.func.least(*(ids[at] for at in join.any_below)) < _number(join.bound))
    outputs = [value(name) for name in join.variables] + [ids[at] for at in join.ids]
    labelled = [output.label(f"c{at}") for at, output in enumerate(outputs or [_number(0)])]
    query = sa.select(*labelled).select_from(source).where(*where).limit(_number(limit))
    return str(query.compile(dialect=PGDialect()))


def _number(number: int) -> Any:
    from sqlalchemy import literal_column

    return literal_column(f"({int(number)})")
