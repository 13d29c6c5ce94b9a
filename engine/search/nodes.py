"""Construction and counting of search tree nodes. kernels/tree.py defines their layout."""

import numpy as np

from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.tree import MAX_CHILD_COUNT, TRIPLE_SIZE, split_wide_nodes
from wavepick.engine.search.kernels.workspace import WINDOW_WIDTH
from wavepick.engine.utils.arrays import FloatArray, IntArray

_MIN_INITIAL_NODE_COUNT = 16_384


def build_root_nodes(column_count: int, size: int) -> IntArray:
    """Return one node for each window. Together they cover every subset of `size` columns."""
    slot_count = size - TRIPLE_SIZE
    window_starts = range(0, column_count - slot_count, WINDOW_WIDTH)
    return np.array(
        [
            [window_start, *[max(window_start, 2) + 1, column_count] * slot_count]
            for window_start in window_starts
        ]
    )


def expand_nodes(problem: SearchProblem, nodes: IntArray, max_union_size: int) -> IntArray:
    """Return `nodes`, replacing each whose union exceeds `max_union_size` with its children."""
    children = np.empty((MAX_CHILD_COUNT * len(nodes), nodes.shape[1]), dtype=np.int64)
    return children[: split_wide_nodes(nodes, problem.split_coordinates, max_union_size, children)]


def build_initial_nodes(problem: SearchProblem, size: int, max_union_size: int) -> IntArray:
    """Return nodes that cover the tree, shuffled so that progress predicts the remaining time."""
    nodes = build_root_nodes(problem.column_count, size)
    while len(nodes) < _MIN_INITIAL_NODE_COUNT:
        parents = nodes
        nodes = expand_nodes(problem, parents, max_union_size)
        if np.array_equal(nodes, parents):
            break
    return np.random.default_rng(0).permutation(nodes)


def count_leaves(nodes: IntArray) -> FloatArray:
    """Return the number of leaves under each node."""
    counts = np.ones(len(nodes))
    preceding_slot_count = np.zeros(len(nodes))
    for start in range(1, nodes.shape[1], 2):
        shares_band = nodes[:, start] == nodes[:, start - 2] if start > 1 else False
        preceding_slot_count = np.where(shares_band, preceding_slot_count + 1, 0)
        counts *= (nodes[:, start + 1] - nodes[:, start] - preceding_slot_count) / (
            preceding_slot_count + 1
        )
    return counts
