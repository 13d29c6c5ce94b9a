"""The numbers of a table with one spectrum per column."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.quoting import quote_text
from wavepick.engine.spectra.readers.tabular import headers
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, Row, get_cell
from wavepick.engine.spectra.readers.tabular.layout import ColumnLayout, NoSpectraError
from wavepick.engine.spectra.readers.tabular.number_format import is_number
from wavepick.engine.spectra.readers.tabular.value_parser import ValueParser
from wavepick.engine.utils.arrays import BoolArray, FloatArray


class TableBody(NamedTuple):
    """The rows of a table from its first wavelength on.

    `values` has shape (spectrum count, len(positions)), with NaN where a value is missing.
    `incomplete_rows` holds, by point index, the rows that may have missing values.
    """

    positions: list[headers.ParsedPosition]
    values: FloatArray
    footer_rows: list[list[str]]
    incomplete_rows: dict[int, Row]


def find_value_columns(
    grid: CellGrid, rows: list[list[str]], column_count: int, axis_column: int
) -> list[int]:
    """Return the numeric columns, except the axis and a row or pixel index before it."""

    def is_value_column(column: int) -> bool:
        cells = [get_cell(row, column) for row in rows]
        is_integer_column = column < axis_column and all(
            cell.isdecimal() and len(cell) < 9 for cell in cells
        )
        if is_integer_column and all(
            int(current) - int(previous) == 1 for previous, current in pairwise(cells)
        ):
            return False
        return column != axis_column and any(map(is_number, cells))

    columns = list(filter(is_value_column, range(column_count)))
    if not columns:
        raise NoSpectraError(f"{grid.name} has wavelengths but no values.", hint="Export it again.")
    return columns


def read_body(
    grid: CellGrid, layout: ColumnLayout, parser: ValueParser, spectrum_count: int
) -> TableBody:
    positions: list[headers.ParsedPosition] = []
    packed = bytearray()
    incomplete_rows = {}
    footer_rows: list[tuple[int, list[str]]] = []
    for row in grid.iter_rows(layout.first_data_row):
        axis_cell = get_cell(row.get_first_cells(layout.axis_column + 1), layout.axis_column)
        position = headers.parse_position(axis_cell)
        if position is None or position.prefix not in ("", "x"):
            footer_rows.append((row.line_number, row.expand_spans()))
            continue
        if footer_rows and not parser.has_values(row.get_cells()):
            continue
        for line_number, cells in footer_rows:
            if not get_cell(cells, 0).startswith("#"):
                cell = quote_text(get_cell(cells, layout.axis_column))
                raise DataError(
                    f"{grid.format_location(line_number)}: {cell} is not a wavelength.",
                    hint="Correct the cell, or remove its row.",
                )
        footer_rows.clear()
        if parsed := parser.parse_rows_fast([row]):
            packed += parsed.packed_values
        else:
            packed += parser.parse_row_validated(
                row.line_number, row.get_cells(), allow_missing=True
            )[1]
            incomplete_rows[len(positions)] = row
        positions.append(position)
        limits.check_shape(grid.name, spectrum_count, len(positions))
    values = np.frombuffer(packed, dtype=np.float64).reshape(len(positions), spectrum_count).T
    if np.isinf(values).any():
        raise DataError(f"{grid.name}: a number is too large.", hint="Correct it.")
    return TableBody(
        positions, values, [cells for _, cells in footer_rows if cells], incomplete_rows
    )


def find_empty_points(
    values: FloatArray, columns: list[int], incomplete_rows: dict[int, Row], parser: ValueParser
) -> BoolArray:
    """Return the mask of points that are missing in all spectra. Any other NaN is a DataError."""
    is_nan = np.isnan(values)
    is_empty: BoolArray = np.all(is_nan, axis=0)
    invalid_cells = np.argwhere(is_nan if is_empty.all() else is_nan & ~is_empty)
    if len(invalid_cells):
        spectrum, point = invalid_cells[0]
        row = incomplete_rows[point]
        raise parser.build_cell_error(row.line_number, row.get_cells(), columns[spectrum])
    return is_empty
