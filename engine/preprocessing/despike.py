"""Removing cosmic-ray spikes from single spectra.

A run of adjacent columns is compared with its chord, the line between the columns on either side.
Its height is its least excess over the chord. It is a spike, and is replaced by the chord, if the
height exceeds that of any real band with such shoulders, by a multiple of the local noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wavepick.engine.preprocessing.axis_spacing import require_positions
from wavepick.engine.preprocessing.definition import (
    StepDefinition,
    StepParameter,
    build_float_parser,
    build_int_parser,
)
from wavepick.engine.preprocessing.step import FittedStep, Step, find_segment_limits
from wavepick.engine.spectra.axis import Axis, find_segments
from wavepick.engine.utils.arrays import FloatArray, IntArray

NOISE_RADIUS = 16
"""The noise is estimated from the columns within this distance of a run's first column."""
MEDIAN_CURVATURE_PER_STD = 1.6521557
"""The median absolute second difference of white Gaussian noise of unit standard deviation."""
MAX_HEIGHT_PER_SHOULDER = 2.0
"""Bounds the height of a real band over the sum of its shoulders: 1.6 if two columns wide."""
_MAX_BATCH_VALUE_COUNT = 100_000


@dataclass(frozen=True, eq=False)
class Despike(Step):
    """Replaces runs of up to `max_width` columns whose margin is `threshold` times the noise.

    Segment j, the columns from `boundaries[j]` up to `boundaries[j + 1]`, is corrected alone.
    """

    boundaries: IntArray
    max_width: int
    threshold: float

    def transform(self, values: FloatArray, ids: Sequence[str]) -> FloatArray:
        result = values.copy()
        batch_size = max(_MAX_BATCH_VALUE_COUNT // values.shape[1], 1)
        for first_row in range(0, len(values), batch_size):
            for start, stop in pairwise(self.boundaries.tolist()):
                batch = np.s_[first_row : first_row + batch_size, start:stop]
                # A wider run overwrites a narrower one, whose chord ends on the same spike.
                for width in range(1, min(self.max_width, stop - start - 2) + 1):
                    self._replace_spikes(values[batch], width, result[batch])
        return result

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        first_columns, last_columns = find_segment_limits(self.boundaries)
        offsets = np.arange(1 - self.max_width - NOISE_RADIUS, NOISE_RADIUS + 1)
        columns = outputs[:, None] + offsets
        return np.unique(columns.clip(first_columns[outputs, None], last_columns[outputs, None]))

    def _replace_spikes(self, values: FloatArray, width: int, result: FloatArray) -> None:
        """Write to `result` the chord of each spike of `width` columns in the segment `values`."""
        # Index j of these arrays is the run that starts at column j + 1.
        run_count = values.shape[1] - width - 1
        left = values[:, :run_count]
        slopes = (values[:, width + 1 :] - left) / (width + 1)
        chords = [left + slopes * (offset + 1) for offset in range(width)]
        heights = np.minimum.reduce(
            [values[:, offset + 1 :][:, :run_count] - chords[offset] for offset in range(width)]
        )
        rises = np.diff(values, prepend=values[:, :1], append=values[:, -1:])
        shoulders = np.abs(rises[:, :run_count] - slopes) + np.abs(rises[:, width + 2 :] - slopes)
        margins = heights - shoulders * MAX_HEIGHT_PER_SHOULDER
        rows, runs = np.nonzero(margins > 0)

        # A limit exceeds the median of the curvatures if it exceeds over half of them.
        centres = runs[:, None] + np.arange(2 - NOISE_RADIUS, NOISE_RADIUS + 1)
        is_interior = (centres > 0) & (centres < values.shape[1] - 1)
        curvatures = np.abs(np.diff(rises))[rows[:, None], np.where(is_interior, centres, 0)]
        limits = margins[rows, runs] * (MEDIAN_CURVATURE_PER_STD / self.threshold)
        lower_counts = (is_interior & (curvatures < limits[:, None])).sum(axis=1)
        is_spike = 2 * lower_counts > is_interior.sum(axis=1)
        rows = rows[is_spike]
        runs = runs[is_spike]
        for offset, chord in enumerate(chords):
            result[rows, runs + offset + 1] = chord[rows, runs]


def fit(axis: Axis, values: FloatArray, max_width: int, threshold: float) -> FittedStep:
    """Return the step for the segments of `axis`. It does not depend on `values`."""
    stops = [segment.stop for segment in find_segments(require_positions(axis))]
    return FittedStep(Despike(np.array([0, *stops], dtype=np.int64), max_width, threshold), axis)


DEFINITION = StepDefinition(
    "despike",
    "Replace cosmic-ray spikes by the line between their neighbours.",
    fit,
    (
        StepParameter("width", build_int_parser(1, 8), "2"),
        StepParameter("threshold", build_float_parser("1", "1000"), "6"),
    ),
)
