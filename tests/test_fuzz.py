"""Damaged input gives a result or a PSLError, and nothing else. tests/bench/fuzz.py runs more."""

import pytest

from tests.bench.fuzz import PLAN, Readers


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    return Readers(tmp_path_factory.mktemp("fuzz"))


@pytest.mark.parametrize("reader", PLAN)
def test_damaged_input(readers, reader):
    count, sparing = PLAN[reader]
    seeds = range(max(count // 100, 150))
    outcomes = [readers.outcome(reader, seed, use=seed % (3 * sparing) == 0) for seed in seeds]
    assert 0 < outcomes.count("refused") < len(outcomes)
