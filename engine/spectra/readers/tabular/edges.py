"""Properties of the numbers along an edge of a table: its header row or its first column."""

import numpy as np

from wavepick.engine.spectra.readers.tabular import headers
from wavepick.engine.utils.arrays import FloatArray

MIN_WAVELENGTH_NM = 180
MAX_POSITION = 200_000
DENSE_AXIS_LENGTH = 100
_MIN_BAND_LENGTH = 6
_MAX_FILTER_COUNT = 30
_MIN_FILTER_SPACING_NM = 10
_MAX_FILTER_POSITION = 25_000
_NEAR_INFRARED_UM = (0.7, 2.6)


def is_optical(positions: FloatArray) -> bool:
    """Return whether `positions` are in the range of wavelengths in nm or wavenumbers."""
    return bool(positions.min() >= MIN_WAVELENGTH_NM and positions.max() <= MAX_POSITION)


def is_consecutive(positions: FloatArray) -> bool:
    """Return whether `positions` are integers that mostly ascend by 1, as sample numbers do."""
    return len(positions) > 1 and not (positions % 1).any() and np.median(np.diff(positions)) == 1


def is_band(positions: FloatArray, min_length: int = _MIN_BAND_LENGTH) -> bool:
    """Return whether `positions` are evenly spaced, not consecutive, and far from zero.

    Times, temperatures and concentrations are evenly spaced too, but start near zero.
    """
    if len(positions) < min_length or np.abs(positions).max() > MAX_POSITION:
        return False
    if is_consecutive(positions) or not headers.is_mostly_monotonic(positions):
        return False
    is_far_from_zero = np.abs(positions[[0, -1]]).min() > 5 * abs(np.median(np.diff(positions)))
    return bool(is_far_from_zero) and headers.is_evenly_spaced(positions)


def is_dense_axis(positions: FloatArray) -> bool:
    """Return whether `positions` are a band that is too long or too fine to be sample numbers."""
    is_fractional = bool((positions % 1).any()) and is_optical(positions)
    return (is_fractional or len(positions) >= DENSE_AXIS_LENGTH) and is_band(positions)


def is_filter_set(positions: FloatArray) -> bool:
    """Return whether `positions`, in any order, could be the filters of a photometer."""
    if not 2 <= len(positions) <= _MAX_FILTER_COUNT or not np.isfinite(positions).all():
        return False
    positions = np.sort(positions)
    low, high = _NEAR_INFRARED_UM
    if low <= positions[0] and positions[-1] <= high and (positions % 1).any():
        positions = np.round(1000 * positions)
    if positions[0] < MIN_WAVELENGTH_NM or positions[-1] > _MAX_FILTER_POSITION:
        return False
    steps = np.diff(positions)
    return bool(steps.all() and np.median(steps) >= _MIN_FILTER_SPACING_NM)


def is_second_axis(positions: FloatArray, values: FloatArray, label: str) -> bool:
    """Return whether `values`, under or beside `label`, restate `positions` in another unit."""
    if len(values) < 3 or not np.isfinite(values).all():
        return False
    with np.errstate(all="ignore"):  # an overflow or a division by zero matches nothing
        steps = np.diff(values)
        if not ((steps >= 0).all() or (steps <= 0).all()) or values[0] == values[-1]:
            return False
        if headers.is_axis_header(label) and headers.is_mostly_monotonic(values):
            return True
        conversions = (1e7 / positions, 1e4 / positions, 1e3 * positions, positions / 1e3)
        # Three significant digits are usual in such a row.
        return any(np.allclose(values, converted, rtol=6e-3, atol=0) for converted in conversions)
