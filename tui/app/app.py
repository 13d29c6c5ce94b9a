"""The app: screen navigation, opening and saving files, and shutdown."""

import asyncio
import signal
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.actions import parse

from wavepick.engine.errors import WavepickError
from wavepick.engine.utils import files
from wavepick.engine.utils.escaping import escape_unprintable
from wavepick.engine.utils.formatting import format_count
from wavepick.tui.app.base_app import BaseApp, run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key, get_primary_key, group_bindings
from wavepick.tui.app.dialogs.confirm import ConfirmDialog
from wavepick.tui.app.dialogs.paths import build_file_name, prompt_output_path
from wavepick.tui.app.dialogs.select import SelectDialog, SelectOption
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.screens.registry import SCREEN_FACTORIES, ScreenName
from wavepick.tui.app.state.autosave import AutosaveManager
from wavepick.tui.app.state.preferences import (
    UnfinishedFit,
    UserPreferences,
    get_state_path,
    log_internal_error,
)
from wavepick.tui.app.workers.engine_process import EngineProcess
lazy from wavepick.engine import store
lazy from wavepick.tui.app.actions.loading import load_app_state
lazy from wavepick.tui.app.dialogs.text import TextDialog, build_binding_table
lazy from wavepick.tui.app.state.app_state import get_file_version

if TYPE_CHECKING:
    from wavepick.tui.app.state.app_state import AppState


