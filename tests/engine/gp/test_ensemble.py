"""The fitted ensemble, on simulated spectra and descriptors."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from threadpoolctl import threadpool_limits

from wavepick.engine.errors import DataError
from wavepick.engine.gp.ensemble import fit_ensemble
from wavepick.engine.gp.features import build_spectral_map
from wavepick.engine.gp.members import list_members
from wavepick.engine.validation.noise_shape import fit_strong_noise_shape

TRAIN = slice(80)
TEST = slice(80, None)


@pytest.fixture(autouse=True, scope="module")
def limit_blas_threads():
    with threadpool_limits(1):
        yield


def apply_chain(chain, x):
    for step in chain.split("+"):
        if step == "snv":
            x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        elif step != "none":
            x = savgol_filter(x, *map(int, step.split(":")[1:]))
    return x


def fit_arrays(x, y, has_axis=True, **options):
    segment_lengths = [x.shape[1]] if has_axis else None
    return fit_ensemble(
        list_members(segment_lengths),
        lambda chain, row_indices: apply_chain(chain, x[row_indices]),
        y,
        segment_lengths,
        **options,
    )


def predict_rows(fit, x):
    predictions = [member.predictor(apply_chain(member.chain, x))[:, 0] for member in fit.members]
    return fit.weights @ predictions


def compute_leverage(fit, x):
    return fit.weights @ [member.leverage(apply_chain(member.chain, x)) for member in fit.members]


def compute_rmse(fit, x, y):
    return np.sqrt(np.mean((predict_rows(fit, x) - y) ** 2))


def make_spectra(concentrations, rng, noise=1e-3):
    """Return 60 columns: the analyte's band at column 20, two other bands and a baseline."""
    bands = np.exp(-(((np.arange(60) - np.array([[20], [27], [48]])) / 4) ** 2))
    amounts = np.column_stack([concentrations, rng.uniform(size=(len(concentrations), 2))])
    baselines = rng.normal(1, 0.1, (len(amounts), 1))
    return amounts @ bands + baselines + rng.normal(0, noise, (len(amounts), 60))


def make_data(row_count=200, curvature=0.0):
    """The noise of y has a standard deviation of 0.01."""
    rng = np.random.default_rng(0)
    concentrations = rng.uniform(size=row_count)
    y = concentrations + curvature * np.sin(6 * concentrations) + rng.normal(0, 0.01, row_count)
    return make_spectra(concentrations, rng), y


@pytest.fixture(scope="module")
def curved_case():
    x, y = make_data(curvature=0.1)
    return x, y, fit_arrays(x[TRAIN], y[TRAIN])


def test_curved_response_is_predicted_near_the_noise(curved_case):
    x, y, fit = curved_case
    assert compute_rmse(fit, x[TEST], y[TEST]) < 0.014


def test_linear_form_has_no_support_points():
    x, y = make_data()
    fit = fit_arrays(x[TRAIN], y[TRAIN], is_linear=True)
    assert compute_rmse(fit, x[TEST], y[TEST]) < 0.013
    for chain, predictor, _ in fit.members:
        inputs = apply_chain(chain, x)
        assert len(predictor.support) == 0
        expected = predictor.intercept + inputs @ predictor.coefficients
        assert_allclose(predictor(inputs)[:, 0], expected)


def test_member_equals_its_documented_scalar_arithmetic(curved_case):
    x, _, fit = curved_case
    for chain, predictor, _ in fit.members:
        row = apply_chain(chain, x)[-1]
        scores = (row - predictor.centre) @ predictor.projection * predictor.score_scales
        expected = predictor.intercept + row @ predictor.coefficients
        for point, weight in zip(predictor.support, predictor.support_weights, strict=True):
            distance = math.sqrt(5) * math.dist(scores, point)
            expected += weight * (1 + distance + distance**2 / 3) * math.exp(-distance)
        assert len(scores) <= 16
        assert_allclose(predictor(row[None])[0, 0], expected, rtol=1e-9)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-9, 1), (1e9, 1), (1, 1e-9), (1, 1e9)])
def test_fit_is_invariant_to_units(curved_case, x_scale, y_scale):
    x, y, fit = curved_case
    scaled = fit_arrays(x[TRAIN] * x_scale, y[TRAIN] * y_scale)
    assert_allclose(predict_rows(scaled, x * x_scale) / y_scale, predict_rows(fit, x), atol=1e-6)
    assert_allclose(compute_leverage(scaled, x * x_scale), compute_leverage(fit, x), rtol=1e-3)


