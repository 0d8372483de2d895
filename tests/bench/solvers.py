"""pslpy's solver beside HiGHS, OSQP and Clarabel, on the matrices that `Program.matrices` gives.

python -m tests.bench.solvers [--shapes] [--cap SECONDS] [NAME ...]

Only solving is timed, and pslpy has one thread. A peer's clock stops at its first answer whose
objective is within 1e-4 of pslpy's, with hard rules held to 1e-4. It starts at a looser tolerance
than that, and is not charged for attempts that it must throw away. HiGHS shows the best of
its four methods for linear programs.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import clarabel
import highspy
import numpy as np
import osqp
from scipy import sparse

import pslpy
from tests.bench import shapes
from tests.bench.against_java import LINEAR_SIZES
from tests.bench.harness import print_table, workload

LARGE_SHAPES = ["timeline", "campaign", "rulebook", "celebrities", "sensors", "households", "fraud"]
NAMES = ["labels", "dedupe", "triads", "voters", "jester"]  # those past 100,000 potentials
ACCURACY = 1e-4


class Quadratic(NamedTuple):
    """Minimise curvatures . z^2 / 2 + costs . z, with rows @ z and z each between bounds."""

    curvatures: np.ndarray
    costs: np.ndarray
    rows: sparse.csc_array
    row_bounds: tuple[np.ndarray, np.ndarray]
    bounds: tuple[np.ndarray, np.ndarray]


def formulate(m):
    """The values, then a distance for each soft row. A prior, which has no kink, needs none."""
    a, b, count = m.coefficients, m.constants, m.coefficients.shape[1]
    hard = np.isinf(m.weights)
    weights = np.where(hard, 0, m.weights)
    smooth = (b + a.minimum(0).sum(axis=1) >= 0) | (m.equality & m.squared)
    prior = ~hard & smooth & (np.diff(a.indptr) == 1)
    curvatures = a.power(2).T @ (2 * weights * m.squared * prior)
    costs = a.T @ (weights * np.where(m.squared, 2 * b, 1) * prior)

    kept = np.flatnonzero(~prior)
    soft, squared, equality = ~hard[kept], m.squared[kept], m.equality[kept]
    above, below = np.flatnonzero(soft), np.flatnonzero(soft & equality & ~squared)
    owners, identity = np.r_[above, below], sparse.eye_array(len(kept), format="csc")
    rows = sparse.hstack([a[kept], -identity[:, above], identity[:, below]], format="csc")
    own, free = weights[kept][owners], squared[owners]
    return Quadratic(
        np.r_[curvatures, 2 * own * free],
        np.r_[costs, own * ~free],
        rows,
        (np.where(equality, -b[kept], -np.inf), -b[kept]),
        (np.r_[np.zeros(count), np.where(free, -np.inf, 0)], np.r_[np.ones(count), own + np.inf]),
    )


def score(m, values):
    """The objective, and the worst violation."""
    d = m.coefficients @ np.clip(values[: m.coefficients.shape[1]], 0, 1) + m.constants
    distances, hard = np.where(m.equality, abs(d), np.maximum(d, 0)), np.isinf(m.weights)
    penalties = m.weights[~hard] * distances[~hard] ** (1 + m.squared[~hard])
    return penalties.sum(), distances[hard].max(initial=0)


def with_bounds_as_rows(problem):
    bounded = np.isfinite(problem.bounds).any(axis=0)
    identity = sparse.eye_array(len(bounded), format="csr")[bounded]
    pairs = zip(problem.row_bounds, problem.bounds, strict=True)
    return sparse.vstack([problem.rows, identity], "csr"), *(np.r_[r, z[bounded]] for r, z in pairs)


# Each peer yields None when its clock is to start from 0, and otherwise its next answer.


def run_osqp(problem):
    rows, lows, highs = with_bounds_as_rows(problem)
    hessian, rows = sparse.diags(problem.curvatures, format="csc"), sparse.csc_matrix(rows)
    yield None
    solver = osqp.OSQP()
    solver.setup(hessian, problem.costs, rows, lows, highs, verbose=False, max_iter=10**6)
    for tolerance in np.geomspace(1e-2, 1e-9, 15):  # each solve goes on from the last
        solver.update_settings(eps_abs=tolerance, eps_rel=tolerance)
        yield solver.solve(raise_error=False).x


def run_clarabel(problem):
    rows, lows, highs = with_bounds_as_rows(problem)
    equal = lows == highs
    upper, lower = np.isfinite(highs) & ~equal, np.isfinite(lows) & ~equal
    rows = sparse.csc_matrix(sparse.vstack([rows[equal], rows[upper], -rows[lower]]))
    sides = np.r_[highs[equal], highs[upper], -lows[lower]]
    cones = [clarabel.ZeroConeT(equal.sum()), clarabel.NonnegativeConeT(len(sides) - equal.sum())]
    hessian = sparse.diags(problem.curvatures, format="csc")
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    for tolerance in (2 * ACCURACY, ACCURACY / 10, ACCURACY / 1000):
        settings.tol_gap_rel = settings.tol_gap_abs = settings.tol_feas = tolerance
        yield None
        solver = clarabel.DefaultSolver(hessian, problem.costs, rows, sides, cones, settings)
        yield np.array(solver.solve().x)


def run_highs(problem, method):
    model, rows = highspy.HighsModel(), problem.rows
    lp, hessian = model.lp_, model.hessian_
    lp.num_row_, lp.num_col_ = rows.shape
    lp.col_cost_, (lp.col_lower_, lp.col_upper_) = problem.costs, problem.bounds
    lp.row_lower_, lp.row_upper_ = problem.row_bounds
    lp.a_matrix_.start_, lp.a_matrix_.index_ = rows.indptr, rows.indices
    lp.a_matrix_.value_ = rows.data
    if problem.curvatures.any():
        hessian.dim_, hessian.value_ = lp.num_col_, problem.curvatures
        hessian.start_, hessian.index_ = np.arange(lp.num_col_ + 1), np.arange(lp.num_col_)
    for tolerance in (ACCURACY, ACCURACY / 10, ACCURACY / 1000):
        solver = highspy.Highs()
        options = {"output_flag": False, "solver": method, "run_crossover": "off"}
        for name, setting in (options | {"kkt_tolerance": tolerance}).items():
            assert solver.setOptionValue(name, setting) == highspy.HighsStatus.kOk, name
        solver.passModel(model)
        yield None
        solver.run()
        yield np.array(solver.getSolution().col_value)


def attempt(answers, matrices, objective, pipe):
    """Tells of each restart of the clock, and at the end sends the seconds, or nan."""
    seconds, began = 0.0, time.perf_counter()
    for values in answers:
        seconds += time.perf_counter() - began
        if values is None:
            seconds = 0.0
            pipe.send(None)
        else:
            reached, violation = score(matrices, values)
            if reached <= objective * (1 + ACCURACY) and violation <= ACCURACY:
                return pipe.send(seconds)
        began = time.perf_counter()
    return pipe.send(np.nan)


def capped(answers, matrices, objective, cap):
    """A peer's seconds, in a process of its own; inf if it ran past the cap."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    arguments = answers, matrices, objective, sender
    process = multiprocessing.get_context("fork").Process(target=attempt, args=arguments)
    process.start()
    sender.close()
    seconds = receiver.recv()
    while seconds is None:
        seconds = receiver.recv() if receiver.poll(cap) else np.inf
    process.kill()
    process.join()
    return seconds


