"""A Dask cluster on the loopback interface, and fixtures for any test that needs one."""

import logging
from contextlib import contextmanager

import pytest


@contextmanager
def local_cluster(workers, **options):
    """A client of single-threaded workers, each a process of its own, with no dashboard."""
    import dask
    from distributed import Client, LocalCluster

    with (
        # On a busy machine a killed worker is slow to return, and must not be given up for lost.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        LocalCluster(
            n_workers=workers,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            **{"threads_per_worker": 1} | options,
        ) as deployment,
        Client(deployment, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def cluster():
    """The client of two workers."""
    with local_cluster(2) as client:
        yield client


@pytest.fixture
def cutting(monkeypatch):
    """Even a small component is cut, if it is most of its program."""
    monkeypatch.setattr("pslpy.cluster.partition._WORTH_CUTTING", 0)
