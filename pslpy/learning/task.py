"""What every learner is given, and what it gives back in each round."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Longs
from pslpy.inference.problem import Problem
from pslpy.inference.rewards import linear_rewards
from pslpy.inference.settings import ROUGH, Admm
from pslpy.inference.solution import Solution, Start
from pslpy.learning.checkpoints import State
from pslpy.learning.hosts import Host, Part

_JITTER, _REVIVAL = 0.1, 0.5


class Round(NamedTuple):
    weights: Floats  # those that the learner would return now; it may change them later
    objective: float
    iterations: int  # of ADMM, so far
    state: State = MappingProxyType({})  # what it needs, as `Task.recalled`, to go on from here


class Metric(NamedTuple):
    name: str
    predicate: str
    sign: float  # 1 if higher is better, else -1
    of: Callable[[Floats], float]  # of the variables' values
    spelling: str = ""  # with its options


@dataclass(frozen=True, eq=False)
class Judge:
    """Scores weights by inference on some data."""

    host: Host
    metric: Metric
    # The vector of weights of `problem`, from that of the training problem.
    convert: Callable[[Floats], Floats] = np.asarray

    @property
    def problem(self) -> Problem:
        return self.host.problem

    def __call__(
        self, weights: Floats, settings: Admm = ROUGH, start: Start | None = None
    ) -> tuple[float, Solution]:
        vector = np.where(self.problem.hard, np.inf, self.convert(weights))
        solution = self.host.solve(self.problem.by_rule(vector), settings, start)
        return self.metric.of(solution.values), solution


@dataclass(frozen=True, eq=False)
class Task:
    judge: Judge  # on the training data
    truth: Floats  # by variable; NaN where it is latent
    start: Floats  # the vector of all weights
    frozen: Flags  # the weights that are not to be learned
    seed: int = 0
    resumed: Floats | None = None  # weights that an earlier learner reached
    recalled: State = field(default_factory=dict)  # this learner's state, from a checkpoint

    @property
    def problem(self) -> Problem:
        return self.judge.problem

    @property
    def host(self) -> Host:
        return self.judge.host

    @cached_property
    def counts(self) -> Floats:
        """The potentials of each weight."""
        return np.sum(self.host.map(_counts), axis=0)

    @cached_property
    def table_sizes(self) -> Longs:
        """For each weight, how many its rule has."""
        sizes = np.diff(self.problem.offsets)
        return np.repeat(sizes, sizes)

    @cached_property
    def learnable(self) -> Flags:
        return ~self.frozen & ~self.problem.hard & (self.counts > 0) & (self.start >= 0)

    @cached_property
    def labelled(self) -> Flags:
        return ~np.isnan(self.truth)

    @cached_property
    def scale(self) -> float:
        """The size of a typical weight: the median over the rules that have one."""
        sizes = self.problem.by_rule(np.abs(self.start) * (self.counts > 0))
        return float(np.median([size.max() for size in sizes if size.any()] or [1.0]))

    @cached_property
    def anchored(self) -> bool:
        """Whether weights that stay as they are give the others their scale."""
        return bool(self.start[~self.learnable & (self.counts > 0)].any())

    @cached_property
    def cornered(self) -> bool:
        """Whether so many hinges are linear that the MAP state jumps between corners."""
        pairs = zip(self.problem.program.rules, self.problem.program.counts, strict=True)
        linear = sum(count for rule, count in pairs if not (rule.squared or rule.hard))
        return bool(linear > self.counts.sum() / 4)

    @cached_property
    def slopes(self) -> Floats:
        """The linear terms that negative weights stand for."""
        slopes = np.zeros(len(self.truth))
        if (self.start < 0).any():
            for variables, own in self.host.map(_slopes, self.problem.by_rule(self.start)):
                slopes[variables] += own
        return slopes

    def first_weights(self) -> Floats:
        """Where learning begins. Chance tells apart latent states that would move as one."""
        if self.resumed is not None:
            # A rule that the earlier learner switched off may have no gradient left to return by.
            single = self.learnable & (self.table_sizes == 1)
            return np.where(single, np.maximum(self.resumed, _REVIVAL * self.start), self.resumed)
        weights, own = self.start.copy(), self.learnable
        if not weights[own].any():
            weights[own] = 0.1 * self.scale
        if not self.labelled.all():
            noise = np.random.default_rng(self.seed).uniform(-_JITTER, _JITTER, own.sum())
            weights[own] = np.abs(weights[own] + noise * (weights[own] + 0.01 * self.scale))
        return weights


def _counts(part: Part) -> Floats:
    counts = np.zeros(part.counted.offsets[-1])
    for potentials in part.counted.potentials:
        if len(potentials.slots) == 1:
            counts[potentials.slots] += potentials.size
        else:
            np.add.at(counts, potentials.slots, 1.0)
    return counts


def _slopes(part: Part, weights: list[Floats]) -> tuple[Any, Floats]:
    return part.variables, linear_rewards(part.counted.program, weights)[0]
