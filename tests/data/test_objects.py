import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from pslpy import PSLError, PSLWarning
from pslpy.data.store import Store
from pslpy.resources import Resources
from tests.data.loading import KNOWS, SMOKES, atoms, dataset, refusal

COLUMNS = {"a": ["007", "NA", "7"], "b": [7, -1, 2**40], "value": [0.25, 1.0, 0.0]}
EXPECTED = {("007", "7"): 0.25, ("NA", "-1"): 1.0, ("7", str(2**40)): 0.0}
ROWS = list(zip(*COLUMNS.values(), strict=True))


def in_sqlite(rows):
    with closing(sqlite3.connect("my data?.db")) as database, database:
        database.execute('CREATE TABLE "raw rows" (a, b, value)')
        database.executemany('INSERT INTO "raw rows" VALUES (?, ?, ?)', rows)
        database.execute('CREATE VIEW knows AS SELECT * FROM "raw rows"')
    return "sqlite:///my data%3F.db"


def in_duckdb(rows):
    with duckdb.connect("it's.duckdb") as database:
        database.execute("CREATE TABLE raw (a VARCHAR, b BIGINT, value DOUBLE)")
        database.executemany("INSERT INTO raw VALUES (?, ?, ?)", rows)
        database.execute("CREATE VIEW knows AS SELECT * FROM raw")
    return "duckdb:///it's.duckdb"


def in_parquet(rows):
    pd.DataFrame(rows, index=[5, 1, 9], columns=list(COLUMNS)).to_parquet("knows.parquet")
    return "."


def in_csv(rows):
    pd.DataFrame(rows, columns=list(COLUMNS)).to_csv("any name.csv")
    return {"Knows": Path("any name.csv")}


def frame(rows):
    return pd.DataFrame(rows, columns=list(COLUMNS))


SOURCES = {
    "rows": lambda rows: {"Knows": rows},
    "generator": lambda rows: {"knows": (list(row) for row in rows)},
    "records": lambda rows: {"Knows": frame(rows).to_dict("records")},
    "array": lambda rows: {"Knows": np.array(rows, object)},
    "pandas": lambda rows: {"Knows": frame(rows)},
    "floats": lambda rows: {"Knows": frame(rows).astype({"b": float})},
    "objects": lambda rows: {"Knows": frame(rows).astype({"b": float}).astype(object)},
    "categories": lambda rows: {"Knows": frame(rows).astype({"a": "category", "b": "category"})},
    "nullable": lambda rows: {"Knows": frame(rows).convert_dtypes()},
    "indexed": lambda rows: {"Knows": frame(rows).set_index(["a", "b"])["value"]},
    "value first": lambda rows: {"Knows": frame(rows)[["value", "a", "b"]]},
    "polars": lambda rows: {"Knows": pl.from_pandas(frame(rows))},
    "lazy polars": lambda rows: {"Knows": pl.from_pandas(frame(rows)).lazy()},
    "arrow": lambda rows: {"Knows": pa.table(frame(rows))},
    "arrow reader": lambda rows: {"Knows": pa.table(frame(rows)).to_reader()},
    "csv": in_csv,
    "parquet": in_parquet,
    "sqlite": in_sqlite,
    "duckdb": in_duckdb,
}
pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_atoms_and_codes(source):
    loaded = dataset(SOURCES[source](ROWS[::-1]))
    twin = dataset({"Knows": ROWS}, store=Store(Resources(threads=1)))
    assert atoms({"Knows": ROWS}) == EXPECTED
    rows, expected = (d.listings["KNOWS"].observations for d in (loaded, twin))
    assert rows.arguments.tolist() == expected.arguments.tolist()
    assert (loaded.store.decode(rows.arguments) == twin.store.decode(expected.arguments)).all()
    assert rows.values.tolist() == expected.values.tolist()
    assert rows.valued and rows.arguments.flags.c_contiguous


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((None, 1, 0.5), "argument 1 of Knows is missing"),
        (("x", None, 0.5), "argument 2 of Knows is missing"),
        (("x", 1, None), "the value"),
        (("x", 1, 1.5), "the value '1.5' is not a number in [0, 1]"),
    ],
)
def test_every_source_names_a_bad_row(source, row, cause):
    place = "csv:3" if source == "csv" else "row 2"
    assert f"{place}: {cause}" in refusal(SOURCES[source]([ROWS[0], row, ROWS[1]]))


