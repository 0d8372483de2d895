"""Large programs, whole process, files to files.

python -m tests.bench.scale growth     each workload at one size, and at ten times that
python -m tests.bench.scale limited    200 million potentials under --memory 2GB
python -m tests.bench.scale billion    a billion, under the same limit; needs 25 GB of disk
"""

import json
import runpy
import sys
import tempfile

import numpy as np

from tests.bench.apart import apart
from tests.bench.harness import OUT, SHARED, print_table, pslpy, workload

SIZES = {"dedupe": 3000, "voters": 100_000, "labels": 50_000, "triads": 20_000}
RECORD_RATE = 31_000  # potentials a second: a billion in just under 9 hours
LIMIT = "2GB"


def infer(config, *options):
    with tempfile.TemporaryDirectory() as folder:
        run = pslpy("infer", config, "-o", folder, "--json", *options)
    return run | json.loads(run["output"])


def growth():
    rows = []
    for name, size in SIZES.items():
        configs = [workload(name, size=size * factor) for factor in (1, 10)]
        infer(configs[0])  # fills the caches
        small, large = (
            sorted((infer(config) for _ in range(3)), key=lambda run: run["wall_s"])[1]
            for config in configs
        )
        rows.append(
            {
                "workload": name,
                "size": f"{size:,} → {10 * size:,}",
                "potentials": f"{small['potentials']:,} → {large['potentials']:,}",
                "iterations": f"{small['iterations']} → {large['iterations']}",
                "s": f"{small['wall_s']:.2f} → {large['wall_s']:.2f}",
                "time grows": f"{large['wall_s'] / small['wall_s']:.1f}×",
                "peak MB": f"{small['peak_mb']:,} → {large['peak_mb']:,}",
                "bytes a potential": f"{large['peak_mb'] * 2**20 / large['potentials']:.0f}",
            }
        )
    print_table(rows)


def under_limit(configs):
    rows = []
    for name, config in configs.items():
        run = infer(config, "--memory", LIMIT)
        rate = run["potentials"] / run["wall_s"]
        rows.append(
            {
                "workload": name,
                "potentials": f"{run['potentials']:,}",
                "variables": f"{run['variables']:,}",
                "status": f"{run['status']} in {run['iterations']} iterations",
                "s": f"{run['wall_s']:.0f}",
                "peak GB": f"{run['peak_mb'] * 2**20 / 1e9:.2f}",
                "potentials a second": f"{rate:,.0f}",
                "against the record": f"{rate / RECORD_RATE:.0f}×",
            }
        )
    print_table(rows)


def limited():
    sizes = {"dedupe": 126_000, "voters": 2_000_000}
    under_limit({f"{name} {size:,}": workload(name, size=size) for name, size in sizes.items()})


def write_dedupe(folder, records, block):
    tool = runpy.run_path(str(SHARED / "tools" / "workloads.py"))
    tool["write"](folder, *tool["dedupe"](np.random.default_rng(0), records, block))


def billion():
    """Blocks of 200 records in place of 40, which the tool's command line does not offer."""
    records, block = 25_600, 200
    folder = OUT / "workloads" / f"dedupe-{records}-blocks-of-{block}"
    if not (folder / "config.json").exists():
        apart(write_dedupe, folder, records, block)
    under_limit({f"dedupe {records:,}, blocks of {block}": folder / "config.json"})


if __name__ == "__main__":
    {"growth": growth, "limited": limited, "billion": billion}[sys.argv[1]]()
