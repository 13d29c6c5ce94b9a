"""Splitting a vendor's text export into its tables of numbers."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.options import DECIMAL_SEPARATORS, DELIMITERS, ReadOptions
from wavepick.engine.spectra.quoting import quote_text
from wavepick.engine.spectra.readers.dialects.dialect import PATTERN_FLAGS, Dialect
from wavepick.engine.spectra.readers.file_content import iter_text_blocks
from wavepick.engine.utils.arrays import FloatArray

_MAX_PADDING_RATIO = 20
PADDING = '\t,;| "'
_NUMBER = re.compile(r"[-+]?(?:\d++(?:[.,]\d*+)?|[.,]\d++)(?:[eE][-+]?\d++)?", re.ASCII)
_DAMAGED_ROW = re.compile(r"[^\s,;|]++[\s,;|]++[-+\d][-+.\d\s,;|eE]*+")
# As C, Java and .NET print the result of a division by zero.
_MISSING_VALUE = re.compile(
    r"|[-+#]?(?:nan(?:\(ind\))?|n/?a|inf(?:inity)?|\u221e|1[.,]#(?:ind|inf|qnan)0*)", re.IGNORECASE
)


class TextLines(NamedTuple):
    """The lines of the file `name`, and whether the last one has a line end."""

    name: str
    lines: list[str]
    is_terminated: bool


@dataclass(frozen=True)
class Table:
    """One table of an export.

    Attributes:
        name: The file's name.
        preamble: The text above the table, without quotation marks and trailing delimiters.
        heading_line: The number of the line of headings, or 0 if there is none.
        headings: The heading of each column, or empty if there are none.
        unit_cells: The cells of a row of units under the headings.
        label_cells: The cells of the line above the headings.
        line_numbers: The line of each row.
        values: Shape (row count, column count), with NaN where a value is missing.
        is_terminated: Whether the last row has a line end.
    """

    name: str
    preamble: str
    heading_line: int
    headings: list[str]
    unit_cells: list[str]
    label_cells: list[str]
    line_numbers: list[int]
    values: FloatArray
    is_terminated: bool

    def find_fields(self, pattern: str | None) -> list[str]:
        """Return the group of each match of `pattern` in the preamble."""
        fields = re.findall(pattern, self.preamble, PATTERN_FLAGS) if pattern else []
        return [field.strip(PADDING) for field in fields]

    def get_field(self, pattern: str | None) -> str:
        """Return the first of `find_fields`, or an empty string."""
        return next(iter(self.find_fields(pattern)), "")


def read_lines(path: Path, options: ReadOptions) -> TextLines:
    """Return the decoded lines of `path`."""
    text = "".join(iter_text_blocks(path, options.encoding))
    return TextLines(path.name, re.split(r"\r*\n|\r", text), text.endswith(("\n", "\r")))


def matches_line(pattern: str | None, line: str) -> bool:
    """Return whether `pattern` is given and occurs in `line`."""
    return pattern is not None and bool(re.search(pattern, line.replace('"', ""), PATTERN_FLAGS))


def split_cells(line: str, delimiter: str) -> list[str]:
    """Return the stripped cells of `line`. A space as `delimiter` stands for any whitespace."""
    if delimiter == " ":
        return line.replace('"', "").split()
    is_quoted = '"' in line and len(line) < csv.field_size_limit()
    cells = next(csv.reader([line], delimiter=delimiter)) if is_quoted else line.split(delimiter)
    return list(map(str.strip, cells))


def iter_tables(text: TextLines, dialect: Dialect, options: ReadOptions) -> Iterator[Table]:
    """Yield the tables of `text`. Raise DataError if it has none."""
    start = 0
    while (bounds := _find_table_start(text.lines, start, dialect)) is not None:
        heading_index, first_index = bounds
        delimiter = _find_delimiter(text, first_index, options)
        line_numbers, rows = _split_rows(text, first_index, delimiter)
        label_lines = [] if heading_index is None else text.lines[heading_index:first_index]
        label_rows = [split_cells(line, delimiter) for line in label_lines if line.strip(PADDING)]
        preamble = text.lines[start : first_index - len(label_lines)]
        yield Table(
            name=text.name,
            preamble="\n".join(line.replace('"', "").rstrip(PADDING) for line in preamble),
            heading_line=0 if heading_index is None else heading_index + 1,
            headings=label_rows[0] if label_rows else [],
            unit_cells=label_rows[1] if len(label_rows) > 1 else [],
            label_cells=split_cells(preamble[-1], delimiter) if preamble else [],
            line_numbers=line_numbers,
            values=_parse_rows(text.name, line_numbers, rows, options),
            is_terminated=text.is_terminated or line_numbers[-1] < len(text.lines),
        )
        start = line_numbers[-1]
    if not start:
        raise DataError(
            f"{text.name} has the format {dialect.name}, but no numbers follow its headings.",
            hint="Export it again.",
        )


def _find_table_start(
    lines: list[str], start: int, dialect: Dialect
) -> tuple[int | None, int] | None:
    """Return the indices of the next table's headings and of its first row, or None."""
    needs_introduction = bool(dialect.marker or dialect.headings)
    is_introduced = False
    heading_index = None
    for index in range(start, len(lines)):
        line = lines[index]
        if matches_line(dialect.marker, line):
            is_introduced = True
            heading_index = None
        elif matches_line(dialect.headings, line):
            is_introduced = True
            heading_index = index
        elif (is_introduced and _DAMAGED_ROW.fullmatch(line)) or (
            (is_introduced or not needs_introduction) and _resembles_row(line)
        ):
            return heading_index, index
        elif line.strip(PADDING) and not line.lstrip(PADDING).startswith("["):  # a row of units
            is_introduced = False
    return None


