"""Spectral outliers (Q and T2) and reference outliers (standardised residuals)."""

from dataclasses import dataclass
from threading import Event

import numpy as np

from wavepick.engine.errors import SettingsError
from wavepick.engine.latent.diagnostics.context import FACTOR_KINDS, DiagnosticContext
from wavepick.engine.latent.outlier_map import (
    OutlierMap,
    compute_control_limits,
    preprocess_valid_rows,
)
from wavepick.engine.latent.robpca import MAX_AUTO_COMPONENT_COUNT, choose_component_count
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.principal import compute_full_scores, compute_held_out_q, fit_pca

MAX_STANDARDISED_RESIDUAL = 3


def outliers(fit: Fit, rank: int | None = None, stop: Event | None = None) -> OutlierMap:
    """Return Q and T2 of every row, on the model's factors or else on principal components.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    stop: once set, the function raises Stopped.
    """
    context = DiagnosticContext(fit, fit.model(rank), stop)
    pipeline = context.model.chain
    rows, preprocessed = preprocess_valid_rows(fit.data, pipeline)
    if context.model.kind in FACTOR_KINDS:
        axis = context.axis
        preprocessed = preprocessed[:, context.model.inputs]
        subspace = context.factor_model.subspace
        x = context.problem.x
        q_by_fold = []
        folds = list(context.problem.tuning_splits.get_test_indices())
        for test_indices in context.iter_with_progress(folds):
            fold_model = context.fit_factor_model(context.problem.drop_rows(test_indices))
            q_by_fold.append(fold_model.subspace.compute_q(x[test_indices]))
        held_out_q = np.concatenate(q_by_fold)
    else:
        axis = pipeline.output_axis
        x = context.full_spectrum_problem.x
        scores = compute_full_scores(x, MAX_AUTO_COMPONENT_COUNT)
        if not (component_count := choose_component_count(scores)):
            raise SettingsError(
                f"After {pipeline.name}, the spectra differ only by rounding, "
                "so none is an outlier.",
                hint="Check the band and the preprocessing.",
            )
        subspace = fit_pca(x, component_count, scores)
        held_out_q = compute_held_out_q(
            x, len(subspace), context.full_spectrum_problem.tuning_splits, scores
        )
    held_out_q = held_out_q[np.argsort(context.full_spectrum_problem.tuning_splits.rows)]
    ids = tuple(fit.data.ids[row] for row in rows)
    is_fitted = np.isin(rows, context.get_rows(RowRole.CALIBRATION))
    limits = compute_control_limits(subspace, x, held_out_q)
    return OutlierMap(rows, ids, is_fitted, axis, preprocessed, subspace, *limits, held_out_q)


@dataclass(frozen=True, eq=False)
class ResidualDiagnostics:
    """The residuals of the calibration `rows`. Arrays other than `leverage` are (rows, targets).

    standardised: NaN at leverage 1, or for a perfect fit.
    is_outlier: true where abs(standardised) exceeds MAX_STANDARDISED_RESIDUAL.
    """

    rows: IntArray
    leverage: FloatArray
    residuals: FloatArray
    standardised: FloatArray
    is_outlier: BoolArray


def standardised_residuals(fit: Fit, rank: int | None = None) -> ResidualDiagnostics:
    """Return (reference - fitted) / (SE * sqrt(1 - leverage)), weighted if the model is.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    """
    context = DiagnosticContext(fit, fit.model(rank))
    model = context.model
    x = context.problem.x
    y = context.problem.y
    weights = model.weighting(y[:, :1])
    residuals = y - model.predictor(x)
    leverage = model.leverage(x) * weights[:, 0]
    se = np.array([statistics.get("se") or np.nan for statistics in model.statistics])
    leverage_complement = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)[:, None]
    standardised = residuals * np.sqrt(weights / leverage_complement) / se
    is_outlier = np.abs(standardised) > MAX_STANDARDISED_RESIDUAL
    return ResidualDiagnostics(
        context.get_rows(RowRole.CALIBRATION), leverage, residuals, standardised, is_outlier
    )
