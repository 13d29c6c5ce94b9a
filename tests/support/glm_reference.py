"""Slow reference definitions of the direct-wavelength method, independent of product code."""

import math

import numpy as np

from wavepick.engine import Settings, Spectra, fit

SEARCH_ONLY_SETTINGS = Settings(
    y="y", method="glm", sizes="1-4", nested=0, workers=1, min_t=0, stepwise=False, sparse_pls=False
)
"""Settings that run only the search and its cross-validation."""


def make_mixtures(seed=0, row_count=30, column_count=12, noise=0.02):
    """Return spectra of overlapping bands, and a noisy positive reference."""
    rng = np.random.default_rng(seed)
    shapes = np.exp(-(((np.linspace(0, 1, column_count) - rng.uniform(0, 1, (6, 1))) / 0.2) ** 2))
    concentrations = rng.uniform(0.2, 2, (row_count, 6))
    x = 1 + concentrations @ shapes + rng.normal(0, noise, (row_count, column_count))
    return x, 10 * concentrations[:, 0] + rng.normal(0, 0.2, row_count)


def fit_glm_arrays(x, y, groups=None, **settings):
    """Fit `y` on `x`, whose columns are labelled by their indices."""
    columns = {"y": y} if groups is None else {"y": y, "sample": groups}
    group = None if groups is None else "sample"
    return fit(
        Spectra.from_arrays(x, columns=columns),
        SEARCH_ONLY_SETTINGS.replace(group=group, **settings),
    )


def filter_models(result, kind, size=None):
    return [
        model for model in result.models if model.kind == kind and size in (None, model.family.size)
    ]


def get_subsets(result, kind, size=None):
    return [tuple(model.inputs.tolist()) for model in filter_models(result, kind, size)]


def get_coefficients(model):
    return np.append(model.predictor.intercept, model.predictor.coefficients)


def compute_weights(y, power):
    weights = np.maximum(y, y.max() / 100) ** -float(power)
    return weights / weights.mean()


def build_design_matrix(x):
    return np.column_stack([np.ones(len(x)), x])


def compute_projection(x, weights, components):
    """Return the matrix that maps `x` to its regressors: the identity, or leading components."""
    if components is None or components >= x.shape[1]:
        return np.eye(x.shape[1])
    covariance = np.cov(x.T, aweights=weights)
    stds = np.sqrt(np.diag(covariance))
    eigenvectors = np.linalg.eigh(covariance / np.outer(stds, stds))[1]
    return eigenvectors[:, -components:] / stds[:, None]


def solve_weighted_lstsq(x, y, weights, components=None):
    """Return the intercept followed by the coefficients."""
    projection = compute_projection(x, weights, components)
    sqrt_weights = np.sqrt(weights)
    coefficients = np.linalg.lstsq(
        build_design_matrix(x @ projection) * sqrt_weights[:, None], y * sqrt_weights
    )[0]
    return np.append(coefficients[0], projection @ coefficients[1:])


def compute_sse(x, y, weights, components=None):
    coefficients = solve_weighted_lstsq(x, y, weights, components)
    return weights @ (y - build_design_matrix(x) @ coefficients) ** 2


def compute_leverages(x, weights, new_x, components=None):
    projection = compute_projection(x, weights, components)
    inverse = np.linalg.pinv(build_design_matrix(x @ projection) * np.sqrt(weights)[:, None])
    return ((build_design_matrix(new_x @ projection) @ inverse) ** 2).sum(axis=1)


def compute_t_values(x, y, weights):
    inverse = np.linalg.pinv(build_design_matrix(x) * np.sqrt(weights)[:, None])
    variance = compute_sse(x, y, weights) / (len(y) - x.shape[1] - 1)
    standard_errors = np.sqrt(variance * (inverse**2).sum(axis=1))
    return np.abs(solve_weighted_lstsq(x, y, weights) / standard_errors)[1:]


def compute_cv_errors(x, y, weights, test_indices, components=None):
    """Return errors of shape (split_count, row_count), NaN where a row is not held out."""
    errors = np.full((len(test_indices), len(y)), np.nan)
    for split, rows in enumerate(test_indices):
        train_indices = np.delete(np.arange(len(y)), rows)
        coefficients = solve_weighted_lstsq(
            x[train_indices], y[train_indices], weights[train_indices], components
        )
        errors[split, rows] = y[rows] - build_design_matrix(x[rows]) @ coefficients
    return errors


def compute_fit_metrics(sse, ssm, row_count, parameter_count):
    dof = row_count - parameter_count
    k = parameter_count + 1
    f = (ssm - sse) / (parameter_count - 1) / (sse / dof)
    deviance = row_count * (math.log(2 * math.pi * sse / row_count) + 1)
    metrics = {"dof": dof, "r2": 1 - sse / ssm, "se": math.sqrt(sse / dof), "f": f}
    metrics["aicc"] = deviance + 2 * k + 2 * k * (k + 1) / (row_count - k - 1)
    metrics["bic"] = deviance + k * math.log(row_count)
    if f > 0:
        code_length = row_count * (math.log(2 * math.pi * sse / (row_count - k)) + 1)
        metrics["mdl"] = code_length + k * math.log(f) + 2 * math.log(row_count)
    return metrics


def compute_prediction_metrics(errors, y, parameter_count, is_worst_case=False):
    """Return the cross-validation metrics of `errors` from `compute_cv_errors`."""
    errors_by_row = [column[~np.isnan(column)] for column in errors.T]
    y = y[[len(column) > 0 for column in errors_by_row]]
    absolute_errors = np.array(
        [
            abs(row_errors).max() if is_worst_case else abs(row_errors.mean())
            for row_errors in errors_by_row
            if len(row_errors)
        ]
    )
    metrics = compute_fit_metrics(
        absolute_errors @ absolute_errors, y.var() * len(y), len(y), parameter_count
    )
    metrics = {f"pred_{key}": value for key, value in metrics.items()}
    metrics |= {"avg_err": absolute_errors.mean(), "median_err": np.median(absolute_errors)}
    metrics["rmsecv"] = math.sqrt(np.mean(absolute_errors**2))
    bounds = [-np.inf, *np.percentile(y, [20, 40, 60, 80, 100])]
    for quintile in range(1, 6):
        if (in_quintile := (bounds[quintile - 1] < y) & (y <= bounds[quintile])).any():
            metrics[f"q{quintile}_err"] = absolute_errors[in_quintile].mean()
    return metrics


def compute_all_metrics(residuals, errors, y, weights, parameter_count, is_worst_case=False):
    ssm = weights @ (y - np.average(y, weights=weights)) ** 2
    metrics = compute_fit_metrics(weights @ residuals**2, ssm, len(y), parameter_count)
    return (
        metrics
        | compute_prediction_metrics(errors, y, parameter_count, is_worst_case)
        | {"interval_se": metrics["se"]}
    )


def make_loo_splits(row_count):
    return [[row] for row in range(row_count)]
