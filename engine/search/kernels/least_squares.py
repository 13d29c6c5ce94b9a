"""Kernels for the least-squares solutions of many subsets."""

from wavepick.engine.search.kernels.jit import jit_inline, jit_kernel
from wavepick.engine.search.kernels.scoring import compute_rss
from wavepick.engine.search.kernels.simd import compute_product_error
from wavepick.engine.search.kernels.workspace import QRWorkspace
from wavepick.engine.utils.arrays import FloatArray, IntArray


@jit_kernel
def compute_r_factors(
    vectors: FloatArray, qr_workspace: QRWorkspace, subsets: IntArray, r_factors: FloatArray
) -> None:
    """Fill `r_factors`, of shape (subset_count, size, size + 1), with each subset's [R, Q'y]."""
    size = subsets.shape[1]
    for model in range(len(subsets)):
        for j in range(size):
            qr_workspace.subset[j] = subsets[model, j]
        compute_rss(vectors, qr_workspace, size)
        for i in range(size):
            r_factors[model, i, i] = 1 / qr_workspace.r_factor[i, i]
            for j in range(i + 1, size + 1):
                r_factors[model, i, j] = qr_workspace.r_factor[i, j]


@jit_inline
def _add_product_compensated(
    total: float, compensation: float, a: float, b: float
) -> tuple[float, float]:
    """Return total + a * b, and `compensation` plus the rounding error of that operation."""
    product = a * b
    new_total = total + product
    rounded_product = new_total - total
    product_error = compute_product_error(a, b)
    total_error = total - (new_total - rounded_product)
    return new_total, compensation + product_error + total_error + (product - rounded_product)


@jit_kernel
def compute_residuals_and_gradients(
    columns: FloatArray,
    weights: FloatArray,
    subsets: IntArray,
    intercepts: FloatArray,
    coefficients: FloatArray,
    residuals: FloatArray,
    gradients: FloatArray,
) -> None:
    """Fill `residuals` and `gradients` for each model, using compensated summation.

    columns: shape (column_count + 1, row_count), with y last.
    gradients: the weighted products of the residuals with each column, then with the intercept.
    """
    size = subsets.shape[1]
    row_count = columns.shape[1]
    for model in range(len(subsets)):
        for row in range(row_count):
            total, compensation = _add_product_compensated(
                columns[-1, row], 0.0, intercepts[model], -1.0
            )
            for j in range(size):
                value = columns[subsets[model, j], row]
                total, compensation = _add_product_compensated(
                    total, compensation, value, -coefficients[model, j]
                )
            residuals[model, row] = total + compensation
        for j in range(size + 1):
            total = 0.0
            compensation = 0.0
            for row in range(row_count):
                value = columns[subsets[model, j], row] if j < size else 1.0
                total, compensation = _add_product_compensated(
                    total, compensation, value, weights[row] * residuals[model, row]
                )
            gradients[model, j] = total + compensation
