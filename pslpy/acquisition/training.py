"""Learns policies from predictors that have not seen the labels they are judged on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pslpy.acquisition import trajectory
from pslpy.acquisition.choosers import DEPTH, TRADEOFF, WIDTH, by_policies, offered
from pslpy.acquisition.policy import KNOTS, TIES, Offer, Policy, fit
from pslpy.acquisition.predictor import Guess, Predictor
from pslpy.acquisition.settings import Anytime, OneStep
from pslpy.acquisition.shopping import SHARES, affordable
from pslpy.acquisition.signs import SIGNS, View, look
from pslpy.arrays import Flags, Floats
from pslpy.errors import PSLError
from pslpy.language.model import CheckedModel
from pslpy.learning.checkpoints import Stage
from pslpy.learning.tables import Tables
from pslpy.progress import Progress

PREFIX = "acquire."
_ONE_STEP_DEPTH = 8


class Fold(NamedTuple):
    predictor: Predictor
    judge: trajectory.Judge
    held_out: Flags  # by item


class _Lesson(NamedTuple):
    offer: Offer
    stakes: Floats  # the risk that buying saves


def train(
    folds: Sequence[Fold], settings: Anytime, seed: int, checkpoint: Stage, progress: Progress
) -> list[Policy]:
    """Each step's policy learns from the states that the steps before it really reach.

    Nearly all of the time goes into the stakes, so they alone are kept in the checkpoint.
    """
    known = dict(checkpoint.saved)

    def remembered(name: str, work_out: Callable[[], Floats]) -> Floats:
        if name not in known:
            known[name] = work_out()
            checkpoint.offer(lambda: known)
        return known[name]

    market, single = folds[0].predictor.market, isinstance(settings, OneStep)
    tradeoff = (
        settings.tradeoff if isinstance(settings, OneStep) else TRADEOFF / market.costs.mean()
    )
    guesses = [fold.predictor.guess(fold.predictor.market.nothing()) for fold in folds]
    views: list[View | None] = [None] * len(folds)
    depth = _ONE_STEP_DEPTH if single else DEPTH
    shares, policies, lessons = SHARES[: 1 if single else -2], [], []
    for stage, share in enumerate(shares):
        progress("learning", stage / len(shares), "the policy")
        seen = [
            look(f.predictor.layout, g, v) for f, g, v in zip(folds, guesses, views, strict=True)
        ]
        for at, (fold, guess, view) in enumerate(zip(folds, guesses, seen, strict=True)):
            search = partial(_stakes, fold, guess, view, tradeoff, depth)
            items = np.flatnonzero(fold.held_out & ~guess.state)
            stakes = remembered(f"stakes {stage} {at}", search)[items]
            lessons.append(_Lesson(offered(fold.predictor.layout, view, items), stakes))
        # The last few steps' examples count too: one step has few errors left to learn from.
        offer, stakes = _joined(lessons[-3 * len(folds) :])
        if not len(stakes):
            break
        policies.append(fit(offer, len(market.keys), stakes, market.empty.store, seed))
        for at, (fold, view) in enumerate(zip(folds, seen, strict=True)):
            if share != shares[-1]:
                guesses[at], views[at] = (
                    _advance(fold, guesses[at], view, policies[-1], share),
                    view,
                )
    return policies


def policy_tables(policies: Sequence[Policy], model: CheckedModel, settings: Anytime) -> Tables:
    tables = {
        PREFIX + name: np.stack(own) for name, *own in zip(Policy._fields, *policies, strict=True)
    }
    return tables | {f"{PREFIX}for": np.array(_purpose(model, settings), object)}


def saved_policies(tables: Tables, model: CheckedModel, settings: Anytime) -> list[Policy]:
    """None are saved in a model that has not been learned."""
    if f"{PREFIX}for" not in tables:
        return []
    if tables[f"{PREFIX}for"].tolist() != _purpose(model, settings):
        cause = "the model's policy was learned for another `acquire` statement or other costs"
        raise PSLError(cause, fix="learn the model again")
    arrays = [tables.get(PREFIX + name, np.empty(0)) for name in Policy._fields]
    lines = (*arrays[0].shape[:1], len(model.costs), len(SIGNS), KNOTS)
    if [(a.dtype, a.shape) for a in arrays] != [
        (float, s) for s in (lines, lines, (lines[0], TIES))
    ]:
        raise PSLError("the model's policy is damaged", fix="learn the model again")
    return [Policy(*own) for own in zip(*arrays, strict=True)]


def _purpose(model: CheckedModel, settings: Anytime) -> list[str]:
    """`anytime` only ranks the items, but `one_step` has learned what is worth its price."""
    costs = {model.predicates[key].name: cost.amount for key, cost in model.costs.items()}
    if not isinstance(settings, OneStep):
        return ["anytime", *costs]
    return ["one_step", *(f"{name} {cost * settings.tradeoff:.9g}" for name, cost in costs.items())]


def _stakes(fold: Fold, guess: Guess, view: View, tradeoff: float, depth: int) -> Floats:
    """The items of a lot's best state share what it saves. Any other item wastes its price."""
    predictor, wanted = fold.predictor, fold.held_out & ~guess.state
    path = trajectory.search(
        predictor,
        fold.judge,
        guess,
        -view.margins,
        tradeoff,
        wanted=wanted,
        depth=depth,
        width=WIDTH,
    )
    lots, prices = predictor.layout.lots, tradeoff * predictor.market.costs
    merits = path.best * np.maximum(path.gains, prices)
    saved = merits * (path.savings / np.bincount(lots, merits).clip(prices.min()))[lots]
    return np.where(path.best, saved, -np.minimum(prices, path.spreads[lots]))


def _joined(lessons: Sequence[_Lesson]) -> _Lesson:
    offers, stakes = zip(*lessons, strict=True)
    starts = np.cumsum([0, *map(len, stakes)])
    pairs = [o.pairs + np.array([[at], [at], [0]]) for o, at in zip(offers, starts, strict=False)]
    signs, kinds, _ = zip(*offers, strict=True)
    offer = Offer(np.hstack(signs), np.hstack(kinds), np.hstack(pairs))
    return _Lesson(offer, np.hstack(stakes))


def _advance(fold: Fold, guess: Guess, view: View, policy: Policy, share: float) -> Guess:
    predictor, state = fold.predictor, guess.state.copy()
    market = predictor.market
    spent, quota = market.cost(state), share * market.full_cost
    if quota > spent:
        choose = by_policies(predictor.layout, [policy])
        items = choose(0, guess, view, (quota - spent) / (market.full_cost - spent)).items
        state[items[affordable(market, state, items, quota)]] = True
    return predictor.guess(state, guess)
