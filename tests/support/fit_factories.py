"""Fit records made with plain least squares, for tests that need a known model and no search."""

import numpy as np

from wavepick.engine.models.fit_result import Fit, Recommendation, RowRole, SearchCoverage
from wavepick.engine.models.model import Model, ModelFamily, RowWeighting
from wavepick.engine.models.predictors import Leverage, LinearPredictor
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.validation.metrics import (
    compute_fit_statistics,
    compute_prediction_statistics,
    iter_model_statistics,
)


def make_spectra(row_count=40, seed=0, ids=None, **columns):
    """Return spectra of 20 wavelengths, 1000 to 1038. `fat` depends on 1004, 1010 and 1022."""
    generator = np.random.default_rng(seed)
    values = generator.uniform(0.2, 1.0, (row_count, 20))
    fat = 12 + values[:, [2, 5, 11]] @ [9.0, -6.0, 4.0] + generator.normal(0, 0.2, row_count)
    return Spectra.from_arrays(values, 1000 + 2 * np.arange(20), {"fat": fat, **columns}, ids)


def make_model(data, inputs, target="fat", preprocess="none", power=0.0):
    """Return the least-squares model of `target` on the column indices `inputs`."""
    pipeline = fit_pipeline(preprocess, data.axis, data.values, data.ids)
    x = pipeline.transform(data.values, data.ids)[:, inputs]
    y = data.reference(target)
    weighting = RowWeighting(power, y.min(), y.max(), 1 / np.mean(y**-power))
    weights = weighting(y)
    design = np.column_stack([np.ones(len(y)), x])
    sqrt_weights = np.sqrt(weights)[:, None]
    solution = np.linalg.lstsq(design * sqrt_weights, y[:, None] * sqrt_weights)[0]
    centre = np.average(x, axis=0, weights=weights)
    basis = np.linalg.inv(np.linalg.qr((x - centre) * sqrt_weights, mode="r"))
    leverage = Leverage(centre, basis, 1 / weights.sum())
    errors = y - design @ solution[:, 0]
    total_ss = weights @ (y - np.average(y, weights=weights)) ** 2
    table = compute_fit_statistics([weights @ errors**2], total_ss, len(y), len(solution))
    table |= compute_prediction_statistics(
        (errors / (1 - weights * leverage(x)))[None], y, len(solution)
    )
    (statistics,) = iter_model_statistics({**table, "interval_se": table["se"]})
    size = len(inputs)
    return Model(
        kind="GLM",
        name=f"GLM{size}",
        size=size,
        family=ModelFamily("GLM", size, pipeline.name),
        chain=pipeline,
        inputs=np.array(inputs),
        targets=(target,),
        predictor=LinearPredictor(solution[0], solution[1:]),
        leverage=leverage,
        statistics=(statistics,),
        weighting=weighting,
        is_least_squares=True,
    )


def make_fit(data=None, sets=((2, 5, 11), (2, 5), (2,)), roles=None, preprocess="none", power=0.0):
    """Return a fit with one model for each tuple of column indices in `sets`."""
    data = make_spectra() if data is None else data
    roles = np.zeros(len(data), dtype=np.int64) if roles is None else np.array(roles)
    training = data.take(np.flatnonzero(roles == RowRole.CALIBRATION))
    return Fit(
        data=data,
        settings=Settings(y="fat", preprocess=preprocess, weight_power=power),
        roles=roles,
        groups=None,
        exclusions={},
        models=tuple(
            make_model(training, list(inputs), "fat", preprocess, power) for inputs in sets
        ),
        recommendation=Recommendation(1, "No larger model predicts better.", 1, 0.25, 2.5),
        coverage=(SearchCoverage("fat", "none", 3, 14, 20, 364, 2),),
        notes=("A note.",),
    )
