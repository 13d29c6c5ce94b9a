from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.fit_factories import make_fit, make_spectra
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.progress import SizeFinished
from wavepick.engine.report.charts.chart import Scale, Series
from wavepick.engine.report.charts.models import FitCharts
from wavepick.engine.report.charts.progress import build_progress_chart
from wavepick.engine.report.charts.spectra import SpectraPreview, build_histogram, describe_columns
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.axis import Axis


def find_series(chart, label):
    return next(series for series in chart.series if series.label.startswith(label))


@pytest.mark.parametrize("magnitude", [1e-9, 1e-3, 1, 1e4, 1e9])
@pytest.mark.parametrize("values", [(0, 1), (-3.3, 47), (1000.01, 1000.02), (5, 5), (0, 0)])
def test_ticks_are_within_scale_and_labels_match_values(magnitude, values):
    scale = Scale.from_values("", np.multiply(values, magnitude))
    ticks = scale.compute_ticks(6)
    assert 2 <= len(ticks) <= 6
    for value, label in ticks:
        assert 0 <= round((value - scale.low) / (scale.high - scale.low), 6) <= 1
        assert float(label) == pytest.approx(value, abs=(scale.high - scale.low) * 1e-6)


def test_line_decimation_preserves_narrow_peak():
    y = np.zeros(50_000)
    y[31_337] = 1
    line = Series("", "line", "main", np.arange(50_000.0), y)
    ((x_bins, y_bins),) = line.rasterize_traces(Scale("", 0, 50_000), Scale("", 0, 1), 100, 40)
    assert len(x_bins) <= 200
    assert set(x_bins[y_bins == 39]) == {62}


def test_points_and_intervals_match_statsmodels():
    import statsmodels.api as sm

    fit = make_fit()
    y = fit.data.reference("fat")
    order = np.argsort(y)
    oracle = sm.OLS(y, sm.add_constant(fit.data.values[:, [2, 5]])).fit()
    half_width = np.diff(oracle.get_prediction().conf_int(obs=True, alpha=0.01))[order, 0] / 2
    chart = FitCharts(fit).build_predicted_chart(2, 0.99, ())
    assert_allclose(find_series(chart, "fitted").x, y[order])
    assert_allclose(find_series(chart, "fitted").y, oracle.fittedvalues[order])
    assert_allclose(
        find_series(chart, "99% interval").y, [y[order] - half_width, y[order] + half_width]
    )
    assert_allclose([band[2] for band in chart.bands], np.percentile(y, [20, 40, 60, 80, 100]))
    assert_allclose(
        find_series(FitCharts(fit).build_residual_chart(2, 0.99, ()), "fitted").y,
        oracle.resid[order],
    )


def test_excluded_samples_are_separate_series_and_do_not_affect_ranges():
    data = make_spectra()
    outlier_data = replace(data, columns={"fat": ("900", *data.columns["fat"][1:])})
    fit = make_fit(
        outlier_data, roles=[RowRole.EXCLUDED, *[RowRole.TEST] * 4, *[RowRole.CALIBRATION] * 35]
    )
    chart = FitCharts(fit).build_residual_chart(1, 0.95, {"1"})
    assert chart.x.high < 30
    assert chart.y.high < 2
    assert [len(find_series(chart, label).x) for label in ("fitted", "test", "excluded")] == [
        35,
        4,
        1,
    ]
    assert chart.cursor_points.describe_point(39).startswith("Sample 1 (excluded): reference 900")


def test_selection_chart_shows_model_wavelengths_and_usage():
    fit = make_fit()
    chart = FitCharts(fit).build_selection_chart(2)
    assert_allclose(find_series(chart, "this model").x, [1004, 1010])
    assert_allclose(find_series(chart, "this model").y, fit.data.values[:, [2, 5]].mean(axis=0))
    heights = find_series(chart, "use").y - chart.y.low
    assert_allclose(heights / heights[0], [1, 2 / 3, 1 / 3])
    assert chart.cursor_points.describe_point(2).startswith(
        "1022: not in this model; used by 33.3%"
    )


def test_named_descriptors_are_numbered():
    data = replace(make_spectra(), axis=Axis(tuple("abcdefghijklmnopqrst"), None))
    chart = FitCharts(make_fit(data)).build_selection_chart(2)
    assert (chart.x.label, find_series(chart, "this model").x.tolist()) == ("descriptor", [3, 6])


def test_size_chart_uses_best_rank_of_each_size():
    fit = make_fit(sets=[(2, 5, 11), (2, 5), (2, 11), (2,), (5,)])
    chart = FitCharts(fit).build_size_chart(3)
    assert chart.cursor_points.keys.tolist() == [4, 2, 1]
    errors = [fit.model(rank).statistics[0]["rmsecv"] for rank in (4, 2, 1)]
    assert_allclose(find_series(chart, "RMSECV").y, errors)


def test_histogram_counts_only_numeric_cells():
    data = make_spectra(6, oil=["1", "1.5", "<0.05", "", "9", "9"], batch=list("aabbcc"))
    assert describe_columns(data)[1][:2] == ("oil", 4)
    assert build_histogram(data, "oil").series[0].y.tolist() == [2, 2]
    assert build_histogram(data, "batch") is None


def test_preview_applies_preprocessing():
    data = make_spectra()
    row = data.values[3]
    marked = find_series(SpectraPreview.from_spectra(data, "snv").build_chart(3), "sample 4")
    assert_allclose(marked.y[0], (row - row.mean()) / row.std(ddof=1))


def test_progress_chart_upper_limit_is_progress_r2max():
    events = [SizeFinished(1, 0.5, 0.4, 0.3), SizeFinished(2, None, None, None)]
    assert build_progress_chart(events[1:], Settings()) is None
    chart = build_progress_chart(events, Settings(progress_r2max=0.8))
    assert (chart.y.high, find_series(chart, "predicted").y.tolist()) == (0.8, [0.3])
