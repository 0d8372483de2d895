"""Reading a model's inputs into a dataset, with every fault reported at once."""

import functools
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, cast

import numpy as np

from pslpy.arrays import Longs, compact
from pslpy.data.dataset import Dataset, Listing, Rows
from pslpy.data.files import ParquetFile, TextFile
from pslpy.data.keys import find_rows, row_keys, sort_keys
from pslpy.data.overlap import warn_of_lone_start, warn_of_strangers, warn_of_stray_spaces
from pslpy.data.staging import Staged, encode, stage
from pslpy.data.store import Store
from pslpy.data.tables import FAULTS_SHOWN, PARTITIONS, Inputs, Shape, Slot, Table
from pslpy.errors import PSLError, raise_any, suggest, warn
from pslpy.language.model import CheckedModel, where_needs
from pslpy.spelling import shown

# Of the memory, for each table that is read or sorted at once.
_BYTES_A_FILE_BYTE, _BYTES_A_ROW = 12, 150


def load(
    inputs: Inputs,
    model: CheckedModel,
    store: Store,
    *,
    computed: Collection[str] = (),
    partial: bool = False,
) -> Dataset:
    """Read and check all tables. `computed` predicates need no data.

    With `partial`, the tables are an update: none is required or compared with another.
    """
    shapes = {slot: Shape(model.predicates[slot[0]], slot[1]) for slot in inputs.tables}
    faults = [*inputs.faults, *_misplaced(inputs, model)]
    absent = [] if partial or inputs.java else _without_data(inputs, model, computed)
    faults += [_no_data(inputs, model, key) for key in absent]
    for (key, _), name in inputs.near_misses.items():
        if key not in absent:
            warn(f"{name} was not read; {_naming_rule(inputs, model, key)}")

    jobs = [(slot, table) for slot, tables in inputs.tables.items() for table in tables]
    files = (table.path for _, table in jobs if isinstance(table, TextFile | ParquetFile))
    store.sources.update(path.absolute() for path in (*files, inputs.folder, store.file) if path)
    staged = _stage_all(store, [(table, shapes[slot]) for slot, table in jobs], keep=not partial)
    faults += [outcome for outcome in staged if isinstance(outcome, PSLError)]
    parts: dict[Slot, list[Staged]] = {}
    for (slot, _), outcome in zip(jobs, staged, strict=True):
        if isinstance(outcome, Staged):
            parts.setdefault(slot, []).append(outcome)
    all_parts = [part for group in parts.values() for part in group]

    longest = max((part.values.size for part in all_parts), default=0)
    merged = store.map(
        lambda slot: _merge(store, parts[slot], shapes[slot], inputs.java),
        parts,
        _BYTES_A_ROW * longest,
    )
    tables = {slot: _shelved(store, rows) for slot, (rows, _) in zip(parts, merged, strict=True)}
    faults += [fault for _, found in merged for fault in found]
    faults += _outside_domains(store, model, tables, shapes)
    listings = {
        key: Listing(*(tables.get((key, partition)) for partition in PARTITIONS))
        for key in model.predicates
    }
    if not partial:
        for key, listing in listings.items():
            faults += _observed_targets(store, model, key, listing)
    raise_any(faults)
    if not partial:
        warn_of_strangers(store, model, listings)
        warn_of_lone_start(store, all_parts)
    warn_of_stray_spaces(store, all_parts)
    return Dataset(store, listings, inputs.java, inputs.skip_unlisted)


def read_rows(store: Store, table: Table, shape: Shape) -> Rows:
    """One table on its own."""
    staged = stage(store, table, shape)
    encode(store, [staged])
    rows, faults = _merge(store, [staged], shape, java=False)
    raise_any(faults)
    return rows


