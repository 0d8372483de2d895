"""Predicates that a function computes: in batches, and never twice for one atom."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from pslpy.arrays import Floats, Ints
from pslpy.data.keys import find_rows, row_order
from pslpy.data.similarities import pairwise, similarity
from pslpy.data.store import Store
from pslpy.errors import PSLError, raise_any, suggest
from pslpy.language.model import CheckedModel, Predicate
from pslpy.spelling import atom_text, counted, shown

_BATCH = 100_000  # rows
_CONTRACT = (
    "it is called with a list of text for each argument, and returns a number for each row;"
    " wrap a function f of single strings as `lambda *columns: list(map(f, *columns))`"
)


class Function:
    """A predicate's function, with all that it has returned for the constants of one store."""

    def __init__(self, predicate: Predicate, compute: Callable[..., Any]) -> None:
        self._predicate, self._compute = predicate, compute
        self._arguments: Ints = np.empty((predicate.arity, 0), np.int32)
        self._values: Floats = np.empty(0)

    def values(self, store: Store, arguments: Ints) -> Floats:
        """The value of each of these distinct atoms."""
        new = arguments.compress(find_rows(self._arguments, arguments) < 0, axis=1)
        answers = []
        try:
            for start in range(0, new.shape[1], _BATCH):
                answers.append(self._call(store.decode(new[:, start : start + _BATCH])))
        finally:  # a later batch's failure does not waste the earlier ones
            if answers:
                self._remember(new, np.concatenate(answers))
        return self._values[find_rows(self._arguments, arguments)]

    def _remember(self, arguments: Ints, values: Floats) -> None:
        joined = np.concatenate([self._arguments, arguments[:, : len(values)]], axis=1)
        order = row_order(joined)
        self._arguments = joined.take(order, axis=1)
        self._values = np.concatenate([self._values, values])[order]

    def _call(self, texts: np.ndarray) -> Floats:
        name, rows = f"the function of {self._predicate.name}", texts.shape[1]
        try:
            answer = self._compute(*texts.tolist())
            answer = list(answer) if isinstance(answer, Iterator) else answer
        except Exception as error:
            # A function of single strings usually trips over a list in one of these ways.
            fix = _CONTRACT if isinstance(error, TypeError | AttributeError) else ""
            raise PSLError(f"{name} raised {type(error).__name__}: {error}", fix=fix) from error
        try:
            values = np.asarray(answer)
        except (ValueError, TypeError, RuntimeError):
            values = np.asarray(None)
        if values.shape not in ((rows,), (rows, 1)):
            got = f"an array of shape {values.shape}" if values.ndim else shown(answer)
            got = counted(len(values), "value") if values.ndim == 1 else got
            raise PSLError(f"{name} returned {got} for {counted(rows, 'row')}", fix=_CONTRACT)
        values = values.ravel()
        numbers = values if values.dtype.kind in "biuf" else np.array([*map(_number, values)])
        if (wrong := ~((numbers >= -1e-6) & (numbers <= 1 + 1e-6))).any():
            row = int(wrong.argmax())
            atom = atom_text(self._predicate.name, texts[:, row].tolist())
            cause = f"{name} returned {values.tolist()[row]!r:.60} for {atom}"
            raise PSLError(cause, fix="return numbers from 0 to 1")
        # The slack above is for rounding: a cosine in float32 can be 1.0000001.
        return np.clip(numbers.astype(np.float64), 0, 1)


def _number(cell: Any) -> float:
    try:
        return np.nan if isinstance(cell, str | bytes | complex) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def choose_functions(model: CheckedModel, given: Any = None) -> dict[str, Function]:
    """By upper-case name: the functions that the model declares, and over them those `given`."""
    if given is not None and not isinstance(given, Mapping):
        raise PSLError(
            f"functions must be a dict, not a {type(given).__name__}",
            fix='name the predicate that each computes: functions={"Alike": alike}',
        )
    functions, faults = {}, []
    for key, predicate in model.predicates.items():
        try:
            if predicate.function:
                functions[key] = Function(predicate, similarity(predicate))
        except PSLError as fault:
            faults.append(fault)
    for name, compute in (given or {}).items():
        try:
            functions[str(name).upper()] = _given(model, str(name), compute)
        except PSLError as fault:
            faults.append(fault)
    raise_any(faults)
    return functions


def _given(model: CheckedModel, name: str, compute: Any) -> Function:
    place, predicate = f"functions[{shown(name)}]", model.predicates.get(name.upper())
    if predicate is None:
        fix = suggest(name, (known.name for known in model.predicates.values()))
        raise PSLError(f"the model has no predicate {name}", place=place, fix=fix)
    if predicate.inferred or predicate.force_open:
        cause = f"{predicate.name} is inferred, so no function can compute it"
        raise PSLError(cause, place=place, fix="declare it `observed`")
    if not callable(compute):
        raise PSLError(f"a {type(compute).__name__} cannot be called", place=place, fix=_CONTRACT)
    # RapidFuzz's scorers would compare two whole lists, as if they were two strings.
    if str(getattr(compute, "__module__", "")).startswith(("rapidfuzz.distance", "rapidfuzz.fuzz")):
        compute = partial(pairwise, compute)
    return Function(predicate, compute)
