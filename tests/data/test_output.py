import numpy as np
import pandas as pd
import pytest

from pslpy import PSLError
from pslpy.data.output import check_writable, read_predictions, write_atoms
from pslpy.data.store import Store
from tests.data.loading import KNOWS, as_dict, model_of

PREDICATE = model_of(KNOWS).predicates["KNOWS"]
AWKWARD = ["Person", '"a,b"', " x ", "", "007", "7", "\\N", "o'", '"', "Zoë", "#", "a;b"]


def table(store, rows):
    arguments = store.encode([text for atom in rows for text in atom]).reshape(-1, 2).T
    return PREDICATE.columns, arguments, np.array(list(rows.values()))


@pytest.mark.parametrize("format", ["tsv", "parquet"])
@pytest.mark.parametrize("rows", [{(a, b): 0.125 for a in AWKWARD for b in AWKWARD}, {}])
def test_output_reads_back_exactly(tmp_path, format, rows):
    store, other, out = Store(), Store(), tmp_path / "it's [new]*"
    write_atoms(store, out, {"KNOWS": table(store, rows)}, format)
    assert as_dict(other, read_predictions(other, out, PREDICATE)) == rows


def test_the_text_format(tmp_path):
    store = Store()
    rows = {("b", "7"): 1 / 3, ("7", 'a"'): -0.0, ("1", "1"): 1 - 1e-12}
    write_atoms(store, tmp_path, {"KNOWS": table(store, rows)}, "tsv")
    assert [path.name for path in tmp_path.iterdir()] == ["KNOWS.txt"]
    assert (tmp_path / "KNOWS.txt").read_text() == 'b\t7\t0.33333333\n7\ta"\t0.0\n1\t1\t1.0\n'


def test_a_tab_needs_parquet(tmp_path):
    store = Store()
    plain, tabbed = table(store, {("a", "b"): 1.0}), table(store, {("a\tb", "7"): 1 / 3})
    check_writable(store, tmp_path, [plain[1]], "tsv")
    with pytest.raises(PSLError, match="--format parquet"):
        check_writable(store, tmp_path, [plain[1], tabbed[1]], "tsv")
    write_atoms(store, tmp_path, {"KNOWS": tabbed}, "parquet")
    saved = pd.read_parquet(tmp_path / "KNOWS.parquet").to_dict("list")
    assert saved == {"Person_0": ["a\tb"], "Person_1": ["7"], "value": [1 / 3]}


def test_a_failure_leaves_the_old_files(tmp_path):
    store = Store()
    (tmp_path / "A.txt").write_text("old")
    (tmp_path / "B.txt").mkdir()
    with pytest.raises(PSLError, match="it is a folder"):
        write_atoms(store, tmp_path, dict.fromkeys("AB", table(store, {("a", "b"): 1.0})), "tsv")
    assert (tmp_path / "A.txt").read_text() == "old" and len(list(tmp_path.iterdir())) == 2
    with pytest.raises(PSLError, match="is not a folder"):
        check_writable(store, tmp_path / "A.txt" / "out", [], "tsv")


def test_predictions_must_be_in_one_format(tmp_path):
    store = Store()
    assert read_predictions(store, tmp_path, PREDICATE) is None
    for format in ("tsv", "parquet"):
        write_atoms(store, tmp_path, {"KNOWS": table(store, {("a", "b"): 1.0})}, format)
    with pytest.raises(PSLError, match="remove the older one"):
        read_predictions(store, tmp_path, PREDICATE)
