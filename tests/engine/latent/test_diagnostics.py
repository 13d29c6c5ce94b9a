from dataclasses import replace
from threading import Event

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from sklearn import metrics
from sklearn.cross_decomposition import PLSRegression
from statsmodels.regression.linear_model import OLS
from statsmodels.tools import add_constant

from support.latent_reference import (
    R_RESULTS,
    TECATOR_ROLES,
    compute_naive_cv_errors,
    fit_arrays,
    fit_latent_method,
    fit_naive_pls,
    fit_tecator,
    load_sample,
    load_tecator,
    make_mixtures,
)
from wavepick.engine.errors import SettingsError, Stopped
from wavepick.engine.latent import diagnostics
from wavepick.engine.latent.diagnostics.classification import compute_roc_curve
from wavepick.engine.latent.diagnostics.polish import fit_smoothed_pls
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.model import RowWeighting
from wavepick.engine.models.predictors import Leverage, LinearPredictor
from wavepick.engine.prediction import predict
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.validation.splitters import split_k_fold, split_monte_carlo
from wavepick.engine.workflows.fitting import fit as run_fit

SAMPLED_COLUMNS = slice(0, 100, 11)


def make_three_band_data(row_count=40, column_count=50):
    x, amounts = make_mixtures(row_count, column_count)
    return x, amounts.sum(axis=1) + np.random.default_rng(1).normal(0, 0.05, row_count)


def get_kfold_test_indices(row_count):
    return split_k_fold(np.arange(row_count), 10, 0).get_test_indices()


@pytest.mark.parametrize("method", ["pls", "pcr"])
class TestAgainstR:
    def test_factor_curve(self, method):
        fit = fit_tecator(method)
        curve = diagnostics.factor_curve(fit)
        for key in "rmsec", "rmsecv", "rmsep", "r2y", "q2":
            assert_allclose(
                getattr(curve, key)[:, 0], R_RESULTS[f"{method}_{key}"], rtol=1e-6, atol=1e-9
            )
        assert_allclose(curve.r2x[1:], R_RESULTS[f"{method}_r2x"], rtol=1e-9)
        assert_allclose(curve.press, 172 * curve.rmsecv**2)
        assert_allclose(
            [model.statistics[0]["rmsecv"] for model in fit.models], curve.rmsecv[1:, 0]
        )
        assert curve.factor_count_by_rule["minimum"] == np.argmin(R_RESULTS[f"{method}_rmsecv"])
        assert [curve.factor_count_by_rule["one-sigma"]] == R_RESULTS[f"{method}_one_sigma"]
        assert curve.factor_count_by_rule["randomisation"] in R_RESULTS[f"{method}_randomisation"]

    def test_structure(self, method):
        result = diagnostics.structure(fit_tecator(method), 10)
        sign = np.sign(result.scores[0, 9] * R_RESULTS[f"{method}_scores"][0])
        assert_allclose(
            result.coefficients[SAMPLED_COLUMNS, 0], R_RESULTS[f"{method}_coefficients"], rtol=1e-6
        )
        assert_allclose(
            sign * result.loadings[SAMPLED_COLUMNS, 9], R_RESULTS[f"{method}_loadings"], rtol=1e-6
        )
        assert_allclose(sign * result.scores[:10, 9], R_RESULTS[f"{method}_scores"], rtol=1e-6)

    def test_jackknife(self, method):
        result = diagnostics.jackknife(fit_tecator(method), 10)
        assert_allclose(
            result.standard_errors[SAMPLED_COLUMNS, 0],
            R_RESULTS[f"{method}_jackknife_sd"],
            rtol=1e-5,
        )
        assert_allclose(
            result.p_values[SAMPLED_COLUMNS, 0], R_RESULTS[f"{method}_jackknife_p"], atol=1e-6
        )
        assert_array_equal(result.lower * result.upper > 0, result.p_values < 0.05)

    def test_leverage(self, method):
        fit = fit_tecator(method)
        result = diagnostics.standardised_residuals(fit, 10)
        assert_allclose(result.leverage[:10], R_RESULTS[f"{method}_leverage"], rtol=1e-6)
        assert_allclose(result.standardised[:10, 0], R_RESULTS[f"{method}_standardised"], atol=1e-6)
        press = diagnostics.factor_curve(fit, validation="leverage").press[10]
        assert_allclose(press, R_RESULTS[f"{method}_leverage_press"], rtol=1e-7)


