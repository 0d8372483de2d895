"""Brings signed or unscaled numbers into [0, 1], where rules can take them as evidence."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pslpy.errors import PSLError

if TYPE_CHECKING:
    import pandas as pd


def as_evidence(table: Any, like: Any = None) -> "pd.DataFrame":
    """Rows of (example, feature, value) for a table with a row for each example.

    Each column becomes two features: `name+` for how far a number lies above the column's mean,
    and `name-` for below, as shares of its farthest number. Means and distances are those of
    `like`, which should be the training table wherever a learned model is to be used.
    """
    import pandas as pd

    try:
        frame = pd.DataFrame(table).astype(float)
        reference = frame if like is None else pd.DataFrame(like).astype(float)
    except (TypeError, ValueError) as error:
        raise PSLError(f"features must be a table of numbers: {error}") from error
    if not frame.columns.is_unique or set(frame.columns) != set(reference.columns):
        raise PSLError("the table and `like` must have the same columns, each once")
    if np.isinf(frame.to_numpy()).any() or np.isinf(reference.to_numpy()).any():
        raise PSLError("a feature is infinite", fix="leave a number out with NaN")
    centre = reference[frame.columns].mean()
    reach = (reference[frame.columns] - centre).abs().max()
    scaled = ((frame - centre) / reach.where(reach > 0)).fillna(0).clip(-1, 1).to_numpy()
    rows, columns = np.nonzero(scaled)
    names = np.array([[f"{name}-", f"{name}+"] for name in frame.columns], object).reshape(-1, 2)
    values = scaled[rows, columns]
    features = names[columns, (values > 0).astype(int)]
    return pd.DataFrame({"example": frame.index[rows], "feature": features, "value": abs(values)})
