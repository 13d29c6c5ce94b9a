"""The read function for exports with a spectrum in each row, beside its raw signals."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wavepick.engine.errors import DataError
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list, quote_text
from wavepick.engine.spectra.readers.assembly import format_position, resolve_choice
from wavepick.engine.spectra.readers.dialects.dialect import Dialect
from wavepick.engine.spectra.readers.dialects.layouts import find_candidate
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, Row
from wavepick.engine.spectra.readers.tabular.row_reader import RowTableReader
from wavepick.engine.spectra.readers.tabular.text import read_text_grids

# `spectrum_741.0`, or `spectrum_1 + 740`
_BLOCK_HEADING = re.compile(r"(spectrum|\w+_raw)_(\d{1,9}(?:[.,]\d+)?)(?: ?\+ ?(\d{1,9}))?")
_TYPE_NAMES = {"", "int", "float", "str", "unicode", "bool", "NoneType"}


def read_block_export(
    path: Path, options: ReadOptions, max_values: int | None, *, dialect: Dialect
) -> Iterator[Spectra]:
    """Yield the spectra of the result's block of columns, or of the block `options.block`."""
    (grid,) = read_text_grids(path, options)
    header_index = _find_header_index(grid)
    header_line = grid.head[header_index].line_number
    dialect.check_structure(path.name, options, layout="rows", header_line=header_line)
    headings = grid.get_cells(header_index)
    matches = [_BLOCK_HEADING.fullmatch(heading) for heading in headings]
    prefixes = list(dict.fromkeys(match[1] for match in matches if match))
    choice = resolve_choice(path.name, "block", options, prefixes)
    prefix = dialect.results[0].heading if choice is None else prefixes[choice]
    if prefix not in prefixes:
        raise DataError(f"{path.name} has no {prefix} columns.", hint="Export it again.")
    new_headings = [
        format_position(float(match[2].replace(",", ".")) + int(match[3] or 0)) if match else text
        for text, match in zip(headings, matches, strict=True)
    ]
    omitted = {column for column, match in enumerate(matches) if match and match[1] != prefix}

    def iter_rows() -> Iterator[Row]:
        for index, row in enumerate(grid.iter_rows(header_index)):
            cells = row.get_cells() if index else new_headings
            if not _TYPE_NAMES.issuperset(cells):
                retained = [cell for column, cell in enumerate(cells) if column not in omitted]
                yield Row(row.line_number, retained, None, row.delimiter)

    block_grid = CellGrid(grid.name, iter_rows(), grid.delimiter)
    table = RowTableReader(block_grid, 0, options.replace(block=None))
    others = format_quoted_list(name for name in prefixes if name != prefix)
    note = f"Took the {quote_text(prefix)} columns; the block option selects others: {others}."
    for part in table.iter_chunks(max_values):
        yield replace(
            part,
            axis=replace(part.axis, unit=dialect.axes[0].unit or ""),
            value_unit=find_candidate(dialect, prefix).unit or "",
            notes=(note, *part.notes) if choice is None else part.notes,
        )


def _find_header_index(grid: CellGrid) -> int:
    for index in range(len(grid.head)):
        if sum(map(bool, map(_BLOCK_HEADING.fullmatch, grid.get_cells(index)))) > 1:
            return index
    raise DataError(f"{grid.name} has no wavelength headings.", hint="Export it again.")
