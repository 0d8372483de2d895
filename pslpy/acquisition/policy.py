"""A 1-step policy: a small model over Buy(Item), searched by RGS and learned by DCD.

An item's score is a sum of broken lines, one for each of its signs. Two neighbours, or two items of
one part, add a term when both are bought.
"""

from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, triu

from pslpy.acquisition.signs import SIGNS
from pslpy.arrays import Floats, Longs
from pslpy.data.dataset import Dataset, Listing, Rows
from pslpy.data.store import Store
from pslpy.grounding.program import Block
from pslpy.grounding.tabled import TabledProgram
from pslpy.grounding.targets import build_database
from pslpy.inference.search.landscape import lay_out
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.strategy import Strategy
from pslpy.language.check import read_model
from pslpy.language.model import CheckedModel
from pslpy.language.source import Source
from pslpy.learning.settings import Dcd
from pslpy.learning.structured import dcd
from pslpy.learning.structured.examples import make_examples

_MODEL = """
target Buy(Item)
0 per(Knot): Near(I, Knot) -> !Buy(I)
0 per(Tie): Tied(I, J, Tie) & Buy(I) -> !Buy(J)
"""
_QUANTILES = np.array([0.005, 0.05, 0.2, 0.5, 0.8, 0.95, 0.995])
KNOTS, TIES = len(_QUANTILES), 2
_PAIRED_EVERY = 4  # of the pairs that could be examples; the other items stand alone
_LEARNER = Dcd(c=0.01, rounds=12, restarts=1)


class Offer(NamedTuple):
    """The items that are still for sale."""

    signs: Floats  # (signs, items)
    kinds: Longs  # by item: its predicate
    pairs: Longs  # (3, pairs): two items, and the sort of their tie


class Policy(NamedTuple):
    knots: Floats  # (predicates, signs, knots)
    heights: Floats  # likewise: the score at each
    ties: Floats  # the score of buying both

    def terms(self, offer: Offer) -> Floats:
        """(signs, items): what each sign adds to an item's score."""
        slots, shares = _placed(self.knots, offer)
        heights = self.heights.ravel()
        return heights[slots] * (1 - shares) + heights[slots + 1] * shares

    def scores(self, offer: Offer, store: Store, share: float | None = None) -> Floats:
        """What each item is worth, given the others in the best choice.

        That choice has the items above 0, or else is priced to hold about this `share` of them.
        """
        alone = self.terms(offer).sum(axis=0)
        if not offer.pairs.size:
            return alone
        price = 0.0 if share is None else float(np.quantile(alone, 1 - min(share, 1)))
        searcher = _searcher(store, len(alone), offer.pairs, (), 0)
        unary = alone[searcher.landscape.variables] - price
        goal = searcher.goal(-self.ties, unary, 1.0)
        best = searcher.search(goal, searcher.plan(unary), searcher.nothing(fields=True))
        return best.fields[searcher.landscape.cells] + price


def offer_of(signs: Floats, kinds: Longs, ties: tuple[csr_array, ...], items: Longs) -> Offer:
    pairs = []
    for sort, matrix in enumerate(ties):
        ones, others = triu(matrix[items][:, items]).nonzero()
        pairs.append(np.stack([ones, others, np.full(len(ones), sort)]))
    return Offer(signs[:, items], kinds[items], np.concatenate(pairs, axis=1))


def fit(offer: Offer, kinds: int, stakes: Floats, store: Store, seed: int) -> Policy:
    """Learn to buy the items whose `stakes` are above 0. A wrong choice costs its stake.

    An example is one item, or a pair of tied ones. With a squared slack for so little, a score
    estimates the stake, and ranks the items too. One slack for a whole input would teach which
    inputs go wrong, and little about their parts.
    """
    knots = np.zeros((kinds, len(SIGNS), KNOTS))
    for kind in np.unique(offer.kinds):
        own = offer.signs[:, offer.kinds == kind]
        knots[kind] = np.quantile(own, _QUANTILES, axis=1, method="nearest").T
    count, (slots, shares) = len(stakes), _placed(knots, offer)
    items = np.tile(np.arange(count, dtype=np.int32), 2 * len(SIGNS))[:, None]
    nearness = np.r_[1 - shares.ravel(), shares.ravel()][:, None]
    places = np.r_[slots.ravel(), slots.ravel() + 1].astype(np.int32)
    near = Block(0, items, nearness, np.zeros(len(items)), places).take(np.flatnonzero(nearness))
    pairs = _matching(offer.pairs, count, np.random.default_rng(seed))
    searcher = _searcher(store, count, pairs[:, ::_PAIRED_EVERY], (near,), knots.size)
    examples = make_examples(searcher, np.where(stakes > 0, 1.0, 0.0))
    examples = examples._replace(costs=-stakes[searcher.landscape.variables])
    written, strategy = np.zeros(knots.size + TIES), Strategy(-examples.costs, 0.0, 2)
    rounds = dcd.Descent(searcher, examples, written, written == 0, _LEARNER, strategy, seed)
    vector = -deque(rounds, maxlen=1)[0].vector
    return Policy(knots, vector[:-TIES].reshape(knots.shape), vector[-TIES:])


def _placed(knots: Floats, offer: Offer) -> tuple[Longs, Floats]:
    """For each sign of each item: the knot below it, and its share of the way to the next."""
    slots, shares = np.zeros(offer.signs.shape, int), np.zeros(offer.signs.shape)
    for kind, lines in enumerate(knots):
        own = offer.kinds == kind
        for sign, line in enumerate(lines):
            distinct = np.unique(line)
            place = np.interp(offer.signs[sign, own], distinct, np.arange(len(distinct)))
            below = np.minimum(place.astype(int), KNOTS - 2)
            slots[sign, own] = (kind * len(lines) + sign) * KNOTS + below
            shares[sign, own] = place - below
    return slots, shares


def _matching(pairs: Longs, count: int, random: np.random.Generator) -> Longs:
    """Random pairs that share no item."""
    pairs, chosen = pairs[:, random.permutation(pairs.shape[1])], [pairs[:, :0]]
    while pairs.size:
        numbers, first = np.arange(pairs.shape[1]), np.full(count, pairs.shape[1])
        np.minimum.at(first, pairs[:2].T, numbers[:, None])
        chosen.append(pairs[:, (first[pairs[:2]] == numbers).all(axis=0)])
        pairs = pairs[:, ~np.isin(pairs[:2], chosen[-1][:2]).any(axis=0)]
    return np.concatenate(chosen, axis=1)


def _searcher(
    store: Store, count: int, pairs: Longs, blocks: tuple[Block, ...], knots: int
) -> Searcher:
    """The groundings are known, so they are written down without a query."""
    model, items = _model(), np.arange(count, dtype=np.int32)[None]
    listings = dict.fromkeys(model.predicates, Listing())
    listings["BUY"] = Listing(targets=Rows(items, np.zeros(count), False, str))
    database = build_database(model, Dataset(store, listings))
    variables, sorts = np.ascontiguousarray(pairs[:2].T, np.int32), pairs[2].astype(np.int32)
    tied = Block(1, variables, np.ones((1, 2)), np.full(len(sorts), -1.0), sorts)
    keys = {at: np.arange(size, dtype=np.int32)[None] for at, size in enumerate((knots, TIES))}
    blocks = tuple(block for block in (*blocks, tied) if block.size)
    return Searcher(lay_out(TabledProgram(database, blocks, keys, (), {})))


@cache
def _model() -> CheckedModel:
    return read_model([Source("<policy>", _MODEL)])