def test_pls2_agrees_with_r():
    fit = fit_latent_method(
        load_sample("tecator"), "pls", ("moisture", "fat", "protein"), TECATOR_ROLES, factors=15
    )
    assert_allclose(
        diagnostics.factor_curve(fit).rmsecv.ravel(), R_RESULTS["pls2_rmsecv"], rtol=1e-6
    )


def test_factor_curve_uses_rule_and_validation_from_settings():
    fit = fit_tecator("pls")
    settings = fit.settings.replace(factor_rule="one-sigma", factor_validation="kfold")
    curve = diagnostics.factor_curve(replace(fit, settings=settings))
    assert curve.validation_description == "10 folds"
    assert (
        curve.suggested
        == curve.factor_count_by_rule["one-sigma"]
        < curve.factor_count_by_rule["minimum"]
    )


def test_monte_carlo_pools_squared_errors():
    x, y = make_three_band_data()
    curve = diagnostics.factor_curve(fit_arrays(x, y, "pls", factors=6), validation="monte-carlo")
    folds = split_monte_carlo(np.arange(40), 12, 200, 0).get_test_indices()
    errors = compute_naive_cv_errors(fit_naive_pls, x, y[:, None], folds, 6)
    assert curve.rmsecv[6, 0] == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("method", ["kpls", "ann", "t2-pls", "uve-pls"])
def test_factor_curve_matches_model_statistics(method):
    fit = fit_arrays(*make_three_band_data(), method, factors=3, preprocess="detrend")
    expected = [model.statistics[0]["rmsecv"] for model in fit.models]
    assert_allclose(diagnostics.factor_curve(fit).rmsecv[1:, 0], expected)


def test_vip_and_selectivity_ratio_match_their_definitions():
    x, y = (part[:172] for part in load_tecator())
    result = diagnostics.structure(fit_tecator("pls"), 6)
    reference_model = PLSRegression(6, scale=False).fit(x, y)
    explained = (reference_model.x_scores_**2).sum(axis=0) * reference_model.y_loadings_[0] ** 2
    vip = [
        np.sqrt(100 * sum(explained * w**2) / sum(explained)) for w in reference_model.x_weights_
    ]
    assert_allclose(result.vip, vip, rtol=1e-7)
    assert np.mean(result.vip**2) == pytest.approx(1)
    r2 = np.corrcoef(reference_model.predict(x).ravel(), x.T)[0, 1:] ** 2
    assert_allclose(result.selectivity_ratio[:, 0], r2 / (1 - r2), rtol=1e-7)


def test_constant_column_has_zero_importance():
    x, y = make_three_band_data()
    x[:, 7] = 0.1
    result = diagnostics.structure(fit_arrays(x, y, "pls", factors=2), 2)
    assert result.selectivity_ratio[7, 0] == 0
    assert result.vip[7] < 1e-12


@pytest.mark.parametrize("method", ["pls", "pcr", "t2-pls", "uve-pls", "kpls"])
def test_chance_test_separates_signal_from_noise(method):
    x, y = make_three_band_data(30, 30)
    informative_fit = fit_arrays(x, y, method, factors=3)
    assert diagnostics.chance_test(informative_fit, shuffles=19).p_value == 1 / 20
    null_p_values = [
        diagnostics.chance_test(
            replace(informative_fit, data=Spectra.from_arrays(x, columns={"y": noise})), shuffles=9
        ).p_value
        for noise in np.random.default_rng(5).normal(size=(12, 30))
    ]
    assert np.mean(null_p_values) == pytest.approx(0.55, abs=0.25)  # uniform, within 3 sd


