"""Carries `per` weights and domains between a program's codes and a model's tables of text."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from pslpy.arrays import Floats, Ints, Longs, Texts
from pslpy.data.keys import find_rows
from pslpy.data.store import Store
from pslpy.language.model import Rule, Variable
from pslpy.learning.tables import Tables, rule_name

if TYPE_CHECKING:
    from pslpy.grounding.database import Database
    from pslpy.grounding.program import GroundProgram

_DOMAIN = "domain."


def table_of(rule: Rule, tables: Tables, name: str = "weights") -> tuple[Texts, Floats] | None:
    """A `per` rule's keys, of shape (variables, weights), and their weights, if it has any."""
    owner = rule_name(rule) if rule.per and tables else ""
    keys, weights = tables.get(f"{owner}.keys"), tables.get(f"{owner}.{name}")
    if weights is None:
        return None
    if (
        keys is None
        or (keys.dtype, weights.dtype) != (object, float)
        or keys.shape != (len(rule.per), *weights.shape)
        or keys.ndim != 2
    ):
        raise rule.span.error("this rule's table of weights is damaged", "learn the model again")
    return keys, weights


def find_slots(program: "GroundProgram", rule: int, keys: Texts) -> Longs:
    """Which of the rule's weights each of `keys` stands for, or -1."""
    return find_rows(program.keys[rule], encoded(program.database.store, keys))


def rule_weights(program: "GroundProgram", tables: Tables, name: str = "weights") -> list[Floats]:
    """The weights of each rule: those in its table, and the written one for any other key."""
    weights = program.written_weights()
    for at in program.keys:
        if table := table_of(program.rules[at], tables, name):
            slots = find_slots(program, at, table[0])
            weights[at][slots[slots >= 0]] = table[1][slots >= 0]
    return weights


def weight_tables(
    program: "GroundProgram", weights: list[Floats], earlier: Tables, name: str = "weights"
) -> Tables:
    """The tables of the `per` rules, with the earlier entries that this program does not use."""
    tables: dict[str, np.ndarray] = {}
    for at, codes in program.keys.items():
        rule, keys, own = program.rules[at], program.database.store.decode(codes), weights[at]
        if rule.fixed or not len(own):
            continue
        if table := table_of(rule, earlier):
            unused = find_slots(program, at, table[0]) < 0
            keys = np.concatenate([keys, table[0][:, unused]], axis=1)
            before = table_of(rule, earlier, name)
            own = np.concatenate([own, before[1][unused] if before else np.zeros(unused.sum())])
        tables |= {f"{rule_name(rule)}.keys": keys, f"{rule_name(rule)}.{name}": own}
    return tables


def known_domains(store: Store, tables: Tables) -> dict[str, Ints]:
    return {
        name.removeprefix(_DOMAIN): encoded(store, constants.astype(object)).ravel()
        for name, constants in tables.items()
        if name.startswith(_DOMAIN) and constants.dtype == object
    }


def domain_tables(database: "Database", earlier: Tables) -> Tables:
    """The constants of the types that a learned model must know when the data leave them out."""
    model, known = database.model, known_domains(database.store, earlier)
    tables = {}
    for name in set(_kept_types(database)) - {None, *model.domains}:
        seen = [
            column
            for key, predicate in model.predicates.items()
            for argument, column in zip(
                predicate.arguments, database.atoms[key].listed.arguments, strict=True
            )
            if argument.type == name
        ]
        codes = np.unique(np.concatenate([*seen, known.get(str(name), seen[0][:0])]))
        tables[f"{_DOMAIN}{name}"] = database.store.decode(codes)
    return tables


def _kept_types(database: "Database") -> Iterable[str | None]:
    model = database.model
    for rule in model.rules:
        for atom in (term.atom for term in rule.terms if rule.per):
            declared = model.predicates[atom.predicate].arguments
            for argument, written in zip(declared, atom.arguments, strict=True):
                if isinstance(written, Variable) and written.name in rule.per:
                    yield argument.type
    for key, predicate in model.predicates.items():
        targets = database.dataset.listings[key].targets
        listed = targets is not None and len(targets.arguments) == predicate.arity
        if predicate.one is not None and not (listed or predicate.where):
            yield predicate.arguments[predicate.one].type


def encoded(store: Store, texts: Texts) -> Ints:
    """A large table repeats a few constants, so each is looked up once."""
    cells = texts.ravel().tolist()
    distinct = list(dict.fromkeys(cells))
    codes = dict(zip(distinct, store.encode(distinct).tolist(), strict=True))
    return np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)).reshape(texts.shape)
