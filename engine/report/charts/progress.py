"""The chart of a fit that is still running."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavepick.engine.progress import SizeFinished
from wavepick.engine.report.charts.chart import Chart, Scale, Series, SeriesRole
from wavepick.engine.settings import Settings


def build_progress_chart(size_events: Sequence[SizeFinished], settings: Settings) -> Chart | None:
    """Return a chart of r2 by model size, or None until a size has a model."""
    events = sorted(
        (event for event in size_events if event.best_r2 is not None), key=lambda event: event.size
    )
    if not events:
        return None
    sizes = np.array([event.size for event in events], dtype=np.float64)
    curves: list[tuple[str, SeriesRole, list[float | None]]] = [
        (f"mean of {settings.progress_average}", "main", [event.mean_r2 for event in events]),
        ("best", "marked", [event.best_r2 for event in events]),
    ]
    if settings.sort == "pred_r2":  # no other statistic shares the scale
        curves.insert(0, ("predicted", "second", [event.mean_sort_metric for event in events]))
    points = [
        Series(label, "points", role, sizes, np.array(values, dtype=np.float64))
        for label, role, values in curves
    ]
    max_r2 = settings.progress_r2max
    y = replace(
        Scale.from_values("r2", max_r2, *(np.minimum(series.y, max_r2) for series in points)),
        high=max_r2,
    )
    x = Scale.from_values("size", sizes, settings.searched_sizes, has_integer_ticks=True)
    return Chart(x, y, (replace(points[-1], label="", kind="line", role="guide"), *points))
