"""Review's layout, and the panes that follow the model list's cursor."""

from collections.abc import Callable
from typing import NamedTuple

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.timer import Timer
from textual.widgets import Static

from wavepick.engine.errors import WavepickError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.kinds import SIMCA_KIND, STACK_KIND
from wavepick.engine.models.model import Model
from wavepick.engine.report.charts.chart import Chart
from wavepick.engine.report.charts.models import FitCharts
from wavepick.engine.report.comparison import contenders, iter_stack_member_blocks
from wavepick.engine.report.document import Report, TableBlock
from wavepick.engine.report.overview import format_answer_notes
from wavepick.engine.report.summary import SummaryOptions, summarise
from wavepick.engine.utils.formatting import format_count
from wavepick.tui.app.labels import format_with_labels
from wavepick.tui.app.option_parsing import parse_options
from wavepick.tui.app.screens.chart_screen import ChartScreen
from wavepick.tui.app.screens.review.model_list import MARKER_LABELS, ModelList
from wavepick.tui.app.screens.review.summary_pane import SummaryPane
from wavepick.tui.app.state.app_state import AppState
from wavepick.tui.app.text import ACCENT_STYLE, DIM_STYLE, build_line
from wavepick.tui.app.widgets.bars import TextBar, format_key_hint
from wavepick.tui.app.widgets.chart_view import ChartView
from wavepick.tui.app.widgets.table_list import BarChartList
from wavepick.tui.app.widgets.virtual_list import VirtualList
lazy from wavepick.engine.report.diagnostics.catalogue import DIAGNOSTICS
lazy from wavepick.tui.app.screens.diagnostics import get_diagnostic_task


class ChartTab(NamedTuple):
    label: str
    build_chart: Callable[[FitCharts, int, AppState], Chart]


CHART_TABS = (
    ChartTab(
        "Predicted",
        lambda charts, rank, state: charts.build_predicted_chart(
            rank, state.confidence_level, state.exclusions
        ),
    ),
    ChartTab(
        "Residuals",
        lambda charts, rank, state: charts.build_residual_chart(
            rank, state.confidence_level, state.exclusions
        ),
    ),
    ChartTab("Wavelengths", lambda charts, rank, state: charts.build_selection_chart(rank)),
    ChartTab("By size", lambda charts, rank, state: charts.build_size_chart(rank)),
)
SIZE_TAB, OUTLIERS_TAB, SUMMARY_TAB = range(len(CHART_TABS) - 1, len(CHART_TABS) + 2)
TAB_LABELS: tuple[str, ...] = (*(tab.label for tab in CHART_TABS), "Outliers", "Summary")

_SUMMARY_KEY_HINTS = {
    "t": "Options",
    "v": "Select",
    "y": "Copy",
    "W": "Save as",
    "A": "Append",
    "E": "Edit",
    "L": "Print",
    "Tab": "List",
}
_MEMBER_COLUMNS = ("rank", "name", "preprocess", "weight")
_MIN_WIDE_LAYOUT_WIDTH = 160
_MAX_SUMMARY_WIDTH = 79
_SUMMARY_DELAY_SECONDS = 0.06


class _StackMemberList(BarChartList, can_focus=False):
    """The members of a stacked model, shown instead of the chart by size."""


