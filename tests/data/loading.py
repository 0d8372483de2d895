"""Loading data as the API does, and looking at the outcome as plain Python values."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import pytest

from pslpy import PSLError
from pslpy.data import plain
from pslpy.data.inputs import find_inputs
from pslpy.data.load import load
from pslpy.data.store import Store
from pslpy.language.check import read_model
from pslpy.language.source import Source

KNOWS = "observed Knows(Person, Person)"
SMOKES = "observed Smokes(Person)"


def model_of(text, given=None):
    # A model needs a rule, and these need no data.
    filler = "1: !P(A)" if given and given["P"].arity == 1 else "1: !P(A, B)"
    filler = filler if given else "latent Spare(Thing)\n1: !Spare(X)"
    return read_model([Source("model.psl", f"{text}\n{filler}")], given)


def dataset(source, text=KNOWS, store=None, **options):
    model = model_of(text)
    return load(find_inputs(source, model), model, store or Store(), **options)


@contextmanager
def only_sql():
    """Meanwhile, small tables are read as large ones are."""
    with mock.patch.object(plain, "_FEW_ROWS", 0):
        yield


def as_dict(store, rows):
    atoms = map(tuple, store.decode(rows.arguments).T.tolist())
    return dict(zip(atoms, rows.values.tolist(), strict=True))


def atoms(source, text=KNOWS, partition="observations"):
    """One table of the first predicate that has it, which must be the same through SQL."""

    def table():
        loaded = dataset(source, text)
        tables = (getattr(listing, partition) for listing in loaded.listings.values())
        rows = next(rows for rows in tables if rows is not None)
        return as_dict(loaded.store, rows), rows.arguments.tolist(), rows.valued

    direct = table()
    if not isinstance(source, dict) or not any(map(is_used_up, source.values())):
        with only_sql():
            assert table() == direct
    return direct[0]


def is_used_up(table):
    return isinstance(table, Iterator) or hasattr(table, "read_all")


def refusal(source, text=KNOWS, **options):
    with pytest.raises(PSLError) as caught:
        dataset(source, text, **options)
    return str(caught.value)
