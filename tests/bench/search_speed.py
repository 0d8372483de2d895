"""How fast search and DCD are: `python -m tests.bench.search_speed [PART]`.

The parts are `commands` (the default), `peer`, `amortized`, `learning` and `alphas`. `amortized`
and `alphas` also draw their plots, and use the models that `commands` has learned.
"""

import json
import sys
import time
from functools import partial
from itertools import pairwise, product

import numpy as np

import pslpy
from tests.bench import harness
from tests.bench import search_data as sets
from tests.bench.harness import OUT, ROOT, print_table

HOME, PLOTS, THREADS = OUT / "search", ROOT / "docs" / "plots", 2
TASKS = {  # the bundled model, and its training and test data
    "HW-Large": ("handwriting", lambda: (sets.handwriting(range(1, 10)), sets.handwriting([0]))),
    "Bibtex": ("tags", lambda: [sets.bibtex(sets.split("bibtex", p)) for p in ("train", "test")]),
    "segmentation": ("segmentation", lambda: (sets.landscapes(10, 20), sets.landscapes(20, 20))),
}
ALPHAS, RESTARTS, SEEDS = (0, 0.3, 0.5, 0.7, 0.9, 1), (1, 2, 3, 5, 10, 20, 50, 100), range(3)
BLUE, ORANGE, GREY = "#2a6fbb", "#d9730d", "#8a8a8a"
PUBLISHED = {"HW-Large": ("44 min", "4.8 s"), "Bibtex": ("32 min", "20.9 s")}  # Java, elsewhere


def commands():
    rows = []
    sets.model("tags").learn(ROOT / "models/tags/data", method="dcd(rounds=1)")  # may compile
    for task, (name, load) in TASKS.items():
        train, test = (
            sets.write_folder(data, HOME / task / part)
            for data, part in zip(load(), ("train", "test"), strict=True)
        )
        learned, common = HOME / task / "learned.psl", ("--threads", THREADS, "--json")
        source = ROOT / "models" / name / f"{name}.psl"
        learn = harness.pslpy("learn", source, "--data", train, "-o", learned, *common)
        infer = ("infer", learned, "--data", test, "-o", HOME / task / "answer", *common)
        infer = min((harness.pslpy(*infer) for _ in range(3)), key=lambda run: run["wall_s"])
        summary = json.loads(infer["output"])
        (metrics,) = summary["metrics"].values()
        rows.append(
            {
                "task": task,
                "`pslpy learn`": f"{learn['wall_s']:.1f} s, {learn['peak_mb']:,} MB",
                "published learning": PUBLISHED.get(task, ("", ""))[0],
                "search alone": f"{summary['seconds']['solve']:.2f} s",
                "published search": PUBLISHED.get(task, ("", ""))[1],
                "`pslpy infer`": f"{infer['wall_s']:.1f} s",
                "first metric": f"{100 * next(iter(metrics.values())):.2f}",
            }
        )
    print_table(rows)


def peer():
    """First-order handwriting. Both start from tables in memory, and end with a saved model."""
    import pycrfsuite

    def words(folds):
        table, ink = sets.letters(folds)
        items = [["bias", *map(str, np.flatnonzero(row))] for row in ink]
        starts = [*np.flatnonzero(table.place == "1"), len(table)]
        letters = table.letter.tolist()
        return [(items[a:b], letters[a:b]) for a, b in pairwise(starts)]

    def crfsuite(train, test):
        trainer, tagger, path = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger(), HOME / "crf"
        train, began = words(train), time.perf_counter()
        for word in train:
            trainer.append(*word)
        trainer.train(str(path))
        seconds = time.perf_counter() - began
        tagger.open(str(path))
        right = [np.array(tagger.tag(x)) == np.array(y) for x, y in words(test)]
        return seconds, np.concatenate(right).mean()

    def ours(train, test, threads=1):
        train, began = sets.handwriting(train), time.perf_counter()
        learned = sets.first_order().learn(train, output=HOME / "chain.psl", threads=threads)
        seconds = time.perf_counter() - began
        return seconds, learned.infer(sets.handwriting(test)).metrics["Letter"]["accuracy"]

    HOME.mkdir(parents=True, exist_ok=True)
    rows = []
    learners = {
        "CRFsuite, default trainer": crfsuite,
        "pslpy, one thread": ours,
        "pslpy, two threads": partial(ours, threads=THREADS),
    }
    ours([0], [1])  # loads the kernels
    means = []
    for name, run in learners.items():
        runs = [run(set(range(10)) - {fold}, [fold]) for fold in sets.TEST_FOLDS]
        seconds, accuracies = np.array(runs).T
        each = ", ".join(f"{100 * accuracy:.2f}" for accuracy in accuracies)
        means.append(seconds.mean())
        rows.append(
            {
                "learner": name,
                "learning": f"{means[-1]:.1f} s",
                "speed-up": f"{means[0] / means[-1]:.1f}×",
                "accuracy": sets.spread(accuracies),
                "by fold": each,
            }
        )
    print_table(rows)


