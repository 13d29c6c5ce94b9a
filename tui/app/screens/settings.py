"""The Settings screen: the form, the cost estimate and the equivalent command line."""

import asyncio
import shlex
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.widgets import Static

from wavepick.engine.errors import SettingsError, Stopped
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.formatting import format_count, format_duration
from wavepick.engine.workflows.cost_estimate import count_fits
from wavepick.engine.workflows.method_registry import ALL_METHODS, AUTO_METHODS, METHODS
from wavepick.tui.app.actions import fitting
from wavepick.tui.app.base_app import format_error, run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.confirm import ConfirmDialog
from wavepick.tui.app.dialogs.file_picker import FilePicker
from wavepick.tui.app.dialogs.paths import build_file_name, prompt_output_path
from wavepick.tui.app.labels import format_setting_label, get_error_parameters
from wavepick.tui.app.option_parsing import format_options
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.text import DIM_STYLE, ERROR_STYLE, SUCCESS_STYLE, build_line
from wavepick.tui.app.widgets.bars import TextBar
from wavepick.tui.app.widgets.form import Form

LONG_FIT_SECONDS = 600
_DEBOUNCE_SECONDS = 0.3
# One thread, so that a count that further typing has made obsolete is cancelled before it starts.
_FIT_COUNT_EXECUTOR = ThreadPoolExecutor(1)
_PREPROCESS_SUGGESTIONS = (
    "none",
    "auto",
    "snv",
    "msc",
    "snv+detrend",
    "sg:11:2:1",
    "snv+sg:11:2:1",
    "sg:11:2:2",
)
_MAX_TEST_COLUMN_VALUES = 4


def _suggest_methods() -> list[str]:
    """Return `auto`, `all`, each method, and one pair as an example of the list syntax."""
    first, second, *_ = METHODS
    return [AUTO_METHODS, ALL_METHODS, *METHODS, f"{first},{second}"]


def _suggest_test_sets(data: Spectra) -> list[str]:
    """Return a `column=value` rule for each value of the columns with few distinct values."""
    values_by_column = {name: sorted(set(cells) - {""}) for name, cells in data.columns.items()}
    return [
        f"{name}={value}"
        for name, values in values_by_column.items()
        if 1 < len(values) <= _MAX_TEST_COLUMN_VALUES
        for value in values
    ]


