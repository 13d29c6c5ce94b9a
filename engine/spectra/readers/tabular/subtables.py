"""Tables of spectra in columns that consist of several tables: stacked, or side by side."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.spectra.combine import concatenate
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list, quote_text
from wavepick.engine.spectra.readers.assembly import resolve_choice
from wavepick.engine.spectra.readers.tabular import edges, headers
from wavepick.engine.spectra.readers.tabular.column_reader import read_columns
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, Row, get_cell
from wavepick.engine.spectra.readers.tabular.layout import ColumnLayout, find_first_label_row
from wavepick.engine.spectra.readers.tabular.number_format import is_number
from wavepick.engine.utils.formatting import format_count

_MIN_POINTS = 3
_SAMPLED_ROWS = 12
_TITLE_LINE = re.compile(
    r"\W*(?:title|id|name|(?:sample|spectrum|scan)[ _]?(?:id|name)?)\s*[=:\t]\s*(.+)", re.IGNORECASE
)


class _Subtable(NamedTuple):
    grid: CellGrid
    layout: ColumnLayout
    title: str


def read_column_tables(
    grid: CellGrid, layout: ColumnLayout, stem: str, options: ReadOptions
) -> Spectra:
    """Return the spectra in the columns of `grid`, from all the tables that it consists of."""
    grid.buffer_rows()
    subtables = _split_pairs(grid, layout) or list(_split_stack(grid, layout))
    if len(subtables) < 2:
        return read_columns(grid, layout, stem, options)
    titles = [table.title or f"{stem}:{index + 1}" for index, table in enumerate(subtables)]
    selected_index = resolve_choice(grid.name, "block", options, titles)
    part_options = options.replace(block=None)
    parts = [
        read_columns(table.grid, table.layout, title, part_options)
        for index, (table, title) in enumerate(zip(subtables, titles, strict=True))
        if selected_index in (None, index)
    ]
    return concatenate(_crop_to_common_axis(grid.name, parts))


def _crop_to_common_axis(name: str, parts: list[Spectra]) -> list[Spectra]:
    """Return `parts` at the wavelengths of the shortest, if it is a cut-off scan like the rest."""
    shortest = min(parts, key=lambda part: len(part.axis))
    longest = max(parts, key=lambda part: len(part.axis))
    hint = t"Export the spectra alike, or read one at a time with {Parameter('block')}."
    cropped_parts = []
    for part in parts:
        columns = part.axis.find_columns(shortest.axis.labels)
        if (columns < 0).any() or len(part.axis) > 2 * len(shortest.axis):
            raise DataError(
                f"{name} has spectra at different wavelengths: "
                f"{quote_text(shortest.ids[0])} has {shortest.axis.describe()}, "
                f"but {quote_text(part.ids[0])} has {part.axis.describe()}.",
                "block",
                hint=hint,
            )
        if part.value_unit and shortest.value_unit and part.value_unit != shortest.value_unit:
            raise DataError(
                f"{name}: {quote_text(shortest.ids[0])} is in {shortest.value_unit}, "
                f"but {quote_text(part.ids[0])} is in {part.value_unit}.",
                "block",
                hint=hint,
            )
        cropped_parts.append(
            replace(part, axis=part.axis.take(columns), values=part.values[:, columns])
        )
    if extra_count := len(longest.axis) - len(shortest.axis):
        note = (
            f"{name}: {format_quoted_list(shortest.ids)} has only {shortest.axis.describe()}; "
            f"{format_count(extra_count, 'wavelength')} of the other spectra left out."
        )
        cropped_parts[0] = replace(cropped_parts[0], notes=(*cropped_parts[0].notes, note))
    return cropped_parts


def _split_pairs(grid: CellGrid, layout: ColumnLayout) -> list[_Subtable]:
    """Return a table for each x/y pair of columns, unless all the x columns are identical."""
    x_columns = _find_x_columns(grid, layout)
    if not x_columns:
        return []
    rows = [(row.line_number, row.get_cells()) for row in grid.iter_rows(layout.first_label_row)]
    label_count = layout.first_data_row - layout.first_label_row
    x_cells = ([get_cell(cells, column) for column in x_columns] for _, cells in rows[label_count:])
    if all(len(set(cells)) == 1 or not any(map(is_number, cells)) for cells in x_cells):
        return []
    subtables = []
    for column in x_columns:
        pair_rows = [
            Row(line_number, pair)
            for index, (line_number, cells) in enumerate(rows)
            if any(pair := cells[column : column + 2]) or index < label_count
        ]
        labels = [row.get_cells() for row in pair_rows[:label_count]]
        title = next((cells[-1] for cells in labels if cells and _is_name(cells[-1])), "")
        # A row with one cell names the pair. The last label row names the quantities.
        del pair_rows[: max(0, label_count - 1)]
        subgrid = CellGrid(grid.name, iter(pair_rows), grid.delimiter)
        subtables.append(_Subtable(subgrid, ColumnLayout(0, min(label_count, 1), 0), title))
    titles = [table.title for table in subtables]
    if len(set(titles)) == 1:
        return [table._replace(title="") for table in subtables]
    return subtables


def _is_name(label: str) -> bool:
    return not headers.is_axis_header(label)


def _find_x_columns(grid: CellGrid, layout: ColumnLayout) -> list[int]:
    """Return the x columns if the table consists of x/y pairs, with or without gaps between."""
    first_cells = grid.get_cells(layout.first_data_row)
    columns = [column for column, cell in enumerate(first_cells) if cell]
    x_columns = columns[::2]
    is_paired = columns[1::2] == [column + 1 for column in x_columns]
    if len(x_columns) < 2 or not is_paired or x_columns[0] != layout.axis_column:
        return []
    if not all(is_number(first_cells[column]) for column in columns):
        return []
    if layout.first_label_row < layout.first_data_row:
        labels = grid.get_cells(layout.first_data_row - 1)
        # pandas renames repeated headers `x.1`; Origin numbers them `X1`.
        x_headers = {re.sub(r"[\W\d_]+$", "", get_cell(labels, column)) for column in x_columns}
        if len(x_headers) == 1 and headers.is_axis_header(x_headers.pop()):
            return x_columns
    block = grid.parse_numeric_block(layout.first_data_row, x_columns, _SAMPLED_ROWS).T
    if block.shape[1] < _MIN_POINTS:
        return []
    are_axes = all(
        edges.is_optical(positions)
        and np.allclose(np.diff(positions), np.diff(block[0]), rtol=0.2, atol=0)
        for positions in block
    )
    return x_columns if are_axes else []


def _split_stack(grid: CellGrid, layout: ColumnLayout) -> Iterator[_Subtable]:
    """Yield the tables that lie one under another, or nothing if there is only one."""
    rows = list(grid.iter_rows(0))
    bounds = _find_stack_bounds(rows, layout)
    if len(bounds) < 2:
        return
    stops = [start for start, _ in bounds[1:]] + [len(rows)]
    for (start, first_data_row), stop in zip(bounds, stops, strict=True):
        subgrid = CellGrid(grid.name, iter(rows[start:stop]), grid.delimiter)
        first_data_row -= start
        if first_data_row >= len(subgrid.head):
            raise DataError(
                f"{grid.format_location(rows[start].line_number)}: {first_data_row:,} lines of "
                "text lie between two tables.",
                hint="Remove them, or save each table as a file.",
            )
        title_lines = ["\t".join(cells) for cells in subgrid.get_head_cells(0, first_data_row)]
        matches = filter(None, map(_TITLE_LINE.fullmatch, reversed(title_lines)))
        title = next((match[1].replace("\t", " ").strip("=: ") for match in matches), "")
        first_label_row = find_first_label_row(subgrid, first_data_row, layout.axis_column)
        yield _Subtable(
            subgrid, ColumnLayout(first_label_row, first_data_row, layout.axis_column), title
        )


def _find_stack_bounds(rows: list[Row], layout: ColumnLayout) -> list[tuple[int, int]]:
    """Return the index of each table's first row and of its first data row.

    A table starts where the axis restarts, or where it steps back after rows of text.
    """
    indices = []
    numbers = []
    for index in range(layout.first_data_row, len(rows)):
        cells = rows[index].get_first_cells(layout.axis_column + 2)
        position = headers.parse_position(get_cell(cells, layout.axis_column))
        is_data = position and position.prefix in ("", "x") and len(cells) > layout.axis_column + 1
        if position and is_data:
            indices.append(index)
            numbers.append(position.number)
    if len(numbers) < 2 * _MIN_POINTS:
        return []
    positions = headers.parse_position_values(numbers)
    with np.errstate(all="ignore"):  # a non-finite position is reported by the reader
        steps = np.diff(positions)
        is_reversal = steps * np.median(steps) < 0
    is_restart = (positions[1:] == positions[0]) | (np.diff(indices) > 1)
    bounds = [(0, layout.first_data_row)]
    start = 0
    for point in (np.flatnonzero(is_reversal & is_restart) + 1).tolist():
        if min(point - start, len(positions) - point) >= _MIN_POINTS:
            bounds.append((indices[point - 1] + 1, indices[point]))
            start = point
    return bounds