def program(task):
    if not (HOME / task / "learned.psl").exists():
        raise SystemExit("run the part `commands` first")
    return pslpy.load(HOME / task / "learned.psl").ground(HOME / task / "test", threads=1)


def panels(across, up):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pslpy", "font.size": 9})
    figure, axes = plt.subplots(1, len(TASKS), figsize=(9, 2.7), layout="constrained")
    for task, panel in zip(TASKS, axes, strict=True):
        panel.set(title=task, xlabel=across)
        panel.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel(up)
    return figure, axes


def save(figure, name):
    figure.axes[0].legend(frameon=False)
    PLOTS.mkdir(exist_ok=True)
    figure.savefig(PLOTS / name, metadata={"Date": None, "Creator": None})


def alphas():
    (figure, axes), rows = panels("α", "accuracy of the variables, %"), []
    for task, panel in zip(TASKS, axes, strict=True):
        grounded = program(task)
        curves = np.array([grounded.alpha_curve(seed=seed).to_numpy() for seed in SEEDS])
        shares, _, prediction, generation = curves.mean(axis=0).T
        panel.plot(shares, 100 * generation, "--", color=GREY, label="generation")
        panel.plot(shares, 100 * prediction, color=BLUE, label="prediction")
        best = prediction.argmax()
        rows.append(
            {
                "task": task,
                "α = 0": sets.spread(curves[:, 0, 2]),
                "best α": f"{shares[best]:g}",
                "prediction": sets.spread(curves[:, best, 2]),
                "generation": sets.spread(curves[:, best, 3]),
            }
        )
    save(figure, "search-alpha.svg")
    print_table(rows)


def amortized():
    """For each score that plain RGS reaches, the least processor time that each needs for it."""
    (figure, axes), rows = panels("processor milliseconds", "score below the best found"), []
    for task, panel in zip(TASKS, axes, strict=True):
        grounded = program(task)

        def measure(options, grounded=grounded):
            began = time.process_time()
            runs = [grounded.solve(method=f"rgs({options})", seed=seed) for seed in SEEDS]
            return (time.process_time() - began) / len(runs), -np.mean([r.objective for r in runs])

        measure("alpha=1")  # loads the kernels
        grid = [(a, r) for a, r in product(ALPHAS, RESTARTS) if a < 1 or r == 1]
        grid = [(a, r) for a, r in grid if task != "Bibtex" or r <= 20]
        plain = {(a, r): measure(f"alpha={a}, restarts={r}") for a, r in grid}
        limits = (*RESTARTS, 30, 200, 500, 2000) if task != "segmentation" else RESTARTS[:-1]
        guided = {r: measure(f"amortized=true, restarts={r}") for r in limits}
        top = max(score for _, score in (*plain.values(), *guided.values()))
        for label, runs, colour in (("plain, best α", plain, GREY), ("amortized", guided, ORANGE)):
            seconds, scores = np.array(sorted(runs.values())).T
            behind = top - np.maximum.accumulate(scores)
            panel.step(1e3 * seconds, behind, where="post", color=colour, label=label)
        panel.set_xscale("log")
        panel.set_yscale("symlog", linthresh=0.1 if task == "Bibtex" else 10)
        for most in (5, 20, 100)[: 2 if task == "Bibtex" else 3]:
            goal = max(score for (_, r), (_, score) in plain.items() if r <= most)
            (slow, setting), (fast, limit) = (
                min([(s, key) for key, (s, score) in runs.items() if score >= goal] or [(0, None)])
                for runs in (plain, guided)
            )
            rows.append(
                {
                    "task": task,
                    "plain: α, restarts": f"{setting[0]}, {setting[1]}",
                    "plain": f"{1e3 * slow:.0f} ms",
                    "amortized: restarts": limit or "not reached",
                    "amortized": f"{1e3 * fast:.0f} ms" if limit else "",
                    "speed-up": f"{slow / fast:.1f}×" if limit else "",
                }
            )
    save(figure, "search-amortized.svg")
    print_table(rows)


def learning():
    """Processor time for 25 rounds of 20 restarts, with and without the evaluation function."""
    rows = []
    for task in ("HW-Large", "segmentation"):
        name, load = TASKS[task]
        (train, test), row = load(), {"task": task}
        for label, mode in (("plain", "rgs(alpha=0.5)"), ("amortized", "rgs(amortized=true)")):
            model = sets.model(name, infer=mode)
            learner = model._definition.checked.modes["learn"].options | {
                "restarts": 20,
                "rounds": 25,
            }
            options = ", ".join(f"{option}={value}" for option, value in learner.items())
            began = time.process_time()
            learned = model.learn(train, method=f"dcd({options})", threads=1)
            seconds = time.process_time() - began
            result = learned.infer(test, method="rgs(amortized=true, restarts=100)")
            (metrics,), course = result.metrics.values(), learned.learning
            row[label] = f"{seconds:.1f} s, {course.rounds} rounds"
            row[f"{label} accuracy"] = f"{100 * next(iter(metrics.values())):.2f}"
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    for stage in sys.argv[1:] or ["commands"]:
        globals()[stage]()
