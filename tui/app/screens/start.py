"""The Start screen: unsaved and unfinished fits, recent files, samples and the file picker."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from wavepick.engine.spectra.sources import SAMPLE_DATASETS
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.state.autosave import find_orphans, get_start_time
from wavepick.tui.app.state.preferences import UnfinishedFit
from wavepick.tui.app.text import DIM_STYLE, build_line, pad_or_truncate
from wavepick.tui.app.widgets.virtual_list import VirtualList
lazy from wavepick.tui.app.dialogs.file_picker import FilePicker

_WELCOME_MESSAGE = (
    "Calibration models from spectra, by an exact search for the few best wavelengths. "
    "Open your own spectra or a saved fit, or try a sample."
)
_MAX_NAME_WIDTH = 34


class _Entry(NamedTuple):
    source: str
    """The path or sample to open. It is empty for the file picker."""
    category: str
    name: str
    detail: str
    unfinished_fit: UnfinishedFit | None = None


class StartScreen(BaseScreen):
    TITLE = "Start"
    BINDINGS: ClassVar[BindingList] = [
        bind_key("enter", "open_entry", "Open", "Open the marked line.", show_in_footer=True),
        bind_key(
            "o",
            "browse_files",
            "Other file",
            "Pick a file, a folder or a saved fit.",
            show_in_footer=True,
        ),
        bind_key(
            "escape",
            "app.open_screen('data')",
            "Back",
            "Go back to the open data.",
            show_in_footer=True,
        ),
    ]

    def compose_content(self) -> ComposeResult:
        self.app.preferences.reload_entries()
        self._entries = list(self._iter_entries())
        self._entry_list = VirtualList()
        yield Static(_WELCOME_MESSAGE, id="welcome")
        yield self._entry_list

    def _iter_entries(self) -> Iterator[_Entry]:
        yield _Entry("", "Open", "a file or a folder…", "Spectra, or a saved fit")
        for path in find_orphans():
            detail = f"A finished fit, begun {get_start_time(path)}"
            yield _Entry(str(path), "Unsaved", path.stem, detail)
        if not (self.app.state and self.app.state.job):
            for source, fit in self.app.preferences.unfinished_fits.items():
                detail = f"An unfinished fit of {fit.form_values.get('y', '')}"
                yield _Entry(source, "Resume", Path(source).name, detail, fit)
        for source in self.app.preferences.recent_files:
            yield _Entry(source, "Recent", Path(source).name, str(Path(source).parent))
        for name, description in SAMPLE_DATASETS.items():
            yield _Entry(f"sample:{name}", "Sample", name, description)

    def on_mount(self) -> None:
        self._entry_list.set_rows(len(self._entries), self._format_row)

    def _format_row(self, index: int) -> Text:
        entry = self._entries[index]
        name_width = min(_MAX_NAME_WIDTH, max(len(other.name) for other in self._entries))
        detail_width = self._entry_list.scrollable_content_region.width - name_width - 12
        return build_line(
            (f" {entry.category:<8}", "cyan"),
            pad_or_truncate(entry.name, name_width),
            (f"  {pad_or_truncate(entry.detail, detail_width)}", DIM_STYLE),
        )

    def action_open_entry(self) -> None:
        entry = self._entries[self._entry_list.cursor]
        if entry.source:
            self.app.open_source(entry.source, entry.unfinished_fit)
        else:
            self.action_browse_files()

    @run_as_worker
    async def action_browse_files(self) -> None:
        path = await self.app.show_dialog(
            FilePicker("Open spectra or a fit", allow_directories=True)
        )
        self.app.open_source(str(path))
