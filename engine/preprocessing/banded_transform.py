"""Weighted sums of adjacent columns: the fitted form of smoothing, averaging and resampling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.sparse import csr_array

from wavepick.engine.preprocessing.step import Step, preserve_constant_rows
from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class BandedLinearTransform(Step):
    """Output j is the sum over k < lengths[j] of weights[offsets[j] + k] * x[starts[j] + k].

    Outputs with the same weights may share an offset.
    """

    starts: IntArray
    lengths: IntArray
    offsets: IntArray
    weights: FloatArray

    @classmethod
    def from_kernels(cls, starts: Sequence[int], kernels: Sequence[FloatArray]) -> Self:
        """Return the transform whose output j applies `kernels[j]` from column `starts[j]`."""
        keys = [kernel.tobytes() for kernel in kernels]
        unique_kernels = dict(zip(keys, kernels, strict=True))
        boundaries = np.cumsum([0, *map(len, unique_kernels.values())])
        offsets = dict(zip(unique_kernels, boundaries, strict=False))
        return cls(
            np.array(starts, dtype=np.int64),
            np.array([len(kernel) for kernel in kernels], dtype=np.int64),
            np.array([offsets[key] for key in keys], dtype=np.int64),
            np.concatenate(list(unique_kernels.values())),
        )

    def get_kernel(self, output: int) -> FloatArray:
        """Return the weights of the output column `output`."""
        return self.weights[self.offsets[output] :][: self.lengths[output]]

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        # As a pipeline step, all kernels have the same sum, so a constant row stays constant.
        return preserve_constant_rows(values, self.compute_weighted_sums(values))

    def compute_weighted_sums(self, values: FloatArray) -> FloatArray:
        """Apply the kernels to `values`, shape (rows, inputs); return shape (rows, outputs)."""
        return np.ascontiguousarray((self.build_matrix(values.shape[1]) @ values.T).T)

    def build_matrix(self, input_count: int) -> csr_array:
        """Return the transform as a sparse matrix of shape (outputs, `input_count`)."""
        return csr_array(
            (
                self.weights[_concatenate_ranges(self.offsets, self.lengths)],
                _concatenate_ranges(self.starts, self.lengths),
                np.append(0, np.cumsum(self.lengths)),
            ),
            shape=(len(self.starts), input_count),
        )

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        return np.unique(_concatenate_ranges(self.starts[outputs], self.lengths[outputs]))


def _concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Return the concatenation of `range(start, start + length)` for each start and length."""
    offsets = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(starts - offsets, lengths) + np.arange(lengths.sum()))
