"""Adding, changing and retracting rows of a dataset."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pslpy.data.dataset import Dataset, Listing, Rows
from pslpy.data.inputs import find_inputs
from pslpy.data.keys import find_rows, row_keys
from pslpy.data.load import load
from pslpy.data.store import Store
from pslpy.data.tables import FAULTS_SHOWN, PARTITIONS
from pslpy.errors import PSLError, raise_any
from pslpy.language.model import CheckedModel, Predicate


def updated(dataset: Dataset, model: CheckedModel, rows: Any, retract: Any) -> Dataset:
    """`dataset` without `retract` and then with `rows`, each any source of data or None.

    An observed atom stays in a list of targets, so that it is a target again once retracted.
    What does not change is shared.
    """
    store, listings = dataset.store, dict(dataset.listings)
    gone, new = (_read(source, model, store) for source in (retract, rows))
    faults: list[PSLError] = []
    for key, predicate in model.predicates.items():
        old = listings[key]
        if found := list(_misfits(store, predicate, old, gone[key], new[key])):
            faults += found
            continue
        tables = {
            name: _with(_without(getattr(old, name), getattr(gone[key], name)), rows)
            for name in PARTITIONS
            for rows in [getattr(new[key], name)]
        }
        if (listing := Listing(**tables)) != old:
            listings[key] = listing
        faults += _observed_targets(store, predicate, listing.observations, new[key].targets)
    raise_any(faults)
    return replace(dataset, listings=listings)


def _read(source: Any, model: CheckedModel, store: Store) -> dict[str, Listing]:
    if source is None:
        return dict.fromkeys(model.predicates, Listing())
    return dict(load(find_inputs(source, model), model, store, partial=True).listings)


def _misfits(
    store: Store, predicate: Predicate, old: Listing, gone: Listing, new: Listing
) -> Iterator[PSLError]:
    name = predicate.name
    for rows in filter(None, (gone.targets, new.targets)):
        if old.targets is None and predicate.inferred:
            yield PSLError(
                f"the targets of {name} come from its declaration, so there is no list to change",
                place=rows.place(0),
                fix=f"change the evidence that it reads, or ground with a list, {name}.targets",
            )
            return
        if old.targets and len(old.targets.arguments) != len(rows.arguments):
            cause = f"this has other columns than the targets of {name} so far"
            yield PSLError(cause, place=rows.place(0), fix="give the same columns")
            return
    for partition in PARTITIONS:
        table, rows = getattr(old, partition), getattr(gone, partition)
        if rows:
            place = find_rows(table.arguments, rows.arguments) if table else np.full(len(rows), -1)
            for row in np.flatnonzero(place < 0)[:FAULTS_SHOWN]:
                atom = rows.atom(store, predicate.name, row)
                cause = f"{atom} cannot be retracted: it is not in the {partition} of {name}"
                yield PSLError(cause, place=rows.place(row))


def _observed_targets(
    store: Store, predicate: Predicate, observed: Rows | None, added: Rows | None
) -> Iterator[PSLError]:
    if observed and added and len(added.arguments) == predicate.arity:
        clashes = np.flatnonzero(find_rows(observed.arguments, added.arguments) >= 0)
        for row in clashes[:FAULTS_SHOWN]:
            yield PSLError(
                f"{added.atom(store, predicate.name, row)} is observed, so it cannot be a target",
                place=added.place(row),
                fix="retract the observation, in this call or before it",
            )


def _without(table: Rows | None, rows: Rows | None) -> Rows | None:
    if not table or not rows:
        return table
    kept = np.ones(len(table), bool)
    kept[find_rows(table.arguments, rows.arguments)] = False
    return Rows(table.arguments.compress(kept, axis=1), table.values[kept], table.valued, _place)


def _with(table: Rows | None, rows: Rows | None) -> Rows | None:
    if not rows:
        return table
    if not table:
        return rows if table is None else replace(rows, valued=table.valued)
    keys, wanted = row_keys(table.arguments, rows.arguments)
    place = np.searchsorted(keys, wanted)
    known = keys.take(place, mode="clip") == wanted
    arguments, values = table.arguments, table.values.copy()
    values[place[known]] = rows.values[known]
    if not known.all():
        fresh, at = rows.arguments[:, ~known], place[~known]
        arguments = np.stack(
            [np.insert(old, at, new) for old, new in zip(arguments, fresh, strict=True)]
        )
        values = np.insert(values, at, rows.values[~known])
    return Rows(arguments, values, table.valued, _place)


def _place(row: int) -> str:
    """Tracing each row to its source would keep every earlier version of the table alive."""
    return "the updated data"
