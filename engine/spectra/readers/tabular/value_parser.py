"""Parsing the numbers of table rows to packed doubles.

Batches of short decimal numbers are parsed with array operations. Other numbers are parsed as a
JSON array, which pydantic reads faster than numpy's text readers do. Rows that both reject are
parsed cell by cell. All three round correctly.
"""

import math
import operator
import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, starmap
from typing import NamedTuple

from pydantic_core import from_json

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.spectra.options import DECIMAL_SEPARATORS, ReadOptions
from wavepick.engine.spectra.quoting import quote_text
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, Row, get_cell
from wavepick.engine.spectra.readers.tabular.number_format import (
    NumberFormat,
    detect_table_number_format,
    is_missing,
    is_number,
)
from wavepick.engine.spectra.readers.tabular.plain_decimals import parse_plain_decimals

_VECTORIZED_BATCH_VALUES = 32_000
_JSON_BATCH_VALUES = 8_000  # small enough for the float objects to stay in the CPU cache
_MIN_VECTORIZED_VALUES = 2_000
_MAX_VECTORIZED_FAILURES = 3
_SAMPLED_ROWS = 12
_SAMPLED_COLUMNS = 60


class ParsedRows(NamedTuple):
    """Each row's text cells, and the values of all rows as native doubles."""

    text_cells: list[list[str]]
    packed_values: bytes


