"""Cross-validation splits. No split divides a group.

`groups` has shape (row_count,), and labels the sample of each row consecutively from 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from wavepick.engine.errors import SettingsError
from wavepick.engine.settings import Settings
from wavepick.engine.utils.arrays import FloatArray, IntArray

MIN_TRAINING_ROW_COUNT = 3

type Aggregation = Literal["mean", "worst"]


@dataclass(frozen=True, eq=False)
class Splits:
    """The test rows of several splits, concatenated.

    Attributes:
        rows: Split i holds out rows[offsets[i] : offsets[i + 1]].
        offsets: Shape (split_count + 1,).
        aggregation: How the errors of a row that is held out several times are combined.
    """

    rows: IntArray
    offsets: IntArray
    aggregation: Aggregation = "mean"

    @classmethod
    def from_test_indices(
        cls, test_indices: list[IntArray], aggregation: Aggregation = "mean"
    ) -> Self:
        offsets = np.cumsum([0, *map(len, test_indices)], dtype=np.int64)
        return cls(np.concatenate(test_indices).astype(np.int64), offsets, aggregation)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def get_test_indices(self) -> list[IntArray]:
        return np.split(self.rows, self.offsets[1:-1])

    @cached_property
    def predicted_rows(self) -> IntArray:
        """The rows that are held out at least once, ascending."""
        return np.unique(self.rows)

    def aggregate_by_row(self, errors: FloatArray) -> FloatArray:
        """Return one error for each of `predicted_rows`, for each model.

        errors: shape (model_count, len(rows)), in the order of `rows`.
        """
        order = np.argsort(self.rows, kind="stable")
        errors = errors.take(order, axis=1)
        if len(self.rows) == len(self.predicted_rows):
            return errors
        first_indices = np.searchsorted(self.rows[order], self.predicted_rows)
        if self.aggregation == "mean":
            counts = np.diff(first_indices, append=len(order))
            return np.asarray(np.add.reduceat(errors, first_indices, axis=1) / counts)
        max_errors = np.maximum.reduceat(errors, first_indices, axis=1)
        min_errors = np.minimum.reduceat(errors, first_indices, axis=1)
        return np.where(max_errors >= -min_errors, max_errors, min_errors)


def split_leave_one_out(groups: IntArray) -> Splits:
    """Return one split for each group."""
    offsets = np.concatenate([[0], np.cumsum(np.bincount(groups))])
    return Splits(np.argsort(groups, kind="stable").astype(np.int64), offsets.astype(np.int64))


def split_k_fold(groups: IntArray, fold_count: int, seed: int) -> Splits:
    """Return `fold_count` random folds of nearly equal row counts, at most one for each group."""
    group_sizes = np.bincount(groups)
    order = np.random.default_rng(seed).permutation(len(group_sizes))
    fold_of_group = np.empty_like(group_sizes)
    fold_sizes = np.zeros(min(fold_count, len(group_sizes)))
    for group in order[np.argsort(-group_sizes[order], kind="stable")]:
        smallest_fold = fold_sizes.argmin()
        fold_of_group[group] = smallest_fold
        fold_sizes[smallest_fold] += group_sizes[group]
    return split_leave_one_out(fold_of_group[groups])


def build_configured_folds(settings: Settings, groups: IntArray) -> Splits:
    """Return the folds for `settings.folds` and `fold_order`. `groups` are in file order."""
    if settings.fold_order == "random":
        return split_k_fold(groups, settings.folds, settings.seed)
    group_count = int(groups.max()) + 1
    fold_count = min(settings.folds, group_count)
    if settings.fold_order == "interleaved":
        return split_leave_one_out(groups % fold_count)
    return split_leave_one_out(groups * fold_count // group_count)


def split_monte_carlo(
    groups: IntArray,
    test_size: int,
    repeat_count: int,
    seed: int,
    aggregation: Aggregation = "mean",
) -> Splits:
    """Return `repeat_count` splits that each hold out random groups up to `test_size` rows.

    The last group may exceed `test_size`. At least one group always remains for training.
    """
    rng = np.random.default_rng(seed)
    group_sizes = np.bincount(groups)
    test_indices = []
    for _ in range(repeat_count):
        order = rng.permutation(len(group_sizes))
        required_count = int(np.searchsorted(np.cumsum(group_sizes[order]), test_size)) + 1
        test_group_count = min(required_count, len(group_sizes) - 1)
        test_indices.append(np.flatnonzero(np.isin(groups, order[:test_group_count])))
    return Splits.from_test_indices(test_indices, aggregation)


def build_inner_splits(settings: Settings, groups: IntArray) -> Splits:
    """Return the splits for the prediction statistics, which are the same for every model."""
    if settings.validation == "loo":
        return split_leave_one_out(groups)
    if settings.validation == "kfold":
        return build_configured_folds(settings, groups)
    test_size = settings.test_size or max(1, len(groups) // 3)
    if test_size > len(groups) - MIN_TRAINING_ROW_COUNT:
        raise SettingsError(
            f"too few of the {len(groups)} rows are left for training.",
            "test_size",
            value=test_size,
            hint=f"Give {len(groups) // 2} or fewer.",
        )
    aggregation: Aggregation = "worst" if "worst" in settings.validation else "mean"
    return split_monte_carlo(groups, test_size, settings.repeats, settings.seed, aggregation)
