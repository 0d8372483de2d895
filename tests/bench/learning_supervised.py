"""Every supervised learner under the published protocols.

python -m tests.bench.learning_supervised [--tuning] [cora] [citeseer] [epinions] [jester]

With --tuning, parts of the training data stand in for the test data.
"""

import sys

import numpy as np

from tests.bench import learning_data as data
from tests.bench.harness import print_table

TUNING = "--tuning" in sys.argv
OTHERS = ["bilevel", "energy", "pseudolikelihood", "max_margin", "perceptron", "search"]


def compare(name, splits, scores, digits=3, others_splits=None):
    rules, rows = data.model(name), []
    for method in ["none", "default", *OTHERS]:
        found = []
        for training, test in splits[: others_splits if method in OTHERS else None]:
            (metrics,) = data.fitted(rules, training, method).infer(test).metrics.values()
            found.append(scores(metrics, test))
        cells = {key: data.spread([run[key] for run in found], digits) for key in found[0]}
        rows.append({"learner": method, "runs": len(found)} | cells)
    print_table(rows)


def accuracies(metrics, test):
    hidden, revealed = len(test["About.truth"]), len(test["About"])
    overall = np.average([metrics["accuracy"], 1], weights=[hidden, revealed])
    return {"all test papers": overall, "hidden papers": metrics["accuracy"]}


def as_given(metrics, test):
    return metrics


def cora(name="cora"):
    splits = [data.citations(name, run, tuning=TUNING) for run in range(20)]
    compare("citations", splits, accuracies)


def citeseer():
    cora("citeseer")


def epinions():
    splits = [data.epinions(fold, mean=True, tuning=TUNING) for fold in range(8 - TUNING)]
    compare("balance", splits, as_given)


def jester():
    compare("ratings", [data.jester(run, tuning=TUNING) for run in range(10)], as_given, 4, 3)


if __name__ == "__main__":
    data.chosen_parts([cora, citeseer, epinions, jester])
