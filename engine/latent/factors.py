"""PLS and PCR on one set of rows.

PLS follows the improved kernel algorithm of Dayal and MacGregor (1997), which never deflates X.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from wavepick.engine.models.predictors import Leverage, LinearPredictor
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.validation.principal import Subspace, fit_pca

_RELATIVE_TOLERANCE = 1e-15
_ROUNDING_MARGIN = 1.2


@dataclass(frozen=True, eq=False)
class FactorModel:
    """A linear latent model for every factor count up to its length.

    weights: (columns, factors), of unit length. scores: (rows, factors), orthogonal.
    y_mean: (targets,). y_loadings: (factors, targets).
    """

    subspace: Subspace
    weights: FloatArray
    scores: FloatArray
    y_mean: FloatArray
    y_loadings: FloatArray

    def __len__(self) -> int:
        return len(self.subspace)

    def drop_rounding_factors(self, rounding_errors: FloatArray) -> Self:
        """Return the factors before the first whose scores rounding alone could have produced.

        rounding_errors: (draws, columns), as from `simulate_rounding_errors`.
        """
        stds = np.linalg.norm(rounding_errors @ self.weights, axis=0)
        # A factor seeks the largest direction of the errors: for independent errors, its scores
        # reach std * (sqrt(rows) + sqrt(columns)).
        column_terms = np.minimum(
            stds * math.sqrt(len(self.weights)), np.linalg.norm(rounding_errors)
        )
        limits = _ROUNDING_MARGIN * (stds * math.sqrt(len(self.scores)) + column_terms)
        is_signal = np.linalg.norm(self.scores, axis=0) > limits
        signal_count = int(np.logical_and.accumulate(is_signal).sum())
        return type(self)(
            self.subspace.truncate_components(signal_count),
            self.weights[:, :signal_count],
            self.scores[:, :signal_count],
            self.y_mean,
            self.y_loadings[:signal_count],
        )

    def build_predictor(self, factor_count: int) -> LinearPredictor:
        """Return the predictor that uses the first `factor_count` factors."""
        coefficients = self.subspace.rotations[:, :factor_count] @ self.y_loadings[:factor_count]
        return LinearPredictor(self.y_mean - self.subspace.centre @ coefficients, coefficients)

    def build_leverage(self, factor_count: int) -> Leverage:
        """Return the leverage function of the first `factor_count` factors."""
        subspace = self.subspace.truncate_components(factor_count)
        row_count = len(self.scores)
        basis = subspace.rotations / np.sqrt(subspace.variances * (row_count - 1))
        return Leverage(subspace.centre, basis, 1 / row_count)


def fit_pls(x: FloatArray, y: FloatArray, factor_count: int) -> FactorModel:
    """Fit up to `factor_count` PLS factors, stopping at the numerical rank.

    x: (rows, columns).
    y: (rows, targets).
    """
    centre = x.mean(axis=0)
    y_mean = y.mean(axis=0)
    centred = x - centre
    residuals = y - y_mean
    factor_count = min(factor_count, len(x) - 1, x.shape[1])
    weights, rotations = np.zeros((2, factor_count, x.shape[1]))
    scores = np.zeros((factor_count, len(x)))
    score_sums_of_squares = np.zeros(factor_count)
    y_loadings = np.zeros((factor_count, y.shape[1]))
    x_norm = np.linalg.norm(x)
    tolerance = _RELATIVE_TOLERANCE * x_norm * np.linalg.norm(residuals)
    fitted_count = 0
    for factor in range(factor_count):
        covariance = residuals.T @ centred
        weight = compute_leading_eigenvector(covariance @ covariance.T) @ covariance
        if (norm := np.linalg.norm(weight)) <= tolerance:
            break
        weights[factor] = rotations[factor] = weight / norm
        scores[factor] = centred @ weights[factor]
        for _ in range(2):  # reorthogonalise, to remove the rounding error of the first pass
            projections = scores[:factor] @ scores[factor] / score_sums_of_squares[:factor]
            scores[factor] -= projections @ scores[:factor]
            rotations[factor] -= projections @ rotations[:factor]
        score_sums_of_squares[factor] = scores[factor] @ scores[factor]
        if np.sqrt(score_sums_of_squares[factor]) <= 100 * _RELATIVE_TOLERANCE * x_norm:
            break
        y_loadings[factor] = scores[factor] @ residuals / score_sums_of_squares[factor]
        residuals -= np.outer(scores[factor], y_loadings[factor])
        fitted_count = factor + 1
    scores = scores[:fitted_count].T
    score_sums_of_squares = score_sums_of_squares[:fitted_count]
    subspace = Subspace(
        centre,
        rotations[:fitted_count].T,
        centred.T @ scores / score_sums_of_squares,
        score_sums_of_squares / (len(x) - 1),
    )
    return FactorModel(
        subspace, weights[:fitted_count].T, scores, y_mean, y_loadings[:fitted_count]
    )


def compute_leading_eigenvector(products: FloatArray) -> FloatArray:
    """Return each symmetric matrix's leading eigenvector, with its largest entry positive."""
    vectors = np.linalg.eigh(products)[1][..., -1]
    largest_entries = np.take_along_axis(
        vectors, np.abs(vectors).argmax(axis=-1)[..., None], axis=-1
    )
    return np.asarray(vectors * np.sign(largest_entries))


def fit_pcr(
    x: FloatArray, y: FloatArray, factor_count: int, full_scores: FloatArray | None = None
) -> FactorModel:
    """Fit up to `factor_count` components. `full_scores` caches `compute_full_scores(x)`."""
    subspace = fit_pca(x, factor_count, full_scores)
    y_mean = y.mean(axis=0)
    scores = subspace.compute_scores(x)
    y_loadings = scores.T @ (y - y_mean) / (subspace.variances * (len(x) - 1))[:, None]
    return FactorModel(subspace, subspace.loadings, scores, y_mean, y_loadings)
