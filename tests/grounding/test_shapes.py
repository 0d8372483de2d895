"""Shapes that a plain plan grounds in quadratic time or memory, and the limits."""

from itertools import product
from random import Random

import numpy as np
import pytest

import pslpy
from pslpy.grounding import limits, shards
from pslpy.grounding.planner import plan_parts
from pslpy.grounding.tables import Relation, numbered

pytestmark = pytest.mark.filterwarnings("ignore")


def ground(text, data):
    return pslpy.parse(text).ground(data, threads=1)


def wheel(rim):
    """A hub, 0, linked both ways with each node of a directed ring."""
    return [edge for n in range(1, rim + 1) for edge in ((0, n), (n, 0), (n, n % rim + 1))]


def test_triangles_avoid_pairing_the_neighbours_of_a_hub():
    edges = wheel(2000)
    table = numbered(np.array(edges, np.int32).T)
    parts = plan_parts([Relation(table, tuple(names)) for names in ("AB", "BC", "CA")])
    for (first, second, _), plan in (([part[at] for at in p.order], p) for part, p in parts):
        (shared,) = first.variables & second.variables
        degrees = np.bincount(second.table.arguments[second.slots.index(shared)])
        assert degrees[first.table.arguments[first.slots.index(shared)]].max() == 2, plan
    # Each edge of the ring makes one triangle with the hub, found from each of its corners.
    program = ground("1: Pal(A, B) & Pal(B, C) -> !Pal(C, A)", {"Pal.targets": edges})
    assert program.potentials == 3 * 2000


FILTERS = {
    "!Blocked(P, F)": lambda p, f, blocked: (p, f) not in blocked,
    "F != P": lambda p, f, blocked: f != p,
    "Even(F) & !Blocked(P, F)": lambda p, f, blocked: f % 2 == 0 and (p, f) not in blocked,
    "Even(F) | Even(P)": lambda p, f, blocked: f % 2 == 0 or p % 2 == 0,
    "F % P | Blocked(F, P)": lambda p, f, blocked: str(f) < str(p) or (f, p) in blocked,
    "!(P % F) & (Even(P) | P != F) & '3' % F": lambda p, f, blocked: (
        "3" < str(f) <= str(p) and (p % 2 == 0 or p != f)
    ),
}


def counting_model(condition, size, blocked):
    data = {
        "Knows": [(n, n) for n in range(size)],
        "Even": [(n,) for n in range(0, size, 2)],
        "Blocked": blocked,
        "Buy.targets": [(n,) for n in range(size)],
    }
    text = f"1: Buy(P) = 0 Knows(P, +F) + |F| / {size} ^2 {{F: {condition}}}"
    return pslpy.parse(text), {k: rows for k, rows in data.items() if k.split(".")[0] in text}


@pytest.mark.parametrize("condition", FILTERS)
def test_cardinality_of_a_filtered_closed_sum(condition):
    blocked = Random(0).sample(list(product(range(40), repeat=2)), 300)
    model, data = counting_model(condition, 40, blocked)
    for person, value in model.infer(data)["Buy"].itertuples(index=False):
        kept = sum(FILTERS[condition](int(person), other, blocked) for other in range(40))
        assert 40 * value == pytest.approx(kept, abs=0.1)


@pytest.mark.parametrize("condition", FILTERS)
def test_cardinalities_are_counted_without_listing_the_pairs(condition, monkeypatch):
    monkeypatch.setattr(limits, "capacity", lambda *_, **__: 1e7)
    model, data = counting_model(condition, 3000, [(n, n // 2) for n in range(3000)])
    assert model.ground(data).potentials == 3000


def test_a_cross_product_that_cannot_fit_is_refused_by_its_rule(monkeypatch):
    monkeypatch.setattr(limits, "capacity", lambda *_, **__: 1e7)
    text = "1: !Buy(A)\n1: Buy(A) & Buy(B) -> !Buy(C) ^2"
    with pytest.raises(pslpy.PSLError, match=r"<model>:2:1: this is too large to ground"):
        ground(text, {"Buy.targets": [(n,) for n in range(5000)]})


def test_a_rule_of_100_atoms():
    body = " & ".join(f"Next(X{at}, X{at + 1})" for at in Random(0).sample(range(98), 98))
    data = {"Next": [(n, n + 1) for n in range(119)], "Buy.targets": [(n,) for n in range(120)]}
    assert ground(f"1: {body} & Buy(X0) -> Buy(X98)", data).potentials == 120 - 98


def test_a_rule_with_no_binding_atom():
    assert ground("1: Buy('a') | Buy('b')", {"Buy.targets": [("a",), ("b",)]}).potentials == 1


def test_a_true_atom_on_both_sides_excuses_an_unlisted_one():
    data = {"Ad": [("a",), ("b",)], "Buy.targets": [("a",)]}
    assert ground("1: Ad(P) -> Buy(P) | Ad(P)\n1: !Buy(P)", data).potentials == 1


def test_rules_share_no_join_that_is_larger_than_their_own(monkeypatch):
    sizes, run = [], shards.Shard.run
    monkeypatch.setattr(
        shards.Shard, "run", lambda *both: [sizes.append(m.size) or m for m in run(*both)]
    )
    text = """1: Buy(A) & Buy(B) & Up(A, B) -> Down(A, B)
              1: Buy(A) & Buy(B) & Down(A, B) -> Up(A, B)"""
    steps = [(n, n + 1) for n in range(999)]
    data = {
        "Up": steps,
        "Down": [s[::-1] for s in steps],
        "Buy.targets": [(n,) for n in range(1000)],
    }
    assert ground(text, data).potentials == sum(sizes) == 2 * 999


def test_an_observed_sum_is_added_up_once(monkeypatch):
    monkeypatch.setattr(limits, "capacity", lambda *_, **__: 1e7)
    data = {"Ad": [(n, n % 4 / 4) for n in range(4000)], "Buy.targets": [(n,) for n in range(4000)]}
    result = pslpy.parse("1: Ad(+A) / |A| = Buy(P) ^2").infer(data)
    np.testing.assert_allclose(result["Buy"]["value"], 0.375, atol=1e-3)


def test_an_empty_cardinality_is_refused_unless_no_atom_is_left():
    data = {"Ad": [("a", 0.0)], "Buy.targets": [("a",)]}
    assert ground("1: Buy(+S) / |S| <= 0.5 {S: Ad(S)}\n1: !Buy(P)", data).potentials == 1
    with pytest.raises(pslpy.PSLError, match="divides by zero"):
        ground("1: Ad(+S) / |S| <= Ad(P) {S: Ad(S)}\n1: !Buy(P)", data)
