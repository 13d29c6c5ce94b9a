"""The Predict screen: one model's predictions for a file or directory, and saving them."""

from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.widgets import Static

from wavepick.engine.prediction import Predictions
from wavepick.engine.report.predictions import (
    build_prediction_table,
    format_prediction_notes,
    format_row_note,
    get_display_columns,
)
from wavepick.engine.report.results_file import ResultFormatter, ResultOptions
from wavepick.engine.report.tables import wrap_text
from wavepick.engine.utils import files
from wavepick.engine.utils.formatting import format_count
from wavepick.engine.workflows.batch_prediction import (
    BatchPredictionOptions,
    append_predictions,
    check_output_path,
    predict_files,
)
from wavepick.tui.app.actions.loading import resolve_option_paths, retry_with_options
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.file_picker import FilePicker
from wavepick.tui.app.dialogs.options import OptionsDialog
from wavepick.tui.app.dialogs.paths import (
    build_file_name,
    is_json,
    prompt_output_path,
    prompt_table_path,
)
from wavepick.tui.app.dialogs.text import TextDialog
from wavepick.tui.app.labels import format_with_labels, get_mentioned_parameters
from wavepick.tui.app.option_parsing import format_changed_options, parse_options
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.state.preferences import PredictionPreset
from wavepick.tui.app.text import DIM_STYLE, build_line, format_spectrum_count, join_paragraphs
from wavepick.tui.app.widgets.bars import TextBar, format_divider_title, format_key_hint
from wavepick.tui.app.widgets.text_view import TextView
from wavepick.tui.app.widgets.virtual_list import VirtualList
from wavepick.tui.messages import format_failures_with_flags

_MAX_NOTES = 20
_MAX_FLAG_MESSAGE_LINES = 5
_IDENTIFIER_COLUMNS = ("id", "y")
_OUTLIER_COLUMNS = ("flags", "leverage", "residual")  # shown after the predicted values


class FormattedPredictions(NamedTuple):
    """Predictions with their display text, which is slow to build for a large batch.

    Attributes:
        lines: One line for each spectrum and target.
        flag_messages: The description of each line's flags, or an empty string.
        flagged_count: The number of flagged spectra.
    """

    results: Predictions
    header: Text
    lines: list[Text]
    flag_messages: list[str]
    flagged_count: int
    notes: list[str]
    line_sources: list[tuple[int, int]]
    """The row and the target index of each line."""
    mentioned_parameters: list[str]
    """The parameters that the notes mention."""


