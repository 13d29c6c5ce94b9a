"""Detection of a table's header row, and of whether its spectra are rows or columns."""

from dataclasses import dataclass

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.tabular import edges, headers
from wavepick.engine.spectra.readers.tabular.grid import (
    CellGrid,
    count_nonempty,
    get_cell,
    get_centre_slice,
)
from wavepick.engine.spectra.readers.tabular.headers import WavelengthColumns
from wavepick.engine.spectra.readers.tabular.number_format import is_number
from wavepick.engine.spectra.readers.tabular.orientation import (
    Orientation,
    TableEdges,
    decide_orientation,
)
from wavepick.engine.utils.arrays import FloatArray

_SAMPLE_SIZE = 24
_MIN_WAVELENGTH_HEADERS = 3
_MIN_STACKED_POINTS = 8
_PREVIEW_SIZE = 12


class NoSpectraError(DataError):
    """A table in which no spectrum was detected."""


class AmbiguousLayoutError(DataError):
    """A table whose spectra could be its rows or its columns.

    Attributes:
        preview: The first cells of the first rows, from the header row on.
        positions: The axis that each layout would give, as far as the table's head reaches.
    """

    preview: list[list[str]]
    positions: dict[Orientation, FloatArray]

    def match_layout(self, axis: Axis) -> Orientation | None:
        """Return the layout whose positions agree better with `axis`, or None for a tie."""
        if axis.positions is None:
            return "rows"
        low, high = axis.positions[[0, -1]]

        def compute_agreement(positions: FloatArray) -> tuple[int, float]:
            match_count = int((axis.find_columns(list(map(str, positions))) >= 0).sum())
            if match_count:
                return match_count, match_count / len(positions)
            # Another instrument's axis, to be resampled, has only the range in common.
            overlap = min(high, positions.max(initial=low)) - max(low, positions.min(initial=high))
            return 0, max(0.0, float(overlap))

        row_agreement = compute_agreement(self.positions["rows"])
        column_agreement = compute_agreement(self.positions["columns"])
        if row_agreement == column_agreement and row_agreement[0]:
            return None
        return "columns" if column_agreement > row_agreement else "rows"


@dataclass(frozen=True)
class RowLayout:
    """One spectrum per row. `header_row` indexes `CellGrid.head`, or is None if there is none."""

    header_row: int | None


@dataclass(frozen=True)
class ColumnLayout:
    """One spectrum per column. The row fields index `CellGrid.head`."""

    first_label_row: int
    first_data_row: int
    axis_column: int


def find_layout(grid: CellGrid, options: ReadOptions) -> RowLayout | ColumnLayout:
    """Return the layout of `grid`, as `options.layout` gives it or as detected."""
    if not grid.head:
        raise NoSpectraError(f"{grid.name} is empty.", hint="Choose a file that holds spectra.")
    header_row = find_header_row(grid, options.header_line)
    if options.layout == "rows":
        return RowLayout(header_row)
    explicit_header_row = header_row if options.header_line else None
    first_column = _find_first_column(grid, header_row)
    preferred_columns = [
        _find_named_axis_column(grid, header_row),
        _find_axis_after_index(grid, header_row, first_column),
        first_column,
    ]
    columns = dict.fromkeys(column for column in preferred_columns if column is not None)
    axis_runs = (_find_axis_run(grid, column, explicit_header_row) for column in columns)
    axis_run = next(filter(None, axis_runs), None)
    if options.layout == "columns":
        if axis_run is None:
            raise NoSpectraError(
                f"{grid.name}: the first column does not hold wavelengths in order.",
                "layout",
                value="columns",
                hint=t"Move them there, or use {Parameter('layout', 'auto')}.",
            )
        return axis_run[0]
    if axis_run is None or (
        header_row is not None and _has_named_predictor(grid.get_cells(header_row), options)
    ):
        return RowLayout(header_row)
    return _resolve_orientation(grid, header_row, *axis_run)


def _find_first_column(grid: CellGrid, header_row: int | None) -> int:
    """Return the first column that has data. It may end early, as a short scan does."""
    typical_cells = _get_typical_row(grid)
    first_column = next(
        (column for column, cell in enumerate(typical_cells) if cell), len(typical_cells)
    )
    top_rows = grid.get_head_cells((header_row or 0) + 2, 3)
    return next(
        (
            column
            for column in range(first_column)
            if len(top_rows) == 3 and all(is_number(get_cell(cells, column)) for cells in top_rows)
        ),
        first_column,
    )


