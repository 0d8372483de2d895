"""A small model with most kinds of rule, on graphs of any number of components."""

import numpy as np

RING = """
1: Near(A, B) & Has(A, C) -> Has(B, C) ^2
2: Guess(N, C) -> Has(N, C) ^2
0.5: Near(A, B) & Has(B, C) & (A % B) -> Has(A, C) ^2
0.3: !Has(N, C) ^2
-0.05: Has(A, 'red') + Has(B, 'red') + Near(A, B) >= 3
Has(N, +C) = 1 .
"""


def ring(nodes=40, rings=1):
    """Nodes in circles, numbered at random."""
    random = np.random.default_rng(0)
    names = random.permutation(nodes * rings).reshape(rings, nodes)
    near = np.stack([names.ravel(), np.roll(names, 1, axis=1).ravel()], axis=1)
    atoms = [(node, colour) for node in range(nodes * rings) for colour in ("red", "tan", "blue")]
    return {
        "Near": near.tolist(),
        "Guess": [(*atom, random.random()) for atom in atoms],
        "Has.targets": atoms,
        "Has.truth": [(*atom, float(atom[1] == "red")) for atom in atoms],
    }


def shards_of(owner):
    """Of a program or a result."""
    return owner._problem.program.shards
