import os

import pytest


@pytest.fixture(scope="session")
def postgres_server():
    """One server for the whole session. Tests that make no table may share its first database."""
    from tests.postgres_server import programs, running_server

    if programs() is None:
        stop = pytest.fail if os.environ.get("PSLPY_REQUIRE_POSTGRES") else pytest.skip
        stop("no PostgreSQL server is installed")
    with running_server() as database:
        yield database


@pytest.fixture
def postgres(postgres_server):
    """An empty database."""
    return postgres_server.another()
