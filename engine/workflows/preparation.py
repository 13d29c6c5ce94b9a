"""Reading the files that the settings name, and partitioning the rows for a fit."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from wavepick.engine.glm.specific import resolve_specific_setting
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.identity import MethodIdentity
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.combine import concatenate
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.exclusions import collect_exclusions
from wavepick.engine.validation.holdout import parse_kennard_stone_fraction
from wavepick.engine.validation.partition import PartitionedDataset, partition_dataset
from wavepick.engine.validation.references import extract_references, has_only_text
from wavepick.engine.workflows.method_registry import (
    allows_classes,
    allows_one_class,
    requires_classes,
    validate_methods,
)
lazy from wavepick.engine.prediction.alignment import get_default_read_options
lazy from wavepick.engine.prediction.update import check_refittable
lazy from wavepick.engine.spectra.reading import read

TEST_FILE_COLUMN = "test_file"
_MAX_PATH_LENGTH = 200


def prepare_dataset(
    data: Spectra | Fit, settings: Settings | None, exclusions: Mapping[str, str] | None = None
) -> PartitionedDataset:
    """Return `data` with a role for each row, and settings that name no outside file.

    The arguments are those of `fit`.
    """
    identity = MethodIdentity()
    if isinstance(data, Fit):
        identity = data.identity
        check_refittable(data)
        if exclusions is None:
            exclusions = data.exclusions
        settings = settings or data.settings
        data = data.data
    settings = settings or Settings()
    validate_methods(settings)
    if settings.specific:
        settings = settings.replace(specific=resolve_specific_setting(settings.specific))
    exclusions = exclusions or {}
    if settings.test and _is_test_file(settings.test):
        previous_ids = set(data.ids)
        data = _append_test_file(data, settings.test, settings.y)
        settings = settings.replace(test=f"{TEST_FILE_COLUMN}=yes")
        removed_ids = previous_ids - set(data.ids)
        exclusions = {name: exclusions[name] for name in exclusions if name not in removed_ids}
    is_categorical = requires_classes(settings) or (
        allows_classes(settings) and has_only_text(data, settings.y)
    )
    references = extract_references(
        data, settings.y, is_categorical=is_categorical, allows_one_class=allows_one_class(settings)
    )
    exclusions = collect_exclusions(data, settings, exclusions)
    settings = settings.replace(y=references.columns, exclude=(), exclude_file=None)
    return replace(partition_dataset(data, settings, references, exclusions), identity=identity)


def _is_test_file(rule: str) -> bool:
    if parse_kennard_stone_fraction(rule) is not None:
        return False
    return "=" not in rule or Path(rule[:_MAX_PATH_LENGTH]).exists()


def _append_test_file(data: Spectra, source: str, reference_columns: tuple[str, ...]) -> Spectra:
    """Return `data` with the rows of `source`, marked in TEST_FILE_COLUMN.

    They replace the rows of an earlier test file, which may be the same samples.
    """
    test_data = read(source, **get_default_read_options(data))
    for name in reference_columns:
        test_data.get_column(name)  # raises DataError if it is missing
    if TEST_FILE_COLUMN in data.columns:
        data = data.take(np.flatnonzero(np.array(data.columns[TEST_FILE_COLUMN]) != "yes"))
    if set(test_data.ids) & set(data.ids):
        ids = tuple(f"{test_data.name}:{name}" for name in test_data.ids)
        test_data = replace(test_data, ids=ids)
    parts = [
        replace(part, columns=part.columns | {TEST_FILE_COLUMN: (marker,) * len(part)})
        for part, marker in ((data, "no"), (test_data, "yes"))
    ]
    return concatenate(parts)
