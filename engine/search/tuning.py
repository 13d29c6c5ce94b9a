"""Tuning of the column order and the union size, which affect speed but never the result.

Most nodes are pruned because their bands lack the important columns. Those columns should therefore
have high indices, above the triple's range, and lie in narrow bands.
"""

import math

import numpy as np

from wavepick.engine.search.cost_sampling import estimate_search_cost
from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.tree import TRIPLE_SIZE
from wavepick.engine.search.kernels.workspace import LANE_COUNT
from wavepick.engine.search.local_search import SubsetScorer, enumerate_subsets
from wavepick.engine.search.problem_builder import get_gram_entries, reorder_columns
from wavepick.engine.search.ranking import SubsetRanking
from wavepick.engine.utils.arrays import FloatArray, IntArray

_MAX_UNION_SIZES = (64, 24, 8)
_SEGMENT_COUNT = 8
_IMPORTANCE_SUBSET_COUNT = 50
_MIN_FITS_FOR_TUNING = 1e11
_MIN_TRIAL_COST = 1e7
_MAX_TRIAL_COST = 1e9
_TRIAL_COST_FRACTION = 0.01
# Sampled costs are noisy, so an alternative must reduce the cost to this fraction.
_MAX_COST_RATIO = 0.8
_ESTIMATE_BUDGET_NS = 2e8


def _compute_column_frequencies(initial_ranking: SubsetRanking, column_count: int) -> FloatArray:
    """Return the smoothed fraction of the ranked subsets that contain each column."""
    frequencies = np.bincount(initial_ranking.subsets.ravel(), minlength=column_count) / max(
        1, len(initial_ranking)
    )
    window = np.hanning(11)
    return np.convolve(
        np.pad(frequencies, len(window) // 2, "edge"), window / window.sum(), "valid"
    )


def apply_column_order(
    problem: SearchProblem, order: IntArray, initial_ranking: SubsetRanking
) -> SearchProblem:
    """Permute `problem` by `order`, with narrower bands at frequent or dissimilar columns."""
    problem = reorder_columns(problem, order)
    columns = np.arange(len(order) - 1)
    frequencies = _compute_column_frequencies(initial_ranking, len(order))[order] + 1 / len(order)
    dissimilarities = np.maximum(
        1 - get_gram_entries(problem.gram, columns, columns + 1) ** 2, 1e-12
    )
    steps = (frequencies[1:] + frequencies[:-1]) ** 0.3 * dissimilarities**0.1
    return problem._replace(split_coordinates=np.append(0, np.cumsum(steps)))


def _build_candidate_orders(
    problem: SearchProblem, initial_ranking: SubsetRanking
) -> list[IntArray]:
    """Return three orders: important columns last, segments by frequency, the first reversed."""
    frequencies = _compute_column_frequencies(initial_ranking, problem.column_count)
    columns = np.arange(problem.column_count)
    subsets = initial_ranking.subsets[:_IMPORTANCE_SUBSET_COUNT]
    # Importance is the score increase on removing a column. The last column is removed first.
    reduced_subsets = enumerate_subsets(subsets, subsets.shape[1] - 1)
    reduced_scores = SubsetScorer(problem).compute_scores(reduced_subsets).reshape(subsets.shape)
    score_increases = reduced_scores[:, ::-1] - initial_ranking.scores[: len(subsets), None]
    if (score_increases * (subsets - columns.mean())).sum() < 0:
        columns = columns[::-1].copy()
    segments = sorted(
        np.array_split(columns, _SEGMENT_COUNT), key=lambda segment: frequencies[segment].sum()
    )
    return [columns, np.concatenate(segments), columns[::-1].copy()]


def _list_union_size_limits(problem: SearchProblem, slot_count: int) -> list[int]:
    """Return the limits to try, descending. A union near the row count gives no useful bound."""
    columns = problem.vectors.reshape(-1, problem.vectors.shape[1] * LANE_COUNT)
    row_count = int(np.flatnonzero(columns.any(axis=0)).max(initial=0)) + 1
    return list(
        dict.fromkeys(
            max(slot_count, min(limit, row_count - TRIPLE_SIZE - 2)) for limit in _MAX_UNION_SIZES
        )
    )


def tune_search(
    problem: SearchProblem, initial_ranking: SubsetRanking, top_k: int
) -> tuple[SearchProblem, int]:
    """Return the reordered problem and `max_union_size`. A long search samples several of each."""
    size = initial_ranking.subsets.shape[1]
    max_union_size, *smaller_limits = _list_union_size_limits(problem, size - TRIPLE_SIZE)
    if size == TRIPLE_SIZE:
        return problem, max_union_size
    default_order, *other_orders = _build_candidate_orders(problem, initial_ranking)
    best_problem = apply_column_order(problem, default_order, initial_ranking)
    if math.comb(problem.column_count, size) < _MIN_FITS_FOR_TUNING:
        return best_problem, max_union_size
    budget = (
        _TRIAL_COST_FRACTION
        * estimate_search_cost(
            best_problem, initial_ranking, top_k, max_union_size, _MIN_TRIAL_COST
        ).cost
    )
    if budget < _MIN_TRIAL_COST:
        return best_problem, max_union_size
    budget = min(budget, _MAX_TRIAL_COST)
    best_cost = (
        _MAX_COST_RATIO
        * estimate_search_cost(best_problem, initial_ranking, top_k, max_union_size, budget).cost
    )
    for candidate in (
        apply_column_order(problem, order, initial_ranking) for order in other_orders
    ):
        cost = estimate_search_cost(candidate, initial_ranking, top_k, max_union_size, budget).cost
        if cost < best_cost:
            best_problem = candidate
            best_cost = cost
    for union_size in smaller_limits:
        cost = estimate_search_cost(best_problem, initial_ranking, top_k, union_size, budget).cost
        if cost >= _MAX_COST_RATIO * best_cost:
            break
        max_union_size = union_size
        best_cost = cost
    return best_problem, max_union_size


def estimate_remaining_seconds(
    problem: SearchProblem, initial_ranking: SubsetRanking, top_k: int
) -> float:
    """Return the estimated CPU seconds of the search, minus those spent on sampling."""
    if not TRIPLE_SIZE <= initial_ranking.subsets.shape[1] <= problem.column_count:
        return 0.0
    problem, max_union_size = tune_search(problem, initial_ranking, top_k)
    estimate = estimate_search_cost(
        problem, initial_ranking, top_k, max_union_size, _ESTIMATE_BUDGET_NS
    )
    return estimate.total_seconds - estimate.sampling_seconds
