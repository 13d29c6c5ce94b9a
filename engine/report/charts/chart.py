"""The chart data model: scales, series and cursor points."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from wavepick.engine.utils.arrays import FloatArray, IntArray

SeriesKind = Literal["line", "points", "bars"]
SeriesRole = Literal["main", "second", "marked", "excluded", "limit", "guide"]
"""The role of a series, which the renderer maps to a colour and a symbol."""

_MARGIN_FRACTION = 0.03


@dataclass(frozen=True)
class Scale:
    """The label and range of a chart axis. `has_ticks` is False where bands label the axis."""

    label: str
    low: float
    high: float
    has_integer_ticks: bool = False
    has_ticks: bool = True

    @classmethod
    def from_values(cls, label: str, *values: ArrayLike, has_integer_ticks: bool = False) -> Self:
        """Return a scale that spans all finite `values`, with a margin."""
        all_values = np.concatenate(
            [np.ravel(np.asarray(part, dtype=np.float64)) for part in values]
        )
        all_values = all_values[np.isfinite(all_values)]
        low, high = (
            (float(all_values.min()), float(all_values.max())) if all_values.size else (0.0, 1.0)
        )
        magnitude = max(abs(low), abs(high))
        margin = (
            (high - low) * _MARGIN_FRACTION
            if high - low > 1e-12 * magnitude
            else magnitude / 10 or 1.0
        )
        return cls(label, low - margin, high + margin, has_integer_ticks)

    def add_bars_below(self, values: FloatArray, fraction: float) -> tuple[Self, FloatArray]:
        """Return this scale with its lowest `fraction` added for bars of `values`, and bar tops."""
        span = (self.high - self.low) / (1 - fraction)
        low = self.high - span
        return replace(self, low=low), low + span * fraction * values / values.max()

    def compute_bin_indices(self, values: ArrayLike, bin_count: int) -> IntArray:
        """Return each value's index among `bin_count` equal bins, clipped to the end bins."""
        fractions = (np.asarray(values, dtype=np.float64) - self.low) / (self.high - self.low)
        return np.asarray(
            np.clip(np.nan_to_num(fractions) * bin_count, 0, bin_count - 1), dtype=np.int64
        )

    def compute_ticks(self, max_count: int) -> list[tuple[float, str]]:
        """Return up to `max_count` round (value, label) pairs, but at least two if possible."""
        if not self.has_ticks:
            return []
        power = math.floor(math.log10(self.high - self.low))
        steps = [(factor, power - offset) for offset in range(3) for factor in (5, 2, 1)]
        ticks: list[tuple[float, str]] = []
        for factor, exponent in steps:
            step = factor * 10.0**exponent
            multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            if (len(multiples) > max_count and len(ticks) >= 2) or (
                self.has_integer_ticks and step < 1
            ):
                break
            ticks = [
                (multiple * step, self._format_tick(multiple * step, exponent))
                for multiple in multiples
            ]
        return ticks

    def _format_tick(self, value: float, exponent: int) -> str:
        if -5 <= exponent <= 5:
            return f"{value:z.{max(0, -exponent)}f}"
        max_exponent = math.floor(math.log10(max(abs(self.low), abs(self.high))))
        return f"{value:.{max(0, max_exponent - exponent)}e}" if value else "0"


