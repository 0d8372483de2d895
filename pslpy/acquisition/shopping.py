"""The loop of inference under a budget: answer, choose, buy, and answer again."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pslpy.acquisition.market import Market
from pslpy.acquisition.predictor import Guess, Predictor
from pslpy.acquisition.signs import View, look
from pslpy.arrays import Flags, Floats, Longs

# The share of the full cost that has been spent after each step.
SHARES = (0.04, 0.09, 0.15, 0.22, 0.3, 0.4, 0.5, 0.7, 1.0)


class Wishes(NamedTuple):
    items: Longs  # the most wanted first
    scores: Floats  # of these
    reasons: Callable[[Longs], Sequence[str]]  # for some places in `items`


# From the step's number, the answer so far, and the share of the unbought cost to be spent now.
Chooser = Callable[[int, Guess, View, float], Wishes]


class Stop(NamedTuple):
    """The answer after one step."""

    guess: Guess
    bought: Longs
    scores: Floats
    reasons: Callable[[], Sequence[str]]
    margins: Floats  # before the purchase


def shop(
    predictor: Predictor,
    choose: Chooser,
    shares: Sequence[float] = SHARES,
    *,
    limit: float = np.inf,
    until: float | None = None,
    first: Guess | None = None,
) -> Iterator[Stop]:
    """Spends at most `limit`, and starts no purchase that would end after the time `until`.

    The choices do not depend on the limit, so a smaller one only stops the same path sooner.
    """
    market, view, began = predictor.market, None, time.perf_counter()
    guess = first or predictor.guess(market.nothing())
    solving, none = time.perf_counter() - began, np.empty(0, int)
    yield Stop(guess, none, np.empty(0), list, np.empty(0))
    for stage, share in enumerate(shares):
        spent, cheapest = market.cost(guess.state), market.costs[~guess.state].min(initial=np.inf)
        late = until is not None and time.perf_counter() + solving > until
        if late or guess.hopeless or guess.state.all() or spent + cheapest * (1 - 1e-9) > limit:
            return
        if (quota := share * market.full_cost * (1 + 1e-12)) < spent + cheapest:
            continue
        view = look(predictor.layout, guess, view)
        wishes = choose(stage, guess, view, (quota - spent) / (market.full_cost - spent))
        places = affordable(market, guess.state, wishes.items, min(quota, limit))
        market.fetch(wishes.items[places], None if until is None else until - solving)
        places = places[market.in_hand[wishes.items[places]]]
        if len(bought := wishes.items[places]):
            state, began = guess.state.copy(), time.perf_counter()
            state[bought] = True
            guess = predictor.guess(state, guess)
            solving = time.perf_counter() - began
            reasons = partial(wishes.reasons, places)
            yield Stop(guess, bought, wishes.scores[places], reasons, view.margins[bought])


def affordable(market: Market, state: Flags, items: Longs, limit: float) -> Longs:
    """The places of the first items that fit, passing over any that is too dear."""
    state, places, taken = state.copy(), np.arange(len(items)), []
    while True:
        room = (limit - market.cost(state)) + 1e-9 * limit
        places = places[market.costs[items[places]] <= room]
        if not len(places):
            break
        count = np.searchsorted(market.costs[items[places]].cumsum(), room, side="right")
        taken.append(places[:count])
        state[items[taken[-1]]], places = True, places[count:]
    places = np.concatenate([places, *taken])
    while market.cost(state) > limit:  # by rounding
        state[items[places[-1]]], places = False, places[:-1]
    return places
