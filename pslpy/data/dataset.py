"""The loaded form of the data: what was listed for each predicate, as integer codes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pslpy.arrays import Floats, Ints
from pslpy.data.store import Store
from pslpy.spelling import atom_text


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct atoms of one predicate, sorted by their codes."""

    arguments: Ints  # (columns, rows), C-contiguous; targets may lack a `one` column
    values: Floats  # in [0, 1]; where none was given 1, or 0 for a target
    valued: bool  # whether the source gave values
    place: Callable[[int], str] = field(repr=False)  # where a row came from, as file:line

    def __len__(self) -> int:
        return len(self.values)

    def atom(self, store: Store, name: str, row: int) -> str:
        """One row as an atom of the predicate `name`."""
        return atom_text(name, store.decode(self.arguments[:, row]))


@dataclass(frozen=True)
class Listing:
    """None where the data have no such table, which differs from an empty one."""

    observations: Rows | None = None
    targets: Rows | None = None
    truth: Rows | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    store: Store
    listings: Mapping[str, Listing]  # by upper-case name, for every predicate of the model
    java: bool = False  # Java PSL's conventions for data apply
    skip_unlisted: bool = False  # drop, not refuse, a grounding that needs an unlisted open atom
