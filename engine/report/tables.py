"""A table of typed cells, as aligned text, delimited text or JSON. Text cells are escaped."""

import csv
import json
import math
import statistics
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from pydantic_core import to_json

from wavepick.engine.utils.escaping import escape_csv_formula, escape_unprintable

Cell = str | int | float | None
"""None, or a float that is not finite, is a value that does not apply."""
_COLUMN_GAP = "  "
_MIN_FLOAT_RUN_LENGTH = 16


@dataclass(frozen=True)
class Table:
    """Rows of typed cells. `digits`: the significant digits of a column's median in text output."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    digits: int = 4

    def select_columns(self, columns: Sequence[str]) -> Table:
        indices = [self.columns.index(name) for name in columns]
        return Table(columns, [[row[index] for index in indices] for row in self.rows], self.digits)

    def to_records(self) -> list[dict[str, Cell]]:
        return [
            dict(zip(self.columns, map(replace_non_finite, row), strict=True)) for row in self.rows
        ]

    def to_text(self, width: int | None = None) -> str:
        """Return aligned columns. A last column of text is wrapped to fit `width`."""
        columns = [
            [replace_non_finite(row[index]) for row in self.rows]
            for index in range(len(self.columns))
        ]
        numeric_mask = [any(isinstance(cell, int | float) for cell in cells) for cells in columns]
        texts = [
            [escape_unprintable(name), *_format_column(cells, self.digits)]
            for name, cells in zip(self.columns, columns, strict=True)
        ]
        if width is not None and not numeric_mask[-1]:
            used_width = sum(
                max(map(_get_display_width, cells)) + len(_COLUMN_GAP) for cells in texts[:-1]
            )
            texts = _wrap_last_column(texts, max(width - used_width, 12))
        return "".join(line + "\n" for line in align_columns(texts, numeric_mask))

    def to_csv(self) -> str:
        return format_delimited([self.columns, *self.rows])

    def to_json(self) -> str:
        return f"[\n{self.to_json_lines()}\n]\n"

    def to_json_lines(self) -> str:
        """Return one JSON object per line, separated by commas."""
        encode = json.JSONEncoder(ensure_ascii=True, allow_nan=False).encode
        return ",\n".join(map(encode, self.to_records()))


def replace_non_finite(cell: Cell) -> Cell:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def wrap_text(text: str, width: int) -> list[str]:
    """Wrap `text` at spaces only, so that paths, flags and numbers are never split."""
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def format_delimited(
    rows: Iterable[Sequence[Cell]],
    separator: str = ",",
    decimal_mark: str = ".",
    decimals: int | None = None,
    line_ending: str = "\n",
) -> str:
    """Return `rows` as delimited text, with floats at full precision unless `decimals` is given."""
    format_spec = "" if decimals is None else f"z.{decimals}f"

    def format_cell(cell: Cell) -> Cell:
        if isinstance(cell, float):
            return (
                format(cell, format_spec).replace(".", decimal_mark)
                if math.isfinite(cell)
                else None
            )
        return escape_csv_formula(cell) if isinstance(cell, str) else cell

    lines: list[str] = []
    # The writer quotes a carriage return only while its own lines end with one.
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator)
    separator_table = bytes.maketrans(b",.", (separator + decimal_mark).encode())
    for row in rows:
        if decimals is None and separator != decimal_mark and (start := _find_spectrum_start(row)):
            writer.writerow([*map(format_cell, row[:start]), None])
            # JSON has the same shortest exact digits as repr, and is written far faster.
            array = to_json(row[start:], inf_nan_mode="null")
            remainder = array.translate(separator_table, b"[]nul").decode()
        else:
            writer.writerow(map(format_cell, row))
            remainder = ""
        lines[-1] = lines[-1].removesuffix("\r\n") + remainder + line_ending
    return "".join(lines)


def _find_spectrum_start(row: Sequence[Cell]) -> int:
    """Return the start index of a long run of floats that ends `row`, or 0 if there is none."""
    if len(row) <= _MIN_FLOAT_RUN_LENGTH:
        return 0
    start = next((index for index, cell in enumerate(row) if isinstance(cell, float)), len(row))
    is_float_run = len(row) - start >= _MIN_FLOAT_RUN_LENGTH and set(map(type, row[start:])) == {
        float
    }
    return start if is_float_run else 0


def format_json(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def align_columns(columns: Sequence[Sequence[str]], right_aligned: Sequence[bool]) -> list[str]:
    """Return the lines of `columns`, each padded to a common display width."""
    padded = []
    for texts, is_right_aligned in zip(columns, right_aligned, strict=True):
        widths = list(map(_get_display_width, texts))
        max_width = max(widths)
        pairs = zip(texts, (" " * (max_width - width) for width in widths), strict=True)
        padded.append(
            [padding + text if is_right_aligned else text + padding for text, padding in pairs]
        )
    return [_COLUMN_GAP.join(cells).rstrip() for cells in zip(*padded, strict=True)]


def _get_display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing_characters = (character for character in text if not unicodedata.combining(character))
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in spacing_characters
    )


def _wrap_last_column(columns: list[list[str]], width: int) -> list[list[str]]:
    """Wrap the last column at spaces only, since a split wavelength would be misread."""
    rows = []
    for *cells, last in zip(*columns, strict=True):
        first, *remainder = [last] if len(last) <= width else wrap_text(last, width) or [""]
        rows += [[*cells, first], *([*[""] * len(cells), line] for line in remainder)]
    return list(map(list, zip(*rows, strict=True)))


def _format_column(cells: Sequence[Cell], digits: int) -> list[str]:
    """Format all floats of a column with the same decimals, so that the decimal points align."""
    magnitudes = [abs(cell) for cell in cells if isinstance(cell, float) and cell]
    exponent = math.floor(math.log10(statistics.median_high(magnitudes))) if magnitudes else digits
    is_fixed_point = exponent >= -3 and max(magnitudes, default=0) < 1e9
    format_spec = f"z.{max(0, digits - 1 - exponent)}f" if is_fixed_point else f".{digits - 1}e"
    return [
        format(cell, format_spec)
        if isinstance(cell, float)
        else escape_unprintable(_format_plain_cell(cell))
        for cell in cells
    ]


def _format_plain_cell(cell: Cell) -> str:
    return "" if cell is None else str(cell)
