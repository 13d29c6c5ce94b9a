"""The branch-and-bound tree over bands of columns, and its depth-first traversal.

All but the lowest three columns of a subset are its slots, highest first. A node assigns each slot
a band of columns; any two bands are equal or disjoint. A node is a row of integers: the first
column of its window, then the start and end of each slot's band.
"""

from typing import NamedTuple

import numpy as np

from wavepick.engine.search.kernels.jit import jit_helper, jit_inline, jit_kernel
from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.tile_pruning import (
    evaluate_triples,
    list_all_tiles,
    prune_tiles,
)
from wavepick.engine.search.kernels.top_k_heap import TopKHeap
from wavepick.engine.search.kernels.workspace import (
    ProjectionWorkspace,
    PruningBuffers,
    QRWorkspace,
    compute_max_tile_rows,
)
from wavepick.engine.utils.arrays import FloatArray, IntArray

TRIPLE_SIZE = 3
MAX_CHILD_COUNT = 6
# A Lehmer generator with a fixed seed makes the sampling deterministic.
_LEHMER_MULTIPLIER = 48_271
_LEHMER_MODULUS = 2**31 - 1


class TraversalStack(NamedTuple):
    """The stack of a depth-first traversal.

    tile_ranges: for each node, the range of rows of `tiles` that its parent did not prune.
    sampling_weights: for each node, the inverse of its sampling probability.
    """

    nodes: IntArray
    tile_ranges: IntArray
    sampling_weights: FloatArray
    tiles: IntArray


