"""What every source of data comes down to: named tables that DuckDB can scan."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from pslpy.arrays import Floats, Ints
from pslpy.data.store import Store
from pslpy.errors import PSLError
from pslpy.language.model import Predicate
from pslpy.spelling import counted

Partition = Literal["observations", "targets", "truth"]
PARTITIONS: tuple[Partition, ...] = ("observations", "targets", "truth")
Slot = tuple[str, Partition]  # an upper-case predicate name, and one of its three tables

FAULTS_SHOWN = 5  # for each table and kind of fault
VALUE_HEADINGS = frozenset({"value", "truth", "truth value", "truth_value"})
TEXT_KINDS = ("UniqueStringID", "String")
_ROW_NUMBERS = {"index", "unnamed: 0"}  # what pandas calls them in a database, and from a CSV


@dataclass(frozen=True)
class Shape:
    """The rows that one table of a predicate may hold."""

    predicate: Predicate
    partition: Partition

    @property
    def widths(self) -> tuple[int, ...]:
        """The numbers of cells that a row may have."""
        arity = self.predicate.arity
        short = self.partition == "targets" and self.predicate.one is not None and arity > 1
        return (arity - 1, arity, arity + 1) if short else (arity, arity + 1)

    @property
    def default(self) -> int:
        """The value of a row that gives none."""
        return int(self.partition != "targets")

    def positions(self, count: int) -> list[int]:
        """The arguments that a table with `count` argument columns gives."""
        predicate = self.predicate
        return [i for i in range(predicate.arity) if count == predicate.arity or i != predicate.one]

    def labels(self, position: int) -> set[str]:
        """The declared headings of one argument, in lower case."""
        argument = self.predicate.arguments[position]
        labels = (argument.name, argument.type, self.predicate.columns[position])
        return {label.lower() for label in labels if label}

    @property
    def declared(self) -> set[str]:
        """The declared headings of all arguments, in lower case."""
        return set().union(*map(self.labels, range(self.predicate.arity)))

    def wrong_length(self, cells: int, place: str, fix: str = "") -> PSLError:
        predicate = self.predicate
        return PSLError(
            f"found {counted(cells, 'column')}, but {predicate.name} takes"
            f" {counted(predicate.arity, 'argument')} and then an optional value",
            place=place,
            fix=fix,
        )

    def pick(self, headings: Sequence[str], place: str) -> tuple[list[int], int | None]:
        """The columns of the arguments and of the value: by heading if it can be, else in order."""
        folded = [heading.strip().lower() for heading in headings]
        declared, rest = self.declared, list(range(len(folded)))
        if len(folded) > self.widths[-1] and folded[0] in _ROW_NUMBERS - declared:
            del rest[0]
        named = [i for i in rest if folded[i] in VALUE_HEADINGS and folded[i] not in declared]
        value = named[0] if len(named) == 1 else None
        if value is not None:
            rest.remove(value)
        counts = self.widths[:-1]
        for count in reversed(counts):
            if count < self.predicate.arity and count != len(rest):
                continue
            if chosen := self._by_heading(folded, rest, count):
                spare = [i for i in rest if i not in chosen]
                if value is not None or len(spare) < 2:
                    return chosen, spare[0] if value is None and spare else value
        if len(rest) in counts:
            return rest, value
        if value is None and len(rest) == self.widths[-1]:
            return rest[:-1], rest[-1]
        wanted = ", ".join(self.predicate.columns)
        fix = f"keep or name the columns {wanted} and, if there is one, value"
        raise self.wrong_length(len(folded), place, fix)

    def _by_heading(self, folded: Sequence[str], free: Sequence[int], count: int) -> list[int]:
        chosen: list[int] = []
        for position in self.positions(count):
            name = self.predicate.columns[position].lower()
            exact = [i for i in free if folded[i] == name and i not in chosen]
            loose = [i for i in free if folded[i] in self.labels(position) and i not in chosen]
            if not exact + loose:
                return []
            chosen.append((exact + loose)[0])
        return chosen


@dataclass(frozen=True)
class Column:
    sql: str
    type: str = "VARCHAR"


@dataclass(frozen=True)
class Scan:
    """An open table, as pieces of SQL."""

    source: str  # what follows FROM
    arguments: Sequence[Column]
    value: Column | None
    place: Callable[[int], str]  # of a row, counted from 0; still works once the table is closed
    tables: Mapping[str, Any] = field(default_factory=dict)  # that `source` reads
    parameters: Sequence[Any] = ()
    ragged: bool = False  # a row may stop before the value, and empty cells may follow it
    misshapen: str = "false"  # true for a row of the wrong length
    explain: Callable[[], None] = lambda: None  # raises the faults that DuckDB tripped over
    likely_numbers: bool = False  # worth a first try that keeps no text
    empty_constants: bool = False  # an empty cell is a constant, not a fault
    unsure_start: bool = False  # the first row might be a header that nothing gave away


@dataclass(frozen=True, eq=False)
class Coded:
    """An open table that needs no scan: its constants and any values are sound."""

    codes: Ints  # (columns, rows); -1 for a constant that is not its own code
    place: Callable[[int], str]
    values: Floats | None = None
    texts: Sequence[str] = ()  # the constants at -1, column by column
    unsure_start: bool = False


class Table(Protocol):
    @property
    def name(self) -> str: ...

    def open(self, shape: Shape, store: Store) -> AbstractContextManager[Scan | Coded]: ...


@dataclass(frozen=True)
class Inputs:
    """Where the rows of each predicate are. Nothing has been read yet."""

    tables: Mapping[Slot, tuple[Table, ...]]
    origin: str = "the data"
    predicates: Mapping[str, Predicate] | None = None  # those that the source itself declares
    java: bool = False
    skip_unlisted: bool = False
    near_misses: Mapping[Slot, str] = field(default_factory=dict)  # the name of an unused table
    folder: Path | None = None  # if the tables were found by their names in one
    naming: str = '"{}"'  # how this source would name the observations of a predicate
    faults: tuple[PSLError, ...] = ()  # held back, to be reported with those in the rows


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
