"""The persistent store, and DuckDB under a memory limit."""

import gc
import json
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pytest

from pslpy import PSLError
from pslpy.data import persistent
from pslpy.data.files import TextFile
from pslpy.data.spill import SpillFolder
from pslpy.data.store import Store
from pslpy.data.tables import Shape
from pslpy.resources import Resources
from tests.data.loading import KNOWS, SMOKES, as_dict, dataset, model_of

URL = "duckdb:///store.duckdb"
BOTH = f"{KNOWS}\n{SMOKES}"


@pytest.fixture
def read(monkeypatch):
    """The names of the files that were parsed. The folder starts with two."""
    Path("Knows.tsv").write_text("bob\tann\t0.5\n7\tcy\t1\nann\t7\t0.25\n")
    Path("Smokes.tsv").write_text("cy\nann\n")
    names, stage = [], persistent.stage
    monkeypatch.setattr(persistent, "stage", lambda *a: names.append(a[1].name) or stage(*a))
    return names


def outcome(model=BOTH, store=URL):
    """Everything that a load gives: codes, constants, values and warnings, or else its faults."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            loaded = dataset(".", model, Store(Resources(store=store)))
        except PSLError as error:
            return str(error)
    tables = [listing.observations for listing in loaded.listings.values() if listing.observations]
    found = [(rows.arguments.tolist(), as_dict(loaded.store, rows), rows.valued) for rows in tables]
    return found, {str(warning.message) for warning in said}


def test_only_a_changed_file_is_read_again(read):
    assert outcome() == outcome(store=None) and len(read) == 2
    assert outcome() == outcome(store=None) and len(read) == 2
    before = os.stat("Smokes.tsv")
    Path("Smokes.tsv").write_text("al\nann\n")  # the same size, and a constant that shifts codes
    os.utime("Smokes.tsv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert outcome() == outcome(store=None) and read[2:] == ["Smokes.tsv"]
    assert outcome() == outcome(store=None) and len(read) == 3
    assert sorted(os.listdir()) == ["Knows.tsv", "Smokes.tsv", "store.duckdb"]


def test_a_changed_declaration_is_heeded(read):
    Path("Knows.tsv").write_text("From\tTo\nann\tbob\n")
    models = "observed Knows(From: P, To: P)", "observed Knows(To: P, From: P)"
    first, second = (outcome(model) for model in models)
    assert first != second == outcome(models[1], store=None)


def test_warnings_and_faults_are_repeated(read):
    Path("Knows.tsv").write_text("Friends\nann\tbob \nbob\tann\ncy\tann\n")
    first = outcome()
    assert len(first[1]) == 2 and outcome() == first == outcome(store=None) and len(read) == 2
    narrow = f"{BOTH}\ndomain Person = {{ann, bob}}"
    assert "Knows.tsv:4" in outcome(narrow) == outcome(narrow, store=None) and len(read) == 2


def test_a_file_that_changes_while_it_is_read_is_not_kept(read, monkeypatch):
    stage = persistent.stage
    with monkeypatch.context() as patch:
        change = lambda *given: Path("Smokes.tsv").write_text("al\n") and stage(*given)  # noqa: E731
        patch.setattr(persistent, "stage", change)
        outcome(SMOKES)
    Path("Smokes.tsv").write_text("cy\nann\n")
    assert outcome(SMOKES) == outcome(SMOKES, store=None)


def test_runs_may_share_it(read):
    def load(model):
        loaded = dataset(".", model, Store(Resources(store=URL)))
        return as_dict(loaded.store, next(iter(loaded.listings.values())).observations)

    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(load, [KNOWS, SMOKES] * 4))
    assert found == [outcome(model, store=None)[0][0][1] for model in (KNOWS, SMOKES)] * 4


def test_format_1_opens_and_a_later_one_is_refused(read):
    shape = Shape(model_of(SMOKES).predicates["SMOKES"], "observations")
    digest = persistent.digest_of(TextFile(Path("Smokes.tsv")), shape)
    entry = [os.path.abspath("Smokes.tsv"), "SMOKES observations", digest, True, False, ["old"]]
    with duckdb.connect("store.duckdb") as database:
        database.execute(
            """CREATE TABLE rows0 (a0 INTEGER, value DOUBLE);
            INSERT INTO rows0 VALUES (-3, 0.5), (4, 1);
            CREATE TABLE texts0 AS SELECT -3 AS code, 'kept' AS text;
            CREATE TABLE pslpy_store AS SELECT 1 AS format, ? AS entries""",
            [json.dumps([entry])],
        )
    assert outcome(SMOKES) == ([([[-1, 4]], {("kept",): 0.5, ("4",): 1.0}, True)], {"old"})
    with duckdb.connect("store.duckdb") as database:
        database.execute("UPDATE pslpy_store SET format = 2")
    assert "this store has format 2" in outcome(SMOKES)


@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize(
    "made", ["TABLE mine (a INT)", "VIEW mine AS SELECT 1", "MACRO mine() AS 1"]
)
def test_the_users_own_database_is_left_alone(made, used, read):
    if used:
        outcome(SMOKES)
    with duckdb.connect("store.duckdb") as database:
        database.execute(f"CREATE {made}")
    before = Path("store.duckdb").read_bytes()
    assert "holds mine, which pslpy did not write" in outcome()
    assert Path("store.duckdb").read_bytes() == before


def test_another_kind_of_file_is_left_alone(read):
    assert "cannot read the store" in outcome(store="duckdb:///Smokes.tsv")
    assert Path("Smokes.tsv").read_text() == "cy\nann\n"


def test_duckdb_spills_to_a_private_folder_that_goes(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    (tmp_path / "pslpy-spill-of-a-killed-run" / "rows").mkdir(parents=True)
    os.utime(tmp_path / "pslpy-spill-of-a-killed-run", (0, 0))
    store = Store(Resources(memory=40e6))
    large = "CREATE TABLE {} AS SELECT hash(range) AS a, hash(-range) AS b FROM range(1500000)"
    store.fetch(large.format("first"))
    (folder,) = tmp_path.iterdir()
    os.utime(folder, (0, 0))
    SpillFolder(str(tmp_path))  # as another run would, which must spare this one's
    assert list(folder.iterdir()) and folder.stat().st_mode & 0o077 == 0
    assert np.array_equal(store.fetch("SELECT count(a) AS n FROM first")["n"], [1_500_000])
    with pytest.raises(PSLError, match="out of memory"):
        store.fetch("SELECT list(a) FROM first")
    store.fetch("SET max_temp_directory_size = '40MB'")
    with pytest.raises(PSLError, match="no room on the disk"):
        store.fetch("; ".join(map(large.format, ["second", "third"])))
    del store
    gc.collect()
    assert not folder.exists()
