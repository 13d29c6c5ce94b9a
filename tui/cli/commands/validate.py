"""`wavepick validate`."""

from typing import Any

import click

from wavepick.engine.report import formats
from wavepick.engine.report.validation.builder import build_validation_report, format_verdict
from wavepick.engine.store import is_fit_file, load
from wavepick.engine.workflows.method_validation import ValidationOptions, validate_files
from wavepick.tui.cli.console import EXIT_FLAGGED, print_stderr
from wavepick.tui.cli.data_input import list_input_files
from wavepick.tui.cli.flags import SectionedCommand, add_flags, model_option
from wavepick.tui.cli.output import OutputWriter, add_output_options


@click.command(cls=SectionedCommand)
@click.argument("fit_file", metavar="FIT")
@click.argument("data", nargs=-1, required=True)
@model_option
@add_output_options(tuple(formats.FORMATS))
@add_flags(ValidationOptions, "option_values")
def command(
    fit_file: str,
    data: tuple[str, ...],
    rank: int | None,
    output: OutputWriter,
    option_values: dict[str, Any],
) -> None:
    """Validate a method on an independent set, and write a report to sign.

    DATA holds spectra with reference values. Samples of the calibration are left out. Without
    limits, tests of the bias, the slope and the SEP decide. The exit status is 3 on a fail.

    \b
    For example:
      wavepick validate fat.wpk march.csv --max-rmsep 0.8 -o validation.html
    """
    if misplaced_fit := next(filter(is_fit_file, data), None):
        raise click.UsageError(f"{misplaced_fit} is a fit file: give FIT first, then the spectra.")
    options = ValidationOptions(**option_values)
    output.check_not_input(fit_file, *list_input_files(data, options.get_read_options()))
    result = validate_files(load(fit_file), data, rank, options)
    output.write_content(formats.render(build_validation_report(result), output.format))
    if output.path:
        print_stderr(*result.notes, *map(format_verdict, result.references))
    if not result.passed:
        raise click.exceptions.Exit(EXIT_FLAGGED)
