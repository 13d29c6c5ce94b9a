"""Starting a fit and restoring excluded samples, which several screens offer."""

from wavepick.engine.errors import WavepickError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.prediction.update import check_refittable
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.tui.app.app import WavepickApp
from wavepick.tui.app.dialogs.select import SelectDialog, SelectOption
from wavepick.tui.app.option_parsing import format_options
from wavepick.tui.app.screens.base import BaseScreen
from wavepick.tui.app.state.app_state import AppState
from wavepick.tui.app.state.preferences import UnfinishedFit
from wavepick.tui.app.workers.fit_job import FitJob


def check_idle(state: AppState) -> None:
    """Raise WavepickError if a fit is running."""
    if state.job is not None:
        raise WavepickError("A fit is running.", hint="Press P to see it, or to stop it.")


def check_fittable(state: AppState) -> None:
    """Raise WavepickError if the current fit cannot be fitted again."""
    if state.fit_state:
        check_refittable(state.fit_state.fit)


async def start_fit(
    app: WavepickApp, data: Spectra, settings: Settings, previous_fit: Fit | None = None
) -> None:
    """Submit a fit of `data` and open Progress. `previous_fit` is the fit that is updated."""
    state = app.active_screen.state
    check_fittable(state)
    check_idle(state)
    autosave_path = app.autosaves.reserve_path(state.file_stem)
    state.job = FitJob(
        app.engine,
        data,
        settings,
        state.exclusions,
        previous_fit or state.previous_fit,
        autosave_path,
        state.fit_state.fit.identity if state.fit_state else None,
    )
    if not previous_fit and state.can_be_reopened:
        inputs = UnfinishedFit(
            read_options=state.read_options or {},
            form_values=format_options(settings),
            exclusions=state.exclusions,
        )
        app.preferences.add_unfinished_fit(state.absolute_source, inputs)
    await app.show_screen("progress")


def restore_sample(screen: BaseScreen, sample_id: str) -> None:
    state = screen.state
    state.set_exclusions(
        {
            excluded_id: reason
            for excluded_id, reason in state.exclusions.items()
            if excluded_id != sample_id
        }
    )
    screen.show_notice(f"Sample {sample_id} is restored for the next fit.")


async def prompt_restore_sample(screen: BaseScreen) -> None:
    """List the excluded samples, and restore the one that the user selects."""
    options = [
        SelectOption(sample_id, sample_id, reason)
        for sample_id, reason in screen.state.exclusions.items()
    ]
    if not options:
        screen.show_notice("No sample is excluded.")
        return
    dialog = SelectDialog("Excluded samples: select one to restore", options)
    selected = await screen.app.show_dialog(dialog)
    restore_sample(screen, selected.value)
