"""PostgreSQL as the store."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pslpy
from pslpy import PSLError
from pslpy.data.postgres import server
from pslpy.data.store import Store
from pslpy.grounding import shards
from pslpy.grounding.sql import Check, Join
from pslpy.grounding.tables import Relation, numbered
from pslpy.resources import Resources
from tests.databases.trust import OTHERS, assert_nothing_is_left, eventually

TRIANGLES = pslpy.parse(
    """observed Knows(Person, Person)
    target Trusts(A: Person, B: Person) where Knows(A, B)
    2: Knows(A, B) -> Trusts(A, B) ^2
    1: Trusts(A, B) & Trusts(B, C) & Knows(A, C) -> Trusts(A, C) ^2
    1: !Trusts(A, B) ^2
    Trusts(A, +B) <= 2 ."""
)
RANDOM = np.random.default_rng(0)
DATA = {"Knows": [(a, b, RANDOM.random()) for a, b in np.argwhere(RANDOM.random((25, 25)) < 0.3)]}
SLEEPING = f"SELECT count(*) {OTHERS} AND wait_event = 'PgSleep'"


def rows_of(join, store):
    found = (shards.stacked(m.substitution + m.ids, m.size) for m in shards.run_join(join, store))
    return sorted(map(tuple, np.concatenate(list(found), axis=1).T.tolist()))


@pytest.mark.parametrize("seed", range(4))
def test_joins_agree_with_duckdb_and_send_each_table_once(seed, postgres_server, monkeypatch):
    random = np.random.default_rng(seed)
    codes = np.array([-(2**31) + 1, -1, 0, 2**31 - 1, *random.integers(-50, 50, 6)], np.int32)
    edges, marked, barred = (
        numbered(np.unique(random.choice(codes, shape), axis=1))
        for shape in ((2, 60), (2, 20 * (seed % 2)), (1, 2))
    )
    join = Join(
        required=(Relation(edges, ("A", "B")), Relation(edges, ("B", "C"))),
        optional=(Relation(marked, ("A", "C")),),
        forbidden=(Relation(barred, ("C",)),),
        checks=(Check("!=", "A", "C"),),
        variables=("A", "B", "C", -7),
        ids=(0, 1, 2),
    )
    monkeypatch.setattr(shards, "_SHARD_CELLS", 200)
    sent, copy_data = [], server.copy_data
    monkeypatch.setattr(server, "copy_data", lambda columns: sent.append(1) or copy_data(columns))
    expected = rows_of(join, Store())
    assert len(expected) > 40 and len(shards.shards_of(join)) > 3
    assert rows_of(join, Store(Resources(store=postgres_server.url))) == expected
    assert len(sent) == 3


def test_runs_at_once_give_one_answer_whatever_the_order_of_rows(postgres, monkeypatch):
    postgres.run("CREATE TABLE atoms0 AS SELECT 1")
    monkeypatch.setattr(shards, "_SMALLEST_SHARD", 50)
    first = TRIANGLES.infer(DATA, store=postgres.url, threads=1)
    fetch, shuffled = server.Session.fetch, "SELECT * FROM ({}) AS own ORDER BY random()"
    monkeypatch.setattr(
        server.Session, "fetch", lambda own, sql, cells: fetch(own, shuffled.format(sql), cells)
    )
    with ThreadPoolExecutor(2) as pool:
        others = list(
            pool.map(lambda n: TRIANGLES.infer(DATA, store=postgres.url, threads=n), [2, 3])
        )
    for other in others:
        assert other.objective == first.objective and other["Trusts"].equals(first["Trusts"])
    assert first.objective == pytest.approx(TRIANGLES.infer(DATA).objective, rel=2e-4)
    assert_nothing_is_left(postgres)
    assert postgres.run("SELECT * FROM atoms0") == [(1,)]


def test_a_join_that_is_too_large_stops_at_its_limit(postgres_server):
    table = numbered(np.stack([np.arange(3000), np.zeros(3000)]).astype(np.int32))
    required = tuple(Relation(table, (name, "K")) for name in "ABCD")
    join = Join(required, ids=(0, 1, 2, 3))
    sql = shards.join_sql(join, range(4), 10)
    url = f"{postgres_server.url}?options=-cstatement_timeout%3D20s"
    own = Store(Resources(store=url)).server
    assert len(shards.fetch_remotely(own, join, sql, [range(3000)] * 4, 0)[0]) == 10


@pytest.mark.parametrize("fault", ["dropped", "interrupted"])
def test_a_fault_in_a_join_leaves_nothing(fault, postgres, monkeypatch):
    store, join = (
        Store(Resources(2, store=postgres.url)),
        Join((Relation(numbered(np.int32([[1]])), ("A",)),)),
    )
    fetch, finished = server.Session.fetch, []

    def strike():
        eventually(lambda: postgres.run(SLEEPING) == [(2,)])
        if fault == "dropped":
            postgres.run(f"SELECT pg_terminate_backend(pid) {OTHERS}")
        else:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises((PSLError, KeyboardInterrupt)) as caught:
        slow = "SELECT 0 AS c0 FROM pg_sleep(40)"
        patch.setattr(server.Session, "fetch", lambda own, _, cells: fetch(own, slow, cells))
        threading.Thread(target=strike).start()
        store.map(lambda _: finished.extend(shards.run_join(join, store)), range(2))
    assert not finished
    if fault == "dropped":
        assert "the connection to the server was lost" in str(caught.value)
    else:
        assert caught.type is KeyboardInterrupt
    assert_nothing_is_left(postgres)
    assert [found.size for found in shards.run_join(join, store)] == [1]


def test_a_killed_run_leaves_nothing(postgres):
    script = (
        "import sys, pslpy\n"
        "def wait(phase, *_):\n"
        "    if phase == 'grounding': print(flush=True); input()\n"
        "model = pslpy.parse('1: A(X) -> B(X)')\n"
        "model.ground({'A': [1], 'B.targets': [1]}, store=sys.argv[1], progress=wait)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": os.getcwd()}
    with subprocess.Popen(
        [sys.executable, "-c", script, postgres.url], env=environment, **pipes
    ) as process:
        process.stdout.readline()
        held = postgres.run("SELECT relname FROM pg_class WHERE relpersistence = 't'")
        process.kill()
    assert held
    assert_nothing_is_left(postgres)


def test_sqlite_is_refused_as_a_store():
    with pytest.raises(PSLError, match="SQLite cannot be the store"):
        TRIANGLES.infer(DATA, store="sqlite:///store.db")
