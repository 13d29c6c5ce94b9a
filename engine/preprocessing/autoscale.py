"""Autoscaling: centring each column and scaling it to unit standard deviation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.preprocessing.definition import StepDefinition
from wavepick.engine.preprocessing.step import ROUNDING_TOLERANCE, FittedStep, Step
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Autoscale(Step):
    """Computes (x - centre) / scale. Both have shape (columns,)."""

    centre: FloatArray
    scale: FloatArray

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        return (values - self.centre) / self.scale

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        return outputs


def fit(axis: Axis, values: FloatArray) -> FittedStep:
    """Return the step for the column means and standard deviations of `values`."""
    centre = values.mean(axis=0)
    std = np.sqrt(((values - centre) ** 2).sum(axis=0) / max(len(values) - 1, 1))
    # A constant column stays constant: scaling would turn its rounding errors into a signal.
    is_varying = std > ROUNDING_TOLERANCE * np.abs(centre)
    return FittedStep(Autoscale(centre, np.where(is_varying, std, 1.0)), axis)


DEFINITION = StepDefinition(
    "autoscale",
    "Subtract each column's calibration mean, and divide by its standard deviation.",
    fit,
)
