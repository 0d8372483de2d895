"""Sorting and matching rows of codes, against Python's tuples."""

import numpy as np
import pytest

from pslpy.data.keys import distinct_rows, find_rows, group_rows, row_keys, runs


@pytest.mark.parametrize("spread", [1, 1000, 2**29])  # dense, sparse, and too wide to pack
@pytest.mark.parametrize("arity", [0, 1, 2, 4])
@pytest.mark.parametrize("size", [0, 1, 60])
def test_rows_behave_as_tuples(spread, arity, size):
    random = np.random.default_rng(0)
    table, wanted = (random.integers(-2, 3, (arity, n), np.int32) * spread for n in (size, 30))
    rows, probes = (list(map(tuple, array.T.tolist())) for array in (table, wanted))
    ordered = sorted(set(rows))

    distinct, group = group_rows(table)
    assert list(map(tuple, distinct.T.tolist())) == ordered
    assert group.tolist() == [ordered.index(row) for row in rows]
    np.testing.assert_array_equal(distinct_rows(table), distinct)
    places = [ordered.index(probe) if probe in ordered else -1 for probe in probes]
    assert find_rows(distinct, wanted).tolist() == places

    order, starts, counts = runs(*row_keys(table, wanted))
    for probe, start, count in zip(probes, starts, counts, strict=True):
        equal = [at for at, row in enumerate(rows) if row == probe]
        assert order[start : start + count].tolist() == equal
