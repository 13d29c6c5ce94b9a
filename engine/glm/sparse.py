"""Sparse PLS: averages of retained models of one size that use only the most frequent columns."""

import numpy as np

from wavepick.engine.glm.least_squares import SubsetSolutions
from wavepick.engine.glm.subset_evaluator import SubsetEvaluator
from wavepick.engine.models.kinds import SPARSE_KIND
from wavepick.engine.models.model import Model, ModelFamily
from wavepick.engine.search.columns import compute_r_factor
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.splitters import Splits

MAX_AVERAGED_MODELS = 10
_MEMBER_BATCH_SIZE = 256
_SPLIT_BATCH_SIZE = 32


def build_sparse_models(
    evaluator: SubsetEvaluator, subsets: IntArray, max_model_count: int = MAX_AVERAGED_MODELS
) -> list[Model]:
    """Return up to `max_model_count` averaged models, best first, then the average of all.

    The rows of `subsets` must be distinct.
    """
    if len(subsets) < 2:
        return []
    size = subsets.shape[1]
    solutions = evaluator.solve_subsets(subsets)
    # The members have equal degrees of freedom, so 1/SSE is proportional to 1/MSE.
    sse = solutions.residuals**2 @ evaluator.weights
    relative_sse = sse / evaluator.plan.standardised_columns.norms[-1] ** 2
    weights = 1 / np.maximum(relative_sse, np.finfo(float).eps ** 2)
    column_weights = np.bincount(subsets.ravel(), np.repeat(weights, size))
    max_column_ranks = np.argsort(np.argsort(-column_weights, kind="stable"))[subsets].max(axis=1)
    # In this order, the members of each average are a prefix.
    order = np.argsort(max_column_ranks, kind="stable")
    solutions = solutions.select_models(order)
    weights = weights[order]
    member_counts = np.flatnonzero(np.diff(max_column_ranks[order], append=np.inf)) + 1
    member_counts = member_counts[member_counts >= 2]
    member_weights = np.where(np.arange(len(subsets)) < member_counts[:, None], weights, 0)
    member_weights /= member_weights.sum(axis=1, keepdims=True)

    errors = _compute_held_out_errors(evaluator, solutions.subsets, member_weights)
    best_indices = evaluator.argsort_by_metric(evaluator.compute_sort_metrics(errors[:-1], size))[
        :max_model_count
    ]
    selected_indices = np.append(best_indices, len(member_counts) - 1)
    statistics = evaluator.compute_statistics(
        member_weights[selected_indices] @ solutions.residuals, errors[selected_indices], size
    )
    return [
        _build_averaged_model(
            evaluator, solutions, member_weights[index, : member_counts[index]], model_statistics
        )
        for index, model_statistics in zip(selected_indices, statistics, strict=True)
    ]


def _build_batch_slices(item_count: int, batch_size: int) -> list[slice]:
    return [
        slice(start, min(start + batch_size, item_count))
        for start in range(0, item_count, batch_size)
    ]


def _compute_held_out_errors(
    evaluator: SubsetEvaluator, subsets: IntArray, member_weights: FloatArray
) -> FloatArray:
    """Return the cross-validation errors of the average given by each row of `member_weights`."""

    def compute_averaged_errors(splits: Splits | None) -> FloatArray:
        weighted_errors = (
            member_weights[:, batch]
            @ evaluator.compute_held_out_errors(subsets[batch], uncombined_splits=splits)[1]
            for batch in _build_batch_slices(len(subsets), _MEMBER_BATCH_SIZE)
        )
        return np.asarray(sum(weighted_errors))

    if evaluator.splits.aggregation != "worst":
        return compute_averaged_errors(None)
    # The maximum over splits applies to the averaged model, so average within each split first.
    test_indices = evaluator.splits.get_test_indices()
    worst_errors = np.zeros((len(member_weights), len(evaluator.y)))
    for batch in _build_batch_slices(len(test_indices), _SPLIT_BATCH_SIZE):
        batch_splits = Splits.from_test_indices(test_indices[batch], "worst")
        errors = batch_splits.aggregate_by_row(compute_averaged_errors(batch_splits))
        previous_errors = worst_errors[:, batch_splits.predicted_rows]
        worst_errors[:, batch_splits.predicted_rows] = np.where(
            np.abs(previous_errors) > np.abs(errors), previous_errors, errors
        )
    return worst_errors[:, evaluator.splits.predicted_rows]


def _compute_mean_leverage_basis(
    bases: FloatArray, member_weights: FloatArray, input_indices: IntArray, input_count: int
) -> FloatArray:
    """Return one basis whose quadratic form is the weighted mean of the members' leverages."""
    r_factor = np.zeros((0, input_count))
    for batch in _build_batch_slices(len(member_weights), _MEMBER_BATCH_SIZE):
        scaled_bases = np.sqrt(member_weights[batch])[:, None, None] * bases[batch]
        expanded_bases = np.zeros((len(scaled_bases), input_count, scaled_bases.shape[2]))
        expanded_bases[np.arange(len(scaled_bases))[:, None], input_indices[batch]] = scaled_bases
        r_factor = compute_r_factor(
            np.vstack([r_factor, expanded_bases.mT.reshape(-1, input_count)])
        )
    return r_factor.T


def _build_averaged_model(
    evaluator: SubsetEvaluator,
    solutions: SubsetSolutions,
    member_weights: FloatArray,
    statistics: dict[str, float],
) -> Model:
    member_count = len(member_weights)
    size = solutions.subsets.shape[1]
    inputs, input_indices = np.unique(solutions.subsets[:member_count], return_inverse=True)
    weighted_coefficients = member_weights[:, None] * solutions.coefficients[:member_count]
    coefficients = np.bincount(input_indices.ravel(), weighted_coefficients.ravel()).astype(float)
    basis = _compute_mean_leverage_basis(
        solutions.leverage_bases, member_weights, input_indices, len(inputs)
    )
    variant = "all" if member_count == len(solutions.subsets) else ""
    family = ModelFamily(SPARSE_KIND, size, evaluator.training_set.pipeline.name, variant)
    name = f"PLS[{len(inputs)},{member_count},{size}]"
    intercept = float(member_weights @ solutions.intercepts[:member_count])
    return evaluator.build_model(name, family, inputs, intercept, coefficients, basis, statistics)