def _stage_all(
    store: Store, jobs: Sequence[tuple[Table, Shape]], *, keep: bool
) -> list[Staged | PSLError]:
    """Each table with its codes, or its fault. With `keep`, a persistent store takes part."""
    read: Callable[[Table, Shape], Staged] = functools.partial(stage, store)
    number: Callable[[list[Staged]], None] = functools.partial(encode, store)

    def attempt(job: tuple[Table, Shape]) -> Staged | PSLError:
        try:
            return read(*job)
        except PSLError as error:
            return error

    with ExitStack() as stack:
        if keep and store.file:
            from pslpy.data.persistent import keeper_of

            keeper = stack.enter_context(keeper_of(store, store.file))
            read, number = keeper.stage, keeper.encode
        if served := [cast(Any, table) for table, _ in jobs if hasattr(table, "snapshot")]:
            stack.enter_context(served[0].snapshot.of(served, store))
        paths = [table.path for table, _ in jobs if isinstance(table, TextFile | ParquetFile)]
        largest = max(map(os.path.getsize, filter(os.path.isfile, paths)), default=0)
        outcomes = store.map(attempt, jobs, _BYTES_A_FILE_BYTE * largest)
        number([outcome for outcome in outcomes if isinstance(outcome, Staged)])
    return outcomes


def _merge(
    store: Store, parts: Sequence[Staged], shape: Shape, java: bool
) -> tuple[Rows, list[PSLError]]:
    """The parts of one table as sorted, distinct rows, and the repeats that are faults."""
    parts = [part for part in parts if part.values.size] or parts[:1]
    if odd := next((part for part in parts if len(part.codes) != len(parts[0].codes)), None):
        cause = f"this has other columns than {parts[0].place(0)}"
        return _merge(store, parts[:1], shape, java)[0], [PSLError(cause, place=odd.place(0))]
    codes, values = parts[0].codes, parts[0].values
    if len(parts) > 1:
        codes = np.concatenate([part.codes for part in parts], axis=1)
        values = np.concatenate([part.values for part in parts])
    places = [(part.values.size, part.place) for part in parts]

    def place(row: int) -> str:
        for size, place_within in places:
            if row < size:
                return place_within(int(row))
            row -= size
        raise IndexError(row)

    rows = Rows(codes, values, any(part.valued for part in parts), place)
    keys = row_keys(codes)[0]
    if (keys[1:] > keys[:-1]).all():
        return rows, []
    (order, keys), faults = sort_keys(keys), []
    if (repeated := keys[1:] == keys[:-1]).any():
        first = np.minimum.reduceat(order, np.flatnonzero(np.r_[True, ~repeated]))
        original = np.empty_like(order)
        original[order] = first[np.r_[0, np.cumsum(~repeated)]]
        wrong = original != np.arange(len(order)) if java else values != values[original]
        faults = [
            _repeat(store, rows, shape, original[row], row)
            for row in np.flatnonzero(wrong)[:FAULTS_SHOWN]
        ]
        order = first
    return _reordered(rows, order), faults


def _shelved(store: Store, rows: Rows) -> Rows:
    arguments, values = store.room.shelve(rows.arguments), store.room.shelve(compact(rows.values))
    return replace(rows, arguments=arguments, values=values)


def _reordered(rows: Rows, order: Longs) -> Rows:
    place, kept = rows.place, order.astype(np.min_scalar_type(len(rows)))
    return replace(
        rows,
        arguments=rows.arguments.take(order, axis=1),
        values=rows.values[order],
        place=lambda row: place(int(kept[row])),
    )


def _repeat(store: Store, rows: Rows, shape: Shape, first: int, again: int) -> PSLError:
    atom, old, new = (
        rows.atom(store, shape.predicate.name, again),
        rows.values[first],
        rows.values[again],
    )
    cause = f"{atom} is listed twice: here and at {rows.place(first)}"
    if old != new:
        cause = f"{atom} has two values: {new} here, and {old} at {rows.place(first)}"
    return PSLError(cause, place=rows.place(again), fix="keep one row for each atom")


