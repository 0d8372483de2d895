"""Models in one process leave each other alone, and leave nothing behind."""

import pickle
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

import pslpy
from pslpy.errors import hushed, warn
from pslpy.locations import bundled, cache_folder
from tests.bench.repeats import CALLS, holdings_around

MODELS = bundled("models")


@cache
def loaded(name):
    return pslpy.load(MODELS / name / f"{name}.psl")


def answer(name, method=None, learner=None):
    model = loaded(name).learn(method=learner) if learner else loaded(name)
    result = model.infer(method=method)
    return model.weights, result.objective, [result[each].to_numpy().tolist() for each in result]


def test_models_in_threads_give_the_answers_that_they_give_alone():
    jobs = [("ratings",), ("karate",), ("karate", "rgs"), ("karate", None, "energy(rounds=3)")]
    alone, start = [answer(*job) for job in jobs], threading.Barrier(len(jobs))

    def together(job):
        start.wait()
        return answer(*job)

    filters, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            assert list(pool.map(together, jobs)) == alone
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == filters


def test_one_thread_does_not_hush_another():
    with pytest.warns(pslpy.PSLWarning) as heard, hushed(), ThreadPoolExecutor(1) as pool:
        warn("dropped")
        pool.submit(warn, "shown").result()
    assert [str(each.message) for each in heard] == ["shown"]


def test_faults_come_back_whole_from_another_process():
    with pytest.raises(pslpy.PSLError) as caught:
        pslpy.parse("1: A(X) -> B(Y)\n1: A(X) -> B(Z)")
    assert len(caught.value.faults) == 2
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("name", CALLS)
def test_repeated_calls_hold_nothing_more(name):
    before, after = holdings_around(CALLS[name](), warm_up=3, calls=10)
    assert after["threads"] <= before["threads"] and after["files"] <= before["files"]
    assert after["objects"] - before["objects"] < 10


def test_no_home_is_needed(tmp_path, monkeypatch):
    def unknown(user):
        raise KeyError(user)

    for name in ("HOME", "XDG_CACHE_HOME", "PSLPY_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", unknown)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert [cache_folder()] == list(tmp_path.glob("pslpy-cache-*")) == list(tmp_path.iterdir())
