"""A run of DCD, or of policy learning, goes on from its checkpoint to the very same model."""

from random import Random

import numpy as np
import pytest

import pslpy
from pslpy.acquisition import trajectory
from pslpy.learning import checkpoints
from pslpy.locations import bundled
from tests.acquisition.conftest import MODELS, shallow
from tests.bench.example_data import clinic

WORDS = bundled("models") / "handwriting"


class Killed(BaseException):
    """Like `kill -9`, it is nothing that a learner catches."""


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(checkpoints, "_INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "_SHARE", np.inf)


def stopping(note, times, stop=Killed):
    seen = []

    def progress(phase, share, said):
        seen.extend([said] * said.startswith(note))
        if len(seen) == times:
            seen.append(None)
            raise stop

    return progress


def resumed(model, data, path, progress, **options):
    with pytest.raises(Killed):
        model.learn(data, output=path, progress=progress, **options)
    with pytest.warns(pslpy.PSLWarning, match="learning resumes"):
        return model.learn(data, output=path, **options)


def assert_same(one, other):
    assert one.weights == other.weights
    np.testing.assert_equal(dict(one._definition.tables), dict(other._definition.tables))


@pytest.mark.parametrize(("amortized", "killed_after"), [("true", 3), ("false", 5)])
def test_dcd_resumes(amortized, killed_after, tmp_path):
    rules = (WORDS / "handwriting.psl").read_text("utf-8").partition("0 per(C, D, E)")[0]
    model = pslpy.parse(f"{rules}infer rgs(restarts=2, amortized={amortized})")
    data = {path.stem: path for path in (WORDS / "data").iterdir()}
    data["Letter.truth"] = np.loadtxt(data["Letter.truth"], str)[:-9].tolist()  # some are guessed
    method, kill = "dcd(rounds=5, tolerance=0)", stopping("gap", killed_after)
    learned = resumed(model, data, tmp_path / "new.psl", kill, method=method)
    assert (learned.learning.resumed, learned.learning.rounds) == (killed_after, 5)
    straight = model.learn(data, method=method)
    assert_same(learned, straight)
    assert learned.learning.iterations == straight.learning.iterations


def test_policy_learning_resumes(tmp_path, monkeypatch):
    model, ward, searches = pslpy.parse(MODELS["local"]), clinic(Random(1), 3), []
    with shallow(steps=2):
        straight, search = model.learn(ward), trajectory.search
        monkeypatch.setattr(
            trajectory, "search", lambda *a, **k: searches.append(1) or search(*a, **k)
        )
        learned = resumed(model, ward, tmp_path / "new.psl", stopping("the policy", 2))
    assert_same(learned, straight)
    assert len(searches) == 2 * 2  # one for each step and fold
    assert learned.learning.resumed == learned.learning.rounds


@pytest.mark.parametrize("when", [("gap", 7), ("the policy", 1)])
def test_ctrl_c_after_the_weights_keeps_them_and_stops(when):
    model, stop = pslpy.parse(MODELS["local"]), stopping(*when, KeyboardInterrupt)
    with pytest.warns(pslpy.PSLWarning, match="the weights are learned, but not the policy"):
        learned = model.learn(
            clinic(Random(1), 3), method="dcd(rounds=5, tolerance=0, keep=last)", progress=stop
        )
    assert (learned.learning.status, learned.learning.rounds) == ("interrupted", 5)
    assert not any(name.startswith("acquire.") for name in learned._definition.tables)
