"""The time of one `explain`, printed in full, on workloads of about a million groundings.

Each workload runs in a new process, whose first call explains the atom in the most groundings.
"""

import json
import subprocess
import sys
import time
import warnings

import numpy as np

import pslpy
from pslpy.grounding.names import atom_texts
from tests.bench import shapes
from tests.bench.harness import OUT, print_table, workload

WORKLOADS = ["voters", "labels", "dedupe", "triads", "celebrities"]


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(config):
    warnings.simplefilter("ignore")
    result = pslpy.load(config).infer()
    program = result._problem.program
    degrees = np.bincount(np.concatenate([block.variables.ravel() for block in program.blocks]))
    others = np.random.default_rng(0).integers(result.variables, size=20)
    atoms = atom_texts(program.database, [degrees.argmax(), *others])
    first, *later = (seconds(lambda atom=atom: str(result.explain(atom))) for atom in atoms)
    deeper = seconds(lambda: str(result.explain(atoms[0], depth=2)))
    page = OUT / "report.html"
    return {
        "groundings": f"{result.potentials:,}",
        "of the hub": f"{degrees.max():,}",
        "hub, first call (s)": f"{first:.3f}",
        "slowest of 20 others (s)": f"{max(later):.3f}",
        "hub, depth 2 (s)": f"{deeper:.3f}",
        "report (s)": f"{seconds(lambda: result.report(page)):.2f}",
        "report (MB)": f"{page.stat().st_size / 1e6:.1f}",
    }


def in_new_process(name):
    config = (
        shapes.write(name, OUT / "workloads" / name) if name in shapes.SHAPES else workload(name)
    )
    command = [sys.executable, "-m", "tests.bench.explain", config]
    return {"workload": name} | json.loads(subprocess.check_output(command))


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1])))
    else:
        print_table([in_new_process(name) for name in WORKLOADS])
