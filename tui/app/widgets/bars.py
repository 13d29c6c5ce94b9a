"""One-line widgets for the title, the status and the footer."""

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from wavepick.tui.app.bindings import (
    filter_documented_bindings,
    get_primary_key,
    is_shown_in_footer,
)
from wavepick.tui.app.text import ACCENT_STYLE, DIM_STYLE, build_line


class TextBar(Widget):
    """Left-aligned and right-aligned text. The left text is truncated if both do not fit."""

    def __init__(self, *, id: str | None = None, fill: str = " ") -> None:
        super().__init__(id=id)
        self._fill_character = fill
        self._texts = (Text(), Text())

    def set_texts(self, left: Text, right: Text | None = None) -> None:
        texts = (left, right or Text())
        if texts != self._texts:
            self._texts = texts
            self.refresh()

    def get_texts(self) -> tuple[Text, Text]:
        return self._texts

    def render_line(self, y: int) -> Strip:
        left, right = self.get_texts()
        available_width = max(1, self.size.width - right.cell_len)
        left = left.copy()
        left.truncate(available_width, overflow="ellipsis")
        line = Text.assemble(
            left, (self._fill_character * (available_width - left.cell_len), DIM_STYLE), right
        )
        strip = Strip(line.render(self.app.console)).apply_style(self.rich_style)
        return strip.adjust_cell_length(self.size.width, self.rich_style)


def format_key_hint(key_name: str, label: str) -> Text:
    return build_line(" ", (key_name, ACCENT_STYLE), f" {label} ")


def format_divider_title(title: str) -> Text:
    """Return `title` formatted as the left text of a TextBar that is filled with a rule."""
    return build_line(("─", DIM_STYLE), (f" {title} ", ACCENT_STYLE))


class KeyHintBar(TextBar):
    """The footer: the app's bindings, and as many of the screen's as fit without truncation."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self.refresh())

    def get_texts(self) -> tuple[Text, Text]:
        left = Text()
        right = Text()
        active_bindings = [
            active
            for active in self.screen.active_bindings.values()
            if is_shown_in_footer(active.binding)
        ]
        for binding in filter_documented_bindings(
            active.binding for active in active_bindings if active.node is self.app
        ):
            right += format_key_hint(get_primary_key(binding), binding.description)
        for binding in filter_documented_bindings(
            active.binding for active in active_bindings if active.node is not self.app
        ):
            hint = format_key_hint(get_primary_key(binding), binding.description)
            if left.cell_len + hint.cell_len + right.cell_len <= self.size.width:
                left += hint
        return left, right
