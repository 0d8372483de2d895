"""Learning over shards against the same learner in one process."""

import os
import signal
from dataclasses import replace

import numpy as np
import pytest

import pslpy
from pslpy.api.learning import Request, _identity, make_task, open_lesson
from pslpy.learning import course
from pslpy.learning.chain import Chain
from pslpy.learning.checkpoints import digest
from pslpy.learning.pseudolikelihood import Conditionals
from pslpy.resources import Resources
from tests.learning.lessons import MIXED, mixed, task_for

RULES = MIXED + "-0.2: Odd(A)\n"


def islands(seed, count=4, nodes=6):
    """Unlinked networks, each with two unlabelled nodes."""
    data = {}
    for at in range(count):
        for name, rows in mixed(seed + at, nodes).items():
            named = 2 if name == "Link" else 1
            rows = [(*(node + at * nodes for node in row[:named]), *row[named:]) for row in rows]
            data[name] = data.get(name, []) + rows
    return data


def spread_task(cluster, data):
    request = Request(data, resources=Resources(cluster=cluster))
    return make_task(open_lesson(pslpy.parse(RULES)._definition, request, {}), request)


def assert_alike(there, here, iterations, error, **options):
    ours, theirs = (Chain(task, watched=True, **options) for task in (there, here))
    found, expected = (chain.advance(here.start, iterations) for chain in (ours, theirs))
    assert found == pytest.approx(expected, abs=error)
    assert ours.values == pytest.approx(theirs.values, abs=error)
    return theirs.values


def weights_of(learned):
    return [*learned.weights, *learned.table(0).sort_values("C").weight]


@pytest.mark.filterwarnings("ignore:.*negative weight")
class TestAgreement:
    def test_every_learner_takes_the_same_steps(self, cluster, monkeypatch):
        monkeypatch.setattr("pslpy.learning.margins._ITERATIONS", 3)
        monkeypatch.setattr("pslpy.learning.chain._MOST_ITERATIONS", 6)
        here, there = task_for(RULES, islands(0)), spread_task(cluster, islands(0))
        assert not there.problem.potentials and len(there.host.map(id)) == 2
        ours, theirs = (digest(_identity(None, task, None)) for task in (there, here))
        assert ours == theirs  # so either can resume the other's checkpoint
        for name, learner in course.ROUNDS.items():
            settings = course.LEARNERS[name]()
            ours, theirs = learner(there, settings), learner(here, settings)
            for _ in range(2):
                found, expected = next(ours), next(theirs)
                assert found.weights == pytest.approx(expected.weights, rel=1e-9), name
                assert found.objective == pytest.approx(expected.objective, rel=1e-9), name

    def test_a_component_that_is_cut(self, cluster, cutting):
        here, there = task_for(RULES, mixed(0)), spread_task(cluster, mixed(0))
        assert there.host.connected
        assert np.array_equal(there.counts, here.counts) and there.slopes.any()
        for clamped in (False, True):
            values = assert_alike(there, here, 3, 1e-9, clamped=clamped, local=True)
        found, expected = (Conditionals(task, 4).loss(here.start, values) for task in (there, here))
        assert np.r_[found] == pytest.approx(np.r_[expected])
        # Soft truth bends the curves, so some rows get local copies: only the limit is the same.
        soft = [replace(task, truth=0.1 + 0.7 * task.truth) for task in (there, here)]
        assert_alike(*soft, 40, 2e-3, clamped=True)

    def test_a_killed_worker_does_not_spoil_a_run_with_validation_data(self, cluster):
        killed = []

        def progress(phase, share, note):
            if note.startswith("round 2,") and not killed:
                killed.append(min(cluster.run(os.getpid).values()))
                os.kill(killed[0], signal.SIGKILL)

        model = pslpy.parse(RULES + "evaluate Is: mse\ninfer admm(tolerance=1e-3)")
        options = {"method": "paired_dual(rounds=4, iterations=30, refine=0, keep=last)"}
        options["validation"] = islands(9)
        theirs = model.learn(islands(0), **options)
        ours = model.learn(islands(0), cluster=cluster, progress=progress, **options)
        cluster.wait_for_workers(2, timeout=60)
        assert killed and ours.learning.iterations > theirs.learning.iterations
        assert weights_of(ours) == pytest.approx(weights_of(theirs), rel=0.01)
        assert ours.learning.curve[-1][3:] == pytest.approx(theirs.learning.curve[-1][3:], rel=0.01)
