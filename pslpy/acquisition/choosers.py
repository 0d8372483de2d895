"""Ways to choose the next purchases: by learned policies, and by the baselines."""

from collections.abc import Sequence

import numpy as np

from pslpy.acquisition import trajectory
from pslpy.acquisition.layout import Layout
from pslpy.acquisition.market import Market
from pslpy.acquisition.policy import Offer, Policy, offer_of
from pslpy.acquisition.predictor import Guess, Predictor
from pslpy.acquisition.shopping import Chooser, Wishes
from pslpy.acquisition.signs import SIGNS, View
from pslpy.arrays import Longs

TRADEOFF = 0.1  # errors for an item of average cost, where none is given
DEPTH, WIDTH = 3, 16  # of the trajectory search within one step


def offered(layout: Layout, view: View, items: Longs) -> Offer:
    return offer_of(view.signs, layout.market.kinds, (view.neighbours, layout.siblings), items)


def by_policies(layout: Layout, policies: Sequence[Policy], *, priced: bool = True) -> Chooser:
    """Unless it is `priced` to fill the step, it wants only the items that score above 0."""

    def choose(stage: int, guess: Guess, view: View, share: float) -> Wishes:
        items, policy = np.flatnonzero(~guess.state), policies[min(stage, len(policies) - 1)]
        offer = offered(layout, view, items)
        scores = policy.scores(offer, layout.market.empty.store, share if priced else None)
        order = np.lexsort((view.margins[items], -scores))
        order = order if priced else order[scores[order] > 0]

        def reasons(places: Longs) -> list[str]:
            terms = policy.terms(offer)
            unusual = (terms - terms.mean(axis=1, keepdims=True))[:, order[places]]
            unusual[np.ptp(offer.signs, axis=1) == 0] = -np.inf
            return np.array(SIGNS)[unusual.argmax(axis=0)].tolist()

        return Wishes(items[order], scores[order], reasons)

    return choose


def sparing(layout: Layout, choose: Chooser) -> Chooser:
    """The same wishes, without the items that cannot change any answer."""

    def spare(stage: int, guess: Guess, view: View, share: float) -> Wishes:
        items, scores, reasons = choose(stage, guess, view, share)
        kept = np.flatnonzero(~layout.useless[items])
        return Wishes(items[kept], scores[kept], lambda places: reasons(kept[places]))

    return spare


def least_confident(stage: int, guess: Guess, view: View, share: float) -> Wishes:
    return _ranked(guess, -view.margins, SIGNS[0])


def at_random(count: int, seed: int) -> Chooser:
    """It too leaves for last the items that bear on no target."""
    luck = np.random.default_rng(seed).random(count)
    return lambda stage, guess, view, share: _ranked(guess, luck + view.open, "chance")


def uniformly(market: Market) -> tuple[Chooser, tuple[float, ...]]:
    """One predicate for every part at each step, the cheapest first, and the shares that makes."""
    totals = np.bincount(market.kinds, market.costs, len(market.keys))
    order = np.argsort(totals, kind="stable")
    scores = -1.0 * np.argsort(order)[market.kinds]
    shares = tuple(totals[order].cumsum() / (totals.sum() or 1))
    return lambda stage, guess, view, share: _ranked(guess, scores, "its predicate"), shares


def with_labels(predictor: Predictor, judge: trajectory.Judge) -> Chooser:
    """First what the trajectory search wants, by the risk saved, and then the least confident."""
    lots, costs = predictor.layout.lots, predictor.market.costs

    def choose(stage: int, guess: Guess, view: View, share: float) -> Wishes:
        tradeoff = TRADEOFF / costs.mean()
        path = trajectory.search(
            predictor, judge, guess, -view.margins, tradeoff, depth=DEPTH, width=WIDTH
        )
        rates = path.savings / np.bincount(lots, path.best * costs).clip(costs.min())
        scores = np.where(path.best, rates[lots], -1 - view.margins.clip(0))
        return _ranked(guess, scores, "the labels")

    return choose


def _ranked(guess: Guess, scores: np.ndarray, reason: str) -> Wishes:
    items = np.flatnonzero(~guess.state)
    items = items[np.argsort(-scores[items], kind="stable")]
    return Wishes(items, scores[items], lambda places: [reason] * len(places))
