"""Pipelines: their syntax, and the contract of every step."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.preprocessing.pipeline import expand_pipelines, fit_pipeline
from wavepick.engine.preprocessing.registry import STEPS
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.dataset import Spectra

SINGLE_STEPS = [
    "absorbance",
    "snv",
    "msc",
    "emsc",
    "area",
    "band:1000:1100",
    "detrend",
    "als",
    "despike",
    "sg:7:2:1",
    "autoscale",
    "block:3",
    "resample:3",
]
PIPELINES = [
    *SINGLE_STEPS,
    "none",
    "block:2+absorbance+sg:5:2:2+autoscale",
    "sg+snv+resample:5+msc",
]
POSITIONS = np.delete(900 + 2.0 * np.arange(200), range(60, 75))
DATA = Spectra.from_arrays(
    np.random.default_rng(3).uniform(0.3, 0.5, (40, len(POSITIONS))) + POSITIONS / 4000, POSITIONS
)
DESCRIPTORS = Axis(tuple("abcde"), None)


def fit_to_data(text, values=DATA.values):
    return fit_pipeline(text, DATA.axis, values, DATA.ids)


def test_contract_tests_cover_every_registered_step():
    assert {text.split(":")[0] for text in SINGLE_STEPS} == set(STEPS)


@pytest.mark.parametrize("text", PIPELINES)
def test_single_row_result_equals_batch_result(text):
    pipeline = fit_to_data(text)
    original_values = DATA.values.copy()
    batch = pipeline.transform(np.asfortranarray(DATA.values), DATA.ids)
    assert batch.shape == (len(DATA), len(pipeline.output_axis))
    assert_allclose(pipeline.transform(DATA.values[7:8], ["8"])[0], batch[7], rtol=0, atol=1e-15)
    assert_array_equal(DATA.values, original_values)


@pytest.mark.parametrize("text", PIPELINES)
def test_required_columns_determine_the_outputs(text):
    pipeline = fit_to_data(text)
    outputs = np.array([0, 20, 21, 55])
    required_columns = pipeline.get_required_columns(outputs)
    masked_values = np.zeros_like(DATA.values)
    masked_values[:, required_columns] = DATA.values[:, required_columns]
    expected = pipeline.transform(DATA.values, DATA.ids)[:, outputs]
    assert_array_equal(pipeline.transform(masked_values, DATA.ids, outputs)[:, outputs], expected)


def test_required_columns_are_minimal():
    pipeline = fit_to_data("absorbance+sg:5:2:1+autoscale")
    expected = [0, 1, 2, 3, 4, 18, 19, 20, 21, 22, 60, 61, 62, 63, 64]
    assert pipeline.get_required_columns(np.array([0, 20, 60])).tolist() == expected


def test_zero_in_required_column_is_rejected():
    values = DATA.values[:1].copy()
    values[0, 20] = 0
    with pytest.raises(DataError, match="wavelength 940"):
        fit_to_data("absorbance").transform(values, ["a"], np.array([20]))


@pytest.mark.parametrize("text", PIPELINES)
def test_only_msc_emsc_and_autoscale_depend_on_the_training_rows(text):
    full_result = fit_to_data(text).transform(DATA.values, DATA.ids)
    subset_result = fit_to_data(text, DATA.values[:20]).transform(DATA.values, DATA.ids)
    assert ("msc" in text or "autoscale" in text) != np.array_equal(full_result, subset_result)


@pytest.mark.parametrize("text", SINGLE_STEPS[1:])
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_steps_are_scale_equivariant(text, factor):
    scaled = fit_to_data(text, DATA.values * factor).transform(DATA.values * factor, DATA.ids)
    unit = 1 if text in ("snv", "autoscale", "area", "band:1000:1100") else factor
    assert_allclose(scaled / unit, fit_to_data(text).transform(DATA.values, DATA.ids), atol=1e-12)


def is_plain_data(value):
    if dataclasses.is_dataclass(value):
        return value.__dataclass_params__.frozen and all(map(is_plain_data, vars(value).values()))
    if type(value) is tuple:
        return all(map(is_plain_data, value))
    return type(value) in (int, float, str, np.ndarray)


@pytest.mark.parametrize("text", PIPELINES)
def test_fitted_pipeline_is_plain_data(text):
    assert is_plain_data(fit_to_data(text))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (" SNV + SG : 15 ", "snv+sg:15:2:0"),
        ("None", "none"),
        ("none+detrend", "detrend:2"),
        ("absorbance:%", "absorbance:percent"),
        ("resample:2,50", "resample:2.5"),
        ("als:1E+5:1e-3+area", "als:100000:0.001:10+area"),
        ("resample:4.0", "resample:4"),
    ],
)
def test_names_are_canonical(text, name):
    assert expand_pipelines([text, name], DATA.axis) == (fit_to_data(text).name,) == (name,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("svn", "no step 'svn'"),
        ("detrnd", "Did you mean detrend"),
        ("snv,msc", "Join steps with"),
        ("snv+", "step is missing"),
        ("snv+auto", "Give it alone"),
        ("snv:2", "Write the step as snv"),
        ("sg:10", "odd"),
        ("sg:5:5", "above the order"),
        ("sg:5:1:2", "at least the derivative"),
        ("sg:x", "window must be an integer"),
        ("block", "size must be"),
        ("resample:nan", "above 0"),
        ("resample:0", "above 0"),
        ("absorbance:t", "fraction or percent"),
        ("snv+" * 20 + "snv", "at most"),
    ],
)
def test_invalid_syntax_raises_settings_error(text, message):
    with pytest.raises(SettingsError, match=message) as error_info:
        expand_pipelines([text], DATA.axis)
    assert (error_info.value.parameter, error_info.value.value) == ("preprocess", text)


@pytest.mark.parametrize(
    "text",
    ["detrend", "sg:3", "block:2", "resample:1", "emsc", "als", "area", "band:1:2", "despike"],
)
def test_wavelength_steps_reject_named_descriptors(text):
    with pytest.raises(SettingsError, match="named descriptors"):
        fit_pipeline(text, DESCRIPTORS, DATA.values[:, :5], DATA.ids)


def test_expand_pipelines_preserves_order_and_removes_duplicates():
    axis = DATA.axis.take(range(60, 160))
    assert expand_pipelines(["MSC", "snv", "Auto", "sg:11:2:1"], axis) == (
        "msc",
        "snv",
        "none",
        "sg:11:2:1",
        "sg:11:2:2",
        "snv+sg:11:2:1",
    )
    assert expand_pipelines(["auto"], DESCRIPTORS) == ("none",)


@pytest.mark.parametrize("segment_length", range(1, 9))
def test_auto_pipelines_fit_an_axis_with_a_short_segment(segment_length):
    columns = [*range(segment_length), *range(30, 150)]
    axis = DATA.axis.take(columns)
    names = expand_pipelines(["auto"], axis)
    assert any("sg" in name for name in names) == (segment_length >= 5)
    for name in names:
        assert fit_pipeline(name, axis, DATA.values[:, columns], DATA.ids).name == name