def _resolve_orientation(
    grid: CellGrid, header_row: int | None, layout: ColumnLayout, column_positions: FloatArray
) -> RowLayout | ColumnLayout:
    """Return the layout of a table whose first column could be an axis."""
    has_header = header_row is not None and header_row < layout.first_data_row
    is_xy_table = count_nonempty(grid.get_cells(layout.first_data_row)) == 2
    if is_xy_table and not has_header:
        return layout
    header_axis = None if header_row is None else _find_header_axis(grid, header_row, layout)
    first_label_row = layout.first_data_row if header_row is None else header_row
    label_rows = range(min(first_label_row, layout.first_data_row), layout.first_data_row)
    table = TableEdges(grid, label_rows, layout.axis_column, column_positions, header_axis)
    is_unordered = len(column_positions) < 3 or not headers.is_mostly_monotonic(column_positions)
    has_named_corner = any(table.row_headers) and not (table.has_id_corner or table.has_axis_corner)
    if is_unordered and (has_named_corner or not has_header):  # reference values
        return RowLayout(header_row)
    orientation = decide_orientation(table)
    if orientation is not None:
        return layout if orientation == "columns" else RowLayout(header_row)
    could_be_filters = has_header and not has_named_corner and edges.is_filter_set(column_positions)
    if header_axis is None and header_row is not None and not could_be_filters:
        return RowLayout(header_row)  # the row reader reports the lack of wavelengths
    error = AmbiguousLayoutError(
        f"{grid.name}: the numbers in the first column could be wavelengths or the names of "
        "samples.",
        "layout",
        hint=t"Give {Parameter('layout', 'rows')} if each row is a spectrum, "
        t"or else {Parameter('layout', 'columns')}.",
    )
    preview_rows = grid.get_head_cells(label_rows.start, _PREVIEW_SIZE)
    error.preview = [cells[:_PREVIEW_SIZE] for cells in preview_rows]
    error.positions = {"rows": table.row_positions, "columns": column_positions}
    raise error


def _find_header_axis(
    grid: CellGrid, header_row: int, layout: ColumnLayout
) -> WavelengthColumns | None:
    """Return the headers to the right of the axis column if they could be wavelengths."""
    cells = grid.get_cells(header_row)
    header_cells = [""] * (layout.axis_column + 1) + cells[layout.axis_column + 1 :]
    wavelengths = headers.find_wavelengths(header_cells)
    min_count = min(count_nonempty(header_cells) / 2, _MIN_WAVELENGTH_HEADERS)
    if wavelengths is None or len(wavelengths.columns) < min_count:
        return None
    if header_row < layout.first_data_row or is_axis_row(grid, header_row, wavelengths):
        return wavelengths
    return None


def find_header_row(grid: CellGrid, header_line: int | None) -> int | None:
    """Return the header's index in `grid.head`, or None if `header_line` is 0.

    By default it is the first row about as full as the data rows, since title rows are sparse.
    """
    if header_line == 0:
        return None
    if header_line is not None:
        for index, row in enumerate(grid.head):
            if row.line_number == header_line:
                return index
        raise SettingsError(
            f"{grid.format_location(header_line)} is blank or too far down.",
            "header_line",
            value=header_line,
            hint="Give the line that holds the headings.",
        )
    typical_cells = _get_typical_row(grid)
    full_width_indices = (
        row_index
        for row_index in range(len(grid.head))
        if _is_full_width(grid.get_cells(row_index), typical_cells)
    )
    first_index = next(full_width_indices)
    cells = grid.get_cells(first_index)
    # A row of group names has repeats or gaps; the header row follows it.
    if first_index + 2 < len(grid.head) and not any(map(is_number, cells)):
        next_cells = grid.get_cells(first_index + 1)
        distinct_count = len(set(cells) - {""})
        if (
            distinct_count < count_nonempty(next_cells) - 1
            and len(set(next_cells)) > distinct_count + 1
        ):
            wavelengths = headers.find_wavelengths(next_cells)
            if wavelengths is None or is_axis_row(grid, first_index + 1, wavelengths):
                return first_index + 1
    return first_index


