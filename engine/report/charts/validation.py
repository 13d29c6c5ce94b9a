"""The charts of a validation on an independent set."""

import numpy as np

from wavepick.engine.report.charts.chart import Chart, Scale, Series
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.validation.validation_result import PropertyValidation


def build_agreement_chart(result: PropertyValidation) -> Chart:
    """Return reference against predicted, with the line of equality and the fitted line."""
    reference, predicted = _get_values(result)
    unit = _format_unit(result)
    x_scale = Scale.from_values(f"Predicted{unit}", reference, predicted)
    ends = np.array([x_scale.low, x_scale.high])
    lines = [Series("equality", "line", "limit", ends, ends)]
    if (agreement := result.agreement) and agreement.slope and agreement.intercept:
        fitted = agreement.intercept.value + agreement.slope.value * ends
        lines.append(Series("fitted line", "line", "second", ends, fitted))
    y_scale = Scale(f"Reference{unit}", x_scale.low, x_scale.high)
    return Chart(x_scale, y_scale, (*lines, *_build_points(result, predicted, reference)))


def build_error_chart(result: PropertyValidation) -> Chart:
    """Return each sample's error against its result, with the bias and 2 SEP on each side."""
    assert result.agreement
    reference, predicted = _get_values(result)
    errors = reference - predicted
    unit = _format_unit(result)
    x_scale = Scale.from_values(f"Predicted{unit}", predicted)
    ends = np.array([x_scale.low, x_scale.high])
    bias = np.full(2, result.agreement.bias.value, dtype=np.float64)
    bounds = bias + np.array([[-2], [2]]) * result.agreement.sep.value
    series = (
        Series("", "line", "guide", ends, np.zeros(2)),
        Series("bias", "line", "second", ends, bias),
        Series("bias ± 2 SEP", "line", "limit", ends, bounds),
        *_build_points(result, predicted, errors),
    )
    return Chart(x_scale, Scale.from_values(f"Error{unit}", errors, bounds, 0), series)


def build_class_accuracy_chart(result: PropertyValidation) -> Chart:
    """Return a bar for the sensitivity of each class that has samples."""
    rates = {item.name: item.sensitivity.value for item in result.classes if item.sensitivity}
    centres = np.arange(0.5, len(rates), dtype=np.float64)
    return Chart(
        Scale("", 0, max(1, len(rates)), has_ticks=False),
        Scale("Samples given their class (%)", 0, 100),
        (Series("", "bars", "main", centres, np.array(list(rates.values())), bar_width=0.5),),
        bands=tuple((name, index, index + 1) for index, name in enumerate(rates)),
    )


def _format_unit(result: PropertyValidation) -> str:
    unit = result.fit.identity.get_unit(result.y)
    return f" ({unit})" if unit else ""


def _get_values(result: PropertyValidation) -> tuple[FloatArray, FloatArray]:
    values = np.array([(sample.reference, sample.predicted) for sample in result.used_samples])
    return values[:, 0], values[:, 1]


def _build_points(result: PropertyValidation, x: FloatArray, y: FloatArray) -> list[Series]:
    is_outlier = np.array([sample.is_outlier for sample in result.used_samples])
    return [
        Series("sample", "points", "main", x[~is_outlier], y[~is_outlier]),
        Series("outlier", "points", "marked", x[is_outlier], y[is_outlier]),
    ]
