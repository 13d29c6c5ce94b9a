"""The ranking of subsets by score, and the resumable state of a search."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from wavepick.engine.utils.arrays import FloatArray, IntArray


def find_unique_rows(subsets: IntArray) -> IntArray:
    """Return the ascending indices of the first occurrence of each distinct row."""
    if not subsets.size:
        return np.arange(min(len(subsets), 1))
    packed = np.ascontiguousarray(subsets).view(f"V{subsets.itemsize * subsets.shape[1]}")
    return np.sort(np.unique(packed.ravel(), return_index=True)[1])


@dataclass(frozen=True, eq=False)
class SubsetRanking:
    """Subsets sorted by score. Ties are broken lexicographically, so the order is deterministic.

    subsets: shape (subset_count, size), each row ascending.
    scores: shape (subset_count,), 1 - r2, ascending.
    """

    subsets: IntArray
    scores: FloatArray

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def create_empty(cls, size: int) -> Self:
        return cls(np.zeros((0, size), dtype=np.int64), np.zeros(0))

    @classmethod
    def select_top_k(cls, subsets: IntArray, scores: FloatArray, top_k: int) -> Self:
        """Return the `top_k` distinct subsets with the lowest finite scores."""
        order = np.argsort(scores)
        if (scores[order[1:]] == scores[order[:-1]]).any():
            order = np.lexsort((*subsets.T[::-1], scores))
            order = order[np.diff(subsets[order], axis=0, prepend=-1).any(axis=1)]
        order = order[np.isfinite(scores[order])][:top_k]
        return cls(subsets[order], scores[order])

    def merge_top_k(self, other: SubsetRanking, top_k: int) -> Self:
        if not len(other):
            return self
        scores = np.concatenate([self.scores, other.scores])
        return self.select_top_k(np.concatenate([self.subsets, other.subsets]), scores, top_k)

    def get_threshold(self, top_k: int) -> float:
        """Return the score above which a subset cannot be among the `top_k` best."""
        return float(self.scores[top_k - 1]) if len(self) >= top_k else math.inf


@dataclass(frozen=True, eq=False)
class SearchState:
    """The checkpoint of a search: its ranking, its tuning and its unfinished nodes."""

    ranking: SubsetRanking
    column_order: IntArray
    max_union_size: int
    pending_nodes: IntArray
