"""Prediction of files and directories, and appending the predictions to a results log."""

from collections.abc import Callable, Sequence
from pathlib import Path

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.prediction import Averaging, Predictions, predict
from wavepick.engine.prediction.alignment import get_default_read_options
from wavepick.engine.report.results_file import ResultOptions
from wavepick.engine.report.results_log import append_results
from wavepick.engine.settings import Options, define_setting
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.reading import read_each
from wavepick.engine.spectra.sources import find_input_files
from wavepick.engine.utils.formatting import format_count
from wavepick.engine.workflows.output_paths import check_not_input

_SECTION = "Predicting"


class _PredictionOptions(Options):
    average: bool = define_setting(
        False, _SECTION, "Give one result for each sample's repeat scans."
    )
    group: str | None = define_setting(
        None, _SECTION, "The column whose value the averaged scans share.", unset_text="auto"
    )


class BatchPredictionOptions(ReadOptions, _PredictionOptions):
    """The options for reading, resampling and averaging the spectra of a batch."""

    @property
    def averaging(self) -> Averaging | None:
        return Averaging(self.group, self.id_pattern) if self.average or self.group else None


def predict_files(
    fit: Fit,
    sources: Sequence[str | Path],
    options: BatchPredictionOptions,
    *,
    rank: int | None,
    level: float,
    on_file_notes: Callable[[list[str]], None],
    ignored_paths: Sequence[Path] = (),
    output_path: Path | None = None,
) -> Predictions:
    """Predict the spectra in `sources`, reading one file at a time.

    Args:
        fit: The calibration.
        sources: Files, directories or sample names.
        options: How the spectra are read, resampled and averaged.
        rank: The model's rank, or None for the default model.
        level: The confidence level of the intervals, between 0 and 1.
        on_file_notes: Called with the notes on skipped files, before any file is read.
        ignored_paths: Results files, which may be stored among the spectra.
        output_path: The file that the caller will write. It must not be an input.
    """
    paths, file_notes = find_input_files(sources, options.references, ignored_paths)
    on_file_notes(file_notes)
    if output_path:
        check_not_input(output_path, paths)
    spectra = read_each(paths, **get_default_read_options(fit.data) | options.get_read_options())
    return predict(fit, spectra, rank, level, resample=options.resample, average=options.averaging)


def check_output_path(
    output_path: Path, source: Path, references: str | None, predictions: Predictions
) -> None:
    """Raise FileError if `output_path` is `references`, or a predicted file of `source`."""
    file_names = {
        name for row, name in enumerate(predictions.files) if row not in predictions.failures
    }
    input_paths = [source, *(source / name for name in file_names)]
    if references:
        input_paths.append(Path(references))
    check_not_input(output_path, input_paths)


def append_predictions(
    log_path: Path, predictions: Predictions, options: ResultOptions
) -> tuple[Predictions, str]:
    """Append the rows that the CSV file `log_path` lacks. Return them and a status message."""
    appended = predictions.take(append_results(log_path, predictions, options))
    message = f"Added {format_count(len(appended), 'result')} to {log_path}"
    if duplicate_count := len(predictions) - len(appended):
        message += f"; it had {duplicate_count:,} already"
    return appended, f"{message}."
