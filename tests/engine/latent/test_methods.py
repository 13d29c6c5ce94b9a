import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.latent_reference import (
    compute_naive_cv_errors,
    fit_arrays,
    fit_naive_pls,
    fit_tecator,
    load_tecator,
    make_mixtures,
    make_training_set,
)
from wavepick.engine import Spectra, fit
from wavepick.engine.errors import SettingsError
from wavepick.engine.latent.factors import fit_pls
from wavepick.engine.latent.methods import LATENT_METHODS
from wavepick.engine.latent.network import fit_networks
from wavepick.engine.latent.trainers import fit_kernel_predictors
from wavepick.engine.models.method import FitContext
from wavepick.engine.models.model import ModelFamily
from wavepick.engine.models.predictors import compute_squared_distances
from wavepick.engine.settings import Settings
from wavepick.engine.validation.principal import fit_pca
from wavepick.engine.validation.splitters import build_inner_splits

REGRESSION_METHODS = [
    name for name, method in LATENT_METHODS.items() if method.target_type == "numbers"
]
SETTINGS = Settings(factors=4)


def make_small_data(seed=0):
    x, amounts = make_mixtures(30, 40, seed, noise=0.1)
    return x, amounts[:, 0] + np.random.default_rng(seed).normal(5, 0.1, 30)


def predict_with_model(model, x):
    return model.predictor(x[:, model.inputs])


def compute_tecator_rmsep(model):
    x, y = load_tecator()
    return np.sqrt(np.mean((predict_with_model(model, x[172:]) - y[172:]) ** 2))


def test_pcr_gives_the_published_tecator_error():
    assert round(compute_tecator_rmsep(fit_tecator("pcr").model(10)), 2) == 2.78


def test_network_selected_by_rmsecv_reaches_published_tecator_rmsep():
    best = min(fit_tecator("ann").models, key=lambda model: model.statistics[0]["rmsecv"])
    assert compute_tecator_rmsep(best) <= 0.65


@pytest.mark.parametrize("name", REGRESSION_METHODS)
def test_one_model_for_each_factor_count_numbered_from_one(name):
    x, y = make_small_data()
    models = LATENT_METHODS[name](make_training_set(x, y), SETTINGS, FitContext()).models
    assert [model.family for model in models] == [
        ModelFamily(name.upper(), factor_count, "none") for factor_count in (1, 2, 3, 4)
    ]
    for model in models:
        statistics = model.statistics[0]
        rss = np.sum((y - predict_with_model(model, x)[:, 0]) ** 2)
        assert statistics["se"] == pytest.approx(np.sqrt(rss / (30 - model.size - 1)))
        assert statistics["interval_se"] == statistics["se"]
        assert model.leverage(x[:, model.inputs]).sum() == pytest.approx(model.size + 1)
        assert_allclose(
            predict_with_model(model, x[:1]), predict_with_model(model, x)[:1], rtol=1e-9
        )
    assert models[-1].statistics[0]["pred_r2"] > 0.9


@pytest.mark.parametrize("name", REGRESSION_METHODS)
def test_nested_folds_on_threads_give_same_models_without_validation(name):
    training = make_training_set(*make_small_data())
    expected_models = LATENT_METHODS[name](training, SETTINGS, FitContext()).models
    with ThreadPoolExecutor(2) as pool:
        results = list(
            pool.map(
                lambda _: LATENT_METHODS[name](training, SETTINGS, FitContext(is_nested_fold=True)),
                "ab",
            )
        )
    for result in results:
        assert [model.compute_short_hash() for model in result.models] == [
            model.compute_short_hash() for model in expected_models
        ]
        assert "rmsecv" not in result.models[0].statistics[0]
        assert not result.notes


@pytest.mark.parametrize("name", REGRESSION_METHODS)
@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-9, 1e9), (1e9, 1e-9)])
def test_models_are_scale_equivariant(name, x_scale, y_scale):
    x, y = make_small_data()
    unscaled = LATENT_METHODS[name](make_training_set(x, y), SETTINGS, FitContext()).models[-1]
    scaled = LATENT_METHODS[name](
        make_training_set(x * x_scale, y * y_scale), SETTINGS, FitContext()
    ).models[-1]
    assert_array_equal(scaled.inputs, unscaled.inputs)
    assert_allclose(
        predict_with_model(scaled, x * x_scale) / y_scale,
        predict_with_model(unscaled, x),
        rtol=1e-5,
    )
    assert scaled.statistics[0]["pred_r2"] == pytest.approx(unscaled.statistics[0]["pred_r2"])