def compare(name, config, least_cap):
    model = pslpy.load(config)
    times = []
    for _ in range(3):
        program = model.ground(threads=1)
        began = time.perf_counter()
        result = program.solve()
        times.append(time.perf_counter() - began)
    ours, matrices = float(np.median(times)), program.matrices()
    objective, violation = score(matrices, result._solution.values)
    assert result.status == "solved"
    assert violation <= ACCURACY

    problem, cap = formulate(matrices), max(least_cap, 3 * ours)
    methods = ["simplex", "ipm", "pdlp", "hipdlp"] if not matrices.squared.any() else ["choose"]
    peers = {
        "HiGHS": [run_highs(problem, method) for method in methods],
        "OSQP": [run_osqp(problem)],
        "Clarabel": [run_clarabel(problem)],
    }
    seconds = {
        peer: np.fmin.reduce([capped(run, matrices, objective, cap) for run in runs])
        for peer, runs in peers.items()
    }
    best = np.fmin.reduce(list(seconds.values()))
    wording = {"inf": f"> {cap:.0f}", "nan": "inexact"}
    return {
        "workload": name,
        "potentials": f"{program.potentials:,}",
        "pslpy s": f"{ours:.2f}",
        **{f"{peer} s": wording.get(str(own), f"{own:.2f}") for peer, own in seconds.items()},
        "against the best": f"{best / ours:.0f}×" if best < np.inf else f"> {cap / ours:.0f}×",
    }


def shared_cases(names):
    for linear in (True, False):
        for name in names:
            config = workload(name, size=LINEAR_SIZES.get(name) if linear else None, linear=linear)
            yield f"{name}, {'linear' if linear else 'squared'}", config


def shape_cases(names):
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            yield name, shapes.write(name, Path(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--shapes", action="store_true", help="the workloads of shapes.py")
    parser.add_argument("--cap", type=float, default=3.0)
    options = parser.parse_args()
    cases, names = (shape_cases, LARGE_SHAPES) if options.shapes else (shared_cases, NAMES)
    print_table([compare(*case, options.cap) for case in cases(options.names or names)])


if __name__ == "__main__":
    main()