def _misplaced(inputs: Inputs, model: CheckedModel) -> Iterator[PSLError]:
    for (key, partition), tables in inputs.tables.items():
        predicate = model.predicates[key]
        if (predicate.role, partition) in (("observed", "targets"), ("latent", "truth")):
            yield PSLError(
                f"{predicate.name} is declared `{predicate.role}`, so it cannot have {partition}",
                place=tables[0].name,
                fix=f"declare it with `target`, or remove its {partition}",
            )


def _without_data(inputs: Inputs, model: CheckedModel, computed: Collection[str]) -> list[str]:
    used = {atom.predicate for rule in model.rules for atom in rule.atoms}
    used = used.union(*where_needs(model.predicates).values())
    used -= {name.upper() for name in computed}
    used -= {key for key, partition in inputs.tables if partition != "truth"}
    return [key for key, found in model.predicates.items() if key in used and not found.inferred]


def _naming_rule(inputs: Inputs, model: CheckedModel, key: str) -> str:
    name, joint = model.predicates[key].name, "_" if inputs.naming == "{}" else "."
    names = [inputs.naming.format(name + end) for end in ("", f"{joint}targets", f"{joint}truth")]
    return "the observations, targets and truth of {} go by {}, {} and {}".format(name, *names)


def _no_data(inputs: Inputs, model: CheckedModel, key: str) -> PSLError:
    from difflib import get_close_matches

    predicate = model.predicates[key]
    fix = f"add {inputs.naming.format(predicate.name)} (it may be empty)"
    if predicate.cost:
        fix += ", or give it a provider"
    if predicate.role is None:
        fix += f"; if {predicate.name} is to be inferred, list its targets or declare it `target`"
    # An undeclared name that is almost another predicate's is more likely misspelt than new.
    others = [other.name for other in model.predicates.values() if other is not predicate]
    if predicate.role is None and (near := get_close_matches(predicate.name, others, 1, 0.75)):
        fix = f"did you mean {near[0]}? If not, {fix}"
    if miss := next((name for slot, name in inputs.near_misses.items() if slot[0] == key), None):
        fix = f"did you mean {miss}? Rename it: {_naming_rule(inputs, model, key)}"
    cause = f"the rules use {predicate.name}, but it has no data"
    if predicate.span is None:
        return PSLError(cause, place=inputs.origin, fix=fix)
    return predicate.span.error(cause + f" in {inputs.origin}" * (inputs.origin != "the data"), fix)


def _outside_domains(
    store: Store, model: CheckedModel, tables: Mapping[Slot, Rows], shapes: Mapping[Slot, Shape]
) -> Iterator[PSLError]:
    domains = {name: store.encode(model.domains[name]) for name in sorted(model.domains)}
    for slot, rows in tables.items():
        shape = shapes[slot]
        for column, i in zip(rows.arguments, shape.positions(len(rows.arguments)), strict=True):
            name = shape.predicate.arguments[i].type
            if name is None or name not in domains:
                continue
            outside = np.flatnonzero(~np.isin(column, domains[name]))
            _, first = np.unique(column[outside], return_index=True)
            for row in outside[first[:FAULTS_SHOWN]]:
                text, atom = (
                    store.decode(column[[row]])[0],
                    rows.atom(store, shape.predicate.name, row),
                )
                yield PSLError(
                    f"{shown(text)} is not in the domain of {name}, in {atom}",
                    place=rows.place(row),
                    fix=suggest(text, model.domains[name][:1000]),
                )


def _observed_targets(
    store: Store, model: CheckedModel, key: str, listing: Listing
) -> Iterator[PSLError]:
    observed, targets = listing.observations, listing.targets
    if not observed or not targets or len(observed.arguments) != len(targets.arguments):
        return
    found = find_rows(observed.arguments, targets.arguments)
    for row in np.flatnonzero(found >= 0)[:FAULTS_SHOWN]:
        atom = targets.atom(store, model.predicates[key].name, row)
        yield PSLError(
            f"{atom} is a target here, but is observed at {observed.place(found[row])}",
            place=targets.place(row),
            fix="an atom is either observed or inferred; known answers for targets go in its truth",
        )
