"""Permutation tests of a model and of its factors. Both use k-fold validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import Event

import numpy as np

from wavepick.engine.latent.cross_validation import (
    compute_max_factor_count,
    compute_press,
    cross_validate_pcr,
    cross_validate_pls,
    iter_pls_steps,
)
from wavepick.engine.latent.diagnostics.context import (
    LATENT_KINDS,
    PLS_KINDS,
    DiagnosticContext,
    ProgressCallback,
)
from wavepick.engine.latent.factors import fit_pls
from wavepick.engine.latent.trainers import LatentProblem
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.principal import compute_full_scores

DEFAULT_PERMUTATION_COUNT = 199
_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class PermutationTestResult:
    """The result of `chance_test`.

    q2: the highest Q2 over the factor counts, pooled over the targets.
    permuted_q2: (shuffles,), the same for each permutation.
    p_value: the probability of so high a Q2 if spectra and references are independent.
    """

    q2: float
    permuted_q2: FloatArray
    p_value: float


def chance_test(
    fit: Fit,
    rank: int | None = None,
    shuffles: int = DEFAULT_PERMUTATION_COUNT,
    stop: Event | None = None,
    report_progress: ProgressCallback | None = None,
) -> PermutationTestResult:
    """Test Q2 against permuted references, repeating all selection and tuning for each.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    shuffles: the number of permutations.
    stop: once set, the function raises Stopped.
    report_progress: receives the completed fraction.
    """
    context = DiagnosticContext.from_fit(fit, rank, LATENT_KINDS, stop, report_progress)
    problem = context.full_spectrum_problem
    method = context.method
    y = problem.y
    splits = problem.tuning_splits
    responses = [y, *(y[order] for order in _iter_permutations(problem, shuffles))]

    def cross_validate_response(response: FloatArray) -> FloatArray:
        permuted_problem = replace(problem, y=response)
        if method.selector:
            permuted_problem = permuted_problem.select_columns(
                method.selector(permuted_problem).columns
            )
        regression = method.trainer(permuted_problem)
        return regression.cross_validate(regression.fallback_splits or splits)

    if method.is_pcr:
        scores = compute_full_scores(problem.x, problem.max_factor_count)
        joint_errors = cross_validate_pcr(
            scores, np.hstack(responses), splits, problem.max_factor_count, stop
        )
        errors = iter(np.split(joint_errors, len(responses), axis=2))
    elif method.is_pls and not method.selector:
        errors = (
            cross_validate_pls(problem.gram, response, splits, problem.max_factor_count, stop)
            for response in context.iter_with_progress(responses)
        )
    else:
        errors = map(cross_validate_response, context.iter_with_progress(responses))
    # An empty selection has only the errors of the mean.
    min_press = np.array(
        [compute_press(curve[1:] if len(curve) > 1 else curve).min() for curve in errors]
    )
    q2 = 1 - min_press / (y.var(axis=0).sum() * len(y))
    return PermutationTestResult(float(q2[0]), q2[1:], float(np.mean(q2 >= q2[0])))


def _iter_permutations(problem: LatentProblem, permutation_count: int) -> Iterator[IntArray]:
    """Yield row permutations. Groups move whole if the references are constant in each group."""
    rng = np.random.default_rng(problem.settings.seed)
    groups = problem.groups
    first_rows = np.unique(groups, return_index=True)[1]
    if not np.array_equal(problem.y, problem.y[first_rows[groups]]):
        first_rows = groups = np.arange(len(groups))
    for _ in range(permutation_count):
        yield rng.permutation(first_rows)[groups]


@dataclass(frozen=True, eq=False)
class CvdSdResult:
    """The result of `cvd_sd`. The arrays run from factor 1 to the first non-significant factor.

    ratios: sqrt(PRESS / RSS of the model with one factor fewer).
    critical_values: the 5% quantile of each ratio under the null hypothesis.
    suggested: the number of significant factors.
    """

    ratios: FloatArray
    critical_values: FloatArray
    suggested: int


def cvd_sd(
    fit: Fit,
    rank: int | None = None,
    shuffles: int = DEFAULT_PERMUTATION_COUNT,
    stop: Event | None = None,
    report_progress: ProgressCallback | None = None,
) -> CvdSdResult:
    """Test each PLS factor in turn against permuted residuals of the model without it.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    shuffles: the number of permutations.
    stop: once set, the function raises Stopped.
    report_progress: receives the completed fraction.
    """
    context = DiagnosticContext.from_fit(fit, rank, PLS_KINDS, stop, report_progress)
    problem = context.problem
    y = problem.y
    splits = problem.tuning_splits
    training_mask = np.ones((1, len(problem.y)))
    factor_model = fit_pls(
        problem.x, y, min(problem.max_factor_count, compute_max_factor_count(len(y), splits))
    )
    factor_model = factor_model.drop_rounding_factors(problem.rounding_errors)

    def compute_ratio(response: FloatArray, factor_count: int) -> float:
        *_, (residuals, _) = iter_pls_steps(problem.gram, response, training_mask, factor_count - 1)
        errors = cross_validate_pls(problem.gram, response, splits, factor_count, stop)[-1]
        return float(np.linalg.norm(errors) / np.linalg.norm(residuals))

    ratios = []
    critical_values = []
    for factor_count in context.iter_with_progress(range(1, len(factor_model) + 1)):
        reduced_predictions = factor_model.build_predictor(factor_count - 1)(problem.x)
        null_ratios = [
            compute_ratio(reduced_predictions + (y - reduced_predictions)[order], factor_count)
            for order in _iter_permutations(problem, shuffles)
        ]
        ratios.append(compute_ratio(y, factor_count))
        critical_values.append(float(np.quantile(null_ratios, _SIGNIFICANCE_LEVEL)))
        if ratios[-1] >= critical_values[-1]:
            break
    return CvdSdResult(
        np.array(ratios), np.array(critical_values), int(np.less(ratios, critical_values).sum())
    )
