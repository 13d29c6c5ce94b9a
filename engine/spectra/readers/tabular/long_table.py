"""Reading a long (tidy) table, which has one row for each spectrum and wavelength."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.spectra import limits, units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list, quote_text
from wavepick.engine.spectra.readers.assembly import (
    build_sorted_axis,
    format_position,
    record_empty_wavelengths,
    resolve_choice,
)
from wavepick.engine.spectra.readers.tabular import headers, text_columns
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, Row, get_cell
from wavepick.engine.spectra.readers.tabular.metadata import extract_metadata
from wavepick.engine.spectra.readers.tabular.number_format import (
    is_missing,
    is_number,
    normalize_characters,
)
from wavepick.engine.spectra.readers.tabular.value_parser import ValueParser
from wavepick.engine.spectra.sample_ids import generate_ids
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.utils.formatting import format_count

_MAX_COLUMNS = 60
_BATCH_ROWS = 2_000
# pandas.melt and tidyr give the axis column the first three names.
_KEY_HEADER = re.compile(r"variable|name|key|band|channel|filter|pixel|x", re.IGNORECASE)
_VALUE_HEADER = re.compile(r"#?(values?|intensity|signal|counts|response)", re.IGNORECASE)


@dataclass(frozen=True)
class LongTable:
    """The rows of a long table that have a wavelength, and their cells by column.

    `key_columns` have one value per spectrum; `varying_columns` are the candidates for its values.
    """

    grid: CellGrid
    header_row: int
    header_cells: list[str]
    rows: list[Row]
    columns: list[list[str]]
    axis_column: int
    key_columns: list[int]
    varying_columns: list[int]
    ignored_rows: list[Row]


def find_long_table(grid: CellGrid, header_row: int) -> LongTable | None:
    """Return the table under `header_row` if its wavelengths or its ids repeat, else None."""
    header_cells = list(map(headers.strip_comment_mark, grid.get_cells(header_row)))
    if not 3 <= len(header_cells) <= _MAX_COLUMNS or any(map(is_number, header_cells)):
        return None
    wavelengths = headers.find_wavelengths(header_cells)
    if wavelengths and len(wavelengths.columns) > 1:
        return None
    head_columns = _transpose(grid.get_head_cells(header_row + 1), len(header_cells))
    axis_column = _find_axis_column(header_cells, head_columns)
    if axis_column is None or all(2 * len(set(cells)) > len(cells) for cells in head_columns):
        return None

    rows = []
    row_cells = []
    ignored_rows = []
    grid.buffer_rows()
    is_position: dict[str, bool] = {}
    for row in grid.iter_rows(header_row + 1):
        cells = row.get_cells()
        cell = get_cell(cells, axis_column)
        if cell not in is_position:
            is_position[cell] = headers.parse_position(cell) is not None
        if is_position[cell] and not _is_total(cells):
            rows.append(row)
            row_cells.append(cells)
        else:
            ignored_rows.append(row)
    columns = _transpose(row_cells, len(header_cells))
    position_counts = Counter(columns[axis_column])
    id_column = headers.find_id_header(_blank_cell(header_cells, axis_column))
    id_count = len(rows) if id_column is None else len(set(columns[id_column]))
    has_repeated_ids = 2 * id_count <= len(rows)
    if not (has_repeated_ids or 4 * len(position_counts) <= 3 * len(rows)):
        return None
    spectrum_count = max(*position_counts.values(), id_count if has_repeated_ids else 1)

    if id_column is not None and has_repeated_ids:
        ids = columns[id_column]
        columns = [
            cells if _is_value_header(header) else _fill_sample_values(ids, cells)
            for header, cells in zip(header_cells, columns, strict=True)
        ]
    key_columns, varying_columns = _classify_columns(
        header_cells, columns, axis_column, spectrum_count
    )
    if not key_columns or not varying_columns:
        return None
    return LongTable(
        grid,
        header_row,
        header_cells,
        rows,
        columns,
        axis_column,
        key_columns,
        varying_columns,
        ignored_rows,
    )


def _is_total(cells: list[str]) -> bool:
    return cells[0].strip(": ").lower() in headers.TOTAL_LABELS


def _fill_sample_values(ids: list[str], cells: list[str]) -> list[str]:
    """Return `cells` with gaps filled if each id has one value, as when it is typed only once."""
    values: dict[str, str] = {}
    for name, cell in zip(ids, cells, strict=True):
        if not is_missing(cell):
            first_cell = values.setdefault(name, cell)
            if first_cell != cell and normalize_characters(first_cell) != normalize_characters(
                cell
            ):
                return cells
    return [values.get(name, "") for name in ids]


def _classify_columns(
    header_cells: list[str], columns: list[list[str]], axis_column: int, spectrum_count: int
) -> tuple[list[int], list[int]]:
    """Return the columns with one value per spectrum, and those that may hold the spectra."""
    key_columns = []
    varying_columns = []
    position_count = len(set(columns[axis_column]))
    for column, (header, cells) in enumerate(zip(header_cells, columns, strict=True)):
        if column == axis_column or not any(cells):
            continue
        distinct_count = len(set(cells))
        follows_axis = (  # as a pixel number does
            distinct_count > 1
            and len(set(zip(columns[axis_column], cells, strict=True))) == position_count
        )
        if distinct_count <= spectrum_count and not (follows_axis or _is_value_header(header)):
            key_columns.append(column)
        elif any(map(is_number, cells)) and not _is_index_or_axis(header, cells):
            varying_columns.append(column)
    return key_columns, varying_columns


def _transpose(rows: list[list[str]], column_count: int) -> list[list[str]]:
    return [[get_cell(cells, column) for cells in rows] for column in range(column_count)]


def _blank_cell(cells: list[str], column: int) -> list[str]:
    return [*cells[:column], "", *cells[column + 1 :]]


def _find_axis_column(header_cells: list[str], columns: list[list[str]]) -> int | None:
    candidates = [
        column
        for column, (header, cells) in enumerate(zip(header_cells, columns, strict=True))
        if (headers.is_axis_header(header) or _KEY_HEADER.fullmatch(header))
        and 2 * sum(headers.parse_position(cell) is not None for cell in cells) > len(cells)
    ]
    # In a map, X is a coordinate and Wave is the axis.
    named_columns = [
        column for column in candidates if not _KEY_HEADER.fullmatch(header_cells[column])
    ]
    if len({header_cells[column] for column in named_columns}) < len(named_columns):
        return None  # x/y pairs
    return next(iter(named_columns or reversed(candidates)), None)


def _is_value_header(header: str) -> bool:
    is_quantity = len(header) > 1 and units.detect_value_unit(header)
    return bool(is_quantity or _VALUE_HEADER.fullmatch(header))


def _is_index_or_axis(header: str, cells: list[str]) -> bool:
    if _is_value_header(header):
        return False
    is_index = any(
        all(cell == str(index) for index, cell in enumerate(cells, start)) for start in (0, 1)
    )
    return is_index or headers.is_axis_header(header)


def read_long_table(table: LongTable, stem: str, options: ReadOptions) -> Spectra:
    """Return one spectrum for each combination of the key columns, in order of appearance."""
    grid = table.grid
    value_column = _select_value_column(table, options)
    value_header = table.header_cells[value_column]
    parser = ValueParser(grid, table.header_row + 1, table.header_cells, [value_column], options)
    notes = _describe_omissions(table, value_column, parser)
    positions, point_indices, axis_unit = _parse_axis(table, value_column)

    # A wavelength that a key already has starts another scan of that sample.
    keys = zip(*(table.columns[column] for column in table.key_columns), strict=True)
    scan_counts: Counter[tuple[tuple[str, ...], int]] = Counter()
    scans: dict[tuple[tuple[str, ...], int], int] = {}
    spectrum_indices = []
    for key, point in zip(keys, point_indices.tolist(), strict=True):
        scan_counts[key, point] += 1
        spectrum_indices.append(scans.setdefault((key, scan_counts[key, point]), len(scans)))
    limits.check_shape(grid.name, len(scans), len(positions))

    key_headers = [table.header_cells[column] for column in table.key_columns]
    key_cells = _transpose([list(key) for key, _ in scans], len(key_headers))
    id_column = text_columns.find_id_column(grid.name, key_headers, key_cells, options.id_column)
    file_ids = [""] * len(scans) if id_column is None else key_cells[id_column]
    ids = tuple(
        file_id or generated_id
        for file_id, generated_id in zip(file_ids, generate_ids(stem, len(scans)), strict=True)
    )
    _check_complete(table, ids, np.array(spectrum_indices), point_indices, positions)

    row_values = _parse_values(table.rows, parser)
    values = np.empty((len(scans), len(positions)))
    values[spectrum_indices, point_indices] = row_values
    is_empty = np.isnan(values).all(axis=0) & ~np.isnan(values).all()
    for index in np.flatnonzero(~np.isfinite(row_values) & ~is_empty[point_indices])[:1]:
        row = table.rows[index]
        raise parser.build_cell_error(row.line_number, row.get_cells(), value_column)
    axis, _ = build_sorted_axis(grid.name, positions[~is_empty], axis_unit)
    spectra = Spectra(
        grid.name,
        ids,
        axis,
        np.ascontiguousarray(values[:, ~is_empty]),
        text_columns.build_text_columns(
            grid.name, key_headers, key_cells, id_column, parser.number_format
        ),
        units.detect_value_unit(value_header),
    )
    spectra = replace(extract_metadata(spectra), notes=tuple(notes))
    return record_empty_wavelengths(spectra, positions[is_empty])


def _select_value_column(table: LongTable, options: ReadOptions) -> int:
    names = [table.header_cells[column] for column in table.varying_columns]
    index = resolve_choice(table.grid.name, "block", options, names)
    if index is not None:
        return table.varying_columns[index]
    quantities = [name for name in names if len(name) > 1 and units.detect_value_unit(name)]
    candidates = quantities or list(filter(_is_value_header, names)) or names
    if len(candidates) > 1:
        raise DataError(
            f"{table.grid.name} is a long table with values under {format_quoted_list(names)}.",
            "block",
            hint=t"Select the column of the spectra with {Parameter('block')}.",
        )
    return table.varying_columns[names.index(candidates[0])]


def _describe_omissions(table: LongTable, value_column: int, parser: ValueParser) -> list[str]:
    """Return the notes. A row with a value but no wavelength is a DataError."""
    grid = table.grid
    for row in table.ignored_rows:
        cells = row.get_cells()
        is_interior = row.line_number < table.rows[-1].line_number
        if is_interior and parser.has_values(cells) and not _is_total(cells):
            raise DataError(
                f"{grid.format_location(row.line_number)}: "
                f"{quote_text(get_cell(cells, table.axis_column))} is not a wavelength.",
                hint="Correct the cell.",
            )
    notes = [
        f"{grid.name} is a long table: wavelengths under "
        f"{quote_text(table.header_cells[table.axis_column])}, "
        f"values under {quote_text(table.header_cells[value_column])}."
    ]
    read_columns = {table.axis_column, value_column, *table.key_columns}
    if unread_headers := [
        header for column, header in enumerate(table.header_cells) if column not in read_columns
    ]:
        notes.append(f"{grid.name}: {format_quoted_list(unread_headers)} left out.")
    if table.ignored_rows:
        line_count = format_count(len(table.ignored_rows), "line")
        notes.append(f"{grid.name}: {line_count} with no wavelength left out.")
    return notes


def _parse_axis(table: LongTable, value_column: int) -> tuple[FloatArray, IntArray, str]:
    """Return the distinct positions in ascending order, each row's index in them, and the unit."""
    cells = table.columns[table.axis_column]
    parsed = {
        cell: position
        for cell in dict.fromkeys(cells)
        if (position := headers.parse_position(cell))
    }
    numbers = [position.number for position in parsed.values()]
    positions = headers.correct_thousands_separator(
        headers.parse_position_values(numbers), numbers, table.columns[value_column][:_BATCH_ROWS]
    )
    positions, indices = np.unique(positions, return_inverse=True)
    indices_by_cell = dict(zip(parsed, indices.tolist(), strict=True))
    unit = parsed[cells[0]].unit or headers.detect_header_unit(
        table.header_cells[table.axis_column]
    )
    return positions, np.array([indices_by_cell[cell] for cell in cells]), unit


