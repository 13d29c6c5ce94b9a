"""Piecewise direct standardisation: mapping a secondary instrument's spectra to the primary's."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.preprocessing.banded_transform import BandedLinearTransform
from wavepick.engine.preprocessing.step import Step
from wavepick.engine.spectra.axis import Axis, find_segments
from wavepick.engine.utils.arrays import FloatArray, IntArray

_RANK_TOLERANCE = 1e-14  # relative to a window's sum of squares
_MAX_BATCH_ELEMENTS = 2_000_000


@dataclass(frozen=True, eq=False)
class Pds(Step):
    """Applies `banded_transform`, then adds `offsets`, shape (columns,)."""

    banded_transform: BandedLinearTransform
    offsets: FloatArray

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        return self.banded_transform.compute_weighted_sums(values) + self.offsets

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        return self.banded_transform.get_required_columns(outputs)

    @property
    def name(self) -> str:
        """The step's text in a pipeline name. It makes the model hash specific to an instrument."""
        numbers = np.append(self.banded_transform.weights, self.offsets).astype("<f8")
        return f"pds:{hashlib.sha256(numbers.data).hexdigest()[:6]}"


def fit_pds(
    axis: Axis, primary: FloatArray, secondary: FloatArray, half_width: int, factor_count: int
) -> Pds:
    """Regress each column of `primary` on a window of `secondary` by PLS.

    Args:
        axis: The axis of both sets of spectra. No window crosses one of its gaps.
        primary: The standards on the primary instrument, shape (standards, columns).
        secondary: The same standards on the secondary instrument, with the same shape.
        half_width: The number of columns in a window on each side of its centre.
        factor_count: The maximum number of PLS factors in each regression.
    """
    columns = np.arange(len(axis))
    starts = columns.copy()
    stops = columns + 1
    if axis.positions is not None:
        for segment in find_segments(axis.positions):
            starts[segment] = np.maximum(columns[segment] - half_width, segment.start)
            stops[segment] = np.minimum(columns[segment] + half_width + 1, segment.stop)
    x = (secondary - secondary.mean(axis=0)).T
    y = (primary - primary.mean(axis=0)).T
    width = int((stops - starts).max())
    factor_count = min(factor_count, len(primary) - 1, width)
    kernels: list[FloatArray] = []
    for batch in np.array_split(columns, 1 + x.size * width // _MAX_BATCH_ELEMENTS):
        indices = starts[batch, None] + np.arange(width)
        in_window = indices < stops[batch, None]
        windows = np.where(in_window[:, :, None], x[np.where(in_window, indices, 0)], 0.0)
        coefficients = _fit_batched_pls1(windows, y[batch], factor_count)
        kernels += [row[mask] for row, mask in zip(coefficients, in_window, strict=True)]
    transform = BandedLinearTransform.from_kernels(starts.tolist(), kernels)
    transformed_mean = transform.compute_weighted_sums(secondary.mean(axis=0)[None])[0]
    return Pds(transform, primary.mean(axis=0) - transformed_mean)


def _fit_batched_pls1(x: FloatArray, y: FloatArray, factor_count: int) -> FloatArray:
    """Return the coefficients, shape (fits, inputs), of many PLS1 fits to centred data.

    x: shape (fits, inputs, rows). y: shape (fits, rows).
    """
    min_sum_of_squares = _RANK_TOLERANCE * np.einsum("fin,fin->f", x, x)
    coefficients = np.zeros(x.shape[:2])
    previous_factors: list[tuple[FloatArray, FloatArray]] = []
    for _ in range(factor_count):
        direction = np.einsum("fin,fn->fi", x, y)
        norm = np.linalg.norm(direction, axis=1, keepdims=True)
        direction /= np.where(norm > 0, norm, 1)
        for rotation, loading in previous_factors:
            direction -= rotation * np.einsum("fi,fi->f", loading, direction)[:, None]
        scores = np.einsum("fin,fi->fn", x, direction)
        sum_of_squares = np.einsum("fn,fn->f", scores, scores)
        divisor = np.where(sum_of_squares > min_sum_of_squares, sum_of_squares, np.inf)
        scaled_scores = scores / divisor[:, None]
        y_loading = np.einsum("fn,fn->f", scaled_scores, y)[:, None]
        coefficients += direction * y_loading
        y = y - scores * y_loading
        previous_factors.append((direction, np.einsum("fin,fn->fi", x, scaled_scores)))
    return coefficients
