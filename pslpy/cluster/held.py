"""Changing state beside each part, and calls on it that exchange sums over the boundary.

Dask may run a pure task twice or anywhere, which changing state cannot bear. So these tasks are
pinned and numbered, and anything out of turn raises `StateLost`: never a wrong sum.
"""

import threading
from collections.abc import Callable, Generator, Sequence
from inspect import isgenerator
from typing import Any, NamedTuple, TypeVar

from dask.task_spec import Task, TaskRef
from distributed import Future

from pslpy.arrays import Floats
from pslpy.cluster.connection import Cluster, StateLost, fresh_name
from pslpy.cluster.parts import Part
from pslpy.errors import PSLError

Outcome = TypeVar("Outcome")
# Yields numbers for a part's boundary, and is sent their sums over all holders.
Talk = Generator[Floats, Floats, Outcome]
_ATTEMPTS = 5


def persist(attempt: Callable[[], Outcome]) -> Outcome:
    """What `attempt` returns, once it gets through without losing state."""
    for _ in range(_ATTEMPTS):
        try:
            return attempt()
        except StateLost:
            continue
    raise PSLError(
        f"the cluster's workers lost their work {_ATTEMPTS} times",
        fix="their logs say why; they may need more memory",
    )


class _Call(NamedTuple):
    function: Callable
    arguments: tuple
    makes: bool  # whether its result becomes the state


class _Box:
    """The state on one worker. It arrives empty wherever Dask copies it."""

    def __init__(self, part: Part | None = None) -> None:
        self.part, self.state, self.lock = part, None, threading.Lock()
        self.turn = 0 if part else None
        self._talk: Talk | None = None
        self._outcome, self._makes = None, False

    def __reduce__(self) -> tuple:
        return _Box, ()

    def begin(self, call: _Call, earlier: Sequence["_Box | None"]) -> Floats | None:
        states = [box and box.state for box in earlier]
        subject = self.part if call.makes else self.state
        self._outcome, self._makes = call.function(subject, *states, *call.arguments), call.makes
        if not isgenerator(self._outcome):
            return None
        self._talk = self._outcome
        message = self._send(None)
        while self._talk and self.part and not self.part.overlaps:
            message = self._send(message)
        return message

    def resume(self, messages: Sequence[Floats]) -> Floats | None:
        return self._send(self.part.total(messages)) if self._talk and self.part else None

    def finish(self) -> Any:
        assert not self._talk, "a call yielded more often than it had rounds"
        outcome, self._outcome = self._outcome, None
        if self._makes:
            self.state, outcome = outcome, None
        return outcome

    def _send(self, total: Any) -> Floats | None:
        assert self._talk
        try:
            return self._talk.send(total)
        except StopIteration as stop:
            self._talk, self._outcome = None, stop.value
            return None


def _take_turn(box: _Box, turn: int, call: _Call | None, last: bool, *inputs: Any) -> Any:
    with box.lock:
        expected, box.turn = box.turn, None
        if turn != expected:
            raise StateLost
        message = box.begin(call, inputs) if call else box.resume(inputs)
        outcome = box.finish() if last else message
        box.turn = turn + 1
        return outcome


class Held:
    """An object beside each part, for as long as this one lives."""

    def __init__(
        self, cluster: Cluster, parts: Sequence[Future], neighbours: Sequence[Sequence[int]]
    ) -> None:
        self._cluster, self._neighbours = cluster, neighbours
        self.homes, self._turns = cluster.homes(parts), [0] * len(parts)
        name = fresh_name("state")
        keys = [(name, at) for at in range(len(parts))]
        tasks = {k: Task(k, _Box, TaskRef(p.key)) for k, p in zip(keys, parts, strict=True)}
        self._boxes = cluster.submit_pinned(
            tasks, dict(zip(keys, self.homes, strict=True)), keys, parts
        )

    def make(
        self, function: Callable, *arguments: Any, rounds: int, earlier: Sequence["Held | None"]
    ) -> None:
        with self._cluster.cancelling(self._boxes):
            self._run(_Call(function, arguments, True), rounds, earlier)

    def call(self, function: Callable, *arguments: Any, rounds: int = 0) -> list:
        """`function(state, *arguments)` for each part; a `Talk` may yield `rounds` times."""
        return self._run(_Call(function, arguments, False), rounds, ())

    def release(self) -> None:
        self._cluster.cancel(self._boxes)

    def _run(self, call: _Call, rounds: int, earlier: Sequence["Held | None"]) -> list:
        if not self._usable():
            raise StateLost
        name, tasks, places, lasts = fresh_name("turn"), {}, {}, []
        for at, (box, home) in enumerate(zip(self._boxes, self.homes, strict=True)):
            neighbours = self._neighbours[at]
            count = rounds + 1 if neighbours else 1
            for step in range(count):
                key, last = (name, step, at), step == count - 1
                if step:
                    inputs: list = [TaskRef((name, step - 1, other)) for other in neighbours]
                else:
                    inputs = [held and held._box_on(at, home) for held in earlier]
                turn, first = self._turns[at] + step, None if step else call
                tasks[key] = Task(key, _take_turn, TaskRef(box.key), turn, first, last, *inputs)
                places[key] = home
            self._turns[at] += count
            lasts.append(key)
        futures = self._cluster.submit_pinned(tasks, places, lasts, self._boxes)
        return self._cluster.gather(futures, self.homes)

    def _usable(self) -> bool:
        return all(box.status in ("pending", "finished") for box in self._boxes)

    def _box_on(self, at: int, home: str) -> TaskRef | None:
        box = self._boxes[at]
        return TaskRef(box.key) if self.homes[at] == home and box.status == "finished" else None
