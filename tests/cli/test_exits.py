"""What `pslpy infer` and `pslpy example` print, write and exit with."""

import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from pslpy.cli.main import main

SHOP = "3: Ad(P) -> Buy(P) ^2\n1: !Buy(P) ^2\n"
CONTRADICTION = "Ad(P) -> Buy(P) .\nBuy(P) <= 0.4 .\n"
BROKEN = SHOP + "Ad(P) <= 0.6 .\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    def run(*arguments):
        try:
            code = main(arguments)
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


def shop(rules=SHOP, ads="ann\t1\nbob\t0.2\n", targets="ann\nbob\n"):
    Path("data").mkdir(exist_ok=True)
    Path("data/Ad.tsv").write_text(ads)
    Path("data/Buy.targets.tsv").write_text(targets)
    Path("shop.psl").write_text(rules)
    return "shop.psl"


def config(rules):
    predicates = {"Ad/1": {"observations": [["ann"]]}, "Buy/1": {"targets": [["ann"]]}}
    Path("shop.json").write_text(
        json.dumps({"rules": rules.splitlines(), "predicates": predicates})
    )
    return "shop.json"


def written(path="out/BUY.txt"):
    rows = (line.split("\t") for line in Path(path).read_text().splitlines())
    return {name: float(value) for name, value in rows}


def test_solves_and_writes(command):
    # 3 (ad - buy)^2 + buy^2 is least at buy = 3/4 ad.
    code, out, err = command("infer", shop(), "-o", "out")
    assert (code, err) == (0, "")
    assert out.startswith("solved")
    assert written() == pytest.approx({"ann": 0.75, "bob": 0.15}, abs=1e-3)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"rules": "1: Ad(P) -> Buy(Q)"}, ["shop.psl:1:17", "Q is unbound", "^", "fix:"]),
        ({"rules": SHOP + "1: !Buy(P, Q)"}, ["shop.psl:3:", "Buy", "argument"]),
        ({"rules": "1: Ad(P) -> Buy(P) ^3"}, ["shop.psl:1:", "^"]),
        ({"rules": "1: Adz(P) -> Buy(P)"}, ["Adz", "Ad.tsv"]),
        ({"rules": SHOP + "infer admm(tolerence=0.1)"}, ["shop.psl:3:", "tolerance"]),
        ({"rules": "# nothing\n"}, ["no rules"]),
        ({"rules": "-1: Ad(P) -> Buy(P) ^2"}, ["shop.psl:1:", "negative"]),
        ({"rules": "-1: Ad(P) -> Buy(P)"}, ["shop.psl:1:", "negative"]),
        ({"ads": "ann\t1\nbob\t1.5\n"}, ["Ad.tsv:2", "1.5"]),
        ({"ads": "ann\t1\nbob\t1\t1\n"}, ["Ad.tsv:2"]),
        ({"ads": "ann\t1\nbob\t1\nann\t0.5\n"}, ["Ad.tsv:3", "ann"]),
        ({"targets": "ann\n"}, ["shop.psl:1:13", "Buy(bob)", "neither observed nor a target"]),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(command, files, words):
    code, out, err = command("infer", shop(**files), "-o", "out", "--json")
    assert (code, out) == (2, "")
    assert [word for word in words if word not in err] == [], err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["infer", "absent.psl"], "absent.psl"),
        (["infer", "data"], "data"),
        (["infer", "shop.psl", "--data", "absent"], "absent"),
        (["infer", "shop.psl", "--threads", "0"], "threads"),
        (["infer", "shop.psl", "--seed", "-1"], "seed"),
        (["infer", "shop.psl", "--method", "amdm"], "admm"),
        (["infer", "shop.psl", "-o", "shop.psl"], "shop.psl"),
        (["infer", "shop.psl", "-o", "shop.psl/out"], "shop.psl"),
        (["infer"], "MODEL"),
        (["example", "karat"], "karate"),
    ],
)
def test_bad_usage_exits_2(command, arguments, word):
    shop()
    code, out, err = command(*arguments)
    assert (code, out) == (2, "")
    assert word in err
    assert Path("shop.psl").read_text() == SHOP


@pytest.mark.parametrize("write", [shop, config])
def test_contradictory_hard_rules_exit_3(command, write):
    code, out, err = command("infer", write(CONTRADICTION), "-o", "out", "--json")
    assert (code, json.loads(out)["status"]) == (3, "infeasible")
    for words in (*CONTRADICTION.splitlines(), "Buy(ann)"):
        assert words in err
    assert "bob" not in err
    assert not Path("out").exists()


def test_observations_that_break_a_hard_rule_exit_3(command):
    code, out, err = command("infer", shop(BROKEN), "-o", "out", "--json")
    assert (code, json.loads(out)["status"]) == (3, "infeasible")
    assert json.loads(out)["max_violation"] == pytest.approx(0.4)
    assert "Ad(P) <= 0.6 ." in err and "Ad(ann)" in err and "bob" not in err
    assert not Path("out").exists()


