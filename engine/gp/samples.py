"""The calibration rows, grouped into samples of repeat scans."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Samples:
    """row_indices: (rows,) into the caller's data. sample_indices: (rows,) into y and weights.

    scan_weights: (rows,) relative weights within a sample.
    y, weights: (samples,). A weight is an inverse relative noise variance.
    """

    row_indices: IntArray
    sample_indices: IntArray
    scan_weights: FloatArray
    y: FloatArray
    weights: FloatArray

    @cached_property
    def scan_fractions(self) -> FloatArray:
        totals = np.bincount(self.sample_indices, self.scan_weights)
        return self.scan_weights / totals[self.sample_indices]

    @property
    def row_weights(self) -> FloatArray:
        """The scans share one reference measurement, so they share its weight."""
        return self.weights[self.sample_indices] * self.scan_fractions

    def average_scans(self, values: FloatArray) -> FloatArray:
        """Return the (samples, ...) means of the (rows, ...) values."""
        coordinates = self.sample_indices, np.arange(len(self.sample_indices))
        return np.asarray(sparse.csr_array((self.scan_fractions, coordinates)) @ values)

    def scale_weights(self, factors: FloatArray) -> Samples:
        return replace(self, weights=self.weights * factors)

    def select_first(self, max_row_count: int) -> Samples:
        """Return the leading samples and scans, at most `max_row_count` rows.

        More samples take priority over more scans of each. Rows are in order of sample.
        """
        indices = self.sample_indices
        scan_ranks = np.arange(len(indices)) - np.searchsorted(indices, indices)
        rows = np.sort(np.argsort(scan_ranks, kind="stable")[:max_row_count])
        return Samples(
            self.row_indices[rows],
            indices[rows],
            self.scan_weights[rows],
            self.y[:max_row_count],
            self.weights[:max_row_count],
        )


def group_samples(y: FloatArray, sample_indices: IntArray, row_weights: FloatArray) -> Samples:
    """Group the rows that have one sample index and one reference. Drop rows of weight 0.

    The samples are shuffled with a fixed seed, so that any leading part is a random subset.
    """
    rows = np.flatnonzero(row_weights)
    keys = np.column_stack([sample_indices[rows], y[rows]])
    unique_keys, indices = np.unique(keys, axis=0, return_inverse=True)
    permutation = np.random.default_rng(0).permutation(len(unique_keys))
    indices = np.argsort(permutation)[indices]
    order = np.argsort(indices, kind="stable")
    rows = rows[order]
    indices = indices[order]
    weights = np.bincount(indices, row_weights[rows]) / np.bincount(indices)
    return Samples(
        rows, indices, row_weights[rows], unique_keys[permutation, 1], weights / np.median(weights)
    )
