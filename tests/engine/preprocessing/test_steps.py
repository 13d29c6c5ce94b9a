"""Each step against SciPy or its plain definition."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import make_interp_spline
from scipy.signal import detrend, savgol_filter
from scipy.stats import zscore

from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.preprocessing.resample import resample_spectra
from wavepick.engine.spectra.dataset import Spectra

EVEN = 1100 + 2.0 * np.arange(150)
UNEVEN = 1e7 / np.linspace(9000, 4000, 150)
GAPPED = np.delete(EVEN, [40, *range(90, 110)])
SEGMENTS = [slice(0, 40), slice(40, 89), slice(89, None)]


def make_spectra(positions=EVEN, row_count=6, seed=0):
    noise = np.random.default_rng(seed).uniform(0, 0.2, (row_count, len(positions)))
    return Spectra.from_arrays(0.5 + 0.2 * np.sin(np.asarray(positions) / 30) + noise, positions)


def fit_to_spectra(text, data):
    return fit_pipeline(text, data.axis, data.values, data.ids)


def fit_transform(text, data):
    return fit_to_spectra(text, data).transform(data.values, data.ids)


def test_absorbance_of_fractions_and_percentages():
    fractions = Spectra.from_arrays([[1, 0.1, 0.001]])
    percentages = Spectra.from_arrays([[100, 10, 0.1]])
    assert_allclose(fit_transform("absorbance", fractions), [[0, 1, 3]])
    assert_allclose(fit_transform("absorbance:percent", percentages), [[0, 1, 3]])


@pytest.mark.parametrize(
    ("value", "message"), [(0, "logarithm"), (-0.01, "logarithm"), (57, "absorbance:percent")]
)
def test_absorbance_error_names_sample_and_wavelength(value, message):
    data = make_spectra()
    data.values[3, 5] = value
    with pytest.raises(DataError, match=f"Sample '4', wavelength 1110: .*{message}"):
        fit_to_spectra("absorbance", data)


def test_snv_equals_row_zscore():
    data = make_spectra()
    assert_allclose(fit_transform("snv", data), zscore(data.values, axis=1, ddof=1), atol=1e-13)


@pytest.mark.parametrize("text", ["snv", "msc"])
@pytest.mark.parametrize("level", [0, 0.1, 1e-9, 3e9])
def test_flat_spectrum_error_names_the_sample(text, level):
    data = make_spectra()
    pipeline = fit_to_spectra(text, data)
    data.values[2] = level
    with pytest.raises(DataError, match=r"Sample '3' .*flat"):
        pipeline.transform(data.values, data.ids)


@pytest.mark.parametrize("scaling", ["snv", "msc"])
@pytest.mark.parametrize("first_step", ["sg:11:2:1", "sg:11:2:2", "detrend"])
@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
@pytest.mark.parametrize("level", [0.7, 2**24 - 1])
def test_flat_spectrum_is_rejected_after_derivative_or_detrend(first_step, scaling, unit, level):
    data = make_spectra()
    data.values[:] *= unit
    pipeline = fit_to_spectra(f"{first_step}+{scaling}", data)
    data.values[2] = level * unit
    with pytest.raises(DataError, match=r"Sample '3' .*flat"):
        pipeline.transform(data.values, data.ids)
    with pytest.raises(DataError, match=r"Sample '3' .*flat"):
        fit_to_spectra(f"{first_step}+{scaling}", data)


def test_msc_uses_the_training_mean():
    training = make_spectra()
    new_data = make_spectra(seed=1)
    fits = [np.polyfit(training.values.mean(axis=0), row, 1) for row in new_data.values]
    expected = [
        (row - offset) / slope for row, (slope, offset) in zip(new_data.values, fits, strict=True)
    ]
    assert_allclose(
        fit_to_spectra("msc", training).transform(new_data.values, new_data.ids),
        expected,
        rtol=1e-12,
    )


def test_msc_rejects_a_flat_reference():
    with pytest.raises(SettingsError, match="mean spectrum is flat"):
        fit_to_spectra("autoscale+msc", make_spectra())


@pytest.mark.parametrize("positions", [EVEN, UNEVEN, GAPPED])
@pytest.mark.parametrize("degree", [0, 2, 5])
def test_detrend_subtracts_the_polynomial_in_wavelength(positions, degree):
    data = make_spectra(positions)
    trends = [np.polynomial.Polynomial.fit(positions, y, degree)(positions) for y in data.values]
    assert_allclose(fit_transform(f"detrend:{degree}", data), data.values - trends, atol=1e-12)


def test_linear_detrend_matches_scipy():
    assert_allclose(
        fit_transform("detrend:1", make_spectra()), detrend(make_spectra().values), atol=1e-13
    )


def test_autoscale_uses_training_rows_and_leaves_a_constant_column_constant():
    training = make_spectra()
    new_data = make_spectra(seed=1)
    training.values[:, 0] = new_data.values[:, 0] = 0.1
    result = fit_to_spectra("autoscale", training).transform(new_data.values, new_data.ids)
    training_values = training.values[:, 1:]
    assert_allclose(
        result[:, 1:],
        (new_data.values[:, 1:] - training_values.mean(0)) / training_values.std(0, ddof=1),
    )
    assert_allclose(result[:, 0], 0, atol=1e-15)


@pytest.mark.parametrize("arguments", [(3, 0, 0), (11, 2, 0), (11, 2, 1), (15, 3, 2), (5, 4, 4)])
def test_savitzky_golay_matches_scipy_on_each_segment(arguments):
    window, order, derivative = arguments
    data = make_spectra(GAPPED)
    expected = [
        savgol_filter(data.values[:, segment], *arguments, delta=2.0) for segment in SEGMENTS
    ]
    result = fit_transform(f"sg:{window}:{order}:{derivative}", data)
    assert_allclose(result, np.hstack(expected), atol=1e-11)


def compute_exact_slope_weights(window, order, index):
    """Return the first-derivative weights at `index`, by Gram-Schmidt in rational arithmetic."""
    points = np.array([Fraction(k - index) for k in range(window)])
    basis = []
    for power in range(order + 1):
        values = points**power
        slope = Fraction(power == 1)
        for basis_values, basis_slope in basis:
            projection = (values @ basis_values) / (basis_values @ basis_values)
            values = values - projection * basis_values
            slope = slope - projection * basis_slope
        basis.append((values, slope))
    return sum(values * slope / (values @ values) for values, slope in basis).astype(float)


def test_wide_window_and_high_order_match_exact_arithmetic():
    data = make_spectra(np.arange(4000.0, 4101.0))
    result = fit_transform("sg:101:12:1", data)
    for index in (0, 50):
        assert_allclose(
            result[:, index], data.values @ compute_exact_slope_weights(101, 12, index), atol=1e-13
        )


def test_uneven_axis_is_fitted_at_its_true_positions():
    data = make_spectra(UNEVEN, row_count=1)
    expected = []
    for column, position in enumerate(UNEVEN):
        start = min(max(column - 4, 0), len(UNEVEN) - 9)
        window = slice(start, start + 9)
        expected.append(2 * np.polyfit(UNEVEN[window] - position, data.values[0, window], 3)[-3])
    assert_allclose(fit_transform("sg:9:3:2", data)[0], expected, atol=1e-13)


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_rounded_positions_are_treated_as_uniform(decimals):
    positions = (4000.3 + 3.857 * np.arange(150)).round(decimals)
    data = make_spectra(positions)
    expected = savgol_filter(data.values, 11, 2, 2, delta=np.ptp(positions) / 149)
    assert_allclose(fit_transform("sg:11:2:2", data), expected, atol=1e-13)


def test_descending_axis_preserves_derivative_sign():
    data = Spectra.from_arrays([3 * EVEN[::-1]], EVEN[::-1])
    assert_allclose(fit_transform("sg:7:2:1", data), 3)


def test_change_of_spacing_is_not_a_gap():
    positions = np.concatenate([np.arange(0.0, 30), np.arange(30.0, 150, 4)])
    data = Spectra.from_arrays([positions**2], positions)
    pipeline = fit_to_spectra("sg:5:2:1", data)
    assert_array_equal(pipeline.get_required_columns([30]), range(28, 33))
    assert_allclose(pipeline.transform(data.values, data.ids)[0], 2 * positions, atol=1e-10)


def test_segment_shorter_than_window_is_rejected():
    with pytest.raises(SettingsError, match=r"sg:41:2:0 .* 40 adjacent .* 1100 to 1178"):
        fit_to_spectra("sg:41", make_spectra(GAPPED))


def test_blocks_end_at_gaps():
    data = Spectra.from_arrays([[1, 2, 6, 4, 10, 20]], [1, 2, 3, 4, 11, 12])
    assert fit_to_spectra("block:3", data).output_axis.labels == ("2", "4", "11.5")
    assert_allclose(fit_transform("block:3", data), [[3, 4, 15]])


@pytest.mark.parametrize(
    ("positions", "segments"), [(EVEN, [slice(None)]), (UNEVEN, [slice(None)]), (GAPPED, SEGMENTS)]
)
def test_resampling_is_a_cubic_spline_through_each_segment(positions, segments):
    data = make_spectra(positions)
    grid = 1.5 * np.arange(2000)
    grids = [
        grid[(grid >= positions[segment][0]) & (grid <= positions[segment][-1])]
        for segment in segments
    ]
    expected = [
        make_interp_spline(positions[segment], data.values[:, segment], axis=1)(targets)
        for segment, targets in zip(segments, grids, strict=True)
    ]
    assert_array_equal(
        fit_to_spectra("resample:1.5", data).output_axis.positions, np.concatenate(grids)
    )
    assert_allclose(fit_transform("resample:1.5", data), np.hstack(expected), atol=1e-13)


@pytest.mark.parametrize(("step", "message"), [("1e-6", "larger step"), ("5000", "smaller step")])
def test_resampling_rejects_a_step_out_of_range(step, message):
    with pytest.raises(SettingsError, match=message):
        fit_to_spectra(f"resample:{step}", make_spectra())


def test_resample_spectra_interpolates_a_missing_column():
    positions = np.delete(EVEN, 40)
    data = make_spectra(positions)
    axis = make_spectra([1099.99, 1101, 1180, 1333.3, 1398.01]).axis
    result = resample_spectra(data, axis)
    spline = make_interp_spline(positions, data.values, axis=1)
    assert (result.axis, result.ids) == (axis, data.ids)
    assert_allclose(result.values, spline([1100, 1101, 1180, 1333.3, 1398]), atol=1e-13)


@pytest.mark.parametrize("position", [1099, 1300, 1399])
def test_resample_spectra_rejects_extrapolation_and_gaps(position):
    with pytest.raises(DataError, match=f"1100 to 1278, 1320 to 1398, .* at {position}"):
        resample_spectra(make_spectra(GAPPED), make_spectra([1200, position]).axis)
