"""Search in ascending subset size, with a warm start and a column filter from smaller sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

import numpy as np

from wavepick.engine.parallel.scheduler import TaskScheduler
from wavepick.engine.search.exact import find_best_subsets
from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.tree import TRIPLE_SIZE
from wavepick.engine.search.local_search import LocalSearch, SubsetScorer, enumerate_subsets
from wavepick.engine.search.problem_builder import restrict_columns
from wavepick.engine.search.ranking import SearchState, SubsetRanking
from wavepick.engine.search.tuning import estimate_remaining_seconds
from wavepick.engine.utils.arrays import IntArray

_MIN_LOCAL_SEARCH_TOP_K = 200
"""Minimum heap size of a local search. With fewer subsets it stops at a poor local optimum."""


@dataclass(frozen=True, eq=False)
class WarmStart:
    """The input of one exact search. Its column indices are positions in `columns`."""

    problem: SearchProblem
    columns: IntArray
    initial_ranking: SubsetRanking


class IncrementalSubsetSearch:
    """Searches subset sizes in ascending order. A skipped size gets only a local search."""

    def __init__(
        self, problem: SearchProblem, top_k: int, states: dict[str, SearchState] | None = None
    ) -> None:
        self.problem = problem
        self.top_k = top_k
        self._search_states = states
        self._best_subsets_by_size = [np.zeros((1, 0), dtype=np.int64)]

    def build_warm_start(self, size: int, searched_count: int) -> WarmStart:
        """Select the `searched_count` best-ranked columns, and an initial ranking among them."""
        while len(self._best_subsets_by_size) < size:
            self._run_local_search()
        local_search = self._run_local_search()
        if searched_count >= self.problem.column_count:
            initial_ranking = local_search.ranking
            initial_ranking = SubsetRanking.select_top_k(
                initial_ranking.subsets, initial_ranking.scores, self.top_k
            )
            return WarmStart(self.problem, np.arange(self.problem.column_count), initial_ranking)
        columns = np.sort(local_search.rank_columns()[:searched_count])
        problem = restrict_columns(self.problem, columns)
        contained_subsets = local_search.ranking.subsets[
            np.isin(local_search.ranking.subsets, columns).all(axis=1)
        ]
        subsets = np.searchsorted(columns, contained_subsets)
        if len(subsets) < self.top_k:
            restricted_search = LocalSearch(problem, size, self.top_k)
            restricted_search.extend_subsets(enumerate_subsets(subsets, size - 1))
            restricted_search.swap_singles()
            return WarmStart(problem, columns, restricted_search.ranking)
        initial_ranking = SubsetRanking.select_top_k(
            subsets, SubsetScorer(problem).compute_scores(subsets), self.top_k
        )
        return WarmStart(problem, columns, initial_ranking)

    def search_size(
        self,
        size: int,
        searched_count: int,
        scheduler: TaskScheduler,
        stop_event: Event | None = None,
        report_progress: Callable[[float], None] = lambda fraction: None,
    ) -> SubsetRanking:
        """Return exactly the `top_k` best subsets of the `searched_count` best-ranked columns."""
        warm_start = self.build_warm_start(size, searched_count)
        ranking = find_best_subsets(
            warm_start.problem,
            warm_start.initial_ranking,
            self.top_k,
            scheduler,
            stop_event,
            report_progress,
            self._search_states,
        )
        ranking = SubsetRanking(warm_start.columns[ranking.subsets], ranking.scores)
        local_subsets = self._best_subsets_by_size[size]
        self._best_subsets_by_size[size] = np.concatenate(
            [ranking.subsets, local_subsets[len(ranking) :]]
        )
        return ranking

    def estimate_runtime(
        self, size: int, searched_count: int, report_seconds: Callable[[float], None]
    ) -> SubsetRanking:
        """Report the extra seconds that `search_size` needs; return the initial ranking."""
        warm_start = self.build_warm_start(size, searched_count)
        report_seconds(
            estimate_remaining_seconds(warm_start.problem, warm_start.initial_ranking, self.top_k)
        )
        return SubsetRanking(
            warm_start.columns[warm_start.initial_ranking.subsets],
            warm_start.initial_ranking.scores,
        )

    def _run_local_search(self) -> LocalSearch:
        size = len(self._best_subsets_by_size)
        local_search = LocalSearch(self.problem, size, max(self.top_k, _MIN_LOCAL_SEARCH_TOP_K))
        local_search.extend_subsets(self._best_subsets_by_size[-1])
        local_search.swap_singles()
        if size > TRIPLE_SIZE + 1:
            local_search.swap_triples(self._best_subsets_by_size[-TRIPLE_SIZE:])
        self._best_subsets_by_size.append(local_search.ranking.subsets)
        return local_search
