"""A dialog that selects one option from a filtered list."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.widgets import Input

from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.base import Dialog
from wavepick.tui.app.text import DIM_STYLE, build_line, pad_or_truncate
from wavepick.tui.app.widgets.text_field import TextField
from wavepick.tui.app.widgets.virtual_list import VirtualList


class SelectOption[Value](NamedTuple):
    value: Value
    label: str
    detail: str = ""


class _MatchList(VirtualList, can_focus=False):
    pass


class SelectDialog[Value](Dialog[SelectOption[Value]]):
    """Typing filters the list to the options that contain every term."""

    BINDINGS: ClassVar[BindingList] = [
        bind_key("enter", "select_option", "Choose", "Take the marked line.", show_in_footer=True),
        bind_key("up", "move_cursor(-1)", "Up", "Move up the list."),
        bind_key("down", "move_cursor(1)", "Down", "Move down the list."),
        bind_key("pageup", "move_cursor(-10)", "Page up", "Move up ten lines."),
        bind_key("pagedown", "move_cursor(10)", "Page down", "Move down ten lines."),
    ]

    def __init__(
        self, title: str, options: Sequence[SelectOption[Value]], current: Value | None = None
    ) -> None:
        super().__init__(title)
        self._options = self._matches = options
        self._initial_index = next(
            (index for index, option in enumerate(options) if option.value == current), 0
        )
        self._label_width = min(
            30, max((build_line(option.label).cell_len for option in options), default=0)
        )
        self._field = TextField(placeholder="Type to search")
        self._match_list = _MatchList(placeholder="No match.")
        self._last_query = ""

    def compose_content(self) -> ComposeResult:
        self._match_list.styles.height = max(1, min(len(self._options), 14))
        yield self._field
        yield self._match_list

    def on_mount(self) -> None:
        self._match_list.set_rows(len(self._options), self._format_row, cursor=self._initial_index)

    def _format_row(self, index: int) -> Text:
        option = self._matches[index]
        available_width = self._match_list.scrollable_content_region.width - self._label_width - 3
        label = pad_or_truncate(option.label, self._label_width)
        return build_line(
            f" {label}  ", (pad_or_truncate(option.detail, available_width), DIM_STYLE)
        )

    @on(Input.Changed)
    def _filter_options(self) -> None:
        query = self._field.value.casefold().strip()
        if query == self._last_query:
            return
        self._last_query = query
        terms = query.split()

        def contains_all_terms(text: str) -> bool:
            return all(term in text.casefold() for term in terms)

        def get_sort_key(option: SelectOption[Value]) -> tuple[bool, ...]:
            label = option.label.casefold()
            return label != query, not label.startswith(query), not contains_all_terms(label)

        matches = (
            option
            for option in self._options
            if contains_all_terms(f"{option.label} {option.detail}")
        )
        self._matches = sorted(matches, key=get_sort_key)
        self._match_list.set_rows(len(self._matches), self._format_row, cursor=0)

    def action_move_cursor(self, offset: int) -> None:
        self._filter_options()
        self._match_list.action_move_cursor(offset)

    def action_select_option(self) -> None:
        self._filter_options()
        if self._matches:
            self.close_with_result(self._matches[self._match_list.cursor])
