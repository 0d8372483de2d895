"""Every feature on a small input, a usual one and one ten times larger; and a tiny model in a loop.

python -m tests.bench.features [sizes] [tiny]
"""

import sys
import tempfile
from pathlib import Path

from tests.bench.apart import apart
from tests.bench.harness import ROOT, median_seconds, print_table, pslpy

SIZES = {"small": 100, "usual": 10_000, "10×": 100_000}  # nodes of the `labels` workload


def through_python(size, folder):
    """Each feature's seconds, and what the command line needs to do the same."""
    import pslpy
    from tests.bench.feature_data import in_memory, stored

    path, sources = stored(size, folder)
    model, data, runs = pslpy.load(path), sources["TSV"], 1 if size > SIZES["usual"] else 3
    spent = {
        f"load {kind}": median_seconds(lambda source=source: model._definition.load(source), runs)
        for group in (sources.items(), in_memory(size))
        for kind, source in group
    }
    program = model.ground(data)
    result = program.solve()
    atom = "Label({}, {})".format(*result["Label"].iloc[0, :2])
    links = iter(
        [(node, (node + 7) % size) for node in range(run, 90, runs)] for run in range(runs)
    )
    works = {
        "`check`": lambda: model.check(data),
        "`ground`": lambda: model.ground(data),
        "`infer`": lambda: model.infer(data),
        "list a rule's groundings": lambda: program.groundings(rule=0),
        "export matrices": program.matrices,
        "write TSV": lambda: result.save(folder / "out"),
        "write Parquet": lambda: result.save(folder / "columns", format="parquet"),
        "`evaluate`": lambda: model.evaluate(folder / "out", data),
        "`explain`": lambda: str(result.explain(atom)),
        "the report": lambda: result.report(folder / "report.html"),
        "`observe` and solve": lambda: (program.observe({"Cites": next(links)}), program.solve()),
    }
    return (
        spent | {name: median_seconds(work, runs) for name, work in works.items()},
        path,
        sources,
        atom,
    )


def through_commands(folder, model, sources, atom):
    commands = {f"`check` on {kind}": ("check", model, "--data", s) for kind, s in sources.items()}
    for name, (command, *arguments) in {
        "`infer -o`": ("infer", "-o", folder / "out"),
        "`infer -o --report`": ("infer", "-o", folder / "out", "--report", folder / "report.html"),
        "`ground --rule 0`": ("ground", "--rule", 0),
        "`explain`": ("explain", atom),
        "`evaluate`": ("evaluate", folder / "out"),
    }.items():
        commands[name] = command, model, *arguments, "--data", sources["TSV"]
    runs = {name: pslpy(*command) for name, command in commands.items()}
    return {name: (run["wall_s"], run["peak_mb"]) for name, run in runs.items()}


def sizes():
    python, commands = {}, {}
    for label, size in [("small", SIZES["small"]), *SIZES.items()]:  # the first fills the caches
        with tempfile.TemporaryDirectory() as folder:
            python[label], *written = apart(through_python, size, Path(folder))
            commands[label] = through_commands(Path(folder), *written)
    print_table(
        [
            {"in Python": name}
            | {f"{label}, ms": f"{1000 * python[label][name]:,.0f}" for label in SIZES}
            | {"growth": f"{python['10×'][name] / python['usual'][name]:.1f}×"}
            for name in python["usual"]
        ]
    )
    print_table(
        [
            {"command": name}
            | {f"{label}, s": f"{commands[label][name][0]:.2f}" for label in SIZES}
            | {"MB": " / ".join(str(commands[label][name][1]) for label in SIZES)}
            for name in commands["usual"]
        ]
    )


def tiny_loops():
    import pandas as pd

    import pslpy

    model = pslpy.load(ROOT / "models" / "karate" / "karate.psl")
    files = (ROOT / "models" / "karate" / "data").iterdir()
    frames = {path.stem: pd.read_csv(path, sep="\t", header=None) for path in files}
    lists = {name: frame.values.tolist() for name, frame in frames.items()}
    works = {
        "`infer` from a folder": model.infer,
        "`infer` from frames": lambda: model.infer(frames),
        "`infer` from lists": lambda: model.infer(lists),
        "a warm `solve`": model.ground().solve,
    }
    return [
        {"the karate club, in a loop": name, "ms": f"{1000 * median_seconds(work, 100):.1f}"}
        for name, work in works.items()
    ]


def tiny():
    print_table(apart(tiny_loops))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sizes, tiny)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
