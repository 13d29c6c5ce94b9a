"""The wavelength axis of a data set, and matching of positions by value."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavepick.engine.utils.arrays import FloatArray, IntArray

STEP_TOLERANCE = 0.01
_NEIGHBOUR_COUNT = 8


@dataclass(frozen=True, eq=False)
class Axis:
    """Column labels, with their ascending positions unless the columns are named descriptors."""

    labels: tuple[str, ...]
    positions: FloatArray | None
    unit: str = ""

    def __len__(self) -> int:
        return len(self.labels)

    def describe(self) -> str:
        """Return a description such as `700 wavelengths, 1100 to 2498 nm`."""
        kind = "descriptor" if self.positions is None else "wavelength"
        if len(self) == 1:
            return f"1 {kind}, {self.labels[0]} {self.unit}".rstrip()
        return f"{len(self):,} {kind}s, {self.labels[0]} to {self.labels[-1]} {self.unit}".rstrip()

    def take(self, columns: IntArray | Sequence[int]) -> Self:
        """Return the axis restricted to the indices `columns`."""
        columns = np.asarray(columns, dtype=np.int64)
        positions = None if self.positions is None else self.positions[columns]
        return type(self)(tuple(self.labels[index] for index in columns), positions, self.unit)

    def find_columns(self, labels: Sequence[str]) -> IntArray:
        """Return each label's column index, or -1. Positions match within 1% of the local step."""
        if self.positions is None:
            casefolded_indices = {
                label.casefold(): index for index, label in enumerate(self.labels)
            }
            exact_indices = {label: index for index, label in enumerate(self.labels)}
            indices = [
                exact_indices.get(label, casefolded_indices.get(label.casefold(), -1))
                for label in labels
            ]
            return np.array(indices, dtype=np.int64)
        return _find_nearest(self.positions, np.array([_parse_label(label) for label in labels]))


def are_same_positions(positions: FloatArray, other_positions: FloatArray) -> bool:
    """Return whether two axes, in the same order, agree within 1% of the local step."""
    if positions is other_positions or np.array_equal(positions, other_positions):
        return True
    if len(positions) != len(other_positions):
        return False
    order = np.argsort(positions)
    with np.errstate(all="ignore"):  # a non-finite position matches nothing
        return np.array_equal(
            _find_nearest(positions[order], other_positions[order]), np.arange(len(order))
        )


def find_segments(positions: FloatArray, ratio: float = 1.5) -> list[slice]:
    """Return the column ranges between gaps: steps of over `ratio` times the local step."""
    steps = np.diff(positions)
    if not len(steps):
        return [slice(0, 1)]
    # The third largest step on each side ignores other gaps, but follows a coarser spacing.
    neighbour_steps = sliding_window_view(
        np.pad(steps, _NEIGHBOUR_COUNT, constant_values=steps.min()), _NEIGHBOUR_COUNT
    )
    typical_steps = np.sort(neighbour_steps, axis=1)[:, -3]
    local_steps = np.maximum(typical_steps[: len(steps)], typical_steps[_NEIGHBOUR_COUNT + 1 :])
    segment_starts = np.flatnonzero(steps > ratio * local_steps) + 1
    return [slice(*bounds) for bounds in pairwise([0, *segment_starts.tolist(), len(positions)])]


def _parse_label(label: str) -> float:
    try:
        return float(label)
    except ValueError:
        return np.nan


def _find_nearest(positions: FloatArray, targets: FloatArray) -> IntArray:
    """Return each target's index in the ascending `positions`, or -1 if none is in tolerance."""
    nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, targets)
    gaps = np.diff(positions) if len(positions) > 1 else np.abs(positions) * 1e-4
    steps = np.minimum(np.append(gaps, np.inf), np.insert(gaps, 0, np.inf))
    is_match = np.abs(positions[nearest] - targets) <= STEP_TOLERANCE * steps[nearest]
    return np.where(is_match, nearest, -1).astype(np.int64)
