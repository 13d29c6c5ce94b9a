import numpy as np
import pytest
from scipy import stats

from support import glm_reference
from wavepick.engine.validation.metrics import (
    compute_fit_statistics,
    compute_prediction_statistics,
    compute_quintile_bounds,
    compute_regression_metrics,
    iter_model_statistics,
)


def get_single_row(table):
    (row,) = iter_model_statistics(table)
    return row


@pytest.mark.parametrize(
    ("se", "r2", "f", "aicc", "bic", "mdl"),
    [
        (0.6405000, 0.9592756, 1154.2112, 595.41678, 624.58051, 654.85546),
        (0.6572508, 0.9571177, 1093.6622, 610.95837, 640.12210, 669.96597),
        (0.9339894, 0.9134036, 516.84342, 822.50077, 851.66450, 875.51200),
    ],
)
def test_fit_statistics_match_published_peaklab_values(se, r2, f, aicc, bic, mdl):
    statistics = get_single_row(compute_fit_statistics([se**2 * 294], 2961.6342, 301, 7))
    published = {"se": se, "r2": r2, "f": f, "aicc": aicc, "bic": bic, "mdl": mdl, "dof": 294}
    assert statistics == pytest.approx(published, rel=2e-7)  # SE has seven decimals


@pytest.mark.parametrize(
    ("sse", "row_count", "undefined_keys"),
    [
        (0.0, 20, {"f", "aicc", "bic", "mdl"}),
        (10.0, 20, {"mdl"}),
        (11.0, 20, {"mdl"}),
        (1.0, 6, set()),
        (1.0, 5, {"aicc"}),
        (1.0, 4, {"aicc", "mdl"}),
        (1.0, 3, {"aicc", "mdl", "se", "f", "dof"}),
    ],
)
def test_undefined_statistic_is_omitted(sse, row_count, undefined_keys):
    statistics = get_single_row(compute_fit_statistics([sse], 10.0, row_count, 3))
    assert {"r2", "se", "f", "aicc", "bic", "mdl", "dof"} - statistics.keys() == undefined_keys


@pytest.mark.parametrize(
    "y", [np.arange(11.0), np.arange(23.0) ** 2, np.repeat([0.0, 1, 5], [14, 3, 3])]
)
def test_prediction_statistics_match_reference_implementation(y):
    errors = np.random.default_rng(0).normal(size=(3, len(y)))
    table = compute_prediction_statistics(errors, y, 4)
    for row, statistics in zip(errors, iter_model_statistics(table), strict=True):
        assert statistics == pytest.approx(
            glm_reference.compute_prediction_metrics(row[None], y, 4)
        )
    for key, values in table.items():
        np.testing.assert_array_equal(
            compute_prediction_statistics(errors, y, 4, required_key=key)[key], values
        )


def test_quintiles_include_upper_bound_and_may_be_empty():
    y = np.arange(11.0)
    assert compute_quintile_bounds(y).tolist() == [0, 2, 4, 6, 8, 10]
    statistics = get_single_row(compute_prediction_statistics(-y[None], y, 2))
    assert [statistics[f"q{number}_err"] for number in range(1, 6)] == [1, 3.5, 5.5, 7.5, 9.5]
    assert "q2_err" not in get_single_row(
        compute_prediction_statistics(y[None], np.maximum(y, 6), 2)
    )


def test_regression_metrics_match_worked_example():
    y = np.array([1.0, 2, 3, 4, np.nan])
    predicted = np.array([1.5, 2, 2.5, 3, 9])
    metrics = compute_regression_metrics(y, predicted)  # errors: -0.5, 0, 0.5, 1
    sep = (1.25 / 3) ** 0.5
    assert metrics == pytest.approx((4, 0.375**0.5, 0.25, sep, 2, 0.7, 2, 3 / sep, 0.5, 275 / 12))
    assert metrics.has_low_rpd


def test_slope_regresses_reference_on_predicted():
    y, noise = np.random.default_rng(0).normal(size=(2, 30))
    assert compute_regression_metrics(y, y + noise).slope == pytest.approx(
        stats.linregress(y + noise, y).slope
    )


def test_metric_with_zero_denominator_is_none():
    assert compute_regression_metrics(np.array([np.nan]), np.ones(1)) is None
    metrics = compute_regression_metrics(np.zeros(1), np.ones(1))
    assert (metrics.rmse, metrics.sep, metrics.slope, metrics.rpd, metrics.mape) == (
        1,
        None,
        None,
        None,
        None,
    )
    assert compute_regression_metrics(np.full(3, 0.1), np.arange(3.0)).slope is None
    assert compute_regression_metrics(np.arange(3.0), np.arange(3.0)).rpd is None
