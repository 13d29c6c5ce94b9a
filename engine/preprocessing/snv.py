"""Standard normal variate: centring each spectrum and scaling it to unit standard deviation."""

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
    find_first_true,
    require_column_count,
)
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Snv(Step):
    """A spectrum whose standard deviation is at most `min_std` is rejected as flat."""

    column_count: int
    min_std: float = 0.0

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        mean = values.mean(axis=1)
        centred = values - mean[:, None]
        std = np.sqrt(np.einsum("ij,ij->i", centred, centred) / (self.column_count - 1))
        flat_row = find_first_true(std <= ROUNDING_TOLERANCE * np.abs(mean) + self.min_std)
        if flat_row is not None:
            raise DataError(
                f"Sample {ids[flat_row]!r} has a flat spectrum, which snv cannot scale.",
                hint="Exclude it, or measure it again.",
            )
        return np.asarray(centred / std[:, None])

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        return np.arange(self.column_count)


def fit(axis: Axis, values: FloatArray) -> FittedStep:
    """Return the step, with a flatness threshold relative to the variation in `values`."""
    require_column_count(axis, 3)
    return FittedStep(Snv(len(axis), FLATNESS_TOLERANCE * float(values.std(axis=1).max())), axis)


DEFINITION = StepDefinition(
    "snv", "Subtract each spectrum's mean, and divide by its standard deviation.", fit
)