def test_under_a_java_config_that_is_a_warning(command):
    code, _, err = command("infer", config(BROKEN), "-o", "out")
    assert code == 0
    assert err.startswith("warning") and "Ad(P) <= 0.6 ." in err and "Ad(ann)" in err
    assert written() == pytest.approx({"ann": 0.75}, abs=1e-3)


def test_a_linear_reward_is_allowed(command):
    # buy^2 - buy / 2 is least at 1/4.
    assert command("infer", config("-0.5: !Buy(P)\n1: !Buy(P) ^2"), "-o", "out")[0] == 0
    assert written() == pytest.approx({"ann": 0.25}, abs=1e-3)


def test_a_failed_run_leaves_earlier_results_alone(command):
    command("infer", shop(), "-o", "out")
    before = written()
    for rules, code in ((CONTRADICTION, 3), ("1: Ad(P) -> Buy(Q)", 2)):
        assert command("infer", shop(rules), "-o", "out")[0] == code
        assert (os.listdir("out"), written()) == (["BUY.txt"], before)


def test_files_are_written_all_or_none(command):
    shop(SHOP + "1: Buy(P) -> Keep(P) ^2")
    Path("data/Keep.targets.tsv").write_text("ann\nbob\n")
    Path("out/KEEP.txt").mkdir(parents=True)
    Path("out/BUY.txt").write_text("old\t1\n")
    code, _, err = command("infer", "shop.psl", "-o", "out")
    assert code == 2 and "KEEP.txt" in err
    assert (sorted(os.listdir("out")), written()) == (["BUY.txt", "KEEP.txt"], {"old": 1})


def test_json_is_all_that_a_real_process_prints():
    arguments = [sys.executable, "-m", "pslpy", "infer", shop(SHOP + "2: !Buy(P) ^2"), "--json"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    summary = json.loads(done.stdout, parse_constant=pytest.fail)
    assert "warning" in done.stderr  # of the repeated rule
    assert (summary["status"], summary["variables"], summary["potentials"]) == ("solved", 2, 4)
    assert summary["objective"] == pytest.approx(0.75 * (1 + 0.2**2), rel=2e-4)
    assert {"max_violation", "iterations", "seconds", "metrics"} <= set(summary)


def test_example_is_listed_copied_and_runs(command):
    assert "karate" in command("example")[1]
    assert command("example", "karate", "club")[0] == 0
    code, out, _ = command("infer", "club/karate.psl", "--json")
    assert code == 0
    assert json.loads(out)["metrics"]["Faction"]["accuracy"] > 0.9
    Path("club/karate.psl").write_text("# my own changes")
    assert command("example", "karate", "club")[0] == 2
    assert Path("club/karate.psl").read_text() == "# my own changes"


def test_the_iteration_limit_exits_3(command):
    command("example", "karate", "club")
    method = "admm(max_iterations=1, tolerance=1e-9)"
    code, out, err = command("infer", "club/karate.psl", "--json", "--method", method)
    assert (code, json.loads(out)["status"]) == (3, "not_converged")
    assert "max_iterations" in err


def test_any_number_of_threads_writes_the_same_bytes(command):
    random, people = Random(0), range(30_000)
    shop(
        SHOP + "2: Knows(P, Q) & Buy(P) -> Buy(Q) ^2",
        ads="".join(f"p{n}\t{random.random():.3f}\n" for n in people),
        targets="".join(f"p{n}\n" for n in people),
    )
    pairs = (f"p{n}\tp{other}\n" for n in people for other in random.sample(people, 10))
    Path("data/Knows.tsv").write_text("".join(pairs))
    for threads in "123":
        assert command("infer", "shop.psl", "-o", threads, "--threads", threads)[0] == 0
    assert len({Path(threads, "BUY.txt").read_bytes() for threads in "123"}) == 1


def test_output_never_joins_or_replaces_the_data(command):
    code, _, errors = command("infer", shop(), "-o", "./data/")
    assert code == 2 and "it is the data folder" in errors and not Path("data/BUY.txt").exists()
    Path("BUY.txt").write_text("ann\n")
    predicates = {"Buy/1": {"targets": ["BUY.txt"]}}
    Path("c.json").write_text(json.dumps({"rules": ["1: !Buy(P)"], "predicates": predicates}))
    code, _, errors = command("infer", "c.json", "-o", ".")
    assert code == 2 and "were read from it" in errors and Path("BUY.txt").read_text() == "ann\n"
    assert command("infer", "c.json", "-o", "data")[0] == 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(("redirection", "code"), [(">/dev/full", 2), (">&-", 0), ("2>&-", 0)])
def test_a_full_or_closed_stream_gives_no_traceback(redirection, code):
    line = ["sh", "-c", f'"$0" -m pslpy infer {shop()} {redirection}', sys.executable]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr
