"""The ids, properties and units in the label rows of a table with one spectrum per column."""

from wavepick.engine.spectra import units
from wavepick.engine.spectra.readers.tabular import headers, text_columns
from wavepick.engine.spectra.readers.tabular.grid import get_cell
from wavepick.engine.spectra.readers.tabular.number_format import is_missing, is_number
from wavepick.engine.spectra.sample_ids import generate_ids


def is_spectrum_header(header: str, spectrum_headers: list[str]) -> bool:
    """Return whether `header`, above a column without values, resembles `spectrum_headers`."""
    if headers.is_axis_header(header):
        return False
    return header in spectrum_headers or text_columns.is_id_like(header, spectrum_headers)


def assign_ids(
    stem: str,
    spectrum_columns: list[int],
    failed_columns: list[int],
    *,
    spectrum_ids: list[str],
    id_cells: list[str],
) -> tuple[tuple[str, ...], list[str]]:
    """Return the ids of `spectrum_columns` and of `failed_columns`.

    `spectrum_ids` has the file's id for each spectrum, and `id_cells` is the whole row of ids.
    An id that they lack is generated from `stem`.
    """
    # Failed scans are numbered too, so that the other ids do not shift.
    scan_columns = sorted([*spectrum_columns, *failed_columns])
    generated_ids = dict(zip(scan_columns, generate_ids(stem, len(scan_columns)), strict=True))
    if len(spectrum_columns) == 1:
        generated_ids[spectrum_columns[0]] = stem
    ids = tuple(
        get_cell(spectrum_ids, index) or generated_ids[column]
        for index, column in enumerate(spectrum_columns)
    )
    return ids, [get_cell(id_cells, column) or generated_ids[column] for column in failed_columns]


def get_spectrum_label(
    cells: list[str], columns: list[int], spectrum_indices: list[int], index: int
) -> str:
    """Return a spectrum's label in `cells`, which may be above its own copy of the axis."""
    has_own_axis = len(columns) == 2 * len(spectrum_indices) - 1 > 1
    return get_cell(cells, columns[index]) or (
        get_cell(cells, columns[index] - 1) if has_own_axis else ""
    )


def find_id_row(
    name: str,
    row_headers: list[str],
    spectrum_labels: list[list[str]],
    id_header: str | None,
    spectrum_count: int,
) -> int | None:
    """Return the index of the label row that holds the ids, or None."""
    if id_header is not None:
        return text_columns.resolve_column(name, row_headers, "id_column", id_header)
    id_row = headers.find_id_header(row_headers)
    if id_row is not None or spectrum_count == 1:  # a lone spectrum is named after its file
        return id_row
    candidates = []
    for index, (row_header, cells) in enumerate(zip(row_headers, spectrum_labels, strict=True)):
        is_header = (
            not row_header or headers.is_axis_header(row_header) or not any(map(is_number, cells))
        )
        is_full = cells.count("") < spectrum_count / 2
        if is_header and is_full and len(set(cells)) > max(1, spectrum_count / 5):
            candidates.append(index)
    # The axis's own row of headers names the spectra; a row such as `lot` only groups them.
    return min(
        candidates, key=lambda index: not headers.is_axis_header(row_headers[index]), default=None
    )


def is_unit_row(row_header: str, cells: list[str]) -> bool:
    return (is_missing(row_header) or headers.is_axis_header(row_header)) and len(set(cells)) == 1


def detect_common_unit(header_cells: list[str]) -> str:
    if (
        len(set(header_cells)) > 1 or len(header_cells[0]) == 1
    ):  # a spectrum named A is not an absorbance
        return ""
    return units.detect_value_unit(header_cells[0])
