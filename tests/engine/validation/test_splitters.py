import numpy as np
import pytest

from wavepick.engine import Settings
from wavepick.engine.errors import SettingsError
from wavepick.engine.validation.groups import renumber_labels
from wavepick.engine.validation.splitters import Splits, build_inner_splits, split_k_fold

GROUPS = renumber_labels(np.random.default_rng(0).integers(17, size=50))
ROWS = np.arange(50)
VALIDATIONS = ["loo", "kfold", "random-average", "random-worst"]


def build_test_indices(groups, **settings):
    return [
        rows.tolist()
        for rows in build_inner_splits(Settings(**settings), groups).get_test_indices()
    ]


@pytest.mark.parametrize("validation", VALIDATIONS)
def test_groups_are_not_split(validation):
    for rows in build_test_indices(GROUPS, validation=validation):
        assert 0 < len(rows) < 50
        assert sorted(rows) == [row for row in ROWS if GROUPS[row] in GROUPS[rows]]


@pytest.mark.parametrize("groups", [ROWS, GROUPS])
@pytest.mark.parametrize("fold_count", [2, 7, 100])
def test_folds_are_balanced_and_contain_each_row_once(groups, fold_count):
    test_indices = build_test_indices(groups, validation="kfold", folds=fold_count)
    sizes = np.bincount(groups)
    assert len(test_indices) == min(fold_count, len(sizes))
    assert sorted(np.concatenate(test_indices)) == ROWS.tolist()
    assert np.ptp([len(test_rows) for test_rows in test_indices]) <= sizes.max()


def test_leave_one_out_holds_out_each_group():
    assert build_test_indices(np.array([0, 1, 0, 2, 1])) == [[0, 2], [1, 4], [3]]


@pytest.mark.parametrize("validation", VALIDATIONS[1:])
def test_seed_determines_splits(validation):
    first, same_seed, other_seed = (
        build_test_indices(ROWS, validation=validation, seed=seed) for seed in (1, 1, 2)
    )
    assert first == same_seed != other_seed


def test_random_folds_are_independent_of_row_order():
    is_same_fold = [
        any({0, 1} <= set(rows) for rows in split_k_fold(ROWS, 5, seed).get_test_indices())
        for seed in range(200)
    ]
    assert np.mean(is_same_fold) == pytest.approx(9 / 49, abs=0.08)


@pytest.mark.parametrize(("test_size", "row_count"), [(None, 16), (1, 1), (47, 47)])
def test_monte_carlo_splits_have_requested_size(test_size, row_count):
    settings = {"validation": "random-average", "test_size": test_size, "repeats": 6}
    assert [len(test_rows) for test_rows in build_test_indices(ROWS, **settings)] == [row_count] * 6
    max_group_size = np.bincount(GROUPS).max()
    for test_rows in build_test_indices(GROUPS, **settings):
        assert (
            min(row_count, 50 - max_group_size)
            <= len(test_rows)
            < min(50, row_count + max_group_size)
        )


def test_test_size_that_leaves_too_few_rows_is_rejected():
    with pytest.raises(SettingsError, match="test_size=48"):
        build_test_indices(ROWS, validation="random-worst", test_size=48)


@pytest.mark.parametrize(("aggregation", "expected"), [("mean", [2, -1, 4]), ("worst", [2, -3, 5])])
def test_repeated_row_gets_mean_or_worst_error(aggregation, expected):
    splits = Splits.from_test_indices([np.array([4, 9]), np.array([9, 1, 4])], aggregation)
    assert splits.predicted_rows.tolist() == [1, 4, 9]
    assert splits.aggregate_by_row(np.array([[1.0, 5, 3, 2, -3]])).tolist() == [expected]


@pytest.mark.parametrize(
    ("order", "expected"),
    [("contiguous", [[0, 1, 2], [3, 4], [5, 6]]), ("interleaved", [[0, 1, 4], [2, 5], [3, 6]])],
)
def test_contiguous_and_interleaved_folds_follow_row_order(order, expected):
    groups = np.array([0, 0, 1, 2, 3, 4, 5])
    assert build_test_indices(groups, validation="kfold", folds=3, fold_order=order) == expected
