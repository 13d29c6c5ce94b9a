"""A question that is answered with one key."""

from collections.abc import Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.base import Dialog
from wavepick.tui.app.text import ERROR_STYLE, join_paragraphs
from wavepick.tui.app.widgets.bars import format_key_hint


class ConfirmDialog(Dialog[str]):
    """The result is the pressed key of `choices`. Without choices, it only shows `message`."""

    BINDINGS: ClassVar[BindingList] = [
        bind_key("enter", "close_message", "Close", "Close a message.", show_in_footer=True)
    ]

    def __init__(
        self, title: str, message: str, choices: Mapping[str, str] | None = None, style: str = ""
    ) -> None:
        super().__init__(title)
        self._message = message
        self._choices = choices or {}
        self.set_class(style == ERROR_STYLE, "error")

    def compose_content(self) -> ComposeResult:
        yield Static(join_paragraphs([self._message]), classes="message")
        if self._choices:
            hints = (
                format_key_hint(*choice) for choice in [*self._choices.items(), ("Esc", "Cancel")]
            )
            yield Static(Text(" ").join(hints)[1:], classes="choices")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "close_message" or not self._choices

    def handle_choice_key(self, character: str) -> bool:
        """Close if `character` is a choice. Return whether it is consumed, as any text is."""
        if character.lower() in self._choices:
            self.close_with_result(character.lower())
        return bool(character)

    def action_close_message(self) -> None:
        self.close_with_result(None)
