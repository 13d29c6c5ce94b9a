"""Calibration maintenance: the identity, an update, and a transfer to another instrument."""

from wavepick.engine.prediction.transfer import TransferOptions, transfer
from wavepick.engine.prediction.update import check_refittable
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.workflows.identity_editing import (
    IdentityOptions,
    build_identity_options,
    edit_identity,
)
from wavepick.engine.workflows.updating import prepare_update
from wavepick.tui.app.actions import fitting
from wavepick.tui.app.actions.loading import read_spectra, retry_with_options
from wavepick.tui.app.dialogs.file_picker import FilePicker
from wavepick.tui.app.dialogs.options import OptionsDialog
from wavepick.tui.app.dialogs.select import SelectDialog, SelectOption
from wavepick.tui.app.option_parsing import format_options, parse_options
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.state.app_state import FitViewState
from wavepick.tui.app.state.autosave import write_autosave


async def _prepare_fit_replacement(screen: BaseScreen, action_label: str) -> None:
    """Check that the open fit can be replaced, and offer to save it for later transfers."""
    check_refittable(screen.fit_state.fit)
    fitting.check_idle(screen.state)
    await screen.app.prompt_to_save(action_label)


async def _prompt_spectra(screen: BaseScreen, title: str) -> Spectra:
    path = await screen.app.show_dialog(FilePicker(title, allow_directories=True))
    return (await read_spectra(screen.app, str(path), {}, screen.fit_state.fit))[0]


async def prompt_identity(screen: BaseScreen) -> None:
    """Prompt for the method's identity, and set it in the open fit."""
    fitting.check_idle(screen.state)  # a running fit has already copied the identity
    fit = screen.fit_state.fit
    dialog = OptionsDialog(
        "The method's identity",
        IdentityOptions,
        format_options(build_identity_options(fit)),
        lambda options: edit_identity(fit, options),
    )
    options, _ = parse_options(IdentityOptions, await screen.app.show_dialog(dialog))
    edited_fit = edit_identity(fit, options, is_complete=True)
    if edited_fit.identity != fit.identity:
        screen.fit_state.fit = edited_fit


async def update_calibration(screen: BaseScreen) -> None:
    """Prompt for new samples, and start a fit of them together with the open fit's rows."""
    await _prepare_fit_replacement(screen, "Update")
    app = screen.app
    previous_fit = screen.fit_state.fit
    path = await app.show_dialog(
        FilePicker("New samples to add to the fit's", allow_directories=True)
    )
    data, _ = await read_spectra(
        app, str(path), {}, previous_fit, lambda spectra: prepare_update(previous_fit, spectra).data
    )
    await fitting.start_fit(app, data, previous_fit.settings, previous_fit=previous_fit)


async def transfer_calibration(screen: BaseScreen, rank: int) -> None:
    """Prompt for standards, and transfer the open fit with the best correction for model `rank`."""
    await _prepare_fit_replacement(screen, "Transfer")
    app = screen.app
    state = screen.state
    fit = screen.fit_state.fit
    primary_title = "The shared samples on the first instrument"
    source_options = [
        SelectOption(True, "The fit's own spectra", fit.data.name),
        SelectOption(False, "Another file or folder…"),
    ]
    uses_fit_data = (await app.show_dialog(SelectDialog(primary_title, source_options))).value
    primary = fit.data if uses_fit_data else await _prompt_spectra(screen, primary_title)
    secondary = await _prompt_spectra(screen, "The same samples on the second instrument")
    title = f"Transfer to {secondary.name}, evaluated on rank {rank}"
    transferred_fit, state.transfer_options = await retry_with_options(
        app,
        "Transferring",
        TransferOptions,
        await app.show_dialog(OptionsDialog(title, TransferOptions, state.transfer_options)),
        lambda options: transfer(fit, primary, secondary, rank, options),
    )
    autosave_path = app.autosaves.reserve_path(f"{state.file_stem}-transferred")
    await app.run_uncancellable(
        "Transferring", lambda: write_autosave(transferred_fit, autosave_path)
    )
    app.state = state.derive_state(
        FitViewState(transferred_fit, autosave_path=autosave_path), "transferred"
    )
    app.delete_unused_autosaves()
    await app.show_screen("history")
