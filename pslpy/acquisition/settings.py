"""The options of each way to acquire."""

from dataclasses import dataclass, field
from typing import Any


def _limit(most: float) -> Any:
    return field(default=None, metadata={"at_least": 0, "at_most": most})


@dataclass(frozen=True)
class Limits:
    """Where buying stops. Whichever is reached first counts."""

    budget: float | None = _limit(1)  # a share of the cost of buying everything
    cost: float | None = _limit(1e300)  # in the units of the `cost` clauses
    deadline: float | None = _limit(1e9)  # seconds


@dataclass(frozen=True)
class Anytime(Limits):
    folds: int = field(default=2, metadata={"at_least": 2, "at_most": 20})


@dataclass(frozen=True)
class OneStep(Anytime):
    # The errors that one unit of cost must be expected to mend.
    tradeoff: float = field(default=0.1, metadata={"above": 0, "at_most": 1e12})


POLICIES: dict[str, type] = {"anytime": Anytime, "one_step": OneStep}
