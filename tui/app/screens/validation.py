"""The Validation screen: the report of the selected model on an independent set."""

from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult

from wavepick.engine.report.formats.text import render_text
from wavepick.engine.report.validation import build_validation_report
from wavepick.engine.report.validation.sections import format_outcome
from wavepick.engine.spectra.sources import find_files
from wavepick.engine.validation.validation_result import ValidationResult
from wavepick.engine.workflows.method_validation import ValidationOptions, validate_files
from wavepick.tui.app.actions.loading import retry_with_options
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.file_picker import FilePicker
from wavepick.tui.app.dialogs.options import OptionsDialog
from wavepick.tui.app.option_parsing import parse_options
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.screens.review.outputs import write_report
from wavepick.tui.app.text import build_line
from wavepick.tui.app.widgets.text_view import TextView

_MAX_TEXT_WIDTH = 100


async def prompt_and_validate(screen: BaseScreen, rank: int) -> None:
    """Prompt for an independent set, and validate the model at `rank` on it."""
    picker = FilePicker(f"Independent samples to validate rank {rank} on", allow_directories=True)
    await _show_validation(screen, rank, await screen.app.show_dialog(picker), {})


async def _show_validation(
    screen: BaseScreen, rank: int, source: Path, raw_options: dict[str, str]
) -> None:
    fit = screen.fit_state.fit
    result, raw_options = await retry_with_options(
        screen.app,
        f"Validating on {source.name}",
        ValidationOptions,
        raw_options,
        lambda options: validate_files(fit, [source], rank, options),
    )
    await screen.app.switch_screen(ValidationScreen(result, rank, source, raw_options))


class ValidationScreen(BaseScreen):
    TITLE = "Validation"
    BINDINGS: ClassVar[BindingList] = [
        bind_key("o", "edit_options", "Limits", "Set the limits and options.", show_in_footer=True),
        bind_key(
            "w",
            "save_report",
            "Save report",
            "Save the report, in the format of its name's ending.",
            show_in_footer=True,
        ),
        bind_key(
            "escape", "app.open_screen('review')", "Review", "Back to Review.", show_in_footer=True
        ),
    ]

    def __init__(
        self, result: ValidationResult, rank: int, source: Path, raw_options: dict[str, str]
    ) -> None:
        super().__init__()
        self._result = result
        self._rank = rank
        self._source = source
        self._raw_options = raw_options
        self._report = build_validation_report(result)
        self._text_view = TextView()

    def compose_content(self) -> ComposeResult:
        yield self._text_view

    def on_mount(self) -> None:
        self.on_resize()

    def on_resize(self) -> None:
        width = max(40, min(_MAX_TEXT_WIDTH, self.app.size.width - 3))
        lines = render_text(self._report, width).splitlines()
        self._text_view.show_text(list(map(build_line, lines)))

    def get_title_parts(self) -> list[str]:
        return [self._source.name, f"rank {self._rank}", format_outcome(self._result.passed)]

    @run_as_worker
    async def action_edit_options(self) -> None:
        dialog = OptionsDialog("Validation", ValidationOptions, self._raw_options)
        await _show_validation(self, self._rank, self._source, await self.app.show_dialog(dialog))

    @run_as_worker
    async def action_save_report(self) -> None:
        references = parse_options(ValidationOptions, self._raw_options)[0].references
        input_paths = find_files([self._source], references)[0]
        if references:
            input_paths.append(Path(references).expanduser())
        await write_report(
            self,
            lambda: self._report,
            "Save the validation report",
            f"{self.build_output_name('validation')}.html",
            append=False,
            input_paths=input_paths,
        )
