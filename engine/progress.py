"""The progress events that a running fit sends to its listener."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """The progress of the whole fit, including nested validation.

    Attributes:
        stage: A description of the current step, for display.
        fraction: The completed fraction of the work, from 0 to 1.
        remaining_seconds: The estimated remaining time, or None if there is no estimate yet.
    """

    stage: str
    fraction: float
    remaining_seconds: float | None


@dataclass(frozen=True)
class SizeFinished:
    """The search and validation of one model size of the full fit have finished.

    The three statistics are None if no model of this size was accepted.

    Attributes:
        size: The number of wavelengths.
        best_r2: The highest r2.
        mean_r2: The mean r2 of the best `progress_average` models.
        mean_sort_metric: Their mean of the statistic that the `sort` setting names.
    """

    size: int
    best_r2: float | None
    mean_r2: float | None
    mean_sort_metric: float | None


ProgressEvent = Progress | SizeFinished
ProgressListener = Callable[[ProgressEvent], None]
"""May be called from any thread, but never from two at once."""
