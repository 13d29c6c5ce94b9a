from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from support.fit_factories import make_fit, make_spectra
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.models.model import ClassLimits
from wavepick.engine.models.predictors import LinearPredictor
from wavepick.engine.prediction import Flag, predict
from wavepick.engine.report.predictions import (
    build_metrics_table,
    build_prediction_table,
    format_prediction_notes,
)
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.reading import Unreadable

MODEL_COLUMNS = [2, 5, 11]
NEW_SPECTRA = make_spectra(9, seed=1)


def select_columns(columns, positions=None):
    positions = NEW_SPECTRA.axis.positions[columns] if positions is None else positions
    return Spectra.from_arrays(NEW_SPECTRA.values[:, columns], positions, name="new.csv")


@pytest.mark.parametrize(("power", "level"), [(0, 0.95), (2, 0.95), (1, 0.999)])
def test_intervals_agree_with_statsmodels(power, level):
    fit = make_fit(power=power)
    y = fit.data.reference("fat")
    scale = 1 / np.mean(y**-power)
    oracle = sm.WLS(y, sm.add_constant(fit.data.values[:, MODEL_COLUMNS]), scale * y**-power).fit()
    design = sm.add_constant(NEW_SPECTRA.values[:, MODEL_COLUMNS])
    weights = scale * np.clip(oracle.predict(design), y.min(), y.max()) ** -power
    expected = oracle.get_prediction(design, weights=weights)
    results = predict(fit, NEW_SPECTRA, level=level)
    assert_allclose(results.predicted[:, 0], expected.predicted_mean, rtol=1e-12)
    bounds = np.hstack([results.lower, results.upper])
    assert_allclose(bounds, expected.conf_int(obs=True, alpha=1 - level), rtol=1e-10)


def test_intervals_scale_with_interval_se():
    fit = make_fit()
    statistics = fit.models[0].statistics[0]
    doubled = replace(
        fit.models[0], statistics=({**statistics, "interval_se": 2 * statistics["se"]},)
    )
    narrow = predict(fit, NEW_SPECTRA)
    wide = predict(replace(fit, models=(doubled,)), NEW_SPECTRA)
    assert_allclose(wide.upper - wide.lower, 2 * (narrow.upper - narrow.lower))


@pytest.mark.parametrize("preprocess", ["none", "absorbance+sg:3:1:1", "msc+autoscale"])
def test_required_wavelengths_suffice_in_any_batch(preprocess):
    fit = make_fit(preprocess=preprocess)
    model = fit.model()
    expected = model.predictor(
        model.chain.transform(NEW_SPECTRA.values, NEW_SPECTRA.ids)[:, MODEL_COLUMNS]
    )
    required_spectra = select_columns(model.chain.get_required_columns(model.inputs))
    batch_results = predict(fit, required_spectra)
    single_results = predict(fit, (required_spectra.take([row]) for row in range(9)))
    assert_allclose(batch_results.predicted, expected, rtol=1e-12)
    assert_allclose(single_results.upper, batch_results.upper, rtol=1e-12)
    assert single_results.count_flags() == batch_results.count_flags()


def test_wavelengths_match_by_value():
    shuffled = select_columns([11, 0, 5, 2], [1022.001, 900, 1009.999, 1004])
    assert_allclose(
        predict(make_fit(), shuffled).predicted, predict(make_fit(), NEW_SPECTRA).predicted
    )


def test_missing_wavelength_is_named_in_error():
    with pytest.raises(DataError, match=r"new.csv lacks the wavelength 1010, .*resample=True"):
        predict(make_fit(), select_columns([2, 4, 6, 11]))
    with pytest.raises(DataError, match=r"wavelength 1022, .*Give spectra"):
        predict(make_fit(), select_columns([2, 5]))


def test_wide_steps_do_not_loosen_wavelength_tolerance():
    with pytest.raises(DataError, match="wavelength 1022"):
        predict(make_fit(), select_columns(MODEL_COLUMNS, [1004, 1010, 1022.1]))


def test_resampling_happens_only_on_request():
    def make_smooth_spectrum(positions):
        return Spectra.from_arrays([0.5 + ((positions - 1020) / 40) ** 3], positions)

    fit = make_fit()
    shifted = make_smooth_spectrum(np.arange(999.0, 1040, 1.7))
    with pytest.raises(DataError, match="resample=True"):
        predict(fit, shifted)
    expected = predict(fit, make_smooth_spectrum(NEW_SPECTRA.axis.positions)).predicted
    assert_allclose(predict(fit, shifted, resample=True).predicted, expected)


