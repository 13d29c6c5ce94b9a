"""Partial Cholesky factorisation of the Gram matrix, shifted so that it underestimates an RSS."""

import math

from wavepick.engine.search.kernels.jit import jit_inline
from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.simd import (
    Vector,
    broadcast,
    disable_unrolling,
    load,
    splat,
    store,
    subtract_product,
)
from wavepick.engine.search.kernels.workspace import ProjectionWorkspace

UNIT_ROUNDOFF = 2.0**-53
SCORE_TOLERANCE = 1e-9
"""Relative margin on the threshold, which covers the rounding error of the QR scores."""


@jit_inline
def _store_factor_row(
    projection: ProjectionWorkspace, position: int, row: int, values: Vector
) -> None:
    store(projection.cholesky_factor, position, row, values)
    residual_diagonal = subtract_product(
        load(projection.residual_diagonal, position, 0), values, values
    )
    store(projection.residual_diagonal, position, 0, residual_diagonal)


@jit_inline
def project_out_union(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    union_size: int,
    active_count: int,
    threshold: float,
) -> bool:
    """Eliminate the union, and then y, from the active panels of the Gram matrix.

    `threshold` is first subtracted from y's diagonal entry. Further columns then fail to beat it
    exactly when their block of the Schur complement is positive definite. Return False if a pivot
    is not positive, in which case nothing can be pruned.
    """
    gram = problem.gram
    union = projection.union
    factor = projection.cholesky_factor
    union[union_size] = problem.column_count
    row_count = union_size + 1
    # The shift exceeds the rounding error of factorising the union, y and a triple.
    matrix_order = row_count + 3
    shift = UNIT_ROUNDOFF * (matrix_order * matrix_order / 2 + 3 * matrix_order + 8)

    for i in range(row_count):
        panel = union[i] >> 3
        lane = union[i] & 7
        projection.residual_diagonal[i >> 3, 0, i & 7] = problem.diagonal[panel, 0, lane] - shift
        for previous_row in range(i):
            disable_unrolling(True)
            factor[i >> 3, previous_row, i & 7] = gram[panel, union[previous_row], lane]
    padded_threshold = threshold * (1 + SCORE_TOLERANCE)
    projection.residual_diagonal[union_size >> 3, 0, union_size & 7] -= padded_threshold

    union_panel_count = (row_count + 7) >> 3
    for k in range(active_count):
        panel = projection.active_panels[k]
        projection.panel_positions[panel] = union_panel_count + k
        store(
            projection.residual_diagonal,
            union_panel_count + k,
            0,
            load(problem.diagonal, panel, 0) - splat(shift),
        )
        for i in range(row_count):
            disable_unrolling(True)
            store(factor, union_panel_count + k, i, load(gram, panel, union[i]))

    for i in range(row_count):
        pivot_panel = i >> 3
        lane = i & 7
        pivot = projection.residual_diagonal[pivot_panel, 0, lane]
        if not pivot > 0:
            return False
        scale = splat(1 / math.sqrt(pivot))
        for position in range((i + 1) >> 3, union_panel_count + active_count, 4):
            sum0 = load(factor, position, i)
            sum1 = load(factor, position + 1, i)
            sum2 = load(factor, position + 2, i)
            sum3 = load(factor, position + 3, i)
            for previous_row in range(i):
                disable_unrolling(True)
                weight = broadcast(factor, pivot_panel, previous_row, lane)
                sum0 = subtract_product(sum0, weight, load(factor, position, previous_row))
                sum1 = subtract_product(sum1, weight, load(factor, position + 1, previous_row))
                sum2 = subtract_product(sum2, weight, load(factor, position + 2, previous_row))
                sum3 = subtract_product(sum3, weight, load(factor, position + 3, previous_row))
            _store_factor_row(projection, position, i, sum0 * scale)
            _store_factor_row(projection, position + 1, i, sum1 * scale)
            _store_factor_row(projection, position + 2, i, sum2 * scale)
            _store_factor_row(projection, position + 3, i, sum3 * scale)
        projection.residual_diagonal[pivot_panel, 0, lane] = pivot
    return True
