"""Extended multiplicative signal correction: fit x = p + b * reference, and return (x - p) / b.

p is a polynomial in wavelength.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.preprocessing.definition import StepDefinition, StepParameter, build_int_parser
from wavepick.engine.preprocessing.detrend import Detrend, build_polynomial_basis
from wavepick.engine.preprocessing.msc import compute_reference_slopes
from wavepick.engine.preprocessing.step import (
    ROUNDING_TOLERANCE,
    FittedStep,
    Step,
    UnsuitableAxisError,
    require_column_count,
)
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Emsc(Step):
    """The reference, the mean calibration spectrum, is `reference_trend + detrended_reference`.

    basis: orthonormal polynomials, shape (degree + 1, columns). They span `reference_trend`, and
        are orthogonal to `detrended_reference`.
    """

    basis: FloatArray
    reference_trend: FloatArray
    detrended_reference: FloatArray

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        detrended = Detrend(self.basis).transform(values, ids)
        slopes = compute_reference_slopes(values, detrended, self.detrended_reference, ids, "emsc")
        return np.asarray(detrended / slopes[:, None] + self.reference_trend)

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        return np.arange(self.basis.shape[1])


def fit(axis: Axis, values: FloatArray, degree: int) -> FittedStep:
    """Return the step with a polynomial of `degree`, whose reference is the mean of `values`."""
    basis = build_polynomial_basis(axis, degree)
    require_column_count(axis, degree + 3)
    reference = values.mean(axis=0)
    trend = basis @ reference @ basis
    if (reference - trend).std() <= ROUNDING_TOLERANCE * np.abs(values).max():
        raise UnsuitableAxisError(
            f"the mean spectrum is flat or a polynomial of degree {degree}, as it is after "
            "centring or autoscale.",
            hint="Use snv+detrend instead.",
        )
    return FittedStep(Emsc(basis, trend, reference - trend), axis)


DEFINITION = StepDefinition(
    "emsc",
    "Match each spectrum's polynomial baseline and scale to the mean calibration spectrum.",
    fit,
    (StepParameter("degree", build_int_parser(0, 10), "2"),),
)
