"""A fit that runs in the engine process."""

import time
from concurrent.futures import Future
from pathlib import Path
from threading import Event

from wavepick.engine import progress
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.identity import MethodIdentity
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.tui.app.state.preferences import get_state_directory
from wavepick.tui.app.workers.engine_process import EngineProcess


class FitJob:
    """A fit submitted to `engine`. It stores the progress events for the UI thread to poll.

    `previous_fit` is the fit to compare the result with, if `data` extends that fit's data.
    """

    def __init__(
        self,
        engine: EngineProcess,
        data: Spectra,
        settings: Settings,
        exclusions: dict[str, str],
        previous_fit: Fit | None,
        autosave_path: Path,
        identity: MethodIdentity | None = None,
    ) -> None:
        self.autosave_path = autosave_path
        self.data_name = data.name
        self.settings = settings
        self.exclusions = dict(exclusions)
        self.previous_fit = previous_fit
        self.progress: progress.Progress | None = None
        self.finished_sizes: list[progress.SizeFinished] = []
        self.start_time = time.monotonic()
        self.stop_event = Event()
        self.future: Future[Fit] = engine.submit(
            "fit",
            self.stop_event,
            data,
            settings,
            self.exclusions,
            get_state_directory(),
            autosave_path,
            previous_fit,
            identity,
            listener=self._handle_event,
        )

    @property
    def is_interrupted(self) -> bool:
        """Whether resuming could make further progress. The job must be done."""
        error = self.future.exception()
        return self.stop_event.is_set() or not isinstance(error, DataError | SettingsError | None)

    def _handle_event(self, event: progress.ProgressEvent) -> None:
        if isinstance(event, progress.Progress):
            self.progress = event
        else:
            self.finished_sizes = [*self.finished_sizes, event]
