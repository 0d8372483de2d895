"""What `Model.learn` promises, whatever the learner."""

from itertools import count

import numpy as np
import pytest

import pslpy
from pslpy.learning import course
from pslpy.learning.task import Round
from tests.learning.lessons import MIXED, SHOP, TAGS, mixed, network, network_rules, shop, tags

METHODS = [None, *course.ROUNDS]


@pytest.mark.parametrize("method", [method for method in METHODS if method != "energy"])
def test_the_true_rule_outweighs_the_noise(method):
    model = pslpy.parse(SHOP)
    learned, unseen = model.learn(shop(), method=method), shop(1)
    assert learned.weights[0] > 2 * learned.weights[1]
    assert learned.infer(unseen).metrics["Buy"]["auroc"] > 0.95
    assert model.infer(unseen).metrics["Buy"]["auroc"] < 0.95
    assert model.weights == [1, 1, 1]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("method", "power"), [(None, ""), ("perceptron", "^2")])
def test_smoothing_rules_do_not_stall_learning(method, power, seed):
    learned = pslpy.parse(network_rules(power)).learn(network(seed), method=method)
    assert learned.learning.after > 0.8
    unseen = learned.infer(network(9))
    assert unseen.metrics["Y"]["auroc"] > 0.7
    assert unseen["Y"].value.std() > 0.02  # not a ranking by the solver's errors
    assert learned.weights[0] > 2 * learned.weights[1]


def test_energy_moves_weight_to_the_rules_that_the_truth_breaks_least():
    data = {"Ad": [(0, 0.8)], "Noise": [(0, 1)], "Buy.truth": [(0, 0.6)]}
    learned = pslpy.parse(SHOP).learn(data, method="energy(rounds=1, step=1, keep=last)")
    shares = np.exp(-np.array([0.2**2, 0.4**2, 0.6**2]) / 0.6**2)
    assert learned.weights == pytest.approx(3 * shares / shares.sum(), rel=1e-5)


@pytest.mark.filterwarnings("ignore:.*(no weights with a better|diverged)")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rules", [MIXED, MIXED.replace("C) ^2", "C)")], ids=["squared", "linear"])
def test_the_reported_scores_are_true_and_never_fall(method, rules):
    model, data = pslpy.parse(rules), mixed(1)
    learned = model.learn(data, method=method)
    before, after = (each.infer(data).metrics["Is"]["accuracy"] for each in (model, learned))
    assert (learned.learning.before, learned.learning.after) == (before, after)
    assert after >= before
    assert learned.weights[-2:] == [0.5, 0.5]


@pytest.mark.parametrize("method", [method for method in METHODS if method != "search"])
@pytest.mark.parametrize("start", ["0", "1"])
def test_tables_are_learned_from_any_start(method, start):
    learned = pslpy.parse(TAGS.replace("1 per", f"{start} per")).learn(tags(), method=method)
    assert learned.infer({"Tag": tags()["Tag"]})["Kind"].shape == (90, 3)  # classes remembered
    assert learned.infer(tags()).metrics["Kind"]["accuracy"] == 1


@pytest.mark.parametrize("scale", ["1e-4", "1e4", "1e20"])
def test_the_scale_of_the_written_weights_does_not_matter(scale):
    scaled = pslpy.parse(SHOP.replace("1: ", f"{scale}: ")).learn(shop())
    expected = pslpy.parse(SHOP).learn(shop()).learning.after
    assert scaled.learning.after == pytest.approx(expected, abs=2e-3)
    assert sum(scaled.weights) == pytest.approx(3 * float(scale), rel=0.4)


def test_a_new_key_takes_the_written_weight():
    learned = pslpy.parse(TAGS.replace("1 per", "0.25 per")).learn(tags())
    result = learned.infer({"Tag": [("item", "unheard of")]})
    expected = 3 * (0.25 * (2 / 3) ** 2 + learned.weights[1] / 9)
    assert result.objective == pytest.approx(expected, rel=1e-4)


def test_learning_again_keeps_the_keys_that_the_new_data_lack():
    first = pslpy.parse(TAGS).learn(tags(("a", "b")))
    second = first.learn(tags(("c", "d")))
    assert set(second.table(0).W) == set("abcd")
    assert second.infer(tags(("a", "b"))).metrics["Kind"]["accuracy"] == 1


