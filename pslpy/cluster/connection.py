"""The link to a Dask scheduler, whose failures become errors that a user can act on."""

import asyncio
import hashlib
import os
import time
import weakref
from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError, futures_of
from distributed.deploy import Cluster as Deployment

from pslpy.data.urls import parse_url
from pslpy.errors import PSLError
from pslpy.resources import Resources

_PACKAGE = Path(__file__).parents[1]
_PATIENCE = 10.0  # seconds, for a scheduler to answer and for a first worker to join
_RETURN_PATIENCE = 60.0  # and for one to come back, once all have left
_GLANCE = 0.5  # seconds between looks at which workers are alive
_LARGE_GRAPHS = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
_FIX = "give the address that `dask scheduler` printed, such as tcp://10.0.0.1:8786"
_CONNECTED: dict[int, "Cluster"] = {}  # by the id of a call's resources


class StateLost(Exception):
    """What a worker held beside its part is gone. Dask rebuilds the part, but not that."""


def connect(resources: Resources) -> "Cluster":
    """The cluster of one call, with workers that can run this pslpy."""
    if resources.store is not None and parse_url(resources.store).drivername == "postgresql":
        raise PSLError(
            "a PostgreSQL store and a cluster cannot be combined: the workers run their own joins",
            fix="leave out --store; --data can still read from PostgreSQL",
        )
    if not isinstance(given := resources.cluster, Client | Deployment | str) or given == "":
        shown = "empty text" if isinstance(given, str) else f"a {type(given).__name__}"
        raise PSLError(f"the cluster must be a Dask client or an address, not {shown}", fix=_FIX)
    if id(resources) not in _CONNECTED:
        _CONNECTED[id(resources)] = Cluster(given)
        weakref.finalize(resources, _CONNECTED.pop, id(resources))
    return _CONNECTED[id(resources)]


def fingerprint() -> str:
    """Of the source, since two installations from git can share a version number."""
    texts = (path.read_text("utf-8") for path in sorted(_PACKAGE.rglob("*.py")))
    return hashlib.sha256("".join(texts).encode()).hexdigest()


