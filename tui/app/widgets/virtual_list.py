"""A list that renders only its visible rows, in time independent of its length."""

from collections.abc import Callable
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from wavepick.tui.app.bindings import BindingList, bind_key

_FOCUSED_STYLE = Style(reverse=True, color="default", dim=False)
_UNFOCUSED_STYLE = Style(bold=True, underline=True)


class VirtualList(ScrollView, can_focus=True, inherit_bindings=False):
    """Rows under a fixed header, with a cursor."""

    BINDING_GROUP_TITLE = "In a list"
    BINDINGS: ClassVar[BindingList] = [
        bind_key("up,k", "move_cursor(-1)", "Up", "Move up a line."),
        bind_key("down,j", "move_cursor(1)", "Down", "Move down a line."),
        bind_key("pageup", "move_by_page(-1)", "Page up", "Move up a page."),
        bind_key("pagedown", "move_by_page(1)", "Page down", "Move down a page."),
        bind_key("home", "move_to_first_row", "First", "Go to the first line."),
        bind_key("end", "move_to_last_row", "Last", "Go to the last line."),
    ]

    class Moved(Message):
        """Posted when the cursor is set."""

        def __init__(self, source_list: VirtualList) -> None:
            super().__init__()
            self.source_list = source_list

        @property
        def control(self) -> VirtualList:
            return self.source_list

        def can_replace(self, message: Message) -> bool:
            return (
                isinstance(message, VirtualList.Moved) and message.source_list is self.source_list
            )

    def __init__(self, *, id: str | None = None, placeholder: str = "") -> None:
        super().__init__(id=id)
        self.row_count = 0
        self.cursor = 0
        self._row_formatter: Callable[[int], Text] = lambda index: Text()
        self._header: Text | None = None
        self._placeholder = placeholder
        self.column_offset = 0

    def set_rows(
        self,
        row_count: int,
        row_formatter: Callable[[int], Text],
        header: Text | None = None,
        cursor: int | None = None,
    ) -> None:
        """Show `row_count` rows. `row_formatter` returns the text for a row index."""
        self.row_count = row_count
        self._row_formatter = row_formatter
        self._header = header
        self.virtual_size = Size(0, row_count + self.header_height)
        self.move_cursor_to(self.cursor if cursor is None else cursor)

    @property
    def header_height(self) -> int:
        return int(self._header is not None)

    @property
    def page_height(self) -> int:
        return max(1, self.size.height - self.header_height)

    def move_cursor_to(self, index: int) -> None:
        self.cursor = max(0, min(index, self.row_count - 1))
        self._scroll_to_cursor()
        self.refresh()
        self.post_message(self.Moved(self))

    def _scroll_to_cursor(self) -> None:
        if self.size.height:
            margin = min(1, (self.page_height - 1) // 2)
            min_top = self.cursor + margin + 1 - self.page_height
            top = min(max(self.scroll_offset.y, min_top), self.cursor - margin)
            self.scroll_to(y=top, animate=False, immediate=True, force=True)

    def is_highlighted(self, index: int) -> bool:
        return index == self.cursor

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        index = y - self.header_height + self.scroll_offset.y
        is_highlighted = False
        if self._header is not None and y == 0:
            text = self._header
        elif index < self.row_count:
            text = self._row_formatter(index)
            is_highlighted = self.is_highlighted(index)
        else:
            text = Text(f" {self._placeholder}" if index == 0 else "")
        base_style = self.rich_style
        strip = Strip(text.render(self.app.console)).apply_style(base_style)
        end_column = self.column_offset + width
        if cell_len(strip.text.rstrip()) > end_column:  # a cropped number would be misread
            strip = Strip.join([strip.crop(0, end_column - 1), Strip([Segment("…", base_style)])])
        strip = strip.crop_extend(self.column_offset, end_column, base_style)
        if not is_highlighted:
            return strip
        is_active = self.has_focus or not self.can_focus
        style = _FOCUSED_STYLE if is_active else _UNFOCUSED_STYLE
        return Strip(
            [segment._replace(style=(segment.style or base_style) + style) for segment in strip],
            strip.cell_length,
        )

    def on_resize(self) -> None:
        self._scroll_to_cursor()

    def on_click(self, event: events.Click) -> None:
        if event.y >= self.header_height:
            self.move_cursor_to(event.y - self.header_height + self.scroll_offset.y)

    def action_move_cursor(self, offset: int) -> None:
        self.move_cursor_to(self.cursor + offset)

    def action_move_by_page(self, page_count: int) -> None:
        self.move_cursor_to(self.cursor + page_count * self.page_height)

    def action_move_to_first_row(self) -> None:
        self.move_cursor_to(0)

    def action_move_to_last_row(self) -> None:
        self.move_cursor_to(self.row_count)
