"""Computed predicates, against the same model with the function's whole table as data."""

from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pandas as pd
import pytest
from rapidfuzz import fuzz
from rapidfuzz.distance import JaroWinkler

import pslpy
from pslpy.data import functions
from tests.api.test_observe import potentials
from tests.random_models import random_case, seeds

pytestmark = pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")

NAMES = ["ann", "anna", "bob", "007", "7"]
PAIRS = [("ann", "anna"), ("ann", "bob"), ("bob", "bob"), ("007", "7")]
MATCHING = "1: Pair(A, B) & Alike(A, B) -> Same(A, B) ^2\n1: !Same(A, B) ^2"
DATA = {"Pair": PAIRS, "Same.targets": PAIRS}


class Spy:
    """A batch function that keeps its calls."""

    def __init__(self, scalar=lambda a, b: (len(a) + 2 * len(b)) % 3 / 2):
        self.scalar, self.calls = scalar, []

    def __call__(self, *columns):
        assert all(type(c) is list and set(map(type, c)) == {str} for c in columns)
        self.calls.append(list(zip(*columns, strict=True)))
        return list(map(self.scalar, *columns))

    @property
    def rows(self):
        return sorted(row for call in self.calls for row in call)


def computed_and_tabled(seed):
    """For each closed predicate of a random model, the potentials with it computed and listed."""
    case = random_case(seed)
    world = case.world
    closed = [name for name in world.arities if not world.targets[name]]
    for name in closed:
        rows = product([*world.constants, "77"], repeat=world.arities[name])
        table = {row: Random(str(row)).choice([0, 0, 0.3, 1]) for row in rows}
        tabled = replace(case, world=replace(world, observed=world.observed | {name: table}))
        data = {key: rows for key, rows in case.data.items() if key != name}
        model, spy = pslpy.parse(case.text), Spy(lambda *row, table=table: table[row])
        try:
            expected = model.ground(tabled.data, threads=1)
        except pslpy.PSLError:
            continue  # the whole table needs unlisted targets
        try:
            program = model.ground(data, functions={name: spy}, threads=1)
        except pslpy.PSLError as error:
            assert "nothing binds" in str(error)
            continue
        # Where an open atom had to bind, a wholly listed table has other groundings.
        if program._problem.program.rules == expected._problem.program.rules:
            yield potentials(program), potentials(expected)
        assert len(spy.rows) == len(set(spy.rows))


def test_a_function_equals_its_table_in_random_models():
    compared = [(seed, a == b) for seed in seeds(30) for a, b in computed_and_tabled(seed)]
    assert len(compared) >= len(seeds(30)) / 2
    assert [seed for seed, same in compared if not same] == []


@pytest.mark.parametrize(
    ("rule", "asked"),
    [
        ("1: Pair(A, B) & Alike(A, B) -> Same(A, B)", PAIRS[:3]),
        ("1: Pair(A, B) & Alike(A, B) & A != B -> Same(A, B)", PAIRS[:2]),
        ("1: Pair(A, B) & Alike(B, 'x') -> Same(A, B)", [(b, "x") for _, b in PAIRS[:2]]),
        ("1: Pair(A, B) & !Alike(A, B) -> !Same(A, B)", PAIRS[:3]),
        ("1: Alike(A, B) -> Same(A, B)", PAIRS),
        ("1: Same(A, B) = Alike(A, B)", PAIRS),
        ("1: Same(A, +B) <= 0.5 {B: Alike(A, B) & Pair(A, B)}", PAIRS[:3]),
        ("1: Same(A, +B) <= 0.5 {B: !Alike(A, B)}", PAIRS),
        ("1: Alike('a', 'b') -> Same('ann', 'bob')", [("a", "b")]),
    ],
)
def test_only_bound_tuples_are_computed(rule, asked):
    spy, data = Spy(), DATA | {"Pair": [*PAIRS[:3], (*PAIRS[3], 0)]}
    model = pslpy.parse(f"observed Pair(Name, Name)\n{rule}")
    model.ground(data, functions={"alike": spy})
    assert spy.rows == sorted(asked)
    assert len(spy.calls) == 1


