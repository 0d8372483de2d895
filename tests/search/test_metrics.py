"""The metrics of structured prediction, against examples worked by hand."""

from itertools import combinations, product

import numpy as np
import pytest

from pslpy.language.parser import parse_mode
from pslpy.reporting.metrics import Scored, score


def value(metric, rows, predicted, true, one=None):
    unlisted = np.array([row for row in true if row not in rows], np.int32).reshape(-1, 2)
    columns = [np.array([row in chosen for row in rows], float) for chosen in (predicted, true)]
    scored = Scored(
        np.array(rows, np.int32).T, *columns, np.zeros(len(rows), bool), unlisted.T, one
    )
    (result,) = score(scored, [parse_mode(metric)]).values()
    return result


# Truth {0 1 2} {3 4 5 6}; answer {0 1} {2 3} {4 5 6}.
# MUC: 3 of the answer's 4 links are right, and 3 of the truth's 5 are found.
# B-cubed: precision (2 + 1/2 + 1/2 + 3) / 7 = 6/7; recall (4/3 + 1/3 + 1/4 + 9/4) / 7 = 25/42.
# CEAF-e: the best match is worth 4/5 + 6/7, among 3 and 2 clusters.
CLUSTERS = {
    "muc": 2 * 3 / (4 + 5),
    "b_cubed": 2 / (7 / 6 + 42 / 25),
    "ceaf_e": 2 * (4 / 5 + 6 / 7) / (3 + 2),
}


@pytest.mark.parametrize(
    ("metric", "expected"), [*CLUSTERS.items(), ("conll", sum(CLUSTERS.values()) / 3)]
)
@pytest.mark.parametrize("listed", [[*combinations(range(7), 2)], [(n, n + 1) for n in range(6)]])
def test_cluster_metrics(metric, expected, listed):
    predicted = [(0, 1), (2, 3), (4, 5), (5, 6)]
    true = [*combinations(range(3), 2), *combinations(range(3, 7), 2)]
    assert value(metric, listed, predicted, true) == pytest.approx(expected)


def test_label_set_metrics():
    # Example 0: {0 1} for {1 2}. Example 1: {0} for {0}. Example 2: nothing for nothing.
    rows = [*product(range(3), range(4))]
    predicted, true = [(0, 0), (0, 1), (1, 0)], [(0, 1), (0, 2), (1, 0)]
    assert value("hamming_accuracy", rows, predicted, true) == pytest.approx(10 / 12)
    assert value("example_f1", rows, predicted, true) == pytest.approx((1 / 2 + 1 + 1) / 3)
    assert value("example_f1(example=1)", rows, predicted, true) == pytest.approx((2 / 3 + 2) / 4)
    # A true label that is no target is missed.
    assert value("example_f1", rows, predicted, [*true, (2, 9)]) == pytest.approx(1.5 / 3)


def test_global_and_class_accuracy():
    rows = [*product(range(5), range(3))]
    predicted, true = [*enumerate([0, 0, 0, 1, 0])], [*enumerate([0, 0, 0, 0, 1])]
    for metric in ("global_accuracy", "hamming_accuracy"):
        assert value(metric, rows, predicted, true, one=1) == pytest.approx(3 / 5)
    assert value("class_accuracy", rows, predicted, true, one=1) == pytest.approx((3 / 4 + 0) / 2)
