"""Files are read in pieces, and small tables without SQL. Neither may show."""

import pytest

from pslpy.data import contents, digits
from pslpy.data.store import Store
from tests.data.loading import KNOWS, SMOKES, as_dict, atoms, dataset, only_sql, refusal


@pytest.mark.parametrize("piece", [1, 5, 11])
def test_numbers_and_text_across_pieces(piece, folder, monkeypatch):
    monkeypatch.setattr(digits, "_PIECE", piece)
    monkeypatch.setattr(contents, "_PIECE", piece)
    columns = digits.read_numbers(b"a\tb\n1\t20\n300\t4\n5\t6", 4, "\t", 2)
    assert columns.tolist() == [[1, 300, 5], [20, 4, 6]]
    assert digits.read_numbers(b"1\t20\n300\t4\n5\t06\n", 0, "\t", 2) is None
    assert atoms(folder({"Knows.tsv": "東京\tZoë\n"})) == {("東京", "Zoë"): 1}
    cut = "ann\tbob\ncy\t東".encode()[:-1]
    assert "Knows.tsv:2: this is not UTF-8" in refusal(folder({"Knows.tsv": cut}))


def test_codes_do_not_depend_on_which_tables_took_sql():
    def codes(smokers):
        data = {"Knows": [("bob", "Zoë"), ("7", "bob")], "Smokes": smokers}
        listings = dataset(data, f"{KNOWS} {SMOKES}").listings
        return [listings[key].observations.arguments.tolist() for key in ("KNOWS", "SMOKES")]

    plain, unusual = [("bob", 1), ("cy", 1)], [("bob", "100%"), ("cy", "true")]
    with only_sql():
        expected = codes(plain)
    assert codes(plain) == codes(unusual) == expected


def test_early_constants_keep_their_codes_once_sql_starts():
    store = Store()
    rows = dataset({"Knows": [("bob", "ann")]}, store=store).listings["KNOWS"].observations
    assert store._database is None
    assert sorted(store.fetch("FROM constants")["text"]) == ["ann", "bob"]
    assert as_dict(store, rows) == {("bob", "ann"): 1}
    assert store.encode(["bob", "ann"]).tolist() == rows.arguments[:, 0].tolist()
