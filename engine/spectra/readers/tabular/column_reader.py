"""Reading a table with one spectrum per column, beside a column of wavelengths."""

import re

import numpy as np

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.spectra import units
from wavepick.engine.spectra.axis import are_same_positions
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list, quote_text
from wavepick.engine.spectra.readers.assembly import (
    build_sorted_axis,
    record_empty_wavelengths,
    record_skipped_spectra,
    resolve_choice,
    take_columns,
)
from wavepick.engine.spectra.readers.stitching import StitchedScan, stitch_scan
from wavepick.engine.spectra.readers.tabular import column_labels, edges, headers, text_columns
from wavepick.engine.spectra.readers.tabular.column_values import (
    find_empty_points,
    find_value_columns,
    read_body,
)
from wavepick.engine.spectra.readers.tabular.grid import CellGrid, get_cell
from wavepick.engine.spectra.readers.tabular.layout import ColumnLayout
from wavepick.engine.spectra.readers.tabular.value_parser import ValueParser
from wavepick.engine.utils.arrays import BoolArray
from wavepick.engine.utils.formatting import format_count

_SAMPLED_ROWS = 12
_RAW_SIGNAL_HEADER = re.compile(r"signal|reference|dark|intensity|counts|background", re.IGNORECASE)


def read_columns(grid: CellGrid, layout: ColumnLayout, stem: str, options: ReadOptions) -> Spectra:
    """Return the spectra in the columns of `grid`. Unnamed ones get ids derived from `stem`."""
    label_rows = [
        grid.get_labels(row_index)
        for row_index in range(layout.first_label_row, layout.first_data_row)
    ]
    first_rows = grid.get_head_cells(layout.first_data_row, _SAMPLED_ROWS)
    column_count = max(map(len, first_rows + label_rows[-1:]))
    columns = find_value_columns(grid, first_rows, column_count, layout.axis_column)
    last_labels = label_rows[-1] if label_rows else []
    header_cells = [
        get_cell(last_labels, column) or str(column + 1) for column in range(column_count)
    ]
    parser = ValueParser(grid, layout.first_data_row, header_cells, columns, options)
    body = read_body(grid, layout, parser, len(columns))
    footer_labels = [
        cells for cells in body.footer_rows if len(cells) == column_count and column_count > 2
    ]
    label_rows += footer_labels
    unread_columns = [
        column
        for column in parser.text_columns
        if column != layout.axis_column and label_rows and get_cell(label_rows[-1], column)
    ]
    notes = []
    if ignored_count := len(body.footer_rows) - len(footer_labels):
        line_count = format_count(ignored_count, "line")
        notes.append(f"{grid.name}: {line_count} under the spectra left out.")

    axis_cells = [position.number for position in body.positions]
    positions = headers.parse_position_values(axis_cells)
    # Some programs repeat the axis beside each spectrum.
    spectrum_indices = [
        index for index, row in enumerate(body.values) if not are_same_positions(positions, row)
    ] or [0]
    _check_single_axis(
        grid.name, header_cells, layout.axis_column, [columns[index] for index in spectrum_indices]
    )
    for index in spectrum_indices[:]:
        header = get_cell(last_labels, columns[index])
        if len(spectrum_indices) > 1 and edges.is_second_axis(
            positions, body.values[index], header
        ):
            spectrum_indices.remove(index)
            notes.append(f"{grid.name}: column {columns[index] + 1} is a second axis: left out.")
    names = [header_cells[columns[index]] for index in spectrum_indices]
    quantity_index = _select_quantity_column(grid.name, names, options)
    if quantity_index is not None:
        spectrum_indices = [spectrum_indices[quantity_index]]
        quantity = quote_text(names[quantity_index])
        notes.append(f"Took the column {quantity}; the block option selects another.")
    spectrum_columns = [columns[index] for index in spectrum_indices]
    quantities = [header_cells[column] for column in spectrum_columns]
    values = body.values[spectrum_indices]
    is_empty = find_empty_points(values, spectrum_columns, body.incomplete_rows, parser)
    is_selected = _select_range(grid.name, axis_cells, options)
    points = np.flatnonzero(is_selected & ~is_empty)
    if not len(points):
        raise DataError(f"{grid.name} has no values in that range.", "first_column")

    row_headers = [
        headers.strip_comment_mark(get_cell(cells, layout.axis_column)).rstrip(": ")
        for cells in label_rows
    ]
    named_units = [body.positions[0].unit, *map(headers.detect_header_unit, reversed(row_headers))]
    axis_unit = next(filter(None, named_units), "")
    if axis_unit != "um":
        value_cells = (
            get_cell(cells, column) for cells in first_rows for column in spectrum_columns
        )
        positions = headers.correct_thousands_separator(positions, axis_cells, value_cells)
    scan = StitchedScan(positions[points], take_columns(values, points), ())
    if not edges.is_filter_set(scan.positions):  # filters come in any order
        scan = stitch_scan(scan.positions, scan.values)
    notes += scan.notes
    axis, order = build_sorted_axis(grid.name, scan.positions, axis_unit)

    spectrum_labels = [
        [
            column_labels.get_spectrum_label(cells, columns, spectrum_indices, index)
            for index in spectrum_indices
        ]
        for cells in label_rows
    ]
    id_row = column_labels.find_id_row(
        grid.name, row_headers, spectrum_labels, options.id_column, len(spectrum_indices)
    )
    failed_columns = [
        column
        for column in unread_columns
        if column > layout.axis_column
        and column_labels.is_spectrum_header(header_cells[column], quantities)
    ]
    if ignored_headers := [
        header_cells[column] for column in unread_columns if column not in failed_columns
    ]:
        notes.append(f"{grid.name}: no spectrum under {format_quoted_list(ignored_headers)}.")
    ids, failed_ids = column_labels.assign_ids(
        stem,
        spectrum_columns,
        failed_columns,
        spectrum_ids=[] if id_row is None else spectrum_labels[id_row],
        id_cells=[] if id_row is None else label_rows[id_row],
    )
    skipped = []
    for column, failed_id in zip(failed_columns, failed_ids, strict=True):
        location = f"{grid.name}, column {quote_text(header_cells[column])}"
        skipped.append((failed_id, f"{location}: the spectrum starts with no numeric values."))

    unit_rows = [quantities]
    property_names = []
    property_rows = []
    for index, (row_header, labels) in enumerate(zip(row_headers, spectrum_labels, strict=True)):
        if column_labels.is_unit_row(row_header, labels):
            unit_rows.append(labels)
        elif index != id_row:
            property_names.append("label" if headers.is_axis_header(row_header) else row_header)
            property_rows.append(labels)
    properties = text_columns.build_text_columns(
        grid.name, property_names, property_rows, None, parser.number_format
    )
    value_unit = next(filter(None, map(column_labels.detect_common_unit, unit_rows)), "")
    values = take_columns(scan.values, order)
    spectra = Spectra(grid.name, ids, axis, values, properties, value_unit, notes=tuple(notes))
    return record_empty_wavelengths(
        record_skipped_spectra(spectra, skipped), positions[is_empty & is_selected]
    )


