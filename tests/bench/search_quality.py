"""How good search and DCD are: `tune` on validation data, then `test` the settings it chose."""

import sys

import numpy as np

from tests.bench import search_data as sets
from tests.bench.harness import print_table
from tests.bench.search_data import TEST_FOLDS, model, spread

SEEDS = range(3)
YEAST = {  # the sharpness of its features, and its learner
    "for Hamming accuracy": (2, "hamming, c=0.3"),
    "for F1": (3, "f1, c=3"),
    "for both": (3, "f1, c=20"),
    "signed features, for Hamming accuracy": (None, "hamming, c=0.02"),
    "signed features, for F1": (None, "f1, c=0.05"),
}


def scores(name, train, test, *, learn=None, seed=0, method=None):
    learned = model(name, learn=learn).learn(train, seed=seed)
    (metrics,) = learned.infer(test, seed=seed, method=method).metrics.values()
    return metrics


def tune_handwriting():
    train, held = sets.handwriting(range(1, 9)), sets.handwriting([9])
    for c in (0.01, 0.03, 0.1):
        yield c, scores("handwriting", train, held, learn=f"dcd(c={c}, restarts=20)")


def tune_chain():
    train, held = sets.handwriting(range(1, 9)), sets.handwriting([9])
    for c in (0.01, 0.02, 0.05, 0.1):
        yield c, sets.first_order(c).learn(train).infer(held).metrics["Letter"]


def tune_yeast():
    """On three fifths of the training set in turn, as one fifth is only 300 examples."""
    examples = sets.split("yeast", "train")
    fifth = np.random.default_rng(0).permutation(len(examples)) % 5
    learners = ("hamming, c=0.02", "hamming, c=0.3", "f1, c=0.05", "f1, c=3", "f1, c=20")
    for sharpness in (None, 2, 3):
        parts = [(examples[fifth != at], examples[fifth == at]) for at in range(3)]
        data = [[sets.yeast(part, pair[0], sharpness) for part in pair] for pair in parts]
        for learner in learners[:3:2] if sharpness is None else (learners[1], *learners[3:]):
            runs = [
                scores("tags", *pair, learn=f"dcd(loss={learner}, restarts=1)") for pair in data
            ]
            yield (sharpness, learner), {m: np.mean([run[m] for run in runs]) for m in runs[0]}


def tune_bibtex():
    train, held = (sets.bibtex(sets.split("bibtex", part)) for part in ("fit", "validation"))
    for c in (0.1, 0.3):
        yield c, scores("tags", train, held, learn=f"dcd(loss=f1, c={c}, restarts=1)")


def tune_segmentation():
    train, held = sets.landscapes(1, 20), sets.landscapes(2, 10)
    for c in (0.0001, 0.001, 0.01):
        yield c, scores("segmentation", train, held, learn=f"dcd(c={c}, restarts=5, rounds=100)")


def test_handwriting():
    pairs = [([fold], [other for other in range(10) if other != fold]) for fold in TEST_FOLDS]
    data = [[sets.handwriting(folds) for folds in pair] for pair in pairs]
    yield "HW-Large", [scores("handwriting", nine, one) for one, nine in data]
    yield "HW-Small", [scores("handwriting", one, nine) for one, nine in data]


def test_yeast():
    train, test = sets.split("yeast", "train"), sets.split("yeast", "test")
    for name, (sharpness, learner) in YEAST.items():
        data = [sets.yeast(part, train, sharpness) for part in (train, test)]
        learn = f"dcd(loss={learner}, restarts=1)"
        yield f"Yeast, {name}", [scores("tags", *data, learn=learn, seed=seed) for seed in SEEDS]


def test_bibtex():
    data = [sets.bibtex(sets.split("bibtex", part)) for part in ("train", "test")]
    yield "Bibtex", [scores("tags", *data, seed=seed) for seed in SEEDS]


def test_segmentation():
    data = [(sets.landscapes(10 + seed, 20), sets.landscapes(20 + seed, 20)) for seed in SEEDS]
    yield "segmentation", [scores("segmentation", *pair) for pair in data]
    yield "independent classifier", [_independent(*pair) for pair in data]


def _independent(train, test):
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import balanced_accuracy_score

    shades = [d["Looks"].pivot(index="first", columns="second").fillna(0) for d in (train, test)]
    known, true = (data["Shows.truth"].second for data in (train, test))
    guess = LogisticRegression(max_iter=500).fit(shades[0].values, known).predict(shades[1].values)
    return {
        "global_accuracy": np.mean(guess == true),
        "class_accuracy": balanced_accuracy_score(true, guess),
    }


def main(stage, *tasks):
    for task in tasks or [name[5:] for name in globals() if name.startswith(f"{stage}_")]:
        rows = []
        for label, found in globals()[f"{stage}_{task}"]():
            if stage == "tune":
                rows.append({task: label} | {m: f"{100 * s:.2f}" for m, s in found.items()})
            else:
                rows.append({task: label} | {m: spread([r[m] for r in found]) for m in found[0]})
        print_table(rows)


if __name__ == "__main__":
    main(*sys.argv[1:] or ["test"])
