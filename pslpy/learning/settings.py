"""The options of each learner."""

from dataclasses import dataclass, field
from typing import Any, Literal


def _count(default: int, least: int = 1) -> Any:
    return field(default=default, metadata={"at_least": least})


def _step(default: float) -> Any:
    return field(default=default, metadata={"above": 0, "at_most": 100})


def _amount(default: float | None) -> Any:
    return field(default=default, metadata={"at_least": 0, "at_most": 1e12})


@dataclass(frozen=True)
class Learner:
    rounds: int = _count(100)  # at most
    # Stop once neither the metric nor the objective improves by this share. 0 never stops.
    tolerance: float = field(default=1e-3, metadata={"at_least": 0, "below": 1})
    keep: Literal["best", "last"] = "best"
    refine: int = _count(0, least=0)  # rounds of `bilevel` to follow, from the best weights


@dataclass(frozen=True)
class Latent(Learner):
    """What paired-dual learning shares with its baselines."""

    rounds: int = _count(300)
    step: float = _step(0.2)
    regularization: float = _amount(0.003)
    entropy: float | None = _amount(None)  # the weight of the default surrogate
    level: bool = True  # keep the mean weights of interchangeable latent states equal


@dataclass(frozen=True)
class PairedDual(Latent):
    refine: int = _count(60, least=0)
    iterations: int = _count(2)  # on each of the two states, in each round
    warmup: int = _count(10, least=0)


@dataclass(frozen=True)
class Primal(Latent):
    precision: float = field(default=1e-3, metadata={"above": 0, "below": 1})


@dataclass(frozen=True)
class Em(Primal):
    updates: int = _count(10)  # of the weights, for each guess at the latent values


@dataclass(frozen=True)
class Perceptron(Learner):
    step: float = _step(0.2)


@dataclass(frozen=True)
class MaxMargin(Learner):
    step: float = _step(0.2)
    regularization: float = _amount(0.01)


@dataclass(frozen=True)
class Energy(Learner):
    step: float = _step(0.1)


@dataclass(frozen=True)
class Pseudolikelihood(Learner):
    step: float = _step(0.3)
    regularization: float = _amount(0.01)
    samples: int = field(default=16, metadata={"at_least": 2, "at_most": 1000})


@dataclass(frozen=True)
class Bilevel(Learner):
    rounds: int = _count(60)
    step: float = _step(0.3)
    regularization: float = _amount(0.03)
    iterations: int = _count(5)
    loss: Literal["squared", "absolute", "ranking"] | None = None  # None: as suits the metric


@dataclass(frozen=True)
class Search(Learner):
    rounds: int = _count(150)
    step: float = field(default=1.0, metadata={"above": 0, "at_most": 10})


@dataclass(frozen=True)
class Dcd:
    """The structured SVM, for models that are searched."""

    loss: Literal["hamming", "f1", "b_cubed"] = "hamming"
    c: float = field(default=0.1, metadata={"at_least": 1e-9, "at_most": 1e9})
    example: str | None = None  # the type whose constants name the examples
    example_weights: str | None = None  # an observed predicate over that type
    rounds: int = _count(50)  # at most
    tolerance: float = field(default=0.01, metadata={"at_least": 0, "below": 1})  # duality gap
    restarts: int | None = field(default=None, metadata={"at_least": 1, "at_most": 10**6})
    keep: Literal["best", "last"] = "best"  # `best` is the written weights if those do better


SUPERVISED, THROUGH_LATENTS = Energy(refine=40), PairedDual()  # the defaults


@dataclass(frozen=True)
class Amortize:
    """Trains only the evaluation function of amortized search."""

    rounds: int = _count(40)


LEARNERS: dict[str, type] = {
    "paired_dual": PairedDual,
    "em": Em,
    "primal": Primal,
    "bilevel": Bilevel,
    "perceptron": Perceptron,
    "pseudolikelihood": Pseudolikelihood,
    "max_margin": MaxMargin,
    "energy": Energy,
    "search": Search,
    "dcd": Dcd,
    "amortize": Amortize,
}
