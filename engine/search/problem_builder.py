"""Construction, reordering and restriction of a SearchProblem."""

import numpy as np

from wavepick.engine.search.columns import compute_r_factor
from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.workspace import (
    LANE_COUNT,
    allocate_aligned,
    count_panels,
    pack_vectors,
)
from wavepick.engine.utils.arrays import FloatArray, IntArray

_QUANTISATION_SCALE = 2.0**26
_COLUMN_BLOCK_SIZE = 64 * LANE_COUNT


def build_search_problem(unit_columns: FloatArray) -> SearchProblem:
    """Build the problem from standardised data of shape (column_count + 1, row_count), y last."""
    if unit_columns.shape[1] > len(unit_columns):
        # An orthogonal transformation preserves every fit and reduces the row count.
        unit_columns = compute_r_factor(unit_columns.T).T
    panel_count = count_panels(len(unit_columns))
    padded = np.zeros((panel_count * LANE_COUNT, unit_columns.shape[1]))
    padded[: len(unit_columns)] = unit_columns
    # Products of quantised columns, and their sums, are exact in double precision. The remainder
    # is tiny, so each entry is almost correctly rounded, whatever the row count.
    coarse = np.round(padded * _QUANTISATION_SCALE) / _QUANTISATION_SCALE
    fine = padded - coarse
    gram = allocate_aligned(panel_count, len(padded))
    for start in range(0, len(padded), _COLUMN_BLOCK_SIZE):
        block = slice(start, start + _COLUMN_BLOCK_SIZE)
        products = coarse @ coarse[block].T + (coarse @ fine[block].T + fine @ padded[block].T)
        block_panels = products.reshape(len(padded), -1, LANE_COUNT).swapaxes(0, 1)
        gram[start // LANE_COUNT : block.stop // LANE_COUNT] = block_panels
    column_order = np.arange(len(unit_columns) - 1)
    return SearchProblem(
        len(column_order),
        pack_vectors(unit_columns),
        gram,
        _extract_diagonal(gram),
        column_order,
        column_order.astype(float),
    )


def get_gram_entries(gram: FloatArray, rows: IntArray, columns: IntArray) -> FloatArray:
    return gram[columns // LANE_COUNT, rows, columns % LANE_COUNT]


def _extract_diagonal(gram: FloatArray) -> FloatArray:
    diagonal = allocate_aligned(len(gram), 1)
    columns = np.arange(gram.shape[1])
    diagonal.reshape(-1)[:] = get_gram_entries(gram, columns, columns)
    return diagonal


def reorder_columns(problem: SearchProblem, order: IntArray) -> SearchProblem:
    """Return `problem` with its Gram matrix permuted by `order`. Scores do not change."""
    if np.array_equal(order, problem.column_order):
        return problem
    padded = np.append(order, np.arange(len(order), problem.gram.shape[1]))
    gram = allocate_aligned(*problem.gram.shape[:2])
    for panel, columns in enumerate(padded.reshape(-1, LANE_COUNT)):
        gram[panel] = problem.gram[columns // LANE_COUNT, :, columns % LANE_COUNT].T[padded]
    return problem._replace(gram=gram, diagonal=_extract_diagonal(gram), column_order=order)


def restrict_columns(problem: SearchProblem, columns: IntArray) -> SearchProblem:
    """Return the subproblem on `columns`."""
    vectors = problem.vectors[np.append(columns, problem.column_count)]
    return build_search_problem(vectors.reshape(len(vectors), -1))
