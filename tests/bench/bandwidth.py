"""The ADMM kernel against the memory's bandwidth, and the time of a tiny solve.

python -m tests.bench.bandwidth [kernel | tiny]

An iteration runs over all potentials of a program several times the size of the cache. Only the
bytes that it cannot avoid are counted: each array once, and once more if it is written. A gather
that misses the cache moves more. The bandwidth is that of `a += b`, counted in the same way.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import pslpy
from pslpy.arrays import is_repeated
from pslpy.inference import admm
from pslpy.inference.iteration import Iteration, Team
from pslpy.inference.rows import Rows
from tests.bench.harness import ROOT, median_seconds, print_table, workload

SIZES = {"dedupe": 6000, "triads": 40_000, "labels": 120_000, "voters": 400_000}
STREAM = 40_000_000  # numbers in each array
TOY = """
    observed Friends(Person, Person)
    target Smokes(Person)
    2: Friends(A, B) & Smokes(A) -> Smokes(B) {0}
    1: Coughs(A) -> Smokes(A) {0}
    0.4: !Smokes(A) {0}
"""
TOY_DATA = {"Friends": [("a", "b"), ("b", "c"), ("c", "d")], "Coughs": [("a", 0.9), ("c", 0.3)]}


def bandwidth(team):
    a, b = np.ones((2, team.size, STREAM // team.size))
    jobs = [partial(np.add, own, other, out=own) for own, other in zip(a, b, strict=True)]
    return 3 * a.nbytes / median_seconds(partial(team.run, jobs), 9)


def whole_iteration(problem, team):
    """An iteration over every potential, and the bytes that it moves."""
    weights = problem.flatten(problem.program.written_weights())
    state, _ = admm.begin(problem, weights, np.zeros(problem.program.variable_count), None, team)
    rows = [
        Rows(part, np.ones(1) if part.hard else weights[part.slots], duals, duals)
        for part, duals in zip(state.potentials, state.duals, strict=True)
    ]
    iteration = Iteration(rows, state.curves, weights, state.values, team)
    variables = iteration.variables
    read = [array for own in rows for array in (*own.potentials[:4], own.steps)]
    written = [*state.duals, variables.values, variables.ahead, variables.forces]
    moved = sum(array.nbytes for array in [*read, variables.stiffness] if not is_repeated(array))
    moved += 2 * sum(array.nbytes for array in [*written, state.curves.current])
    return iteration, moved + len(state.values) * state.curves.segments[0].nbytes


def kernel():
    table = []
    with ThreadPoolExecutor(1) as helper:
        for name, size in SIZES.items():
            program = pslpy.load(workload(name, size=size)).ground()
            row, seconds = {"workload": name, "potentials": f"{program.potentials:,}"}, []
            for threads in (1, 2):
                team = Team(helper, threads)
                iteration, moved = whole_iteration(program._problem, team)
                seconds.append(median_seconds(partial(iteration.advance, 1.0, 1.7), 21))
                rate, limit = moved / seconds[-1], bandwidth(team)
                row["MB an iteration"] = f"{moved / 1e6:.0f}"
                row[f"GB/s, {threads} thread{'s' * (threads > 1)}: kernel / memory"] = (
                    f"{rate / 1e9:.1f} / {limit / 1e9:.1f} ({rate / limit:.0%})"
                )
            table.append(row | {"second thread": f"{seconds[0] / seconds[1]:.2f}×"})
    print_table(table)


def tiny():
    karate = pslpy.load(ROOT / "models" / "karate" / "karate.psl")
    cases = {
        "karate": (karate.ground, [1.0]),
        "3 squared rules": (partial(pslpy.parse(TOY.format("^2")).ground, TOY_DATA), [2, 1, 0.4]),
        "3 linear rules": (partial(pslpy.parse(TOY.format("")).ground, TOY_DATA), [2, 1, 0.4]),
    }
    table, rng = [], np.random.default_rng(0)
    for name, (ground, weights) in cases.items():
        programs = [ground() for _ in range(21)]
        unsolved = iter(programs)
        nearby = (weights * rng.normal(1, 0.02, (201, len(weights)))).tolist()
        times = {
            "first solve, ms": median_seconds(lambda own=unsolved: next(own).solve(), 21),
            "again, ms": median_seconds(programs[0].solve, 201),
            "weights changed by 2%, ms": median_seconds(
                lambda own=programs[0], nearby=nearby: own.solve(nearby.pop()), 201
            ),
        }
        table.append({"model": name} | {key: f"{own * 1e3:.2f}" for key, own in times.items()})
    print_table(table)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["kernel", "tiny"]:
        {"kernel": kernel, "tiny": tiny}[part]()
