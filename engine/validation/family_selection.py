"""Selecting one model family by its nested errors, and the error that allows for the selection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.models.model import ModelFamily
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.nested_cv import NestedErrors, compute_rms

RMSE_TOLERANCE = 0.03
"""A simpler model may have this much more error, if the difference could be chance."""
NON_INFERIORITY_MARGIN = 0.05
MIN_IMPROVEMENT_Z_SCORE = 2
MAX_SIGN_TEST_RMSE_RATIO = 0.8
"""An error under this fraction of the baseline's only has to be lower on most samples."""
_FAR_LOWER_RMSE_RATIO = 0.8
_MIN_GROUPS_FOR_STANDARD_ERROR = 10
_MAX_CHANCE_OF_GAIN = 0.01
_NON_INFERIORITY_Z_SCORE = 1.645  # one-sided, 95%


@dataclass(frozen=True, eq=False)
class Selection:
    """The result of a selection rule.

    Attributes:
        family: What the rule selects from all the folds.
        errors, error_scales: Shape (rows, targets). Each fold is scored with what the rule selects
            from the other folds, so `errors` are free of selection bias.
    """

    family: ModelFamily
    errors: FloatArray
    error_scales: FloatArray

    @property
    def rmse(self) -> float:
        return compute_rms(self.errors)


@dataclass(frozen=True, eq=False)
class FamilySelector:
    """Compares families on `targets`: one reference, or every class.

    `row_weights`, shape (rows,), weight the squared errors in every comparison.
    """

    nested: NestedErrors
    targets: tuple[str, ...]
    row_weights: FloatArray

    def get_errors(self, family: ModelFamily) -> FloatArray:
        """Return the nested errors of `family`, shape (rows, targets)."""
        return np.column_stack([self.nested.errors[family, target] for target in self.targets])

    def compute_group_sse(self, errors: FloatArray) -> FloatArray:
        """Return the weighted sum of squared `errors` in each group, shape (groups,)."""
        squares = self.row_weights * (errors**2).sum(axis=1)
        return np.asarray(np.bincount(self.nested.groups, squares), dtype=np.float64)

    @property
    def group_folds(self) -> IntArray:
        """The fold index of each group."""
        group_folds = np.empty(int(self.nested.groups.max()) + 1, dtype=np.int64)
        group_folds[self.nested.groups] = self.nested.fold_indices
        return group_folds

    def select_family(self, families: Sequence[ModelFamily]) -> Selection:
        """Apply `choose_family` to `families`."""
        group_sse = np.array(
            [self.compute_group_sse(self.get_errors(family)) for family in families]
        )
        group_folds = self.group_folds
        errors = np.empty((len(self.row_weights), len(self.targets)))
        error_scales = np.empty_like(errors)
        for fold_index in np.unique(group_folds):
            family = families[choose_family(families, group_sse[:, group_folds != fold_index])[0]]
            rows = self.nested.fold_indices == fold_index
            for column, target in enumerate(self.targets):
                errors[rows, column] = self.nested.errors[family, target][rows]
                error_scales[rows, column] = self.nested.error_scales[family, target][rows]
        return Selection(families[choose_family(families, group_sse)[0]], errors, error_scales)


def choose_family(families: Sequence[ModelFamily], group_sse: FloatArray) -> tuple[int, int]:
    """Return the indices of the family to use and of the one with the lowest error.

    The first is the smallest of the second's kind and pipeline that `is_as_accurate`.
    `group_sse` has shape (families, groups).
    """
    totals = group_sse.sum(axis=1)
    best_index = int(totals.argmin())
    best = families[best_index]
    candidates = [
        index
        for index, family in enumerate(families)
        if (family.kind, family.preprocess) == (best.kind, best.preprocess)
        and is_as_accurate(group_sse[index], group_sse[best_index])
    ]
    return min(candidates, key=lambda index: (families[index].size, totals[index])), best_index


def is_as_accurate(group_sse: FloatArray, best_group_sse: FloatArray) -> bool:
    """Return whether an error is within RMSE_TOLERANCE and one standard error of the best."""
    differences = group_sse - best_group_sse
    is_close = group_sse.sum() <= best_group_sse.sum() * (1 + RMSE_TOLERANCE) ** 2
    return bool(is_close and differences.mean() <= _compute_standard_error(differences))


def is_non_inferior(
    group_sse: FloatArray, other_group_sse: FloatArray, margin: float = NON_INFERIORITY_MARGIN
) -> bool:
    """Return whether the RMSE of `group_sse` is at most `margin` above `other_group_sse`'s.

    Between methods, an error that merely could be equal is usually higher on new samples.
    """
    differences = group_sse - other_group_sse
    upper_bound = differences.mean() + _NON_INFERIORITY_Z_SCORE * _compute_standard_error(
        differences
    )
    max_difference = ((1 + margin) ** 2 - 1) * other_group_sse.mean()
    # One outlier can inflate the standard error beyond any difference.
    is_far_lower = group_sse.sum() < _FAR_LOWER_RMSE_RATIO**2 * other_group_sse.sum()
    return bool(upper_bound <= max_difference or is_far_lower)


def is_better_than_baseline(
    group_sse: FloatArray, baseline_sse: FloatArray, group_sizes: IntArray
) -> bool:
    """Return whether the errors are under the baseline's by more than chance."""

    def is_significant(gains: FloatArray) -> bool:
        return bool(gains.mean() > MIN_IMPROVEMENT_Z_SCORE * _compute_standard_error(gains))

    # Sums would let one large group, such as the blanks, dominate the standard error.
    gains = (baseline_sse - group_sse) / group_sizes
    ratio = float(np.sqrt(group_sse.sum() / baseline_sse.sum()))
    if len(gains) < _MIN_GROUPS_FOR_STANDARD_ERROR:
        # Two samples fix a line, and each other one is this close to it with a chance near `ratio`.
        return bool(ratio ** (len(gains) - 2) < _MAX_CHANCE_OF_GAIN and np.median(gains) > 0)
    if ratio < 1 and is_significant(gains):
        return True
    # With skewed references, as in a dilution series, one gain is most of their sum, and even a
    # perfect model stays within two standard errors. One badly predicted sample inflates the
    # standard error too. The signs of the gains are then more informative.
    return ratio < MAX_SIGN_TEST_RMSE_RATIO and is_significant(np.sign(gains))


def _compute_standard_error(values: FloatArray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0
