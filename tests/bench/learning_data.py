"""The learning experiments' data, split by the published protocols.

Each function returns (training data, test data). With `tuning`, the test data are left out
altogether and a part of the training data stands in for them: settings are chosen on those.
"""

import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd

import pslpy
from tests.bench.harness import ROOT, SHARED


def model(name):
    return pslpy.load(ROOT / "models" / name / f"{name}.psl")


@cache
def _read(folder, name):
    return pd.read_csv(SHARED / "data" / folder / name, sep="\t", header=None).to_numpy()


def table(keys, values=None):
    frame = pd.DataFrame(np.asarray(keys).reshape(len(keys), -1)).add_prefix("argument")
    return frame if values is None else frame.assign(value=np.asarray(values, float))


def cells(matrix, chosen=None):
    """The chosen entries of a matrix, or all, as rows with values."""
    keys = np.argwhere(np.ones_like(matrix, bool) if chosen is None else chosen)
    return table(keys, matrix[tuple(keys.T)])


def citation_graph(links, topics, papers, random):
    """These papers alone, with half of their topics revealed."""
    known = random.random(len(papers)) < 0.5
    return {
        "Cites": table(links[np.isin(links, papers).all(axis=1)]),
        "About": table(np.c_[papers, topics[papers]][known]),
        "About.targets": table(papers[~known]),
        "About.truth": table(np.c_[papers, topics[papers]][~known]),
    }


def citations(name, run, *, tuning=False):
    random = np.random.default_rng(run)
    topics = np.r_[0, np.unique(_read(name, "labels.tsv")[:, 1], return_inverse=True)[1]]
    halves = np.array_split(random.permutation(np.arange(1, len(topics))), 2)
    if tuning:
        halves = [halves[0], halves[0]]  # the training graph again, with other topics revealed
    links = _read(name, "links.tsv")
    return [citation_graph(links, topics, half, random) for half in halves]


def signed_links(links, signs, known, hidden, *, mean):
    usual = {"Usual": [("mean", round(signs[known].mean(), 4))]} if mean else {}
    return usual | {
        "Knows": table(links[known | hidden]),
        "Trusts": table(links[known], signs[known]),
        "Trusts.truth": table(links[hidden], signs[hidden]),
    }


def epinions(fold, *, mean, tuning=False):
    """Training hides the next fold. Tuning never sees fold 0, and turns the other seven."""
    rows = _read("epinions", "trusts.tsv")
    folds, count = np.random.default_rng(0).permutation(len(rows)) % 8, 8
    if tuning:
        rows, folds, count = rows[folds > 0], folds[folds > 0] - 1, 7
    links, signs = rows[:, :2].astype(int), rows[:, 2].astype(float)
    tested, trained = folds == fold, folds == (fold + 1) % count
    return [
        signed_links(links, signs, ~tested & ~trained, trained, mean=mean),
        signed_links(links, signs, ~tested, tested, mean=mean),
    ]


def rated(ratings, random):
    """Half of a matrix of ratings, and the statistics of that half."""
    known = random.random(ratings.shape) < 0.5
    seen = np.where(known, ratings, np.nan)
    centred = np.where(known, ratings - np.nanmean(seen, axis=1, keepdims=True), 0)
    squares = np.square(centred).T @ known
    similar = (1 + centred.T @ centred / np.sqrt(squares * squares.T + 1e-12)) / 2
    np.fill_diagonal(similar, 0)
    return {
        "Similar": cells(similar.round(4), similar > 0.6),
        "UserMean": cells(np.nanmean(seen, axis=1).round(4)),
        "JokeMean": cells(np.nanmean(seen, axis=0).round(4)),
        "Usual": [("mean", round(np.nanmean(seen), 4))],
        "Likes": cells(ratings, known),
        "Likes.truth": cells(ratings, ~known),
    }


def jester(run, *, tuning=False):
    rows, random = _read("jester", "ratings.tsv.gz"), np.random.default_rng(run)
    ratings = np.zeros((2000, 100))
    ratings[rows[:, 0].astype(int) - 1, rows[:, 1].astype(int) - 1] = rows[:, 2]
    return [rated(half, random) for half in np.split(ratings[:1000] if tuning else ratings, 2)]