def _check_complete(
    table: LongTable,
    ids: tuple[str, ...],
    spectrum_indices: IntArray,
    point_indices: IntArray,
    positions: FloatArray,
) -> None:
    """Raise DataError if a spectrum lacks a wavelength that another has."""
    point_counts = np.bincount(spectrum_indices)
    shortest = int(point_counts.argmin())
    if point_counts[shortest] == len(positions):
        return
    row_indices = np.flatnonzero(spectrum_indices == shortest)
    missing_position = float(np.delete(positions, point_indices[row_indices])[0])
    raise DataError(
        f"{table.grid.format_location(table.rows[row_indices[0]].line_number)}: the spectrum "
        f"{quote_text(ids[shortest])} has {point_counts[shortest]:,} of the table's "
        f"{len(positions):,} wavelengths, and lacks {format_position(missing_position)}.",
        hint="Give each spectrum the same wavelengths, and the same text in its other columns.",
    )


def _parse_values(rows: list[Row], parser: ValueParser) -> FloatArray:
    packed = bytearray()
    for start in range(0, len(rows), _BATCH_ROWS):
        batch = rows[start : start + _BATCH_ROWS]
        if parsed := parser.parse_rows_fast(batch):
            packed += parsed.packed_values
            continue
        for row in batch:
            cells = row.get_cells()
            packed += parser.parse_row_validated(row.line_number, cells, allow_missing=True)[1]
    return np.frombuffer(packed, dtype=np.float64)
