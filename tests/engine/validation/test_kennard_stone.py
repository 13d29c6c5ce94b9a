"""The Kennard-Stone split against its definition."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.synthetic_datasets import (
    add_columns,
    make_mixtures,
    make_partitioned_dataset,
    make_replicates,
)
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.validation.kennard_stone import split_kennard_stone


def select_kennard_stone_reference(points, calibration_count):
    def compute_distance(i, column):
        return np.linalg.norm(points[i] - points[column])

    selected = list(
        max(combinations(range(len(points)), 2), key=lambda pair: compute_distance(*pair))
    )
    while len(selected) < calibration_count:
        candidates = [i for i in range(len(points)) if i not in selected]
        selected.append(
            max(candidates, key=lambda i: min(compute_distance(i, column) for column in selected))
        )
    return sorted(selected)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e7)])
@pytest.mark.parametrize(("fraction", "calibration_count"), [(0.25, 24), (0.5, 16), (0.001, 31)])
def test_kennard_stone_matches_reference_implementation(scale, offset, fraction, calibration_count):
    points = np.random.default_rng(calibration_count).normal(size=(32, 5))
    is_test = split_kennard_stone(points * scale + offset, np.arange(32), fraction)
    assert np.flatnonzero(~is_test).tolist() == select_kennard_stone_reference(
        points, calibration_count
    )


@pytest.mark.parametrize("rule", ["kennard-stone", "Kennard Stone: 25 %", "kennard_stone=0,25"])
def test_kennard_stone_represents_group_by_mean_spectrum(rule):
    data = make_replicates(make_mixtures(20), 3, noise_std=0.05)
    roles = make_partitioned_dataset(data, test=rule, group="sample").roles.reshape(20, 3)
    selected = select_kennard_stone_reference(data.values.reshape(20, 3, -1).mean(axis=1), 15)
    expected = np.tile(np.isin(range(20), selected)[:, None], 3)
    assert_array_equal(roles == RowRole.CALIBRATION, expected)


def test_kennard_stone_splits_each_class_with_several_samples():
    grades = ["rare", *["tight"] * 31, *["spread"] * 8]
    data = add_columns(make_mixtures(), grade=grades)
    data = replace(data, values=data.values * np.where(np.arange(40) < 32, 1, 50)[:, None])
    dataset = make_partitioned_dataset(data, y="grade", method="plsda", test="kennard-stone:25%")
    assert [grades[row] for row in dataset.get_rows(RowRole.TEST)] == ["tight"] * 8 + ["spread"] * 2
