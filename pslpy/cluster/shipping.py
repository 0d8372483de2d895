"""Carries the numbered atoms to the workers, each of which works with its own resources."""

import copy
import threading
import weakref
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any, TypeVar

from distributed import Future, get_worker

from pslpy.arrays import Ints, Texts
from pslpy.cluster.connection import Cluster
from pslpy.data.store import Store
from pslpy.grounding.database import Database, Recipe
from pslpy.language.model import Comparison, leaves
from pslpy.resources import Resources, available_memory

Cargo = TypeVar("Cargo")
# Of a worker's limit. A room fills to 80% of its own, and Dask evicts results at 70% of that.
_MEMORY_SHARE = 0.75
_RESOURCES: weakref.WeakKeyDictionary[Any, Resources] = weakref.WeakKeyDictionary()
_STORES: weakref.WeakValueDictionary[str, Store] = weakref.WeakValueDictionary()
_LOCK = threading.Lock()


class NamesNeeded(Exception):
    """A worker met a fault that only the client, which has the constants' texts, can word."""


class _NamelessStore(Store):
    def decode(self, codes: Ints) -> Texts:
        raise NamesNeeded


def worker_resources() -> Resources:
    """The threads and the room of the worker that runs this task."""
    worker = get_worker()
    limit = min(worker.memory_manager.memory_limit or inf, available_memory())
    return _RESOURCES.setdefault(worker, Resources(worker.state.nthreads, _MEMORY_SHARE * limit))


def worker_store() -> Store:
    """This worker's store, which goes with the last result that uses it."""
    with _LOCK:
        if (store := _STORES.get(name := get_worker().id)) is None:
            store = _STORES[name] = _NamelessStore(worker_resources())
        return store


class Shipped:
    """A database without what only the client has: its store, listings and functions."""

    def __init__(self, database: Database) -> None:
        for rule in database.model.rules:
            tests = (leaf for _, condition in rule.filters for leaf in leaves(condition))
            # The order of the constants needs their texts, so it is worked out and kept now.
            database.checks((*rule.guards, *(t for t in tests if isinstance(t, Comparison))))
        self._bare = _with_store(database, None)

    @cached_property
    def database(self) -> Database:
        return _with_store(self._bare, worker_store())

    def __getstate__(self) -> dict[str, Any]:
        return {"_bare": self._bare}

    def __sizeof__(self) -> int:
        tables = (atoms.table for atoms in self._bare.atoms.values())
        return self._bare.known.nbytes + sum(t.arguments.nbytes + t.ids.nbytes for t in tables)


def ship(cluster: Cluster, database: Database) -> Future:
    return publish(cluster, Shipped(database))


def publish(cluster: Cluster, cargo: Any, root: Future | None = None) -> Future:
    """Unlike scattered data, a task's argument stays on the scheduler, and outlives any worker.

    It is cancelled with `root`.
    """
    return cluster.submit(_published, cargo, root)


def _published(cargo: Cargo, root: object) -> Cargo:
    return cargo


def _with_store(database: Database, store: Any) -> Database:
    """A copy that keeps what the database has cached."""
    twin = copy.copy(database)
    dataset = replace(database.dataset, store=store, listings={})
    vars(twin).update(dataset=dataset, recipe=Recipe(database.model))
    return twin
