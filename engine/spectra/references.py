"""Reading a lab sheet of reference values, and joining it to spectra by id."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import DECIMAL_SEPARATORS, ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list, quote_text
from wavepick.engine.spectra.readers.assembly import find_name_index
from wavepick.engine.spectra.readers.tabular import headers, text_columns
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, count_nonempty, get_cell
from wavepick.engine.spectra.readers.tabular.layout import find_header_row
from wavepick.engine.spectra.readers.tabular.number_format import (
    NumberFormat,
    infer_number_format,
    is_missing,
    is_number,
)
from wavepick.engine.spectra.readers.tabular.table_rows import read_grids
from wavepick.engine.spectra.sample_groups import get_sample_column
from wavepick.engine.spectra.sample_ids import RowNumber, get_sample_id, normalize_id
from wavepick.engine.utils.formatting import format_count


class _RowLocation(NamedTuple):
    grid: CellGrid
    line_number: int

    def format_location(self, header: str | None = None) -> str:
        return self.grid.format_location(self.line_number, header)


type _DataRow = tuple[_RowLocation, list[str]]


class ReferenceSheet:
    """The rows of a lab sheet, indexed by sample id."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        tables = _find_tables(path, options.reference_id, options.encoding)
        grid, header_row = tables[0]
        self.name = grid.name if len(tables) == 1 else path.name
        header_cells = [" ".join(header.split()) for header in grid.get_cells(header_row)]
        rows = _read_data_rows(tables, header_cells)
        columns = [
            [get_cell(cells, column) for _, cells in rows] for column in range(len(header_cells))
        ]
        if options.reference_id is None:
            id_column = headers.find_id_header(header_cells)
        else:
            id_column = text_columns.resolve_column(
                self.name, header_cells, "reference_id", options.reference_id
            )
        is_id_column_inferred = id_column is None
        if id_column is None:
            id_column = next((column for column, cells in enumerate(columns) if any(cells)), 0)
        values = [
            cell for column, cells in enumerate(columns) if column != id_column for cell in cells
        ]
        number_format = _detect_sheet_number_format(grid, values, options)
        table = text_columns.build_text_columns(
            self.name, header_cells, columns, id_column, number_format
        )
        self._headers = list(table)
        self._rows: dict[str, list[str]] = {}
        self._locations: dict[str, _RowLocation] = {}
        self._conflicts: dict[str, DataError] = {}
        self._id_header = header_cells[id_column]
        self._notes: list[str] = []
        self._index_rows(rows, id_column, table)
        self._ids_by_normalized_id: dict[str, list[str]] = {}
        for sample in self._rows:
            self._ids_by_normalized_id.setdefault(normalize_id(sample), []).append(sample)
        numeric_ids = [sample for sample in self._rows if sample.isdecimal()]
        is_sequential = numeric_ids == [str(index + 1) for index in range(len(numeric_ids))]
        self._is_id_column_ambiguous = (
            is_id_column_inferred and is_sequential and len(numeric_ids) > 2
        )

    def _index_rows(
        self, rows: list[_DataRow], id_column: int, table: dict[str, tuple[str, ...]]
    ) -> None:
        """Store the cells of `table` under the id of the corresponding entry of `rows`."""
        previous_sample = ""
        rows_without_id: list[_RowLocation] = []
        for index, (location, row_cells) in enumerate(rows):
            sample = get_cell(row_cells, id_column)
            if sample and sample != self._id_header:
                if rows_without_id:
                    self._add_missing_id_conflict(rows_without_id[0], previous_sample)
                self._add_row(location, sample, [cells[index] for cells in table.values()])
                previous_sample = sample
                rows_without_id.clear()
            elif not sample and any(map(is_number, row_cells[id_column + 1 :])):
                rows_without_id.append(location)
        if rows_without_id:  # after the last sample, these are usually totals
            self._notes.append(
                f"{rows_without_id[0].format_location()} has values but no id: left out."
            )

    def _add_missing_id_conflict(self, location: _RowLocation, previous_sample: str) -> None:
        """Record a row without an id, which results when a merged id cell is saved as CSV."""
        self._conflicts.setdefault(
            previous_sample,
            DataError(
                f"{location.format_location()}: the row has values but no id, so they may belong "
                f"to {quote_text(previous_sample)} above it.",
                hint="Fill in the id, or remove the row.",
            ),
        )

    def _add_row(self, location: _RowLocation, sample: str, cells: list[str]) -> None:
        stored_cells = self._rows.setdefault(sample, cells)
        first_location = self._locations.setdefault(sample, location)
        first_description = (
            f"line {first_location.line_number}"
            if first_location.grid is location.grid
            else first_location.format_location()
        )
        for column, (old_cell, new_cell) in enumerate(zip(stored_cells, cells, strict=True)):
            if _are_conflicting(old_cell, new_cell):
                self._conflicts.setdefault(
                    sample,
                    DataError(
                        f"{location.format_location(self._headers[column])}: "
                        f"sample {quote_text(sample)} has {quote_text(new_cell)} here "
                        f"and {quote_text(old_cell)} on {first_description}.",
                        hint="Keep one of them.",
                    ),
                )
            stored_cells[column] = new_cell if is_missing(old_cell) else old_cell

    def match_id(self, name: str) -> str | None:
        """Return the sheet's id that equals `name`, exactly or after normalization, or None."""
        if isinstance(name, RowNumber):
            return None
        for candidate in (name, get_sample_id(name)):
            if candidate in self._rows:
                return candidate
            normalized_matches = self._ids_by_normalized_id.get(normalize_id(candidate), [])
            if len(normalized_matches) == 1:
                return normalized_matches[0]
        return None

    def select_join_keys(self, spectra: Spectra) -> list[str]:
        """Return the column of `spectra` that holds the sheet's ids.

        That is the column with the same heading, if any of its cells match. Otherwise it is the
        ids or the sample column, whichever matches more scans.
        """

        def count_matches(keys: Sequence[str]) -> int:
            return sum(self.match_id(key) is not None for key in keys)

        index = find_name_index(list(spectra.columns), self._id_header)
        keys: Sequence[str] = () if index is None else list(spectra.columns.values())[index]
        if not count_matches(keys):
            keys = max(spectra.ids, get_sample_column(spectra) or (), key=count_matches)
        # A scan with an empty key is a sample of its own, and matches no row.
        return [key or RowNumber(name) for key, name in zip(keys, spectra.ids, strict=True)]

    def join(
        self, spectra: Spectra, samples: Sequence[str], *, is_complete: bool
    ) -> tuple[Spectra, list[str]]:
        """Return `spectra` with the sheet's columns, and each sample id as the sheet writes it.

        If `is_complete`, these are all the spectra, so the sheet's unmatched rows are reported.
        """
        matches = [self.match_id(sample) for sample in samples]
        if all(isinstance(name, RowNumber) for name in spectra.ids) and not any(matches):
            raise DataError(
                f"{spectra.name} has no ids to match with the column "
                f"{quote_text(self._id_header)} of {self.name}, "
                "and rows are not joined by position.",
                hint=t"Name the spectra's id column with {Parameter('id_column')}, or add one.",
            )
        if is_complete and not any(matches):
            raise DataError(
                f"No id in {self.name} ({format_quoted_list(self._rows) or 'it has none'}) "
                f"matches a spectrum ({format_quoted_list(dict.fromkeys(samples))}).",
                hint=t"Extract the sample id from each scan's name with {Parameter('id_pattern')}, "
                t"or name the sheet's id column with {Parameter('reference_id')}.",
            )
        matched_ids = set(matches)
        if is_complete and self._is_id_column_ambiguous:
            for keys in (samples, spectra.ids):
                self._check_id_column(keys, len(matched_ids - {None}))
        self._check_conflicts(matched_ids)
        columns = dict(spectra.columns)
        headers_by_casefold = {header.casefold(): header for header in columns}
        for column, header in enumerate(self._headers):
            cells = [self._rows[match][column] if match else "" for match in matches]
            header = headers_by_casefold.get(header.casefold(), header)
            columns[header] = self._merge_column(spectra, header, cells)
        notes = [*spectra.notes, *self._notes]
        if unmatched_scans := [
            name for name, match in zip(spectra.ids, matches, strict=True) if not match
        ]:
            count = format_count(len(unmatched_scans), "scan")
            notes.append(
                f"No row in {self.name} for {count}: {format_quoted_list(unmatched_scans)}."
            )
        if is_complete and (
            unmatched_ids := [sample for sample in self._rows if sample not in matched_ids]
        ):
            self._check_id_variants(unmatched_ids, matched_ids)
            count = format_count(len(unmatched_ids), "id")
            notes.append(
                f"No spectrum for {count} in {self.name}: {format_quoted_list(unmatched_ids)}."
            )
        sample_ids = [
            match or get_sample_id(sample) for match, sample in zip(matches, samples, strict=True)
        ]
        return replace(spectra, columns=columns, notes=tuple(notes)), sample_ids

    def _check_id_column(self, samples: Sequence[str], match_count: int) -> None:
        """Raise DataError if the first column is 1, 2, 3 and another matches as many samples."""
        scan_keys = {normalize_id(get_sample_id(sample)) for sample in samples}
        for column, header in enumerate(self._headers):
            cells = {sample: normalize_id(row[column]) for sample, row in self._rows.items()}
            is_different = any(
                cell != sample for sample, cell in cells.items() if cell in scan_keys
            )
            if is_different and len(scan_keys.intersection(cells.values())) >= match_count:
                raise DataError(
                    f"{self.name}: both the first column and {quote_text(header)} could hold "
                    "the sample ids.",
                    hint=t"Name the id column with {Parameter('reference_id')}.",
                )

    def _check_conflicts(self, matched_ids: set[str | None]) -> None:
        """Raise the first conflict among `matched_ids`. Rows without scans may conflict."""
        for sample, error in self._conflicts.items():
            if sample in matched_ids:
                raise error

    def _check_id_variants(self, unmatched_ids: list[str], matched_ids: set[str | None]) -> None:
        """Raise DataError if ids such as `A1` and `a1` conflict and only one has scans."""
        for sample in unmatched_ids:
            for variant in matched_ids.intersection(
                self._ids_by_normalized_id[normalize_id(sample)]
            ):
                self._add_row(self._locations[sample], str(variant), self._rows[sample])
        self._check_conflicts(matched_ids)

    def _merge_column(self, spectra: Spectra, header: str, cells: list[str]) -> tuple[str, ...]:
        existing_cells = spectra.columns.get(header, ("",) * len(cells))
        for name, old_cell, new_cell in zip(spectra.ids, existing_cells, cells, strict=True):
            if _are_conflicting(old_cell, new_cell):
                raise DataError(
                    f"Sample {quote_text(name)}, column {header!r}: {spectra.name} gives "
                    f"{quote_text(old_cell)} and {self.name} gives {quote_text(new_cell)}.",
                    hint="Rename or remove one of the two columns.",
                )
        return tuple(
            old_cell if old_cell and is_missing(new_cell) else new_cell
            for old_cell, new_cell in zip(existing_cells, cells, strict=True)
        )


