"""A killed run goes on from its checkpoint, and no other run does."""

import errno
import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import pslpy
from pslpy.cli.main import main
from pslpy.learning import checkpoints, course
from tests.learning.lessons import MIXED, SHOP, mixed, shop
from tests.learning.test_commands import write_shop

OUTPUT, CHECKPOINT = Path("new.psl"), Path("new.psl.pslpy-checkpoint")
SHORT = {"method": "bilevel(rounds=5)"}
RAW = "rounds=20, tolerance=0, keep=last, refine=0"


class KilledError(Exception):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(checkpoints, "_INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "_SHARE", np.inf)


def killed(rules, data, at=("learning", 14), **options):
    def progress(phase, share, note):
        if phase == at[0] and note.startswith(f"round {at[1]},"):
            raise KilledError

    with pytest.raises(KilledError):
        pslpy.parse(rules).learn(data, output=OUTPUT, progress=progress, **options)
    assert list(Path().iterdir()) == [CHECKPOINT]


def again(rules, data, news, **options):
    with pytest.warns(pslpy.PSLWarning, match=f"new.psl.pslpy-checkpoint .*{news}"):
        learned = pslpy.parse(rules).learn(data, output=OUTPUT, **options)
    assert not CHECKPOINT.exists()
    return learned


def test_kill_9(capsys):
    write_shop()
    arguments = ["learn", "shop.psl", "-o", "new.psl", "--json"]
    arguments += ["--method", "bilevel(rounds=60, tolerance=0)"]
    # The child's clock runs fast, and it waits to be killed once it has written a checkpoint.
    script = """if True:
        import itertools, os, sys
        from pslpy.cli import console, main
        from pslpy.learning import checkpoints
        checkpoints.monotonic = itertools.count(step=0.1).__next__
        path = "new.psl.pslpy-checkpoint"
        console.Console.progress = lambda *_: os.path.exists(path) and input("!")
        main.main(sys.argv[1:])
    """
    command = [sys.executable, "-c", script, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.read(1) == b"!"
        child.kill()
        assert child.wait() == -9
    assert not OUTPUT.exists()
    assert main(arguments) == main(arguments) == 0
    out, err = capsys.readouterr()
    resumed, unbroken = map(json.loads, out.splitlines())
    assert err.count("learning resumes") == 1
    assert 0 < resumed["resumed"] < resumed["rounds"] == 60 and "resumed" not in unbroken
    assert resumed["after"] == pytest.approx(unbroken["after"], abs=1e-3)
    assert sorted(path.name for path in Path().iterdir()) == ["data", "new.psl", "shop.psl"]


@pytest.mark.parametrize("name", [name for name in course.ROUNDS if name != "search"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(eager, name):
    # The chains begin again from a solve, which only changes a learner whose chains lag.
    lag = {"paired_dual": ", iterations=60", "bilevel": ", iterations=300"}.get(name, "")
    method = f"{name}({RAW}{lag})"
    killed(MIXED, mixed(0), method=method)
    resumed = again(MIXED, mixed(0), "resumes", method=method)
    unbroken = pslpy.parse(MIXED).learn(mixed(0), method=method)
    assert resumed.weights == pytest.approx(unbroken.weights, rel=0.1, abs=0.02)
    assert resumed.learning.resumed == 14
    ours, theirs = (
        [(p.round, p.training is None) for p in each.learning.curve] for each in (resumed, unbroken)
    )
    assert ours == theirs


def test_search_keeps_its_record(eager):
    killed(SHOP, shop(), method=f"search({RAW})")
    curve = again(SHOP, shop(), "resumes", method=f"search({RAW})").learning.curve
    assert curve[15].objective <= curve[14].objective + 1e-4 < curve[1].objective


def test_a_finished_learner_is_not_run_again_before_its_refinement(eager, monkeypatch):
    unbroken = pslpy.parse(SHOP).learn(shop()).learning
    killed(SHOP, shop(), ("refining", 9))
    monkeypatch.delitem(course.ROUNDS, "energy")
    learning = again(SHOP, shop(), "resumes").learning
    assert learning.resumed == unbroken.rounds - unbroken.refined + 9
    assert learning.after == pytest.approx(unbroken.after, abs=1e-3)


@pytest.mark.parametrize(
    ("rules", "change", "options"),
    [
        (SHOP.replace("1: !", "2: !"), {}, {}),
        (SHOP + "evaluate Buy: mse", {}, {}),
        (SHOP, {"Ad": [(0, 0.123), *shop()["Ad"][1:]]}, {}),
        (SHOP, {"Buy.truth": shop(1)["Buy.truth"]}, {}),
        (SHOP, {}, {"seed": 1}),
        (SHOP, {}, {"method": "bilevel(rounds=6)"}),
        (SHOP, {}, {"validation": shop(2)}),
    ],
)
def test_another_run_starts_afresh(eager, rules, change, options):
    killed(SHOP, shop(), ("learning", 3), **SHORT)
    options = SHORT | options
    learned = again(rules, shop() | change, "another model, data", **options)
    assert not learned.learning.resumed
    assert learned.weights == pslpy.parse(rules).learn(shop() | change, **options).weights


@pytest.mark.parametrize("harm", ["cut", "flip", "pickle", "reshape", "version"])
def test_a_checkpoint_that_cannot_be_trusted_is_not_used(eager, harm):
    killed(SHOP, shop(), ("learning", 3), **SHORT)
    content = CHECKPOINT.read_bytes()
    with np.load(CHECKPOINT, allow_pickle=False) as file:
        arrays = dict(file)
    with CHECKPOINT.open("wb") as stream:
        if harm == "cut":
            stream.write(content[: len(content) // 2])
        elif harm == "flip":
            stream.write(content.replace(arrays["1.weights"].tobytes(), bytes(24)))
        else:
            weights = np.array([print if harm == "pickle" else 1.0])
            change = {"format": 2} if harm == "version" else {"1.weights": weights}
            np.savez(stream, **arrays | change)
    news = "another version" if harm == "version" else "damaged"
    assert not again(SHOP, shop(), news, **SHORT).learning.resumed


def test_a_short_run_writes_none(monkeypatch):
    monkeypatch.setattr(checkpoints, "monotonic", lambda: 0.0)
    seen = set()
    with warnings.catch_warnings(action="error"):
        pslpy.parse(SHOP).learn(
            shop(), output=OUTPUT, progress=lambda *_: seen.update(Path().iterdir())
        )
    assert not seen


def test_a_full_disk_spoils_neither_the_checkpoint_nor_the_earlier_model(eager, monkeypatch):
    killed(SHOP, shop(), ("learning", 3), **SHORT)
    OUTPUT.write_text(SHOP)
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def full(stream, **_):
        stream.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    with pytest.raises(pslpy.PSLError, match=r"pslpy-checkpoint: No space left"):
        again(SHOP, shop(), "resumes", **SHORT)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
