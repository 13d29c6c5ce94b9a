"""The chart of the bands that a Gaussian process uses."""

import numpy as np

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.kinds import GP_KIND
from wavepick.engine.models.model import Model, StackingPredictor
from wavepick.engine.report.charts.chart import Chart, CursorPoints, Scale, Series
from wavepick.engine.report.charts.spectra import build_axis_scale, interpolate_spectrum
from wavepick.engine.utils.arrays import FloatArray

_BAR_HEIGHT_FRACTION = 0.45
_MAX_BAR_COUNT = 300


def find_relevance_models(fit: Fit, rank: int) -> list[tuple[Model, float]]:
    """Return the model of `rank` if it has a relevance, or else its ensembles, with weights."""
    model = fit.model(rank)
    if model.relevance is not None:
        return [(model, 1.0)]
    if not isinstance(model.predictor, StackingPredictor):
        return []
    weights = model.predictor.get_family_weights()
    return [
        (other, weights[other.family])
        for other in fit.models
        if other.kind == GP_KIND and other.family in weights and other.targets == model.targets
    ]


def _build_bars(scale: Scale, x: FloatArray, tops: FloatArray) -> Series:
    """Return a bar for each of `x`, or for the highest in each bin if they are too many to draw."""
    width = float(np.median(np.diff(x))) if len(x) > 1 else 0.0
    if len(x) > _MAX_BAR_COUNT:
        width = (scale.high - scale.low) / _MAX_BAR_COUNT
        bins, starts = np.unique(scale.compute_bin_indices(x, _MAX_BAR_COUNT), return_index=True)
        x = scale.low + (bins + 0.5) * width
        tops = np.maximum.reduceat(tops, starts)
    return Series("relevance", "bars", "second", x, tops, width)


def build_relevance_chart(fit: Fit, rank: int, mean_spectrum: FloatArray) -> Chart:
    """Return the relevance as bars under `mean_spectrum`, of shape (len(fit.data.axis),).

    `find_relevance_models` must not be empty for `rank`.
    """
    models = find_relevance_models(fit, rank)
    axis = models[0][0].chain.output_axis
    relevance = np.zeros(len(axis))
    for model, weight in models:
        assert model.relevance is not None
        relevance[model.inputs] += weight * model.relevance
    x, mean = interpolate_spectrum(fit.data.axis, mean_spectrum, axis)
    y, bar_tops = Scale.from_values("Mean spectrum", mean).add_bars_below(
        relevance, _BAR_HEIGHT_FRACTION
    )
    columns = np.flatnonzero(relevance)

    def describe_point(index: int) -> str:
        column = columns[index]
        name = f"{axis.labels[column]} {axis.unit}".strip()
        return f"{name}: relevance {relevance[column] / relevance.mean():.2g} times the mean"

    x_scale = Scale.from_values(build_axis_scale(axis).label, x)
    return Chart(
        x_scale,
        y,
        (
            _build_bars(x_scale, x[columns], bar_tops[columns]),
            Series("", "line", "main", x, mean),
        ),
        cursor_points=CursorPoints("column", columns, x[columns], mean[columns], describe_point),
    )
