"""From loaded data and providers to a market, and to a predictor for it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pslpy.acquisition.market import Market, refuse_computed
from pslpy.acquisition.masking import guarded, hidden
from pslpy.acquisition.supply import Provider
from pslpy.api.definition import Loaded
from pslpy.api.program import check_has_targets
from pslpy.api.searching import ground_searchable, searcher_for
from pslpy.data.dataset import Listing, Rows
from pslpy.grounding.targets import build_database
from pslpy.inference.settings import Admm, Rgs
from pslpy.learning.slots import known_domains
from pslpy.learning.tables import Tables

if TYPE_CHECKING:
    from pslpy.acquisition.predictor import Predictor


def open_market(
    loaded: Loaded, providers: Mapping[str, Provider] = {}, *, learning: bool = False
) -> Market:
    """Of a costed table in the data, only the names of its parts count before they are bought."""
    model, dataset = loaded.model, loaded.dataset
    rows = {key: dataset.listings[key].observations for key in model.costs}
    domains = known_domains(dataset.store, loaded.tables)
    for key, cost in model.costs.items():
        if own := rows[key]:
            name = model.predicates[key].arguments[cost.position].type or ""
            parts = own.arguments[cost.position]
            domains[name] = np.union1d(domains.get(name, parts[:0]), parts)
    empty = build_database(
        guarded(model),
        hidden(model, dataset),
        learning=learning,
        known_domains=domains,
        functions=loaded.functions,
    )
    if not learning:
        check_has_targets(loaded, empty)
    return Market(empty, rows, providers)


def with_everything(loaded: Loaded, market: Market) -> Loaded:
    """The data, with all that the providers have to offer."""
    market.fetch(np.arange(len(market)))
    listings = dict(loaded.dataset.listings)
    for key in market.providers:
        arguments, values, _ = market.listed(key, market.in_hand)
        listings[key] = Listing(Rows(arguments, values, True, lambda row: "its provider"))
    return replace(loaded, dataset=replace(loaded.dataset, listings=listings))


def predictor_for(market: Market, tables: Tables, settings: Admm | Rgs, seed: int) -> "Predictor":
    from pslpy.acquisition.predictor import Convex
    from pslpy.acquisition.searching import Searched

    refuse_computed(market.empty)
    if isinstance(settings, Rgs):
        return Searched(
            market, tables, settings, seed, lambda on: searcher_for(ground_searchable(on))
        )
    if not market.empty.on_cluster:
        return Convex(market, tables, settings)
    from pslpy.cluster.acquiring import ClusterConvex

    return ClusterConvex(market, tables, settings)
