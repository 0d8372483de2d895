"""The data and providers of the budget benchmarks, for the bundled models."""

import gzip

import numpy as np
import pandas as pd

from tests.bench.harness import OUT, SHARED
from tests.bench.search_data import letters, read

ALL_FOLDS = range(10)


def describe(ink):
    """A letter's histograms of oriented gradients."""
    from skimage.feature import hog

    image = np.pad(ink.reshape(16, 8).astype(float), 1)
    return hog(image, orientations=8, pixels_per_cell=(3, 2), cells_per_block=(3, 3))


def hog_provider(*, cached=False):
    """Computes each letter that it is asked for, or else looks it up."""
    ink = letters(ALL_FOLDS)[1]
    path = OUT / "hog.npy"
    if cached and not path.exists():
        OUT.mkdir(exist_ok=True)
        np.save(path, np.array([describe(letter) for letter in ink], np.float32))
    known = np.load(path, mmap_mode="r") if cached else None

    def provide(parts):
        images = np.array(parts, int)
        found = (
            known[images] if cached else np.array([describe(ink[at]) for at in images], np.float32)
        )
        rows, bins = np.nonzero(found)
        return pd.DataFrame({"image": images[rows], "bin": bins, "value": found[rows, bins]})

    return provide


def words(name):
    """The words of a CoNLL-U file, numbered through all of its sentences."""
    with gzip.open(SHARED / "data" / "ud-english-ewt" / f"{name}.conllu.gz", "rt") as lines:
        cells = [line.split("\t") for line in lines]
    rows = [(int(c[0]), c[2].lower(), c[3], c[4], int(c[6])) for c in cells if c[0].isdigit()]
    table = pd.DataFrame(rows, columns=["place", "lemma", "tag", "fine", "head"])
    return table.assign(sentence=(table.place == 1).cumsum() - 1)


def treebank(table):
    """Any word may be the head of any other in its sentence."""
    table = table.reset_index(drop=True)
    word, tags = table.index.to_numpy(), table.tag.to_numpy()
    places = pd.DataFrame({"sentence": table.sentence, "word": word})
    w, h = places.merge(places, on="sentence")[["word_x", "word_y"]].to_numpy().T
    sign, low, high = np.sign(h - w), np.minimum(w, h), np.maximum(w, h)

    def between(marked):
        totals = np.r_[0, np.cumsum(marked)]
        return (totals[high] - totals[low + 1]).clip(0)

    codes = pd.factorize(tags)[0]
    seen = np.vstack(
        [np.zeros(codes.max() + 1, int), np.eye(codes.max() + 1, dtype=int)[codes].cumsum(0)]
    )
    counts = {
        "verbs": between(tags == "VERB"),
        "marks": between(tags == "PUNCT"),
        "like head": (seen[high, codes[h]] - seen[low + 1, codes[h]]).clip(0),
    }
    side = np.array(["left", "root", "right"])[sign + 1]
    stretch = pd.Series(side).str.cat(
        [pd.Series(n.clip(0, 1)).astype(str) for n in counts.values()]
    )
    first, last = (table.place == 1).to_numpy(), np.r_[table.place[1:] == 1, True]
    before = "after " + pd.Series(np.where(first, "start", np.roll(tags, 1)))
    after = "before " + pd.Series(np.where(last, "end", np.roll(tags, -1)))

    def frame(*columns):
        return pd.DataFrame({f"c{at}": np.asarray(column) for at, column in enumerate(columns)})

    return {
        "Tag": frame(word, tags),
        "Fine": frame(word, table.fine),
        "Gap": frame(w, h, 8 + sign * np.digitize(abs(h - w), [1, 2, 3, 4, 5, 7, 11, 20])),
        "Side": frame(w, h, side),
        "Across": frame(w, h, stretch),
        "Lemma": frame(word, "=" + table.lemma),
        "Around": frame(np.r_[word, word], np.r_[before, after]),
        "Head.truth": frame(
            word, np.where(table["head"], word - table.place + table["head"], word)
        ),
    }


def cora(seed, revealed=0.1):
    """Two halves, without the links between them. In each, a few topics are known."""
    labels, links = (
        read("cora/labels.tsv", "paper", "field"),
        read("cora/links.tsv", "one", "other"),
    )
    uses, random = read("cora/words.tsv", "paper", "word"), np.random.default_rng(seed)
    links = pd.concat([links, links.set_axis(["other", "one"], axis=1)]).drop_duplicates()
    for half in np.array_split(random.permutation(len(labels)), 2):
        own, known = labels.iloc[half], int(revealed * len(half))
        yield {
            "Linked": links[links.one.isin(own.paper) & links.other.isin(own.paper)],
            "Uses": uses[uses.paper.isin(own.paper[known:])],
            "Topic": own[:known],
            "Topic.truth": own[known:],
        }
