"""Kernels that score a subset: its RSS by QR of the data, never from the Gram matrix."""

import math

from wavepick.engine.search.kernels.jit import jit_helper, jit_inline, jit_kernel
from wavepick.engine.search.kernels.simd import (
    add_product,
    load,
    splat,
    store,
    subtract_product,
    sum_lanes,
)
from wavepick.engine.search.kernels.workspace import QRWorkspace
from wavepick.engine.utils.arrays import FloatArray, IntArray


@jit_inline
def compute_dot_product(vectors: FloatArray, first: int, second: int) -> float:
    even = splat(0.0)
    odd = splat(0.0)
    for i in range(0, vectors.shape[1], 2):
        even = add_product(even, load(vectors, first, i), load(vectors, second, i))
        odd = add_product(odd, load(vectors, first, i + 1), load(vectors, second, i + 1))
    return float(sum_lanes(even + odd))


@jit_helper
def compute_inverse_row(qr_workspace: QRWorkspace, row: int, size: int) -> float:
    """Store `row` of R^-1 in `qr_workspace.inverse_row`; return its squared norm, the VIF."""
    r_factor = qr_workspace.r_factor
    inverse_row = qr_workspace.inverse_row
    squared_norm = 0.0
    for column in range(row, size):
        value = 1.0 if column == row else 0.0
        for k in range(row, column):
            value -= inverse_row[k] * r_factor[k, column]
        inverse_row[column] = value * r_factor[column, column]
        squared_norm += inverse_row[column] ** 2
    return squared_norm


@jit_helper
def compute_rss(vectors: FloatArray, qr_workspace: QRWorkspace, size: int) -> float:
    """Return the RSS of `qr_workspace.subset[:size]`, or infinity if a VIF exceeds `max_vif`.

    Uses modified Gram-Schmidt on the columns and y, which is backward stable. Afterwards `basis`
    holds Q and the residual, and `r_factor` holds [R, Q'y] with the reciprocals of R's diagonal.
    """
    basis = qr_workspace.basis
    r_factor = qr_workspace.r_factor
    vector_count = vectors.shape[1]
    for j in range(size + 1):
        source = qr_workspace.subset[j] if j < size else len(vectors) - 1
        for i in range(vector_count):
            store(basis, j, i, load(vectors, source, i))
    for j in range(size):
        squared_norm = compute_dot_product(basis, j, j)
        if not squared_norm * qr_workspace.max_vif >= 1:
            return math.inf
        r_factor[j, j] = 1 / math.sqrt(squared_norm)
        for i in range(vector_count):
            store(basis, j, i, load(basis, j, i) * splat(r_factor[j, j]))
        for column in range(j + 1, size + 1):
            r_factor[j, column] = compute_dot_product(basis, j, column)
        for column in range(j + 1, size + 1):
            coefficient = splat(r_factor[j, column])
            for i in range(vector_count):
                remainder = subtract_product(load(basis, column, i), coefficient, load(basis, j, i))
                store(basis, column, i, remainder)
    for j in range(size - 1):
        if compute_inverse_row(qr_workspace, j, size) > qr_workspace.max_vif:
            return math.inf
    return compute_dot_product(basis, size, size)


@jit_helper
def sort_subset(subset: IntArray, size: int) -> None:
    """Sort `subset[:size]` in place, so that a subset's score is bitwise reproducible."""
    for i in range(1, size):
        while i > 0 and subset[i - 1] > subset[i]:
            subset[i - 1], subset[i] = subset[i], subset[i - 1]
            i -= 1


@jit_kernel
def score_subsets(
    vectors: FloatArray, qr_workspace: QRWorkspace, subsets: IntArray, scores: FloatArray
) -> None:
    """Fill `scores` with the RSS of each ascending row of `subsets`."""
    for row in range(len(subsets)):
        for j in range(subsets.shape[1]):
            qr_workspace.subset[j] = subsets[row, j]
        scores[row] = compute_rss(vectors, qr_workspace, subsets.shape[1])
