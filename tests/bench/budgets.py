"""Accuracy against cost, and wall time: `python -m tests.bench.budgets [TASK ...] [time] [word]`.

The tasks are `letters`, `parsing` and `papers`. Learned models and curves are kept in
tests/bench/out/budgets; remove it to measure afresh. `time`, which runs only if it is named,
learns the letters model again, and compares inference under a budget with that on all features.
"""

import re
import sys
import time
from itertools import product

import numpy as np
import pandas as pd

import pslpy
from tests.bench import budget_data as data
from tests.bench.harness import OUT, ROOT, print_table
from tests.bench.search_data import handwriting, letters

KEPT = OUT / "budgets"
SEEDS = {"letters": 3, "parsing": 3, "papers": 20}
TRADEOFFS = {"letters": 0.03, "parsing": 0.02, "papers": 0.3}  # of one_step
TEST_FOLDS = [7, 8, 9]
TIMED_BUDGETS = (0.09, 0.15, 0.3)


def tables(task, seed):
    """Training data, test data, and providers."""
    if task == "papers":
        return *data.cora(seed), None
    if task == "parsing":
        return data.treebank(data.words("dev")), data.treebank(data.words("test")), None
    training = handwriting([(2 * seed + at) % 7 for at in range(3)])
    return training, handwriting(TEST_FOLDS), {"Hog": data.hog_provider(cached=True)}


def learned(task, seed, training, providers, *, statement=None):
    """With a `statement` in place of `acquire`, which may be empty."""
    path = KEPT / f"{task}-{seed}-{'anytime' if statement is None else statement[8:16]}.psl"
    if not path.exists():
        text = (ROOT / "models" / task / f"{task}.psl").read_text("utf-8")
        text = text if statement is None else re.sub("acquire.*", statement, text)
        pslpy.parse(text).learn(training, providers=providers, seed=seed, output=path, threads=1)
    return pslpy.load(path)


def measure(task, seed, part=""):
    """A seed's curves, or its `oracle`, its `one_step` policy, or the model trained `alone`."""
    path = KEPT / f"{task}-{seed}{part}.tsv"
    if not path.exists():
        training, test, providers = tables(task, seed)
        options = {"providers": providers, "seed": seed, "threads": 1}
        statement = {"alone": "", "one_step": f"acquire one_step(tradeoff={TRADEOFFS[task]})"}
        model = learned(task, seed, training, providers, statement=statement.get(part))
        if part in statement:
            rows = model.infer(test, **options).steps.tail(1).assign(strategy=part)
        else:
            strategies = part or ["policy", "least_confident", "random", "uniform"]
            rows = model.infer(test, budget=0, **options).curve(strategies, buy=True)
        if not part:
            everything = model.infer(test, budget=1, **options).steps
            rows = pd.concat([rows, everything.assign(strategy="all features")])
        rows[["strategy", "share", "accuracy"]].to_csv(path, sep="\t", index=False)
    return pd.read_csv(path, sep="\t").assign(seed=seed)


def spread(values, digits=2):
    deviation = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{deviation}"


def along(runs, strategy, shares):
    """(seeds, shares): the accuracy in %, on straight lines between a strategy's steps."""
    own = runs[runs.strategy == strategy].groupby("seed")
    return np.array([100 * np.interp(shares, run.share, run.accuracy) for _, run in own])


def compare(task):
    seeds = range(SEEDS[task])
    jobs = [(seed, "") for seed in seeds]
    jobs += product(seeds[: 5 if task == "papers" else 1], ("alone", "oracle", "one_step"))
    runs = pd.concat([measure(task, *job) for job in jobs])
    shares = [0, 0.04, 0.09, 0.15, 0.3, 0.5, 1]
    names = ["policy", "least_confident", "random", "uniform", "oracle"]
    curves = {name: along(runs, name, shares) for name in names}
    curves["policy less least_confident"] = curves["policy"] - curves["least_confident"]
    curves["policy less all features"] = curves["policy"] - along(runs, "all features", shares)
    print(f"{task}, {SEEDS[task]} seeds\n")
    print_table(
        [
            {"cost": name.replace("_", " ")}
            | {
                f"{share:.0%}": "" if name == "oracle" and share > 0.3 else spread(column)
                for share, column in zip(shares, curve.T, strict=True)
            }
            for name, curve in curves.items()
        ]
    )
    rows = []
    for name, own in runs[~runs.strategy.isin(names)].groupby("strategy"):
        rows.append({"": name, "% of the cost": spread(100 * own.share, 1)})
        rows[-1]["accuracy"] = spread(100 * own.accuracy)
        for baseline in ("least_confident", "random"):
            level = along(runs, baseline, own.share)[own.seed, range(len(own))]
            rows[-1][f"less {baseline.replace('_', ' ')}"] = spread(100 * own.accuracy - level) * (
                name == "one_step"
            )
    print_table(rows)
    plot(task, runs, names)


