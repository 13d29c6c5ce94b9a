"""Charts and column summaries of the input data."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline, fit_pipeline
from wavepick.engine.report.charts.chart import Chart, Scale, Series
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.arrays import FloatArray, IntArray

_MAX_PREVIEW_SPECTRA = 7
_MAX_PREVIEW_FIT_ROWS = 200
_MAX_BINS = 20


class ColumnSummary(NamedTuple):
    """A summary of a non-spectral column. Its range is NaN if it has no numeric cell."""

    name: str
    numeric_count: int
    distinct_count: int
    minimum: float
    maximum: float


def describe_columns(data: Spectra) -> list[ColumnSummary]:
    columns = []
    for name, cells in data.columns.items():
        values = _drop_non_finite(data.reference(name))
        low, high = (values.min(), values.max()) if values.size else (np.nan, np.nan)
        columns.append(
            ColumnSummary(name, values.size, len(set(cells) - {""}), float(low), float(high))
        )
    return columns


def _drop_non_finite(values: FloatArray) -> FloatArray:
    return values[np.isfinite(values)]


def build_histogram(data: Spectra, name: str) -> Chart | None:
    """Return the histogram of column `name`, or None if it has no numeric cell."""
    values = _drop_non_finite(data.reference(name))
    if not values.size:
        return None
    x = Scale.from_values(name, values)
    bin_count = min(_MAX_BINS, int(np.ceil(np.sqrt(values.size))))
    bars = Series.from_histogram("", values, x, bin_count)
    return Chart(x, Scale("Rows", 0, float(bars.y.max()), has_integer_ticks=True), (bars,))


def get_plot_positions(axis: Axis) -> FloatArray:
    """Return the x position of each column. Named descriptors are numbered from 1."""
    return np.arange(1.0, len(axis) + 1) if axis.positions is None else axis.positions


def interpolate_spectrum(
    full_axis: Axis, spectrum: FloatArray, axis: Axis
) -> tuple[FloatArray, FloatArray]:
    """Return the x position of each column of `axis`, and `spectrum`, on `full_axis`, at those."""
    full_positions = get_plot_positions(full_axis)
    x = axis.positions
    if x is None:
        x = full_positions[full_axis.find_columns(axis.labels)]
    return x, np.interp(x, full_positions, spectrum)


def build_axis_scale(axis: Axis) -> Scale:
    has_descriptors = axis.positions is None
    label = "descriptor" if has_descriptors else axis.unit or "wavelength"
    return Scale.from_values(label, get_plot_positions(axis), has_integer_ticks=has_descriptors)


def _sample_evenly(rows: IntArray, sample_count: int) -> IntArray:
    return rows[np.unique(np.linspace(0, len(rows) - 1, sample_count).round().astype(np.int64))]


@dataclass(frozen=True, eq=False)
class SpectraPreview:
    """A few preprocessed spectra, evenly spaced by their mean value."""

    data: Spectra
    pipeline: PreprocessingPipeline
    overview_chart: Chart

    @classmethod
    def from_spectra(cls, data: Spectra, preprocess: str = "none") -> Self:
        """Fit `preprocess` to a subsample of `data`, which is fast enough for a live preview."""
        rows_by_mean = np.argsort(data.values.mean(axis=1), kind="stable")
        rows = _sample_evenly(rows_by_mean, _MAX_PREVIEW_FIT_ROWS)
        ids = [data.ids[row] for row in rows]
        pipeline = fit_pipeline(preprocess, data.axis, data.values[rows], ids)
        spectra = pipeline.transform(data.values[rows], ids)[
            _sample_evenly(np.arange(len(rows)), _MAX_PREVIEW_SPECTRA)
        ]
        label = f"{len(spectra)} of {len(data):,} spectra" if len(spectra) < len(data) else ""
        lines = Series(label, "line", "main", get_plot_positions(pipeline.output_axis), spectra)
        y = Scale.from_values(
            pipeline.name if pipeline.steps else data.value_unit or "As read", spectra
        )
        return cls(data, pipeline, Chart(build_axis_scale(pipeline.output_axis), y, (lines,)))

    def build_chart(self, row: int | None = None) -> Chart:
        """Return the preview chart, with the spectrum of `row` highlighted if it is given."""
        if row is None:
            return self.overview_chart
        (lines,) = self.overview_chart.series
        name = self.data.ids[row]
        values = self.pipeline.transform(self.data.values[[row]], [name])
        marked = Series(f"sample {name}", "line", "marked", lines.x, values)
        y = Scale.from_values(self.overview_chart.y.label, lines.y, values)
        return replace(self.overview_chart, y=y, series=(replace(lines, role="guide"), marked))
