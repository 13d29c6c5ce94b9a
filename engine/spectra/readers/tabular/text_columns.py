"""The id column and the other non-spectral columns of a table."""

import re
from collections.abc import Sequence

from wavepick.engine.errors import SettingsError
from wavepick.engine.spectra.quoting import format_quoted_list, quote_text
from wavepick.engine.spectra.readers.assembly import deduplicate_headers
from wavepick.engine.spectra.readers.tabular import headers
from wavepick.engine.spectra.readers.tabular.number_format import (
    NumberFormat,
    is_number,
    normalize_column,
)

_COMMENT_HEADER = re.compile(r"(comment|remark|note|unit)s?", re.IGNORECASE)


def resolve_column(name: str, header_cells: Sequence[str], setting: str, requested: str) -> int:
    """Return the column that `requested`, the value of the option `setting`, names."""
    index = headers.find_header_index(header_cells, requested)
    if index is None:
        raise SettingsError(
            f"{name} has no such column.",
            setting,
            value=requested,
            hint=f"Its headings are {format_quoted_list(header_cells)}.",
        )
    return index


def find_id_column(
    name: str, header_cells: Sequence[str], columns: Sequence[Sequence[str]], id_header: str | None
) -> int | None:
    """Return the id column, by its header or as a first column of distinct labels, or None."""
    if id_header is not None:
        return resolve_column(name, header_cells, "id_column", id_header)
    id_column = headers.find_id_header(header_cells)
    if id_column is not None:
        return id_column
    first_column = next((column for column, cells in enumerate(columns) if any(cells)), None)
    if first_column is None:
        return None
    cells = columns[first_column]
    if not header_cells[first_column]:
        return None if _are_map_coordinates(header_cells, columns, first_column) else first_column
    if any(map(is_number, cells)):  # a reference value, unless sequential or zero-padded
        is_sequential = list(cells) == [str(row + 1) for row in range(len(cells))]
        is_zero_padded = any(
            cell.isdecimal() and cell[0] == "0" and len(cell) > 1 for cell in cells
        )
        is_serial = headers.is_serial_number_header(header_cells[first_column])
        return (
            first_column
            if is_serial or is_zero_padded or (is_sequential and len(cells) > 2)
            else None
        )
    return first_column if len(set(cells)) > len(cells) / 5 else None


def _are_map_coordinates(
    header_cells: Sequence[str], columns: Sequence[Sequence[str]], first_column: int
) -> bool:
    """Return whether two unnamed columns hold numbers, and those of the first repeat."""
    pair = slice(first_column, first_column + 2)
    return (
        list(header_cells[pair]) == ["", ""]
        and all(is_number(cell) for cells in columns[pair] for cell in cells)
        and len(set(columns[first_column])) < len(set(zip(*columns[pair], strict=True)))
    )


def is_id_like(text: str, ids: Sequence[str]) -> bool:
    """Return whether `text`, which labels no values, has the form of `ids` and not of a remark."""
    if not text or _COMMENT_HEADER.fullmatch(text):
        return False
    if all(re.search(r"\d", name) for name in ids) and not re.search(r"\d", text):
        return False
    return len(text.split()) <= max((len(name.split()) for name in ids), default=1)


def build_text_columns(
    name: str,
    header_cells: Sequence[str],
    columns: Sequence[Sequence[str]],
    id_column: int | None,
    number_format: NumberFormat,
) -> dict[str, tuple[str, ...]]:
    """Return the columns by unique header, without `id_column` and unnamed empty columns."""
    output_columns = [
        column
        for column, header in enumerate(header_cells)
        if column != id_column and (header or any(columns[column]))
    ]
    names = deduplicate_headers(
        [header_cells[column] or f"column {column + 1}" for column in output_columns]
    )
    return {
        header: normalize_column(
            f"{name}, column {quote_text(header)}", columns[column], number_format
        )
        for header, column in zip(names, output_columns, strict=True)
    }
