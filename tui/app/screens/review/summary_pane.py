"""The summary pane, and sending the summary to an editor or a printer."""

import shutil
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from textual.app import SuspendNotSupported
lazy import click

from wavepick.engine.errors import WavepickError
from wavepick.engine.report.document import Report
from wavepick.engine.report.formats.text import render_text
from wavepick.tui.app.base_app import BaseApp
from wavepick.tui.app.text import ACCENT_STYLE, build_line
from wavepick.tui.app.widgets.text_view import TextView

_PRINT_TIMEOUT_SECONDS = 60


class SummaryPane(TextView):
    def show_report(self, report: Report, width: int, use_colour: bool) -> None:
        texts = render_text(report, max(40, width)).splitlines()
        lines = []
        for index, (text, next_text) in enumerate(pairwise([*texts, ""])):
            is_title = index == 0 or (text and next_text == "-" * len(text))
            lines.append(build_line((text, ACCENT_STYLE if use_colour and is_title else "")))
        self.show_text(lines)


def edit_text(app: BaseApp, text: str) -> str | None:
    """Open `text` in the user's editor. Return the edited text, or None if it was not saved."""
    try:
        with app.suspend():
            try:  # app.suspend does not resume the app after an exception
                return click.edit(text, extension=".txt")
            except (click.ClickException, OSError, UnicodeError) as error:
                reason = str(error)
    except SuspendNotSupported:
        reason = "This terminal cannot run an editor"
    raise WavepickError(
        f"{reason}.", hint="Set EDITOR to your editor's command, or save the summary with W."
    )


def print_text(text: str) -> None:
    """Send `text` to the default printer with the system's print command."""
    commands = [["notepad", "/p"]] if sys.platform == "win32" else [["lp"], ["lpr"]]
    hint = "Save the summary with W, and print that file."
    command = next((candidate for candidate in commands if shutil.which(candidate[0])), None)
    if command is None:
        raise WavepickError(f"This computer has no {commands[0][0]} command.", hint=hint)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        path = Path(directory) / "summary.txt"
        path.write_text(text, encoding="utf-8")
        try:
            process = subprocess.run(
                [*command, str(path)],
                input=b"",
                capture_output=True,
                timeout=_PRINT_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise WavepickError(f"{command[0]} did not finish.", hint=hint) from error
    if process.returncode:
        reason = process.stderr.decode(errors="replace").strip().rstrip(".")
        raise WavepickError(f"Printing failed: {reason}.", hint=hint)