def plot(task, runs, names):
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": task, "font.size": 8})
    figure = Figure((4.2, 2.6), layout="constrained")
    axes = figure.subplots()
    for name in names:
        shares = runs.query("strategy == @name and seed == 0").share
        axes.plot(100 * shares, along(runs, name, shares).mean(0), label=name.replace("_", " "))
    axes.set(xlabel="% of the full cost", ylabel="accuracy, %", title=task)
    axes.legend(frameon=False)
    figure.savefig(OUT / f"budgets-{task}.svg", metadata={"Date": None, "Creator": None})


def wall_time():
    """Every call is whole: loading, grounding, computing HOG, the policy, and each search."""
    training, test, real = (
        handwriting(range(3)),
        handwriting(TEST_FOLDS),
        {"Hog": data.hog_provider()},
    )
    pslpy.load(ROOT / "models/tags/tags.psl").learn(method="dcd(rounds=1)")  # loads the kernels
    began = time.perf_counter()
    model = pslpy.load(ROOT / "models/letters/letters.psl").learn(
        training, providers=real, threads=1
    )
    phases = {"whole call": time.perf_counter() - began, **model.learning.seconds}
    names = {"load": "loading and HOG", "learn": "weights", "folds": "held-out weights"}
    print_table([{names.get(phase, phase): f"{own:.1f} s" for phase, own in phases.items()}])
    seconds, results = {}, {}
    for budget in (1, 0, *TIMED_BUDGETS) * 3:
        began = time.perf_counter()
        results[budget] = model.infer(test, providers=real, budget=budget, threads=1)
        seconds.setdefault(budget, []).append(time.perf_counter() - began)
    print_table(
        [
            {
                "budget": f"{budget:.0%}",
                "accuracy": f"{100 * result.metrics['Letter']['accuracy']:.2f}",
                "seconds": f"{np.median(seconds[budget]):.2f}",
                "of which buying": f"{result.seconds['buy']:.2f}",
                "share of the time": f"{np.median(seconds[budget]) / np.median(seconds[1]):.0%}",
            }
            for budget, result in results.items()
        ]
    )


def repaired_word():
    """The test word that the first steps improve most often."""
    training, test, providers = tables("letters", 0)
    table, readings = letters(TEST_FOLDS)[0], []
    for step in learned("letters", 0, training, providers).steps(test, providers=providers):
        read = step["Letter"].query("value == 1").astype({"Image": int}).set_index("Image").Char
        bought = table.index.isin(step.purchases.part.astype(int))
        readings.append(table.assign(read=read, bought=bought, wrong=lambda t: t.read != t.letter))
    errors = pd.concat([reading.groupby("word").wrong.sum() for reading in readings], axis=1)
    gains = (np.diff(errors) < 0).sum(axis=1) + errors.iloc[:, 0] / 100
    word = gains[errors.iloc[:, -1] == 0].idxmax()
    rows = []
    for number, own in enumerate(reading[reading.word == word] for reading in readings):
        text = "".join(own.read.where(~own.bought, own.read.str.upper()))
        rows.append({"step": number, "reading": f"`{text}`", "errors": own.wrong.sum()})
    print_table(rows)


def main(names):
    KEPT.mkdir(parents=True, exist_ok=True)
    for name in names or [*SEEDS, "word"]:
        compare(name) if name in SEEDS else {"time": wall_time, "word": repaired_word}[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
