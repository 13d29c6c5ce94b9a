"""The protocol of a backend that runs tasks."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

from numpy.typing import NDArray

TaskArguments = tuple[Any, ...]
SharedArrays = Sequence[NDArray[Any]]
WorkerFunction = Callable[..., Any]
"""A pure function of the shared arrays and its own arguments, importable by name."""


class ExecutorBackend(Protocol):
    """A method raises OSError if the backend has failed permanently."""

    def get_slot_count(self) -> int:
        """Return how many tasks to keep submitted."""

    def share_arrays(self, arrays: SharedArrays) -> Any:
        """Make `arrays` available to every worker, and return a handle for `submit_task`."""

    def submit_task(
        self, task: WorkerFunction, handle: Any, arguments: TaskArguments
    ) -> Future[Any]:
        """Start task(arrays, *arguments) on a worker."""

    def is_retryable(self, future: Future[Any]) -> bool:
        """Return whether the finished `future` failed because its worker did."""

    def release_arrays(self, handle: Any) -> None:
        """Free the arrays behind `handle`."""

    def close(self) -> None:
        """Cancel the remaining tasks, and stop the workers."""
