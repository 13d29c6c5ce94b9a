"""The Kennard-Stone split, which selects calibration samples that span the spectra evenly."""

import numpy as np

from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.groups import renumber_labels

_ROW_BLOCK_SIZE = 512


def split_kennard_stone(spectra: FloatArray, groups: IntArray, test_fraction: float) -> BoolArray:
    """Return a mask of the test rows: about `test_fraction` of them, shape (row_count,).

    Each group is represented by its mean spectrum, and is never split.
    """
    group_sizes = np.bincount(groups)
    points = np.zeros((len(group_sizes), spectra.shape[1]))
    np.add.at(points, groups, spectra - spectra[0])
    points /= group_sizes[:, None]
    squared_norms = np.einsum("ij,ij->i", points, points)

    def compute_squared_distances(start: int, row_count: int) -> FloatArray:
        rows = slice(start, start + row_count)
        return np.asarray(squared_norms[rows, None] + squared_norms - 2 * points[rows] @ points.T)

    max_distances = [
        compute_squared_distances(start, _ROW_BLOCK_SIZE).max(axis=1)
        for start in range(0, len(points), _ROW_BLOCK_SIZE)
    ]
    # Starting from either point of the farthest pair selects the other one next.
    next_group = int(np.concatenate(max_distances).argmax())
    min_distances = np.full(len(points), np.inf)
    remaining_row_count = len(groups) - max(1, round(test_fraction * len(groups)))
    for _ in range(len(points) - 1):
        min_distances = np.minimum(min_distances, compute_squared_distances(next_group, 1)[0])
        min_distances[next_group] = -np.inf
        remaining_row_count -= group_sizes[next_group]
        if remaining_row_count <= 0:
            break
        next_group = int(min_distances.argmax())
    return np.asarray(min_distances[groups] > -np.inf)


def split_stratified_kennard_stone(
    spectra: FloatArray, groups: IntArray, class_indicators: FloatArray | None, test_fraction: float
) -> BoolArray:
    """Return a mask of the test rows, from a separate Kennard-Stone split of each class.

    class_indicators: shape (row_count, class_count), or None to split all rows together.
    """
    if class_indicators is None:
        return split_kennard_stone(spectra, renumber_labels(groups), test_fraction)
    # A group has the class of its first row.
    first_rows = np.unique(groups, return_index=True)[1]
    labels = class_indicators.argmax(axis=1)[first_rows][groups]
    is_test = np.zeros(len(groups), dtype=bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        class_groups = renumber_labels(groups[rows])
        if class_groups.max() > 0:  # the only sample of a class stays in the calibration set
            is_test[rows] = split_kennard_stone(spectra[rows], class_groups, test_fraction)
    return is_test
