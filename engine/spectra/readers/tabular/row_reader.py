"""Reading a table with one spectrum per row."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import quote_text
from wavepick.engine.spectra.readers.assembly import (
    record_empty_wavelengths,
    record_skipped_spectra,
    take_columns,
)
from wavepick.engine.spectra.readers.tabular import text_columns
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, get_cell
from wavepick.engine.spectra.readers.tabular.layout import NoSpectraError
from wavepick.engine.spectra.readers.tabular.metadata import extract_metadata
from wavepick.engine.spectra.readers.tabular.number_format import is_missing
from wavepick.engine.spectra.readers.tabular.row_columns import RowTableColumns
from wavepick.engine.spectra.readers.tabular.row_scanner import RowScanner
from wavepick.engine.spectra.readers.tabular.value_parser import ValueParser
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.utils.formatting import format_count


class RowTableReader:
    """Classifies the columns from the head of a grid; `iter_chunks` then reads the rows."""

    def __init__(self, grid: CellGrid, header_row: int | None, options: ReadOptions) -> None:
        self._grid = grid
        self._columns = columns = RowTableColumns(grid, header_row, options)
        self._first_data_row = columns.first_data_row
        self.axis = columns.axis
        if options.block is not None:
            raise SettingsError(
                f"{grid.name} has one spectrum in each row, and no blocks.",
                "block",
                value=options.block,
                hint=t"Leave it out, or select spectra with {Parameter('rows')}.",
            )
        self._parser = ValueParser(
            grid, self._first_data_row, columns.header_cells, columns.value_columns, options
        )
        self._text_headers = [
            columns.header_cells[column] if self._first_data_row else ""
            for column in self._parser.text_columns
        ]
        column_count = max(self._parser.text_columns, default=0) + 1
        head_cells = [
            row.get_first_cells(column_count) for row in grid.head[self._first_data_row :]
        ]
        text_cells = [
            [get_cell(cells, column) for cells in head_cells]
            for column in self._parser.text_columns
        ]
        self._id_column = text_columns.find_id_column(
            grid.name, self._text_headers, text_cells, options.id_column
        )
        self._rows_read = 0
        self._scanner = RowScanner(grid, columns, self._parser, self._id_column)
        if header_row:
            self._scanner.read_units(grid.get_cells(header_row - 1))

    def iter_chunks(self, max_values: int | None, expected_rows: int = 1) -> Iterator[Spectra]:
        """Yield about `max_values` values at a time, or all rows if it is None.

        `expected_rows` sets the initial buffer size.
        """
        # One row beyond a limit is enough for `_build_chunk` to raise.
        max_rows = 1 + min((max_values or limits.MAX_VALUES) // len(self.axis), limits.MAX_SPECTRA)
        values = np.empty((min(expected_rows, max_rows), len(self.axis)))
        text_cells: list[str] = []
        line_numbers: list[int] = []
        read_batch = self._grid.open_batches(self._first_data_row)
        while batch := read_batch(
            min(self._parser.batch_row_count, max_rows - len(line_numbers) % max_rows)
        ):
            for batch_line_numbers, (batch_text_cells, packed) in self._scanner.read_batch(batch):
                if len(line_numbers) == max_rows:
                    yield self._build_chunk(values, text_cells, line_numbers)
                    values = np.empty_like(values)
                    text_cells = []
                    line_numbers = []
                start = len(line_numbers)
                stop = start + len(batch_line_numbers)
                if stop > len(values):
                    extension = np.empty((min(2 * stop, max_rows) - start, len(self.axis)))
                    values = np.concatenate([values[:start], extension])
                values[start:stop] = np.frombuffer(packed).reshape(stop - start, -1)
                text_cells += chain.from_iterable(batch_text_cells)
                line_numbers += batch_line_numbers
        if not line_numbers:
            raise NoSpectraError(
                f"{self._grid.name} has no numbers under {quote_text(self.axis.labels[0])} and the "
                "headings after it.",
                hint=t"Check {Parameter('header_line')} and {Parameter('delimiter')}.",
            )
        if self._scanner.comment_lines:
            self._scanner.notes.append(
                f"{self._grid.format_location(self._scanner.comment_lines[0])} holds no spectrum; "
                f"{format_count(len(self._scanner.comment_lines), 'such row')} left out."
            )
        yield self._build_chunk(values[: len(line_numbers)], text_cells, line_numbers)

    def _build_chunk(
        self, values: FloatArray, text_cells: list[str], line_numbers: list[int]
    ) -> Spectra:
        """Return the buffered rows as `Spectra`. `text_cells` is flattened in row order."""
        name = self._grid.name
        limits.check_shape(name, self._rows_read + len(values), values.shape[1])
        with np.errstate(all="ignore"):
            total = values.sum()
        if not np.isfinite(total):
            row = int(np.abs(values).max(axis=1).argmax())
            raise DataError(
                f"{self._grid.format_location(line_numbers[row])}: a number is too large.",
                hint="Correct it.",
            )

        column_count = len(self._text_headers)
        columns = [
            list(map(str.strip, text_cells[column::column_count])) for column in range(column_count)
        ]
        file_ids = [""] * len(values) if self._id_column is None else columns[self._id_column]
        ids = tuple(file_ids)
        if not all(ids):
            ids = tuple(
                text or self._scanner.generate_id(row_number)
                for text, row_number in zip(file_ids, self._scanner.row_numbers, strict=False)
            )
        del self._scanner.row_numbers[: len(ids)]
        self._rows_read += len(values)
        notes = tuple(self._scanner.notes)
        self._scanner.notes = []
        header_cells = list(self._text_headers)
        for index, column in enumerate(self._parser.text_columns):
            if column in self._columns.empty_columns:
                self._check_column_is_empty(header_cells[index], columns[index])
                columns[index] = [""] * len(values)
                header_cells[index] = ""
        spectra = Spectra(
            name,
            ids,
            self._scanner.axis,
            take_columns(values, self._columns.order),
            text_columns.build_text_columns(
                name, header_cells, columns, self._id_column, self._parser.number_format
            ),
            value_unit=self._scanner.value_unit,
            notes=notes,
        )
        spectra = record_skipped_spectra(extract_metadata(spectra), self._scanner.skipped)
        self._scanner.skipped = []
        return record_empty_wavelengths(spectra, self._columns.empty_positions)

    def _check_column_is_empty(self, header: str, cells: list[str]) -> None:
        if not all(map(is_missing, cells)):
            location = self._grid.format_location(
                self._grid.head[self._first_data_row].line_number, header
            )
            raise DataError(
                f"{location}: there is no value.", hint="Fill it in, or remove the column."
            )