def test_a_table_can_be_given():
    model = pslpy.parse(TAGS + "domain Class = {x, y}").with_table(0, [(7, "x", 3), (7, "y", 0)])
    assert model.table(0).to_numpy().tolist() == [["7", "x", 3], ["7", "y", 0]]
    assert model.infer({"Tag": [("item", 7)]})["Kind"].value[0] > 0.9
    assert model.with_table(0, model.table(0)[["weight", "C", "W"]]).table(0).equals(model.table(0))


@pytest.mark.parametrize(
    ("rule", "rows", "message"),
    [
        (1, [], "no per"),
        (0, [("a", 1)], "not a table"),
        (0, [("a", "b", "c")], "not a table"),
        (0, [("a", None, 1)], "missing cell"),
        (0, [("a", "b", 1), ("a", "b", 2)], "two weights"),
    ],
)
def test_a_bad_table_is_refused(rule, rows, message):
    with pytest.raises(pslpy.PSLError, match=message):
        pslpy.parse(TAGS).with_table(rule, rows)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("0.123: Ad('nobody') -> Buy('0')", "no groundings"), ("-0.123: !Buy(P)", "negative weight")],
)
def test_a_rule_that_cannot_be_learned_keeps_its_weight(rule, cause):
    with pytest.warns(pslpy.PSLWarning, match=f"<model>:9:1: .*{cause}"):
        assert abs(pslpy.parse(SHOP + rule).learn(shop()).weights[3]) == 0.123


@pytest.mark.filterwarnings("ignore:.*share no constants")
@pytest.mark.parametrize(
    ("rules", "change", "message"),
    [
        (SHOP, {"Buy.truth": None}, r"no truth for the targets, such as Buy\(0\)"),
        (SHOP, {"Buy.truth": []}, "no truth"),
        (SHOP, {"Buy.targets": [(0,)], "Buy.truth": [("00",)]}, r"(?s)Buy\(00\).*Buy\(0\)"),
        (SHOP, {"Buy.truth": [("p0", 1)], "Buy.targets": [(0,)]}, "no truth row of Buy matches"),
        (SHOP, {"Buy.truth": [("p0", 1), ("p1", 0)]}, "no truth row of Buy matches"),
        (SHOP.replace("1:", "1 fixed:"), {}, "no weight to learn"),
        (SHOP + "learn paired_duel", {}, "did you mean paired_dual"),
        (SHOP + "learn bilevel(rounds=0)", {}, "at least 1"),
    ],
)
def test_faults(rules, change, message):
    data = {name: rows for name, rows in (shop() | change).items() if rows is not None}
    with pytest.raises(pslpy.PSLError, match=message):
        pslpy.parse(rules).learn(data)


def test_validation_data_choose_the_round():
    swapped = shop(1) | {"Ad": shop(1)["Noise"], "Noise": shop(1)["Ad"]}
    with pytest.warns(pslpy.PSLWarning, match="stay as written"):
        learned = pslpy.parse(SHOP).learn(shop(), validation=swapped)
    assert (learned.learning.status, learned.weights) == ("unimproved", [1, 1, 1])


def test_validation_data_find_their_keys_by_text():
    held_out = {"Tag": [(0, "a new word"), (1, "007"), (2, "red")]}
    held_out["Kind.truth"] = [(1, "c1"), (2, "c0")]
    learning = pslpy.parse(TAGS).learn(tags(), validation=held_out).learning
    assert learning.curve[0].validation == pytest.approx(1 / 3)
    assert learning.curve[learning.kept].validation == 1


def test_an_interrupt_keeps_the_best_weights_so_far():
    def progress(phase, share, note):
        if note.startswith("round 20,"):
            raise KeyboardInterrupt

    with pytest.warns(pslpy.PSLWarning, match="interrupted"):
        learned = pslpy.parse(SHOP).learn(shop(), progress=progress)
    assert (learned.learning.status, learned.learning.rounds) == ("interrupted", 20)
    assert learned.infer(shop()).metrics["Buy"]["auroc"] > learned.learning.before


@pytest.mark.parametrize("value", [0.0, 1e-9, 1e30, np.nan])
def test_useless_weights_are_no_success(value, monkeypatch, tmp_path):
    rounds = (Round(np.full(3, value), 1.0, at) for at in count())
    monkeypatch.setitem(course.ROUNDS, "perceptron", lambda task, settings: rounds)
    with pytest.warns(pslpy.PSLWarning, match="diverged"):
        learned = pslpy.parse(SHOP).learn(shop(), method="perceptron", output=tmp_path / "a.psl")
    assert (learned.learning.status, learned.weights) == ("diverged", [1, 1, 1])
    assert not list(tmp_path.iterdir())
