"""Results are independent of the backend, and of worker failures."""

import json
import multiprocessing
import operator
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from threading import Event, Timer

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.polling import wait_until
from wavepick.engine import Settings, fit, read
from wavepick.engine.errors import SettingsError, Stopped
from wavepick.engine.parallel.process_backend import ProcessBackend
from wavepick.engine.parallel.scheduler import TaskScheduler
from wavepick.engine.search import exact
from wavepick.engine.search.columns import standardise_columns
from wavepick.engine.search.incremental import IncrementalSubsetSearch
from wavepick.engine.search.problem_builder import build_search_problem

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and priorities")


@pytest.fixture(scope="module")
def problem():
    data = read("sample:tecator")
    table = np.column_stack([data.values, data.reference("fat")])
    return build_search_problem(standardise_columns(table, np.ones(len(data))).unit_columns)


@pytest.fixture(scope="module")
def expected(problem):
    with TaskScheduler(1) as scheduler:
        return IncrementalSubsetSearch(problem, 50).search_size(8, 100, scheduler)


@pytest.fixture
def small_task_budget(monkeypatch):
    monkeypatch.setattr(exact, "_MIN_TASK_BUDGET_NS", 1e6)
    monkeypatch.setattr(exact, "_DEFAULT_TASK_BUDGET_NS", 1e6)


def search_with_fault(problem, scheduler, inject_fault):
    """Run a search, and call `inject_fault` once when it is 30% complete."""
    injected_faults = []

    def report_progress(fraction):
        if 0.3 < fraction < 1 and not injected_faults:
            injected_faults.append(inject_fault())

    result = IncrementalSubsetSearch(problem, 50).search_size(
        8, 100, scheduler, report_progress=report_progress
    )
    assert injected_faults
    return result


def assert_results_equal(actual, expected):
    assert_array_equal(actual.subsets, expected.subsets)
    assert_array_equal(actual.scores, expected.scores)


def test_killed_worker_is_replaced_and_its_tasks_are_retried(problem, expected, small_task_budget):
    killed_workers = []

    def kill_worker():
        killed_workers.append(multiprocessing.active_children()[0])
        killed_workers[0].kill()

    with TaskScheduler(2, use_processes=True) as scheduler:
        actual = search_with_fault(problem, scheduler, kill_worker)
        assert not scheduler.failure_reason
        assert set(multiprocessing.active_children()) - set(killed_workers)
    assert_results_equal(actual, expected)
    assert not multiprocessing.active_children()


@posix_only
def test_broken_pool_kills_workers_that_ignore_sigterm():
    previous_handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    backend = ProcessBackend(2)
    try:
        for _ in range(2):
            backend.submit_task(id, (), ())
        killed_worker, other_worker = backend._context.processes
        killed_worker.kill()
        wait_until(lambda: not is_running(killed_worker.pid))
        wait_until(lambda: not is_running(other_worker.pid), timeout_seconds=30)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        backend.close()


def test_task_exception_propagates_and_stop_does_not_wait():
    stop_event = Event()
    with TaskScheduler(2, use_processes=True) as scheduler:
        assert scheduler.run_task(operator.add, ([1],), stop_event) == [1]
        with pytest.raises(TypeError, match="concatenate list"):
            scheduler.run_task(operator.add, ((1,),), stop_event)
        Timer(0.2, stop_event.set).start()
        with pytest.raises(Stopped):
            scheduler.run_task(select.select, ([], [], 3600), stop_event)
    assert not multiprocessing.active_children()


