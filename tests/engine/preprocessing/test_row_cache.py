import numpy as np
from numpy.testing import assert_array_equal

from wavepick.engine.preprocessing.row_cache import RowCache

VALUES = np.arange(20.0).reshape(5, 4)


def count_computed_rows(cache, factor, rows):
    row_counts = []

    def scale_rows(values):
        row_counts.append(len(values))
        return factor * values

    result = cache.transform_rows(scale_rows, factor, VALUES[rows])
    assert_array_equal(result, factor * VALUES[rows])
    result[:] = np.nan  # the caller owns the result
    return sum(row_counts)


def test_only_new_rows_and_new_parameters_are_computed():
    cache = RowCache(10_000)
    assert count_computed_rows(cache, 2, [0, 1, 2]) == 3
    assert count_computed_rows(cache, 2, [2, 4, 0]) == 1
    assert count_computed_rows(cache, 2, [4, 1]) == 0
    assert count_computed_rows(cache, 3, [4, 1]) == 2


def test_oldest_rows_are_evicted():
    cache = RowCache(VALUES[:2].nbytes)
    assert count_computed_rows(cache, 2, [0, 1, 2]) == 3
    assert count_computed_rows(cache, 2, [1, 2]) == 0
    assert count_computed_rows(cache, 2, [0]) == 1
