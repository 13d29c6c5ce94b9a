"""Reading delimited text as rows, one block at a time."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.options import DELIMITERS, ReadOptions
from wavepick.engine.spectra.readers.file_content import (
    BinaryContentError,
    iter_text_blocks,
    open_binary,
)
from wavepick.engine.spectra.readers.registry import list_readers
from wavepick.engine.spectra.readers.tabular.grid import MAX_HEAD_ROWS, CellGrid, Row, RowBatch
from wavepick.engine.spectra.readers.tabular.number_format import is_number
from wavepick.engine.utils.escaping import unescape_csv_formula

_BLOCK_BYTES = 1 << 17
_CANDIDATE_DELIMITERS = "\t;,| "  # in order of preference
_NON_SPACE_DELIMITER = re.compile(r"[\t;|]|(?<!\d),|,(?!\d)")
_SPACE_BEFORE_UNIT = re.compile(r"(?<=\d) (?=(?:nm|cm-1)\b)")


def _read_text_grid(path: Path, delimiter: str | None, encoding: str | None) -> CellGrid:
    lines = enumerate(chain.from_iterable(_iter_line_blocks(path, encoding)), start=1)
    first_lines = list(
        islice(
            ((line_number, line) for line_number, line in lines if line.strip()), MAX_HEAD_ROWS // 3
        )
    )
    if first_lines and (
        separator_directive := re.fullmatch(r'"?sep=(.)"?\W*', first_lines[0][1], re.IGNORECASE)
    ):
        delimiter = delimiter or (
            separator_directive[1] if separator_directive[1] in _CANDIDATE_DELIMITERS else None
        )
        del first_lines[0]
    delimiter = delimiter or _find_delimiter([line for _, line in first_lines])
    all_lines = chain(first_lines, lines)
    rows = _iter_rows(path.name, all_lines, delimiter, all_lines)
    return CellGrid(
        path.name, rows, delimiter, partial(_read_batch, path.name, all_lines, delimiter)
    )


def _read_batch(
    name: str, lines: Iterator[tuple[int, str]], delimiter: str, line_count: int
) -> RowBatch | None:
    batch = list(islice(lines, line_count))
    if not batch:
        return None

    def build_rows() -> list[Row]:
        batch_lines = iter(batch)
        return list(_iter_rows(name, batch_lines, delimiter, chain(batch_lines, lines)))

    line_numbers, texts = zip(*batch, strict=True)
    return RowBatch(build_rows, line_numbers, texts)


def read_text_grids(path: Path, options: ReadOptions) -> list[CellGrid]:
    """Return the one grid of a text file, split at `options.delimiter` unless it is `auto`."""
    return [_read_text_grid(path, DELIMITERS.get(options.delimiter), options.encoding)]


def _unescape_row(row: Row) -> Row:
    if row.unsplit_text is not None and "'" in row.unsplit_text:
        row.split_cells += row.unsplit_text.split(row.delimiter)
        row.unsplit_text = None
    if row.split_cells:
        row.split_cells = [unescape_csv_formula(cell.strip()) for cell in row.split_cells]
    return row


def count_lines(path: Path) -> int:
    """Return the number of newline bytes in `path`."""
    with open_binary(path) as stream:
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(_BLOCK_BYTES), b""))


def _iter_line_blocks(path: Path, encoding: str | None) -> Iterator[list[str]]:
    try:
        yield from map(_split_lines, iter_text_blocks(path, encoding))
    except BinaryContentError as error:
        format_names = ", ".join(reader.name for reader in list_readers())
        raise DataError(
            error.reason, hint=f"Give a file in one of these formats: {format_names}."
        ) from error


def _split_lines(text: str) -> list[str]:
    # On long lines, find() is many times faster than split().
    lines = []
    start = 0
    while (end := text.find("\n", start)) >= 0:
        lines.append(text[start:end])
        start = end + 1
    if start < len(text):
        lines.append(text[start:])
    if "\r" in text:
        lines = [line.rstrip("\r") for line in lines]
        if any("\r" in line for line in lines):
            return [part for line in lines for part in line.split("\r")]
    return lines


def _find_delimiter(lines: list[str]) -> str:
    """Return the delimiter that separates the most numbers; ties go to the one in most lines."""
    outer_lines = lines if len(lines) <= 16 else lines[:4] + lines[-12:]
    sample_lines = [re.sub(r'"[^"]*"', "0", line[:600]).strip(" ") for line in outer_lines]

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        rows = [line.split(delimiter) for line in sample_lines if delimiter in line]
        if delimiter == " ":
            # Text cells contain spaces too, so only separated numbers count.
            other_delimiter_count = sum(
                bool(_NON_SPACE_DELIMITER.search(line)) for line in sample_lines
            )
            if 2 * other_delimiter_count > len(sample_lines):
                return 0, -1
            return sum(is_number(cell) for cells in rows for cell in cells), -1
        return sum(is_number(cell.strip()) for cells in rows for cell in cells), len(rows)

    return max(_CANDIDATE_DELIMITERS, key=score_delimiter)


def _iter_rows(
    name: str,
    lines: Iterator[tuple[int, str]],
    delimiter: str,
    next_lines: Iterator[tuple[int, str]],
) -> Iterator[Row]:
    """Yield the rows that start in `lines`. A quoted cell may continue in `next_lines`."""
    blank_pattern = re.compile(rf'[\s"{re.escape(delimiter)}]*')
    for line_number, line in lines:
        if blank_pattern.fullmatch(line):
            continue
        if len(line) > limits.MAX_COLUMNS:
            limits.check_shape(name, 1, line.count(delimiter) if delimiter != " " else 1)
        if delimiter == " ":
            line = " ".join(line.split())
            line = _SPACE_BEFORE_UNIT.sub("", line) if "m" in line else line
        if '"' not in line:
            yield _unescape_row(Row(line_number, [], line, delimiter))
            continue
        split_index = line.find(delimiter, line.rfind('"')) if line.count('"') % 2 == 0 else -1
        record = chain(
            [line if split_index < 0 else line[:split_index]],
            _iter_continuation_lines(name, line_number, next_lines),
        )
        reader = csv.reader(record, delimiter=delimiter, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error:
            raise _build_unclosed_quote_error(name, line_number) from None
        if split_index >= 0 and reader.line_num > 1:
            raise _build_unclosed_quote_error(name, line_number)
        unsplit_text = None if split_index < 0 else line[split_index + 1 :]
        yield _unescape_row(Row(line_number, cells, unsplit_text, delimiter))


def _iter_continuation_lines(
    name: str, line_number: int, lines: Iterator[tuple[int, str]]
) -> Iterator[str]:
    """Yield the remaining lines of a quoted cell, with each line break as a space."""
    for _, line in lines:
        yield " " + line
    raise _build_unclosed_quote_error(name, line_number)


def _build_unclosed_quote_error(name: str, line_number: int) -> DataError:
    return DataError(
        f"{name}, line {line_number}: a quotation mark is never closed.", hint="Remove it."
    )
