"""Errors against the number of factors."""

from dataclasses import dataclass
from threading import Event
from typing import get_args

import numpy as np

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.latent.cross_validation import (
    GramOperator,
    aggregate_errors_by_row,
    compute_max_factor_count,
    compute_press,
    cross_validate_pls,
)
from wavepick.engine.latent.diagnostics.context import (
    LATENT_KINDS,
    PLS_KINDS,
    DiagnosticContext,
    ProgressCallback,
)
from wavepick.engine.latent.factor_count import choose_factor_count
from wavepick.engine.latent.trainers import LatentProblem
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.settings import FactorRule, FactorValidation
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.splitters import (
    Splits,
    build_inner_splits,
    split_leave_one_out,
    split_monte_carlo,
)

_MONTE_CARLO_SPLIT_COUNT = 200
_MONTE_CARLO_TEST_FRACTION = 0.3


@dataclass(frozen=True, eq=False)
class FactorCurve:
    """Metrics of shape (factor counts, targets), indexed by factor count; 0 is the mean.

    rmsep: None without test rows.
    r2x: (factor counts,), cumulative; None for a nonlinear model.
    suggested: the entry of `factor_count_by_rule` for the `factor_rule` setting.
    """

    targets: tuple[str, ...]
    validation_description: str
    rmsec: FloatArray
    rmsecv: FloatArray
    rmsep: FloatArray | None
    press: FloatArray
    r2x: FloatArray | None
    r2y: FloatArray
    q2: FloatArray
    factor_count_by_rule: dict[str, int]
    suggested: int


