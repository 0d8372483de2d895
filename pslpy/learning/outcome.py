"""What learning found, and how it went."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Any, Literal, NamedTuple

import numpy as np

Status = Literal["converged", "round_limit", "interrupted", "unimproved", "diverged", "infeasible"]


class Point(NamedTuple):
    """One round of the learning curve. The metric is taken only in some rounds."""

    round: int
    iterations: int  # the solver's, so far
    seconds: float
    objective: float | None  # what the learner minimises
    training: float | None = None
    validation: float | None = None


def curve_table(points: Sequence[Point]) -> np.ndarray:
    """Points as rows of numbers, for a checkpoint."""
    return np.array(points, float).reshape(-1, len(Point._fields))


def curve_points(table: np.ndarray) -> list[Point]:
    return [
        Point(int(number), int(iterations), seconds, *(None if isnan(x) else x for x in scores))
        for number, iterations, seconds, *scores in table.tolist()
    ]


@dataclass(frozen=True)
class Learning:
    method: str
    status: Status
    metric: str  # such as "auroc of Trusts"
    curve: tuple[Point, ...] = field(repr=False)  # from round 0, the written weights
    kept: int  # the round whose weights were kept
    before: float  # the training metric at the written weights
    after: float  # and at those kept
    message: str = ""  # why the weights are not what was hoped for
    refined: int = 0  # how many of the rounds, the last ones, were `bilevel`'s
    resumed: int = 0  # how many, the first ones, came from a checkpoint
    seconds: dict[str, float] = field(default_factory=dict)  # by phase
    weights: tuple[float, ...] = ()  # as written in the learned file
    replaces: str | None = None  # the learner that a Java PSL config names

    @property
    def rounds(self) -> int:
        return self.curve[-1].round

    @property
    def iterations(self) -> int:
        return self.curve[-1].iterations

    @property
    def failed(self) -> bool:
        return self.status in ("diverged", "infeasible")

    def __str__(self) -> str:
        chosen = f" (in place of Java PSL's {self.replaces})" if self.replaces else ""
        refined = f" (the last {self.refined} by bilevel)" if self.refined else ""
        resumed = f", resumed after round {self.resumed:,}" if self.resumed else ""
        return (
            f"{self.status}: {self.method}{chosen}, {self.rounds:,} rounds{refined},"
            f" {self.iterations:,} iterations{resumed}\n"
            f"training {self.metric}: {self.before:.4f} before, {self.after:.4f} after"
        )

    def summary(self) -> dict[str, Any]:
        """Everything but the curve, as `--json` prints it."""
        always = ("status", "method", "rounds", "iterations", "kept", "metric", "before", "after")
        optional = ("refined", "resumed", "replaces", "message")
        given = [name for name in optional if getattr(self, name)]
        return {name: getattr(self, name) for name in (*always, *given, "seconds", "weights")}


class Fit(NamedTuple):
    """All that a learned model is made from."""

    weights: Mapping[int, float]  # by rule, for those whose written weight is to change
    tables: Mapping[str, np.ndarray]
    learning: Learning
