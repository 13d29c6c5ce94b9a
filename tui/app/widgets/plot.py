"""Renders a chart as lines of text, with plotext for the markers."""

from itertools import groupby
from typing import NamedTuple

import plotext
from rich.text import Text

from wavepick.engine.report.charts.chart import Chart, Series
from wavepick.tui.app.text import ACCENT_STYLE, DIM_STYLE, build_line

CanvasCell = tuple[str, str]
"""A character and its style."""

MIN_PLOT_SIZE = (24, 5)
_ROWS_PER_LEGEND_LINE = 7  # of the chart's height, for each line that its legend may take
_BLANK_CELL: CanvasCell = (" ", "")
_SERIES_STYLES = {
    "main": "cyan",
    "second": "magenta",
    "marked": "bold green",
    "excluded": "bold red",
    "limit": "yellow",
    "guide": DIM_STYLE,
}


class _Marker(NamedTuple):
    """A plotext marker code, its legend symbol, and its dots per character on each axis."""

    code: str
    legend_symbol: str
    x_resolution: int = 1
    y_resolution: int = 1


# Shapes differ as well as colours, for terminals that have none.
_POINT_SYMBOLS = {
    "main": "o",
    "second": "+",
    "marked": "*",
    "excluded": "x",
    "limit": "-",
    "guide": ".",
}


def _select_marker(series: Series, ascii_only: bool) -> _Marker:
    if series.symbol:
        return _Marker(series.symbol, series.symbol)
    if series.kind == "line":
        if series.role == "marked":
            return _Marker("*", "*") if ascii_only else _Marker("hd", "▄▀", 2, 2)
        return _Marker(".", "..") if ascii_only else _Marker("braille", "⠤⠒", 2, 4)
    if not ascii_only and (series.kind == "bars" or series.role == "main"):
        return _Marker("hd", "█" if series.kind == "bars" else "▖", 2, 2)
    symbol = "#" if series.kind == "bars" else _POINT_SYMBOLS[series.role]
    return _Marker(symbol, symbol)


def _render_series(
    chart: Chart, series: Series, marker: _Marker, width: int, height: int
) -> list[str]:
    column_count = width * marker.x_resolution
    row_count = height * marker.y_resolution
    figure = plotext.figure
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.plot_size(width, height).axes(False)
    for axis_name, dot_count in (("x", column_count), ("y", row_count)):
        figure.ruler(axis_name).frequency(0).lim(-0.5, dot_count - 0.5).alignment(lim="edge")
    for x_indices, y_indices in series.rasterize_traces(chart.x, chart.y, column_count, row_count):
        signal = figure.signal(x_indices.tolist(), y_indices.tolist(), marker=marker.code)
        figure.draw(signal.lines(series.kind == "line"))
    return list(figure.build().string(colorless=True).splitlines())


def _build_legend(
    chart: Chart, width: int, height: int, ascii_only: bool
) -> tuple[list[Text], Text]:
    """Return the legend's lines, and the x axis title if it does not fit in them."""
    entries = [
        build_line(
            "  ",
            (_select_marker(series, ascii_only).legend_symbol, _SERIES_STYLES[series.role]),
            f" {series.label}",
        )
        for series in chart.series
        if series.label and series.x.size
    ]
    y_title = build_line(" ", (chart.y.label, "bold"))
    x_title = build_line((f" by {chart.x.label}" if chart.x.label else "", DIM_STYLE))
    is_crowded = sum(text.cell_len for text in (y_title, x_title, *entries)) > width
    lines = [y_title if is_crowded else y_title + x_title]
    for entry in entries:
        if (
            lines[-1].cell_len + entry.cell_len > width
            and len(lines) < height // _ROWS_PER_LEGEND_LINE
        ):
            lines.append(build_line())
        lines[-1] += entry
    hint = build_line(("← →", ACCENT_STYLE), (" points ", DIM_STYLE))
    if chart.cursor_points and (available_width := width - hint.cell_len - lines[-1].cell_len) > 1:
        lines[-1] += Text(" " * available_width) + hint
    lines[-1].truncate(width, overflow="ellipsis")
    return lines, build_line(f" {chart.x.label} " if is_crowded and chart.x.label else "")


