"""Calibration update: a refit with new samples, compared with the previous model."""

from dataclasses import replace
from threading import Event

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.prediction.update import extended
from wavepick.engine.progress import ProgressListener
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
lazy from wavepick.engine.workflows.fitting import fit_dataset
lazy from wavepick.engine.workflows.preparation import prepare_dataset


def prepare_update(previous_fit: Fit, new_spectra: Spectra) -> Fit:
    """Return the input of an update: `previous_fit` with `new_spectra` appended to its data.

    Only the data, settings and exclusions of the result are valid. Pass it to `prepare_dataset`,
    and fit that dataset with `previous_fit` to get the comparison.
    """
    return replace(previous_fit, data=extended(previous_fit, new_spectra))


def update(
    old: Fit,
    new: Spectra,
    settings: Settings | None = None,
    *,
    listener: ProgressListener | None = None,
    stop: Event | None = None,
) -> Fit:
    """Refit with new samples. The result's `update` compares the old model with the new one.

    Args:
        old: The previous fit. Its rows and exclusions are retained.
        new: The spectra to add, with their reference values.
        settings: The settings of the new fit. Default: those of `old`.
        listener: Called with each progress event.
        stop: Set it to end the fit early, as for `fit`.
    """
    dataset = prepare_dataset(prepare_update(old, new), settings)
    return fit_dataset(dataset, previous_fit=old, listener=listener, stop=stop)
