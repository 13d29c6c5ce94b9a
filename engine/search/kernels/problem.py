"""The data of one search, laid out for the kernels."""

from typing import NamedTuple

from wavepick.engine.utils.arrays import FloatArray, IntArray


class SearchProblem(NamedTuple):
    """Unit-norm columns followed by a unit-norm y, so that an RSS equals 1 - r2.

    vectors: shape (column_count + 1, vector_count, LANE_COUNT), the data that score a subset.
    gram: shape (panels, padded columns, LANE_COUNT), the inner products, used only for pruning.
        That of columns i and j is gram[j // LANE_COUNT, i, j % LANE_COUNT].
    diagonal: shape (panels, 1, LANE_COUNT), the diagonal of `gram`.
    column_order: for each column of `gram`, its index in `vectors`. Subsets hold the latter.
    split_coordinates: an ascending coordinate for each column of `gram`, used to bisect bands.
    """

    column_count: int
    vectors: FloatArray
    gram: FloatArray
    diagonal: FloatArray
    column_order: IntArray
    split_coordinates: FloatArray
