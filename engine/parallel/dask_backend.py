"""A dask.distributed cluster that the user has started."""

from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
lazy from distributed import KilledWorker

from wavepick.engine.errors import SettingsError
from wavepick.engine.parallel.backend import SharedArrays, TaskArguments, WorkerFunction

_CONNECT_TIMEOUT_SECONDS = 10


class DaskBackend:
    """An ExecutorBackend for the dask scheduler at `address`."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            hint = "Install wavepick[cluster]."
            raise SettingsError("dask is missing.", "cluster", value=address, hint=hint) from None
        try:
            self._client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SettingsError(
                "no scheduler answers there.",
                "cluster",
                value=address,
                hint="Start `dask scheduler`, and check the address.",
            ) from error
        self._executor = self._client.get_executor(pure=False)
        try:
            self._check_workers(address)
        except SettingsError:
            self.close()
            raise

    def _check_workers(self, address: str) -> None:
        local_version = version("wavepick")
        worker_versions = self._client.run(version, "wavepick", on_error="return")
        if not worker_versions:
            hint = "Start `dask worker` on each machine."
            raise SettingsError("it has no workers.", "cluster", value=address, hint=hint)
        for worker, worker_version in worker_versions.items():
            if worker_version != local_version:
                reason = f"worker {worker} lacks wavepick {local_version}."
                raise SettingsError(reason, "cluster", value=address, hint="Install it there.")

    def get_slot_count(self) -> int:
        """Return twice the current thread count, as workers may join and leave during a fit."""
        if self._client.status != "running":
            raise ConnectionError("the connection to the scheduler was lost")
        thread_count = int(sum(self._client.nthreads().values()))
        if not thread_count:
            raise ConnectionError("no worker is left")
        return 2 * thread_count

    def share_arrays(self, arrays: SharedArrays) -> Any:
        # As a task's result, the arrays are recomputed if every worker that held them dies.
        return self._client.submit(_ensure_writable, list(arrays), pure=False)

    def submit_task(
        self, task: WorkerFunction, handle: Any, arguments: TaskArguments
    ) -> Future[Any]:
        future: Future[Any] = self._executor.submit(_run_task, task, handle, *arguments)
        return future

    def is_retryable(self, future: Future[Any]) -> bool:
        return future.cancelled() or isinstance(future.exception(), KilledWorker | OSError)

    def release_arrays(self, handle: Any) -> None:
        handle.release()

    def close(self) -> None:
        with suppress(OSError):
            self._executor.shutdown(wait=False)
        self._client.close()


def _ensure_writable(arrays: SharedArrays) -> SharedArrays:
    # Arrays may arrive read-only, for which numba would compile everything again.
    return [np.require(array, requirements=["C", "A", "W"]) for array in arrays]


def _run_task(task: WorkerFunction, arrays: SharedArrays, *arguments: Any) -> Any:
    return task(_ensure_writable(arrays), *arguments)
