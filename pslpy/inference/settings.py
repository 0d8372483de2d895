"""The options of each way to infer."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Admm:
    # The proven gap to the optimum, as a share of the objective; hard rules hold to half of it.
    # None is 1e-4, and closer still for as long as that takes next to no time.
    tolerance: float | None = field(default=None, metadata={"at_least": 1e-12, "below": 1})
    max_iterations: int = field(default=100_000, metadata={"at_least": 1})


METHODS: dict[str, type] = {"admm": Admm}