def factor_curve(
    fit: Fit,
    rank: int | None = None,
    validation: FactorValidation | None = None,
    stop: Event | None = None,
) -> FactorCurve:
    """Return the errors against the factor count, for a model's method and preprocessing.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    validation: the validation scheme; by default, the fit's `factor_validation`.
    stop: once set, the function raises Stopped.
    """
    context = DiagnosticContext.from_fit(fit, rank, LATENT_KINDS, stop)
    scheme = validation or fit.settings.factor_validation
    is_linear = context.method.has_loadings
    regression = context.method.trainer(context.problem)
    x = context.problem.x
    y = context.problem.y

    def compute_errors(spectra: FloatArray, references: FloatArray) -> FloatArray:
        predicted: FloatArray = np.stack(
            [
                np.broadcast_to(y.mean(axis=0), references.shape),
                *(predictor(spectra) for predictor in regression.predictors),
            ]
        )
        return references - predicted

    residuals = compute_errors(x, y)
    if scheme == "leverage":
        if not is_linear:
            raise SettingsError(
                f"Leverage validation is for linear models, and this is {context.model.kind}.",
                "factor_validation",
                hint=t"Use {Parameter('factor_validation', 'kfold')}.",
            )
        description = "leverage correction"
        validated_y = y
        leverages = np.stack(
            [
                regression.factor_model.build_leverage(factor_count)(x)
                for factor_count in range(len(residuals))
            ]
        )
        is_defined = (leverages < 1 - 1e-9).all(axis=1)
        errors = residuals[is_defined] / (1 - leverages[is_defined, :, None])
        mean_squares = (errors**2).mean(axis=1)
    else:
        description, requested_splits = _build_splits(scheme, context.problem)
        splits = regression.select_splits(requested_splits)
        description = description if splits is requested_splits else f"{len(splits)} folds"
        validated_y = y[splits.predicted_rows]
        split_errors = regression.cross_validate(splits)
        split_errors = split_errors[: compute_max_factor_count(len(y), splits) + 1]
        errors = aggregate_errors_by_row(split_errors, splits)
        if scheme == "monte-carlo":
            # A row's mean error would hide the variance that surplus factors add.
            errors = np.copysign(np.sqrt(aggregate_errors_by_row(split_errors**2, splits)), errors)
        mean_squares = ((split_errors if scheme == "monte-carlo" else errors) ** 2).mean(axis=1)

    curve_length = len(errors)
    rmsep = None
    r2x = None
    if len(test_rows := context.get_rows(RowRole.TEST)):
        test_errors = compute_errors(
            context.preprocess_spectra(test_rows)[:, context.model.inputs],
            context.get_references(test_rows),
        )
        rmsep = np.sqrt((test_errors[:curve_length] ** 2).mean(axis=1))
    if is_linear:
        subspace = regression.factor_model.subspace
        variance_fractions = (
            subspace.variances * (subspace.loadings**2).sum(axis=0) / x.var(axis=0, ddof=1).sum()
        )
        r2x = np.append(0.0, variance_fractions.cumsum())[:curve_length]
    calibration_mse = (residuals[:curve_length] ** 2).mean(axis=1)
    factor_count_by_rule = {
        rule: choose_factor_count(errors, rule, fit.settings.seed) for rule in get_args(FactorRule)
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        r2y = 1 - calibration_mse / y.var(axis=0)
        q2 = 1 - mean_squares / validated_y.var(axis=0)
    return FactorCurve(
        targets=context.model.targets,
        validation_description=description,
        rmsec=np.sqrt(calibration_mse),
        rmsecv=np.sqrt(mean_squares),
        rmsep=rmsep,
        press=mean_squares * len(validated_y),
        r2x=r2x,
        r2y=r2y,
        q2=q2,
        factor_count_by_rule=factor_count_by_rule,
        suggested=factor_count_by_rule[fit.settings.factor_rule],
    )


def _build_splits(scheme: str, problem: LatentProblem) -> tuple[str, Splits]:
    settings = problem.settings
    groups = problem.groups
    scheme = settings.validation if scheme == "same" else scheme
    if scheme == "loo":
        return "leave-one-out", split_leave_one_out(groups)
    if scheme == "kfold":
        return f"{len(problem.tuning_splits)} folds", problem.tuning_splits
    if scheme == "monte-carlo":
        test_row_count = max(1, round(_MONTE_CARLO_TEST_FRACTION * len(groups)))
        splits = split_monte_carlo(groups, test_row_count, _MONTE_CARLO_SPLIT_COUNT, settings.seed)
        return f"Monte Carlo, {len(splits)} splits", splits
    return f"{settings.repeats} random samples", build_inner_splits(settings, groups)


@dataclass(frozen=True, eq=False)
class WaveletSurface:
    """The k-fold RMSECV of PLS against Haar scale and factor count, pooled over the targets.

    coefficient_counts: (scales,), the number of Haar coefficients at each scale.
    rmsecv: (scales, factor counts); NaN where a scale has fewer coefficients than factors.
    optimum: the (scale, factor count) of the lowest RMSECV, both from 0.
    """

    coefficient_counts: IntArray
    rmsecv: FloatArray
    optimum: tuple[int, int]


def wavelet_surface(
    fit: Fit,
    rank: int | None = None,
    stop: Event | None = None,
    report_progress: ProgressCallback | None = None,
) -> WaveletSurface:
    """Cross-validate PLS on the coarsest Haar coefficients, at each resolution.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    stop: once set, the function raises Stopped.
    report_progress: receives the completed fraction.
    """
    context = DiagnosticContext.from_fit(fit, rank, PLS_KINDS, stop, report_progress)
    problem = context.full_spectrum_problem
    x = problem.x
    y = problem.y
    splits = problem.tuning_splits
    scale_count = max(1, (x.shape[1] - 1).bit_length())
    padded = np.pad(x, [(0, 0), (0, 2**scale_count - x.shape[1])], mode="edge")
    coefficient_counts = 2 ** np.arange(1, scale_count + 1)
    max_factor_count = min(len(problem.fit_pls()), compute_max_factor_count(len(y), splits))
    rmsecv = np.full((scale_count, max_factor_count + 1), np.nan)
    for scale, block_count in enumerate(context.iter_with_progress(coefficient_counts.tolist())):
        # These Haar coefficients are a rotation of the block means; PLS is rotation invariant.
        block_means = padded.reshape(len(x), block_count, -1).mean(axis=2)
        factor_count = min(max_factor_count, block_count)
        errors = cross_validate_pls(
            GramOperator.from_spectra(block_means), y, splits, factor_count, stop
        )
        rmsecv[scale, : factor_count + 1] = np.sqrt(compute_press(errors) / y.size)
    best_scale, best_count = divmod(int(np.nanargmin(rmsecv)), max_factor_count + 1)
    return WaveletSurface(coefficient_counts, rmsecv, (best_scale, best_count))
