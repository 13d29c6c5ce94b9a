"""A pool of spawned processes at low priority, none of which outlives its parent."""

import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wavepick.engine.parallel.backend import SharedArrays, TaskArguments, WorkerFunction

_MAX_PROCESS_COUNT = 61  # the limit on Windows


class ProcessBackend:
    """An ExecutorBackend of spawned processes, which start with the first task."""

    def __init__(self, worker_count: int) -> None:
        self._worker_count = min(worker_count, _MAX_PROCESS_COUNT)
        self._lock = threading.Lock()
        self._temp_directory = Path(tempfile.mkdtemp(prefix="wavepick-"))
        self._executor = self._create_executor()

    def _create_executor(self) -> ProcessPoolExecutor:
        self._context = _WorkerContext()
        with _block_terminal_signals():  # the pool's locks start Python's resource tracker
            return ProcessPoolExecutor(
                self._worker_count, self._context, _initialise_worker, (self._temp_directory,)
            )

    def get_slot_count(self) -> int:
        # With a second task waiting, a process never idles while the coordinator works.
        return 2 * self._worker_count

    def share_arrays(self, arrays: SharedArrays) -> tuple[Path, ...]:
        """Write files that every worker memory-maps, so that the machine holds one copy."""
        if not arrays:
            return ()
        directory = Path(tempfile.mkdtemp(dir=self._temp_directory))
        paths = tuple(directory / f"{index}.npy" for index in range(len(arrays)))
        for path, array in zip(paths, arrays, strict=True):
            np.save(path, array)
        return paths

    def submit_task(
        self, task: WorkerFunction, handle: tuple[Path, ...], arguments: TaskArguments
    ) -> Future[Any]:
        call = partial(_run_task, task, handle, arguments, self._temp_directory)
        with self._lock:
            try:
                return self._executor.submit(call)
            except BrokenExecutor:
                self._executor.shutdown()
                self._executor = self._create_executor()
                return self._executor.submit(call)

    def is_retryable(self, future: Future[Any]) -> bool:
        return isinstance(future.exception(), BrokenExecutor | OSError)

    def release_arrays(self, handle: tuple[Path, ...]) -> None:
        # Windows keeps a file while a worker has it mapped; `close` removes it then.
        if handle:
            shutil.rmtree(handle[0].parent, ignore_errors=True)

    def close(self) -> None:
        # No caller needs the results of the running tasks.
        for process in self._context.processes:
            if process.pid:
                process.kill()
        self._executor.shutdown(cancel_futures=True)
        shutil.rmtree(self._temp_directory, ignore_errors=True)


class _WorkerProcess(SpawnProcess):
    def start(self) -> None:
        # With the main module hidden, a user's script is not run again in each worker.
        main_module = sys.modules["__main__"]
        sys.modules["__main__"] = ModuleType("__main__")
        try:
            with _block_terminal_signals():
                super().start()
        finally:
            sys.modules["__main__"] = main_module

    def terminate(self) -> None:
        # A broken pool calls this and waits. A worker may have inherited "ignore" for SIGTERM.
        self.kill()


class _WorkerContext(SpawnContext):
    def __init__(self) -> None:
        self.processes: list[_WorkerProcess] = []

    def Process(self, **options: Any) -> _WorkerProcess:  # type: ignore[override]  # noqa: N802
        self.processes.append(_WorkerProcess(**options))
        return self.processes[-1]


@contextmanager
def _block_terminal_signals() -> Iterator[None]:
    """Block SIGINT and SIGHUP. A child inherits the mask, so only the parent handles them."""
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _initialise_worker(directory: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):  # output would corrupt the app's screen
        os.dup2(null_descriptor, descriptor)
    _lower_priority()
    # One thread each: for the BLAS that numpy has loaded, and for scipy's, which may come later.
    threadpool_limits(1)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threading.Thread(target=_exit_with_parent, args=(directory,), daemon=True).start()


def _lower_priority() -> None:
    """Lower this process's priority, so that the instrument's software stays responsive."""
    if sys.platform == "win32":
        import ctypes

        current_process = ctypes.c_void_p(-1)
        below_normal_priority = 0x4000
        ctypes.windll.kernel32.SetPriorityClass(current_process, below_normal_priority)
    else:
        os.nice(10)


def _exit_with_parent(directory: Path) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(directory, ignore_errors=True)
    os._exit(1)


@lru_cache(maxsize=8)
def _load_mapped_arrays(paths: tuple[Path, ...]) -> SharedArrays:
    # Copy-on-write, as numba would compile everything again for read-only arrays.
    return [np.asarray(np.load(path, mmap_mode="c")) for path in paths]


def _run_task(
    task: WorkerFunction, paths: tuple[Path, ...], arguments: TaskArguments, directory: Path
) -> Any:
    return _FileBackedResult(task(_load_mapped_arrays(paths), *arguments), directory)


class _FileBackedResult:
    """Unpickles as `result`, from a file: a partial message in the pool's pipe would hang it."""

    def __init__(self, result: Any, directory: Path) -> None:
        with tempfile.NamedTemporaryFile(dir=directory, delete=False) as stream:
            pickle.dump(result, stream, pickle.HIGHEST_PROTOCOL)
        self._path = Path(stream.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_result_file, (self._path,)


def _load_result_file(path: Path) -> Any:
    result = pickle.loads(path.read_bytes())
    path.unlink()
    return result
