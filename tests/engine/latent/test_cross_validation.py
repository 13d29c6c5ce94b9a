import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from support.latent_reference import (
    compute_naive_cv_errors,
    fit_naive_pcr,
    fit_naive_pls,
    load_tecator,
    make_mixtures,
)
from wavepick.engine.latent.cross_validation import (
    GramOperator,
    cross_validate_pcr,
    cross_validate_pls,
)
from wavepick.engine.latent.factors import fit_pcr, fit_pls
from wavepick.engine.validation.principal import compute_full_scores
from wavepick.engine.validation.splitters import (
    split_k_fold,
    split_leave_one_out,
    split_monte_carlo,
)

SPLITTERS = {
    "loo": lambda row_count: split_leave_one_out(np.arange(row_count)),
    "groups": lambda row_count: split_leave_one_out(np.arange(row_count) // 3),
    "kfold": lambda row_count: split_k_fold(np.arange(row_count), 7, 0),
    "random": lambda row_count: split_monte_carlo(np.arange(row_count), row_count // 3, 5, 0),
}


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("shape", [(70, 12), (30, 90)])
@pytest.mark.parametrize("target_count", [1, 3])
def test_fast_validation_matches_refitting(splitter, shape, target_count):
    x, amounts = make_mixtures(*shape, noise=0.3)
    y = amounts[:, :target_count] + 10
    splits = SPLITTERS[splitter](len(x))
    errors_by_reference = {
        fit_naive_pls: cross_validate_pls(GramOperator.from_spectra(x), y, splits, 6),
        fit_naive_pcr: cross_validate_pcr(compute_full_scores(x, 6), y, splits, 6),
    }
    for fit_regression, errors in errors_by_reference.items():
        for factor_count in (0, 1, 6):
            expected = compute_naive_cv_errors(
                fit_regression, x, y, splits.get_test_indices(), factor_count
            )
            assert_allclose(errors[factor_count], expected, atol=1e-9)


@pytest.mark.parametrize(("scan_count", "target_count"), [(1, 1), (2, 2)])
def test_tall_matrix_validation_matches_refitting(scan_count, target_count):
    x, amounts = make_mixtures(600, 8, noise=0.3)
    x[:, 7] = np.eye(600)[0]  # the first fold loses rank
    y = amounts[:, :target_count] + 10
    splits = split_leave_one_out(np.arange(600) // scan_count)
    errors = cross_validate_pls(GramOperator.from_spectra(x), y, splits, 8)
    for factor_count, fit_regression in (0, fit_naive_pls), (4, fit_naive_pls), (8, fit_naive_pcr):
        expected = compute_naive_cv_errors(
            fit_regression, x, y, splits.get_test_indices()[1:], factor_count
        )
        assert_allclose(errors[factor_count, scan_count:], expected, atol=1e-9)
    assert_allclose(
        errors[8, :scan_count],
        compute_naive_cv_errors(fit_naive_pcr, x, y, splits.get_test_indices()[:1], 7),
    )


def test_fast_validation_is_accurate_on_collinear_spectra():
    x, y = load_tecator()
    splits = SPLITTERS["kfold"](len(x))
    expected = compute_naive_cv_errors(fit_naive_pls, x, y, splits.get_test_indices(), 20)
    assert_allclose(
        cross_validate_pls(GramOperator.from_spectra(x), y, splits, 20)[20], expected, atol=1e-4
    )


def test_rank_deficient_fold_repeats_its_last_errors():
    rng = np.random.default_rng(1)
    x = np.column_stack([rng.normal(size=(12, 2)), np.eye(12)[0]])
    y = rng.normal(size=(12, 1))
    splits = SPLITTERS["loo"](12)
    expected = compute_naive_cv_errors(fit_naive_pcr, x, y, [[0]], 2)[0]
    for errors in (
        cross_validate_pls(GramOperator.from_spectra(x), y, splits, 3),
        cross_validate_pcr(compute_full_scores(x, 3), y, splits, 3),
    ):
        assert_allclose(errors[3, 0], expected, atol=1e-9)


@pytest.mark.parametrize("factor_count", [1, 5, 15])
def test_predictions_agree_with_scikit_learn(factor_count):
    x, fat = load_tecator()
    for y in fat, np.column_stack([fat, np.sqrt(fat) * 5]):
        reference_models = {
            fit_pls: PLSRegression(factor_count, scale=False, tol=1e-24, max_iter=5000),
            fit_pcr: make_pipeline(PCA(factor_count, svd_solver="full"), LinearRegression(tol=0)),
        }
        for fit_factors, reference_model in reference_models.items():
            expected = reference_model.fit(x[:172], y[:172]).predict(x[172:]).reshape(43, -1)
            result = fit_factors(x[:172], y[:172], factor_count).build_predictor(factor_count)(
                x[172:]
            )
            assert_allclose(result, expected, atol=1e-5)


def test_pls_and_pcr_stop_at_full_rank_and_equal_least_squares():
    x, amounts = make_mixtures(20, 4, noise=0.3)
    x = np.column_stack([x, x[:, 0], np.full(20, 0.1)])
    y = amounts[:, :1]
    design = np.column_stack([np.ones(20), x[:, :4]])
    for fit_regression in fit_pls, fit_pcr:
        factor_model = fit_regression(x, y, 6)
        assert len(factor_model) == 4
        assert_allclose(
            factor_model.build_predictor(4)(x), design @ np.linalg.lstsq(design, y)[0], atol=1e-10
        )
