"""What one call may use: threads, memory, a store and a cluster."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, TypedDict

from pslpy.errors import PSLError
from pslpy.room import Room

_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE | re.ASCII)
_LEAST_MEMORY = 400e6  # Python and the libraries take half of this


class Options(TypedDict, total=False):
    """The keywords that every call on data takes."""

    threads: int | None
    memory: str | float | None
    store: str | None
    cluster: Any


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory() -> float:
    """The bytes that this process may use: the least of the machine's, its group's and its own."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(ValueError, OSError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(*limits, address_space(), _own_limit("RLIMIT_DATA"))


def address_space() -> float:
    """A limit that mapped files count against too."""
    return _own_limit("RLIMIT_AS")


def _own_limit(name: str) -> float:
    with suppress(ImportError):
        import resource

        if (own := resource.getrlimit(getattr(resource, name))[0]) != resource.RLIM_INFINITY:
            return own
    return float("inf")


@dataclass(frozen=True)
class Resources:
    threads: int = field(default_factory=available_threads)
    memory: float = field(default_factory=available_memory)  # bytes, for the whole process
    store: str | None = field(default=None, repr=False)  # a URL, which may hold a password
    cluster: Any = None  # a Dask client, or a scheduler's address

    @cached_property
    def room(self) -> Room:
        return Room(self.memory)


def memory_size(given: Any) -> float:
    """The bytes in a size such as `2GB` or `512MiB`, or in a plain number of bytes."""
    if isinstance(given, Real) and not isinstance(given, bool):
        size = float(given)
    elif isinstance(given, str) and (found := _SIZE.fullmatch(given)):
        power = " kmgt".index((found[2] or " ").lower())
        size = float(found[1]) * (1024 if found[3] else 1000) ** power
    else:
        raise PSLError("memory must be a size such as 2GB or 512MiB")
    if not size >= _LEAST_MEMORY:
        raise PSLError(
            f"{given!r} is too little memory: the least is {_LEAST_MEMORY / 1e6:.0f}MB",
            fix="give a size with its unit, such as 2GB",
        )
    return size
