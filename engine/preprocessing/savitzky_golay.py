"""Savitzky-Golay smoothing and derivatives: a least-squares polynomial in a moving window."""

import numpy as np
from numpy.polynomial import legendre

from wavepick.engine.preprocessing.axis_spacing import (
    find_uniform_step,
    require_positions,
    require_segments,
)
from wavepick.engine.preprocessing.banded_transform import BandedLinearTransform
from wavepick.engine.preprocessing.definition import StepDefinition, StepParameter, build_int_parser
from wavepick.engine.preprocessing.step import FittedStep
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray

_BATCH_SIZE = 512


def _validate_arguments(window: int, order: int, derivative: int) -> None:
    if window % 2 == 0:
        raise ValueError(f"the window must be odd, such as {window + 1}")
    if not window > order >= derivative:
        raise ValueError(
            "the window must be above the order, and the order at least the derivative, "
            "as in sg:11:2:1"
        )


def fit(axis: Axis, values: FloatArray, window: int, order: int, derivative: int) -> FittedStep:
    """Return the filter of `window` columns and polynomial `order`, applied to each segment."""
    positions = require_positions(axis)
    starts: list[int] = []
    kernels: list[FloatArray] = []
    segments = require_segments(axis, window, "the window is wider than", "Use a narrower window")
    for segment in segments:
        segment_positions = positions[segment]
        columns = np.arange(len(segment_positions))
        window_starts = np.clip(columns - window // 2, 0, len(segment_positions) - window)
        starts += (segment.start + window_starts).tolist()
        step = find_uniform_step(segment_positions)
        if step is None:
            for batch in np.array_split(columns, len(segment_positions) // _BATCH_SIZE + 1):
                points = segment_positions[window_starts[batch, None] + np.arange(window)]
                kernels += list(
                    _compute_kernels(points, segment_positions[batch], order, derivative)
                )
        else:
            uniform_points = step * np.arange(window, dtype=np.float64)
            uniform_kernels = _compute_kernels(
                uniform_points[None], uniform_points, order, derivative
            )
            kernels += [uniform_kernels[offset] for offset in columns - window_starts]
    return FittedStep(BandedLinearTransform.from_kernels(starts, kernels), axis)


def _compute_kernels(
    points: FloatArray, targets: FloatArray, order: int, derivative: int
) -> FloatArray:
    """Return the weights, shape (n, window), that give the polynomial's derivative at `targets`.

    points: the positions in each window, shape (n or 1, window). targets: shape (n,).
    """
    # Legendre polynomials on [-1, 1] are well conditioned, unlike powers of the position.
    half_width = (points[:, -1:] - points[:, :1]) / 2
    centre = points[:, :1] + half_width
    pseudo_inverse = np.linalg.pinv(legendre.legvander((points - centre) / half_width, order))
    basis_derivatives = legendre.legval(
        (targets - centre[:, 0]) / half_width[:, 0], legendre.legder(np.eye(order + 1), derivative)
    )
    return np.asarray(
        (basis_derivatives.T[:, None, :] @ pseudo_inverse)[:, 0] / half_width**derivative
    )


DEFINITION = StepDefinition(
    "sg",
    "Savitzky-Golay smoothing, or a derivative by wavelength.",
    fit,
    (
        StepParameter("window", build_int_parser(3, 501), "11"),
        StepParameter("order", build_int_parser(0, 12), "2"),
        StepParameter("derivative", build_int_parser(0, 12), "0"),
    ),
    validate=_validate_arguments,
)
