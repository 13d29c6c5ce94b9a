"""Grouping of rows for validation."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.synthetic_datasets import (
    make_mixtures,
    make_partitioned_dataset,
    make_replicates,
)
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.validation.nested_folds import build_outer_folds
from wavepick.engine.validation.splitters import build_inner_splits


@pytest.mark.parametrize("group", ["sample", None])
@pytest.mark.parametrize("validation", ["loo", "kfold", "random-average"])
def test_no_split_divides_a_sample(group, validation):
    data = make_replicates(make_mixtures(24), 3).take(np.random.default_rng(0).permutation(72)[:65])
    dataset = make_partitioned_dataset(
        data, group=group, validation=validation, test="kennard-stone:25%"
    )
    samples = np.array(data.get_column("sample"))
    rows = dataset.get_rows(RowRole.CALIBRATION)

    def assert_samples_not_split(names, test_indices):
        assert len(test_indices)
        assert not set(names[test_indices]) & set(np.delete(names, test_indices))

    assert_samples_not_split(samples, dataset.get_rows(RowRole.TEST))
    for fold in build_outer_folds(dataset):
        assert_samples_not_split(samples[rows], fold)
        train_rows = np.delete(rows, fold)
        inner_test_indices = build_inner_splits(
            dataset.settings, dataset.get_inner_groups(train_rows)
        ).get_test_indices()
        for test_indices in inner_test_indices:
            assert_samples_not_split(samples[train_rows], test_indices)
    assert sorted(np.concatenate(build_outer_folds(dataset))) == list(range(len(rows)))


def test_repeat_scans_of_few_samples_are_grouped():
    data = make_replicates(make_mixtures(8), 3)
    assert_array_equal(make_partitioned_dataset(data).fold_groups, np.arange(24) // 3)
    assert not make_partitioned_dataset(data, group="sample").notes
    assert not make_partitioned_dataset(data, group="none").notes


def test_inferred_groups_add_note_and_can_be_disabled():
    data = make_replicates(make_mixtures(12), 2)
    data = replace(data, columns={"y": data.columns["y"]})
    assert "24 rows form 12 groups" in make_partitioned_dataset(data).notes[0]
    assert make_partitioned_dataset(data, group="None").fold_groups.max() == 23


def test_equal_references_are_not_grouped_if_under_ten_groups_remain():
    assert make_partitioned_dataset(make_mixtures(27, y=np.arange(27) % 9)).fold_groups.max() == 26


@pytest.mark.parametrize("group", ["id", None])
def test_identical_spectra_form_one_group_regardless_of_ids(group):
    data = make_mixtures()
    data.values[7] = data.values[30]
    groups = make_partitioned_dataset(data, group=group).fold_groups
    assert groups[7] == groups[30]
    assert groups.max() == 38
