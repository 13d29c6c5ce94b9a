from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.fit_factories import make_fit
from support.instrument_simulation import AXIS, make_gaussian_band, make_mixtures
from support.resources import require_shared_file
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.model import NO_CLASS, ClassLimits
from wavepick.engine.models.predictors import LinearPredictor
from wavepick.engine.prediction import Averaging, Flag, predict
from wavepick.engine.report.predictions import format_row_note
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.reading import Unreadable, read

MODEL_COLUMNS = [10, 20, 30]
FIT = make_fit(make_mixtures(60), [MODEL_COLUMNS])
NEW_SPECTRA = make_mixtures(400, seed=1)
CONTAMINATED_SPECTRA = replace(
    NEW_SPECTRA, values=NEW_SPECTRA.values + 0.02 * make_gaussian_band(1104, 3)
)


def get_flagged_fraction(results, flag):
    return results.flag_masks[flag].mean()


def make_repeat_scans(count):
    """Return `count` scans of the first sample of NEW_SPECTRA."""
    scans = NEW_SPECTRA.take([0] * count)
    noise = np.random.default_rng(0).normal(0, 3e-4, scans.values.shape)
    return replace(scans, values=scans.values + noise)


def select_columns(data, column_indices):
    return replace(data, axis=data.axis.take(column_indices), values=data.values[:, column_indices])


def test_band_outside_model_wavelengths_is_flagged_and_clean_spectra_rarely():
    clean = predict(FIT, NEW_SPECTRA)
    contaminated = predict(FIT, CONTAMINATED_SPECTRA)
    assert_allclose(contaminated.predicted, clean.predicted, atol=1e-9)
    assert get_flagged_fraction(contaminated, Flag.HIGH_RESIDUAL) == 1
    assert get_flagged_fraction(clean, Flag.HIGH_RESIDUAL) < 0.03
    assert "features that the calibration" in format_row_note(contaminated, 0)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_outside_range_flag_allows_for_uncertainty_at_any_level(level):
    wide_range_spectra = make_mixtures(400, seed=2, range_fraction=1.2)
    default_results = predict(FIT, wide_range_spectra)
    fat = FIT.data.reference("fat")
    is_beyond_limit = (default_results.predicted < fat.min()) | (
        default_results.predicted > fat.max()
    )
    is_clearly_outside = (default_results.upper < fat.min()) | (default_results.lower > fat.max())
    assert 0 < is_clearly_outside.sum() < is_beyond_limit.sum()
    assert (
        predict(FIT, wide_range_spectra, level=level).flag_masks[Flag.OUTSIDE_RANGE]
        == is_clearly_outside
    ).all()


def test_wide_interval_does_not_suppress_outside_range_flag():
    coefficients = FIT.model().predictor.coefficients[:, 0]
    outlier = NEW_SPECTRA.take([0])
    outlier.values[0, MODEL_COLUMNS] += 20 * coefficients / (
        coefficients @ coefficients
    ) + 100 * np.cross(coefficients, [0, 0, 1])
    results = predict(FIT, outlier)
    assert results.lower[0, 0] < 15 < 30 < results.predicted[0, 0]
    assert Flag.OUTSIDE_RANGE in results.flags(0)


def test_high_leverage_is_rare_for_large_model_of_few_samples():
    fits = [make_fit(make_mixtures(24, seed=seed), [range(0, 60, 6)]) for seed in range(2, 12)]
    assert (
        np.mean(
            [get_flagged_fraction(predict(fit, NEW_SPECTRA), Flag.HIGH_LEVERAGE) for fit in fits]
        )
        < 0.04
    )


def test_residual_flag_detects_band_in_tablets_despite_noisy_channels():
    data = read(require_shared_file("spectra/tablet_1.csv"))
    data = replace(data, columns={"fat": data.get_column("assay"), "set": data.get_column("set")})
    fit = make_fit(data, [[296, 305, 532]], [name == "test" for name in data.get_column("set")])
    test = data.take(fit.get_rows(RowRole.TEST))
    assert np.any(list(predict(fit, test).flag_masks.values()), axis=0).mean() < 0.05
    contaminant_band = 0.15 * np.exp(-0.5 * ((data.axis.positions - 900) / 20) ** 2)
    assert (
        get_flagged_fraction(
            predict(fit, replace(test, values=test.values + contaminant_band)), Flag.HIGH_RESIDUAL
        )
        > 0.99
    )


