"""Figures of merit of predictions against reference values. An error is reference - predicted."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wavepick.engine.models.model import NO_CLASS
from wavepick.engine.utils.arrays import FloatArray

MIN_ACCEPTABLE_RPD = 3.0
LOW_RPD_MESSAGE = (
    f"An RPD under {MIN_ACCEPTABLE_RPD:g} means that the SEP is over a third of the standard "
    "deviation of the references."
)


class RegressionMetrics(NamedTuple):
    """Figures of merit of a regression. A metric is None where its denominator is zero.

    Attributes:
        n: The number of rows.
        sep: The standard deviation of the errors.
        slope: The slope of the references regressed on the predictions.
        rpd: The standard deviation of the references divided by `sep`.
        rer: The range of the references divided by `sep`.
        mape: The mean absolute error relative to the reference, in percent.
    """

    n: int
    rmse: float
    bias: float
    sep: float | None
    slope: float | None
    r2: float | None
    rpd: float | None
    rer: float | None
    mae: float
    mape: float | None

    @property
    def has_low_rpd(self) -> bool:
        return self.rpd is not None and self.rpd < MIN_ACCEPTABLE_RPD


METRIC_LABELS = {
    "n": "Spectra",
    "rmse": "RMSE",
    "bias": "Bias",
    "sep": "SEP",
    "slope": "Slope (reference on predicted)",
    "r2": "r2",
    "rpd": "RPD",
    "rer": "RER",
    "mae": "MAE",
    "mape": "MAPE (%)",
}


def compute_regression_metrics(
    reference: FloatArray, predicted: FloatArray
) -> RegressionMetrics | None:
    """Return the metrics of the rows where both values are finite, or None if there are none."""
    is_finite = np.isfinite(reference) & np.isfinite(predicted)
    y = reference[is_finite]
    y_predicted = predicted[is_finite]
    if not len(y):
        return None
    errors = y - y_predicted
    centred = y - y.mean()
    y_range = float(np.ptp(y))
    total_ss = float(centred @ centred)
    sep = float(errors.std(ddof=1)) if len(y) > 1 else None
    centred_predicted = y_predicted - y_predicted.mean()
    slope = None
    if y_range and np.ptp(y_predicted):
        slope = float(centred @ centred_predicted / (centred_predicted @ centred_predicted))
    return RegressionMetrics(
        n=len(y),
        rmse=math.sqrt(np.mean(errors**2)),
        bias=float(errors.mean()),
        sep=sep,
        slope=slope,
        r2=1 - float(errors @ errors) / total_ss if y_range else None,
        rpd=float(y.std(ddof=1)) / sep if sep else None,
        rer=y_range / sep if sep else None,
        mae=float(np.abs(errors).mean()),
        mape=100 * float(np.abs(errors / y).mean()) if y.all() else None,
    )


class ClassificationMetrics(NamedTuple):
    """Row counts and accuracy. `unassigned` rows are in no class, and count as incorrect."""

    n: int
    correct: int
    unassigned: int
    accuracy: float

    @property
    def description(self) -> str:
        suffix = f", and {self.unassigned:,} in no class" if self.unassigned else ""
        return f"{self.correct:,} of {self.n:,} are classified correctly{suffix}"


def compute_classification_metrics(
    reference: Sequence[str], predicted: Sequence[str]
) -> ClassificationMetrics | None:
    """Return the metrics of the rows where both labels are present, or None if there are none."""
    pairs = [
        (true_label.strip(), label)
        for true_label, label in zip(reference, predicted, strict=True)
        if true_label.strip() and label
    ]
    if not pairs:
        return None
    correct_count = sum(true_label.casefold() == label.casefold() for true_label, label in pairs)
    unassigned_count = sum(label == NO_CLASS for _, label in pairs)
    accuracy = correct_count / len(pairs)
    return ClassificationMetrics(len(pairs), correct_count, unassigned_count, accuracy)


_QUINTILE_KEYS = tuple(f"q{number}_err" for number in range(1, 6))


def compute_fit_statistics(
    sse: ArrayLike, ssm: float, row_count: int, parameter_count: ArrayLike
) -> dict[str, FloatArray]:
    """Return r2, se, f, aicc, bic, mdl and dof for each model, with NaN where undefined.

    sse: the sum of squared errors of each model. ssm: the sum of squares of y about its mean.
    parameter_count: the number of coefficients, including the constant.
    """
    sse, parameter_counts = np.broadcast_arrays(
        np.asarray(sse, float), np.asarray(parameter_count, float)
    )
    dof = np.where(row_count > parameter_counts, row_count - parameter_counts, np.nan)
    estimated_counts = parameter_counts + 1  # the error variance is estimated too
    aicc_dof = np.where(dof > 2, dof - 2, np.nan)
    with np.errstate(all="ignore"):
        f_value = ((ssm - sse) / (parameter_counts - 1)) / (sse / dof)
        deviance = row_count * (np.log(2 * np.pi * sse / row_count) + 1)
        code_length = row_count * (np.log(2 * np.pi * sse / (row_count - estimated_counts)) + 1)
        aicc_correction = 2 * estimated_counts * (estimated_counts + 1) / aicc_dof
        statistics = {
            "r2": 1 - sse / ssm,
            "se": np.sqrt(sse / dof),
            "f": f_value,
            "aicc": deviance + 2 * estimated_counts + aicc_correction,
            "bic": deviance + estimated_counts * math.log(row_count),
            "mdl": code_length + estimated_counts * np.log(f_value) + 2 * math.log(row_count),
            "dof": dof,
        }
    return {key: np.where(np.isfinite(value), value, np.nan) for key, value in statistics.items()}


def compute_quintile_bounds(y: FloatArray) -> FloatArray:
    """Return the six bounds of the quintiles of `y`, from its minimum to its maximum."""
    return np.asarray(np.percentile(y, [0, 20, 40, 60, 80, 100]))


def compute_prediction_statistics(
    errors: FloatArray, y: FloatArray, parameter_count: ArrayLike, required_key: str | None = None
) -> dict[str, FloatArray]:
    """Return the `pred_` statistics, rmsecv and absolute error summaries of each model.

    errors: held-out errors, shape (model_count, row_count). Pass only rows that were held out.
    y: shape (row_count,).
    required_key: if given, statistics other than this one may be omitted.
    """
    row_count = len(y)
    press = np.einsum("ij,ij->i", errors, errors)
    fit_statistics = compute_fit_statistics(
        press, float(np.sum((y - y.mean()) ** 2)), row_count, parameter_count
    )
    statistics = {f"pred_{key}": value for key, value in fit_statistics.items()}
    statistics["rmsecv"] = np.sqrt(press / row_count)
    if required_key in statistics:
        return statistics
    absolute_errors = np.abs(errors)
    statistics["avg_err"] = absolute_errors.mean(axis=1)
    if required_key in (None, "median_err"):
        statistics["median_err"] = np.median(absolute_errors, axis=1)
    quintiles = np.searchsorted(compute_quintile_bounds(y)[1:-1], y, side="left")
    for quintile, key in enumerate(_QUINTILE_KEYS):
        is_member = quintiles == quintile
        if is_member.any():
            statistics[key] = absolute_errors[:, is_member].mean(axis=1)
        else:
            statistics[key] = np.full_like(press, np.nan)
    return statistics


def iter_model_statistics(table: Mapping[str, FloatArray]) -> Iterable[dict[str, float]]:
    """Yield the statistics of each model in `table`, omitting NaN values."""
    for row in zip(*(column.tolist() for column in table.values()), strict=True):
        yield {key: value for key, value in zip(table, row, strict=True) if not math.isnan(value)}
