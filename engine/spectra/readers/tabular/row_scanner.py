"""Separation of the spectra from the other rows of a table with one spectrum per row."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import units
from wavepick.engine.spectra.axis import are_same_positions
from wavepick.engine.spectra.quoting import quote_text
from wavepick.engine.spectra.readers.tabular import headers, text_columns
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, Row, RowBatch, get_cell
from wavepick.engine.spectra.readers.tabular.number_format import is_missing, is_number
from wavepick.engine.spectra.readers.tabular.row_columns import RowTableColumns
from wavepick.engine.spectra.readers.tabular.value_parser import ParsedRows, ValueParser
from wavepick.engine.spectra.sample_ids import RowNumber

_MEAN_LABELS = {"mean", "average"}
_STATISTIC_LABELS = _MEAN_LABELS | {"median", "stdev", "std dev", "standard deviation"}


class RowScanner:
    """Parses rows, and separates spectra from units, remarks, totals and failed scans.

    `notes`, `skipped` and `row_numbers` accumulate until the caller takes them for a chunk.
    """

    def __init__(
        self, grid: CellGrid, columns: RowTableColumns, parser: ValueParser, id_column: int | None
    ) -> None:
        self._grid = grid
        self._parser = parser
        self._id_column = id_column
        self._first_data_row = columns.first_data_row
        self._header_cells = columns.header_cells
        self._value_columns = columns.value_columns
        self._text_headers = [columns.header_cells[column] for column in parser.text_columns]
        self.axis = columns.axis
        self.value_unit = units.detect_value_unit(self._header_cells[0]) if id_column == 0 else ""
        self.notes = list(columns.notes)
        self.comment_lines: list[int] = []
        self.skipped: list[tuple[str, str]] = []
        # Skipped spectra are numbered too, so that the other row numbers do not shift.
        self.row_numbers: list[int] = []
        self._row_count = 0
        self._has_spectra = False
        self._spectrum_count = 0
        self._value_sum = 0.0

    def read_batch(self, batch: RowBatch) -> Iterator[tuple[Sequence[int], ParsedRows]]:
        """Yield the line numbers and content of the spectra, in one item if no row is special."""
        parsed = self._parser.parse_lines_fast(batch.lines) if batch.lines else None
        if (
            parsed
            and not self._may_have_header(parsed)
            and not self._has_summary(parsed.text_cells)
        ):
            self._record_spectra(len(batch.lines), parsed.packed_values)
            yield batch.line_numbers, parsed
            return
        rows = batch.build_rows()
        parsed = self._parser.parse_rows_fast(rows)
        if (
            parsed
            and not self._has_summary(parsed.text_cells)
            and not any(self._iter_repeated_headers(rows, parsed.text_cells))
        ):
            self._record_spectra(len(rows), parsed.packed_values)
            yield [row.line_number for row in rows], parsed
            return
        for row in rows:
            parsed = self._parser.parse_rows_fast([row]) or self._read_row_validated(row)
            if parsed is None:
                self._skip_row_without_values(row)
            elif self._has_spectra and self._has_summary(parsed.text_cells):
                self._skip_summary_row(row.line_number, parsed.text_cells[0], parsed.packed_values)
            elif not any(self._iter_repeated_headers([row], parsed.text_cells)):
                self._record_spectra(1, parsed.packed_values)
                yield [row.line_number], parsed

    def _record_spectra(self, spectrum_count: int, packed: bytes) -> None:
        self._has_spectra = True
        self.row_numbers += range(self._row_count + 1, self._row_count + spectrum_count + 1)
        self._row_count += spectrum_count
        self._spectrum_count += spectrum_count
        self._value_sum += _sum_values(packed)

    def _get_id(self, text_cells: list[str]) -> str:
        return "" if self._id_column is None else text_cells[self._id_column].strip()

    def generate_id(self, row_number: int) -> RowNumber:
        """Return an id for an unnamed row. A bare number could collide with an id column's ids."""
        return RowNumber(row_number if self._id_column is None else f"row {row_number}")

    def _skip_spectrum(self, name: str, reason: str) -> None:
        self._row_count += 1
        self.skipped.append((name or self.generate_id(self._row_count), reason))

    def _skip_row_without_values(self, row: Row) -> None:
        cells = row.get_cells()
        text_cells = [get_cell(cells, column) for column in self._parser.text_columns]
        if self._is_failed_scan(cells, text_cells):
            location = self._grid.format_location(row.line_number)
            reason = f"{location}: the spectrum has no numeric values."
            self._skip_spectrum(self._get_id(text_cells), reason)
            return
        self.comment_lines.append(row.line_number)
        if not self._has_spectra:
            self.read_units(cells)

    def _is_failed_scan(self, cells: list[str], text_cells: list[str]) -> bool:
        """Return whether a row without values is a sample, and not units, a remark or a total."""
        first_cell = get_cell(cells, 0)
        is_comment = first_cell.startswith("#") and not is_missing(first_cell)
        if first_cell.endswith(":") or self._has_summary([text_cells]):
            return False
        tokens = {get_cell(cells, index) for index in self._value_columns} - {"", "-"}
        if (tokens and all(map(is_missing, tokens))) or any(map(is_number, text_cells)):
            return True
        if self._id_column is None or is_comment:
            return False
        column = self._parser.text_columns[self._id_column]
        name = self._get_id(text_cells)
        return name != self._header_cells[column] and text_columns.is_id_like(name, self._head_ids)

    @cached_property
    def _head_ids(self) -> list[str]:
        rows = self._grid.get_head_cells(self._first_data_row)
        return [
            self._get_id([get_cell(cells, column) for column in self._parser.text_columns])
            for cells in rows
            if self._parser.has_values(cells)
        ]

    def _skip_summary_row(self, line_number: int, text_cells: list[str], packed: bytes) -> None:
        """Omit a summary row. A `Total` or `Mean` with other values is reported as skipped."""
        name = text_cells[self._id_column or 0].strip()
        label = name.strip(": ").lower()
        location = self._grid.format_location(line_number)
        is_verifiable = label in headers.TOTAL_LABELS | _MEAN_LABELS
        if not is_verifiable or self._matches_aggregate(packed, is_mean=label in _MEAN_LABELS):
            self.notes.append(f"{location} is a summary row: left out.")
        else:
            reason = (
                f"{location}: {quote_text(name)} marks a summary row. Rename it if it is a sample."
            )
            self._skip_spectrum(self._get_id(text_cells), reason)

    def _matches_aggregate(self, packed: bytes, *, is_mean: bool) -> bool:
        """Return whether a row's values add up to the sum, or the mean, of the rows above it."""
        candidates = [self._value_sum / (self._spectrum_count if is_mean else 1)]
        if not is_mean and self.axis.positions is not None:  # SUM(C:C) includes the header
            candidates.append(self._value_sum + self.axis.positions.sum())
        return any(math.isclose(_sum_values(packed), value, rel_tol=1e-3) for value in candidates)

    def read_units(self, cells: list[str]) -> None:
        """Set the units from `cells`, a row beside the header, if all wavelengths have one text."""
        texts = {get_cell(cells, column) for column in self._value_columns} - {""}
        if len(texts) == 1 and len(text := texts.pop()) > 1 and self._value_columns[0] > 0:
            self.value_unit = self.value_unit or units.detect_value_unit(text)
            if self.axis.positions is not None and not self.axis.unit:
                self.axis = replace(self.axis, unit=units.detect_axis_unit(text))

    def _read_row_validated(self, row: Row) -> ParsedRows | None:
        """Parse `row` cell by cell. Return None for a comment or a row without values."""
        cells = row.get_cells()
        is_comment = get_cell(cells, 0).startswith("#") and len(cells) < len(self._header_cells) / 2
        if is_comment or not self._parser.has_values(cells):
            return None
        text_cells, values = self._parser.parse_row_validated(row.line_number, cells)
        return ParsedRows([text_cells], values)

    def _may_have_header(self, parsed: ParsedRows) -> bool:
        """Return False if none of the `parsed` rows can be a header row."""
        for column, header in enumerate(self._text_headers):
            if header:
                return header in [cells[column].strip() for cells in parsed.text_cells]
        first_values = np.frombuffer(parsed.packed_values)[:: len(self._value_columns)]
        position = headers.parse_position(self._header_cells[self._value_columns[0]])
        return position is not None and (
            headers.parse_position_values([position.number])[0] in first_values
        )

    def _iter_repeated_headers(self, rows: list[Row], text_cells: list[list[str]]) -> Iterator[Row]:
        """Yield the `rows` that repeat the header, as in concatenated files."""
        if not self._first_data_row:
            return
        first_header = get_cell(self._text_headers, 0)
        for row, cells in zip(rows, text_cells, strict=True):
            if cells and first_header not in cells[0]:
                continue
            if row.get_first_cells(8) == self._header_cells[:8] and (
                row.get_cells() == self._header_cells
            ):
                yield row
            elif any(self._text_headers) and list(map(str.strip, cells)) == self._text_headers:
                self._check_repeated_axis(row)
                yield row

    def _check_repeated_axis(self, row: Row) -> None:
        """Raise DataError if `row`, a second header row, has other wavelengths than the first."""
        first, second = (
            headers.find_wavelengths(cells) for cells in (self._header_cells, row.get_cells())
        )
        if not (first and second and are_same_positions(first.positions, second.positions)):
            raise DataError(
                f"{self._grid.format_location(row.line_number)}: a second table starts here, "
                "with other wavelengths.",
                hint="Save each table as a file.",
            )

    def _has_summary(self, text_cells: list[list[str]]) -> bool:
        if not self._text_headers:
            return False
        column = self._id_column or 0
        summary_labels = (
            headers.TOTAL_LABELS
            if self._id_column is None
            else headers.TOTAL_LABELS | _STATISTIC_LABELS
        )
        names = "\n".join([cells[column] for cells in text_cells]).lower()
        return any(map(names.__contains__, summary_labels)) and not summary_labels.isdisjoint(
            name.strip(": ") for name in names.split("\n")
        )


def _sum_values(packed: bytes) -> float:
    with np.errstate(all="ignore"):  # overflow is reported with its line, later
        return float(np.frombuffer(packed).sum())
