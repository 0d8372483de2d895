"""Chosen groundings in the user's words, a column at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, Longs, Texts
from pslpy.data.keys import ranges
from pslpy.grounding.database import Database
from pslpy.grounding.names import Template, atom_template, atom_texts, filled, rule_template, spelt
from pslpy.grounding.sql import ABSENT
from pslpy.language.model import Rule, Variable
from pslpy.reporting.answer import Answer
from pslpy.reporting.selection import Selection
from pslpy.spelling import constant_text

MOST_FACTS = 8  # for one grounding; a sum can have any number


class Facts(NamedTuple):
    """The other atoms of groundings, row after row."""

    rows: Longs
    ids: np.ndarray
    texts: Texts
    values: Floats
    left_out: Longs  # for each row


class Wording:
    def __init__(self, database: Database, selection: Selection) -> None:
        self._database, self._selection = database, selection
        (self._constants,) = spelt(database.store, [selection.substitution])

    def texts(self) -> Texts:
        return self._fill(lambda rule: rule_template(self._database.model, rule))

    def substitutions(self) -> Texts:
        def template(rule: Rule) -> Template:
            names = enumerate(rule.variables)
            return [piece for at, name in names for piece in (", " * (at > 0), f"{name} = ", at)]

        return self._fill(template)

    def facts(self, answer: Answer, subjects: np.ndarray) -> Facts:
        """Each row's atoms but its subject; of a long sum, those with the largest values."""
        selection, values = self._selection, answer.atom_values
        entries = np.flatnonzero(selection.atoms != subjects[selection.rows])
        counts = np.bincount(selection.rows[entries], minlength=len(selection))
        shown = np.minimum(counts, MOST_FACTS)
        if (shown < counts).any():
            order = np.lexsort((-values[selection.atoms[entries]], selection.rows[entries]))
            entries = np.sort(entries[order[ranges(np.cumsum(counts) - counts, shown)]])
        ids, texts = selection.atoms[entries], np.empty(len(entries), object)
        texts[ids != ABSENT] = np.array(atom_texts(self._database, ids[ids != ABSENT]), object)
        texts[ids == ABSENT] = self._absent(entries[ids == ABSENT])
        return Facts(selection.rows[entries], ids, texts, values[ids], counts - shown)

    def _absent(self, entries: Longs) -> Texts:
        """An atom that is not listed has no id to be named by, but it has its rule's term."""
        model, rows = self._database.model, self._selection.rows[entries]
        places, texts = entries - self._selection.starts[rows], np.empty(len(entries), object)
        for index, own in _groups(self._selection.rules[rows]):
            rule = model.rules[index]
            for place, at in _groups(places[own]):
                atom = rule.terms[place].atom
                arguments = [
                    rule.variables.index(a.name)
                    if isinstance(a, Variable)
                    else constant_text(a.text)
                    for a in atom.arguments
                ]
                template = atom_template(model.predicates[atom.predicate].name, arguments)
                texts[own[at]] = filled(template, self._constants[:, rows[own[at]]])
        return texts

    def _fill(self, template: Callable[[Rule], Template]) -> Texts:
        texts = np.empty(len(self._selection), object)
        for index, rows in _groups(self._selection.rules):
            rule = self._database.model.rules[index]
            texts[rows] = filled(template(rule), self._constants[: len(rule.variables), rows])
        return texts


def _groups(labels: np.ndarray) -> Iterator[tuple[int, Longs]]:
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
