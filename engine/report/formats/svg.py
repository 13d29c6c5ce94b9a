"""Deterministic rendering of a chart as inline SVG."""

import io
import re
import warnings
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
lazy from matplotlib import style
lazy from matplotlib.figure import Figure

from wavepick.engine.report.charts.chart import Chart, Scale, Series, SeriesRole
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.utils.escaping import escape_unprintable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A colour-blind-safe palette, with markers that stay distinct in greyscale.
_SERIES_STYLES: dict[SeriesRole, tuple[str, str]] = {
    "main": ("#0072b2", "o"),
    "second": ("#e69f00", "^"),
    "marked": ("#d55e00", "D"),
    "excluded": ("#555555", "x"),
    "limit": ("#777777", "_"),
    "guide": ("#b0b0b0", "."),
}
# For series with symbols of their own. Lists of 7 and 8 make 56 different pairs.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
_MARKERS = "o^sDvP<>"
_MATPLOTLIB_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "wavepick",
    "text.parse_math": False,  # a column's name may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MAX_VECTOR_POINTS = 3000
_FIGURE_WIDTH_CHARACTERS = 90


def render_svg(chart: Chart) -> str:
    with style.context(["default", _MATPLOTLIB_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure = Figure(figsize=(7, 3.3), dpi=200, layout="constrained")
        axes = figure.add_subplot()
        _draw_bands(axes, chart)
        symbol_styles = zip(cycle(_COLOURS), cycle(_MARKERS))
        for series in chart.series:
            colour, marker = next(symbol_styles) if series.symbol else _SERIES_STYLES[series.role]
            _draw_series(axes, series, chart, colour, marker)
        axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
        for axis, scale, max_tick_count in ((axes.xaxis, chart.x, 12), (axes.yaxis, chart.y, 8)):
            axis.set_ticks(
                *zip(*scale.compute_ticks(max_tick_count) or [(scale.low, "")], strict=True)
            )
            axis.set_label_text(escape_unprintable(scale.label))
        if labels := axes.get_legend_handles_labels()[1]:
            column_count = max(1, _FIGURE_WIDTH_CHARACTERS // (max(map(len, labels)) + 5))
            figure.legend(loc="outside upper center", ncols=column_count, frameon=False)
        buffer = io.StringIO()
        empty_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(buffer, format="svg", metadata=empty_metadata)
    # Inline SVG needs no namespaces, and group ids would be duplicated across figures.
    svg = re.sub(r' xmlns(:xlink)?="[^"]*"', "", buffer.getvalue().partition("<svg")[2], count=2)
    return "<svg" + re.sub(r'<g id="[^"]*"', "<g", svg)


def _draw_bands(axes: Axes, chart: Chart) -> None:
    for index, (name, start, end) in enumerate(chart.bands):
        if index % 2:
            axes.axvspan(start, end, color="#f2f2f2", linewidth=0)
        max_length = int(_FIGURE_WIDTH_CHARACTERS * (end - start) / (chart.x.high - chart.x.low))
        if max_length >= 2:
            axes.text(
                (start + end) / 2,
                1.01,
                escape_unprintable(name)[:max_length],
                color="#555555",
                ha="center",
                va="bottom",
                transform=axes.get_xaxis_transform(),
            )


def _draw_series(axes: Axes, series: Series, chart: Chart, colour: str, marker: str) -> None:
    if not len(series.x):
        return
    label = escape_unprintable(series.label)
    if series.kind == "line":
        line_style = "--" if series.role == "limit" else "-"
        lines = axes.plot(series.x, series.y.T, color=colour, linestyle=line_style, linewidth=0.9)
        lines[0].set_label(label)
    elif series.kind == "bars":
        width = max(series.bar_width, (chart.x.high - chart.x.low) / 300)
        heights = series.y - chart.y.low
        axes.bar(series.x, heights, width, chart.y.low, color=colour, label=label)
    else:
        axes.plot(
            _clip_to_scale(series.x, chart.x),
            _clip_to_scale(series.y, chart.y),
            marker,
            color=colour,
            label=label,
            markersize=4,
            alpha=0.75,
            clip_on=False,
            markeredgewidth=float(marker in "x_"),
            rasterized=len(series.x) > _MAX_VECTOR_POINTS,
        )


def _clip_to_scale(values: FloatArray, scale: Scale) -> FloatArray:
    """Clip `values` to `scale`, so that an excluded sample outside it is drawn at the edge."""
    return np.clip(values, scale.low, scale.high)
