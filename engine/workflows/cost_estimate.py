"""Estimating how many models a fit will search, and how long it will take."""

import time
from dataclasses import dataclass
from threading import Event

import numpy as np
lazy from threadpoolctl import threadpool_limits

from wavepick.engine.errors import raise_if_stopped
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.method import FitContext
from wavepick.engine.parallel.scheduler import get_core_count
from wavepick.engine.parallel.thread_map import map_in_threads
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.workflows.job_plan import Job, JobPlan, plan_jobs
from wavepick.engine.workflows.preparation import prepare_dataset


@dataclass(frozen=True)
class CostEstimate:
    """The number of subsets that the full fit searches, and the seconds of the whole fit."""

    fit_count: int
    seconds: float


def count_fits(data: Spectra | Fit, settings: Settings) -> int:
    """Return the number of subsets that the full fit searches, without compiling anything.

    With the `candidates` setting, it counts as if the selection kept every column.
    """
    return _count_subsets(plan_jobs(prepare_dataset(data, settings)))


def _count_subsets(plan: JobPlan) -> int:
    return sum(
        job.method.count_subsets(plan.build_training_set(job), plan.dataset.settings)
        for job in plan.full_fit_jobs
        if job.method.count_subsets
    )


def estimate_cost(
    data: Spectra | Fit, settings: Settings, stop: Event | None = None
) -> CostEstimate:
    """Time each method on the full fit and on one nested fold, with each search only sampled.

    Raises Stopped once `stop` is set.
    """
    plan = plan_jobs(prepare_dataset(data, settings))
    for method in plan.methods:
        if method.warm_up:
            method.warm_up()
    # A method's first job is of the full fit, and its last is of a fold and the last pipeline.
    method_jobs = [[job for job in plan.jobs if job.method == method] for method in plan.methods]
    probes = list(dict.fromkeys(job for jobs in method_jobs for job in (jobs[0], jobs[-1])))
    core_count = min(plan.worker_count, get_core_count())
    abort_event = Event()
    with threadpool_limits(1):
        results = map_in_threads(
            lambda index: _time_job(plan, probes[index], abort_event),
            call_count=len(probes),
            thread_count=core_count,
            stop_event=stop or Event(),
            abort_event=abort_event,
        )
    raise_if_stopped(stop)
    timings = dict(zip(probes, results, strict=True))
    serial_seconds = 0.0
    search_seconds = 0.0
    for jobs in method_jobs:
        elapsed, sampled = np.array([timings[jobs[0]], timings[jobs[-1]]]).T
        if plan.folds:
            serial_seconds += sum(elapsed[0 if job.fold is None else 1] for job in jobs)
        else:
            serial_seconds += len(jobs) * elapsed.mean()
        # A search's time varies far more by chance than between the full fit and a fold.
        search_seconds += len(jobs) * sampled.mean()
    seconds = serial_seconds / min(core_count, len(plan.jobs)) + search_seconds / core_count
    return CostEstimate(_count_subsets(plan), float(seconds))


def _time_job(plan: JobPlan, job: Job, stop_event: Event) -> tuple[float, float]:
    """Return the CPU seconds that `job` took, and those that its sampled searches would add."""
    search_seconds: list[float] = []
    context = FitContext(
        stop_event=stop_event,
        is_nested_fold=job.fold is not None,
        on_runtime_estimate=search_seconds.append,
    )
    start_time = time.thread_time()
    training_set = plan.build_training_set(job)
    job.method.fit(training_set, plan.get_settings(training_set), context)
    return time.thread_time() - start_time, sum(search_seconds)
