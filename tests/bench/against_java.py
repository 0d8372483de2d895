"""pslpy beside Java PSL: whole process, files to files, default settings, kernels cached.

python -m tests.bench.against_java [--linear] [--seed N] [NAME ...]
"""

import argparse
import json
import os
import statistics
import tempfile
from pathlib import Path

from tests.bench.harness import java, print_table, pslpy, referee, workload

SYNTHETIC = ["labels", "dedupe", "triads", "voters"]
REAL = ["jester", "cora", "citeseer", "epinions"]
LINEAR_SIZES = {"labels": 4000, "dedupe": 400, "voters": 40_000}  # Java takes long on these
OURS_RUNS = 3


def typical(*arguments):
    """The median run, after one that fills the caches."""
    runs = [pslpy(*arguments) for _ in range(1 + OURS_RUNS)][1:]
    return sorted(runs, key=lambda run: run["wall_s"])[OURS_RUNS // 2]


def compare(name, config, scratch):
    theirs = java(config, scratch / name / "java")
    ours = typical("infer", config, "-o", scratch / name / "ours", "--json")
    their_score, our_score = (referee(config, scratch / name / side) for side in ("java", "ours"))
    metric = next((key for key in our_score if key not in ("objective", "violation")), None)
    speed_up = theirs["wall_s"] / ours["wall_s"]
    return speed_up, {
        "workload": name,
        "potentials": f"{json.loads(ours['output'])['potentials']:,}",
        "Java s": f"{theirs['wall_s']:.1f}",
        "pslpy s": f"{ours['wall_s']:.2f}",
        "speed-up": f"{speed_up:.1f}×",
        "MB, Java / pslpy": f"{theirs['peak_mb']} / {ours['peak_mb']}",
        "objective against Java's": f"{our_score['objective'] / their_score['objective'] - 1:+.1e}",
        "worst violation, Java / pslpy": "{:.0e} / {:.0e}".format(
            their_score["violation"], our_score["violation"]
        ).replace("0e+00", "0"),
        "score, Java / pslpy": (
            f"{metric} {their_score[metric]:.3f} / {our_score[metric]:.3f}" if metric else ""
        ),
    }


def start_up(scratch):
    pslpy("example", "karate", scratch / "club")
    karate = "infer", scratch / "club" / "karate.psl"
    timings = {"`pslpy --help`": typical("--help"), "the karate example": typical(*karate)}
    os.environ["PSLPY_CACHE_DIR"] = str(scratch / "empty-cache")
    timings["the same, on the first run after installing"] = pslpy(*karate)
    print_table([{"run": name, "s": f"{run['wall_s']:.2f}"} for name, run in timings.items()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=SYNTHETIC + REAL)
    parser.add_argument("--linear", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = {}
        for name in options.names:
            size = LINEAR_SIZES.get(name) if options.linear else None
            config = workload(name, size=size, seed=options.seed, linear=options.linear)
            results[name] = compare(name, config, Path(folder))
        print_table([row for _, row in results.values()])
        if synthetic := [results[name][0] for name in SYNTHETIC if name in results]:
            print(f"Geometric mean of the synthetic: {statistics.geometric_mean(synthetic):.1f}×\n")
        if not options.linear:
            start_up(Path(folder))


if __name__ == "__main__":
    main()
