"""Search, DCD and acquisition on a cluster, against the same in one process."""

import os
import signal
from collections import Counter
from random import Random

import numpy as np
import pandas as pd
import pytest

import pslpy
from pslpy.locations import bundled
from tests.acquisition.conftest import MODELS, shallow
from tests.acquisition.test_budgets import Lab
from tests.bench.example_data import clinic
from tests.random_models import random_case, seeds
from tests.search import small

pytestmark = pytest.mark.filterwarnings("ignore")


def bundled_model(name):
    return pslpy.load(bundled("models") / name / f"{name}.psl")


def assert_same(there, here):
    assert (there.status, there.potentials) == (here.status, here.potentials)
    assert there.objective == pytest.approx(here.objective, abs=1e-9)
    for name in here:
        pd.testing.assert_frame_equal(there[name], here[name])


def worlds(count):
    """Unconnected ones, some with observed labels."""
    data = {}
    for seed in range(count):
        for name, rows in small.world(seed, given=seed % 3 != 2).items():
            renamed = [[f"{c}.{seed}" if str(c)[0] == "i" else c for c in row] for row in rows]
            data.setdefault(name, []).extend(map(tuple, renamed))
    return data


@pytest.fixture(scope="module")
def rugged():
    """Few restarts, so that the answer depends on every random number."""
    rules = [*small.TABLED[3::2], *small.SET_PAIRS[3:5], *small.WRITTEN_OUT[::2]]
    text = "".join(f"{(-1) ** at * (1 + at / 7):.3f} {rule}\n" for at, rule in enumerate(rules))
    return pslpy.parse(f"{small.DECLARATIONS}{text}Flag(I) -> !Tag(I, 'x') .\n")


def test_search_gives_one_process_s_answer_and_explains_it(rugged, cluster):
    programs = [rugged.ground(worlds(6), cluster=where) for where in (cluster, None)]
    assert not programs[0]._grounded.blocks and len(programs[0]._search.searcher._shards) == 2
    for method in ("rgs(restarts=3, amortized=true)", "rgs(restarts=2, alpha=0)"):
        there, here = (program.solve(method=method, seed=5) for program in programs)
        assert_same(there, here)
        assert there.iterations == here.iterations
    assert here.objective != programs[1].solve(method=method, seed=6).objective
    pd.testing.assert_frame_equal(there.margins("Class"), here.margins("Class"))
    pd.testing.assert_frame_equal(there.rules, here.rules)
    worst = [result.groundings(violated=True, limit=40).distance for result in (there, here)]
    assert np.allclose(*worst)
    assert str(there.explain("Tag('i1.4', y)")) == str(here.explain("Tag('i1.4', y)"))


@pytest.mark.parametrize("seed", seeds(4))
def test_any_model_is_searched_alike(seed, cluster):
    case = random_case(seed, hard=0.4)
    model = pslpy.parse(case.text)
    there, here = (model.infer(case.data, method="rgs", cluster=own) for own in (cluster, None))
    assert_same(there, here)
    assert there.message == here.message


TREE = """
observed Likely(Word, Word)
target   Head(W: Word, H: one Word) where Likely(W, H)
structure Head: tree
1: Likely(W, H) -> Head(W, H)
infer rgs
"""


@pytest.mark.parametrize(
    ("more", "top", "status"),
    [("", "top", "solved"), ("", "b", "infeasible"), ("!Head(W, 'top') .", "top", "infeasible")],
)
def test_trees_and_their_faults(more, top, status, cluster):
    arcs = [("a", "b", 0.9), ("b", "a", 0.7), ("a", top, 0.9), ("c", "d", 1), ("d", "top", 0.1)]
    model = pslpy.parse(TREE + more)
    there, here = (model.infer({"Likely": arcs}, cluster=own) for own in (cluster, None))
    assert (there.status, there.message) == (status, here.message)
    assert status != "solved" or there.objective == pytest.approx(here.objective)


@pytest.mark.parametrize(("name", "loss"), [("tags", "f1"), ("coreference", "b_cubed")])
def test_dcd_learns_the_same_weights(name, loss, cluster):
    model, method = bundled_model(name), f"dcd(loss={loss}, rounds=2, restarts=2)"
    there, here = (model.learn(method=method, cluster=own) for own in (cluster, None))
    assert there.learning.after == here.learning.after > here.learning.before
    pd.testing.assert_frame_equal(there.table(1), here.table(1), atol=1e-6)


@pytest.mark.parametrize("kind", MODELS)
def test_the_client_buys_what_it_would_alone(kind, cluster):
    model, ward = pslpy.parse(MODELS[kind]), clinic(Random(0), 4)
    here = model.infer(ward, budget=0.09)
    labs = {name: Lab(ward, name) for name in ("Swab", "Scan")}
    there = model.infer(ward, budget=0.09, providers=labs, cluster=cluster)
    assert there.objective == pytest.approx(here.objective, rel=1e-3)
    assert set(there.purchases.part) == set(here.purchases.part)
    for name, lab in labs.items():
        assert lab.asked == Counter(there.purchases.part[there.purchases.predicate == name])
    assert there.rules.penalty.sum() == pytest.approx(there.objective, rel=1e-6)


def test_a_policy_is_learned_alike(cluster):
    model, ward = pslpy.parse(MODELS["local"]), clinic(Random(1), 2)
    with shallow(steps=1):
        there, here = (
            model.learn(ward, method="dcd(rounds=1)", cluster=c) for c in (cluster, None)
        )
    purchases = [learned.infer(ward, budget=0.09).purchases for learned in (there, here)]
    pd.testing.assert_frame_equal(*purchases, atol=1e-5)


def test_a_killed_worker_changes_nothing(cluster):
    model, killed = bundled_model("handwriting"), []

    def kill(phase, share, note):
        if note.startswith("gap") and not killed:
            killed.append(min(cluster.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)

    there = model.learn(method="dcd(rounds=2)", cluster=cluster, progress=kill)
    cluster.wait_for_workers(2, timeout=60)
    assert killed and killed[0] not in cluster.run(os.getpid).values()
    pd.testing.assert_frame_equal(there.table(1), model.learn(method="dcd(rounds=2)").table(1))
