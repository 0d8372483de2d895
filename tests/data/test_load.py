import random

import numpy as np
import pytest

from pslpy import PSLError, PSLWarning
from pslpy.data.keys import find_rows, group_rows
from pslpy.data.store import Store
from tests.data.loading import KNOWS, as_dict, atoms, dataset, refusal

TRUST = """
observed Knows(Person, Person)
target Trusts(Person, Person)
1: Knows(A, B) -> Trusts(A, B)
"""
LETTERS = "target Letter(Image, one Char)\ndomain Char = {a, b}"


def test_a_folder_gives_three_tables(folder):
    files = {"Knows.tsv": "", "trusts.TARGETS.csv": "1,2\n", "Trusts.truth.txt": "1\t2\t0.5\n"}
    loaded = dataset(folder(files | {"README.md": "", ".~lock.Knows.csv": ""}), TRUST)
    knows, trusts = loaded.listings["KNOWS"], loaded.listings["TRUSTS"]
    assert (len(knows.observations), knows.targets, trusts.observations) == (0, None, None)
    assert as_dict(loaded.store, trusts.targets) == {("1", "2"): 0.0}
    assert (trusts.targets.valued, trusts.truth.valued, loaded.java) == (False, True, False)


def test_every_fault_is_reported_at_once(folder):
    files = {
        "Knows.csv": "a,b,2\nc,d,3\n",
        "knows.tsv": "",
        "Knows.targets.tsv": "",
        "Trusts.tsv": "x\ty\na\tb\n",
        "Trusts.targets.tsv": "a\tb\n",
    }
    with pytest.raises(PSLError) as caught:
        dataset(folder(files), TRUST)
    assert [f"{fault.place}: {fault.cause}" for fault in caught.value.faults] == [
        "knows.tsv: this holds the same table as Knows.csv",
        "Knows.targets.tsv: Knows is declared `observed`, so it cannot have targets",
        "Knows.csv:1: the value '2' is not a number in [0, 1]",
        "Knows.csv:2: the value '3' is not a number in [0, 1]",
        "Trusts.targets.tsv:1: Trusts(a, b) is a target here, but is observed at Trusts.tsv:2",
    ]


def test_many_bad_rows_are_counted():
    message = refusal({"Knows": [(i, i, 2) for i in range(1000)]})
    assert message.count("is not a number") == 5 and "(and 995 more bad rows)" in message


def test_a_latent_predicate_has_no_truth():
    assert "cannot have truth" in refusal({"Kind.truth": ["a"]}, "latent Kind(Person)")


def test_a_constant_outside_its_domain_is_refused():
    message = refusal({"Letter.truth": [(1, "a"), (2, "B")]}, LETTERS)
    assert "row 2: 'B' is not in the domain of Char, in Letter(2, B)" in message
    assert "did you mean b?" in message


def test_targets_may_omit_the_one_column(folder):
    short = {("1",): 0.0, ("2",): 0.0}
    assert atoms({"Letter.targets": [1, 2]}, LETTERS, "targets") == short
    assert atoms(folder({"Letter.targets.csv": "Image\n1\n2\n"}), LETTERS, "targets") == short
    assert atoms({"Letter.targets": [(1, "a")]}, LETTERS, "targets") == {("1", "a"): 0.0}
    assert "differs from the first" in refusal(folder({"Letter.targets.csv": "1\n2,a\n"}), LETTERS)
    assert "found 1 column" in refusal({"Letter.truth": [1]}, LETTERS)


@pytest.mark.parametrize("name", ["Know.tsv", "knows_obs.txt", "Knows.xlsx", "Knows.csv.txt"])
def test_missing_data_names_the_near_miss(folder, name):
    message = refusal(folder({name: ""}), TRUST)
    assert "the rules use Knows, but it has no data" in message
    assert f"did you mean {name}?" in message


@pytest.mark.parametrize("name", ["Trusts.target.tsv", "trusts_targets.csv", "Trusts.true.tsv"])
def test_a_near_miss_is_announced(folder, name):
    with pytest.warns(PSLWarning, match=f"{name} was not read"):
        dataset(folder({"Knows.tsv": "", name: ""}), TRUST)


def test_a_spare_file_is_no_near_miss(folder):
    loaded = dataset(folder({"Knows.tsv": "1\t2\n", "Knows.old.tsv": "", "notes.txt": ""}), TRUST)
    assert len(loaded.listings["KNOWS"].observations) == 1


def test_an_unknown_key_is_refused():
    message = refusal({"Knows": [], "Trusts.target": []}, TRUST)
    assert "no table 'Trusts.target'" in message and "did you mean Trusts.targets?" in message


