"""Lets a long run go on after it was killed. docs/learning.md describes the file.

A run is a series of stages. Each has an identity, made of all that decides its outcome, and a
state of plain arrays. A saved state is given back only to the same stage of the same series.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pslpy.atomic import replacing
from pslpy.errors import warn

if TYPE_CHECKING:
    from pslpy.grounding.database import Database

# Numbers, strings and arrays of these. They come back as arrays: `int(state["round"])`.
State = Mapping[str, Any]

FORMAT = 1
_INTERVAL = 3.0  # seconds, at least
_SHARE = 0.01  # of the time, at most, goes to writing
_IDENTITY = "identity"


class Checkpoints:
    """The file of one run. Without a path, nothing is read, hashed or written."""

    def __init__(self, path: Path | None = None) -> None:
        self.path, self._opened = path, 0
        self._due = monotonic() + _INTERVAL
        self._states: list[State] = []

    def stage(self, *identity: Any) -> "Stage":
        """Begin the next stage. An identity holds arrays, tuples, lists and what `repr` spells."""
        if self.path is None:
            return Stage({}, self, 0)
        key, at = digest(identity), self._opened
        self._opened += 1
        if not at and os.path.isfile(self.path):
            self._states = _read(self.path, key)
        if at >= len(self._states) or str(self._states[at].get(_IDENTITY)) != key:
            self._states[at:] = [{_IDENTITY: key}]
        saved = {name: array for name, array in self._states[at].items() if name != _IDENTITY}
        return Stage(saved, self, at)

    def _keep(self, at: int, state: Callable[[], State], *, final: bool) -> None:
        began = monotonic()
        if self.path and (final or began >= self._due):
            self._states[at] = {_IDENTITY: self._states[at][_IDENTITY], **state()}
            if began >= self._due:
                _write(self.path, self._states)
                self._due = monotonic() + max(_INTERVAL, (monotonic() - began) / _SHARE)


class Stage(NamedTuple):
    saved: State  # what a killed run left of this stage; else empty
    checkpoints: Checkpoints
    at: int

    def offer(self, state: Callable[[], State]) -> None:
        """Call this after every round. `state` is called, and written, only when that is due."""
        self.checkpoints._keep(self.at, state, final=False)

    def finish(self, state: Callable[[], State]) -> None:
        """Keep the outcome, so that a run killed in a later stage need not repeat this one."""
        self.checkpoints._keep(self.at, state, final=True)


NO_CHECKPOINTS = Checkpoints()


@contextmanager
def checkpoints_for(output: Path | None) -> Iterator[Checkpoints]:
    """Those of a run that writes `output`. They are removed unless it ends in an error."""
    path = output and output.with_name(f"{output.name}.pslpy-checkpoint")
    yield Checkpoints(path)
    if path:
        with suppress(OSError):
            path.unlink()


def identity_of(database: "Database") -> tuple:
    """A model's text and its data, as a part of a stage's identity."""
    dataset, listed = database.dataset, [atoms.listed for atoms in database.atoms.values()]
    truths = [part.truth for part in dataset.listings.values() if part.truth]
    return (
        [source.text for source in database.model.sources],
        (dataset.java, dataset.skip_unlisted, sorted(database.codes.items())),
        listed,
        [(rows.arguments, rows.values, rows.valued) for rows in truths],
    )


def digest(identity: Any) -> str:
    hasher = hashlib.sha256()

    def add(part: Any) -> None:
        if isinstance(part, np.ndarray) and part.dtype != object:
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        elif isinstance(part, tuple | list):
            hasher.update(f"[{len(part)}".encode())
            for item in part:
                add(item)
        else:
            hasher.update(ascii(part.tolist() if isinstance(part, np.ndarray) else part).encode())
            hasher.update(b"\n")

    add(identity)
    return hasher.hexdigest()


def _write(path: Path, states: list[State]) -> None:
    arrays: dict[str, Any] = {
        f"{at}.{name}": np.asarray(own)
        for at, state in enumerate(states)
        for name, own in state.items()
    }
    with replacing([path]) as (draft,), draft.open("wb") as stream:
        np.savez(
            stream, allow_pickle=False, format=FORMAT, seal=digest([*arrays.items()]), **arrays
        )


def _read(path: Path, key: str) -> list[State]:
    """The saved states, if the first is that of `key`. The user is told either way."""
    states: dict[str, dict[str, np.ndarray]] = {}
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
            if sum(member.file_size for member in file.zip.infolist()) > path.stat().st_size:
                raise ValueError("a checkpoint is not compressed")
            arrays = dict(file)
        if arrays.pop("format") != FORMAT:
            news = "is of another version of pslpy, so learning starts afresh"
        elif arrays.pop("seal") != digest([*arrays.items()]):
            raise ValueError("not the arrays that were written")
        elif arrays[f"0.{_IDENTITY}"] != key:
            news = "is of another model, data, method or seed, so learning starts afresh"
        else:
            news = "is of an unfinished run of this command, so learning resumes from it"
            for member, array in arrays.items():
                at, _, name = member.partition(".")
                states.setdefault(at, {})[name] = array
    except Exception:  # zipfile and NumPy each have their own
        news = "is damaged, so learning starts afresh"
    warn(f"the checkpoint {path} {news}")
    return list(states.values())