def _format_predictions(results: Predictions, notes: list[str]) -> FormattedPredictions:
    columns = [name for name in get_display_columns(results) if name != "model"]
    columns.sort(
        key=lambda name: (
            name not in _IDENTIFIER_COLUMNS,
            name.startswith("score_"),
            name in _OUTLIER_COLUMNS,
        )
    )
    heading, *table_lines = (
        build_prediction_table(results, [*columns, "note"]).to_text().splitlines()
    )
    lines = []
    flag_messages = []
    flagged_rows = set()
    line_sources = []
    for line_index, text in enumerate(table_lines):
        row, target = divmod(line_index, len(table_lines) // len(results))
        flag_message = (
            format_with_labels(format_row_note(results, row, target))
            if results.flags(row, target)
            else ""
        )
        if flag_message:
            flagged_rows.add(row)
        if row not in results.failures or target == 0:
            line_sources.append((row, target))
        if row not in results.failures:
            lines.append(build_line((f"! {text}", "yellow") if flag_message else f"  {text}"))
            flag_messages.append(f"{results.ids[row]}: {flag_message}." if flag_message else "")
        elif target == 0:
            lines.append(build_line((f"! {results.ids[row]}  No result: {flag_message}", "red")))
            flag_messages.append(flag_message)
    notes = [*format_prediction_notes(results), *notes]
    formatted_notes = list(map(format_with_labels, notes))
    return FormattedPredictions(
        results,
        build_line((f"  {heading}", "bold")),
        lines,
        flag_messages,
        len(flagged_rows),
        formatted_notes,
        line_sources,
        get_mentioned_parameters(*notes),
    )


async def prompt_and_predict(screen: BaseScreen) -> None:
    """Prompt for a file or directory, and predict it with the model selected in Review."""
    last_source = screen.state.prediction_preset.source
    title = f"Spectra to predict by rank {screen.fit_state.rank}"
    picker = FilePicker(
        title, start_path=Path(last_source) if last_source else None, allow_directories=True
    )
    await _show_predictions(screen, await screen.app.show_dialog(picker))


async def _show_predictions(
    screen: BaseScreen, source: Path, option_texts: dict[str, str] | None = None
) -> None:
    state = screen.state
    fit = screen.fit_state.fit
    rank = fit.resolve_rank(screen.fit_state.rank)
    preset = state.prediction_preset

    def run_prediction(options: BatchPredictionOptions) -> FormattedPredictions:
        result_paths = [Path(name) for name in (preset.saved_path, preset.appended_path) if name]
        file_notes: list[str] = []
        results = predict_files(
            fit,
            [source],
            options,
            rank=rank,
            level=state.confidence_level,
            on_file_notes=file_notes.extend,
            ignored_paths=result_paths,
        )
        return _format_predictions(results, [*file_notes, *results.notes])

    option_texts = preset.options if option_texts is None else option_texts
    busy_text = f"Predicting {source.name}"
    formatted, option_texts = await retry_with_options(
        screen.app, busy_text, BatchPredictionOptions, option_texts, run_prediction
    )
    preset.source = str(source)
    preset.options = resolve_option_paths(option_texts)
    screen.app.save_prediction_preset()
    await screen.app.switch_screen(PredictScreen(formatted))


class PredictScreen(BaseScreen):
    TITLE = "Predict"
    BINDINGS: ClassVar[BindingList] = [
        bind_key("w", "save", "Save", "Save the results as CSV or JSON.", show_in_footer=True),
        bind_key(
            "A", "append", "Append", "Add the new rows to a results file.", show_in_footer=True
        ),
        bind_key(
            "L",
            "edit_result_options",
            "LIMS",
            "Set the saved columns, decimals and delimiter.",
            show_in_footer=True,
        ),
        bind_key(
            "a", "toggle_average", "Average", "Average repeat scans, or stop.", show_in_footer=True
        ),
        bind_key(
            "o",
            "edit_options",
            "Options",
            "Resample, group scans, join a lab sheet.",
            show_in_footer=True,
        ),
        bind_key("r", "reread", "Reread", "Read the file or folder again.", show_in_footer=True),
        bind_key(
            "p",
            "predict_other",
            "Other spectra",
            "Predict another file or folder.",
            show_in_footer=True,
        ),
        bind_key("g", "next_flagged", "Next flagged", "Go to the next row that has a flag."),
        bind_key("n", "show_notes", "Notes", "Show every remark, and why a row has no result."),
        bind_key(
            "escape", "app.open_screen('review')", "Back", "Go back to Review.", show_in_footer=True
        ),
    ]

    def __init__(self, formatted: FormattedPredictions) -> None:
        super().__init__()
        self._formatted = formatted
        self._results = formatted.results
        self._flagged_indices = [
            index for index, message in enumerate(formatted.flag_messages) if message
        ]
        self._text_view = TextView()
        self._divider = TextBar(fill="─")
        self._flag_label = Static(id="flag-message")

    @property
    def _preset(self) -> PredictionPreset:
        return self.state.prediction_preset

    @property
    def _source(self) -> Path:
        return Path(self._preset.source)

    def compose_content(self) -> ComposeResult:
        yield self._text_view
        yield self._flag_label
        yield self._divider
        # Options persist between sessions, so those in effect must be visible.
        options_text = format_changed_options(
            parse_options(BatchPredictionOptions, self._preset.options)[0]
        )
        # The leading notes count the flags, which the rows already show.
        other_notes = self._formatted.notes[len(self._results.count_flags()) :][:_MAX_NOTES]
        yield Static(
            build_line(
                (options_text and f"With {options_text}. ", DIM_STYLE), " ".join(other_notes)
            ),
            id="prediction-notes",
        )

    def on_mount(self) -> None:
        self._text_view.show_text(self._formatted.lines, self._formatted.header)
        self._flag_label.display = bool(self._flagged_indices)
        count_text = "Nothing is flagged"
        hints = Text()
        if self._flagged_indices:
            count_text = f"{self._formatted.flagged_count:,} flagged"
            hints = format_key_hint("g", "Next flagged")
        if failure_count := len(self._results.failures):
            count_text += f", {failure_count:,} with no result"
        self._divider.set_texts(
            format_divider_title(count_text), hints + format_key_hint("n", "Notes")
        )

    def on_resize(self) -> None:
        """Fit the label to the longest flag message, because its hint comes last."""
        longest_message = max(self._formatted.flag_messages, key=len, default="")
        line_count = len(wrap_text(longest_message, max(1, self.app.size.width - 2)))
        self._flag_label.styles.height = min(line_count, _MAX_FLAG_MESSAGE_LINES)

    @on(VirtualList.Moved)
    def _show_flag_message(self) -> None:
        self._flag_label.update(
            build_line((self._formatted.flag_messages[self._text_view.cursor], "bold")),
            layout=False,
        )

    def get_title_parts(self) -> list[str]:
        results = self._results
        is_averaged = results.scan_counts is not None
        count_text = (
            format_count(len(results), "average")
            if is_averaged
            else format_spectrum_count(len(results))
        )
        level = [] if results.classes else [f"{results.level * 100:g}%"]
        target_names = self.fit_state.fit.settings.y if results.classes else results.targets
        return [
            self._source.name,
            ", ".join(target_names),
            count_text,
            f"rank {results.rank}",
            *level,
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_flagged" or bool(self._flagged_indices)

    def action_next_flagged(self) -> None:
        later_indices = (index for index in self._flagged_indices if index > self._text_view.cursor)
        self._text_view.move_cursor_to(next(later_indices, self._flagged_indices[0]))

    @run_as_worker
    async def action_reread(self) -> None:
        await _show_predictions(self, self._source)

    @run_as_worker
    async def action_predict_other(self) -> None:
        await prompt_and_predict(self)

    @run_as_worker
    async def action_toggle_average(self) -> None:
        option_texts = {
            "average": "on" if self._results.scan_counts is None else "off",
            "group": "auto",
        }
        await _show_predictions(self, self._source, self._preset.options | option_texts)

    @run_as_worker
    async def action_edit_options(self) -> None:
        row, target = self._formatted.line_sources[self._text_view.cursor]
        focus_candidates = get_mentioned_parameters(format_row_note(self._results, row, target))
        focus_candidates += self._formatted.mentioned_parameters
        option_texts = self._preset.options
        dialog = OptionsDialog(
            "Predict options",
            BatchPredictionOptions,
            option_texts,
            focus_candidates=focus_candidates,
        )
        await _show_predictions(self, self._source, await self.app.show_dialog(dialog))

    @property
    def _result_options(self) -> ResultOptions:
        return parse_options(ResultOptions, self._preset.result_options)[0]

    @run_as_worker
    async def action_edit_result_options(self) -> None:
        self._preset.result_options = await self.app.show_dialog(
            OptionsDialog(
                "The results file",
                ResultOptions,
                self._preset.result_options,
                lambda options: ResultFormatter(self._results, options),
            )
        )
        self.app.save_prediction_preset()
        formatter = ResultFormatter(format_failures_with_flags(self._results), self._result_options)
        first_line = (
            formatter.encode_table(formatter.build_table(slice(1))).decode().splitlines()[0]
        )
        self.show_notice(f"w and A now write rows such as {first_line}")

    @run_as_worker
    async def action_save(self) -> None:
        formatter = ResultFormatter(format_failures_with_flags(self._results), self._result_options)
        name = self._source.stem
        path = await prompt_table_path(
            self.app, "Save the results", build_file_name(name, "predicted")
        )
        check_output_path(path, self._source, self._preset.options.get("references"), self._results)
        chunks = formatter.iter_json_chunks() if is_json(path) else formatter.iter_csv_chunks()
        content = await self.app.run_cancellable("Formatting the results", lambda: b"".join(chunks))
        await self.app.run_uncancellable(
            "Saving", lambda: files.write_bytes(path, content, replace=True)
        )
        self._preset.saved_path = str(path.resolve())
        self.app.save_prediction_preset()
        self.show_notice(
            " ".join([f"Saved {path.resolve()}.", *formatter.describe_masked_results()])
        )

    @run_as_worker
    async def action_append(self) -> None:
        app = self.app
        preset = self._preset
        result_options = self._result_options
        name = preset.appended_path or f"{self.build_output_name('results')}.csv"
        hint = "A CSV file. Spectra that it already has are skipped."
        path = (await prompt_output_path(app, "Add to", name, hint=hint, append=True)).resolve()
        results = format_failures_with_flags(self._results)
        if path.parent == self._source:  # the log itself was read as spectra
            rows = range(len(results))
            results = results.take([row for row in rows if results.files[row] != path.name])
        appended, message = await app.run_uncancellable(
            "Adding", lambda: append_predictions(path, results, result_options)
        )
        preset.appended_path = str(path)
        app.save_prediction_preset()
        masking_notes = ResultFormatter(appended, result_options).describe_masked_results()
        self.show_notice(" ".join([message, *masking_notes]))

    @run_as_worker
    async def action_show_notes(self) -> None:
        notes = [
            *self._formatted.notes,
            *map(format_with_labels, self._results.error_messages),
        ]
        await self.app.show_dialog(
            TextDialog("Notes", join_paragraphs(notes or ["Nothing is flagged."]))
        )
