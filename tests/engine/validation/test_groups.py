"""Operations on group labels."""

import numpy as np
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components

from wavepick.engine.validation.groups import merge_groupings, renumber_labels


def test_merged_groups_equal_connected_components():
    for seed in range(20):
        first, second = np.random.default_rng(seed).integers(0, 25, (2, 30))
        adjacency = (first[:, None] == first) | (second[:, None] == second)
        assert_array_equal(merge_groupings(first, second), connected_components(adjacency)[1])


def test_labels_are_renumbered_by_first_appearance():
    assert renumber_labels(np.array([7, 7, -2, 9, -2, 7])).tolist() == [0, 0, 1, 2, 1, 0]
