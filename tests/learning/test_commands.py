"""`pslpy learn` and `pslpy run`."""

import json
from pathlib import Path

import pytest

import pslpy
from pslpy.cli.main import main
from tests.learning.lessons import SHOP, shop

RULES = ["1.0: Ad(P) -> Buy(P) ^2", "1.0: Noise(P) -> Buy(P) ^2", "1.0: !Buy(P) ^2"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = main(arguments)
        return code, *capsys.readouterr()

    return call


def write_shop(rules=SHOP):
    Path("data").mkdir()
    Path("shop.psl").write_text(rules)
    for name, rows in shop().items():
        Path("data", f"{name}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))


def write_config(phases=("learn", "infer"), labelled=200, **entries):
    data = {phase: shop(seed) for seed, phase in enumerate(phases)}

    def by_phase(name, cut=lambda rows: rows):
        return {phase: cut(tables[name]) for phase, tables in data.items()}

    predicates = {
        "Ad/1": {"observations": by_phase("Ad")},
        "Noise/1": {"observations": by_phase("Noise")},
        "Buy/1": {
            "targets": by_phase("Ad", lambda rows: [row[:1] for row in rows]),
            "truth": by_phase("Buy.truth", lambda rows: rows[:labelled]),
            "evaluations": ["AUCEvaluator"],
        },
    }
    Path("config.json").write_text(json.dumps({"rules": RULES, "predicates": predicates} | entries))


def test_learn_writes_a_model_and_a_report(run):
    write_shop()
    code, out, _ = run("learn", "shop.psl", "-o", "new.psl", "--json", "--report", "run.html")
    summary = json.loads(out)
    assert code == 0
    assert {"status", "rounds", "iterations", "seconds"} < set(summary)
    assert summary["weights"] == pslpy.load("new.psl").weights
    assert "Training auroc of Buy" in Path("run.html").read_text("utf-8")
    assert (
        json.loads(run("infer", "new.psl", "--json")[1])["metrics"]["Buy"]["auroc"]
        == summary["after"]
    )


@pytest.mark.parametrize("method", ["energy", "dcd", "amortize"])
def test_learn_never_writes_over_its_data(run, method):
    write_shop()
    before = Path("data/Ad.tsv").read_text()
    code, _, err = run("learn", "shop.psl", "-o", "data/Ad.tsv", "--method", method)
    assert (code, Path("data/Ad.tsv").read_text()) == (2, before)
    assert "the data were read from it" in err


def test_contradictory_hard_rules_exit_3_and_write_nothing(run):
    write_shop(SHOP + "Buy(P) >= 0.8 .\nBuy(P) <= 0.2 .")
    code, out, err = run("learn", "shop.psl", "-o", "new.psl", "--json")
    assert (code, json.loads(out)["status"]) == (3, "infeasible")
    assert "cannot all hold" in err
    assert not Path("new.psl").exists()


@pytest.mark.parametrize("labelled", [200, 100])
def test_run_is_learn_then_infer_with_plain_rules(run, labelled):
    write_config(labelled=labelled)
    both = json.loads(run("run", "config.json", "-o", "out", "--json")[1])
    assert run("learn", "config.json", "-o", "learned.psl")[0] == 0
    assert Path("learned.psl").read_text() == Path("out/learned.psl").read_text()
    assert "fixed" not in Path("learned.psl").read_text()
    write_config(labelled=labelled, rules="learned.psl")
    assert run("infer", "config.json", "-o", "again")[0] == 0
    assert Path("again/BUY.txt").read_text() == Path("out/BUY.txt").read_text()
    assert both["metrics"]["Buy"]["auroc"] > 0.95


@pytest.mark.parametrize(
    ("phases", "files"),
    [
        (["learn"], ["learned.psl"]),
        (["infer"], ["BUY.txt"]),
        (["learn", "validation"], ["learned.psl"]),
    ],
)
def test_run_has_the_phases_that_the_data_imply(run, phases, files):
    write_config(phases)
    assert run("run", "config.json", "-o", "out")[0] == 0
    assert [path.name for path in Path("out").iterdir()] == files
    if "learn" in phases:
        start = pslpy.load("config.json").learn().learning.curve[0]
        assert (start.validation not in (None, start.training)) == ("validation" in phases)


def test_run_says_which_learner_stands_in_for_javas(run):
    write_config(options={"runtime.learn.method": "MaxPiecewisePseudoLikelihood"})
    out = run("run", "config.json")[1]
    assert "pseudolikelihood (in place of Java PSL's MaxPiecewisePseudoLikelihood)" in out


@pytest.mark.parametrize("clear", [False, True])
def test_each_phase_adds_its_own_rules(run, clear):
    options = {"runtime.inference.clearrules": clear}
    cap = {"rules": ["Buy(P) <= 0.25 ."], "options": options}
    write_config(rules=[], learn={"rules": RULES}, infer=cap)
    summary = json.loads(run("run", "config.json", "-o", "out", "--json")[1])
    values = [float(line.split()[1]) for line in Path("out/BUY.txt").read_text().splitlines()]
    assert max(values) == pytest.approx(0 if clear else 0.25, abs=1e-4)
    assert pslpy.load("out/learned.psl").weights == summary["weights"]
    assert len(pslpy.load("out/learned.psl").rules) == 3


def test_run_wants_a_config_with_a_phase(run):
    write_config(["infer"], options={"runtime.inference": False})
    assert "runs no phase" in run("run", "config.json")[2]
    assert run("run", "shop.psl")[0] == 2


def test_a_legacy_data_file_with_unlabelled_targets(run):
    write_shop(SHOP)
    Path("targets.txt").write_text("".join(f"{person}\n" for person in range(210)))
    Path("shop.data").write_text(
        "predicates: {Ad/1: closed, Noise/1: closed, Buy/1: open}\n"
        "observations: {Ad: data/Ad.tsv, Noise: data/Noise.tsv}\n"
        "targets: {Buy: targets.txt}\ntruth: {Buy: data/Buy.truth.tsv}\n"
    )
    code, out, _ = run("learn", "shop.psl", "--data", "shop.data", "-o", "new.psl", "--json")
    assert (code, json.loads(out)["method"]) == (0, "paired_dual")
    assert run("infer", "new.psl", "--data", "shop.data")[0] == 0


@pytest.mark.parametrize(
    "name", ["communities", "trust", "faces", "citations", "balance", "ratings"]
)
def test_the_bundled_models_gain_from_learning(run, name):
    run("example", name)
    summary = json.loads(run("learn", f"{name}/{name}.psl", "-o", "new.psl", "--json")[1])
    assert abs(summary["after"] - summary["before"]) > 0.02


def test_plain_priors_stay_fixed_when_learning_again(run):
    write_config(labelled=100)
    assert run("learn", "config.json", "-o", "once.psl")[0] == 0
    config = json.loads(Path("config.json").read_text()) | {"rules": "once.psl"}
    Path("again.json").write_text(json.dumps(config))
    assert run("learn", "again.json", "-o", "twice.psl", "--method", "em(keep=last)")[0] == 0
    once, twice = (Path(name).read_text().splitlines() for name in ("once.psl", "twice.psl"))
    assert twice[0] != once[0]
    assert twice[len(RULES) :] == once[len(RULES) :] != []
