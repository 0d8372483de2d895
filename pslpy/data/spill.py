"""The private folder that DuckDB spills into.

It goes with the last store that uses it. A killed process cannot remove its own, so each holds a
lock on it, and the next to need a folder removes those that nobody holds.
"""

import os
import shutil
import tempfile
import time
import weakref
from contextlib import suppress
from pathlib import Path

from pslpy.room import scratch_folder

_PREFIX = "pslpy-spill-"
_SETTLED = 10.0  # seconds; a younger folder may be about to be locked


class SpillFolder:
    def __init__(self, parent: str) -> None:
        _sweep(parent)
        self.path = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
        weakref.finalize(self, _remove, self.path, os.getpid(), _lock(self.path))


_in_use: weakref.WeakValueDictionary[tuple[int, str], SpillFolder] = weakref.WeakValueDictionary()


def spill_folder() -> SpillFolder | None:
    """This process's. None if it cannot be made: a job that fits in memory needs no disk."""
    try:
        key = os.getpid(), scratch_folder()
        return _in_use.get(key) or _in_use.setdefault(key, SpillFolder(key[1]))
    except OSError:
        return None


def _lock(path: str | Path) -> int | None:
    """A descriptor that holds the folder; None if another does, or the system has no locks."""
    with suppress(ImportError, OSError):
        import fcntl

        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        except OSError:
            os.close(descriptor)
    return None


def _sweep(parent: str) -> None:
    for path in Path(parent).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _SETTLED and (held := _lock(path)) is not None:
                _remove(path, os.getpid(), held)


def _remove(path: str | Path, owner: int, held: int | None) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(path, ignore_errors=True)
    if held is not None:
        os.close(held)
