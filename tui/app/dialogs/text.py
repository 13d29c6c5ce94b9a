"""A dialog for scrollable text, such as the key help and notes."""

from collections.abc import Mapping
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.base import Dialog
from wavepick.tui.app.text import ACCENT_STYLE, build_line


class TextDialog(Dialog[None]):
    BINDINGS: ClassVar[BindingList] = [
        bind_key("down,j", "scroll_text(1)", "Scroll", "Scroll down.", show_in_footer=True),
        bind_key("up,k", "scroll_text(-1)", "Scroll up", "Scroll up."),
        bind_key("space", "scroll_text(15)", "Page", "Scroll down a page.", show_in_footer=True),
        bind_key(
            "escape,enter,q,question_mark",
            "cancel_dialog",
            "Close",
            "Close the text.",
            show_in_footer=True,
        ),
    ]

    def __init__(self, title: str, text: Text | Table) -> None:
        super().__init__(title)
        self._scroll_container = VerticalScroll(Static(text))

    def compose_content(self) -> ComposeResult:
        yield self._scroll_container

    def action_scroll_text(self, line_count: int) -> None:
        self._scroll_container.scroll_relative(y=line_count, animate=False, immediate=True)


def build_binding_table(groups: Mapping[str, list[Binding]]) -> Table:
    """Return a table of the keys and tooltips in `groups`, under each group's title."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True, style=ACCENT_STYLE, justify="right")
    for title, bindings in groups.items():
        if table.row_count:
            table.add_row()
        table.add_row("", build_line((title, "bold underline")))
        for binding in bindings:
            table.add_row(build_line(str(binding.key_display)), build_line(binding.tooltip))
    return table
