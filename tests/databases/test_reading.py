"""PostgreSQL as the data."""

import sys
import traceback

import pytest

import pslpy
from pslpy import PSLError
from pslpy.cli.main import main
from pslpy.data import load
from pslpy.data.postgres import source
from tests.data.loading import KNOWS, SMOKES, as_dict, atoms, dataset, refusal
from tests.databases.trust import MODEL, OTHERS, TEXT, assert_nothing_is_left
from tests.postgres_server import free_port

ODD = ["007", "7", "it's", 'a "b"', "tab\there", "line\nbreak", "back\\slash", "%s", "\\.", "日本"]


def test_text_is_kept_exactly_across_batches(postgres, monkeypatch):
    monkeypatch.setattr(source, "_BATCH_ROWS", 3)
    rows = [(text, -i, i / 16) for i, text in enumerate(ODD)]
    postgres.run('CREATE TABLE "Knows" ("a%s""" text, b int, value float8)')
    with postgres.connect() as connection:
        connection.cursor().executemany('INSERT INTO "Knows" VALUES (%s, %s, %s)', rows)
    expected = {(text, str(number)): value for text, number, value in rows}
    for scheme in ("postgresql", "postgres", "postgresql+psycopg"):
        url = postgres.url.replace("postgresql", scheme)
        assert atoms(url, "observed Knows(A, B)") == expected
    assert_nothing_is_left(postgres)


def test_each_type_is_spelt_as_in_a_file(postgres):
    cells = {
        "7::smallint": "7",
        "9007199254740993": "9007199254740993",
        "7::float8": "7",
        "2.5::real": "2.5",
        "2.50::numeric": "2.50",
        "true": "True",
        "'ann'::char(8)": "ann",
        "'2020-01-02'::date": "2020-01-02",
        "'2020-01-02'::timestamp": "2020-01-02",
        f"'{'0' * 32}'::uuid": "00000000-0000-0000-0000-000000000000",
    }
    columns = ", ".join(f"{cell} AS c{i}" for i, cell in enumerate(cells))
    postgres.run(f"CREATE MATERIALIZED VIEW wide AS SELECT {columns}, 0.25::numeric AS value")
    model = f"observed Wide({', '.join(f'T{i}' for i in range(len(cells)))})"
    assert atoms(postgres.url, model) == {tuple(cells.values()): 0.25}


def test_columns_go_by_name_and_a_schema_can_be_chosen(postgres):
    postgres.run(
        """CREATE SCHEMA "my data"; CREATE TABLE smokes (person text); CREATE TABLE knows (a int);
        CREATE VIEW "my data".smokes AS SELECT '{1}'::int[] AS tags, true AS value, 'ann' AS person;
        CREATE VIEW "my data".knows AS SELECT 0 AS index, 'ann' AS a, 'bob' AS b"""
    )
    assert atoms(postgres.url, SMOKES) == {}
    assert atoms(f"{postgres.url}?schema=my%20data", SMOKES) == {("ann",): 1.0}
    assert atoms(f"{postgres.url}?schema=my%20data", KNOWS) == {("ann", "bob"): 1.0}
    assert "schema in the URL does not exist" in refusal(f"{postgres.url}?schema=other")


def test_the_faults_of_all_tables_are_named_and_nothing_is_written(postgres):
    postgres.run(
        """CREATE TABLE a AS VALUES (1, 0.5::float8), (NULL, 0.5), (3, NULL);
        CREATE TABLE b AS VALUES ('x'), (NULL); CREATE TABLE c AS SELECT '{1}'::int[] AS tags;
        CREATE SEQUENCE s; CREATE VIEW d AS SELECT nextval('s'); CREATE TABLE e AS SELECT 1"""
    )
    message = refusal(postgres.url, "\n".join(f"observed {name}({name}s)" for name in "ABCDE"))
    for part in (
        "table a, row 2: argument 1 of A is missing",
        "table a, row 3: the value",
        "table b, row 2: argument 1 of B is missing",
        "table c: column 'tags' holds integer[]",
        "table d: cannot read it: cannot execute nextval() in a read-only transaction",
    ):
        assert part in message
    assert "table e" not in message
    assert_nothing_is_left(postgres)


def after_the_first_table(monkeypatch, action):
    stage, actions = load.stage, [action]

    def staging(*arguments):
        staged = stage(*arguments)
        while actions:
            actions.pop()()
        return staged

    monkeypatch.setattr(load, "stage", staging)
    monkeypatch.setattr(load.Store, "map", lambda _, work, items, *__: list(map(work, items)))


