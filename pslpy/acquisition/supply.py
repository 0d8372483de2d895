"""Where bought values come from: a function that is paid once for each part."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints
from pslpy.atomic import replacing
from pslpy.data.inputs import find_inputs
from pslpy.data.load import load
from pslpy.data.output import check_folder
from pslpy.data.store import Store
from pslpy.errors import PSLError, suggest
from pslpy.language.model import CheckedModel, Predicate
from pslpy.learning.tables import packed, read_tables
from pslpy.spelling import atom_text, counted, shown

_CONTRACT = "it is called with a list of parts, as text, and returns their rows as any table"


class Batch(NamedTuple):
    """Some parts, and all of their rows."""

    parts: Ints
    arguments: Ints  # (arity, rows)
    values: Floats


class ProviderError(PSLError):
    """A provider failed. Pass `providers` to another call, and nothing is paid for twice."""

    providers: Mapping[str, "Provider"] = {}


class Provider:
    """A function from a list of parts to their rows, with all that it has delivered.

    It is asked for at most `batch` parts at a time. With a `folder`, each batch is also written
    there as it arrives, and those of earlier runs are used.
    """

    def __init__(
        self,
        function: Callable[[list[str]], Any],
        *,
        batch: int = 2000,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        if not callable(function):
            raise PSLError(f"a {type(function).__name__} is no provider", fix=_CONTRACT)
        if isinstance(batch, bool) or not isinstance(batch, int) or batch < 1:
            raise PSLError(f"batch must be a whole number of at least 1, not {batch!r}")
        if folder is not None:
            check_folder(folder)
        self.function, self.batch = function, batch
        self.folder = None if folder is None else Path(folder)
        self.parts = 0  # that the function has delivered
        self.seconds = 0.0  # that it took
        self._held: dict[str, list[tuple[Store, Batch]]] = {}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write what it holds, for a provider with this `folder` to use."""
        for key, held in self._held.items():
            for store, batch in held:
                _write(Path(folder), key, _portable(store, batch))

    def held(self, predicate: Predicate, store: Store) -> list[Batch]:
        """What has been paid for, in the codes of `store`."""
        key = predicate.key
        if key not in self._held:
            files = sorted(self.folder.glob(f"{key}.*.npz")) if self.folder else []
            self._held[key] = [(store, _read(file, predicate, store)) for file in files]
        self._held[key] = [
            (store, batch if own is store else _adopted(store, _portable(own, batch)))
            for own, batch in self._held[key]
        ]
        return [batch for _, batch in self._held[key]]

    def deliver(self, model: CheckedModel, key: str, store: Store, parts: Ints) -> Batch:
        predicate, asked = model.predicates[key], store.decode(parts).tolist()
        name, began = f"the provider of {predicate.name}", time.perf_counter()
        try:
            table = self.function(asked)
            table = list(table) if isinstance(table, Iterator) else table
        except (Exception, SystemExit) as error:
            raise ProviderError(f"{name} raised {type(error).__name__}: {error}") from error
        seconds = time.perf_counter() - began
        try:
            batch = _checked(model, predicate, store, parts, table)
        except PSLError as error:
            own = f"data[{shown(predicate.name)}]"
            place, why = (text.replace(own, "its table") for text in (error.place, error.cause))
            cause = f"{name} returned bad rows for {counted(len(parts), 'part')}: {why}"
            raise ProviderError(cause, place=place, fix=error.fix or _CONTRACT) from error
        self.parts, self.seconds = self.parts + len(parts), self.seconds + seconds
        self._held[key].append((store, batch))
        if self.folder:
            _write(self.folder, key, _portable(store, batch))
        return batch


def choose_providers(model: CheckedModel, given: Any) -> dict[str, Provider]:
    """By upper-case name."""
    if given is not None and not isinstance(given, Mapping):
        cause = f"providers must be a dict, not a {type(given).__name__}"
        raise PSLError(cause, fix='name the predicate that each supplies: providers={"Hog": hog}')
    names, providers = [model.predicates[key].name for key in model.costs], {}
    for name, function in (given or {}).items():
        if (key := str(name).upper()) not in model.costs:
            fix = suggest(str(name), names) or "declare it with `cost`"
            raise PSLError(f"{shown(name)} has a provider, but no cost in the model", fix=fix)
        if key in providers:
            raise PSLError(f"{shown(name)} has two providers", fix="give one for each predicate")
        providers[key] = function if isinstance(function, Provider) else Provider(function)
    return providers


@contextmanager
def keeping_paid(model: CheckedModel, providers: Mapping[str, Provider]) -> Iterator[None]:
    """Whatever stops a call that buys, its exception carries the `providers` to go on with."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if providers and "providers" not in vars(error):
            vars(error)["providers"] = {model.predicates[k].name: p for k, p in providers.items()}
            paid = sum(provider.parts for provider in providers.values())
            if paid and isinstance(error, PSLError):
                vars(error)["remedy"] = error.fix  # the command line has other advice
                kept = f"reuse the {counted(paid, 'part')} paid for"
                error.fix = "; ".join(
                    filter(None, (error.fix, f"pass providers=error.providers to {kept}"))
                )
        raise


def _checked(
    model: CheckedModel, predicate: Predicate, store: Store, parts: Ints, table: Any
) -> Batch:
    inputs = find_inputs({predicate.name: table}, model)
    rows = load(inputs, model, store, partial=True).listings[predicate.key].observations
    assert rows is not None
    stray = ~np.isin(rows.arguments[model.costs[predicate.key].position], parts)
    if stray.any():
        atom = atom_text(predicate.name, store.decode(rows.arguments[:, stray.argmax()]).tolist())
        raise PSLError(f"{atom} belongs to a part that was not asked for")
    return Batch(parts, rows.arguments, rows.values)


def _portable(store: Store, batch: Batch) -> dict[str, np.ndarray]:
    codes = np.unique(np.r_[batch.parts, batch.arguments.ravel()])
    return {
        "constants": store.decode(codes),
        "parts": np.searchsorted(codes, batch.parts).astype(np.int32),
        "arguments": np.searchsorted(codes, batch.arguments).astype(np.int32),
        "values": batch.values,
    }


def _adopted(store: Store, tables: Mapping[str, np.ndarray]) -> Batch:
    codes = store.encode(tables["constants"].tolist())
    return Batch(codes[tables["parts"]], codes[tables["arguments"]], tables["values"].astype(float))


def _write(folder: Path, key: str, tables: Mapping[str, np.ndarray]) -> None:
    content = packed(tables, ())
    with replacing([folder / f"{key}.{hashlib.sha256(content).hexdigest()[:16]}.npz"]) as (draft,):
        draft.write_bytes(content)


def _read(file: Path, predicate: Predicate, store: Store) -> Batch:
    try:
        batch = _adopted(store, read_tables(file, ()))
        fits = batch.arguments.shape == (predicate.arity, *batch.values.shape)
        if not (fits and batch.parts.ndim == 1 and (np.abs(batch.values - 0.5) <= 0.5).all()):
            raise ValueError("not rows of this predicate")
    except (PSLError, LookupError, TypeError, ValueError) as error:
        cause = f"this does not hold bought rows of {predicate.name}"
        raise PSLError(cause, place=str(file), fix="remove it, or name another folder") from error
    return batch