def _get_typical_row(grid: CellGrid) -> list[str]:
    last_indices = range(max(0, len(grid.head) - 7), len(grid.head))
    rows = sorted(map(grid.get_cells, last_indices), key=count_nonempty)
    return rows[len(rows) * 2 // 3]


def _is_full_width(cells: list[str], typical_cells: list[str]) -> bool:
    is_comment = get_cell(cells, 0).startswith("#") and len(cells) != len(typical_cells)
    typical_count = count_nonempty(typical_cells)
    lower_bound = min(typical_count, 3)
    if cells[:1] == [""]:  # the id column may have no header
        lower_bound -= 1
    min_count = max(typical_count * 0.6, lower_bound)
    return count_nonempty(cells) >= min_count and not (is_comment and not is_number(cells[-1]))


def is_axis_row(grid: CellGrid, header_row: int, wavelengths: WavelengthColumns) -> bool:
    """Return whether the numbers in `header_row` are wavelengths, not a spectrum or labels."""
    cells = grid.get_cells(header_row)
    positions = wavelengths.positions
    if len(set(positions.tolist())) <= len(positions) / 2:
        return False
    if wavelengths.prefix or wavelengths.unit:
        return True
    spectral_columns = set(wavelengths.columns)
    other_columns = [
        column for column in range(len(cells)) if column not in spectral_columns and cells[column]
    ]
    next_cells = grid.get_cells(min(header_row + 1, len(grid.head) - 1))
    if headers.find_id_header([cells[column] for column in other_columns]) is not None:
        return True
    if any(
        not is_number(cells[column]) and is_number(get_cell(next_cells, column))
        for column in other_columns
    ):
        return True
    is_ordered = headers.is_mostly_monotonic(positions)
    has_empty_corner = not cells[0] and any(next_cells[:1])
    if has_empty_corner and (is_ordered or edges.is_filter_set(positions)):
        return True
    sample_slice = get_centre_slice(len(positions), _SAMPLE_SIZE)
    values = grid.parse_numeric_block(
        header_row + 1, wavelengths.columns[sample_slice], _SAMPLE_SIZE
    )
    block = np.vstack([positions[sample_slice], values]).clip(-1e100, 1e100)
    if _starts_with_spectrum(block[:, 1:]):  # the first column may hold ids
        return False
    if len(positions) > 4 and headers.is_evenly_spaced(positions):
        return True
    if not (is_ordered and values.size):
        return is_ordered
    if not (positions % 1).any() and (values % 1).all():
        return True
    low = values.min()
    high = values.max()
    is_outside = (positions < 2 * low - high) | (positions > 2 * high - low)
    return bool(is_outside.mean() > 0.5)


def _starts_with_spectrum(rows: FloatArray) -> bool:
    """Return whether `rows[0]` is of the others' magnitude, and correlated or unevenly spaced."""
    if len(rows) < 2 or rows.shape[1] < 4 or not (rows[0] % 1).any():
        return False
    first_magnitude = np.abs(rows[0]).max()
    other_magnitude = np.abs(rows[1:]).max()
    if not other_magnitude / 5 < first_magnitude < 5 * other_magnitude:
        return False
    steps = np.diff(rows)
    low, median, high = np.quantile(steps[0], [0.1, 0.5, 0.9])
    centred_steps = steps - steps.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred_steps, axis=1)
    is_correlated = (
        norms[0] > 1e-9 * first_magnitude
        and (centred_steps[1:] @ centred_steps[0] > 0.9 * norms[1:] * norms[0]).any()
    )
    return bool(is_correlated or high - low > abs(median) / 2)


def _find_named_axis_column(grid: CellGrid, header_row: int | None) -> int | None:
    """Return the column with a header such as `Wavelength`, which may follow an index column."""
    cells = [] if header_row is None else grid.get_cells(header_row)
    for column, cell in enumerate(cells):
        is_name = not is_number(cell) and headers.parse_position(cell) is None
        if is_name and headers.is_axis_header(cell) and cell.lower() not in ("pixel", "x"):
            wavelengths = headers.find_wavelengths(cells)
            # Beside numbered headers, a name such as `shift` may be a property of the samples.
            is_row_layout = wavelengths and (
                (wavelengths.columns[0] < column and not _are_sample_names(wavelengths))
                or headers.find_id_header(cells) is not None
            )
            return None if is_row_layout else column
    return None


def _are_sample_names(wavelengths: WavelengthColumns) -> bool:
    """Return whether the headers are like S1, S2, and unlike R400 or X1."""
    has_name_prefix = bool(wavelengths.prefix) and not wavelengths.has_axis_affix
    return has_name_prefix and not edges.is_optical(wavelengths.positions)


def _find_axis_after_index(grid: CellGrid, header_row: int | None, column: int) -> int | None:
    """Return the column after `column` if that holds a row index, and it holds the axis."""
    start = 0 if header_row is None else header_row + 1
    block = grid.parse_numeric_block(start, range(column, column + 3), _SAMPLE_SIZE)
    if len(block) < 3 or block[0, 0] > 2 or (np.diff(block[:, 0]) != 1).any():
        return None
    positions = block[:, 1]
    cells = [] if header_row is None else grid.get_cells(header_row)
    header = get_cell(cells, column + 1)
    if not headers.is_mostly_monotonic(positions) or not headers.is_evenly_spaced(positions):
        return None
    if headers.is_axis_header(header) and get_cell(cells, column + 2).lower() != "y":
        return column + 1
    has_numeric_headers = is_number(get_cell(cells, column + 2)) and not is_number(
        get_cell(cells, column)
    )
    # Counts that rise evenly from pixel to pixel do not stay so exactly linear.
    steps = np.diff(positions)
    is_linear = np.allclose(steps, np.median(steps), rtol=0.1, atol=0)
    is_axis = headers.is_axis_header(header) or (is_linear and edges.is_optical(positions))
    return column + 1 if is_axis and not has_numeric_headers else None


