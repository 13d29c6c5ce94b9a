"""The default method, and the Gaussian-process methods, as whole fits."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.resources import require_shared_file
from support.synthetic_datasets import (
    FAST_SETTINGS,
    add_classes,
    add_columns,
    make_mixtures,
    run_fast_fit,
)
from wavepick.engine import Settings, Spectra, fit, load, predict, read, save
from wavepick.engine.models.predictors import LinearPredictor
from wavepick.engine.spectra.axis import Axis


def list_hashes(result):
    return [model.compute_short_hash() for model in result.models]


def make_curved(row_count, seed=0):
    data = make_mixtures(row_count, seed)
    return add_columns(data, y=data.reference("y") + np.sin(3 * data.reference("y")) / 2)


def make_proportional(row_count, seed):
    """Return three decades of concentration with 3% noise in the spectra's scale."""
    rng = np.random.default_rng(seed)
    y = 10 ** rng.uniform(-1, 2, row_count)
    data = make_mixtures(row_count, seed, y=y * rng.normal(1, 0.03, row_count), noise=0.001)
    return add_columns(data, y=y)


def test_default_method_is_auto():
    assert Settings().method == "auto"


def test_curved_response_gets_the_ensemble_and_three_finalists(tmp_path):
    save(run_fast_fit(make_curved(60), method="auto"), tmp_path / "fit.wpk")
    result = load(tmp_path / "fit.wpk")
    recommendation = result.recommendation
    assert [
        (role, rank, result.model(rank).kind) for role, rank, _ in recommendation.finalists
    ] == [
        ("most_accurate", 1, "GP"),
        ("few_wavelengths", 2, "GLM"),
        ("pls", 3, "PLS"),
    ]
    assert (recommendation.rank, recommendation.headline_rmse) == recommendation.finalists[0][1:]
    assert predict(result, make_curved(200, 1)).merit().rmse < recommendation.finalists[2].rmse / 4
    assert len({model.preprocess for model in result.models if model.kind == "PLS"}) == 5


def test_few_wavelengths_are_recommended_where_they_are_as_accurate():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(80, 40))
    y = values[:, 5] - values[:, 30] + rng.normal(0, 0.1, 80)
    result = run_fast_fit(Spectra.from_arrays(values, columns={"y": y}), method="auto")
    assert result.model().labels == ("5", "30")


def test_auto_without_nested_validation_equals_the_wavelength_method():
    auto, glm = (run_fast_fit(make_mixtures(), method=name, nested=0) for name in ("auto", "glm"))
    assert list_hashes(auto) == list_hashes(glm)


def test_auto_classifies_a_reference_of_text():
    data = add_classes(make_mixtures())
    result = run_fast_fit(data, y="grade", method="auto", factors=4)
    assert result.model().classes
    assert result.model().statistics[0]["accuracy"] == 1


def test_proportional_noise_gives_proportional_errors_and_intervals():
    result = run_fast_fit(make_proportional(90, 0), method="auto")
    test = make_proportional(600, 1)
    y = test.reference("y")
    predictions = predict(result, test)
    is_covered = (predictions.lower[:, 0] <= y) & (y <= predictions.upper[:, 0])
    relative_errors = predictions.predicted[:, 0] / y - 1
    for decade in (-1, 0, 1):
        rows = np.floor(np.log10(y)) == decade
        assert np.sqrt(np.mean(relative_errors[rows] ** 2)) < 0.06
        assert is_covered[rows].mean() > 0.88
        assert np.median((predictions.upper - predictions.lower)[rows, 0] / y[rows]) < 0.4


def test_lowest_decade_of_the_reported_case_has_a_low_relative_error():
    result = fit(
        read(require_shared_file("cases/wrong_results/decades.csv")),
        Settings(**FAST_SETTINGS | {"method": "auto"}),
    )
    test = read(require_shared_file("cases/wrong_results/decades_test.csv"))
    y = test.reference("y")
    relative_errors = (predict(result, test).predicted[:, 0] / y - 1)[y < 10 * y.min()]
    assert np.sqrt(np.mean(relative_errors**2)) < 0.07


@pytest.mark.parametrize("blank_row", [3, 55], ids=["calibration", "test"])
def test_blank_scan_is_named_and_does_not_end_the_fit(blank_row):
    data = add_columns(make_curved(60), set=["cal"] * 50 + ["test"] * 10)
    data.values[blank_row] = 0
    result = run_fast_fit(data, method="auto", test="set=test")
    assert f"'S{blank_row}' (blank)" in result.recommendation.warnings[0]
    ensemble = next(model for model in result.models if model.kind == "GP")
    assert {"expected_rmse", "test_rmse"} <= ensemble.statistics[0].keys()


def test_noise_is_rarely_recommended():
    recommended_count = 0
    for seed in range(10):
        noise = np.random.default_rng([seed, 1]).normal(size=25)
        result = run_fast_fit(add_columns(make_mixtures(25, seed), y=noise), method="auto")
        recommended_count += result.recommendation.rank is not None
    assert recommended_count <= 1


@pytest.mark.parametrize(
    "settings",
    [
        {"x_exclude": "1020-1026"},
        {"preprocess": "msc"},
        {"preprocess": "block:2"},
        {"weight_power": 1},
        {"y": ("y", "z")},
    ],
    ids=str,
)
@pytest.mark.parametrize("method", ["gp", "gp-linear"])
def test_gp_methods_support_the_other_settings(method, settings):
    result = run_fast_fit(make_mixtures(), method=method, **settings)
    test = make_mixtures(100, 1)
    predictions = predict(result, test)
    rmse = predictions.merit().rmse
    assert rmse < (0.5 if "msc" in settings.values() else 0.03)
    assert 0.5 < result.recommendation.headline_rmse / rmse < 2
    assert_allclose(result.model().relevance.sum(), 1)
    assert result.model().relevance.shape == result.model().inputs.shape


@pytest.mark.parametrize("method", ["gp", "gp-linear"])
def test_gp_methods_fit_named_descriptors(method):
    axis = Axis(tuple(f"band_{index}" for index in range(24)), None)
    result = run_fast_fit(replace(make_mixtures(), axis=axis), method=method)
    assert predict(result, replace(make_mixtures(50, 1), axis=axis)).merit().rmse < 0.03


def test_linear_form_is_one_coefficient_vector_on_the_raw_spectrum():
    result = run_fast_fit(make_mixtures(), method="gp-linear", nested=0)
    test = make_mixtures(50, 1)
    predictor = result.model().predictor
    assert isinstance(predictor, LinearPredictor)
    predictions = predictor.intercept + test.values @ predictor.coefficients
    assert_allclose(predict(result, test).predicted, predictions)
    assert np.abs(predictions[:, 0] - test.reference("y")).max() < 0.05


def test_intervals_widen_far_from_the_calibration():
    result = run_fast_fit(make_mixtures(), method="gp")
    predictions = predict(result, make_mixtures(2, 1, y=[2, 20]))
    inside, outside = (predictions.upper - predictions.lower)[:, 0]
    assert outside > 3 * inside
