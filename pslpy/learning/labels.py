"""The truth to learn from, and what to say when there is none."""

import numpy as np

from pslpy.arrays import Floats
from pslpy.data.keys import find_rows
from pslpy.errors import PSLError
from pslpy.grounding.database import Database
from pslpy.grounding.truth import variable_truth
from pslpy.spelling import atom_text, some

_EXAMPLES = 3


def checked_truth(database: Database, data: str = "data") -> Floats:
    """The truth of each variable, and NaN where it has none. Some target must have a row."""
    inferred = [key for key, atoms in database.atoms.items() if atoms.variables]
    if not inferred:
        raise PSLError(
            f"the {data} have no targets, so there is nothing to learn from",
            fix="declare a `target` or list its atoms, and give their truth without observing them",
        )
    predicates, listings = database.model.predicates, database.dataset.listings
    given = {key: rows for key, part in listings.items() if (rows := part.truth) and len(rows)}
    if not given:
        key = min(inferred, key=lambda key: predicates[key].role == "latent")
        raise PSLError(
            f"the {data} have no truth for the targets, such as"
            f" {_examples(database, key, database.atoms[key].targets)}",
            fix=f"give their true values as the table {predicates[key].name}.truth",
        )
    # Without this, a list of true atoms that matches nothing would make every target false.
    faults = [
        key
        for key, rows in given.items()
        if (find_rows(database.atoms[key].targets, rows.arguments) < 0).all()
    ]
    if len(faults) < len(given):
        faults = [key for key in faults if key in inferred]
    strays = {key: database.atoms[key].targets for key in faults}
    for key in (key for key in inferred if key in given and _stands_apart(database, key)):
        own = database.atoms[key].targets
        strays[key] = own.compress(find_rows(given[key].arguments, own) < 0, axis=1)
    for key, targets in sorted(strays.items()):
        raise PSLError(
            f"no truth row of {predicates[key].name} matches a target\n"
            f"  truth:   {_examples(database, key, given[key].arguments)}\n"
            f"  targets: {_examples(database, key, targets) or 'none'}",
            place=given[key].place(0),
            fix="check the spelling and the order of the columns; an observed atom is no target",
        )
    return variable_truth(database)


def _stands_apart(database: Database, key: str) -> bool:
    """Truth adds to domains, so rows of unknown constants make targets that have no evidence."""
    model, listings = database.model, database.dataset.listings
    truth = listings[key].truth
    assert truth is not None
    for argument, column in zip(model.predicates[key].arguments, truth.arguments, strict=True):
        observed = [
            rows.arguments[at]
            for other, predicate in model.predicates.items()
            if other != key and (rows := listings[other].observations)
            for at, its in enumerate(predicate.arguments)
            if argument.type and its.type == argument.type
        ]
        if observed and not any(np.isin(column, seen).any() for seen in observed):
            return listings[key].targets is None
    return False


def _examples(database: Database, key: str, arguments: np.ndarray) -> str:
    name, shown = database.model.predicates[key].name, arguments[:, :_EXAMPLES]
    atoms = database.store.decode(np.ascontiguousarray(shown)).T
    return some([atom_text(name, constants) for constants in atoms], arguments.shape[1])
