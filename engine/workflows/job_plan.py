"""The jobs of a fit: each method on each pipeline, for the full fit and for each nested fold."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wavepick.engine.errors import WavepickError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.method import MethodSpec, TrainingSet
from wavepick.engine.parallel.scheduler import get_core_count
from wavepick.engine.preprocessing.pipeline import expand_pipelines, fit_pipeline
from wavepick.engine.settings import Settings
from wavepick.engine.utils.arrays import IntArray
from wavepick.engine.validation.nested_folds import build_fold_sets
from wavepick.engine.validation.partition import PartitionedDataset
from wavepick.engine.validation.splitters import MIN_TRAINING_ROW_COUNT
from wavepick.engine.workflows.method_registry import select_methods, tries_usual_pipelines

MIN_SECONDS_FOR_PROCESSES = 6.0
"""Of estimated work for each worker. Starting a worker process takes over a second."""
MAX_SHORT_JOB_SECONDS = 2.0
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One call of a method. `fold` is an index into `JobPlan.folds`, or None for the full fit."""

    fold: int | None
    pipeline_spec: str
    method: MethodSpec
    estimated_seconds: float


@dataclass(frozen=True, eq=False)
class JobPlan:
    """Everything that is decided before a fit starts.

    Attributes:
        fold_sets: From `build_fold_sets`.
        jobs: Those of the full fit, then those of each fold.
    """

    dataset: PartitionedDataset
    fold_sets: list[list[IntArray]]
    jobs: list[Job]

    @cached_property
    def folds(self) -> list[IntArray]:
        """The held-out indices among the calibration rows, for each fold of each fold set."""
        return [fold for fold_set in self.fold_sets for fold in fold_set]

    @property
    def full_fit_jobs(self) -> list[Job]:
        return [job for job in self.jobs if job.fold is None]

    @property
    def methods(self) -> list[MethodSpec]:
        return list(dict.fromkeys(job.method for job in self.full_fit_jobs))

    @property
    def worker_count(self) -> int:
        return self.dataset.settings.workers or get_core_count()

    @cached_property
    def uses_processes(self) -> bool:
        """Whether the estimate reaches MIN_SECONDS_FOR_PROCESSES. Otherwise threads run it."""
        seconds = sum(job.estimated_seconds for job in self.jobs) / self.worker_count
        return seconds >= MIN_SECONDS_FOR_PROCESSES and not self.dataset.settings.cluster

    def is_remote(self, job: Job) -> bool:
        """Return whether the whole of `job` runs in a worker process.

        A short job is mostly Python, which threads cannot run in parallel. A long job, or the
        first, stays in this process to report progress and to checkpoint its search.
        """
        is_short = job.estimated_seconds < MAX_SHORT_JOB_SECONDS
        return self.uses_processes and self.worker_count > 1 and is_short and job != self.jobs[0]

    def build_training_set(self, job: Job) -> TrainingSet:
        """Fit the pipeline of `job` to its training rows, and return them preprocessed."""
        dataset = self.dataset
        rows = dataset.get_rows(RowRole.CALIBRATION)
        if job.fold is not None:
            rows = np.delete(rows, self.folds[job.fold])
        spectra = dataset.get_spectra(rows)
        ids = dataset.get_ids(rows)
        pipeline = fit_pipeline(job.pipeline_spec, dataset.axis, spectra, ids)
        return TrainingSet(
            x=pipeline.transform(spectra, ids),
            y=dataset.references.values[rows],
            targets=dataset.references.targets,
            groups=dataset.get_inner_groups(rows),
            pipeline=pipeline,
            spectra=spectra,
        )

    def get_settings(self, training_set: TrainingSet) -> Settings:
        """Return the settings, with `test_size` scaled to the row count of `training_set`."""
        settings = self.dataset.settings
        row_count = len(training_set.y)
        fraction = row_count / len(self.dataset.fold_groups)
        if not settings.test_size or fraction == 1:
            return settings
        test_size = min(round(settings.test_size * fraction), row_count - MIN_TRAINING_ROW_COUNT)
        return settings.replace(test_size=max(1, test_size))


def plan_jobs(dataset: PartitionedDataset) -> JobPlan:
    """Return the jobs that the settings of `dataset` ask for."""
    settings = dataset.settings
    methods = select_methods(settings, is_categorical=dataset.references.is_categorical)
    fold_sets = [] if all(method.is_one_class for method in methods) else build_fold_sets(dataset)
    shape = len(dataset.fold_groups), len(dataset.band_columns)
    specs_by_method = {method: list_pipeline_specs(method, dataset) for method in methods}
    all_specs = dict.fromkeys(spec for specs in specs_by_method.values() for spec in specs)
    jobs = [
        Job(fold, spec, method, method.estimate_seconds(*shape, settings))
        for fold in [None, *range(sum(map(len, fold_sets)))]
        for spec in all_specs
        for method in methods
        if spec in specs_by_method[method] and (fold is None or not method.is_one_class)
    ]
    return JobPlan(dataset, fold_sets, jobs)


def list_pipeline_specs(method: MethodSpec, dataset: PartitionedDataset) -> tuple[str, ...]:
    """Return the pipelines that `method` is fitted on."""
    requested_specs = dataset.settings.preprocess
    if tries_usual_pipelines(method, dataset.settings):
        usual_specs = expand_pipelines(["auto"], dataset.axis)
        return tuple(spec for spec in usual_specs if _accepts_spectra(spec, dataset))
    if method.has_own_preprocessing:
        requested_specs = tuple(
            "none" if spec.strip().lower() == "auto" else spec for spec in requested_specs
        )
    return expand_pipelines(requested_specs, dataset.axis)


def _accepts_spectra(spec: str, dataset: PartitionedDataset) -> bool:
    """Return whether the pipeline accepts the flattest spectrum, which SNV may reject."""
    spectra = dataset.get_spectra(dataset.get_rows(RowRole.CALIBRATION, RowRole.TEST))
    try:
        fit_pipeline(spec, dataset.axis, spectra[[np.ptp(spectra, axis=1).argmin()]], ["probe"])
    except WavepickError as error:
        _LOGGER.info("The baseline omits the pipeline %s: %s", spec, error)
        return False
    return True
