"""Diagnostics run in threads, so that the UI stays responsive. Their results are cached."""

from collections.abc import Callable, Hashable
from threading import Event, Thread
from typing import Any

from wavepick.engine.errors import Stopped
from wavepick.tui.app.base_app import format_error

type BackgroundFunction[Result] = Callable[[Event, Callable[[float], None]], Result]
"""Takes a stop event and a callback for the completed fraction."""

_MAX_CACHED_FAST_TASKS = 16
_INITIAL_WAIT_SECONDS = 0.08


class BackgroundTask[Result]:
    """A function running in a thread. After `done_event`, `result` or `error_message` is set."""

    def __init__(self, function: BackgroundFunction[Result], is_slow: bool) -> None:
        self.is_slow = is_slow
        self.fraction_done = 0.0
        self.stop_event = Event()
        self.done_event = Event()
        self.result: Result | None = None
        self.error_message = ""
        Thread(target=self._run_function, args=(function,), daemon=True).start()

    def _run_function(self, function: BackgroundFunction[Result]) -> None:
        try:
            self.result = function(self.stop_event, self._set_progress)
        except Stopped:
            self.error_message = "Stopped."
        except Exception as error:
            self.error_message = format_error(error)
        self.done_event.set()

    def _set_progress(self, fraction: float) -> None:
        self.fraction_done = fraction


class BackgroundTaskCache:
    """Tasks by key. A new task stops any running fast task; a slow task runs until stopped."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, BackgroundTask[Any]] = {}

    def find_task(self, key: Hashable) -> BackgroundTask[Any] | None:
        return self._tasks.get(key)

    def get_or_start_task[Result](
        self, key: Hashable, function: BackgroundFunction[Result], *, is_slow: bool = False
    ) -> BackgroundTask[Result]:
        """Return the task for `key`, starting `function` if there is none."""
        if key not in self._tasks:
            fast_tasks = [
                (task_key, task) for task_key, task in self._tasks.items() if not task.is_slow
            ]
            for age, (task_key, task) in enumerate(reversed(fast_tasks), 1):
                if age >= _MAX_CACHED_FAST_TASKS or not task.done_event.is_set():
                    self.stop_task(task_key)
            self._tasks[key] = BackgroundTask(function, is_slow)
            self._tasks[key].done_event.wait(_INITIAL_WAIT_SECONDS)  # avoids flicker
        return self._tasks[key]

    def stop_task(self, key: Hashable) -> None:
        self._tasks.pop(key).stop_event.set()

    def stop_all(self) -> None:
        for key in list(self._tasks):
            self.stop_task(key)
