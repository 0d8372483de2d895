"""A small model, and ways to look at a server."""

import time

import pslpy

TEXT = """observed Knows(From: Person, To: Person)
target Trusts(From: Person, To: Person) where Knows(From, To)
3: Knows(A, B) -> Trusts(A, B) ^2
1: !Trusts(A, B) ^2
"""
MODEL = pslpy.parse(TEXT)
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
OTHERS += " AND backend_type = 'client backend'"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_nothing_is_left(database):
    eventually(lambda: database.run(f"SELECT count(*) {OTHERS}") == [(0,)])
    assert database.run("SELECT relname FROM pg_class WHERE relpersistence <> 'p'") == []
