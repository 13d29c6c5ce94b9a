"""The fit workflow: prepare the data, run the jobs, and select a model."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Event, Timer
lazy from importlib.metadata import version

from wavepick.engine.errors import Message, NoModelError, Parameter, Stopped
from wavepick.engine.models.fit_result import Fit, Recommendation, RowRole
from wavepick.engine.models.identity import MethodIdentity
from wavepick.engine.models.method import FamilyTargetKey, HeldOutPredictions, MethodResult
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.progress import Progress, ProgressListener
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.formatting import format_list
from wavepick.engine.validation.holdout_errors import add_test_errors
from wavepick.engine.validation.model_selection import select_model, select_model_unvalidated
from wavepick.engine.validation.nested_folds import describe_fold_counts
from wavepick.engine.validation.partition import PartitionedDataset
from wavepick.engine.workflows.class_acceptance import add_class_acceptance
from wavepick.engine.workflows.job_plan import Job, JobPlan, plan_jobs
from wavepick.engine.workflows.job_runner import JobRunner
from wavepick.engine.workflows.method_registry import describe_unused_settings
from wavepick.engine.workflows.preparation import prepare_dataset
from wavepick.engine.workflows.wavelength_method import WAVELENGTH_METHOD
lazy from wavepick.engine.prediction.update import compared

_COMPILE_NOTICE_DELAY_SECONDS = 2.0
_LOGGER = logging.getLogger(__name__)


def fit(
    data: Spectra | Fit,
    settings: Settings | None = None,
    *,
    exclusions: Mapping[str, str] | None = None,
    listener: ProgressListener | None = None,
    stop: Event | None = None,
    checkpoint: str | Path | None = None,
    resume: bool = False,
    identity: MethodIdentity | None = None,
) -> Fit:
    """Fit, validate and rank the models that `settings` ask for.

    Args:
        data: The spectra with their references. A Fit supplies its rows, and also its settings and
            exclusions unless others are given.
        settings: How to fit. The default is `Settings()`.
        exclusions: The reason for each id to leave out.
        listener: Receives the events of `wavepick.engine.progress`.
        stop: Once it is set, the finished models are returned without nested validation.
        checkpoint: The file in which a long fit saves its state. The caller deletes it once the
            result is saved.
        resume: Whether to continue from `checkpoint`.
        identity: The method's title, units and limits. Default: that of a Fit given as `data`.

    Raises:
        WavepickError: The data or the settings are invalid, or no model was accepted.
        Stopped: `stop` was set before any model was finished.
    """
    dataset = prepare_dataset(data, settings, exclusions)
    dataset = replace(dataset, identity=identity or dataset.identity)
    return fit_dataset(dataset, listener=listener, stop=stop, checkpoint=checkpoint, resume=resume)


def fit_dataset(
    dataset: PartitionedDataset,
    *,
    previous_fit: Fit | None = None,
    listener: ProgressListener | None = None,
    stop: Event | None = None,
    checkpoint: str | Path | None = None,
    resume: bool = False,
) -> Fit:
    """As `fit`, for the result of `prepare_dataset`.

    Given `previous_fit`, whose rows `dataset` extends, the result's `update` compares the two.
    """
    start_time = time.monotonic()
    plan = plan_jobs(dataset)
    _validate_pipelines(plan)
    runner = JobRunner(plan, listener, Path(checkpoint) if checkpoint else None, resume=resume)
    _warm_up_methods(plan, listener)
    job_results = runner.run_jobs(stop or Event())
    result = _merge_results(plan, job_results, runner)
    if not result.models:
        raise _build_no_model_error(plan, job_results) if runner.is_complete else Stopped
    if plan.folds and runner.is_complete:
        held_out = _collect_held_out(plan, job_results)
        add_stack = sum(not job.method.is_one_class for job in plan.full_fit_jobs) > 1
        result = select_model(result, dataset, plan.fold_sets, held_out, add_stack=add_stack)
    else:
        result = select_model_unvalidated(result, dataset, is_stopped=not runner.is_complete)
    if dataset.references.is_categorical:
        result = add_class_acceptance(result, plan)
    result = replace(
        result,
        models=tuple(add_test_errors(list(result.models), dataset)),
        seconds=time.monotonic() - start_time,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    return _compare_with_previous(result, previous_fit) if previous_fit else result


def _validate_pipelines(plan: JobPlan) -> None:
    """Raise DataError now, and not after the work, if a pipeline rejects a spectrum."""
    dataset = plan.dataset
    rows = dataset.get_rows(RowRole.CALIBRATION)
    test_rows = dataset.get_rows(RowRole.TEST)
    for spec in dict.fromkeys(job.pipeline_spec for job in plan.full_fit_jobs):
        pipeline = fit_pipeline(
            spec, dataset.axis, dataset.get_spectra(rows), dataset.get_ids(rows)
        )
        pipeline.transform(dataset.get_spectra(test_rows), dataset.get_ids(test_rows))


def _warm_up_methods(plan: JobPlan, listener: ProgressListener | None) -> None:
    event = Progress("Compiling the search, on the first run only", 0.0, None)
    notice = Timer(_COMPILE_NOTICE_DELAY_SECONDS, listener or (lambda event: None), [event])
    notice.start()
    try:
        for method in plan.methods:
            if method.warm_up:
                method.warm_up()
    finally:
        notice.cancel()
        notice.join()


def _merge_results(
    plan: JobPlan, job_results: Mapping[Job, MethodResult], runner: JobRunner
) -> Fit:
    """Return a Fit of the full fit's models, not yet ranked and with no recommendation."""
    dataset = plan.dataset
    results = [result for job, result in job_results.items() if job.fold is None]
    notes = [
        *dataset.data.notes,
        *dataset.notes,
        *describe_unused_settings(dataset.settings, plan.methods),
        *(note for result in results for note in result.notes),
        *runner.notes,
    ]
    if not runner.is_complete:
        notes.append("The fit was stopped early.")
    notes += describe_fold_counts(dataset, plan.fold_sets)
    return Fit(
        data=dataset.data,
        # Refitting a saved file must not send its data to a cluster unasked.
        settings=dataset.settings.replace(cluster=None),
        roles=dataset.roles,
        groups=dataset.groups,
        exclusions=dataset.exclusions,
        models=tuple(model for result in results for model in result.models),
        recommendation=Recommendation(None, ""),
        coverage=tuple(coverage for result in results for coverage in result.coverage),
        notes=tuple(dict.fromkeys(notes)),
        version=version("wavepick"),
        identity=dataset.identity,
    )


