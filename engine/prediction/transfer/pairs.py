"""Pairing the spectra of two instruments, and selecting the transfer standards."""

import logging
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.prediction.alignment import align_common_columns, align_values, check_units
from wavepick.engine.prediction.applicability_domain import DuplicateSpectrumIndex, get_band_values
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.sample_ids import find_rows_by_id
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.utils.formatting import format_count, format_list
from wavepick.engine.validation.groups import (
    group_by_name,
    group_equal_rows,
    merge_groupings,
    renumber_labels,
)
from wavepick.engine.validation.kennard_stone import split_kennard_stone

UNKNOWN_ROLE = -1
_MIN_TESTABLE_PAIR_COUNT = 15
_MAX_TESTED_PAIR_COUNT = 500
_MIN_PAIRING_Z_SCORE = 2.0
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PairedSpectra:
    """Spectra of the same samples on two instruments.

    Attributes:
        data: The second instrument's rows, with the references.
        primary_values, secondary_values: Shape (row_count, band_column_count).
        roles: Each primary spectrum's RowRole in the fit, or UNKNOWN_ROLE.
        groups: The sample index of each row.
    """

    data: Spectra
    primary_values: FloatArray
    secondary_values: FloatArray
    roles: IntArray
    groups: IntArray
    notes: tuple[str, ...]
    _reference_cache: dict[str, FloatArray] = field(default_factory=dict)

    def take(self, rows: IntArray) -> Self:
        arrays = (
            self.primary_values[rows],
            self.secondary_values[rows],
            self.roles[rows],
            renumber_labels(self.groups[rows]),
        )
        return type(self)(self.data.take(rows), *arrays, self.notes)

    def get_reference(self, name: str) -> FloatArray:
        """Return the values of the reference column `name`, parsed once for all models."""
        if name not in self._reference_cache:
            self._reference_cache[name] = self.data.reference(name)
        return self._reference_cache[name]

    @property
    def sample_count(self) -> int:
        return int(self.groups.max()) + 1


def _are_paired(primary_values: FloatArray, secondary_values: FloatArray) -> bool:
    """Return whether equal rows of two instruments correlate more than shuffled rows would."""
    if len(primary_values) < _MIN_TESTABLE_PAIR_COUNT:
        return True

    def compute_z_score(left: FloatArray, right: FloatArray) -> float:
        left, right = (
            part[:_MAX_TESTED_PAIR_COUNT] - part[:_MAX_TESTED_PAIR_COUNT].mean(axis=0)
            for part in (left, right)
        )
        norms = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))
        cosines = left @ right.T / np.maximum(norms, np.finfo(np.float64).tiny)
        std = cosines.std() / np.sqrt(len(left))
        return float((cosines.diagonal().mean() - cosines.mean()) / std) if std else np.inf

    # A derivative removes the offsets that repacking a sample gives.
    derivatives = np.diff(primary_values, axis=1), np.diff(secondary_values, axis=1)
    return (
        max(compute_z_score(primary_values, secondary_values), compute_z_score(*derivatives))
        > _MIN_PAIRING_Z_SCORE
    )


def pair_spectra(
    fit: Fit, band: Axis, primary: Spectra, secondary: Spectra, resample: bool
) -> PairedSpectra:
    """Return the rows of `primary` and `secondary` paired by id, without excluded samples."""
    matched_rows = np.array(find_rows_by_id(primary.ids, secondary.ids))
    if (matched_rows < 0).all():
        raise DataError(
            f"No id in {secondary.name} ({format_list(secondary.ids, 3)}) is also in "
            f"{primary.name} ({format_list(primary.ids, 3)}).",
            hint="Give each sample the same id on both instruments.",
        )
    unpaired_ids = [name for name, row in zip(secondary.ids, matched_rows, strict=True) if row < 0]
    notes = []
    if unpaired_ids:
        notes.append(f"Left out, as {primary.name} lacks them: {format_list(unpaired_ids, 5)}.")
    primary = primary.take(matched_rows[matched_rows >= 0])
    secondary = secondary.take(np.flatnonzero(matched_rows >= 0))
    for data in (primary, secondary):
        check_units(data, fit.data)
    all_columns = np.arange(len(band))
    primary_values, secondary_values = (
        align_values(data, band, all_columns, resample) for data in (primary, secondary)
    )
    if np.array_equal(primary_values, secondary_values):
        raise DataError(
            f"{primary.name} and {secondary.name} hold the same spectra.",
            hint="Give each instrument's own scans of the samples.",
        )
    if not _are_paired(primary_values, secondary_values):
        raise DataError(
            f"The spectra of {secondary.name} resemble those with the same ids in {primary.name} "
            "no more than any others.",
            hint="Give each sample the same id on both instruments; in a file without ids, "
            "the row number is the id.",
        )
    if (secondary.axis.find_columns(band.labels) < 0).any():
        notes.append(
            "The second instrument's spectra were resampled. Resample when predicting too; "
            "exported code takes them at the first instrument's wavelengths."
        )
    fit_values = get_band_values(fit, band, np.arange(len(fit.data)))
    fit_rows = DuplicateSpectrumIndex(fit_values).find_rows(primary_values)
    roles = np.where(fit_rows >= 0, fit.roles[fit_rows], UNKNOWN_ROLE)
    groups = _group_scans(fit, primary, secondary, primary_values, fit_rows)
    retained_rows = np.flatnonzero(~np.isin(roles, (RowRole.EXCLUDED, RowRole.EXCLUDED_TEST)))
    if not len(retained_rows):
        raise DataError(
            f"The fit excluded every sample of {secondary.name}.", hint="Measure others."
        )
    if excluded_count := len(roles) - len(retained_rows):
        notes.append(f"Left out, as the fit excluded them: {format_count(excluded_count, 'row')}.")
    columns, values = align_common_columns(secondary, fit.data.axis, resample)
    band_columns = fit.data.axis.find_columns(band.labels)
    if not np.isin(band_columns, columns).all():  # the axis has a gap outside the band
        columns = band_columns
        values = secondary_values
    data = replace(
        secondary,
        axis=fit.data.axis.take(columns),
        values=values,
        columns=secondary.columns | _merge_references(fit, primary, secondary, fit_rows),
        value_unit=secondary.value_unit or fit.data.value_unit,
    )
    return PairedSpectra(data, primary_values, secondary_values, roles, groups, tuple(notes)).take(
        retained_rows
    )


