"""The spacing of an axis: its positions, and whether it is evenly spaced."""

import numpy as np

from wavepick.engine.errors import Parameter
from wavepick.engine.preprocessing.step import UnsuitableAxisError
from wavepick.engine.spectra.axis import STEP_TOLERANCE, Axis, find_segments
from wavepick.engine.utils.arrays import FloatArray


def require_positions(axis: Axis) -> FloatArray:
    """Return the positions of `axis`, or raise UnsuitableAxisError for named descriptors."""
    if axis.positions is None:
        raise UnsuitableAxisError(
            "it needs wavelengths, and these columns are named descriptors.",
            hint="Remove the step.",
        )
    return axis.positions


def require_segments(axis: Axis, min_length: int, reason: str, hint: str) -> list[slice]:
    """Return the segments of `axis`; raise UnsuitableAxisError for one under `min_length` columns.

    `reason` and `hint` are the first words of the error's two sentences.
    """
    segments = find_segments(require_positions(axis))
    for segment in segments:
        labels = axis.labels[segment]
        if len(labels) < min_length:
            raise UnsuitableAxisError(
                f"{reason} the {len(labels)} adjacent column(s) from {labels[0]} to {labels[-1]}.",
                hint=t"{hint}, or exclude that band with {Parameter('x_exclude')}.",
            )
    return segments


def find_uniform_step(positions: FloatArray) -> float | None:
    """Return the step if `positions` are evenly spaced up to rounding, or else None."""
    uniform_positions, step = np.linspace(positions[0], positions[-1], len(positions), retstep=True)
    if np.abs(np.diff(positions) - step).max() <= STEP_TOLERANCE * step:
        return float(step)
    for decimals in range(7):
        if np.array_equal(positions.round(decimals), positions):
            resolution = 10.0**-decimals
            is_rounded = np.abs(positions - uniform_positions).max() < resolution < step / 2
            return float(step) if is_rounded else None
    return None


def build_axis(positions: FloatArray, unit: str) -> Axis:
    """Return an axis at `positions`, rounded to 10 digits so that they equal their labels."""
    labels = tuple(
        np.format_float_positional(position, precision=10, fractional=False, trim="-")
        for position in positions
    )
    return Axis(labels, np.array(labels, dtype=np.float64), unit)
