"""`pslpy run` beside Java PSL with learning: whole process, files to files, default learners.

python -m tests.bench.learning_speed [--seed N] [NAME ...]
"""

import argparse
import tempfile
from pathlib import Path

from tests.bench.against_java import typical
from tests.bench.harness import java, print_table, referee, workload

# Without a cap, Java PSL takes many minutes on jester.
JAVA_OPTIONS = {"jester": ["--set", "admmreasoner.maxiterations=500"]}


def compare(name, config, scratch):
    theirs = java(config, scratch / "java", "--learn", *JAVA_OPTIONS.get(name, []))
    ours = typical("run", config, "-o", scratch / "ours", "--json")
    their_score, our_score = (referee(config, scratch / side) for side in ("java", "ours"))
    metric = next(key for key in our_score if key not in ("objective", "violation"))
    return {
        "workload": name,
        "Java s": f"{theirs['wall_s']:.1f}",
        "pslpy s": f"{ours['wall_s']:.2f}",
        "speed-up": f"{theirs['wall_s'] / ours['wall_s']:.1f}×",
        "test score, Java / pslpy": f"{metric} {their_score[metric]:.4f} / {our_score[metric]:.4f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["cora", "citeseer", "epinions", "jester"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        configs = {name: workload(name, seed=arguments.seed) for name in arguments.names}
        print_table([compare(name, c, Path(scratch, name)) for name, c in configs.items()])


if __name__ == "__main__":
    main()
