"""Axes of stitched scans: repeated positions, and detectors whose ranges overlap."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wavepick.engine.spectra.readers.assembly import format_position
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.utils.formatting import format_list

_MAX_REPEAT_FRACTION = 0.1
_MIN_DETECTOR_POINTS = 5
# A larger overlap is a second spectrum on a shifted axis.
_MAX_OVERLAP_FRACTION = 0.8


class StitchedScan(NamedTuple):
    """Positions, values of shape (spectrum count, len(positions)), and notes on the changes."""

    positions: FloatArray
    values: FloatArray
    notes: tuple[str, ...]


def stitch_scan(positions: FloatArray, values: FloatArray) -> StitchedScan:
    """Average adjacent points at one position, and cut each detector overlap at its middle.

    `positions` is in the order of the file. Any other disorder is returned unchanged.
    """
    if len(positions) < _MIN_DETECTOR_POINTS or not (np.abs(positions) < 1e100).all():
        return StitchedScan(positions, values, ())
    return _cut_overlaps(_average_repeats(positions, values))


def _average_repeats(positions: FloatArray, values: FloatArray) -> StitchedScan:
    starts = np.flatnonzero(np.diff(positions, prepend=np.inf))
    if not 0 < len(positions) - len(starts) <= max(1, _MAX_REPEAT_FRACTION * len(positions)):
        return StitchedScan(positions, values, ())
    counts = np.diff(starts, append=len(positions))
    means = np.add.reduceat(values / np.repeat(counts, counts), starts, axis=1)
    labels = [format_position(position) for position in positions[starts[counts > 1]].tolist()]
    note = f"Averaged the repeated points at {format_list(labels)}."
    return StitchedScan(positions[starts], means, (note,))


def _cut_overlaps(scan: StitchedScan) -> StitchedScan:
    direction = np.sign(np.median(np.diff(scan.positions)))
    ascending = direction * scan.positions
    ranges = np.split(ascending, np.flatnonzero(np.diff(ascending) < 0) + 1)
    if len(ranges) == 1 or min(map(len, ranges)) < _MIN_DETECTOR_POINTS:
        return scan
    cuts = []
    for earlier, later in pairwise(ranges):
        if earlier[-1] - later[0] > _MAX_OVERLAP_FRACTION * min(np.ptp(earlier), np.ptp(later)):
            return scan
        cuts.append((earlier[-1] + later[0]) / 2)
    is_retained = np.concatenate(
        [
            (points > low) & (points <= high)
            for points, (low, high) in zip(ranges, pairwise([-np.inf, *cuts, np.inf]), strict=True)
        ]
    )
    steps = [
        f"from {direction * earlier[-1]:g} to {direction * later[0]:g}"
        for earlier, later in pairwise(ranges)
    ]
    note = (
        f"The axis steps back {format_list(steps)}, where detectors overlap. "
        "Each overlap is cut at its middle."
    )
    return StitchedScan(
        scan.positions[is_retained], scan.values[:, is_retained], (*scan.notes, note)
    )
