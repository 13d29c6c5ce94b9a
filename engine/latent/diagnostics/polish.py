"""PoLiSh (Rutledge, Barros and Delgadillo 2001): PLS with smoothed loading weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wavepick.engine.errors import SettingsError
from wavepick.engine.latent.diagnostics.context import PLS_KINDS, DiagnosticContext
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.preprocessing import savitzky_golay
from wavepick.engine.preprocessing.axis_spacing import require_positions
from wavepick.engine.preprocessing.step import UnsuitableAxisError
from wavepick.engine.spectra.axis import Axis, find_segments
from wavepick.engine.utils.arrays import FloatArray

_SMOOTHING_WINDOW = 11
_POLYNOMIAL_ORDER = 2


@dataclass(frozen=True, eq=False)
class PolishResult:
    """Durbin-Watson statistics from factor 1 up: near 0 for a smooth vector, near 2 for noise.

    coefficients: (factors, columns) regression vectors on `axis`.
    suggested: the factor count just before the largest increase of `dw_coefficients`.
    """

    target: str
    axis: Axis
    coefficients: FloatArray
    dw_weights: FloatArray
    dw_loadings: FloatArray
    dw_coefficients: FloatArray
    suggested: int


def polish(fit: Fit, rank: int | None = None, target: int = 0) -> PolishResult:
    """Run PoLiSh on the full spectrum, since smoothing needs adjacent wavelengths.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    target: the index of the reference, from 0.
    """
    context = DiagnosticContext.from_fit(fit, rank, PLS_KINDS)
    problem = context.full_spectrum_problem
    axis = context.model.chain.output_axis
    try:
        smoothing, _ = savitzky_golay.fit(axis, problem.x, _SMOOTHING_WINDOW, _POLYNOMIAL_ORDER, 0)
    except UnsuitableAxisError:
        raise SettingsError(
            f"PoLiSh smooths over {_SMOOTHING_WINDOW} adjacent wavelengths, and these spectra "
            "have a shorter segment.",
            hint="Choose the factors from the validation errors instead.",
        ) from None
    weights, loadings, coefficients = fit_smoothed_pls(
        problem.x,
        problem.y[:, target],
        len(problem.fit_pls()),
        lambda weight: smoothing.transform(weight[None], [""])[0],
    )
    segments = find_segments(require_positions(axis))

    def compute_durbin_watson(vectors: FloatArray) -> FloatArray:
        squared_differences = sum(
            (np.diff(vectors[:, segment]) ** 2).sum(axis=1) for segment in segments
        )
        return np.asarray(squared_differences / (vectors**2).sum(axis=1))

    dw_coefficients = compute_durbin_watson(coefficients)
    return PolishResult(
        target=context.model.targets[target],
        axis=axis,
        coefficients=coefficients,
        dw_weights=compute_durbin_watson(weights),
        dw_loadings=compute_durbin_watson(loadings),
        dw_coefficients=dw_coefficients,
        suggested=int(np.diff(dw_coefficients).argmax()) + 1
        if len(dw_coefficients) > 1
        else len(dw_coefficients),
    )


def fit_smoothed_pls(
    x: FloatArray, y: FloatArray, factor_count: int, smooth: Callable[[FloatArray], FloatArray]
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the weights, loadings and regression vectors, each (factors, columns)."""
    x = x - x.mean(axis=0)
    y = y - y.mean()
    tolerance = 1e-14 * np.linalg.norm(x) * np.linalg.norm(y)
    weights, loadings, rotations, increments = np.zeros((4, factor_count, x.shape[1]))
    fitted_count = 0
    for factor in range(factor_count):
        weight = smooth(y @ x)
        if np.linalg.norm(weight) <= tolerance:
            break
        weights[factor] = weight / np.linalg.norm(weight)
        rotations[factor] = (
            weights[factor] - loadings[:factor] @ weights[factor] @ rotations[:factor]
        )
        score = x @ weights[factor]
        loadings[factor] = score @ x / (score @ score)
        y_loading = score @ y / (score @ score)
        x = x - np.outer(score, loadings[factor])
        y = y - score * y_loading
        increments[factor] = rotations[factor] * y_loading
        fitted_count = factor + 1
    return weights[:fitted_count], loadings[:fitted_count], increments[:fitted_count].cumsum(axis=0)
