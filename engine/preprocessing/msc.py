"""Multiplicative scatter correction: fit x = a + b * reference, and return (x - a) / b."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.preprocessing.definition import StepDefinition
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
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Msc(Step):
    """The reference, the mean calibration spectrum, is `reference_mean + centred_reference`."""

    reference_mean: float
    centred_reference: FloatArray

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        centred = values - values.mean(axis=1, keepdims=True)
        slopes = compute_reference_slopes(values, centred, self.centred_reference, ids, "msc")
        return np.asarray(centred / slopes[:, None] + self.reference_mean)

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        return np.arange(len(self.centred_reference))


def compute_reference_slopes(
    values: FloatArray,
    residuals: FloatArray,
    reference: FloatArray,
    ids: Sequence[str],
    step_name: str,
) -> FloatArray:
    """Return the slope on `reference` of each row of `residuals`: `values` minus their baselines.

    Raise DataError for a row whose slope is rounding error.
    """
    sum_of_squares = float(reference @ reference)
    slopes = compute_row_dot_products(residuals, reference) / sum_of_squares
    relative_norms = np.sqrt(np.einsum("ij,ij->i", values, values) / sum_of_squares)
    invalid_row = find_first_true(
        np.abs(slopes) <= ROUNDING_TOLERANCE * relative_norms + FLATNESS_TOLERANCE
    )
    if invalid_row is not None:
        raise DataError(
            f"Sample {ids[invalid_row]!r} is flat or uncorrelated with the mean spectrum, so "
            f"{step_name} cannot scale it.",
            hint="Exclude it, or measure it again.",
        )
    return slopes


def fit(axis: Axis, values: FloatArray) -> FittedStep:
    """Return the step whose reference is the mean row of `values`."""
    require_column_count(axis, 3)
    reference = values.mean(axis=0)
    if reference.std() <= ROUNDING_TOLERANCE * np.abs(values).max():
        raise UnsuitableAxisError(
            "the mean spectrum is flat, as it is after centring or autoscale.",
            hint="Use snv instead.",
        )
    reference_mean = float(reference.mean())
    return FittedStep(Msc(reference_mean, reference - reference_mean), axis)


DEFINITION = StepDefinition(
    "msc", "Match each spectrum's offset and scale to the mean calibration spectrum.", fit
)
