"""Subtracting from each spectrum its least-squares polynomial in wavelength."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.preprocessing.axis_spacing import require_positions
from wavepick.engine.preprocessing.definition import StepDefinition, StepParameter, build_int_parser
from wavepick.engine.preprocessing.step import (
    FittedStep,
    Step,
    compute_row_dot_products,
    preserve_constant_rows,
    require_column_count,
)
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Detrend(Step):
    """Projects out the orthonormal polynomials in `basis`, shape (degree + 1, columns)."""

    basis: FloatArray

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        result = values.copy()
        for polynomial in self.basis:
            result -= compute_row_dot_products(values, polynomial)[:, None] * polynomial
        return preserve_constant_rows(values, result)

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        return np.arange(self.basis.shape[1])


def fit(axis: Axis, values: FloatArray, degree: int) -> FittedStep:
    """Return the step that removes a polynomial of `degree` in the positions of `axis`."""
    return FittedStep(Detrend(build_polynomial_basis(axis, degree)), axis)


def build_polynomial_basis(axis: Axis, degree: int) -> FloatArray:
    """Return orthonormal polynomials in the positions of `axis`, shape (degree + 1, columns)."""
    positions = require_positions(axis)
    require_column_count(axis, degree + 2)
    scaled_positions = 2 * (positions - positions[0]) / np.ptp(positions) - 1
    basis = np.linalg.qr(np.polynomial.legendre.legvander(scaled_positions, degree)).Q
    return np.ascontiguousarray(basis.T, dtype=np.float64)


DEFINITION = StepDefinition(
    "detrend",
    "Subtract each spectrum's least-squares polynomial in wavelength.",
    fit,
    (StepParameter("degree", build_int_parser(0, 10), "2"),),
)
