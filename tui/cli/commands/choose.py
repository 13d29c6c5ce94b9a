"""`wavepick choose`."""

import click

from wavepick.engine.report.model_table import format_model_title
from wavepick.engine.store import load, save
from wavepick.tui.cli.console import print_stderr
from wavepick.tui.cli.flags import SectionedCommand


@click.command(cls=SectionedCommand)
@click.argument("fit_file", metavar="FIT")
@click.option("--model", "rank", type=int, required=True, metavar="RANK", help="The model's rank.")
def command(fit_file: str, rank: int) -> None:
    """Make a model the fit's default.

    summary, predict and export then use it when they get no --model. The choice is saved in FIT.
    """
    fit = load(fit_file).choose(rank)
    save(fit, fit_file, replace=True)
    model_hash = fit.model().compute_short_hash()
    print_stderr(f"{fit_file} now uses {format_model_title(fit, rank)}, model {model_hash}.")