def test_flags_do_not_depend_on_batch():
    batch_results = predict(FIT, [NEW_SPECTRA, CONTAMINATED_SPECTRA, FIT.data, NEW_SPECTRA])
    for row, data, source_row in [
        (3, NEW_SPECTRA, 3),
        (405, CONTAMINATED_SPECTRA, 5),
        (802, FIT.data, 2),
    ]:
        single_result = predict(FIT, data.take([source_row]))
        assert single_result.flags(0) == batch_results.flags(row)
        for name in ("predicted", "upper", "leverage", "residual"):
            assert_allclose(
                getattr(single_result, name)[0], getattr(batch_results, name)[row], rtol=1e-9
            )


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_flags_are_invariant_to_spectral_scale(factor):
    def scale_spectra(data):
        return replace(data, values=data.values * factor)

    results = predict(
        make_fit(scale_spectra(FIT.data), [MODEL_COLUMNS]),
        [scale_spectra(NEW_SPECTRA), scale_spectra(FIT.data)],
    )
    expected = predict(FIT, [NEW_SPECTRA, FIT.data])
    assert_allclose(results.residual, expected.residual, rtol=1e-6)
    assert results.count_flags() == expected.count_flags()


def test_excluded_spectra_do_not_affect_residual_limit():
    data = make_mixtures(60)
    data.values[:5] += np.outer(np.arange(1, 6), make_gaussian_band(1104, 3))
    fit = make_fit(data, [MODEL_COLUMNS], [RowRole.EXCLUDED] * 5 + [0] * 55)
    assert get_flagged_fraction(predict(fit, CONTAMINATED_SPECTRA), Flag.HIGH_RESIDUAL) == 1


def test_residual_flag_works_on_noiseless_spectra():
    fit = make_fit(make_mixtures(30, noise=0), [MODEL_COLUMNS])
    new = make_mixtures(20, seed=1, noise=0)
    results = predict(
        fit, [new, replace(new, values=new.values + 1e-3 * make_gaussian_band(1104, 3))]
    )
    assert results.flag_masks[Flag.HIGH_RESIDUAL][:, 0].tolist() == [False] * 20 + [True] * 20


def test_residual_is_reported_unchecked_for_few_wavelengths():
    results = predict(FIT, select_columns(CONTAMINATED_SPECTRA, MODEL_COLUMNS))
    assert np.isnan(results.residual).all()
    assert "not checked where a file has only 3 of the calibration's 60" in results.notes[0]
    assert format_row_note(results, 0).endswith("the spectral residual was not checked")


def test_residual_is_checked_despite_missing_channel():
    results = predict(FIT, select_columns(CONTAMINATED_SPECTRA, np.arange(1, len(AXIS))))
    assert get_flagged_fraction(results, Flag.HIGH_RESIDUAL) == 1
    assert "partial where a file has only 59" in results.notes[0]


def test_training_row_is_detected_after_renaming_and_rounding():
    rounded = Spectra.from_arrays(FIT.data.values[::-1].round(7), AXIS)
    assert get_flagged_fraction(predict(FIT, rounded), Flag.TRAINING_ROW) == 1
    rescanned = rounded.values + np.random.default_rng(0).normal(0, 1e-4, rounded.values.shape)
    assert (
        get_flagged_fraction(predict(FIT, replace(rounded, values=rescanned)), Flag.TRAINING_ROW)
        == 0
    )
    assert (
        get_flagged_fraction(
            predict(FIT, select_columns(rounded, MODEL_COLUMNS)), Flag.TRAINING_ROW
        )
        == 0
    )
    assert (
        get_flagged_fraction(
            predict(FIT, select_columns(FIT.data, MODEL_COLUMNS)), Flag.TRAINING_ROW
        )
        == 1
    )


def make_class_fit(max_score):
    names = ("rich", "lean")
    model = FIT.model()
    predictor = model.predictor
    scores = LinearPredictor(predictor.intercept * [1, -1], predictor.coefficients * [1, -1])
    classes = ClassLimits(names, np.zeros(2), np.full(2, max_score))
    model = replace(
        model, targets=names, predictor=scores, statistics=model.statistics * 2, classes=classes
    )
    return replace(FIT, models=(model,))


def test_gross_outlier_gets_no_class():
    fit = make_class_fit(max_score=100.0)
    spectra = NEW_SPECTRA.take([0, 0, 0])
    spectra.values[:] += np.outer([0, 0.008, 0.2], make_gaussian_band(1104, 3))
    results = predict(fit, spectra)
    assert results.residual[0] < 1 < results.residual[1] < 10 < results.residual[2]
    assert results.classes == ("rich", "rich", NO_CLASS)
    assert results.flags(2) == (Flag.HIGH_RESIDUAL, Flag.NO_CLASS)


def test_spectrum_outside_class_limits_is_flagged():
    results = predict(make_class_fit(max_score=15.0), NEW_SPECTRA)
    is_beyond_limit = predict(FIT, NEW_SPECTRA).predicted[:, 0] > 15
    assert 0 < is_beyond_limit.mean() < 1
    assert results.flag_masks[Flag.NO_CLASS][:, 0].tolist() == is_beyond_limit.tolist()


