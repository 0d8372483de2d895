from dataclasses import replace

import numpy as np
import pytest

import pslpy
from pslpy.inference import admm, direct, iteration, local, working_set
from pslpy.inference.curves import build_curves
from pslpy.inference.iteration import Iteration, Team
from pslpy.inference.knots import find_knots
from pslpy.inference.problem import prepare
from pslpy.inference.rows import Potentials, Rows
from pslpy.inference.settings import Admm
from pslpy.inference.sweep import scratch, sweep


def random_potentials(rng, count, width, *, squared, equality=False, hard=False, shared=True):
    rows = 12
    variables = np.array([rng.choice(count, width, replace=False) for _ in range(rows)], np.int32)
    coefficients = rng.choice([-1.0, 1.0], (1 if shared else rows, width))
    slots = rng.integers(3, size=1 if shared else rows, dtype=np.int32)
    constants = rng.uniform(-1, 1, rows)
    return Potentials(variables, coefficients, constants, slots, squared, equality, hard)


def textbook_admm(parts, weights, count, iterations):
    """Consensus ADMM with a copy and multipliers for each potential, and a penalty of 1."""
    terms = [
        (part, part.variables[j], part.coefficients[j % len(part.coefficients)], j)
        for part in parts
        for j in range(part.size)
    ]
    values = np.zeros(count)
    copies = [np.zeros(len(a)) for _, _, a, _ in terms]
    multipliers = [np.zeros(len(a)) for _, _, a, _ in terms]
    for _ in range(iterations):
        totals, counts = np.zeros(count), np.zeros(count)
        for at, (part, variables, a, j) in enumerate(terms):
            multipliers[at] += copies[at] - values[variables]
            z, w = values[variables] - multipliers[at], weights[part.slots[j % len(part.slots)]]
            s, q = a @ z + part.constants[j], a @ a
            s = s if part.equality else max(s, 0)
            if part.squared:
                t = 2 * w * s / (1 + 2 * w * q)
            else:
                t = s / q if part.hard else np.clip(s / q, -w, w)
            copies[at] = z - t * a
            totals[variables] += copies[at] + multipliers[at]
            counts[variables] += 1
        values = np.clip(totals / np.maximum(counts, 1), 0, 1)
    return values


