"""Nested validation: each family's predictions for rows that its whole fit never saw."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.models.kinds import SPECIFIC_KIND
from wavepick.engine.models.method import FamilyTargetKey, HeldOutPredictions
from wavepick.engine.models.model import Model
from wavepick.engine.utils.arrays import FloatArray, IntArray

type FoldPredictions = list[dict[FamilyTargetKey, HeldOutPredictions]]

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class NestedErrors:
    """Reference minus prediction for each calibration row, for the families that every fold had.

    Attributes:
        errors, error_scales: Shape (rows,) for each key, as in HeldOutPredictions.
        baseline_errors: Shape (rows, targets), the errors of predicting the training rows' mean.
        fold_indices, groups: Shape (rows,).
    """

    errors: dict[FamilyTargetKey, FloatArray]
    error_scales: dict[FamilyTargetKey, FloatArray]
    baseline_errors: FloatArray
    fold_indices: IntArray
    groups: IntArray


def compute_rms(errors: FloatArray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def get_best_per_family(models: Iterable[Model]) -> dict[FamilyTargetKey, Model]:
    """Return the first model of each family. A specific model is not a result of any fit."""
    best_models: dict[FamilyTargetKey, Model] = {}
    for model in models:
        if model.kind != SPECIFIC_KIND:
            for target in model.targets:
                best_models.setdefault((model.family, target), model)
    return best_models


def iter_predictions(
    models: Iterable[Model], spectra: FloatArray, ids: Sequence[str]
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield each model's predictions and leverages for `spectra`, applying each pipeline once."""
    preprocessed: dict[int, FloatArray] = {}
    for model in models:
        if id(model.chain) not in preprocessed:
            preprocessed[id(model.chain)] = model.chain.transform(spectra, ids)
        yield _predict_every_row(model, preprocessed[id(model.chain)][:, model.inputs], ids)


def _predict_every_row(
    model: Model, inputs: FloatArray, ids: Sequence[str]
) -> tuple[FloatArray, FloatArray]:
    """Predict `inputs`. A row that an ensemble's member rejects is scored as the mean spectrum."""
    try:
        return model.predict_from_inputs(inputs, ids)
    except DataError as error:
        _LOGGER.info("%s rejects a held-out spectrum: %s", model.name, error)
    # The members chose their pipelines without these rows, and SNV rejects a flat spectrum.
    is_flat = np.ptp(inputs, axis=1) <= 1e-9 * np.abs(inputs).max(axis=1)
    return model.predict_from_inputs(np.where(is_flat[:, None], inputs.mean(axis=0), inputs), ids)


def predict_held_out(
    models: list[Model], spectra: FloatArray, ids: Sequence[str]
) -> dict[FamilyTargetKey, HeldOutPredictions]:
    """Return the predictions of the best model of each family for a fold's held-out `spectra`."""
    best_models = get_best_per_family(models)
    results = iter_predictions(best_models.values(), spectra, ids)
    held_out = {}
    for (key, model), (predictions, leverage) in zip(best_models.items(), results, strict=True):
        index = model.targets.index(key[1])
        variances = model.compute_relative_variances(predictions, leverage)
        held_out[key] = HeldOutPredictions(predictions[:, index], np.sqrt(variances[:, index]))
    return held_out


def pool_folds(
    y: FloatArray,
    targets: tuple[str, ...],
    groups: IntArray,
    folds: list[IntArray],
    held_out: FoldPredictions,
) -> NestedErrors:
    """Return the errors in row order. `folds` are the held-out indices into the rows of `y`."""
    order = np.argsort(np.concatenate(folds))
    errors = {}
    error_scales = {}
    for key in held_out[0]:
        if all(key in fold_results for fold_results in held_out):
            predictions = np.concatenate([results[key].predictions for results in held_out])[order]
            scales = np.concatenate([results[key].error_scales for results in held_out])[order]
            if np.isfinite(predictions).all() and np.isfinite(scales).all():
                errors[key] = y[:, targets.index(key[1])] - predictions
                error_scales[key] = scales
    baseline_errors = np.empty_like(y)
    fold_indices = np.empty(len(y), dtype=np.int64)
    for fold_index, rows in enumerate(folds):
        baseline_errors[rows] = y[rows] - np.delete(y, rows, axis=0).mean(axis=0)
        fold_indices[rows] = fold_index
    return NestedErrors(errors, error_scales, baseline_errors, fold_indices, groups)
