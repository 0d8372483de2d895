"""Arrays in mapped files behave as they do in memory, and leave nothing behind."""

import errno
import gc
import json
import os
import signal
import subprocess
import sys
import time
import warnings

import numpy as np
import psutil
import pytest

import pslpy
from pslpy import room
from pslpy.resources import memory_size
from tests.random_models import random_case

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's counters")

# 160 x 159 x 158 triples in each of 6 blocks: 24 million potentials over 150,000 variables.
CLOSURE = """
    observed Alike(Item, Item)
    target Same(A: Item, B: Item) where Alike(A, B)
    2: Alike(A, B) -> Same(A, B) ^2
    1: Same(A, B) & Same(B, C) & (A != C) -> Same(A, C) ^2
    3: !Same(A, B) ^2
"""


@pytest.fixture
def no_memory(monkeypatch, tmp_path):
    """Every array goes to a file, in a folder of its own."""
    for name in ("_UNMEASURED", "_SHELF_SHARE", "_WORK_SHARE"):
        monkeypatch.setattr(room, name, 0)
    monkeypatch.setattr(room, "_SMALLEST", 1)
    monkeypatch.setattr(room, "scratch_folder", lambda: str(tmp_path))
    return tmp_path


def outcome(case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = pslpy.parse(case.text).infer(case.data)
    values = [result[name].values.tolist() for name in result]
    return (result.status, result.objective, values), result._database.store.room.spilled


def test_answers_are_the_same_from_files(request):
    cases = [case for case in map(random_case, range(25)) if not case.refusal]
    plain = [outcome(case) for case in cases]
    request.getfixturevalue("no_memory")
    spilled = [outcome(case) for case in cases]
    assert [answer for answer, _ in spilled] == [answer for answer, _ in plain]
    assert not any(size for _, size in plain) and sum(size > 0 for _, size in spilled) > 10


@linux
def test_a_view_keeps_its_file_and_the_last_one_closes_it(no_memory):
    def files():
        links = (os.path.realpath(entry) for entry in os.scandir("/proc/self/fd"))
        return [link for link in links if link.startswith(str(no_memory))]

    own = room.Room(1e9)
    first, view = own.keep(np.ones(5000)), own.keep(np.arange(6000.0).reshape(-1, 3))[1000:]
    del first
    gc.collect()
    assert view.ravel().tolist() == list(range(3000, 6000))
    assert files() and not list(no_memory.iterdir())
    del view
    gc.collect()
    assert not files()


def test_a_full_disk_is_a_clear_error_and_spares_earlier_output(no_memory, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    model, out = pslpy.parse("target Buy(P)\n1: Ad(P) -> Buy(P)\n1: !Buy(P)"), no_memory / "out"
    model.infer({"Ad": ["ann"], "Buy.targets": ["ann"]}, output=out)
    before = (out / "BUY.txt").read_text()
    monkeypatch.setattr(room._File, "cut", full)
    with pytest.raises(pslpy.PSLError, match=r"(?s)No space left.*TMPDIR"):
        model.infer({"Ad": ["bo"], "Buy.targets": ["bo"]}, output=out)
    assert [path.read_text() for path in out.iterdir()] == [before]


@pytest.fixture
def closure(tmp_path):
    items, random = np.arange(960), np.random.default_rng(0)
    a, b = np.nonzero((items[:, None] // 160 == items // 160) & (items[:, None] != items))
    (tmp_path / "data").mkdir()
    rows = np.c_[a, b, random.uniform(0.1, 1, len(a)) * np.where(a // 4 == b // 4, 1, 0.6)]
    np.savetxt(tmp_path / "data" / "Alike.tsv", rows, "%d\t%d\t%.3f")
    (tmp_path / "model.psl").write_text(CLOSURE)
    (tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "pslpy", "infer", tmp_path / "model.psl", "--json"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    return lambda *more: subprocess.Popen(
        [*command, *more], env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def peak_bytes(process):
    """Its own high-water mark: `ru_maxrss` would start from that of this process."""
    peak = 0
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            peak = max([peak, *(int(line.split()[1]) for line in status if "VmHWM" in line)])
        time.sleep(0.01)
    return peak * 1024


@linux
def test_the_limit_holds(closure):
    free = closure()  # also compiles the kernels, if need be
    needed, limited = peak_bytes(free), closure("--memory", "450MB")
    assert peak_bytes(limited) < 450e6 < needed
    answers = [json.loads(process.communicate()[0]) for process in (free, limited)]
    assert answers[0]["objective"] == answers[1]["objective"]
    assert answers[1]["potentials"] > 24e6


@linux
def test_an_interrupted_run_leaves_no_file(closure, tmp_path):
    process = closure("--memory", "450MB", "-o", tmp_path / "out")
    watched = psutil.Process(process.pid)
    while not any(str(tmp_path / "scratch") in part.path for part in watched.memory_maps()):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].decode().splitlines()[-1] == "interrupted"
    assert not list((tmp_path / "scratch").iterdir()) and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("given", "size"), [("2GB", 2e9), ("1.5 g", 1.5e9), ("512MiB", 2**29), (10**9, 1e9)]
)
def test_sizes(given, size):
    assert memory_size(given) == size


@pytest.mark.parametrize("given", ["2", "lots", "-1GB", "10MB", True, float("nan"), "2GB; x"])
def test_bad_sizes(given):
    with pytest.raises(pslpy.PSLError, match="memory"):
        memory_size(given)