def test_chance_test_permutes_whole_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(45) // 3
    x = rng.normal(size=(15, 30))[groups] + rng.normal(0, 0.01, (45, 30))
    y = rng.normal(size=15)[groups]
    result = diagnostics.chance_test(fit_arrays(x, y, "pls", groups=groups, factors=3), shuffles=1)
    order = np.random.default_rng(0).permutation(15)
    shuffled = y[::3][order][groups, None]
    folds = split_k_fold(groups, 10, 0).get_test_indices()
    press = min(
        np.sum(compute_naive_cv_errors(fit_naive_pls, x, shuffled, folds, factor_count) ** 2)
        for factor_count in (1, 2, 3)
    )
    assert result.permuted_q2[0] == pytest.approx(1 - press / (45 * y.var()))


def test_cvd_sd_matches_its_definition_and_stops_at_the_true_rank():
    x, y = make_three_band_data(40, 12)
    result = diagnostics.cvd_sd(fit_arrays(x, y, "pls", factors=8), shuffles=39)
    press = np.sum(
        compute_naive_cv_errors(fit_naive_pls, x, y[:, None], get_kfold_test_indices(40), 2) ** 2
    )
    rss = np.sum((y - PLSRegression(1, scale=False).fit(x, y).predict(x)) ** 2)
    assert result.ratios[1] == pytest.approx(np.sqrt(press / rss))
    assert result.suggested == 3
    assert len(result.ratios) == 4


def test_polish_without_smoothing_is_pls():
    x, y = make_three_band_data()
    assert_allclose(
        fit_smoothed_pls(x, y, 5, lambda w: w)[2][-1], fit_naive_pls(x, y[:, None], 5)[:, 0]
    )


def test_polish_processes_axis_segments_separately():
    x, y = make_three_band_data(40, 60)
    data = Spectra.from_arrays(x, np.r_[0:30, 100:130], {"y": y})
    result = diagnostics.polish(fit_latent_method(data, "pls", factors=6))
    segments = savgol_filter(((y - y.mean()) @ x).reshape(2, 30), 11, 2)
    assert result.dw_weights[0] == pytest.approx(
        np.sum(np.diff(segments) ** 2) / np.sum(segments**2)
    )


def test_polish_suggests_the_true_rank():
    assert (
        diagnostics.polish(fit_arrays(*make_three_band_data(40, 60), "pls", factors=5)).suggested
        == 3
    )


def test_polish_rejects_axis_shorter_than_window():
    with pytest.raises(SettingsError, match="11 adjacent"):
        diagnostics.polish(fit_arrays(*make_three_band_data(20, 6), "pls"))


def test_wavelet_surface_matches_pls_on_haar_coefficients():
    x, y = make_three_band_data()
    result = diagnostics.wavelet_surface(fit_arrays(x, y, "pls", factors=5))
    haar = np.hstack(pywt.wavedec(np.pad(x, [(0, 0), (0, 14)], "edge"), "haar", level=6))
    assert result.coefficient_counts.tolist() == [2, 4, 8, 16, 32, 64]
    for scale, factor_count in (0, 2), (2, 5), (5, 3):
        errors = compute_naive_cv_errors(
            fit_naive_pls,
            haar[:, : 2 ** (scale + 1)],
            y[:, None],
            get_kfold_test_indices(40),
            factor_count,
        )
        assert result.rmsecv[scale, factor_count] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert np.isnan(result.rmsecv[0, 3])
    assert result.rmsecv[result.optimum] == np.nanmin(result.rmsecv)


@pytest.mark.parametrize("method", ["t2-pls", "uve-pls"])
def test_kept_wavelengths_match_model_inputs(method):
    fit = fit_tecator(method)
    result = diagnostics.kept_wavelengths(fit)
    assert_array_equal(result.selection.columns, fit.model().inputs)
    assert result.full_spectrum_metrics.rmsep == pytest.approx(
        R_RESULTS["pls_rmsep"][result.full_spectrum_metrics.factor_count]
    )
    assert result.selected_metrics.rmsep == pytest.approx(
        diagnostics.factor_curve(fit).rmsep[result.selected_metrics.factor_count, 0]
    )


