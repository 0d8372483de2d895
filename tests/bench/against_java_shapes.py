"""pslpy beside Java PSL on the unusual shapes: whole process, files to files, default settings.

python -m tests.bench.against_java_shapes [--seed N] [NAME ...]

Java needs minutes for some shapes, so its iterations are capped. Where it reaches the cap, its time
and the speed-up are marked ≥, and its answer is the unfinished one.
"""

import argparse
import json
import re
import runpy
import tempfile
from pathlib import Path

from tests.bench import shapes
from tests.bench.against_java import typical
from tests.bench.apart import apart
from tests.bench.harness import SHARED, java, print_table

JAVA_ITERATIONS = 25_000  # its default limit
JAVA_WORK = 240_000_000  # potentials times iterations


def score(config, out):
    """The objective and the worst violation, by the referee's SQL and the shape's own."""
    import duckdb

    referee = runpy.run_path(SHARED / "tools" / "referee.py")
    own = json.loads(config.with_name("distances.json").read_text())
    # The rules are written in a sound order. A poor one must fail, and not fill the disk.
    limits = {"disabled_optimizers": "join_order", "memory_limit": "2GB", "temp_directory": ""}
    database = duckdb.connect(config=limits)
    objective = violation = 0.0
    for rule in referee["load"](database, config, out)["rules"]:
        weight, body, squared = re.fullmatch(r"(?:([\d.]+): )?(.*?)(?:( \^2)| \.)?", rule).groups()
        distances = own.get(rule) or referee["distances"](body)
        total = (
            "max(d)" if weight is None else "sum(d * d)" if squared or " ^2 " in rule else "sum(d)"
        )
        (found,) = database.execute(
            f"SELECT coalesce({total}, 0) FROM ({distances}) WHERE d > 0"
        ).fetchone()
        if weight is None:
            violation = max(violation, found)
        else:
            objective += float(weight) * found
    return objective, violation


def compare(name, seed, folder):
    config = apart(shapes.write, name, folder, seed=seed)
    ours = typical("infer", config, "-o", folder / "ours", "--json")
    potentials = json.loads(ours["output"])["potentials"]
    most = min(JAVA_WORK // potentials, JAVA_ITERATIONS)
    theirs = java(config, folder / "java", "--set", f"admmreasoner.maxiterations={most}")
    at_least = "≥ " * (most <= theirs["iterations"] < JAVA_ITERATIONS)
    objectives, violations = zip(
        *(apart(score, config, folder / s) for s in ("java", "ours")), strict=True
    )
    return {
        "workload": name,
        "shape": shapes.SHAPES[name].__doc__.partition(":")[0],
        "potentials": f"{potentials:,}",
        "Java s": f"{at_least}{theirs['wall_s']:.1f}",
        "pslpy s": f"{ours['wall_s']:.2f}",
        "speed-up": f"{at_least}{theirs['wall_s'] / ours['wall_s']:.1f}×",
        "MB, Java / pslpy": f"{theirs['peak_mb']} / {ours['peak_mb']}",
        "objective against Java's": f"{objectives[1] / objectives[0] - 1:+.1e}",
        "worst violation, Java / pslpy": "{:.0e} / {:.0e}".format(*violations).replace(
            "0e+00", "0"
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(shapes.SHAPES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_table([compare(name, options.seed, Path(folder, name)) for name in options.names])


if __name__ == "__main__":
    main()
