"""Lines the truth up with the listed atoms."""

import numpy as np

from pslpy.arrays import Floats
from pslpy.data.keys import find_rows, group_rows
from pslpy.grounding.database import Database
from pslpy.grounding.targets import SETTLED


def listed_truth(database: Database, key: str) -> Floats:
    """The truth of each listed atom of a predicate, and NaN for one that is unlabelled."""
    listed, rows = database.atoms[key].listed, database.dataset.listings[key].truth
    if rows is None:
        return np.full(len(listed.values), np.nan)
    place = find_rows(listed.arguments, rows.arguments)
    truth = np.full(len(listed.values) + 1, np.nan)  # the last takes the rows that match nothing
    truth[place] = rows.values
    truth = truth[:-1]
    one = database.model.predicates[key].one
    if one is not None:
        groups, group = group_rows(np.delete(rows.arguments, one, axis=0))
        complete = np.bincount(group, rows.values, groups.shape[1]) >= SETTLED
        others = np.delete(listed.arguments, one, axis=0)
        false = find_rows(groups.compress(complete, axis=1), others) >= 0
    else:
        false = np.full(len(truth), not (rows.valued or database.dataset.java))
    truth[false & listed.target & np.isnan(truth)] = 0
    return truth


def variable_truth(database: Database) -> Floats:
    """The truth of each variable, and NaN for one that is latent or unlabelled."""
    parts = [listed_truth(database, k)[a.listed.target] for k, a in database.atoms.items()]
    return np.concatenate(parts)
