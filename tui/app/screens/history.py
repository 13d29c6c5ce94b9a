"""The History screen: the report of the transfer or update that produced the fit."""

from typing import ClassVar

from textual.app import ComposeResult

from wavepick.engine.report.document import Paragraph, TableBlock
from wavepick.engine.report.formats.text import render_text_blocks
from wavepick.engine.report.history import iter_transfer_blocks, iter_update_blocks
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.labels import format_with_labels
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.text import ACCENT_STYLE, build_line
from wavepick.tui.app.widgets.text_view import TextView

_MAX_TEXT_WIDTH = 100


class HistoryScreen(BaseScreen):
    TITLE = "History"
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "enter,escape,H",
            "app.open_screen('review')",
            "Review",
            "Review this fit.",
            show_in_footer=True,
        ),
        bind_key("w", "save_fit", "Save", "Save the fit.", show_in_footer=True),
    ]

    def compose_content(self) -> ComposeResult:
        self._text_view = TextView()
        yield self._text_view

    def on_mount(self) -> None:
        self.on_resize()

    def on_resize(self) -> None:
        fit = self.fit_state.fit
        blocks = [
            Paragraph(format_with_labels(block.text)) if isinstance(block, Paragraph) else block
            for block in [*iter_transfer_blocks(fit), *iter_update_blocks(fit)]
        ]
        keys = [block.key if isinstance(block, TableBlock) else "" for block in blocks]
        # The error table comes first, so that it is visible without scrolling.
        first_index = keys.index("errors") if "errors" in keys else 0
        width = max(40, min(_MAX_TEXT_WIDTH, self.app.size.width - 2))
        lines = render_text_blocks(
            [*blocks[first_index:], *blocks[:first_index]], width
        ).splitlines()
        title = "Before and after the transfer" if fit.transfer else "The old model beside the new"
        self._text_view.show_text(
            [build_line((title, ACCENT_STYLE)), build_line(), *map(build_line, lines)]
        )

    def get_title_parts(self) -> list[str]:
        return [self.fit_state.fit.data.name]

    @run_as_worker
    async def action_save_fit(self) -> None:
        await self.app.save_fit()
