"""Writes the generated data of the models that are about learning.

python -m tests.bench.learning_examples
"""

import numpy as np
import pandas as pd

from tests.bench import learning_data as data
from tests.bench.harness import ROOT


def communities(random):
    network = data.Network(0, users=120, hashtags=12, accounts=10)
    return network.data(np.ones_like(network.contacts))


def citations(random):
    topics = random.integers(4, size=300)
    links = np.unique(random.integers(300, size=(2000, 2)), axis=0)
    alike = topics[links[:, 0]] == topics[links[:, 1]]
    # The last topic is cited by all, so it should not spread as the others do.
    kept = alike | (random.random(len(links)) < np.where(topics[links[:, 1]] == 3, 0.6, 0.05))
    return data.citation_graph(links[kept], topics, np.arange(300), random)


def signed(random, *, mean):
    links = np.argwhere((random.random((60, 60)) < 0.15) & ~np.eye(60, dtype=bool))
    side, kind, decent = random.random(60) < 0.7, *random.normal(size=(2, 60))
    a, b = links.T
    odds = np.where(side[a] == side[b], 2.5, -1.5) + kind[a] + decent[b]
    hidden = random.random(len(links)) < 0.3
    return data.signed_links(links, odds > random.logistic(size=len(a)), ~hidden, hidden, mean=mean)


def trust(random):
    return signed(random, mean=False)


def balance(random):
    return signed(random, mean=True)


def ratings(random):
    taste = random.normal(0, 0.15, (40, 3))[:, np.arange(15) % 3]
    means = random.normal(0.55, 0.12, (40, 1)) + random.normal(0, 0.08, 15)
    noisy = means + taste + random.normal(0, 0.05, taste.shape)
    return data.rated(noisy.clip(0, 1).round(2), random)


def faces(random):
    patterns = np.where(random.random((3, 36)) < 0.5, 0.85, 0.15)[random.integers(3, size=40)]
    return data.halved((patterns + random.normal(0, 0.05, patterns.shape)).clip(0, 1).round(2))


def main():
    for generate in (communities, citations, trust, balance, ratings, faces):
        folder = ROOT / "models" / generate.__name__ / "data"
        folder.mkdir(exist_ok=True)
        for name, rows in generate(np.random.default_rng(0)).items():
            pd.DataFrame(rows).to_csv(
                folder / f"{name}.tsv", sep="\t", header=False, index=False, float_format="%g"
            )


if __name__ == "__main__":
    main()
