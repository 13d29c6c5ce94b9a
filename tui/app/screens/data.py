"""The Data screen: a summary of the data, the spectra and the candidate reference columns."""

from collections import Counter
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal

from wavepick.engine.errors import DataError, WavepickError
from wavepick.engine.preprocessing.registry import STEPS, format_step_usage
from wavepick.engine.report.charts.spectra import SpectraPreview, build_histogram, describe_columns
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.utils.formatting import format_count, format_list
from wavepick.tui.app.actions.loading import prompt_reference_file, read_spectra
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.input import InputDialog
from wavepick.tui.app.dialogs.options import OptionsDialog
from wavepick.tui.app.dialogs.text import TextDialog
from wavepick.tui.app.labels import format_with_labels, get_mentioned_parameters
from wavepick.tui.app.option_parsing import format_changed_options, parse_options
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.text import (
    DIM_STYLE,
    build_line,
    format_spectrum_count,
    join_paragraphs,
    pad_or_truncate,
)
from wavepick.tui.app.widgets.bars import TextBar, format_key_hint
from wavepick.tui.app.widgets.chart_view import ChartView
from wavepick.tui.app.widgets.virtual_list import VirtualList
lazy from wavepick.engine.workflows.method_registry import allows_classes, requires_classes
lazy from wavepick.tui.app.screens.explore import ExploreScreen

_NO_COLUMNS_MESSAGE = "No reference values: l joins a lab sheet."
_MAX_CATEGORICAL_VALUES = 5  # so few distinct numbers probably label batches or classes


