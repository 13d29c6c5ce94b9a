"""Finding how the error variance grows with the predicted value."""

import numpy as np

from wavepick.engine.models.model import NoiseShape
from wavepick.engine.utils.arrays import FloatArray

STUDENT_DOF = 4
MIN_INTERVAL_GAIN = 3.0
"""The log likelihood that a noise shape must gain, for its two parameters, to shape intervals."""
MIN_WEIGHTING_GAIN = 0.2
"""The gain per sample that it also needs to weight a fit. Weak growth is mostly the model's own
error where samples are sparse, and lower weights there would increase that error."""


def fit_strong_noise_shape(residuals: FloatArray, values: FloatArray) -> NoiseShape:
    """Return the noise shape if the growth is strong enough to weight rows by, or a constant."""
    min_gain = max(2 * MIN_INTERVAL_GAIN, MIN_WEIGHTING_GAIN * len(residuals))
    return fit_noise_shape(residuals, values, min_gain)


def fit_noise_shape(residuals: FloatArray, values: FloatArray, min_gain: float) -> NoiseShape:
    """Return the power law of highest Student-t likelihood, if it beats constant by `min_gain`."""
    positive = values[values > 0]
    if len(positive) < len(values) / 2 or not np.median(np.abs(residuals)):
        return NoiseShape()
    lows = np.quantile(positive, [0.02, 0.1, 0.2, 0.35, 0.5, 0.7]).tolist()
    shapes = [NoiseShape()]
    shapes += [NoiseShape(power, low, float(positive.max())) for power in (1, 2) for low in lows]
    variances = np.array([shape.compute_variances(values) for shape in shapes])
    squares = residuals**2 / variances
    scales = np.median(squares, axis=1, keepdims=True)
    for _ in range(10):
        bounded = (STUDENT_DOF + 1) * squares / (STUDENT_DOF + squares / scales)
        scales = bounded.mean(axis=1, keepdims=True)
    terms = np.log(scales * variances) + (STUDENT_DOF + 1) * np.log1p(
        squares / scales / STUDENT_DOF
    )
    losses = terms.sum(axis=1) / 2
    losses[0] -= min_gain
    return shapes[int(losses.argmin())]
