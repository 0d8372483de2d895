"""Writes the made-up data of the bundled models that are searched."""

from itertools import combinations_with_replacement

import numpy as np
from rapidfuzz import fuzz

from tests.bench.harness import ROOT
from tests.bench.search_data import landscapes, write_folder

# Five rows of three pixels, a digit for each row.
FONT = {
    "a": "25755", "d": "65556", "e": "74647", "h": "55755", "n": "75555", "o": "75557",
    "r": "65655", "s": "34216", "t": "72222",
}  # fmt: skip
WORDS = ("north", "stone", "shore", "heard", "toast", "dense", "other", "honest", "strand", "horse")
TOPICS = {
    "baking": "oven flour dough crust",
    "dessert": "sugar cream sweet berry",
    "soup": "broth ladle simmer bowl",
    "winter": "cold snow warm stew",
    "quick": "minutes easy pan toss",
}
TOGETHER = ("baking dessert", "soup winter", "quick", "baking", "quick soup", "dessert")
SURNAMES = ("Alder", "Birch", "Cedar", "Hazel", "Larch", "Maple", "Rowan", "Willow")


def handwriting(random, count):
    data = {"Pixel": [], "Next": [], "Letter.truth": []}
    for word in random.choice(WORDS, count):
        for place, char in enumerate(word):
            image = len(data["Letter.truth"])
            ink = np.array([int(row) >> bit & 1 for row in FONT[char] for bit in (2, 1, 0)])
            data["Pixel"] += [(image, s) for s in np.flatnonzero(ink ^ (random.random(15) < 0.12))]
            data["Next"] += [(image - 1, image)] * (place > 0)
            data["Letter.truth"].append((image, char))
    return data


def tags(random, count):
    data, vocabulary = {"Has": [], "Tagged.truth": []}, " ".join(TOPICS.values()).split()
    for document, own in enumerate(random.choice(TOGETHER, count)):
        usual = " ".join(TOPICS[tag] for tag in own.split()).split()
        words = {*random.choice(usual, 3), *random.choice(vocabulary, 2)}
        data["Has"] += [(document, word) for word in sorted(words)]
        data["Tagged.truth"] += [(document, tag) for tag in own.split()]
    return data


def coreference(random, count):
    """Robots, named after trees, are mentioned with typing errors and with or without a town."""
    mentions = []
    for robot in random.integers(0, 3 * len(SURNAMES), count):
        name = list(SURNAMES[robot // 3])
        if random.random() < 0.4:
            name[random.integers(1, len(name))] = "x"
        number, town = (robot % 3 if random.random() < 0.7 else None for _ in range(2))
        mentions.append((robot, "".join(name), number, town))
    data = {"Near": [], "Clue": [], "Same.truth": []}
    for (a, one), (b, other) in combinations_with_replacement(enumerate(mentions), 2):
        if one[1][0] != other[1][0]:
            continue
        clues = ["alike"] * (fuzz.ratio(one[1], other[1]) >= 80)
        for at, what in ((2, "number"), (3, "town")):
            if None not in (one[at], other[at]):
                clues.append(f"{'same' if one[at] == other[at] else 'other'}_{what}")
        data["Near"].append((a, b))
        data["Clue"] += [(a, b, clue) for clue in clues if a != b]
        data["Same.truth"] += [(a, b)] * int(one[0] == other[0])
    return data


def segmentation(random, count):
    return landscapes(random.integers(2**32), count, height=14, width=18)


if __name__ == "__main__":
    sizes = {handwriting: (60, 30), tags: (120, 50), coreference: (90, 70), segmentation: (4, 1)}
    for make, counts in sizes.items():
        for seed, (folder, count) in enumerate(zip(("data", "test"), counts, strict=True)):
            data = make(np.random.default_rng(seed), count)
            write_folder(data, ROOT / "models" / make.__name__ / folder)
