"""Classification of the columns of a table with one spectrum per row."""

from itertools import compress, pairwise

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list, quote_text
from wavepick.engine.spectra.readers.assembly import (
    build_sorted_axis,
)
from wavepick.engine.spectra.readers.tabular import edges, headers, text_columns
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, get_cell
from wavepick.engine.spectra.readers.tabular.layout import NoSpectraError, is_axis_row
from wavepick.engine.spectra.readers.tabular.number_format import is_missing, is_number
from wavepick.engine.utils.arrays import BoolArray, IntArray

_MAX_NUMBERED_DESCRIPTORS = 30
_SAMPLED_ROWS = 5


class RowTableColumns:
    """The headers, predictor columns and axis, from the head of a grid.

    Attributes:
        first_data_row: The index in `grid.head` of the first row after the headers.
        value_columns: The predictor columns in file order. `order` sorts them along `axis`.
        empty_columns: Wavelength columns without values, at `empty_positions`.
    """

    def __init__(self, grid: CellGrid, header_row: int | None, options: ReadOptions) -> None:
        self._grid = grid
        self._options = options
        self.first_data_row = 0 if header_row is None else header_row + 1
        self._axis_label = ""
        self.notes: list[str] = []
        self.empty_positions = np.empty(0)
        self.empty_columns: set[int] = set()
        self.header_cells = self._read_headers(header_row)
        limits.check_shape(grid.name, 1, len(self.header_cells))
        if header_row is not None:
            self._skip_second_axis_row(header_row)
        self.value_columns, self.axis, self.order = self._find_predictors(header_row)
        if self.first_data_row == len(grid.head):
            raise NoSpectraError(
                f"{grid.name} has headings but no spectra.",
                hint=t"Add rows under them, or give {Parameter('header_line', 0)} "
                t"if the only row is a spectrum.",
            )

    def _skip_second_axis_row(self, header_row: int) -> None:
        """Omit a row that restates the axis. Its wavelengths replace headers that count pixels."""
        grid = self._grid
        if self.first_data_row + 1 >= len(grid.head):
            return
        cells = grid.get_cells(self.first_data_row)
        wavelengths = headers.find_wavelengths(self.header_cells)
        if wavelengths is None:
            return
        values = grid.parse_numeric_block(self.first_data_row, wavelengths.columns, 1)
        label = " ".join(cells[: wavelengths.columns[0]]).strip()
        if not len(values) or not edges.is_second_axis(wavelengths.positions, values[0], label):
            return
        omitted_row = self.first_data_row
        if headers.is_index_sequence(wavelengths.positions) and self._options.header_line is None:
            omitted_row = header_row
            for column in wavelengths.columns:
                self.header_cells[column] = cells[column]
            self._axis_label = label
        location = grid.format_location(grid.head[omitted_row].line_number)
        self.notes.append(f"{location} is a second axis: left out.")
        self.first_data_row += 1

    def _read_headers(self, header_row: int | None) -> list[str]:
        grid = self._grid
        if header_row is None:
            return [str(column + 1) for column in range(len(grid.get_cells(0)))]
        header_cells = [" ".join(header.split()) for header in grid.get_cells(header_row)]
        header_cells[:1] = map(headers.strip_comment_mark, header_cells[:1])
        data_rows = grid.get_head_cells(self.first_data_row, _SAMPLED_ROWS)
        # R omits the header of its row names, and space-delimited text has no empty cells.
        if data_rows and all(len(cells) == len(header_cells) + 1 for cells in data_rows):
            first_row_width = grid.head[self.first_data_row].count_cells()
            is_padded = grid.delimiter and grid.head[header_row].count_cells() == first_row_width
            if is_padded and grid.delimiter != " ":  # the last heading is blank
                return [*header_cells, ""]
            starts_with_ids = headers.find_id_header(header_cells[:1]) == 0
            first_row = data_rows[0]
            if not starts_with_ids or (is_number(first_row[0]) and not is_number(first_row[1])):
                self.notes.append(
                    f"{grid.name}: there is one heading too few, so the first column has none."
                )
                return ["", *header_cells]
        return header_cells

    def _find_predictors(self, header_row: int | None) -> tuple[list[int], Axis, IntArray]:
        """Return the predictor columns in file order, their axis, and their sort order."""
        grid = self._grid
        header_cells = self.header_cells
        options = self._options
        column_range = self._resolve_column_range()
        if header_row is None and column_range is None:
            first_column = next(
                (column for column, cell in enumerate(grid.get_cells(0)) if is_number(cell)), 0
            )
            column_range = range(first_column, len(header_cells))
        candidates = [
            cell if column_range is None or column in column_range else ""
            for column, cell in enumerate(header_cells)
        ]
        wavelengths = headers.find_wavelengths(candidates, drop_outliers=not options.first_column)
        if column_range is None:
            assert header_row is not None
            if wavelengths is None or not is_axis_row(grid, header_row, wavelengths):
                location = grid.format_location(grid.head[header_row].line_number)
                raise NoSpectraError(
                    f"{location}: no wavelengths among the headings "
                    f"{format_quoted_list(header_cells)}.",
                    hint=t"Give the header line with {Parameter('header_line')} (0 for none), "
                    t"give {Parameter('layout', 'columns')} if each column is a spectrum, "
                    t"or name descriptors with {Parameter('first_column')} "
                    t"and {Parameter('last_column')}.",
                )
            column_range = range(wavelengths.columns[0], wavelengths.columns[-1] + 1)
        elif wavelengths and len(wavelengths.columns) < 0.8 * sum(map(bool, candidates)):
            wavelengths = None
        if wavelengths is None or _are_numbered_descriptors(wavelengths):
            named_columns = [column for column in column_range if header_cells[column]]
            columns = wavelengths.columns if wavelengths else named_columns
            return columns, self._build_descriptor_axis(columns), np.arange(len(columns))
        return self._build_wavelength_axis(wavelengths, column_range)

    def _build_wavelength_axis(
        self, wavelengths: headers.WavelengthColumns, column_range: range
    ) -> tuple[list[int], Axis, IntArray]:
        """Return the non-empty wavelength columns, their axis and their sort order."""
        grid = self._grid
        header_cells = self.header_cells
        interior_columns = sorted(
            set(column_range) - {*wavelengths.columns, *wavelengths.outlier_columns}
        )
        # A blank heading next to the axis may be a wavelength's, unless it is above the ids.
        first_cells = grid.get_cells(min(self.first_data_row, len(grid.head) - 1))
        blank_columns = [
            column
            for column in (column_range.start - 1, column_range.stop)
            if 0 < column < len(header_cells)
            and not header_cells[column]
            and any(first_cells[:column])
        ]
        for column in wavelengths.outlier_columns + interior_columns + blank_columns:
            self._add_ignored_column_note(column)
        first_header = header_cells[0] if wavelengths.columns[0] > 0 else ""
        has_values = self._get_nonempty_mask(wavelengths.columns)
        value_cells = (
            get_cell(cells, column)
            for cells in grid.get_head_cells(self.first_data_row, _SAMPLED_ROWS)
            for column in wavelengths.columns
        )
        positions = headers.correct_thousands_separator(
            wavelengths.positions,
            [header_cells[column] for column in wavelengths.columns],
            value_cells,
        )
        self.empty_positions = positions[~has_values]
        unit = wavelengths.unit or headers.detect_header_unit(self._axis_label or first_header)
        axis, order = build_sorted_axis(grid.name, positions[has_values], unit)
        return list(compress(wavelengths.columns, has_values)), axis, order

    def _get_nonempty_mask(self, columns: list[int]) -> BoolArray:
        """Return False for each of `columns` that is present but missing in every head row."""
        empty_columns = set(columns)
        for index in range(self.first_data_row, len(self._grid.head)):
            cells = self._grid.head[index].get_first_cells(max(empty_columns, default=0) + 1)
            empty_columns = {
                column
                for column in empty_columns
                if column < len(cells) and is_missing(cells[column])
            }
            if not empty_columns:
                break
        self.empty_columns = empty_columns if len(empty_columns) < len(columns) else set()
        return np.array([column not in self.empty_columns for column in columns])

    def _add_ignored_column_note(self, column: int) -> None:
        """Note that `column` is not a wavelength, although it is numeric or within the axis."""
        header = self.header_cells[column]
        if header or is_number(get_cell(self._grid.get_cells(-1), column)):
            description = quote_text(header) if header else "which has no heading"
            self.notes.append(
                f"{self._grid.name}: column {column + 1}, {description}, is not taken as a "
                "wavelength."
                + (" The first column and last column options set the range." if header else "")
            )

    def _resolve_column_range(self) -> range | None:
        options = self._options
        header_cells = self.header_cells
        name = self._grid.name
        if options.first_column is None and options.last_column is None:
            return None
        wavelengths = headers.find_wavelengths(header_cells)
        first_index = wavelengths.columns[0] if wavelengths else 0
        last_index = len(header_cells) - 1
        if options.first_column is not None:
            first_index = text_columns.resolve_column(
                name, header_cells, "first_column", options.first_column
            )
        if options.last_column is not None:
            last_index = text_columns.resolve_column(
                name, header_cells, "last_column", options.last_column
            )
        elif wavelengths and first_index in wavelengths.columns:
            last_index = wavelengths.columns[-1]
        if options.first_column is None and not wavelengths:
            raise SettingsError(
                f"{name} has no wavelengths.",
                "first_column",
                hint=t"Give {Parameter('first_column')} as well as {Parameter('last_column')}.",
            )
        return range(min(first_index, last_index), max(first_index, last_index) + 1)

    def _build_descriptor_axis(self, columns: list[int]) -> Axis:
        names = tuple(self.header_cells[column] for column in columns)
        if len(set(names)) < len(names):
            duplicate = next(
                name for name, next_name in pairwise(sorted(names)) if name == next_name
            )
            raise DataError(
                f"{self._grid.name}: two columns are headed {duplicate!r}.", hint="Rename one."
            )
        return Axis(names, None)


def _are_numbered_descriptors(wavelengths: headers.WavelengthColumns) -> bool:
    """Return whether headers are few and indexed, like x1 to x3 but unlike X1 to X700."""
    is_short = len(wavelengths.columns) <= _MAX_NUMBERED_DESCRIPTORS
    return (
        bool(wavelengths.prefix) and is_short and headers.is_index_sequence(wavelengths.positions)
    )
