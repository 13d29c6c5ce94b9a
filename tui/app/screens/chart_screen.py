"""The base of the screens with a sample chart: its cursor, spectrum view and exclusions."""

from functools import cached_property
from typing import Any

from wavepick.engine.report.charts.chart import CursorPoints
from wavepick.engine.report.charts.spectra import SpectraPreview
from wavepick.engine.spectra.dataset import Spectra
from wavepick.tui.app.actions import fitting
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.input import InputDialog
from wavepick.tui.app.dialogs.select import SelectDialog, SelectOption
from wavepick.tui.app.dialogs.spectrum import SpectrumDialog
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.widgets.chart_view import ChartView
from wavepick.tui.app.workers.background_tasks import BackgroundTask
lazy from wavepick.engine.report.diagnostics.distances import build_residual_spectrum_chart

SAMPLE_BINDINGS: BindingList = [
    bind_key(
        "x",
        "toggle_exclusion",
        "Exclude",
        "Exclude the cursor's sample, or restore it.",
        show_in_footer=True,
    ),
    bind_key(
        "v",
        "show_spectrum",
        "Spectrum",
        "View the spectrum of the cursor's sample.",
        show_in_footer=True,
    ),
]
"""These come first in the footer while the cursor is on a sample."""
CURSOR_BINDINGS: BindingList = [
    bind_key("right,l", "move_chart_cursor(1)", "Next point", "Move the chart's cursor right."),
    bind_key("left,h", "move_chart_cursor(-1)", "Previous point", "Move the chart's cursor left."),
    bind_key(
        "right_square_bracket",
        "move_chart_cursor(10)",
        "Ten points on",
        "Move it ten points right.",
    ),
    bind_key(
        "left_square_bracket",
        "move_chart_cursor(-10)",
        "Ten points back",
        "Move it ten points left.",
    ),
    bind_key(
        "g",
        "find_sample",
        "Find sample",
        "List the chart's samples, the worst first.",
        show_in_footer=True,
    ),
    bind_key("u", "undo_exclusion", "Undo", "Undo the last change to the exclusions."),
    bind_key("X", "list_exclusions", "Exclusions", "List the excluded samples, to restore one."),
    bind_key(
        "f", "start_fit", "Fit again", "Fit again, with the exclusions as now.", show_in_footer=True
    ),
]

_POLL_INTERVAL_SECONDS = 0.1


class ChartScreen(BaseScreen):
    """A screen whose chart has a cursor on samples.

    Attributes:
        data: The spectra that the chart's row keys index.
        displayed_task: The background task that computes the chart, if there is one.
    """

    chart_view: ChartView
    data: Spectra
    displayed_task: BackgroundTask[Any] | None = None
    _displayed_progress: float | None = None

    def on_mount(self) -> None:
        self.set_interval(_POLL_INTERVAL_SECONDS, self._poll_task)

    def track_task(self, task: BackgroundTask[Any]) -> tuple[Any, str]:
        """Return the result of `task` and a placeholder text. Redraw when the task progresses."""
        self.displayed_task = task
        if task.done_event.is_set():
            self._displayed_progress = None
            return task.result, task.error_message
        self._displayed_progress = task.fraction_done
        return None, f"Working… {task.fraction_done:.0%}" if task.fraction_done else "Working…"

    def _poll_task(self) -> None:
        task = self.displayed_task
        if task is None or self._displayed_progress is None:
            return
        if task.done_event.is_set() or task.fraction_done != self._displayed_progress:
            self.update_view()
            self.refresh_bindings()

    def show_status(self) -> None:
        """Hook that is called after the chart's cursor has moved."""

    def handle_cursor_move(self) -> None:
        self.show_status()
        self.refresh_bindings()

    @property
    def cursor_row(self) -> int | None:
        return self.chart_view.get_cursor_key("row") if self.chart_view.display else None

    @property
    def sample_cursor_points(self) -> CursorPoints | None:
        """The cursor points of the visible chart, if they are samples."""
        chart = self.chart_view.chart if self.chart_view.display else None
        points = chart.cursor_points if chart else None
        return points if points and points.key_kind == "row" else None

    @cached_property
    def preview(self) -> SpectraPreview:
        return SpectraPreview.from_spectra(self.data)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        availability = {
            "move_chart_cursor": self.chart_view.display,
            "toggle_exclusion": self.cursor_row is not None,
            "show_spectrum": self.cursor_row is not None,
            "find_sample": self.sample_cursor_points is not None,
            "start_fit": self.state.fit_state is not None,
        }
        return availability.get(action, True)

    def action_move_chart_cursor(self, offset: int) -> None:
        self.chart_view.move_cursor(offset)
        self.handle_cursor_move()

    @run_as_worker
    async def action_find_sample(self) -> None:
        points = self.sample_cursor_points
        ids = self.data.ids
        assert points is not None
        options = []
        for index in points.sort_by_severity():
            row = int(points.keys[index])
            detail = points.describe_point(index).removeprefix(f"Sample {ids[row]}").lstrip(": ")
            options.append(SelectOption(row, ids[row], detail))
        dialog = SelectDialog("Samples, the worst first", options, self.cursor_row)
        selected = await self.app.show_dialog(dialog)
        self.chart_view.set_cursor("row", selected.value)
        self.handle_cursor_move()

    @run_as_worker
    async def action_show_spectrum(self) -> None:
        row = self.cursor_row
        result = self.displayed_task and self.displayed_task.result
        assert row is not None
        charts = [self.preview.build_chart(row)]
        if result and result.outlier_map:
            charts += filter(None, [build_residual_spectrum_chart(result.outlier_map, row)])
        await self.app.show_dialog(
            SpectrumDialog(self.chart_view.caption, charts, self.app.preferences.use_ascii_charts)
        )

    @run_as_worker
    async def action_toggle_exclusion(self) -> None:
        assert self.cursor_row is not None
        sample_id = self.data.ids[self.cursor_row]
        state = self.state
        if sample_id in state.exclusions:
            fitting.restore_sample(self, sample_id)
        else:
            fitting.check_fittable(state)
            hint = "Why? The reason is kept with the fit, and shown in its summary."
            last_reason = next(reversed(state.exclusions.values()), "")
            reason = await self.app.show_dialog(
                InputDialog(f"Exclude sample {sample_id}", last_reason, hint)
            )
            state.set_exclusions(state.exclusions | {sample_id: reason})
            next_step = "f fits again" if state.fit_state else "the fit will leave it out"
            self.show_notice(f"Sample {sample_id} is marked as excluded: {next_step}, u undoes.")
        self.update_view()

    def action_undo_exclusion(self) -> None:
        if self.state.undo_stack:
            self.state.exclusions = self.state.undo_stack.pop()
            self.show_notice(f"Undone: {len(self.state.exclusions):,} excluded.")
            self.update_view()
        else:
            self.show_notice("There is nothing to undo.")

    @run_as_worker
    async def action_list_exclusions(self) -> None:
        await fitting.prompt_restore_sample(self)
        self.update_view()

    @run_as_worker
    async def action_start_fit(self) -> None:
        fit = self.fit_state.fit
        await fitting.start_fit(self.app, fit.data, fit.settings)
