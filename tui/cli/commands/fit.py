"""`wavepick fit`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from wavepick.engine.errors import Stopped
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.report.answer import build_answer_table, format_answer_title, has_answer
from wavepick.engine.report.comparison import iter_comparison_tables
from wavepick.engine.report.formats.text import render_text_blocks
from wavepick.engine.report.history import iter_update_blocks
from wavepick.engine.report.identity import format_identity_lines
from wavepick.engine.report.model_table import build_model_table
from wavepick.engine.report.overview import (
    build_overview,
    format_answer_notes,
    format_recommendation_lines,
    format_search_lines,
    select_best_ranks,
)
from wavepick.engine.report.tables import format_json
from wavepick.engine.store import SUFFIX, is_fit_file
from wavepick.engine.utils import files
from wavepick.engine.utils.formatting import format_count, format_duration, format_list
from wavepick.engine.workflows.identity_editing import IdentityOptions, apply_identity_options
from wavepick.engine.workflows.output_paths import check_not_input
from wavepick.tui.cli.console import interrupt_on_termination, print_stderr, wrap_paragraph
from wavepick.tui.cli.data_input import list_input_files
from wavepick.tui.cli.fit_inputs import add_fit_flags, load_fit_inputs, resolve_settings
from wavepick.tui.cli.flags import SectionedCommand, add_flags
from wavepick.tui.cli.model_list import build_compact_table
from wavepick.tui.cli.output import (
    TABLE_FORMATS,
    OutputWriter,
    add_format_option,
    check_fit_path,
    force_option,
)
from wavepick.tui.cli.progress_bar import show_progress_bar
lazy from wavepick.engine.workflows.checkpointed_fit import (
    fit_and_save,
    resolve_checkpoint_path,
    save_with_fallback,
)
lazy from wavepick.engine.workflows.preparation import prepare_dataset


@click.command(cls=SectionedCommand)
@click.argument("data", nargs=-1, metavar="DATA...")
@click.option(
    "-o", "--output", metavar="FIT", help=f"The fit file. Default: DATA's name with {SUFFIX}, here."
)
@force_option
@add_format_option(TABLE_FORMATS, "How the best models are printed. Default: table.")
@click.option("--save-config", metavar="FILE", help="Write the settings as TOML; needs no DATA.")
@click.option("--resume", is_flag=True, help="Continue a fit that was interrupted.")
@add_fit_flags
@add_flags(IdentityOptions, "identity_values")
def command(
    data: tuple[str, ...],
    output: str | None,
    force: bool,
    format_name: str | None,
    save_config: str | None,
    resume: bool,
    config: str | None,
    setting_values: dict[str, Any],
    read_options: dict[str, Any],
    identity_values: dict[str, Any],
) -> None:
    """Search for models, save them and recommend one.

    DATA is files, a folder, sample:tecator or sample:coffee. A fit file brings its data, settings
    and exclusions, which flags can change. A fit file with new data adds those to its rows, and
    compares the old model with the new one.

    \b
    For example:
      wavepick fit sample:tecator --y fat --test set=test
      wavepick fit scans --references lab.csv --y protein -o protein.wpk
      wavepick fit protein.wpk this-year.csv -o protein-2.wpk
    """
    config_path = Path(save_config).expanduser() if save_config else None
    if not data:
        if config_path is None:
            raise click.UsageError("Name the DATA to fit, such as sample:tecator.")
        resolve_settings(config, setting_values).save(config_path, replace=force)
        print_stderr(f"Saved the settings in {config_path}.")
        return
    path = Path(output).expanduser() if output else _get_default_path(data)
    _check_paths(list_input_files(data, read_options), path, config_path, force)
    checkpoint_path = resolve_checkpoint_path(path, resume=resume, replace=force)
    inputs = load_fit_inputs(data, config, setting_values, read_options)
    settings = inputs.settings
    check_not_input(
        path, filter(None, [config, settings.test, settings.specific, settings.exclude_file])
    )
    try:
        with interrupt_on_termination() as stop, show_progress_bar() as listener:
            dataset = prepare_dataset(inputs.data, settings)
            identity = apply_identity_options(
                dataset.identity, IdentityOptions(**identity_values), dataset.settings.y
            )
            result, save_result = fit_and_save(
                replace(dataset, identity=identity),
                partial(save_with_fallback, path=path, replace=force),
                checkpoint_path,
                resume=resume,
                previous_fit=inputs.previous_fit,
                listener=listener,
                stop=stop,
            )
    except KeyboardInterrupt, Stopped:
        if checkpoint_path.exists():
            print_stderr(f"To continue from {checkpoint_path}, repeat the command with --resume.")
        raise
    print_stderr(*format_identity_lines(result.identity, result.settings.y))
    if excluded_ids := list(result.exclusions):
        print_stderr(
            f"Excluded {format_count(len(excluded_ids), 'row')}: {format_list(excluded_ids)}."
        )
    print_stderr(*(note for note in result.notes if note not in inputs.spectra.notes))
    if not save_result.error:
        duration = format_duration(result.seconds)
        print_stderr(
            f"Saved {format_count(len(result.models), 'model')} in {path}, after {duration}."
        )
    _print_result(result, save_result.path, OutputWriter(format=format_name or "table"))
    if save_result.error:
        raise save_result.error
    if config_path:
        settings.save(config_path, replace=force)


def _get_default_path(data: Sequence[str]) -> Path:
    first_source = Path(data[0].removeprefix("sample:"))
    name = first_source.resolve().name if first_source.is_dir() else first_source.stem
    is_update = len(data) > 1 and any(map(is_fit_file, data))
    stem = name or "fit"
    return Path(f"{stem}-updated{SUFFIX}" if is_update else f"{stem}{SUFFIX}")


def _check_paths(
    input_paths: list[Path], path: Path, config_path: Path | None, force: bool
) -> None:
    check_fit_path(path, (source for source in input_paths if not is_fit_file(source)), force)
    if config_path:
        check_not_input(config_path, [path, *input_paths])
        files.check_writable(config_path, replace=force)


def _print_result(result: Fit, path: Path | None, output: OutputWriter) -> None:
    update_text = render_text_blocks(iter_update_blocks(result), output.width or 79)
    if output.format == "json":
        output.write_content(format_json({"file": path and str(path), **build_overview(result)}))
    elif output.format == "csv":
        output.write_table(build_model_table(result, select_best_ranks(result)))
        print_stderr(
            *format_search_lines(result),
            *filter(None, format_recommendation_lines(result)),
            *update_text.splitlines(),
        )
    else:
        update_section = update_text and f"\nThe old model beside the new:\n{update_text}"
        if _is_brief(result):
            if path:
                print_stderr(f"To list them: wavepick models {path}")
            model_tables = ""
        else:
            model_tables = _format_model_tables(result, output.width)
        if has_answer(result):
            sections = [model_tables, update_section, _format_answer(result, output.width)]
        else:
            recommendation = _wrap_paragraphs(format_recommendation_lines(result), output.width)
            sections = [model_tables, "\n", recommendation, update_section]
        output.write_content("".join(sections))


def _is_brief(result: Fit) -> bool:
    """Return whether the answer says it all: a validated fit of one reference, by default."""
    return (
        "method" not in result.settings.changed()
        and result.recommendation.headline_rmse is not None
        and len(result.settings.y) == 1
    )


def _format_model_tables(result: Fit, width: int | None) -> str:
    text = "\nThe best model of each size:\n"
    text += build_compact_table(result, select_best_ranks(result)).to_text(width)
    for title, table in iter_comparison_tables(result):
        text += f"\n{wrap_paragraph(title, width)}\n{table.to_text()}"
    if search_lines := format_search_lines(result):
        text += "\n" + _wrap_paragraphs(search_lines, width)
    return text


def _format_answer(result: Fit, width: int | None) -> str:
    title = wrap_paragraph(format_answer_title(result), width)
    notes = _wrap_paragraphs(format_answer_notes(result), width)
    return f"\n{title}\n{build_answer_table(result).to_text(width)}\n{notes}"


def _wrap_paragraphs(paragraphs: Sequence[str], width: int | None) -> str:
    return "".join(wrap_paragraph(paragraph, width) + "\n" for paragraph in paragraphs)
