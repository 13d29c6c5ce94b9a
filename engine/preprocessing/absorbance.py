"""Absorbance, log10(1/T) or log10(1/R), from transmittance or reflectance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.preprocessing.definition import StepDefinition, StepParameter
from wavepick.engine.preprocessing.step import FittedStep, Step, find_first_true
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray

MAX_FULL_SCALE_RATIO = 2.0
"""A value may exceed full scale, but one of this multiple indicates a wrong unit."""


@dataclass(frozen=True, eq=False)
class Absorbance(Step):
    """Computes log10(full_scale / x). `full_scale` is 1 for fractions and 100 for percentages."""

    axis: Axis
    full_scale: float

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        max_value = MAX_FULL_SCALE_RATIO * self.full_scale
        invalid_index = find_first_true((values <= 0) | (values >= max_value))
        if invalid_index is not None:
            row, column = divmod(invalid_index, values.shape[1])
            raise self._build_range_error(ids[row], column, values[row, column])
        return np.log10(self.full_scale / values)

    def _build_range_error(self, sample_id: str, column: int, value: float) -> DataError:
        location = f"Sample {sample_id!r}, wavelength {self.axis.labels[column]}"
        if value <= 0:
            return DataError(
                f"{location}: {value:g} has no absorbance, as only a value above 0 has a "
                "logarithm.",
                hint="Exclude the sample or the band, or remove the absorbance step if the values "
                "are absorbances already.",
            )
        if self.full_scale == 1:
            return DataError(
                f"{location}: {value:g} is too large for a transmittance or reflectance fraction.",
                hint="Fit with absorbance:percent if the values are in percent, or without the "
                "step if they are absorbances already.",
            )
        return DataError(
            f"{location}: {value:g} is too large for a transmittance or reflectance in percent.",
            hint="Check the unit, or exclude the band.",
        )

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        return outputs


def fit(axis: Axis, values: FloatArray, unit: str) -> FittedStep:
    """Return the step for values in `unit`, "fraction" or "percent"."""
    return FittedStep(Absorbance(axis, 100.0 if unit == "percent" else 1.0), axis)


def _parse_unit(text: str) -> str:
    if text not in ("fraction", "percent", "%"):
        raise ValueError("fraction or percent")
    return text.replace("%", "percent")


DEFINITION = StepDefinition(
    "absorbance",
    "log10(1/x) of transmittance or reflectance, given as a fraction or in percent.",
    fit,
    (StepParameter("unit", _parse_unit, "fraction"),),
)
