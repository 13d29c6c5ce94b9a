"""Kernels that compute cross-validation errors without refitting.

With Q an orthonormal basis of a model's weighted design matrix and e its residuals, leaving out
rows g changes the coefficients on Q by d, where (I - Qg'Qg) d = -Qg'eg. Their errors are eg - Qg d.
The split kernels process eight models at once, one in each SIMD lane.
"""

import math
from typing import NamedTuple

from wavepick.engine.search.kernels.jit import jit_helper, jit_inline, jit_kernel
from wavepick.engine.search.kernels.scoring import compute_inverse_row, compute_rss
from wavepick.engine.search.kernels.simd import (
    Vector,
    add_product,
    compare_greater,
    compute_sqrt,
    load,
    select_if_greater,
    splat,
    store,
    subtract_product,
)
from wavepick.engine.search.kernels.workspace import LANE_COUNT, QRWorkspace, allocate_aligned
from wavepick.engine.utils.arrays import FloatArray, IntArray

MIN_PIVOT = 1e-10
"""Below this pivot, a split's training rows are rank deficient and the model is rejected."""
_MAX_JACOBI_SWEEPS = 30
_ROW_BLOCK_SIZE = 32  # a block of rows fits in the CPU cache


class BatchWorkspace(NamedTuple):
    """Scratch arrays for eight models of one size, each of shape (rows, columns, LANE_COUNT).

    design: for each data row, the intercept column of Q, the rest of Q, then the residual.
    r_factor: the augmented matrix [R, Q'y].
    system: the equations of one split, overwritten by their Cholesky factor.
    coefficient_update: d.
    errors: one entry for each error index.
    jacobi_matrix: the matrix whose singular vectors are the principal components.
    """

    design: FloatArray
    r_factor: FloatArray
    system: FloatArray
    coefficient_update: FloatArray
    errors: FloatArray
    jacobi_matrix: FloatArray


def create_batch_workspace(row_count: int, size: int, error_count: int) -> BatchWorkspace:
    return BatchWorkspace(
        design=allocate_aligned(row_count, size + 2),
        r_factor=allocate_aligned(size, size + 1),
        system=allocate_aligned(size + 2, size + 2),
        coefficient_update=allocate_aligned(1, size + 1),
        errors=allocate_aligned(1, error_count),
        jacobi_matrix=allocate_aligned(size + 2, size),
    )


class SplitIndices(NamedTuple):
    """The held-out rows of each split: split s holds out rows[offsets[s] : offsets[s + 1]].

    The error of rows[i] is accumulated at error_indices[i]: as a sum, or as the largest magnitude
    if `is_worst_case`.
    """

    rows: IntArray
    offsets: IntArray
    error_indices: IntArray
    is_worst_case: bool


@jit_helper
def _factorise_subset(
    vectors: FloatArray, qr_workspace: QRWorkspace, subset: IntArray, row_count: int, min_t: float
) -> float:
    """Return the RSS of `subset`: infinite if it is singular, NaN if any |t| < `min_t`."""
    size = len(subset)
    for j in range(size):
        qr_workspace.subset[j] = subset[j]
    rss = compute_rss(vectors, qr_workspace, size)
    if min_t > 0 and rss < math.inf:
        for j in range(size):
            vif = compute_inverse_row(qr_workspace, j, size)
            coefficient = 0.0
            for column in range(j, size):
                coefficient += (
                    qr_workspace.inverse_row[column] * qr_workspace.r_factor[column, size]
                )
            if coefficient**2 * (row_count - size - 1) < min_t**2 * rss * vif:
                return math.nan
    return rss


@jit_kernel
def compute_loo_errors(
    vectors: FloatArray,
    qr_workspace: QRWorkspace,
    intercept_column: FloatArray,
    subsets: IntArray,
    row_count: int,
    min_t: float,
    scores: FloatArray,
    errors: FloatArray,
) -> None:
    """Fill `scores`, and `errors` with each row's leave-one-out error e / (1 - h).

    intercept_column: shape (1, vector_count, LANE_COUNT).
    errors: shape (subset_count, vector_count, LANE_COUNT).
    """
    size = subsets.shape[1]
    for model in range(len(subsets)):
        scores[model] = _factorise_subset(vectors, qr_workspace, subsets[model], row_count, min_t)
        if not scores[model] < math.inf:
            continue
        for i in range(vectors.shape[1]):
            one_minus_leverage = subtract_product(
                splat(1.0), load(intercept_column, 0, i), load(intercept_column, 0, i)
            )
            for j in range(size):
                one_minus_leverage = subtract_product(
                    one_minus_leverage,
                    load(qr_workspace.basis, j, i),
                    load(qr_workspace.basis, j, i),
                )
            store(
                errors,
                model,
                i,
                load(qr_workspace.basis, size, i) / _mask_small_pivots(one_minus_leverage),
            )