def test_loo_error_matches_the_test_error_and_leverage_grows_outside(curved_case):
    x, y, fit = curved_case
    far = make_spectra(np.array([3.0]), np.random.default_rng(1))
    assert 0.7 < np.sqrt(np.mean(fit.loo_errors**2)) / compute_rmse(fit, x[TEST], y[TEST]) < 1.4
    assert compute_leverage(fit, far) > 10 * np.median(compute_leverage(fit, x[TEST]))


def test_relevance_peaks_at_the_analyte_band():
    x, y = make_data()
    relevance = fit_arrays(x[TRAIN], y[TRAIN]).relevance
    assert_allclose(relevance.sum(), 1)
    assert abs(relevance.argmax() - 20) <= 3
    assert relevance[14:27].sum() > 5 * relevance[42:55].sum()


def test_wrong_references_are_downweighted():
    x, y = make_data()
    y[[3, 40]] += 10
    fit = fit_arrays(x[TRAIN], y[TRAIN])
    assert_array_equal(np.flatnonzero(fit.outlier_factors < 0.01), [3, 40])
    assert compute_rmse(fit, x[TEST], y[TEST]) < 0.013


def test_wrong_reference_does_not_mask_itself_among_few_samples():
    x, y = make_data()
    y[4] += 1.8
    fit = fit_arrays(x[:14], y[:14])
    assert fit.outlier_factors[4] < 0.01
    assert compute_rmse(fit, x[TEST], y[TEST]) < 0.02


@pytest.mark.parametrize("kind", ["blank", "spike", "gain"])
def test_one_odd_spectrum_does_not_spoil_the_fit(kind):
    x, y = make_data()
    x[7] = {
        "blank": np.random.default_rng(1).normal(0, 1e-3, 60),
        "spike": x[7] + 50 * (np.arange(60) == 20),
        "gain": 100 * x[7],
    }[kind]
    assert compute_rmse(fit_arrays(x[TRAIN], y[TRAIN]), x[TEST], y[TEST]) < 0.014


def test_proportional_noise_gives_a_low_relative_error_in_the_lowest_decade():
    rng = np.random.default_rng(0)
    concentrations = 10 ** rng.uniform(-1, 2, 400)
    x = make_spectra(concentrations, rng)
    y = concentrations * rng.normal(1, 0.03, 400)
    fit = fit_arrays(x[TRAIN], y[TRAIN])
    is_low = y[TEST] < 1
    assert np.sqrt(np.mean((predict_rows(fit, x[TEST]) / y[TEST] - 1)[is_low] ** 2)) < 0.06
    predictions = fit.loo_references - fit.loo_errors
    assert fit_strong_noise_shape(fit.loo_errors, predictions).power == 2


def test_square_root_is_chosen_only_where_it_fits_better():
    rng = np.random.default_rng(0)
    concentrations = rng.exponential(size=80)
    x = make_spectra(concentrations, rng)
    y = concentrations + rng.uniform(0, 0.05, 80)
    assert not fit_arrays(x, y).members[0].predictor.is_square_root
    fit = fit_arrays(x, y**2)
    assert fit.members[0].predictor.is_square_root
    assert compute_rmse(fit, x, y**2) < 0.1


def test_narrow_line_survives_binning():
    rng = np.random.default_rng(0)
    y = rng.uniform(1, 9, 140)
    x = rng.normal(0, 0.05, (140, 2000))
    x[:, 1004] += y
    fit = fit_arrays(x[:40], y[:40])
    assert compute_rmse(fit, x[40:], y[40:]) < 0.07
    assert fit.relevance.argmax() == 1004


def test_no_feature_crosses_a_gap():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 604))
    lengths = [301, 1, 302]
    feature_map = build_spectral_map(x, x, rng.normal(size=20), lengths, is_multiscale=True)
    segment_indices = np.repeat(range(3), lengths)
    for weights in (feature_map.binning @ feature_map.scales).T:
        assert len(set(segment_indices[weights != 0])) <= 1


@pytest.mark.parametrize(
    ("segment_lengths", "expected"),
    [
        (None, {"none"}),
        ([2], {"none"}),
        ([100, 4], {"none", "snv"}),
        ([600, 8], {"none", "snv", "sg:7:2:1", "snv+sg:7:2:1", "sg:7:2:1+snv", "sg:7:2:2+snv"}),
    ],
)
def test_members_suit_the_axis(segment_lengths, expected):
    assert {member.chain for member in list_members(segment_lengths)} == expected


