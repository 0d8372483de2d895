"""Learning through latent predicates."""

import numpy as np
import pytest

import pslpy
from tests.bench.learning_data import Network, model
from tests.learning.lessons import MIXED, SHOP, mixed, shop

RAW = "refine=0, keep=last, tolerance=0"


def test_paired_dual_with_many_iterations_is_the_primal_method():
    def learned(method):
        found = pslpy.parse(MIXED).learn(mixed(0), method=method)
        return [*found.weights, *found.table(0).weight]

    primal = learned(f"primal(rounds=20, precision=1e-10, {RAW})")
    assert learned(f"paired_dual(rounds=20, iterations=1000, {RAW})") == pytest.approx(
        primal, rel=1e-3
    )
    assert learned(f"paired_dual(rounds=20, iterations=1, {RAW})") != pytest.approx(
        primal, rel=1e-3
    )


@pytest.mark.parametrize("method", ["paired_dual", "em", "primal"])
def test_the_optimum_found_by_grid_search(method):
    rules = """
        observed Cue(Item)
        latent Hidden(Item)
        target Seen(Item)
        1: Cue(I) -> Hidden(I) ^2
        1: Hidden(I) -> Seen(I) ^2
        1 fixed: !Hidden(I) ^2
        1 fixed: !Seen(I) ^2
    """
    cues, truths, regularization = [1.0, 0.8, 0.3], [0.6, 0.3, 0.2], 0.003
    hidden, seen = np.meshgrid(*[np.linspace(0, 1, 101)] * 2)

    def objective(a, b):
        total = regularization * (a * a + b * b) / 2
        for cue, truth in zip(cues, truths, strict=True):
            energy = a * np.maximum(cue - hidden, 0) ** 2 + b * np.maximum(hidden - seen, 0) ** 2
            energy += hidden**2 + seen**2
            total += energy[round(truth * 100)].min() - energy.min()
        return total

    grid = np.geomspace(0.1, 10, 21)
    best = min(objective(a, b) for a in grid for b in grid)
    data = {"Cue": list(enumerate(cues)), "Seen.truth": list(enumerate(truths))}
    weights = pslpy.parse(rules).learn(data, method=f"{method}(rounds=500, {RAW})").weights
    assert weights[2:] == [1, 1]
    assert objective(*weights[:2]) < best + 0.02 * (objective(1, 1) - best)


@pytest.mark.parametrize("priors", [True, False])
def test_planted_groups_are_found_from_equal_weights(priors):
    network = Network(1, users=400)
    training, test = network.split(0)
    lines = model("communities")._definition.sources[0].text.splitlines()
    learned = pslpy.parse("\n".join(line for line in lines if priors or "fixed" not in line))
    learned = learned.learn(training)
    result = learned.infer(test)
    assert learned.learning.method == "paired_dual"
    assert network.recovered(result) > 0.9
    assert result.metrics["Contacts"]["auroc"] > network.oracle(0) - 0.04
    added = ["2.0 fixed: Contacts(X1, X2) = 0 ^2", "2.0 fixed: Member(X1, X2) = 0.5 ^2"]
    assert (learned.rules[3:] == added) is not priors


def test_unlabelled_targets_are_latent():
    data = shop()
    data["Buy.truth"] = data["Buy.truth"][:100]
    learned = pslpy.parse(SHOP).learn(data)
    assert learned.learning.method == "paired_dual"
    assert learned.weights[0] > 3 * learned.weights[1]
    assert len(pslpy.parse(SHOP).learn(data, method="paired_dual(entropy=0)").rules) == 3


def test_the_seed_alone_decides_the_weights(monkeypatch):
    monkeypatch.setattr("pslpy.learning.hosts._WORTH_A_THREAD", 0)
    first, again, other = (
        pslpy.parse(MIXED).learn(mixed(0), seed=seed, threads=threads).weights
        for seed, threads in [(1, 1), (1, 4), (2, 1)]
    )
    assert first == again != other
