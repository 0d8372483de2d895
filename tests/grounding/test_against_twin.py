"""The grounder against nested loops. PSLPY_SEEDS=FIRST:END runs other seeds."""

from collections import Counter

import numpy as np
import pytest

import pslpy
from pslpy.grounding import lookups, planner, shards, sums
from pslpy.grounding.folding import fold
from pslpy.grounding.grounder import ground
from pslpy.grounding.provenance import find_groundings
from pslpy.grounding.tables import Relation, numbered
from pslpy.resources import Resources
from tests.random_models import random_case, seeds

pytestmark = pytest.mark.filterwarnings("ignore")


def database_of(case, folder, threads=1):
    return pslpy.load(case.write(folder))._definition.load(None, Resources(threads)).database()


def canonical(rule, coefficients, constant, equality, bindings):
    # The offset keeps short decimals and binary fractions away from the rounding's edges.
    numbers = [constant, *(coefficients[atom] for atom in sorted(coefficients))]
    signed = [tuple(round(sign * n * 1e6 + 0.1234) for n in numbers) for sign in (1, -1)]
    numbers = max(signed) if equality else signed[0]
    return rule, tuple(sorted(coefficients)), numbers, tuple(sorted(bindings.items()))


def expected(case, groundings, names):
    """The twin's groundings, each with the values of the variables `names(rule)`."""
    return Counter(
        canonical(
            g.rule,
            {(name.upper(), row): c for (name, row), c in g.coefficients.items()},
            g.constant,
            g.equality,
            {name: g.substitution[name] for name in names(g)},
        )
        for g in groundings
        if g.coefficients or case.rules[g.rule].weight is None
    )


def actual(database, parts):
    """Blocks in the same form. Each comes with the names and codes of some variables."""
    atoms = [
        (key, tuple(row))
        for key, own in database.atoms.items()
        if own.variables
        for row in database.store.decode(own.targets).T
    ]
    found = Counter()
    for block, names, codes in parts:
        rule = database.model.rules[block.rule]
        if not block.variables.shape[1] and not rule.hard:
            continue
        texts = database.store.decode(codes).T if names else [()] * block.size
        factors = np.broadcast_to(block.coefficients, block.variables.shape)
        for ids, row, constant, values in zip(
            block.variables, factors, block.constants, texts, strict=True
        ):
            assert len(set(ids)) == len(ids)
            coefficients = {atoms[at]: factor for at, factor in zip(ids, row, strict=True)}
            bindings = dict(zip(names, values, strict=True))
            found[canonical(block.rule, coefficients, constant, rule.equality, bindings)] += 1
    return found


def assert_same_program(case, program):
    parts = [
        (b, program.rules[b.rule].per, program.keys[b.rule][:, b.slots] if len(b.slots) else 0)
        for b in program.blocks + program.broken
    ]
    wanted = expected(case, case.groundings, lambda g: case.rules[g.rule].per)
    assert actual(program.database, parts) == wanted, case.text


def found_again(database, index, within=()):
    names = database.model.rules[index].variables
    return actual(
        database,
        [
            (block, names, groundings.substitution[:, rows])
            for groundings in find_groundings(database, index, within)
            for block, rows in fold(database, index, groundings)
        ],
    )


@pytest.mark.parametrize("seed", seeds(120))
def test_potentials_and_refusals(seed, tmp_path, monkeypatch):
    case = random_case(seed, faulty=True, options=True)
    for most_rows in (lookups._MOST_ROWS, -1):  # by look-ups, then by SQL
        monkeypatch.setattr(lookups, "_MOST_ROWS", most_rows)
        if case.refusal:
            with pytest.raises(pslpy.PSLError, match=r"neither|by zero"):
                ground(database_of(case, tmp_path))
        else:
            assert_same_program(case, ground(database_of(case, tmp_path)))


@pytest.mark.parametrize("seed", seeds(60))
def test_sums_in_tiny_batches_and_sifted_tables(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(sums, "_BATCH", 1 + seed % 3)
    monkeypatch.setattr(lookups, "_FEW_PROBES", 1000)
    case = random_case(seed, options=True)
    assert_same_program(case, ground(database_of(case, tmp_path)))


@pytest.mark.parametrize("seed", seeds(30))
def test_provenance_finds_the_same_groundings(seed, tmp_path):
    case = random_case(seed, options=True)
    database = database_of(case, tmp_path)
    constant = case.world.constants[0]
    only = numbered(database.store.encode([constant])[None])
    for index, rule in enumerate(database.model.rules):
        own = [g for g in case.groundings if g.rule == index]
        assert found_again(database, index) == expected(case, own, lambda g: g.substitution)
        for name in rule.variables[-1:]:
            some = [g for g in own if g.substitution[name] == constant]
            found = found_again(database, index, [Relation(only, (name,))])
            assert found == expected(case, some, lambda g: g.substitution)


@pytest.mark.parametrize("seed", seeds(12))
def test_tiny_shards_on_any_threads(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_SMALLEST_SHARD", 4)
    monkeypatch.setattr(shards, "_SHARD_CELLS", 60)
    monkeypatch.setattr(shards, "_MOST_SHARDS", 2)
    monkeypatch.setattr(lookups, "_MOST_ROWS", 1000 if seed % 3 else -1)
    monkeypatch.setattr(planner, "_HUB_SKEW", 0)
    monkeypatch.setattr(planner, "_HUB_GAIN", 0)
    case = random_case(seed, options=True)
    one, many = (ground(database_of(case, tmp_path, threads)) for threads in (1, 3))
    assert_same_program(case, one)
    np.testing.assert_equal(many.blocks, one.blocks)
