"""Results as tables."""

import sqlite3
from contextlib import closing

import duckdb
import pytest

import pslpy
from pslpy import PSLError
from pslpy.data import exports
from tests.databases.trust import MODEL, OTHERS, TEXT

ODD = ["007", "7", "it's", 'a "b",', "tab\there", "line\r\nbreak", "\\N", "\\.", "日本"]
TWO = pslpy.parse(f"{TEXT}latent Wary(Person)\n1: Knows(A, B) -> Wary(A) ^2\n1: !Wary(A)")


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
    pslpy.parse("target Trusts(Who)\n1: Trusts(A) ^2").infer({"Trusts.targets": ["a"]}, output=url)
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
