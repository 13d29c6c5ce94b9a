"""A fixed-size heap of the lowest-scoring subsets."""

import math
from typing import NamedTuple

import numpy as np

from wavepick.engine.search.kernels.jit import jit_helper, jit_inline
from wavepick.engine.search.kernels.scoring import compute_rss, sort_subset
from wavepick.engine.search.kernels.workspace import QRWorkspace
from wavepick.engine.utils.arrays import FloatArray, IntArray

_SENTINEL_INDEX = np.iinfo(np.int64).max
_MAX_PROBE_COUNT = 8
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D


class TopKHeap(NamedTuple):
    """A max-heap by score, initially full of sentinels, so scores[0] is always the threshold.

    The extra last row stages the subset being inserted.
    visited_hashes: hash table of the evaluated subsets, for searches that revisit them. It is empty
        in the exact search, where a hash collision must not discard a subset.
    """

    subsets: IntArray
    scores: FloatArray
    visited_hashes: IntArray


def create_hash_table(capacity: int) -> IntArray:
    """Return a table for `insert_if_absent`. With `capacity` 0, it reports every subset absent."""
    slot_count = 2 << capacity.bit_length() if capacity else 0
    return np.zeros(slot_count, dtype=np.int64)


def create_heap(
    size: int, top_k: int, threshold: float = math.inf, visited_capacity: int = 0
) -> TopKHeap:
    sentinels = np.full((top_k + 1, size), _SENTINEL_INDEX)
    return TopKHeap(sentinels, np.full(top_k + 1, threshold), create_hash_table(visited_capacity))


def get_heap_entries(heap: TopKHeap) -> tuple[IntArray, FloatArray]:
    """Return the subsets and scores in `heap`, unsorted and without the sentinels."""
    filled_indices = np.flatnonzero(heap.subsets[:-1, 0] != _SENTINEL_INDEX)
    return heap.subsets[filled_indices], heap.scores[filled_indices]


@jit_inline
def _is_worse(heap: TopKHeap, first: int, second: int) -> bool:
    if heap.scores[first] != heap.scores[second]:
        return bool(heap.scores[first] > heap.scores[second])
    for j in range(heap.subsets.shape[1]):
        if heap.subsets[first, j] != heap.subsets[second, j]:
            return bool(heap.subsets[first, j] > heap.subsets[second, j])
    return False


@jit_inline
def _copy_entry(heap: TopKHeap, source: int, target: int) -> None:
    heap.scores[target] = heap.scores[source]
    for j in range(heap.subsets.shape[1]):
        heap.subsets[target, j] = heap.subsets[source, j]


@jit_helper
def insert_if_absent(table: IntArray, subset: IntArray, size: int) -> bool:
    """Return whether `subset[:size]` is absent from `table`, and insert it if a slot is free."""
    key = size + 1  # never 0, which marks an empty slot
    for j in range(size):
        key = (key ^ (key >> 29) ^ (subset[j] + 1)) * _HASH_MULTIPLIER
    for probe in range(min(_MAX_PROBE_COUNT, len(table))):
        slot = ((key >> 32) + probe) & (len(table) - 1)
        if table[slot] == key:
            return False
        if table[slot] == 0:
            table[slot] = key
            break
    return True


@jit_helper
def evaluate_subset(vectors: FloatArray, qr_workspace: QRWorkspace, heap: TopKHeap) -> None:
    """Score `qr_workspace.subset`, and replace the root of `heap` with it if it is better."""
    staging_index = len(heap.subsets) - 1
    size = heap.subsets.shape[1]
    sort_subset(qr_workspace.subset, size)
    if not insert_if_absent(heap.visited_hashes, qr_workspace.subset, size):
        return
    heap.scores[staging_index] = compute_rss(vectors, qr_workspace, size)
    for j in range(size):
        heap.subsets[staging_index, j] = qr_workspace.subset[j]
    parent = 0
    if heap.scores[staging_index] == math.inf or not _is_worse(heap, parent, staging_index):
        return
    while 2 * parent + 1 < staging_index:
        child = 2 * parent + 1
        if child + 1 < staging_index and _is_worse(heap, child + 1, child):
            child += 1
        if not _is_worse(heap, child, staging_index):
            break
        _copy_entry(heap, child, parent)
        parent = child
    _copy_entry(heap, staging_index, parent)
