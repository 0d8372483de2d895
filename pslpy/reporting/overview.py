"""What a page says about a run, as plain data."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints
from pslpy.grounding.tabled import tables_of
from pslpy.grounding.truth import variable_truth
from pslpy.inference.solution import Checkpoint
from pslpy.language.model import CheckedModel
from pslpy.reporting.accounts import Account, explain_level
from pslpy.reporting.answer import Answer, Columns, rule_columns
from pslpy.reporting.selection import select
from pslpy.reporting.wording import Wording

_ALL_ATOMS = 1000  # up to this many, every target is explained
_EACH_KIND = 100  # beyond it, this many of each kind that `highlights` names
_MOST_GROUNDINGS = 2_000_000
_TOP, _WORST = 4, 25


class Overview(NamedTuple):
    name: str
    summary: Mapping[str, Any]
    history: Sequence[Checkpoint]
    rules: Columns
    values: Mapping[str, Floats]  # by predicate


class Highlights(NamedTuple):
    worst: Columns  # the most violated groundings
    accounts: list[Account]
    truth: Mapping[int, float]  # of the variables with an account, where they have any
    chosen: str  # how the accounts were chosen; empty if all targets have one


def model_name(model: CheckedModel) -> str:
    """Its file. In a config, each rule is a source of its own."""
    return model.sources[0].name.partition(", rules[")[0]


def overview(answer: Answer, summary: Mapping[str, Any], history: Sequence[Checkpoint]) -> Overview:
    model = answer.database.model
    values = {
        model.predicates[key].name: answer.values[atoms.span]
        for key, atoms in answer.database.atoms.items()
        if atoms.variables
    }
    return Overview(model_name(model), summary, history, rule_columns(answer), values)


def highlights(answer: Answer) -> Highlights:
    worst = select(answer, violated=True, limit=_WORST)
    columns: Columns = {
        "rule": worst.rules,
        "text": Wording(answer.database, worst).texts(),
        "weight": worst.weights,
        "distance": worst.distances,
    }
    truth, count = variable_truth(answer.database), len(answer.values)
    # An atom of a tabled rule can be in a great many groundings, which are written out for this.
    load = sum(
        answer.program.counts[at] * len(t.axes) for at, t in tables_of(answer.program).items()
    )
    affordable = max(3, _MOST_GROUNDINGS * count // max(load, 1))
    if count <= min(_ALL_ATOMS, affordable):
        variables, chosen = np.arange(count, dtype=np.int32), ""
    else:
        errors = np.nan_to_num(np.abs(answer.values - truth))
        kinds = {
            "those in the most violated groundings": worst.atoms[
                (worst.atoms >= 0) & (worst.atoms < count)
            ][:_EACH_KIND],
            "those farthest from their truth": _farthest(errors),
            "some of each predicate, from its lowest value to its highest": _spread(answer),
        }
        if affordable < 3 * _EACH_KIND:
            kinds = {kind: own[:: 1 + 3 * len(own) // affordable] for kind, own in kinds.items()}
        variables = np.unique(np.concatenate([*kinds.values()])).astype(np.int32)
        chosen = "; ".join(kind for kind, own in kinds.items() if len(own))
    labelled = variables[~np.isnan(truth[variables])]
    known = dict(zip(labelled.tolist(), truth[labelled].tolist(), strict=True))
    return Highlights(columns, explain_level(answer, variables, _TOP).accounts, known, chosen)


def _farthest(errors: Floats) -> np.ndarray:
    largest = np.argpartition(-errors, min(_EACH_KIND, len(errors) - 1))[:_EACH_KIND]
    return largest[errors[largest] > 0]


def _spread(answer: Answer) -> Ints:
    spans = [atoms.span for atoms in answer.database.atoms.values() if atoms.variables]
    each = max(2, _EACH_KIND // len(spans))
    picks = []
    for span in spans:
        order = np.argsort(answer.values[span])
        picks.append(span.start + order[np.linspace(0, len(order) - 1, each).astype(int)])
    return np.concatenate(picks)
