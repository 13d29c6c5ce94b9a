"""Precision of predictions over repeat scans: repeatability and reproducibility."""

import math
from typing import NamedTuple

import numpy as np

from wavepick.engine.utils.arrays import FloatArray, IntArray

PRECISION_LIMIT_FACTOR = 2.8
"""About 1.96 * sqrt(2): the 95% limit on the difference of two results, in standard deviations."""


class PrecisionEstimate(NamedTuple):
    """A standard deviation and its degrees of freedom."""

    std: float
    dof: int

    @property
    def limit(self) -> float:
        return PRECISION_LIMIT_FACTOR * self.std


def compute_repeatability(
    predicted: FloatArray, samples: IntArray, conditions: IntArray | None = None
) -> PrecisionEstimate | None:
    """Return the pooled standard deviation within each sample and condition.

    Each array has shape (row_count,). Return None if there are no repeat scans.
    """
    cells = _encode_cells(samples, conditions)
    dof = len(cells) - len(np.unique(cells))
    if not dof:
        return None
    deviations = predicted - _compute_cell_means(predicted, cells)
    return PrecisionEstimate(math.sqrt(np.sum(deviations**2) / dof), dof)


def compute_reproducibility(
    predicted: FloatArray, samples: IntArray, conditions: IntArray
) -> PrecisionEstimate | None:
    """Return the standard deviation across `conditions`, such as days, nested in `samples`.

    Its `dof` is that between conditions. Return None if no sample has two conditions.
    """
    cells = _encode_cells(samples, conditions)
    samples = _encode_cells(samples)
    dof = int(cells.max(initial=0) - samples.max(initial=0))
    if not dof:
        return None
    deviations = _compute_cell_means(predicted, cells) - _compute_cell_means(predicted, samples)
    between_mean_square = np.sum(deviations**2) / dof
    repeatability = compute_repeatability(predicted, cells)
    within_variance = repeatability.std**2 if repeatability else 0.0
    # The effective scan count per condition keeps the estimate unbiased in an unbalanced design.
    scan_count = np.sum(1 - np.bincount(cells)[cells] / np.bincount(samples)[samples]) / dof
    between_variance = max(0.0, (between_mean_square - within_variance) / scan_count)
    return PrecisionEstimate(math.sqrt(within_variance + between_variance), dof)


def _encode_cells(samples: IntArray, conditions: IntArray | None = None) -> IntArray:
    """Return a label for each combination of sample and condition, shape (row_count,)."""
    keys = np.column_stack([samples] if conditions is None else [samples, conditions])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _compute_cell_means(values: FloatArray, cells: IntArray) -> FloatArray:
    """Return, for each row, the mean of `values` over its cell."""
    return np.asarray((np.bincount(cells, values) / np.bincount(cells))[cells])