class DataScreen(BaseScreen):
    TITLE = "Data"
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "enter",
            "select_reference",
            "Use column",
            "Take the marked column as reference.",
            show_in_footer=True,
        ),
        bind_key(
            "o",
            "explore_spectra",
            "Explore",
            "Find outlying spectra by PCA or ROBPCA.",
            show_in_footer=True,
        ),
        bind_key(
            "p",
            "preview_preprocessing",
            "Preprocess",
            "Try a preprocessing chain.",
            show_in_footer=True,
        ),
        bind_key(
            "l",
            "join_reference_file",
            "Lab sheet",
            "Join a sheet of reference values.",
            show_in_footer=True,
        ),
        bind_key(
            "r", "edit_read_options", "Reading", "Change how the file is read.", show_in_footer=True
        ),
        bind_key("n", "show_notes", "Notes", "Show all that the reader decided or left out."),
        bind_key("right", "highlight_spectrum(1)", "Next spectrum", "Mark the next spectrum."),
        bind_key(
            "left", "highlight_spectrum(-1)", "Previous spectrum", "Mark the previous spectrum."
        ),
        bind_key("escape", "app.open_screen('start')", "Back", "Go back to Start."),
    ]

    def compose_content(self) -> ComposeResult:
        self._columns = describe_columns(self.state.data)
        self._highlighted_row: int | None = None
        self._column_list = VirtualList(placeholder=_NO_COLUMNS_MESSAGE)
        self._histogram_view = ChartView()
        self._summary_bar = TextBar()
        self._notes_bar = TextBar()
        self._spectra_view = ChartView(id="spectra")
        yield self._summary_bar
        yield self._notes_bar
        yield Horizontal(self._column_list, self._histogram_view, id="columns")
        yield TextBar(fill="─")
        yield self._spectra_view

    def on_mount(self) -> None:
        data = self.state.data
        summary_parts = [format_spectrum_count(len(data)), data.axis.describe(), data.value_unit]
        if data.group_column:
            summary_parts.append(
                format_count(len(set(data.get_column(data.group_column))), "sample")
            )
        self._summary_bar.set_texts(
            build_line(" ", ("; ".join(filter(None, summary_parts)), "bold"))
        )
        if notes := self._get_read_notes():
            notes_hint = format_key_hint("n", format_count(len(notes), "note"))
            self._notes_bar.set_texts(build_line((f" {notes[0]}", "yellow")), notes_hint)
        header = build_line((f" {'Column':<16}{'Values':>7}  Range", "bold"))
        self._column_list.set_rows(
            len(self._columns), self._format_row, header, self._guess_reference_index()
        )
        try:
            self._preview = SpectraPreview.from_spectra(
                data, self.state.form_values["preprocess"].split(";")[0]
            )
        except WavepickError:
            self._preview = SpectraPreview.from_spectra(data)
        self.update_view()

    def _get_read_notes(self) -> list[str]:
        """Return the reader's notes, after the read options, which persist between sessions."""
        notes = list(map(format_with_labels, self.state.data.notes))
        if options_text := format_changed_options(self.state.parsed_read_options):
            notes.insert(0, f"Read with {options_text}")
        return notes

    def _guess_reference_index(self) -> int:
        names = [column.name for column in self._columns]
        if self.state.form_values["y"] in names:
            return names.index(self.state.form_values["y"])
        candidates = [
            column for column in self._columns if column.name != self.state.data.group_column
        ]
        continuous_columns = [
            column
            for column in candidates
            if column.numeric_count and column.distinct_count > _MAX_CATEGORICAL_VALUES
        ]
        return next((names.index(column.name) for column in [*continuous_columns, *candidates]), 0)

    def _format_row(self, index: int) -> Text:
        column = self._columns[index]
        name = f" {pad_or_truncate(column.name, 16)}"
        if not column.numeric_count:
            return build_line(
                name, (f"{'text':>7}  {column.distinct_count:,} different", DIM_STYLE)
            )
        return build_line(
            name, f"{column.numeric_count:>7,}  {column.minimum:.4g} to {column.maximum:.4g}"
        )

    @on(VirtualList.Moved)
    def _show_histogram(self) -> None:
        if self._columns:
            data = self.state.data
            name = self._columns[self._column_list.cursor].name
            counts = Counter(filter(None, data.get_column(name))).most_common()
            value_summary = format_list(
                [f"{text}\N{NO-BREAK SPACE}({count:,})" for text, count in counts], 6
            )
            self._histogram_view.show_chart(
                build_histogram(data, name),
                value_summary,
                ascii_only=self.app.preferences.use_ascii_charts,
            )

    def _show_spectra(self, preview: SpectraPreview) -> None:
        try:
            self._spectra_view.show_chart(
                preview.build_chart(self._highlighted_row),
                ascii_only=self.app.preferences.use_ascii_charts,
            )
        except DataError as error:
            self._spectra_view.show_chart(None, format_with_labels(error.message))

    def update_view(self) -> None:
        self._show_histogram()
        self._show_spectra(self._preview)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("edit_read_options", "join_reference_file"):
            return self.state.read_options is not None
        return action != "select_reference" or bool(self._columns)

    def action_highlight_spectrum(self, offset: int) -> None:
        """Move the highlight by `offset` rows. Past either end, no row is highlighted."""
        row_count = len(self.state.data)
        current_row = row_count if self._highlighted_row is None else self._highlighted_row
        row = (current_row + offset) % (row_count + 1)
        self._highlighted_row = None if row == row_count else row
        self._show_spectra(self._preview)

    def action_select_reference(self) -> None:
        column = self._columns[self._column_list.cursor]
        form_values = self.state.form_values
        form_values["y"] = column.name
        settings, _ = parse_options(Settings, {"method": form_values["method"]})
        is_suitable = (
            not requires_classes(settings) if column.numeric_count else allows_classes(settings)
        )
        if not is_suitable:
            form_values["method"] = Settings().format_value("method")
        self.app.action_open_screen("settings")

    @run_as_worker
    async def action_explore_spectra(self) -> None:
        await self.app.switch_screen(ExploreScreen(self.state.data, "data"))

    @run_as_worker
    async def action_preview_preprocessing(self) -> None:
        data = self.state.data
        step_usages = "  ".join(map(format_step_usage, STEPS))
        dialog = InputDialog(
            "Preprocessing",
            self._preview.pipeline.name,
            f"Join steps with +, as in snv+sg:11:2:1. The steps:\n{step_usages}",
            lambda text: self._show_spectra(SpectraPreview.from_spectra(data, text)),
        )
        try:
            self._preview = SpectraPreview.from_spectra(
                data, await self.app.show_dialog(dialog.add_class("top"))
            )
            self.state.form_values["preprocess"] = self._preview.pipeline.name
        finally:
            self._show_spectra(self._preview)

    @run_as_worker
    async def action_show_notes(self) -> None:
        notes = self._get_read_notes() or ["Everything in the file was read as it stands."]
        await self.app.show_dialog(TextDialog("Notes on reading", join_paragraphs(notes)))

    @run_as_worker
    async def action_edit_read_options(self) -> None:
        raw_values = self.state.read_options or {}
        mentioned_parameters = get_mentioned_parameters(*self.state.data.notes)
        dialog = OptionsDialog(
            "Reading options", ReadOptions, raw_values, focus_candidates=mentioned_parameters
        )
        await self._reload_data(await self.app.show_dialog(dialog))

    @run_as_worker
    async def action_join_reference_file(self) -> None:
        await self._reload_data(
            await prompt_reference_file(self.app, self.state.read_options or {})
        )

    async def _reload_data(self, raw_values: dict[str, str]) -> None:
        state = self.state
        state.data, state.read_options = await read_spectra(self.app, state.source, raw_values)
        ids = set(state.data.ids)
        state.exclusions = {
            sample_id: reason for sample_id, reason in state.exclusions.items() if sample_id in ids
        }
        if not state.source.startswith("sample:"):
            self.app.preferences.add_recent_file(Path(state.source), state.read_options)
        await self.app.show_screen("data")
