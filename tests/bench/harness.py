"""What the benchmarks share: workloads, the two programs as whole processes, and tables.

They need the `bench` extra, a JRE, and the folder of benchmark data and tools, which is `shared`
beside the checkout unless PSLPY_SHARED names another.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("PSLPY_SHARED", ROOT.parent / "shared"))
OUT = ROOT / "tests" / "bench" / "out"


def tool(name, *arguments):
    """Run a benchmark tool, and return the JSON on its last line, if it prints any."""
    command = [sys.executable, SHARED / "tools" / f"{name}.py", *map(str, arguments)]
    lines = subprocess.run(
        command, check=True, text=True, stdout=subprocess.PIPE
    ).stdout.splitlines()
    return json.loads(lines[-1]) if lines else None


def workload(name, *, size=None, seed=0, linear=False):
    """The path of a workload's config, which is written on first use."""
    folder = OUT / "workloads" / f"{name}-{size or 'usual'}-{seed}{'-linear' * linear}"
    if not (folder / "config.json").exists():
        options = ["--size", size] * bool(size) + ["--linear"] * linear
        tool("workloads", name, folder, "--seed", seed, *options)
    return folder / "config.json"


def java(config, out, *options):
    return tool("java_psl", config, out, *options)


def referee(config, out):
    return tool("referee", config, out)


def pslpy(*arguments):
    """Run the command as users do, with bytecode cached. Returns its output, time and memory."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(OUT / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [Path(sys.executable).with_name("pslpy"), *map(str, arguments)]
    began = time.perf_counter()
    with subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        raise SystemExit(f"failed: {command}")
    return {"output": output, "wall_s": seconds, "peak_mb": usage.ru_maxrss // 1024}


def median_seconds(work, runs):
    spent = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        spent.append(time.perf_counter() - began)
    return statistics.median(spent)


def print_table(rows):
    """Dicts with the same keys, as Markdown."""
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)
