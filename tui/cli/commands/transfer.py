"""`wavepick transfer`."""

from pathlib import Path
from typing import Any

import click

from wavepick.engine.prediction.alignment import get_default_read_options
from wavepick.engine.prediction.transfer import TransferOptions, transfer
from wavepick.engine.report.formats.json import serialize_blocks
from wavepick.engine.report.formats.text import render_text_blocks
from wavepick.engine.report.history import iter_transfer_blocks
from wavepick.engine.report.tables import Table, format_json
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.reading import read
from wavepick.engine.store import load, save
from wavepick.engine.utils.formatting import format_count
from wavepick.tui.cli.console import print_stderr
from wavepick.tui.cli.data_input import list_input_files
from wavepick.tui.cli.flags import SectionedCommand, add_flags, model_option
from wavepick.tui.cli.output import (
    TABLE_FORMATS,
    OutputWriter,
    add_format_option,
    check_fit_path,
    force_option,
)


@click.command(cls=SectionedCommand)
@click.argument("fit_file", metavar="FIT")
@click.option("--primary", required=True, metavar="DATA", help="Scans on the fit's instrument.")
@click.option("--secondary", required=True, metavar="DATA", help="The same samples on the other.")
@click.option("-o", "--output", required=True, metavar="FIT2", help="The new fit file.")
@force_option
@model_option
@add_format_option(TABLE_FORMATS, "How the errors are printed. Default: table.")
@add_flags(TransferOptions, "option_values")
@add_flags(ReadOptions, "read_options", exclude=("resample",))
def command(
    fit_file: str,
    primary: str,
    secondary: str,
    output: str,
    force: bool,
    rank: int | None,
    format_name: str | None,
    option_values: dict[str, Any],
    read_options: dict[str, Any],
) -> None:
    """Adapt a fit's models to a second instrument.

    Samples that both instruments measured are paired by id. The error is reported before and
    after, on samples that the correction did not use.

    \b
    For example:
      wavepick transfer fat.wpk --primary lab.csv --secondary line.csv -o fat-line.wpk
    """
    options = TransferOptions(**option_values)
    path = Path(output).expanduser()
    check_fit_path(path, [fit_file, *list_input_files([primary, secondary], read_options)], force)
    fit = load(fit_file)
    scans = [
        read(source, resample=options.resample, **get_default_read_options(fit.data) | read_options)
        for source in (primary, secondary)
    ]
    print_stderr(*dict.fromkeys(note for spectra in scans for note in spectra.notes))
    result = transfer(fit, scans[0], scans[1], rank, options)
    save(result, path, replace=force)
    print_stderr(
        f"Saved {format_count(len(result.models), 'model')} for {result.data.name} in {path}."
    )
    blocks = list(iter_transfer_blocks(result))
    writer = OutputWriter(format=format_name or "table")
    if writer.format == "json":
        writer.write_content(format_json({"file": str(path), **serialize_blocks(blocks)}))
    elif writer.format == "csv":
        errors = serialize_blocks(blocks)["errors"]
        writer.write_table(Table(list(errors[0]), [list(row.values()) for row in errors]))
    else:
        writer.write_content(render_text_blocks(blocks, writer.width or 79))
