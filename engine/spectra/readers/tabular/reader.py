"""The read functions for delimited text and workbooks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.tabular.grid import CellGrid
from wavepick.engine.spectra.readers.tabular.layout import (
    AmbiguousLayoutError,
    ColumnLayout,
    NoSpectraError,
    find_header_row,
    find_layout,
)
from wavepick.engine.spectra.readers.tabular.long_table import find_long_table, read_long_table
from wavepick.engine.spectra.readers.tabular.row_reader import RowTableReader
from wavepick.engine.spectra.readers.tabular.subtables import read_column_tables
from wavepick.engine.spectra.readers.tabular.text import count_lines, read_text_grids
from wavepick.engine.spectra.readers.tabular.workbook import read_sheet_grids


def read_text(path: Path, options: ReadOptions, max_values: int | None) -> Iterator[Spectra]:
    """Yield the spectra of a delimited text file, about `max_values` values at a time."""
    (grid,) = read_text_grids(path, options)
    table = _open_table(grid, path, options)
    if isinstance(table, Spectra):
        yield table
        return
    mean_row_length = sum(row.count_characters() for row in grid.head[1:]) / len(grid.head) or 1
    row_count = 1 + int(1.05 * path.stat().st_size / max(mean_row_length, 2 * len(table.axis)))
    # Count the lines only if the estimate is near a limit.
    if 2 * row_count > min(limits.MAX_SPECTRA, limits.MAX_VALUES / len(table.axis)):
        row_count = count_lines(path) + 1
        limits.check_shape(path.name, row_count - len(grid.head), len(table.axis))
    yield from table.iter_chunks(max_values, row_count)


def read_workbook(path: Path, options: ReadOptions, max_values: int | None) -> Iterator[Spectra]:
    """Yield the spectra of the one sheet that has any, about `max_values` values at a time."""
    tables = {}
    errors: list[tuple[int, DataError]] = []
    for grid in read_sheet_grids(path, options):
        try:
            tables[grid.name] = _open_table(grid, path, options)
        except NoSpectraError as error:
            errors.append((len(grid.head), error))
        except AmbiguousLayoutError as error:
            if len(error.positions["rows"]):
                raise
            errors.append((len(grid.head), error))  # it may be a lab sheet beside the spectra
    if not tables:
        empty_error = NoSpectraError(
            f"{path.name} is empty.", hint="Choose a file that holds spectra."
        )
        raise max(errors, key=lambda entry: entry[0], default=(0, empty_error))[1]
    if len(tables) > 1:
        sheet_names = ", ".join(name.removeprefix(f"{path.name}, sheet ") for name in tables)
        raise DataError(
            f"{path.name} has spectra on the sheets {sheet_names}.",
            "sheet",
            hint=t"Select one with {Parameter('sheet')}.",
        )
    (table,) = tables.values()
    for part in [table] if isinstance(table, Spectra) else table.iter_chunks(max_values):
        yield replace(part, name=path.name)


def _open_table(grid: CellGrid, path: Path, options: ReadOptions) -> Spectra | RowTableReader:
    if grid.head and options.layout != "rows" and not (options.first_column or options.last_column):
        header_row = find_header_row(grid, options.header_line)
        if header_row is not None and (long_table := find_long_table(grid, header_row)):
            return read_long_table(long_table, path.stem, options)
    layout = find_layout(grid, options)
    if isinstance(layout, ColumnLayout):
        return read_column_tables(grid, layout, path.stem, options)
    return RowTableReader(grid, layout.header_row, options)
