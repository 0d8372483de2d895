"""Which atoms are inferred and what their truth is, against plain sets and loops."""

from itertools import permutations, product
from random import Random

import numpy as np
import pytest

import pslpy
from pslpy.grounding.targets import build_database
from pslpy.grounding.truth import variable_truth
from tests.random_models import seeds

pytestmark = pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")

PEOPLE, KINDS = ["ann", "bob", "7", "007"], ["x", "y", "z"]


def database_of(text, data, **options):
    loaded = pslpy.parse(text)._definition.load(data)
    return build_database(loaded.model, loaded.dataset, **options)


def atoms_of(database, key):
    """Each listed atom's observed value, or None for a target."""
    listed = database.atoms[key].listed
    rows = map(tuple, database.store.decode(listed.arguments).T)
    return dict(zip(rows, np.where(listed.target, None, listed.values), strict=True))


def truth_of(database, key):
    atoms = database.atoms[key]
    rows = map(tuple, database.store.decode(atoms.targets).T)
    truth = variable_truth(database)[atoms.variables.start : atoms.variables.stop]
    return {row: value for row, value in zip(rows, truth, strict=True) if not np.isnan(value)}


# Each clause over P and K, and the same in Python.
WHERE = {
    "": None,
    "where Likes(P, K)": lambda p, k, likes, knows: (p, k) in likes,
    "where !Likes(P, K)": lambda p, k, likes, knows: (p, k) not in likes,
    "where Knows(P, Q)": lambda p, k, likes, knows: any(a == p for a, _ in knows),
    "where Knows(P, Q) & Likes(Q, K) & P != Q": lambda p, k, likes, knows: any(
        a == p != q and (q, k) in likes for a, q in knows
    ),
    "where Likes(P, K) | (Knows(P, P) & K % 'y')": lambda p, k, likes, knows: (
        (p, k) in likes or ((p, p) in knows and k < "y")
    ),
}


def slow_atoms(data, holds, one, declared, learning):
    """The atoms of Is(P: Person, K: Kind)."""
    observed = {row[:2]: row[2] for row in data["Is"]}
    listed = data.get("Is.targets")
    seen = [*data["Likes"], *observed, *(listed or ()), *(data["Is.truth"] if learning else ())]
    people = {row[0] for row in seen} | {p for row in data["Knows"] for p in row[:2]}
    kinds = set(KINDS) if declared else {row[1] for row in seen if len(row) > 1}
    likes, knows = ({row[:2] for row in data[name] if row[2]} for name in ("Likes", "Knows"))
    found = {row for row in product(people, kinds) if holds and holds(*row, likes, knows)}
    if not one:
        chosen = listed if listed is not None else found if holds else product(people, kinds)
        return dict.fromkeys(chosen) | observed
    atoms = {}
    for person in people:
        candidates = [row for row in found if row[0] == person]
        own = [row for row in listed or () if row[0] == person and len(row) == 2]
        settled = sum(value for row, value in observed.items() if row[0] == person) >= 1
        wanted = (person,) in listed if listed is not None else candidates or not holds
        if own:
            atoms |= dict.fromkeys(own)
        elif settled or wanted:
            members = candidates or [(person, kind) for kind in kinds]
            atoms |= dict.fromkeys(members, 0 if settled else None)
    return atoms | observed


def slow_truth(rows, targets, one):
    given = {row[:2]: [*row, 1][2] for row in rows}
    truth = {}
    for atom in targets:
        total = sum(value for row, value in given.items() if row[0] == atom[0])
        if atom in given or (total >= 1 if one else all(len(row) == 2 for row in rows)):
            truth[atom] = given.get(atom, 0)
    return truth


