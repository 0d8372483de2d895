"""Ground once, solve often: new weights, new evidence, and frames against files.

python -m tests.bench.workbench [weights] [observe] [frames]
"""

import json
import statistics
import sys
import tempfile
import time

import numpy as np
import pandas as pd

import pslpy
from tests.bench.against_java import SYNTHETIC
from tests.bench.harness import java, print_table, workload

RUNS = 5
CHANGED = 100


def median_seconds(work, prepare=lambda: None):
    """Of several runs of work(prepare()), after one that fills the caches."""
    seconds = []
    for _ in range(1 + RUNS):
        argument, began = prepare(), time.perf_counter()
        work(argument)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:])


def solved(result):
    assert result.status == "solved", result.message
    return result


def files_of(config):
    """A workload's files, under the names that a dict of tables uses."""
    return {
        f"{name.partition('/')[0]}.{part}".removesuffix(".observations"): config.parent / file
        for name, predicate in json.loads(config.read_text())["predicates"].items()
        for part in ("observations", "targets", "truth")
        for file in predicate.get(part, {}).get("infer", ())
    }


def read(path):
    return pd.read_csv(path, sep="\t", header=None)


def reweighting(name):
    """Each solve follows one at the written weights, and moves every weight by 10%, up or down."""
    config, random = workload(name), np.random.default_rng(0)
    model = pslpy.load(config)
    program = model.ground()

    def moved_weights():
        solved(program.solve())
        return np.array(model.weights) * random.choice([0.9, 1.1], len(model.weights))

    warm = median_seconds(lambda weights: solved(program.solve(weights)), moved_weights)
    with tempfile.TemporaryDirectory() as scratch:
        theirs = java(config, scratch)["wall_s"]
    return {
        "workload": name,
        "Java PSL run, s": f"{theirs:.1f}",
        "warm solve, s": f"{warm:.3f}",
        "speed-up": f"{theirs / warm:.0f}×",
    }


def weights():
    print_table([reweighting(name) for name in SYNTHETIC])


def observe():
    config, random = workload("voters"), np.random.default_rng(0)
    model, tables = pslpy.load(config), {k: read(path) for k, path in files_of(config).items()}
    fresh = median_seconds(lambda _: solved(model.infer()))
    program, people = model.ground(), tables["Backs.targets"][0].unique()
    solved(program.solve())

    def taken(name):
        """Rows that no earlier update has used."""
        rows = tables[name].sample(CHANGED, random_state=random)
        tables[name] = tables[name].drop(rows.index)
        return rows[[0, 1]]

    def valued(rows):
        return rows.assign(value=random.random(CHANGED))

    updates = {
        "change values": lambda: ({"Leans": valued(taken("Leans"))}, None),
        "add links": lambda: ({"Friend": random.choice(people, (CHANGED, 2))}, None),
        "retract links": lambda: (None, {"Friend": taken("Friend")}),
        "observe targets": lambda: ({"Backs": taken("Backs.targets").assign(value=0.25)}, None),
    }
    rows = []
    for name, make in updates.items():
        regrounding = []

        def update(change, regrounding=regrounding):
            program.observe(change[0], retract=change[1])
            seconds = solved(program.solve()).seconds
            regrounding.append(seconds["load"] + seconds["ground"])

        both = median_seconds(update, make)
        rows.append(
            {
                f"{CHANGED} rows of voters": name,
                "observe, s": f"{statistics.median(regrounding[1:]):.3f}",
                "observe and solve, s": f"{both:.3f}",
                "fresh infer, s": f"{fresh:.2f}",
                "speed-up": f"{fresh / both:.1f}×",
            }
        )
    print_table(rows)


def loading(name):
    config = workload(name)
    model = pslpy.parse("\n".join(json.loads(config.read_text())["rules"]))
    files = files_of(config)
    sources = {"files": files, "pandas frames": {key: read(path) for key, path in files.items()}}
    row = {"workload": name}
    for kind, data in sources.items():
        seconds = median_seconds(lambda _, data=data: model._definition.load(data, None))
        row[f"load from {kind}, s"] = f"{seconds:.3f}"
    return row


def frames():
    print_table([loading(name) for name in SYNTHETIC])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (weights, observe, frames)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
