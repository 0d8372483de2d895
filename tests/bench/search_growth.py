"""Search, DCD and acquisition on a small input, a usual one, and one ten times larger.

`python -m tests.bench.search_growth [TASK ...]`. The data are made up. Python starts from frames,
with its libraries loaded, and the command line is a whole process, from files to files.
"""

import sys
import time
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import numpy as np
import pandas as pd

import pslpy
from tests.bench import harness, search_examples
from tests.bench.example_data import clinic
from tests.bench.harness import OUT, ROOT, print_table
from tests.bench.search_data import landscapes, write_folder

HOME = OUT / "search-growth"


def words(count):
    return search_examples.handwriting(np.random.default_rng(0), count)


def image(regions):
    return landscapes(0, 1, height=round(regions**0.5), width=round(regions**0.5))


def mentions(count):
    """One connected block: each mention may share a cluster with the next four."""
    first = np.arange(count).repeat(4)
    second = first + np.tile(np.arange(1, 5), count)
    near = pd.DataFrame({"first": first, "second": second})
    same = first // 3 == second // 3
    alike = same ^ (np.random.default_rng(0).random(len(same)) < 0.1)
    return {"Near": near, "Clue": near[alike].assign(kind="alike"), "Same.truth": near[same]}


def wards(patients):
    return clinic(Random(0), patients // 4)


class Task(NamedTuple):
    title: str
    model: str
    make: Callable
    sizes: tuple[int, int, int]
    command: str
    method: str | None = None
    more: str = ""  # statements


PATIENTS, ROUNDS = (20, 4_000, 40_000), "dcd(rounds=10, tolerance=0)"
TASKS = {
    "chains": Task("RGS: words", "handwriting", words, (30, 2_000, 20_000), "infer"),
    "grid": Task(
        "RGS: regions of one image", "segmentation", image, (100, 10_000, 100_000), "infer"
    ),
    "partition": Task(
        "RGS: mentions in one block", "coreference", mentions, (30, 5_000, 50_000), "infer"
    ),
    "dcd": Task("DCD: words", "handwriting", words, (30, 1_000, 10_000), "learn", ROUNDS),
    "buy-admm": Task("a budget, ADMM: patients", "clinic", wards, PATIENTS, "infer"),
    "buy-rgs": Task("a budget, RGS: patients", "clinic", wards, PATIENTS, "infer", "rgs"),
    "policy": Task(
        "learning a policy: patients",
        "clinic",
        wards,
        (20, 400, 4_000),
        "learn",
        ROUNDS,
        more="infer rgs",
    ),
}


def measure(name, task):
    bundled, path = ROOT / "models" / task.model, HOME / name / "model.psl"
    model = pslpy.parse((bundled / f"{task.model}.psl").read_text("utf-8") + task.more)
    path.parent.mkdir(parents=True, exist_ok=True)
    (model.learn(bundled / "data") if task.title.startswith("RGS") else model).save(path)
    call, method = getattr(pslpy.load(path), task.command), ["--method", task.method]
    call(task.make(task.sizes[0]), method=task.method)  # loads the kernels
    seconds = {"Python": [], "command line": []}
    for size in task.sizes:
        data = {key: pd.DataFrame(rows) for key, rows in task.make(size).items()}
        began = time.perf_counter()
        call(data, method=task.method)
        seconds["Python"].append(time.perf_counter() - began)
        folder = write_folder(data, HOME / name / str(size))
        output = HOME / name / ("learned.psl" if task.command == "learn" else "answer")
        options = ["--data", folder, "-o", output, *(method if task.method else ())]
        seconds["command line"].append(harness.pslpy(task.command, path, *options)["wall_s"])
    return [
        {"task": task.title, "sizes": "; ".join(f"{size:,}" for size in task.sizes), "from": way}
        | {head: f"{own:.2f} s" for head, own in zip(("small", "usual", "10×"), times, strict=True)}
        | {"growth": f"{times[2] / times[1]:.1f}×"}
        for way, times in seconds.items()
    ]


if __name__ == "__main__":
    print_table([row for name in sys.argv[1:] or TASKS for row in measure(name, TASKS[name])])