def _read_data_rows(tables: list[tuple[CellGrid, int]], header_cells: list[str]) -> list[_DataRow]:
    """Return the rows of all `tables`, without comments and repeated headers."""
    rows = []
    for grid, header_row in tables:
        for row in grid.iter_rows(header_row + 1):
            location = _RowLocation(grid, row.line_number)
            cells = row.get_cells()
            if _is_comment(cells) or cells == header_cells:
                continue
            if any(map(is_number, cells[len(header_cells) :])):
                raise DataError(
                    f"{location.format_location()}: {len(cells)} cells under "
                    f"{len(header_cells)} headings.",
                    hint="Give each column a heading; if the delimiter is a comma, "
                    "use decimal points.",
                )
            rows.append((location, cells))
    return rows


def _find_tables(
    path: Path, id_header: str | None, encoding: str | None
) -> list[tuple[CellGrid, int]]:
    """Return (grid, header row index) for the best-ranked sheet and those with equal headers."""

    def rank_table(table: tuple[CellGrid, int]) -> tuple[bool, bool, int]:
        grid, header_row = table
        header_cells = grid.get_cells(header_row)
        id_column = (
            headers.find_header_index(header_cells, id_header)
            if id_header
            else headers.find_id_header(header_cells)
        )
        return sum(map(is_number, header_cells)) < 3, id_column is not None, len(grid.head)

    tables = [
        (grid, find_header_row(grid, None) or 0)
        for grid in read_grids(path, encoding)
        if len(grid.head) > 1
    ]
    tables = [
        (grid, header_row) for grid, header_row in tables if len(grid.get_cells(header_row)) > 1
    ]
    if not tables:
        raise DataError(
            f"{path.name} holds no table of references.",
            hint="Give it a row of headings, then a row for each sample: its id and its values.",
        )
    best_grid, header_row = max(tables, key=rank_table)
    header_row = _refine_header(best_grid, header_row)
    if all(map(is_number, best_grid.get_cells(header_row)[1:])):
        raise DataError(
            f"{best_grid.format_location(best_grid.head[header_row].line_number)}: "
            "the references have no names.",
            hint="Add a row of headings, such as id, moisture, fat.",
        )
    other_tables = [
        (grid, _refine_header(grid, index)) for grid, index in tables if grid is not best_grid
    ]
    return [
        (best_grid, header_row),
        *(
            (grid, index)
            for grid, index in other_tables
            if grid.get_cells(index) == best_grid.get_cells(header_row)
        ),
    ]