@pytest.mark.parametrize(
    ("ids", "metadata", "averaging"),
    [
        (["a", "b", "a#2", "a#3"], {}, Averaging()),
        (["a_1", "b_1", "A_2", "a_3"], {}, Averaging(id_pattern="{id}_*")),
        (list("1234"), {"Sample": tuple("abaa")}, Averaging()),
        (list("1234"), {"jar": tuple("abaa")}, Averaging("jar")),
    ],
)
def test_averaging_keeps_flag_of_outlying_replicate(ids, metadata, averaging):
    first, second, third = make_repeat_scans(3).values
    values = np.vstack(
        [first, NEW_SPECTRA.values[1], second, third + 0.02 * make_gaussian_band(1104, 3)]
    )
    data = Spectra.from_arrays(values, AXIS, metadata, ids)
    scans = predict(FIT, data).predicted[:, 0]
    results = predict(FIT, [Unreadable("a", "Cut."), data], average=averaging)
    assert (results.ids, results.scan_counts.tolist()) == (("a", "a", "b"), [1, 3, 1])
    assert_allclose(results.predicted[1:, 0], [scans[[0, 2, 3]].mean(), scans[1]])
    assert results.replicate_std[1, 0] == pytest.approx(scans[[0, 2, 3]].std(ddof=1))
    assert results.flag_masks[Flag.HIGH_RESIDUAL][:, 0].tolist() == [False, True, False]


def test_opus_scans_are_averaged_but_decimal_ids_are_not():
    files = [
        replace(make_repeat_scans(2).take([index]), name=f"x.{index}", ids=(f"x.{index}",))
        for index in range(2)
    ]
    assert predict(FIT, files, average=Averaging()).ids == ("x",)
    results = predict(
        FIT, replace(NEW_SPECTRA.take([0, 1]), ids=("7.1", "7.2")), average=Averaging()
    )
    assert results.ids == ("7.1", "7.2")
    assert "nothing was averaged" in results.notes[0]


def test_numbered_lots_are_not_averaged():
    lots = replace(NEW_SPECTRA.take([0, 1, 2]), ids=("Lot #1", "Lot#2", "Lot#3"))
    assert predict(FIT, lots, average=Averaging()).ids == lots.ids


def test_validation_group_is_not_averaged():
    fit = replace(FIT, settings=FIT.settings.replace(group="batch"), groups=np.arange(60) // 4)
    # Equal spectra, so that only the names can keep the samples apart.
    batch = Spectra.from_arrays(
        NEW_SPECTRA.values[[0] * 4], AXIS, {"batch": ["B9"] * 4}, list("ABCD")
    )
    assert predict(fit, batch, average=Averaging()).ids == tuple("ABCD")
    assert predict(fit, batch, average=Averaging("batch")).ids == ("B9",)


def test_disagreeing_scans_are_averaged_only_with_explicit_group():
    data = replace(NEW_SPECTRA.take([0, 1, 2]), columns={"sample": ("pork", "pork", "beef")})
    results = predict(FIT, data, average=Averaging())
    assert_allclose(results.predicted, predict(FIT, data).predicted)
    assert results.flag_masks[Flag.SCANS_DISAGREE][:, 0].tolist() == [True, True, False]
    requested = predict(FIT, data, average=Averaging("sample"))
    assert (requested.ids, requested.flags(0)) == (("pork", "beef"), (Flag.SCANS_DISAGREE,))


@pytest.mark.parametrize(
    ("column_indices", "expected"),
    [
        (range(31), True),
        (range(10, 60), True),
        (range(32), False),
        (range(9, 60), False),
        (MODEL_COLUMNS, False),
        (range(60), False),
    ],
)
def test_spectrum_ending_on_required_wavelength_is_flagged_truncated(column_indices, expected):
    results = predict(FIT, select_columns(NEW_SPECTRA.take([0]), list(column_indices)))
    assert (Flag.TRUNCATED in results.flags(0), results.is_unusable[0]) == (expected, expected)


@pytest.mark.parametrize("averaging", [None, Averaging()])
def test_skipped_spectrum_gets_no_result_row(averaging):
    data = replace(NEW_SPECTRA.take([0, 1]), skipped=(("1", "Row 3 holds #N/A."),))
    results = predict(FIT, [data, NEW_SPECTRA.take([2])], average=averaging)
    assert results.ids == ("1", "2", "1", "3")
    assert (results.flags(2), results.failures) == ((Flag.NO_RESULT,), {2: "Row 3 holds #N/A."})


def test_fit_rows_are_predicted_without_skipped_spectra():
    fit = replace(FIT, data=replace(FIT.data, skipped=(("x", "Empty."),)))
    assert predict(fit, fit.data.take([0, 1])).ids == ("1", "2")


def test_intervals_use_interval_dof():
    model = FIT.model()
    statistics = model.statistics[0] | {"interval_dof": 4.0}
    fit = replace(FIT, models=(replace(model, statistics=(statistics,)),))
    results = predict(fit, NEW_SPECTRA.take([0]))
    standard_error = statistics["interval_se"] * np.sqrt(1 + results.leverage[0])
    assert_allclose(results.upper - results.predicted, 2.776445 * standard_error, rtol=1e-6)
