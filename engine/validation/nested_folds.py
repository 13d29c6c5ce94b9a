"""The outer folds of nested validation."""

from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.utils.arrays import IntArray
from wavepick.engine.validation.partition import MIN_CALIBRATION_ROW_COUNT, PartitionedDataset
from wavepick.engine.validation.splitters import split_k_fold

_MIN_FOLD_COUNT = 3


def build_outer_folds(dataset: PartitionedDataset) -> list[IntArray]:
    """Return the indices among the calibration rows that each nested fold holds out.

    There are more folds than `settings.nested` if only that leaves each enough training rows.
    """
    groups = dataset.fold_groups
    settings = dataset.settings
    if not settings.nested or groups.max() + 1 < _MIN_FOLD_COUNT:
        return []
    for fold_count in range(settings.nested, groups.max() + 2):
        folds = split_k_fold(groups, fold_count, settings.seed).get_test_indices()
        if len(groups) - max(map(len, folds)) >= MIN_CALIBRATION_ROW_COUNT:
            return folds
    return split_k_fold(groups, settings.nested, settings.seed).get_test_indices()


def build_fold_sets(dataset: PartitionedDataset) -> list[list[IntArray]]:
    """Return the outer folds, then the folds of each confounder; or [] without outer folds."""
    outer_folds = build_outer_folds(dataset)
    if not outer_folds:
        return []
    settings = dataset.settings
    confounder_folds = [
        split_k_fold(confounder.levels, settings.nested, settings.seed).get_test_indices()
        for confounder in dataset.confounders
    ]
    return [outer_folds, *confounder_folds]


def describe_fold_counts(dataset: PartitionedDataset, fold_sets: list[list[IntArray]]) -> list[str]:
    """Return a note for each fold count that differs from its setting."""
    settings = dataset.settings
    fold_count = len(fold_sets[0]) if fold_sets else 0
    notes = []
    if 0 < fold_count < settings.nested:
        notes.append(f"The nested validation has {fold_count} folds, one for each sample.")
    if fold_count > settings.nested:
        notes.append(f"The nested validation has {fold_count} folds, to leave each enough rows.")
    sample_count = int(dataset.get_inner_groups(dataset.get_rows(RowRole.CALIBRATION)).max()) + 1
    if settings.validation == "kfold" and sample_count < settings.folds:
        notes.append(f"The k-fold validation has {sample_count} folds, one for each sample.")
    return notes
