"""Narrowed tables give the same join as whole ones."""

from itertools import product

import numpy as np
import pytest

from pslpy.grounding import narrowing
from pslpy.grounding.tables import Relation, numbered


def matches(relations, required):
    """Each substitution of A to D that the required relations hold, with every relation's id."""
    ids = [
        dict(zip(zip(*t.arguments.tolist(), strict=True), t.ids, strict=True)) for t, _ in relations
    ]
    found = set()
    for codes in product(range(-2, 4), repeat=4):
        given = dict(zip("ABCD", codes, strict=True))
        keys = [tuple(given.get(slot, slot) for slot in slots) for _, slots in relations]
        row = tuple(own.get(key) for own, key in zip(ids, keys, strict=True))
        if None not in row[:required]:
            found.add((codes, row))
    return found


@pytest.mark.parametrize("seed", range(12))
def test_against_whole_tables(seed, monkeypatch):
    monkeypatch.setattr(narrowing, "_WORTH_NARROWING", 0)
    random, relations = np.random.default_rng(seed), []
    for size, slots in [(3, "AB"), (25, "BC"), (25, "DC"), (60, ("A", 1, "D")), (20, "CC")]:
        rows = np.unique(random.integers(-2, 4, (len(slots), size), np.int32), axis=1)
        relations.append(Relation(numbered(rows), tuple(slots)))
    tables = narrowing.narrowed(relations, (0, 1, 2))
    narrow = [Relation(table, slots) for table, (_, slots) in zip(tables, relations, strict=True)]
    assert matches(narrow, 3) == matches(relations, 3) != set()
    assert sum(map(len, tables)) < sum(len(table) for table, _ in relations)
