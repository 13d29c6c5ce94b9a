"""`wavepick export`."""

import sys
from pathlib import Path

import click

from wavepick.engine import store
from wavepick.engine.codegen import EXPORT_FORMATS, INPUT_MODES, export
from wavepick.engine.errors import SettingsError
from wavepick.tui.cli.flags import SectionedCommand, model_option
from wavepick.tui.cli.output import OutputWriter, add_output_options


@click.command(cls=SectionedCommand)
@click.argument("fit_file", metavar="FIT", type=click.Path(path_type=Path))
@model_option
@click.option(
    "--as",
    "kind",
    type=click.Choice(list(EXPORT_FORMATS), case_sensitive=False),
    metavar="KIND",
    help=f"One of {', '.join(EXPORT_FORMATS)}. Default: by the ending of FILE.",
)
@click.option(
    "--input",
    "input_mode",
    type=click.Choice(list(INPUT_MODES), case_sensitive=False),
    default="model",
    help="What the function takes: only the values that the model needs (the default), or the "
    "whole spectrum.",
)
@click.option(
    "--include-data",
    is_flag=True,
    help="Allow calibration data in the file: a workbook then lists every id, reference value and "
    "spectrum. A kernel PLS model needs this, as it stores the calibration spectra.",
)
@add_output_options(formats=())
def command(
    fit_file: Path,
    rank: int | None,
    kind: str | None,
    input_mode: str,
    include_data: bool,
    output: OutputWriter,
) -> None:
    """Write a model as code, a workbook or JSON.

    The preprocessing is included, so the export takes values as they were measured.

    \b
    For example:
      wavepick export fat.wpk --as cpp
      wavepick export fat.wpk --model 14 --input spectrum -o fat.xlsx
    """
    kind = _resolve_kind(kind, output.path)
    output.check_not_input(fit_file)
    if not EXPORT_FORMATS[kind].is_text and output.path is None and sys.stdout.isatty():
        raise SettingsError(
            "A workbook needs a file.", hint=f"Add -o model{EXPORT_FORMATS[kind].suffix}."
        )
    output.write_content(
        export(store.load(fit_file), rank, kind, input_mode, include_data=include_data)
    )


def _resolve_kind(requested_kind: str | None, path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    implied_kind = next(
        (name for name, spec in EXPORT_FORMATS.items() if spec.suffix == suffix), None
    )
    kind = requested_kind or implied_kind
    if kind is None:
        raise SettingsError(
            "The export format is not given.",
            "kind",
            hint=f"Set it with --as: one of {', '.join(EXPORT_FORMATS)}.",
        )
    if suffix == ".wpk" or implied_kind not in (kind, None):
        raise SettingsError(
            f"--as {kind} does not write a {suffix} file.",
            "kind",
            hint=f"End the name in {EXPORT_FORMATS[kind].suffix}.",
        )
    return kind