def _refine_header(grid: CellGrid, header_row: int) -> int:
    # Lines such as "Operator, Ann" above the table may be as wide as it is.
    """Return the index of an early row with an id header, or else `header_row`."""
    start = 0 if any(map(is_number, grid.get_cells(header_row))) else header_row
    for index in range(start, len(grid.head) - 1)[:20]:
        cells = grid.get_cells(index)
        is_text = len(cells) > 1 and not any(map(is_number, cells))
        if is_text and headers.find_id_header(cells) is not None and not cells[0].endswith(":"):
            # Of two header rows with merged cells, the lower one names every column.
            next_cells = grid.get_cells(index + 1)
            has_more_headers = count_nonempty(next_cells) > count_nonempty(cells)
            is_upper_row = has_more_headers and headers.find_id_header(next_cells) is not None
            return index + 1 if is_upper_row and grid.head[index].spans else index
    return header_row


def _detect_sheet_number_format(
    grid: CellGrid, values: list[str], options: ReadOptions
) -> NumberFormat:
    if inferred_format := infer_number_format(values):
        return inferred_format
    if options.decimal != "auto":
        return NumberFormat(DECIMAL_SEPARATORS[options.decimal], has_grouping=True)
    has_commas = any("," in cell and is_number(cell) for cell in values)
    return NumberFormat("," if grid.delimiter == ";" and has_commas else ".")


def _is_comment(cells: list[str]) -> bool:
    return get_cell(cells, 0).startswith("# ")


def _are_conflicting(cell: str, other_cell: str) -> bool:
    if is_missing(cell) or is_missing(other_cell):
        return False
    try:
        return float(cell) != float(other_cell)
    except ValueError:
        return cell.casefold() != other_cell.casefold()
