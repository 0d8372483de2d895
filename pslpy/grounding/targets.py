"""Decides which atoms are to be inferred: those listed, else found by `where`, else all."""

from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from math import prod

import numpy as np

from pslpy.arrays import Ints
from pslpy.data.dataset import Dataset, Listing, Rows
from pslpy.data.keys import find_rows, group_rows, row_keys
from pslpy.grounding.conditions import alternatives, satisfying
from pslpy.grounding.database import Database, Listed, number_atoms
from pslpy.grounding.limits import Allowance
from pslpy.grounding.sql import Join
from pslpy.grounding.tables import numbered
from pslpy.language.model import Atom, CheckedModel, Comparison, Constant, Predicate, leaves

SETTLED = 1 - 1e-6  # a `one` group whose known values add up to this has nothing left to share
_BYTES_AN_ATOM = 200


def build_database(
    model: CheckedModel,
    dataset: Dataset,
    *,
    learning: bool = False,
    known_domains: Mapping[str, Ints] = {},
) -> Database:
    """Resolve and number the atoms. `known_domains` adds to the constants seen for a type."""
    texts = sorted(set(_constants(model)))
    codes = dict(zip(texts, dataset.store.encode(texts).tolist(), strict=True))
    resolver = _Resolver(model, dataset, codes, learning, known_domains)
    for key in _resolution_order(model):
        resolver.resolve(model.predicates[key])
    return resolver.database()


def _constants(model: CheckedModel) -> Iterator[str]:
    parts: list[Atom | Comparison] = []
    for rule in model.rules:
        parts += [term.atom for term in rule.terms] + list(rule.guards)
        parts += [leaf for _, condition in rule.filters for leaf in leaves(condition)]
    parts += [leaf for p in model.predicates.values() if p.where for leaf in leaves(p.where)]
    for part in parts:
        arguments = part.arguments if isinstance(part, Atom) else (part.left, part.right)
        yield from (argument.text for argument in arguments if isinstance(argument, Constant))
    for domain in model.domains.values():
        yield from domain


def _resolution_order(model: CheckedModel) -> list[str]:
    """What a `where` reads comes before it; what it finds can extend the domains of the rest."""
    reads = {
        key: [leaf.predicate for leaf in leaves(predicate.where) if isinstance(leaf, Atom)]
        for key, predicate in model.predicates.items()
        if predicate.where
    }
    ordered = dict.fromkeys([*TopologicalSorter(reads).static_order(), *model.predicates])
    return [key for key in ordered if model.predicates[key].inferred]


