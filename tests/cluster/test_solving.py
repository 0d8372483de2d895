"""Inference on two workers, against Clarabel and against one process."""

import re

import numpy as np
import pandas as pd
import pytest

import pslpy
from tests import twin
from tests.cluster.programs import RING, ring, shards_of
from tests.optimum import optimum
from tests.random_models import random_case, seeds

pytestmark = [
    pytest.mark.filterwarnings("ignore::pslpy.PSLWarning"),
    pytest.mark.usefixtures("cutting"),
]


@pytest.mark.parametrize("seed", seeds(3))
def test_random_models(cluster, seed):
    case = random_case(seed)
    result, best = pslpy.parse(case.text).infer(case.data, cluster=cluster), optimum(case)
    assert result.status == ("infeasible" if best is None else "solved")
    if best is not None:
        values = case.values(result)
        reached = twin.objective(case.rules, case.groundings, values)
        assert result.objective == pytest.approx(reached, rel=1e-6, abs=1e-7)
        assert twin.violation(case.rules, case.groundings, values) <= 1e-4
        assert reached <= best * (1 + 2e-4) + 1e-5


@pytest.fixture(scope="module")
def both(cluster):
    """One component that is cut, and its twin in this process: programs, then results."""
    model, method = pslpy.parse(RING), "admm(tolerance=1e-6)"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pslpy.cluster.partition._WORTH_CUTTING", 0)
        programs = [model.ground(ring(), method=method, cluster=given) for given in (cluster, None)]
    return *programs, *(program.solve() for program in programs)


def test_a_cut_component_agrees_with_one_process(both):
    program, _, spread, local = both
    layout = shards_of(program).layout
    assert 0 < len(layout.boundary.variables) < program.variables / 4
    assert min(map(len, layout.owned)) > program.variables / 3
    assert (spread.status, spread.potentials) == ("solved", local.potentials)
    assert spread.objective == pytest.approx(local.objective, rel=2e-6)
    assert spread.max_violation <= 1e-6
    pd.testing.assert_frame_equal(spread["Has"], local["Has"], atol=1e-3)
    assert spread.metrics["Has"] == pytest.approx(local.metrics["Has"], abs=1e-3)


def test_rules_and_groundings(both):
    program, twin_program, spread, local = both
    pd.testing.assert_frame_equal(spread.rules, local.rules, atol=0.02)
    assert spread.rules["penalty"].sum() == pytest.approx(spread.objective)
    for options in ({"limit": 5}, {}):
        ours, theirs = (
            r.groundings(**options).sort_values(["rule", "text"]) for r in (spread, local)
        )
        soft = [
            frame[np.isfinite(frame["weight"])].reset_index(drop=True) for frame in (ours, theirs)
        ]
        pd.testing.assert_frame_equal(*soft, atol=1e-2)
    assert (program.matrices()[0] != twin_program.matrices()[0]).nnz == 0


def test_forces_balance_on_the_boundary(both, tmp_path):
    program, _, spread, _ = both
    frame = spread["Has"].iloc[shards_of(program).layout.boundary.variables[:2]]
    for node, colour, _ in frame.itertuples(index=False):
        forces = spread.explain(f"Has('{node}', '{colour}')").frame
        assert forces["force"].abs().sum() > 0.1
        assert forces["force"][forces["rule"].notna()].sum() == pytest.approx(
            -forces["force"][forces["rule"].isna()].sum(), abs=1e-2
        )
    assert "Near" in spread.report(tmp_path / "report.html").read_text()


def test_solves_start_warm(both):
    program, twin_program, first, _ = both
    assert program.solve().iterations < first.iterations
    weights = {0: 3.0}
    expected = twin_program.solve(weights).objective
    assert program.solve(weights).objective == pytest.approx(expected, rel=2e-6)


def test_observe_is_refused(both):
    with pytest.raises(pslpy.PSLError, match="observe cannot change a program on a cluster"):
        both[0].observe({"Near": [(0, 5)]})


def test_components_stay_whole(cluster):
    model, data = pslpy.parse(RING), ring(rings=6)
    result = model.infer(data, cluster=cluster.scheduler.address)
    shards = shards_of(result)
    assert not shards.connected
    assert [len(owned) for owned in shards.layout.owned] == [result.variables // 2] * 2
    assert result.objective == pytest.approx(model.infer(data).objective, rel=2e-4)


def test_tables_of_weights(cluster):
    model = pslpy.parse(RING.replace("2: Guess", "2 per(N): Guess"))
    model = model.with_table(1, [(str(node), 1 + node % 7) for node in range(40)])
    expected = model.infer(ring()).objective
    assert expected != pytest.approx(pslpy.parse(RING).infer(ring()).objective, rel=0.01)
    assert model.infer(ring(), cluster=cluster).objective == pytest.approx(expected, rel=2e-4)


def test_a_contradiction_across_the_cut_is_named(cluster, monkeypatch):
    monkeypatch.setattr("pslpy.inference.stopping._FIRST_DOUBT", 40)
    text = """
        target On(Node)
        Next(A, B) & On(A) -> On(B) .
        On('n0') = 1 .
        On('n5') = 0 .
        1: !On(A) ^2
    """
    data = {
        "Next": [(f"n{at}", f"n{at + 1}") for at in range(5)],
        "On.targets": [(f"n{at}",) for at in range(6)],
    }
    model = pslpy.parse(text)
    result = model.infer(data, cluster=cluster)
    assert shards_of(result).connected
    assert result.status == "infeasible"
    assert result.message == model.infer(data).message


def test_a_fault_on_a_worker_names_its_atom(cluster):
    model = pslpy.parse("1: Next(A, B) & On(A) -> On(B)")
    data = {"Next": [("ann", "bob")], "On.targets": [("ann",)]}
    with pytest.raises(pslpy.PSLError) as local:
        model.infer(data)
    assert "bob" in local.value.cause
    with pytest.raises(pslpy.PSLError, match=re.escape(local.value.cause)):
        model.infer(data, cluster=cluster)
