"""emsc, als, area, band and despike, each against its plain definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pybaselines import Baseline

from support.spike_reference import remove_spikes_slowly
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.preprocessing import als, despike
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.preprocessing.row_cache import RowCache
from wavepick.engine.spectra.dataset import Spectra

EVEN = 400 + 2.0 * np.arange(200)
UNEVEN = 1e7 / np.linspace(25000, 12500, 200)
GAPPED = np.delete(EVEN, [50, *range(120, 140)])
SEGMENTS = [slice(0, 50), slice(50, 119), slice(119, None)]
STEP_TEXTS = ["emsc", "als", "area", "band:450:520", "despike"]


def make_spectra(positions=GAPPED, row_count=5, seed=0):
    """Return bands on a fluorescence background, with noise of standard deviation 1."""
    rng = np.random.default_rng(seed)
    bands = np.exp(-(((positions - np.array([[470], [580], [730]])) / 9) ** 2))
    background = rng.uniform(500, 900, (row_count, 1)) * np.exp(-positions / 600)
    signal = rng.uniform(100, 300, (row_count, 3)) @ bands + background
    return Spectra.from_arrays(signal + rng.normal(size=signal.shape), positions)


def make_spiked_spectra(row_count=5):
    data = make_spectra(row_count=row_count)
    rng = np.random.default_rng(1)
    is_spike = rng.random(data.values.shape) < 0.06
    data.values[is_spike] += 10 ** rng.uniform(0.5, 3, is_spike.sum())
    return data


def fit_to_spectra(text, data):
    return fit_pipeline(text, data.axis, data.values, data.ids)


def fit_transform(text, data):
    return fit_to_spectra(text, data).transform(data.values, data.ids)


@pytest.mark.parametrize("positions", [UNEVEN, GAPPED])
@pytest.mark.parametrize("degree", [0, 2, 6])
def test_emsc_matches_regression_on_the_training_mean(positions, degree):
    training = make_spectra(positions)
    new_data = make_spectra(positions, seed=1)
    powers = np.vander((positions - 600) / 200, degree + 1)
    design = np.column_stack([training.values.mean(axis=0), powers])
    expected = []
    for row in new_data.values:
        slope, *coefficients = np.linalg.lstsq(design, row)[0]
        expected.append((row - powers @ coefficients) / slope)
    result = fit_to_spectra(f"emsc:{degree}", training).transform(new_data.values, new_data.ids)
    assert_allclose(result, expected, rtol=1e-10)


@pytest.mark.parametrize("row_count", [2, 20])
@pytest.mark.parametrize(
    ("smoothness", "asymmetry", "iteration_count"),
    [(1e6, 0.01, 10), (100, 0.1, 2), (1e4, 0.001, 1), (1e4, 0.95, 40)],
)
def test_als_matches_pybaselines_on_each_segment(row_count, smoothness, asymmetry, iteration_count):
    data = make_spectra(row_count=row_count)
    options = {"lam": smoothness, "p": asymmetry, "max_iter": iteration_count - 1, "tol": -1}
    baselines = [
        np.concatenate([Baseline().asls(row[segment], **options)[0] for segment in SEGMENTS])
        for row in data.values
    ]
    result = fit_transform(f"als:{smoothness}:{asymmetry}:{iteration_count}", data)
    assert_allclose(result, data.values - baselines, rtol=0, atol=1e-5)


@pytest.mark.parametrize("length", [3, 4, 5, 40])
def test_als_matches_a_dense_solve(length):
    data = make_spectra(EVEN[:length], row_count=1)
    (row,) = data.values
    differences = np.diff(np.eye(length), 2, axis=0)
    weights = np.ones(length)
    for _ in range(10):
        matrix = np.diag(weights) + 50 * differences.T @ differences
        baseline = np.linalg.solve(matrix, weights * row)
        weights = np.where(row > baseline, 0.05, 0.95)
    assert_allclose(fit_transform("als:50:0.05", data)[0], row - baseline, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("text", "module"), [("als:1e4", als), ("despike", despike)])
def test_result_does_not_depend_on_the_batch(text, module, monkeypatch):
    monkeypatch.setattr(als, "_CACHE", RowCache(max_bytes=0))
    data = make_spiked_spectra(row_count=50)
    pipeline = fit_to_spectra(text, data)
    expected = [pipeline.transform(row[None], ["1"])[0] for row in data.values]
    assert_array_equal(pipeline.transform(data.values, data.ids), expected)
    monkeypatch.setattr(module, "_MAX_BATCH_VALUE_COUNT", 1500)
    assert_array_equal(pipeline.transform(data.values, data.ids), expected)


def test_area_is_the_trapezoidal_integral_without_gaps():
    data = make_spectra()
    data.values[:] -= 300
    areas = sum(np.trapezoid(np.abs(data.values[:, part]), GAPPED[part]) for part in SEGMENTS)
    assert_allclose(fit_transform("area", data), data.values / areas[:, None], rtol=1e-13)


@pytest.mark.parametrize("text", ["band:450:520", "band:520:450"])
def test_band_divides_by_its_area(text):
    data = make_spectra(UNEVEN)
    is_in_band = (UNEVEN >= 450) & (UNEVEN <= 520)
    areas = np.trapezoid(data.values[:, is_in_band], UNEVEN[is_in_band])
    assert_allclose(fit_transform(text, data), data.values / areas[:, None], rtol=1e-13)


def test_band_of_one_column_divides_by_its_height():
    data = Spectra.from_arrays([[1, 4, 2, 8]], [-4, -2, 0, 2])
    assert_allclose(fit_transform("band:-2:-2", data), [[0.25, 1, 0.5, 2]])


@pytest.mark.parametrize(("max_width", "threshold"), [(1, 8), (2, 8), (4, 2)])
def test_despike_matches_its_definition_on_each_segment(max_width, threshold):
    data = make_spiked_spectra()
    expected = [
        np.concatenate([remove_spikes_slowly(row[part], max_width, threshold) for part in SEGMENTS])
        for row in data.values
    ]
    result = fit_transform(f"despike:{max_width}:{threshold}", data)
    assert (result != data.values).sum() > 10
    assert_allclose(result, expected, rtol=1e-13)


@pytest.mark.parametrize("spike", [[60], [1e6], [900, 900], [2000, 300], [300, 2000]])
@pytest.mark.parametrize("column", [1, 10, 70, 176])
def test_despike_removes_a_spike_and_nothing_else(spike, column):
    clean = make_spectra()
    data = make_spectra()
    columns = slice(column, column + len(spike))
    data.values[:, columns] += spike
    result = fit_transform("despike", data)
    assert_allclose(result, clean.values, rtol=0, atol=5)
    assert_array_equal(np.delete(result, columns, 1), np.delete(clean.values, columns, 1))


@pytest.mark.parametrize("max_width", [1, 2, 4])
@pytest.mark.parametrize("shape", [lambda u: 2 ** -(u**2), lambda u: 1 / (1 + u**2)])
@pytest.mark.parametrize("height", [10, 30, 1e3, 1e6])
def test_despike_preserves_narrow_bands_and_doublets(max_width, shape, height):
    half_width = (max_width + 1) / 2
    offsets = np.arange(200) - np.linspace(0, 1, 10)[:, None]
    centres = [40, 120, 120 + 3 * half_width]
    bands = height * sum(shape((offsets - centre) / half_width) for centre in centres)
    data = Spectra.from_arrays(bands + np.random.default_rng(2).normal(size=bands.shape), EVEN)
    assert_array_equal(fit_transform(f"despike:{max_width}", data), data.values)


@pytest.mark.parametrize("text", STEP_TEXTS)
def test_descending_axis_gives_the_same_result(text):
    data = make_spiked_spectra()
    descending = Spectra.from_arrays(data.values[:, ::-1], GAPPED[::-1])
    assert_array_equal(fit_transform(text, descending), fit_transform(text, data))


@pytest.mark.parametrize("text", STEP_TEXTS)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_unit_of_integer_counts_only_scales_the_result(text, unit):
    data = Spectra.from_arrays(make_spiked_spectra().values.round(), GAPPED)
    result = fit_transform(text, Spectra.from_arrays(data.values * unit, GAPPED))
    result_unit = 1 if text.startswith(("area", "band")) else unit
    assert_allclose(result / result_unit, fit_transform(text, data), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("first_step", ["none", "als", "despike", "sg:11:2:1", "detrend"])
@pytest.mark.parametrize("scaling", ["emsc", "area", "band:450:520", "snv"])
@pytest.mark.parametrize("level", [0, 0.7e-9, 2**24 - 1])
def test_flat_spectrum_error_names_the_sample(first_step, scaling, level):
    data = make_spectra()
    pipeline = fit_to_spectra(f"{first_step}+{scaling}", data)
    data.values[2] = level
    with pytest.raises(DataError, match=r"Sample '3' .*flat"):
        pipeline.transform(data.values, data.ids)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("als", range(50, 119)),
        ("band:404:408", [2, 3, 4, 55]),
        ("despike", range(50, 72)),
        ("emsc", range(len(GAPPED))),
    ],
)
def test_required_columns(text, expected):
    pipeline = fit_to_spectra(text, make_spectra())
    assert pipeline.get_required_columns(np.array([55])).tolist() == list(expected)


def test_despike_reads_only_the_required_columns():
    data = make_spiked_spectra(row_count=30)
    pipeline = fit_to_spectra("despike:3:3", data)
    expected = pipeline.transform(data.values, data.ids)
    for column in range(len(GAPPED)):
        result = pipeline.transform(data.values, data.ids, np.array([column]))
        assert_array_equal(result[:, column], expected[:, column])


@pytest.mark.parametrize(
    ("text", "positions", "message"),
    [
        ("autoscale+emsc", GAPPED, "mean spectrum is flat"),
        ("emsc:2", EVEN[:4], "needs 5 columns"),
        ("band:645:660", GAPPED, "from 645 to 660; the nearest is 638"),
        ("als", np.delete(EVEN, range(2, 20)), "2 adjacent column.* from 400 to 402"),
        ("als:1e11", EVEN, "smoothness must be a number from 1 to 1e10"),
        ("als:1e6:1", EVEN, "asymmetry must be"),
        ("band:450", EVEN, "band:START:END, the end must be a number"),
    ],
)
def test_unsuitable_step_raises_settings_error(text, positions, message):
    with pytest.raises(SettingsError, match=message):
        fit_to_spectra(text, make_spectra(positions))
