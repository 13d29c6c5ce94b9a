"""The direct-wavelength method: search, stepwise regression, refinement and averaging."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from wavepick.engine.errors import SettingsError, Stopped
from wavepick.engine.glm.plan import MIN_EXTRA_ROWS, build_search_plan, estimate_time_fractions
from wavepick.engine.glm.refinement import refine_subsets
from wavepick.engine.glm.sparse import MAX_AVERAGED_MODELS, build_sparse_models
from wavepick.engine.glm.specific import has_full_rank, parse_specific_subsets
from wavepick.engine.glm.stepwise import PERFECT_FIT_TOLERANCE, find_stepwise_subsets
from wavepick.engine.glm.subset_evaluator import SubsetEvaluator, SubsetSelection
from wavepick.engine.models.fit_result import SearchCoverage
from wavepick.engine.models.kinds import SEARCH_KIND, SPECIFIC_KIND, STEPWISE_KIND
from wavepick.engine.models.method import FitContext, MethodResult, TrainingSet
from wavepick.engine.models.model import Model
from wavepick.engine.progress import SizeFinished
from wavepick.engine.search.columns import find_constant_columns
from wavepick.engine.search.incremental import IncrementalSubsetSearch
from wavepick.engine.search.kernels.workspace import pack_vectors
from wavepick.engine.search.problem_builder import build_search_problem
from wavepick.engine.search.ranking import SubsetRanking, find_unique_rows
from wavepick.engine.settings import Settings
from wavepick.engine.utils.arrays import IntArray
from wavepick.engine.utils.formatting import format_count, format_list

STEPWISE_START_COUNT = 10


def fit_glm(
    training_set: TrainingSet,
    settings: Settings,
    context: FitContext,
    select_candidates: Callable[[TrainingSet], IntArray] | None = None,
) -> MethodResult:
    """Fit direct-wavelength models for each target of `training_set`.

    select_candidates: given the training set of one target, returns the column indices to search.
    """
    result = MethodResult([])
    for target_index, is_constant in enumerate(find_constant_columns(training_set.y)):
        # A nested fold may have too few rows, or a constant target.
        if len(training_set.y) <= MIN_EXTRA_ROWS or is_constant:
            continue
        first_note_index = len(result.notes)
        candidates = None
        if select_candidates:
            try:
                candidates = select_candidates(training_set.select_target(target_index))
            except Stopped:
                break
            selected = format_count(len(candidates), "wavelength")
            result.notes.append(f"Variable selection by {settings.candidates} kept {selected}.")
        _TargetFitter(
            training_set, target_index, settings, context, candidates, result
        ).fit_models()
        prefix = _format_note_prefix(training_set, target_index)
        result.notes[first_note_index:] = [
            prefix + note for note in result.notes[first_note_index:]
        ]
    return result


def _format_note_prefix(training_set: TrainingSet, target_index: int) -> str:
    """Return a prefix that names the target and the pipeline, where either is ambiguous."""
    labels = []
    if len(training_set.targets) > 1:
        labels.append(training_set.targets[target_index])
    if training_set.pipeline.steps:
        labels.append(training_set.pipeline.name)
    return f"({', '.join(labels)}) " if labels else ""


class _TargetFitter:
    """Runs the procedure for one target, and appends its models and notes to `result`."""

    def __init__(
        self,
        training_set: TrainingSet,
        target_index: int,
        settings: Settings,
        context: FitContext,
        candidates: IntArray | None,
        result: MethodResult,
    ) -> None:
        axis = training_set.pipeline.output_axis
        self.plan = build_search_plan(
            training_set.x, training_set.y[:, target_index], axis, settings, candidates
        )
        self.evaluator = SubsetEvaluator(training_set, target_index, self.plan, settings)
        self.problem = build_search_problem(
            self.plan.projected_columns.unit_columns[[*self.plan.searched_columns, -1]]
        )
        self.training_set = training_set
        self.target_index = target_index
        self.settings = settings
        self.context = context
        self.result = result
        self.max_subset_size = min(settings.max_predictors, len(training_set.y) - MIN_EXTRA_ROWS)
        self.stepwise_starts: list[SubsetRanking] = []
        self.retained_subsets: dict[tuple[str, int], IntArray] = {}
        self.insignificant_count = 0
        self.degenerate_count = 0
        self.rounding_fit_count = 0

    def fit_models(self) -> None:
        self.result.notes.extend(self.plan.notes)
        specific_models = [] if self.context.is_nested_fold else self._build_specific_models()
        with suppress(Stopped):
            self._search_sizes()
        if self.context.stop_event.is_set() and self.context.is_nested_fold:
            return
        if self.settings.stepwise:
            self._run_stepwise()
        if self.settings.refit and self.plan.spacing > 1:
            self._refine_retained_subsets()
        self.result.models.extend(
            self._build_subset_models() + self._build_sparse_models() + specific_models
        )
        self._add_rejection_notes()
        self._report_progress("Finishing", 1.0)

    def _report_progress(self, stage: str, fraction: float) -> None:
        self.context.report_progress(
            stage, (self.target_index + fraction) / len(self.training_set.targets)
        )

    def _report_size_progress(
        self, size: int, offset: float, scale: float, fraction: float
    ) -> None:
        self._report_progress(f"Searching size {size}", offset + scale * fraction)

    def _search_sizes(self) -> None:
        search = IncrementalSubsetSearch(
            self.problem, self.settings.evaluate, self.context.search_states
        )
        completed_fraction = 0.0
        for size, fraction in estimate_time_fractions(self.plan).items():
            if self.context.stop_event.is_set():
                return
            report_progress = partial(
                self._report_size_progress, size, completed_fraction, fraction
            )
            report_progress(0.0)
            searched_count = self.plan.column_count_by_size[size]
            free_count = size - len(self.plan.included_columns)
            if not free_count:
                ranking = SubsetRanking(np.empty((1, 0), dtype=np.int64), np.ones(1))
            elif self.context.on_runtime_estimate:
                ranking = search.estimate_runtime(
                    free_count, searched_count, self.context.on_runtime_estimate
                )
            else:
                ranking = search.search_size(
                    free_count,
                    searched_count,
                    self.context.scheduler,
                    self.context.stop_event,
                    report_progress,
                )
            self._finish_size(size, ranking)
            completed_fraction += fraction
            if ranking.get_threshold(1) < PERFECT_FIT_TOLERANCE:
                self.max_subset_size = min(self.max_subset_size, size)
                if size < max(self.plan.column_count_by_size):
                    self.result.notes.append(
                        f"Size {size} fits {self.evaluator.target} almost exactly, so larger "
                        "sizes were skipped."
                    )
                return

    def _finish_size(self, size: int, ranking: SubsetRanking) -> None:
        selection = self._retain_best_subsets(
            SEARCH_KIND, self.plan.searched_columns[ranking.subsets]
        )
        if ranking.subsets.shape[1]:
            self.stepwise_starts.append(
                SubsetRanking(
                    ranking.subsets[:STEPWISE_START_COUNT], ranking.scores[:STEPWISE_START_COUNT]
                )
            )
        self.result.coverage.append(
            SearchCoverage(
                target=self.evaluator.target,
                preprocess=self.training_set.pipeline.name,
                size=size,
                searched=self.plan.column_count_by_size[size],
                available=self.plan.available_count,
                fits=self.plan.count_fits(size),
                dropped=selection.insignificant_count,
            )
        )
        y_norm_ratio = (
            self.plan.projected_columns.norms[-1] / self.plan.standardised_columns.norms[-1]
        )
        r2 = 1 - y_norm_ratio**2 * ranking.scores[: self.settings.progress_average]
        metrics = selection.sort_metrics[: self.settings.progress_average]
        event = SizeFinished(size, None, None, None)
        if len(metrics):
            mean_metric = float(metrics.mean()) if np.isfinite(metrics).all() else None
            event = SizeFinished(size, float(r2[0]), float(r2.mean()), mean_metric)
        self.context.on_size_finished(event)

    def _retain_best_subsets(self, kind: str, free_subsets: IntArray) -> SubsetSelection:
        """Validate `free_subsets`, each extended by the included columns, and retain the best."""
        subsets = self.plan.add_included_columns(free_subsets)
        selection = self.evaluator.select_subsets(subsets)
        self.retained_subsets[kind, subsets.shape[1]] = selection.subsets
        self.insignificant_count += selection.insignificant_count
        self.degenerate_count += selection.degenerate_count
        self.rounding_fit_count += selection.rounding_fit_count
        return selection

    def _run_stepwise(self) -> None:
        included_count = len(self.plan.included_columns)
        row_count = len(self.training_set.y) - included_count
        max_size = self.max_subset_size - included_count
        subsets_by_size = find_stepwise_subsets(
            self.problem, self.stepwise_starts, row_count, max_size, self.settings
        )
        for subsets in subsets_by_size.values():
            self._retain_best_subsets(STEPWISE_KIND, self.plan.searched_columns[subsets])

    def _refine_retained_subsets(self) -> None:
        vectors = pack_vectors(self.plan.projected_columns.unit_columns)
        for (kind, size), subsets in list(self.retained_subsets.items()):
            if size == len(self.plan.included_columns):
                continue
            refined_subsets = refine_subsets(
                vectors,
                self.plan.usable_mask,
                self.plan.spacing,
                self.plan.remove_included_columns(subsets),
            )
            self._retain_best_subsets(kind, refined_subsets)

    def _build_subset_models(self) -> list[Model]:
        max_model_count = 1 if self.context.is_nested_fold else None
        models = [
            model
            for (kind, _), subsets in self.retained_subsets.items()
            if len(subsets)
            for model in self.evaluator.build_subset_models(kind, subsets[:max_model_count])
        ]
        # Rounding depends on the batch, so a stepwise duplicate reuses the searched model.
        searched_models = {
            model.inputs.tobytes(): model for model in models if model.kind == SEARCH_KIND
        }
        for index, model in enumerate(models):
            duplicate = searched_models.get(model.inputs.tobytes())
            if model.kind == STEPWISE_KIND and duplicate:
                models[index] = replace(
                    duplicate, kind=model.kind, name=model.name, family=model.family
                )
        return models

    def _build_sparse_models(self) -> list[Model]:
        if not self.settings.sparse_pls:
            return []
        subsets_by_size = defaultdict(list)
        for (_, size), subsets in self.retained_subsets.items():
            subsets_by_size[size].append(subsets)
        max_model_count = 1 if self.context.is_nested_fold else MAX_AVERAGED_MODELS
        models = []
        for subsets in map(np.concatenate, subsets_by_size.values()):
            models += build_sparse_models(
                self.evaluator, subsets[find_unique_rows(subsets)], max_model_count
            )
        return models

    def _build_specific_models(self) -> list[Model]:
        axis = self.training_set.pipeline.output_axis
        models = []
        for columns in parse_specific_subsets(self.settings.specific or "", axis):
            description = f"The specific model on {format_list(axis.take(columns).labels)}"
            if len(columns) + MIN_EXTRA_ROWS > len(self.training_set.y):
                raise SettingsError(
                    f"{description} needs {len(columns) + MIN_EXTRA_ROWS} rows.",
                    "specific",
                    hint="Remove it.",
                )
            if not has_full_rank(self.training_set.x[:, columns]):
                raise SettingsError(
                    f"{description} cannot be fitted: a column is constant, or linearly dependent "
                    "on the others.",
                    "specific",
                    hint="Remove that column.",
                )
            if np.isinf(self.evaluator.compute_held_out_errors(columns[None])[0][0]):
                raise SettingsError(
                    f"{description} cannot be validated: it depends on a single sample, or "
                    "too few rows remain when some are held out.",
                    "specific",
                    hint="Remove it, or hold out fewer rows.",
                )
            models += self.evaluator.build_subset_models(SPECIFIC_KIND, columns[None])
        return models

    def _add_rejection_notes(self) -> None:
        notes = self.result.notes
        if self.insignificant_count:
            notes.append(
                f"Dropped for a wavelength with |t| under {self.settings.min_t:g}: "
                f"{format_count(self.insignificant_count, 'model')}."
            )
        if self.degenerate_count:
            notes.append(
                "Dropped as dependent on a single sample, which prevents cross-validation: "
                f"{format_count(self.degenerate_count, 'model')}."
            )
        if self.rounding_fit_count:
            notes.append(
                "Dropped for wavelengths that differ only by the rounding of the spectra: "
                f"{format_count(self.rounding_fit_count, 'model')}."
            )
        empty_sizes = [
            size
            for (kind, size), subsets in self.retained_subsets.items()
            if kind == SEARCH_KIND and not len(subsets)
        ]
        if empty_sizes:
            notes.append(f"Searched sizes with no model left: {format_list(empty_sizes)}.")
