"""`wavepick estimate`."""

from typing import Any

import click

from wavepick.engine.report.tables import Table, format_json
from wavepick.engine.utils.formatting import format_duration
from wavepick.tui.cli.data_input import list_input_files
from wavepick.tui.cli.fit_inputs import add_fit_flags, load_fit_inputs
from wavepick.tui.cli.flags import SectionedCommand
from wavepick.tui.cli.output import OutputWriter, add_output_options
from wavepick.tui.cli.progress_bar import show_progress_bar
lazy from wavepick.engine.workflows.cost_estimate import estimate_cost


@click.command(cls=SectionedCommand)
@click.argument("data", nargs=-1, required=True)
@add_output_options()
@add_fit_flags
def command(
    data: tuple[str, ...],
    output: OutputWriter,
    config: str | None,
    setting_values: dict[str, Any],
    read_options: dict[str, Any],
) -> None:
    """Count a fit's models and estimate its time.

    It takes the same DATA and settings as fit. The time comes from a sample of the search on this
    computer, and includes the nested validation.
    """
    output.check_not_input(*list_input_files(data, read_options), *filter(None, [config]))
    inputs = load_fit_inputs(data, config, setting_values, read_options)
    with show_progress_bar():
        estimate = estimate_cost(inputs.data, inputs.settings)
    table = Table(["fits", "seconds"], [[estimate.fit_count, estimate.seconds]])
    if output.format == "json":
        output.write_content(format_json(table.to_records()[0]))
    elif output.format == "csv":
        output.write_table(table)
    else:
        subject = (
            f"{estimate.fit_count:,} fits"
            if estimate.fit_count
            else "No wavelength search; the fit ends"
        )
        output.write_content(f"{subject} in about {format_duration(estimate.seconds)}.\n")
