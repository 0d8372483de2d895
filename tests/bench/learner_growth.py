"""How the time of each learner, and of saving and loading a model, grows with the input.

python -m tests.bench.learner_growth [learners] [tables]

The inputs are generated: a small one, a usual one and one ten times larger. Every learner runs the
same number of rounds, so its job grows as the data do. The command line is timed as a whole
process, and Python as one call in a process that has made it before. Both read and write files.
"""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import pslpy
from tests.bench import harness
from tests.bench import learning_data as data

ROUNDS = "rounds=20, tolerance=0, refine=0, keep=last"
LATENT = ["paired_dual", "em", "primal"]
SUPERVISED = ["energy", "bilevel", "perceptron", "max_margin", "pseudolikelihood", "search"]
TAGS = """\
observed Tag(Item, Word)
target   Kind(Item, one Class)
1 per(W, C): Tag(I, W) -> Kind(I, C) ^2
0.1: !Kind(I, C) ^2
"""
CLASSES = 10


def written(tables, folder):
    folder.mkdir()
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.tsv", sep="\t", header=False, index=False)
    return folder


def communities(users):
    return data.Network(0, users).split(0)[0]


def citations(papers):
    random = np.random.default_rng(0)
    topics, links = random.integers(7, size=papers), random.integers(papers, size=(12 * papers, 2))
    kept = (topics[links[:, 0]] == topics[links[:, 1]]) | (random.random(len(links)) < 0.04)
    return data.citation_graph(np.unique(links[kept], axis=0), topics, np.arange(papers), random)


def tags(weights):
    words = np.arange(weights // CLASSES)
    items = words // 5
    return {
        "Tag": data.table(np.c_[items, np.strings.add("word", words.astype(str))]),
        "Kind.truth": data.table(np.c_[np.unique(items), np.unique(items) % CLASSES]),
    }


def called(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def commanded(*arguments):
    return harness.pslpy(*arguments)["wall_s"]


def growth(name, **interfaces):
    """A row from each interface's three timers, of which the first is run twice."""
    row = {"job": name}
    for label, key in (("command line", "command"), ("Python", "python")):
        timers = interfaces.get(key)
        _, *seconds = [timer() for timer in (timers[0], *timers)] if timers else [None]
        row[f"{label} s"] = " / ".join(f"{each:.2f}" for each in seconds) or "–"
        row[f"{label} growth"] = f"{seconds[2] / seconds[1]:.1f}×" if seconds else "–"
    return row


def learning(name, model, folders, method, outputs):
    def learn(folder, output):
        pslpy.load(model).learn(folder, method=method, output=output)

    pairs = list(zip(folders, outputs, strict=True))
    command = partial(commanded, "learn", model, "--method", method)
    return growth(
        name,
        command=[partial(command, "--data", folder, "-o", output) for folder, output in pairs],
        python=[partial(called, partial(learn, *pair)) for pair in pairs],
    )


def learners(scratch):
    rows = []
    for make, usual, unit, names in (
        (communities, 1000, "users", LATENT),
        (citations, 3000, "papers", SUPERVISED),
    ):
        sizes, kind = (usual // 10, usual, 10 * usual), make.__name__
        folders = [written(make(size), scratch / f"{kind}-{size}") for size in sizes]
        model, outputs = harness.ROOT / "models" / kind / f"{kind}.psl", [scratch / "new.psl"] * 3
        counts = " / ".join(f"{size:,}" for size in sizes)
        rows += [
            learning(f"`{name}`, {counts} {unit}", model, folders, f"{name}({ROUNDS})", outputs)
            for name in names
        ]
    harness.print_table(rows)


def tables(scratch):
    sizes, model = (1_000, 100_000, 1_000_000), scratch / "tags.psl"
    model.write_text(TAGS)
    folders = [written(tags(size), scratch / f"tags-{size}") for size in sizes]
    saved = [scratch / f"tags-{size}.psl" for size in sizes]
    name = f"learn and save {' / '.join(f'{size:,}' for size in sizes)} weights"
    rows = [learning(name, model, folders, "perceptron(rounds=5)", saved)]
    saves = [partial(pslpy.load(path).save, scratch / "copy.psl") for path in saved]
    rows.append(growth("save", python=[partial(called, save) for save in saves]))
    rows.append(growth("load", python=[partial(called, partial(pslpy.load, p)) for p in saved]))
    rows.append(
        growth(
            "load, and infer on the small input",
            command=[partial(commanded, "infer", path, "--data", folders[0]) for path in saved],
            python=[partial(called, lambda p=p: pslpy.load(p).infer(folders[0])) for p in saved],
        )
    )
    harness.print_table(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        data.chosen_parts([learners, tables], Path(folder))
