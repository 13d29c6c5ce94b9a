"""`wavepick diagnose`: a model's factors, wavelengths and outliers."""

from typing import Any

import click

from wavepick.engine.errors import Message
from wavepick.engine.report import formats
from wavepick.engine.report.diagnostics.options import DiagnosticOptions
from wavepick.engine.report.tables import format_delimited
from wavepick.engine.store import load
from wavepick.tui.cli.console import print_stderr
from wavepick.tui.cli.flags import SectionedCommand, add_flags, model_option
from wavepick.tui.cli.output import OutputWriter, add_output_options
from wavepick.tui.cli.progress_bar import show_progress_bar
lazy from wavepick.engine.report.diagnostics.catalogue import (
    build_diagnostics_report,
    diagnose,
    format_diagnostics_hint,
    get_applicable_diagnostics,
)

_SEPARATORS = {"csv": ",", "prn": "\t"}


@click.command(cls=SectionedCommand)
@click.argument("fit_file", metavar="FIT")
@model_option
@click.option("--show", multiple=True, metavar="NAME,...", help="These diagnostics whole, or all.")
@add_output_options(tuple(formats.FORMATS))
@add_flags(DiagnosticOptions, "option_values")
def command(
    fit_file: str,
    rank: int | None,
    show: tuple[str, ...],
    output: OutputWriter,
    option_values: dict[str, Any],
) -> None:
    """Examine a model's factors, wavelengths and outliers.

    Without --show, gives the quick diagnostics that suit the model, in brief. One diagnostic as
    csv or prn is its table alone.

    \b
    Quick: factors outliers residuals scores loadings coefficients vip
           selectivity polish confusion roc acceptance
    Slow:  kept jackknife cvd-sd chance wavelets

    \b
    For example:
      wavepick diagnose fat.wpk
      wavepick diagnose fat.wpk --show residuals -o residuals.csv
    """
    output.check_not_input(fit_file)
    options = DiagnosticOptions(**option_values)
    fit = load(fit_file)
    rank = fit.resolve_rank(rank)
    names = " ".join(show).replace(",", " ").split()
    with show_progress_bar() as listener:
        results = diagnose(fit, rank, names, options, listener)
    if names and len(results) == 1 and output.format in _SEPARATORS:
        (result,) = results.values()
        table = result.to_table()
        output.write_content(
            format_delimited([table.columns, *table.rows], _SEPARATORS[output.format])
        )
        print_stderr(result.summary)
        return
    full_tables = bool(names) or output.format == "json"
    output.write_content(
        formats.render(
            build_diagnostics_report(fit, rank, results, full_tables=full_tables), output.format
        )
    )
    if not full_tables:
        model = fit.model(rank)
        applicable = get_applicable_diagnostics(fit, rank)
        slow_names = [diagnostic.name for diagnostic in applicable if diagnostic.is_slow(model)]
        hint = Message("--show NAME gives a diagnostic's whole table.")
        if slow_names:
            hint = Message(t"{hint} Slow ones run only by name: {', '.join(slow_names)}.")
        if model_hint := format_diagnostics_hint(fit, rank):
            hint = Message(t"{hint} {model_hint}")
        print_stderr(hint)
