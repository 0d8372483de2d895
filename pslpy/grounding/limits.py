"""Refuses a grounding that cannot fit, as soon as that is clear."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from pslpy.errors import PSLError
from pslpy.language.source import Span

_MOST_MATCHES = 10**11  # substitutions to look at, for one rule: hours of work
_TRUSTED_SAMPLE = 2 * 10**7  # matches seen before a projection counts
_PROJECTION_SLACK = 2.0
_FIX = "link its atoms through shared variables, or add an atom that lists the pairs that matter"


def memory_limit() -> float:
    """The bytes that this process may use: the least of the machine's, its group's and its own."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(ValueError, OSError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    with suppress(ImportError):
        import resource

        if (own := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            limits.append(own)
    return min(limits)


class Allowance:
    """Counts the memory that a grounding takes as its shards arrive, from any thread."""

    def __init__(self) -> None:
        self._limit = memory_limit()
        self._used = 0.0
        self._seen: dict[Span, tuple[float, int, float]] = {}
        self._lock = threading.Lock()

    def spend(self, span: Span, size: float, matches: int = 0, share: float = 1.0) -> None:
        """Record that `share` of the statement at `span` needs `size` bytes."""
        with self._lock:
            self._used += size
            before = self._seen.get(span, (0.0, 0, 0.0))
            size, matches, share = size + before[0], matches + before[1], share + before[2]
            self._seen[span] = size, matches, share
            share = min(share, 1.0) if matches >= _TRUSTED_SAMPLE else 1.0
            if self._used > self._limit or size / share > _PROJECTION_SLACK * self._limit:
                raise self._too_large(span, self._used - size + size / share)
            if matches / share > _MOST_MATCHES:
                cause = f"this has about {matches / share:.0e} substitutions; the limit is 1e+11"
                raise span.error(cause, _FIX)

    def _too_large(self, span: Span, needed: float) -> PSLError:
        largest = max(self._seen, key=lambda other: self._seen[other][0])
        return (largest if self._used > self._limit else span).error(
            f"this is too large to ground: the model needs about {needed / 1e9:,.1f} GB or more,"
            f" and there are {self._limit / 1e9:,.1f} GB",
            _FIX,
        )
