"""The options of each way to infer."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Admm:
    # The proven gap to the optimum, as a share of the objective; hard rules hold to half of it.
    # None is 1e-4, and closer still for as long as that takes next to no time.
    tolerance: float | None = field(default=None, metadata={"at_least": 1e-12, "below": 1})
    max_iterations: int = field(default=100_000, metadata={"at_least": 1})


@dataclass(frozen=True)
class Rgs:
    # The share of each start that the classifier sets. `auto` is the share that learning chose on
    # validation data, or else another for each restart.
    alpha: float | Literal["auto"] = field(default="auto", metadata={"at_least": 0, "at_most": 1})
    restarts: int = field(default=20, metadata={"at_least": 1, "at_most": 10**6})
    amortized: bool = False
    start: Literal["admm"] | None = None  # one more climb, from ADMM's rounded answer


ROUGH = Admm(tolerance=1e-3, max_iterations=500)  # enough to compare two answers
METHODS: dict[str, type] = {"admm": Admm, "rgs": Rgs}
