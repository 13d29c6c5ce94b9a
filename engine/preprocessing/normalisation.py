"""Dividing each spectrum by its area, over all columns or in one band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.preprocessing.axis_spacing import require_positions
from wavepick.engine.preprocessing.definition import StepDefinition, StepParameter, parse_float
from wavepick.engine.preprocessing.step import (
    FLATNESS_TOLERANCE,
    ROUNDING_TOLERANCE,
    FittedStep,
    Step,
    UnsuitableAxisError,
    compute_row_dot_products,
    find_first_true,
    require_column_count,
)
from wavepick.engine.spectra.axis import Axis, find_segments
from wavepick.engine.utils.arrays import FloatArray, IntArray

MIN_FLAT_COLUMN_COUNT = 8
"""This many equal values indicate a dead or saturated detector. Fewer may be equal by chance."""


@dataclass(frozen=True, eq=False)
class AreaNormalisation(Step):
    """Divides by the sum over k of weights[k] * |x[start + k]|, which must exceed `min_area`."""

    start: int
    weights: FloatArray
    min_area: float

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        band = values[:, self.start : self.start + len(self.weights)]
        areas = compute_row_dot_products(np.abs(band), self.weights)
        is_invalid = areas <= self.min_area
        if len(self.weights) >= MIN_FLAT_COLUMN_COUNT:
            variations = compute_row_dot_products(np.abs(band - band[:, :1]), self.weights)
            is_invalid |= variations <= ROUNDING_TOLERANCE * areas + self.min_area
        invalid_row = find_first_true(is_invalid)
        if invalid_row is not None:
            location = "" if band.shape == values.shape else " in the normalisation band"
            raise DataError(
                f"Sample {ids[invalid_row]!r} is zero or flat{location}, so it cannot be "
                "normalised to its area.",
                hint="Exclude it, or measure it again.",
            )
        return np.asarray(values / areas[:, None])

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        return np.union1d(outputs, self.start + np.arange(len(self.weights)))


def fit_area(axis: Axis, values: FloatArray) -> FittedStep:
    """Return the step that divides by the area over all columns of `axis`."""
    positions = require_positions(axis)
    require_column_count(axis, 2)
    return fit_band(axis, values, positions[0], positions[-1])


def fit_band(axis: Axis, values: FloatArray, first: float, last: float) -> FittedStep:
    """Return the step that divides by the area from `first` to `last`, given in either order."""
    positions = require_positions(axis)
    low, high = sorted((first, last))
    columns = np.flatnonzero((low <= positions) & (positions <= high))
    if not len(columns):
        nearest_label = axis.labels[np.abs(positions - (low + high) / 2).argmin()]
        raise UnsuitableAxisError(
            f"no fitted wavelength lies from {low:g} to {high:g}; the nearest is {nearest_label}.",
            hint="Give a band that is inside the fitted range and is not excluded.",
        )
    half_steps = np.diff(positions) / 2
    half_steps[[segment.stop - 1 for segment in find_segments(positions)[:-1]]] = 0
    half_steps = half_steps[columns[:-1]]
    weights = np.append(half_steps, 0.0) + np.append(0.0, half_steps)
    if not weights.any():  # isolated columns have heights, but no area
        weights = np.ones(len(columns))
    min_area = FLATNESS_TOLERANCE * float(weights.sum() * values.std(axis=1).max())
    return FittedStep(AreaNormalisation(int(columns[0]), weights, min_area), axis)


AREA_DEFINITION = StepDefinition("area", "Divide each spectrum by its area.", fit_area)
BAND_DEFINITION = StepDefinition(
    "band",
    "Divide each spectrum by its area in one band, such as that of an internal standard.",
    fit_band,
    (StepParameter("start", parse_float), StepParameter("end", parse_float)),
)
