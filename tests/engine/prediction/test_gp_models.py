"""Routine use of the Gaussian-process models, and of a Stack that holds one."""

from dataclasses import replace
from functools import cache
from threading import Event

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.instrument_simulation import make_mixtures, simulate_secondary_instrument
from wavepick.engine import Settings, TransferOptions, fit, load, predict, save, transfer, update
from wavepick.engine.errors import SettingsError
from wavepick.engine.gp.ensemble import fit_ensemble
from wavepick.engine.models.model import NoiseShape, RowWeighting
from wavepick.engine.prediction import Averaging, Flag
from wavepick.engine.report.diagnostics.catalogue import diagnose
from wavepick.engine.workflows import job_runner

SETTINGS = Settings(y="fat", method="gp,gp-linear,pls", factors=5, nested=3, workers=1)
CALIBRATION = make_mixtures(40)
PRIMARY = make_mixtures(60, 1, prefix="s")
SECONDARY = simulate_secondary_instrument(PRIMARY, gain=1.2, shift=0.8)

parametrize_kinds = pytest.mark.parametrize("kind", ["GP", "GP-linear", "Stack"])


@cache
def get_full_fit():
    return fit(CALIBRATION, SETTINGS)


def get_fit(kind):
    """Return the fit with only its model of `kind`."""
    result = get_full_fit()
    model = next(model for model in result.models if model.kind == kind)
    return replace(result, models=(model,)).choose(1)


@parametrize_kinds
@pytest.mark.parametrize("method", ["bias", "slope", "pds", "auto"])
def test_transfer_lowers_the_error_and_survives_saving(kind, method, tmp_path):
    options = TransferOptions(method=method, standards=20)
    result = transfer(get_fit(kind), PRIMARY, SECONDARY, options=options)
    (errors,) = result.transfer.errors
    assert errors.after < errors.before / 2
    save(result, tmp_path / "fit.wpk")
    predictions = predict(load(tmp_path / "fit.wpk"), SECONDARY)
    assert_array_equal(predictions.upper, predict(result, SECONDARY).upper)
    references = PRIMARY.reference("fat")[:, None]
    assert np.mean((predictions.lower < references) & (references < predictions.upper)) > 0.85


@pytest.mark.parametrize(
    "changes",
    [
        {"noise_shapes": (NoiseShape(2, 1e3, 1e5),)},
        {"weighting": RowWeighting(2, 1, 1, scale=1e4)},
    ],
)
def test_transfer_scatter_remains_where_the_model_variance_is_low(changes):
    source = get_fit("GP")
    source = replace(source, models=(replace(source.model(), **changes),))
    options = TransferOptions(method="bias", standards=20)
    result = transfer(source, PRIMARY, SECONDARY, options=options)
    predictions = predict(result, SECONDARY)
    scatter = np.std(predictions.predicted - predict(source, PRIMARY).predicted)
    assert (predictions.upper - predictions.predicted).min() > 1.9 * scatter


@parametrize_kinds
def test_flags_are_rare_for_ordinary_spectra_and_set_for_far_ones(kind):
    ordinary = predict(get_fit(kind), PRIMARY)
    far = predict(get_fit(kind), replace(PRIMARY, values=10 * PRIMARY.values))
    assert ordinary.flag_masks[Flag.HIGH_LEVERAGE].mean() <= 0.05
    assert ordinary.flag_masks[Flag.OUTSIDE_RANGE].mean() <= 0.05
    assert far.flag_masks[Flag.HIGH_LEVERAGE].all()


@parametrize_kinds
def test_average_is_the_mean_of_the_scans(kind):
    scans = replace(PRIMARY, columns={"pair": tuple(str(row // 2) for row in range(60))})
    expected = predict(get_fit(kind), scans).predicted.reshape(30, 2).mean(axis=1)
    averaged = predict(get_fit(kind), scans, average=Averaging(group="pair"))
    assert_allclose(averaged.predicted[:, 0], expected)


@parametrize_kinds
def test_sample_diagnostics_apply_and_factor_diagnostics_do_not(kind):
    assert {"outliers", "residuals"} <= diagnose(get_fit(kind), 1, ["all"]).keys()
    with pytest.raises(SettingsError, match=f"'vip' does not apply to model 1, which is {kind}"):
        diagnose(get_fit(kind), 1, ["vip"])


def test_update_refits_and_compares_the_ensemble():
    result = update(get_fit("GP"), PRIMARY.take(range(10)))
    assert result.update.added_row_count == 10
    assert "GP" in result.update.old_description
    assert all(np.isfinite([row.old, row.new]).all() for row in result.update.comparisons)
    ensemble = next(model for model in result.models if model.kind == "GP")
    assert len(ensemble.predictor.members[0].predictor.support) == 50


def test_resumed_fit_gives_the_same_models(tmp_path, monkeypatch):
    monkeypatch.setattr(job_runner, "MIN_SECONDS_FOR_CHECKPOINT", 0)
    path = tmp_path / "fit.checkpoint"
    stop_event = Event()
    calls = []

    def stop_at_fifth_call(*arguments, **keywords):
        calls.append(None)
        if len(calls) == 5:
            stop_event.set()
        return fit_ensemble(*arguments, **keywords)

    monkeypatch.setattr("wavepick.engine.gp.models.fit_ensemble", stop_at_fifth_call)
    fit(CALIBRATION, SETTINGS, stop=stop_event, checkpoint=path)
    assert path.exists()
    resumed = fit(CALIBRATION, SETTINGS, checkpoint=path, resume=True)
    assert resumed.recommendation == get_full_fit().recommendation
    assert [model.compute_short_hash() for model in resumed.models] == [
        model.compute_short_hash() for model in get_full_fit().models
    ]
