"""Reading small tables, such as lab sheets and id lists, as text cells."""

from pathlib import Path
from pkgutil import resolve_name

from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.registry import select_reader
from wavepick.engine.spectra.readers.tabular.grid import CellGrid
from wavepick.engine.spectra.readers.tabular.text import read_text_grids


def read_grids(path: Path, encoding: str | None = None) -> list[CellGrid]:
    """Return the grid of a text file, or one for each visible sheet of a workbook."""
    grid_function = select_reader(path).grid_function
    read_file = resolve_name(grid_function) if grid_function else read_text_grids
    return read_file(path, ReadOptions(encoding=encoding))


def read_rows(path: str | Path) -> list[tuple[int, list[str]]]:
    """Return (line number, stripped cells) for each non-blank row of `path`.

    Trailing empty cells are dropped. Of a workbook, the first non-empty sheet is read.
    """
    rows = [
        (row.line_number, row.get_cells())
        for grid in read_grids(Path(path))[:1]
        for row in grid.iter_rows(0)
    ]
    return [(line, cells) for line, cells in rows if cells]
