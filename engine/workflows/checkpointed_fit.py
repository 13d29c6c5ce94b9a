"""A fit that keeps a checkpoint until its result is safely on disk."""

import logging
import secrets
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event
from typing import NamedTuple

from wavepick.engine import store
from wavepick.engine.errors import FileError, Parameter, WavepickError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.progress import ProgressListener
from wavepick.engine.validation.partition import PartitionedDataset
from wavepick.engine.workflows import checkpoint
from wavepick.engine.workflows.fitting import fit_dataset

_LOGGER = logging.getLogger(__name__)


class SaveResult(NamedTuple):
    """The path that was written, if any, and the error if it is not the requested path."""

    path: Path | None
    error: FileError | None = None


type FitSaver = Callable[[Fit], SaveResult]


def fit_and_save(
    dataset: PartitionedDataset,
    save_fit: FitSaver,
    checkpoint_path: Path,
    *,
    resume: bool,
    previous_fit: Fit | None,
    listener: ProgressListener | None,
    stop: Event,
) -> tuple[Fit, SaveResult]:
    """Fit `dataset`, call `save_fit`, and delete the checkpoint only if the fit was saved.

    A fit that `stop` ended early is returned unsaved, and keeps its checkpoint.
    """
    fit = fit_dataset(
        dataset,
        previous_fit=previous_fit,
        listener=listener,
        stop=stop,
        checkpoint=checkpoint_path,
        resume=resume,
    )
    save_result = SaveResult(None) if stop.is_set() else save_fit(fit)
    if save_result.path:
        try:
            checkpoint_path.unlink(missing_ok=True)
        except OSError:
            _LOGGER.debug("Cannot delete the checkpoint %s", checkpoint_path, exc_info=True)
    return fit, save_result


def resolve_checkpoint_path(fit_path: Path, *, resume: bool, replace: bool) -> Path:
    """Return the checkpoint path for `fit_path`. An existing one needs `resume` or `replace`."""
    path = fit_path.with_name(fit_path.name + checkpoint.SUFFIX)
    if path.exists() and not (resume or replace):
        raise FileError(
            f"{path} holds an unfinished fit.",
            hint=t"Add {Parameter('resume', True)} to continue it, "
            t"or {Parameter('replace', True)} to start again.",
        )
    return path


def find_checkpoint(dataset: PartitionedDataset, directory: Path) -> tuple[Path, bool]:
    """Return the checkpoint path for `dataset` in `directory`, and whether it can be resumed."""
    path = directory / checkpoint.build_checkpoint_name(dataset)
    try:
        checkpoint.load_checkpoint(path, checkpoint.compute_fingerprint(dataset))
    except WavepickError:
        _LOGGER.debug("Cannot resume from %s", path, exc_info=True)
        return path, False
    return path, True


def prune_checkpoints(directory: Path, max_count: int) -> None:
    """Delete all but the newest `max_count` checkpoints in `directory`."""
    try:
        paths = directory.glob(f"*{checkpoint.SUFFIX}")
        for stale_path in sorted(paths, key=lambda path: path.stat().st_mtime)[:-max_count]:
            stale_path.unlink()
    except OSError:
        _LOGGER.debug("Cannot prune the checkpoints in %s", directory, exc_info=True)


def save_with_fallback(fit: Fit, path: Path, *, replace: bool) -> SaveResult:
    """Save `fit` at `path` or, if that fails, in the first fallback directory that is writable.

    The disk may have filled, or the name may have been taken, during a long fit.
    """
    try:
        store.save(fit, path, replace=replace)
    except FileError as error:
        if fallback_path := _save_in_fallback_directory(fit, path.parent):
            outcome = f"The fit is safe in {fallback_path}."
        else:
            outcome = "No fallback directory is writable either, so the fit is not saved."
        return SaveResult(fallback_path, FileError(t"{error.message} {outcome}"))
    return SaveResult(path)


def _save_in_fallback_directory(fit: Fit, output_directory: Path) -> Path | None:
    # The requested name is not reused: it may be what the file system rejected.
    name = f"wavepick-rescued-{secrets.token_hex(3)}{store.SUFFIX}"
    for directory in _iter_fallback_directories(output_directory):
        try:
            store.save(fit, directory / name)
        except FileError:
            _LOGGER.debug("Cannot save the fit in %s", directory, exc_info=True)
        else:
            return directory / name
    return None


def _iter_fallback_directories(output_directory: Path) -> Iterator[Path]:
    yield output_directory
    yield Path()
    try:
        yield Path.home()
    except RuntimeError:
        _LOGGER.debug("There is no home directory", exc_info=True)
    try:
        yield Path(tempfile.mkdtemp(prefix="wavepick-"))  # only its owner can read it
    except OSError:
        _LOGGER.debug("Cannot create a temporary directory", exc_info=True)