def test_descriptors_may_have_any_units_and_a_purely_curved_effect():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (200, 5))
    y = x[:, 0] ** 2 + x[:, 1] + rng.normal(0, 0.02, 200)
    x *= [1e-6, 1e6, 1, 1, 0]
    assert compute_rmse(fit_arrays(x[TRAIN], y[TRAIN], has_axis=False), x[TEST], y[TEST]) < 0.04


def test_identical_repeat_scans_count_as_one_sample(curved_case):
    x, y, fit = curved_case
    indices = np.tile(np.arange(80), 3)
    repeated = fit_arrays(x[indices], y[indices], sample_indices=indices)
    assert_allclose(predict_rows(repeated, x), predict_rows(fit, x), atol=1e-4)


def test_row_of_weight_zero_is_ignored(curved_case):
    x, y, fit = curved_case
    weighted = fit_arrays(x, y, row_weights=7.0 * (np.arange(200) < 80))
    assert_allclose(predict_rows(weighted, x), predict_rows(fit, x), atol=1e-9)


def test_row_weights_favour_precise_references():
    x, y = make_data()
    is_noisy = np.arange(80) >= 20
    noisy_y = y[TRAIN] + is_noisy * np.random.default_rng(1).normal(0, 0.3, 80)
    weighted = fit_arrays(x[TRAIN], noisy_y, row_weights=np.where(is_noisy, 1, 900.0))
    unweighted = fit_arrays(x[TRAIN], noisy_y)
    assert compute_rmse(weighted, x[TEST], y[TEST]) < compute_rmse(unweighted, x[TEST], y[TEST]) / 2


def test_many_rows_use_inducing_points_and_still_find_outliers():
    x, y = make_data(3200, curvature=0.1)
    y[:3000:300] += 10
    fit = fit_arrays(x[:3000], y[:3000])
    assert max(len(member.predictor.support) for member in fit.members) <= 300
    assert_array_equal(np.flatnonzero(fit.outlier_factors < 0.01), np.arange(0, 3000, 300))
    assert compute_rmse(fit, x[3000:], y[3000:]) < 0.012


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("has_axis", [False, True])
@pytest.mark.parametrize("shape", [(3, 1), (5, 2), (5, 60), (30, 1), (30, 2), (30, 60), (30, 300)])
def test_noiseless_data_of_low_rank_are_reproduced(shape, has_axis, is_linear):
    rng = np.random.default_rng(0)
    y = np.linspace(1, 2, shape[0])
    x = np.outer(y, rng.uniform(1, 2, shape[1]))
    fit = fit_arrays(x, y, has_axis, is_linear=is_linear)
    assert_allclose(predict_rows(fit, x), y, atol=1e-3)
    assert np.isfinite(compute_leverage(fit, x)).all()


def test_constant_columns_get_no_coefficient():
    x, y = make_data()
    x[:, 50:] = 0.1
    fit = fit_arrays(x[TRAIN], y[TRAIN])
    assert compute_rmse(fit, x[TEST], y[TEST]) < 0.013
    assert not fit.members[0].predictor.coefficients[50:].any()


def test_pure_noise_is_not_fitted():
    x, _ = make_data()
    y = np.random.default_rng(1).normal(size=200)
    assert compute_rmse(fit_arrays(x[TRAIN], y[TRAIN]), x[TEST], y[TEST]) < 1.1 * y[TEST].std()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.ones(5)}, "reference is constant at 1"),
        ({"y": np.r_[1, 2, 3, 4, np.nan]}, "y of shape .* must hold 5 finite values"),
        ({"x": np.ones((5, 2))}, "do not vary"),
        ({"x": np.full((5, 2), np.inf)}, "chain='none' returned a value that is not finite"),
        ({"row_weights": np.r_[1.0, 1, 0, 0, 0]}, "3 samples, and there are 2"),
        ({"row_weights": -np.ones(5)}, "row_weights must be non-negative"),
        ({"sample_indices": np.arange(4)}, r"sample_indices of shape \(4,\)"),
    ],
)
def test_invalid_input_is_rejected(changes, message):
    arguments = {"x": np.arange(10.0).reshape(5, 2), "y": np.arange(5.0)} | changes
    with pytest.raises((ValueError, DataError), match=message):
        fit_arrays(**arguments)
