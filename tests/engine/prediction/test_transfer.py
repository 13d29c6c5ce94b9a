from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import linregress
from sklearn.cross_decomposition import PLSRegression

from support.fit_factories import make_fit
from support.instrument_simulation import (
    AXIS,
    make_gaussian_band,
    make_mixtures,
    simulate_secondary_instrument,
)
from support.resources import require_shared_file
from wavepick.engine import Settings, export, fit, load, predict, read, save
from wavepick.engine.codegen import EXPORT_FORMATS
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.model import NO_CLASS
from wavepick.engine.prediction import Flag
from wavepick.engine.prediction.transfer import TransferOptions, transfer
from wavepick.engine.preprocessing.pds import fit_pds
from wavepick.engine.report.formats import FORMATS, render
from wavepick.engine.report.formats.json import serialize_report
from wavepick.engine.report.summary import summarise
from wavepick.engine.spectra.dataset import Spectra

FIT = make_fit(make_mixtures(60), [[10, 20, 30], [10, 20]])
PRIMARY = make_mixtures(120, 1, prefix="s")
SHIFTED = simulate_secondary_instrument(PRIMARY, gain=1.2, shift=0.8)
REFERENCES = PRIMARY.reference("fat")


def run_transfer(secondary=SHIFTED, source=FIT, primary=PRIMARY, rank=None, **options):
    return transfer(
        source, primary, secondary, rank, TransferOptions(**{"standards": 30, **options})
    )


def compute_rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(("half_window", "factors"), [(5, 2), (2, 3), (0, 2)])
def test_pds_matches_windowed_pls_and_stops_at_gap(half_window, factors):
    axis = Spectra.from_arrays(PRIMARY.values, AXIS + 100 * (np.arange(60) >= 25)).axis
    primary_values = PRIMARY.values[:20]
    secondary_values = SHIFTED.values[:20]
    new = SHIFTED.values[20:]
    transformed = fit_pds(axis, primary_values, secondary_values, half_window, factors).transform(
        new, ()
    )
    for column in range(60):
        window_columns = [
            neighbour
            for neighbour in range(60)
            if abs(neighbour - column) <= half_window and (neighbour >= 25) == (column >= 25)
        ]
        oracle = PLSRegression(min(factors, len(window_columns)), scale=False).fit(
            secondary_values[:, window_columns], primary_values[:, column]
        )
        assert_allclose(transformed[:, column], oracle.predict(new[:, window_columns]), rtol=1e-8)


def test_pds_handles_constant_channels():
    constant_channel_values = SHIFTED.values.copy()
    constant_channel_values[:, :15] = 0.25
    transformed = fit_pds(PRIMARY.axis, PRIMARY.values, constant_channel_values, 2, 3).transform(
        constant_channel_values, ()
    )
    assert_allclose(transformed[:, 3], PRIMARY.values[:, 3].mean())


@pytest.mark.parametrize("method", ["bias", "slope"])
def test_slope_bias_matches_polyfit_and_is_validated_on_other_samples(method):
    secondary = simulate_secondary_instrument(PRIMARY, gain=1.2)
    result = run_transfer(secondary, method=method, standards=",".join(PRIMARY.ids[:20]).upper())
    uncorrected = predict(FIT, secondary).predicted[:, 0]
    coefficients = (
        np.polyfit(uncorrected[:20], REFERENCES[:20], 1)
        if method == "slope"
        else [1, np.mean((REFERENCES - uncorrected)[:20])]
    )
    expected = np.polyval(coefficients, uncorrected)
    primary_result = predict(FIT, PRIMARY).predicted[:, 0]
    assert_allclose(predict(result, secondary).predicted[:, 0], expected)
    (errors,) = result.transfer.errors
    assert errors[1:] == pytest.approx(
        [
            100,
            *(
                compute_rms((REFERENCES - predicted)[20:])
                for predicted in (primary_result, uncorrected, expected)
            ),
        ]
    )
    assert result.model().statistics[0]["test_rmse"] == pytest.approx(errors.after)


@pytest.mark.parametrize(
    ("change", "method"), [({}, "bias"), ({"gain": 1.2}, "slope"), ({"shift": 0.8}, "pds")]
)
def test_auto_selects_simplest_sufficient_method(change, method):
    record = run_transfer(simulate_secondary_instrument(PRIMARY, **change)).transfer
    assert record.method.startswith(method)
    assert record.errors[0].after < 1.25 * record.errors[0].primary_rmse < record.errors[0].before


