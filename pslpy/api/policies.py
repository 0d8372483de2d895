"""Learning for a model with costs: a predictor for any state, and then its policy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from pslpy.acquisition import training, variants
from pslpy.acquisition.layout import Layout
from pslpy.acquisition.market import Market, refuse_computed
from pslpy.acquisition.supply import Provider, choose_providers, keeping_paid
from pslpy.acquisition.trajectory import Judge
from pslpy.api.budgets import acquire_settings, refuse_start
from pslpy.api.calls import timed
from pslpy.api.definition import Definition, Loaded, inference_settings, search_settings
from pslpy.api.learned import suited_to
from pslpy.api.learning import Request, asked_settings, learn
from pslpy.api.supplies import open_market, predictor_for, with_everything
from pslpy.arrays import Flags
from pslpy.errors import PSLError, hushed, warn
from pslpy.grounding.database import Database
from pslpy.grounding.truth import variable_truth
from pslpy.learning.labels import checked_truth
from pslpy.learning.settings import Amortize
from pslpy.learning.slots import domain_tables


@dataclass(frozen=True)
class _Shaped(Loaded):
    """Data of which a learner sees some version."""

    shape: Callable[[Market], Database] = field(kw_only=True)

    def database(self, *, learning: bool = False) -> Database:
        return self.shape(open_market(self, learning=learning))


@dataclass(frozen=True)
class _Supplied(Definition):
    """A model whose training data are at hand, and whose other data come with providers."""

    training: Loaded = field(kw_only=True)
    supplied: Callable[[Definition, Any, str], Loaded] = field(kw_only=True)

    def load(self, data: Any, resources: Any = None, phase: str = "infer", **_: Any) -> Loaded:
        return self.training if phase == "learn" else self.supplied(_plain(self), data, phase)


def learn_with_costs(definition: Definition, request: Request, given: Any) -> Definition:
    """Learning needs every value, so it buys them all, once."""
    definition = suited_to(definition, asked_settings(definition, request))
    providers = choose_providers(definition.checked, given)
    with keeping_paid(definition.checked, providers):
        return _learn(definition, request, providers)


def _learn(
    definition: Definition, request: Request, providers: Mapping[str, Provider]
) -> Definition:
    model, seconds = definition.checked, dict[str, float]()

    def supplied(own: Definition, data: Any, phase: str) -> Loaded:
        loaded = own.load(
            data, request.resources, phase, functions=request.functions, provided=providers
        )
        if not providers:
            return loaded
        market = open_market(loaded, providers, learning=phase == "learn")
        if phase == "learn" and teaches:  # refuse before paying
            _check_learnable(market.empty)
        elif phase == "learn":
            checked_truth(market.empty)
        return with_everything(loaded, market)

    def learned_from(data: Loaded, request: Request) -> Definition:
        return _plain(
            learn(_Supplied(**vars(definition), training=data, supplied=supplied), request)
        )

    teaches = "acquire" in model.modes and not isinstance(
        asked_settings(definition, request), Amortize
    )
    if teaches:
        refuse_start(inference_settings(model, None))
    elif "acquire" in model.modes:
        refuse_start(search_settings(model))
    request.progress("loading", None, "")
    with timed(seconds, "load"):
        loaded = supplied(definition, request.data, "learn")
    if not teaches:
        return learned_from(loaded, request)

    with timed(seconds, "ground"):
        market = open_market(loaded, learning=True)
        _check_learnable(market.empty)
        layout = predictor_for(market, {}, inference_settings(model, None), request.seed).layout
    if layout.lots.max(initial=0) < 1:
        cause = "a policy is learned on held-out examples, and these data have too few parts"
        raise PSLError(cause, fix="give more data, or remove the `acquire` statement")

    def mixed(variables: Flags | None, items: Flags) -> Loaded:
        def shape(whole: Market) -> Database:
            own = whole if variables is None else variants.with_targets(whole, variables, items)
            random = np.random.default_rng(request.seed)
            return variants.in_mixed_states(own, layout.lots[items], random)

        return _Shaped(**vars(loaded), shape=shape)

    learned = learned_from(mixed(None, ~market.nothing()), request)
    assert learned.learning
    if learned.learning.failed or learned.learning.status == "interrupted":
        return replace(learned, tables=_without_policy(learned, market, definition))

    def held_out(variables: Flags, items: Flags) -> Definition:
        with hushed():  # all the data have had their say
            own = learned_from(mixed(~variables, ~items), replace(request, validation=None))
        if own.learning and own.learning.status == "interrupted":
            raise KeyboardInterrupt  # a learner takes it as the end of its own work alone
        return own

    settings = acquire_settings(model)
    tables = _without_policy(learned, market, definition)
    try:
        with timed(seconds, "folds"):
            folds = _folds(loaded, layout, settings.folds, request.seed, held_out)
        with timed(seconds, "policy"):
            stage = request.checkpoints.stage("policy", settings)
            policies = training.train(folds, settings, request.seed, stage, request.progress)
    except KeyboardInterrupt:
        warn(message := "learning was interrupted: the weights are learned, but not the policy")
        learning = replace(learned.learning, status="interrupted", message=message)
        return replace(learned, tables=tables, learning=learning)
    tables |= training.policy_tables(policies, model, settings)
    for phase, more in learned.learning.seconds.items():
        seconds[phase] = seconds.get(phase, 0.0) + more
    return replace(learned, tables=tables, learning=replace(learned.learning, seconds=seconds))


def _check_learnable(empty: Database) -> None:
    checked_truth(empty)
    refuse_computed(empty)


def _folds(
    loaded: Loaded,
    layout: Layout,
    count: int,
    seed: int,
    held_out: Callable[[Flags, Flags], Definition],
) -> list[training.Fold]:
    """For each fold: a predictor learned without it, on the inputs that it has a share in."""
    by_item, by_group = variants.split(layout, count, np.random.default_rng(seed))
    folds, size = [], len(by_item)
    for number in np.unique(by_item):
        learned = held_out(by_group[layout.groups] == number, by_item == number)
        inputs = np.isin(layout.inputs, layout.inputs[:size][by_item == number])
        whole = open_market(replace(loaded, model=learned.checked), learning=True)
        market = variants.with_targets(whole, inputs[size:][layout.groups], inputs[:size])
        settings = inference_settings(learned.checked, None)
        predictor = predictor_for(market, learned.tables, settings, seed)
        judge = Judge(predictor.layout, variable_truth(market.empty))
        folds.append(training.Fold(predictor, judge, by_item[inputs[:size]] == number))
    return folds


def _without_policy(learned: Definition, market: Market, before: Definition) -> dict:
    """Also without the names of the second copy's examples."""
    stale = training.PREFIX, "domain."
    tables = {name: own for name, own in learned.tables.items() if not name.startswith(stale)}
    return tables | dict(domain_tables(market.database(market.in_hand), before.tables))


def _plain(definition: Definition) -> Definition:
    return Definition(*(getattr(definition, own.name) for own in fields(Definition)))
