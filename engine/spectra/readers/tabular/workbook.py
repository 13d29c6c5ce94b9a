"""Reading the sheets of a workbook as rows."""

import io
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
lazy from xml.etree.ElementTree import ParseError
lazy from zipfile import BadZipFile, ZipFile

lazy from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from wavepick.engine.errors import DataError
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.assembly import resolve_choice
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, Row
from wavepick.engine.spectra.readers.tabular.merged_cells import (
    CellRange,
    fill_merged_cells,
    read_ods_ranges,
)
from wavepick.engine.utils import files
from wavepick.engine.utils.escaping import unescape_csv_formula

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


def read_sheet_grids(path: Path, options: ReadOptions) -> list[CellGrid]:
    """Return the sheet named by `options.sheet`, or else each visible non-empty sheet."""
    content = files.read_bytes(path)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet_names = workbook.sheet_names
        selected_index = resolve_choice(path.name, "sheet", options, sheet_names)
        sheet_indices = [
            index
            for index, sheet in enumerate(workbook.sheets_metadata)
            if index == selected_index
            or (selected_index is None and sheet.visible == SheetVisibleEnum.Visible)
        ]
        sheets = _load_sheets(workbook, sheet_indices, content)
    except (CalamineError, OSError, BadZipFile, ParseError, ValueError) as error:
        # calamine has no exception type for this.
        if "Cell limit exceeded" in str(error):
            raise _build_extent_error(path.name, content) from error
        raise DataError(
            f"{path.name} cannot be read as a workbook ({error}).",
            hint="Save it again as xlsx, with no password.",
        ) from error
    return [
        CellGrid(
            path.name if len(sheet_names) == 1 else f"{path.name}, sheet {sheet.name!r}",
            fill_merged_cells(_iter_rows(sheet), ranges, sheet.start[1]),
        )
        for sheet, ranges in sheets
        if sheet.height
    ]


def _build_extent_error(name: str, content: bytes) -> DataError:
    """Return the error for a sheet too large to load, naming its outermost cells if it is xlsx."""
    extents = [(0, "")]
    with suppress(BadZipFile), ZipFile(io.BytesIO(content)) as archive:  # xls is not an archive
        for member in archive.namelist():
            is_sheet = member.startswith("xl/worksheets/")
            if is_sheet and (cells := _FILLED_CELL.findall(archive.read(member))):
                lowest = max(cells, key=lambda cell: int(cell[1]))
                rightmost = max(cells, key=lambda cell: (len(cell[0]), cell[0]))
                addresses = sorted({b"".join(cell).decode() for cell in (lowest, rightmost)})
                area = int(lowest[1]) * 26 ** len(rightmost[0])
                extents.append((area, f" It reaches to {' and '.join(addresses)}."))
    return DataError(
        f"{name}: a sheet spans too many cells to load.{max(extents)[1]}",
        hint="Delete any stray cell far from the table, or save the table as CSV.",
    )


def _load_sheets(
    workbook: CalamineWorkbook, indices: list[int], content: bytes
) -> list[tuple[Any, list[CellRange]]]:
    """Return each sheet with its merged ranges. `content` is the file that `workbook` reads."""
    try:
        sheets = [workbook.get_sheet_by_index(index, load_merged_cells=True) for index in indices]
    except MergedCellsNotSupported:
        ranges = read_ods_ranges(content)
        sheets = [workbook.get_sheet_by_index(index, load_merged_cells=False) for index in indices]
        return [(sheet, ranges.get(sheet.name, [])) for sheet in sheets]
    return [(sheet, sheet.merged_cell_ranges) for sheet in sheets]


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, CellError):
        return ""
    text = unicodedata.normalize("NFC", str(value)).strip().removesuffix(" 00:00:00")
    return unescape_csv_formula(text)


def _iter_rows(sheet: Any) -> Iterator[Row]:
    for line_number, values in enumerate(
        sheet.to_python(preserve_errors=True), start=sheet.start[0] + 1
    ):
        cells = list(map(_format_cell, values))
        if any(cells):
            yield Row(line_number, cells)
        elif any(isinstance(value, CellError) for value in values):  # a failed scan without an id
            yield Row(
                line_number, ["#N/A" if isinstance(value, CellError) else "" for value in values]
            )
