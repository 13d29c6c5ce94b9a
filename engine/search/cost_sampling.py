"""Estimation of a search's cost from a random sample of its tree."""

from typing import NamedTuple

import numpy as np

from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.nodes import build_root_nodes, count_leaves, expand_nodes
from wavepick.engine.search.ranking import SubsetRanking
from wavepick.engine.search.tasks import run_search_task

_MAX_SAMPLED_NODES = 16_384
_SUBTREE_SAMPLING_FRACTION = 0.7
_MAX_NODES_WITHOUT_SAMPLING = 8


class SearchCostEstimate(NamedTuple):
    """The cost and CPU seconds of the whole search, and the CPU seconds spent on sampling."""

    cost: float
    total_seconds: float
    sampling_seconds: float


def estimate_search_cost(
    problem: SearchProblem,
    initial_ranking: SubsetRanking,
    top_k: int,
    max_union_size: int,
    budget: float,
) -> SearchCostEstimate:
    """Sample the tree for a cost of about `budget`. The estimated `cost` is deterministic."""
    generator = np.random.default_rng(0)
    nodes = build_root_nodes(problem.column_count, initial_ranking.subsets.shape[1])
    weight = 1.0
    while True:
        parents = nodes
        nodes = expand_nodes(problem, parents, max_union_size)
        if np.array_equal(nodes, parents):
            break
        if len(nodes) > _MAX_SAMPLED_NODES:
            weight *= len(nodes) / _MAX_SAMPLED_NODES
            nodes = nodes[generator.permutation(len(nodes))[:_MAX_SAMPLED_NODES]]
    nodes = nodes[generator.permutation(len(nodes))]
    # A few nodes dominate the cost. Subsampling each subtree lets the budget cover more nodes.
    sampling_fraction = (
        _SUBTREE_SAMPLING_FRACTION if len(nodes) > _MAX_NODES_WITHOUT_SAMPLING else 1.0
    )
    result = run_search_task(
        problem[1:],
        nodes,
        top_k,
        initial_ranking.get_threshold(top_k),
        max_union_size,
        budget,
        sampling_fraction,
    )
    completed_fraction = 1 - count_leaves(result.pending_nodes).sum() / count_leaves(nodes).sum()
    cost = float(result.extrapolated_cost * weight / max(completed_fraction, 1e-9))
    return SearchCostEstimate(
        cost, cost * result.cpu_seconds / max(result.cost, 1), result.cpu_seconds
    )
