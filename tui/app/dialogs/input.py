"""A dialog for one line of text."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.widgets import Input, Static

from wavepick.engine.errors import WavepickError
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.base import Dialog
from wavepick.tui.app.labels import format_with_labels
from wavepick.tui.app.text import DIM_STYLE, ERROR_STYLE, build_line
from wavepick.tui.app.widgets.text_field import TextField


class InputDialog(Dialog[str]):
    """The result is the text. `validator` gets each change, and raises WavepickError to reject."""

    BINDINGS: ClassVar[BindingList] = [
        bind_key("enter", "submit_text", "OK", "Accept the text.", show_in_footer=True)
    ]

    def __init__(
        self,
        title: str,
        value: str = "",
        hint: str = "",
        validator: Callable[[str], object] = lambda text: None,
    ) -> None:
        super().__init__(title)
        self._field = TextField(value)
        self._hint = hint
        self._validator = validator
        self._hint_label = Static(classes="hint")

    def compose_content(self) -> ComposeResult:
        yield self._field
        yield self._hint_label

    def on_mount(self) -> None:
        self._field.select_all()
        self._validate_input()

    @on(Input.Changed)
    def _handle_input_changed(self) -> None:
        if self.is_active:
            self._validate_input()

    def _validate_input(self) -> bool:
        try:
            self._validator(self._field.value.strip())
        except WavepickError as error:
            self._hint_label.update(build_line((format_with_labels(error.message), ERROR_STYLE)))
            return False
        self._hint_label.update(
            Text("\n").join(build_line((line, DIM_STYLE)) for line in self._hint.split("\n"))
        )
        return True

    def action_submit_text(self) -> None:
        if self._validate_input():
            self.close_with_result(self._field.value.strip())
