"""The interior-point finish: its linear algebra, its answers against Clarabel, and when it runs."""

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

import pslpy
from pslpy.inference import direct
from pslpy.inference.sparse import Matrix, blank_factor, elimination_ranks, factorise, substitute
from tests import twin
from tests.optimum import optimum
from tests.random_models import random_case, seeds


def compressed(array):
    rows = csr_array(array)
    return Matrix(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data)


@pytest.mark.parametrize("seed", range(3))
def test_the_factor_solves_its_system(seed):
    rng = np.random.default_rng(seed)
    dense = random_array((60, 40), density=0.05, rng=rng).toarray()
    matrix, diagonal, weights = compressed(dense), rng.uniform(0.1, 1, 40), rng.random(60)
    transposed, vector = matrix.transposed(40), rng.normal(size=40)
    expected = np.linalg.solve(np.diag(diagonal) + dense.T * weights @ dense, vector)
    factor = blank_factor(matrix, transposed, 10_000)
    for scale in (3.0, 1.0):
        factorise(matrix, transposed, diagonal, scale * weights, factor)
    substitute(factor, vector)
    assert vector == pytest.approx(expected)
    assert blank_factor(matrix, transposed, len(factor.lower.entries) - 1) is None


def test_a_shuffled_tree_under_a_hub_fills_nothing_in():
    rng, count = np.random.default_rng(0), 400
    names, children = rng.permutation(count + 1), np.arange(1, count)
    edges = np.r_[np.c_[children, rng.integers(children)], np.c_[range(count), [count] * count]]
    dense = np.zeros((len(edges), count + 1))
    np.put_along_axis(dense, names[edges], 1.0, axis=1)
    matrix = compressed(dense)
    ranks = elimination_ranks(matrix, matrix.transposed(count + 1))
    matrix = matrix._replace(columns=ranks[matrix.columns])
    assert blank_factor(matrix, matrix.transposed(count + 1), len(edges)) is not None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", seeds(24))
def test_taken_at_once_it_gives_clarabels_objective_and_verdict(seed, monkeypatch):
    monkeypatch.setattr(direct, "_FIRST_CHANCE", 0)
    monkeypatch.setattr(direct, "_USUAL_STEPS", 1e-9)
    monkeypatch.setattr("pslpy.inference.stopping._stride", lambda done, warm: 20 if done else 1)
    outcomes, solve = [], direct.Direct._solve
    monkeypatch.setattr(
        direct.Direct, "_solve", lambda *given: outcomes.append(solve(*given)) or outcomes[-1]
    )
    case = random_case(seed, wide=seed % 2 == 1)
    result, best = pslpy.parse(case.text).infer(case.data, threads=1), optimum(case)
    assert result.status == ("infeasible" if best is None else "solved")
    if best is not None:
        assert None not in outcomes
        values = case.values(result)
        floor = 1e-6 * max(rule.weight or 0 for rule in case.rules) + 1e-9
        assert twin.objective(case.rules, case.groundings, values) <= best * (1 + 2e-4) + floor
        assert twin.violation(case.rules, case.groundings, values) <= 1e-4


def chain(rules, length=2000):
    data = {"Next": [(at, at + 1) for at in range(length)], "On": [(0, 1.0), (length, 0.0)]}
    data["On.targets"] = [(at,) for at in range(1, length)] + [("apart",)]
    with pytest.warns(pslpy.PSLWarning):  # of the target that nothing mentions
        program = pslpy.parse(rules).ground(data)
    return program.solve(method="admm(max_iterations=400)")


def test_a_squared_chain_is_a_straight_line_under_an_even_tension():
    result = chain("3: Next(A, B) & On(A) -> On(B) ^2")
    frame = result["On"].set_index(result["On"].columns[0])["value"]
    assert result.status == "solved"
    assert frame["apart"] == 0
    assert frame[[str(at) for at in range(1, 2000)]].tolist() == pytest.approx(
        1 - np.arange(1, 2000) / 2000, abs=1e-3
    )
    tensions = max(result._solution.restart.duals, key=len)
    assert tensions == pytest.approx(2 * 3 / 2000, rel=0.01)


def test_a_linear_chain_is_cut_once():
    result = chain("3: Next(A, B) & On(A) -> On(B)\n3: Next(A, B) & On(B) -> On(A)")
    assert result.status == "solved"
    assert result.objective == pytest.approx(3, rel=1e-4)


def test_it_stays_within_the_memory_limit(monkeypatch):
    monkeypatch.setattr(direct, "_BYTES", 1e15)
    with pytest.warns(pslpy.PSLWarning, match="did not converge"):
        assert chain("3: Next(A, B) & On(A) -> On(B) ^2").status == "not_converged"
