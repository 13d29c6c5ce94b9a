"""The Diagnostics screen: the diagnostics that apply to the model selected in Review."""

from collections.abc import Hashable
from typing import ClassVar

from wavepick.engine.report.diagnostics.catalogue import (
    Diagnostic,
    format_diagnostics_hint,
    get_applicable_diagnostics,
)
from wavepick.engine.report.diagnostics.options import DiagnosticOptions
from wavepick.engine.report.diagnostics.result import DiagnosticInputs, DiagnosticResult
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.options import OptionsDialog
from wavepick.tui.app.option_parsing import parse_options
from wavepick.tui.app.screens.base_diagnostics import (
    BaseDiagnosticsScreen,
    build_diagnostic_bindings,
)
from wavepick.tui.app.state.app_state import AppState, FitViewState
from wavepick.tui.app.workers.background_tasks import BackgroundTask


def _build_task_key(state: AppState, fit_state: FitViewState, diagnostic: Diagnostic) -> Hashable:
    options, _ = parse_options(DiagnosticOptions, state.diagnostic_options)
    return fit_state.fit.model(fit_state.rank), diagnostic.name, options


def get_diagnostic_task(
    state: AppState, fit_state: FitViewState, diagnostic: Diagnostic
) -> BackgroundTask[DiagnosticResult]:
    """Return the task of `diagnostic` for the selected model, starting it if necessary."""
    fit = fit_state.fit
    rank = fit_state.fit.resolve_rank(fit_state.rank)
    options, _ = parse_options(DiagnosticOptions, state.diagnostic_options)
    return state.tasks.get_or_start_task(
        _build_task_key(state, fit_state, diagnostic),
        lambda stop_event, report_progress: diagnostic.compute_result(
            DiagnosticInputs(fit, rank, options, stop_event, report_progress)
        ),
        is_slow=diagnostic.is_slow(fit.model(rank)),
    )


class DiagnosticsScreen(BaseDiagnosticsScreen):
    TITLE = "Diagnostics"
    BINDINGS: ClassVar[BindingList] = build_diagnostic_bindings(
        bind_key(
            "enter",
            "start_task",
            "Run",
            "Run a slow diagnostic in the background.",
            show_in_footer=True,
        ),
        bind_key(
            "s", "stop_task", "Stop", "Stop the diagnostic under the cursor.", show_in_footer=True
        ),
    )

    def __init__(self) -> None:
        super().__init__()
        fit = self.fit_state.fit
        self._rank = fit.resolve_rank(self.fit_state.rank)
        self.data = fit.data
        self._model = fit.model(self._rank)
        self._diagnostics = get_applicable_diagnostics(fit, self._rank)

    def on_mount(self) -> None:
        self.show_notice(format_diagnostics_hint(self.fit_state.fit, self._rank))
        self.set_interval(0.5, self.topic_list.refresh)  # updates the status markers

    def get_title_parts(self) -> list[str]:
        return [self.data.name, f"rank {self._rank} {self._model.name}"]

    def get_topic_titles(self) -> list[str]:
        return [diagnostic.title for diagnostic in self._diagnostics]

    def _get_task_key(self, index: int) -> Hashable:
        return _build_task_key(self.state, self.fit_state, self._diagnostics[index])

    def _needs_manual_start(self, index: int) -> bool:
        is_slow = self._diagnostics[index].is_slow(self._model)
        return is_slow and self.state.tasks.find_task(self._get_task_key(index)) is None

    def _is_task_running(self, index: int) -> bool:
        task = self.state.tasks.find_task(self._get_task_key(index))
        return task is not None and task.is_slow and not task.done_event.is_set()

    def get_status_marker(self, index: int) -> str:
        if self._is_task_running(index):
            return " ..."
        return " >" if self._needs_manual_start(index) else ""

    def get_topic_result(self, index: int) -> tuple[DiagnosticResult | None, str]:
        self.displayed_task = None
        if self._needs_manual_start(index):
            return None, "This can take a while. Enter runs it, and you can go on meanwhile."
        return self.track_task(
            get_diagnostic_task(self.state, self.fit_state, self._diagnostics[index])
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "start_task":
            return self._needs_manual_start(self.topic_list.cursor)
        if action == "stop_task":
            return self._is_task_running(self.topic_list.cursor)
        return super().check_action(action, parameters)

    def action_start_task(self) -> None:
        get_diagnostic_task(self.state, self.fit_state, self._diagnostics[self.topic_list.cursor])
        self.update_view()

    def action_stop_task(self) -> None:
        self.state.tasks.stop_task(self._get_task_key(self.topic_list.cursor))
        self.update_view()

    @run_as_worker
    async def action_edit_options(self) -> None:
        dialog = OptionsDialog(
            "Diagnostic options", DiagnosticOptions, self.state.diagnostic_options
        )
        raw_values = await self.app.show_dialog(dialog)
        if raw_values != self.state.diagnostic_options:
            self.state.tasks.stop_all()  # their keys contain the old options
        self.state.diagnostic_options = raw_values
        self.update_view()
