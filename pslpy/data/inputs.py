"""Finding the tables of a model in any source of data."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from pslpy.data.files import ENDINGS, file_table
from pslpy.data.java_config import CONFIG_ENDINGS, read_config
from pslpy.data.legacy import read_legacy
from pslpy.data.objects import as_table
from pslpy.data.staging import unreadable
from pslpy.data.store import Store
from pslpy.data.tables import PARTITIONS, Inputs, Shape, Slot, Table
from pslpy.data.urls import RESULT_ENDING, is_url, refuse_url, without_password
from pslpy.errors import PSLError, suggest
from pslpy.language.model import CheckedModel
from pslpy.spelling import shown

__all__ = ["Inputs", "find_inputs"]

_SOURCES = "a folder, a .data file, a JSON config, a database URL or a dict of tables"


def find_inputs(source: Any, model: CheckedModel, *, phase: str = "infer") -> Inputs:
    """Say where each table is, reading no rows. `phase` matters only to a Java PSL config."""
    if isinstance(source, Mapping):
        return _from_dict(source, model)
    if is_url(source):
        return _from_database(source, model)
    if not isinstance(source, str | os.PathLike):
        raise PSLError(f"the data cannot be a {type(source).__name__}", fix=f"give {_SOURCES}")
    path = Path(source)
    if os.path.isdir(path):
        return _from_folder(path, model)
    if path.suffix.lower() == ".data":
        return read_legacy(path)
    if path.suffix.lower() in CONFIG_ENDINGS:
        return read_config(path).inputs(phase)
    if not os.path.exists(path):
        place = without_password(str(path))
        raise PSLError("there is no such folder", place=place, fix=f"give {_SOURCES}")
    fix = f"name the folder that holds it or, for a database, write sqlite:///{path}"
    raise PSLError("the data cannot be one file of this kind", place=str(path), fix=fix)


def _slots(model: CheckedModel, joint: str) -> dict[str, Slot]:
    """Every table that the model can have, by name. A predicate's own name comes first."""
    slots: dict[str, Slot] = {p.name: (key, "observations") for key, p in model.predicates.items()}
    for key, predicate in model.predicates.items():
        for partition in PARTITIONS[1:]:
            if (name := f"{predicate.name}{joint}{partition}").upper() not in model.predicates:
                slots[name] = key, partition
    return slots


def _match(
    named: Iterable[tuple[str, Table]], slots: Mapping[str, Slot], origin: str
) -> tuple[Inputs, list[tuple[str, Table]]]:
    """The inputs among tables with these names, and the tables left over."""
    folded = {name.upper(): slot for name, slot in slots.items()}
    tables: dict[Slot, tuple[Table, ...]] = {}
    faults, unused = [], []
    for name, table in named:
        if (slot := folded.get(name.upper())) is None:
            unused.append((name, table))
        elif slot in tables:
            cause = f"this holds the same table as {tables[slot][0].name}"
            faults.append(PSLError(cause, place=table.name, fix="merge them, or remove one"))
        else:
            tables[slot] = (table,)
    return Inputs(tables, origin, faults=tuple(faults)), unused


def _near_misses(
    unused: Iterable[tuple[str, Table]], slots: Mapping[str, Slot], inputs: Inputs
) -> dict[Slot, str]:
    """For each empty place, an unused table that was probably meant for it."""
    misses = {}
    folded = {name.upper(): slot for name, slot in slots.items()}
    for name, table in unused:
        from difflib import get_close_matches

        words = re.split(r"[\W_]+", name.upper())
        begun = [key for key, _ in folded.values() if words[: key.count("_") + 1] == key.split("_")]
        close = [folded[near] for near in get_close_matches(name.upper(), folded, 1, 0.75)]
        # A spare file beside a complete predicate, such as Knows.old.tsv, is no mistake.
        hinted = [
            (key, p) for key in begun[:1] for p in PARTITIONS if p[:3].upper() in name.upper()
        ]
        for key, partition in close or hinted or [(key, "observations") for key in begun[:1]]:
            if (key, partition) not in inputs.tables:
                misses[key, partition] = table.name
    return misses


def _from_folder(folder: Path, model: CheckedModel) -> Inputs:
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    except OSError as error:
        raise unreadable(str(folder), error) from None
    named, others = [], []
    for path in paths:
        if ending := next((end for end in ENDINGS if path.name.lower().endswith(end)), None):
            named.append((path.name[: -len(ending)], file_table(path)))
        elif path.suffix.lower() != ".psl":
            others.append((path.stem, file_table(path)))
    slots = _slots(model, ".")
    inputs, unused = _match(named, slots, str(folder))
    misses = _near_misses(others + unused, slots, inputs)
    return replace(inputs, near_misses=misses, naming="{}.tsv", folder=folder)


def _from_database(url: object, model: CheckedModel) -> Inputs:
    from pslpy.data.databases import database_tables

    origin, tables = database_tables(url)
    slots = _slots(model, "_")
    inputs, unused = _match(sorted(tables.items()), slots | _slots(model, "."), origin)
    unused = [(name, table) for name, table in unused if not name.endswith(RESULT_ENDING)]
    return replace(inputs, near_misses=_near_misses(unused, slots, inputs), naming="{}")


@dataclass(frozen=True)
class _Refused:
    """Holds the place of what is no table, so that its predicate is not also said to lack data."""

    fault: PSLError

    @property
    def name(self) -> str:
        return self.fault.place

    def open(self, shape: Shape, store: Store) -> NoReturn:
        raise self.fault


def _from_dict(source: Mapping[Any, Any], model: CheckedModel) -> Inputs:
    named: list[tuple[str, Table]] = []
    for key, given in source.items():
        place = f"data[{shown(key)}]"
        try:
            refuse_url(given, "one table")
            named.append((str(key), as_table(given, place)))
        except PSLError as error:
            error.place = error.place or place
            named.append((str(key), _Refused(error)))
    slots = _slots(model, ".")
    inputs, unused = _match(named, slots, "the data")
    faults = [
        PSLError(f"the model has no table {shown(key)}", place="the data", fix=suggest(key, slots))
        for key, _ in unused
    ]
    return replace(inputs, faults=(*inputs.faults, *faults))
