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


@pytest.fixture(scope="session")
def _second_database(postgres_server):
    return postgres_server.another()


@pytest.fixture
def postgres(_second_database):
    """An empty database."""
    query = "SELECT oid::regnamespace::text FROM pg_namespace WHERE nspname !~ '^(pg_|inform)'"
    schemas = ", ".join(name for (name,) in _second_database.run(query))
    _second_database.run(f"DROP SCHEMA {schemas} CASCADE; CREATE SCHEMA public")
    return _second_database
