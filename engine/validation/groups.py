"""Operations on groupings: integer arrays that give each row a group label, counted from 0."""

from collections.abc import Hashable, Sequence

import numpy as np

from wavepick.engine.utils.arrays import FloatArray, IntArray

MIN_INFERRED_GROUP_COUNT = 10


def encode_labels(keys: Sequence[Hashable]) -> IntArray:
    """Return an integer label for each key, in order of first appearance."""
    labels: dict[Hashable, int] = {}
    return np.array([labels.setdefault(key, len(labels)) for key in keys], dtype=np.int64)


def group_by_name(cells: Sequence[str]) -> IntArray:
    """Group equal `cells`, ignoring case. Each row with an empty cell forms its own group."""
    return encode_labels([cell.strip().casefold() or row for row, cell in enumerate(cells)])


def group_equal_rows(values: FloatArray) -> IntArray:
    """Group the identical rows of `values`, shape (row_count, column_count)."""
    return encode_labels([row.tobytes() for row in values + 0.0])  # adding 0 turns -0 into 0


def merge_groupings(first: IntArray, second: IntArray) -> IntArray:
    """Return the finest grouping that splits no group of `first` or of `second`."""
    labels = np.arange(len(first))
    while True:
        previous_labels = labels
        for grouping in (first, second):
            min_labels = np.full(len(labels), len(labels))
            np.minimum.at(min_labels, grouping, labels)
            labels = min_labels[grouping]
        if np.array_equal(labels, previous_labels):
            return renumber_labels(labels)


def extend_groups(
    named_groups: IntArray | None, sample_groups: IntArray, rows: IntArray, row_count: int
) -> IntArray:
    """Return a grouping of all `row_count` rows that includes the `sample_groups` of `rows`.

    named_groups: shape (row_count,). If given, its groups are not split either.
    """
    first_indices = np.unique(sample_groups, return_index=True)[1]
    groups = np.arange(row_count)
    groups[rows] = rows[first_indices][sample_groups]
    return merge_groupings(groups, groups if named_groups is None else named_groups)


def coarsen_groups(groups: IntArray, other_groups: IntArray) -> IntArray:
    """Return the label of each group after merging with `other_groups`, shape (group_count,)."""
    coarse_groups = np.empty(int(groups.max()) + 1, dtype=np.int64)
    coarse_groups[groups] = merge_groupings(groups, other_groups)
    return coarse_groups


def infer_duplicate_groups(spectra: FloatArray, references: FloatArray | None) -> IntArray:
    """Group identical `spectra`, and also equal `references` if enough groups remain."""
    groups = group_equal_rows(spectra)
    if references is not None:
        merged = merge_groupings(groups, group_equal_rows(references))
        if merged.max() + 1 >= MIN_INFERRED_GROUP_COUNT:
            return merged
    return groups


def renumber_labels(labels: IntArray) -> IntArray:
    """Number the distinct labels from 0, in order of first appearance."""
    _, first_indices, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[inverse].astype(np.int64)