def test_a_later_function_is_spared_where_an_earlier_one_is_zero():
    cheap, dear = Spy(lambda a, b: a[0] == b[0]), Spy()
    model = pslpy.parse("1: Pair(A, B) & Cheap(A, B) & Dear(A, B) -> Same(A, B)")
    model.ground(DATA, functions={"Cheap": cheap, "Dear": dear})
    assert dear.rows == [("ann", "anna"), ("bob", "bob")]


def test_no_tuple_is_computed_twice_across_rules_batches_and_updates(monkeypatch):
    monkeypatch.setattr(functions, "_BATCH", 3)
    spy = Spy()
    model = pslpy.parse(MATCHING + "\n1: Pair(A, B) & Alike(B, A) -> Same(A, B)")
    program = model.ground(DATA, functions={"Alike": spy})
    program.observe(retract={"Pair": PAIRS[:2]})
    program.observe({"Pair": [*PAIRS, ("x", "y")], "Same.targets": [("x", "y")]})
    assert spy.rows == sorted({p[::way] for p in [*PAIRS, ("x", "y")] for way in (1, -1)})
    assert max(map(len, spy.calls)) == 3


@pytest.mark.parametrize(
    ("where", "holds"),
    [
        ("Pair(A, B) & Alike(A, B)", lambda a, b, alike: (a, b) in PAIRS and alike),
        ("Pair(A, B) & !Alike(A, B)", lambda a, b, alike: (a, b) in PAIRS and not alike),
        ("Alike(A, B) & A != B", lambda a, b, alike: a != b and alike),
        ("Pair(A, B) | !Alike(A, B)", lambda a, b, alike: (a, b) in PAIRS or not alike),
    ],
)
def test_where_can_use_a_function(where, holds):
    text = f"observed Pair(Name, Name)\ntarget Same(A: Name, B: Name) where {where}\n"
    spy, model = Spy(), pslpy.parse(text + "1: Alike(A, 'x') -> Same(A, B) ^2")
    found = model.infer({"Pair": PAIRS}, functions={"Alike": spy})["Same"]
    expected = {pair for pair in product(NAMES, repeat=2) if holds(*pair, spy.scalar(*pair))}
    assert set(zip(found.A, found.B, strict=True)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "1: Pair(A, B) & Alike(B, Zed) -> Same(A, B)",
        "1: Same(A, B) <= Alike(A, +Zed)",
        "target Same(A: N, B: N) where Pair(A, B) & Alike(B, Zed)\n1: Same(A, B)",
    ],
)
def test_an_unbound_computed_atom_is_refused_with_a_caret(text):
    data = {"Pair": PAIRS} if "where" in text else DATA
    model = pslpy.parse(f"{text}\n1: Pair(A, B) -> Same(A, B)")
    with pytest.raises(pslpy.PSLError, match="nothing binds Zed") as caught:
        model.ground(data, functions={"Alike": Spy()})
    line, caret = caught.value.excerpt.splitlines()[-2:]
    assert line[caret.index("^") :].lstrip("+").startswith("Zed")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, b: float(a == b), r"(?s)returned '0.0' for 4 rows.*list\(map"),
        (lambda a, b: a.lower() == b.lower(), r"(?s)AttributeError.*list\(map"),
        (lambda a: a, "TypeError"),
        (lambda a, b: [1.0], "returned 1 value for 4 rows"),
        (lambda a, b: np.ones((4, 4)), r"shape \(4, 4\)"),
        (lambda a, b: None, "returned 'None'"),
        (lambda a, b: [[1], [1, 2], 1, 1], "for 4 rows"),
        (lambda a, b: [1.5 * (x == "bob") for x in a], r"1.5 for Alike\(bob, bob\)"),
        (lambda a, b: [np.nan] * 4, "nan for Alike"),
        (lambda a, b: [1, None, 1, 1], "None for Alike"),
        (lambda a, b: ["1"] * 4, "'1' for Alike"),
        (lambda a, b: (1 / 0 for _ in a), "raised ZeroDivisionError"),
        (fuzz.ratio, "from 0 to 1"),
        ("jaro", "a str cannot be called"),
    ],
)
def test_a_bad_function_is_a_clear_error(function, message):
    with pytest.raises(pslpy.PSLError, match=message):
        pslpy.parse(MATCHING).infer(DATA, functions={"Alike": function})


