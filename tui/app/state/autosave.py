"""Copies on disk of finished fits that the user has not saved yet.

Each autosave has a directory of its own, which the window that owns the fit keeps locked. The
operating system releases the lock however the process ends, so an unlocked autosave is an orphan
that Start offers for recovery.
"""

import logging
import secrets
import shutil
import time
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

lazy from filelock import FileLock

from wavepick.engine.errors import FileError
from wavepick.engine.utils import files
from wavepick.tui.app.state.preferences import get_state_path
lazy from wavepick.engine import store
lazy from wavepick.tui.app.dialogs.paths import build_file_name

if TYPE_CHECKING:
    from wavepick.engine.models.fit_result import Fit

_DIRECTORY_NAME = "unsaved"
_TIME_FORMAT = "%Y-%m-%d %H.%M.%S"
_LOGGER = logging.getLogger(__name__)


def write_autosave(fit: Fit, path: Path) -> bool:
    """Write `fit` to a path from `AutosaveManager.reserve_path`. Return whether that succeeded."""
    try:
        store.save(fit, path, replace=True)
    except FileError:  # the fit is still in memory, where the user can save it elsewhere
        _LOGGER.debug("Cannot write the autosave %s", path, exc_info=True)
        return False
    for new_directory in path.parents[:2]:
        files.sync_directory(new_directory.parent)
    return True


class AutosaveManager:
    """The autosaves that one window owns."""

    def __init__(self) -> None:
        self._locks: dict[Path, FileLock] = {}

    def reserve_path(self, stem: str) -> Path:
        """Return a new, locked path for a fit file named `stem`."""
        directory_name = f"{time.strftime(_TIME_FORMAT)}_{secrets.token_hex(4)}"
        file_name = (build_file_name(stem) or "fit") + store.SUFFIX
        path = get_state_path(_DIRECTORY_NAME).resolve() / directory_name / file_name
        self.claim_path(path)
        return path

    def claim_path(self, path: Path) -> bool:
        """Take ownership of `path`. Return False if it is no autosave, or another window's."""
        if path.parent.parent != get_state_path(_DIRECTORY_NAME).resolve():
            return False
        if path not in self._locks and (lock := _acquire_lock(path)):
            self._locks[path] = lock
        return path in self._locks

    def delete_all_except(self, retained_paths: Collection[Path | None]) -> None:
        """Unlock and delete each owned autosave that is not in `retained_paths`."""
        for path in self._locks.keys() - set(retained_paths):
            self._locks.pop(path).release()
            shutil.rmtree(path.parent, ignore_errors=True)


def find_orphans() -> list[Path]:
    """Return the autosaves that no running window owns, newest first."""
    orphans = []
    for path in sorted(get_state_path(_DIRECTORY_NAME).glob("*/*.wpk"), reverse=True):
        if lock := _acquire_lock(path):
            lock.release()
            orphans.append(path)
    return orphans


def get_start_time(path: Path) -> str:
    """Return the local date and time at which the autosave `path` was reserved."""
    return path.parent.name.partition("_")[0].replace(".", ":")


def _acquire_lock(path: Path) -> FileLock | None:
    lock = FileLock(path.with_name("owner.lock"), blocking=False, thread_local=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError:  # includes filelock's Timeout
        _LOGGER.debug("Cannot lock the autosave %s", path, exc_info=True)
        return None
    return lock
