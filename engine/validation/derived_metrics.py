"""Metrics that are derived from a finished fit's stored errors and its predictions."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.validation.references import extract_fit_references


def compute_pooled_rmse(statistics: Sequence[Mapping[str, float]], key: str) -> float | None:
    """Return the root mean square of statistic `key` over the targets, or None if one lacks it."""
    if any(key not in metrics for metrics in statistics):
        return None
    return math.hypot(*(metrics[key] for metrics in statistics)) / math.sqrt(len(statistics))


def compute_nested_accuracy(fit: Fit, class_names: Sequence[str]) -> float:
    """Return the fraction of calibration rows whose own class has the highest nested CV score."""
    references = extract_fit_references(fit)
    columns = [references.targets.index(name) for name in class_names]
    indicators = references.values[fit.get_rows(RowRole.CALIBRATION)][:, columns]
    scores = indicators - np.column_stack([fit.headline_errors[name] for name in class_names])
    return float(np.mean(scores.argmax(axis=1) == indicators.argmax(axis=1)))


def count_within_intervals(reference: FloatArray, lower: FloatArray, upper: FloatArray) -> int:
    """Return the number of `reference` values in their closed interval [`lower`, `upper`]."""
    return int(((lower <= reference) & (reference <= upper)).sum())
