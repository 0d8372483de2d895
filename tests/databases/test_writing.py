"""Results as tables."""

import sqlite3
from contextlib import closing
from hashlib import sha512
from pathlib import Path

import duckdb
import pytest

import pslpy
from pslpy import PSLError
from pslpy.data import exports
from tests.databases.trust import MODEL, OTHERS, TEXT

ODD = ["007", "7", "it's", 'a "b",', "tab\there", "line\r\nbreak", "\\N", "\\.", "日本"]
TWO = pslpy.parse(f"{TEXT}latent Wary(Person)\n1: Knows(A, B) -> Wary(A) ^2\n1: !Wary(A)")
NARROWER = pslpy.parse("target Trusts(Who)\n1: Trusts(A) ^2")


def in_file(connect, path):
    def run(statement):
        with closing(connect(path)) as connection:
            rows = connection.execute(statement).fetchall()
            connection.commit()
            return rows

    return run


@pytest.fixture(params=["postgresql", "sqlite", "duckdb"])
def database(request):
    """Its URL, and a function that runs a statement in it."""
    if request.param == "postgresql":
        postgres = request.getfixturevalue("postgres")
        return postgres.url, postgres.run
    connect = {"sqlite": sqlite3.connect, "duckdb": duckdb.connect}[request.param]
    return f"{request.param}:///it's.db", in_file(connect, "it's.db")


def test_results_arrive_exactly_and_replace_earlier_ones(database):
    url, run = database
    assert MODEL.infer({"Knows": [("a", "b")]}).save(url) == ["trusts_inferred"]
    run('CREATE VIEW mine AS SELECT "from", "to", value FROM trusts_inferred')
    result = MODEL.infer({"Knows": [(a, b, 0.7) for a in ODD for b in ODD]}, output=url)
    assert sorted(run("SELECT * FROM mine")) == sorted(map(tuple, result["Trusts"].to_numpy()))

    run("DROP VIEW mine")
    NARROWER.infer({"Trusts.targets": ["a"]}, output=url)
    assert run("SELECT who FROM trusts_inferred") == [("a",)]


def test_a_table_of_the_users_is_never_replaced(database, monkeypatch):
    url, run = database
    MODEL.infer({"Knows": [("a", "b")]}, output=url)
    later = TWO.infer({"Knows": [("c", "d")]})
    monkeypatch.setattr(pslpy.Program, "solve", lambda *_, **__: pytest.fail("refused too late"))
    for change in (
        "CREATE TABLE wary_inferred AS SELECT 'mine' AS person, 1.0 AS value",
        "ALTER TABLE trusts_inferred ADD COLUMN note TEXT",
    ):
        run("DROP TABLE IF EXISTS wary_inferred")
        run(change)
        with pytest.raises(PSLError, match="which pslpy did not write"):
            later.save(url)
        with pytest.raises(PSLError, match="which pslpy did not write"):
            TWO.infer({"Knows": [("c", "d")]}, output=url)
        assert run('SELECT "from" FROM trusts_inferred') == [("a",)]


def test_results_beside_the_data_are_not_taken_for_data(database):
    url, run = database
    run("CREATE TABLE knows AS SELECT 'ann' AS a, 'bob' AS b")
    first, second = (MODEL.infer(url, output=url) for _ in range(2))
    assert first["Trusts"].equals(second["Trusts"]) and second.variables == 1


def test_a_dropped_connection_leaves_the_earlier_results(postgres, monkeypatch):
    TWO.infer({"Knows": [("a", "b")]}, output=postgres.url)
    fill = exports._Postgres.fill

    def dropping(self, table, *rest):
        if table == "wary_inferred":
            postgres.run(f"SELECT pg_terminate_backend(pid, 5000) {OTHERS}")
        fill(self, table, *rest)

    monkeypatch.setattr(exports._Postgres, "fill", dropping)
    with pytest.raises(PSLError, match="the connection to the server was lost"):
        TWO.infer({"Knows": [("c", "d")]}, output=postgres.url)
    assert postgres.run('SELECT "from" FROM trusts_inferred') == [("a",)]


def test_a_zero_byte_is_refused_by_name(postgres):
    with pytest.raises(PSLError, match="holds a zero byte"):
        MODEL.infer({"Knows": [("a\0b", "c")]}, output=postgres.url)


def test_an_open_transaction_that_read_the_results_holds_nothing_up(postgres, monkeypatch):
    monkeypatch.setattr(exports, "_LOCK_PATIENCE", "50ms")
    MODEL.infer({"Knows": [("a", "b")]}, output=postgres.url)
    with postgres.connect() as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM trusts_inferred")
        MODEL.infer({"Knows": [("c", "d")]}, output=postgres.url)
        assert reader.execute('SELECT "from" FROM trusts_inferred').fetchall() == [("a",)]
        with pytest.raises(PSLError, match="lock timeout"):
            NARROWER.infer({"Trusts.targets": ["a"]}, output=postgres.url)
    assert postgres.run('SELECT "from" FROM trusts_inferred') == [("c",)]


def test_a_table_that_cannot_be_replaced_is_refused_before_the_solve(postgres, monkeypatch):
    MODEL.infer({"Knows": [("a", "b")]}, output=postgres.url)
    postgres.run("CREATE VIEW mine AS SELECT * FROM trusts_inferred")
    monkeypatch.setattr(pslpy.Program, "solve", lambda *_, **__: pytest.fail("refused too late"))
    with pytest.raises(PSLError, match="other objects depend on it"):
        NARROWER.infer({"Trusts.targets": ["a"]}, output=postgres.url)
    with pytest.raises(PSLError, match="read-only transaction"):
        read_only = f"{postgres.url}?options=-cdefault_transaction_read_only%3Don"
        MODEL.infer({"Knows": [("a", "b")]}, output=read_only)


@pytest.mark.parametrize(
    "place", [{"output": "out"}, {"output": "sqlite:///out.db"}, {"store": "duckdb:///store.db"}]
)
def test_a_failed_write_is_named_and_leaves_every_file_as_it_was(place):
    resource = pytest.importorskip("resource")
    data = Path("data", "Knows.tsv")
    data.parent.mkdir()
    data.write_text("a\tb\n")
    MODEL.infer("data", **place)
    data.write_text("".join(f"a\t{sha512(b'%d' % row).hexdigest()}\n" for row in range(25_000)))
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_100_000, limits[1]))
    try:
        with pytest.raises(
            PSLError, match=r"cannot write [\w ]+: (File too large|disk I/O error)$"
        ):
            MODEL.infer("data", **place)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
