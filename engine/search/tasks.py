"""The unit of work that is sent to a worker."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.top_k_heap import create_heap, get_heap_entries
from wavepick.engine.search.kernels.tree import TRIPLE_SIZE, create_traversal_stack, traverse_tree
from wavepick.engine.search.kernels.workspace import (
    create_projection_workspace,
    create_pruning_buffers,
    create_qr_workspace,
)
from wavepick.engine.search.ranking import SubsetRanking
from wavepick.engine.utils.arrays import IntArray


class SearchTaskResult(NamedTuple):
    """The subsets that a task found, and the nodes that it did not reach.

    cost: a deterministic operation count, in units of about one nanosecond.
    extrapolated_cost: `cost` scaled to the whole subtrees, if they were sampled.
    """

    ranking: SubsetRanking
    pending_nodes: IntArray
    cost: float
    extrapolated_cost: float
    cpu_seconds: float


def run_search_task(
    arrays: Sequence[Any],
    nodes: IntArray,
    top_k: int,
    threshold: float,
    max_union_size: int,
    budget: float,
    sampling_fraction: float = 1.0,
) -> SearchTaskResult:
    """Search under `nodes` for subsets within `threshold`, until the cost reaches `budget`.

    `arrays` holds the fields of a SearchProblem after `column_count`.
    """
    problem = SearchProblem(len(arrays[0]) - 1, *arrays)
    heap = create_heap(nodes.shape[1] // 2 + TRIPLE_SIZE, top_k, threshold)
    stack = create_traversal_stack(problem.column_count, nodes)
    workspaces = (
        create_projection_workspace(problem.column_count, max_union_size),
        create_pruning_buffers(problem.column_count),
        create_qr_workspace(problem.vectors),
    )
    # An empty traversal loads the kernel before the timer starts.
    traverse_tree(problem, *workspaces, heap, stack, 0, max_union_size, 0.0, 1.0)
    start_time = time.thread_time()
    stack_size, cost, extrapolated_cost = traverse_tree(
        problem, *workspaces, heap, stack, len(nodes), max_union_size, budget, sampling_fraction
    )
    seconds = time.thread_time() - start_time
    pending_nodes = stack.nodes[:stack_size][::-1].copy()
    ranking = SubsetRanking.select_top_k(*get_heap_entries(heap), top_k)
    return SearchTaskResult(ranking, pending_nodes, cost, extrapolated_cost, seconds)
