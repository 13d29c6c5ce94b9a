"""Refinement of subsets among the columns that the spacing skipped."""

import numpy as np

from wavepick.engine.search.kernels.refinement import refine_in_place
from wavepick.engine.search.kernels.workspace import create_qr_workspace
from wavepick.engine.search.ranking import find_unique_rows
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray


def refine_subsets(
    vectors: FloatArray, usable_mask: BoolArray, spacing: int, subsets: IntArray
) -> IntArray:
    """Return the distinct subsets after coordinate descent on r2, within half of `spacing`."""
    initial_subsets = np.ascontiguousarray(subsets)
    refined_subsets = initial_subsets.copy()
    refine_in_place(
        vectors,
        create_qr_workspace(vectors),
        usable_mask,
        spacing // 2,
        initial_subsets,
        refined_subsets,
    )
    refined_subsets.sort(axis=1)
    return refined_subsets[find_unique_rows(refined_subsets)]
