"""Scores predictions that were saved in a folder."""

import os

import numpy as np

from pslpy.api.definition import Loaded
from pslpy.arrays import Floats
from pslpy.data.keys import find_rows
from pslpy.data.output import read_predictions
from pslpy.errors import PSLError, raise_any, warn
from pslpy.grounding.database import Database
from pslpy.grounding.names import atom_texts
from pslpy.reporting.scoring import Metrics, Scorer
from pslpy.spelling import some


def evaluate_folder(loaded: Loaded, folder: str | os.PathLike[str]) -> Metrics:
    if not isinstance(folder, str | os.PathLike):
        raise PSLError(f"the predictions must be a folder, not a {type(folder).__name__}")
    database = loaded.database()
    scorer = Scorer(database, loaded.evaluations)
    if not scorer.plans:
        raise PSLError(
            "there is nothing to score: no predicate has both targets and truth",
            fix="add the true values to the data, as in Name.truth.tsv",
        )
    if not os.path.isdir(folder):
        raise PSLError("there is no such folder", place=str(folder))
    values, faults = np.zeros(database.variable_count), []
    for key in scorer.plans:
        try:
            values[database.atoms[key].span] = _predicted(database, folder, key)
        except PSLError as fault:
            faults.append(fault)
    raise_any(faults)
    return scorer(values)


def _predicted(database: Database, folder: str | os.PathLike[str], key: str) -> Floats:
    predicate, atoms = database.model.predicates[key], database.atoms[key]
    rows = read_predictions(database.store, folder, predicate)
    if rows is None:
        raise PSLError(
            f"there are no predictions for {predicate.name}: no {key}.txt or {key}.parquet",
            place=str(folder),
            fix="write them with `pslpy infer -o`",
        )
    place = find_rows(rows.arguments, atoms.targets)
    if len(missing := np.flatnonzero(place < 0)):
        examples = some(atom_texts(database, missing[:3] + atoms.variables.start), len(missing))
        raise PSLError(
            f"{len(missing):,} of {len(place):,} targets have no prediction: {examples}",
            place=str(folder),
            fix="evaluate with the data that the predictions were made from",
        )
    if not rows.valued:
        raise PSLError(f"the predictions for {predicate.name} have no values", place=rows.place(0))
    if len(extra := np.flatnonzero(find_rows(atoms.listed.arguments, rows.arguments) < 0)):
        example = rows.atom(database.store, predicate.name, extra[0])
        warn(
            f"{len(extra):,} predictions match no target and are not scored,"
            f" such as {example} at {rows.place(int(extra[0]))}"
        )
    return rows.values[place]