def test_nested_rmsecv_removes_selection_bias():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 400))
    y = rng.normal(size=30)
    result = diagnostics.kept_wavelengths(fit_arrays(x, y, "t2-pls", factors=3))
    assert result.selected_metrics.rmsecv < 0.7 * result.nested_rmsecv
    assert result.nested_rmsecv > 0.9 * y.std()


def test_class_results_agree_with_scikit_learn():
    x, amounts = make_mixtures(90, 20, noise=1.0)
    names = np.array(["a", "b", "c"])[amounts.argmax(axis=1)]
    fit = fit_arrays(x, names, "plsda", roles=np.repeat([0, RowRole.TEST], [60, 30]), factors=3)
    result = diagnostics.class_results(fit, 3)
    y = (names[:60, None] == result.class_names).astype(float)
    expected = y - compute_naive_cv_errors(fit_naive_pls, x[:60], y, np.arange(60)[:, None], 3)
    assert_allclose(result.validation.predictions, expected, atol=1e-9)
    assert result.validation.accuracy == fit.model(3).statistics[0]["accuracy"] < 1
    for evaluation in result.validation, result.test:
        true_classes = names[evaluation.rows]
        predicted_classes = np.array(result.class_names)[evaluation.predictions.argmax(axis=1)]
        assert_array_equal(
            evaluation.confusion, metrics.confusion_matrix(true_classes, predicted_classes)
        )
        for class_index, name in enumerate(result.class_names):
            is_member = true_classes == name
            is_predicted = predicted_classes == name
            assert evaluation.sensitivity[class_index] == pytest.approx(
                metrics.recall_score(is_member, is_predicted)
            )
            assert evaluation.specificity[class_index] == pytest.approx(
                metrics.recall_score(~is_member, ~is_predicted)
            )
            assert evaluation.roc_curves[class_index].auc == pytest.approx(
                metrics.roc_auc_score(is_member, evaluation.predictions[:, class_index])
            )


def test_stacked_classifier_is_evaluated_on_nested_folds():
    x, amounts = make_mixtures(90, 20, noise=1.0)
    names = np.array(["a", "b", "c"])[amounts.argmax(axis=1)]
    data = Spectra.from_arrays(x, columns={"y": names, "set": np.repeat(["fit", "test"], [60, 30])})
    pipelines = ["none", "autoscale"]
    settings = Settings(y="y", method="plsda", preprocess=pipelines, test="set=test", factors=3)
    fit = run_fit(data, settings.replace(nested=3, workers=1))
    result = diagnostics.class_results(fit)
    stack = fit.model()
    assert stack.kind == "Stack"
    assert result.validation.accuracy == stack.statistics[0]["accuracy"] < 1
    errors = (names[:60, None] == result.class_names) - result.validation.predictions
    expected = [statistics["expected_rmse"] for statistics in stack.statistics]
    assert_allclose(np.mean(errors**2, axis=0) ** 0.5, expected)
    assert_allclose(result.test.predictions, predict(fit, data).predicted[60:], atol=1e-12)


def test_class_names_are_case_insensitive():
    data = load_sample("coffee")
    fit = fit_latent_method(data, "plsda", "origin", factors=4)
    uppercase_data = replace(
        data, columns={"origin": tuple(map(str.upper, data.get_column("origin")))}
    )
    result = diagnostics.class_results(replace(fit, data=uppercase_data), 4)
    assert_array_equal(result.validation.confusion, 20 * np.eye(3))


def test_roc_handles_ties_and_a_single_class():
    is_member = np.array([1, 0, 1, 0, 1], bool)
    scores = np.array([0.5, 0.5, 0.9, 0.1, 0.1])
    result = compute_roc_curve(is_member, scores)
    expected = metrics.roc_curve(is_member, scores, drop_intermediate=False)
    assert_allclose([result.false_positive_rate, result.true_positive_rate], expected[:2])
    assert result.auc == pytest.approx(metrics.roc_auc_score(is_member, scores))
    assert compute_roc_curve(np.ones(5, bool), scores) is None


