"""Atoms and rules as the user knows them."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

import numpy as np

from pslpy.arrays import Ints, Texts
from pslpy.data.store import Store
from pslpy.grounding.database import Database
from pslpy.grounding.tables import Table
from pslpy.language.model import CheckedModel, Rule
from pslpy.language.source import Source
from pslpy.language.tokens import tokenize
from pslpy.spelling import constant_text

Template = list[str | int]  # text, and between it the numbers of the columns that go there


def atom_texts(database: Database, ids: Sequence[int] | np.ndarray) -> list[str]:
    """The names of listed atoms."""
    ids = np.asarray(ids, np.int32)
    tables = atom_tables(database, ids)
    columns = spelt(database.store, [table.arguments for table in tables.values()])
    texts = [
        filled(atom_template(database.model.predicates[key].name, range(len(own))), own)
        for key, own in zip(tables, columns, strict=True)
    ]
    found = np.concatenate([ids[:0], *(table.ids for table in tables.values())])
    order = np.argsort(found)
    return np.concatenate([[], *texts])[order[np.searchsorted(found[order], ids)]].tolist()


def atom_tables(database: Database, ids: np.ndarray) -> dict[str, Table]:
    """The atoms with these ids, for each predicate that has any."""
    wanted = np.zeros(len(database.known), bool)
    wanted[ids] = True
    tables = {
        key: atoms.table.take(np.flatnonzero(wanted[atoms.table.ids]))
        for key, atoms in database.atoms.items()
    }
    return {key: table for key, table in tables.items() if len(table)}


def spelt(store: Store, tables: Sequence[Ints]) -> list[Texts]:
    """Arrays of codes as constants are written in an atom, from one query."""
    if not tables:
        return []
    distinct, place = np.unique(np.concatenate([t.ravel() for t in tables]), return_inverse=True)
    texts = np.frompyfunc(constant_text, 1, 1)(store.decode(distinct))[place]
    parts = np.split(texts, np.cumsum([table.size for table in tables]))
    return [part.reshape(table.shape) for part, table in zip(parts, tables, strict=False)]


def filled(template: Template, columns: Texts) -> Texts:
    """The template's text for each row of `columns`, which has the shape (places, rows)."""
    texts = np.full(columns.shape[1], "", object)
    for fixed, pieces in groupby(template, key=lambda piece: isinstance(piece, str)):
        for piece in ["".join(map(str, pieces))] if fixed else pieces:
            texts += piece if isinstance(piece, str) else columns[piece]
    return texts


def atom_template(name: str, arguments: Iterable[str | int]) -> Template:
    return [f"{name}(", *[piece for argument in arguments for piece in (", ", argument)][1:], ")"]


def rule_template(model: CheckedModel, rule: Rule) -> Template:
    """The rule as written, without its weight and comments, and with places for its variables."""
    names = rule.variables
    if rule.implied:
        predicate = model.predicates[rule.terms[0].atom.predicate]
        arguments = [names.index(c) if c in names else f"+{c}" for c in predicate.columns]
        return [*atom_template(predicate.name, arguments), " = 1 ."]
    text = rule.span.text
    tokens = tokenize(Source("rule", text))
    if not rule.hard:
        tokens = tokens[[token.type for token in tokens].index("COLON") + 1 :]
    template: Template = []
    for token, after in pairwise(tokens):
        is_variable = token.type == "NAME" and token.value in names and after.type != "OPEN"
        template.append(names.index(token.value) if is_variable else token.value)
        template.append("" if token.end_pos == after.start_pos else " ")
    return template


def rule_text(rule: Rule) -> str:
    """The rule as written, on one line."""
    return re.sub(r"\s*\n\s*", " ", rule.span.text)
