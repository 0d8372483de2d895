"""`Check`: what is wrong with a model on some data, and how large its grounding is."""

from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pslpy.errors import PSLError
from pslpy.reporting.text import aligned
from pslpy.spelling import counted


class RuleSize(NamedTuple):
    rule: int
    text: str
    groundings: int | None  # None where a fault stopped the count
    bytes: int | None


@dataclass(frozen=True)
class Check:
    faults: tuple[PSLError, ...]
    rules: tuple[RuleSize, ...] = ()  # empty if the faults came before any grounding
    variables: int = 0
    bytes: int = 0  # an estimate, to ground and solve the rules that were counted
    memory: float = inf  # the limit, beyond which arrays go to disk

    @property
    def ok(self) -> bool:
        return not self.faults

    @property
    def potentials(self) -> int:
        return sum(rule.groundings or 0 for rule in self.rules)

    def __repr__(self) -> str:
        parts = [self.table()] if self.rules else []
        return "\n\n".join([*parts, *(f"error: {fault}" for fault in self.faults)])

    def table(self) -> str:
        counts = ["?" if r.groundings is None else f"{r.groundings:,}" for r in self.rules]
        sizes = ["?" if r.bytes is None else _amount(r.bytes) for r in self.rules]
        columns = {
            "rule": np.arange(len(self.rules)),
            "groundings": np.strings.rjust(counts, max(len("groundings"), *map(len, counts))),
            "memory": np.strings.rjust(sizes, max(len("memory"), *map(len, sizes))),
            "text": np.array([rule.text for rule in self.rules], object),
        }
        verdict = "no faults" if self.ok else counted(len(self.faults), "fault")
        partial = ", not counting the rules marked ?" * ("?" in counts)
        if self.bytes > self.memory:
            partial += f"\nthe limit is {_amount(self.memory)}, so the rest will go to disk"
        return (
            f"{aligned(columns)}\n{verdict}: {self.variables:,} variables,"
            f" {self.potentials:,} potentials, about {_amount(self.bytes)} of memory{partial}"
        )

    def summary(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return {
            "status": "ok" if self.ok else "faulty",
            "faults": [{"place": f.place, "cause": f.cause, "fix": f.fix} for f in self.faults],
            "variables": self.variables,
            "potentials": self.potentials,
            "bytes": self.bytes,
            "on_disk": self.bytes > self.memory,
            "rules": [rule._asdict() for rule in self.rules],
        }


def _amount(size: float) -> str:
    unit, scale = ("GB", 1e9) if size >= 1e9 else ("MB", 1e6) if size >= 1e6 else ("kB", 1e3)
    return f"{size / scale:,.1f} {unit}"