def test_units_are_checked_when_both_are_known():
    def replace_units(data, value_unit, axis_unit="nm"):
        return replace(data, value_unit=value_unit, axis=replace(data.axis, unit=axis_unit))

    fit = make_fit(replace_units(make_spectra(), "absorbance"))
    assert (
        len(predict(fit, NEW_SPECTRA))
        == len(predict(fit, replace_units(NEW_SPECTRA, "Absorbance")))
        == 9
    )
    with pytest.raises(DataError, match=r"values in %T, .* absorbance"):
        predict(fit, replace_units(NEW_SPECTRA, "%T"))
    with pytest.raises(DataError, match="axis in cm-1"):
        predict(fit, replace_units(NEW_SPECTRA, "", "cm-1"))


def test_each_flag_has_its_own_cause():
    values = np.full((5, 20), 0.6)
    values[1, MODEL_COLUMNS] = [1.05, 0.2, 0.9]  # a plausible spectrum that gives a high result
    values[2, MODEL_COLUMNS] = [1.2, 1.5, 0.6]  # changes that cancel in the result
    values[3, 15:18] = 2.5  # a band outside the model's wavelengths
    values[4] = make_spectra().values[7]
    results = predict(make_fit(), Spectra.from_arrays(values, NEW_SPECTRA.axis.positions))
    flag_texts = [" ".join(results.flags(row)) for row in range(5)]
    assert flag_texts == ["", "outside-range", "high-leverage", "high-residual", "training-row"]


def test_excluded_rows_set_no_limit():
    data = make_spectra()
    data.values[0] *= 10
    results = predict(make_fit(data, roles=[2] + [0] * 39), data)
    assert results.flag_masks[Flag.HIGH_LEVERAGE][:, 0].tolist() == [True] + [False] * 39


def test_bad_file_or_spectrum_does_not_affect_other_results():
    fit = make_fit(preprocess="absorbance")
    values = NEW_SPECTRA.values.copy()
    values[4, 5] = 0
    values[6, 0] = 0  # at a wavelength that the model does not use
    results = predict(
        fit,
        [
            Unreadable("a.spc", "It is cut."),
            replace(NEW_SPECTRA, values=values),
            select_columns([0]),
        ],
    )
    is_failed = results.flag_masks[Flag.NO_RESULT][:, 0]
    assert np.array(results.ids)[is_failed].tolist() == ["a.spc", "5", "new.csv"]
    assert_allclose(
        results.predicted[~is_failed], np.delete(predict(fit, NEW_SPECTRA).predicted, 4, axis=0)
    )
    assert "Sample '5', wavelength 1010" in results.error_messages[1]


def test_level_in_percent_is_rejected():
    with pytest.raises(SettingsError, match=r"0\.95"):
        predict(make_fit(), NEW_SPECTRA, level=95)


def test_references_give_metrics_and_training_rows_are_noted():
    fit = make_fit()
    results = predict(fit, NEW_SPECTRA)
    errors = NEW_SPECTRA.reference("fat") - results.predicted[:, 0]
    assert build_metrics_table(results).to_records()[0]["rmsep"] == pytest.approx(
        np.mean(errors**2) ** 0.5
    )
    assert "optimistic" not in " ".join(format_prediction_notes(results))
    assert "fitted to 40 of" in format_prediction_notes(predict(fit, [fit.data, NEW_SPECTRA]))[-1]
    columns = build_prediction_table(predict(fit, select_columns(MODEL_COLUMNS))).columns
    assert columns == [
        "id",
        "predicted",
        "lower",
        "upper",
        "flags",
        "model",
        "leverage",
        "residual",
    ]


def make_two_target_fit(fit, names, **fields):
    model = fit.models[0]
    predictor = model.predictor
    two_target_predictor = LinearPredictor(
        np.array([predictor.intercept[0], 32 - predictor.intercept[0]]),
        predictor.coefficients * [1, -1],
    )
    model = replace(
        model,
        targets=names,
        predictor=two_target_predictor,
        statistics=model.statistics * 2,
        **fields,
    )
    return replace(fit, models=(model,))


def test_several_targets_get_a_row_each():
    fit = make_two_target_fit(
        make_fit(make_spectra(lean=32 - make_spectra().reference("fat"))), ("fat", "lean")
    )
    first, second, *rest = build_prediction_table(predict(fit, NEW_SPECTRA)).to_records()
    assert (first["y"], second["y"], second["id"], len(rest)) == ("fat", "lean", "1", 16)
    assert first["predicted"] + second["predicted"] == pytest.approx(32)
    assert (first["reference"], second["reference"]) == (NEW_SPECTRA.reference("fat")[0], None)


def test_classes_are_named_and_counted():
    names = ("rich", "lean")
    fit = make_two_target_fit(
        make_fit(), names, classes=ClassLimits(names, np.zeros(2), np.full(2, 99.0))
    )
    expected = np.where(
        predict(make_fit(), NEW_SPECTRA).predicted[:, 0] > 16, "rich", "lean"
    ).tolist()
    results = predict(fit, replace(NEW_SPECTRA, columns={"fat": ("other", "", *expected[2:])}))
    assert [row["class"] for row in build_prediction_table(results).to_records()] == expected
    assert build_metrics_table(results).rows == [(8, 7, 0, 7 / 8)]
