"""What a solve found, and the evidence for it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints, Longs

Status = Literal["solved", "infeasible", "not_converged"]


class Checkpoint(NamedTuple):
    iteration: int
    objective: float
    gap: float  # the objective is within this of the optimum
    violation: float


class Start(NamedTuple):
    """Where a solve begins."""

    values: Floats
    # For each block, each row's multiplier: the slope of its penalty in d. The solver folds soft
    # blocks of one variable into the variable itself, and theirs stay 0.
    duals: tuple[Floats, ...]
    step: float = 1.0
    disturbed: Ints | None = None  # if the start is optimal but for a few variables: those


class Conflict(NamedTuple):
    """The rows of one block, among hard groundings that cannot all hold."""

    block: int
    rows: Longs


@dataclass(frozen=True, eq=False)
class Solution:
    status: Status
    values: Floats  # by variable
    objective: float
    max_violation: float
    iterations: int
    history: tuple[Checkpoint, ...]
    restart: Start  # starts another solve warm
    conflict: tuple[Conflict, ...] = ()

    @property
    def next_start(self) -> Start | None:
        """For a solve at the same weights, to which `carried` may add a change of evidence."""
        if self.status == "infeasible":
            return None
        disturbed = np.empty(0, np.int32) if self.status == "solved" else None
        return self.restart._replace(disturbed=disturbed)
