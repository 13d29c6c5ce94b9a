"""Assignment of a role and a validation group to each row of a data set."""

from dataclasses import dataclass, field

import numpy as np

from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.identity import MethodIdentity
from wavepick.engine.search.columns import find_constant_columns
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.band import find_band_columns
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.sample_names import get_sample_names
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.utils.formatting import format_count, format_list
from wavepick.engine.validation.confounders import Confounder
from wavepick.engine.validation.grouping import Grouping, group_rows
from wavepick.engine.validation.groups import extend_groups, group_by_name, renumber_labels
from wavepick.engine.validation.holdout import (
    check_test_rows,
    describe_split_repeats,
    find_test_rows,
    parse_kennard_stone_fraction,
)
from wavepick.engine.validation.kennard_stone import split_stratified_kennard_stone
from wavepick.engine.validation.references import (
    ReferenceValues,
    describe_rare_classes,
    find_out_of_range_rows,
)

MIN_CALIBRATION_ROW_COUNT = 5
_MIN_CALIBRATION_SAMPLE_COUNT = 3


@dataclass(frozen=True, eq=False)
class PartitionedDataset:
    """A data set with the role and the group of each row.

    Attributes:
        settings: The fit's settings. They refer to no external file.
        band_columns: Indices of the columns of `data.axis` that are used.
        roles: The RowRole of each row, shape (row_count,).
        groups: The sample of each row, shape (row_count,), or None without repeat scans.
        fold_groups: For each calibration row, the group that the nested folds do not split.
        confounders: The labellings that are validated with separate nested folds.
        exclusions: The reason for each excluded id.
        identity: Copied to the result. It is no part of a checkpoint's fingerprint.
    """

    data: Spectra
    settings: Settings
    references: ReferenceValues
    band_columns: IntArray
    roles: IntArray
    groups: IntArray | None
    fold_groups: IntArray
    confounders: tuple[Confounder, ...]
    exclusions: dict[str, str]
    notes: list[str]
    identity: MethodIdentity = field(default_factory=MethodIdentity)

    @property
    def axis(self) -> Axis:
        return self.data.axis.take(self.band_columns)

    def get_rows(self, *roles: RowRole) -> IntArray:
        return np.flatnonzero(np.isin(self.roles, roles))

    def get_spectra(self, rows: IntArray) -> FloatArray:
        return self.data.values[np.ix_(rows, self.band_columns)]

    def get_ids(self, rows: IntArray) -> list[str]:
        return [self.data.ids[row] for row in rows]

    def get_inner_groups(self, rows: IntArray) -> IntArray:
        """Return the sample of each of `rows`, numbered from 0, for the inner splits."""
        return np.arange(len(rows)) if self.groups is None else renumber_labels(self.groups[rows])


def partition_dataset(
    data: Spectra, settings: Settings, references: ReferenceValues, exclusions: dict[str, str]
) -> PartitionedDataset:
    """Assign a role and a group to each row. `exclusions` has the reason for each excluded id."""
    band_columns = find_band_columns(data.axis, settings)
    spectra = data.values[:, band_columns]
    sample_names = get_sample_names(data, settings.group)
    notes = list(references.notes)

    def find_grouping(rows: IntArray) -> Grouping:
        return group_rows(data, settings, references.drop_absent_classes(rows), band_columns, rows)

    roles = np.full(len(data), RowRole.CALIBRATION, dtype=np.int64)
    roles[find_out_of_range_rows(references, settings)] = RowRole.OUT_OF_RANGE
    roles[np.isnan(references.values).any(axis=1)] = RowRole.NO_REFERENCE
    if out_of_range_count := int((roles == RowRole.OUT_OF_RANGE).sum()):
        notes.append(
            f"Left out as outside the reference range: {format_count(out_of_range_count, 'row')}."
        )
    usable_rows = np.flatnonzero(roles == RowRole.CALIBRATION)
    _check_calibration_rows(data, references.drop_absent_classes(usable_rows), usable_rows, notes)

    # The test rows are selected before exclusions apply, so that an exclusion never changes them.
    if test_fraction := parse_kennard_stone_fraction(settings.test):
        is_test = split_stratified_kennard_stone(
            spectra[usable_rows],
            find_grouping(usable_rows).fold_groups,
            references.values[usable_rows] if references.is_categorical else None,
            test_fraction,
        )
        roles[usable_rows[is_test]] = RowRole.TEST
    elif settings.test:
        is_test = find_test_rows(data, settings.test)[usable_rows]
        roles[usable_rows[is_test]] = RowRole.TEST
    is_excluded = np.array([name in exclusions for name in data.ids])
    roles[is_excluded] = np.where(
        roles[is_excluded] == RowRole.TEST, RowRole.EXCLUDED_TEST, RowRole.EXCLUDED
    )

    calibration_rows = np.flatnonzero(roles == RowRole.CALIBRATION)
    all_targets = references.targets
    references = references.drop_absent_classes(calibration_rows)
    _check_calibration_rows(data, references, calibration_rows, notes)
    groups = None if sample_names is None else group_by_name(sample_names)
    if settings.test:
        notes += check_test_rows(data, settings, spectra, roles, groups)
        notes += describe_split_repeats(data, roles, find_grouping)
    if groups is not None:
        _check_sample_count(groups[calibration_rows], settings.group or data.group_column)
    grouping = find_grouping(calibration_rows)
    if grouping.sample_groups is not None:
        groups = extend_groups(groups, grouping.sample_groups, calibration_rows, len(data))
    notes += grouping.notes
    if references.is_categorical:
        notes += describe_rare_classes(
            all_targets, references, calibration_rows, grouping.fold_groups
        )
    return PartitionedDataset(
        data=data,
        settings=settings,
        references=references,
        band_columns=band_columns,
        roles=roles,
        groups=groups,
        fold_groups=grouping.fold_groups,
        confounders=grouping.confounders,
        exclusions=exclusions,
        notes=notes,
    )


def _check_sample_count(calibration_groups: IntArray, group_column: str | None) -> None:
    if len(set(calibration_groups)) < _MIN_CALIBRATION_SAMPLE_COUNT:
        raise SettingsError(
            f"the calibration set has fewer than {_MIN_CALIBRATION_SAMPLE_COUNT} samples.",
            "group",
            value=group_column,
            hint="Give the column that identifies each sample.",
        )


def _check_calibration_rows(
    data: Spectra, references: ReferenceValues, rows: IntArray, notes: list[str]
) -> None:
    """Raise DataError if there are too few `rows`, or a target is constant on them.

    notes: why other rows were left out. The error includes them.
    """
    if len(rows) < MIN_CALIBRATION_ROW_COUNT:
        reason = (
            f"{data.name} leaves {format_count(len(rows), 'row')} to calibrate "
            f"{format_list(references.columns)} on, and at least {MIN_CALIBRATION_ROW_COUNT} "
            "are needed."
        )
        raise DataError(" ".join([reason, *notes]), hint="Add samples, or exclude fewer.")
    values = references.values[rows]
    is_constant = find_constant_columns(values)
    if references.allows_one_class or not is_constant.any():
        return
    target_index = int(is_constant.argmax())
    name = references.targets[target_index]
    if references.is_categorical:
        description = f"is of class {name!r}"
    else:
        description = f"has the value {values[0, target_index]:g} for {name!r}"
    raise DataError(
        f"{data.name}: every calibration row {description}, so there is nothing to learn.",
        hint="Choose another reference, or other rows.",
    )
