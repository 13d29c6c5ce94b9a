from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from support.fit_factories import make_fit, make_spectra
from wavepick.engine import (
    AcceptanceLimits,
    MethodIdentity,
    Settings,
    Spectra,
    build_validation_report,
    fit,
    predict,
    transfer,
    validate,
)
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.report.formats import FORMATS, render
from wavepick.engine.spectra.reading import Unreadable
from wavepick.engine.validation.agreement import estimate_percentage, find_error_outliers
from wavepick.engine.validation.property_validation import count_specification_decisions
from wavepick.engine.validation.validation_result import Omission

FIT = make_fit()
DATA = make_spectra(30, seed=1, ids=[f"V{number}" for number in range(30)])
REFERENCE = DATA.reference("fat")


def replace_reference(data, values):
    return replace(data, columns={"fat": tuple(map(str, values))})


def make_repeats(data, ids, scan_count=3):
    repeats = data.take(np.repeat(np.arange(len(data)), scan_count))
    noise = np.random.default_rng(2).normal(0, 0.005, repeats.values.shape)
    return replace(repeats, ids=tuple(ids), values=repeats.values + noise)


def list_failures(result):
    return [criterion.key for criterion in result.references[0].criteria if not criterion.passed]


def test_statistics_equal_scipy_and_statsmodels():
    predicted = predict(FIT, DATA).predicted[:, 0]
    errors = REFERENCE - predicted
    agreement = validate(FIT, DATA).references[0].agreement
    bias_test = stats.ttest_1samp(errors, 0)
    expected_bias = (errors.mean(), *bias_test.confidence_interval(), bias_test.pvalue)
    assert agreement.bias == pytest.approx(expected_bias)
    line = sm.OLS(REFERENCE, sm.add_constant(predicted)).fit()
    assert agreement.intercept == pytest.approx(
        (line.params[0], *line.conf_int()[0], line.pvalues[0])
    )
    slope_p = float(line.t_test("x1 = 1").pvalue)
    assert agreement.slope == pytest.approx((line.params[1], *line.conf_int()[1], slope_p))
    sep = stats.tstd(errors)
    bounds = sep * np.sqrt(29 / stats.chi2.ppf([0.975, 0.025], 29))
    assert agreement.sep == pytest.approx((sep, *bounds, stats.f.sf((sep / 0.25) ** 2, 29, 40)))
    assert agreement.metrics.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    expected_biases = errors[np.argsort(REFERENCE)].reshape(5, 6).mean(axis=1)
    assert [level.bias for level in agreement.levels] == pytest.approx(expected_biases)


@pytest.mark.parametrize("count", [0, 7, 20])
def test_percentage_interval_equals_scipy(count):
    expected = 100 * np.array(stats.binomtest(count, 20).proportion_ci())
    assert estimate_percentage(count, 20)[1:3] == pytest.approx(expected, abs=1e-7)


def test_outlier_test_equals_statsmodels():
    errors = np.random.default_rng(0).normal(size=20)
    decisions = set()
    for errors[0] in np.linspace(2, 5, 13):
        p_value = sm.OLS(errors, np.ones(20)).fit().outlier_test()[0, 2]
        assert find_error_outliers(errors, np.zeros(20))[0] == (p_value < 0.05)
        decisions.add(p_value < 0.05)
    assert decisions == {True, False}


@pytest.mark.parametrize("id_format", ["S{sample}", "S{sample}_{scan}"])
def test_repeat_scans_count_as_one_sample(id_format):
    ids = [id_format.format(sample=sample, scan=scan) for sample in range(30) for scan in "abc"]
    data = make_repeats(DATA, ids)
    scans = predict(FIT, data).predicted.reshape(30, 3)
    (result,) = validate(FIT, data).references
    expected = stats.ttest_1samp(REFERENCE - scans.mean(axis=1), 0).pvalue
    assert result.agreement.bias.p_value == pytest.approx(expected)
    assert result.repeatability == pytest.approx((np.sqrt(scans.var(axis=1, ddof=1).mean()), 60))
    assert len(validate(FIT, data, group="none").references[0].samples) == 90


def test_copied_spectra_are_one_sample_and_no_repeat():
    copies = replace(DATA, ids=tuple(f"copy {name}" for name in DATA.ids))
    (result,) = validate(FIT, [DATA, copies]).references
    assert (len(result.samples), result.repeatability) == (30, None)


def test_different_samples_with_one_name_are_not_averaged():
    other = make_spectra(30, seed=3, ids=DATA.ids)
    assert len(validate(FIT, [DATA, other]).references[0].used_samples) == 60


