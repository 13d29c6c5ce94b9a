"""A view of report lines, with keyboard selection and copying."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.message import Message

from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.widgets.virtual_list import VirtualList

_SCROLL_STEP_COLUMNS = 12


class TextView(VirtualList):
    BINDING_GROUP_TITLE = "In a report"
    BINDINGS: ClassVar[BindingList] = [
        bind_key("v", "toggle_selection", "Select", "Start or drop a selection of lines."),
        bind_key("y", "copy_lines", "Copy", "Copy the selected lines, or all of them."),
        bind_key("right", "scroll_horizontally(1)", "Scroll right", "Scroll right."),
        bind_key("left", "scroll_horizontally(-1)", "Scroll left", "Scroll left."),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._text_lines: Sequence[Text] = ()
        self._selection_anchor: int | None = None

    def show_text(self, lines: Sequence[Text], header: Text | None = None) -> None:
        self._text_lines = lines
        self._selection_anchor = None
        self.set_rows(len(lines), self._format_row, header and Text(" ") + header)

    def _format_row(self, index: int) -> Text:
        return Text(" ", end="") + self._text_lines[index]

    @property
    def _selected_range(self) -> range:
        start = self.cursor if self._selection_anchor is None else self._selection_anchor
        return range(min(start, self.cursor), max(start, self.cursor) + 1)

    def is_highlighted(self, index: int) -> bool:
        return self.has_focus and index in self._selected_range

    def action_toggle_selection(self) -> None:
        self._selection_anchor = self.cursor if self._selection_anchor is None else None
        self.refresh()

    def action_copy_lines(self) -> None:
        has_selection = self._selection_anchor is not None
        indices = self._selected_range if has_selection else range(self.row_count)
        lines = [self._text_lines[index].plain for index in indices]
        if not has_selection and self._header is not None:
            lines.insert(0, self._header.plain[1:])
        self._selection_anchor = None
        self.refresh()
        self.app.copy_to_clipboard("".join(line + "\n" for line in lines))
        self.post_message(self.Copied(len(lines)))

    class Copied(Message):
        """Posted after `line_count` lines were sent to the clipboard."""

        def __init__(self, line_count: int) -> None:
            super().__init__()
            self.line_count = line_count

    def action_scroll_horizontally(self, direction: int) -> None:
        content_width = max((text.cell_len for text in self._text_lines), default=0) + 2
        max_offset = content_width - self.scrollable_content_region.width
        offset = self.column_offset + direction * _SCROLL_STEP_COLUMNS
        self.column_offset = max(0, min(offset, max_offset))
        self.refresh()