def test_narrow_range_standards_get_no_slope():
    primary = make_mixtures(30, 2, range_fraction=0.02)
    with pytest.raises(SettingsError, match="cannot support a slope"):
        run_transfer(simulate_secondary_instrument(primary), primary=primary, method="slope")
    result = run_transfer(simulate_secondary_instrument(primary), primary=primary)
    assert "slope" not in result.transfer.rmsecv_by_method


def test_standards_are_cross_validated_without_validation_samples():
    primary = PRIMARY.take(range(8))
    secondary = SHIFTED.take(range(8))
    record = run_transfer(secondary, primary=primary, method="bias", standards=None).transfer
    errors = REFERENCES[:8] - predict(FIT, secondary).predicted[:, 0]
    held_out = [errors[row] - np.delete(errors, row).mean() for row in range(8)]
    assert record.errors[0].after == pytest.approx(compute_rms(np.array(held_out)))
    assert "without its own fold" in record.validation_description


def test_pairs_match_by_id_without_references():
    secondary = replace(SHIFTED, columns={}).take(range(119, 9, -1))
    result = run_transfer(secondary, primary=replace(PRIMARY, columns={}))
    assert result.transfer.errors[0].primary_rmse is None
    assert compute_rms(REFERENCES - predict(result, SHIFTED).predicted[:, 0]) < 0.08
    assert "<svg" in render(summarise(result), "html")


def test_validation_omits_calibration_rows_and_excluded_rows():
    source = make_fit(
        PRIMARY, [[10, 20, 30]], [RowRole.EXCLUDED] * 5 + [0] * 65 + [RowRole.TEST] * 50
    )
    result = run_transfer(source=source)
    standards, validation_ids = (
        set(result.data.take(result.get_rows(role)).ids) for role in (0, RowRole.TEST)
    )
    assert len(standards) == 30
    assert standards < set(PRIMARY.ids[5:70])
    assert validation_ids == set(PRIMARY.ids[70:])


def test_replicates_of_a_standard_are_all_standards():
    jars = {"jar": tuple(str(row // 3) for row in range(120))}
    primary = replace(PRIMARY, columns=PRIMARY.columns | jars, group_column="jar")
    result = run_transfer(primary=primary, standards="s0,s4,s8", method="bias")
    assert result.data.take(result.get_rows(RowRole.CALIBRATION)).ids == PRIMARY.ids[:9]


@pytest.mark.parametrize(("method", "change"), [("bias", {}), ("pds", {"shift": 0.8})])
def test_flags_and_intervals_are_calibrated_for_second_instrument(method, change):
    result = run_transfer(simulate_secondary_instrument(PRIMARY, **change), method=method)
    new = simulate_secondary_instrument(make_mixtures(400, 3, range_fraction=0.9), seed=4, **change)
    assert predict(FIT, new).flag_masks[Flag.HIGH_RESIDUAL].all()
    results = predict(result, new)
    assert np.any(list(results.flag_masks.values()), axis=0).mean() < 0.05
    assert (
        0.9 < np.mean((results.lower < results.reference) & (results.reference < results.upper)) < 1
    )
    contaminated = replace(new, values=new.values + 0.03 * make_gaussian_band(1104, 3))
    assert predict(result, contaminated).flag_masks[Flag.HIGH_RESIDUAL].all()


def test_another_axis_is_resampled_only_on_request():
    fine_axis = np.arange(999.5, 1119, 0.8)
    values = [np.interp(fine_axis, AXIS, row) for row in SHIFTED.values]
    secondary = Spectra.from_arrays(values, fine_axis, ids=SHIFTED.ids)
    with pytest.raises(DataError, match="resample=True"):
        run_transfer(secondary)
    results = predict(run_transfer(secondary, resample=True), secondary, resample=True)
    assert compute_rms(REFERENCES - results.predicted[:, 0]) < 0.08


@cache
def get_multi_method_fit():
    settings = Settings(
        y="fat", method="pls,kpls,ann", preprocess=["none", "snv"], factors=3, nested=3, workers=1
    )
    return fit(make_mixtures(40), settings)


@pytest.mark.parametrize("method", ["bias", "slope", "pds"])
def test_every_kind_of_model_is_corrected_saved_summarised_and_exported(method, tmp_path):
    source = get_multi_method_fit()
    secondary = simulate_secondary_instrument(PRIMARY, gain=1.2)
    save(run_transfer(secondary, source, method=method), tmp_path / "line.wpk")
    result = load(tmp_path / "line.wpk")
    ranks = {model.kind: rank for rank, model in reversed(list(enumerate(source.models, 1)))}
    assert ranks.keys() == {"PLS", "KPLS", "ANN", "Stack"}
    for rank in ranks.values():
        before = predict(source, secondary, rank)
        after = predict(result, secondary, rank)
        assert abs(after.merit().bias) < 0.2 * abs(before.merit().bias)
        assert after.model_hash != before.model_hash
        module = {}
        exec(export(result, rank, "python", "spectrum", include_data=True), module)
        exported = [module["predict"](row) for row in secondary.values[:5].tolist()]
        assert_allclose(exported, after.predicted[:5, 0], rtol=1e-9)
        summary = serialize_report(summarise(result, rank))
        assert (
            summary["fit_statistics"] == serialize_report(summarise(source, rank))["fit_statistics"]
        )
        test_rmse = result.model(rank).statistics[0]["test_rmse"]
        assert summary["merit"]["figures"][1]["test"] == pytest.approx(test_rmse)
    assert all(export(result, ranks["PLS"], kind) for kind in EXPORT_FORMATS)
    assert all(
        "(first instrument)" in render(summarise(result), format_name)
        for format_name in FORMATS
        if format_name != "json"
    )


def test_different_instruments_give_different_hashes():
    hashes = {
        run_transfer(simulate_secondary_instrument(PRIMARY, seed=number), method="pds")
        .model()
        .compute_short_hash()
        for number in (1, 2)
    }
    assert len(hashes) == 2


def test_classes_are_transferred():
    source = fit(make_mixtures(60), Settings(y="kind", method="plsda", factors=3, workers=1))
    result = run_transfer(source=source)
    expected = np.array(predict(source, PRIMARY).classes)
    # The correction smooths noise, so it can move a rejected spectrum inside its class's limit.
    has_class = expected != NO_CLASS
    assert has_class.mean() > 0.9
    assert (predict(result, SHIFTED).classes == expected)[has_class].all()
    assert np.mean(predict(source, SHIFTED).classes == expected) < 0.9
    assert "Standards" in render(summarise(result), "html")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"secondary": make_mixtures(9)}, "No id in"),
        ({"secondary": PRIMARY}, "hold the same spectra"),
        ({"standards": 500}, "up to the 120 samples"),
        ({"standards": "s1,zz"}, "zz is not among"),
        ({"standards": "s1"}, "needs 2 standards"),
        ({"standards": 4, "method": "pds"}, "needs 5 standards"),
    ],
)
def test_invalid_input_is_named_in_error(options, message):
    with pytest.raises((DataError, SettingsError), match=message):
        run_transfer(**options)