def _collect_held_out(
    plan: JobPlan, job_results: Mapping[Job, MethodResult]
) -> list[dict[FamilyTargetKey, HeldOutPredictions]]:
    held_out: list[dict[FamilyTargetKey, HeldOutPredictions]] = [{} for _ in plan.folds]
    for job, result in job_results.items():
        if job.fold is not None:
            held_out[job.fold] |= result.held_out
    return held_out


def _build_no_model_error(plan: JobPlan, job_results: Mapping[Job, MethodResult]) -> NoModelError:
    """Return an error with the causes on the first pipeline, and the changes that could help."""
    dataset = plan.dataset
    settings = dataset.settings
    results = [job_results[job] for job in plan.full_fit_jobs]
    causes = dict.fromkeys(note for result in results[: len(plan.methods)] for note in result.notes)
    hints = []
    if any(coverage.dropped for result in results for coverage in result.coverage):
        hints.append(t"{Parameter('min_t', 0)}, ")
    if WAVELENGTH_METHOD in plan.methods and min(settings.searched_sizes) > 1:
        hints.append(t"smaller {Parameter('sizes')}, ")
    if WAVELENGTH_METHOD in plan.methods and settings.candidates != "all":
        hints.append(t"{Parameter('candidates', 'all')}, ")
    reason = f"{dataset.data.name} gave no model for {format_list(dataset.references.columns)}."
    return NoModelError(
        " ".join([reason, *causes]), hint=Message("Try ", *hints, "a wider band or more samples.")
    )


def _compare_with_previous(result: Fit, previous_fit: Fit) -> Fit:
    try:
        return compared(previous_fit, result)
    except Exception as error:
        # Hours of fitting must outlive a bug in the comparison.
        _LOGGER.exception("The comparison with the previous fit failed.")
        note = f"The comparison with the previous fit failed: {error!r}."
        return replace(result, notes=(*result.notes, note))
