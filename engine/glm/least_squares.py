"""Least-squares coefficients of many subsets at once, by QR of the data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wavepick.engine.search.columns import StandardisedColumns
from wavepick.engine.search.kernels.least_squares import (
    compute_r_factors,
    compute_residuals_and_gradients,
)
from wavepick.engine.search.kernels.workspace import QRWorkspace
from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class SubsetSolutions:
    """Models of one size, in the units of the data.

    subsets, coefficients: shape (model_count, size).
    intercepts: shape (model_count,).
    leverage_bases: shape (model_count, size, parameter_count - 1), as in `Leverage`.
    residuals: shape (model_count, row_count).
    """

    subsets: IntArray
    intercepts: FloatArray
    coefficients: FloatArray
    leverage_bases: FloatArray
    residuals: FloatArray

    def select_models(self, indices: IntArray) -> Self:
        return type(self)(*(values[indices] for values in vars(self).values()))


def solve_least_squares(
    columns: FloatArray,
    weights: FloatArray,
    standardised: StandardisedColumns,
    vectors: FloatArray,
    qr_workspace: QRWorkspace,
    subsets: IntArray,
    component_count: int,
) -> SubsetSolutions:
    """Solve each subset on at most `component_count` principal components of its columns."""
    model_count, size = subsets.shape
    r_factors = np.zeros((model_count, size, size + 1))
    compute_r_factors(vectors, qr_workspace, subsets, r_factors)
    upper = r_factors[:, :, :size]
    projected_y = r_factors[:, :, size:]
    if component_count < size:
        left_vectors, singular_values, right_vectors = np.linalg.svd(upper)
        bases = right_vectors[:, :component_count].mT / singular_values[:, None, :component_count]
        projected_y = left_vectors[:, :, :component_count].mT @ projected_y
    else:
        bases = np.linalg.inv(upper)
    bases = bases / standardised.norms[subsets][:, :, None]
    coefficients = (bases @ projected_y)[:, :, 0] * standardised.norms[-1]
    means = standardised.means[subsets]
    intercepts = standardised.means[-1] - (means * coefficients).sum(axis=1)

    # One step of iterative refinement recovers the precision lost in centring and scaling.
    residuals = np.empty((model_count, len(weights)))
    gradients = np.empty((model_count, size + 1))
    compute_residuals_and_gradients(
        columns, weights, subsets, intercepts, coefficients, residuals, gradients
    )
    centred_gradients = gradients[:, :size] - means * gradients[:, size:]
    corrections = (bases @ (bases.mT @ centred_gradients[:, :, None]))[:, :, 0]
    intercepts += gradients[:, size] / weights.sum() - (means * corrections).sum(axis=1)
    return SubsetSolutions(subsets, intercepts, coefficients + corrections, bases, residuals)