def halved(images):
    top, bottom = np.split(images, 2, axis=1)
    return {
        "Top": table(np.arange(top.shape[1])),
        "Seen": cells(top),
        "Light": table(np.argwhere(top > 0.5)),
        "Bright.targets": table(np.argwhere(np.ones_like(bottom))),
        "Bright.truth": cells(bottom),
    }


def face_images(side):
    return _read("faces-olivetti", f"images-{side}x{side}.tsv.gz")[:, 1:] / 255


def faces(run, side=64, *, tuning=False):
    """50 faces drawn from the first 350, and the last 50. Tuning knows only the first 350."""
    images = face_images(side)[: 350 if tuning else 400]
    drawn = np.random.default_rng(run).choice(len(images) - 50, 50, replace=False)
    return [halved(images[drawn]), halved(images[-50:])]


class Network:
    """Users in planted groups, at the size of the published Twitter data by default.

    Each hashtag and each large account leans to one group, by a factor of its own.
    """

    def __init__(self, seed, users=1678, hashtags=33, accounts=20, groups=2):
        random = np.random.default_rng(seed)
        self.groups = random.choice(groups, users, p=random.dirichlet(np.full(groups, 30)))

        def used(count, low, high):
            own = self.groups[:, None] == np.arange(count) % groups
            rates = random.uniform(low, high, count) / np.where(
                own, 1, random.uniform(3, 20, count)
            )
            return random.random((users, count)) < rates

        self.tagged, self.contacts = used(hashtags, 0.03, 0.3), used(accounts, 0.05, 0.5)
        pairs = random.integers(users, size=(4 * users, 2))
        alike = self.groups[pairs[:, 0]] == self.groups[pairs[:, 1]]
        pairs = pairs[(alike | (random.random(len(pairs)) < 0.15)) & (pairs[:, 0] != pairs[:, 1])]
        self.shares = np.unique(np.r_[pairs, pairs[:, ::-1]], axis=0)
        self.folds = random.integers(10, size=self.contacts.shape)

    def data(self, hidden, known=None):
        observed = {} if known is None else {"Contacts": cells(self.contacts, known)}
        return observed | {
            "Tagged": table(np.argwhere(self.tagged)),
            "Shares": table(self.shares),
            "Contacts.truth": cells(self.contacts, hidden),
        }

    def split(self, fold):
        """Training leaves one fold of the interactions unlabelled; testing observes the rest."""
        held = self.folds == fold
        return [self.data(~held), self.data(held, known=~held)]

    def oracle(self, fold):
        """The test AUROC of each account's training rate within each true group."""
        from sklearn.metrics import roc_auc_score

        held, member = self.folds == fold, np.eye(self.groups.max() + 1)[self.groups]
        rates = (member.T @ (self.contacts & ~held)) / (member.T @ ~held)
        return roc_auc_score(self.contacts[held], rates[self.groups][held])

    def recovered(self, result):
        """The share of users put in their own group, under the best naming of the groups."""
        from scipy.optimize import linear_sum_assignment

        member = result["Member"].astype({"User": int}).pivot(index="User", columns="Group")
        counts = pd.crosstab(member.to_numpy().argmax(axis=1), self.groups[member.index]).to_numpy()
        return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(self.groups)


def spread(values, digits=3):
    """The mean and the standard deviation."""
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def fitted(rules, training, method):
    """The model learned by `method`, which may also be "default" or "none"."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pslpy.PSLWarning)
        if method == "none":
            return rules
        return rules.learn(training, method=None if method == "default" else method)


def chosen_parts(parts, *arguments):
    """Run the parts that the command line names, or all."""
    named = {part.__name__: part for part in parts}
    for name in [word for word in sys.argv[1:] if not word.startswith("-")] or named:
        print(f"### {name}\n", file=sys.stderr)
        named[name](*arguments)
