"""The Progress screen: the remaining time, and the metrics of each finished model size."""

import time
from typing import ClassVar

from textual.app import ComposeResult

from wavepick.engine.errors import Stopped
from wavepick.engine.models.statistic_specs import STATISTICS
from wavepick.engine.progress import SizeFinished
from wavepick.engine.report.charts.progress import build_progress_chart
from wavepick.engine.report.charts.spectra import describe_columns
from wavepick.engine.report.tables import Table
from wavepick.engine.utils.formatting import format_duration
from wavepick.engine.workflows.method_registry import uses_search
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.screens.registry import ScreenName
from wavepick.tui.app.state.app_state import FitViewState
from wavepick.tui.app.text import DIM_STYLE, build_line
from wavepick.tui.app.widgets.bars import TextBar
from wavepick.tui.app.widgets.chart_view import ChartView
from wavepick.tui.app.widgets.virtual_list import VirtualList
from wavepick.tui.app.workers.fit_job import FitJob

_WAITING_MESSAGE = "Review opens when the fit ends. You can visit the other screens meanwhile."


class _SizeList(VirtualList):
    def is_highlighted(self, index: int) -> bool:
        return False


class ProgressScreen(BaseScreen):
    TITLE = "Progress"
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "s", "stop_fit", "Stop", "Stop now, and keep the finished sizes.", show_in_footer=True
        ),
        bind_key(
            "escape",
            "app.open_screen('review')",
            "Last fit",
            "Review the last fit meanwhile.",
            show_in_footer=True,
        ),
    ]

    def compose_content(self) -> ComposeResult:
        assert self.state.job is not None
        self._job: FitJob = self.state.job
        self._displayed_sizes: list[SizeFinished] | None = None
        has_classes = any(
            column.name in self._job.settings.y and not column.numeric_count
            for column in describe_columns(self.state.data)
        )
        self._expects_search = uses_search(self._job.settings) and not has_classes
        self._stage_bar = TextBar()
        self._progress_bar = TextBar()
        self._chart_view = ChartView()
        self._size_list = _SizeList()
        yield self._stage_bar
        yield self._progress_bar
        yield self._size_list
        yield self._chart_view

    def on_mount(self) -> None:
        self._show_progress()

    def get_title_parts(self) -> list[str]:
        return [self._job.data_name, *self._job.settings.y]

    def poll_job(self) -> None:
        self._show_progress()
        is_idle = self.is_active and self.app.input_ready_event.is_set()
        if self._job.future.done() and self.state.job is self._job and is_idle:
            self.state.job = None
            self._handle_job_finished()

    def _show_progress(self) -> None:
        job = self._job
        progress = self._job.progress
        time_text = f"{format_duration(time.monotonic() - job.start_time)} elapsed"
        if job.stop_event.is_set():
            stage = "Stopping…"
        elif progress is None:
            stage = "Starting…" if self.app.engine.is_ready else "Preparing (slow the first time)…"
        else:
            stage = progress.stage
            if progress.remaining_seconds is not None:
                time_text += f", about {format_duration(progress.remaining_seconds)} left"
        self._stage_bar.set_texts(build_line((f" {stage}", "bold")), build_line(f"{time_text} "))
        fraction = progress.fraction if progress else 0.0
        width = max(0, self.size.width - 7)
        filled_width = round(fraction * width)
        bar = build_line(
            " ", ("█" * filled_width, "cyan"), ("░" * (width - filled_width), DIM_STYLE)
        )
        self._progress_bar.set_texts(bar, build_line(f"{fraction:.0%} "))
        if job.finished_sizes is not self._displayed_sizes:
            self.update_view()

    def update_view(self) -> None:
        self._displayed_sizes = self._job.finished_sizes
        settings = self._job.settings
        mean_label = f"Mean of {settings.progress_average}"
        table = Table(
            ["Wavelengths", "Best r2", f"{mean_label}: r2", STATISTICS[settings.sort].label],
            [
                [event.size, event.best_r2, event.mean_r2, event.mean_sort_metric]
                for event in self._displayed_sizes
            ],
            digits=5,
        )
        header, *lines = (build_line(f" {text}") for text in table.to_text().splitlines())
        header.stylize("bold")
        self._size_list.set_rows(len(lines), lines.__getitem__, header, cursor=len(lines))
        has_search = bool(self._displayed_sizes) or self._expects_search
        self._size_list.display = has_search
        placeholder = (
            "Each size appears here when it is finished." if has_search else _WAITING_MESSAGE
        )
        chart = build_progress_chart(self._displayed_sizes, settings)
        self._chart_view.show_chart(
            chart, placeholder, ascii_only=self.app.preferences.use_ascii_charts
        )

    def action_stop_fit(self) -> None:
        self._job.stop_event.set()
        self._show_progress()

    @run_as_worker
    async def _handle_job_finished(self) -> None:
        app = self.app
        state = self.state
        job = self._job
        is_update = job.previous_fit is not state.previous_fit
        origin_screen: ScreenName = "review" if is_update else "settings"
        autosave_failed = not (job.future.exception() or job.autosave_path.is_file())
        if not (is_update or job.is_interrupted or autosave_failed):
            app.preferences.remove_unfinished_fit(state.absolute_source)
        try:
            fit_state = FitViewState(job.future.result(), autosave_path=job.autosave_path)
        except Stopped:
            await app.show_screen(origin_screen)
            app.active_screen.show_notice("Stopped before any size was finished.")
        except Exception as error:
            await app.show_screen(origin_screen)
            app.active_screen.highlight_error(error)
            raise
        else:
            if is_update:
                app.state = state.derive_state(fit_state, "updated")
                app.state.previous_fit = job.previous_fit
            else:
                state.set_current_fit(fit_state, job.exclusions)
            if not (job.stop_event.is_set() or autosave_failed):
                app.delete_unused_autosaves()
            await app.show_screen("history" if is_update else "review")
            if job.stop_event.is_set():
                app.active_screen.show_notice(
                    "Stopped. These are the finished models; f carries on with the fit."
                )
            elif autosave_failed:
                app.active_screen.show_notice(
                    "The recovery copy of this fit could not be written: w saves it."
                )
