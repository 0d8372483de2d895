"""Greedy trajectory search: with the labels in hand, buy whatever lowers the loss most, and go on,
to find the state of least risk."""

from typing import NamedTuple

import numpy as np

from pslpy.acquisition.layout import Layout
from pslpy.acquisition.predictor import Guess, Predictor
from pslpy.arrays import Flags, Floats, Longs


class Judge:
    """The loss of each group: 1 for a wrong label, or the distance to a truth between 0 and 1."""

    def __init__(self, layout: Layout, truth: Floats) -> None:
        self._layout, self._known, self._truth = layout, ~np.isnan(truth), np.nan_to_num(truth)
        self._soft = ~layout.exclusive & ~np.isin(self._truth, (0, 1)).all()

    def losses(self, guess: Guess) -> Floats:
        layout = self._layout
        answer = np.where(self._soft, guess.values, layout.decided(guess.values.round(3)))
        errors = np.abs(answer - self._truth) * self._known
        return layout.by_group(np.maximum, errors)


class Path(NamedTuple):
    """Risk is loss + tradeoff * cost, counted from the state at which the search began."""

    best: Flags  # by item: what the state of least risk adds
    savings: Floats  # by lot: the risk that it saves
    spreads: Floats  # by lot: the highest risk seen, less the lowest
    gains: Floats  # by item: the loss that it took away, when the path bought it


def search(
    predictor: Predictor,
    judge: Judge,
    start: Guess,
    doubts: Floats,
    tradeoff: float,
    *,
    wanted: Flags | None = None,
    depth: int = 64,
    width: int = 64,
) -> Path:
    """All lots advance together: one solve tries one more item in each.

    Each turn tries the `width` items of a lot with the highest `doubts`, which also break ties that
    the cost does not. A lot stops once no later state could have a lower risk.
    """
    layout, market = predictor.layout, predictor.market
    lots, prices = layout.lots, tradeoff * market.costs
    count, guess = int(lots.max(initial=-1)) + 1, start
    wanted = ~start.state if wanted is None else wanted & ~start.state
    order = np.lexsort((-doubts, lots))
    losses, turns = judge.losses(start), np.full(len(market), np.inf)

    def credited(items: Longs, change: Floats) -> np.ndarray:
        """By item: the change in the loss of the groups that it is the nearest to."""
        nearest = layout.nearest(items) if len(items) and change.any() else np.full(len(change), -1)
        return np.bincount(nearest[nearest >= 0], change[nearest >= 0], len(market))

    # An error counts for every lot of its input, as the mending item may lie in any of them.
    errors = np.bincount(layout.inputs[len(market) :], losses, layout.inputs.max(initial=0) + 1)
    mendable = np.zeros(count)
    mendable[lots] = errors[layout.inputs[: len(market)]]
    spent, risks, lowest, highest, length = (np.zeros(count) for _ in range(5))
    gains = np.zeros(len(market))
    for turn in range(1, depth + 1):
        hopeful = (spent[lots] + prices - mendable[lots] < lowest[lots]) & wanted & ~guess.state
        queue = order[hopeful[order]]
        places = np.arange(len(queue)) - np.searchsorted(lots[queue], lots[queue])
        queue, places = queue[places < width], places[places < width]
        if not len(queue):
            break
        changes = np.zeros(len(market))
        for place in range(places.max() + 1):
            tried = queue[places == place]
            trial = predictor.guess(_adding(guess.state, tried), guess, rough=True)
            changes += credited(tried, judge.losses(trial) - losses)
        queue = queue[np.lexsort((places, prices[queue], changes[queue].round(9), lots[queue]))]
        chosen = queue[np.unique(lots[queue], return_index=True)[1]]
        guess = predictor.guess(_adding(guess.state, chosen), guess, rough=True)
        losses, turns[chosen] = judge.losses(guess), turn
        gains[chosen] = -changes[chosen]
        spent[lots[chosen]] += prices[chosen]
        risks[lots[chosen]] += prices[chosen] + changes[chosen]
        length[risks < lowest - 1e-9] = turn
        lowest, highest = np.minimum(lowest, risks), np.maximum(highest, risks)

    # The path's end, where everything is bought, is known without walking there.
    last = predictor.guess(start.state | wanted, start, rough=True)
    ends = credited(np.flatnonzero(wanted), judge.losses(last) - judge.losses(start))
    highest = np.maximum(highest, np.bincount(lots, ends + prices * wanted, count))
    return Path(turns <= length[lots], -lowest, highest - lowest, gains)


def _adding(state: Flags, items: Longs) -> Flags:
    state = state.copy()
    state[items] = True
    return state