class Cluster:
    def __init__(self, given: Any) -> None:
        self.client: Any = given if isinstance(given, Client) else _own_client(given)
        self._checked: set[str] = set()
        # For each future, the keys of the tasks without inputs that it is computed from.
        self._origins: weakref.WeakKeyDictionary[Future, set] = weakref.WeakKeyDictionary()
        self._fingerprint = fingerprint()
        if self.client is not given:
            weakref.finalize(self, self.client.close)
        if self.client.asynchronous or self.client.status != "running":
            raise PSLError("the cluster's client must be running, and not asynchronous")
        self._address = self.client.scheduler.address
        with self._failures():
            self._check("the scheduler", self.client.run_on_scheduler)
            self._checked = set(self._alive(_PATIENCE))
            self._check_workers(self._checked)

    def workers(self) -> list[str]:
        """Their addresses."""
        with self._failures():
            alive = self._alive(_RETURN_PATIENCE)
            self._check_workers(set(alive) - self._checked)
        self._checked.update(alive)
        return alive

    def submit(self, function: Callable, *arguments: Any, near: str | None = None) -> Future:
        """A pure task, which Dask runs again if its result is lost."""
        place: Any = {"workers": [near], "allow_other_workers": True} if near else {}
        with self._failures(), dask.config.set(_LARGE_GRAPHS):
            future = self.client.submit(function, *arguments, pure=False, **place)
        self._origins[future] = self._origins_of(futures_of(arguments)) or {future.key}
        return future

    def submit_pinned(
        self, tasks: dict, places: Mapping[Any, str], wanted: list, inputs: Sequence[Future]
    ) -> list[Future]:
        """A graph whose tasks run where `places` says, or not at all."""
        workers = {key: [address] for key, address in places.items()}
        layer, name = MaterializedLayer(tasks, {"workers": workers.get}), fresh_name("graph")
        graph = HighLevelGraph({name: layer}, {name: set()})
        with self._failures(), dask.config.set(_LARGE_GRAPHS):
            futures = self.client.get(graph, wanted, sync=False)
        self._origins.update(dict.fromkeys(futures, self._origins_of(inputs)))
        return futures

    def gather(self, futures: Sequence[Future], pinned: Collection[str] = ()) -> list:
        """Their results. Raises `StateLost` if one of the `pinned` workers leaves first."""

        async def fetch() -> list:
            await _finished(futures)
            return await self.client.gather(list(futures), asynchronous=True)

        with self.cancelling(futures):
            return self._watching(fetch, pinned)

    def wait(self, futures: Sequence[Future]) -> None:
        """Until all are computed. Raises the error of the first that fails."""
        self._watching(lambda: _finished(futures), ())

    def homes(self, futures: Sequence[Future]) -> list[str]:
        """The worker that holds each, once all are computed."""
        while True:
            self.wait(futures)
            alive = self.workers()
            with self._failures():
                holders = self.client.who_has(futures)
            found = [sorted(set(holders[future.key]).intersection(alive)) for future in futures]
            if all(found):
                return [addresses[0] for addresses in found]
            time.sleep(_GLANCE)

    @contextmanager
    def cancelling(self, futures: Sequence[Future]) -> Iterator[None]:
        """A traceback would keep these on the cluster, so any exception cancels them."""
        try:
            yield
        except BaseException:
            self.cancel(futures)
            raise

    def cancel(self, futures: Sequence[Future]) -> None:
        """Lets go of them, and for a task without inputs, of all that is computed from it.

        `Client.cancel` would break the client's connection if a task between has no future.
        """
        keys = {future.key for future in futures}
        derived = [future for future, own in self._origins.copy().items() if own & keys]
        for future in (*futures, *derived):
            future.release()

    def _origins_of(self, futures: Sequence[Future]) -> set:
        return {key for future in futures for key in self._origins.get(future, ())}

    def _watching(self, work: Callable[[], Coroutine], pinned: Collection[str]) -> Any:
        """Dask would wait for ever on a task that no worker is left to run."""
        with self._failures():
            running = asyncio.run_coroutine_threadsafe(work(), self.client.loop.asyncio_loop)
            try:
                while not wait([running], _GLANCE).done:
                    if not set(pinned).issubset(self._alive(_RETURN_PATIENCE)):
                        raise StateLost
                return running.result()
            finally:
                running.cancel()

    def _alive(self, patience: float) -> list[str]:
        deadline = time.monotonic() + patience
        while not (alive := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise PSLError(
                    "the cluster has no workers",
                    place=self._address,
                    fix=f"start some with `dask worker {self._address}`",
                )
            time.sleep(min(_GLANCE, patience))
        return sorted(alive)

    def _check_workers(self, addresses: Collection[str]) -> None:
        if addresses:
            self._check("a worker", self.client.run, workers=list(addresses))

    def _check(self, who: str, run: Callable, **options: Any) -> None:
        fix = "install the same pslpy on the client, the scheduler and every worker"
        try:
            found = run(fingerprint, **options)
        except (ImportError, AttributeError) as error:
            cause = f"{who} lacks this version of pslpy: {error}"
            raise PSLError(cause, place=self._address, fix=fix) from None
        for place, theirs in (found if isinstance(found, dict) else {self._address: found}).items():
            if theirs != self._fingerprint:
                raise PSLError(f"{who} has another version of pslpy", place=place, fix=fix)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            if self.client.status != "running":
                raise ClosedClientError
            yield
        except KilledWorker as error:
            raise PSLError(
                f"{error.allowed_failures + 1} workers in turn died on the same piece of work",
                place=self._address,
                fix="their logs say why; they may need more memory",
            ) from None
        except (OSError, CancelledError, ClosedClientError) as error:
            cause = "the connection to the cluster was lost, or the work was cancelled"
            raise PSLError(cause, place=self._address) from error


async def _finished(futures: Sequence[Future]) -> None:
    for future in futures:
        await future.exception()
        if future.status in ("error", "cancelled"):
            await future


def fresh_name(kind: str) -> str:
    """Dask groups tasks by the words before the random part."""
    return f"{kind}-{os.urandom(16).hex()}"


def _own_client(given: Any) -> Client:
    if isinstance(given, str) and "@" in given:  # and so may hold a password
        raise PSLError("a scheduler's address has no user or password", fix=_FIX)
    try:
        return Client(given, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise PSLError("no Dask scheduler answers there", place=str(given), fix=_FIX) from error
