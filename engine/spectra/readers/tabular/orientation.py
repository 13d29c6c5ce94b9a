"""Rules that decide whether spectra are rows or columns, when the first column holds numbers.

Numbers along an edge may be wavelengths, channel numbers or sample ids. The first rule in
`_CONCLUSIVE_RULES` that applies decides. Otherwise all the other rules that apply must agree, and
they must include one strong rule or two weak ones. A strong rule overrides the corner cell.
"""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from wavepick.engine.spectra import units
from wavepick.engine.spectra.readers.tabular import edges, headers
from wavepick.engine.spectra.readers.tabular.grid import (
    CellGrid,
    count_nonempty,
    get_cell,
    get_centre_slice,
)
from wavepick.engine.spectra.readers.tabular.headers import WavelengthColumns
from wavepick.engine.spectra.readers.tabular.number_format import is_number
from wavepick.engine.utils.arrays import FloatArray

logger = logging.getLogger(__name__)

type Orientation = Literal["rows", "columns"]
type _Support = tuple[bool, bool]
"""Whether a rule supports spectra in rows, and whether it supports spectra in columns."""

_LONG_AXIS_LENGTH = 30
_MIN_CURVE_POINTS = 8
_MAX_SAMPLE_COLUMNS = 250
_SAMPLE_SIZE = 100
_CHANNEL_HEADER = re.compile(r"(filter|channel|band)s?", re.IGNORECASE)


@dataclass(frozen=True)
class TableEdges:
    """The two candidates for the axis of a table.

    Attributes:
        label_rows: The indices in `grid.head` of the rows above the first number of `axis_column`.
        column_positions: The numbers in `axis_column`, as far as `grid.head` reaches.
        header_axis: The numeric headers, if there are any.
    """

    grid: CellGrid
    label_rows: range
    axis_column: int
    column_positions: FloatArray
    header_axis: WavelengthColumns | None

    @cached_property
    def row_positions(self) -> FloatArray:
        return self.header_axis.positions if self.header_axis else np.empty(0)

    @cached_property
    def row_headers(self) -> list[str]:
        return [get_cell(self.grid.get_cells(index), self.axis_column) for index in self.label_rows]

    @cached_property
    def header_cells(self) -> list[str]:
        """The cells of the last label row, to the right of `axis_column`."""
        cells = self.grid.get_cells(self.label_rows[-1]) if self.label_rows else []
        return cells[self.axis_column + 1 :]

    @cached_property
    def first_cells(self) -> list[str]:
        """The cells of the first data row, to the right of `axis_column`."""
        return self.grid.get_cells(self.label_rows.stop)[self.axis_column + 1 :]

    @cached_property
    def values(self) -> FloatArray:
        """A sample of the numbers inside the edges, as the file arranges them."""
        start = self.axis_column + 1
        columns = (
            self.header_axis.columns
            if self.header_axis
            else range(start, start + len(self.first_cells))
        )
        sampled_columns = columns[get_centre_slice(len(columns), _SAMPLE_SIZE)]
        return self.grid.parse_numeric_block(self.label_rows.stop, sampled_columns, _SAMPLE_SIZE)

    @property
    def has_id_corner(self) -> bool:
        return any(map(headers.is_id_header, self.row_headers[:1]))

    @property
    def has_axis_corner(self) -> bool:
        return any(
            headers.is_axis_header(header) or _CHANNEL_HEADER.fullmatch(header)
            for header in self.row_headers
        )

    def test_edges(self, predicate: Callable[[FloatArray, FloatArray], bool]) -> _Support:
        """Return `predicate(edge, other_edge)` for the header row and for the first column."""
        return (
            predicate(self.row_positions, self.column_positions),
            predicate(self.column_positions, self.row_positions),
        )


