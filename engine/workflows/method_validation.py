"""Validation of a saved method on an independent set."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
lazy from importlib.metadata import version

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.models.fit_result import Fit, list_property_fits
from wavepick.engine.prediction import Averaging
from wavepick.engine.prediction.alignment import get_default_read_options
from wavepick.engine.settings import Options, define_setting
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.reading import Unreadable, read_each
from wavepick.engine.spectra.sources import find_input_files
from wavepick.engine.utils.formatting import format_list
from wavepick.engine.validation.acceptance import AcceptanceLimits
from wavepick.engine.validation.agreement import MIN_SAMPLE_COUNT
from wavepick.engine.validation.property_validation import (
    validate_class_property,
    validate_numeric_property,
)
from wavepick.engine.validation.validation_result import (
    Omission,
    PropertyValidation,
    ValidationResult,
)
lazy from wavepick.engine.prediction.independent_set import IndependentSet

_SECTION = "Validating"


class _SelectionOptions(Options):
    y: str | None = define_setting(
        None, _SECTION, "The one property to validate.", unset_text="all"
    )
    group: str | None = define_setting(
        None,
        _SECTION,
        "The column whose value repeat scans share; none if there are no repeats.",
        unset_text="auto",
    )


class ValidationOptions(ReadOptions, _SelectionOptions, AcceptanceLimits):
    """The acceptance limits, and the options for reading and grouping a validation set."""


def validate(
    fit: Fit,
    data: Spectra | Iterable[Spectra | Unreadable],
    rank: int | None = None,
    limits: AcceptanceLimits | None = None,
    *,
    y: str | None = None,
    group: str | None = None,
    id_pattern: str | None = None,
    resample: bool = False,
) -> ValidationResult:
    """Validate each property of `fit` on an independent set.

    Args:
        fit: The calibration.
        data: Spectra with reference values, or what `read_each` yields.
        rank: The model's rank. Default: each property's chosen or recommended model.
        limits: The acceptance limits. Default: the statistical tests decide.
        y: The only property to validate. Default: all.
        group: The column whose value repeat scans share, or "none". Default: inferred.
        id_pattern: A pattern such as `S{id}_*` that extracts the sample from a scan's id.
        resample: Whether to interpolate spectra that have other wavelengths.

    Raises:
        DataError: No property has three samples that are independent of the calibration.
    """
    limits = limits or AcceptanceLimits()
    parts = [data] if isinstance(data, Spectra) else list(data)
    selection = _select_properties(fit, rank, y)
    limits_by_name = limits.resolve_limits(
        [
            name
            for property_fit, property_rank, names in selection
            if not property_fit.model(property_rank).classes
            for name in names
        ]
    )
    results = []
    notes = []
    for property_fit, property_rank, names in selection:
        model = property_fit.model(property_rank)
        independent_set = IndependentSet(
            property_fit, property_rank, parts, Averaging(group, id_pattern), resample=resample
        )
        for name in names:
            target_index = 0 if model.classes else model.targets.index(name)
            samples = independent_set.list_samples(name, target_index)
            arguments = (property_fit, property_rank, name, samples, limits)
            if model.classes:
                results.append(validate_class_property(*arguments))
            else:
                results.append(validate_numeric_property(*arguments, limits_by_name[name]))
        notes += independent_set.notes
    data_name = format_list(list(dict.fromkeys(part.name for part in parts)), 3)
    _check_sample_counts(results, data_name)
    return ValidationResult(
        fit=fit,
        references=tuple(results),
        data_name=data_name,
        data_sha256=_compute_data_hash(parts),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        version=version("wavepick"),
        notes=tuple(dict.fromkeys(notes)),
    )


def validate_files(
    fit: Fit, sources: Sequence[str | Path], rank: int | None, options: ValidationOptions
) -> ValidationResult:
    """As `validate`, for files, directories or sample names."""
    paths, file_notes = find_input_files(sources, options.references, ())
    result = validate(
        fit,
        read_each(paths, **get_default_read_options(fit.data) | options.get_read_options()),
        rank,
        options,
        y=options.y,
        group=options.group,
        id_pattern=options.id_pattern,
        resample=options.resample,
    )
    filter_notes = [f"Only the rows with {row_filter} were read." for row_filter in options.rows]
    return replace(result, notes=(*file_notes, *filter_notes, *result.notes))


def _select_properties(
    fit: Fit, rank: int | None, y: str | None
) -> list[tuple[Fit, int, list[str]]]:
    """Return each property's fit that has `y`, with its model's rank and its selected columns."""
    all_names: list[str] = []
    selection = []
    for property_fit in list_property_fits(fit):
        all_names += property_fit.settings.y
        if y and y.casefold() not in map(str.casefold, property_fit.settings.y):
            continue
        property_rank = property_fit.resolve_rank(rank)
        names = [
            name
            for name in _iter_model_references(property_fit, property_rank)
            if not y or name.casefold() == y.casefold()
        ]
        if names:
            selection.append((replace(property_fit, identity=fit.identity), property_rank, names))
    if not selection:
        hint = f"Choose one of {format_list(all_names)}, and a model that predicts it."
        raise SettingsError("the model has no such property.", "y", value=y, hint=hint)
    if rank is not None and len(selection) > 1:
        raise SettingsError(
            "each property has its own ranks.",
            "rank",
            value=rank,
            hint=t"Name one property with {Parameter('y')}.",
        )
    return selection


def _iter_model_references(fit: Fit, rank: int) -> Iterator[str]:
    model = fit.model(rank)
    yield from fit.settings.y[:1] if model.classes else model.targets


def _check_sample_counts(results: Sequence[PropertyValidation], data_name: str) -> None:
    """Raise DataError unless a property has MIN_SAMPLE_COUNT samples."""
    if any(len(result.used_samples) >= MIN_SAMPLE_COUNT for result in results):
        return
    result = results[0]
    counts = Counter(sample.omission for sample in result.samples)
    causes = "".join(
        f"; {omission}: {counts[omission]:,}" for omission in Omission if counts[omission]
    )
    hint = t"Give samples that the model was not fitted to."
    if counts[Omission.NO_REFERENCE] > counts[Omission.CALIBRATION]:
        hint = t"Give a column {result.y!r}, or join a lab sheet with {Parameter('references')}."
    raise DataError(
        f"A validation of {result.y} needs {MIN_SAMPLE_COUNT} or more independent samples, and "
        f"{data_name} has {counts[None]}{causes}.",
        hint=hint,
    )


def _compute_data_hash(parts: Sequence[Spectra | Unreadable]) -> str:
    hashes = [part.compute_sha256() for part in parts if isinstance(part, Spectra)]
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