class BaseReviewScreen(ChartScreen):
    """On a wide terminal the summary has its own pane. Otherwise it replaces the chart."""

    TITLE = "Review"

    def compose_content(self) -> ComposeResult:
        fit = self.fit_state.fit
        self.data = fit.data
        self.charts = FitCharts(fit, self.fit_state.target)
        self.has_comparison = bool(contenders(fit))
        self.has_history = bool(fit.update or fit.transfer)
        self.member_list = _StackMemberList()
        self.model_list = ModelList(self.fit_state)
        notes = format_answer_notes(fit) if self.model_list.finalist_ranks else []
        note_lines = (
            build_line((format_with_labels(note), "yellow" if index else ""))
            for index, note in enumerate(notes)
        )
        self._answer_notes = Static(Text("\n").join(note_lines), id="answer-notes")
        self.chart_view = ChartView()
        self.summary_pane = SummaryPane()
        self._tab_bar = TextBar(fill="─")
        self._status_bar = TextBar()
        self._summary_timer: Timer | None = None
        self.is_zoomed = False
        self.outlier_chart_index = 0
        self._last_chart_tab = 0
        with Horizontal(id="panes"):
            yield Vertical(
                self.model_list,
                self._answer_notes,
                self._tab_bar,
                self.chart_view,
                self.member_list,
                id="main",
            )
            yield self.summary_pane
        yield self._status_bar

    def on_mount(self) -> None:
        fit = self.fit_state.fit
        self.model_list.apply_sort_and_filter(
            self.fit_state.rank or fit.chosen or fit.recommendation.rank
        )
        self.update_layout()

    def on_resize(self) -> None:
        self.update_layout()

    def get_title_parts(self) -> list[str]:
        fit = self.fit_state.fit
        row_count_text = format_count(
            len(fit.get_rows(RowRole.CALIBRATION)), "standard" if fit.transfer else "row"
        )
        return [fit.data.name, ", ".join(fit.settings.y), row_count_text]

    def format_fit_status(self) -> str:
        total_text = format_count(len(self.fit_state.fit.models), "model")
        if self.fit_state.shows_answer:
            return f"{total_text} "
        if self.fit_state.filter_text:
            total_text = f"{self.model_list.row_count:,} of {total_text}"
        return f"{self.model_list.cursor + 1:,}/{total_text} "

    @property
    def targets(self) -> tuple[str, ...]:
        """The references or classes of the model under the cursor."""
        return self.fit_state.fit.model(
            self.model_list.rank if self.model_list.ranks else 1
        ).targets

    @property
    def is_wide(self) -> bool:
        return self.app.size.width >= _MIN_WIDE_LAYOUT_WIDTH

    def update_layout(self, focus: VirtualList | None = None) -> None:
        is_summary_tab = self.state.tab_index == SUMMARY_TAB
        if not is_summary_tab:
            self._last_chart_tab = self.state.tab_index
        self.set_class(self.is_wide, "wide")
        self.set_class(is_summary_tab and not self.is_wide, "summary")
        self.set_class(self.is_zoomed, "zoomed")
        self.summary_pane.display = is_summary_tab or self.is_wide
        if focus is not None or not self.summary_pane.display:
            self.set_focus(focus or self.model_list)
        self.update_view()
        self.refresh_bindings()

    @on(VirtualList.Moved, "#model-list")
    def update_view(self) -> None:
        rank = self.model_list.rank
        self.fit_state.rank = rank
        self.displayed_task = None
        self.set_class(self.fit_state.shows_answer, "answer")
        self._show_members_or_chart()
        if self.chart_view.display:
            try:
                chart, placeholder = self._build_chart(rank)
            except WavepickError as error:
                chart = None
                placeholder = format_with_labels(error.message)
            self.chart_view.show_chart(
                chart, placeholder, ascii_only=self.app.preferences.use_ascii_charts
            )
        if self._summary_timer is not None:
            self._summary_timer.stop()
        if self.focused is self.summary_pane:
            self.show_summary()
        elif self.summary_pane.display:
            # The summary is slower than a chart, so it is debounced during key repeat.
            self._summary_timer = self.set_timer(_SUMMARY_DELAY_SECONDS, self.show_summary)
        self.show_status()

    @property
    def _stack(self) -> Model | None:
        model = self.fit_state.fit.model(self.model_list.rank)
        return model if model.kind == STACK_KIND else None

    def _show_members_or_chart(self) -> None:
        is_visible = self.state.tab_index != SUMMARY_TAB or self.is_wide
        stack = self._stack if is_visible and self._last_chart_tab == SIZE_TAB else None
        self.member_list.display = bool(stack)
        self.chart_view.display = is_visible and not stack
        if stack:
            table_block = next(
                block
                for block in iter_stack_member_blocks(self.fit_state.fit, stack)
                if isinstance(block, TableBlock)
            )
            self.member_list.show_bars(
                table_block, _MEMBER_COLUMNS, ascii_only=self.app.preferences.use_ascii_charts
            )

    def _build_chart(self, rank: int) -> tuple[Chart | None, str]:
        if self._last_chart_tab != OUTLIERS_TAB:
            return CHART_TABS[self._last_chart_tab].build_chart(self.charts, rank, self.state), ""
        result, placeholder = self.track_task(
            get_diagnostic_task(self.state, self.fit_state, DIAGNOSTICS["outliers"])
        )
        if result is None:
            return None, placeholder
        view = result.charts[self.outlier_chart_index % len(result.charts)]
        return view.build_chart(self.state.exclusions), placeholder

    def build_report(self) -> Report:
        options, _ = parse_options(SummaryOptions, self.state.summary_options)
        return summarise(self.fit_state.fit, self.model_list.rank, options)

    def show_summary(self) -> None:
        width = min(_MAX_SUMMARY_WIDTH, self.app.size.width - 3)
        try:
            self.summary_pane.show_report(self.build_report(), width, self.state.use_colour)
        except WavepickError as error:
            self.summary_pane.show_text([build_line(format_with_labels(error.message))])

    def show_status(self) -> None:
        tabs = build_line(("─", DIM_STYLE))
        for index, label in enumerate(TAB_LABELS):
            label = "Members" if index == SIZE_TAB and self._stack else label
            style = "bold reverse" if index == self.state.tab_index else ""
            tabs += build_line((f" {index + 1} ", style or ACCENT_STYLE), (f"{label} ", style))
        self._tab_bar.set_texts(tabs)
        self.refresh_title()
        self._status_bar.set_texts(self._format_status(), self._format_view_hints())

    def _format_status(self) -> Text:
        if self.chart_view.display and (caption := self.chart_view.caption):
            return build_line(f" {caption}")
        if self.member_list.display and self.state.tab_index == SIZE_TAB:
            return format_key_hint("← →", "Members") + format_key_hint("Enter", "Go to it")
        if self.state.tab_index == SUMMARY_TAB:
            return Text().join(format_key_hint(*hint) for hint in _SUMMARY_KEY_HINTS.items())
        if exclusion_count := self.state.pending_exclusion_count:
            count_text = format_count(exclusion_count, "exclusion")
            message = f" {count_text} changed: f fits again, u undoes, X lists them"
            return build_line((message, "bold yellow"))
        fit = self.fit_state.fit
        markers = self.model_list.get_markers(self.model_list.rank)
        recommendation = fit.recommendation
        if fit.transfer:
            error_location = (
                "Test is" if "test_rmse" in self.model_list.statistic_keys else "History has"
            )
            return build_line(
                (f" Transferred: only {error_location} this instrument's error", "yellow")
            )
        if recommendation.rank is None:
            return build_line((f" {recommendation.reason}", "yellow"))
        if self.fit_state.shows_answer:
            is_classifier = fit.model(recommendation.rank).classes
            subject = "of the 0/1 class scores" if is_classifier else "to expect on new samples"
            return build_line((f" RMSE {subject}; n has all notes", DIM_STYLE))
        if not markers:
            return build_line(
                (f" Rank {recommendation.rank} is recommended: r goes to it, n says why", DIM_STYLE)
            )
        status = build_line(
            (" " + ", ".join(f"{marker} {MARKER_LABELS[marker]}" for marker in markers), "green")
        )
        if "*" not in markers:
            return status
        # SIMCA is validated on its own folds, and has no headline error.
        if (
            recommendation.headline_rmse is None
            and fit.model(recommendation.rank).kind != SIMCA_KIND
        ):
            return status + build_line(": not validated; n says why")
        if fit.model(recommendation.rank).classes:
            return status + build_line(": n says why")
        return status + build_line(f": expect RMSE {recommendation.headline_rmse:.4g}; n says why")

    def _format_view_hints(self) -> Text:
        if self.fit_state.filter_text and not self.fit_state.shows_answer:
            return build_line((f"  / {self.fit_state.filter_text} ", ACCENT_STYLE))
        if (
            self.chart_view.caption
            or self.state.tab_index == SUMMARY_TAB
            or self.state.pending_exclusion_count
        ):
            return Text()
        # The footer has no space for these.
        hints = [
            ("H", "History", self.has_history),
            ("m", "Next y", len(self.targets) > 1 and len(self.fit_state.fit.settings.y) > 1),
            ("M", "Methods", self.has_comparison),
            ("d", "Diagnostics", not self.fit_state.fit.transfer),
            ("o", "Explore", True),
        ]
        return Text().join(
            [format_key_hint(name, label) for name, label, is_available in hints if is_available][
                :2
            ]
        )
