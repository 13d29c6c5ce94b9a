"""A table as a stream of rows, independent of its file format."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from wavepick.engine.spectra.quoting import quote_text
from wavepick.engine.utils.arrays import FloatArray

MAX_HEAD_ROWS = 300
_MAX_HEAD_CHARACTERS = 1_000_000
_MIN_HEAD_ROWS = 12
_COMMENT_MARK = re.compile(r"#+|%+|;|//|!")


@dataclass(slots=True)
class Row:
    """One table row: `split_cells`, then `unsplit_text`, which stays joined for fast parsing.

    `spans` holds the first and last column of each horizontally merged cell.
    """

    line_number: int
    split_cells: list[str]
    unsplit_text: str | None = None
    delimiter: str = ""
    spans: tuple[tuple[int, int], ...] = ()

    def get_cells(self) -> list[str]:
        """Return the stripped cells, without trailing empty ones."""
        raw_cells = (
            self.split_cells
            if self.unsplit_text is None
            else self.split_cells + self.unsplit_text.split(self.delimiter)
        )
        cells = list(map(str.strip, raw_cells))
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def expand_spans(self) -> list[str]:
        """Return the cells with each merged cell repeated across its columns, except a title."""
        cells = self.get_cells()
        if count_nonempty(cells) > 1:
            for left, right in self.spans:
                if value := get_cell(cells, left):
                    span_width = min(right + 1, len(self.split_cells)) - left
                    cells[left : right + 1] = [value] * span_width
        return cells

    def count_cells(self) -> int:
        """Return the number of cells, including trailing empty ones."""
        unsplit_count = (
            0 if self.unsplit_text is None else self.unsplit_text.count(self.delimiter) + 1
        )
        return len(self.split_cells) + unsplit_count

    def count_characters(self) -> int:
        """Return the approximate length of the row's line."""
        return (
            len(self.unsplit_text or "") + sum(map(len, self.split_cells)) + len(self.split_cells)
        )

    def get_first_cells(self, count: int) -> list[str]:
        unsplit_cells = (
            [] if self.unsplit_text is None else self.unsplit_text.split(self.delimiter, count)
        )
        return [cell.strip() for cell in (self.split_cells[:count] + unsplit_cells)[:count]]


class RowBatch(NamedTuple):
    """Consecutive rows, built on demand. `lines` has their text if the table is delimited text."""

    build_rows: Callable[[], list[Row]]
    line_numbers: Sequence[int] = ()
    lines: Sequence[str] = ()


type BatchReader = Callable[[int], RowBatch | None]
"""Returns up to the given number of rows, or None at the end of the table."""


class CellGrid:
    """The non-blank rows of a table: the first are buffered in `head`; `tail` has the rest."""

    def __init__(
        self,
        name: str,
        rows: Iterator[Row],
        delimiter: str = "",
        read_batch: BatchReader | None = None,
    ) -> None:
        """`delimiter` is empty for a workbook. `read_batch` continues where `rows` has got to."""
        self._read_tail_batch = read_batch
        self.name = name
        self.delimiter = delimiter
        self.head: list[Row] = []
        self.tail: Iterable[Row] = rows
        self._cells: dict[int, list[str]] = {}
        character_count = 0
        for row in islice(rows, MAX_HEAD_ROWS):
            self.head.append(row)
            character_count += row.count_characters()
            if character_count > _MAX_HEAD_CHARACTERS and len(self.head) >= _MIN_HEAD_ROWS:
                break

    def get_cells(self, index: int) -> list[str]:
        """Return the cells of `head[index]`, cached."""
        if index not in self._cells:
            cells = self.head[index].get_cells()
            if cells and _COMMENT_MARK.fullmatch(cells[0]) and self._is_extra_cell(cells):
                cells[:2] = [" ".join(["#", *cells[1:2]])]
            self._cells[index] = cells
        return self._cells[index]

    def _is_extra_cell(self, cells: list[str]) -> bool:
        """Return whether the mark in `cells[0]` starts a comment, and heads no column."""
        return self.delimiter == " " or len(cells) == self._column_count + 1

    @cached_property
    def _column_count(self) -> int:
        return max(row.count_cells() for row in self.head[len(self.head) // 2 :][-7:])

    def buffer_rows(self) -> None:
        """Load all rows, so that `iter_rows` can be called again."""
        self.tail = list(self.tail)
        self._read_tail_batch = None

    def get_head_cells(self, start: int, max_rows: int | None = None) -> list[list[str]]:
        """Return the cells of up to `max_rows` rows of `head`, from the index `start`."""
        return [self.get_cells(index) for index in range(start, len(self.head))[:max_rows]]

    def get_labels(self, index: int) -> list[str]:
        """Return the cells of a head row that labels the columns below it."""
        row = self.head[index]
        return row.expand_spans() if row.spans else self.get_cells(index)

    def parse_numeric_block(self, start: int, columns: Sequence[int], max_rows: int) -> FloatArray:
        """Return up to `max_rows` rows of `head` at `columns` as numbers, for layout detection.

        Rows with a non-numeric cell are omitted, and extreme values are clipped.
        """
        rows = []
        for row in self.head[start : start + max_rows]:
            cells = row.get_first_cells(max(columns, default=0) + 1)
            with suppress(ValueError):
                rows.append(
                    [float(get_cell(cells, column).replace(",", ".")) for column in columns]
                )
        block = np.array(rows, dtype=np.float64).reshape(len(rows), len(columns))
        return np.nan_to_num(block).clip(-1e100, 1e100)

    def iter_rows(self, index: int) -> Iterator[Row]:
        return chain(self.head[index:], self.tail)

    def open_batches(self, index: int) -> BatchReader:
        """Return a reader of the rows from `index` on."""
        read_tail_batch = self._read_tail_batch
        rows = iter(self.head[index:]) if read_tail_batch else self.iter_rows(index)

        def read_batch(row_count: int) -> RowBatch | None:
            if batch := list(islice(rows, row_count)):
                return RowBatch(batch.copy)
            return read_tail_batch(row_count) if read_tail_batch else None

        return read_batch

    def format_location(self, line_number: int, header: str | None = None) -> str:
        location = f"{self.name}, {'line' if self.delimiter else 'row'} {line_number}"
        return location if header is None else f"{location}, column {quote_text(header)}"


def get_cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def get_centre_slice(length: int, max_length: int) -> slice:
    start = max(0, (length - max_length) // 2)
    return slice(start, start + max_length)


def count_nonempty(cells: list[str]) -> int:
    return len(cells) - cells.count("")
