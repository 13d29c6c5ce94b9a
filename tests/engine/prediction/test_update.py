from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from support.instrument_simulation import make_mixtures, simulate_secondary_instrument
from wavepick.engine import Settings, fit, predict, update
from wavepick.engine.errors import DataError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.prediction.update import extended
from wavepick.engine.spectra.combine import concatenate

OLD_SPECTRA = make_mixtures(40)
OLD_SPECTRA = replace(
    OLD_SPECTRA, columns=OLD_SPECTRA.columns | {"set": ("test",) * 10 + ("cal",) * 30}
)
DRIFTED_SPECTRA = simulate_secondary_instrument(make_mixtures(30, 1))


@cache
def get_old_fit(**changes):
    settings = Settings(y="fat", method="pls", factors=5, test="set=test", workers=1)
    return fit(OLD_SPECTRA, settings.replace(**changes), exclusions={"12": "spilt"})


def run_update(new, old=None):
    old = old or get_old_fit()
    return update(old, new)


def compute_rms(errors):
    return np.sqrt(np.mean(errors**2))


def test_drift_is_detected_on_held_out_rows():
    result = run_update(DRIFTED_SPECTRA)
    new_sample_comparison, test_set_comparison = result.update.comparisons
    assert (new_sample_comparison.rows, new_sample_comparison.n, new_sample_comparison.better) == (
        "new samples",
        30,
        "new",
    )
    assert new_sample_comparison.old == pytest.approx(
        predict(get_old_fit(), DRIFTED_SPECTRA).merit().rmse
    )
    assert new_sample_comparison.new == pytest.approx(
        compute_rms(result.headline_errors["fat"][-30:])
    )
    assert new_sample_comparison.new > predict(result, DRIFTED_SPECTRA).merit().rmse
    assert (test_set_comparison.rows, test_set_comparison.n) == ("old test rows", 10)
    assert test_set_comparison.old == pytest.approx(
        get_old_fit().model().statistics[0]["test_rmse"]
    )
    assert test_set_comparison.new == pytest.approx(result.model().statistics[0]["test_rmse"])


@pytest.mark.parametrize("method", ["pls", "pls,pcr"])
def test_row_errors_give_headline_rmse(method):
    result = get_old_fit(method=method)
    assert compute_rms(result.headline_errors["fat"]) == pytest.approx(
        result.recommendation.headline_rmse
    )


def test_neither_model_is_better_without_drift():
    assert run_update(make_mixtures(30, 1)).update.comparisons[0].better == "neither"


def test_old_exclusion_does_not_apply_to_new_sample_with_same_id():
    result = run_update(DRIFTED_SPECTRA)
    assert result.exclusions == {"12": "spilt"}
    assert result.get_rows(RowRole.EXCLUDED).tolist() == [11]
    assert result.data.ids[51] == "line.csv:12"
    assert result.settings == get_old_fit().settings


def test_grown_file_adds_only_new_rows_and_corrections():
    grown = concatenate([OLD_SPECTRA, make_mixtures(8, 2, prefix="n")])
    grown.columns["fat"] = ("11.5", *grown.columns["fat"][1:])
    data = extended(get_old_fit(), grown)
    assert (data.ids, data.get_column("fat")[0]) == (grown.ids, "11.5")
    assert "changes the reference of 1." in " ".join(data.notes)


def test_same_data_are_not_added_twice():
    for old, repeated_spectra in [
        (get_old_fit(), OLD_SPECTRA),
        (run_update(DRIFTED_SPECTRA), DRIFTED_SPECTRA),
    ]:
        with pytest.raises(DataError, match="nothing that the fit lacks"):
            extended(old, repeated_spectra)


def test_new_scans_of_old_calibration_samples_are_not_compared():
    rescans = simulate_secondary_instrument(OLD_SPECTRA.take(range(20, 30)), offset=0)
    copies = replace(OLD_SPECTRA.take([30, 31]), ids=("c1", "c2"))
    record = run_update(concatenate([rescans, copies, make_mixtures(6, 3, prefix="n")])).update
    assert (record.added_row_count, record.comparisons[0].n) == (18, 6)
    assert "12 new rows" in record.notes[-1]


def test_changed_split_never_tests_old_model_on_its_training_rows():
    old = get_old_fit(test="kennard-stone:40%")
    result = run_update(make_mixtures(60, 4, prefix="n"), old)
    old_test_rows = set(old.get_rows(RowRole.TEST))
    new_test_rows = set(result.get_rows(RowRole.TEST))
    assert new_test_rows & set(old.get_rows(RowRole.CALIBRATION))
    counts = {comparison.rows: comparison.n for comparison in result.update.comparisons}
    assert counts["old test rows"] == len(old_test_rows & new_test_rows)


def test_nothing_is_compared_without_held_out_rows():
    record = run_update(DRIFTED_SPECTRA, get_old_fit(nested=0, test=None)).update
    assert not record.comparisons
    assert "nothing is compared" in record.notes[-1]


def test_classes_are_compared_by_error_rate():
    old = get_old_fit(y="kind", method="plsda")
    new = simulate_secondary_instrument(make_mixtures(60, 1), offset=0.5)
    new_sample_comparison = run_update(new, old).update.comparisons[0]
    predicted_classes = np.array(old.model().targets)[predict(old, new).predicted.argmax(axis=1)]
    assert new_sample_comparison.old == pytest.approx(
        np.mean(predicted_classes != new.get_column("kind"))
    )
    assert new_sample_comparison.new < new_sample_comparison.old


def test_new_data_require_reference_column():
    with pytest.raises(DataError, match="no column 'fat'"):
        extended(get_old_fit(), replace(DRIFTED_SPECTRA, columns={}))


def test_duplicate_row_is_detected_despite_zero_padding():
    grown = concatenate([OLD_SPECTRA, make_mixtures(8, 2, prefix="n")])
    padded = replace(grown, ids=tuple(name.zfill(3) for name in grown.ids))
    assert len(extended(get_old_fit(), padded)) == 48


def test_old_spectrum_under_new_id_is_noted():
    new = concatenate(
        [replace(OLD_SPECTRA.take([4]), ids=("again",)), make_mixtures(8, 2, prefix="n")]
    )
    assert "again as 5" in " ".join(extended(get_old_fit(), new).notes)
