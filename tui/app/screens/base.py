"""The base class of the screens: a title bar, a transient notice and the footer."""

from typing import TYPE_CHECKING

from rich.text import Text
from textual import getters, on
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from wavepick.engine.utils.formatting import format_count
from wavepick.tui.app.dialogs.paths import build_file_name
from wavepick.tui.app.text import ACCENT_STYLE, build_line
from wavepick.tui.app.widgets.bars import KeyHintBar, TextBar
from wavepick.tui.app.widgets.text_view import TextView

if TYPE_CHECKING:
    from wavepick.tui.app.app import WavepickApp
    from wavepick.tui.app.state.app_state import AppState, FitViewState

_REFRESH_INTERVAL_SECONDS = 0.2
_MIN_NAME_WIDTH = 14


class BaseScreen(Screen[None], inherit_bindings=False):
    """A screen is created on each visit. State that must persist belongs in `AppState`."""

    if TYPE_CHECKING:
        app = getters.app(WavepickApp)

    def __init__(self) -> None:
        super().__init__()
        self._title_bar = TextBar(id="title")
        self._notice = Static(id="notice")
        self._notice.display = False

    @property
    def state(self) -> AppState:
        assert self.app.state is not None
        return self.app.state

    @property
    def fit_state(self) -> FitViewState:
        assert self.state.fit_state is not None
        return self.state.fit_state

    def build_output_name(self, *parts: object) -> str:
        """Return a file stem for an output of the fit: the source, the references and `parts`."""
        stem = self.state.file_stem
        references = self.fit_state.fit.settings.y
        missing_references = [
            reference
            for reference in references
            if f"-{build_file_name(reference)}-" not in f"-{stem}-"
        ]
        return build_file_name(stem, *missing_references, *parts)

    def compose_content(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield from self.compose_content()
        yield self._notice
        yield KeyHintBar()

    def on_mount(self) -> None:
        self.set_focus(
            self.focused or next((widget for widget in self.query("*") if widget.focusable), None)
        )
        self.refresh_title()
        if self.app.state and self.app.state.job:
            self.set_interval(_REFRESH_INTERVAL_SECONDS, self.poll_job)

    def on_resize(self) -> None:
        self.refresh_title()

    def poll_job(self) -> None:
        """Hook that is called periodically while a fit runs."""
        self.refresh_title()

    def update_view(self) -> None:
        """Hook that redraws the content after a change of state or preferences."""

    def highlight_error(self, error: Exception) -> None:
        """Hook that focuses the cause of `error`, after a failed fit returned to this screen."""

    def get_title_parts(self) -> list[str]:
        """Return the title bar's description of the data, most important part first."""
        return [self.app.state.data.name] if self.app.state else []

    def format_fit_status(self) -> str:
        """Return the title bar's description of the fit, which precedes "saved" or "unsaved"."""
        return "fit"

    def _format_title_status(self) -> Text:
        state = self.app.state
        status = Text()
        if state and state.job and self.TITLE != "Progress":
            fraction = state.job.progress.fraction if state.job.progress else 0
            job_status = "fit ended" if state.job.future.done() else f"fitting {fraction:.0%}"
            status += build_line((f"  {job_status} (P)", ACCENT_STYLE))
        if state and state.fit_state:
            save_status = ("unsaved", "bold yellow") if state.fit_state.is_unsaved else "saved"
            status += build_line(f"  {self.format_fit_status()} ", save_status)
        return status

    def refresh_title(self) -> None:
        status = self._format_title_status()
        prefix = build_line((" wavepick ", "bold reverse"), (f" {self.TITLE}  ", ACCENT_STYLE))
        name, *parts = map(build_line, self.get_title_parts() or [""])
        available_width = self.app.size.width - prefix.cell_len - status.cell_len - 1
        max_details_width = available_width - min(name.cell_len, _MIN_NAME_WIDTH)
        details = Text()
        for part in parts:  # omitted rather than truncated: a cropped number would be misread
            if details.cell_len + part.cell_len + 2 <= max_details_width:
                details += Text("  ") + part
        name.truncate(max(available_width - details.cell_len, _MIN_NAME_WIDTH), overflow="ellipsis")
        self._title_bar.set_texts(prefix + name + details, status + " ")

    def show_notice(self, notice: str) -> None:
        """Show a notice until the next key."""
        if notice:
            self._notice.update(build_line(notice))
        self._notice.display = bool(notice)

    @on(TextView.Copied)
    def _handle_copied(self, event: TextView.Copied) -> None:
        self.show_notice(
            f"Sent {format_count(event.line_count, 'line')} to the clipboard. "
            "If your terminal ignores that, as PuTTY and tmux do, save to a file."
        )
