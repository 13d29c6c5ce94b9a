"""`wavepick summary`."""

from typing import Any

import click

from wavepick.engine.errors import SettingsError
from wavepick.engine.report import formats
from wavepick.engine.report.summary import SummaryOptions, summarise
from wavepick.engine.store import load
from wavepick.tui.cli.flags import SectionedCommand, add_flags, model_option
from wavepick.tui.cli.output import OutputWriter, add_output_options


@click.command(cls=SectionedCommand)
@click.argument("fit_file", metavar="FIT")
@model_option
@add_output_options(tuple(formats.FORMATS))
@click.option("--append", is_flag=True, help="Add to the report that -o names.")
@add_flags(SummaryOptions, "option_values")
def command(
    fit_file: str,
    rank: int | None,
    output: OutputWriter,
    append: bool,
    option_values: dict[str, Any],
) -> None:
    """Print a model's summary, or write a calibration report.

    As HTML it is a report that stands alone, with the figures, the data's hash, the exclusions and
    the settings.

    \b
    For example:
      wavepick summary fat.wpk
      wavepick summary fat.wpk -o report.html
    """
    if append and output.path is None:
        raise SettingsError("--append needs a report to add to.", hint="Name it with -o FILE.")
    output.check_not_input(fit_file)
    options = SummaryOptions(**option_values)
    report = summarise(load(fit_file), rank, options)
    if output.path:
        formats.write(report, output.path, output.format, append=append, replace=output.force)
    else:
        output.write_content(formats.render(report, output.format))
