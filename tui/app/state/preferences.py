"""The app's persistent state, in one file that all of its windows share, and the error log."""

import json
import logging
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Self

from platformdirs import user_state_path
from pydantic import BaseModel, ConfigDict, field_validator
lazy from filelock import FileLock

from wavepick.engine.errors import WavepickError
from wavepick.engine.settings.toml import UNSAVED_SETTINGS
from wavepick.engine.utils import files

MAX_UNFINISHED_FITS = 5
_MAX_RECENT_FILES = 12
_LOCK_TIMEOUT_SECONDS = 5
_STATE_FILENAME = "app.json"
_LOGGER = logging.getLogger(__name__)
_STORED_KEYS = {
    "recent_files": "recent",
    "prediction_presets": "routines",
    "unfinished_fits": "unfinished",
    "use_ascii_charts": "plain_charts",
    "read_options": "reading",
    "form_values": "form",
    "saved_path": "saved",
    "appended_path": "appended",
    "result_options": "layout",
}
"""The key in the state file of each field that is stored under another name."""


def get_state_directory() -> Path:
    """Return the user's state directory, creating it if possible."""
    directory = user_state_path("wavepick", appauthor=False)
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:  # a later write reports the error
        _LOGGER.debug("Cannot create %s", directory, exc_info=True)
    return directory


def get_state_path(name: str) -> Path:
    return get_state_directory() / name


class _StoredModel(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: _STORED_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )


class PredictionPreset(_StoredModel):
    """The paths and options of a fit's last prediction.

    Attributes:
        source: The file or directory of spectra.
        saved_path: The file that the results were last saved to.
        appended_path: The file that the results were last appended to.
        options: The prediction options, as typed.
        result_options: The format options of the results file, as typed.
    """

    source: str = ""
    saved_path: str = ""
    appended_path: str = ""
    options: dict[str, str] = {}
    result_options: dict[str, str] = {}


class UnfinishedFit(_StoredModel):
    """The inputs of a fit that has not ended. Its checkpoint is valid only for the same inputs.

    Attributes:
        read_options: The read options, as typed.
        form_values: The settings, as typed.
        exclusions: The reason for each excluded sample id.
    """

    read_options: dict[str, str]
    form_values: dict[str, str]
    exclusions: dict[str, str]

    @field_validator("form_values")
    @classmethod
    def _drop_unsaved_settings(cls, form_values: dict[str, str]) -> dict[str, str]:
        return {name: text for name, text in form_values.items() if name not in UNSAVED_SETTINGS}


class UserPreferences(_StoredModel):
    """One window's copy of the state file. Each change is applied to the file under a lock.

    Attributes:
        recent_files: The read options of each path, as typed, newest path first.
        prediction_presets: The preset of each fit file that has one, by path.
        unfinished_fits: The unfinished fits by the absolute path of their data, newest first.
        use_ascii_charts: Whether charts avoid braille and block characters.
    """

    recent_files: dict[str, dict[str, str]] = {}
    prediction_presets: dict[str, PredictionPreset] = {}
    unfinished_fits: dict[str, UnfinishedFit] = {}
    use_ascii_charts: bool = False

    @classmethod
    def load(cls) -> Self:
        """Return the stored state, or the defaults if the file cannot be read."""
        try:
            return cls._read_file()
        except OSError:
            _LOGGER.debug("Cannot read %s", _STATE_FILENAME, exc_info=True)
            return cls()

    @classmethod
    def _read_file(cls) -> Self:
        # The json module, unlike pydantic's parser, accepts paths that are not valid Unicode.
        try:
            return cls.model_validate(json.loads(get_state_path(_STATE_FILENAME).read_bytes()))
        except FileNotFoundError, ValueError:
            _LOGGER.debug("%s is missing or invalid", _STATE_FILENAME, exc_info=True)
            return cls()

    def reload_entries(self) -> None:
        """Load the entries that other windows have stored. `use_ascii_charts` is unchanged."""
        stored = self.load()
        self.recent_files = stored.recent_files
        self.prediction_presets = stored.prediction_presets
        self.unfinished_fits = stored.unfinished_fits

    def _apply_change(self, change: Callable[[UserPreferences], None]) -> None:
        """Apply `change` to this copy, and to the file's current content."""
        change(self)
        path = get_state_path(_STATE_FILENAME)
        try:
            with FileLock(path.with_suffix(".lock"), timeout=_LOCK_TIMEOUT_SECONDS):
                stored = self._read_file()
                change(stored)
                content = json.dumps(stored.model_dump(), indent=2).encode()
                files.write_bytes(path, content, replace=True)
        except WavepickError, OSError:  # a read-only profile must not interrupt the user's work
            _LOGGER.debug("Cannot update %s", path, exc_info=True)

    def set_ascii_charts(self, enabled: bool) -> None:
        def change(state: UserPreferences) -> None:
            state.use_ascii_charts = enabled

        self._apply_change(change)

    def add_recent_file(
        self,
        path: Path,
        read_options: dict[str, str] | None = None,
        preset: PredictionPreset | None = None,
    ) -> None:
        """Put `path` first among the recent files, with its `read_options` and `preset`."""
        key = str(path.resolve())

        def change(state: UserPreferences) -> None:
            state.recent_files = _prepend_entry(
                state.recent_files, key, read_options or {}, _MAX_RECENT_FILES
            )
            if preset and preset.source:
                state.prediction_presets[key] = preset

        self._apply_change(change)

    def add_unfinished_fit(self, source: str, fit: UnfinishedFit) -> None:
        def change(state: UserPreferences) -> None:
            state.unfinished_fits = _prepend_entry(
                state.unfinished_fits, source, fit, MAX_UNFINISHED_FITS
            )

        self._apply_change(change)

    def remove_unfinished_fit(self, source: str) -> None:
        def change(state: UserPreferences) -> None:
            state.unfinished_fits.pop(source, None)

        self._apply_change(change)


def _prepend_entry[Value](
    entries: dict[str, Value], key: str, value: Value, max_count: int
) -> dict[str, Value]:
    older_entries = [entry for entry in entries.items() if entry[0] != key]
    return dict([(key, value), *older_entries][:max_count])


def log_internal_error(error: BaseException) -> str:
    """Write the traceback of `error` to the error log, and return a message for the user."""
    path = get_state_path("fault.log")
    message = f"Internal error in wavepick ({type(error).__name__})."
    details = "".join(traceback.format_exception(error)).encode(errors="backslashreplace")
    try:
        files.write_bytes(path, details, replace=True)
    except WavepickError, OSError:
        _LOGGER.debug("Cannot write %s", path, exc_info=True)
        return message
    return f"{message} To report it, send the file {path}"
