"""Ranking the models of a fit and recommending one, from the predictions of the nested folds."""

from dataclasses import replace
from itertools import islice

import numpy as np

from wavepick.engine.models.fit_result import FinalistRole, Fit, Recommendation, RowRole
from wavepick.engine.models.kinds import STACK_KIND
from wavepick.engine.models.method import FamilyTargetKey
from wavepick.engine.models.model import Model, ModelFamily
from wavepick.engine.models.statistic_specs import STATISTICS
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.confounders import Confounder
from wavepick.engine.validation.family_selection import (
    FamilySelector,
    Selection,
    is_better_than_baseline,
)
from wavepick.engine.validation.group_statistics import compute_group_means
from wavepick.engine.validation.intervals import calibrate_intervals, limit_interval_dof
from wavepick.engine.validation.nested_cv import (
    FoldPredictions,
    NestedErrors,
    compute_rms,
    get_best_per_family,
    pool_folds,
)
from wavepick.engine.validation.noise_shape import fit_strong_noise_shape
from wavepick.engine.validation.partition import PartitionedDataset
from wavepick.engine.validation.recommendation import (
    choose_role,
    recommend_model,
    recommend_unvalidated_model,
    select_finalists,
)
from wavepick.engine.validation.stacking import build_stack
from wavepick.engine.validation.suspect_samples import describe_suspect_samples

_NO_FAMILY_REASON = (
    "No model is recommended: no kind and size gave a model in every nested fold. Add samples; "
    "or set nested to 0, whose error is optimistic."
)


def select_model(
    unranked_fit: Fit,
    dataset: PartitionedDataset,
    fold_sets: list[list[IntArray]],
    held_out: FoldPredictions,
    *,
    add_stack: bool,
) -> Fit:
    """Return the fit with ranked models, expected errors and a recommendation for the first target.

    Args:
        fold_sets: The outer folds, then the folds of each of `dataset.confounders`.
        held_out: The predictions of every fold of `fold_sets`, in order.
        add_stack: Whether the fit compares methods or pipelines, so each reference gets a Stack.
    """
    remaining = iter(held_out)
    predictions = [list(islice(remaining, len(folds))) for folds in fold_sets]
    fit = _select_on_folds(unranked_fit, dataset, fold_sets[0], predictions[0], add_stack)
    warnings = []
    for index, confounder in enumerate(dataset.confounders, 1):
        if not fit.recommendation.rank:
            break
        by_level = replace(dataset, fold_groups=confounder.levels)
        check = _select_on_folds(
            unranked_fit, by_level, fold_sets[index], predictions[index], add_stack
        )
        reference_name = dataset.references.columns[0]
        warnings.append(_describe_confounder(confounder, check.recommendation, reference_name))
        # A model that predicts within the levels stands, as they may be products. One that only
        # separates them has as many independent samples as there are levels.
        if not _is_predictive_within_levels(fit, dataset, confounder.levels):
            fit = check
    warnings += describe_suspect_samples(dataset, next(iter(fit.headline_errors.values()), None))
    return replace(fit, recommendation=replace(fit.recommendation, warnings=tuple(warnings)))


def select_model_unvalidated(
    unranked_fit: Fit, dataset: PartitionedDataset, *, is_stopped: bool
) -> Fit:
    """Return the fit with ranked models and a recommendation, without nested predictions."""
    settings = dataset.settings
    samples = dataset.get_inner_groups(dataset.get_rows(RowRole.CALIBRATION))
    models = _rank_models(list(unranked_fit.models), dataset, samples, {})
    if settings.nested and not is_stopped:
        recommendation = Recommendation(
            None,
            f"No model is recommended: the rows are scans of only {dataset.fold_groups.max() + 1} "
            "samples, too few to validate. Add samples.",
        )
    else:
        cause = "nested validation was off"
        if is_stopped:
            cause = "the fit was stopped before its nested validation"
        target = dataset.references.targets[0]
        recommendation = recommend_unvalidated_model(models, target, settings.sort, cause)
    warnings = tuple(describe_suspect_samples(dataset, None))
    recommendation = replace(recommendation, warnings=warnings)
    return replace(unranked_fit, models=tuple(models), recommendation=recommendation)


