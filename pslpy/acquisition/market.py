"""What can be bought, and the database that any purchases make.

An *item* is one part of one costed predicate. A *state* has a flag for each item.
"""

import time
from collections.abc import Mapping
from math import fsum

import numpy as np

from pslpy.acquisition.masking import costed_atoms, guard_of
from pslpy.acquisition.supply import Batch, Provider
from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.data.dataset import Rows
from pslpy.data.keys import find_rows, row_order
from pslpy.grounding.database import Database, Listed, number_atoms

_TRIAL = 4  # parts, to learn a provider's pace before a deadline


class Market:
    """`empty` is the database of a guarded model with nothing bought. Its targets never change."""

    def __init__(
        self,
        empty: Database,
        data: Mapping[str, Rows | Listed | None],
        providers: Mapping[str, Provider] = {},
        parts: Mapping[str, Ints] | None = None,
    ) -> None:
        model = empty.model
        self.keys, self.providers = list(model.costs), providers
        self.parts = parts or {key: _parts(empty, key) for key in self.keys}
        sizes = [len(self.parts[key]) for key in self.keys]
        self.firsts = dict(zip(self.keys, np.cumsum([0, *sizes]).tolist(), strict=False))
        self.kinds: Longs = np.repeat(np.arange(len(sizes)), sizes)  # by item: its predicate
        self.prices: Floats = np.array([model.costs[key].amount for key in self.keys])
        self.costs: Floats = self.prices[self.kinds]
        self.codes: Ints = np.concatenate([self.parts[key] for key in self.keys])
        self.full_cost = self.cost(~self.nothing())
        self.in_hand = self.nothing()  # which items' values are known, though they may be hidden
        self._rows: dict[str, list[tuple[Longs, Batch]]] = {key: [] for key in self.keys}
        self.seconds = 0.0  # spent on deliveries
        self.empty = empty
        self.empty = self.database(self.nothing())
        for key in self.keys:
            if key in providers:
                for batch in providers[key].held(model.predicates[key], empty.store):
                    self._keep(key, batch)
            else:
                rows = data[key] or empty.atoms[key].listed
                self._keep(key, Batch(self.parts[key], rows.arguments, rows.values))

    def __len__(self) -> int:
        return len(self.kinds)

    def nothing(self) -> Flags:
        return np.zeros(len(self), bool)

    def cost(self, state: Flags) -> float:
        return fsum(np.bincount(self.kinds[state], minlength=len(self.keys)) * self.prices)

    def items(self, key: str, parts: Ints) -> Longs:
        """The item of each part, or -1."""
        found = find_rows(self.parts[key][None], parts[None])
        return np.where(found < 0, -1, found + self.firsts[key])

    def fetch(self, items: Longs, until: float | None = None) -> None:
        """Have these items' values delivered, in order, as far as the time `until` allows."""
        missing, began = items[~self.in_hand[items]], time.perf_counter()
        while len(missing):
            kind = self.kinds[missing[0]]
            key, own = self.keys[kind], missing[self.kinds[missing] == kind]
            if not (count := _affordable(self.providers[key], until)):
                break
            model, store, parts = self.empty.model, self.empty.store, self.codes[own[:count]]
            self._keep(key, self.providers[key].deliver(model, key, store, parts))
            missing = missing[~self.in_hand[missing]]
        self.seconds += time.perf_counter() - began

    def database(self, state: Flags) -> Database:
        """The costed atoms come last, so that the others keep their ids."""
        empty, own = self.empty, {}
        for kind, key in enumerate(self.keys):
            parts = self.codes[state & (self.kinds == kind)]
            own[key] = self.listed(key, state)
            own[guard_of(key)] = Listed(
                parts[None], np.ones(len(parts)), np.zeros(len(parts), bool)
            )
        free = {key: atoms.listed for key, atoms in empty.atoms.items() if key not in own}
        return number_atoms(
            empty.model, empty.dataset, empty.codes, free | own, empty.recipe, empty.atoms
        )

    def listed(self, key: str, state: Flags) -> Listed:
        """The rows of one predicate that this state shows."""
        state = np.append(state, False)
        shown = [(state[items], batch) for items, batch in self._rows[key]]
        none = self.empty.atoms[key].listed
        arguments = [none.arguments, *(b.arguments.compress(rows, axis=1) for rows, b in shown)]
        joined = np.concatenate(arguments, axis=1)
        values = np.concatenate([none.values, *(batch.values[rows] for rows, batch in shown)])
        if key in self.providers:
            order = row_order(joined)
            joined, values = joined.take(order, axis=1), values[order]
        return Listed(joined, values, np.zeros(len(values), bool))

    def narrowed(self, empty: Database, items: Flags) -> "Market":
        """Some of the items, whose values are in hand, for a database with fewer targets."""
        rows = {key: self.listed(key, items) for key in self.keys}
        parts = {key: self.codes[items & (self.kinds == at)] for at, key in enumerate(self.keys)}
        return Market(empty, rows, {}, parts)

    def _keep(self, key: str, batch: Batch) -> None:
        items = self.items(key, batch.arguments[self.empty.model.costs[key].position])
        items[np.append(self.in_hand, True)[items]] = -1  # two saved batches may overlap
        self._rows[key].append((items, batch))
        delivered = self.items(key, batch.parts)
        self.in_hand[delivered[delivered >= 0]] = True


def refuse_computed(empty: Database) -> None:
    """A function is asked about the atoms that the rules need, which is settled before buying."""
    model, functions = empty.model, empty.recipe.functions
    for rule in (rule for rule in model.rules if costed_atoms(model, rule)):
        for atom in (term.atom for term in rule.terms if term.atom.predicate in functions):
            cause = "under a budget, one rule cannot hold both a computed and a bought predicate"
            raise atom.span.error(cause, "let the provider compute it, or give it as data")


def _parts(empty: Database, key: str) -> Ints:
    """The domain of the argument by which a predicate is bought."""
    model = empty.model
    name = model.predicates[key].arguments[model.costs[key].position].type or ""
    if name in model.domains:
        return np.unique(np.array([empty.codes[text] for text in model.domains[name]], np.int32))
    seen = [empty.recipe.known_domains.get(name, np.empty(0, np.int32))]
    for other, atoms in empty.atoms.items():
        columns = zip(model.predicates[other].arguments, atoms.listed.arguments, strict=True)
        seen += [np.unique(column) for argument, column in columns if argument.type == name]
    return np.unique(np.concatenate(seen))


def _affordable(provider: Provider, until: float | None) -> int:
    """How many parts to ask for: those of half the time left, at the pace so far."""
    if until is None:
        return provider.batch
    left = until - time.perf_counter()
    if left <= 0 or not provider.parts:
        return min(_TRIAL, provider.batch) if left > 0 else 0
    parts = left * provider.parts / max(provider.seconds, 1e-9)
    return int(min(provider.batch, parts if parts < 2 else parts / 2))
