"""Any two modes work together, or are refused by name. tests/bench/modes.py tries them all."""

import pytest

import pslpy
from tests.bench.modes import CHOICES, Modes, Trial, covering, refusals
from tests.dask_cluster import cluster  # noqa: F401
from tests.learning.lessons import SHOP, shop

# Learning on a cluster takes many round trips, so tests/cluster and the benchmark cover it.
HERE = CHOICES._replace(learner=(None, "paired_dual", "dcd"), cluster=(None,))
WANTED = [
    *covering(2, HERE),
    Modes("amortize", "rgs(restarts=3, start=admm)", False, True, False, False, "table"),
    Modes(None, "admm", True, True, True, False, None, "duckdb", "400MB", "whole"),
    Modes(None, "rgs(restarts=3)", True, True, True, True, None, "memory", "400MB", "cut"),
    Modes(None, "admm", False, False, False, False, None, "postgresql", None, "whole"),
]


@pytest.fixture(scope="module")
def trial(tmp_path_factory, postgres_server, cluster):  # noqa: F811
    return Trial(tmp_path_factory.mktemp("modes"), postgres_server.url, cluster)


def label(modes):
    return "-".join(name if on is True else on for name, on in modes._asdict().items() if on)


@pytest.mark.parametrize("modes", WANTED, ids=label)
def test_a_combination_agrees_with_the_plain_run_or_is_refused(trial, modes):
    assert (trial.verdict(modes) == "agrees") == (not refusals(modes))


def test_what_dcd_learns_is_searched(tmp_path):
    pslpy.parse(SHOP).learn(shop(), method="dcd(keep=last)", output=tmp_path / "learned.psl")
    assert (tmp_path / "learned.psl").read_text().count("infer rgs") == 1
    assert set(pslpy.load(tmp_path / "learned.psl").infer(shop())["Buy"].value) == {0, 1}