@pytest.mark.parametrize("name", REGRESSION_METHODS)
@pytest.mark.parametrize("shape", [(3, 1), (4, 30), (5, 2), (12, 1), (12, 7)])
@pytest.mark.parametrize("validation", ["loo", "kfold"])
def test_tiny_data_with_constant_and_duplicate_columns_give_finite_results(name, shape, validation):
    x, amounts = make_mixtures(*shape, noise=0.2)
    x = np.column_stack([x, x[:, 0], np.full(len(x), 0.7)])
    result = LATENT_METHODS[name](
        make_training_set(x, amounts[:, 0]), Settings(validation=validation), FitContext()
    )
    assert result.notes
    assert result.models or name == "uve-pls"
    for model in result.models:
        assert model.size <= len(x) - 2
        assert np.isfinite([*model.statistics[0].values(), model.statistics[0]["rmsecv"]]).all()
        assert np.isfinite(predict_with_model(model, x)).all()
        assert np.isfinite(model.leverage(x[:, model.inputs])).all()


@pytest.mark.parametrize("name", LATENT_METHODS)
def test_identical_spectra_give_a_note_and_no_model(name):
    result = LATENT_METHODS[name](
        make_training_set(np.full((9, 8), 0.3), np.arange(9.0)), SETTINGS, FitContext()
    )
    assert not result.models
    assert "no model" in result.notes[0]


@pytest.mark.parametrize("name", LATENT_METHODS)
def test_fit_rejects_weight_power(name):
    x, y = make_small_data()
    references = y if name in REGRESSION_METHODS else np.where(y > y.mean(), "high", "low")
    data = Spectra.from_arrays(x, columns={"y": references})
    with pytest.raises(SettingsError, match="cannot weight") as raised:
        fit(data, Settings(y="y", method=name, weight_power=1))
    assert raised.value.parameter == "weight_power"


@pytest.mark.parametrize("name", LATENT_METHODS)
def test_stop_during_fit_returns_no_models(name):
    context = FitContext(report_progress=lambda stage, fraction: context.stop_event.set())
    assert (
        LATENT_METHODS[name](make_training_set(*make_small_data()), SETTINGS, context).models == []
    )


def test_scans_of_a_sample_are_held_out_together():
    x, y = make_small_data()
    x = np.repeat(x, 2, axis=0)
    y = np.repeat(y, 2)[:, None]
    groups = np.arange(60) // 2
    model = LATENT_METHODS["pls"](make_training_set(x, y, groups), SETTINGS, FitContext()).models[
        -1
    ]
    errors = compute_naive_cv_errors(fit_naive_pls, x, y, np.arange(60).reshape(30, 2), 4)
    assert model.statistics[0]["rmsecv"] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_random_validation_counts_only_rows_that_were_held_out():
    x, y = make_small_data()
    settings = SETTINGS.replace(validation="random-average", repeats=1, test_size=8)
    errors = compute_naive_cv_errors(
        fit_naive_pls,
        x,
        y[:, None],
        build_inner_splits(settings, np.arange(30)).get_test_indices(),
        4,
    )
    model = LATENT_METHODS["pls"](make_training_set(x, y), settings, FitContext()).models[-1]
    assert model.statistics[0]["rmsecv"] == pytest.approx(np.sqrt(np.sum(errors**2) / 8))


@pytest.mark.parametrize("name", REGRESSION_METHODS)
def test_several_references_are_fitted_together(name):
    x, amounts = make_mixtures(40, 60, noise=0.1, component_count=2)
    model = LATENT_METHODS[name](make_training_set(x, amounts), SETTINGS, FitContext()).models[-1]
    assert [statistics["pred_r2"] > 0.9 for statistics in model.statistics] == [True, True]