class _Resolver:
    def __init__(
        self,
        model: CheckedModel,
        dataset: Dataset,
        codes: Mapping[str, int],
        learning: bool,
        known_domains: Mapping[str, Ints],
    ) -> None:
        self.model, self.dataset, self.codes = model, dataset, codes
        self.learning, self.known_domains = learning, known_domains
        self.listed = {}
        for key, predicate in model.predicates.items():
            listing = dataset.listings[key]
            whole = listing.targets is not None and _is_whole(predicate, listing.targets)
            self.listed[key] = _merge(
                _listed(predicate, listing.observations, target=False),
                _listed(predicate, listing.targets if whole else None, target=True),
            )

    def database(self) -> Database:
        return number_atoms(self.model, self.dataset, self.codes, self.listed)

    def resolve(self, predicate: Predicate) -> None:
        listing, listed = self.dataset.listings[predicate.key], self.listed[predicate.key]
        if listing.targets is not None and predicate.one is None:
            return
        if predicate.one is None:
            candidates = self._found(predicate) if predicate.where else self._all(predicate)
            target = np.ones(candidates.shape[1], bool)
        else:
            candidates, target = self._group_members(predicate, predicate.one, listing)
        new = find_rows(listed.arguments, candidates) < 0
        added = Listed(candidates.compress(new, axis=1), np.zeros(new.sum()), target[new])
        self.listed[predicate.key] = _merge(listed, added)

    def _group_members(
        self, predicate: Predicate, one: int, listing: Listing
    ) -> tuple[Ints, np.ndarray]:
        """The atoms that `one` groups still need, and which are targets. The others are 0."""
        listed = self.listed[predicate.key]
        groups, group = group_rows(np.delete(listed.arguments, one, axis=0))
        sums = np.bincount(group, listed.values * ~listed.target, groups.shape[1])
        has_targets = np.bincount(group, listed.target, groups.shape[1]) > 0
        settled = groups.compress((sums >= SETTLED) & ~has_targets, axis=1)

        found = self._found(predicate) if predicate.where else listed.arguments[:, :0]
        found_groups = np.delete(found, one, axis=0)
        if listing.targets is not None:
            short = not _is_whole(predicate, listing.targets)
            wanted = listing.targets.arguments if short else settled[:, :0]
        else:
            wanted = found_groups if predicate.where else self._all(predicate, without=one)
        wanted = group_rows(np.concatenate([wanted, settled], axis=1))[0]

        place = find_rows(wanted, found_groups)
        bare = wanted.compress(~np.isin(np.arange(wanted.shape[1]), place), axis=1)
        members = [found.compress(place >= 0, axis=1)]
        if bare.shape[1]:
            choices = self._domain(predicate, one)
            self._check_size(predicate, bare.shape[1] * len(choices))
            repeated = np.repeat(bare, len(choices), axis=1)
            members.append(np.insert(repeated, one, np.tile(choices, bare.shape[1]), axis=0))
        candidates = np.concatenate(members, axis=1)
        return candidates, find_rows(settled, np.delete(candidates, one, axis=0)) < 0

    def _found(self, predicate: Predicate) -> Ints:
        assert predicate.where is not None and predicate.span is not None
        names = [a.name or f"argument {at}" for at, a in enumerate(predicate.arguments)]
        bound = [
            {name for part in conjunction if isinstance(part, Atom) for name in part.variables}
            for conjunction in alternatives(predicate.where)
        ]
        domains = {
            name: numbered(self._domain(predicate, at)[None])
            for at, name in enumerate(names)
            if name not in set.intersection(*bound)
        }
        base = Join((), variables=tuple(names))
        found = satisfying(self.database(), predicate.where, base, predicate.span, domains)
        for at, argument in enumerate(predicate.arguments):
            if argument.type in self.model.domains:
                found = found.compress(np.isin(found[at], self._domain(predicate, at)), axis=1)
        return group_rows(found)[0]

    def _all(self, predicate: Predicate, without: int | None = None) -> Ints:
        domains = [self._domain(predicate, at) for at in range(predicate.arity) if at != without]
        size = prod(map(len, domains))
        self._check_size(predicate, size)
        return np.array(np.meshgrid(*domains, indexing="ij"), np.int32).reshape(len(domains), size)

    def _check_size(self, predicate: Predicate, atoms: int) -> None:
        assert predicate.span is not None
        if atoms >= 2**31:
            raise predicate.span.error(
                f"{predicate.name} would have {atoms:,} atoms, more than the limit of 2**31",
                f"add a `where` clause, or list them as {predicate.name}.targets",
            )
        Allowance().spend(predicate.span, atoms * _BYTES_AN_ATOM)

    def _domain(self, predicate: Predicate, position: int) -> Ints:
        name = predicate.arguments[position].type or ""
        if name in self.model.domains:
            return np.unique(np.array([self.codes[t] for t in self.model.domains[name]], np.int32))
        seen = [self.known_domains.get(name, np.empty(0, np.int32))]
        for key, other in self.model.predicates.items():
            listing = self.dataset.listings[key]
            types = [argument.type for argument in other.arguments]
            tables = [(types, self.listed[key].arguments)]
            if listing.targets is not None and not _is_whole(other, listing.targets):
                kept = [kind for at, kind in enumerate(types) if at != other.one]
                tables.append((kept, listing.targets.arguments))
            if listing.truth is not None and self.learning:
                tables.append((types, listing.truth.arguments))
            for kinds, columns in tables:
                seen += [c for kind, c in zip(kinds, columns, strict=True) if kind == name]
        domain = np.unique(np.concatenate(seen))
        if not len(domain):
            assert predicate.span is not None
            raise predicate.span.error(
                f"no constant of type {name} is known, so {predicate.name} has no atoms to infer",
                f"add `domain {name} = {{...}}`, declare an observed predicate that has a {name}"
                f" argument, or list the atoms as {predicate.name}.targets",
            )
        return domain


def _is_whole(predicate: Predicate, rows: Rows) -> bool:
    """Whether a target list has every column, not only those that name a `one` group."""
    return len(rows.arguments) == predicate.arity


def _listed(predicate: Predicate, rows: Rows | None, *, target: bool) -> Listed:
    if rows is None:
        return Listed(np.empty((predicate.arity, 0), np.int32), np.empty(0), np.empty(0, bool))
    return Listed(rows.arguments, rows.values, np.full(len(rows), target))


def _merge(first: Listed, second: Listed) -> Listed:
    """Both as one sorted list. `first` is sorted, and they share no atom."""
    if not len(second.values):
        return first
    joined: list = [np.concatenate([first[at], second[at]], axis=-1) for at in range(3)]
    order = np.argsort(row_keys(joined[0])[0], kind="stable")
    return Listed(*(part.take(order, axis=-1) for part in joined))