def test_all_tables_are_read_as_they_were_at_one_moment(postgres, monkeypatch):
    postgres.run("CREATE TABLE a AS SELECT 1; CREATE TABLE b AS SELECT 1")
    after_the_first_table(monkeypatch, lambda: postgres.run("INSERT INTO b VALUES (2)"))
    loaded = dataset(postgres.url, "observed A(T)\nobserved B(T)")
    assert as_dict(loaded.store, loaded.listings["B"].observations) == {("1",): 1.0}
    assert len(postgres.run("SELECT * FROM b")) == 2


def test_a_dropped_connection_is_a_clear_error(postgres, monkeypatch):
    postgres.run("CREATE TABLE a AS SELECT 1; CREATE TABLE b AS SELECT 1")
    drop = f"SELECT pg_terminate_backend(pid, 5000) {OTHERS}"
    after_the_first_table(monkeypatch, lambda: postgres.run(drop))
    message = refusal(postgres.url, "observed A(T)\nobserved B(T)")
    assert "table b: cannot read it: the connection to the server was lost" in message


SLIPS = [
    "postgresql://postgres:SECRET@HOST/postgres",
    "postgresql://postgres:SECRET@CLOSED/postgres",
    "postgresql://postgres;SECRET@HOST/postgres",
    "postgresql://postgres:a@SECRET@HOST/postgres",
    "postgresql://postgres:SECRET/postgres",
    "postgresql://LOGIN@HOST/postgres&password=SECRET",
    "postgresql://LOGIN@HOST/postgres?pasword=SECRET",
    "postgresql://LOGIN@HOST/postgres?sslmode=disable?password=SECRET",
    "postgresql://LOGIN@HOST/postgres?schema=public?password=SECRET",
    "postgresql://LOGIN@HOST/postgres?connect_timeout=SECRET",
    "postgersql://postgres:SECRET@HOST/postgres",
    "postgresql:/postgres:SECRET@HOST/postgres",
    "postgresql//postgres:SECRET@HOST/postgres",
    "postgresql:postgres:SECRET@HOST/postgres.json",
    "postgres:SECRET@HOST/postgres",
    " postgresql://postgres:SECRET@HOST/postgres",
    "host=127.0.0.1 password='a SECRET'",
    "duckdb:///postgres:SECRET@HOST/postgres",
]


@pytest.mark.parametrize("slip", SLIPS)
def test_no_slip_shows_the_password(slip, postgres_server, tmp_path, caplog):
    caplog.set_level("DEBUG", "psycopg")
    url = slip.replace("HOST", f"127.0.0.1:{postgres_server.port}")
    url = url.replace("CLOSED", f"127.0.0.1:{free_port()}")
    url = url.replace("LOGIN", f"postgres:{postgres_server.password}")
    rows = {"Knows": [("ann", "bob")]}
    for options in ({"data": url}, {"data": {"Knows": url}}, {"store": url}, {"output": url}):
        with pytest.raises(PSLError) as caught:
            MODEL.infer(**{"data": rows} | options)
        said = "".join(traceback.format_exception(caught.value)) + caplog.text
        assert "SECRET" not in said and postgres_server.password not in said
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "words",
    [
        "infer URL",
        "URL",
        "infer m.psl URL",
        "infer m.psl --stroe URL",
        "infer m.psl --stroe=URL",
        "infer m.psl --threads URL",
        "infer m.psl --memory URL",
        "infer m.psl --report URL",
        "learn m.psl -o URL",
        "evaluate m.psl URL",
    ],
)
def test_a_misplaced_url_is_not_repeated(words, capsys):
    for url in ("postgresql://ann:a SECRET@host.invalid/db", "host=x password='a SECRET'"):
        with pytest.raises(SystemExit) as caught:
            main([word.replace("URL", url) for word in words.split()])
        assert caught.value.code == 2
        assert "SECRET" not in capsys.readouterr().err


def test_no_output_holds_the_password(postgres, tmp_path, capsys):
    postgres.run(
        """CREATE TABLE knows AS VALUES ('ann', 'bob'), ('bob', 'ann');
        CREATE TABLE trusts_truth AS VALUES ('ann', 'bob'); CREATE TABLE knows_old ()"""
    )
    (tmp_path / "m.psl").write_text(TEXT)
    both = "--data", postgres.url, "--store", postgres.url
    assert main(["learn", "m.psl", *both, "-o", "learned.psl", "--report", "learned.html"]) == 0
    assert main(["infer", "learned.psl", *both, "-o", postgres.url, "--report", "run.html"]) == 0
    program = pslpy.load("learned.psl").ground(postgres.url, store=postgres.url)
    said = [*capsys.readouterr(), repr(vars(program)), repr(vars(program.solve()))]
    said += [path.read_text() for path in tmp_path.iterdir()]
    assert len(said) == 8 and postgres.password not in "".join(said)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    for name in [name for name in sys.modules if name.startswith("pslpy.data.postgres.")]:
        monkeypatch.delitem(sys.modules, name)
    assert "pip install '.[postgres]'" in refusal("postgresql://host.invalid/db")