class WavepickApp(BaseApp, inherit_bindings=False):
    """The wavepick app. `source` is a path or a sample name to open at startup."""

    TITLE = "wavepick"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDING_GROUP_TITLE = "Everywhere"
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "question_mark,f1", "show_help", "Help", "Show this screen's keys.", show_in_footer=True
        ),
        bind_key("colon,ctrl+p", "show_palette", "Commands", "Find any action by its name."),
        bind_key("O", "open_screen('start')", "Start screen", "Go to Start, to open other data."),
        bind_key("D", "open_screen('data')", "Data screen", "Go to Data."),
        bind_key("S", "open_screen('settings')", "Settings screen", "Go to Settings."),
        bind_key("P", "open_screen('progress')", "Progress screen", "Go to the running fit."),
        bind_key("R", "open_screen('review')", "Review screen", "Go to Review."),
        bind_key(
            "G",
            "toggle_ascii_charts",
            "Plain charts",
            "Draw charts without braille, or with it again.",
        ),
        bind_key(
            "q,ctrl+c,ctrl+q",
            "request_quit",
            "Quit",
            "Quit; asks if work is unsaved.",
            show_in_footer=True,
        ),
    ]

    def __init__(self, engine: EngineProcess, source: str | None = None) -> None:
        super().__init__()
        self.engine = engine
        self.preferences = UserPreferences.load()
        self.autosaves = AutosaveManager()
        self.state: AppState | None = None
        self.exit_messages: list[str] = []
        self._source = source

    async def on_mount(self) -> None:
        await self.push_screen(SCREEN_FACTORIES["start"]())
        if self._source is not None:
            self.open_source(self._source)

    @property
    def active_screen(self) -> BaseScreen:
        """The topmost screen that is not a dialog."""
        return next(
            screen for screen in reversed(self.screen_stack) if isinstance(screen, BaseScreen)
        )

    def prepare_for_key(self) -> None:
        if isinstance(self.screen, BaseScreen):
            self.screen.show_notice("")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if not isinstance(self.screen, BaseScreen):
            return False
        if action != "open_screen":
            return True
        (name,) = parameters
        if name == str(self.screen.TITLE).lower():
            return False
        if self.state is None:
            return name == "start"
        if name == "progress":
            return self.state.job is not None
        return name != "review" or self.state.fit_state is not None

    def check_output_path(self, path: Path, *, is_fit: bool) -> None:
        if self.state:
            self.state.check_output_path(path, is_fit=is_fit)

    async def show_screen(self, name: ScreenName) -> None:
        """Replace the current screen with a new instance of the screen `name`."""
        await self.switch_screen(SCREEN_FACTORIES[name]())

    @run_as_worker
    async def action_open_screen(self, name: ScreenName) -> None:
        await self.show_screen(name)

    @run_as_worker
    async def open_source(self, source: str, unfinished_fit: UnfinishedFit | None = None) -> None:
        """Open the data or fit file `source`, restoring the inputs of `unfinished_fit` if given."""
        await self._confirm_discard_state("Open")
        path = Path(source).resolve()
        is_sample = source.startswith("sample:")
        self.preferences.reload_entries()
        read_options = {} if is_sample else self.preferences.recent_files.get(str(path), {})
        if unfinished_fit:
            read_options = unfinished_fit.read_options
        state = await load_app_state(self, source, read_options)
        self._stop_job()
        self.state = state
        is_recovered = self.autosaves.claim_path(path)
        if is_recovered and state.fit_state:
            state.fit_state = replace(
                state.fit_state, path=None, saved_fit=None, autosave_path=path
            )
        elif not is_sample:
            self.last_directory = path.parent
            self.preferences.add_recent_file(path, state.read_options)
            state.prediction_preset = self.preferences.prediction_presets.get(
                str(path), state.prediction_preset
            )
        self.delete_unused_autosaves()
        if unfinished_fit:
            state.form_values.update(unfinished_fit.form_values)
            state.exclusions = dict(unfinished_fit.exclusions)
            await self.show_screen("settings")
            self.active_screen.show_notice(
                "These are the unfinished fit's settings and exclusions: f carries on."
            )
        else:
            await self.show_screen("review" if state.fit_state else "data")
            if state.absolute_source in self.preferences.unfinished_fits:
                self.active_screen.show_notice(
                    "A fit of these data is unfinished: O lists it, to carry on."
                )

    def _stop_job(self) -> None:
        if self.state:
            self.state.tasks.stop_all()
            if self.state.job:
                self.state.job.stop_event.set()

    def on_unmount(self) -> None:
        self._stop_job()

    def delete_unused_autosaves(self) -> None:
        self.autosaves.delete_all_except(self.state.get_autosave_paths() if self.state else ())

    async def save_fit(self) -> None:
        """Prompt for a path, and save the current fit to it."""
        state = self.active_screen.state
        fit_state = self.active_screen.fit_state
        name = fit_state.path or self.active_screen.build_output_name() + store.SUFFIX
        # Another window or a command may have replaced the file since it was opened.
        is_unchanged = fit_state.path and get_file_version(fit_state.path) == fit_state.file_version
        current_path = fit_state.path if is_unchanged else None
        path = await prompt_output_path(
            self, "Save the fit", str(name), current_path=current_path, is_fit=True
        )
        await self.run_uncancellable(
            "Saving", lambda: store.save(fit_state.fit, path, replace=True)
        )
        fit_state.path = path
        fit_state.saved_fit = fit_state.fit
        fit_state.file_version = get_file_version(path)
        if fit_state.autosave_path and not files.is_same_file(
            path.parent, fit_state.autosave_path.parent
        ):
            fit_state.autosave_path = None
            self.delete_unused_autosaves()
        if not state.can_be_reopened:
            state.source = str(path)  # no other file has an update's or a transfer's data
        # A fit inherits the prediction preset of the file that it replaces.
        if not state.prediction_preset.source:
            state.prediction_preset = self.preferences.prediction_presets.get(
                str(path.resolve()), state.prediction_preset
            )
        self.save_prediction_preset()
        notice = f"Saved {path.resolve()}."
        if state.pending_exclusion_count:
            notice += " It does not include the exclusions changed since the fit."
        self.active_screen.refresh_title()
        self.active_screen.show_notice(notice)

    def save_prediction_preset(self) -> None:
        """Store the prediction preset under the path of the fit file, if there is one."""
        if path := self.active_screen.fit_state.path:
            self.preferences.add_recent_file(
                path, preset=self.active_screen.state.prediction_preset
            )

    async def prompt_to_save(self, action_label: str) -> None:
        """Offer to save an unsaved fit before the action `action_label` replaces it."""
        choices = {"s": "Save first", "y": f"{action_label} anyway"}
        dialog = ConfirmDialog(
            action_label, "This fit is not saved, and the new one will replace it.", choices
        )
        if self.active_screen.fit_state.is_unsaved and await self.show_dialog(dialog) == "s":
            await self.save_fit()

    async def _confirm_discard_state(self, action_label: str) -> None:
        """Confirm discarding any unsaved state. Raise DialogCancelled if the user declines."""
        if (state := self.state) is None:
            return
        warnings = []
        if is_unsaved := state.fit_state is not None and state.fit_state.is_unsaved:
            warnings.append("The fit is not saved.")
        if state.unsaved_newer_fit:
            warnings.append("The newer fit is not saved: b in Review goes to it.")
        if state.job:
            is_done = state.job.future.done()
            warnings.append(
                "A new fit is waiting: see P." if is_done else "A fit is still running."
            )
        if exclusion_count := state.pending_exclusion_count:
            warnings.append(
                f"{format_count(exclusion_count, 'exclusion')} changed since the last fit."
            )
        choices = {"s": "Save first"} if is_unsaved else {}
        choices["y"] = f"{action_label} anyway"
        if not warnings:
            return
        if await self.show_dialog(ConfirmDialog(action_label, " ".join(warnings), choices)) == "s":
            await self.save_fit()
            await self._confirm_discard_state(action_label)

    @run_as_worker
    async def action_request_quit(self) -> None:
        await self._confirm_discard_state("Quit")
        self.autosaves.delete_all_except(())
        self.exit()

    def action_toggle_ascii_charts(self) -> None:
        self.preferences.set_ascii_charts(not self.preferences.use_ascii_charts)
        self.active_screen.update_view()

    @run_as_worker
    async def action_show_help(self) -> None:
        owners = map(type, [self.active_screen, *self.active_screen.query("*"), self])
        await self.show_dialog(TextDialog("Keys", build_binding_table(group_bindings(owners))))

    @run_as_worker
    async def action_show_palette(self) -> None:
        focused = self.active_screen.focused or self.active_screen
        options = {
            binding.description: SelectOption(
                (node, binding.action),
                binding.description,
                f"{get_primary_key(binding):<7} {binding.tooltip}",
            )
            for node in dict.fromkeys([self.active_screen, *focused.ancestors_with_self])
            for bindings in group_bindings([type(node)]).values()
            for binding in bindings
            if node.check_action(*parse(binding.action)[1:])
        }
        selected = await self.show_dialog(SelectDialog("Commands", list(options.values())))
        node, action = selected.value
        await self.run_action(action, node)

    def save_recovery_files(self) -> None:
        """Save each unsaved fit to the state directory without prompting, as a recent file."""
        if self.state is None:
            return
        fit_state = self.state.fit_state
        job = self.state.job
        fits = [fit_state.fit] if fit_state and fit_state.is_unsaved else []
        fits += filter(None, [self.state.unsaved_newer_fit])
        recovered_paths = {fit_state.autosave_path} if fit_state else set()
        if job and job.future.done() and not job.future.exception():
            fits.append(job.future.result())
            recovered_paths.add(job.autosave_path)
        failure_count = 0
        for fit_number, fit in enumerate(fits, 1):
            name = build_file_name(
                "rescued", self.state.file_stem, time.strftime("%Y%m%d-%H%M%S"), fit_number
            )
            path = get_state_path(name + store.SUFFIX)
            try:
                store.save(fit, path)
            except WavepickError as error:
                failure_count += 1
                self.exit_messages.append(str(error))
            else:
                self.preferences.add_recent_file(path)
                self.exit_messages.append(f"The unsaved fit was saved to {path}")
        if not failure_count:
            self.autosaves.delete_all_except(self.state.get_autosave_paths() - recovered_paths)

    def on_ready(self) -> None:
        if sys.platform != "win32" and not self.is_headless:
            for signal_number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(
                    signal_number, self._handle_signal, signal_number
                )

    def _handle_signal(self, signal_number: int) -> None:
        """Save the recovery files and exit, after a lost connection or a termination signal."""
        if self.return_code is None:
            self.save_recovery_files()
            self.exit(return_code=128 + signal_number)


def start_app(path: str | None) -> None:
    """Run the app. `path` is a data file, a directory, a sample or a fit file to open."""
    engine = EngineProcess()
    app = WavepickApp(engine, path)
    try:
        app.run()
        if app.unhandled_error is not None:
            app.exit_messages.append(log_internal_error(app.unhandled_error))
            app.save_recovery_files()
    finally:
        engine.close()
    with suppress(OSError):  # the terminal may be gone
        for message in app.exit_messages:
            print(escape_unprintable(message), file=sys.stderr)
    if app.return_code:
        sys.exit(app.return_code)