def _group_scans(
    fit: Fit, primary: Spectra, secondary: Spectra, primary_values: FloatArray, fit_rows: IntArray
) -> IntArray:
    """Return a sample index for each pair, by equal spectra, group columns and the fit's groups."""
    groups = group_equal_rows(primary_values)
    fit_column = None if fit.groups is None else fit.settings.group
    for data in (primary, secondary):
        column = fit_column or data.group_column
        if column and (cells := _find_column(data, column)):
            groups = merge_groupings(groups, group_by_name(cells))
    if fit.groups is not None:
        fit_groups = np.where(fit_rows >= 0, fit.groups[fit_rows], -1 - np.arange(len(fit_rows)))
        groups = merge_groupings(groups, renumber_labels(fit_groups))
    return groups


def _find_column(data: Spectra, name: str) -> tuple[str, ...] | None:
    try:
        return data.get_column(name)
    except DataError:
        _LOGGER.debug("%s has no column %r", data.name, name, exc_info=True)
        return None


def _merge_references(
    fit: Fit, primary: Spectra, secondary: Spectra, fit_rows: IntArray
) -> dict[str, tuple[str, ...]]:
    """Return each reference from `secondary`, or else `primary`, or else the matching fit row."""
    references = {}
    for name in fit.settings.y:
        fit_column = fit.data.get_column(name)
        candidate_columns = [tuple(fit_column[row] if row >= 0 else "" for row in fit_rows)]
        for data in (primary, secondary):
            if column := _find_column(data, name):
                candidate_columns.insert(0, column)
        references[name] = tuple(
            next(filter(None, cells), "") for cells in zip(*candidate_columns, strict=True)
        )
    return references


def choose_standards(pairs: PairedSpectra, selection: str | None) -> IntArray:
    """Return the rows of the standards, with all the scans of each.

    `selection` is a sample count, ids separated by commas, or None for every sample.
    """
    if selection is None:
        samples = pairs.groups
    elif selection.isdecimal():
        samples = _select_kennard_stone_samples(pairs, int(selection[:12]))
    else:
        ids = pairs.data.ids
        names = [name.strip() for name in selection.split(",") if name.strip()]
        matched_rows = find_rows_by_id(ids, names)
        if missing_ids := [name for name, row in zip(names, matched_rows, strict=True) if row < 0]:
            raise SettingsError(
                f"{format_list(missing_ids, 5)} is not among the samples that both "
                f"instruments measured and that the fit did not exclude: {format_list(ids, 4)}.",
                "standards",
                value=selection,
            )
        samples = pairs.groups[matched_rows]
    return np.flatnonzero(np.isin(pairs.groups, samples))


def _select_kennard_stone_samples(pairs: PairedSpectra, standard_count: int) -> IntArray:
    """Return `standard_count` samples by Kennard-Stone, from outside the test set if possible."""
    if not 2 <= standard_count <= pairs.sample_count:
        raise SettingsError(
            f"give from 2 up to the {format_count(pairs.sample_count, 'sample')} "
            "that both instruments measured, or ids separated by commas.",
            "standards",
            value=standard_count,
        )
    candidates = np.setdiff1d(pairs.groups, pairs.groups[pairs.roles == RowRole.TEST])
    if len(candidates) < standard_count:
        candidates = np.arange(pairs.sample_count)
    if len(candidates) == standard_count:
        return candidates
    first_rows = np.unique(pairs.groups, return_index=True)[1][candidates]
    held_out_fraction = 1 - standard_count / len(candidates)
    return candidates[
        ~split_kennard_stone(
            pairs.primary_values[first_rows], np.arange(len(candidates)), held_out_fraction
        )
    ]
