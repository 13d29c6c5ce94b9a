"""Heuristic search by adding and swapping columns, which gives the exact search its threshold."""

import math
from itertools import combinations

import numpy as np

from wavepick.engine.search.kernels.additions import (
    evaluate_single_additions,
    evaluate_triple_additions,
)
from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.scoring import score_subsets
from wavepick.engine.search.kernels.top_k_heap import (
    create_hash_table,
    create_heap,
    get_heap_entries,
)
from wavepick.engine.search.kernels.tree import TRIPLE_SIZE
from wavepick.engine.search.kernels.workspace import (
    allocate_aligned,
    compute_max_tile_rows,
    count_panels,
    create_projection_workspace,
    create_pruning_buffers,
    create_qr_workspace,
)
from wavepick.engine.search.ranking import SubsetRanking, find_unique_rows
from wavepick.engine.utils.arrays import FloatArray, IntArray

_MAX_TRIPLES_PER_SOURCE = 2e8
_MAX_ROUND_COUNT = 4
_MAX_SUBSETS_PER_SOURCE = 300
_COLUMN_BIN_WIDTH = 4


def enumerate_subsets(subsets: IntArray, size: int) -> IntArray:
    """Return every combination of `size` columns from each row of `subsets`, in row order."""
    positions = np.array(list(combinations(range(subsets.shape[1]), size)), dtype=np.int64)
    return np.ascontiguousarray(subsets[:, positions].reshape(len(subsets) * len(positions), size))


class SubsetScorer:
    """Scores subsets, and finds their best extensions by one column."""

    def __init__(self, problem: SearchProblem) -> None:
        self.problem = problem
        self.projection = create_projection_workspace(problem.column_count)
        self.qr_workspace = create_qr_workspace(problem.vectors)
        self.lower_bounds = allocate_aligned(count_panels(problem.column_count), 1)
        self.best_score_by_column = np.full_like(self.lower_bounds, math.inf)

    def compute_scores(self, subsets: IntArray) -> FloatArray:
        scores = np.empty(len(subsets))
        score_subsets(self.problem.vectors, self.qr_workspace, subsets, scores)
        return scores

    def find_best_additions(self, bases: IntArray, top_k: int) -> SubsetRanking:
        """Return the `top_k` best subsets made of a base plus one column.

        A subset generated from two bases counts twice towards `top_k`, but is returned once.
        """
        heap = create_heap(bases.shape[1] + 1, top_k)
        evaluate_single_additions(
            self.problem,
            self.projection,
            self.qr_workspace,
            heap,
            bases,
            create_hash_table(0),
            self.lower_bounds,
            self.best_score_by_column,
        )
        return SubsetRanking.select_top_k(*get_heap_entries(heap), top_k)


class LocalSearch:
    """Tracks the `top_k` best subsets of one size found by adding and swapping columns."""

    def __init__(self, problem: SearchProblem, size: int, top_k: int) -> None:
        self._scorer = SubsetScorer(problem)
        self._subset_size = size
        self._top_k = top_k
        self._heap = create_heap(size, top_k, visited_capacity=32 * top_k + 4096)
        self._visited_bases = create_hash_table(4 * size * top_k + 4096)

    @property
    def ranking(self) -> SubsetRanking:
        return SubsetRanking.select_top_k(*get_heap_entries(self._heap), self._top_k)

    def extend_subsets(self, smaller_subsets: IntArray) -> None:
        """Evaluate each of `smaller_subsets` plus each column."""
        scorer = self._scorer
        evaluate_single_additions(
            scorer.problem,
            scorer.projection,
            scorer.qr_workspace,
            self._heap,
            smaller_subsets,
            self._visited_bases,
            scorer.lower_bounds,
            scorer.best_score_by_column,
        )

    def swap_singles(self) -> None:
        """Evaluate all one-column swaps of the ranked subsets, until the threshold converges."""
        threshold = None
        while threshold != self._heap.scores[0]:
            threshold = self._heap.scores[0]
            self.extend_subsets(enumerate_subsets(self.ranking.subsets, self._subset_size - 1))

    def swap_triples(self, smaller_subsets: list[IntArray]) -> None:
        """Evaluate any three columns added to parts of the ranked subsets and of `smaller_subsets`.

        Single swaps cannot find columns that are only jointly informative, as in a second
        difference.
        """
        scorer = self._scorer
        problem = scorer.problem
        base_size = self._subset_size - TRIPLE_SIZE
        max_base_count = int(
            _MAX_TRIPLES_PER_SOURCE / math.comb(problem.column_count + 24, TRIPLE_SIZE)
        )
        buffers = create_pruning_buffers(problem.column_count)
        visited_bases = create_hash_table(16 * max_base_count + 1)
        tiles = np.empty((compute_max_tile_rows(problem.column_count), 3), dtype=np.int64)
        sources = [
            self.ranking.subsets,
            *(subsets for subsets in smaller_subsets if subsets.shape[1] >= base_size),
        ]
        for _ in range(_MAX_ROUND_COUNT):
            previous_best = self.ranking.subsets[:1]
            for subsets in sources:
                bases = enumerate_subsets(subsets[:_MAX_SUBSETS_PER_SOURCE], base_size)
                bases = _select_diverse_bases(bases)[:max_base_count]
                evaluate_triple_additions(
                    problem,
                    scorer.projection,
                    buffers,
                    scorer.qr_workspace,
                    self._heap,
                    bases,
                    visited_bases,
                    tiles,
                )
            self.swap_singles()
            sources = [self.ranking.subsets]
            if np.array_equal(previous_best, sources[0][:1]):
                break

    def rank_columns(self) -> IntArray:
        """Return the columns, sorted by the best score of a visited subset containing each."""
        ranking = self.ranking
        column_count = self._scorer.problem.column_count
        best_scores = self._scorer.best_score_by_column.ravel()[:column_count].copy()
        np.minimum.at(best_scores, ranking.subsets, ranking.scores[:, None])
        best_scores[ranking.subsets[:1]] = 0
        return np.argsort(best_scores, kind="stable")


def _select_diverse_bases(bases: IntArray) -> IntArray:
    """Return the first base in each bin of columns, since top subsets are often near duplicates."""
    return bases[find_unique_rows(bases // _COLUMN_BIN_WIDTH)]
