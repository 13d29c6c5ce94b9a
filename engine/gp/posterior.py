"""The posterior mean at fixed hyperparameters: exact, or on inducing points for many rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, lapack

from wavepick.engine.gp.linalg import (
    MIN_NOISE_FRACTION,
    add_to_diagonal,
    invert_cholesky_factor,
    sum_column_squares,
)
from wavepick.engine.gp.matern import INTERCEPT_VARIANCE
from wavepick.engine.models.predictors import evaluate_matern
from wavepick.engine.utils.arrays import FloatArray

MAX_EXACT_ROW_COUNT = 800
INDUCING_POINT_COUNT = 300


class Posterior(NamedTuple):
    """mean = intercept + features @ coefficients + matern(points, support) @ support_weights.

    loo_residuals, loo_variances: (rows,) with the noise included; empty unless requested.
    """

    intercept: float
    coefficients: FloatArray
    support: FloatArray
    support_weights: FloatArray
    loo_residuals: FloatArray
    loo_variances: FloatArray


def solve_posterior(
    features: FloatArray,
    points: FloatArray,
    matern_variance: float,
    y: FloatArray,
    noise_variances: FloatArray,
    needs_residuals: bool = False,
) -> Posterior:
    """Condition the process on y.

    features: (rows, features), scaled so that each coefficient has a prior variance of 1.
    points: (rows, scores), in units of the length scales. matern_variance: 0 for a linear model.
    """
    # Without the Matern kernel both solvers are exact, and the smaller system is faster.
    max_row_count = MAX_EXACT_ROW_COUNT if matern_variance else features.shape[1]
    solve = solve_exact if len(y) <= max_row_count else solve_low_rank
    return solve(features, points, matern_variance, y, noise_variances, needs_residuals)


def solve_exact(
    features: FloatArray,
    points: FloatArray,
    matern_variance: float,
    y: FloatArray,
    noise_variances: FloatArray,
    needs_residuals: bool,
) -> Posterior:
    covariance = features @ features.T
    covariance += INTERCEPT_VARIANCE
    if matern_variance:
        covariance += matern_variance * evaluate_matern(points, points)
    add_to_diagonal(covariance, noise_variances + MIN_NOISE_FRACTION * np.trace(covariance))
    if needs_residuals:
        root = invert_cholesky_factor(covariance)
        alpha = root.T @ (root @ y)
        variances = 1 / sum_column_squares(root)
        residuals = alpha * variances
    else:
        alpha = cho_solve(cho_factor(covariance.T, lower=True, overwrite_a=True), y)
        residuals = variances = np.empty(0)
    support_count = len(y) if matern_variance else 0
    return Posterior(
        INTERCEPT_VARIANCE * float(alpha.sum()),
        alpha @ features,
        points[:support_count],
        matern_variance * alpha[:support_count],
        residuals,
        variances,
    )


def select_inducing_points(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return inducing points and the inverse Cholesky factor of their kernel matrix.

    Pivoting takes, each time, the candidate that the earlier ones explain least. It stops early
    if they explain all, so a smooth kernel is stored with few points.
    """
    candidates = points[np.random.default_rng(0).permutation(len(points))[:MAX_EXACT_ROW_COUNT]]
    kernel = evaluate_matern(candidates, candidates)
    factor, pivots, rank, _ = lapack.dpstrf(kernel.T, tol=1e-8, lower=True, overwrite_a=True)
    rank = min(rank, INDUCING_POINT_COUNT)
    root = lapack.dtrtri(np.tril(factor[:rank, :rank]), lower=True)[0]
    return candidates[pivots[:rank] - 1], root


def solve_low_rank(
    features: FloatArray,
    points: FloatArray,
    matern_variance: float,
    y: FloatArray,
    noise_variances: FloatArray,
    needs_residuals: bool,
) -> Posterior:
    """Replace the Matern kernel by its Nystrom approximation. The cost is linear in the rows."""
    support, support_root = points[:0], np.empty((0, 0))
    columns = [np.full((len(y), 1), np.sqrt(INTERCEPT_VARIANCE)), features]
    if matern_variance:
        support, support_root = select_inducing_points(points)
        support_root *= np.sqrt(matern_variance)
        chunks = np.array_split(points, len(points) // 256 + 1)
        cross = np.vstack([evaluate_matern(chunk, support) for chunk in chunks])
        columns.append(blas.dtrmm(1, support_root, cross.T, lower=1, overwrite_b=1).T)
    design = np.hstack(columns)
    deviations = np.sqrt(noise_variances)
    design /= deviations[:, None]
    precision = design.T @ design
    add_to_diagonal(precision, 1 + MIN_NOISE_FRACTION * len(precision) * precision.diagonal())
    root = invert_cholesky_factor(precision)
    solution = root.T @ (root @ (y / deviations @ design))
    residuals = variances = np.empty(0)
    if needs_residuals:
        residuals = y - deviations * (design @ solution)
        leverages = sum_column_squares(blas.dtrmm(1, root, design.T, lower=1, overwrite_b=1))
        inflation = 1 / np.maximum(1 - leverages, 1e-9)
        residuals *= inflation
        variances = noise_variances * inflation
    intercept, coefficients, weights = np.split(solution, [1, 1 + features.shape[1]])
    return Posterior(
        float(np.sqrt(INTERCEPT_VARIANCE) * intercept[0]),
        coefficients,
        support,
        weights @ support_root,
        residuals,
        variances,
    )
