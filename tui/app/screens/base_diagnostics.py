"""The layout of Explore and Diagnostics: a topic list, and one result as a chart or table."""

from collections.abc import Callable, Container, Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from wavepick.engine.report.diagnostics.result import DiagnosticResult
from wavepick.engine.report.document import TableBlock
from wavepick.engine.report.tables import align_columns
from wavepick.engine.utils import files
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.paths import build_file_name, is_json, prompt_table_path
from wavepick.tui.app.labels import format_with_labels
from wavepick.tui.app.screens.chart_screen import CURSOR_BINDINGS, SAMPLE_BINDINGS, ChartScreen
from wavepick.tui.app.screens.registry import ScreenName
from wavepick.tui.app.text import DIM_STYLE, build_line
from wavepick.tui.app.widgets.bars import TextBar, format_divider_title, format_key_hint
from wavepick.tui.app.widgets.chart_view import ChartView
from wavepick.tui.app.widgets.text_view import TextView
from wavepick.tui.app.widgets.virtual_list import VirtualList


def build_diagnostic_bindings(*extra_bindings: BindingType) -> BindingList:
    return [
        *SAMPLE_BINDINGS,
        *extra_bindings,
        bind_key("tab", "cycle_chart(1)", "Next chart", "Show this topic's next chart."),
        bind_key("shift+tab", "cycle_chart(-1)", "Previous chart", "Show its previous chart."),
        bind_key(
            "t", "toggle_table", "Table", "Show the table, or the chart again.", show_in_footer=True
        ),
        bind_key("w", "save_table", "Save", "Save the table as CSV or JSON.", show_in_footer=True),
        bind_key("o", "edit_options", "Options", "Change the options.", show_in_footer=True),
        *CURSOR_BINDINGS,
        bind_key(
            "escape", "go_back", "Back", "Leave the table, then the cursor, then this screen."
        ),
    ]


class _TopicList(VirtualList):
    """Calls `move_callback` synchronously, as the next key could overtake a Moved message."""

    def __init__(self, move_callback: Callable[[], None]) -> None:
        super().__init__(id="topic-list")
        self._move_callback = move_callback

    def move_cursor_to(self, index: int) -> None:
        super().move_cursor_to(index)
        self._move_callback()


class BaseDiagnosticsScreen(ChartScreen):
    """`previous_screen` is the screen that Esc returns to."""

    previous_screen: ScreenName = "review"

    def get_topic_titles(self) -> Sequence[str]:
        raise NotImplementedError

    def get_topic_result(self, index: int) -> tuple[DiagnosticResult | None, str]:
        """Return the result of the topic at `index`, and the placeholder to show if it is None."""
        raise NotImplementedError

    def get_excluded_ids(self) -> Container[str]:
        return self.state.exclusions

    def get_status_marker(self, index: int) -> str:
        return ""

    def compose_content(self) -> ComposeResult:
        self.topic_list = _TopicList(self.update_view)
        self.chart_view = ChartView()
        self.table_view = TextView()
        self._header_bar = TextBar(fill="─")
        self._spectrum_view = ChartView(id="spectrum")
        self._summary_label = Static(id="result-summary")
        self._diagnostic_result: DiagnosticResult | None = None
        self._displayed_table: TableBlock | None = None
        self._chart_indices: dict[int, int] = {}
        self._is_table_mode = False
        yield self._header_bar
        yield Horizontal(
            self.topic_list, Vertical(self.chart_view, self._spectrum_view, self.table_view)
        )
        yield self._summary_label

    def on_mount(self) -> None:
        titles = self.get_topic_titles()
        last_title = self.state.last_topics.get(str(self.TITLE))

        def format_row(index: int) -> Text:
            return build_line(f" {titles[index]}", (self.get_status_marker(index), DIM_STYLE))

        self.topic_list.set_rows(
            len(titles), format_row, cursor=titles.index(last_title) if last_title in titles else 0
        )

    def update_view(self) -> None:
        index = self.topic_list.cursor
        title = self.get_topic_titles()[index]
        self.state.last_topics[str(self.TITLE)] = title
        result, placeholder = self.get_topic_result(index)
        self._diagnostic_result = result
        if result is None:
            self._is_table_mode = False
        views = result.charts if result and not self._is_table_mode else ()
        self.table_view.display = result is not None and not views
        self.chart_view.display = not self.table_view.display
        self.topic_list.display = not self._is_table_mode
        self.set_focus(self.table_view if self._is_table_mode else self.topic_list)
        chart = None
        hint = Text()
        if views:
            chart_index = self._chart_indices.get(index, 0) % len(views)
            chart = views[chart_index].build_chart(self.get_excluded_ids())
            title = views[chart_index].title
            if len(views) > 1:
                hint = format_key_hint("Tab", f"chart {chart_index + 1} of {len(views)}")
        elif result and result.table is not self._displayed_table:
            self._show_table(result.table)
        ascii_only = self.app.preferences.use_ascii_charts
        self.chart_view.show_chart(chart, placeholder, ascii_only=ascii_only)
        self._header_bar.set_texts(format_divider_title(title), hint)
        self.topic_list.refresh()
        self.refresh_title()
        self.handle_cursor_move()

    def _show_table(self, table: TableBlock) -> None:
        self._displayed_table = table
        columns = list(zip(*table.format_rows(), strict=True))
        header, *lines = align_columns(columns, table.get_numeric_mask())
        self.table_view.column_offset = 0
        self.table_view.cursor = 0
        self.table_view.show_text(list(map(build_line, lines)), build_line((header, "bold")))

    def show_status(self) -> None:
        row = self.cursor_row
        caption = self.chart_view.caption if self.chart_view.display else ""
        self._spectrum_view.display = row is not None
        self.set_class(row is not None, "sample-selected")
        if row is not None:
            self._spectrum_view.show_chart(
                self.preview.build_chart(row), ascii_only=self.app.preferences.use_ascii_charts
            )
        summary = self._diagnostic_result.summary if self._diagnostic_result else ""
        self._summary_label.update(
            build_line((caption, "bold")) if caption else build_line(format_with_labels(summary))
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        result = self._diagnostic_result
        if action == "cycle_chart":
            return result is not None and len(result.charts) > 1 and not self._is_table_mode
        if action in ("toggle_table", "save_table"):
            return result is not None
        return super().check_action(action, parameters)

    def action_cycle_chart(self, offset: int) -> None:
        self._chart_indices[self.topic_list.cursor] = (
            self._chart_indices.get(self.topic_list.cursor, 0) + offset
        )
        self.update_view()

    def action_toggle_table(self) -> None:
        self._is_table_mode = not self._is_table_mode
        self.update_view()

    def action_go_back(self) -> None:
        if self._is_table_mode:
            self.action_toggle_table()
        elif self.chart_view.caption:
            self.chart_view.hide_cursor()
            self.handle_cursor_move()
        else:
            self.app.action_open_screen(self.previous_screen)

    @run_as_worker
    async def action_save_table(self) -> None:
        assert self._diagnostic_result is not None
        name = build_file_name(
            self.state.file_stem, self.get_topic_titles()[self.topic_list.cursor].lower()
        )
        table = self._diagnostic_result.to_table()
        path = await prompt_table_path(self.app, "Save the table", name)
        text = table.to_json() if is_json(path) else table.to_csv()
        files.write_bytes(path, text.encode(errors="backslashreplace"), replace=True)
        self.show_notice(f"Saved {path.resolve()}.")
