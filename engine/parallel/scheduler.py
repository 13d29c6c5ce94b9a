"""Scheduling pure tasks on one backend: threads, worker processes or a dask cluster.

The backend changes no result, and a task whose worker dies is submitted again.
"""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from threading import Event
from typing import Any, Self
lazy from multiprocessing import current_process

from wavepick.engine.errors import raise_if_stopped
from wavepick.engine.parallel.backend import (
    ExecutorBackend,
    SharedArrays,
    TaskArguments,
    WorkerFunction,
)
from wavepick.engine.parallel.thread_backend import ThreadBackend
lazy from wavepick.engine.parallel.dask_backend import DaskBackend
lazy from wavepick.engine.parallel.process_backend import ProcessBackend

__all__ = ["TaskArguments", "TaskScheduler", "get_core_count"]

_MAX_FAILED_ROUNDS = 3
_POLL_INTERVAL_SECONDS = 0.1
_LOGGER = logging.getLogger(__name__)


def get_core_count() -> int:
    """Return the number of cores that this process may use."""
    return os.process_cpu_count() or 1


class TaskScheduler:
    """Runs tasks on `worker_count` threads, as many processes, or the dask scheduler `cluster`.

    Several threads may use it at once. If the processes or the cluster fail permanently, threads
    finish the work, and `failure_reason` says why.
    """

    def __init__(
        self, worker_count: int, *, use_processes: bool = False, cluster: str | None = None
    ) -> None:
        self.worker_count = worker_count
        self.failure_reason = ""
        self._consecutive_failure_count = 0
        self._thread_backend = ThreadBackend(worker_count)
        self._backend: ExecutorBackend = self._thread_backend
        if cluster:
            self._backend = DaskBackend(cluster)
        elif use_processes and not current_process().daemon:  # a daemon cannot have children
            try:
                self._backend = ProcessBackend(worker_count)
            except OSError as error:
                self._fall_back_to_threads(str(error))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread_backend.close()
        self._backend.close()

    def run_task(self, task: WorkerFunction, arguments: TaskArguments, stop_event: Event) -> Any:
        """Return task([], *arguments). Raise Stopped, without waiting, once `stop_event` is set."""
        pending = iter([arguments])
        ((_, result),) = self.run_tasks(task, [], lambda _: next(pending, None), stop_event)
        return result

    def run_tasks(
        self,
        task: WorkerFunction,
        arrays: SharedArrays,
        get_next_arguments: Callable[[int], TaskArguments | None],
        stop_event: Event | None = None,
    ) -> Iterator[tuple[TaskArguments, Any]]:
        """Yield (arguments, task(arrays, *arguments)) as the tasks finish, in any order.

        `get_next_arguments` is called with the slot count whenever a slot is free. The iteration
        ends when it returns None and no task is running. Raise Stopped once `stop_event` is set.
        """
        running: dict[Future[Any], tuple[TaskArguments, ExecutorBackend]] = {}
        pending: deque[TaskArguments] = deque()
        handles: dict[ExecutorBackend, Any] = {}
        while True:
            backend = self._thread_backend if self.failure_reason else self._backend
            try:
                slot_count = backend.get_slot_count()
                while len(running) < slot_count:
                    if not pending:
                        if (arguments := get_next_arguments(slot_count)) is None:
                            break
                        pending.append(arguments)
                    if backend not in handles:
                        handles[backend] = backend.share_arrays(arrays)
                    future = backend.submit_task(task, handles[backend], pending[0])
                    running[future] = pending.popleft(), backend
            except OSError as error:  # a full disk or a lost network need not end the fit
                if backend is self._thread_backend:
                    raise
                self._fall_back_to_threads(str(error) or type(error).__name__)
                continue
            if not running:
                break
            wait(running, _POLL_INTERVAL_SECONDS, FIRST_COMPLETED)
            raise_if_stopped(stop_event)
            for future, (arguments, owner) in list(running.items()):
                is_abandoned = self.failure_reason and owner is not self._thread_backend
                if is_abandoned or (future.done() and owner.is_retryable(future)):
                    del running[future]
                    pending.append(arguments)
                    self._record_task_failure(slot_count)
                elif future.done():
                    del running[future]
                    self._consecutive_failure_count = 0
                    yield arguments, future.result()
        for owner, handle in handles.items():
            owner.release_arrays(handle)

    def _record_task_failure(self, slot_count: int) -> None:
        self._consecutive_failure_count += 1
        if self._consecutive_failure_count > _MAX_FAILED_ROUNDS * slot_count * self.worker_count:
            self._fall_back_to_threads("the workers died repeatedly")

    def _fall_back_to_threads(self, reason: str) -> None:
        if not self.failure_reason:
            _LOGGER.info("Continuing in threads: %s", reason)
            self.failure_reason = reason