def _find_axis_run(
    grid: CellGrid, column: int, header_row: int | None
) -> tuple[ColumnLayout, FloatArray] | None:
    """Return the layout and positions of the longest run of wavelengths in `column`, or None."""
    runs: list[list[tuple[int, str]]] = [[]]
    for index in range(0 if header_row is None else header_row + 1, len(grid.head)):
        cells = grid.head[index].get_first_cells(column + 2)
        position = headers.parse_position(get_cell(cells, column))
        if position and position.prefix in ("", "x") and (runs[-1] or is_number(cells[-1])):
            runs[-1].append((index, position.number))
        elif runs[-1] and index - runs[-1][-1][0] > 1:  # one invalid row is reported later
            runs.append([])
    longest_run = max(runs, key=len)
    if len(longest_run) < 2:
        return None
    # Of stacked tables, the first need not be the longest.
    min_length = min(len(longest_run), max(_MIN_STACKED_POINTS, len(longest_run) // 10))
    run = next(run for run in runs if len(run) >= min_length)
    if count_nonempty(grid.get_cells(run[0][0])) < 2:
        return None
    positions = headers.parse_position_values([number for _, number in run])
    for restart in np.flatnonzero(positions[3:] == positions[0])[:1]:  # a stacked table
        positions = positions[: restart + 3]
    steps = np.abs(np.diff(positions))
    has_labels = find_first_label_row(grid, run[0][0], column) < run[0][0]
    if not (has_labels and edges.is_filter_set(positions)):
        if len(run) > 2 and steps[0] > 20 * steps[1:].max():  # a header that is itself a number
            run = run[1:]
            positions = positions[1:]
        if len(run) < 3 or not headers.is_mostly_monotonic(positions):
            return None
    first_data_row = run[0][0]
    # A first row whose first value is missing or mistyped is still a point, and not labels.
    while first_data_row > (0 if header_row is None else header_row + 1) and _extends_axis(
        get_cell(grid.get_cells(first_data_row - 1), column), positions
    ):
        first_data_row -= 1
        positions = np.insert(positions, 0, 2 * positions[0] - positions[1])
    first_label_row = (
        find_first_label_row(grid, first_data_row, column) if header_row is None else header_row
    )
    return ColumnLayout(first_label_row, first_data_row, column), positions


def _extends_axis(cell: str, positions: FloatArray) -> bool:
    """Return whether `cell` is a number about one step before `positions`."""
    position = headers.parse_position(cell)
    if position is None or position.prefix:
        return False
    step = positions[1] - positions[0]
    value = headers.parse_position_values([position.number])[0]
    return bool(abs(positions[0] - step - value) < 0.2 * abs(step))


def find_first_label_row(grid: CellGrid, first_data_row: int, axis_column: int) -> int:
    """Return the index of the first of the rows that label the columns of `first_data_row`."""
    first_cells = grid.get_cells(first_data_row)
    index = first_data_row
    while index > 0:
        cells = grid.get_labels(index - 1)
        if grid.delimiter == " " and _is_remark(cells, first_cells):
            break
        if not _is_label_row(cells, first_cells, axis_column, is_adjacent=index == first_data_row):
            break
        index -= 1
    return index


def _is_remark(cells: list[str], values: list[str]) -> bool:
    """Return whether the words `cells` are a comment, as opposed to headers behind its mark."""
    if not get_cell(cells, 0).startswith("#"):
        return False
    has_header = any(map(headers.is_axis_header, cells[:2])) or headers.is_id_header(cells[0])
    return len(cells) != len(values) or not (has_header or all(map(is_number, cells[1:])))


def _is_label_row(
    cells: list[str], values: list[str], axis_column: int, *, is_adjacent: bool
) -> bool:
    """Return whether `cells` label `values`. An adjacent row may also label empty columns."""
    has_labels = any(cell for column, cell in enumerate(cells) if column != axis_column)
    is_within_width = is_adjacent or len(cells) <= len(values)
    return is_within_width and has_labels and 2 * count_nonempty(cells) >= count_nonempty(values)


def _has_named_predictor(cells: list[str], options: ReadOptions) -> bool:
    requested = options.first_column or options.last_column
    return requested is not None and headers.find_header_index(cells, requested) is not None