@jit_inline
def _mask_small_pivots(pivot: Vector) -> Vector:
    return select_if_greater(pivot, splat(MIN_PIVOT), pivot, splat(math.nan))


@jit_helper
def _fill_lane(
    batch: BatchWorkspace,
    qr_workspace: QRWorkspace,
    intercept_column: FloatArray,
    size: int,
    lane: int,
) -> None:
    """Copy the QR factors of one model into `lane` of `batch`."""
    for row in range(len(batch.design)):
        batch.design[row, 0, lane] = intercept_column[0, row >> 3, row & 7]
        for j in range(size + 1):
            batch.design[row, j + 1, lane] = qr_workspace.basis[j, row >> 3, row & 7]
    for i in range(size):
        batch.r_factor[i, i, lane] = 1 / qr_workspace.r_factor[i, i]
        for j in range(i + 1, size + 1):
            batch.r_factor[i, j, lane] = qr_workspace.r_factor[i, j]


@jit_helper
def _factorise_split_system(batch: BatchWorkspace, rows: IntArray, size: int) -> None:
    """Factor I - Qg'Qg as LL' in `system`, whose last row becomes L^-1 (-Qg'eg)."""
    design = batch.design
    system = batch.system
    residual_index = size + 1
    for i in range(residual_index + 1):
        for j in range(i + 1):
            store(system, i, j, splat(1.0 if i == j else 0.0))
    for start in range(0, len(rows), _ROW_BLOCK_SIZE):
        end = min(start + _ROW_BLOCK_SIZE, len(rows))
        for i in range(residual_index + 1):
            for j in range(0, min(i + 1, residual_index), 2):
                even = load(system, i, j)
                odd = load(system, i, j + 1)
                for position in range(start, end):
                    value = load(design, rows[position], i)
                    even = subtract_product(even, value, load(design, rows[position], j))
                    odd = subtract_product(odd, value, load(design, rows[position], j + 1))
                store(system, i, j, even)
                store(system, i, j + 1, odd)
    for j in range(residual_index):
        scale = splat(0.0)
        for i in range(j, residual_index + 1):
            value = load(system, i, j)
            for k in range(j):
                value = subtract_product(value, load(system, i, k), load(system, j, k))
            if i == j:
                scale = splat(1.0) / compute_sqrt(_mask_small_pivots(value))
            store(system, i, j, value * scale)


@jit_inline
def _compute_dot_product(matrix: FloatArray, first: int, second: int) -> Vector:
    total = splat(0.0)
    for i in range(matrix.shape[1]):
        total = add_product(total, load(matrix, first, i), load(matrix, second, i))
    return total


@jit_helper
def _orthogonalise_rows(matrix: FloatArray, size: int) -> None:
    """Rotate the first `size` rows into scaled singular vectors, by one-sided Jacobi."""
    zero = splat(0.0)
    one = splat(1.0)
    for _ in range(_MAX_JACOBI_SWEEPS):
        unconverged_mask = 0
        for offset in range(1, size):
            for a in range(size - offset):
                b = a + offset
                squared_norm_a = _compute_dot_product(matrix, a, a)
                squared_norm_b = _compute_dot_product(matrix, b, b)
                inner_product = _compute_dot_product(matrix, a, b)
                # Convergence is quadratic, so a sweep of rotations this small is the last.
                unconverged_mask |= compare_greater(
                    inner_product * inner_product, splat(1e-18) * squared_norm_a * squared_norm_b
                )
                half_difference = (squared_norm_b - squared_norm_a) * splat(0.5)
                radius = compute_sqrt(
                    add_product(half_difference * half_difference, inner_product, inner_product)
                ) + splat(1e-300)
                tangent = inner_product / select_if_greater(
                    zero, half_difference, half_difference - radius, half_difference + radius
                )
                cosine = one / compute_sqrt(add_product(one, tangent, tangent))
                for i in range(size):
                    first = load(matrix, a, i)
                    second = load(matrix, b, i)
                    store(matrix, a, i, subtract_product(first, tangent, second) * cosine)
                    store(matrix, b, i, add_product(second, tangent, first) * cosine)
        if not unconverged_mask:
            break


