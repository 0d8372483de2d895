"""Inference against Clarabel, on the twin's potentials. PSLPY_SEEDS=FIRST:END runs other seeds."""

import pytest

import pslpy
from tests import twin
from tests.optimum import optimum
from tests.random_models import random_case, seeds

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("wide", [False, True], ids=["usual_weights", "wide_weights"])
@pytest.mark.parametrize("seed", seeds(40))
def test_objective_and_verdict(seed, wide):
    case = random_case(seed, wide=wide)
    result = pslpy.parse(case.text).infer(case.data, threads=1)
    best = optimum(case)
    assert result.status == ("infeasible" if best is None else "solved")
    if best is None:
        return
    values = case.values(result)
    assert sorted(values) == sorted(case.world.variables)
    assert all(0 <= value <= 1 for value in values.values())
    reached = twin.objective(case.rules, case.groundings, values)
    broken_by = twin.violation(case.rules, case.groundings, values)
    assert result.objective == pytest.approx(reached, rel=1e-6, abs=1e-7)
    assert result.max_violation == pytest.approx(broken_by, abs=1e-7)
    assert broken_by <= 1e-4
    # The floor is for an optimum of 0, where no relative bound can hold.
    floor = 1e-6 * max(rule.weight or 0 for rule in case.rules) + 1e-9
    assert reached <= best * (1 + 2e-4) + floor