def test_transferred_fit_cannot_be_transferred():
    with pytest.raises(DataError, match="original fit"):
        run_transfer(source=run_transfer())


def test_thirty_tablet_standards_approach_primary_rmse():
    primary, secondary = (
        read(require_shared_file(f"spectra/tablet_{number}.csv")) for number in (1, 2)
    )
    settings = Settings(y="assay", method="pls", test="set=test", factors=8, workers=1)
    (errors,) = run_transfer(secondary, fit(primary, settings), primary).transfer.errors
    assert errors.sample_count == 460
    assert errors.after < 1.25 * errors.primary_rmse < errors.before


def test_identical_instrument_gets_no_correction():
    identical_spectra = simulate_secondary_instrument(PRIMARY, offset=0)
    result = run_transfer(identical_spectra)
    assert result.transfer.method == "none"
    assert_allclose(
        predict(result, identical_spectra).predicted, predict(FIT, identical_spectra).predicted
    )
    assert not any("larger" in note for note in result.notes)
    assert "no correction" in render(summarise(result), "txt")


@pytest.mark.parametrize("gain", [1.0, 1.002, 1.01, 1.2])
def test_auto_tries_slope_only_if_significant(gain):
    primary = PRIMARY.take(range(12))
    secondary = simulate_secondary_instrument(primary, gain=gain)
    uncorrected = predict(FIT, secondary).predicted[:, 0]
    rmsecv_by_method = run_transfer(
        secondary, primary=primary, standards=None
    ).transfer.rmsecv_by_method
    assert ("slope" in rmsecv_by_method) == (
        linregress(uncorrected, REFERENCES[:12] - uncorrected).pvalue < 0.05
    )


def test_pairing_ignores_leading_zeros_in_ids():
    primary = replace(PRIMARY, ids=tuple(f"{row:04}" for row in range(120)))
    secondary = replace(SHIFTED, ids=tuple(map(str, range(120))))
    assert (
        run_transfer(secondary, primary=primary).transfer.errors == run_transfer().transfer.errors
    )
