"""Averaging adjacent columns in blocks. A block ends early at a gap or at the end of the axis."""

import numpy as np

from wavepick.engine.preprocessing.axis_spacing import build_axis, require_positions
from wavepick.engine.preprocessing.banded_transform import BandedLinearTransform
from wavepick.engine.preprocessing.definition import StepDefinition, StepParameter, build_int_parser
from wavepick.engine.preprocessing.step import FittedStep
from wavepick.engine.spectra.axis import Axis, find_segments
from wavepick.engine.utils.arrays import FloatArray


def fit(axis: Axis, values: FloatArray, size: int) -> FittedStep:
    """Return the step that averages each `size` columns, at their mean position."""
    positions = require_positions(axis)
    starts = [
        start
        for segment in find_segments(positions)
        for start in range(segment.start, segment.stop, size)
    ]
    lengths = np.diff([*starts, len(axis)])
    step = BandedLinearTransform.from_kernels(
        starts, [np.full(length, 1 / length) for length in lengths]
    )
    return FittedStep(step, build_axis(np.add.reduceat(positions, starts) / lengths, axis.unit))


DEFINITION = StepDefinition(
    "block",
    "Average adjacent columns in blocks.",
    fit,
    (StepParameter("size", build_int_parser(2, 10_000)),),
)
