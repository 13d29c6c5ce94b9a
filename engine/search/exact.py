"""The coordinator of an exact search, which owns the ranking and creates the tasks."""

import hashlib
import math
from collections.abc import Callable
from threading import Event

import numpy as np

from wavepick.engine.errors import Stopped
from wavepick.engine.parallel.scheduler import TaskArguments, TaskScheduler
from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.tree import TRIPLE_SIZE
from wavepick.engine.search.local_search import SubsetScorer
from wavepick.engine.search.nodes import build_initial_nodes, build_root_nodes, count_leaves
from wavepick.engine.search.ranking import SearchState, SubsetRanking
from wavepick.engine.search.tasks import SearchTaskResult, run_search_task
from wavepick.engine.search.tuning import apply_column_order, tune_search
from wavepick.engine.utils.arrays import IntArray

_MAX_NODES_PER_TASK = 256
_MIN_TASK_BUDGET_NS = 2e7
_DEFAULT_TASK_BUDGET_NS = 1.5e8
_MAX_TASK_BUDGET_NS = 8e8
_LARGE_POOL_SLOT_COUNT = 32


class _SearchCoordinator:
    def __init__(
        self,
        problem: SearchProblem,
        initial_ranking: SubsetRanking,
        top_k: int,
        state: SearchState | None,
    ) -> None:
        size = initial_ranking.subsets.shape[1]
        if state:
            self.problem = apply_column_order(problem, state.column_order, initial_ranking)
            self.max_union_size = state.max_union_size
            self.ranking = state.ranking
            self.pending_nodes = state.pending_nodes
        else:
            self.problem, self.max_union_size = tune_search(problem, initial_ranking, top_k)
            self.ranking = initial_ranking
            self.pending_nodes = build_initial_nodes(self.problem, size, self.max_union_size)
        self.top_k = top_k
        self.running_nodes: dict[int, IntArray] = {}
        self.leaf_count = float(count_leaves(build_root_nodes(problem.column_count, size)).sum())
        self.resumed_fraction = 1 - float(count_leaves(self.pending_nodes).sum()) / self.leaf_count
        self.completed_fraction = 0.0
        self.cpu_seconds = 0.0

    def take_task_arguments(self, slot_count: int) -> TaskArguments | None:
        """Dequeue nodes for one task and return its arguments, or None if no node is pending."""
        if not len(self.pending_nodes):
            return None
        node_count = min(_MAX_NODES_PER_TASK, math.ceil(len(self.pending_nodes) / (2 * slot_count)))
        nodes = self.pending_nodes[:node_count].copy()
        self.pending_nodes = self.pending_nodes[node_count:]
        self.running_nodes[id(nodes)] = nodes
        # Tasks start short, while the threshold decreases quickly. A large pool gets longer ones.
        max_budget = (
            _MAX_TASK_BUDGET_NS if slot_count > _LARGE_POOL_SLOT_COUNT else _DEFAULT_TASK_BUDGET_NS
        )
        budget = min(max(self.cpu_seconds * 1e9 / 4, _MIN_TASK_BUDGET_NS), max_budget)
        return (
            nodes,
            self.top_k,
            self.ranking.get_threshold(self.top_k),
            self.max_union_size,
            budget,
        )

    def record_result(self, nodes: IntArray, result: SearchTaskResult) -> SearchState:
        """Merge the `result` of the task on `nodes`, and return the state to checkpoint."""
        del self.running_nodes[id(nodes)]
        self.ranking = self.ranking.merge_top_k(result.ranking, self.top_k)
        self.pending_nodes = np.concatenate([result.pending_nodes, self.pending_nodes])
        completed_leaf_count = count_leaves(nodes).sum() - count_leaves(result.pending_nodes).sum()
        self.completed_fraction += completed_leaf_count / self.leaf_count
        self.cpu_seconds += result.cpu_seconds
        unfinished_nodes = np.concatenate([*self.running_nodes.values(), self.pending_nodes])
        return SearchState(
            self.ranking, self.problem.column_order, self.max_union_size, unfinished_nodes
        )


def find_best_subsets(
    problem: SearchProblem,
    initial_ranking: SubsetRanking,
    top_k: int,
    scheduler: TaskScheduler,
    stop_event: Event | None = None,
    report_progress: Callable[[float], None] = lambda fraction: None,
    states: dict[str, SearchState] | None = None,
) -> SubsetRanking:
    """Return exactly the `top_k` lowest-scoring subsets of the size that `initial_ranking` has.

    initial_ranking: any subsets already scored on `problem`. Better ones make the search faster.
    states: checkpoints. The search updates its entry after each task, and resumes from it.

    Raises Stopped if `stop_event` is set.
    """
    size = initial_ranking.subsets.shape[1]
    if size > problem.column_count:
        return SubsetRanking.create_empty(size)
    if size < TRIPLE_SIZE:
        return _find_best_small_subsets(problem, size, top_k)
    states = {} if states is None else states
    state_key = f"{size} {top_k} {hashlib.sha256(problem.vectors.data).hexdigest()}"
    coordinator = _SearchCoordinator(problem, initial_ranking, top_k, states.get(state_key))
    tasks = scheduler.run_tasks(
        run_search_task,
        coordinator.problem[1:],
        coordinator.take_task_arguments,
    )
    for arguments, result in tasks:
        states[state_key] = coordinator.record_result(arguments[0], result)
        if stop_event and stop_event.is_set():
            raise Stopped
        report_progress(min(coordinator.resumed_fraction + coordinator.completed_fraction, 1.0))
    return coordinator.ranking


def _find_best_small_subsets(problem: SearchProblem, size: int, top_k: int) -> SubsetRanking:
    scorer = SubsetScorer(problem)
    bases = np.arange(problem.column_count)[:, None] if size == 2 else np.zeros((1, 0), np.int64)
    # Each pair is generated twice, once from each of its columns.
    ranking = scorer.find_best_additions(bases, size * top_k)
    return SubsetRanking(ranking.subsets[:top_k], ranking.scores[:top_k])
