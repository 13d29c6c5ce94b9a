"""Inference on the agreement of results with references. Each array has one entry per sample."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from wavepick.engine.utils.arrays import BoolArray, FloatArray
from wavepick.engine.validation.metrics import RegressionMetrics, compute_regression_metrics

ALPHA = 0.05
MIN_SAMPLE_COUNT = 3
_MAX_LEVEL_COUNT = 5
_MIN_SAMPLES_PER_LEVEL = 4
_ROUNDING_TOLERANCE = 1e-12  # relative to the largest reference


class Estimate(NamedTuple):
    """A value with its 1 - ALPHA confidence interval, and the P value of its test if it has one."""

    value: float
    lower: float
    upper: float
    p_value: float | None = None


class ExpectedError(NamedTuple):
    """The RMSE that the calibration predicted, its degrees of freedom, and how it was measured."""

    rmse: float
    dof: int
    source: str


class LevelAccuracy(NamedTuple):
    """The errors in one range of the reference. `recovery` is mean predicted / mean reference."""

    low: float
    high: float
    sample_count: int
    bias: float
    rmsep: float
    recovery_percent: float | None


class Agreement(NamedTuple):
    """The statistics of one numeric property. An error is reference - predicted.

    Attributes:
        bias: Tested against 0, two-sided.
        sep: Tested against the expected error, one-sided.
        slope, intercept: Of reference on predicted, tested against 1 and 0. None if either
            variable is constant.
    """

    metrics: RegressionMetrics
    bias: Estimate
    sep: Estimate
    slope: Estimate | None
    intercept: Estimate | None
    levels: tuple[LevelAccuracy, ...]

    @property
    def significant_tests(self) -> list[str]:
        """The names of the tests with a P value under ALPHA, without correction."""
        estimates = {"bias": self.bias, "slope": self.slope, "SEP": self.sep}
        return [
            name
            for name, estimate in estimates.items()
            if estimate and estimate.p_value is not None and estimate.p_value < ALPHA
        ]


def compute_agreement(
    reference: FloatArray, predicted: FloatArray, expected_error: ExpectedError | None
) -> Agreement | None:
    """Return the statistics of finite values, or None for fewer than MIN_SAMPLE_COUNT samples."""
    sample_count = len(reference)
    metrics = compute_regression_metrics(reference, predicted)
    if sample_count < MIN_SAMPLE_COUNT or metrics is None or metrics.sep is None:
        return None
    dof = sample_count - 1
    slope = None
    intercept = None
    if metrics.slope is not None:
        slope, intercept = _estimate_line(reference, predicted, metrics.slope)
    return Agreement(
        metrics,
        _build_t_estimate(metrics.bias, metrics.sep / math.sqrt(sample_count), dof, 0),
        _estimate_sep(metrics.sep, dof, expected_error),
        slope,
        intercept,
        _compute_level_accuracies(reference, predicted),
    )


def _build_t_estimate(value: float, standard_error: float, dof: int, null_value: float) -> Estimate:
    half_width = float(special.stdtrit(dof, 1 - ALPHA / 2)) * standard_error
    if standard_error:
        p_value = 2 * float(special.stdtr(dof, -abs(value - null_value) / standard_error))
    else:
        p_value = float(value == null_value)
    return Estimate(value, value - half_width, value + half_width, p_value)


def _estimate_line(
    reference: FloatArray, predicted: FloatArray, slope: float
) -> tuple[Estimate, Estimate]:
    sample_count = len(reference)
    dof = sample_count - 2
    mean_predicted = float(predicted.mean())
    intercept = float(reference.mean()) - slope * mean_predicted
    variance = float(np.sum((reference - intercept - slope * predicted) ** 2)) / dof
    slope_variance = variance / float(np.sum((predicted - mean_predicted) ** 2))
    intercept_variance = variance / sample_count + slope_variance * mean_predicted**2
    return (
        _build_t_estimate(slope, math.sqrt(slope_variance), dof, 1),
        _build_t_estimate(intercept, math.sqrt(intercept_variance), dof, 0),
    )


def _estimate_sep(sep: float, dof: int, expected_error: ExpectedError | None) -> Estimate:
    lower, upper = sep * np.sqrt(dof / special.chdtri(dof, [ALPHA / 2, 1 - ALPHA / 2]))
    p_value = None
    if expected_error:
        p_value = float(special.fdtrc(dof, expected_error.dof, (sep / expected_error.rmse) ** 2))
    return Estimate(sep, float(lower), float(upper), p_value)


def _compute_level_accuracies(
    reference: FloatArray, predicted: FloatArray
) -> tuple[LevelAccuracy, ...]:
    """Split at quantiles of `reference`, or at its distinct values if few are repeated often."""
    distinct_values, levels = np.unique(reference, return_inverse=True)
    if len(distinct_values) > min(_MAX_LEVEL_COUNT, len(reference) // 2):
        level_count = min(_MAX_LEVEL_COUNT, max(1, len(reference) // _MIN_SAMPLES_PER_LEVEL))
        bounds = np.quantile(reference, np.arange(1, level_count) / level_count)
        levels = np.searchsorted(bounds, reference)
    accuracies = []
    for level in np.unique(levels):
        values = reference[levels == level]
        errors = values - predicted[levels == level]
        bias = float(errors.mean())
        accuracies.append(
            LevelAccuracy(
                low=float(values.min()),
                high=float(values.max()),
                sample_count=len(values),
                bias=bias,
                rmsep=math.sqrt(np.mean(errors**2)),
                recovery_percent=100 - 100 * bias / float(values.mean())
                if values.min() > 0
                else None,
            )
        )
    return tuple(accuracies)


def find_error_outliers(reference: FloatArray, predicted: FloatArray) -> BoolArray:
    """Return the samples that Grubbs' two-sided test at ALPHA rejects, one after another."""
    errors = reference - predicted
    is_outlier = np.zeros(len(errors), dtype=bool)
    min_std = _ROUNDING_TOLERANCE * np.abs(reference).max(initial=0)
    while (sample_count := int((~is_outlier).sum())) > MIN_SAMPLE_COUNT:
        retained = errors[~is_outlier]
        deviations = np.where(is_outlier, 0, np.abs(errors - retained.mean()))
        t_squared = special.stdtrit(sample_count - 2, ALPHA / (2 * sample_count)) ** 2
        critical_value = (sample_count - 1) * math.sqrt(
            t_squared / (sample_count * (sample_count - 2 + t_squared))
        )
        if deviations.max() <= critical_value * max(retained.std(ddof=1), min_std):
            break
        is_outlier[deviations.argmax()] = True
    return is_outlier


def estimate_percentage(count: int, total: int) -> Estimate:
    """Return 100 * `count` / `total`, with its Clopper-Pearson interval."""
    lower = special.betaincinv(count, total - count + 1, ALPHA / 2) if count else 0
    upper = special.betaincinv(count + 1, total - count, 1 - ALPHA / 2) if count < total else 1
    return Estimate(100 * count / total, 100 * float(lower), 100 * float(upper))
