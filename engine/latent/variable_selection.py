"""Wavelength selection from a PLS model: Hotelling's T2 on its weights, and UVE."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy from scipy import special

from wavepick.engine.latent.cross_validation import (
    GramOperator,
    compute_pls_duals,
    compute_press,
    cross_validate_pls,
)
from wavepick.engine.latent.factor_count import choose_factor_count
from wavepick.engine.latent.factors import fit_pls
from wavepick.engine.latent.trainers import LatentProblem
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.principal import compute_t2_limit

_ALPHAS = (0.01, 0.05, 0.1, 0.15, 0.2)
_MIN_T2_COLUMN_COUNT = 5


@dataclass(frozen=True, eq=False)
class VariableSelection:
    """The columns whose `importance` exceeds `cutoff`.

    columns: ascending indices; it may be empty.
    importance: one value per column of the problem.
    factor_count: of the PLS model that gave `importance`.
    alpha: the significance level of the T2 limit.
    """

    columns: IntArray
    importance: FloatArray
    cutoff: float
    factor_count: int
    alpha: float | None = None


VariableSelector = Callable[[LatentProblem], VariableSelection]


def _tune_factor_count(problem: LatentProblem) -> int:
    max_count = len(problem.fit_pls())
    errors = cross_validate_pls(
        problem.gram, problem.y, problem.tuning_splits, max_count, problem.stop_event
    )
    return max(1, choose_factor_count(errors, problem.settings.factor_rule, problem.settings.seed))


def select_by_t2(problem: LatentProblem) -> VariableSelection:
    """Select columns by T2 (Mehmood 2016), at `t2_alpha` or else a cross-validated alpha."""
    column_count = problem.x.shape[1]
    if column_count <= _MIN_T2_COLUMN_COUNT:
        return VariableSelection(np.arange(column_count), np.ones(column_count), 0.0, 0)
    weights = fit_pls(
        problem.x, problem.y, min(_tune_factor_count(problem), column_count - 2)
    ).weights
    factor_count = weights.shape[1]
    centred = weights - weights.mean(axis=0)
    t2 = (column_count - 1) * np.einsum("ja,aj->j", centred, np.linalg.pinv(centred, rcond=1e-10))
    ranking = np.argsort(-t2, kind="stable")

    def select_at_alpha(alpha: float) -> VariableSelection:
        if problem.settings.t2_limit == "beta":
            limit = compute_t2_limit(column_count, factor_count, 1 - alpha) or 0.0
        else:
            residual_dof = column_count - factor_count
            limit = (
                factor_count
                * (column_count - 1)
                / residual_dof
                * float(special.fdtri(factor_count, residual_dof, 1 - alpha))
            )
        selected_count = max(int(np.count_nonzero(t2 > limit)), _MIN_T2_COLUMN_COUNT)
        cutoff = (
            limit if t2[ranking[selected_count - 1]] > limit else float(t2[ranking[selected_count]])
        )
        return VariableSelection(np.sort(ranking[:selected_count]), t2, cutoff, factor_count, alpha)

    def compute_min_press(selection: VariableSelection) -> float:
        gram = GramOperator.from_spectra(problem.x[:, selection.columns])
        max_factor_count = min(problem.max_factor_count, len(selection.columns))
        errors = cross_validate_pls(
            gram, problem.y, problem.tuning_splits, max_factor_count, problem.stop_event
        )
        return float(compute_press(errors[1:]).min())

    if problem.settings.t2_alpha:
        return select_at_alpha(problem.settings.t2_alpha)
    return min(map(select_at_alpha, _ALPHAS), key=compute_min_press)


def select_by_uve(problem: LatentProblem) -> VariableSelection:
    """Select columns with more stable coefficients than noise (Centner and others 1996).

    The noise columns are too small to change the fit, and stability does not depend on their scale,
    so they are not appended to `x`: their coefficients follow from the same dual vectors.
    """
    x = problem.x
    factor_count = _tune_factor_count(problem)
    duals = compute_pls_duals(
        problem.gram, problem.y, problem.jackknife_splits, factor_count, problem.stop_event
    )

    def compute_stability(columns: FloatArray) -> FloatArray:
        coefficients = duals.reshape(-1, len(x)) @ (columns - columns.mean(axis=0))
        coefficients = coefficients.reshape(*duals.shape[:2], -1)
        stds = coefficients.std(axis=0, ddof=1)
        stds[(stds == 0) | (np.ptp(columns, axis=0) == 0)] = np.inf
        return np.asarray((np.abs(coefficients.mean(axis=0)) / stds).max(axis=0))

    noise = np.random.default_rng(problem.settings.seed).random(x.shape)
    cutoff = float(np.percentile(compute_stability(noise), problem.settings.uve_percentile))
    importance = compute_stability(x)
    return VariableSelection(np.flatnonzero(importance > cutoff), importance, cutoff, factor_count)


SELECTORS: dict[str, VariableSelector] = {"t2": select_by_t2, "uve": select_by_uve}