class TerminalPlot:
    """A chart at one size: a legend, the canvas, the x axis and its labels."""

    def __init__(self, chart: Chart, width: int, height: int, ascii_only: bool = False) -> None:
        self.chart = chart
        self._legend, self._x_axis_title = _build_legend(chart, width, height, ascii_only)
        self._height = height - 2 - len(self._legend)
        ticks = chart.y.compute_ticks(max(2, (self._height + 1) // 2))
        self._y_labels = {self._to_row(value): label for value, label in ticks}
        self._margin = max(map(len, self._y_labels.values()), default=0) + 1
        self._width = max(1, width - self._margin - 2)
        self._canvas = [[_BLANK_CELL] * self._width for _ in range(self._height)]
        self._draw_bands()
        for series in chart.series:
            self._draw_series(series, _select_marker(series, ascii_only))

    def _to_row(self, value: float) -> int:
        return self._height - 1 - int(self.chart.y.compute_bin_indices(value, self._height))

    def _to_column(self, value: float) -> int:
        return int(self.chart.x.compute_bin_indices(value, self._width))

    def _draw_bands(self) -> None:
        """Draw the band separators and labels. Labels go below the x axis if it has no ticks."""
        self._band_label_cells = [_BLANK_CELL] * self._width
        label_cells = self._canvas[0] if self.chart.x.has_ticks else self._band_label_cells
        for band_index, (name, start, end) in enumerate(self.chart.bands):
            left = self._to_column(start)
            right = self._to_column(end)
            if band_index > 0:
                for row in self._canvas:
                    row[left] = ("│", DIM_STYLE)
            if right - left > len(name):
                label_start = (left + right + 2 - len(name)) // 2
                label_cells[label_start : label_start + len(name)] = [
                    (character, DIM_STYLE) for character in name
                ]

    def _draw_series(self, series: Series, marker: _Marker) -> None:
        if not series.x.size:
            return
        style = _SERIES_STYLES[series.role]
        rendered_rows = _render_series(self.chart, series, marker, self._width, self._height)
        for row, characters in zip(self._canvas, rendered_rows, strict=False):
            for column, character in enumerate(characters):
                if character != " ":
                    row[column] = (character, style)

    def render_lines(self, cursor: tuple[float, float] | None = None) -> list[Text]:
        """Return the plot's lines, with a marker at the data coordinates `cursor`."""
        canvas = list(self._canvas)
        if cursor is not None:
            row = self._to_row(cursor[1])
            column = self._to_column(cursor[0])
            canvas[row] = [*canvas[row][:column], ("@", "bold reverse"), *canvas[row][column + 1 :]]
        lines = list(self._legend)
        for row, cells in enumerate(canvas):
            label = self._y_labels.get(row, "")
            text = Text(label.rjust(self._margin), end="").append("┤" if label else "│", DIM_STYLE)
            for style, cell_group in groupby(cells, key=lambda cell: cell[1]):
                text.append("".join(character for character, _ in cell_group), style)
            lines.append(text)
        return [*lines, *self._render_x_axis()]

    def _render_x_axis(self) -> tuple[Text, Text]:
        rule = ["─"] * self._width
        labels = ""
        for value, label in self.chart.x.compute_ticks(max(2, self._width // 7)):
            column = self._to_column(value)
            start = min(column - len(label) // 2, self._width - len(label)) + self._margin + 1
            if start > len(labels):
                rule[column] = "┬"
                labels = labels.ljust(start) + label
        if not self.chart.x.has_ticks:
            labels = " " * (self._margin + 1) + "".join(
                character for character, _ in self._band_label_cells
            )
        visible_rule = "".join(rule[: max(0, self._width - self._x_axis_title.cell_len)])
        axis_line = build_line((f"{'':{self._margin}}└{visible_rule}", DIM_STYLE))
        return axis_line + self._x_axis_title, build_line(labels)
