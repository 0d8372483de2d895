"""What a policy may know about an item: how sure the present answer is, there and nearby."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pslpy.acquisition.layout import Layout, Reach
from pslpy.acquisition.predictor import Guess
from pslpy.arrays import Flags, Floats

# Each is worded for `why`.
SIGNS = (
    "its margin",
    "its own evidence for its answer",
    "its margin as a rival label",
    "the answers that it nearly is",
    "the answers that it is",
    "its lowest neighbour's margin",
    "its neighbours' margins",
    "its neighbours' own evidence",
    "its neighbours that are less sure",
    "its unsure neighbours",
    "its number of neighbours",
    "the doubt that it shares",
    "the doubt two steps away",
    "what its neighbours have bought",
    "what else it has bought",
    "its input's lowest margin",
    "its input's own evidence",
    "its input's size",
    "the last change in its answer",
)
_FAR = 1e6  # stands for a margin where there is no rival


class View(NamedTuple):
    signs: Floats  # (signs, items)
    neighbours: csr_array  # between items
    on: Flags  # the answer, by variable

    @property
    def margins(self) -> Floats:
        return self.signs[0]

    @property
    def open(self) -> Flags:
        """By item: whether it bears on any target that has a choice."""
        return np.minimum(self.signs[0], self.signs[2]) < _FAR


def look(layout: Layout, guess: Guess, before: View | None = None) -> View:
    count, state = len(layout.market), guess.state
    on = layout.decided(guess.values)
    margins = layout.margins(guess.scores, on).clip(-_FAR, _FAR)
    alone = margins if guess.alone is None else layout.margins(guess.alone, on).clip(-_FAR, _FAR)
    # Only the deciding atom of a group is read, which is most of the saving.
    own = Reach(*(a[(on | ~layout.exclusive)[layout.own.variables]] for a in layout.own))
    rival, neighbours = layout.rival, layout.neighbours(on)

    def total(reach: Reach, values: np.ndarray) -> np.ndarray:
        return np.bincount(reach.items, values[reach.variables], count)

    margin, evidence = (_lowest(count, own.items, by[own.variables]) for by in (margins, alone))
    typical = np.mean(np.abs(margin[margin < _FAR])) if (margin < _FAR).any() else 1.0
    scale = max(float(typical), 1e-9) / 2
    doubt, unfounded = (np.exp(-by.clip(-scale) / scale) for by in (margin, evidence))
    rows, columns = neighbours.nonzero()
    degree, inputs = np.bincount(rows, minlength=count), layout.inputs[:count]
    sizes, contested = np.bincount(inputs), margins[rival.variables]
    around = neighbours @ (doubt * ~state)
    signs = [
        margin,
        evidence,
        _lowest(count, rival.items, contested),
        np.bincount(rival.items, np.exp(-contested.clip(0) / scale), count),
        total(rival, on),
        _lowest(count, rows, margin[columns]),
        neighbours @ doubt / degree.clip(1),
        neighbours @ unfounded / degree.clip(1),
        np.bincount(rows, (margin[columns] < margin[rows]) & ~state[columns], count),
        around,
        degree,
        doubt * around,
        doubt * (neighbours @ (doubt * around)),
        neighbours @ state / degree.clip(1),
        layout.siblings @ state,
        _lowest(len(sizes), inputs, margin)[inputs],
        (np.bincount(inputs, unfounded) / sizes.clip(1))[inputs],
        sizes[inputs],
        total(own, on != (before.on if before else on)),
    ]
    return View(np.array(signs, float), neighbours, on)


def _lowest(count: int, places: np.ndarray, values: Floats) -> Floats:
    lowest = np.full(count, _FAR)
    np.minimum.at(lowest, places, values)
    return lowest