def _check_single_axis(
    name: str, header_cells: list[str], axis_column: int, columns: list[int]
) -> None:
    """Reject a second wavelength column with other values, which would be read as a spectrum."""
    axis_header = header_cells[axis_column]
    for column in columns:
        if header_cells[column] == axis_header and headers.is_axis_header(axis_header):
            raise DataError(
                f"{name}: columns {axis_column + 1} and {column + 1}, both headed "
                f"{quote_text(axis_header)}, hold different wavelengths.",
                hint="Export the spectra on one axis, or one per file.",
            )


def _select_range(name: str, axis_cells: list[str], options: ReadOptions) -> BoolArray:
    """Return the mask of the points from `options.first_column` to `options.last_column`."""
    bounds = [0, len(axis_cells) - 1]
    for index, setting in enumerate(("first_column", "last_column")):
        if (requested := getattr(options, setting)) is not None:
            bounds[index] = text_columns.resolve_column(name, axis_cells, setting, requested)
    is_selected = np.zeros(len(axis_cells), dtype=bool)
    is_selected[min(bounds) : max(bounds) + 1] = True
    return is_selected


def _select_quantity_column(name: str, header_cells: list[str], options: ReadOptions) -> int | None:
    """Return the index of `options.block`, or of the one result among raw signals, or None."""
    if options.block is not None:
        return resolve_choice(name, "block", options, header_cells)
    result_indices = [
        index for index, header in enumerate(header_cells) if not _RAW_SIGNAL_HEADER.search(header)
    ]
    result_units = {
        units.detect_value_unit(header_cells[index])
        for index in result_indices
        if len(header_cells[index]) > 1 or len(result_indices) == 1
    } - {""}
    if len(result_units) > 1:
        raise DataError(
            f"{name} has columns in {' and in '.join(sorted(result_units))}.",
            "block",
            hint=t"Export them in one unit, or select a column with {Parameter('block')}.",
        )
    if len(header_cells) > 1 and len(result_indices) == 1 and result_units:
        return result_indices[0]
    return None
