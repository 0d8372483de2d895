"""The structured SVM against a general solver, and what learning saves for search."""

import json
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

import pslpy
from pslpy.cli.main import main
from pslpy.locations import bundled

pytestmark = pytest.mark.filterwarnings("ignore")

TAGS = """
observed Has(Doc, Word)
observed Matters(Doc)
target   Tag(Doc, Topic)
domain   Topic = 0..2
0 per(W, T): Has(D, W) -> Tag(D, T)
0 per(T, U): Tag(D, T) & T % U -> !Tag(D, U)
0.3 fixed: !Tag(D, T)
infer rgs(restarts=30)
"""


def example(name):
    folder = bundled("models") / name
    return pslpy.load(folder / f"{name}.psl"), folder / "test"


def documents(seed, count=12):
    random = np.random.default_rng(seed)
    words, tags = random.random((count, 2)).round(2), random.random((count, 3)) < 0.4
    shares = random.choice([0, 0.3, 1], count)
    data = {
        "Has": [(*key, value) for key, value in np.ndenumerate(words)],
        "Matters": list(enumerate(shares)),
        "Tag.truth": np.argwhere(tags).tolist(),
    }
    return data, words, tags, shares


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_the_weights_minimise_the_svm_objective(loss, weighted):
    data, words, tags, shares = documents(1)
    every, pairs = np.array([*product([0, 1], repeat=3)]), np.triu_indices(3, 1)

    def score(weights, x, y):
        together = (y[:, pairs[0]] * y[:, pairs[1]]) @ weights[6:]
        return -(1 - y) @ (x @ weights[:6].reshape(2, 3)) - together - 0.3 * y.sum(axis=1)

    def objective(weights):
        total = weights @ weights / 2
        for x, y, share in zip(words, tags * 1, shares, strict=True):
            sizes = every.sum(axis=1) + y.sum()
            f1 = np.where(sizes, 2 * every @ y / np.maximum(sizes, 1), 1)
            lost = np.abs(every - y).sum(axis=1) if loss == "hamming" else 1 - f1
            slack = (lost + score(weights, x, every)).max() - score(weights, x, y[None])[0]
            total += 0.5 * (share if weighted else 1) * slack**2
        return total

    more = ", example_weights=Matters" * weighted
    method = f"dcd(loss={loss}, c=0.5, tolerance=0, rounds=200{more})"
    learned = pslpy.parse(TAGS).learn(data, method=method)
    found = np.r_[learned.table(0).weight, learned.table(1).weight]
    rival = min(minimize(objective, x, method="Powell").fun for x in (found, np.zeros(9)))
    assert objective(found) <= rival * 1.001
    assert learned.learning.curve[-1].objective == pytest.approx(objective(found), rel=5e-3)
    assert (learned.learning.status, learned.weights) == ("converged", [0, 0, 0.3])


def test_the_seed_classifier_is_logistic_regression():
    data, words, tags, _ = documents(2, count=60)
    model = pslpy.parse(TAGS.replace("0.3 fixed", "0 fixed"))
    search = model.learn(data).ground(data)._searchable()
    seeds = search._seeds[search.landscape.cells].reshape(-1, 3)
    for topic in range(3):
        fitted = LogisticRegression(fit_intercept=False).fit(words, tags[:, topic])
        assert seeds[:, topic] == pytest.approx(fitted.decision_function(words), abs=0.03)


@pytest.mark.parametrize(
    ("name", "least"),
    [("handwriting", 0.93), ("tags", 0.83), ("coreference", 0.88), ("segmentation", 0.88)],
)
def test_bundled_models_learn_and_are_saved_whole(name, least, tmp_path):
    model, test = example(name)
    learned = model.learn(output=tmp_path / "learned.psl", threads=1)
    result, again = learned.infer(test), pslpy.load(tmp_path / "learned.psl").infer(test)
    (metrics,) = result.metrics.values()
    assert next(iter(metrics.values())) > least
    assert (again.objective, again.iterations) == (result.objective, result.iterations)


def test_learning_repeats_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr("pslpy.inference.search.searcher._SMALLEST_PIECE", 1)
    model, _ = example("handwriting")
    one, three = (model.learn(method="dcd(rounds=3)", threads=n) for n in (1, 3))
    assert one.table(4).equals(three.table(4))


def test_a_parser_learns_trees():
    """The head of a word is the next one, but for the last word, which is the root."""
    model = pslpy.parse("""
        observed Arc(Word, Word, Shape)
        target   Head(W: Word, H: one Word) where Arc(W, H, S)
        structure Head: tree
        0 per(S): Arc(W, H, S) -> Head(W, H)
        infer rgs
    """)

    def sentences(lengths):
        data = {"Arc": [], "Head.truth": []}
        for length in lengths:
            for word, head in product(range(length), repeat=2):
                data["Arc"].append((f"{length}.{word}", f"{length}.{head}", head - word))
                if head == min(word + 1, length - 1):
                    data["Head.truth"].append(data["Arc"][-1][:2])
        return data

    assert model.learn(sentences([3, 4, 5])).infer(sentences([9])).metrics["Head"]["accuracy"] == 1


