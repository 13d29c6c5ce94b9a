"""A backend that runs tasks in threads of this process."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from wavepick.engine.parallel.backend import SharedArrays, TaskArguments, WorkerFunction


class ThreadBackend:
    """An ExecutorBackend of threads. They use several cores, since the kernels release the GIL."""

    def __init__(self, worker_count: int) -> None:
        self._worker_count = worker_count
        self._executor = ThreadPoolExecutor(worker_count, "wavepick-task")

    def get_slot_count(self) -> int:
        return self._worker_count

    def share_arrays(self, arrays: SharedArrays) -> SharedArrays:
        return arrays

    def submit_task(
        self, task: WorkerFunction, handle: SharedArrays, arguments: TaskArguments
    ) -> Future[Any]:
        return self._executor.submit(task, handle, *arguments)

    def is_retryable(self, future: Future[Any]) -> bool:
        return False

    def release_arrays(self, handle: SharedArrays) -> None:
        pass

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
