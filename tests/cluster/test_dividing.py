"""The division of a program among many parts, run in this process."""

import pickle
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import pslpy
from pslpy.cluster.bundles import Bundle, census_of
from pslpy.cluster.dealing import Layout, Ownership, deal, find_holders, whole_boundary
from pslpy.cluster.partition import assign
from pslpy.cluster.parts import build_part
from pslpy.grounding.program import Block
from pslpy.resources import Resources
from tests.cluster.programs import RING, ring

pytestmark = pytest.mark.usefixtures("cutting")


def rows(blocks):
    return Counter(
        (block.rule, *variables, constant)
        for block in blocks
        for variables, constant in zip(block.variables.tolist(), block.constants, strict=True)
    )


def divided(data, count, monkeypatch):
    monkeypatch.setattr("pslpy.cluster.bundles.worker_resources", Resources)
    program = pslpy.parse(RING).ground(data)._problem.program
    bundles = [Bundle(program.blocks[at::2]) for at in range(2)]
    censuses = [census_of(program.database, [bundle]) for bundle in bundles]
    degrees = np.sum([census.degrees for census in censuses], axis=0, dtype=np.float32)
    ownership = Ownership(count, assign(censuses, count)[0], degrees)
    boundary = whole_boundary(ownership, [find_holders(ownership, bundle) for bundle in bundles])
    layout = Layout(ownership, boundary, {}, [rule.hard for rule in program.rules])
    hands, shipped = [deal(layout, b) for b in bundles], SimpleNamespace(database=program.database)
    return program, [
        build_part(shipped, layout, at, *(h[at] for h in hands)) for at in range(count)
    ]


@pytest.mark.parametrize(("count", "rings"), [(3, 1), (5, 2), (70, 1)])
def test_rows_are_kept_and_boundaries_add_up(count, rings, monkeypatch):
    program, parts = divided(ring(100, rings), count, monkeypatch)
    exported = [[part.exported(block) for block in part.rows.blocks] for part in parts]
    assert rows(block for own in exported for block in own) == rows(program.blocks)
    owned = np.concatenate([part.variables[: part.owned] for part in parts])
    assert sorted(owned) == list(range(program.variable_count))

    soft = [
        b for b in program.blocks if b.variables.shape[1] == 1 and not program.rules[b.rule].hard
    ]
    random, totals = np.random.default_rng(0), np.zeros(program.variable_count)
    edges = [part.variables[part.boundary] for part in parts]
    messages = [random.random(len(edge)) for edge in edges]
    np.add.at(totals, np.concatenate(edges), np.concatenate(messages))
    holders = np.bincount(np.concatenate([part.variables for part in parts]))
    for part, edge in zip(parts, edges, strict=True):
        assert sorted(edge) == sorted(part.variables[holders[part.variables] > 1])
        near = [m for m, other in zip(messages, edges, strict=True) if np.isin(edge, other).any()]
        assert part.total(near).tolist() == totals[edge].tolist()
        copied = part.variables[part.owned :]
        wanted = [block.take(np.flatnonzero(np.isin(block.variables, copied))) for block in soft]
        assert rows(map(part.exported, part.rows.copies)) == rows(wanted)


def test_a_cut_follows_the_graph_and_spares_hard_rules(monkeypatch):
    program, parts = divided(ring(400), 4, monkeypatch)
    for part in parts:
        assert part.owned == pytest.approx(program.variable_count / 4, rel=0.05)
        assert len(part.boundary) < 0.1 * part.owned
        hard = [block for block in part.rows.blocks if program.rules[block.rule].hard]
        assert max(block.variables.max() for block in hard) < part.owned


def test_a_repeated_constant_travels_once():
    variables = np.zeros((1000, 1), np.int32)
    block = Block(0, variables, np.ones((1, 1)), np.broadcast_to(0.5, 1000), variables[:0, 0])
    sent = pickle.dumps(Bundle([block]))
    assert len(sent) < 1.3 * variables.nbytes
    assert rows(pickle.loads(sent).blocks) == rows([block])
