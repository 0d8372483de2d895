"""The slope of each grounding's penalty in its d. Its force on a variable is -slope * coefficient.

At the optimum, the forces on each variable add up to 0, or press it against 0 or 1.
"""

from collections.abc import Sequence

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.grounding.program import Block
from pslpy.reporting.answer import Answer

_SAME = 1e-9  # two ways to fold one grounding's observations differ by rounding alone
_AT_KINK = 1e-7
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Slopes:
    """Of the groundings that hold any of `variables`, or of all."""

    def __init__(self, answer: Answer, variables: Ints | None = None) -> None:
        assert answer.duals
        blocks, duals = answer.holding(variables)
        kept = [at for at, block in enumerate(blocks) if block.size]
        self._blocks = [blocks[at] for at in kept]
        self._slopes = _completed(answer, self._blocks, [duals[at] for at in kept])
        self._sorted: dict[int, tuple[Longs, Floats]] = {}

    def of(self, block: Block) -> Floats:
        """For groundings that were found again. Those that the solver cannot tell apart share."""
        if block.rule not in self._sorted:
            self._sorted[block.rule] = self._sort(block.rule)
        keys, slopes = self._sorted[block.rule]
        wanted = _keys(block)
        order, place = np.argsort(wanted), np.empty(block.size, int)
        place[order] = np.searchsorted(keys, wanted[order] - 1)  # in order, for the cache's sake
        return np.where(keys[place] <= wanted + 1, slopes[place], 0.0)

    def _sort(self, rule: int) -> tuple[Longs, Floats]:
        own = [at for at, block in enumerate(self._blocks) if block.rule == rule]
        beyond = [np.iinfo(np.int64).max]  # where a search ends that finds nothing
        keys = np.concatenate([*(_keys(self._blocks[at]) for at in own), beyond])
        slopes = np.concatenate([*(self._slopes[at] for at in own), [0.0]])
        order = np.argsort(keys)
        keys = keys[order]
        group = np.cumsum(np.r_[False, keys[1:] - 1 > keys[:-1]])
        return keys, (np.bincount(group, slopes[order]) / np.bincount(group))[group]


def _keys(block: Block) -> Longs:
    """A hash of each row's terms in any order, plus its constant. Equal rows are at most 1 off."""
    factors = block.coefficients.astype(np.float32).view(np.uint32).astype(np.uint64)
    terms = _mixed(block.variables.astype(np.uint64) | factors << np.uint64(32))
    hashes = np.einsum("ij->i", terms)
    if len(block.slots):
        hashes += block.slots.astype(np.uint64)
    steps = (np.arcsinh(block.constants) / _SAME).astype(np.int64)
    return (_mixed(hashes) >> np.uint64(2)).astype(np.int64) + steps


def _mixed(words: np.ndarray) -> np.ndarray:
    for _ in range(2):
        words = (words ^ words >> np.uint64(31)) * _MIXER
    return words ^ words >> np.uint64(31)


def _completed(answer: Answer, blocks: Sequence[Block], duals: Sequence[Floats]) -> list[Floats]:
    """The duals, and the slopes of what the solver folds into its variables."""
    slopes, kinks = [], {}
    for at, (block, slope) in enumerate(zip(blocks, duals, strict=True)):
        rule, weights = answer.program.rules[block.rule], block.weights(answer.weights)
        if not rule.hard and block.variables.shape[1] == 1:
            slope, kink = plain_slopes(answer, block)
            if kink.any():
                kinks[at] = -weights * kink * rule.equality, weights * kink
        elif (weights < 0).any():
            slope = np.where(weights < 0, plain_slopes(answer, block)[0], slope)
        slopes.append(slope)
    if kinks:
        _share_remainder(len(answer.values), blocks, slopes, kinks)
    return slopes


def plain_slopes(answer: Answer, block: Block) -> tuple[Floats, Flags]:
    """The derivatives of soft penalties, and the rows at a kink, which have none and get 0."""
    rule, weights = answer.program.rules[block.rule], block.weights(answer.weights)
    linear, kink = block.linear(answer.values), np.zeros(block.size, bool)
    if rule.hard:
        return np.zeros(block.size), kink
    if rule.squared:
        return 2 * weights * (linear if rule.equality else np.maximum(linear, 0)), kink
    kink = np.abs(linear) <= _AT_KINK * np.abs(block.coefficients).max(axis=1)
    # Under a negative weight, the penalty is linear all over, and its middle tells its sign.
    linear = np.where(weights < 0, block.constants + block.coefficients.sum(axis=1) / 2, linear)
    kink &= weights > 0
    return np.where(linear > 0, 1.0, -1.0 * rule.equality) * weights * ~kink, kink


def _share_remainder(
    count: int,
    blocks: Sequence[Block],
    slopes: list[Floats],
    kinks: dict[int, tuple[Floats, Floats]],
) -> None:
    """A hinge at its kink has a range of slopes: each resists the rest as far as it can."""
    remainder, capacity = np.zeros((2, count))
    for block, slope in zip(blocks, slopes, strict=True):
        np.add.at(
            remainder, block.variables.ravel(), -(block.coefficients * slope[:, None]).ravel()
        )
    utmost = {}
    for at, (low, high) in kinks.items():
        variables, factors = blocks[at].variables[:, 0], blocks[at].coefficients[:, 0]
        utmost[at] = np.where(remainder[variables] * factors > 0, high, low)
        np.add.at(capacity, variables, np.abs(utmost[at] * factors))
    for at, slope in utmost.items():
        variables = blocks[at].variables[:, 0]
        needed = np.abs(remainder[variables])
        share = needed / np.maximum(np.maximum(capacity[variables], needed), 1e-300)
        slopes[at] = slopes[at] + share * slope
