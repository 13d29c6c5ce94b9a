"""Charts of a classifier."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.prediction import predict
from wavepick.engine.report.charts.chart import Chart, Series
from wavepick.engine.report.charts.samples import (
    SamplePoints,
    build_horizontal_line,
    get_class_names,
)
from wavepick.engine.utils.arrays import IntArray


def build_class_chart(
    fit: Fit, rank: int, rows: IntArray, excluded: Container[str], *, show_margin: bool = False
) -> Chart:
    """Return a chart of each sample's own-class score, grouped by class.

    With `show_margin`, plot that score minus the next highest. A sample whose class the model lacks
    uses its highest score.
    """
    classes = fit.model(rank).classes
    names = np.array(get_class_names(fit, rows))
    assert classes is not None
    order = np.argsort(names, kind="stable")
    rows = rows[order]
    names = names[order]
    results = predict(fit, fit.data.take(rows), rank)
    scores = results.predicted
    predicted_classes = np.array(results.classes)
    own_class_mask = names[:, None] == np.array(classes.names)
    unknown_class_mask = ~own_class_mask.any(axis=1)
    own_class_mask[unknown_class_mask, scores[unknown_class_mask].argmax(axis=1)] = True
    own_score = scores[own_class_mask]
    # A single class has no rival but its limit.
    rival_scores = np.where(own_class_mask, -np.inf, scores) if scores.shape[1] > 1 else classes.low
    margin = own_score - rival_scores.max(axis=-1)
    x = np.arange(1.0, len(rows) + 1)
    spans = {name: x[names == name] for name in dict.fromkeys(names.tolist())}
    lines: list[Series] = [build_horizontal_line("tie", [0.0], x)] if show_margin else []
    for name, low, high in zip(classes.names, classes.low, classes.high, strict=True):
        limits = [limit for limit in (low, high) if np.isfinite(limit)]
        if limits and not show_margin:
            lines.append(build_horizontal_line("" if lines else "accepted", limits, spans[name]))
    chart = replace(SamplePoints.from_fit(fit, rows), classes=names.tolist()).build_chart(
        ("sample", x),
        ("Lead over next class", margin) if show_margin else ("Own class's score", own_score),
        excluded,
        lambda index: (
            f"{predicted_classes[index]}, score {own_score[index]:.3f}, lead {margin[index]:.3f}"
        ),
        (predicted_classes != names) - margin,
        ("wrong or none", predicted_classes != names),
        lines,
    )
    bands = tuple((name, span[0] - 0.5, span[-1] + 0.5) for name, span in spans.items())
    # Reserve space at the top for the class names.
    y = replace(chart.y, high=chart.y.high + (chart.y.high - chart.y.low) / 6)
    return replace(chart, y=y, bands=bands)
