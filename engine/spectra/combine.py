"""Row-wise concatenation of spectra."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.spectra import units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.quoting import format_quoted_list
from wavepick.engine.spectra.readers.assembly import deduplicate_headers, find_name_index
from wavepick.engine.utils.arrays import FloatArray


def concatenate(parts: Sequence[Spectra], *, can_resample: bool = False) -> Spectra:
    """Return the rows of all `parts`, with the axis and the name of the first.

    Axes are matched by value and must have the same wavelengths. Ids are unchanged. A column that a
    part lacks is empty in its rows; a wavelength that is empty in one part is dropped from all.
    With `can_resample`, the error for different axes names the `resample` option.
    """
    first = parts[0]
    if len(parts) == 1:
        return first
    empty_labels = tuple(dict.fromkeys(label for part in parts for label in part.empty_wavelengths))
    if empty_labels:
        parts = [_drop_wavelengths(part, empty_labels) for part in parts]
        first = parts[0]
    axis_unit, value_unit = get_common_units(parts)
    values = np.concatenate([_align_to_axis(first, part, can_resample) for part in parts])

    columns: dict[str, list[str]] = {}
    headers_by_casefold: dict[str, str] = {}
    start = 0
    for part in parts:
        for header, cells in part.columns.items():
            first_header = headers_by_casefold.setdefault(header.casefold(), header)
            name = header if first_header in part.columns else first_header
            if name not in columns:
                columns[name] = [""] * len(values)
            columns[name][start : start + len(part)] = cells
        start += len(part)
    group_column = _merge_group_columns(parts, columns)
    return Spectra(
        name=first.name,
        ids=tuple(name for part in parts for name in part.ids),
        axis=replace(first.axis, unit=axis_unit),
        values=values,
        columns={name: tuple(cells) for name, cells in columns.items()},
        value_unit=value_unit,
        group_column=group_column,
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        empty_wavelengths=empty_labels,
        skipped=tuple(entry for part in parts for entry in part.skipped),
    )


def get_common_units(parts: Sequence[Spectra]) -> tuple[str, str]:
    """Return the axis unit and the value unit. Raise DataError if two `parts` differ in one."""
    return (
        _get_common_unit((part.name, part.axis.unit) for part in parts),
        _get_common_unit((part.name, part.value_unit) for part in parts),
    )


def unify_percent_units(parts: Sequence[Spectra]) -> list[Spectra]:
    """Return `parts` with percent inferred for all of them together, and not for each alone.

    A dark sample's percentages are as low as fractions. Parts with such values are percentages
    too, unless at least half of all spectra look like fractions.
    """
    percent_unit = next(
        (
            str(part.value_unit)
            for part in parts
            if isinstance(part.value_unit, units.InferredPercentUnit)
        ),
        None,
    )
    if percent_unit is None:
        return list(parts)
    low_parts = [part for part in parts if f"percent {part.value_unit}" == percent_unit]
    fraction_count = sum(
        len(part) for part in low_parts if units.are_typical_fractions(part.values)
    )
    if 2 * fraction_count >= sum(map(len, parts)):
        low_parts = []
    names = format_quoted_list(part.name for part in low_parts)
    note = f"Took the low values of {names} as {percent_unit}, like the other files."
    low_part_set = set(low_parts)
    return [
        replace(part, value_unit=percent_unit, notes=(*part.notes, note))
        if part in low_part_set
        else replace(part, value_unit=str(part.value_unit))
        for part in parts
    ]


def _merge_group_columns(parts: Sequence[Spectra], columns: dict[str, list[str]]) -> str | None:
    """Store every part's grouping in one of the concatenated `columns`, and return its header."""
    header = next((part.group_column for part in parts if part.group_column), None)
    if header is None:
        return None
    if header not in columns:
        names = list(columns)
        header = names[find_name_index(names, header) or 0]
    existing_cells = columns[header]
    existing_names = set(existing_cells)
    samples: list[str] = []
    for part in parts:
        cells = existing_cells[len(samples) : len(samples) + len(part)]
        if part.group_column:
            samples += part.columns[part.group_column]
        elif any(cells):
            samples += cells
        else:  # an id such as a row number may equal a sample name of another part by chance
            samples += [
                f"{part.name}:{name}" if name in existing_names else name for name in part.ids
            ]
    if any(old and old != new for old, new in zip(existing_cells, samples, strict=True)):
        header = deduplicate_headers([*columns, "sample"])[-1]
    columns[header] = list(map(str, samples))
    return header


def _drop_wavelengths(part: Spectra, labels: Sequence[str]) -> Spectra:
    remaining_columns = np.setdiff1d(np.arange(len(part.axis)), part.axis.find_columns(labels))
    if not len(remaining_columns):
        raise DataError(f"{part.name} has no wavelength at which the other files have values.")
    return replace(
        part, axis=part.axis.take(remaining_columns), values=part.values[:, remaining_columns]
    )


def _get_common_unit(named_units: Iterable[tuple[str, str]]) -> str:
    names_by_unit = {unit: name for name, unit in named_units if unit}
    if len(names_by_unit) > 1:
        (unit, name), (other_unit, other_name), *_ = names_by_unit.items()
        raise DataError(
            f"{name} is in {unit}, but {other_name} is in {other_unit}.",
            hint="Export all the spectra in one unit.",
        )
    return next(iter(names_by_unit), "")


def _align_to_axis(first: Spectra, part: Spectra, can_resample: bool) -> FloatArray:
    if part.axis.labels == first.axis.labels:
        return part.values
    for checked, other in ((part, first), (first, part)):
        missing = np.flatnonzero(checked.axis.find_columns(other.axis.labels) < 0)
        if missing.size:
            has_positions = first.axis.positions is not None and part.axis.positions is not None
            raise DataError(
                f"{checked.name} ({checked.axis.describe()}) has no column "
                f"{other.axis.labels[missing[0]]}, "
                f"which {other.name} ({other.axis.describe()}) has.",
                hint=t"Give {Parameter('resample', True)} to interpolate on the common range."
                if can_resample and has_positions
                else "Export them on one axis, or read them separately.",
            )
    return part.values[:, part.axis.find_columns(first.axis.labels)]
