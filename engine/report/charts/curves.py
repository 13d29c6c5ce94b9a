"""Charts of values by wavelength and by factor count."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wavepick.engine.report.charts.chart import Chart, CursorPoints, Scale, Series, SeriesRole
from wavepick.engine.report.charts.samples import build_horizontal_line, build_vertical_line
from wavepick.engine.report.charts.spectra import build_axis_scale, get_plot_positions
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import BoolArray, FloatArray

_CURVE_ROLES: tuple[SeriesRole, ...] = ("marked", "main", "second")
_MAX_CONNECTED_STEP_RATIO = 1.9


def build_wavelength_chart(
    axis: Axis,
    label: str,
    values: FloatArray,
    threshold: tuple[str, float] = ("", 0.0),
    marked: tuple[str, BoolArray] | None = None,
    interval: FloatArray | None = None,
) -> Chart:
    """Return a chart of `values`, shape (column_count,), along `axis`.

    threshold: The label and height of a horizontal reference line.
    marked: The label and mask of the points to highlight.
    interval: The lower and upper bounds, shape (2, column_count).
    """
    x = get_plot_positions(axis)
    steps = np.diff(x)
    # A line across a gap would show values where the model has no wavelength.
    is_connected = len(x) > 1 and steps.max() < _MAX_CONNECTED_STEP_RATIO * np.median(steps)
    series = [
        build_horizontal_line(threshold[0], [threshold[1]], x, "limit" if threshold[0] else "guide")
    ]
    if interval is not None:
        series.append(
            Series("95% interval", "line" if is_connected else "points", "limit", x, interval)
        )
    series.append(Series("", "line" if is_connected else "points", "main", x, values))
    if marked:
        series.append(Series(marked[0], "points", "marked", x[marked[1]], values[marked[1]]))

    def describe_point(index: int) -> str:
        description = f"{axis.labels[index]} {axis.unit}".strip() + f": {values[index]:.4g}"
        if interval is not None:
            description += f", from {interval[0, index]:.4g} to {interval[1, index]:.4g}"
        return description + (f", {marked[0]}" if marked and marked[1][index] else "")

    return Chart(
        build_axis_scale(axis),
        Scale.from_values(label, *(item.y for item in series)),
        tuple(series),
        cursor_points=CursorPoints("column", np.arange(len(x)), x, values, describe_point),
    )


def build_factor_chart(
    label: str,
    curves: Mapping[str, FloatArray],
    first_count: int,
    choices: Mapping[str, int],
    noun: str = "factor",
) -> Chart:
    """Return a chart of up to three `curves`, the main one first, starting at `first_count`.

    choices: The counts to mark with vertical lines, by criterion name.
    """
    main_curve = next(iter(curves.values()))
    counts = np.arange(first_count, first_count + len(main_curve))
    x = counts.astype(np.float64)
    all_values = np.concatenate(list(curves.values()))
    points = [
        Series(name if len(curves) > 1 else "", "points", role, x, values)
        for (name, values), role in zip(curves.items(), _CURVE_ROLES, strict=False)
    ][::-1]
    choice_lines: Sequence[Series] = [
        build_vertical_line("" if index else "suggested", count, all_values)
        for index, count in enumerate(choices.values())
    ]

    def describe_point(index: int) -> str:
        metrics = ", ".join(f"{name} {values[index]:.4g}" for name, values in curves.items())
        criteria = ", ".join(name for name, count in choices.items() if count == counts[index])
        description = f"{noun.capitalize()} {counts[index]}: {metrics}"
        return f"{description} ({criteria})" if criteria else description

    lines = (replace(item, label="", kind="line", role="guide") for item in points)
    return Chart(
        Scale.from_values(f"{noun}s", x, list(choices.values()), has_integer_ticks=True),
        Scale.from_values(label, all_values),
        (*lines, *choice_lines, *points),
        cursor_points=CursorPoints("point", counts, x, main_curve, describe_point),
    )
