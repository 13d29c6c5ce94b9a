"""Interpolation of files on different axes to one axis."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
lazy from scipy.interpolate import CubicSpline

from wavepick.engine.errors import DataError
from wavepick.engine.spectra.axis import Axis, find_segments
from wavepick.engine.spectra.combine import get_common_units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.quoting import format_quoted_list
from wavepick.engine.utils.arrays import BoolArray, FloatArray

_MAX_GAP_RATIO = 3.5
# The drift of an axis, in steps, that does not cost the end point. It keeps its measured value.
_MAX_END_OFFSET = 0.05


def find_covering_segments(
    positions: FloatArray, targets: FloatArray
) -> tuple[list[slice], list[BoolArray]]:
    """Return the ranges of `positions` between wide gaps, and the mask of `targets` in each."""
    segments = find_segments(positions, _MAX_GAP_RATIO)
    masks = []
    for segment in segments:
        knots = positions[segment]
        margins = _MAX_END_OFFSET * (np.diff(knots)[[0, -1]] if len(knots) > 1 else np.zeros(2))
        masks.append((targets >= knots[0] - margins[0]) & (targets <= knots[-1] + margins[1]))
    return segments, masks


def resample_to_common_axis(parts: Sequence[Spectra]) -> list[Spectra]:
    """Return `parts` on the axis of most spectra, restricted to the range that all cover."""
    get_common_units(parts)  # different units are the cause, if the ranges differ too
    spectrum_counts: Counter[tuple[str, ...]] = Counter()
    for part in parts:
        spectrum_counts[part.axis.labels] += len(part)
    if len(spectrum_counts) == 1:
        return list(parts)
    target = max(parts, key=lambda part: spectrum_counts[part.axis.labels])
    target_positions = _require_positions(target)
    is_covered = np.ones(len(target.axis), dtype=np.bool_)
    for part in parts:
        _, masks = find_covering_segments(_require_positions(part), target_positions)
        is_covered &= np.logical_or.reduce(masks)
        if not is_covered.any():
            raise DataError(
                f"{part.name} ({part.axis.describe()}) has no range in common with "
                f"{target.name} ({target.axis.describe()}) and the other spectra.",
                hint="Read it separately.",
            )
    columns = np.flatnonzero(is_covered)
    axis = target.axis.take(columns)
    names = format_quoted_list(
        part.name for part in parts if part.axis.labels != target.axis.labels
    )
    note = f"Resampled {names} to the axis of {target.name}. The common range is {axis.describe()}."
    return [
        replace(
            part,
            axis=Axis(axis.labels, axis.positions, part.axis.unit),
            values=part.values[:, columns]
            if part.axis.labels == target.axis.labels
            else _interpolate_values(part, target_positions[columns]),
            notes=(*part.notes, note),
        )
        for part in parts
    ]


def _require_positions(spectra: Spectra) -> FloatArray:
    if spectra.axis.positions is None:
        raise DataError(
            f"{spectra.name} has named descriptors, and no wavelengths.",
            "resample",
            value=True,
            hint="Give the same columns in each file.",
        )
    return spectra.axis.positions


def _interpolate_values(spectra: Spectra, targets: FloatArray) -> FloatArray:
    """Return a not-a-knot cubic spline of each segment of `spectra`, evaluated at `targets`."""
    positions = _require_positions(spectra)
    values = np.empty((len(spectra), len(targets)))
    for segment, mask in zip(*find_covering_segments(positions, targets), strict=True):
        knots = positions[segment]
        if len(knots) > 1:
            spline = CubicSpline(knots, spectra.values[:, segment], axis=1)
            values[:, mask] = spline(targets[mask].clip(knots[0], knots[-1]))
        else:
            values[:, mask] = spectra.values[:, segment]
    # A spline rounds even at its knots.
    nearest = np.searchsorted(positions, targets).clip(max=len(positions) - 1)
    is_knot = positions[nearest] == targets
    values[:, is_knot] = spectra.values[:, nearest[is_knot]]
    return values
