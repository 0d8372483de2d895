import numpy as np
import pytest
from sklearn import metrics as reference

from pslpy.errors import PSLError
from pslpy.language.model import Argument, Predicate
from pslpy.language.parser import parse_mode
from pslpy.reporting import metrics
from pslpy.reporting.metrics import Scored, check_metrics, default_metrics, higher_is_better, score

NAN = float("nan")


def atoms(predicted, truth, observed=(), rows=None, unlisted=(), one=None):
    rows = np.array(rows or [[at] for at in range(len(truth))], np.int32)
    return Scored(
        rows.T,
        np.array(predicted, float),
        np.array(truth, float),
        np.isin(np.arange(len(truth)), observed),
        np.array(unlisted, np.int32).reshape(-1, rows.shape[1]).T,
        one,
    )


def value(scored, text):
    (result,) = score(scored, [parse_mode(text)]).values()
    return result


@pytest.mark.parametrize("seed", range(10))
def test_against_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(200)
    predicted = (truth + rng.random(200)) / 2
    tied = predicted.round(1)
    true, called = truth >= 0.4, predicted >= 0.4

    def area(labels, scores):
        precision, recall, _ = reference.precision_recall_curve(labels, scores)
        return reference.auc(recall, precision)

    expected = {
        "mae": reference.mean_absolute_error(truth, predicted),
        "mse": reference.mean_squared_error(truth, predicted),
        "rmse": reference.mean_squared_error(truth, predicted) ** 0.5,
        "accuracy(threshold=0.4)": reference.accuracy_score(true, called),
        "f1(threshold=0.4)": reference.f1_score(true, called),
        "precision(threshold=0.4)": reference.precision_score(true, called),
        "recall(threshold=0.4)": reference.recall_score(true, called),
        "negative_precision(threshold=0.4)": reference.precision_score(~true, ~called),
        "negative_recall(threshold=0.4)": reference.recall_score(~true, ~called),
        "auroc(threshold=0.4)": reference.roc_auc_score(true, predicted),
        "auprc(threshold=0.4)": area(true, predicted),
        "negative_auprc(threshold=0.4)": area(~true, -predicted),
    }
    scored = atoms(predicted, truth)
    assert {text: value(scored, text) for text in expected} == pytest.approx(expected)
    tied_area = value(atoms(tied, true), "auroc")
    assert tied_area == pytest.approx(reference.roc_auc_score(true, tied))


@pytest.mark.parametrize(
    ("predicted", "truth", "text", "expected"),
    [
        ([0.9, 0.8, 0.1], [1, 1, 0], "negative_auprc", 1),
        # Each tied atom is half a positive: (recall, precision) goes (0, 1), (.5, .5), (1, .5).
        ([0.5, 0.5], [1, 0], "auprc", 0.625),
        ([0.5, 0.5], [0, 1], "auprc", 0.625),
        ([0.5, 0.5], [0, 1], "auroc", 0.5),
        # A truth at the threshold is positive for a classification, and negative for a ranking.
        ([0.5, 0.9], [0.5, 1], "recall", 1),
        ([0.5, 0.9], [0.5, 1], "auprc", 1),
        ([0.9, 0.5], [0.5, 1], "auroc", 0),
        ([0.2, 0.7], [0, 0], "auroc", 0),
        ([0.2, 0.7], [1, 1], "auroc", 1),
        ([0.2, 0.3], [0, 0], "f1", 0),
        ([0.2, 0.3], [0, 0], "auprc", 0),
    ],
)
def test_worked_examples(predicted, truth, text, expected):
    assert value(atoms(predicted, truth), text) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["rmse", "f1", "auroc", "auprc", "categorical_accuracy"])
