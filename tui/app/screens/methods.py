"""The Methods screen: the best model of each method and preprocessing pipeline."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.widgets import Static

from wavepick.engine.errors import DataError
from wavepick.engine.report.charts.comparison import build_comparison_chart
from wavepick.engine.report.comparison import (
    contenders,
    iter_comparison_blocks,
    iter_comparison_tables,
)
from wavepick.engine.report.document import Paragraph, TableBlock
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.labels import format_with_labels
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.text import DIM_STYLE, build_line
from wavepick.tui.app.widgets.bars import TextBar, format_divider_title, format_key_hint
from wavepick.tui.app.widgets.chart_view import ChartView
from wavepick.tui.app.widgets.table_list import TableList
from wavepick.tui.app.widgets.text_view import TextView
from wavepick.tui.app.widgets.virtual_list import VirtualList

_COLUMNS = ("rank", "kind", "name", "preprocess", "rmsecv", "expected_rmse", "test_rmse")
_MIN_TALL_LAYOUT_HEIGHT = 36


class MethodsScreen(BaseScreen):
    """Shows the list, the comparison chart or its table. A tall terminal always shows the list."""

    TITLE = "Methods"
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "enter",
            "review_model",
            "Review it",
            "Go to the marked model in Review.",
            show_in_footer=True,
        ),
        bind_key(
            "c",
            "toggle_view('chart')",
            "Chart",
            "Show the chart, or the list again.",
            show_in_footer=True,
        ),
        bind_key(
            "t,tab",
            "toggle_view('table')",
            "Table",
            "Show the table, or the list again.",
            show_in_footer=True,
        ),
        bind_key(
            "escape,M",
            "app.open_screen('review')",
            "Back",
            "Go back to Review.",
            show_in_footer=True,
        ),
    ]

    def compose_content(self) -> ComposeResult:
        self._blocks = list(iter_comparison_blocks(self.fit_state.fit))
        self._comparison_rows = contenders(self.fit_state.fit)
        self._model_list = TableList(id="comparison-list")
        self._chart_view = ChartView()
        self._table_view = TextView()
        self._divider = TextBar(fill="─")
        self._recommendation_label = Static(id="recommendation")
        self._view_mode = "list"
        yield from (
            self._model_list,
            self._divider,
            self._chart_view,
            self._table_view,
            self._recommendation_label,
        )

    def on_mount(self) -> None:
        fit = self.fit_state.fit
        lines = []
        for title, table in iter_comparison_tables(fit):
            header, *row_texts = table.to_text().splitlines()
            lines += [
                build_line(),
                build_line(title),
                build_line((header, "bold")),
                *map(build_line, row_texts),
            ]
        self._table_view.show_text(lines[1:])
        table_block = next(block for block in self._blocks if isinstance(block, TableBlock))
        keys = ("y", *_COLUMNS) if len(fit.settings.y) > 1 else _COLUMNS
        self._model_list.show_table(table_block, keys, recommended_rank=fit.recommendation.rank)
        if self.fit_state.rank in self._model_list.ranks:
            self._model_list.move_cursor_to(self._model_list.ranks.index(self.fit_state.rank))
        self._update_layout()

    def on_resize(self) -> None:
        self._update_layout()

    def get_title_parts(self) -> list[str]:
        fit = self.fit_state.fit
        score_note = ["errors of the 0/1 class scores"] if fit.models[0].classes else []
        return [fit.data.name, ", ".join(fit.settings.y), *score_note]

    @on(VirtualList.Moved, "#comparison-list")
    def update_view(self) -> None:
        fit = self.fit_state.fit
        selected_row = self._comparison_rows[self._model_list.cursor]
        try:
            self._chart_view.show_chart(
                build_comparison_chart(fit, selected_row.y),
                ascii_only=self.app.preferences.use_ascii_charts,
            )
        except DataError as error:
            self._chart_view.show_chart(None, format_with_labels(error.message))
        if selected_row.rank == fit.recommendation.rank:  # its error need not be the lowest
            self._recommendation_label.update(
                build_line(("* ", "green"), fit.recommendation.reason), layout=False
            )
        else:
            explanation = " ".join(
                block.text for block in self._blocks if isinstance(block, Paragraph)
            )
            self._recommendation_label.update(build_line((explanation, DIM_STYLE)), layout=False)

    def _update_layout(self) -> None:
        view_mode = self._view_mode
        is_tall = self.app.size.height >= _MIN_TALL_LAYOUT_HEIGHT
        self._table_view.display = view_mode == "table"
        self._chart_view.display = view_mode == "chart" or (view_mode == "list" and is_tall)
        self._divider.display = view_mode != "list" or is_tall
        self.set_class(is_tall, "tall")
        self.set_class(view_mode != "list" and not is_tall, "collapsed")
        hint = format_key_hint("← →", "Scroll") if view_mode == "table" else None
        self._divider.set_texts(format_divider_title("By kind and preprocessing"), hint)
        self.set_focus(self._table_view if view_mode == "table" else self._model_list)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "review_model" or self._view_mode != "table"

    def action_toggle_view(self, view_mode: str) -> None:
        self._view_mode = "list" if view_mode == self._view_mode else view_mode
        self._update_layout()

    def action_review_model(self) -> None:
        self.fit_state.rank = self._model_list.rank
        self.app.action_open_screen("review")
