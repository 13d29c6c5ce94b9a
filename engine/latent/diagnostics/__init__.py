"""Diagnostics of a fit's models. Each takes (fit, rank) and returns plain data."""

from wavepick.engine.latent.diagnostics.acceptance import compute_class_distances
from wavepick.engine.latent.diagnostics.classification import class_results
from wavepick.engine.latent.diagnostics.context import FACTOR_KINDS, LATENT_KINDS, PLS_KINDS
from wavepick.engine.latent.diagnostics.curves import factor_curve, wavelet_surface
from wavepick.engine.latent.diagnostics.outliers import outliers, standardised_residuals
from wavepick.engine.latent.diagnostics.permutation_tests import chance_test, cvd_sd
from wavepick.engine.latent.diagnostics.polish import polish
from wavepick.engine.latent.diagnostics.wavelengths import jackknife, kept_wavelengths, structure

__all__ = [
    "FACTOR_KINDS",
    "LATENT_KINDS",
    "PLS_KINDS",
    "chance_test",
    "class_results",
    "compute_class_distances",
    "cvd_sd",
    "factor_curve",
    "jackknife",
    "kept_wavelengths",
    "outliers",
    "polish",
    "standardised_residuals",
    "structure",
    "wavelet_surface",
]
