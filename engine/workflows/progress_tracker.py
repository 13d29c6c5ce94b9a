"""Combining the progress of a fit's jobs into one fraction and a remaining time."""

import time
from collections import deque
from collections.abc import Sequence
from threading import Lock

import numpy as np

from wavepick.engine.progress import Progress, ProgressEvent, ProgressListener

_MIN_EVENT_INTERVAL_SECONDS = 0.1
_MIN_SECONDS_FOR_ESTIMATE = 1.0


class ProgressTracker:
    """Sends rate-limited Progress events. `weights` are the jobs' expected times, in any unit."""

    def __init__(self, listener: ProgressListener | None, weights: Sequence[float]) -> None:
        self._listener = listener or (lambda event: None)
        self._lock = Lock()
        self._weights = np.array(weights) / sum(weights)
        self._job_fractions = np.zeros(len(weights))
        self._job_stages = [""] * len(weights)
        self._start_time = time.monotonic()
        self._last_event_seconds = -_MIN_EVENT_INTERVAL_SECONDS
        self._history: deque[tuple[float, float]] = deque()

    def emit_event(self, event: ProgressEvent) -> None:
        with self._lock:
            self._listener(event)

    def update_job_progress(self, job_index: int, stage: str, fraction: float) -> None:
        """Record a job's progress. An event names the stage of the first job that is running."""
        self._job_fractions[job_index] = max(fraction, self._job_fractions[job_index])
        self._job_stages[job_index] = stage
        elapsed_seconds = time.monotonic() - self._start_time
        if elapsed_seconds - self._last_event_seconds < _MIN_EVENT_INTERVAL_SECONDS:
            return
        self._last_event_seconds = elapsed_seconds
        with self._lock:
            total_fraction = min(1.0, float(self._weights @ self._job_fractions))
            running_stages = (
                job_stage
                for job_stage, job_fraction in zip(
                    self._job_stages, self._job_fractions, strict=True
                )
                if job_stage and job_fraction < 1
            )
            remaining_seconds = self._estimate_remaining_seconds(elapsed_seconds, total_fraction)
            self._listener(Progress(next(running_stages, stage), total_fraction, remaining_seconds))

    def _estimate_remaining_seconds(self, elapsed_seconds: float, fraction: float) -> float | None:
        """Extrapolate the rate of the latter half, which excludes start-up and resumed work."""
        if not self._history or elapsed_seconds > 1.01 * self._history[-1][0]:
            self._history.append((elapsed_seconds, fraction))
        while len(self._history) > 1 and self._history[1][0] < elapsed_seconds / 2:
            self._history.popleft()
        earlier_seconds, earlier_fraction = self._history[0]
        if elapsed_seconds < _MIN_SECONDS_FOR_ESTIMATE or fraction <= earlier_fraction:
            return None
        return (elapsed_seconds - earlier_seconds) * (1 - fraction) / (fraction - earlier_fraction)