@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_limits_flag_about_five_percent_of_clean_rows(method):
    roles = np.repeat([0, RowRole.TEST], [60, 200])
    rates = []
    for seed in range(40):
        x, amounts = make_mixtures(260, 150, seed)
        result = diagnostics.outliers(
            fit_arrays(x, amounts.sum(axis=1), method, roles=roles, factors=3), 3
        )
        masks = result.fitted, ~result.fitted
        rates.append(
            [flags[mask].mean() for flags in (result.over_t2, result.over_q) for mask in masks]
        )
    assert_allclose(np.mean(rates, axis=0), 0.05, atol=0.015)


@pytest.mark.parametrize("method", ["pls", "kpls"])
def test_excluded_rows_are_projected_without_affecting_limits(method):
    x, y = make_three_band_data()
    x[0, 10:20] += 5
    x[1] = 1  # constant, so SNV rejects it
    roles = np.repeat([RowRole.EXCLUDED, 0], [2, 38])
    overrides = {"factors": 3, "preprocess": "snv"}
    result = diagnostics.outliers(fit_arrays(x, y, method, roles=roles, **overrides), 3)
    expected = diagnostics.outliers(fit_arrays(x[2:], y[2:], method, **overrides), 3)
    assert_allclose([result.limits, result.new_limits], [expected.limits, expected.new_limits])
    assert result.orthogonal_cutoff == pytest.approx(expected.orthogonal_cutoff)
    assert result.ids[:2] == ("1", "3")
    assert result.over_q[0]
    assert np.sum(result.residual_spectrum(0) ** 2) == pytest.approx(result.q[0])


def test_standardised_residuals_of_a_weighted_wavelength_model():
    x, y = make_three_band_data(40, 3)
    y = y + 20
    y[5] += 30
    fit = fit_arrays(x, y, "pls")
    weighting = RowWeighting(1.0, y.min(), y.max(), 20.0)
    weights = weighting(y)
    ols_result = OLS(y * np.sqrt(weights), add_constant(x) * np.sqrt(weights)[:, None]).fit()
    centre = weights @ x / weights.sum()
    basis = np.linalg.cholesky(np.linalg.inv((x - centre).T * weights @ (x - centre)))
    model = replace(
        fit.model(),
        kind="GLM",
        predictor=LinearPredictor(ols_result.params[:1], ols_result.params[1:, None]),
        leverage=Leverage(centre, basis, 1 / weights.sum()),
        statistics=({"se": np.sqrt(ols_result.scale)},),
        weighting=weighting,
    )
    result = diagnostics.standardised_residuals(replace(fit, models=(model,)))
    assert_allclose(
        result.standardised[:, 0], ols_result.get_influence().resid_studentized_internal
    )
    assert np.flatnonzero(result.is_outlier).tolist() == [5]


def test_unsupported_kind_error_lists_supported_kinds():
    with pytest.raises(SettingsError, match="Model 1 is PCR, and this diagnostic is for PLSDA"):
        diagnostics.class_results(fit_tecator("pcr"))
    with pytest.raises(SettingsError, match="without a selection"):
        diagnostics.kept_wavelengths(fit_tecator("pcr"))


@pytest.mark.parametrize(
    "name",
    ["factor_curve", "chance_test", "cvd_sd", "jackknife", "wavelet_surface", "kept_wavelengths"],
)
def test_slow_diagnostics_can_be_stopped(name):
    stop = Event()
    stop.set()
    with pytest.raises(Stopped):
        getattr(diagnostics, name)(fit_tecator("t2-pls"), stop=stop)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_rule_selects_minimum_with_one_held_out_row():
    overrides = {"factors": 3, "validation": "random-average", "repeats": 1, "test_size": 1}
    curve = diagnostics.factor_curve(fit_arrays(*make_three_band_data(), "pls", **overrides), 1)
    assert curve.suggested > 0
    assert set(curve.factor_count_by_rule.values()) == {curve.rmsecv.argmin()}
