"""The pipelines that `auto` stands for."""

import math

from wavepick.engine.spectra.axis import Axis, find_segments

# Fewer wavelengths, as from a filter instrument, are no curve to correct or differentiate.
_MIN_COLUMN_COUNT = 20
_MIN_WINDOW = 5
_MAX_WINDOW = 21


def list_auto_pipelines(axis: Axis) -> list[str]:
    """Return the pipelines to compare on `axis`: none, snv, two derivatives and a combination.

    msc is omitted: its result is nearly that of snv, and each pipeline costs a whole search.
    """
    if axis.positions is None or len(axis) < _MIN_COLUMN_COUNT:
        return ["none"]
    min_length = min(segment.stop - segment.start for segment in find_segments(axis.positions))
    largest_odd_length = (min_length - 1) | 1
    preferred_window = max(2 * math.isqrt(len(axis) // 4) + 1, _MIN_WINDOW)
    window = min(preferred_window, _MAX_WINDOW, largest_odd_length)
    if window < _MIN_WINDOW:
        return ["none", "snv", "snv+detrend:2"]
    first_derivative = f"sg:{window}:2:1"
    second_derivative = f"sg:{window}:2:2"
    return ["none", "snv", first_derivative, second_derivative, f"snv+{first_derivative}"]
