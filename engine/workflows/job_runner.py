"""Running the jobs of a plan in parallel, with progress events and checkpoints."""

import logging
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from threading import Event, Lock

lazy from threadpoolctl import threadpool_limits

from wavepick.engine.errors import DataError, FileError, Stopped
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.method import FitContext, Method, MethodResult, TrainingSet
from wavepick.engine.parallel.scheduler import TaskScheduler
from wavepick.engine.parallel.thread_map import map_in_threads
from wavepick.engine.progress import ProgressListener, SizeFinished
from wavepick.engine.search.columns import find_constant_columns
from wavepick.engine.settings import Settings
from wavepick.engine.validation.nested_cv import predict_held_out
from wavepick.engine.workflows.checkpoint import (
    Checkpoint,
    compute_fingerprint,
    load_checkpoint,
    save_checkpoint,
)
from wavepick.engine.workflows.job_plan import Job, JobPlan
from wavepick.engine.workflows.progress_tracker import ProgressTracker

CHECKPOINT_INTERVAL_SECONDS = 15.0
MIN_SECONDS_FOR_CHECKPOINT = 3.0
_LOGGER = logging.getLogger(__name__)


class JobRunner:
    """Runs one plan. Call `run_jobs` once.

    Attributes:
        notes: On any failure of the checkpoint or the workers that the fit survived.
        abort_event: Set when the caller stops the fit, a job fails, or Ctrl-C is pressed.
    """

    def __init__(
        self,
        plan: JobPlan,
        listener: ProgressListener | None,
        checkpoint_path: Path | None,
        *,
        resume: bool,
    ) -> None:
        self.notes: list[str] = []
        self.abort_event = Event()
        self._plan = plan
        self._checkpoint_path = checkpoint_path
        self._checkpoint = Checkpoint(compute_fingerprint(plan.dataset) if checkpoint_path else {})
        if checkpoint_path and resume:
            self._checkpoint = load_checkpoint(checkpoint_path, self._checkpoint.fingerprint)
        self._tracker = ProgressTracker(listener, [job.estimated_seconds for job in plan.jobs])
        self._partial_results: dict[int, MethodResult] = {}
        finished_jobs = self._checkpoint.finished_jobs
        pending_jobs = [job for index, job in enumerate(plan.jobs) if index not in finished_jobs]
        self._training_sets = _TrainingSetCache(plan, pending_jobs)

    @property
    def is_complete(self) -> bool:
        return len(self._checkpoint.finished_jobs) == len(self._plan.jobs)

    def run_jobs(self, stop_event: Event) -> dict[Job, MethodResult]:
        """Return the results in the plan's order. Once `stop_event` is set, some are partial."""
        plan = self._plan
        start_time = time.monotonic()
        last_save_time = start_time

        def save_if_due() -> None:
            nonlocal last_save_time
            if time.monotonic() - last_save_time > CHECKPOINT_INTERVAL_SECONDS:
                self._save_checkpoint()
                last_save_time = time.monotonic()

        scheduler = TaskScheduler(
            plan.worker_count,
            use_processes=plan.uses_processes,
            cluster=plan.dataset.settings.cluster,
        )
        with threadpool_limits(1), scheduler:
            try:
                map_in_threads(
                    lambda job_index: self._run_job(job_index, scheduler),
                    call_count=len(plan.jobs),
                    thread_count=plan.worker_count,
                    stop_event=stop_event,
                    abort_event=self.abort_event,
                    on_poll=save_if_due,
                )
            finally:
                elapsed_seconds = time.monotonic() - start_time
                if self.abort_event.is_set() and elapsed_seconds > MIN_SECONDS_FOR_CHECKPOINT:
                    self._save_checkpoint()
        if reason := scheduler.failure_reason:
            self.notes.append(f"The search finished in the main process alone: {reason}.")
        results = self._partial_results | self._checkpoint.finished_jobs
        return {plan.jobs[job_index]: results[job_index] for job_index in sorted(results)}

    def _save_checkpoint(self) -> None:
        if self._checkpoint_path:
            try:
                save_checkpoint(self._checkpoint, self._checkpoint_path)
            except FileError as error:
                self.notes.append(f"The fit continued without a checkpoint. {error}")

    def _run_job(self, job_index: int, scheduler: TaskScheduler) -> None:
        job = self._plan.jobs[job_index]
        finished_jobs = self._checkpoint.finished_jobs
        prefix = ""
        if job.fold is not None:
            prefix = f"Nested fold {job.fold + 1} of {len(self._plan.folds)}: "

        def report_progress(stage: str, fraction: float) -> None:
            self._tracker.update_job_progress(job_index, prefix + stage, fraction)

        if job_index in finished_jobs:
            for event in finished_jobs[job_index].size_events:
                self._tracker.emit_event(event)
        elif self.abort_event.is_set():
            return
        else:
            context = FitContext(
                scheduler=scheduler,
                stop_event=self.abort_event,
                is_nested_fold=job.fold is not None,
                report_progress=report_progress,
                search_states=self._checkpoint.search_states.setdefault(job_index, {}),
            )
            if job.fold is None:
                result = self._run_full_fit(job, context)
            else:
                result = self._run_fold(job, job.fold, context)
            if self.abort_event.is_set():
                self._partial_results[job_index] = result
                return
            finished_jobs[job_index] = result
        self._checkpoint.search_states.pop(job_index, None)
        report_progress("Finishing", 1.0)

    def _run_full_fit(self, job: Job, context: FitContext) -> MethodResult:
        size_events: list[SizeFinished] = []

        def record_size(event: SizeFinished) -> None:
            size_events.append(event)
            self._tracker.emit_event(event)

        if job.pipeline_spec == self._plan.jobs[0].pipeline_spec:
            context = replace(context, on_size_finished=record_size)
        result = self._call_method(job, self._training_sets.get_training_set(job), context)
        return replace(result, size_events=size_events)

    def _run_fold(self, job: Job, fold_index: int, context: FitContext) -> MethodResult:
        training_set = self._training_sets.get_training_set(job)
        if find_constant_columns(training_set.y).all() or training_set.groups.max() == 0:
            return MethodResult()
        try:
            models = self._call_method(job, training_set, context).models
        except DataError as error:
            # A fault in the data as a whole is raised by the full fit.
            _LOGGER.info("Fold %d has no %s model: %s", fold_index + 1, job.method.name, error)
            return MethodResult()
        dataset = self._plan.dataset
        rows = dataset.get_rows(RowRole.CALIBRATION)[self._plan.folds[fold_index]]
        held_out = predict_held_out(models, dataset.get_spectra(rows), dataset.get_ids(rows))
        return MethodResult(held_out=held_out)

    def _call_method(
        self, job: Job, training_set: TrainingSet, context: FitContext
    ) -> MethodResult:
        settings = self._plan.get_settings(training_set)
        if not self._plan.is_remote(job):
            return job.method.fit(training_set, settings, context)
        arguments = job.method.fit, training_set, settings, context.is_nested_fold
        context.report_progress(f"Fitting {job.method.name}", 0.0)
        try:
            result: MethodResult = context.scheduler.run_task(
                _call_method_in_worker, arguments, context.stop_event
            )
        except Stopped:
            return MethodResult()
        return result


def _call_method_in_worker(
    _arrays: object,
    method: Method,
    training_set: TrainingSet,
    settings: Settings,
    is_nested_fold: bool,
) -> MethodResult:
    with TaskScheduler(1) as scheduler:
        return method(training_set, settings, FitContext(scheduler, is_nested_fold=is_nested_fold))


class _TrainingSetCache:
    """Fits each pipeline once for a fold, and keeps the result until its last job has taken it."""

    def __init__(self, plan: JobPlan, jobs: list[Job]) -> None:
        self._plan = plan
        self._lock = Lock()
        self._remaining_uses = Counter((job.fold, job.pipeline_spec) for job in jobs)
        self._training_sets: dict[tuple[int | None, str], TrainingSet] = {}

    def get_training_set(self, job: Job) -> TrainingSet:
        key = job.fold, job.pipeline_spec
        with self._lock:
            if key not in self._training_sets:
                self._training_sets[key] = self._plan.build_training_set(job)
            self._remaining_uses[key] -= 1
            if self._remaining_uses[key]:
                return self._training_sets[key]
            return self._training_sets.pop(key)
