"""The extraction of scans from a table, for each layout that a dialect can have."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.spectra import units
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list, quote_text
from wavepick.engine.spectra.readers.assembly import format_position, resolve_choice
from wavepick.engine.spectra.readers.dialects.dialect import Column, Dialect
from wavepick.engine.spectra.readers.dialects.tables import Table
from wavepick.engine.utils.arrays import FloatArray

_AXIS_HEADING = re.compile(r"Pixel|Chan\.?#|Wave(length|number)|Raman Shift", re.IGNORECASE)
_CARY_BASELINE = re.compile(r"Baseline (100|0) ?%[TR]\w*", re.IGNORECASE)


@dataclass(frozen=True)
class Scan:
    """One spectrum in the order of its file. `y` is NaN where a value is missing."""

    x: FloatArray
    y: FloatArray
    axis_unit: str
    value_unit: str
    title: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def has_spectra_in_rows(table: Table, dialect: Dialect) -> bool:
    """Return whether `table` is a map, whose first row has empty cells above the coordinates."""
    return dialect.layout == "map" and bool(np.isnan(table.values[0, 0]))


def _extract_columns(table: Table, dialect: Dialect, options: ReadOptions) -> list[Scan]:
    headings = _get_headings(table, dialect)
    table = _fit_to_headings(table, dialect, headings)
    axis_candidate, (axis_column, *_) = _select_columns(table, headings, dialect.axes)
    value_headings = [
        "" if column == axis_column or _AXIS_HEADING.fullmatch(heading) else heading
        for column, heading in enumerate(headings)
    ]
    value_columns = [column for column, heading in enumerate(value_headings) if heading]
    choices = list(dict.fromkeys(headings[column] for column in value_columns))
    choice = resolve_choice(table.name, "block", options, choices)
    if choice is None:
        candidate, columns = _select_columns(table, value_headings, dialect.results)
    else:
        columns = [column for column in value_columns if headings[column] == choices[choice]]
        candidate = find_candidate(dialect, choices[choice])
    notes = []
    if choice is None and len(columns) < len(value_columns):
        others = dict.fromkeys(
            headings[column] for column in value_columns if column not in columns
        )
        notes.append(
            f"Took the column {quote_text(headings[columns[0]])}; the block option selects "
            f"another: {format_quoted_list(others)}."
        )
    x = table.values[:, axis_column]
    _check_uncalibrated_rows(table, x)
    return [
        Scan(
            x,
            table.values[:, column],
            _get_axis_unit(table, dialect, axis_candidate),
            _get_value_unit(table, dialect, candidate, headings, column),
            title=headings[column] if dialect.has_id_headings else "",
            notes=tuple(notes),
        )
        for column in columns
    ]


def find_candidate(dialect: Dialect, heading: str) -> Column:
    """Return the declaration of the column `heading`. An undeclared one is a raw signal."""
    matches = (column for column in dialect.results if _has_heading(heading, column.heading))
    return next(matches, Column(heading, None if heading[1:].isdecimal() else "intensity"))


def _has_heading(heading: str, pattern: str) -> bool:
    return bool(heading and re.fullmatch(pattern, heading, re.IGNORECASE))


def _get_headings(table: Table, dialect: Dialect) -> list[str]:
    if table.headings:
        return table.headings
    channel_count = len(table.find_fields(dialect.value_unit_field))
    return [*dialect.column_names, *(f"y{number}" for number in range(2, channel_count + 1))]


def _fit_to_headings(table: Table, dialect: Dialect, headings: list[str]) -> Table:
    """Return `table` with a column for each heading. Raise DataError for values without one."""
    row_count, column_count = table.values.shape
    values = np.full((row_count, max(column_count, len(headings))), np.nan)
    values[:, :column_count] = table.values
    is_unnamed = np.ones(values.shape[1], dtype=np.bool_)
    is_unnamed[: len(headings)] = [not heading for heading in headings]
    for row in np.flatnonzero(~np.isnan(values[:, is_unnamed]).all(axis=1))[:1]:
        raise DataError(
            f"{table.name}, line {table.line_numbers[row]}: there are more values than the "
            f"{dialect.name} columns {format_quoted_list(filter(None, headings))}.",
            hint="Export the file again, with a delimiter that is not the decimal separator.",
        )
    return replace(table, values=values)


def _select_columns(
    table: Table, headings: list[str], candidates: Sequence[Column]
) -> tuple[Column, list[int]]:
    """Return the best of `candidates` that `table` has, and the columns that it matches."""

    def find_columns(pattern: str) -> list[int]:
        return [column for column, text in enumerate(headings) if _has_heading(text, pattern)]

    def is_varying(pattern: str) -> bool:
        return any(len(np.unique(table.values[:, column])) > 1 for column in find_columns(pattern))

    matches = [
        (candidate, columns)
        for candidate in candidates
        if (columns := find_columns(candidate.heading))
        and all(map(is_varying, candidate.requires))
        and not table.find_fields(candidate.excluded_by)
    ]
    if not matches:
        raise DataError(
            f"{table.name} has no known axis and result among the columns "
            f"{format_quoted_list(filter(None, table.headings))}.",
            hint=t"Export the result too, or select a column with {Parameter('block')}.",
        )
    measured = (match for match in matches if np.nan_to_num(table.values[:, match[1]]).any())
    return next(measured, matches[0])


def _check_uncalibrated_rows(table: Table, x: FloatArray) -> None:
    """Raise DataError for a row without a position, unless it is at an end of the detector."""
    rows = np.flatnonzero(~np.isnan(x))
    for gap in np.flatnonzero(np.diff(rows) > 1)[:1]:
        raise DataError(
            f"{table.name}, line {table.line_numbers[rows[gap] + 1]}: the wavelength is missing.",
            hint="Correct it, or export the file again.",
        )


def _get_axis_unit(table: Table, dialect: Dialect, candidate: Column) -> str:
    stated_unit = units.normalize_axis_unit(table.get_field(dialect.axis_unit_field))
    return stated_unit or candidate.unit or ""


def _get_value_unit(
    table: Table, dialect: Dialect, candidate: Column, headings: list[str], column: int
) -> str:
    if candidate.unit is not None:
        return candidate.unit
    if fields := table.find_fields(dialect.value_unit_field):
        return units.normalize_value_unit(fields[0 if table.headings else column - 1])
    unit_cell = "".join(table.unit_cells[column : column + 1])
    detected_unit = units.detect_value_unit(f"{headings[column]} {unit_cell}")
    return detected_unit or units.normalize_value_unit(unit_cell.strip("[]"))


def _extract_pairs(table: Table, dialect: Dialect, options: ReadOptions) -> list[Scan]:
    headings = list(filter(None, table.headings))
    table = _fit_to_headings(table, dialect, headings)
    scans = []
    for column in range(0, len(headings) - 1, 2):
        x = table.values[:, column]
        _check_uncalibrated_rows(table, x)
        y = table.values[:, column + 1]
        has_point = ~(np.isnan(x) & np.isnan(y))  # a shorter scan leaves both cells empty
        scans.append(
            Scan(
                x[has_point],
                y[has_point],
                units.normalize_axis_unit(headings[column]),
                units.normalize_value_unit(headings[column + 1]),
                title="".join(table.label_cells[column : column + 1]),
            )
        )
    choice = resolve_choice(table.name, "block", options, [scan.title for scan in scans])
    if choice is not None:
        return [scans[choice]]
    baselines = [scan.title for scan in scans if _CARY_BASELINE.fullmatch(scan.title)]
    if not 0 < len(baselines) < len(scans):
        return scans
    note = f"Left out {format_quoted_list(baselines)}, as a baseline is not a sample."
    return [replace(scan, notes=(note,)) for scan in scans if scan.title not in baselines]


def _extract_long(table: Table, dialect: Dialect, options: ReadOptions) -> list[Scan]:
    # WiRE doubles the tabs between its headings, but not between its values.
    *key_headings, axis_heading, value_heading = headings = list(filter(None, table.headings))
    values = table.values[:, ~np.isnan(table.values).all(axis=0)]
    table = _fit_to_headings(replace(table, values=values), dialect, headings)
    keys = table.values[:, :-2]
    point_table = replace(
        table, headings=[axis_heading, value_heading], values=table.values[:, -2:]
    )
    (series, *_) = _extract_columns(point_table, dialect, options)
    starts = np.flatnonzero((keys[1:] != keys[:-1]).any(axis=1)) + 1
    return [
        replace(
            series,
            x=series.x[start:end],
            y=series.y[start:end],
            columns=_format_coordinates([name.lstrip("#") for name in key_headings], keys[start]),
        )
        for start, end in pairwise([0, *starts.tolist(), len(keys)])
    ]


def _extract_map(table: Table, dialect: Dialect, options: ReadOptions) -> list[Scan]:
    if not has_spectra_in_rows(table, dialect):
        return _extract_columns(table, dialect, options)
    if options.block is not None:
        raise SettingsError(
            f"{table.name} is a map of one signal.",
            "block",
            value=options.block,
            hint="Leave it out.",
        )
    coordinate_count = int(np.argmax(~np.isnan(table.values[0])))
    x = table.values[0, coordinate_count:]
    if coordinate_count > 3 or np.isnan(x).any():
        raise DataError(
            f"{table.name}, line {table.line_numbers[0]}: a wavelength is missing.",
            hint="Export the file again.",
        )
    names = ["position"] if coordinate_count == 1 else list("XYZ"[:coordinate_count])
    axis_unit = units.normalize_axis_unit(table.get_field(dialect.axis_unit_field))
    value_unit = units.normalize_value_unit(table.get_field(dialect.value_unit_field))
    return [
        Scan(
            x,
            row[coordinate_count:],
            axis_unit,
            value_unit,
            columns=_format_coordinates(names, row[:coordinate_count]),
        )
        for row in table.values[1:]
    ]


def _format_coordinates(names: list[str], coordinates: FloatArray) -> dict[str, str]:
    return dict(zip(names, map(format_position, coordinates.tolist()), strict=True))


EXTRACTORS: dict[str, Callable[[Table, Dialect, ReadOptions], list[Scan]]] = {
    "columns": _extract_columns,
    "pairs": _extract_pairs,
    "long": _extract_long,
    "map": _extract_map,
}
"""The function that returns the scans of a table, by `Dialect.layout`."""
