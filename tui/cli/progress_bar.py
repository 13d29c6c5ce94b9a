"""A progress bar on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich import progress
lazy from rich.console import Console
lazy from rich.table import Column

from wavepick.engine.progress import Progress, ProgressEvent, ProgressListener
from wavepick.engine.utils.escaping import escape_unprintable
from wavepick.engine.utils.formatting import format_duration


@contextmanager
def show_progress_bar() -> Iterator[ProgressListener | None]:
    """Yield a listener that draws the bar, or None if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    bar = progress.Progress(
        progress.SpinnerColumn("line"),
        progress.TextColumn(
            "{task.description}", markup=False, table_column=Column(width=38, no_wrap=True)
        ),
        progress.BarColumn(bar_width=15),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[remaining]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )
    task = bar.add_task("Starting", total=1, remaining="")

    def update_bar(event: ProgressEvent) -> None:
        if isinstance(event, Progress):
            remaining_text = (
                ""
                if event.remaining_seconds is None
                else f"{format_duration(event.remaining_seconds)} left"
            )
            bar.update(
                task,
                description=escape_unprintable(event.stage),
                completed=event.fraction,
                remaining=remaining_text,
            )

    with bar:
        yield update_bar
