"""Linear maps from a chain's output columns to the features that carry the prior.

Binning bounds the cost, and splitting into scales lets a member learn its own derivative and
smoothing. Both are folded into the fitted coefficients, so prediction needs neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.ndimage import gaussian_filter1d

from wavepick.engine.gp.linalg import sum_column_squares
from wavepick.engine.utils.arrays import FloatArray, IntArray

MAX_BIN_COUNT = 256
MAX_LINE_COUNT = 8
SCALE_RATIO = 2.5
ROUNDING_FRACTION = 1e-12
"""A column is constant if its range is at most this fraction of the inputs' magnitude."""


class Block(NamedTuple):
    """Consecutive features that start with one prior variance.

    segment_lengths: the runs of features that are neighbours on the axis; empty if unordered.
    """

    size: int
    segment_lengths: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """features = inputs @ binning @ scales.

    binning: sparse (columns, bins). scales: (bins, features), or None for the identity.
    """

    binning: sparse.csr_array
    scales: FloatArray | None
    blocks: tuple[Block, ...]

    def split_scales(self, bins: FloatArray) -> FloatArray:
        return bins if self.scales is None else bins @ self.scales

    def fold_scales(self, weights: FloatArray) -> FloatArray:
        """Return the weights on the bins that equal `weights` (features, ...) on the features."""
        return weights if self.scales is None else self.scales @ weights

    def spread_over_columns(self, values: FloatArray) -> FloatArray:
        """Divide each feature's value among the columns, in proportion to its filter's weights."""
        if self.scales is not None:
            squares = self.scales**2
            values = squares @ (values / np.maximum(squares.sum(axis=0), np.finfo(float).tiny))
        totals = self.binning.sum(axis=0)
        return np.asarray(self.binning @ (values / np.where(totals, totals, 1)))


def build_descriptor_map(inputs: FloatArray) -> FeatureMap:
    """Scale each column to unit variance, since named descriptors have unrelated units."""
    varying = np.ptp(inputs, axis=0) > ROUNDING_FRACTION * np.abs(inputs).max(axis=0)
    scales = varying / np.where(varying, inputs.std(axis=0), 1)
    return FeatureMap(sparse.diags_array(scales, format="csr"), None, (Block(len(scales)),))


def build_spectral_map(
    inputs: FloatArray,
    means: FloatArray,
    y: FloatArray,
    segment_lengths: Sequence[int],
    is_multiscale: bool,
) -> FeatureMap:
    """Bin each segment, optionally split it into scales, and append the narrow lines.

    inputs: (rows, columns). means: (samples, columns), over repeat scans. y: (samples,).
    """
    column_count = inputs.shape[1]
    width = -(-column_count // MAX_BIN_COUNT)
    bin_counts = tuple(-(-length // width) for length in segment_lengths)
    offsets = np.cumsum([0, *bin_counts[:-1]])
    bin_indices = np.concatenate(
        [
            offset + np.arange(length) * bin_count // length
            for offset, length, bin_count in zip(offsets, segment_lengths, bin_counts, strict=True)
        ]
    )
    varying = np.ptp(inputs, axis=0) > ROUNDING_FRACTION * np.abs(inputs).max()
    fractions = varying / np.bincount(bin_indices)[bin_indices]
    binning = sparse.csr_array((fractions, (np.arange(column_count), bin_indices)))
    scales = None
    blocks: tuple[Block, ...] = (Block(sum(bin_counts), bin_counts),)
    if is_multiscale:
        scales, blocks = build_scale_filters(bin_counts)
    if width > 1 and len(lines := find_narrow_lines(means * varying, y, binning, bin_indices)):
        selection = sparse.eye_array(column_count, format="csc")[:, lines]
        binning = sparse.hstack([binning, selection], format="csr")
        scales = None if scales is None else block_diag(scales, np.eye(len(lines)))
        blocks = (*blocks, Block(len(lines)))
    return FeatureMap(binning, scales, blocks)


def find_narrow_lines(
    inputs: FloatArray, y: FloatArray, binning: sparse.csr_array, bin_indices: IntArray
) -> IntArray:
    """Return the columns that correlate significantly with y, and whose signal binning loses.

    It is lost if the bin's mean has under a quarter of the column's variance, or if the column
    explains y significantly better than any bin does.
    """
    centred_inputs = inputs - inputs.mean(axis=0)
    direction = (y - y.mean()) / np.linalg.norm(y - y.mean())

    def compute_evidence(columns: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each column's sum of squares, and twice its log likelihood ratio for y."""
        energies = np.maximum(sum_column_squares(columns), np.finfo(float).tiny)
        misfits = np.maximum(1 - (direction @ columns) ** 2 / energies, 1e-12)
        return energies, -(len(y) - 3) * np.log(misfits)

    energies, evidence = compute_evidence(centred_inputs)
    bin_energies, bin_evidence = compute_evidence(centred_inputs @ binning)
    # The highest evidence that is expected among this many unrelated columns.
    chance_level = 2 * np.log(len(evidence))
    is_diluted = (energies > 4 * bin_energies[bin_indices]) & (evidence > 2 * chance_level)
    lines = np.flatnonzero(is_diluted | (evidence > bin_evidence.max() + chance_level))
    return np.sort(lines[np.argsort(-evidence[lines])[:MAX_LINE_COUNT]])


@lru_cache(maxsize=2)
def build_scale_filters(bin_counts: tuple[int, ...]) -> tuple[FloatArray, tuple[Block, ...]]:
    """Return difference-of-Gaussian filters (bins, features), and a block for each scale.

    Each scale is decimated to its own resolution, and no filter crosses a gap.
    """
    sigmas = [1.0]
    while sigmas[-1] * SCALE_RATIO < sum(bin_counts) / 8:
        sigmas.append(sigmas[-1] * SCALE_RATIO)
    finer = [np.eye(bin_count) for bin_count in bin_counts]
    filters, blocks = [], []
    for level, sigma in enumerate([*sigmas, None]):
        coarser = [
            gaussian_filter1d(np.eye(bin_count), sigma, mode="nearest")
            if sigma
            else np.zeros((bin_count, bin_count))
            for bin_count in bin_counts
        ]
        stride = round(0.8 * SCALE_RATIO**level)
        bands = [
            (fine - coarse)[:, (len(fine) - 1) % stride // 2 :: stride]
            for fine, coarse in zip(finer, coarser, strict=True)
        ]
        lengths = tuple(band.shape[1] for band in bands)
        filters.append(block_diag(*bands))
        blocks.append(Block(sum(lengths), lengths))
        finer = coarser
    return np.hstack(filters), tuple(blocks)
