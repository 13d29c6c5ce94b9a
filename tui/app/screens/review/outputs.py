"""Review's output actions for the selected model: export, save, edit and print."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.model import Model
from wavepick.engine.report import formats
from wavepick.engine.report.document import Report
from wavepick.engine.report.formats.text import choose_encoding
from wavepick.engine.utils import files
from wavepick.engine.utils.file_append import update_in_place
from wavepick.engine.workflows.output_paths import check_not_input
from wavepick.tui.app.dialogs.confirm import ConfirmDialog
from wavepick.tui.app.dialogs.paths import prompt_output_path
from wavepick.tui.app.dialogs.select import SelectDialog, SelectOption
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.screens.review.summary_pane import edit_text, print_text
lazy from wavepick.engine.codegen import EXPORT_FORMATS, INPUT_MODES, contains_spectra, export
lazy from wavepick.engine.glm.specific import format_specific_model


async def export_model(
    screen: BaseScreen, fit: Fit, rank: int, build_report: Callable[[], Report]
) -> None:
    """Prompt for a format and a path, and export the model at `rank` or its HTML report."""
    app = screen.app
    format_options = [
        SelectOption(name, spec.label, spec.suffix) for name, spec in EXPORT_FORMATS.items()
    ]
    format_options.append(SelectOption("html", "Calibration report", ".html"))
    format_dialog = SelectDialog(f"Export rank {rank} as", format_options)
    format_name = (await app.show_dialog(format_dialog)).value
    if format_name not in EXPORT_FORMATS:
        file_name = f"{screen.build_output_name('report', rank)}.{format_name}"
        title = "Save the calibration report"
        await write_report(screen, build_report, title, file_name, append=False)
        return
    input_options = [
        SelectOption(name, name, description) for name, description in INPUT_MODES.items()
    ]
    input_mode = (await app.show_dialog(SelectDialog("Its input", input_options))).value
    include_data = await _prompt_include_data(screen, fit.model(rank), format_name)
    content = await app.run_cancellable(
        "Exporting", lambda: export(fit, rank, format_name, input_mode, include_data=include_data)
    )
    export_format = EXPORT_FORMATS[format_name]
    file_name = screen.build_output_name("model", rank) + export_format.suffix
    path = await prompt_output_path(app, f"Export as {export_format.label}", file_name)
    files.write_bytes(path, content, replace=True)
    screen.show_notice(f"Exported rank {rank} to {path.resolve()}.")


async def _prompt_include_data(screen: BaseScreen, model: Model, format_name: str) -> bool:
    """Return whether the export may include calibration data, asking only where it could."""
    title = "Calibration data"
    can_list_samples = EXPORT_FORMATS[format_name].can_list_samples
    contents = "every id, reference value and spectrum" if can_list_samples else "those spectra"
    if contains_spectra(model):
        question = f"This model stores the calibration spectra. The file will contain {contents}."
        await screen.app.show_dialog(ConfirmDialog(title, question, {"y": "Export with the data"}))
        return True
    if not can_list_samples:
        return False
    options = [
        SelectOption(False, "Omit", "The model and one empty row"),
        SelectOption(True, "Include", contents.capitalize()),
    ]
    return bool((await screen.app.show_dialog(SelectDialog(title, options))).value)


async def write_summary(
    screen: BaseScreen, rank: int, build_report: Callable[[], Report], *, append: bool
) -> None:
    """Prompt for a format and a path, and save or append the summary of the model at `rank`."""
    title = "Add the summary to a report" if append else "Save the summary"
    last_path = screen.state.report_path if append else None
    last_format = last_path.suffix[1:] if last_path else None
    options = [SelectOption(name, name, spec.label) for name, spec in formats.FORMATS.items()]
    format_name = (await screen.app.show_dialog(SelectDialog(title, options, last_format))).value
    name_parts = ["report"] if append else ["summary", str(rank)]
    if format_name == last_format:
        file_name = str(last_path)
    else:
        file_name = f"{screen.build_output_name(*name_parts)}.{format_name}"
    await write_report(screen, build_report, title, file_name, append=append)


async def write_report(
    screen: BaseScreen,
    build_report: Callable[[], Report],
    title: str,
    file_name: str,
    *,
    append: bool,
    input_paths: Sequence[Path] = (),
) -> None:
    """Write the report in the format of the typed suffix, or else that of `file_name`."""
    path = await prompt_output_path(screen.app, title, file_name, append=append)
    check_not_input(path, input_paths)
    suffixes = (candidate.suffix[1:].lower() for candidate in (path, Path(file_name)))
    format_name = next(suffix for suffix in suffixes if suffix in formats.FORMATS)
    report = await screen.app.run_cancellable("Making the report", build_report)
    await screen.app.run_uncancellable(
        "Writing the report",
        lambda: formats.write(report, path, format_name, append=append, replace=True),
    )
    screen.state.report_path = path
    screen.show_notice(f"{'Added to' if append else 'Saved'} {path.resolve()}.")


async def edit_summary(screen: BaseScreen, report: Report) -> None:
    if (edited_text := edit_text(screen.app, formats.render(report))) is not None:
        name = f"{screen.build_output_name('summary', report.metadata['rank'])}.txt"
        path = await prompt_output_path(screen.app, "Keep your edited summary", name)
        files.write_bytes(path, edited_text.encode(), replace=True)
        screen.show_notice(f"Saved {path.resolve()}.")


async def print_summary(screen: BaseScreen, report: Report) -> None:
    question = "Send the summary to the default printer of the computer that runs wavepick?"
    await screen.app.show_dialog(ConfirmDialog("Print", question, {"y": "Print"}))
    await screen.app.run_uncancellable("Printing", lambda: print_text(formats.render(report)))
    screen.show_notice("Sent to the printer.")


async def add_specific_model(screen: BaseScreen, fit: Fit, rank: int) -> None:
    """Append the model at `rank` to a specific-models file, and set `specific` if it is unset."""
    entry = format_specific_model(fit.model(rank))
    form_values = screen.state.form_values
    name = screen.state.specific_models_path or f"{screen.build_output_name('specific')}.txt"
    path = await prompt_output_path(
        screen.app, "Add to the specific models", str(name), append=True
    )
    await screen.app.run_uncancellable(
        "Adding the model", lambda: update_in_place(path, partial(_append_new_line, entry))
    )
    screen.state.specific_models_path = path
    notice = f"{entry} is in {path.resolve()}."
    if form_values["specific"] in ("none", str(path)):
        form_values["specific"] = str(path)
        notice += " Settings now names that file."
    screen.show_notice(notice)


def _append_new_line(line: str, content: bytes) -> bytes:
    """Return `content` with `line` added in its encoding, unless it already has that line."""
    encoding = choose_encoding(content)
    text = content.decode(encoding, errors="replace").removeprefix("\ufeff")
    if line in text.splitlines():
        return content
    line_ending = "\r\n" if "\r\n" in text else "\n"
    separator = line_ending if text and not text.endswith("\n") else ""
    return content + (separator + line + line_ending).encode(encoding, errors="backslashreplace")
