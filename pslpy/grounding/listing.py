"""One predicate's observations and targets, as one sorted list."""

import numpy as np

from pslpy.arrays import compact
from pslpy.data.dataset import Dataset, Rows
from pslpy.data.keys import first_rows
from pslpy.grounding.database import Listed
from pslpy.language.model import Predicate
from pslpy.room import Room


def given_atoms(predicate: Predicate, dataset: Dataset) -> Listed:
    """The atoms that the data list. A target that has since been observed is an observation."""
    listing = dataset.listings[predicate.key]
    observed = _listed(predicate, listing.observations, target=False)
    if listing.targets is None or not is_whole(predicate, listing.targets):
        return observed
    targets = _listed(predicate, listing.targets, target=True)
    if not len(observed.values):
        return targets
    return merged(observed, targets, dataset.store.room)


def sharing(old: Listed, new: Listed) -> Listed:
    """`new`, made of the arrays of `old` where they are equal."""
    if new is old or not np.array_equal(old.arguments, new.arguments):
        return new
    same = np.array_equal(old.values, new.values) and np.array_equal(old.target, new.target)
    return old if same else new._replace(arguments=old.arguments)


def is_whole(predicate: Predicate, rows: Rows) -> bool:
    """Whether a target list has every column, not only those that name a `one` group."""
    return len(rows.arguments) == predicate.arity


def merged(first: Listed, second: Listed, room: Room) -> Listed:
    """Both as one sorted list. Of an atom that is in both, `first` has the say."""
    if not len(second.values):
        return first
    arguments = np.concatenate([first.arguments, second.arguments], axis=1)
    order = first_rows(arguments)
    arguments = room.shelve(arguments.take(order, axis=1))
    values = room.shelve(compact(np.concatenate([first.values, second.values]).take(order)))
    return Listed(arguments, values, np.concatenate([first.target, second.target]).take(order))


def _listed(predicate: Predicate, rows: Rows | None, *, target: bool) -> Listed:
    if rows is None:
        return Listed(np.empty((predicate.arity, 0), np.int32), np.empty(0), np.empty(0, bool))
    return Listed(rows.arguments, rows.values, np.full(len(rows), target))