@pytest.mark.parametrize("seed", seeds(100))
def test_targets_and_truth_against_loops(seed):
    random = Random(seed)

    def some(share, *domains, values=()):
        rows = [row for row in product(*domains) if random.random() < share]
        return [(*row, random.choice(values)) for row in rows] if values else rows

    one, declared, learning = (random.random() < 0.5 for _ in range(3))
    where = random.choice(list(WHERE))
    data = {
        "Knows": some(0.3, PEOPLE[:3], PEOPLE[:3], values=[0, 0.4, 1]),
        "Likes": [("ann", "x", 1), *some(0.4, PEOPLE[1:3], KINDS[:2], values=[0, 0.4, 1])],
        "Is": some(0.15, PEOPLE, KINDS, values=[0, 0.5, 1, 1]),
        "Is.truth": some(0.3, [*PEOPLE, "new"], KINDS, values=random.choice([(), [0, 0.5, 1]])),
    }
    if random.random() < 0.3:
        observed = {row[:2] for row in data["Is"]}
        data["Is.targets"] = [row for row in some(0.4, PEOPLE, KINDS) if row not in observed]
    elif one and random.random() < 0.4:
        data["Is.targets"] = some(0.6, [*PEOPLE, "other"])
    text = f"""
        observed Knows(Person, Person)
        observed Likes(Person, Kind)
        target Is(P: Person, {"one" * one} K: Kind) {where}
        {"domain Kind = {x, y, z}" * declared}
        1: !Is(P, K)
    """
    database = database_of(text, data, learning=learning)
    expected = slow_atoms(data, WHERE[where], one, declared, learning)
    assert atoms_of(database, "IS") == expected
    targets = [atom for atom, value in expected.items() if value is None]
    assert truth_of(database, "IS") == slow_truth(data["Is.truth"], targets, one)


def test_the_order_of_declarations_does_not_matter():
    declarations = [
        "target Host(H: Person) where Owns(H)",
        "target Guest(G: Person) where Visits(G)",
        "target Greets(A: Person, B: Person) where Host(A) & A % B",
        "latent Shy(Person)",
    ]
    for order in permutations(declarations):
        text = "\n".join([*order, "1: Shy(A)"])
        database = database_of(text, {"Owns": ["ann"], "Visits": ["bob"]})
        assert set(atoms_of(database, "GREETS")) == {("ann", "bob")}
        assert set(atoms_of(database, "SHY")) == {("ann",), ("bob",)}


def test_known_domains_are_ranged_over_and_ordered():
    text = "observed Ad(Item)\ntarget Beats(A: Item, B: Item) where Ad(A) & A % B\n1: Beats(A, B)"
    loaded = pslpy.parse(text)._definition.load({"Ad": ["b"]})
    known = {"Item": loaded.dataset.store.encode(["a", "c"])}
    database = build_database(loaded.model, loaded.dataset, known_domains=known)
    assert set(atoms_of(database, "BEATS")) == {("b", "c")}


def test_where_keeps_to_a_declared_domain():
    text = "target Buy(P: Item) where Ad(P)\ndomain Item = 1..2\n1: Buy(P)"
    assert set(atoms_of(database_of(text, {"Ad": [2, 3]}), "BUY")) == {("2",)}


def test_one_as_the_only_or_first_argument():
    text = "target Winner(one Team)\ntarget Seat(one Team, Row)\ndomain Team = {a, b}\n1: Winner(T)"
    database = database_of(text, {"Seat.targets": [1], "Seat": [("b", 2)], "Winner.truth": ["a"]})
    assert truth_of(database, "WINNER") == {("a",): 1, ("b",): 0}
    seats = {("a", "1"): None, ("b", "1"): None, ("a", "2"): 0, ("b", "2"): 1}
    assert atoms_of(database, "SEAT") == seats
    settled = database_of(text, {"Seat.targets": [1], "Winner": ["b"]})
    assert atoms_of(settled, "WINNER") == {("a",): 0, ("b",): 1}


def test_a_latent_predicate_is_inferred_has_no_truth_and_takes_a_positive_prior():
    model = pslpy.parse("observed Ad(Item)\nlatent Hot(Item)\n3: Hot(P) ^2\n1: !Hot(P) ^2")
    result = model.infer({"Ad": ["a", "b"], "Hot": [("b", 0.2)]})
    assert result["Hot"].values.tolist() == [["a", pytest.approx(0.75, abs=1e-4)]]
    assert np.isnan(variable_truth(result._database)).all()
    with pytest.raises(pslpy.PSLError, match="cannot have truth"):
        model.infer({"Ad": ["a"], "Hot.truth": ["a"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("target Buy(Item)\n1: Buy(P)", "no constant of type Item"),
        ("target Buy(A: Item, B: Item) where A != B\n1: Buy(A, B)", "no constant of type Item"),
        ("target Buy(one Item)\n1: Buy(P)", "no constant of type Item"),
        ("target Buy(N, N, N)\ndomain N = 1..2000\n1: Buy(A, B, C)", "8,000,000,000 atoms"),
    ],
)
def test_an_empty_or_huge_product_is_refused(text, message):
    with pytest.raises(pslpy.PSLError, match=message):
        pslpy.parse(text).infer({})
