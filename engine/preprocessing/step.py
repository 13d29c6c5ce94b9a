"""The interface of a fitted preprocessing step, and functions that the steps share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wavepick.engine.errors import WavepickError
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray

ROUNDING_TOLERANCE = 1e-12
"""A standard deviation below this fraction of the values' magnitude is rounding error."""
FLATNESS_TOLERANCE = 1e-10
"""A standard deviation below this fraction of the calibration spectra's marks a flat spectrum.

It applies where an earlier step, such as a derivative, has removed the spectrum's magnitude.
"""


class Step(ABC):
    """A fitted step: a frozen dataclass of plain data that transforms each row independently."""

    @abstractmethod
    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        """Map `values`, shape (rows, inputs), to shape (rows, outputs).

        Raise DataError for a row that cannot be transformed, naming it by its entry in `ids`.
        """

    @abstractmethod
    def get_required_columns(self, outputs: IntArray) -> IntArray:
        """Return the ascending input columns on which the ascending columns `outputs` depend."""


class FittedStep(NamedTuple):
    """The result of `StepDefinition.fit`: the step, and the axis of its output."""

    step: Step
    axis: Axis


class UnsuitableAxisError(WavepickError):
    """A step cannot be fitted to its input. `fit_pipeline` prefixes the step's name."""


def require_column_count(axis: Axis, min_count: int) -> None:
    """Raise UnsuitableAxisError if `axis` has fewer than `min_count` columns."""
    if len(axis) < min_count:
        raise UnsuitableAxisError(
            f"it needs {min_count} columns or more, and has {len(axis)}.", hint="Widen the band."
        )


def find_segment_limits(boundaries: IntArray) -> tuple[IntArray, IntArray]:
    """Return the first and the last column of each column's segment.

    boundaries: the first column of each segment, then the column count.
    """
    lengths = np.diff(boundaries)
    return np.repeat(boundaries[:-1], lengths), np.repeat(boundaries[1:] - 1, lengths)


def find_first_true(mask: BoolArray) -> int | None:
    """Return the flat index of the first true element of `mask`, or None."""
    return int(np.argmax(mask)) if mask.any() else None


def preserve_constant_rows(values: FloatArray, results: FloatArray) -> FloatArray:
    """Make `results` exactly constant, in place, in each row where `values` is constant.

    A later step would otherwise scale the rounding errors of a flat spectrum up to a signal.
    """
    rows = np.flatnonzero(values[:, 0] == values[:, -1])
    rows = rows[(values[rows] == values[rows, :1]).all(axis=1)]
    results[rows] = results[rows, :1]
    return results


def compute_row_dot_products(values: FloatArray, vector: FloatArray) -> FloatArray:
    """Return `values @ vector`."""
    # Unlike that of BLAS, the rounding of einsum does not depend on the other rows in the batch.
    return np.asarray(np.einsum("ij,j->i", values, vector))
