"""A one-line text field."""

from typing import ClassVar

from textual.binding import Binding
from textual.widgets import Input

from wavepick.tui.app.bindings import BindingList


class TextField(Input):
    """An Input whose editing keys are handled in the order typed."""

    # Without priority, Input's bindings would run after an Enter that was typed later.
    BINDINGS: ClassVar[BindingList] = [
        Binding(binding.key, binding.action, show=False, priority=True)
        for binding in Binding.make_bindings(Input.BINDINGS)
        if binding.action not in ("submit", "copy")
    ]

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        # The Focus event can follow the first character, which must not become selected.
        super().__init__(value, placeholder, compact=True, select_on_focus=False)
        self.cursor_blink = False  # blinking sends output over an idle connection

    def insert_typed_text(self, text: str) -> None:
        self.replace(text, *self.selection)
