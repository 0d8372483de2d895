"""Paired-dual learning against its baselines, by ADMM iterations and by seconds.

python -m tests.bench.learning_curves [--tuning] [communities] [trust] [faces]

Each method runs alone, with no refinement and no choice of the best round. Its weights are saved
as it goes, and scored afterwards, off the clock. The plots go to tests/bench/out. --tuning tries
each step size on the tuning data; STEPS holds those that ended with the lowest objective.
"""

import sys
import time
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pslpy.api.learning import Request, held_out_judge, make_task, open_lesson
from pslpy.inference.settings import Admm
from pslpy.learning.chain import Chain
from pslpy.learning.course import ROUNDS, name_of
from pslpy.learning.latent import contrast
from pslpy.learning.settings import Em, PairedDual, Primal
from pslpy.resources import Resources
from tests.bench import learning_data as data
from tests.bench.harness import OUT, print_table

TUNING = "--tuning" in sys.argv
METHODS = {
    "N=1": PairedDual(iterations=1),
    "N=2": PairedDual(iterations=2),
    "N=10": PairedDual(iterations=10),
    "em": Em(),
    "primal": Primal(),
}
TRIED = (0.05, 0.2, 0.8)
STEPS = {
    "communities": (0.8, 0.8, 0.2, 0.05, 0.2),
    "trust": (0.2, 0.2, 0.2, 0.2, 0.2),
    "faces": (0.05, 0.8, 0.2, 0.05, 0.2),
}
NEAR = 0.05  # of the way from the start to the baselines' end


class Point(NamedTuple):
    iterations: int
    seconds: float
    objective: float
    score: float


class Trial:
    def __init__(self, name, training, test):
        definition, request = (
            data.model(name)._definition,
            Request(training, test, resources=Resources(threads=1)),
        )
        lesson = open_lesson(definition, request, {})
        self.task = make_task(lesson, request)
        self.judge = held_out_judge(definition, lesson, self.task, request)
        self.chains, self.warm = (Chain(self.task, clamped=True), Chain(self.task)), None
        self.start = self.point(0, 0.0, self.task.first_weights())

    def point(self, iterations, seconds, weights):
        clamped, free = (chain.solve(weights, 1e-5) for chain in self.chains)
        objective, _ = contrast(self.task, weights, clamped - free, Em.regularization)
        score, solution = self.judge(weights, Admm(tolerance=1e-5), self.warm)
        self.warm = solution.restart
        return Point(iterations, seconds, objective, score)

    def curve(self, settings, budget, growth=1.3):
        saved, due, began = [], 0, time.perf_counter()
        for weights, _, iterations, _ in ROUNDS[name_of(settings)](self.task, settings):
            if iterations >= min(due, budget):
                saved.append((iterations, time.perf_counter() - began, weights.copy()))
                due = iterations * growth
            if iterations >= budget:
                return [self.point(*each) for each in saved]


def reached(curve, field, start, goal):
    """The first point from which the curve stays near the goal, or beyond it."""
    short = [(goal - getattr(point, field)) / (goal - start) > NEAR for point in curve]
    return None if short[-1] else curve[len(short) - short[::-1].index(True) if any(short) else 0]


def tune(name, splits, budget):
    trials, rows = [Trial(name, *split) for split in splits], []
    for method, settings in METHODS.items():
        rows.append({"objective / score": method})
        for step in TRIED:
            ends = [t.curve(replace(settings, step=step), budget, 1e9)[-1] for t in trials]
            rows[-1][f"step {step}"] = "{:.5f} / {:.4f}".format(*np.mean(ends, axis=0)[2:])
    print_table(rows)


def compare(name, splits, budget):
    if TUNING:
        return tune(name, splits, budget)
    found = {method: [] for method in METHODS}
    for at, split in enumerate(splits):
        trial = Trial(name, *split)
        trial.curve(METHODS["N=1"], 1)  # loads the kernels, off the clock
        curves = {
            method: trial.curve(replace(settings, step=step), budget)
            for (method, settings), step in zip(METHODS.items(), STEPS[name], strict=True)
        }
        ends, sign = [curves["em"][-1], curves["primal"][-1]], trial.judge.metric.sign
        goals = {
            "objective": min(end.objective for end in ends),
            "score": sign * max(sign * end.score for end in ends),
        }
        for method, curve in curves.items():
            firsts = [reached(curve, f, getattr(trial.start, f), goal) for f, goal in goals.items()]
            found[method].append((curve[-1], *firsts))
        if at == 0:
            for x, ending in (("iterations", ""), ("seconds", "-seconds")):
                plot(name + ending, curves, x, trial.judge.metric.name)
    print_table([summary(method, runs) for method, runs in found.items()])


def summary(method, runs):
    ends, to_objective, to_score = zip(*runs, strict=True)

    def mean(values, digits):
        return data.spread(values, digits) if len(values) > 1 else f"{values[0]:.{digits}f}"

    def cost(points, field, digits):
        hits = [getattr(point, field) for point in points if point]
        missed = f" ({len(hits)} of {len(points)})" * (len(hits) < len(points))
        return mean(hits, digits) + missed if hits else "never"

    return {
        "method": method,
        "final objective": mean([end.objective for end in ends], 4),
        "final test score": mean([end.score for end in ends], 4),
        "iterations to the objective": cost(to_objective, "iterations", 0),
        "iterations to the score": cost(to_score, "iterations", 0),
        "seconds to the score": cost(to_score, "seconds", 2),
    }


def plot(name, curves, x, metric):
    from matplotlib import rcParams
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullLocator

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": name, "font.size": 8})
    figure = Figure((7, 2.6), layout="constrained")
    panels, labels = figure.subplots(1, 2), {"objective": "objective", "score": f"test {metric}"}
    for axes, (y, label) in zip(panels, labels.items(), strict=True):
        for method, curve in curves.items():
            axes.plot(*([getattr(p, field) for p in curve] for field in (x, y)), label=method)
        axes.set(xscale="log", xlabel=x, ylabel=label)
        axes.xaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
    least = min(point.objective for curve in curves.values() for point in curve)
    first = max(curve[0].objective for curve in curves.values())
    panels[0].set_ylim(least - (first - least) / 20, first + (first - least) / 5)
    panels[0].legend(frameon=False)
    OUT.mkdir(exist_ok=True)
    figure.savefig(OUT / f"learning-{name}.svg", metadata={"Date": None, "Creator": None})


def communities():
    seeds = range(100, 102) if TUNING else range(4)
    compare("communities", [data.Network(seed).split(seed % 10) for seed in seeds], 4000)


def trust():
    folds = range(3 if TUNING else 8)
    compare("trust", [data.epinions(fold, mean=False, tuning=TUNING) for fold in folds], 2500)


def faces():
    compare("faces", [data.faces(0, 32, tuning=TUNING)], 2000)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data.chosen_parts([communities, trust, faces])
