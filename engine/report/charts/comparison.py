"""The chart that compares model kinds and preprocessing pipelines."""

from itertools import cycle

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.report.charts.chart import Chart, Scale, Series
from wavepick.engine.report.charts.samples import GROUP_SERIES_ROLES, GROUP_SYMBOLS
from wavepick.engine.report.comparison import contenders


def build_comparison_chart(fit: Fit, y: str) -> Chart:
    """Return the expected RMSEs of `y`, with a band per kind and a series per pipeline."""
    errors = {
        (row.kind, row.preprocess): row.expected_rmse
        for row in contenders(fit)
        if row.y == y and row.expected_rmse is not None
    }
    if not errors:
        raise DataError("These models have no expected errors to compare.")
    kinds, pipelines = (list(dict.fromkeys(part)) for part in zip(*errors, strict=True))
    starts = np.arange(len(kinds), dtype=np.float64)
    series = tuple(
        Series(
            pipeline,
            "points",
            role,
            starts + (index + 1) / (len(pipelines) + 1),
            np.array([errors.get((kind, pipeline), np.nan) for kind in kinds]),
            symbol=symbol,
        )
        for index, (pipeline, role, symbol) in enumerate(
            zip(pipelines, cycle(GROUP_SERIES_ROLES), cycle(GROUP_SYMBOLS))
        )
    )
    return Chart(
        Scale("", 0, len(kinds), has_ticks=False),
        Scale.from_values("Expected RMSE", list(errors.values()), 0),
        series,
        tuple((kind, index, index + 1) for index, kind in enumerate(kinds)),
    )
