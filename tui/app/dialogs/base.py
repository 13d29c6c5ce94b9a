"""The base class of the dialogs."""

from typing import TYPE_CHECKING, ClassVar

from textual import getters
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen

from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.text import build_line
from wavepick.tui.app.widgets.bars import KeyHintBar

if TYPE_CHECKING:
    from wavepick.tui.app.base_app import BaseApp


CANCEL_KEYS = ("escape", "ctrl+c")


class Dialog[Result](ModalScreen[Result | None]):
    """A modal dialog with a title. Its result is None if it is cancelled."""

    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            ",".join(CANCEL_KEYS),
            "cancel_dialog",
            "Cancel",
            "Close the dialog.",
            show_in_footer=True,
        )
    ]
    if TYPE_CHECKING:
        app = getters.app(BaseApp)

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title

    def compose_content(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog-frame") as frame:
            frame.border_title = build_line(self._title)
            yield from self.compose_content()
        yield KeyHintBar()

    def on_mount(self) -> None:
        self.set_focus(next((widget for widget in self.query("*") if widget.focusable), None))
        self.app.input_ready_event.set()

    def close_with_result(self, result: Result | None) -> None:
        if self.is_active:
            self.app.input_ready_event.clear()
            self.dismiss(result)

    def action_cancel_dialog(self) -> None:
        self.close_with_result(None)
