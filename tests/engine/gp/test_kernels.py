"""The likelihood, the posterior and the ridge solvers, against independent definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Kernel, Matern

from wavepick.engine.gp.linalg import compute_principal_axes
from wavepick.engine.gp.matern import INTERCEPT_VARIANCE, MarginalLikelihood
from wavepick.engine.gp.posterior import solve_exact, solve_low_rank
from wavepick.engine.gp.relevance import RidgeSolver, fit_ridge_ratio
from wavepick.engine.models.predictors import evaluate_matern

LENGTHS = np.array([0.8, 2.0, 5.0])
MATERN_VARIANCE = 0.7
LINEAR_SCALE = 1.6
NOISE_VARIANCE = 0.05
LOG_PARAMETERS = np.log(np.r_[LENGTHS**-2, MATERN_VARIANCE, LINEAR_SCALE, NOISE_VARIANCE])


def make_data(row_count=40):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(row_count, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] + rng.normal(0, 0.2, row_count)
    return x, y, rng.uniform(0.3, 3, row_count)


def make_kernel(matern_variance) -> Kernel:
    linear = LINEAR_SCALE * DotProduct(np.sqrt(INTERCEPT_VARIANCE / LINEAR_SCALE))
    return linear + matern_variance * Matern(LENGTHS, nu=2.5) if matern_variance else linear


def fit_scikit_learn(x, y, weights, matern_variance=MATERN_VARIANCE):
    kernel = make_kernel(matern_variance)
    return GaussianProcessRegressor(kernel, alpha=NOISE_VARIANCE / weights, optimizer=None).fit(
        x, y
    )


def solve_with(solver, x, y, weights, matern_variance=MATERN_VARIANCE, needs_residuals=True):
    features = x * np.sqrt(LINEAR_SCALE)
    noise = NOISE_VARIANCE / weights
    return solver(features, x / LENGTHS, matern_variance, y, noise, needs_residuals)


def predict_posterior(posterior, x):
    linear = posterior.intercept + x * np.sqrt(LINEAR_SCALE) @ posterior.coefficients
    return linear + evaluate_matern(x / LENGTHS, posterior.support) @ posterior.support_weights


@pytest.mark.parametrize("solver", [solve_exact, solve_low_rank])
@pytest.mark.parametrize("matern_variance", [0, MATERN_VARIANCE])
@pytest.mark.parametrize("needs_residuals", [False, True])
def test_posterior_mean_equals_scikit_learn(solver, matern_variance, needs_residuals):
    x, y, weights = make_data()
    x_test = np.random.default_rng(2).normal(0, 2, (20, 3))
    posterior = solve_with(solver, x, y, weights, matern_variance, needs_residuals)
    expected = fit_scikit_learn(x, y, weights, matern_variance).predict(x_test)
    assert_allclose(predict_posterior(posterior, x_test), expected, atol=1e-6)


@pytest.mark.parametrize("solver", [solve_exact, solve_low_rank])
def test_loo_residuals_and_variances_equal_scikit_learn_refits(solver):
    x, y, weights = make_data(15)
    posterior = solve_with(solver, x, y, weights)
    for index in range(len(y)):
        refit = fit_scikit_learn(*(np.delete(values, index, 0) for values in (x, y, weights)))
        mean, std = refit.predict(x[[index]], return_std=True)
        assert_allclose(posterior.loo_residuals[index], y[index] - mean[0], atol=1e-6)
        variance = std[0] ** 2 + NOISE_VARIANCE / weights[index]
        assert_allclose(posterior.loo_variances[index], variance, rtol=1e-5)


def test_inducing_points_approximate_the_exact_posterior():
    x, y, weights = make_data(900)
    approximate = solve_with(solve_low_rank, x, y, weights)
    exact = solve_with(solve_exact, x, y, weights)
    assert len(approximate.support) <= 300
    difference = predict_posterior(approximate, x) - predict_posterior(exact, x)
    assert difference.std() < 0.05 * np.sqrt(NOISE_VARIANCE)


def test_loss_equals_scikit_learn_marginal_likelihood():
    x, y, weights = make_data()
    evaluation = MarginalLikelihood(x, x @ x.T, y, weights).evaluate(LOG_PARAMETERS)
    expected = -fit_scikit_learn(x, y, weights).log_marginal_likelihood_value_
    assert_allclose(evaluation.loss + len(y) / 2 * np.log(2 * np.pi), expected, rtol=1e-8)
    expected_residuals = solve_with(solve_exact, x, y, weights).loo_residuals
    assert_allclose(evaluation.loo_residuals, expected_residuals, atol=1e-8)


def test_gradient_equals_finite_differences():
    x, y, weights = make_data()
    evaluate = MarginalLikelihood(x, x @ x.T, y, weights).evaluate
    expected = [
        (evaluate(LOG_PARAMETERS + step).loss - evaluate(LOG_PARAMETERS - step).loss) / 2e-4
        for step in 1e-4 * np.eye(len(LOG_PARAMETERS))
    ]
    assert_allclose(evaluate(LOG_PARAMETERS).gradient, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_ridge_solver_equals_the_normal_equations(shape):
    rng = np.random.default_rng(3)
    features = rng.normal(size=shape)
    y = rng.normal(size=shape[0])
    ratios = rng.uniform(0.1, 2, shape[1])
    standardized, dof = RidgeSolver(features, y).solve(ratios)
    covariance = np.linalg.inv(features.T @ features + np.diag(1 / ratios))
    assert_allclose(standardized * np.sqrt(ratios), covariance @ features.T @ y)
    assert_allclose(dof, np.diag(covariance @ features.T @ features))


@pytest.mark.parametrize("shape", [(60, 10), (30, 50)])
def test_ridge_ratio_is_within_a_grid_step_of_the_likelihood_maximum(shape):
    rng = np.random.default_rng(4)
    features = rng.normal(size=shape) * 0.6 ** np.arange(shape[1])
    y = features @ rng.normal(size=shape[1]) + rng.normal(0, 0.1, shape[0])
    features -= features.mean(axis=0)
    y -= y.mean()

    def compute_loss(ratio):
        covariance = np.eye(len(y)) + ratio * features @ features.T
        misfit = y @ np.linalg.solve(covariance, y)
        return (len(y) - 1) * np.log(misfit) + np.linalg.slogdet(covariance)[1]

    expected = min(np.logspace(-2, 6, 100), key=compute_loss)
    assert abs(np.log10(fit_ridge_ratio(features, y, len(y)) / expected)) < 1 / 3


def test_principal_axes_equal_the_singular_value_decomposition():
    matrix = np.random.default_rng(5).normal(size=(50, 40)) * 0.6 ** np.arange(40)
    variances, axes = compute_principal_axes(matrix, 5)
    _, singular_values, expected = np.linalg.svd(matrix)
    assert_allclose(variances, singular_values[:5] ** 2, rtol=1e-6)
    assert_allclose(np.abs(expected[:5] @ axes), np.eye(5), atol=1e-4)
