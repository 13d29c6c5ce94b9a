"""Loading spectra and fits, with a retry under other options after an error."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from wavepick.engine import store
from wavepick.engine.errors import FileError, WavepickError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.prediction.alignment import get_default_read_options
from wavepick.engine.settings import Options
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.tabular.layout import AmbiguousLayoutError
from wavepick.engine.spectra.reading import read
from wavepick.tui.app.base_app import BaseApp
from wavepick.tui.app.dialogs.confirm import ConfirmDialog
from wavepick.tui.app.dialogs.file_picker import FilePicker
from wavepick.tui.app.dialogs.layout import LAYOUTS_BY_KEY, LayoutDialog
from wavepick.tui.app.dialogs.options import OptionsDialog
from wavepick.tui.app.labels import format_with_labels, get_error_parameters
from wavepick.tui.app.option_parsing import parse_options
from wavepick.tui.app.state.app_state import AppState, FitViewState, get_file_version
from wavepick.tui.app.text import ERROR_STYLE


async def retry_with_options[OptionsT: Options, Result](
    app: BaseApp,
    activity_label: str,
    options_class: type[OptionsT],
    raw_values: dict[str, str],
    function: Callable[[OptionsT], Result],
) -> tuple[Result, dict[str, str]]:
    """Call `function` with the parsed `raw_values`, offering their form after each error.

    Return the result and the raw values of the successful call.
    """
    choices = {"o": "Change the options"}
    if issubclass(options_class, ReadOptions):
        choices["l"] = "Join a lab sheet"
    while True:
        options, _ = parse_options(options_class, raw_values)
        try:
            return await app.run_cancellable(activity_label, partial(function, options)), raw_values
        except WavepickError as error:
            if isinstance(error, FileError) and not options.changed():
                raise  # no option would help
            if isinstance(error, AmbiguousLayoutError) and issubclass(options_class, ReadOptions):
                choice = await app.show_dialog(LayoutDialog(activity_label, error.preview))
            else:
                message = format_with_labels(error.message)
                choice = await app.show_dialog(
                    ConfirmDialog(f"{activity_label} failed", message, choices, ERROR_STYLE)
                )
            if choice in LAYOUTS_BY_KEY:
                raw_values = raw_values | {"layout": LAYOUTS_BY_KEY[choice]}
            elif choice == "l":
                raw_values = await prompt_reference_file(app, raw_values)
            else:
                candidates = get_error_parameters(error)
                options_dialog = OptionsDialog(
                    activity_label, options_class, raw_values, focus_candidates=candidates
                )
                raw_values = await app.show_dialog(options_dialog)


async def prompt_reference_file(app: BaseApp, raw_values: dict[str, str]) -> dict[str, str]:
    """Prompt for a lab sheet, and return `raw_values` with it as `references`."""
    reference_path = await app.show_dialog(FilePicker("The lab sheet of reference values"))
    return raw_values | {"references": str(reference_path)}


def resolve_option_paths(raw_values: dict[str, str]) -> dict[str, str]:
    """Return `raw_values` with `references` as an absolute path."""
    reference_path = parse_options(ReadOptions, raw_values)[0].references
    return (
        raw_values | {"references": str(Path(reference_path).expanduser().resolve())}
        if reference_path
        else raw_values
    )


async def read_spectra(
    app: BaseApp,
    source: str,
    raw_values: dict[str, str],
    target_fit: Fit | None = None,
    postprocess: Callable[[Spectra], Spectra] = lambda data: data,
) -> tuple[Spectra, dict[str, str]]:
    """Read `source`, and return the spectra and the raw read options that succeeded.

    `target_fit` supplies the default read options. `postprocess` is applied to the spectra, and
    its errors also offer a retry.
    """
    defaults = get_default_read_options(target_fit.data) if target_fit else {}
    data, raw_values = await retry_with_options(
        app,
        f"Reading {Path(source).name}",
        ReadOptions,
        raw_values,
        lambda options: postprocess(read(source, **defaults | options.changed())),
    )
    return data, resolve_option_paths(raw_values)


async def load_app_state(app: BaseApp, source: str, raw_values: dict[str, str]) -> AppState:
    """Return the state for `source`: a fit file, or spectra read with the options `raw_values`."""
    if store.is_fit_file(source):
        path = Path(source)
        file_version = get_file_version(path)
        fit = await app.run_cancellable(f"Opening {path.name}", lambda: store.load(path))
        return AppState.from_fit_state(
            FitViewState(fit, path, fit, file_version=file_version), source
        )
    data, raw_values = await read_spectra(app, source, raw_values)
    return AppState(data, source, raw_values)
