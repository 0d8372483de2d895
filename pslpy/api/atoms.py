"""Finds the atom that a user names."""

from typing import Any

import numpy as np

from pslpy.data.store import OWN_CODE, unnest_texts
from pslpy.errors import PSLError
from pslpy.grounding.database import Database
from pslpy.grounding.names import atom_texts
from pslpy.language.parser import parse_ground_atom
from pslpy.spelling import atom_text


def find_atom(database: Database, text: Any) -> int:
    """The id of a target or an observation."""
    if not isinstance(text, str):
        raise PSLError(f"an atom must be text such as 'Trusts(ann, bob)', not {text!r}")
    key, constants = parse_ground_atom(text, database.model.predicates)
    table, name = database.atoms[key].table, database.model.predicates[key].name
    # Not `encode`, which would enter a misspelt constant into the store for good.
    cells, parameters = unnest_texts(constants)
    known = database.store.fetch(
        f"SELECT text, coalesce({OWN_CODE.format('text')}, code) AS found"
        f" FROM (SELECT {cells} AS text) LEFT JOIN constants USING (text) WHERE found IS NOT NULL",
        parameters=parameters,
    )
    codes = dict(zip(known["text"], known["found"], strict=True))
    if all(constant in codes for constant in constants):
        wanted = np.array([codes[constant] for constant in constants], np.int32)
        if len(rows := np.flatnonzero((table.arguments == wanted[:, None]).all(axis=0))):
            return int(table.ids[rows[0]])
    raise PSLError(
        f"{atom_text(name, constants)} is neither a target nor observed",
        fix=f"did you mean {_nearest(database, key, constants)}?"
        if len(table)
        else f"{name} has no atoms in these data",
    )


def _nearest(database: Database, key: str, constants: tuple[str, ...]) -> str:
    table = database.atoms[key].table
    likeness = np.zeros(len(table))
    for column, constant in zip(table.arguments, constants, strict=True):
        distinct, place = np.unique(column, return_inverse=True)
        likeness += database.store.fetch(
            "SELECT jaro_winkler_similarity(lower(coalesce(text, code::VARCHAR)), lower(?)) AS near"
            " FROM given LEFT JOIN constants USING (code) ORDER BY code",
            {"given": {"code": distinct}},
            [constant[:200]],
        )["near"][place]
    return atom_texts(database, [table.ids[likeness.argmax()]])[0]
