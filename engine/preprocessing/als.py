"""Subtracting an asymmetric least-squares baseline, by the method of Eilers and Boelens.

The baseline z minimises sum(w * (x - z)**2) + smoothness * sum(diff(z, 2)**2). The weights w start
at 1, and then are `asymmetry` where x is above the last baseline and 1 - `asymmetry` elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from wavepick.engine.preprocessing.axis_spacing import require_segments
from wavepick.engine.preprocessing.definition import (
    StepDefinition,
    StepParameter,
    build_float_parser,
    build_int_parser,
)
from wavepick.engine.preprocessing.row_cache import RowCache
from wavepick.engine.preprocessing.step import FittedStep, Step, find_segment_limits
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray

_MAX_BATCH_VALUE_COUNT = 2_000_000
# For fewer rows, the overhead of NumPy's calls exceeds the cost of arithmetic on Python floats.
_MIN_VECTORISED_ROW_COUNT = 16
_CACHE = RowCache(max_bytes=200_000_000)


@dataclass(frozen=True, eq=False)
class AlsBaseline(Step):
    """Segment j, the columns from `boundaries[j]` up to `boundaries[j + 1]`, is corrected alone."""

    boundaries: IntArray
    smoothness: float
    asymmetry: float
    iteration_count: int

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        boundaries = self.boundaries.tobytes()
        parameters = (boundaries, self.smoothness, self.asymmetry, self.iteration_count)
        return _CACHE.transform_rows(self._correct_segments, parameters, values)

    def _correct_segments(self, values: FloatArray) -> FloatArray:
        result = np.empty(values.shape)
        for start, stop in pairwise(self.boundaries.tolist()):
            batch_size = max(_MAX_BATCH_VALUE_COUNT // (stop - start), 1)
            for first_row in range(0, len(values), batch_size):
                batch = np.s_[first_row : first_row + batch_size, start:stop]
                result[batch] = self._subtract_baselines(values[batch].T).T
        return result

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        first_columns, _ = find_segment_limits(self.boundaries)
        return np.flatnonzero(np.isin(first_columns, first_columns[outputs]))

    def build_penalty_bands(self, length: int) -> FloatArray:
        """Return the penalty matrix P of a segment of `length` columns, shape (3, length).

        Item [k, i] is P[i, i - k], or 0 if i < k.
        """
        is_difference_start = np.ones(length - 2)
        stencils = ([1, 4, 1], [0, -2, -2], [0, 0, 1])
        bands = np.array([np.convolve(is_difference_start, stencil) for stencil in stencils])
        return np.asarray(self.smoothness * bands)

    def _subtract_baselines(self, spectra: FloatArray) -> FloatArray:
        """Correct one segment of `spectra`, shape (columns, rows)."""
        bands = self.build_penalty_bands(len(spectra)).tolist()
        # An offset only adds rounding error. Without it, a flat spectrum gives exactly 0.
        spectra = np.ascontiguousarray(spectra - spectra[0])
        baselines, weights = self._fit_baselines(bands, spectra)
        # The solve loses about log10(smoothness / asymmetry) digits. One step of iterative
        # refinement, with the penalty evaluated by differences, restores them.
        residuals = spectra - baselines
        curvatures = np.pad(self.smoothness * np.diff(baselines, 2, axis=0), ((2, 2), (0, 0)))
        defects = weights * residuals - np.diff(curvatures, 2, axis=0)
        return np.asarray(residuals - _solve_systems(bands, weights, defects))

    def _fit_baselines(
        self, bands: list[list[float]], spectra: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the last iteration's baselines and their weights, shaped like `spectra`."""
        final_baselines = np.empty(spectra.shape)
        final_weights = np.empty(spectra.shape)
        active_rows = np.arange(spectra.shape[1])
        weights = np.ones(spectra.shape)
        for iteration in range(1, self.iteration_count + 1):
            baselines = _solve_systems(bands, weights, weights * spectra)
            next_weights = np.where(spectra > baselines, self.asymmetry, 1 - self.asymmetry)
            # Once a row's weights repeat, each further iteration gives the same baseline.
            is_active = (next_weights != weights).any(axis=0) & (iteration < self.iteration_count)
            if not is_active.all():
                final_baselines[:, active_rows[~is_active]] = baselines[:, ~is_active]
                final_weights[:, active_rows[~is_active]] = weights[:, ~is_active]
                active_rows = active_rows[is_active]
                spectra = spectra.compress(is_active, axis=1)
                next_weights = next_weights.compress(is_active, axis=1)
            if not len(active_rows):
                break
            weights = next_weights
        return final_baselines, final_weights


def _solve_systems(bands: list[list[float]], weights: FloatArray, values: FloatArray) -> FloatArray:
    """Solve the system of each spectrum. The arrays and the result have shape (columns, rows)."""
    if values.shape[1] >= _MIN_VECTORISED_ROW_COUNT:
        return np.array(_solve_pentadiagonal(bands, list(weights), list(values)))
    rows = zip(weights.T.tolist(), values.T.tolist(), strict=True)
    return np.array([_solve_pentadiagonal(bands, *row) for row in rows]).T


def _solve_pentadiagonal(
    bands: list[list[float]], weights: list[Any], values: list[Any]
) -> list[Any]:
    """Solve (diag(weights) + P) z = values by an LDL' factorisation; `bands` gives P.

    The items of `weights`, `values` and z are floats, or arrays with an item for each spectrum.
    Exported code repeats these operations in the same order, and so gets the same weights.
    """
    # `near` and `far` are the first and second subdiagonals of L. The suffix _1 or _2 marks the
    # value from one or two columns earlier in the sweep.
    pivot_1 = pivot_2 = 1.0
    near_1 = forward_1 = forward_2 = 0.0
    factors = []
    for diagonal, first_band, second_band, weight, value in zip(
        *bands, weights, values, strict=True
    ):
        coupling = first_band - second_band * near_1
        near = coupling / pivot_1
        far = second_band / pivot_2
        pivot = weight + diagonal - near * coupling - far * second_band
        forward = value - near * forward_1 - far * forward_2
        factors.append((forward / pivot, near, far))
        near_1 = near
        pivot_1, pivot_2 = pivot, pivot_1
        forward_1, forward_2 = forward, forward_1

    solution = [0.0, 0.0]
    near_1 = far_1 = far_2 = 0.0
    for scaled_forward, near, far in reversed(factors):
        solution.append(scaled_forward - near_1 * solution[-1] - far_2 * solution[-2])
        near_1 = near
        far_1, far_2 = far, far_1
    return solution[:1:-1]


def fit(
    axis: Axis, values: FloatArray, smoothness: float, asymmetry: float, iteration_count: int
) -> FittedStep:
    """Return the step for the segments of `axis`. It does not depend on `values`."""
    segments = require_segments(axis, 3, "a baseline needs more than", "Widen the band")
    boundaries = np.array([0, *(segment.stop for segment in segments)], dtype=np.int64)
    return FittedStep(AlsBaseline(boundaries, smoothness, asymmetry, iteration_count), axis)


DEFINITION = StepDefinition(
    "als",
    "Subtract each spectrum's asymmetric least-squares baseline, such as fluorescence.",
    fit,
    (
        # Beyond these limits, the weights are lost in the rounding error of the penalty.
        StepParameter("smoothness", build_float_parser("1", "1e10"), "1e6"),
        StepParameter("asymmetry", build_float_parser("0.0001", "0.9999"), "0.01"),
        StepParameter("iterations", build_int_parser(1, 100), "10"),
    ),
)
