"""The bundled models that need no learning run as they are, and beat what ignores their rules."""

import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import pslpy
from pslpy.locations import bundled

pytestmark = pytest.mark.filterwarnings("error::pslpy.PSLWarning")


def run(name):
    result = pslpy.load(bundled("models") / name / f"{name}.psl").infer(threads=1)
    assert result.status == "solved"
    return result


def table(name, file):
    return pd.read_csv(bundled("models") / name / "data" / f"{file}.tsv", sep="\t", header=None)


def test_topics_beats_its_classifier():
    guessed = table("topics", "Guess").sort_values(2).groupby(0)[1].last()
    truth = table("topics", "Topic.truth").set_index(0)[1]
    baseline = (guessed[truth.index] == truth).mean()
    assert run("topics").metrics["Topic"]["accuracy"] > baseline + 0.1


def test_signs_beats_the_commoner_sign():
    share, metrics = table("signs", "Trusts.truth")[2].mean(), run("signs").metrics["Trusts"]
    assert metrics["accuracy"] > max(share, 1 - share) + 0.05
    assert metrics["auroc"] > 0.7


def test_authors_beats_matching_equal_names():
    result, name = run("authors"), table("authors", "Name").set_index(0)[1]
    pairs, true = result["Same"], set(map(tuple, table("authors", "Same.truth").values))
    truth = [pair in true for pair in zip(pairs.A, pairs.B, strict=True)]
    baseline = f1_score(truth, name[pairs.A].values == name[pairs.B].values)
    assert result.metrics["Same"]["f1"] > baseline + 0.1


def test_films_beats_each_film_s_mean():
    means, truth = table("films", "Rating").groupby(1)[2].mean(), table("films", "Rating.truth")
    baseline = ((truth[1].map(means) - truth[2]) ** 2).mean()
    assert run("films").metrics["Rating"]["mse"] < 0.8 * baseline


def test_facts_beats_its_extractor():
    both = table("facts", "FactScore").merge(table("facts", "Fact.truth"), on=[0, 1, 2])
    baseline = roc_auc_score(both["3_y"], both["3_x"])
    assert run("facts").metrics["Fact"]["auroc"] > baseline + 0.05
