"""Scoring finished models on the test set."""

import logging
from dataclasses import replace

from wavepick.engine.errors import DataError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.model import Model
from wavepick.engine.utils.arrays import IntArray
from wavepick.engine.validation.nested_cv import compute_rms, iter_predictions
from wavepick.engine.validation.partition import PartitionedDataset

_LOGGER = logging.getLogger(__name__)


def add_test_errors(models: list[Model], dataset: PartitionedDataset) -> list[Model]:
    """Add `test_rmse`, and `test_rmse_all` over the excluded test rows too, if there are any."""
    if RowRole.TEST in dataset.roles:
        models = _add_rmse_statistic(models, dataset, dataset.get_rows(RowRole.TEST), "test_rmse")
    if RowRole.EXCLUDED_TEST in dataset.roles:
        rows = dataset.get_rows(RowRole.TEST, RowRole.EXCLUDED_TEST)
        try:
            models = _add_rmse_statistic(models, dataset, rows, "test_rmse_all")
        except DataError as error:
            # The spectrum may have been excluded because the preprocessing rejects it.
            _LOGGER.info("There is no test error with the excluded rows: %s", error)
    return models


def _add_rmse_statistic(
    models: list[Model], dataset: PartitionedDataset, rows: IntArray, key: str
) -> list[Model]:
    references = dataset.references
    results = iter_predictions(models, dataset.get_spectra(rows), dataset.get_ids(rows))
    y = references.values[rows]
    scored_models = []
    for model, (predictions, _) in zip(models, results, strict=True):
        errors = y[:, [references.targets.index(target) for target in model.targets]] - predictions
        statistics = tuple(
            target_statistics | {key: compute_rms(target_errors)}
            for target_statistics, target_errors in zip(model.statistics, errors.T, strict=True)
        )
        scored_models.append(replace(model, statistics=statistics))
    return scored_models
