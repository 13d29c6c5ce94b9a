"""`wavepick models`."""

import click

from wavepick.engine.errors import SettingsError
from wavepick.engine.report.model_table import (
    MODEL_COLUMNS,
    SORT_KEYS,
    build_model_table,
    resolve_column_name,
    sort_ranks,
)
from wavepick.engine.store import load
from wavepick.tui.cli.console import print_stderr
from wavepick.tui.cli.flags import SectionedCommand
from wavepick.tui.cli.model_list import SHORT_HEADERS, build_compact_table, format_legend
from wavepick.tui.cli.output import OutputWriter, add_output_options


@click.command(cls=SectionedCommand, epilog=f"Columns: {' '.join(MODEL_COLUMNS)}")
@click.argument("fit_file", metavar="FIT")
@click.option("--sort", default="rank", metavar="KEY", help="Any numeric column; best first.")
@click.option("--reverse", is_flag=True, help="Worst first.")
@click.option("--kind", metavar="KIND", help="Only models of this kind, such as GLM.")
@click.option("--size", type=int, metavar="N", help="Only models of this size.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Only the first N models.")
@click.option("--columns", metavar="A,B", help="The columns to show, or all.")
@add_output_options()
def command(
    fit_file: str,
    sort: str,
    reverse: bool,
    kind: str | None,
    size: int | None,
    top: int | None,
    columns: str | None,
    output: OutputWriter,
) -> None:
    """List a fit's models.

    The table shows the main columns; CSV and JSON have them all. A model keeps its rank, whatever
    the sort.

    \b
    For example:
      wavepick models fat.wpk --sort expected --top 10
    """
    sort = _resolve_column(sort, SORT_KEYS, "sort")
    names = MODEL_COLUMNS
    if columns and columns.lower() != "all":
        names = tuple(
            dict.fromkeys(
                _resolve_column(name, MODEL_COLUMNS, "columns") for name in columns.split(",")
            )
        )
    output.check_not_input(fit_file)
    fit = load(fit_file)
    ranks = [
        rank
        for rank in sort_ranks(fit, sort, reverse)
        if (kind is None or fit.model(rank).kind.lower() == kind.lower())
        and size in (None, fit.model(rank).size)
    ]
    if not ranks:
        kinds = ", ".join(dict.fromkeys(model.kind for model in fit.models))
        raise SettingsError(
            "No model has that --kind and --size.", hint=f"The fit's kinds are {kinds}."
        )
    if columns or output.format != "table":
        output.write_table(build_model_table(fit, ranks[:top], names))
    else:
        output.write_table(build_compact_table(fit, ranks[:top], sort))
        count_text = f"{len(ranks[:top]):,} of {len(fit.models):,} models"
        print_stderr("; ".join(filter(None, [count_text, format_legend(fit, ranks[:top])])) + ".")


def _resolve_column(text: str, choices: tuple[str, ...], parameter: str) -> str:
    """Return the column of `choices` that `text` names, in full or by its short header."""
    names = {short: name for name, short in SHORT_HEADERS.items()}
    return resolve_column_name(names.get(text.strip().lower(), text), choices, parameter)
