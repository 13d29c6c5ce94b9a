"""Coefficient tests and the analysis of variance of a least-squares model."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import fdtrc, stdtr

from wavepick.engine.models.model import Model
from wavepick.engine.models.predictors import Leverage
from wavepick.engine.utils.arrays import FloatArray


class CoefficientStatistics(NamedTuple):
    """Each field has shape (term_count,), with the constant first. P values are two-sided."""

    standard_errors: FloatArray
    t_values: FloatArray
    lower_bounds: FloatArray
    upper_bounds: FloatArray
    p_values: FloatArray


class AnovaRow(NamedTuple):
    """One source of variation. A statistic that does not apply to it is None."""

    sum_of_squares: float
    dof: int
    mean_square: float | None = None
    f_value: float | None = None
    p_value: float | None = None


def compute_coefficient_statistics(
    model: Model, target_index: int, coefficients: FloatArray, t_critical: float
) -> CoefficientStatistics:
    """Return t tests and intervals of `t_critical` standard errors for `coefficients`.

    coefficients: shape (input_count + 1,), with the constant first.
    """
    assert isinstance(model.leverage, Leverage)
    statistics = model.statistics[target_index]
    # The constant is the prediction at zero, so its variance factor is the leverage there.
    origin_leverage = model.leverage(np.zeros((1, len(model.inputs))))
    variance_factors = np.append(origin_leverage, np.sum(model.leverage.basis**2, axis=1))
    standard_errors = statistics["se"] * np.sqrt(variance_factors)
    half_widths = t_critical * standard_errors
    with np.errstate(all="ignore"):
        t_values = coefficients / standard_errors
    return CoefficientStatistics(
        standard_errors=standard_errors,
        t_values=t_values,
        lower_bounds=coefficients - half_widths,
        upper_bounds=coefficients + half_widths,
        p_values=2 * stdtr(statistics["dof"], -abs(t_values)),
    )


def compute_anova(
    model: Model, target_index: int, y: FloatArray
) -> tuple[AnovaRow, AnovaRow, AnovaRow]:
    """Return the regression, error and total rows for the calibration references `y`."""
    statistics = model.statistics[target_index]
    weights = model.weighting(y)
    total_ss = float(weights @ (y - np.average(y, weights=weights)) ** 2)
    error_dof = round(statistics["dof"])
    regression_dof = len(model.inputs)
    error_variance = statistics["se"] ** 2
    error_ss = error_variance * error_dof
    regression_ss = total_ss - error_ss
    f_value = statistics.get("f")
    p_value = None if f_value is None else float(fdtrc(regression_dof, error_dof, f_value))
    return (
        AnovaRow(regression_ss, regression_dof, regression_ss / regression_dof, f_value, p_value),
        AnovaRow(error_ss, error_dof, error_variance),
        AnovaRow(total_ss, regression_dof + error_dof),
    )
