"""`wavepick explore`: principal components and outlying spectra."""

from typing import Any

import click

from wavepick.engine.latent.explore_options import ExploreOptions
from wavepick.engine.report.tables import Table
from wavepick.engine.spectra.options import ReadOptions
from wavepick.tui.cli.console import print_stderr
from wavepick.tui.cli.data_input import list_input_files, read_data
from wavepick.tui.cli.flags import SectionedCommand, add_flags
from wavepick.tui.cli.output import OutputWriter, add_output_options
lazy from wavepick.engine.latent.explore import explore
lazy from wavepick.engine.latent.outlier_map import OUTLIER_KINDS
lazy from wavepick.engine.report.diagnostics.exploration import (
    build_exploration_table,
    format_exploration_notes,
)


@click.command(cls=SectionedCommand)
@click.argument("data", nargs=-1, required=True)
@click.option("--outliers", is_flag=True, help="List only the spectra that are not regular.")
@add_output_options()
@add_flags(ExploreOptions, "option_values")
@add_flags(ReadOptions, "read_options")
def command(
    data: tuple[str, ...],
    outliers: bool,
    output: OutputWriter,
    option_values: dict[str, Any],
    read_options: dict[str, Any],
) -> None:
    """Find outlying spectra by PCA or ROBPCA.

    Lists each spectrum's distance within the components and away from them, what kind of outlier
    that makes it, and its scores. No reference values are needed.

    \b
    For example:
      wavepick explore scans --preprocess snv --robust --outliers
    """
    options = ExploreOptions(**option_values)
    output.check_not_input(*list_input_files(data, read_options))
    exploration = explore(read_data(data, read_options), options)
    table = build_exploration_table(exploration)
    if outliers:
        outlier_index = table.columns.index("outlier")
        table = Table(
            table.columns, [row for row in table.rows if row[outlier_index] != OUTLIER_KINDS[0]]
        )
    output.write_table(table)
    print_stderr(*format_exploration_notes(exploration, options))
