"""The compact form in which a Gaussian process is exported."""

from typing import NamedTuple

import numpy as np

from wavepick.engine.models.predictors import GaussianProcessPredictor
from wavepick.engine.utils.arrays import FloatArray, IntArray


class BinnedProcess(NamedTuple):
    """A GaussianProcessPredictor whose inputs are the sums of runs of adjacent columns.

    The field names are keys of the JSON export.

    Attributes:
        bin_starts, bin_lengths, coefficients, centre: Shape (bins,).
        projection: Shape (bins, scores). It includes the predictor's `score_scales`.
    """

    bin_starts: IntArray
    bin_lengths: IntArray
    intercept: float
    coefficients: FloatArray
    centre: FloatArray
    projection: FloatArray
    support: FloatArray
    support_weights: FloatArray
    is_square_root: bool
    output_offset: float
    output_scale: float


def bin_process(predictor: GaussianProcessPredictor) -> BinnedProcess:
    """Merge the adjacent inputs whose coefficients and projection rows are exactly equal."""
    rows = np.column_stack([predictor.coefficients, predictor.projection])
    starts = np.flatnonzero(np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)])
    return BinnedProcess(
        bin_starts=starts,
        bin_lengths=np.diff(starts, append=len(rows)),
        intercept=predictor.intercept,
        coefficients=predictor.coefficients[starts],
        centre=np.add.reduceat(predictor.centre, starts),
        projection=predictor.projection[starts] * predictor.score_scales,
        support=predictor.support,
        support_weights=predictor.support_weights,
        is_square_root=predictor.is_square_root,
        output_offset=predictor.output_offset,
        output_scale=predictor.output_scale,
    )
