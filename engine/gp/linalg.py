"""The dense factorizations that the ensemble uses."""

import numpy as np
from scipy.linalg import LinAlgError, lapack

from wavepick.engine.utils.arrays import FloatArray

MIN_NOISE_FRACTION = 1e-13
"""Lower bound of a noise variance, over the trace of its covariance, for a stable factorization."""


def invert_cholesky_factor(matrix: FloatArray) -> FloatArray:
    """Return the lower-triangular R with R.T @ R = inv(matrix). Overwrites the symmetric matrix."""
    factor, info = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if info:
        raise LinAlgError(f"leading minor {info} of {len(matrix)} is not positive definite")
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def add_to_diagonal(matrix: FloatArray, values: FloatArray | float) -> FloatArray:
    """Add `values` to the diagonal of `matrix` in place, and return it."""
    np.einsum("ii->i", matrix)[:] += values
    return matrix


def sum_column_squares(matrix: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("ij,ij->j", matrix, matrix))


def compute_principal_axes(matrix: FloatArray, axis_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the leading squared singular values and right singular vectors (columns, axes).

    Subspace iteration from a fixed seed: a tenth of the cost of a full decomposition.
    """
    width = min(axis_count + 8, *matrix.shape)
    left = np.random.default_rng(0).standard_normal((len(matrix), width))
    for _ in range(2):
        left = np.linalg.qr(matrix @ (matrix.T @ left))[0]
    axes, singular_values, _ = np.linalg.svd(matrix.T @ left, full_matrices=False)
    return singular_values[:axis_count] ** 2, axes[:, :axis_count]