def create_traversal_stack(column_count: int, nodes: IntArray) -> TraversalStack:
    """Return a stack that pops `nodes` in the given order."""
    max_depth = (nodes.shape[1] // 2) * column_count.bit_length()
    stack = np.zeros(
        (len(nodes) + MAX_CHILD_COUNT * 3 * (max_depth + 1), nodes.shape[1]), dtype=np.int64
    )
    stack[: len(nodes)] = nodes[::-1]
    tiles = np.empty(((max_depth + 2) * compute_max_tile_rows(column_count), 3), dtype=np.int64)
    return TraversalStack(
        stack, np.zeros((len(stack), 2), dtype=np.int64), np.ones(len(stack)), tiles
    )


@jit_inline
def _compute_union_size(node: IntArray) -> int:
    size = 0
    for start in range(1, len(node), 2):
        if start == 1 or node[start] != node[start - 2]:
            size += node[start + 1] - node[start]
    return size


@jit_helper
def _split_node(nodes: IntArray, node_index: int, split_coordinates: FloatArray) -> int:
    """Replace the node at `node_index` with its children, and return the new stack size.

    Its longest band is bisected. Each child distributes that band's slots differently between the
    two halves.
    """
    band_index = 1
    shared_slot_count = 0
    max_extent = -1.0
    node_length = nodes.shape[1]
    index = 1
    while index < node_length:
        band_start = nodes[node_index, index]
        band_end = nodes[node_index, index + 1]
        slot_count = 1
        while (
            index + 2 * slot_count < node_length
            and nodes[node_index, index + 2 * slot_count] == band_start
        ):
            slot_count += 1
        if (
            band_end - band_start > slot_count
            and split_coordinates[band_end - 1] - split_coordinates[band_start] > max_extent
        ):
            band_index = index
            shared_slot_count = slot_count
            max_extent = split_coordinates[band_end - 1] - split_coordinates[band_start]
        index += 2 * slot_count
    band_start = nodes[node_index, band_index]
    band_end = nodes[node_index, band_index + 1]
    min_half_width = (band_end - band_start + 3) // 4  # bounds the depth of the tree
    split_column = band_start + min_half_width
    midpoint = (split_coordinates[band_start] + split_coordinates[band_end - 1]) / 2
    while split_column < band_end - min_half_width and split_coordinates[split_column] < midpoint:
        split_column += 1
    stack_size = node_index
    for upper_slot_count in range(
        max(0, shared_slot_count - (split_column - band_start)),
        min(shared_slot_count, band_end - split_column) + 1,
    ):
        for j in range(node_length):
            nodes[stack_size, j] = nodes[node_index, j]
        for slot in range(shared_slot_count):
            index = band_index + 2 * slot
            nodes[stack_size, index] = split_column if slot < upper_slot_count else band_start
            nodes[stack_size, index + 1] = band_end if slot < upper_slot_count else split_column
        stack_size += 1
    return stack_size


@jit_kernel
def split_wide_nodes(
    nodes: IntArray, split_coordinates: FloatArray, max_union_size: int, children: IntArray
) -> int:
    """Copy `nodes` to `children`, splitting those above `max_union_size`; return the row count."""
    child_count = 0
    for row in range(len(nodes)):
        for j in range(nodes.shape[1]):
            children[child_count, j] = nodes[row, j]
        if _compute_union_size(nodes[row]) > max_union_size:
            child_count = _split_node(children, child_count, split_coordinates)
        else:
            child_count += 1
    return child_count


@jit_inline
def _fill_union(node: IntArray, union: IntArray, column_count: int) -> tuple[int, int, int]:
    """Fill `union`; return its size, the lowest band's start, and the triples' column limit."""
    size = 0
    lowest_start = column_count
    column_limit = column_count
    for start in range(1, len(node), 2):
        if node[start] != lowest_start:
            for column in range(node[start], node[start + 1]):
                union[size] = column
                size += 1
        lowest_start = node[start]
        column_limit = min(column_limit, node[start + 1]) - 1
    return size, lowest_start, column_limit


@jit_kernel
def traverse_tree(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    buffers: PruningBuffers,
    qr_workspace: QRWorkspace,
    heap: TopKHeap,
    stack: TraversalStack,
    stack_size: int,
    max_union_size: int,
    budget: float,
    sampling_fraction: float,
) -> tuple[int, float, float]:
    """Traverse depth first until the stack is empty or the cost reaches `budget`.

    A node whose union has at most `max_union_size` columns is bounded: no choice of one column from
    each band fits better than the whole union. `sampling_fraction` is the probability of descending
    below a bounded node that was not pruned.

    Return the stack size, the cost, and the cost extrapolated to the unsampled tree.
    """
    nodes, tile_ranges, weights, tiles = stack
    total_cost = 0.0
    extrapolated_cost = 0.0
    random_state = _LEHMER_MULTIPLIER
    while stack_size > 0 and total_cost < budget:
        stack_size -= 1
        node = nodes[stack_size]
        start = tile_ranges[stack_size, 0]
        end = tile_ranges[stack_size, 1]
        weight = weights[stack_size]
        if _compute_union_size(node) <= max_union_size:
            union_size, free_limit, column_limit = _fill_union(
                node, projection.union, problem.column_count
            )
            if start == end:
                end = list_all_tiles(tiles, node[0], column_limit)
            row_count = end - start
            cost = 0
            if union_size == len(node) // 2:  # a leaf overwrites its tiles, so copy them
                for row in range(row_count):
                    for j in range(3):
                        tiles[end + row, j] = tiles[start + row, j]
                leaf_tiles = tiles[end : end + row_count]
                cost = evaluate_triples(
                    problem,
                    projection,
                    buffers,
                    qr_workspace,
                    heap,
                    leaf_tiles,
                    union_size,
                    node[0],
                    column_limit,
                )
                row_count = 0
            elif end + 2 * row_count <= len(tiles):  # reserve space for a leaf's copy
                row_count, cost = prune_tiles(
                    problem,
                    projection,
                    buffers,
                    tiles[start:end],
                    tiles[end:],
                    union_size,
                    node[0],
                    free_limit,
                    column_limit,
                    heap.scores[0],
                )
                if row_count > 0:
                    start = end
                    end += row_count
            total_cost += cost
            extrapolated_cost += cost * weight
            if row_count == 0:
                continue
            if sampling_fraction < 1:
                random_state = random_state * _LEHMER_MULTIPLIER % _LEHMER_MODULUS
                weight /= sampling_fraction
                if random_state >= sampling_fraction * _LEHMER_MODULUS:
                    continue
        node_index = stack_size
        stack_size = _split_node(nodes, node_index, problem.split_coordinates)
        for child in range(node_index, stack_size):
            tile_ranges[child, 0] = start
            tile_ranges[child, 1] = end
            weights[child] = weight
    return stack_size, total_cost, extrapolated_cost
