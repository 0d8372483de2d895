"""Decides which atoms are to be inferred: those listed, else found by `where`, else all."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter
from math import prod

import numpy as np

from pslpy.arrays import Ints
from pslpy.data.dataset import Dataset, Listing
from pslpy.data.functions import Function
from pslpy.data.keys import distinct_rows, find_rows, group_rows
from pslpy.grounding.computed import Computer, bound_for
from pslpy.grounding.conditions import alternatives, satisfying
from pslpy.grounding.database import Atoms, Database, Listed, Recipe, number_atoms
from pslpy.grounding.limits import Allowance
from pslpy.grounding.listing import given_atoms, is_whole, merged, sharing
from pslpy.grounding.sql import Join
from pslpy.grounding.tables import Relation, numbered
from pslpy.language.model import (
    And,
    Atom,
    CheckedModel,
    Comparison,
    Constant,
    Predicate,
    leaves,
    where_needs,
)

SETTLED = 1 - 1e-6  # a `one` group whose known values add up to this has nothing left to share
_BYTES_AN_ATOM = 100  # at the peak of listing and sorting them


def build_database(
    model: CheckedModel,
    dataset: Dataset,
    *,
    learning: bool = False,
    known_domains: Mapping[str, Ints] = {},
    functions: Mapping[str, Function] = {},
) -> Database:
    """Resolve and number the atoms. `known_domains` adds to the constants seen for a type."""
    texts = sorted(set(_constants(model)))
    codes = dict(zip(texts, dataset.store.encode(texts).tolist(), strict=True))
    given = {key: given_atoms(p, dataset) for key, p in model.predicates.items()}
    return _resolved(Recipe(model, learning, known_domains, functions), dataset, codes, given, {})


def rebuild_database(old: Database, dataset: Dataset) -> Database:
    """The same model on other data from the same store, sharing what has not changed."""
    recipe, predicates = old.recipe, old.model.predicates
    listed = {key: atoms.listed for key, atoms in old.atoms.items()}
    changed = {key for key in predicates if dataset.listings[key] is not old.dataset.listings[key]}
    listed |= {key: given_atoms(predicates[key], dataset) for key in changed}
    if all(_only_rescaled(old, dataset, key) for key in changed):
        return number_atoms(old.model, dataset, old.codes, listed, recipe, old.atoms)
    for key, predicate in predicates.items():
        derived = key in recipe.functions or _needs_resolving(predicate, dataset.listings[key])
        if derived and key not in changed:
            listed[key] = given_atoms(predicate, dataset)
    return _resolved(recipe, dataset, old.codes, listed, old.atoms)


def _only_rescaled(old: Database, dataset: Dataset, key: str) -> bool:
    """Whether only values of a closed predicate differ, in a way that no condition can tell."""
    before, after = old.dataset.listings[key], dataset.listings[key]
    return (
        not old.atoms[key].open
        and (before.targets, before.truth) == (after.targets, after.truth)
        and before.observations is not None
        and after.observations is not None
        and before.observations.arguments is after.observations.arguments
        and np.array_equal(before.observations.values > 0, after.observations.values > 0)
    )


def _resolved(
    recipe: Recipe,
    dataset: Dataset,
    codes: Mapping[str, int],
    given: Mapping[str, Listed],
    earlier: Mapping[str, Atoms],
) -> Database:
    model = bound_for(recipe.model, dataset, recipe.functions)
    extra = recipe.known_domains
    # What one `where` finds can extend a domain that another has already ranged over.
    while True:
        resolver = _Resolver(model, dataset, codes, dict(given), recipe, extra, earlier)
        for key in _resolution_order(model):
            if _needs_resolving(model.predicates[key], dataset.listings[key]):
                resolver.resolve(model.predicates[key])
        if not (grown := resolver.grown_domains()):
            return resolver.finish()
        extra = {**extra, **grown}


def _needs_resolving(predicate: Predicate, listing: Listing) -> bool:
    return predicate.inferred and (listing.targets is None or predicate.one is not None)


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
    reading = TopologicalSorter(where_needs(model.predicates)).static_order()
    return list(dict.fromkeys([*reading, *model.predicates]))


class _Resolver:
    def __init__(
        self,
        model: CheckedModel,
        dataset: Dataset,
        codes: Mapping[str, int],
        listed: dict[str, Listed],
        recipe: Recipe,
        extra: Mapping[str, Ints],
        earlier: Mapping[str, Atoms],
    ) -> None:
        self.model, self.dataset, self.codes, self.listed = model, dataset, codes, listed
        self.recipe, self.extra, self.earlier = recipe, extra, earlier
        self.computer = Computer(recipe.functions)
        self.seen: dict[str, Ints] = {}  # the undeclared domains, as they were when first needed
        self.users: dict[str, Predicate] = {}  # and what needed them
        self.extended: set[str] = set()  # the types of the arguments that a `where` found

    def database(self) -> Database:
        recipe = replace(self.recipe, known_domains=self.extra)
        return number_atoms(self.model, self.dataset, self.codes, self.listed, recipe, self.earlier)

    def grown_domains(self) -> dict[str, Ints]:
        now = {name: self._constants_of(name) for name in self.extended & self.seen.keys()}
        return {name: now[name] for name in now if len(now[name]) > len(self.seen[name])}

    def finish(self) -> Database:
        for name in (name for name, domain in self.seen.items() if not len(domain)):
            predicate = self.users[name]
            assert predicate.span is not None
            raise predicate.span.error(
                f"no constant of type {name} is known, so {predicate.name} has no atoms to infer",
                f"add `domain {name} = {{...}}`, declare an observed predicate that has a {name}"
                f" argument, or list the atoms as {predicate.name}.targets",
            )
        if self.recipe.functions:
            database = self.database()
            for rule in (rule for rule in self.model.rules if rule.repeats is None):
                self.computer.add_rule(database, rule)
            self.listed |= self.computer.listed(database)
        for key, atoms in self.earlier.items():
            self.listed[key] = sharing(atoms.listed, self.listed[key])
        return replace(self.database(), recipe=self.recipe)

    def resolve(self, predicate: Predicate) -> None:
        listing, listed = self.dataset.listings[predicate.key], self.listed[predicate.key]
        if predicate.one is None:
            candidates = self._found(predicate) if predicate.where else self._all(predicate)
            target = np.ones(candidates.shape[1], bool)
        else:
            candidates, target = self._group_members(predicate, predicate.one, listing)
        added = Listed(candidates, np.broadcast_to(0.0, len(target)), target)
        self.listed[predicate.key] = merged(listed, added, self.dataset.store.room)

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
            short = not is_whole(predicate, listing.targets)
            wanted = listing.targets.arguments if short else settled[:, :0]
        else:
            wanted = found_groups if predicate.where else self._all(predicate, without=one)
        wanted = distinct_rows(np.concatenate([wanted, settled], axis=1))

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
        pieces = []
        for conjunction in alternatives(predicate.where):
            atoms = [a for a in conjunction if isinstance(a, Atom)]
            bound = {name for a in atoms if not self.computer.computes(a) for name in a.variables}
            ranges = tuple(
                Relation(numbered(self._domain(predicate, at)[None]), (name,))
                for at, name in enumerate(names)
                if name not in bound
            )
            database = self.database()
            if any(map(self.computer.computes, conjunction)):
                self.computer.add_conjunction(database, conjunction, ranges)
                self.listed |= self.computer.listed(database)
                database = self.database()
            base = Join(ranges, variables=tuple(names))
            pieces.append(satisfying(database, And(conjunction), base, predicate.span))
            self.extended |= {
                a.type for a in predicate.arguments if a.type is not None and a.name in bound
            }
        found = np.concatenate(pieces, axis=1)
        for at, argument in enumerate(predicate.arguments):
            if argument.type in self.model.domains:
                found = found.compress(np.isin(found[at], self._domain(predicate, at)), axis=1)
        return distinct_rows(found)

    def _all(self, predicate: Predicate, without: int | None = None) -> Ints:
        domains = [self._domain(predicate, at) for at in range(predicate.arity) if at != without]
        size = prod(map(len, domains))
        self._check_size(predicate, size)
        atoms, run = np.empty((len(domains), size), np.int32), size
        for column, domain in zip(atoms, domains if size else (), strict=False):
            run //= len(domain)
            column.reshape(-1, len(domain), run)[:] = domain[:, None]
        return atoms

    def _check_size(self, predicate: Predicate, atoms: int) -> None:
        assert predicate.span is not None
        if atoms >= 2**31:
            raise predicate.span.error(
                f"{predicate.name} would have {atoms:,} atoms, more than the limit of 2**31",
                f"add a `where` clause, or list them as {predicate.name}.targets",
            )
        Allowance(self.dataset.store.resources).spend(predicate.span, atoms * _BYTES_AN_ATOM)

    def _domain(self, predicate: Predicate, position: int) -> Ints:
        name = predicate.arguments[position].type or ""
        if name in self.model.domains:
            return np.unique(np.array([self.codes[t] for t in self.model.domains[name]], np.int32))
        if name not in self.seen:
            self.seen[name], self.users[name] = self._constants_of(name), predicate
        return self.seen[name]

    def _constants_of(self, name: str) -> Ints:
        seen = [self.extra.get(name, np.empty(0, np.int32))]
        for key, other in self.model.predicates.items():
            listing = self.dataset.listings[key]
            types = [argument.type for argument in other.arguments]
            tables = [] if key in self.recipe.functions else [(types, self.listed[key].arguments)]
            if listing.targets is not None and not is_whole(other, listing.targets):
                kept = [kind for at, kind in enumerate(types) if at != other.one]
                tables.append((kept, listing.targets.arguments))
            if listing.truth is not None and self.recipe.learning:
                tables.append((types, listing.truth.arguments))
            for kinds, columns in tables:
                seen += [
                    np.unique(c) for kind, c in zip(kinds, columns, strict=True) if kind == name
                ]
        return np.unique(np.concatenate(seen))
