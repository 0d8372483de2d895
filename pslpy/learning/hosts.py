"""Where a program's potentials are: whole in this process, or in parts on a cluster's workers.

Learners hold only vectors over the weights and the variables. What must pass over the potentials
is sent to each part as a function, and so is written once for both.
"""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from pslpy.arrays import Floats
from pslpy.inference import admm
from pslpy.inference.iteration import Team
from pslpy.inference.problem import Problem
from pslpy.inference.settings import Admm
from pslpy.inference.solution import Solution, Start

Outcome = TypeVar("Outcome")
# It yields numbers for its part's boundary, and is sent their sums over all parts.
Exchanging = Generator[Floats, Floats, Outcome]

_WORTH_A_THREAD = 50_000  # potentials


class Part(Protocol):
    """Its variables have numbers of its own; its weights have those of the whole."""

    @property
    def variables(self) -> Any: ...  # picks them from a vector over all variables
    @property
    def owned(self) -> int: ...  # how many, the first ones, are not copies of another part's
    @property
    def boundary(self) -> np.ndarray: ...  # those that other parts hold too
    @property
    def counted(self) -> Problem: ...  # the potentials that no other part counts
    @property
    def problem(self) -> Problem: ...  # and with them, the lone potentials of its copies
    def team(self) -> Team: ...


class Held(Protocol):
    """A state beside each part."""

    def call(self, function: Callable, *arguments: Any, rounds: int = 0) -> list:
        """What `function(state, *arguments)` returns on each, in at most `rounds` exchanges."""


class Host(Protocol):
    @property
    def problem(self) -> Problem: ...  # for the layout of the weights; it may lack the potentials
    @property
    def connected(self) -> bool: ...  # whether any part has a boundary
    def map(self, function: Callable, *arguments: Any) -> list: ...
    def hold(self, make: Callable, *arguments: Any) -> Held: ...
    def assemble(self, owned: Sequence[Floats]) -> Floats: ...
    def solve(self, weights: list[Floats], settings: Admm, start: Start | None) -> Solution: ...
    def side_by_side(self, *jobs: Callable[[], Floats]) -> list[Floats]: ...
    def persist(self, attempt: Callable[[], Outcome]) -> Outcome:
        """Try again whenever a worker has died with a held state."""


class Lasting:
    """A held state that is made again when it is lost."""

    def __init__(self, host: Host, make: Callable, *arguments: Any) -> None:
        self._host, self._recipe = host, (make, *arguments)
        self._held: Held | None = None

    def use(self, work: Callable[[Held, bool], Outcome]) -> Outcome:
        """Do `work` on it, which is told whether the state is new."""

        def attempt() -> Outcome:
            earlier, self._held = self._held, None
            held = self._host.hold(*self._recipe) if earlier is None else earlier
            outcome, self._held = work(held, earlier is None), held
            return outcome

        return self._host.persist(attempt)


class Whole:
    """The host in this process, which is also its one part."""

    variables, boundary, connected = slice(None), np.empty(0, np.int32), False

    def __init__(self, problem: Problem) -> None:
        self.problem = self.counted = problem
        self.owned, threads = problem.program.variable_count, problem.program.database.store.threads
        self._team = Team(ThreadPoolExecutor(max(1, threads - 1)), threads, problem.room)

    def team(self) -> Team:
        """Half of the threads, since two chains run side by side."""
        return self._team._replace(size=max(1, self._team.size // 2))

    def map(self, function: Callable, *arguments: Any) -> list:
        return [function(self, *arguments)]

    def hold(self, make: Callable, *arguments: Any) -> Held:
        return _Here(make(self, *arguments))

    def assemble(self, owned: Sequence[Floats]) -> Floats:
        return owned[0]

    def solve(self, weights: list[Floats], settings: Admm, start: Start | None) -> Solution:
        return admm.solve(self.problem, weights, settings, start=start, threads=self._team.size)

    def side_by_side(self, *jobs: Callable[[], Floats]) -> list[Floats]:
        """What each job returns. They run on threads of their own if the program is large."""
        results: dict[int, Floats] = {}

        def keeping(at: int) -> Callable[[], None]:
            return lambda: results.__setitem__(at, jobs[at]())

        small = sum(self.problem.program.counts) < _WORTH_A_THREAD
        self._team.run([keeping(at) for at in range(len(jobs))], small=small)
        return [results[at] for at in range(len(jobs))]

    def persist(self, attempt: Callable[[], Outcome]) -> Outcome:
        return attempt()


class _Here(NamedTuple):
    state: Any

    def call(self, function: Callable, *arguments: Any, rounds: int = 0) -> list:
        outcome = function(self.state, *arguments)
        if isinstance(outcome, Generator):
            try:
                alone = next(outcome)
                while True:
                    alone = outcome.send(alone)
            except StopIteration as stop:
                outcome = stop.value
        return [outcome]
