"""Stepwise regression, starting from the best subsets of the exact search."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.local_search import SubsetScorer, enumerate_subsets
from wavepick.engine.search.ranking import SubsetRanking
from wavepick.engine.settings import Settings
from wavepick.engine.utils.arrays import IntArray

PERFECT_FIT_TOLERANCE = 1e-9
"""Below this value of 1 - r2, further columns would only fit rounding error."""

type Subset = tuple[int, ...]
type Move = Callable[[Subset], Subset | None]


class _StepwiseMoves:
    """The add, drop and swap moves. Each returns the next subset, or None if it does not apply."""

    def __init__(
        self, problem: SearchProblem, row_count: int, max_size: int, settings: Settings
    ) -> None:
        self._scorer = SubsetScorer(problem)
        self._row_count = row_count
        self._max_subset_size = max_size
        self._settings = settings
        self.scores: dict[Subset, float] = {}

    def add_column(self, subset: Subset) -> Subset | None:
        if len(subset) >= self._max_subset_size or self.scores[subset] < PERFECT_FIT_TOLERANCE:
            return None
        larger_subset = self._record_best_subset(
            self._scorer.find_best_additions(np.array([subset]), 1)
        )
        if larger_subset and self._is_significant(subset, larger_subset, self._settings.t_enter):
            return larger_subset
        return None

    def drop_column(self, subset: Subset) -> Subset | None:
        if len(subset) == 1:
            return None
        reduced_subsets = enumerate_subsets(np.array([subset]), len(subset) - 1)
        smaller_subset = self._record_best_subset(
            SubsetRanking.select_top_k(
                reduced_subsets, self._scorer.compute_scores(reduced_subsets), 1
            )
        )
        if smaller_subset and not self._is_significant(
            smaller_subset, subset, self._settings.t_remove
        ):
            return smaller_subset
        return None

    def swap_column(self, subset: Subset) -> Subset | None:
        reduced_subsets = enumerate_subsets(np.array([subset]), len(subset) - 1)
        swapped_subset = self._record_best_subset(
            self._scorer.find_best_additions(reduced_subsets, 1)
        )
        return (
            swapped_subset
            if swapped_subset and self.scores[swapped_subset] < self.scores[subset]
            else None
        )

    def _record_best_subset(self, ranking: SubsetRanking) -> Subset | None:
        if not len(ranking):
            return None
        subset = tuple(ranking.subsets[0].tolist())
        self.scores[subset] = float(ranking.scores[0])
        return subset

    def _is_significant(self, smaller_subset: Subset, larger_subset: Subset, min_t: float) -> bool:
        """Return whether the column added in `larger_subset` has |t| of at least `min_t`."""
        gain = self.scores[smaller_subset] - self.scores[larger_subset]
        dof = self._row_count - len(larger_subset) - 1
        return gain * dof >= min_t * min_t * self.scores[larger_subset]


def _trace_stepwise_path(start: Subset, moves: list[Move]) -> list[Subset]:
    """Return the subsets visited after `start`, or `start` alone if no move applies."""
    path = [start]
    previous_length = 0
    while previous_length < len(path):
        previous_length = len(path)
        for move in moves:
            while (next_subset := move(path[-1])) and next_subset not in path:
                path.append(next_subset)
    return path[1:] or path


def find_stepwise_subsets(
    problem: SearchProblem,
    starts: Iterable[SubsetRanking],
    row_count: int,
    max_size: int,
    settings: Settings,
) -> dict[int, IntArray]:
    """Return the `settings.evaluate` best visited subsets of each size up to `max_size`."""
    moves = _StepwiseMoves(problem, row_count, max_size, settings)
    cached_moves: list[Move] = [
        cache(moves.add_column),
        cache(moves.drop_column),
        cache(moves.swap_column),
    ]
    visited_by_size: dict[int, set[Subset]] = defaultdict(set)
    for ranking in starts:
        for start, score in zip(map(tuple, ranking.subsets.tolist()), ranking.scores, strict=True):
            if len(start) <= max_size:
                moves.scores[start] = float(score)
                for subset in _trace_stepwise_path(start, cached_moves):
                    visited_by_size[len(subset)].add(subset)
    return {
        size: np.array(
            sorted(visited, key=lambda candidate: (moves.scores[candidate], candidate))[
                : settings.evaluate
            ]
        )
        for size, visited in sorted(visited_by_size.items())
    }