def test_nothing_to_score(name):
    assert value(atoms([0.2], [NAN], observed=[0]), name) == 0


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", 0.1),
        ("close_truth=true", (0.1 + 0.3) / 2),
        ("include_observed=true", (0.1 + 0.6) / 2),
        ("include_observed=true, close_truth=true", (0.1 + 0.3 + 0.6) / 3),
    ],
)
def test_which_atoms_are_scored(options, expected):
    scored = atoms([0.9, 0.3, 0.4, 0.8], [1, NAN, 1, NAN], observed=[2, 3])
    assert value(scored, f"mae({options})") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "one", "expected"),
    [
        # Item 0 is right, 1 is tied, 2 loses to an unlabelled atom, 3 is observed, 4 is unlisted.
        ("categorical_accuracy", None, 1.5 / 5),
        ("categorical_accuracy(category=1, include_observed=true)", None, 2.5 / 5),
        ("categorical_accuracy(category='0:-1')", None, 1 / 5),
        ("categorical_accuracy(category=0)", None, 1 / 5),
        ("accuracy", 1, 1.5 / 4),
        ("accuracy", 0, 1 / 4),
        ("accuracy(include_observed=true)", 1, 2.5 / 5),
        ("accuracy(threshold=0.5)", 1, 3 / 5),
    ],
)
def test_categories(text, one, expected):
    scored = atoms(
        [0.9, 0.1, 0.5, 0.5, 0.4, 0.6, 1],
        [1, 0, 0, 1, 1, NAN, 1],
        observed=[6],
        rows=[[0, 0], [0, 1], [1, 0], [1, 1], [2, 0], [2, 1], [3, 0]],
        unlisted=[[4, 0]],
        one=one,
    )
    assert value(scored, text) == pytest.approx(expected)


def test_a_metric_asked_for_twice_is_told_apart():
    metrics = [parse_mode(text) for text in ("recall", "recall(threshold=0.2)", "recall")]
    assert score(atoms([0.3], [1]), metrics) == {"recall": 0, "recall(threshold=0.2)": 1}


@pytest.mark.parametrize(
    ("truth", "one", "first"),
    [
        ([0, 1, 0.3], None, ["auroc"]),
        ([0, 0.7, 1], None, ["mse"]),
        ([1, 1, 0], None, ["mse"]),
        ([0, 1, 1], 0, ["accuracy"]),
        ([NAN, NAN, 1], None, []),
    ],
)
def test_defaults_suit_the_targets(truth, one, first):
    scored = atoms([0.2, 0.6, 1], truth, observed=[2], one=one)
    assert list(score(scored, default_metrics(scored)))[:1] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("aucroc", "did you mean auroc"),
        ("mae(threshold=0.5)", "mae has no option threshold"),
        ("f1(threshold=2)", "at least 0 and at most 1"),
        ("accuracy(category=0)", "accuracy has no option category"),
        ("categorical_accuracy(category=2)", "1:22: category 2 does not name positions"),
        ("categorical_accuracy(category='0:x')", "does not name positions"),
    ],
)
def test_bad_metrics(text, message):
    with pytest.raises(PSLError, match=message):
        check_metrics([parse_mode("f1"), parse_mode(text)], Predicate("P", (Argument(),) * 2))


def test_errors_are_better_lower():
    assert [higher_is_better(name) for name in ("rmse", "auroc")] == [False, True]


@pytest.mark.parametrize("piece", [1, 7, 1000])
def test_rankings_in_pieces_equal_shared_credit(piece, monkeypatch):
    monkeypatch.setattr(metrics, "_PIECE", piece)
    random = np.random.default_rng(0)
    predicted, positive = random.integers(9, size=50) / 8, random.random(50) < 0.4
    pairs = predicted[positive, None] - predicted[~positive]
    assert metrics._auroc(predicted, positive) == pytest.approx((np.sign(pairs) + 1).mean() / 2)
    credit = np.array([positive[predicted == value].mean() for value in np.sort(predicted)[::-1]])
    precision = np.r_[1, credit.cumsum() / np.arange(1, 51)]
    area = credit @ (precision[:-1] + precision[1:]) / 2 / positive.sum()
    assert metrics._auprc(predicted, positive) == pytest.approx(area)