class ValueParser:
    """Reads the given columns of each row as numbers, and the other columns as text."""

    def __init__(
        self,
        grid: CellGrid,
        first_data_row: int,
        header_cells: list[str],
        columns: list[int],
        options: ReadOptions,
    ) -> None:
        """`header_cells` covers every column. `columns` are the value columns, ascending."""
        self._grid = grid
        self._header_cells = header_cells
        self._value_columns = columns
        self.text_columns = sorted(set(range(len(header_cells))) - set(columns))
        self._vectorized_failures = 0
        self._packer = struct.Struct(f"{len(columns)}d")
        self._trailing_column_count = len(header_cells) - columns[-1] - 1
        self._is_contiguous = columns[-1] - columns[0] == len(columns) - 1
        if options.decimal == "auto":
            self.number_format = self._detect_number_format(first_data_row)
        else:
            self.number_format = NumberFormat(
                DECIMAL_SEPARATORS[options.decimal], has_grouping=True
            )
        are_values_quoted = grid.delimiter == self.number_format.decimal_separator
        self._separator = ";" if are_values_quoted or not grid.delimiter else grid.delimiter
        self._json_translation_table = bytes.maketrans(f",{self._separator}".encode(), b".,")
        # "u" and "s" exclude the JSON literals true and false, which would be packed as numbers.
        self._slow_path_characters = "us" + self.number_format.thousands_separator.replace(
            self._separator, ""
        )

    @property
    def batch_row_count(self) -> int:
        """The number of rows that is parsed fastest in one call."""
        is_vectorized = self._vectorized_failures < _MAX_VECTORIZED_FAILURES
        value_count = _VECTORIZED_BATCH_VALUES if is_vectorized else _JSON_BATCH_VALUES
        return 1 + value_count // len(self._value_columns)

    def _detect_number_format(self, first_data_row: int) -> NumberFormat:
        grid = self._grid
        is_narrow = len(self._value_columns) < _SAMPLED_COLUMNS
        rows = grid.get_head_cells(first_data_row, None if is_narrow else _SAMPLED_ROWS)
        columns = self._value_columns[:: 1 + len(self._value_columns) // _SAMPLED_COLUMNS]
        values = [get_cell(cells, column) for cells in rows for column in columns]
        text_cells = [
            get_cell(cells, column)
            for cells in rows
            for column in self.text_columns[:_SAMPLED_COLUMNS]
        ]
        return detect_table_number_format(grid.name, values, text_cells, grid.delimiter)

    def parse_rows_fast(self, rows: Sequence[Row]) -> ParsedRows | None:
        """Return each row's text cells and all packed values, or None if a row needs validation."""
        if not self._is_contiguous:
            return None
        return self._parse_split_rows(*self._split_rows(rows))

    def parse_lines_fast(self, lines: Sequence[str]) -> ParsedRows | None:
        """Like `parse_rows_fast`, for lines of a text file. Quotes and escapes give None."""
        separator = self._separator
        is_plain = self._is_contiguous and separator == self._grid.delimiter != " "
        if not is_plain or '"' in lines[0]:
            return None
        first_column = self._value_columns[0]
        text_cells = [line.split(separator, first_column) for line in lines]
        value_texts = list(map(list.pop, text_cells))
        if self._trailing_column_count:
            parts = [text.rsplit(separator, self._trailing_column_count) for text in value_texts]
            value_texts = [cells.pop(0) for cells in parts]
            text_cells = list(map(operator.add, text_cells, parts, strict=True))
        elif value_texts[0].endswith(separator):
            value_texts = [text.rstrip(separator) for text in value_texts]
        joined_text = "".join(chain.from_iterable(text_cells))
        if '"' in joined_text or "'" in joined_text:
            return None
        return self._parse_split_rows(text_cells, value_texts)

    def _parse_split_rows(
        self, text_cells: list[list[str]], value_texts: list[str]
    ) -> ParsedRows | None:
        if set(map(len, text_cells)) != {len(self.text_columns)}:
            return None
        if (packed := self._parse_vectorized(value_texts)) is not None:
            return ParsedRows(text_cells, packed)
        row_separator = f"]{self._separator}["
        arrays = f"[[{row_separator.join(value_texts)}]]"
        if any(map(arrays.__contains__, self._slow_path_characters)):
            return None
        try:
            json_text = (
                arrays
                if self._separator == ","
                else arrays.encode().translate(self._json_translation_table)
            )
            numbers = from_json(json_text, allow_inf_nan=False)
            packed = b"".join(starmap(self._packer.pack, numbers))
        except ValueError, TypeError, OverflowError, struct.error:
            return None
        return ParsedRows(text_cells, packed) if len(numbers) == len(text_cells) else None

    def _parse_vectorized(self, value_texts: list[str]) -> bytes | None:
        """Return the packed values, or None. Consecutive failures turn this path off."""
        column_count = len(self._value_columns)
        is_small = len(value_texts) * column_count < _MIN_VECTORIZED_VALUES
        if is_small or self._vectorized_failures == _MAX_VECTORIZED_FAILURES:
            return None
        values = parse_plain_decimals(
            value_texts, column_count, self._separator, self.number_format.decimal_separator
        )
        self._vectorized_failures = self._vectorized_failures + 1 if values is None else 0
        return None if values is None else values.tobytes()

    def _split_rows(self, rows: Sequence[Row]) -> tuple[list[list[str]], list[str]]:
        """Return each row's text cells, and its values as one delimited string."""
        first_column = self._value_columns[0]
        end_column = self._value_columns[-1] + 1
        separator = self._separator
        trailing_count = self._trailing_column_count
        text_cells, value_texts = [], []
        for row in rows:
            if (
                row.unsplit_text is not None
                and len(row.split_cells) <= first_column
                and row.delimiter == separator
            ):
                cells = row.split_cells + row.unsplit_text.split(
                    separator, first_column - len(row.split_cells)
                )
                if trailing_count:
                    text, *trailing_cells = cells.pop().rsplit(separator, trailing_count)
                    cells += trailing_cells
                else:
                    text = cells.pop().rstrip(separator)
            else:
                cells = row.get_cells()
                cells += [""] * (len(self._header_cells) - len(cells))
                text = separator.join(cells[first_column:end_column])
                del cells[first_column:end_column]
                if (
                    text.count(separator) != end_column - first_column - 1
                ):  # a quoted cell holds the delimiter
                    text = ""
            text_cells.append(cells)
            value_texts.append(text)
        return text_cells, value_texts

    def parse_row_validated(
        self, line_number: int, cells: list[str], *, allow_missing: bool = False
    ) -> tuple[list[str], bytes]:
        """Return the text cells and packed values. If `allow_missing`, a missing value is NaN."""
        last_required_column = 0 if allow_missing else self._value_columns[-1]
        if not last_required_column < len(cells) <= len(self._header_cells):
            hint = (
                "Fill in the missing values, or remove the row."
                if len(cells) < len(self._header_cells)
                else "Remove the extra cells, or put text that holds the delimiter in quotes."
            )
            is_long = len(cells) > len(self._header_cells)
            last_cell = f" The last is {quote_text(cells[-1])}." if is_long else ""
            raise DataError(
                f"{self._grid.format_location(line_number)}: {len(cells):,} cells "
                f"where the table has {len(self._header_cells):,} columns.{last_cell}",
                hint=hint,
            )
        cells = cells + [""] * (len(self._header_cells) - len(cells))
        values = self._parse_numbers([cells[column] for column in self._value_columns])
        if not math.isfinite(sum(values)):
            for column, value in zip(self._value_columns, values, strict=True):
                if not math.isfinite(value) and not (allow_missing and is_missing(cells[column])):
                    raise self.build_cell_error(line_number, cells, column)
        return [cells[column] for column in self.text_columns], self._packer.pack(*values)

    def _parse_numbers(self, cells: list[str]) -> list[float]:
        """Return `cells` as floats, with NaN for a non-numeric cell."""
        joined_text = "\n".join(cells)
        if (
            joined_text.isascii()
            and "_" not in joined_text
            and self.number_format.thousands_separator not in joined_text
        ):
            with suppress(ValueError):
                return list(map(float, joined_text.replace(",", ".").split("\n", len(cells) - 1)))
        return [float(self.number_format.normalize_number(cell) or "nan") for cell in cells]

    def has_values(self, cells: Sequence[str]) -> bool:
        """Return whether any value column of `cells` holds a number."""
        return any(
            is_number(cells[column]) for column in self._value_columns if column < len(cells)
        )

    def build_cell_error(self, line_number: int, cells: list[str], column: int) -> DataError:
        """Return the error for the invalid value `cells[column]`."""
        cell = get_cell(cells, column)
        location = self._grid.format_location(line_number, self._header_cells[column])
        if not cell:
            return DataError(
                f"{location}: the cell is empty.", hint="Fill it in, or remove its row or column."
            )
        if is_number(cell) and self.number_format.normalize_number(cell) is None:
            return DataError(
                f"{location}: {quote_text(cell)} does not match the decimal separator "
                f"{self.number_format.decimal_separator!r}.",
                hint=t"Correct the cell, or give the separator with {Parameter('decimal')}.",
            )
        return DataError(
            f"{location}: {quote_text(cell)} is not a number.",
            hint="Correct the cell, or remove its row.",
        )
