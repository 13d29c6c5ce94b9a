"""A dialog that selects a file or a directory to read."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import getters, on
from textual.app import ComposeResult
from textual.widgets import Input
from textual_fspicker import FileOpen, Icons
from textual_fspicker.parts import CurrentDirectory, DirectoryNavigation
from textual_fspicker.parts.directory_navigation import DirectoryEntry
from textual_fspicker.safe_tests import is_dir

from wavepick.tui.app.base_app import BaseApp
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.paths import parse_path
from wavepick.tui.app.text import build_line
from wavepick.tui.app.widgets.bars import KeyHintBar
from wavepick.tui.app.widgets.text_field import TextField

# The library's own icons are emoji, which many terminal fonts lack.
Icons.set_picker(lambda path: build_line("+" if is_dir(Path(path)) else ""))


class FilePicker(FileOpen):
    """Opens with the path field focused. The arrow keys move the list's cursor."""

    BINDING_GROUP_TITLE = "In the file picker"
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "enter",
            "open_path",
            "Open",
            "Open the typed path or the marked line.",
            show_in_footer=True,
        ),
        bind_key("down", "move_cursor(1)", "Move", "Move down the folder.", show_in_footer=True),
        bind_key("up", "move_cursor(-1)", "Move up", "Move up the folder."),
        bind_key("pagedown", "move_cursor(10)", "Page down", "Move down ten lines."),
        bind_key("pageup", "move_cursor(-10)", "Page up", "Move up ten lines."),
        bind_key(
            "ctrl+f",
            "select_directory",
            "Whole folder",
            "Take every file in this folder.",
            show_in_footer=True,
        ),
        bind_key(
            "escape,ctrl+c", "cancel_dialog", "Cancel", "Close the picker.", show_in_footer=True
        ),
    ]
    if TYPE_CHECKING:
        app = getters.app(BaseApp)

    def __init__(
        self, title: str, *, start_path: Path | None = None, allow_directories: bool = False
    ) -> None:
        """`start_path` defaults to the directory of the last selected file."""
        start_path = start_path or self.app.last_directory
        super().__init__(next(filter(is_dir, (start_path, *start_path.parents)), Path.cwd()), title)
        self._allow_directories = allow_directories
        self._field = TextField(placeholder="Type a path or part of a name, or use the arrow keys")

    def _input_bar(self) -> ComposeResult:
        yield self._field

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield KeyHintBar()

    @property
    def _directory_list(self) -> DirectoryNavigation:
        return self.query_one(DirectoryNavigation)

    def on_mount(self) -> None:
        self.query_one(CurrentDirectory)._render_markup = False  # a directory may be named [nm]
        self._directory_list.can_focus = False
        self.set_focus(self._field)
        self.app.input_ready_event.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "select_directory" or self._allow_directories

    @on(Input.Changed)
    def _handle_input_changed(self, event: Input.Changed) -> None:
        event.prevent_default()  # the library would clear the message
        is_valid = self._resolve_selected_path() or not self._field.value
        self._set_error("" if is_valid else "There is no such file")

    def _resolve_selected_path(self) -> Path | None:
        """Highlight the best match for the typed text. Return the typed or highlighted path."""
        paths = [
            entry.location
            for entry in self._directory_list.options
            if isinstance(entry, DirectoryEntry)
        ]
        if typed_text := self._field.value.strip():
            query = typed_text.casefold()
            names = (path.name.casefold() for path in paths)
            matches = [
                (not name.startswith(query), index)
                for index, name in enumerate(names)
                if query in name
            ]
            self._directory_list.highlighted = min(matches)[1] if matches else None
            path = self._directory_list.location / parse_path(typed_text)
            with suppress(OSError):
                if path.exists():
                    return path
        highlighted_index = self._directory_list.highlighted
        return None if highlighted_index is None else paths[highlighted_index]

    def _close_with_path(self, path: Path | None) -> None:
        self.app.input_ready_event.clear()
        if path:
            self.app.last_directory = path.resolve().parent
        self.dismiss(path and path.resolve())

    def action_move_cursor(self, offset: int) -> None:
        highlighted_index = self._directory_list.highlighted or 0
        self._field.value = ""
        self._directory_list.highlighted = max(0, highlighted_index + offset)

    def action_open_path(self) -> None:
        path = self._resolve_selected_path()
        if path and is_dir(path):
            self._field.value = ""
            self._directory_list.location = path.resolve()
        elif path:
            self._close_with_path(path)

    def action_select_directory(self) -> None:
        path = self._resolve_selected_path() if self._field.value.strip() else None
        self._close_with_path(path if path and is_dir(path) else self._directory_list.location)

    def action_cancel_dialog(self) -> None:
        self._close_with_path(None)
