"""Holds large arrays: in memory while the limit allows, and beyond that in mapped files.

The files have no name, so they vanish with the process however it ends. Pages of a file count as
the process's memory once touched, so a thread hands them back whenever the limit comes near.
"""

import mmap
import os
import shutil
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from functools import cache
from math import ceil, inf, prod
from typing import Any, TypeVar

import numpy as np

from pslpy.arrays import is_repeated
from pslpy.errors import PSLError

Kept = TypeVar("Kept", bound=np.ndarray)

_SMALLEST = 1 << 16  # bytes; a smaller array always stays
_UNMEASURED = 0.02  # of the limit: what may be handed out before the process is measured again
# Shares of the limit. Shelved arrays leave first, and the rest is for temporaries.
_SHELF_SHARE, _WORK_SHARE, _RESIDENT_SHARE = 0.3, 0.6, 0.75
_FILE_BYTES = 1 << 28
_ALIGNMENT = mmap.ALLOCATIONGRANULARITY
_WATCH_SECONDS, _FASTEST_GROWTH = 0.002, 5e10  # bytes a second
_DISK_FIX = "free some space, or set TMPDIR to a folder on a larger disk"


def scratch_folder() -> str:
    """Where large temporary files go. /tmp is often held in memory, and /var/tmp is not."""
    usual = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return "/var/tmp" if usual else tempfile.gettempdir()


def free_disk() -> int:
    return shutil.disk_usage(scratch_folder()).free


class Room:
    """`limit` is in bytes, for the whole process."""

    def __init__(self, limit: float = inf) -> None:
        self.limit = limit
        self.spilled = 0  # bytes, so far
        self._used = self._unmeasured = 0  # bytes at the last measurement, and asked for since
        self._lock = threading.RLock()
        self._shelves, self._benches = _Files(), _Files()
        self._watched = False

    def __reduce__(self) -> tuple:
        return Room, (self.limit,)

    def zeros(
        self, shape: int | tuple[int, ...], dtype: Any = np.float64, *, shelved: bool = False
    ) -> Any:
        """A new array, as `keep` or else `shelve` would hold it."""
        shape = shape if isinstance(shape, tuple) else (shape,)
        size = prod(shape) * np.dtype(dtype).itemsize
        if not self._fits(size, _SHELF_SHARE if shelved else _WORK_SHARE):
            files = self._shelves if shelved else self._benches
            return self._place(files, shape, np.dtype(dtype), None)
        array = np.zeros(shape, dtype)
        if size >= _SMALLEST and self._used > _SHELF_SHARE / 2 * self.limit:
            array.fill(0)  # untouched pages would be missed by the next measurement
        return array

    def keep(self, array: Kept) -> Kept:
        """An array that is used at random: this one, or its copy in a file."""
        return self._hold(array, self._benches, _WORK_SHARE)

    def shelve(self, array: Kept) -> Kept:
        """The same for an array that is passed over in order: the first to leave memory."""
        return self._hold(array, self._shelves, _SHELF_SHARE)

    def _hold(self, array: Kept, files: "_Files", share: float) -> Kept:
        if self._watched:
            self._relieve()  # picking a few rows from each block maps pages faster than the watch
        if is_repeated(array) or is_mapped(array) or self._fits(array.nbytes, share):
            return array
        return self._place(files, array.shape, array.dtype, np.ascontiguousarray(array))

    def _fits(self, size: int, share: float) -> bool:
        if size < _SMALLEST:
            return True
        self._unmeasured += size
        if self._unmeasured > _UNMEASURED * self.limit:
            now = _process(os.getpid()).memory_info()
            self._used, self._unmeasured = now.rss - getattr(now, "shared", 0) + size, 0
        return self._used + self._unmeasured <= share * self.limit

    def _place(self, files: "_Files", shape: tuple, dtype: np.dtype, content: Any) -> Any:
        with self._lock:
            if not self._watched:
                self._watched = True
                threading.Thread(target=_watch, args=(weakref.ref(self),), daemon=True).start()
            size = prod(shape) * dtype.itemsize
            self.spilled += size
            try:
                return np.ndarray(shape, dtype, files.take(size, content))
            except OSError as error:
                cause = f"cannot hold {self.spilled / 1e6:,.0f} MB that do not fit in memory"
                raise PSLError(
                    f"{cause}: {error.strerror}", place=scratch_folder(), fix=_DISK_FIX
                ) from None

    def _relieve(self) -> float:
        """Returns the seconds for which the process is now safe from the limit."""
        for files in (self._shelves, self._benches):
            spare = _RESIDENT_SHARE * self.limit - _process(os.getpid()).memory_info().rss
            if spare > 0:
                return spare / _FASTEST_GROWTH
            files.release()
        return 0.0


class _File:
    """Arrays are cut from it in turn. It closes when the last of them is gone."""

    def __init__(self, size: int) -> None:
        self.file = tempfile.TemporaryFile(prefix="pslpy-", dir=scratch_folder())  # noqa: SIM115
        weakref.finalize(self, self.file.raw.close)  # a flush would fail again on a full disk
        self.file.truncate(size)
        self.map, self.used = mmap.mmap(self.file.fileno(), size), 0

    def cut(self, size: int, content: np.ndarray | None) -> np.ndarray:
        """Space is claimed now: on a full disk, a write to the map would kill the process."""
        start = self.used
        self.used += _padded(size)
        if content is not None:
            self.file.seek(start)
            self.file.write(content.data)
            self.file.flush()
        elif hasattr(os, "posix_fallocate"):
            os.posix_fallocate(self.file.fileno(), start, size)
        piece = np.frombuffer(self.map, np.uint8, size, start)
        weakref.finalize(piece, self._free, os.getpid(), start, _padded(size)).atexit = False
        return piece

    def _free(self, owner: int, start: int, size: int) -> None:
        if os.getpid() == owner:  # a forked child shares the file
            with suppress(AttributeError, OSError):  # not every system can; closing frees it too
                self.map.madvise(mmap.MADV_REMOVE, start, size)


class _Files:
    def __init__(self) -> None:
        self._all: list[weakref.ref[_File]] = []

    def take(self, size: int, content: np.ndarray | None) -> np.ndarray:
        last = self._all[-1]() if self._all else None
        if last is None or last.used + size > len(last.map):
            last = _File(max(_FILE_BYTES, _padded(size)))
            self._all = [*(file for file in self._all if file()), weakref.ref(last)]
        return last.cut(size, content)

    def release(self) -> None:
        """The system keeps the pages, or writes them out, and maps them again at the next touch."""
        for reference in self._all:
            if file := reference():
                file.map.madvise(mmap.MADV_DONTNEED)


def _watch(reference: weakref.ref[Room]) -> None:
    while room := reference():
        safe = room._relieve()
        del room
        time.sleep(min(safe + _WATCH_SECONDS, 1.0))


def _padded(size: int) -> int:
    return ceil(size / _ALIGNMENT) * _ALIGNMENT


def is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, memoryview) and isinstance(array.obj, mmap.mmap)


@cache
def _process(pid: int) -> Any:
    import psutil

    return psutil.Process(pid)


BOUNDLESS = Room()
