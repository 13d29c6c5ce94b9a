"""The Matern 5/2 kernel on scores, and the fit of its hyperparameters beside a linear kernel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from wavepick.engine.gp.linalg import MIN_NOISE_FRACTION, add_to_diagonal, invert_cholesky_factor
from wavepick.engine.models.predictors import compute_matern_distances
from wavepick.engine.utils.arrays import FloatArray

INTERCEPT_VARIANCE = 10.0
"""Prior variance of the intercept, for a reference of unit variance."""
PRIOR_PRECISION = 0.5
"""Of the Gaussian hyperprior on each log hyperparameter, which is centred on its initial value."""
LINEAR_PRIOR_PRECISION = 3.0
"""Higher for linear_scale: the linear kernel is already fitted, and it alone extrapolates."""
MAX_EVALUATION_COUNT = 5
MAX_LOG_STEP = 2.0
MIN_LOSS_DECREASE = 0.3
INITIAL_SQUARED_RADIUS = 0.3
"""Mean squared norm of the scores, in length scales: the kernel starts nearly quadratic."""
INITIAL_VARIANCE_RATIO = 10.0
"""Initial matern_variance over the noise variance of the linear model."""


class Hyperparameters(NamedTuple):
    """covariance = linear_scale * linear + matern_variance * matern + noise_variance / weight."""

    inverse_lengths: FloatArray
    matern_variance: float
    linear_scale: float
    noise_variance: float


def _evaluate_matern_and_slope(distances: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the kernel, and -6 times its derivative by d^2. Overwrites `distances`."""
    slope = np.negative(distances)
    np.exp(slope, out=slope)
    kernel = slope * distances
    slope += kernel
    distances *= 1 / 3
    kernel *= distances
    kernel += slope
    return kernel, slope


def unpack_parameters(log_parameters: FloatArray) -> Hyperparameters:
    """log_parameters: logs of the squared inverse lengths, then of the other three fields."""
    return Hyperparameters(np.exp(log_parameters[:-3] / 2), *np.exp(log_parameters[-3:]).tolist())


class Evaluation(NamedTuple):
    """The negative log marginal likelihood, without its constant, and its derivatives.

    information: the average of the observed and the expected information matrix.
    """

    loss: float
    gradient: FloatArray
    information: FloatArray
    loo_residuals: FloatArray


@dataclass(frozen=True, eq=False)
class MarginalLikelihood:
    """scores: (samples, scores). linear_kernel: (samples, samples). y, weights: (samples,)."""

    scores: FloatArray
    linear_kernel: FloatArray
    y: FloatArray
    weights: FloatArray

    def evaluate(self, log_parameters: FloatArray) -> Evaluation:
        inverse_lengths, variance, linear_scale, noise_variance = unpack_parameters(log_parameters)
        points = self.scores * inverse_lengths
        matern, slope = _evaluate_matern_and_slope(compute_matern_distances(points, points))
        covariance = variance * matern
        covariance += linear_scale * self.linear_kernel
        covariance += INTERCEPT_VARIANCE
        noise = noise_variance / self.weights
        add_to_diagonal(covariance, noise + MIN_NOISE_FRACTION * np.trace(covariance))
        root = invert_cholesky_factor(covariance)
        log_determinant = -2 * np.log(root.diagonal()).sum()
        alpha = root.T @ (root @ self.y)

        # Column j is d(covariance) / d(parameter j) @ alpha.
        score_count = points.shape[1]
        squares = points**2
        sums = slope @ (alpha[:, None] * np.column_stack([points, squares, np.ones(len(points))]))
        length_terms = squares * sums[:, -1:] - 2 * points * sums[:, :score_count]
        length_terms += sums[:, score_count:-1]
        directions = np.column_stack(
            [
                -5 / 6 * variance * length_terms,
                variance * (matern @ alpha),
                linear_scale * (self.linear_kernel @ alpha),
                noise * alpha,
            ]
        )
        whitened = root @ directions

        # Entry j is trace(precision @ d(covariance) / d(parameter j)), from one triangle.
        triangle = lapack.dlauum(root, lower=True, overwrite_c=True)[0].T
        diagonal = triangle.diagonal()
        slope *= triangle
        length_traces = (slope.sum(axis=0) + slope.sum(axis=1)) @ squares
        length_traces -= 2 * np.einsum("ij,ij->j", slope @ points, points)
        linear_trace = 2 * np.vdot(triangle, self.linear_kernel)
        linear_trace -= diagonal @ self.linear_kernel.diagonal()
        traces = np.r_[
            -5 / 3 * variance * length_traces,
            variance * (2 * np.vdot(triangle, matern) - diagonal.sum()),
            linear_scale * linear_trace,
            diagonal @ noise,
        ]
        return Evaluation(
            float(self.y @ alpha + log_determinant) / 2,
            (traces - alpha @ directions) / 2,
            whitened.T @ whitened / 2,
            alpha / diagonal,
        )


def fit_hyperparameters(
    likelihood: MarginalLikelihood, importances: FloatArray, linear_noise_variance: float
) -> tuple[Hyperparameters, FloatArray]:
    """Return the posterior mode and its leave-one-out residuals, by damped Newton steps.

    importances: (scores,) relative initial squared inverse lengths of the unit-variance scores.
    linear_noise_variance: what the linear kernel alone leaves unexplained.
    """
    initial = np.log(
        np.r_[
            INITIAL_SQUARED_RADIUS * importances / importances.sum(),
            max(INITIAL_VARIANCE_RATIO * linear_noise_variance, 1e-3),
            1,
            linear_noise_variance / 2,
        ]
    )
    precisions = np.full_like(initial, PRIOR_PRECISION)
    precisions[-2] = LINEAR_PRIOR_PRECISION
    offset = np.zeros_like(initial)
    best = likelihood.evaluate(initial)
    best_loss = best.loss
    damping = 0.0
    for _ in range(MAX_EVALUATION_COUNT - 1):
        gradient = best.gradient + precisions * offset
        while True:
            curvature = add_to_diagonal(best.information.copy(), precisions + damping)
            step = -np.linalg.solve(curvature, gradient)
            if np.abs(step).max() <= MAX_LOG_STEP:
                break
            damping = 1.5 * damping + 0.1
        if -gradient @ step / 2 < MIN_LOSS_DECREASE:
            break
        trial = likelihood.evaluate(initial + offset + step)
        loss = trial.loss + float(precisions @ (offset + step) ** 2) / 2
        if loss < best_loss:
            best, best_loss = trial, loss
            offset += step
            damping /= 4
        else:
            damping = 4 * damping + 1
    return unpack_parameters(initial + offset), best.loo_residuals