@pytest.mark.parametrize("seed", range(4))
def test_one_number_a_potential_gives_the_iterates_of_consensus_admm(seed):
    rng, count = np.random.default_rng(seed), 15
    parts = [
        random_potentials(rng, count, 2, squared=True),
        random_potentials(rng, count, 3, squared=False),
        random_potentials(rng, count, 5, squared=True, equality=True, shared=False),
        random_potentials(rng, count, 1, squared=False, equality=True, shared=False),
        random_potentials(rng, count, 4, squared=False, hard=True),
    ]
    weights, values = rng.uniform(0.1, 3, 3), np.zeros(count)
    curves, _ = build_curves(find_knots([], count), weights, np.zeros(count))
    rows = [
        Rows(part, np.array([1 / part.variables.shape[1]]), np.zeros(12), np.zeros(12))
        for part in parts
    ]
    stepper = Iteration(rows, curves, weights, values, Team())
    for _ in range(8):  # ours begins with the consensus step, which at first has nothing to do
        stepper.advance(1.0)
    assert values == pytest.approx(textbook_admm(parts, weights, count, 7), abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_a_variables_own_potentials_are_minimised_exactly(seed):
    rng, count = np.random.default_rng(seed), 4
    parts = [
        random_potentials(rng, count, 1, squared=squared, equality=equality, shared=False)
        for squared in (False, True)
        for equality in (False, True)
    ]
    parts = [p._replace(coefficients=p.coefficients * rng.uniform(0.5, 3, (12, 1))) for p in parts]
    parts += [parts[0], parts[3].take(np.arange(5))]  # knots that coincide
    weights, slopes, values = rng.uniform(0, 2, 3), rng.normal(size=count), rng.random(count)
    curves, _ = build_curves(find_knots(parts, count), weights, slopes)
    stepper = Iteration([], curves, weights, values, Team())
    stepper.advance(1.0)

    grid = np.linspace(0, 1, 100_001)
    costs = slopes[:, None] * grid
    for part in parts:
        d = part.coefficients * grid + part.constants[:, None]
        distance = (np.abs(d) if part.equality else np.maximum(d, 0)) ** (1 + part.squared)
        np.add.at(costs, part.variables[:, 0], weights[part.slots, None] * distance)
    assert values == pytest.approx(grid[costs.argmin(axis=1)], abs=2e-5)
    assert stepper.survey().objective == pytest.approx(costs.min(axis=1).sum(), abs=1e-3)


def network(seed, people=300):
    rng = np.random.default_rng(seed)
    links = {tuple(pair) for pair in rng.integers(people, size=(4 * people, 2)).tolist()}
    hints = [(p, c, rng.random() ** 3) for p in range(people) for c in range(3)]
    return {"Link": sorted(links), "Hint": hints}


NETWORK = """
observed Hint(Person, Class)
target Label(Person, one Class)
1: Hint(P, C) -> Label(P, C) {0}
0.4: Link(P, Q) & Label(P, C) -> Label(Q, C) {0}
0.3: Link(P, Q) & Link(Q, R) & Label(P, C) & Label(R, C) -> Label(Q, C) {0}
"""


@pytest.mark.parametrize("exponent", ["^1", "^2"])
def test_the_stop_rule_keeps_its_promise(exponent, monkeypatch):
    model, data = pslpy.parse(NETWORK.format(exponent)), network(0)
    loose = model.infer(data, method="admm(tolerance=1e-2)")
    monkeypatch.setattr(working_set, "_MARGIN", 10.0)  # every potential, all the time
    best = model.infer(data, method="admm(tolerance=1e-7)")
    assert loose.status == best.status == "solved"
    assert loose.iterations < best.iterations
    assert -1e-7 <= loose.objective / best.objective - 1 <= 1e-2
    assert best.max_violation <= 5e-8


def test_threads_change_no_digit(monkeypatch):
    monkeypatch.setattr(iteration, "_LANE_ENTRIES", 500)
    model, data = pslpy.parse(NETWORK.format("^2")), network(1)
    one, three = (model.infer(data, threads=threads) for threads in (1, 3))
    assert one["Label"].equals(three["Label"])


def test_a_warm_start_saves_iterations():
    program = pslpy.parse(NETWORK.format("^2")).ground(network(2))
    cold, warm = (program.solve(method="admm(tolerance=1e-6)") for _ in range(2))
    assert warm.iterations <= cold.iterations / 4
    assert warm.objective == pytest.approx(cold.objective, rel=1e-6)


def test_the_iteration_limit_is_not_success():
    with pytest.warns(pslpy.PSLWarning, match="did not converge in 3 iterations"):
        result = pslpy.parse(NETWORK.format("")).infer(network(3), method="admm(max_iterations=3)")
    assert (result.status, result.iterations) == ("not_converged", 3)


def test_a_heavy_rule_does_not_drown_a_light_one():
    # x = y / 2 minimises (y - x)^2 + x^2, and then y = 2 / 3 minimises (1 - y)^2 + y^2 / 2.
    model = pslpy.parse("""
        target Heavy(T) target X(T) target Y(T) domain T = {t}
        1e6: Heavy(A) ^2  1e6: !Heavy(A) ^2
        1e-3: Y(A) ^2  1e-3: Y(A) -> X(A) ^2  1e-3: !X(A) ^2
    """)
    result = model.infer({})
    assert [result[name]["value"][0] for name in "XY"] == pytest.approx([1 / 3, 2 / 3], abs=1e-4)


@pytest.mark.parametrize(("exponent", "people"), [("^1", 300), ("^2", 10_000)])
def test_a_local_change_is_settled_as_well_as_by_a_fresh_solve(exponent, people, monkeypatch):
    monkeypatch.setattr(local, "_SMALLEST_PROGRAM", 0)
    monkeypatch.setattr(local, "_LARGEST_REGION", 0.5)
    model = pslpy.parse(NETWORK.format(exponent).rpartition("0.3:")[0] + "0.1: !Label(P, C) ^2")
    before = model.ground(network(4, people))._problem
    weights = before.program.written_weights()
    start = admm.solve(before, weights, Admm(tolerance=1e-6)).restart

    hints, *others = before.program.blocks
    changed = hints._replace(constants=np.r_[1.0, 1.0, hints.constants[2:]])
    after = prepare(replace(before.program, blocks=(changed, *others)))
    start = start._replace(disturbed=hints.variables[:2, 0])
    warm = admm.solve(after, weights, Admm(tolerance=1e-4), start=start)
    fresh = admm.solve(after, weights, Admm(tolerance=1e-7))
    assert warm.status == "solved"
    assert -1e-7 <= warm.objective / fresh.objective - 1 <= 1e-4
    if exponent == "^2":
        assert warm.iterations == local.WHOLE_ITERATIONS
        assert warm.values == pytest.approx(fresh.values, abs=0.01)


def test_a_very_heavy_rule_converges_to_the_hard_one():
    rng = np.random.default_rng(5)
    data = {
        "Link": list(enumerate(rng.integers(300, size=300).tolist())),
        "Hint": list(enumerate(rng.random(300).tolist())),
        "On.targets": [(node,) for node in range(300)],
    }
    light = "1e-3: Hint(A) -> On(A) ^2  1e-3: !On(A) ^2\n"
    hard = pslpy.parse(light + "Link(A, B) & On(A) -> On(B) .").infer(data)
    heavy = pslpy.parse(light + "1e6: Link(A, B) & On(A) -> On(B) ^2").infer(data)
    assert heavy.status == "solved"
    assert heavy.objective == pytest.approx(hard.objective, rel=2e-4)


@pytest.mark.parametrize("exponent", ["^1", "^2"])
def test_weights_nine_orders_apart_take_few_iterations(exponent, monkeypatch):
    monkeypatch.setattr(direct, "_FIRST_CHANCE", np.inf)
    rng, nodes = np.random.default_rng(6), 3000
    sizes = {"Twin": 300, "Link": 1000, "Near": 9000}
    data = {name: np.unique(rng.integers(nodes, size=(n, 2)), axis=0) for name, n in sizes.items()}
    data = {name: pairs.tolist() for name, pairs in data.items()}
    data["Hint"] = list(enumerate(rng.random(nodes).tolist()))
    data["On.targets"] = [(node,) for node in range(nodes)]
    rules = ["1e-3: !On(A)", "1: Hint(A) = On(A)", "0.03: Near(A, B) & On(A) -> On(B)"]
    rules += ["1e3: Link(A, B) & On(A) -> !On(B)", "1e6: Twin(A, B) & On(A) -> On(B)"]
    result = pslpy.parse("".join(f"{rule} {exponent}\n" for rule in rules)).infer(data)
    assert result.status == "solved"
    assert result.iterations < 1000


@pytest.mark.parametrize("width", [2, 3, 5])
@pytest.mark.parametrize("squared", [False, True])
def test_every_loop_of_the_sweep_takes_the_same_step(width, squared):
    rng, size, count = np.random.default_rng(width), 700, 100_001  # several batches; fetched ahead
    variables = rng.integers(50, size=(size, width), dtype=np.int32)
    a, b, weights = rng.normal(size=(1, width)), rng.normal(size=size), rng.uniform(0.5, 2, 3)
    ahead, start, anchors = rng.random(count), rng.random(size), rng.random(size)
    for each, anchoring in [(1, 0.0), (1, 0.2), (size, 0.0), (size, 0.2)]:
        slots, steps = rng.integers(3, size=each, dtype=np.int32), rng.uniform(0.5, 2, each)
        part = Potentials(variables, a, b, slots, squared, False, False)
        rows, forces = Rows(part, steps, start.copy(), anchors), np.zeros(count)
        sweep(rows, weights, np.array([0.7, 1.5, anchoring]), ahead, forces, scratch())

        w, pushed = weights[slots], start + 0.7 * steps * (ahead[variables] @ a[0] + b)
        plain = np.maximum(pushed, 0) / (1 + 0.35 * steps / w) if squared else pushed.clip(0, w)
        duals = (1 - anchoring) * (1.5 * plain - 0.5 * start) + anchoring * anchors
        assert rows.duals == pytest.approx(duals)
        expected = np.bincount(variables.ravel(), (duals[:, None] * a).ravel(), count)
        assert np.allclose(forces, expected)


def test_a_hub_is_not_held_back_by_its_slack_hinges():
    # The 200 top leaves sit at y = (0.99 + h) / 3, and the hub at h = 200 (y - h): 198 / 403.
    leaves = np.arange(1, 20_001)
    result = pslpy.parse("""
        observed Seed(Node)  target Hot(Node)
        1: Edge(A, B) & Hot(A) -> Hot(B) ^2  1: Seed(A) -> Hot(A) ^2  1: !Hot(A) ^2
    """).infer(
        {
            "Edge": [(leaf, 0) for leaf in leaves.tolist()],
            "Seed": [(0, 0.0)] + [(leaf, leaf % 100 / 100) for leaf in leaves.tolist()],
        }
    )
    assert result["Hot"]["value"][0] == pytest.approx(198 / 403, abs=2e-3)