def predict_naive_kernel_pls(x, y, test_x, gamma, factor_count):
    def compute_kernel(rows):
        return np.exp(-gamma * ((rows[:, None] - x) ** 2).sum(axis=2))

    centring = np.eye(len(x)) - 1 / len(x)
    initial_gram = gram = centring @ compute_kernel(x) @ centring
    centred_y = residuals = centring @ y
    sources = []
    scores = []
    for _ in range(factor_count):
        sources.append(residuals @ np.linalg.eigh(residuals.T @ gram @ residuals)[1][:, -1])
        scores.append(gram @ sources[-1] / np.linalg.norm(gram @ sources[-1]))
        deflation = np.eye(len(x)) - np.outer(scores[-1], scores[-1])
        gram = deflation @ gram @ deflation
        residuals = deflation @ residuals
    source_matrix = np.array(sources).T
    score_matrix = np.array(scores).T
    duals = source_matrix @ np.linalg.solve(
        score_matrix.T @ initial_gram @ source_matrix, score_matrix.T @ centred_y
    )
    return (
        y.mean(axis=0)
        + (compute_kernel(test_x) - compute_kernel(x).mean(axis=0)) @ centring @ duals
    )


@pytest.mark.parametrize("target_count", [1, 2])
def test_kernel_pls_matches_its_definition(target_count):
    x, amounts = make_mixtures(35, 20, noise=0.1)
    test_x = x[30:]
    x = x[:30]
    y = amounts[:30, :target_count] ** 2
    result = fit_kernel_predictors(x, y, compute_squared_distances(x, x), 0.05, 5)[-1](test_x)
    assert_allclose(result, predict_naive_kernel_pls(x, y, test_x, 0.05, 5), atol=1e-9)


def test_very_wide_kernel_equals_linear_pls():
    x, y = make_small_data()
    result = fit_kernel_predictors(x, y[:, None], compute_squared_distances(x, x), 1e-8, 3)[-1](x)
    assert_allclose(result, fit_pls(x, y[:, None], 3).build_predictor(3)(x), atol=1e-4)


@pytest.mark.parametrize("name", ["kpls", "ann"])
def test_nonlinear_methods_outperform_pls_on_nonlinear_data(name):
    x, amounts = make_mixtures(120, 20)
    y = np.tanh(amounts[:, 0]) * 3 + np.tanh(amounts[:, 1] * 2)
    errors = {
        method: np.std(
            predict_with_model(fit_arrays(x[:90], y[:90], method, factors=8).model(8), x[90:])[:, 0]
            - y[90:]
        )
        for method in (name, "pls")
    }
    assert errors[name] < errors["pls"] / 2


def test_duplicated_scans_do_not_change_the_network():
    x, amounts = make_mixtures(30, 20)
    y = np.tanh(amounts[:, :1])
    subspace = fit_pca(x, 3)
    rows = np.repeat(np.arange(30), 3)
    single_scan_networks = fit_networks(subspace, x, y, np.arange(30), 0)
    triple_scan_networks = fit_networks(subspace, x[rows], y[rows], rows, 0)
    assert_allclose(
        [network(x) for network in triple_scan_networks],
        [network(x) for network in single_scan_networks],
        atol=1e-6,
    )


def test_kernel_pls_returns_a_note_above_max_row_count():
    result = LATENT_METHODS["kpls"](
        make_training_set(*make_mixtures(5001, 2)), SETTINGS, FitContext()
    )
    assert (result.models, result.notes) == (
        [],
        ["KPLS has no model: it takes 5000 rows at most."],
    )


@pytest.mark.parametrize(("hidden_units", "expected"), [(None, [1, 2, 3, 3]), (5, [5, 5, 5, 5])])
def test_hidden_units_setting_sizes_the_network(hidden_units, expected):
    training = make_training_set(*make_small_data())
    settings = SETTINGS.replace(hidden_units=hidden_units)
    models = LATENT_METHODS["ann"](training, settings, FitContext(is_nested_fold=True)).models
    assert [len(model.predictor.hidden_bias) for model in models] == expected


def test_importing_loads_no_heavy_library():
    heavy_modules = ("sklearn", "scipy.stats", "scipy.signal", "numba")
    code = (
        "import sys, wavepick.engine.latent.diagnostics, wavepick.engine.latent.explore;"
        f"print([m for m in {heavy_modules} if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
