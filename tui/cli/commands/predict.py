"""`wavepick predict`."""

from dataclasses import replace
from typing import Any

import click

from wavepick.engine.errors import DataError, Message, SettingsError
from wavepick.engine.prediction import Predictions
from wavepick.engine.report.model_table import format_model_title
from wavepick.engine.report.predictions import (
    build_metrics_table,
    format_prediction_notes,
    get_display_columns,
)
from wavepick.engine.report.results_file import ResultFormatter, ResultOptions
from wavepick.engine.report.summary.options import parse_level
from wavepick.engine.report.tables import Table
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.store import is_fit_file, load
from wavepick.engine.workflows.batch_prediction import (
    BatchPredictionOptions,
    append_predictions,
    predict_files,
)
from wavepick.tui.cli.console import EXIT_BAD_INPUT, EXIT_FLAGGED, print_stderr
from wavepick.tui.cli.flags import SectionedCommand, add_flags, model_option
from wavepick.tui.cli.output import OutputWriter, add_output_options
from wavepick.tui.messages import format_failures_with_flags

_MAX_NOTES = 10


@click.command(cls=SectionedCommand)
@click.argument("fit_file", metavar="FIT")
@click.argument("data", nargs=-1, required=True)
@model_option
@click.option(
    "--level", default="95", metavar="PERCENT", help="Level of the intervals. Default: 95."
)
@click.option("--average", is_flag=True, help="Give one result for each sample's repeat scans.")
@click.option("--group", metavar="COLUMN", help="Average the scans that share this column's value.")
@click.option("--strict", is_flag=True, help="Exit with status 3 if any spectrum is flagged.")
@click.option("--merit", is_flag=True, help="Give RMSEP, bias and so on in place of the results.")
@add_output_options()
@click.option("--append", is_flag=True, help="Add only new spectra to the CSV file that -o names.")
@add_flags(ResultOptions, "result_values")
@add_flags(ReadOptions, "read_options")
def command(
    fit_file: str,
    data: tuple[str, ...],
    rank: int | None,
    level: str,
    average: bool,
    group: str | None,
    strict: bool,
    merit: bool,
    output: OutputWriter,
    append: bool,
    result_values: dict[str, Any],
    read_options: dict[str, Any],
) -> None:
    """Apply a model to new spectra.

    DATA is files, folders or sample:NAME. Wavelengths are matched by value. If DATA holds the
    reference too, the errors are reported. A file that cannot be used is named, the others get
    their results, and the exit status is 2.

    \b
    For example:
      wavepick predict fat.wpk today.csv
      wavepick predict fat.wpk scans --average -o results.csv --append
    """
    if misplaced_fit := next(filter(is_fit_file, data), None):
        raise click.UsageError(
            f"{misplaced_fit} is a fit file: give one fit first, then the spectra."
        )
    confidence_level = _parse_level_option(level)
    result_options = ResultOptions(**result_values)
    batch_options = BatchPredictionOptions(**read_options, average=average, group=group)
    output = _resolve_output(output, result_options, append, merit)
    output.check_not_input(fit_file, *data, *filter(None, [batch_options.references]))
    fit = load(fit_file)
    log_path = output.path if append else None
    results = predict_files(
        fit,
        data,
        batch_options,
        rank=rank,
        level=confidence_level,
        on_file_notes=lambda notes: print_stderr(*notes),
        ignored_paths=[log_path] if log_path else [],
        output_path=output.path,
    )
    results = format_failures_with_flags(results)
    print_stderr(*results.notes[:_MAX_NOTES])
    if len(results.notes) > _MAX_NOTES:
        print_stderr(f"There are {len(results.notes) - _MAX_NOTES:,} more notes on the files.")
    if log_path:
        # Only the appended rows determine the notes and the exit status.
        results, message = append_predictions(log_path, results, result_options)
        print_stderr(message)
    elif merit:
        _write_metrics(results, result_options, output)
    else:
        _write_predictions(results, result_options, output)
    interval_text = "" if results.classes else f", with {100 * confidence_level:.10g}% intervals"
    target_names = ", ".join(fit.settings.y if results.classes else results.targets)
    model_text = f"{format_model_title(fit, results.rank)}, model {results.model_hash}"
    if len(results):
        print_stderr(
            f"Predicted {target_names} by {model_text}{interval_text}.",
            *format_prediction_notes(results),
        )
        print_stderr(*ResultFormatter(results, result_options).describe_masked_results())
    print_stderr(*(Message("Error: ", message) for message in results.error_messages))
    if results.error_messages:
        raise click.exceptions.Exit(EXIT_BAD_INPUT)
    if strict and results.count_flags():
        raise click.exceptions.Exit(EXIT_FLAGGED)


def _parse_level_option(text: str) -> float:
    """Return the percentage `text` as a fraction."""
    error = SettingsError("give a percentage under 100, such as 95.", "level", value=text)
    try:
        level = parse_level(text)
    except ValueError as cause:
        raise error from cause
    if not 0 < level < 1:
        raise error
    return level


def _resolve_output(
    output: OutputWriter, result_options: ResultOptions, append: bool, merit: bool
) -> OutputWriter:
    if append and output.path is None:
        raise SettingsError(
            "--append needs a results file to add to.", hint="Name it with -o FILE."
        )
    if merit and (append or result_options.columns):
        raise SettingsError(
            "--merit has its own columns.", hint="Leave out --append and --columns."
        )
    if not (append or result_options.has_csv_options):
        return output
    if output.format == "json":
        raise SettingsError(
            "--append, --excel, --out-delimiter and --out-decimal are for CSV, not JSON.",
            hint="End the file's name in .csv.",
        )
    return replace(output, format="csv")


def _write_metrics(
    results: Predictions, result_options: ResultOptions, output: OutputWriter
) -> None:
    table = build_metrics_table(results)
    if not table.rows:
        raise DataError(
            "--merit needs reference values, and these spectra have none.",
            hint="Join a lab sheet with --references.",
        )
    if output.format == "csv":
        output.write_content(
            ResultFormatter(results, result_options).encode_table(table, include_header=True)
        )
    else:
        output.write_table(table)


def _write_predictions(
    results: Predictions, result_options: ResultOptions, output: OutputWriter
) -> None:
    if output.format == "table":
        table = ResultFormatter(results, result_options, get_display_columns(results)).build_table()
        output.write_table(
            table if result_options.columns else _drop_columns_to_fit(table, output.width)
        )
    else:
        formatter = ResultFormatter(results, result_options)
        output.write_chunks(
            formatter.iter_csv_chunks() if output.format == "csv" else formatter.iter_json_chunks()
        )


def _drop_columns_to_fit(table: Table, width: int | None) -> Table:
    """Drop the columns that the notes or flags summarise, until `table` fits in `width`."""
    score_columns = [name for name in table.columns if name.startswith("score_")]
    for dropped_columns in (["model"], ["leverage"], ["residual"], score_columns):
        if width and max(map(len, table.to_text().splitlines())) > width:
            table = table.select_columns(
                [name for name in table.columns if name not in dropped_columns]
            )
    return table