@dataclass(frozen=True, eq=False)
class Series:
    """A set of lines, points or bars.

    label: The legend entry, or empty for none.
    x: Shape (point_count,), ascending for a line.
    y: Shape (point_count,) or (line_count, point_count).
    bar_width: In units of x. Bars start at the bottom of the chart.
    symbol: A marker character, for charts with more series than roles.
    """

    label: str
    kind: SeriesKind
    role: SeriesRole
    x: FloatArray
    y: FloatArray
    bar_width: float = 0.0
    symbol: str = ""

    @classmethod
    def from_histogram(cls, label: str, values: FloatArray, x: Scale, bin_count: int) -> Self:
        """Return the histogram of `values`, in `bin_count` equal bins of the scale `x`."""
        bin_indices, counts = np.unique(
            x.compute_bin_indices(values, bin_count), return_counts=True
        )
        width = (x.high - x.low) / bin_count
        centres = x.low + (bin_indices + 0.5) * width
        return cls(label, "bars", "main", centres, counts.astype(np.float64), width)

    def rasterize_traces(
        self, x: Scale, y: Scale, column_count: int, row_count: int
    ) -> list[tuple[IntArray, IntArray]]:
        """Return the (column, row) grid indices of each trace, bounded by the grid size."""
        traces = []
        for values in np.atleast_2d(self.y):
            finite_mask = np.isfinite(values) & np.isfinite(self.x)
            if not finite_mask.any():
                continue
            x_values = self.x[finite_mask]
            y_bins = y.compute_bin_indices(values[finite_mask], row_count)
            if self.kind == "line":
                traces.append(_decimate_line(x.compute_bin_indices(x_values, column_count), y_bins))
                continue
            grid = np.zeros((column_count, row_count), dtype=bool)
            if self.kind == "points":
                grid[x.compute_bin_indices(x_values, column_count), y_bins] = True
            else:
                half_width = self.bar_width * 0.5001  # rounding must not separate adjacent bars
                lefts = x.compute_bin_indices(x_values - half_width, column_count)
                rights = x.compute_bin_indices(x_values + half_width, column_count)
                for left, right, top in zip(
                    lefts, np.maximum(rights, lefts + 1), y_bins, strict=True
                ):
                    grid[left:right, : top + 1] = True
            x_bins, y_bins = np.nonzero(grid)
            traces.append((x_bins, y_bins))
        return traces


def _decimate_line(x_bins: IntArray, y_bins: IntArray) -> tuple[IntArray, IntArray]:
    """Reduce a line to each column's two extremes, in order, to preserve narrow peaks."""
    column_starts = np.flatnonzero(np.diff(x_bins, prepend=-1))
    low = np.minimum.reduceat(y_bins, column_starts)
    high = np.maximum.reduceat(y_bins, column_starts)
    is_rising = y_bins[column_starts] <= y_bins[np.append(column_starts[1:], len(y_bins)) - 1]
    heights = np.where(is_rising, [low, high], [high, low]).T.ravel()
    columns = np.repeat(x_bins[column_starts], 2)
    # Interior points of a constant run are redundant.
    keep_mask = np.ones(len(heights), dtype=bool)
    keep_mask[1:-1] = (heights[1:-1] != heights[:-2]) | (heights[1:-1] != heights[2:])
    return columns[keep_mask], heights[keep_mask]


@dataclass(frozen=True, eq=False)
class CursorPoints:
    """The points that a cursor can select, by ascending x.

    keys: The data row, axis column, model rank or point number of each, as `key_kind` says.
    describe_point: Returns the description of the point at an index of these arrays.
    severity: An outlier score for each point. The default is `y`.
    """

    key_kind: Literal["row", "column", "rank", "point"]
    keys: IntArray
    x: FloatArray
    y: FloatArray
    describe_point: Callable[[int], str]
    severity: FloatArray | None = None

    def sort_by_severity(self) -> list[int]:
        severity = self.y if self.severity is None else self.severity
        return list(np.argsort(-severity, kind="stable").tolist())

    def find_index(self, key: int) -> int | None:
        indices = np.flatnonzero(self.keys == key)
        return int(indices[0]) if indices.size else None


@dataclass(frozen=True, eq=False)
class Chart:
    """Series on two scales, drawn in order. `bands` are (name, start, end) ranges of x."""

    x: Scale
    y: Scale
    series: tuple[Series, ...]
    bands: tuple[tuple[str, float, float], ...] = ()
    cursor_points: CursorPoints | None = None