def test_full_disk_falls_back_to_threads(problem, expected, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", raise_disk_full)
    with TaskScheduler(2, use_processes=True) as scheduler:
        assert_results_equal(
            IncrementalSubsetSearch(problem, 50).search_size(8, 100, scheduler), expected
        )
    assert "No space left" in scheduler.failure_reason


UNGUARDED_SCRIPT = """
import multiprocessing, time
import numpy as np
from wavepick.engine.parallel.scheduler import TaskScheduler

print("the script ran", flush=True)
tasks = iter([(), ()])
with TaskScheduler(2, use_processes=True) as scheduler:
    results = scheduler.run_tasks(len, [np.zeros(3)], lambda _: next(tasks, None))
    lengths = [length for _, length in results]
    print(lengths, *(child.pid for child in multiprocessing.active_children()), flush=True)
    time.sleep(120)
"""


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


@posix_only
def test_workers_have_low_priority_and_exit_when_parent_is_killed(tmp_path):
    script = tmp_path / "script.py"
    temporary_directory = tmp_path / "tmp"
    script.write_text(UNGUARDED_SCRIPT, encoding="utf-8")
    temporary_directory.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    popen_options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, script], env=environment, **popen_options) as parent:
        try:
            assert parent.stdout.readline() == "the script ran\n"
            lengths, pids = parent.stdout.readline().split("]")
            pids = list(map(int, pids.split()))
            assert (lengths, bool(pids)) == ("[1, 1", True)
            expected_niceness = min(os.getpriority(os.PRIO_PROCESS, 0) + 10, 19)
            wait_until(
                lambda: all(
                    os.getpriority(os.PRIO_PROCESS, pid) == expected_niceness for pid in pids
                )
            )
            assert list(temporary_directory.iterdir())
        finally:
            parent.kill()
        wait_until(lambda: not any(map(is_running, pids)))
        assert parent.stdout.read() == ""
    assert not list(temporary_directory.iterdir())


@pytest.fixture(scope="module")
def cluster():
    """Yield the address and the processes of a dask scheduler and two workers on loopback."""
    pytest.importorskip("distributed")
    from distributed import Client

    dask_command = [sys.executable, "-m", "dask"]
    loopback_options = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with tempfile.TemporaryDirectory() as directory:
        scheduler_file = Path(directory) / "scheduler.json"
        common_options = [*loopback_options, "--scheduler-file", str(scheduler_file)]
        worker_command = [*dask_command, "worker", *common_options, "--no-nanny", "--nthreads", "1"]
        worker_command += ["--local-directory", directory]
        scheduler_command = [*dask_command, "scheduler", *common_options, "--port", "0"]
        processes = [
            subprocess.Popen(command, stderr=subprocess.DEVNULL)
            for command in (scheduler_command, worker_command, worker_command)
        ]
        try:
            wait_until(
                lambda: (
                    scheduler_file.exists()
                    and scheduler_file.read_text(encoding="utf-8").endswith("}")
                )
            )
            address = json.loads(scheduler_file.read_text(encoding="utf-8"))["address"]
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=90)
            yield address, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()


def test_cluster_runs_fit_and_recovers_from_worker_and_scheduler_loss(
    cluster, problem, expected, small_task_budget, monkeypatch
):
    from wavepick.engine.parallel.dask_backend import DaskBackend

    address, (scheduler_process, first_worker, _) = cluster
    handles = []
    submit_task = DaskBackend.submit_task

    def record_submission(backend, task, handle, arguments):
        handles.append(handle)
        return submit_task(backend, task, handle, arguments)

    monkeypatch.setattr(DaskBackend, "submit_task", record_submission)
    data = read("sample:tecator")
    settings = Settings(y="fat", sizes="5", evaluate=20, nested=3)
    local_fit = fit(data, settings)
    cluster_fit = fit(data, settings.replace(cluster=address))
    assert len({handle.key for handle in handles}) == 4  # the full fit and each fold
    assert [model.statistics for model in cluster_fit.models] == [
        model.statistics for model in local_fit.models
    ]
    assert cluster_fit.settings.cluster is None

    with TaskScheduler(1, cluster=address) as scheduler:
        assert_results_equal(search_with_fault(problem, scheduler, first_worker.kill), expected)
        assert not scheduler.failure_reason
    with TaskScheduler(1, cluster=address) as scheduler:
        assert_results_equal(
            search_with_fault(problem, scheduler, scheduler_process.kill), expected
        )
        assert scheduler.failure_reason


def test_unreachable_scheduler_raises_settings_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("wavepick.engine.parallel.dask_backend._CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))  # bound, but not listening
        with pytest.raises(SettingsError, match="no scheduler answers"):
            TaskScheduler(1, cluster=f"tcp://127.0.0.1:{reserved_socket.getsockname()[1]}")
