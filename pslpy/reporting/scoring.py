"""Chooses the metrics for each predicate with truth, and scores values by them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pslpy.arrays import Floats
from pslpy.data.keys import find_rows
from pslpy.errors import warn
from pslpy.grounding.database import Database
from pslpy.grounding.truth import listed_truth
from pslpy.language.model import CheckedModel, Evaluation, Mode, Variable
from pslpy.reporting.metrics import Scored, default_metrics, score

Metrics = dict[str, dict[str, float]]  # by predicate, then by metric


class Scorer:
    """Lines up the truth once, to score any number of answers."""

    def __init__(self, database: Database, evaluations: Sequence[Evaluation]) -> None:
        self._database = database
        self.plans: dict[str, tuple[Scored, tuple[Mode, ...]]] = {}
        for key, atoms in database.atoms.items():
            if not atoms.variables or database.dataset.listings[key].truth is None:
                continue
            scored = _line_up(database, key)
            own = sorted(
                (e for e in evaluations if e.predicate == key), key=lambda e: not e.primary
            )
            metrics = tuple(metric for evaluation in own for metric in evaluation.metrics)
            if not metrics:
                scored = replace(scored, one=_category(database.model, key))
                metrics = default_metrics(
                    scored,
                    searched=database.model.searched,
                    partition=bool(database.model.predicates[key].structure),
                )
            if metrics:
                self.plans[key] = scored, metrics

    def scored(self, key: str, values: Floats) -> Scored:
        scored, span = self.plans[key][0], self._database.atoms[key].span
        predicted = scored.predicted.copy()
        # As they are written out, so that the solver's last digits break no ties.
        predicted[~scored.observed] = values[span].round(8)
        return replace(scored, predicted=predicted)

    def __call__(self, values: Floats) -> Metrics:
        return {
            self._database.model.predicates[key].name: score(self.scored(key, values), metrics)
            for key, (_, metrics) in self.plans.items()
        }


def _line_up(database: Database, key: str) -> Scored:
    listed, rows = database.atoms[key].listed, database.dataset.listings[key].truth
    assert rows is not None
    predicate = database.model.predicates[key]
    unlisted = find_rows(listed.arguments, rows.arguments) < 0
    if unlisted.any():
        first = int(unlisted.argmax())
        example = rows.atom(database.store, predicate.name, first)
        warn(
            f"{unlisted.sum():,} of the {len(rows):,} truth rows of {predicate.name} match no"
            f" target or observation, such as {example} at {rows.place(first)}"
        )
    missed = np.compress(unlisted & (rows.values == 1), rows.arguments, axis=1)
    room = database.store.room
    truth, observed = room.shelve(listed_truth(database, key)), room.shelve(~listed.target)
    return Scored(listed.arguments, listed.values, truth, observed, missed, predicate.one)


def _category(model: CheckedModel, key: str) -> int | None:
    """The argument over which a hard rule makes the predicate sum to 1, as `one` does."""
    for rule in reversed(model.rules):
        (term, *others) = rule.terms
        sums_to_one = rule.equality and (term.coefficient, rule.constant) in ((1, -1), (-1, 1))
        if rule.hard and sums_to_one and not others and term.atom.predicate == key:
            arguments = term.atom.arguments
            summed = [at for at, a in enumerate(arguments) if isinstance(a, Variable) and a.summed]
            if len(summed) == 1:
                return summed[0]
    return None
