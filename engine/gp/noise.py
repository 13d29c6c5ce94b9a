"""The noise model that all members share: outliers, growth with the value, and the transform.

One pilot member finds them from its leave-one-out residuals.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from wavepick.engine.gp.process import Design, Process, learn_process
from wavepick.engine.gp.samples import Samples
from wavepick.engine.models.model import NoiseShape
from wavepick.engine.utils.arrays import BoolArray, FloatArray
from wavepick.engine.validation.noise_shape import (
    MIN_INTERVAL_GAIN,
    fit_noise_shape,
    fit_strong_noise_shape,
)

MAX_PILOT_FIT_COUNT = 5
OUTLIER_THRESHOLD = 3.0
"""In robust standard deviations. A larger residual is weighted down to this size."""
MIN_OUTLIER_SAMPLE_COUNT = 10
DOMINANT_FRACTION = 0.2
"""Of the sum of squared residuals."""
EXCLUSION_FACTOR = 1e-6
REFIT_WEIGHT_RATIO = 4.0
"""The pilot is fitted again if any weight changes by more than this factor."""
MIN_SKEWNESS = 1.0
MAX_TRANSFORM_ERROR_RATIO = 0.95


def compute_outlier_factors(standardized: FloatArray, predictions: FloatArray) -> FloatArray:
    """Return a weight factor in (0, 1] for each standardized residual."""
    # Growth that is too weak to weight the fit must still not turn the high values into outliers.
    shape = fit_noise_shape(standardized, predictions, MIN_INTERVAL_GAIN)
    magnitudes = np.abs(standardized) / np.sqrt(shape.compute_variances(predictions))
    limit = OUTLIER_THRESHOLD * np.median(magnitudes) / ndtri(0.75)
    if len(magnitudes) < MIN_OUTLIER_SAMPLE_COUNT or not limit:
        return np.ones_like(magnitudes)
    return np.asarray((limit / np.maximum(magnitudes, limit)) ** 2)


@dataclass(frozen=True, eq=False)
class NoiseFit:
    """Weight factors for each sample, and the pilot's leave-one-out predictions that gave them.

    shape: of the noise in the fitted units, as a function of the prediction.
    """

    pilot: Process
    predictions: FloatArray
    shape: NoiseShape
    shape_factors: FloatArray
    outlier_factors: FloatArray

    @property
    def factors(self) -> FloatArray:
        return self.shape_factors * self.outlier_factors


def find_gross_residuals(residuals: FloatArray, y: FloatArray) -> BoolArray:
    """Return which residuals exceed twice the range of y without its extremes, which may be wrong.

    The model's own variance accounts for a large residual far from the other samples, but not
    for one of this size.
    """
    return np.asarray(np.abs(residuals) > 2 * np.ptp(np.sort(y)[1:-1]))


def compute_shape_factors(shape: NoiseShape, values: FloatArray) -> FloatArray:
    variances = shape.compute_variances(values)
    return np.asarray(np.median(variances) / variances)


def update_noise(
    pilot: Process,
    bins: FloatArray,
    samples: Samples,
    shape_factors: FloatArray,
    outlier_factors: FloatArray,
) -> NoiseFit:
    """Cross-validate `pilot` with the given factors, and estimate them again from its residuals."""
    weighted = samples.scale_weights(shape_factors * outlier_factors)
    residuals, variances = pilot.cross_validate(bins, weighted)
    predictions = pilot.scale.restore(pilot.scale.standardize(samples.y) - residuals)
    variances[find_gross_residuals(residuals, pilot.scale.standardize(samples.y))] = 0
    variances += pilot.noise_variance / (samples.weights * shape_factors)
    unshaped = residuals / np.sqrt(variances * shape_factors)
    shape = fit_strong_noise_shape(unshaped, predictions)
    outlier_factors = compute_outlier_factors(unshaped, predictions)
    shape_factors = compute_shape_factors(shape, predictions)
    return NoiseFit(pilot, predictions, shape, shape_factors, outlier_factors)


def find_dominant_samples(fit: NoiseFit, samples: Samples) -> BoolArray:
    """Return which residuals are large enough to have distorted the pilot that judges them."""
    residuals = (samples.y - fit.predictions) * np.sqrt(samples.weights * fit.shape_factors)
    is_outlier = compute_outlier_factors(residuals, np.zeros_like(residuals)) < 1
    return np.asarray(is_outlier & (residuals**2 > DOMINANT_FRACTION * (residuals @ residuals)))


def fit_noise(design: Design, samples: Samples, is_square_root: bool) -> NoiseFit:
    """Alternate between fitting the pilot and reweighting the samples, until the weights settle."""
    shape_factors = outlier_factors = np.ones(len(samples.y))
    for iteration in range(MAX_PILOT_FIT_COUNT):
        factors = shape_factors * outlier_factors
        pilot = learn_process(design, samples.scale_weights(factors), is_square_root)
        fit = update_noise(pilot, design.bins, samples, shape_factors, outlier_factors)
        shape_factors = fit.shape_factors
        outlier_factors = fit.outlier_factors
        if iteration == 0 and (is_dominant := find_dominant_samples(fit, samples)).any():
            # They are judged again by a pilot that has not seen them.
            outlier_factors = np.where(is_dominant, EXCLUSION_FACTOR, outlier_factors)
            continue
        # A factor that is already negligible may keep changing.
        floor = 0.01 * shape_factors
        changes = np.log((fit.factors + floor) / (factors + floor))
        if np.abs(changes).max() < np.log(REFIT_WEIGHT_RATIO):
            break
    return fit


def select_noise_model(design: Design, samples: Samples, allows_square_root: bool) -> NoiseFit:
    """Fit the noise of y, and of sqrt(y) if y is skewed. Return the fit of clearly lower error."""
    plain = fit_noise(design, samples, is_square_root=False)
    deviations = samples.y - samples.y.mean()
    skewness = np.mean((deviations / deviations.std()) ** 3)
    if not allows_square_root or skewness < MIN_SKEWNESS:
        return plain
    root = fit_noise(design, samples, is_square_root=True)
    # The absolute error: the squared one would rest on the few highest values of a skewed y.
    outlier_factors = np.minimum(plain.outlier_factors, root.outlier_factors)
    weights = np.sqrt(samples.weights * plain.shape_factors * outlier_factors)
    plain_error, root_error = (
        weights @ np.abs(fit.predictions - samples.y) for fit in (plain, root)
    )
    return root if root_error < MAX_TRANSFORM_ERROR_RATIO * plain_error else plain


def extend_factors(
    fit: NoiseFit, predictions: FloatArray, leverages: FloatArray, samples: Samples
) -> tuple[FloatArray, FloatArray]:
    """Return the shape and outlier factors of all `samples`; `fit` has those of the leading ones.

    predictions, leverages: (samples,) from the pilot, conditioned on the leading samples only.
    """
    seen_count = len(fit.predictions)
    predictions = np.r_[fit.predictions, predictions[seen_count:]]
    scale = fit.pilot.scale
    residuals = scale.standardize(samples.y) - scale.standardize(predictions)
    leverages = np.where(
        find_gross_residuals(residuals, scale.standardize(samples.y)), 0, leverages
    )
    standardized = residuals * np.sqrt(samples.weights / (1 + leverages))
    outlier_factors = compute_outlier_factors(standardized, predictions)
    outlier_factors[:seen_count] = fit.outlier_factors
    return compute_shape_factors(fit.shape, predictions), outlier_factors