@pytest.mark.parametrize("form", [list, tuple, iter, np.array, pd.Series, lambda x: np.c_[x]])
def test_values_may_come_in_any_sequence(form):
    def alike(left, right):
        return form([a[0] == b[0] for a, b in zip(left, right, strict=True)])

    result = pslpy.parse(MATCHING).infer(DATA, functions={"Alike": alike})
    assert result.objective == pytest.approx(2 * 0.5, rel=1e-4)


def test_misplaced_functions_are_refused():
    model = pslpy.parse(f"target Same(Name, Name)\n{MATCHING}")
    for data, given, message in (
        (DATA, {"Alik": Spy()}, "did you mean Alike"),
        (DATA, {"Same": Spy()}, "Same is inferred"),
        (DATA, Spy(), "must be a dict"),
        (DATA | {"Alike": PAIRS}, {"Alike": Spy()}, "cannot also have data"),
    ):
        with pytest.raises(pslpy.PSLError, match=message):
            model.ground(data, functions=given)
    with pytest.raises(pslpy.PSLError, match="cannot also have data"):
        model.ground(DATA, functions={"Alike": Spy()}).observe({"Alike": PAIRS})


def test_a_function_that_fails_in_an_update_changes_nothing():
    spy = Spy(lambda a, b: 1 / (a != "x"))
    program = pslpy.parse(MATCHING).ground(DATA, functions={"Alike": spy})
    before = potentials(program)
    with pytest.raises(pslpy.PSLError, match="ZeroDivisionError"):
        program.observe({"Pair": [("x", "y")], "Same.targets": [("x", "y")]})
    assert potentials(program) == before


def computed(mode, pair, **options):
    model = pslpy.parse(f"observed Alike(Name, Name) = {mode}\n1: Same(A, B) = Alike(A, B) ^2")
    return model.infer({"Same.targets": [pair]}, **options)["Same"].value[0]


@pytest.mark.parametrize(
    ("mode", "pair", "expected"),
    [
        ("jaro", ("MARTHA", "MARHTA"), 17 / 18),
        ("jaro_winkler", ("MARTHA", "MARHTA"), 17 / 18 + 0.3 / 18),
        ("levenshtein", ("kitten", "sitting"), 4 / 7),
        ("levenshtein(cutoff=0.6)", ("kitten", "sitting"), 0),
        ("levenshtein(cutoff=0.2)", ("abcde", "awxyz"), 0.2),
        ("levenshtein", ("007", "7"), 1 / 3),
        ("levenshtein(clean=true)", ("O'Neil", "o neil"), 1),
        ("damerau_levenshtein", ("abcd", "abdc"), 0.75),
        ("indel", ("abc", "abd"), 2 / 3),
        ("token_sort", ("ann lee", "lee ann"), 1),
        ("token_set", ("ann lee", "ann b lee"), 1),
        ("partial", ("lee", "ann lee"), 1),
    ],
)
def test_built_in_similarities(mode, pair, expected):
    assert computed(mode, pair) == pytest.approx(expected, abs=1e-6)


def test_a_rapidfuzz_scorer_works_as_it_is_and_replaces_a_built_in():
    value = computed("indel", ("MARTHA", "MARHTA"), functions={"Alike": JaroWinkler.similarity})
    assert value == pytest.approx(17.3 / 18, abs=1e-6)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("Alike(N, N) = jarowinkler", "did you mean jaro_winkler"),
        ("Alike(N, N) = jaro(cutof=0.5)", "did you mean cutoff"),
        ("Alike(N, N) = jaro(cutoff=80)", "at most 1"),
        ("Alike(N) = jaro", "compares 2 arguments"),
    ],
)
def test_built_ins_are_checked_when_the_model_is_read(declaration, message):
    with pytest.raises(pslpy.PSLError, match=message):
        pslpy.parse(f"observed {declaration}\n1: !Buy(P)")


def test_learning_and_checking_take_functions():
    model, given = pslpy.parse(MATCHING), {"Alike": Spy(lambda a, b: a[0] == b[0])}
    data = DATA | {"Same.truth": [PAIRS[0], PAIRS[2]]}
    table = {"Alike": [(*pair, float(pair[0][0] == pair[1][0])) for pair in PAIRS]}
    assert model.learn(data, functions=given).weights == pytest.approx(
        model.learn(data | table).weights
    )
    given["Alike"].calls.clear()
    model.check(data, functions=given)
    assert given["Alike"].rows == sorted(PAIRS)
