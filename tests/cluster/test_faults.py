"""Lost workers, Ctrl-C, and clusters that cannot serve."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest

import pslpy
from pslpy.cluster import connection
from tests.cluster.programs import RING, ring, shards_of
from tests.dask_cluster import local_cluster

pytestmark = pytest.mark.usefixtures("cutting")


def once(phase, act):
    """A progress function that acts the first time that it hears of `phase`."""
    waiting = [act]
    return lambda name, *_: waiting.pop()() if name == phase and waiting else None


def keys(client):
    return client.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.tasks))


def assert_none_left(client, before):
    deadline = time.monotonic() + 20
    while (left := keys(client) - before) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not left


def test_a_killed_worker_changes_no_answer(cluster):
    model = pslpy.parse(RING)
    expected = model.infer(ring())
    earlier = model.infer(ring(), cluster=cluster)
    victim, process = min(cluster.run(os.getpid).items())
    kill = once("solving", lambda: os.kill(process, signal.SIGKILL))
    result = model.infer(ring(), cluster=cluster, progress=kill)
    assert victim not in cluster.nthreads()
    assert shards_of(result).connected
    assert result.status == "solved"
    assert result.objective == pytest.approx(expected.objective, rel=2e-4)
    assert result.max_violation <= 1e-4
    # The forces of an earlier result were on that worker too.
    ours, theirs = (r.groundings(rule=5)["force"].sum() for r in (earlier, expected))
    assert ours == pytest.approx(theirs, rel=0.02)
    cluster.wait_for_workers(2, timeout=60)  # its nanny replaces it


@pytest.mark.parametrize("phase", ["grounding", "solving"])
def test_ctrl_c_leaves_nothing_but_the_users_own(cluster, phase):
    theirs = cluster.submit(abs, -1, pure=False)
    theirs.result()
    before, interrupt = keys(cluster), once(phase, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt) as kept:
        pslpy.parse(RING).infer(ring(rings=2), cluster=cluster, progress=interrupt)
    assert_none_left(cluster, before)
    assert kept.traceback
    assert theirs.key in keys(cluster)


def test_a_dropped_result_leaves_nothing(cluster):
    before = keys(cluster)
    result = pslpy.parse(RING).infer(ring(rings=2), cluster=cluster)
    assert keys(cluster) - before
    del result
    assert_none_left(cluster, before)


def refusal(**options):
    """The data do not exist, so this also shows that nothing is read first."""
    with pytest.raises(pslpy.PSLError) as caught:
        pslpy.parse(RING).infer("no such folder", **options)
    return str(caught.value)


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(connection, "_PATIENCE", 0.1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert f"{address}: no Dask scheduler answers" in refusal(cluster=address)


def test_no_workers_and_then_no_scheduler(monkeypatch):
    monkeypatch.setattr(connection, "_PATIENCE", 0.05)
    with local_cluster(0) as client:
        assert "has no workers" in refusal(cluster=client)
    assert "must be running" in refusal(cluster=client)


def test_another_version_on_the_workers(cluster, monkeypatch):
    monkeypatch.setattr(connection, "_PACKAGE", connection._PACKAGE / "cluster")
    assert "a worker has another version of pslpy" in refusal(cluster=cluster)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": 4}, "must be a Dask client or an address"),
        ({"cluster": ""}, "must be a Dask client or an address"),
        ({"cluster": "nothing://x"}, "no Dask scheduler answers"),
        ({"cluster": "nothing://ann:secret@x"}, "no user or password"),
        ({"cluster": "nothing://x", "store": "postgresql:///x"}, "cannot be combined"),
    ],
)
def test_bad_options(options, message):
    assert message in (text := refusal(**options))
    assert "secret" not in text


def test_a_missing_extra():
    script = (
        "import sys; sys.modules['distributed'] = None; from pslpy.cli.main import main\n"
        "sys.exit(main(['infer', 'models/karate/karate.psl', '--cluster', 'nothing://x']))"
    )
    folder = connection._PACKAGE.parent
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=folder
    )
    assert done.returncode == 2
    assert "pip install '.[cluster]'" in done.stderr
