"""Small problems for search, and the slow ways to score their answers."""

from itertools import product
from random import Random

import numpy as np

from pslpy.grounding.grounder import ground

DECLARATIONS = """
observed Has(Item, Feature)
observed Next(Item, Item)
observed Odd(Item)
target   Class(Item, one Kind)
target   Tag(Item, Word)
target   Flag(Item)
domain   Kind = {a, b, c}
domain   Word = {x, y, z}
infer    rgs
"""
# Those that can be tabled, and then some that look alike but must be written out.
TABLED = [
    "per(C): Class(I, C)",
    "per(C): !Class(I, C)",
    "per(T): Tag(I, T)",
    "per(F, C): Has(I, F) -> Class(I, C)",
    "per(C, F): Has(I, F) & Odd(I) -> !Class(I, C) ^2",
    "per(F, C): Has(I, F) & !Odd(I) -> Class(I, C)",
    "per(C): Has(I, F) -> Class(I, C) ^2",
    "per(F, T): Has(I, F) -> Tag(I, T)",
    "per(T): Has(I, 'f') & T != 'y' -> !Tag(I, T)",
    "per(C, D): Next(I, J) & Class(I, C) -> Class(J, D)",
    "per(C, D): Next(I, J) & I != J -> Class(I, C) | Class(J, D)",
    "per(C, D): Next(I, J) & Class(I, C) & C % D -> !Class(J, D)",
    "per(C, D): Class(I, C) -> Class(I, D)",
    "per(F, C, D): Has(I, F) & Next(I, J) & Class(I, C) -> Class(J, D)",
    "per(C, D, E): Next(I, J) & Next(J, K) & Class(I, C) & Class(J, D) -> Class(K, E)",
]
SET_PAIRS = [
    "per(T, U): Tag(I, T) -> Tag(I, U)",
    "per(T, U): Tag(I, T) & T % U -> !Tag(I, U)",
    "per(T, U): Tag(I, T) | Tag(I, U)",
    "per(T, U): Next(I, J) & Tag(I, T) & T != U -> Tag(J, U)",
    "per(C, T): Class(I, C) -> Tag(I, T)",
    "per(C, T): Next(I, J) & Tag(I, T) -> Class(J, C)",
    "per(C, T): Odd(I) -> Class(I, C) | Tag(I, T)",
]
WRITTEN_OUT = [
    "per(C): Next(I, J) & Class(I, C) -> Class(J, C)",
    "per(C, D): Next(I, J) & Class(I, C) & C != D -> Class(J, D)",
    "per(C): Flag(I) -> Class(I, C)",
    "per(T, U, C): Tag(I, T) & Tag(I, U) -> Class(I, C)",
    "per(T): Tag(I, T) + Flag(I) = 1 ^2",
    "per(I): Tag(I, +T) + 2 Class(I, 'a') - Class(I, 'b') <= 1.5 ^2",
]


def world(seed, items=4, given=True):
    """Soft evidence, a graph with loops, and perhaps an item whose labels are observed."""
    random = Random(seed)
    names = [f"i{at}" for at in range(items)]

    def soft(rows, share):
        return [(*row, random.choice([1, 1, 0.8, 0.45])) for row in rows if random.random() < share]

    data = {
        "Has": [(name, "f", 0.9) for name in names] + soft(product(names, "gh"), 0.6),
        "Next": soft(product(names, names), 0.4) or [(names[0], names[1], 1)],
        "Odd": [(names[1], 0.7), *soft([(name,) for name in names[2:]], 0.5)],
    }
    if given and seed % 2:
        data["Class"] = [(names[0], "b")]
    if given and seed % 3 == 2:
        data["Tag"] = [(names[0], "x", 1), (names[0], "y", 0), (names[0], "z", 0.3)]
    return data


def random_weights(program, seed):
    random = np.random.default_rng(seed)
    return [np.where(np.isinf(w), w, random.normal(size=len(w))) for w in program.written_weights()]


class WrittenOut:
    """Every grounding of a tabled program, with the same weight for the same key."""

    def __init__(self, program, weights):
        self.program, self.weights = ground(program.database), list(weights)
        for at, keys in self.program.keys.items():
            by_key = dict(zip(map(tuple, program.keys[at].T), weights[at], strict=True))
            self.weights[at] = np.array([by_key[tuple(key)] for key in keys.T])

    def distances(self, values):
        for block in self.program.blocks:
            rule, linear = self.program.rules[block.rule], block.linear(values)
            yield block, rule, np.abs(linear) if rule.equality else np.maximum(linear, 0)

    def energy(self, values):
        return sum(
            (block.weights(self.weights) * distances ** (1 + rule.squared)).sum()
            for block, rule, distances in self.distances(values)
            if not rule.hard
        )

    def violation(self, values):
        return max((d.max() for _, rule, d in self.distances(values) if rule.hard), default=0)
