"""Per-wavelength diagnostics: loadings, VIP, selectivity ratio, jackknife and selection."""

from dataclasses import dataclass
from threading import Event

import numpy as np
from scipy import special

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.latent.cross_validation import (
    compute_pls_duals,
    compute_press,
    cross_validate_pls,
    iter_pcr_folds,
)
from wavepick.engine.latent.diagnostics.context import (
    FACTOR_KINDS,
    DiagnosticContext,
    ProgressCallback,
)
from wavepick.engine.latent.factors import fit_pls
from wavepick.engine.latent.methods import find_latent_method
from wavepick.engine.latent.variable_selection import SELECTORS, VariableSelection, VariableSelector
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.kinds import STACK_KIND
from wavepick.engine.models.model import Model
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.nested_cv import compute_rms
from wavepick.engine.validation.principal import compute_full_scores, compute_loadings


@dataclass(frozen=True, eq=False)
class FactorStructure:
    """The vectors of a linear latent model. Columns are on `axis`.

    scores: (rows, factors), for the calibration `rows` of the data.
    loadings, weights: (columns, factors).
    y_loadings: (factors, targets).
    coefficients, selectivity_ratio: (columns, targets).
    vip: (columns,), with a mean square of 1.
    """

    axis: Axis
    rows: IntArray
    scores: FloatArray
    loadings: FloatArray
    weights: FloatArray
    y_loadings: FloatArray
    coefficients: FloatArray
    vip: FloatArray
    selectivity_ratio: FloatArray


def structure(fit: Fit, rank: int | None = None) -> FactorStructure:
    """Return the scores, loadings, coefficients and variable importances of a linear model.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    """
    context = DiagnosticContext.from_fit(fit, rank, FACTOR_KINDS)
    factor_model = context.factor_model
    x = context.problem.x
    coefficients = factor_model.build_predictor(len(factor_model)).coefficients
    explained = factor_model.subspace.variances * (factor_model.y_loadings**2).sum(axis=1)
    return FactorStructure(
        axis=context.axis,
        rows=context.get_rows(RowRole.CALIBRATION),
        scores=factor_model.scores,
        loadings=factor_model.subspace.loadings,
        weights=factor_model.weights,
        y_loadings=factor_model.y_loadings,
        coefficients=coefficients,
        vip=np.sqrt(x.shape[1] * factor_model.weights**2 @ explained / explained.sum()),
        selectivity_ratio=np.column_stack(
            [_compute_selectivity_ratio(x, vector) for vector in coefficients.T]
        ),
    )


def _compute_selectivity_ratio(x: FloatArray, coefficients: FloatArray) -> FloatArray:
    """Return each column's explained over residual variance after target projection."""
    centred = x - x.mean(axis=0)
    score = centred @ coefficients
    with np.errstate(divide="ignore", invalid="ignore"):
        target_projection = np.outer(score, score @ centred / (score @ score))
        ratio = (target_projection**2).sum(axis=0) / ((centred - target_projection) ** 2).sum(
            axis=0
        )
    return np.where(np.ptp(x, axis=0) > 0, ratio, 0.0)


@dataclass(frozen=True, eq=False)
class JackknifeResult:
    """Arrays of shape (columns, targets), on `axis`. `p_values` are two-sided and approximate."""

    axis: Axis
    fold_count: int
    coefficients: FloatArray
    standard_errors: FloatArray
    lower: FloatArray
    upper: FloatArray
    p_values: FloatArray


def jackknife(
    fit: Fit, rank: int | None = None, level: float = 0.95, stop: Event | None = None
) -> JackknifeResult:
    """Return Martens's jackknife intervals, by k-fold if the fit uses it, else leave-one-out.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    level: the confidence level of the intervals.
    stop: once set, the function raises Stopped.
    """
    context = DiagnosticContext.from_fit(fit, rank, FACTOR_KINDS, stop)
    problem = context.problem
    factor_count = context.model.size
    x = problem.x
    y = problem.y
    uses_kfold = fit.settings.validation == "kfold"
    splits = problem.tuning_splits if uses_kfold else problem.jackknife_splits
    if context.method.is_pcr:
        scores = compute_full_scores(x, factor_count)
        folds = iter_pcr_folds(scores, y, splits, factor_count, stop)
        score_coefficients = np.stack(
            [subspace.loadings @ y_loadings for _, subspace, y_loadings in folds]
        )
        fold_coefficients = np.tensordot(score_coefficients, compute_loadings(x, scores), (1, 1))
    else:
        fold_coefficients = np.tensordot(
            compute_pls_duals(problem.gram, y, splits, factor_count, stop), x - x.mean(axis=0), 1
        )
    coefficients = context.factor_model.build_predictor(factor_count).coefficients
    fold_count = len(splits)
    standard_errors = np.sqrt(
        (fold_count - 1) * ((fold_coefficients.mT - coefficients) ** 2).mean(axis=0)
    )
    t_values = np.divide(
        coefficients, standard_errors, out=np.zeros_like(standard_errors), where=standard_errors > 0
    )
    half_widths = special.stdtrit(fold_count - 1, (1 + level) / 2) * standard_errors
    p_values = 2 * special.stdtr(fold_count - 1, -np.abs(t_values))
    return JackknifeResult(
        context.axis,
        fold_count,
        coefficients,
        standard_errors,
        coefficients - half_widths,
        coefficients + half_widths,
        p_values,
    )


