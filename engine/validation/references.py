"""Reference values: numeric columns, or one 0/1 indicator column for each class."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.utils.formatting import format_count, format_list

MAX_CLASS_COUNT = 50


@dataclass(frozen=True, eq=False)
class ReferenceValues:
    """The reference values of every row of a data set.

    Attributes:
        columns: The names of the source columns.
        targets: The names in `columns`, or the class names if `is_categorical`.
        values: Shape (row_count, target_count), NaN where missing.
        notes: Sentences that count the rows with a missing value.
        allows_one_class: Whether the calibration rows may all be of one class.
    """

    columns: tuple[str, ...]
    targets: tuple[str, ...]
    values: FloatArray
    is_categorical: bool
    notes: tuple[str, ...]
    allows_one_class: bool = False

    @property
    def target_groups(self) -> list[tuple[str, ...]]:
        """The targets that are evaluated together: each reference alone, or all the classes."""
        return [self.targets] if self.is_categorical else [(target,) for target in self.targets]

    def drop_absent_classes(self, rows: IntArray) -> Self:
        """Return a copy with only the classes in `rows`. Rows of other classes become all 0."""
        if not self.is_categorical:
            return self
        is_present = np.asarray(self.values[rows].any(axis=0))
        targets = tuple(compress(self.targets, is_present))
        return replace(self, targets=targets, values=self.values[:, is_present])


def has_only_text(data: Spectra, columns: tuple[str, ...]) -> bool:
    """Return whether the first of `columns` holds no number."""
    return bool(columns) and bool(np.isnan(data.reference(columns[0])).all())


def extract_fit_references(fit: Fit) -> ReferenceValues:
    """Return the references of every row of `fit`, encoded as its models take them."""
    is_categorical = fit.models[0].classes is not None
    return extract_references(
        fit.data, fit.settings.y, is_categorical=is_categorical, allows_one_class=True
    )


def extract_references(
    data: Spectra, names: tuple[str, ...], *, is_categorical: bool, allows_one_class: bool = False
) -> ReferenceValues:
    """Return the columns of `data` that `names` refer to, as numbers or as classes."""
    if not names and not data.columns:
        hint = t"Join a file of reference values with {Parameter('references')}."
        raise SettingsError(f"{data.name} has no reference column.", "y", hint=hint)
    if not names:
        choices = format_list(list(data.columns))
        raise SettingsError(
            "No reference column is selected.",
            "y",
            hint=t"Name it with {Parameter('y')}: one of {choices}.",
        )
    columns = tuple(dict.fromkeys(map(data.resolve_column_name, names)))
    if is_categorical:
        return _encode_classes(data, columns, allows_one_class)
    values = np.column_stack([data.reference(name) for name in columns])
    notes = []
    for name, is_missing in zip(columns, np.isnan(values).T, strict=True):
        missing_cells = compress(data.get_column(name), is_missing)
        invalid_cells = list(dict.fromkeys(str(cell) for cell in missing_cells if cell))
        if is_missing.all() and invalid_cells:
            raise DataError(
                f"{data.name}, column {name!r} holds no numbers, only text such as "
                f"{invalid_cells[0]!r}.",
                hint=t"Choose another reference, or classify with {Parameter('method', 'all')}.",
            )
        if is_missing.any():
            note = f"Left out with no value for {name}: {format_count(is_missing.sum(), 'row')}"
            if invalid_cells:
                note += f" (found {format_list(list(map(repr, invalid_cells)), 3)})"
            notes.append(f"{note}.")
    return ReferenceValues(columns, columns, values, False, tuple(notes))


def _encode_classes(
    data: Spectra, columns: tuple[str, ...], allows_one_class: bool
) -> ReferenceValues:
    if len(columns) > 1:
        raise SettingsError(
            "Classes come from one column.", "y", hint=t"Give {Parameter('y')} once."
        )
    cells = [cell.strip() for cell in data.get_column(columns[0])]
    class_names = {cell.casefold(): cell for cell in reversed(cells) if cell}
    min_class_count = 1 if allows_one_class else 2
    if not min_class_count <= len(class_names) <= MAX_CLASS_COUNT:
        raise DataError(
            f"{data.name}, column {columns[0]!r} has "
            f"{format_count(len(class_names), 'distinct value')}, "
            f"and classification needs {min_class_count} to {MAX_CLASS_COUNT}.",
            hint=t"Choose another reference, or {Parameter('method', 'simca')} for one class."
            if len(class_names) == 1
            else "Choose another reference or method.",
        )
    keys = sorted(class_names)
    values = (np.array([cell.casefold() for cell in cells])[:, None] == keys).astype(float)
    is_missing = ~values.any(axis=1)
    values[is_missing] = np.nan
    notes = []
    if is_missing.any():
        notes.append(f"Left out with no class: {format_count(is_missing.sum(), 'row')}.")
    return ReferenceValues(
        columns,
        tuple(class_names[key] for key in keys),
        values,
        True,
        tuple(notes),
        allows_one_class,
    )


def find_out_of_range_rows(references: ReferenceValues, settings: Settings) -> BoolArray:
    """Return a mask of the rows whose first reference is outside `y_min` to `y_max`.

    Values under `include_below` count as in range.
    """
    if references.is_categorical and (settings.y_min is not None or settings.y_max is not None):
        raise SettingsError(
            f"{references.columns[0]!r} holds classes, which have no range.",
            "y_min" if settings.y_max is None else "y_max",
            hint=t"Omit {Parameter('y_min')} and {Parameter('y_max')}, "
            t"and select classes with {Parameter('rows')}.",
        )
    y = references.values[:, 0]
    is_outside = np.zeros(len(y), dtype=bool)
    if settings.y_min is not None:
        is_outside |= y < settings.y_min
    if settings.y_max is not None:
        is_outside |= y > settings.y_max
    if settings.include_below is not None:
        is_outside &= y >= settings.include_below
    return is_outside


def describe_rare_classes(
    all_classes: tuple[str, ...], references: ReferenceValues, rows: IntArray, groups: IntArray
) -> list[str]:
    """Return notes on those of `all_classes` that have fewer than two calibration samples.

    rows: the calibration rows. groups: the sample of each of `rows`.
    """
    class_masks = dict(zip(references.targets, references.values[rows].T == 1, strict=True))
    notes = []
    if names := [name for name in all_classes if name not in class_masks]:
        notes.append(
            f"Classes with no calibration row, which no model can predict: {format_list(names)}."
        )
    if names := [name for name, mask in class_masks.items() if not np.ptp(groups[mask])]:
        notes.append(
            f"Classes with one sample, which validation always misclassifies: {format_list(names)}."
        )
    return notes
