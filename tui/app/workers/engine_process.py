"""A child process that runs fits and cost estimates.

In a thread they would compete with the UI for the GIL, and numba's first compilation could not be
interrupted on exit.
"""

import logging
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, Literal

from wavepick.engine.errors import Stopped, WavepickError
from wavepick.engine.progress import ProgressListener
lazy from wavepick.engine.workflows.cost_estimate import estimate_cost
lazy from wavepick.engine.workflows.wavelength_method import compile_kernels
lazy from wavepick.tui.app.workers import engine_tasks

EngineTaskName = Literal["fit", "estimate_cost"]
# The lambdas defer the lazy imports, so that only the child process loads the search.
_TASK_LOADERS: dict[EngineTaskName, Callable[[], Callable[..., Any]]] = {
    "fit": lambda: engine_tasks.fit,
    "estimate_cost": lambda: estimate_cost,
}

_POLL_INTERVAL_SECONDS = 0.05
_STOP_TIMEOUT_SECONDS = 5.0
_NICENESS = 5  # the UI has priority
_LOGGER = logging.getLogger(__name__)


class EngineProcess:
    """Runs tasks one at a time, in order. Create it before the app redirects standard error."""

    def __init__(self) -> None:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # it needs the real standard error
        self.is_ready = False
        self._process: BaseProcess | None = None
        self._pipe: Any = None
        self._start_lock = Lock()
        self._close_event = Event()
        self._executor = ThreadPoolExecutor(1)

    def start(self) -> None:
        """Start the process if it is not running. It loads or compiles the kernels at once."""
        with self._start_lock:
            if self._process is None or not self._process.is_alive():
                context = multiprocessing.get_context("spawn")
                self.is_ready = False
                self._pipe, child_pipe = context.Pipe()
                self._process = context.Process(target=_serve_requests, args=(child_pipe,))
                self._process.start()
                child_pipe.close()

    def submit(
        self, task_name: EngineTaskName, stop_event: Event, *arguments: Any, **options: Any
    ) -> Future[Any]:
        """Queue a task. `arguments` and `options` are passed to it, with `stop_event` as `stop`.

        A `listener` in `options` stays in this process, and is called from a background thread.
        """
        return self._executor.submit(self._call_task, task_name, stop_event, arguments, options)

    def _call_task(
        self, task_name: EngineTaskName, stop_event: Event, arguments: Any, options: dict[str, Any]
    ) -> Any:
        try:
            self.start()
            while not (stop_event.is_set() or self._close_event.is_set()):
                if self.is_ready:
                    listener = options.pop("listener", None)
                    self._pipe.send((task_name, arguments, options, listener is not None))
                    return self._wait_for_result(stop_event, listener)
                self.is_ready = self._pipe.poll(_POLL_INTERVAL_SECONDS) and self._pipe.recv()
        except (EOFError, OSError) as error:
            raise WavepickError(
                "The search ended without a result, perhaps for lack of memory.",
                hint="Try again with fewer workers or wavelengths.",
            ) from error
        raise Stopped

    def _wait_for_result(self, stop_event: Event, listener: ProgressListener | None) -> Any:
        is_stop_sent = False
        while True:
            if not is_stop_sent and (stop_event.is_set() or self._close_event.is_set()):
                self._pipe.send(None)
                is_stop_sent = True
            if self._pipe.poll(_POLL_INTERVAL_SECONDS):
                message_type, value = self._pipe.recv()
                if message_type == "result":
                    return value
                if message_type == "error":
                    raise value
                assert listener is not None
                listener(value)

    def close(self) -> None:
        """End the process. A running fit has `_STOP_TIMEOUT_SECONDS` to write its checkpoint."""
        self._close_event.set()
        with suppress(TimeoutError, KeyboardInterrupt):
            self._executor.submit(lambda: None).result(_STOP_TIMEOUT_SECONDS)
        if self._process is not None:
            self._process.kill()
            self._process.join()
        self._executor.shutdown()


def _serve_requests(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):  # the workers inherit these
        os.dup2(null_descriptor, descriptor)
    if sys.platform != "win32":
        os.nice(_NICENESS)
        # A lost connection signals every process. Shutdown must start from the app.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    requests: SimpleQueue[Any] = SimpleQueue()
    Thread(target=_receive_requests, args=(pipe, requests), daemon=True).start()
    try:
        compile_kernels()
    except Exception:  # the first task raises the same error, and reports it
        _LOGGER.debug("Cannot compile the kernels", exc_info=True)
    pipe.send(True)
    while request := requests.get():
        pipe.send(_run_task(pipe, *request))


def _receive_requests(pipe: Any, requests: SimpleQueue[Any]) -> None:
    """Forward requests from `pipe` to `requests`. None or a closed pipe stops the current task."""
    stop_event = Event()
    with suppress(EOFError, OSError):
        while True:
            if request := pipe.recv():
                stop_event = Event()
                requests.put((stop_event, *request))
            else:
                stop_event.set()
    stop_event.set()
    requests.put(None)


def _run_task(
    pipe: Any,
    stop_event: Event,
    task_name: EngineTaskName,
    arguments: Any,
    options: dict[str, Any],
    has_listener: bool,
) -> tuple[str, Any]:
    if has_listener:
        options["listener"] = lambda event: pipe.send(("event", event))
    try:
        function = _TASK_LOADERS[task_name]()
        return "result", function(*arguments, stop=stop_event, **options)
    except (WavepickError, Stopped, MemoryError) as error:
        return "error", error
    except Exception:
        return "error", RuntimeError(traceback.format_exc())