def test_declared_names_choose_the_columns():
    table = pd.DataFrame({"note": ["x"], "b": ["bob"], "value": [0.5], "a": ["ann"]})
    assert atoms({"Knows": table}, "observed Knows(A: P, B: P)") == {("ann", "bob"): 0.5}
    assert "found 4 columns, but Knows takes 2 arguments" in refusal({"Knows": table})


def test_cells_are_spelt_as_in_a_file():
    cells = [1, 2.0, 2.5, "x", True, np.int64(3), pd.Timestamp("2020-01-02")]
    spelt = {(text,) for text in ["1", "2", "2.5", "x", "True", "3", "2020-01-02"]}
    assert set(atoms({"Smokes": cells}, SMOKES)) == spelt
    assert set(atoms({"Smokes": pd.Series(cells)}, SMOKES)) == spelt
    typed = {atom for cell in cells for atom in atoms({"Smokes": pd.Series([cell])}, SMOKES)}
    assert typed == spelt


@pytest.mark.parametrize("empty", [[], pd.DataFrame(), frame([]), nx.Graph(), sparse.eye(2) * 0])
def test_an_empty_table_is_not_a_missing_one(empty):
    assert not any(atoms({"Knows": empty}).values())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([("a", "b"), ("c",)], "row 2: found 1 column"),
        ([("a", ("b", "c"))], "row 1: \"('b', 'c')\" cannot be a constant"),
        ([("a", "\ud800")], "not valid Unicode"),
        (pd.DataFrame({"a": [2.0**60], "b": [1]}), "too large to have kept its digits"),
        (pa.table({"a": [[1]], "b": [1]}), "column 'a' holds BIGINT[]"),
        ({"a": [1]}, "a dict is not a table"),
        ("absent.csv", "absent.csv: cannot read it"),
        (sparse.csr_array([[0, 2]]), "entry [0, 1]: the value '2.0'"),
        (nx.DiGraph([(1, 2, {"weight": 1.5})]), "edge ('1', '2'): the value '1.5'"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    assert message in refusal({"Knows": table})


def test_a_matrix_lists_its_stored_entries():
    matrix = sparse.coo_array(([0.25, 0.25, 0.0], ([0, 0, 2], [1, 1, 0])))
    assert atoms({"Knows": matrix}) == {("0", "1"): 0.5, ("2", "0"): 0.0}
    assert matrix.nnz == 3
    assert "this has 2 dimensions" in refusal({"Smokes": matrix}, SMOKES)


def test_an_undirected_edge_gives_both_directions():
    edges = [("ann", 1, {"weight": 0.5}), (1, 1)]
    one_way = {("ann", "1"): 0.5, ("1", "1"): 1.0}
    assert atoms({"Knows": nx.DiGraph(edges)}) == one_way
    assert atoms({"Knows": nx.Graph(edges)}) == one_way | {("1", "ann"): 0.5}


def test_edge_weights_that_count_are_not_values():
    with pytest.warns(PSLWarning, match="edge weights are counts"):
        found = atoms({"Knows": nx.karate_club_graph()})
    assert len(found) == 2 * 78 and set(found.values()) == {1.0}


@pytest.mark.parametrize("make", [in_sqlite, in_duckdb])
def test_a_database_is_only_read(tmp_path, make):
    url = make(ROWS)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert atoms(url) == EXPECTED
    assert "no such database file" in refusal(url + "x")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_database_names_its_partitions_with_underscores():
    with closing(sqlite3.connect("d.db")) as database:
        database.execute("CREATE TABLE knows_targets AS SELECT 'ann', 'bob'")
        database.execute("CREATE TABLE smoke AS SELECT 'ann'")
    model = KNOWS.replace("observed", "target")
    message = refusal("sqlite:///d.db", model + "\n1: Smokes(A) -> Knows(A, A)")
    assert "did you mean d.db, table smoke?" in message
    assert atoms("sqlite:///d.db", model, "targets") == {("ann", "bob"): 0.0}


@pytest.mark.parametrize(
    "url",
    [
        "nosuchengine://ann:secret@host.invalid/db",
        "sqlite://ann:secret@/d.db",
        "://ann:secret@host.invalid",
        "nosuchengine:/ann:secret@host.invalid/db",
        "sqlite:///d.db?password=secret",
    ],
)
def test_no_message_holds_a_password(url):
    assert "secret" not in refusal(url)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_file_that_is_no_database_is_refused(folder, engine):
    folder({"d.csv": "ann,bob\n" * 100})
    assert "d.csv: cannot read it" in refusal(f"{engine}:///d.csv")


def saved(frame):
    frame.to_parquet("any.parquet")
    return "any.parquet"


PAIRS = pd.DataFrame({"a": ["x", "y"], "b": ["y", "z"], "score": [0.5, 0.25]})
VALUED, PLAIN = {("x", "y"): 0.5, ("y", "z"): 0.25}, {("x", "y"): 1, ("y", "z"): 1}
SCORES = {("ann",): 0.5, ("bob",): 0.25}
NOTED = pd.DataFrame({"Person": ["ann", "bob"], "value": [0.5, 0.25], "note": ["p", "q"]})


@pytest.mark.parametrize("form", [lambda frame: frame, pa.table, saved])
@pytest.mark.parametrize(
    ("given", "text", "expected"),
    [
        (PAIRS.set_index("a"), KNOWS, VALUED),
        (PAIRS[["a", "b"]].set_index("a"), KNOWS, PLAIN),
        (PAIRS.set_index(["a", "b"]).rename_axis([None, None]), KNOWS, VALUED),
        (PAIRS[["a", "b"]].rename_axis("row"), KNOWS, PLAIN),
        (PAIRS[["a", "b"]].set_axis(["r1", "r2"]), KNOWS, PLAIN),
        (PAIRS.set_axis([7, 3]), KNOWS, VALUED),
        (PAIRS.reset_index(), KNOWS, VALUED),
        (PAIRS[["score"]].set_axis(["ann", "bob"]), SMOKES, SCORES),
        (PAIRS[["score"]].rename_axis("id"), SMOKES, {("0",): 0.5, ("1",): 0.25}),
        (NOTED.set_index("Person"), SMOKES, SCORES),
    ],
)
def test_an_index_is_read_only_where_it_holds_arguments(given, text, expected, form):
    name = "Knows" if text == KNOWS else "Smokes"
    assert atoms({name: form(given)}, text) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (pd.Series({"ann": 0.5, "bob": 0.25}), SCORES),
        (pd.Series({"ann": 1, "bob": 0}), {("ann",): 1, ("bob",): 0}),
        (pd.Series({7: 0.5, 9: 1.0}), {("7",): 0.5, ("9",): 1}),
        (pd.Series({"ann": 0.5, "bob": 0.25}, dtype="Sparse[float]"), SCORES),
        (pd.Series([0.0, 1.0]), {("0",): 1, ("1",): 1}),
        (pd.Series(pd.period_range("2020", periods=1, freq="M")), {("2020-01",): 1}),
        (pa.array(["ann"]), {("ann",): 1}),
        (sparse.csr_matrix([[0], [0.5]]), {("1",): 0.5}),
    ],
)
def test_a_single_column(given, expected):
    assert atoms({"Smokes": given}, SMOKES) == expected


@pytest.mark.parametrize(("given", "expected"), [(PAIRS, VALUED), (PAIRS[["a", "b"]], PLAIN)])
def test_row_numbers_that_pandas_saves_are_passed_over(given, expected):
    with closing(sqlite3.connect("saved.db")) as database:
        given.to_sql("knows", database)
    assert atoms("sqlite:///saved.db") == expected
    given.to_csv("saved.csv")
    assert atoms({"Knows": "saved.csv"}) == expected


def test_a_refused_table_leaves_its_database_unlocked():
    with closing(sqlite3.connect("wide.db", timeout=0)) as database:
        PAIRS.assign(c=1, d=2).to_sql("knows", database, index=False)
        with pytest.raises(PSLError, match="5 columns") as kept:
            dataset("sqlite:///wide.db")
        database.execute("DROP TABLE knows")
        assert kept.value.place.endswith("table knows")
