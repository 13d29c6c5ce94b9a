"""Selection of the factor count from validation errors."""

import numpy as np

from wavepick.engine.latent.cross_validation import compute_press
from wavepick.engine.settings import FactorRule
from wavepick.engine.utils.arrays import FloatArray

_PERMUTATION_COUNT = 999
_SIGNIFICANCE_LEVEL = 0.01


def choose_factor_count(errors: FloatArray, rule: FactorRule, seed: int) -> int:
    """Return the factor count that `rule` selects; 0 if no model improves on the mean.

    errors: (factor counts, rows, targets), from 0 factors up.
    """
    squared_errors = np.einsum("aij,aij->ai", errors, errors)
    row_count = errors.shape[1]
    best_count = int(compute_press(errors).argmin())
    if rule == "minimum" or best_count == 0 or row_count == 1:  # a single error has no variance
        return best_count
    if rule == "one-sigma":
        rmse = np.sqrt(squared_errors.mean(axis=1))
        standard_errors = np.sqrt(errors.var(axis=1, ddof=1).sum(axis=1) / row_count)
        is_equivalent = (rmse - standard_errors)[:best_count] < rmse[best_count]
    else:
        differences = squared_errors[:best_count] - squared_errors[best_count]
        signs = np.random.default_rng(seed).choice([-1.0, 1.0], (row_count, _PERMUTATION_COUNT))
        exceedance_counts = (differences @ signs >= differences.sum(axis=1, keepdims=True)).sum(
            axis=1
        )
        is_equivalent = (exceedance_counts + 0.5) / (_PERMUTATION_COUNT + 1) > _SIGNIFICANCE_LEVEL
    return int(is_equivalent.argmax()) if is_equivalent.any() else best_count