def decide_orientation(table: TableEdges) -> Orientation | None:
    """Return the orientation that the rules settle, or None."""
    if table.header_axis is None:
        return _decide_without_header_axis(table)
    for rule in _CONCLUSIVE_RULES:
        supports_rows, supports_columns = rule(table)
        if supports_rows != supports_columns:
            logger.debug("%s: %s decides the layout", table.grid.name, rule.__name__)
            return "rows" if supports_rows else "columns"
    supports = {rule: rule(table) for rule in (*_STRONG_RULES, *_WEAK_RULES)}
    # `id` and `Wavelength` also occur as the label of the header row, but `No.` does not.
    has_serial_corner = any(map(headers.is_serial_number_header, table.row_headers[:1]))
    if not has_serial_corner and any(any(supports[rule]) for rule in _STRONG_RULES):
        del supports[_check_corner]
    row_rules = [rule for rule, support in supports.items() if support[0]]
    column_rules = [rule for rule, support in supports.items() if support[1]]
    logger.debug("%s: for rows %s; for columns %s", table.grid.name, row_rules, column_rules)
    rules = row_rules or column_rules
    if (row_rules and column_rules) or (len(rules) < 2 and set(rules).isdisjoint(_STRONG_RULES)):
        return None
    return "rows" if row_rules else "columns"


def _decide_without_header_axis(table: TableEdges) -> Orientation | None:
    """Decide for a table whose headers are names, or that has none."""
    positions = table.column_positions
    has_text_column, has_reference_rows = _check_text_cells(table)
    if table.has_axis_corner or any(map(units.detect_value_unit, table.header_cells[:1])):
        return "columns"
    if edges.is_dense_axis(positions) or has_reference_rows:
        return "columns"
    has_row_curves, has_column_curves = _check_curves(table)
    if has_text_column or positions.max() > edges.MAX_POSITION:
        return "rows"
    is_short_band = not table.has_id_corner and edges.is_optical(positions)
    if edges.is_band(positions) or (is_short_band and edges.is_band(positions, min_length=3)):
        return None if has_row_curves and not table.label_rows else "columns"
    if has_row_curves:
        return "rows"
    if has_column_curves or (not table.has_id_corner and _are_curves(table.values.T)):
        return "columns"
    return "columns" if table.row_headers == [""] and edges.is_filter_set(positions) else None


def _check_stated_unit(table: TableEdges) -> _Support:
    """The numbers of an edge have a unit or an axis prefix. R adds X to any numeric header."""
    assert table.header_axis is not None
    first_cell = get_cell(table.grid.get_cells(table.label_rows.stop), table.axis_column)
    position = headers.parse_position(first_cell)
    has_prefix = table.header_axis.has_axis_affix and table.header_axis.prefix != "x"
    return bool(table.header_axis.unit) or has_prefix, bool(position and position.unit)


def _check_lab_numbers(table: TableEdges) -> _Support:
    """The other edge exceeds any wavelength."""
    return table.test_edges(lambda _, other: bool(np.abs(other).max() > edges.MAX_POSITION))


def _check_dense_axis(table: TableEdges) -> _Support:
    """An edge is a long or fractional band."""
    return table.test_edges(lambda edge, _: edges.is_dense_axis(edge))


def _check_full_headers(table: TableEdges) -> _Support:
    """The headers are like `id, fat, 1680, 1940`, or like `Wavelength, S1, S2`."""
    assert table.header_axis is not None
    positions = table.row_positions
    has_leading_reference = table.header_axis.columns[0] > table.axis_column + 1
    is_axis = edges.is_band(positions) or edges.is_filter_set(positions)
    has_name_prefix = table.header_axis.prefix not in ("", "x", "v")
    has_sample_names = len(positions) == 1 or (has_name_prefix and positions[0] <= 1)
    return (
        table.has_id_corner and has_leading_reference and is_axis and len(table.label_rows) == 1,
        has_sample_names and any(map(headers.is_axis_header, table.row_headers)),
    )


