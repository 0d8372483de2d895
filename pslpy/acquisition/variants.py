"""Versions of the training data: folds of it, and two copies that have bought different things."""

from dataclasses import replace

import numpy as np

from pslpy.acquisition.layout import Layout
from pslpy.acquisition.market import Market
from pslpy.arrays import Flags, Longs
from pslpy.data.dataset import Listing
from pslpy.data.keys import find_rows, row_order
from pslpy.grounding.database import Database, Listed, number_atoms
from pslpy.inference.search.forms import connect
from pslpy.language.model import Atom, Rule, Variable

_Column = tuple[str, int]
_MARK = "\u2032"  # begins the constants of the second copy, which keeps their order


def split(layout: Layout, count: int, random: np.random.Generator) -> tuple[Longs, Longs]:
    """The fold of each item and of each group. A lot stays whole, and so does a tree."""
    items = len(layout.market)
    structured = any(p.structure for p in layout.market.empty.model.predicates.values())
    lots = layout.inputs[:items] if structured else layout.lots
    folds = (random.permutation(lots.max() + 1) % count)[lots]
    nearest = layout.nearest(np.arange(items))
    return folds, np.where(nearest < 0, -1, folds[nearest.clip(0)])


def with_targets(market: Market, variables: Flags, items: Flags) -> Market:
    """Only these targets and items are left. Groundings that need the others are dropped."""
    empty, listed = market.empty, {}
    for key, atoms in empty.atoms.items():
        kept = ~atoms.listed.target
        kept[atoms.listed.target] = variables[atoms.variables]
        own = (array.compress(kept, axis=-1) for array in atoms.listed)
        listed[key] = Listed(*own) if atoms.variables else atoms.listed
    dataset = replace(empty.dataset, skip_unlisted=True)
    database = number_atoms(empty.model, dataset, empty.codes, listed, empty.recipe)
    return market.narrowed(_with_listed_truth(database), items)


def in_mixed_states(market: Market, lots: Longs, random: np.random.Generator) -> Database:
    """The data twice, so that each item is seen once bought and once not.

    A third of the lots buy everything or nothing. A model whose copies would not stay apart gets
    one copy, with each item bought or not.
    """
    shares = random.uniform(-0.25, 1.25, lots.max(initial=0) + 1)
    state = random.random(len(lots)) < shares[lots]
    first = market.database(state)
    if not (copied := _copied_columns(first)):
        return first
    second, listed, store = market.database(~state), {}, first.store
    truths = {key: own.truth for key, own in first.dataset.listings.items() if own.truth}
    tables = {key: [atoms.listed.arguments] for key, atoms in second.atoms.items()}
    for key, truth in truths.items():
        tables[key].append(truth.arguments)
    codes = np.unique(np.concatenate([np.unique(t[at]) for key, at in copied for t in tables[key]]))
    marked = store.encode([_MARK + text for text in store.decode(codes)])

    def both(key: str, one: tuple[np.ndarray, ...], other: tuple[np.ndarray, ...]) -> list:
        places = [at for name, at in copied if name == key]
        if not places:
            return list(one)
        arguments = other[0].copy()
        arguments[places] = marked[np.searchsorted(codes, arguments[places])]
        pairs = zip(one, (arguments, *other[1:]), strict=True)
        joined = [np.concatenate(pair, axis=-1) for pair in pairs]
        order = row_order(joined[0])
        return [array.take(order, axis=-1) for array in joined]

    for key, atoms in first.atoms.items():
        listed[key] = Listed(*both(key, atoms.listed, second.atoms[key].listed))
    listings = dict(first.dataset.listings)
    for key, truth in truths.items():
        arguments, values = both(key, *[(truth.arguments, truth.values)] * 2)
        truth = replace(truth, arguments=arguments, values=values, place=_place)
        listings[key] = replace(listings[key], truth=truth)
    dataset = replace(first.dataset, listings=listings)
    return number_atoms(first.model, dataset, first.codes, listed, first.recipe)


def _with_listed_truth(database: Database) -> Database:
    """Without the truth of atoms that are gone, of which scoring would warn."""
    listings: dict[str, Listing] = dict(database.dataset.listings)
    for key, listing in listings.items():
        if truth := listing.truth:
            kept = find_rows(database.atoms[key].listed.arguments, truth.arguments) >= 0
            arguments, values = truth.arguments.compress(kept, axis=1), truth.values[kept]
            truth = replace(truth, arguments=arguments, values=values, place=_place)
            listings[key] = replace(listing, truth=truth)
    return replace(database, dataset=replace(database.dataset, listings=listings))


def _place(row: int) -> str:
    return "the training data"


def _copied_columns(database: Database) -> list[_Column]:
    """The arguments that name examples. Those with weights, labels or constants are shared."""
    model = database.model
    columns = [(key, at) for key, p in model.predicates.items() for at in range(p.arity)]
    number = {column: at for at, column in enumerate(columns)}
    alike: dict[object, list[int]] = {"shared": []}
    for key, at in columns:
        argument = model.predicates[key].arguments[at]
        alike.setdefault(("type", argument.type or (key, at)), []).append(number[key, at])
        label = argument.one and not model.predicates[key].structure
        if label or argument.type in model.domains:
            alike["shared"].append(number[key, at])
    for index, rule in enumerate(model.rules):
        for atom in rule.atoms:
            for at, written in enumerate(atom.arguments):
                name: object = "shared"
                if isinstance(written, Variable) and written.name not in rule.per:
                    name = index, written.name
                alike.setdefault(name, []).append(number[atom.predicate, at])
    edges = [(own[0], other) for own in alike.values() for other in own]
    classes = connect(len(columns), *np.array(edges).T)
    copied = [c for c in columns if classes[number[c]] not in classes[alike["shared"]]]
    needed = [(key, cost.position) for key, cost in model.costs.items()]
    inferred = {key for key, atoms in database.atoms.items() if atoms.variables}
    possible = set(needed) <= set(copied) and inferred <= {key for key, _ in copied}
    return copied if possible and all(_keeps_apart(rule, copied) for rule in model.rules) else []


def _keeps_apart(rule: Rule, copied: list[_Column]) -> bool:
    """Whether binding atoms lead from each example's name in a grounding to all the others."""

    def names(atom: Atom) -> set[str]:
        own = enumerate(atom.arguments)
        return {
            a.name for at, a in own if (atom.predicate, at) in copied and isinstance(a, Variable)
        }

    everything = set().union(*map(names, rule.atoms))
    summed = {name for term in rule.terms for name in term.atom.summed}
    reached = set(sorted(everything - summed)[:1])
    for _ in rule.terms:
        reached = reached.union(
            *(names(t.atom) for t in rule.terms if t.binds and names(t.atom) & reached)
        )
    compared = [guard for guard in rule.guards if everything & set(guard.variables)]
    return reached == everything and all(len(guard.variables) == 2 for guard in compared)
