"""Merged cell ranges of a workbook. Only the top left cell of a range stores its value."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
lazy from xml.etree import ElementTree
lazy from zipfile import ZipFile

from wavepick.engine.spectra.readers.tabular.grid import Row

CellRange = tuple[tuple[int, int], tuple[int, int]]
"""Zero-based (row, column) of the first and last cell, inclusive."""

_TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def fill_merged_cells(
    rows: Iterable[Row], ranges: Iterable[CellRange], first_column: int
) -> Iterator[Row]:
    """Copy each range's value down its first column, and record its width in `Row.spans`.

    `rows` are the non-blank rows, whose cells start at the sheet's column `first_column`.
    """
    ranges_by_line = defaultdict(list)
    for (top, left), (bottom, right) in ranges:
        ranges_by_line[top + 1].append((bottom + 1, left - first_column, right - first_column))
    active_ranges: list[tuple[int, int, int, str]] = []
    for row in rows:
        active_ranges = [entry for entry in active_ranges if entry[0] >= row.line_number]
        for last_line, left, right in ranges_by_line.get(row.line_number, ()):
            if 0 <= left < len(row.split_cells):
                active_ranges.append((last_line, left, right, row.split_cells[left]))
        for _, left, _, value in active_ranges:
            row.split_cells[left] = value
        row.spans = tuple((left, right) for _, left, right, _ in active_ranges if right > left)
        yield row


def read_ods_ranges(content: bytes) -> dict[str, list[CellRange]]:
    """Return the merged ranges of an ODS file by sheet name. calamine does not report them."""
    with ZipFile(io.BytesIO(content)) as archive:
        document = archive.read("content.xml")
    if b"-spanned" not in document:
        return {}
    tables = ElementTree.fromstring(document).iter(f"{_TABLE_NAMESPACE}table")
    return {
        table.get(f"{_TABLE_NAMESPACE}name", ""): list(_find_ods_ranges(table)) for table in tables
    }


def _find_ods_ranges(table: ElementTree.Element) -> Iterator[CellRange]:
    top = 0
    for row in table.iter(f"{_TABLE_NAMESPACE}table-row"):
        left = 0
        for cell in row:
            bottom = top + _get_count(cell, "rows-spanned") - 1
            right = left + _get_count(cell, "columns-spanned") - 1
            if (bottom, right) != (top, left):
                yield (top, left), (bottom, right)
            left += _get_count(cell, "columns-repeated")
        top += _get_count(row, "rows-repeated")


def _get_count(element: ElementTree.Element, attribute: str) -> int:
    return int(element.get(f"{_TABLE_NAMESPACE}number-{attribute}", "1"))
