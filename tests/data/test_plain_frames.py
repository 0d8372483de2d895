"""Frames of plain numbers skip SQL, and must load as if they had not."""

import numpy as np
import pandas as pd
import pytest

import pslpy
from pslpy.data import frames

MODEL = "observed Link(A: Node, B: Node)  target On(Node)  1: Link(A, B) -> On(B) ^2  1: !On(A) ^2"


def outcome(table):
    try:
        return pslpy.parse(MODEL).infer({"Link": table})["On"].values.tolist()
    except pslpy.PSLError as error:
        return str(error)


@pytest.mark.parametrize(
    "columns",
    [
        {0: [3, 1], 1: [2, 7]},
        {"value": [0.5, 1.0], "B": [2, 7], "A": [3, 1]},
        {0: np.array([3, 1], np.uint8), 1: [2, 7], 2: [1, 0]},
        {0: [3, -1], 1: [2, 2**31]},
        {0: ["Zoë", "07"], 1: ["7", "Zoë"], 2: [0.5, 1]},
        {0: ["ann", None], 1: [7, "7"]},
        {0: [3, 1], 1: [2, 7], 2: [0.5, np.nan]},
        {0: [3, 3], 1: [2, 2], 2: [0.5, 0.25]},
        {0: [3, 1], 1: [2, 7], 2: [1, 1], 3: [1, 1]},
    ],
)
def test_the_short_way_equals_sql(columns, monkeypatch):
    short = outcome(pd.DataFrame(columns))
    monkeypatch.setattr(frames, "_plain_frame", lambda *_: None)
    assert short == outcome(pd.DataFrame(columns))
