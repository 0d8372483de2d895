"""The index of a pandas frame, also in Arrow and Parquet: arguments, or just labels of rows."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from pslpy.data.staging import is_number
from pslpy.data.tables import VALUE_HEADINGS, Column, Shape

_UNNAMED = re.compile(r"__index_level_\d+__")


class Headed(NamedTuple):
    heading: str
    column: Column


def with_index(index: Sequence[Headed], columns: Sequence[Headed], shape: Shape) -> list[Headed]:
    """The columns, after the index if that holds arguments. An unnamed level has no heading."""
    return [*index, *columns] if _holds_arguments(index, columns, shape) else list(columns)


def _holds_arguments(index: Sequence[Headed], columns: Sequence[Headed], shape: Shape) -> bool:
    arity = shape.predicate.arity
    headings = [heading.strip().lower() for heading, _ in columns]
    if sum(heading in shape.declared for heading in headings) >= arity:
        return False
    if any(heading.strip().lower() in shape.declared for heading, _ in index):
        return True
    if not index or len(index) + len(columns) > arity + 1:
        return False
    if VALUE_HEADINGS.intersection(headings) and len(columns) == arity == 1:
        return True
    if len(index) == 1 and not index[0].heading and is_number(index[0].column):
        return False  # row numbers
    if len(columns) < arity or VALUE_HEADINGS.intersection(headings):
        return True
    last = columns[-1].column
    return is_number(last) or last.type.startswith(("BOOLEAN", "DECIMAL"))


def saved_index(
    columns: Sequence[Headed], metadata: bytes | None
) -> tuple[list[Headed], list[Headed]]:
    """The index and the columns of a saved frame. pandas puts the index last, and says so."""
    by_name, index = dict(columns), []
    try:
        levels = json.loads(metadata or "{}").get("index_columns", [])
        for level in levels:
            if isinstance(level, dict):  # a range, which is not stored
                numbers = f"{level['start']:d} + {level['step']:d} * (row_number() OVER () - 1)"
                index.append(Headed(str(level["name"] or ""), Column(f"({numbers})", "BIGINT")))
            elif level in by_name:
                index.append(Headed("" if _UNNAMED.fullmatch(level) else level, by_name[level]))
    except (ValueError, TypeError, KeyError, AttributeError):
        levels, index = [], []  # not what pandas writes
    rest = [c for c in columns if c.heading not in levels and not _UNNAMED.fullmatch(c.heading)]
    return index, rest
