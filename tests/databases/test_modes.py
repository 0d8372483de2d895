"""Every mode gives on each store what it gives on the default one."""

from functools import cache
from random import Random

import pytest

import pslpy
from pslpy.locations import bundled
from tests.bench.example_data import clinic

pytestmark = pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")
MODELS = bundled("models")


def karate():
    return pslpy.load(MODELS / "karate" / "karate.psl")


def learning(**store):
    return karate().learn(method="energy(rounds=3, refine=0)", **store).weights


def search(**store):
    learned = karate().learn(method="dcd(rounds=2)", **store)
    return [learned.infer(method="rgs", **store).objective, *learned.weights]


def budget(**store):
    model = pslpy.load(MODELS / "clinic" / "clinic.psl")
    result = model.infer(clinic(Random(0), 4), budget=0.5, **store)
    return [result.cost, result.objective]


def check(**store):
    return [count for _, _, count, _ in karate().check(**store).rules]


def explain(**store):
    result = karate().infer(method="admm(tolerance=1e-7)", **store)
    atom = "Faction('{}', '{}')".format(*result["Faction"].iloc[0])
    assert "Faction" in str(result.explain(atom))
    return [len(result.groundings(atom=atom)), len(result.groundings()), *result.rules["penalty"]]


def observe(**store):
    program = karate().ground(**store)
    before = program.solve()
    program.observe({"Faction": [(*before["Faction"].iloc[0, :2], 0.5)]})
    return [before.objective, program.solve().objective]


@cache
def usual(mode):
    return mode()


@pytest.mark.parametrize("kind", ["postgresql", "duckdb"])
@pytest.mark.parametrize("mode", [learning, search, budget, check, explain, observe])
def test_mode(mode, kind, request, tmp_path_factory):
    if kind == "postgresql":
        store = request.getfixturevalue("postgres_server").url
    else:
        store = f"duckdb:///{tmp_path_factory.getbasetemp()}/shared.duckdb"
    assert mode(store=store) == pytest.approx(usual(mode), rel=1e-3, abs=1e-4)
