"""The tasks of the engine subprocess, which alone imports this module."""

from dataclasses import replace
from pathlib import Path
from threading import Event

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.identity import MethodIdentity
from wavepick.engine.progress import ProgressListener
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.workflows.checkpointed_fit import (
    SaveResult,
    find_checkpoint,
    fit_and_save,
    prune_checkpoints,
)
from wavepick.engine.workflows.cost_estimate import estimate_cost
from wavepick.engine.workflows.preparation import prepare_dataset
from wavepick.engine.workflows.wavelength_method import compile_kernels
from wavepick.tui.app.state.autosave import write_autosave
from wavepick.tui.app.state.preferences import MAX_UNFINISHED_FITS

__all__ = ["compile_kernels", "estimate_cost", "fit"]


def fit(
    data: Spectra,
    settings: Settings,
    exclusions: dict[str, str],
    checkpoint_directory: Path,
    autosave_path: Path,
    previous_fit: Fit | None = None,
    identity: MethodIdentity | None = None,
    *,
    listener: ProgressListener,
    stop: Event,
) -> Fit:
    """Fit `data` and write the finished fit to `autosave_path`.

    The fit resumes from a matching checkpoint in `checkpoint_directory`, if there is one.
    """

    def save_fit(result: Fit) -> SaveResult:
        return SaveResult(autosave_path if write_autosave(result, autosave_path) else None)

    dataset = prepare_dataset(data, settings, exclusions)
    dataset = replace(dataset, identity=identity or dataset.identity)
    checkpoint_path, resume = find_checkpoint(dataset, checkpoint_directory)
    result, _ = fit_and_save(
        dataset,
        save_fit,
        checkpoint_path,
        resume=resume,
        previous_fit=previous_fit,
        listener=listener,
        stop=stop,
    )
    prune_checkpoints(checkpoint_directory, MAX_UNFINISHED_FITS)
    return result
