"""Inference on a Dask cluster: `python -m tests.bench.cluster [agreement|speed|exchange]`.

Workers are single-threaded processes on this machine, which they share with the scheduler and
the client. Starting them is not timed.
"""

import sys
import time
from unittest.mock import patch

import numpy as np
import pandas as pd

import pslpy
from pslpy.cluster.bundles import Bundle, census_of
from pslpy.cluster.dealing import Ownership, find_holders, whole_boundary
from pslpy.cluster.partition import assign
from tests.bench.harness import print_table, workload
from tests.cluster.programs import shards_of
from tests.dask_cluster import local_cluster

WINDOWS = """
8: Alike(A, B) -> Same(A, B) ^2
3: Near(A, B) & Near(B, C) & Near(A, C) & Same(A, B) & Same(B, C) -> Same(A, C) ^2
4: !Same(A, B) ^2
Same(A, B) = Same(B, A) .
"""
_MACHINES, _LINK_BYTES = 100, 1.25e9  # a second, at 10 Gbit/s
_ROUNDS = 50


def windows(records, reach=40):
    """Entity resolution among sorted neighbours: one component, under shuffled names."""
    random = np.random.default_rng(0)
    one = np.repeat(np.arange(records), 2 * reach)
    other = (one + np.tile(np.r_[-reach:0, 1 : reach + 1], records)) % records
    alike = np.clip(0.2 + 0.5 * (one // 4 == other // 4) + random.normal(0, 0.2, len(one)), 0, 1)
    pairs = random.permutation(records)[np.c_[one, other]]
    frame = pd.DataFrame(pairs, columns=["a", "b"])
    data = {"Near": frame, "Alike": frame.assign(value=alike), "Same.targets": frame}
    return pslpy.parse(WINDOWS), data


def program(name, size=None):
    return windows(size) if name == "windows" else (pslpy.load(workload(name, size=size)), None)


def agreement(one, two):
    rows = []
    for name in ("voters", "labels", "dedupe", "triads"):
        model, _ = program(name)
        local = model.infer()
        with patch("pslpy.cluster.partition._WORTH_CUTTING", 0):
            spread = model.infer(cluster=two)
        rows.append(
            {
                "workload": name,
                "boundary variables": f"{len(shards_of(spread).layout.boundary.variables):,}",
                "one process": f"{local.objective:.3f}",
                "two workers": f"{spread.objective:.3f}",
                "relative difference": f"{abs(spread.objective / local.objective - 1):.0e}",
                "worst hard rule": f"{spread.max_violation:.0e}",
                "iterations": f"{local.iterations} and {spread.iterations}",
            }
        )
    print_table(rows)


def timed(model, data, **options):
    began = time.perf_counter()
    result = model.infer(data, **options)
    seconds = time.perf_counter() - began
    assert result.status == "solved"
    phases = ", ".join(f"{result.seconds[phase]:.1f}" for phase in ("load", "ground", "solve"))
    return seconds, f"{seconds:.1f} ({phases})", result.potentials


def speed(one, two):
    cases = [
        ("dedupe", 30_000, "many"),
        ("windows", 8000, "one, with locality"),
        ("voters", 200_000, "one, random"),
    ]
    rows = []
    for name, size, components in cases:
        model, data = program(name, size)
        local, single, double = (
            timed(model, data, **options)
            for options in ({"threads": 1}, {"cluster": one}, {"cluster": two})
        )
        rows.append(
            {
                "workload": f"{name} {size:,}",
                "components": components,
                "potentials": f"{local[2]:,}",
                "one thread, no cluster: s (load, ground, solve)": local[1],
                "one worker": single[1],
                "two workers": double[1],
                "two against one": f"{single[0] / double[0]:.2f}×",
            }
        )
    print_table(rows)


def _itself(part):
    return part


def _exchanges(part, rounds):
    forces = np.random.default_rng(0).random(len(part.boundary))
    for _ in range(rounds):
        yield forces


def _bytes_sent(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def _round(shards, client):
    """The bytes, the seconds and the scheduler's CPU seconds of one exchange and nothing else."""
    held = shards.hold(_itself)
    sent, began, used = _bytes_sent(client), time.perf_counter(), time.process_time()
    held.call(_exchanges, _ROUNDS, rounds=_ROUNDS)
    seconds, busy = time.perf_counter() - began, time.process_time() - used
    return np.array([_bytes_sent(client) - sent, seconds, busy]) / _ROUNDS


def _cut(program, parts):
    """In a cut into so many parts: the most bytes that one receives, and its most neighbours."""
    grounded = program._problem.program
    bundle = Bundle(grounded.blocks)
    census = census_of(grounded.database, [bundle])
    ownership = Ownership(parts, assign([census], parts)[0], census.degrees.astype(np.float32))
    boundary = whole_boundary(ownership, [find_holders(ownership, bundle)])
    sizes = [8 * np.count_nonzero(boundary.held_by(at)) for at in range(parts)]
    others = [[o for o in boundary.neighbours(at) if o != at] for at in range(parts)]
    return max(sum(sizes[o] for o in own) for own in others), max(map(len, others))


def exchange(one, two):
    measured, projected = [], []
    # What is received grows with the program only if it has no locality.
    for name, size, grows in (("windows", 4000, False), ("voters", 200_000, True)):
        model, data = program(name, size)
        local = model.ground(data, threads=1)
        result = local.solve()
        each = result.seconds["solve"] / result.iterations / result.potentials
        shards = shards_of(model.ground(data, cluster=two))
        sent, seconds, busy = _round(shards, two)
        if not measured:  # its messages are too small to matter
            latency, task = seconds, busy / 2
        received, neighbours = _cut(local, _MACHINES)
        measured.append(
            {
                "workload": f"{name} {size:,}",
                "potentials": f"{result.potentials:,}",
                "ns a potential an iteration": f"{1e9 * each:.1f}",
                "boundary variables": f"{len(shards.layout.boundary.variables):,}",
                "bytes sent an iteration, both workers": f"{sent:,.0f}",
                "ms a round": f"{1e3 * seconds:.1f}",
                "scheduler ms a task": f"{1e3 * busy / 2:.1f}",
                f"cut in {_MACHINES}: most bytes received": f"{received:,}",
                "most neighbours": neighbours,
            }
        )
        for potentials in (1e9, 1e10):
            sweep = each * potentials / _MACHINES
            bytes_in = received * (potentials / result.potentials if grows else 1)
            transfer, steering = bytes_in / _LINK_BYTES, latency + task * _MACHINES
            total = sweep + transfer + steering
            projected.append(
                {
                    f"projection to {_MACHINES} machines, not measured": f"like {name}",
                    "potentials": f"{potentials:.0e}",
                    "sweep s": f"{sweep:.2f}",
                    "MB received": f"{bytes_in / 1e6:,.1f}",
                    "transfer s": f"{transfer:.2f}",
                    "Dask s": f"{steering:.2f}",
                    "s an iteration": f"{total:.2f}",
                    "against one thread": f"{each * potentials / total:.1f}×",
                }
            )
    print_table(measured)
    print_table(projected)


PARTS = {"agreement": agreement, "speed": speed, "exchange": exchange}


def main():
    with local_cluster(1) as one, local_cluster(2) as two:
        for client in (one, two):  # imports and kernels are loaded once
            model, data = windows(400)
            model.infer(data, cluster=client)
        for name in sys.argv[1:] or PARTS:
            PARTS[name](one, two)


if __name__ == "__main__":
    main()