def _check_text_cells(table: TableEdges) -> _Support:
    """Text or named references run along the samples, so they cross the spectra."""
    has_text = any(cell and not is_number(cell) for cell in table.first_cells[:-1][:_SAMPLE_SIZE])
    has_reference_columns = False
    if table.header_axis and len(table.label_rows) == 1:
        numeric_count = len(table.header_axis.columns) + len(table.header_axis.outlier_columns)
        has_reference_columns = count_nonempty(table.header_cells) > numeric_count
    has_reference_rows = len(table.label_rows) > 1 and all(table.row_headers[1:])
    return has_text or has_reference_columns, has_reference_rows


def _check_band(table: TableEdges) -> _Support:
    """One edge alone is evenly spaced like a band of wavelengths, which 1, 2, 3 is not."""
    return table.test_edges(lambda edge, other: edges.is_band(edge) and not edges.is_band(other))


def _check_curves(table: TableEdges) -> _Support:
    """The values form long curves one way, and are in no order the other way."""
    return _are_unordered_curves(table.values), _are_unordered_curves(table.values.T)


def _check_corner(table: TableEdges) -> _Support:
    """The corner cell names the first column. It may name the header row instead."""
    return (
        table.has_id_corner and not table.has_axis_corner,
        table.has_axis_corner and not table.has_id_corner,
    )


def _check_filters(table: TableEdges) -> _Support:
    """An edge could be a photometer's filters. Samples sorted by content form curves too."""
    # Unordered numbers under `id`, beside hundreds of headers, are sample codes.
    are_sample_codes = (
        table.has_id_corner
        and len(table.row_positions) > _MAX_SAMPLE_COLUMNS
        and not headers.is_mostly_monotonic(table.column_positions)
    )
    return (
        edges.is_filter_set(table.row_positions),
        edges.is_filter_set(table.column_positions) and not are_sample_codes,
    )


def _check_sample_numbers(table: TableEdges) -> _Support:
    """An edge is in the optical range, and the other counts a few samples."""

    def is_plausible(edge: FloatArray, other: FloatArray) -> bool:
        is_count = edges.is_consecutive(other) and bool(other.max() < edges.DENSE_AXIS_LENGTH)
        is_long = len(edge) >= _LONG_AXIS_LENGTH and headers.is_evenly_spaced(edge)
        is_regular = edges.is_optical(edge) and (is_long or edges.is_band(edge, min_length=3))
        return is_count and (is_regular or edges.is_filter_set(edge))

    return table.test_edges(is_plausible)


def _check_order(table: TableEdges) -> _Support:
    """The other edge is in no order, and is not a set of filters."""
    return table.test_edges(
        lambda _, other: not (headers.is_mostly_monotonic(other) or edges.is_filter_set(other))
    )


_CONCLUSIVE_RULES = (_check_stated_unit, _check_lab_numbers, _check_dense_axis, _check_full_headers)
_STRONG_RULES = (_check_text_cells, _check_band, _check_curves)
_WEAK_RULES = (_check_corner, _check_filters, _check_sample_numbers, _check_order)


def _are_curves(rows: FloatArray) -> bool:
    if rows.shape[1] < _MIN_CURVE_POINTS or not len(rows):
        return False
    return _compute_roughness(rows) <= (0.2 if rows.shape[1] < _LONG_AXIS_LENGTH else 0.4)


def _are_unordered_curves(rows: FloatArray) -> bool:
    if rows.shape[1] < _LONG_AXIS_LENGTH or not _are_curves(rows):
        return False
    if len(rows) < _MIN_CURVE_POINTS:  # too few to show a lack of order
        return len(rows[0]) >= _SAMPLE_SIZE
    return _compute_roughness(rows.T) > max(0.2, 3 * _compute_roughness(rows))


def _compute_roughness(rows: FloatArray) -> float:
    """Return half the median von Neumann ratio of `rows`: about 1 if random, 0 if smooth."""
    doubled_variances = 2 * rows.var(axis=1)
    mean_squared_steps = (np.diff(rows) ** 2).mean(axis=1)
    return float(
        np.median(
            np.divide(
                mean_squared_steps,
                doubled_variances,
                out=np.ones(len(rows)),
                where=doubled_variances > 0,
            )
        )
    )
