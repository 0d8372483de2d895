"""Coreference on Citeseer: a partition trained for B-cubed, against a pairwise classifier.

Both get the same pairs and clues. Blocks of mentions are dealt into five folds, each of which is
predicted from the other four. Each method is tuned by cross-validation within those four.
"""

import re
import sys
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
from rapidfuzz import fuzz, process
from rapidfuzz.distance import JaroWinkler
from sklearn.linear_model import LogisticRegression

import pslpy
from pslpy.inference.search.forms import connect
from pslpy.reporting import clusters
from tests.bench.harness import ROOT, print_table
from tests.bench.search_data import read, spread

FOLDS, SEEDS = 5, 3
METRICS = ("b_cubed", "muc", "ceaf_e", "conll")


def steps(name, value, *cuts):
    return [f"{name}>={cut}" for cut in cuts if value >= cut]


def shared(one, other):
    return len(one & other) / max(len(one | other), 1)


def citations():
    authors = read("citeseer-er/author_refs.tsv", "ref", "written", "name")
    papers = read("citeseer-er/paper_refs.tsv", "paper", "title")
    papers = papers.assign(title=[" ".join(re.findall(r"\w+", t.lower())) for t in papers.title])
    authors = authors.merge(read("citeseer-er/author_of.tsv", "ref", "paper", "place"))
    authors["surname"] = authors.name.str.partition("_")[0]
    authors["initials"] = ["".join(part[:1] for part in n.split("_")[1:]) for n in authors.name]
    papers["team"] = papers.paper.map(authors.groupby("paper").surname.agg(set))
    papers["team"] = [team if isinstance(team, set) else set() for team in papers.team]
    authors = authors.merge(papers).merge(read("citeseer-er/author_entities.tsv", "ref", "entity"))
    return authors, papers.merge(read("citeseer-er/paper_entities.tsv", "paper", "entity"))


def paper_clues(a, b):
    return [
        *steps("title", fuzz.ratio(a.title, b.title), 50, 60, 70, 80, 85, 90, 95, 100),
        *steps("part", fuzz.partial_ratio(a.title, b.title), 70, 80, 90, 95, 100),
        *steps("words", shared(set(a.title.split()), set(b.title.split())), 0.3, 0.5, 0.7, 0.9),
        *steps("team", shared(a.team, b.team), 0.01, 0.4, 0.6, 1),
    ]


def author_clues(a, b):
    short, long = sorted((a.initials, b.initials), key=len)
    return [
        *steps("surname", JaroWinkler.similarity(a.surname, b.surname), 0.85, 0.9, 0.95, 1),
        *["initials equal"] * (short == long),
        *["initials agree"] * long.startswith(short),
        *["initials within"] * (set(short) <= set(long)),
        *["first initial"] * (short[:1] == long[:1]),
        *["no initials"] * (not short),
        *["one citation"] * (a.paper == b.paper),
        *steps("title", fuzz.ratio(a.title, b.title), 50, 70, 90),
        *steps("coauthors", len((a.team - {a.surname}) & (b.team - {b.surname})), 1, 2),
    ]


class Task:
    """Shuffled mentions, in blocks that chains of similar texts connect."""

    def __init__(self, table, text, scorer, cut, clues):
        table = table.sample(frac=1, random_state=0)
        rows, self.entity = list(table.itertuples()), pd.factorize(table.entity)[0]
        near = process.cdist(table[text], table[text], scorer=scorer) >= cut
        self.block = connect(len(rows), *np.nonzero(near))
        members = pd.Series(range(len(rows))).groupby(self.block)
        self.pairs = np.array(
            [p for _, m in members for p in combinations_with_replacement(m, 2)]
        ).T
        self.clues = pd.DataFrame(
            [(a, b, clue) for a, b in self.pairs.T if a != b for clue in clues(rows[a], rows[b])]
        )
        table = pd.crosstab([self.clues[0], self.clues[1]], self.clues[2])
        self.matrix = table.reindex(list(zip(*self.pairs, strict=True)), fill_value=0).to_numpy()
        self.true = np.array(np.nonzero(np.triu(self.entity[:, None] == self.entity, 1)))
        # Folds keep whole blocks and whole entities.
        self.lot = connect(len(rows), *np.concatenate([self.pairs, self.true], axis=1))

    def data(self, chosen):
        pairs = self.pairs[:, chosen[self.pairs[0]]]
        return {
            "Near": pd.DataFrame(pairs.T),
            "Clue": self.clues[chosen[self.clues[0]]],
            "Same.truth": pd.DataFrame(pairs[:, np.equal(*self.entity[pairs])].T),
        }

    def scores(self, chosen, links):
        true = self.true[:, chosen[self.true[0]]]
        found = clusters.overlaps(np.flatnonzero(chosen), links, true)
        return [getattr(clusters, name)(found) for name in METRICS]


def pairwise(task, train, test):
    """For each setting, the links that it predicts."""
    seen = train[task.pairs[0]] & np.not_equal(*task.pairs)
    asked, same = test[task.pairs[0]], np.equal(*task.entity[task.pairs])
    links = {}
    for c in (0.1, 1, 10, 100):
        fitted = LogisticRegression(C=c, max_iter=500).fit(task.matrix[seen], same[seen])
        chances = fitted.predict_proba(task.matrix[asked])[:, 1]
        for cut in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95):
            links[c, cut] = task.pairs[:, asked][:, chances >= cut]
    return links


def partition(task, train, test):
    model, links = pslpy.load(ROOT / "models/coreference/coreference.psl"), {}
    for c in (0.03, 0.3, 3):
        method = f"dcd(loss=b_cubed, c={c}, restarts=2)"
        same = model.learn(task.data(train), method=method, threads=1).infer(task.data(test))[
            "Same"
        ]
        links[c] = same[same.value > 0][["A", "B"]].to_numpy(int).T
    return links


def cross_validated(task, method, seed):
    """A fold takes the setting that did best when each half of the others predicted the rest."""
    fold = np.random.default_rng(seed).permutation(task.lot.max() + 1)[task.lot] % FOLDS
    chosen = []
    for held in range(FOLDS):
        others = [other for other in range(FOLDS) if other != held]
        halves = np.isin(fold, others[:2]), np.isin(fold, others[2:])
        inner = method(task, *halves), method(task, *halves[::-1])
        best = max(
            inner[0],
            key=lambda s: task.scores(fold != held, np.hstack([inner[0][s], inner[1][s]]))[0],
        )
        chosen.append(method(task, fold != held, fold == held)[best])
    return task.scores(fold >= 0, np.hstack(chosen))


def main(seeds=SEEDS):
    authors, papers = citations()
    tasks = {
        "authors": Task(authors, "surname", JaroWinkler.similarity, 0.92, author_clues),
        "papers": Task(papers, "title", fuzz.ratio, 75, paper_clues),
    }
    methods = {"classifier and closure": pairwise, "partition, for B³": partition}
    rows = []
    for (name, task), (label, method) in product(tasks.items(), methods.items()):
        scores = np.array([cross_validated(task, method, seed) for seed in range(seeds)])
        rows.append(
            {"mentions": name, "method": label}
            | dict(zip(METRICS, map(spread, scores.T), strict=True))
        )
    print_table(rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