@dataclass(frozen=True)
class PlsMetrics:
    """The errors of PLS at the factor count of lowest k-fold RMSECV, pooled over the targets."""

    factor_count: int
    rmsecv: float
    rmsep: float | None


@dataclass(frozen=True, eq=False)
class SelectionDiagnostics:
    """A wavelength selection on `axis`, and its effect on the PLS error.

    selector_name: a key of SELECTORS.
    selected_metrics: on the selected wavelengths; its RMSECV has selection bias.
    nested_rmsecv: with the selection repeated inside each fold, so without that bias.
    """

    selector_name: str
    axis: Axis
    selection: VariableSelection
    full_spectrum_metrics: PlsMetrics
    selected_metrics: PlsMetrics
    nested_rmsecv: float


def get_selector(fit: Fit, model: Model) -> VariableSelector | None:
    """Return the selector that chose the candidate wavelengths of `model`, or None."""
    if method := find_latent_method(model.kind):
        return method.selector
    return None if model.kind == STACK_KIND else SELECTORS.get(fit.settings.candidates)


def kept_wavelengths(
    fit: Fit,
    rank: int | None = None,
    stop: Event | None = None,
    report_progress: ProgressCallback | None = None,
) -> SelectionDiagnostics:
    """Evaluate the selection of a T2-PLS or UVE-PLS model, or of a fit with `candidates`.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    stop: once set, the function raises Stopped.
    report_progress: receives the completed fraction.
    """
    context = DiagnosticContext(fit, fit.model(rank), stop, report_progress)
    select_variables = get_selector(fit, context.model)
    if select_variables is None:
        raise SettingsError(
            f"Model {fit.resolve_rank(rank)} was built without a selection of wavelengths.",
            "rank",
            hint=t"Fit with {Parameter('method', 't2-pls')} or uve-pls, "
            t"or with {Parameter('candidates', 't2')} or uve.",
        )
    selection = select_variables(context.full_spectrum_problem)
    selected_metrics = _compute_pls_metrics(context, selection.columns)
    return SelectionDiagnostics(
        selector_name=next(
            name for name, selector in SELECTORS.items() if selector is select_variables
        ),
        axis=context.model.chain.output_axis,
        selection=selection,
        full_spectrum_metrics=_compute_pls_metrics(
            context, np.arange(context.full_spectrum_problem.x.shape[1])
        ),
        selected_metrics=selected_metrics,
        nested_rmsecv=_compute_nested_rmsecv(
            context, select_variables, selected_metrics.factor_count
        ),
    )


def _compute_pls_metrics(context: DiagnosticContext, columns: IntArray) -> PlsMetrics:
    problem = context.full_spectrum_problem.select_columns(columns)
    factor_model = problem.fit_pls()
    errors = cross_validate_pls(
        problem.gram, problem.y, problem.tuning_splits, len(factor_model), context.stop_event
    )
    factor_count = int(compute_press(errors).argmin())
    rmsep = None
    if len(test_rows := context.get_rows(RowRole.TEST)):
        predicted = factor_model.build_predictor(factor_count)(
            context.preprocess_spectra(test_rows)[:, columns]
        )
        rmsep = compute_rms(context.get_references(test_rows) - predicted)
    return PlsMetrics(factor_count, compute_rms(errors[factor_count]), rmsep)


def _compute_nested_rmsecv(
    context: DiagnosticContext, select_variables: VariableSelector, factor_count: int
) -> float:
    problem = context.full_spectrum_problem
    errors = []
    for test_indices in context.iter_with_progress(list(problem.tuning_splits.get_test_indices())):
        fold = problem.drop_rows(test_indices)
        x = fold.x
        y = fold.y
        columns = select_variables(fold).columns if fold.groups.any() else np.arange(x.shape[1])
        predictor = fit_pls(x[:, columns], y, factor_count).build_predictor(factor_count)
        errors.append(problem.y[test_indices] - predictor(problem.x[np.ix_(test_indices, columns)]))
    return compute_rms(np.vstack(errors))