def _resembles_row(line: str) -> bool:
    """Return whether `line` starts with a number and has another, or is mostly numbers."""
    tokens = re.findall(r'[^\s,;|"]+', line[:200])
    is_number = [bool(_NUMBER.fullmatch(token)) for token in tokens]
    if len(tokens) < 2 or line.startswith("#"):
        return False
    return is_number[0] or 3 * sum(is_number) >= 2 * len(tokens)


def _find_delimiter(text: TextLines, index: int, options: ReadOptions) -> str:
    """Return the delimiter that splits the line `index` into the most numbers."""

    def count_numbers(delimiter: str) -> int:
        cells = split_cells(text.lines[index], delimiter)
        return sum(map(_is_value, cells)) if len(cells) > 1 else 0

    # Any other delimiter makes a comma a decimal separator.
    candidates = [delimiter for delimiter in "\t;|" if count_numbers(delimiter)] or [",", " "]
    delimiter = max(candidates, key=count_numbers)
    requested = DELIMITERS.get(options.delimiter, delimiter)
    if count_numbers(requested) < count_numbers(delimiter):
        raise SettingsError(
            f"it does not separate the numbers of {text.name}, line {index + 1}.",
            "delimiter",
            value=options.delimiter,
            hint="Leave it out.",
        )
    return requested


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _MISSING_VALUE.fullmatch(cell))


def _split_rows(
    text: TextLines, first_index: int, delimiter: str
) -> tuple[list[int], list[list[str]]]:
    """Return the line numbers and the cells of the rows from `first_index` to the footer."""
    line_numbers: list[int] = []
    rows: list[list[str]] = []
    for index in range(first_index, len(text.lines)):
        line = text.lines[index]
        if not line.strip(PADDING):
            continue
        cells = split_cells(line, delimiter)
        if rows and not _NUMBER.fullmatch(next(filter(None, cells), "")):
            # Text among the rows is a damaged row, which `_parse_rows` reports.
            is_adjacent = index == line_numbers[-1]
            next_line = "".join(text.lines[index + 1 : index + 2])
            is_within_rows = all(map(_is_value, split_cells(next_line, delimiter))) and (
                _resembles_row(next_line) and not line.lstrip(PADDING).startswith(("[", ">"))
            )
            has_last_value = len(cells) == len(rows[-1]) and bool(_NUMBER.fullmatch(cells[-1]))
            if not (is_within_rows or (is_adjacent and has_last_value)):
                break
        elif rows and index > line_numbers[-1] and not all(map(_is_value, cells)):
            break  # a footer that starts with a number, such as a sample's name
        line_numbers.append(index + 1)
        rows.append(cells)
    return line_numbers, rows


def _parse_rows(
    name: str, line_numbers: list[int], rows: list[list[str]], options: ReadOptions
) -> FloatArray:
    """Return `rows` as numbers, without the empty columns on the right. Remarks are NaN."""
    column_count = max(map(len, rows))
    limits.check_shape(name, 1, column_count)
    if len(rows) * column_count > _MAX_PADDING_RATIO * sum(map(len, rows)):
        line_number = line_numbers[max(range(len(rows)), key=lambda row: len(rows[row]))]
        raise DataError(
            f"{name}, line {line_number}: {column_count:,} cells, far more than in the other rows.",
            hint="Correct it, or export the file again.",
        )
    decimal_separator = DECIMAL_SEPARATORS.get(options.decimal)
    values = np.full((len(rows), column_count), np.nan)
    remark_columns = {
        column
        for column in range(column_count)
        if not any(_NUMBER.match(cells[column]) for cells in rows if column < len(cells))
    }
    for line_number, cells, row_values in zip(line_numbers, rows, values, strict=True):
        for column, cell in enumerate(cells):
            if _NUMBER.fullmatch(cell):
                separator = "," if "," in cell else "." if "." in cell else None
                decimal_separator = decimal_separator or separator
                if separator not in (None, decimal_separator):
                    raise _build_separator_error(f"{name}, line {line_number}", cell, options)
                row_values[column] = float(cell.replace(",", "."))
            elif column not in remark_columns and not _MISSING_VALUE.fullmatch(cell):
                raise DataError(
                    f"{name}, line {line_number}: {quote_text(cell)} is not a number.",
                    hint="Correct it, or export the file again.",
                )
    if np.isinf(values).any():
        raise DataError(f"{name}: a number is too large.", hint="Correct it.")
    used_columns = np.flatnonzero(~np.isnan(values).all(axis=0))
    return values[:, : used_columns.max(initial=0) + 1]


def _build_separator_error(location: str, cell: str, options: ReadOptions) -> DataError:
    if options.decimal == "auto":
        return DataError(
            f"{location}: {quote_text(cell)} has another decimal separator than the numbers above.",
            hint="Export the file again, without thousands separators.",
        )
    return DataError(
        f"{location}: {quote_text(cell)} has another decimal separator.",
        "decimal",
        value=options.decimal,
        hint=t"Use {Parameter('decimal', 'auto')}.",
    )
