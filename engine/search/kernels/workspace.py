"""The memory layout and scratch arrays of the kernels, which allocate nothing themselves.

The last axis of a panel array is one SIMD vector wide. This module does not import numba.
"""

import math
from typing import NamedTuple

import numpy as np

from wavepick.engine.utils.arrays import FloatArray, IntArray

LANE_COUNT = 8
MIN_SQUARED_RESIDUAL = 1e-12
"""A unit column is linearly dependent on others if its squared residual on them is below this."""
_CACHE_LINE_BYTES = 64
QUAD_WIDTH = 4
"""Number of columns on each of the two short sides of a tile. The long side is one panel."""
WINDOW_WIDTH = 63 * QUAD_WIDTH
"""Range of a triple's highest column in one node: an int64 mask has one bit for each quad."""
MAX_SUBSET_SIZE = 16
_PADDING_PANEL_COUNT = 3  # the projection takes four panels at a time


class ProjectionWorkspace(NamedTuple):
    """The state of `project_out_union`.

    union: the columns to project out.
    active_panels: the panels to project.
    panel_positions: for each panel, its index in `cholesky_factor` and `residual_diagonal`.
    cholesky_factor: the rows of the factor for the union and y.
    residual_diagonal: the diagonal of the Schur complement.
    """

    union: IntArray
    active_panels: IntArray
    panel_positions: IntArray
    cholesky_factor: FloatArray
    residual_diagonal: FloatArray


class QRWorkspace(NamedTuple):
    """The subset to score, its QR factors, and one row of R^-1.

    A subset with a variance inflation factor above `max_vif` is treated as singular.
    """

    subset: IntArray
    basis: FloatArray
    r_factor: FloatArray
    inverse_row: FloatArray
    max_vif: float


class PruningBuffers(NamedTuple):
    """Scratch arrays of `prune_tiles`.

    correlations: for each panel, the partial correlations with the window and with one extra quad.
    required_quad_masks: for each panel, the window's quads that an unpruned tile pairs it with.
    unprunable_masks: for each panel, the columns that may beat the threshold individually.
    """

    correlations: FloatArray
    required_quad_masks: IntArray
    unprunable_masks: IntArray


def count_panels(column_count: int) -> int:
    return -(-column_count // LANE_COUNT)


def allocate_aligned(panel_count: int, row_count: int) -> FloatArray:
    """Return zeros of shape (panel_count, row_count, LANE_COUNT), aligned to a cache line."""
    shape = (panel_count, row_count, LANE_COUNT)
    buffer = np.zeros(math.prod(shape) + LANE_COUNT)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + math.prod(shape)].reshape(shape)


def pack_vectors(columns: FloatArray) -> FloatArray:
    """Return each row of `columns` as an even number of SIMD vectors, padded with zeros."""
    column_count, length = columns.shape
    vectors = allocate_aligned(column_count, 2 * -(-length // (2 * LANE_COUNT)))
    vectors.reshape(column_count, -1)[:, :length] = columns
    return vectors


def _allocate_integers(count: int) -> IntArray:
    return np.zeros(count, dtype=np.int64)


def create_projection_workspace(
    column_count: int, max_union_size: int = MAX_SUBSET_SIZE
) -> ProjectionWorkspace:
    panel_count = count_panels(column_count + 1)
    row_count = max_union_size + 1
    stored_panel_count = count_panels(row_count) + panel_count + _PADDING_PANEL_COUNT
    # An odd row count avoids cache set conflicts between panels.
    factor = allocate_aligned(stored_panel_count, row_count | 1)
    residual_diagonal = allocate_aligned(stored_panel_count, 1)
    return ProjectionWorkspace(
        _allocate_integers(row_count),
        _allocate_integers(panel_count),
        _allocate_integers(panel_count),
        factor,
        residual_diagonal,
    )


def create_qr_workspace(
    vectors: FloatArray,
    size: int = MAX_SUBSET_SIZE,
    max_vif: float = 1 / MIN_SQUARED_RESIDUAL,
) -> QRWorkspace:
    basis = allocate_aligned(size + 1, vectors.shape[1])
    r_factor = np.zeros((size + 1, size + 1))
    return QRWorkspace(_allocate_integers(size + 1), basis, r_factor, np.zeros(size), max_vif)


def create_pruning_buffers(column_count: int) -> PruningBuffers:
    panel_count = count_panels(column_count + 1)
    correlations = allocate_aligned(panel_count, WINDOW_WIDTH + QUAD_WIDTH + 1)
    return PruningBuffers(
        correlations, _allocate_integers(panel_count), _allocate_integers(panel_count)
    )


def compute_max_tile_rows(column_count: int) -> int:
    """Return the maximum number of rows in one node's tile list."""
    panel_count = count_panels(column_count)
    return panel_count * (panel_count + 1) * (LANE_COUNT // QUAD_WIDTH) // 2