class SettingsScreen(BaseScreen):
    TITLE = "Settings"
    BINDINGS: ClassVar[BindingList] = [
        bind_key("f", "start_fit", "Fit", "Start the fit.", show_in_footer=True),
        bind_key(
            "b",
            "select_all_methods",
            "Try everything",
            "Set method all and preprocess auto.",
            show_in_footer=True,
        ),
        bind_key(
            "w", "save_settings", "Save", "Save the settings as a TOML file.", show_in_footer=True
        ),
        bind_key(
            "o", "load_settings", "Read", "Read settings from a TOML file.", show_in_footer=True
        ),
        bind_key(
            "r",
            "reset_settings",
            "Reset",
            "Give all but the reference their defaults.",
            show_in_footer=True,
        ),
        bind_key(
            "c", "show_command_line", "Command line", "Show and copy the same fit as a command."
        ),
        bind_key(
            "X", "list_exclusions", "Exclusions", "List the excluded samples, to restore one."
        ),
        bind_key("escape", "go_back", "Back", "Go back to Data."),
    ]

    def compose_content(self) -> ComposeResult:
        columns = list(self.state.data.columns)
        suggestions = {
            "y": columns,
            "method": _suggest_methods(),
            "preprocess": _PREPROCESS_SUGGESTIONS,
            "group": ["auto", "none", *columns],
            "test": ["none", *_suggest_test_sets(self.state.data), "kennard-stone:25%"],
        }
        self._form = Form(Settings, self.state.form_values, suggestions)
        self._estimate_bar = TextBar()
        self._command_label = Static(id="command")
        self._estimate_stop_event = Event()
        yield self._form
        yield self._estimate_bar
        yield self._command_label

    def on_mount(self) -> None:
        self.app.engine.start()
        self._handle_form_changed()

    def on_unmount(self) -> None:
        self._estimate_stop_event.set()

    def get_title_parts(self) -> list[str]:
        exclusion_parts = (
            [f"{len(self.state.exclusions):,} excluded (X)"] if self.state.exclusions else []
        )
        return [self.state.data.name, self.state.data.axis.describe(), *exclusion_parts]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self._form.is_editing

    def highlight_error(self, error: Exception) -> None:
        self._form.focus_first_setting(get_error_parameters(error))

    def _format_command_line(self) -> str:
        state = self.state
        arguments = ["wavepick", "fit", state.source, *state.parsed_read_options.to_cli_args()]
        arguments += self._form.options.to_cli_args()
        if state.exclusions:
            # On the command line, an id without #1 also excludes the rows that repeat it.
            ids = set(state.data.ids)
            excluded_ids = (
                f"{sample_id}#1" if f"{sample_id}#2" in ids else sample_id
                for sample_id in state.exclusions
            )
            arguments += ["--exclude", ",".join(excluded_ids)]
        if sys.platform == "win32":
            return subprocess.list2cmdline(arguments)
        return shlex.join(arguments)

    @on(Form.Changed)
    def _handle_form_changed(self) -> None:
        self._command_label.update(
            build_line((f"$ {self._format_command_line()}", DIM_STYLE)), layout=False
        )
        self._estimate_stop_event.set()
        self._estimate_stop_event = Event()
        self._update_estimate(self._estimate_stop_event)

    @work(exclusive=True)
    async def _update_estimate(self, stop_event: Event) -> None:
        if self._form.errors:
            self._show_invalid_settings(self._form.errors)
            return
        data = self.state.data
        settings = self._form.options
        engine = self.app.engine
        try:
            fitting.check_fittable(self.state)
            fit_count = await asyncio.wrap_future(
                _FIT_COUNT_EXECUTOR.submit(count_fits, data, settings)
            )
            count_text = format_count(fit_count, "fit") if fit_count else "No wavelength search"
            prefix = build_line((f" {count_text}", "bold"), ", ")
            status = "timing…" if engine.is_ready else "preparing the search (slow the first time)…"
            self._estimate_bar.set_texts(
                prefix + build_line(("a fit is running" if self.state.job else status, DIM_STYLE))
            )
            await asyncio.sleep(_DEBOUNCE_SECONDS)
            estimate = await asyncio.wrap_future(
                engine.submit("estimate_cost", stop_event, data, settings)
            )
        except Stopped:
            return
        except Exception as error:
            self._show_estimate_error(error)
            return
        duration_text = f"about {format_duration(estimate.seconds)}"
        if estimate.seconds > LONG_FIT_SECONDS:
            prefix.stylize(ERROR_STYLE)
            self._estimate_bar.set_texts(
                prefix + build_line((f"{duration_text}. LONG: try smaller sizes.", ERROR_STYLE))
            )
        else:
            self._estimate_bar.set_texts(prefix + build_line((duration_text, SUCCESS_STYLE)))

    def _show_invalid_settings(self, names: Iterable[str]) -> None:
        labels = ", ".join(map(format_setting_label, names))
        self._estimate_bar.set_texts(build_line((f" No estimate: correct {labels}.", ERROR_STYLE)))

    def _show_estimate_error(self, error: Exception) -> None:
        if isinstance(error, SettingsError) and error.parameter in Settings.model_fields:
            self._form.set_error(error)
            self._show_invalid_settings([error.parameter])
        else:
            self._estimate_bar.set_texts(build_line((" No estimate:", ERROR_STYLE)))
            self._command_label.update(build_line((format_error(error), ERROR_STYLE)), layout=False)

    def _get_validated_settings(self) -> Settings:
        """Return the form's settings, or focus the first invalid one and raise its error."""
        if self._form.errors:
            name, error = next(iter(self._form.errors.items()))
            self._form.focus_setting(name)
            raise error
        return self._form.options

    def action_select_all_methods(self) -> None:
        self._form.set_values(method=ALL_METHODS, preprocess="auto")
        self.show_notice("Every method on each usual chain, far slower than auto: f starts.")

    def action_go_back(self) -> None:
        self.app.action_open_screen("data")

    @run_as_worker
    async def action_start_fit(self) -> None:
        settings = self._get_validated_settings()
        self._estimate_stop_event.set()
        await fitting.start_fit(self.app, self.state.data, settings)

    @run_as_worker
    async def action_save_settings(self) -> None:
        settings = self._get_validated_settings()
        name = f"{build_file_name(self.state.file_stem, *settings.y)}.toml"
        path = await prompt_output_path(self.app, "Save the settings", name)
        settings.save(path, replace=True)
        self.show_notice(f"Saved {path.resolve()}.")

    @run_as_worker
    async def action_load_settings(self) -> None:
        path = await self.app.show_dialog(FilePicker("Read settings", start_path=Path.cwd()))
        raw_values = format_options(Settings.read(path))
        self._form.set_values(**raw_values | {"y": raw_values["y"] or self._form.raw_values["y"]})
        self.show_notice(f"Read {path}.")

    @run_as_worker
    async def action_reset_settings(self) -> None:
        question = "Give every setting but the reference its default?"
        await self.app.show_dialog(ConfirmDialog("Reset", question, {"y": "Reset"}))
        self._form.set_values(**format_options(Settings()) | {"y": self._form.raw_values["y"]})

    @run_as_worker
    async def action_show_command_line(self) -> None:
        command = self._format_command_line()
        await self.app.show_dialog(
            ConfirmDialog("The same fit as a command", command, {"c": "Copy"})
        )
        self.app.copy_to_clipboard(command)
        self.show_notice(
            "Sent to the clipboard. If your terminal ignores that, w saves the settings."
        )

    @run_as_worker
    async def action_list_exclusions(self) -> None:
        await fitting.prompt_restore_sample(self)
        self.refresh_title()
        self._handle_form_changed()
