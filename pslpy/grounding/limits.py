"""Refuses a grounding that cannot fit, as soon as that is clear."""

import threading

from pslpy.errors import PSLError
from pslpy.language.source import Span
from pslpy.resources import Resources, address_space
from pslpy.room import free_disk

_MOST_MATCHES = 10**11  # substitutions to look at, for one rule: hours of work
_TRUSTED_SAMPLE = 2 * 10**7  # matches seen before a projection counts
_ROUGH_SHARE, _ROUGH_SLACK, _SLACK = 0.02, 2.0, 1.2  # a projection from little may be further off
_DISK_SHARE = 0.9  # of the free space
_FIX = "link its atoms through shared variables, or add an atom that lists the pairs that matter"


def capacity(resources: Resources, *, spills: bool) -> float:
    """The bytes there are for something that must stay in memory, or that may go to disk."""
    if not spills:
        return resources.memory
    return min(max(resources.memory, _DISK_SHARE * free_disk()), address_space())


class Allowance:
    """Counts the space that a grounding takes as its shards arrive, from any thread."""

    def __init__(self, resources: Resources, *, spills: bool = False) -> None:
        self._limit = capacity(resources, spills=spills)
        self._where = "in memory or on disk" if spills else "of memory"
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
            slack = _ROUGH_SLACK if share < _ROUGH_SHARE else _SLACK
            if self._used > self._limit or size / share > slack * self._limit:
                raise self._too_large(span, self._used - size + size / share)
            if matches / share > _MOST_MATCHES:
                cause = f"this has about {matches / share:.0e} substitutions; the limit is 1e+11"
                raise span.error(cause, _FIX)

    def _too_large(self, span: Span, needed: float) -> PSLError:
        largest = max(self._seen, key=lambda other: self._seen[other][0])
        return (largest if self._used > self._limit else span).error(
            f"this is too large to ground: the model needs about {needed / 1e9:,.1f} GB or more,"
            f" and there are {self._limit / 1e9:,.1f} GB {self._where}",
            _FIX,
        )
