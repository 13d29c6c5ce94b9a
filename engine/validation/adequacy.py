"""Whether the recommended model is accurate enough, and whether its test set confirms its error."""

import numpy as np

from wavepick.engine.models.fit_result import Recommendation
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.nested_cv import compute_rms

MIN_DISAGREEMENT_RATIO = 1.25
"""Nested folds train on fewer rows than the final model, so closer RMSEs may differ by design."""
_SIGNIFICANCE_LEVEL = 0.05
_PERMUTATION_COUNT = 1999


def compute_expected_rpd(recommendation: Recommendation) -> float | None:
    """Return `baseline_rmse` / `headline_rmse`, or None if either is missing or zero."""
    if not (recommendation.baseline_rmse and recommendation.headline_rmse):
        return None
    return recommendation.baseline_rmse / recommendation.headline_rmse


def has_different_rmse(
    nested_errors: FloatArray,
    nested_groups: IntArray,
    test_errors: FloatArray,
    test_groups: IntArray,
) -> bool:
    """Return whether the two RMSEs differ significantly, and by MIN_DISAGREEMENT_RATIO or more.

    The two-sided permutation test reassigns whole groups between the sets. So it allows for the
    sampling error of both and for repeat scans, and it assumes no distribution of the errors.
    Each array has shape (rows of its set,).
    """
    low, high = sorted(map(compute_rms, (nested_errors, test_errors)))
    if high <= MIN_DISAGREEMENT_RATIO * low:
        return False
    test_sums = _sum_by_group(test_errors, test_groups)
    pooled_sums = np.vstack([test_sums, _sum_by_group(nested_errors, nested_groups)])
    generator = np.random.default_rng(0)
    permuted_sums = np.array(
        [
            generator.choice(pooled_sums, len(test_sums), replace=False).sum(axis=0)
            for _ in range(_PERMUTATION_COUNT)
        ]
    )
    permuted_mse = permuted_sums[:, 0] / permuted_sums[:, 1]
    test_mse = np.mean(test_errors**2)
    tie_count = np.isclose(permuted_mse, test_mse, rtol=1e-9, atol=0).sum()
    tail_count = tie_count + min(
        (permuted_mse > test_mse * (1 + 1e-9)).sum(), (permuted_mse < test_mse * (1 - 1e-9)).sum()
    )
    return bool(2 * (tail_count + 1) / (_PERMUTATION_COUNT + 1) <= _SIGNIFICANCE_LEVEL)


def _sum_by_group(errors: FloatArray, groups: IntArray) -> FloatArray:
    """Return each group's sum of squared errors and row count, shape (groups, 2)."""
    indices = np.unique(groups, return_inverse=True)[1]
    return np.column_stack([np.bincount(indices, errors**2), np.bincount(indices)])
