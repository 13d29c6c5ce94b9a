"""The scale, shape and degrees of freedom of each model's prediction intervals."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wavepick.engine.models.model import Model, NoiseShape
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.nested_cv import NestedErrors, compute_rms
from wavepick.engine.validation.noise_shape import MIN_INTERVAL_GAIN, fit_noise_shape

_MAX_SHAPE_ROW_COUNT = 1000


def calibrate_intervals(
    models: list[Model],
    nested: NestedErrors,
    references: Mapping[str, FloatArray],
    headline_errors: Mapping[str, FloatArray],
) -> list[Model]:
    """Give every model the interval scale and noise shape of its family's nested errors.

    A family whose error is under the headline error owes the difference to selection bias, so its
    intervals are scaled up.
    """
    is_shape_free = models[0].classes is None and models[0].weighting.power == 0
    # Repeat scans repeat the evidence for a shape.
    row_count = min(len(nested.groups), _MAX_SHAPE_ROW_COUNT)
    min_gain = MIN_INTERVAL_GAIN * max(1.0, row_count / (nested.groups.max() + 1))
    scales = {}
    shapes = {}
    for key, errors in nested.errors.items():
        target = key[1]
        predictions = references[target] - errors
        error_scales = nested.error_scales[key]
        shape = NoiseShape()
        if is_shape_free:
            subset = slice(None, None, -(-len(errors) // _MAX_SHAPE_ROW_COUNT))
            shape = fit_noise_shape(errors[subset], predictions[subset], min_gain)
        if shape.power:
            shape = replace(shape, scale=1 / float(np.median(shape.compute_variances(predictions))))
            error_scales = np.sqrt(shape.add_leverage(predictions, error_scales**2 - 1))
        shapes[key] = shape
        scales[key] = compute_rms(errors / error_scales)
        if target in headline_errors and errors.any():
            scales[key] *= max(1.0, compute_rms(headline_errors[target]) / compute_rms(errors))

    def calibrate_model(model: Model) -> Model:
        keys = [(model.family, target) for target in model.targets]
        if not all(key in scales for key in keys):
            return model
        statistics = tuple(
            target_statistics | {"interval_se": scales[key]}
            for key, target_statistics in zip(keys, model.statistics, strict=True)
        )
        noise_shapes = tuple(shapes[key] for key in keys)
        if not any(shape.power for shape in noise_shapes):
            noise_shapes = ()
        return replace(model, statistics=statistics, noise_shapes=noise_shapes)

    return list(map(calibrate_model, models))


def limit_interval_dof(model: Model, samples: IntArray) -> Model:
    """Make the intervals' degrees of freedom count `samples`, as repeat scans share an error."""
    row_count = len(samples)
    sample_count = int(samples.max()) + 1

    def limit_dof(statistics: dict[str, float]) -> dict[str, float]:
        dof = statistics.get("dof", 0)
        # Held-out errors keep some degrees of freedom, however many parameters there are.
        sample_dof = float(max(sample_count - (row_count - dof), sample_count // 2, 1))
        return statistics | {"interval_dof": sample_dof} if sample_dof < dof else statistics

    return replace(model, statistics=tuple(map(limit_dof, model.statistics)))
