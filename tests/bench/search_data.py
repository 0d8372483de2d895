"""The data of the search benchmarks, as dicts of tables for the bundled models."""

import csv
import re
from functools import cache

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import pslpy
from tests.bench.harness import ROOT, SHARED

TEST_FOLDS = (0, 3, 6)  # of the handwriting; fold 9 serves for validation


@cache
def read(name, *columns):
    path = SHARED / "data" / name
    options = {"dtype": str, "quoting": csv.QUOTE_NONE, "keep_default_na": False}
    return pd.read_csv(path, sep="\t", names=columns, **options)


def letters(folds):
    table = read("ocr-letters/letters.tsv.gz", "word", "place", "fold", "letter", "pixels")
    table = table[table.fold.astype(int).isin(folds)]
    ink = np.frombuffer("".join(table.pixels).encode(), np.uint8).reshape(-1, 128) == ord("1")
    return table, ink


def handwriting(folds):
    table, ink = letters(folds)
    images, (rows, spots) = table.index.to_numpy(), np.nonzero(ink)
    follows = (table.place != "1").to_numpy()
    return {
        "Pixel": pd.DataFrame({"image": images[rows], "spot": spots}),
        "Next": pd.DataFrame({"image": images[follows] - 1, "next": images[follows]}),
        "Letter.truth": pd.DataFrame({"image": images, "char": table.letter.to_numpy()}),
    }


def split(name, part):
    """The examples of a part. A fifth of the standard training set serves for validation."""
    table = read(f"{name}/split.tsv", "example", "part")
    chosen = table.example[table.part == ("test" if part == "test" else "train")].to_numpy()
    held = np.random.default_rng(0).permutation(len(chosen)) % 5 == 0
    return {"fit": chosen[~held], "validation": chosen[held]}.get(part, chosen)


def tagged(name, examples):
    features = read(f"{name}/features.tsv.gz", "example", "feature", "value")
    labels = read(f"{name}/labels.tsv", "example", "label")
    return {
        "Has": features[features.example.isin(examples)].astype({"value": float}),
        "Tagged.truth": labels[labels.example.isin(examples)],
    }


# Several things share a colour, so only their neighbours tell them apart.
COLOURS = {
    "sky": (0.45, 0.65, 0.90),
    "cloud": (0.80, 0.82, 0.88),
    "grass": (0.35, 0.60, 0.25),
    "water": (0.30, 0.55, 0.75),
    "tree": (0.22, 0.45, 0.22),
    "house": (0.65, 0.40, 0.30),
    "sheep": (0.82, 0.80, 0.75),
}


def landscape(random, height, width):
    """A grid of indices into COLOURS."""
    down, across = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    horizon = random.uniform(0.35, 0.55)
    grid = np.where(down < horizon + 0.05 * np.sin(6 * across + random.uniform(0, 6)), 0, 2)
    blobs = [(1, 0.15, 0.09, 0.18), (1, 0.15, 0.09, 0.18), (3, 0.85, 0.13, 0.3)]
    blobs += [(4, horizon, 0.18, 0.08)] * 2 + [(5, horizon + 0.05, 0.12, 0.11)]
    for thing, level, tall, wide in [*blobs, (6, 0.72, 0.07, 0.08), (6, 0.72, 0.07, 0.08)]:
        y, x, scale = level + random.normal(0, 0.04), random.random(), random.uniform(0.7, 1.3)
        grid[np.hypot((down - y) / tall, (across - x) / wide) < scale] = thing
    return grid


def landscapes(seed, count, height=32, width=40):
    """Images whose regions' colours are noisy. A colour is spread over 5 shades a channel."""
    random = np.random.default_rng(seed)
    grids = np.stack([landscape(random, height, width) for _ in range(count)])
    colours = np.array([*COLOURS.values()])[grids] + random.normal(0, 0.15, (*grids.shape, 3))
    shades = 1 - 4 * np.abs(colours.clip(0, 1)[..., None] - np.linspace(0, 1, 5))
    shades, regions = shades.reshape(-1, 15).round(2), np.arange(grids.size).reshape(grids.shape)
    names = np.array([f"{channel}{level}" for channel in "rgb" for level in range(5)])
    region, shade = np.nonzero(shades > 0)

    def pairs(first, second):
        return pd.DataFrame({"first": first.ravel(), "second": second.ravel()})

    return {
        "Looks": pairs(region, names[shade]).assign(value=shades[region, shade]),
        "Above": pairs(regions[:, :-1], regions[:, 1:]),
        "Beside": pairs(regions[:, :, :-1], regions[:, :, 1:]),
        "Shows.truth": pairs(regions, np.array([*COLOURS])[grids]),
    }


def bibtex(examples):
    """Long entries count their words less, so that all have much the same length."""
    data = tagged("bibtex", examples)
    words = data["Has"].groupby("example").value.transform("size")
    return data | {"Has": data["Has"].assign(value=np.minimum(1, 4 / np.sqrt(words)))}


def yeast(examples, training, sharpness=None):
    """The signed features split at the training means, or else likeness to training examples."""
    long = read("yeast/features.tsv.gz", "example", "feature", "value").astype({"value": float})
    wide = long.pivot(index="example", columns="feature", values="value").fillna(0)
    if sharpness is None:
        evidence = pslpy.as_evidence(wide.loc[examples], like=wide.loc[training])
    else:
        alike = np.exp(-sharpness * cdist(wide.loc[examples], wide.loc[training], "sqeuclidean"))
        rows, near = np.nonzero(alike >= np.sort(alike)[:, [-200]])
        evidence = pd.DataFrame(
            {"a": examples[rows], "b": training[near], "value": alike[rows, near]}
        )
    return tagged("yeast", examples) | {"Has": evidence}


def spread(shares):
    """The mean and the standard deviation, as percentages."""
    return f"{100 * np.mean(shares):.2f} ± {100 * np.std(shares, ddof=1):.2f}"


def model(name, infer=None, learn=None):
    """A bundled model, perhaps with other modes."""
    text = (ROOT / "models" / name / f"{name}.psl").read_text()
    for keyword, mode in (("infer", infer), ("learn", learn)):
        if mode:
            text = re.sub(rf"(?m)^{keyword} .*", f"{keyword} {mode}", text)
    return pslpy.parse(text)


def write_folder(data, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in data.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.tsv", sep="\t", header=False, index=False)
    return folder


def first_order(c=0.05):
    """The handwriting model without its runs of three and four letters."""
    text = (ROOT / "models/handwriting/handwriting.psl").read_text().partition("0 per(C, D, E)")[0]
    return pslpy.parse(
        f"{text}infer rgs(restarts=50)\nlearn dcd(c={c}, restarts=2, tolerance=0.03)"
    )