def _select_on_folds(
    fit: Fit,
    dataset: PartitionedDataset,
    folds: list[IntArray],
    held_out: FoldPredictions,
    add_stack: bool,
) -> Fit:
    references = dataset.references
    rows = dataset.get_rows(RowRole.CALIBRATION)
    y = references.values[rows]
    nested = pool_folds(y, references.targets, dataset.fold_groups, folds, held_out)
    models = list(fit.models)
    selectors = []
    finalists_by_target: dict[str, dict[FinalistRole, Selection]] = {}
    for targets in references.target_groups:
        best_models = {
            key[0]: model
            for key, model in get_best_per_family(models).items()
            if key[1] == targets[0] and key in nested.errors
        }
        selector = FamilySelector(nested, targets, np.ones(len(y)))
        finalists_by_target[targets[0]] = {}
        if best_models:
            stack_selection = None
            if add_stack:
                selector = _weight_by_noise(selector, list(best_models), dataset)
                stack, stack_selection = build_stack(best_models, selector, dataset)
                if stack:
                    models.append(stack)
                    _record_errors(nested, stack_selection, targets)
            finalists = select_finalists(selector, list(best_models), stack_selection)
            finalists_by_target[targets[0]] = finalists
        selectors.append(selector)

    models = _add_expected_errors(models, nested)
    # In a comparison, the finalists come first: hundreds of overfitted models would bury them.
    leaders = {
        (selection.family, target): position
        for target, finalists in finalists_by_target.items()
        for position, selection in reversed(list(enumerate(finalists.values())))
        if add_stack
    }
    models = _rank_models(models, dataset, dataset.fold_groups, leaders)
    selector = selectors[0]
    finalists = finalists_by_target[selector.targets[0]]
    recommendation = Recommendation(None, _NO_FAMILY_REASON)
    headline_errors = {}
    if finalists:
        role = choose_role(selector, finalists) if add_stack else FinalistRole.MOST_ACCURATE
        headline_errors = dict(zip(selector.targets, finalists[role].errors.T.copy(), strict=True))
        ids = dataset.get_ids(rows)
        name = references.columns[0]
        recommendation = recommend_model(models, selector, finalists, role, name, ids)
    y_by_target = dict(zip(references.targets, y.T, strict=True))
    models = calibrate_intervals(models, nested, y_by_target, headline_errors)
    return replace(
        fit, models=tuple(models), recommendation=recommendation, headline_errors=headline_errors
    )


def _weight_by_noise(
    selector: FamilySelector, families: list[ModelFamily], dataset: PartitionedDataset
) -> FamilySelector:
    """Weight the comparison by 1 / variance if the error grows strongly with the value.

    Otherwise the highest references alone would decide, whatever the error at the lowest.
    """
    references = dataset.references
    if references.is_categorical:
        return selector
    target_index = references.targets.index(selector.targets[0])
    y = references.values[dataset.get_rows(RowRole.CALIBRATION), target_index]
    errors = min(
        (selector.get_errors(family)[:, 0] for family in families),
        key=lambda family_errors: float(np.median(np.abs(family_errors))),
    )
    variances = fit_strong_noise_shape(errors, y - errors).compute_variances(y - errors)
    return replace(selector, row_weights=1 / variances)


def _record_errors(nested: NestedErrors, selection: Selection, targets: tuple[str, ...]) -> None:
    for column, target in enumerate(targets):
        nested.errors[selection.family, target] = selection.errors[:, column]
        nested.error_scales[selection.family, target] = selection.error_scales[:, column]


def _add_expected_errors(models: list[Model], nested: NestedErrors) -> list[Model]:
    """Give the best model of each family the RMSE of its nested errors."""
    best_models = get_best_per_family(models)

    def add_expected_error(model: Model) -> Model:
        statistics = list(model.statistics)
        for index, target in enumerate(model.targets):
            key = model.family, target
            if key in nested.errors and best_models[key] is model:
                rmse = compute_rms(nested.errors[key])
                statistics[index] = statistics[index] | {"expected_rmse": rmse}
        return replace(model, statistics=tuple(statistics))

    return list(map(add_expected_error, models))


def _rank_models(
    models: list[Model],
    dataset: PartitionedDataset,
    samples: IntArray,
    leaders: dict[FamilyTargetKey, int],
) -> list[Model]:
    """Sort by reference; then its `leaders` and its Stack; then the `sort` statistic."""
    references = dataset.references
    key = dataset.settings.sort
    sign = -1 if STATISTICS[key].is_higher_better else 1

    def get_sort_key(model: Model) -> tuple[int, int, bool, float]:
        scored = model.statistics if references.is_categorical else model.statistics[:1]
        metric = sum(sign * statistics.get(key, sign * np.inf) for statistics in scored)
        position = len(FinalistRole)
        if "expected_rmse" in model.statistics[0]:
            position = leaders.get((model.family, model.targets[0]), position)
        target_index = references.targets.index(model.targets[0])
        return target_index, position, model.kind != STACK_KIND, metric

    return [limit_interval_dof(model, samples) for model in sorted(models, key=get_sort_key)]


def _describe_confounder(confounder: Confounder, check: Recommendation, reference_name: str) -> str:
    """Return sentences on `check`, the result of folds that keep each level whole."""
    result = "no model is found"
    if check.headline_rmse is not None:
        result = (
            f"the RMSE is {check.headline_rmse:.4g}, and that of predicting the mean is "
            f"{check.baseline_rmse:.4g}"
        )
    return (
        f"The {confounder.description} explains {confounder.explained_fraction:.0%} of the "
        f"variance of {reference_name}. With its {confounder.levels.max() + 1} values held out "
        f"whole, {result}. To ignore it, set group to none."
    )


def _is_predictive_within_levels(fit: Fit, dataset: PartitionedDataset, levels: IntArray) -> bool:
    """Return whether the nested predictions follow the reference within `levels`, beyond chance."""
    errors = np.column_stack(list(fit.headline_errors.values()))
    y = dataset.references.values[dataset.get_rows(RowRole.CALIBRATION), : errors.shape[1]]
    groups = dataset.fold_groups

    def sum_squared_deviations(values: FloatArray) -> FloatArray:
        deviations = values - compute_group_means(values, levels)[levels]
        return np.bincount(groups, (deviations**2).sum(axis=1)).astype(np.float64)

    baseline_sse = sum_squared_deviations(y)
    if not baseline_sse.any():
        return False
    group_sse = sum_squared_deviations(errors)
    return is_better_than_baseline(group_sse, baseline_sse, np.bincount(groups))