def test_computed_predicates_and_updates_need_no_data():
    assert dataset({}, TRUST, computed=["knows"]).listings["KNOWS"].observations is None
    update = {"Trusts": [(1, 2)], "Trusts.targets": [(1, 2)]}
    assert len(dataset(update, TRUST, partial=True).listings["TRUSTS"].observations) == 1
    assert "not a number" in refusal({"Trusts": [(1, 2, 3)]}, TRUST, partial=True)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (
            KNOWS + "\nobserved Smokes(Person)",
            {"Knows": [("ann", "bob"), ("bob", "ann")], "Smokes": ["Ann"]},
            "both have type Person, but share no constants: 'ann' against 'Ann'",
        ),
        (KNOWS, {"Knows": [("ann", "Bob"), ("bob", "Ann")]}, "'ann' against 'Ann'"),
        (
            "1: Ad(P) -> Buy(P)",
            {"Ad": ["007"], "Buy.targets": [7]},
            "joined on P at model.psl:1:1, but share no constants: '007' against '7'",
        ),
        ("1: !Buy(P)", {"Buy.targets": ["ann"], "Buy.truth": ["ANN"]}, "targets and truth share"),
    ],
)
def test_columns_that_share_nothing_are_announced(model, data, message):
    with pytest.warns(PSLWarning, match=message) as caught:
        dataset(data, model)
    assert len(caught) == 1


def test_one_shared_constant_in_many_is_enough():
    data = {"Ad": range(10_002), "Buy.targets": range(10_001, 20_000)}
    assert len(dataset(data, "1: Ad(P) -> Buy(P)").listings["AD"].observations) == 10_002


@pytest.mark.parametrize("seed", range(5))
def test_rows_are_sorted_distinct_and_keep_their_place(seed):
    chance = random.Random(seed)
    words = ["a", "b", "0", "1", "01", "é"]
    rows = [tuple(chance.choices(words, k=2)) for _ in range(40)]
    loaded = dataset({"Knows": rows})
    found = loaded.listings["KNOWS"].observations
    codes = list(map(tuple, found.arguments.T.tolist()))
    assert codes == sorted(set(codes))
    listed = list(as_dict(loaded.store, found))
    assert set(listed) == set(rows)
    for i, atom in enumerate(listed):
        assert found.place(i) == f"data['Knows'], row {rows.index(atom) + 1}"


def test_codes_never_change():
    store = Store()
    texts = ["b", "7", "07", "a\x01b", "", "2147483647", "2147483648", "b"]
    first = store.encode(texts)
    assert (first[[1, 5]] == [7, 2**31 - 1]).all() and len(set(first)) == 7
    dataset({"Knows": [("a", "b"), ("c", "a")]}, store=store)
    assert store.encode(texts).tolist() == first.tolist()
    assert store.decode(first).tolist() == texts
    assert store.fetch("SHOW TABLES")["name"].tolist() == ["constants"]


def test_keys_match_rows_too_wide_for_one_integer():
    table = np.random.default_rng(0).choice(np.int32([-(2**31), 0, 2**31 - 1]), (5, 60))
    distinct, group = group_rows(table)
    assert distinct.T.tolist() == [list(row) for row in sorted(set(map(tuple, table.T.tolist())))]
    assert find_rows(distinct, table).tolist() == group.tolist()
    assert find_rows(distinct, np.ones((5, 1), np.int32)).tolist() == [-1]


def test_each_near_miss_is_announced(folder):
    with pytest.warns(PSLWarning, match="was not read") as told:
        dataset(folder({"Knows.tsv": "", "trusts_targets.tsv": "", "trusts_truth.tsv": ""}), TRUST)
    assert len(told) == 2


def test_what_is_no_table_is_one_fault():
    message = refusal({"Knows": 3}, TRUST)
    assert "is not a table" in message and "has no data" not in message


@pytest.mark.parametrize("text", ["Who\nann\nbob\n", "who\np1\np2\n"])
def test_a_header_that_files_share_is_announced(folder, text):
    with pytest.warns(PSLWarning, match="was read as an atom") as told:
        dataset(folder({"Ad.csv": text, "Old.csv": text}), "observed Ad(P)\nobserved Old(P)")
    assert len(told) == 2


@pytest.mark.filterwarnings("error")
def test_a_first_row_that_files_share_is_no_header(folder):
    text = "ann\nbob\ncy\ndee\n"
    loaded = dataset(folder({"Ad.csv": text, "Old.csv": text}), "observed Ad(P)\nobserved Old(P)")
    assert len(loaded.listings["AD"].observations) == 4