def test_calibration_samples_are_not_independent():
    renamed = replace(FIT.data, ids=tuple(f"new {name}" for name in FIT.data.ids))
    rescanned = make_repeats(FIT.data, FIT.data.ids, scan_count=1)
    transferred = transfer(FIT, FIT.data, replace(FIT.data, values=FIT.data.values + 0.01))
    for tested_fit, data in [(FIT, renamed), (FIT, rescanned), (transferred, renamed)]:
        with pytest.raises(DataError, match="has 0; in the calibration: 40"):
            validate(tested_fit, data)
    (mixed,) = validate(FIT, [DATA, renamed]).references
    assert mixed.agreement.bias == validate(FIT, DATA).references[0].agreement.bias


def test_every_input_is_reported_and_a_missing_result_fails():
    data = replace(replace_reference(DATA, ["n.d.", *REFERENCE[1:]]), skipped=(("W1", "empty"),))
    result = validate(FIT, [data, Unreadable("bad.spc", "bad.spc is damaged.")])
    assert {item.id: item.omission for item in result.references[0].samples if item.omission} == {
        "V0": Omission.NO_REFERENCE,
        "W1": Omission.NO_RESULT,
        "bad.spc": Omission.NO_RESULT,
    }
    assert list_failures(result) == ["no_result"]
    assert "bad.spc is damaged" in render(build_validation_report(result))


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, ["bias_p"]),
        ({"max_bias": 0.6}, []),
        ({"max_sep": 1}, ["bias_p"]),
        ({"max_rmsep": 1}, []),
        ({"max_rmsep": ("FAT=0.3", "1")}, ["max_rmsep"]),
        ({"max_rmsep": 1, "max_repeatability": 1}, ["max_repeatability"]),
        ({"max_rmsep": 1, "min_samples": 31}, ["min_samples"]),
    ],
)
def test_limits_replace_their_tests(limits, expected):
    data = replace_reference(DATA, REFERENCE - 0.4)
    result = validate(FIT, data, limits=AcceptanceLimits(**limits))
    assert (list_failures(result), result.passed) == (expected, not expected)


@pytest.mark.parametrize("text", ["oil=1", "0", "1,5", "inf"])
def test_invalid_limit_is_rejected(text):
    with pytest.raises(SettingsError, match="max_sep"):
        validate(FIT, DATA, limits=AcceptanceLimits(max_sep=text))


def test_outlier_is_named_and_counts_against_the_specification():
    identity = MethodIdentity("<script>", limits={"fat": (None, 25)})
    result = validate(
        replace(FIT, identity=identity), replace_reference(DATA, [30, *REFERENCE[1:]])
    )
    assert count_specification_decisions(result.references[0]) == {
        (True, True): 29,
        (False, True): 1,
    }
    report = build_validation_report(result)
    assert all(
        "kept in the figures: V0" in render(report, name) for name in FORMATS.keys() - {"txt"}
    )
    page = render(report, "html")
    assert (page.count("<img"), page.count("<script>")) == (2, 0)


def test_each_target_of_pls2_uses_its_own_references():
    def add_water(data, missing_count):
        water = [""] * missing_count + list(map(str, data.values[missing_count:, 0]))
        return replace(data, columns=data.columns | {"water": tuple(water)})

    settings = Settings(y=("fat", "water"), method="pls", factors=3, nested=0, workers=1)
    two_target_fit = fit(add_water(FIT.data, 0), settings)
    rank = next(rank for rank, model in enumerate(two_target_fit.models, 1) if model.targets[1:])
    result = validate(two_target_fit, add_water(DATA, 28), rank)
    assert [len(item.used_samples) for item in result.references] == [30, 2]
    assert not result.references[1].passed
    assert "water: FAIL on 2" in render(build_validation_report(result))
    assert [item.y for item in validate(two_target_fit, DATA, rank, y="FAT").references] == ["fat"]


def test_classes_are_counted_and_a_foreign_sample_must_get_none():
    def make_classes(levels, labels, seed):
        values = np.random.default_rng(seed).normal(0, 0.05, (len(levels), 12))
        values[:, 3] += levels
        return Spectra.from_arrays(values, columns={"kind": labels})

    settings = Settings(y="kind", method="plsda", factors=1, nested=0, workers=1)
    class_fit = fit(make_classes([0, 1] * 20, ["a", "b"] * 20, 0), settings)
    data = make_classes([0, 1] * 6 + [1, 50], ["A", "b"] * 6 + ["a", "other"], 1)
    result = validate(class_fit, data, 1)
    expected = [*("a", "b") * 6, "a", "none of these classes"]
    is_incorrect = np.array(predict(class_fit, data, 1).classes) != expected
    assert list(is_incorrect[-2:]) == [True, False]
    assert [sample.is_outlier for sample in result.references[0].samples] == list(is_incorrect)
    assert result.references[0].accuracy.value == pytest.approx(100 - 100 * is_incorrect.mean())
    assert "Specificity" in render(build_validation_report(result), "html")