def test_unlabelled_targets_are_guessed_while_learning():
    model, test = example("handwriting")
    folder = test.parent / "data"
    rows = {
        file.stem: [line.split("\t") for line in file.read_text().splitlines()]
        for file in folder.iterdir()
    }
    rows["Letter.truth"] = [row for at, row in enumerate(rows["Letter.truth"]) if at % 4]
    assert model.learn(rows).infer(test).metrics["Letter"]["accuracy"] > 0.85


def test_auto_takes_the_alpha_that_is_best_on_validation_data():
    model, test = example("segmentation")
    text = model._definition.sources[0].text.replace("amortized=true", "alpha=auto")
    learned = pslpy.parse(text).learn(test.parent / "data", validation=test)
    program = learned.ground(test)
    curve, result = program.alpha_curve(), program.solve()
    assert result.metrics["Shows"]["global_accuracy"] == pytest.approx(curve.prediction.max())
    assert learned.learning.curve[-1].validation == pytest.approx(curve.prediction.max())
    assert (curve.generation >= curve.prediction).all()


def test_amortized_search_needs_fewer_climbs_and_learns_without_truth(tmp_path):
    model, test = example("handwriting")
    learned = model.learn()
    plain = learned.infer(test, method="rgs(restarts=20)")
    inputs = {n: [x.split() for x in (test / f"{n}.tsv").open()] for n in ("Pixel", "Next")}
    further = learned.learn(inputs, method="amortize", output=tmp_path / "further.psl")
    for each in (learned, pslpy.load(tmp_path / "further.psl")):
        result = each.infer(test)
        assert result.objective <= plain.objective + 1e-3 * abs(plain.objective)
        assert result.iterations < plain.iterations
    assert further.table(2).equals(learned.table(2))
    before, after = (m._definition.tables["rgs.guide"] for m in (learned, further))
    assert after[0] > before[0]
    assert not np.array_equal(after[1:], before[1:])


def test_the_command_line_learns_with_dcd_by_default(tmp_path, capsys):
    model, learned = tmp_path / "tags.psl", tmp_path / "learned.psl"
    data = str(bundled("models") / "tags" / "data")
    model.write_text((bundled("models") / "tags" / "tags.psl").read_text().replace("learn ", "# "))
    assert main(["learn", str(model), "--data", data, "-o", str(learned), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["method"] == "dcd"
    assert main(["infer", str(learned), "--data", data, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["Tagged"]["example_f1"] > 0.8


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("dcd(loss=b_cubed)", "needs a partition"),
        ("dcd(example=Dco)", "did you mean Doc"),
        ("dcd(example_weights=Has)", "not an observed predicate of one argument"),
    ],
)
def test_what_dcd_cannot_do_is_named(method, cause):
    with pytest.raises(pslpy.PSLError, match=cause):
        pslpy.parse(TAGS).learn(documents(0)[0], method=method)


def test_an_interrupt_keeps_the_weights_of_the_last_round():
    def progress(phase, share, note):
        if note.startswith("gap") and share == 2 / 50:
            raise KeyboardInterrupt

    model, _ = example("tags")
    stopped, short = (
        model.learn(progress=progress),
        model.learn(method="dcd(loss=f1, c=0.3, restarts=1, rounds=2)"),
    )
    assert (stopped.learning.status, stopped.learning.rounds) == ("interrupted", 2)
    assert stopped.table(1).equals(short.table(1))


def test_written_weights_stay_if_they_do_better():
    rules = "observed Hint(Item)\ntarget On(Item)\n1: Hint(I) -> On(I)\n0.5: !On(I)\ninfer rgs"
    hints = np.linspace(0, 1, 20)
    data = {"Hint": list(enumerate(hints)), "On.truth": list(enumerate(1.0 * (hints > 0.5)))}
    with pytest.warns(pslpy.PSLWarning, match="stay as written"):
        kept = pslpy.parse(rules).learn(data, method="dcd(c=1e-6)")
    assert (kept.learning.status, kept.learning.after, kept.weights) == ("unimproved", 1, [1, 0.5])
    assert pslpy.parse(rules).learn(data, method="dcd(c=1e-6, keep=last)").learning.after < 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("start", [0, 1])
def test_equal_latent_states_are_told_apart(start, seed):
    rules = f"""
        observed Uses(User, Word)
        latent   Member(User, one Group)
        target   Follows(User, Account)
        domain   Group = 1..2
        {start} per(W, G): Uses(U, W) -> Member(U, G)
        {start} per(G, A): Member(U, G) -> Follows(U, A)
        infer rgs
    """
    random = np.random.default_rng(seed)
    own = random.integers(2, size=(150, 1)) == np.arange(10) % 2
    uses, follows = random.random((2, 150, 10)) < np.where(own, 0.8, 0.05)
    data = {"Uses": np.argwhere(uses).tolist(), "Follows.truth": np.argwhere(follows).tolist()}
    assert pslpy.parse(rules).learn(data, seed=seed).infer(data).metrics["Follows"]["f1"] > 0.8


def test_differences_that_outgrow_their_room_change_nothing(monkeypatch):
    model, _ = example("handwriting")
    roomy = model.learn(method="dcd(rounds=2)")
    monkeypatch.setattr("pslpy.learning.structured.violations._FIRST_ROOM", 3)
    assert model.learn(method="dcd(rounds=2)").table(4).equals(roomy.table(4))