@jit_helper
def _drop_minor_components(batch: BatchWorkspace, size: int, component_count: int) -> None:
    """Project the right-hand side onto the leading components of the training rows.

    In an orthonormal basis of the training rows, their centred columns are L'R, without L's first
    row and column. The components are the singular vectors of those columns at unit norm.
    """
    system = batch.system
    matrix = batch.jacobi_matrix
    y_row = size
    squared_norms_row = size + 1
    for j in range(size + 1):  # the columns, then y
        for i in range(size):
            value = load(system, size + 1, i + 1) if j == y_row else splat(0.0)
            for k in range(i, min(j + 1, size)):
                value = add_product(value, load(system, k + 1, i + 1), load(batch.r_factor, k, j))
            store(matrix, j, i, value)
    for j in range(size):
        scale = splat(1.0) / compute_sqrt(_compute_dot_product(matrix, j, j))
        for i in range(size):
            store(matrix, j, i, load(matrix, j, i) * scale)
    _orthogonalise_rows(matrix, size)
    for j in range(size):
        store(matrix, squared_norms_row, j, _compute_dot_product(matrix, j, j))
    zero = splat(0.0)
    one = splat(1.0)
    for j in range(size):
        squared_norm = load(matrix, squared_norms_row, j)
        rank = zero
        for other in range(size):
            if other < j:
                rank = rank + select_if_greater(
                    squared_norm, load(matrix, squared_norms_row, other), zero, one
                )
            else:
                rank = rank + select_if_greater(
                    load(matrix, squared_norms_row, other), squared_norm, one, zero
                )
        coefficient = select_if_greater(
            splat(component_count),
            rank,
            zero,
            _compute_dot_product(matrix, j, y_row) / squared_norm,
        )
        for i in range(size):
            remainder = subtract_product(
                load(system, size + 1, i + 1), coefficient, load(matrix, j, i)
            )
            store(system, size + 1, i + 1, remainder)


@jit_helper
def _predict_split(
    batch: BatchWorkspace, splits: SplitIndices, split: int, size: int, component_count: int
) -> None:
    """Accumulate in `batch.errors` the errors of the rows that `split` holds out."""
    start = splits.offsets[split]
    end = splits.offsets[split + 1]
    residual_index = size + 1
    _factorise_split_system(batch, splits.rows[start:end], size)
    if component_count < size:
        _drop_minor_components(batch, size, component_count)
    for j in range(size, -1, -1):
        value = load(batch.system, residual_index, j)
        for i in range(j + 1, residual_index):
            value = subtract_product(
                value, load(batch.system, i, j), load(batch.coefficient_update, 0, i)
            )
        store(batch.coefficient_update, 0, j, value / load(batch.system, j, j))
    for position in range(start, end):
        row = splits.rows[position]
        error_index = splits.error_indices[position]
        error = load(batch.design, row, residual_index)
        previous_error = load(batch.errors, 0, error_index)
        for j in range(residual_index):
            error = subtract_product(
                error, load(batch.design, row, j), load(batch.coefficient_update, 0, j)
            )
        if splits.is_worst_case:
            larger = select_if_greater(
                previous_error * previous_error, error * error, previous_error, error
            )
            # Adding 0 * previous_error propagates a NaN.
            store(batch.errors, 0, error_index, add_product(larger, splat(0.0), previous_error))
        else:
            store(batch.errors, 0, error_index, previous_error + error)


@jit_kernel
def compute_split_errors(
    vectors: FloatArray,
    qr_workspace: QRWorkspace,
    intercept_column: FloatArray,
    subsets: IntArray,
    batch: BatchWorkspace,
    splits: SplitIndices,
    component_count: int,
    min_t: float,
    scores: FloatArray,
    errors: FloatArray,
) -> None:
    """Fill `scores`, and `errors` of shape (subset_count, error_count), over all `splits`.

    A subset larger than `component_count` is solved on that many principal components.
    """
    size = subsets.shape[1]
    error_count = errors.shape[1]
    model = 0
    while model < len(subsets):
        start = model
        lane = 0
        while model < len(subsets) and lane < LANE_COUNT:
            scores[model] = _factorise_subset(
                vectors, qr_workspace, subsets[model], len(batch.design), min_t
            )
            if scores[model] < math.inf:
                _fill_lane(batch, qr_workspace, intercept_column, size, lane)
                lane += 1
            model += 1
        for error_index in range(error_count):
            store(batch.errors, 0, error_index, splat(0.0))
        for split in range(len(splits.offsets) - 1):
            _predict_split(batch, splits, split, size, component_count)
        lane = 0
        for batch_model in range(start, model):
            if scores[batch_model] < math.inf:
                for error_index in range(error_count):
                    errors[batch_model, error_index] = batch.errors[0, error_index, lane]
                lane += 1
