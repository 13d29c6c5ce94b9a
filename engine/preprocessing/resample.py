"""Resampling by a not-a-knot cubic spline, which never extrapolates."""

import math
from dataclasses import replace

import numpy as np
lazy from scipy.interpolate import CubicSpline

from wavepick.engine.errors import DataError
from wavepick.engine.preprocessing.axis_spacing import build_axis, require_positions
from wavepick.engine.preprocessing.banded_transform import BandedLinearTransform
from wavepick.engine.preprocessing.definition import (
    StepDefinition,
    StepParameter,
    parse_positive_float,
)
from wavepick.engine.preprocessing.step import FittedStep, UnsuitableAxisError, find_first_true
from wavepick.engine.spectra.axis import Axis, find_segments
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.interpolation import find_covering_segments
from wavepick.engine.utils.arrays import FloatArray

MAX_OUTPUT_COLUMNS = 100_000
# A point's weight in a spline decays almost fourfold per knot: 32 knots away it is 1e-18.
_MAX_KERNEL_WIDTH = 64


def fit(axis: Axis, values: FloatArray, step: float) -> FittedStep:
    """Return the transform to every multiple of `step` within a segment of `axis`."""
    positions = require_positions(axis)
    segments = find_segments(positions)
    if sum(np.ptp(positions[segment]) for segment in segments) > step * MAX_OUTPUT_COLUMNS:
        raise UnsuitableAxisError(
            f"it would give over {MAX_OUTPUT_COLUMNS:,} columns.", hint="Use a larger step."
        )
    multiples = [
        np.arange(
            math.ceil(positions[segment][0] / step - 1e-9),
            math.floor(positions[segment][-1] / step + 1e-9) + 1,
        )
        for segment in segments
    ]
    output_axis = build_axis(np.concatenate(multiples) * step, axis.unit)
    if not len(output_axis):
        raise UnsuitableAxisError(
            f"no multiple of the step lies from {axis.labels[0]} to {axis.labels[-1]}.",
            hint="Use a smaller step.",
        )
    boundaries = np.cumsum(list(map(len, multiples)))[:-1]
    targets = np.split(require_positions(output_axis), boundaries)
    return FittedStep(_build_spline_transform(positions, segments, targets), output_axis)


def resample_spectra(spectra: Spectra, axis: Axis) -> Spectra:
    """Return `spectra` interpolated to `axis`, across at most two adjacent missing columns."""
    positions = spectra.axis.positions
    target_positions = axis.positions
    if positions is None or target_positions is None:
        raise DataError(
            f"{spectra.name} cannot be resampled, as named descriptors have no wavelengths.",
            hint="Give the same columns as in the calibration.",
        )
    segments, segment_masks = find_covering_segments(positions, target_positions)
    uncovered_column = find_first_true(~np.logical_or.reduce(segment_masks))
    if uncovered_column is not None:
        labels = spectra.axis.labels
        covered_ranges = ", ".join(
            f"{labels[segment][0]} to {labels[segment][-1]}" for segment in segments[:5]
        )
        if len(segments) > 5:
            covered_ranges += ", ..."
        raise DataError(
            f"{spectra.name} covers {covered_ranges}, so it cannot be resampled at "
            f"{axis.labels[uncovered_column]}.",
            hint="Give spectra that include that wavelength.",
        )
    step = _build_spline_transform(
        positions, segments, [target_positions[mask] for mask in segment_masks]
    )
    return replace(spectra, axis=axis, values=step.transform(spectra.values, spectra.ids))


def _build_spline_transform(
    positions: FloatArray, segments: list[slice], targets: list[FloatArray]
) -> BandedLinearTransform:
    """Return the transform that evaluates each segment's spline at that segment's `targets`."""
    starts: list[int] = []
    kernels: list[FloatArray] = []
    for segment, target_positions in zip(segments, targets, strict=True):
        knots = positions[segment]
        target_positions = np.clip(target_positions, knots[0], knots[-1])
        width = min(len(knots), _MAX_KERNEL_WIDTH)
        # Each column is 1 at every width-th knot. These impulses are too far apart to interact,
        # so `width` splines give the weights of all knots.
        impulse_trains = np.eye(width)[np.arange(len(knots)) % width]
        weights = (
            CubicSpline(knots, impulse_trains)(target_positions)
            if width > 1
            else np.ones((len(target_positions), 1))
        )
        for target, row in zip(target_positions, weights, strict=True):
            next_knot = int(np.searchsorted(knots, target))
            if knots[next_knot] == target:
                start = next_knot
                kernel = np.ones(1)
            else:
                start = min(max(next_knot - width // 2, 0), len(knots) - width)
                kernel = np.roll(row, -start)
            starts.append(segment.start + start)
            kernels.append(kernel)
    return BandedLinearTransform.from_kernels(starts, kernels)


DEFINITION = StepDefinition(
    "resample",
    "Evaluate a cubic spline at every multiple of a step in wavelength.",
    fit,
    (StepParameter("step", parse_positive_float),),
)
