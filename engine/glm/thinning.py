"""Detection of the narrow spectral features that an evenly spaced column grid skips."""

import math
from functools import cached_property

import numpy as np

from wavepick.engine.search.columns import StandardisedColumns
from wavepick.engine.utils.arrays import FloatArray, IntArray

_MAX_SUBSET_SIZE = 8
_MAX_PAIR_STEP_SIZE = 4
_MAX_PAIR_COUNT = 4_000_000
_PAIR_BLOCK_SIZE = 50_000
_BACKGROUND_COMPONENT_COUNT = 5
_SIGNIFICANCE_LEVEL = 0.01
_SHOULDER_WIDTH = 2
_SAME_LINE_CORRELATION = 0.9
_MIN_DOF = 3
_MIN_SQUARED_NORM = 1e-10
_MIN_RSS = 1e-9


def find_informative_columns(
    standardised_columns: StandardisedColumns, candidates: IntArray, grid: IntArray
) -> IntArray:
    """Return the columns of the small sets of `candidates` that explain y significantly.

    A column outside `grid` is returned only if no column of `grid` can replace it, or if it is
    the shoulder of such a line.

    standardised_columns: every column, then y.
    candidates, grid: ascending column indices, as is the result. `candidates` includes `grid`.
    """
    x = standardised_columns.unit_columns[candidates]
    y = standardised_columns.unit_columns[-1]
    in_grid = np.isin(candidates, grid)
    # A line on a varying background correlates with y only once the background is removed.
    component_count = min(_BACKGROUND_COMPONENT_COUNT, len(y) // 6, len(grid))
    background = np.linalg.svd(x[in_grid], full_matrices=False)[2][:component_count]
    x_corrected = x - x @ background.T @ background
    y_corrected = y - background @ y @ background
    line_strengths = np.linalg.norm(x_corrected, axis=1) * standardised_columns.norms[candidates]
    anchor_count = max(1, _MAX_PAIR_COUNT // len(candidates))
    anchors = np.argsort(-line_strengths, kind="stable")[:anchor_count]
    searches = (
        _GreedySearch(x, y, len(y) - 1, anchors),
        _GreedySearch(x_corrected, y_corrected, len(y) - 1 - component_count, anchors),
    )
    grid_indices = np.flatnonzero(in_grid)
    features = {
        index
        for search in searches
        for subset in search.find_significant_subsets()
        for index in search.move_onto_grid(subset, grid_indices)
    }
    for index in features.difference(grid_indices.tolist()):
        features.update(_find_line_shoulders(x, index, grid_indices))
    return candidates[sorted(features)]


def _find_line_shoulders(x: FloatArray, index: int, grid: IntArray) -> list[int]:
    """Return the neighbours on the same spectral line as column `index`, if `grid` misses it.

    They average its noise, though none improves the fit significantly by itself.
    """
    nearest = grid[np.argsort(np.abs(grid - index), kind="stable")[:2]]
    if (np.abs(x[nearest] @ x[index]) > _SAME_LINE_CORRELATION).any():
        return []
    neighbours = np.arange(
        max(index - _SHOULDER_WIDTH, 0), min(index + _SHOULDER_WIDTH + 1, len(x))
    )
    return [int(j) for j in neighbours[np.abs(x[neighbours] @ x[index]) > _SAME_LINE_CORRELATION]]


def merge_into_grid(grid: IntArray, features: IntArray, max_count: int) -> IntArray:
    """Add `features` to `grid`. Above `max_count` columns, each displaces the nearest other one."""
    added_columns = np.setdiff1d(features, grid)
    remaining_columns = np.setdiff1d(grid, features)
    for feature in added_columns[: max(0, len(grid) + len(added_columns) - max_count)]:
        remaining_columns = np.delete(
            remaining_columns, np.abs(remaining_columns - feature).argmin()
        )
    return np.union1d(remaining_columns, features)


class _GreedySearch:
    """Forward selection with swaps, on all columns, without their full Gram matrix.

    x: (columns, rows) and y: (rows,), centred, with norms of at most 1 and `dof` degrees of
    freedom. anchors: the columns that are tried in a pair with every other column.
    """

    def __init__(self, x: FloatArray, y: FloatArray, dof: int, anchors: IntArray) -> None:
        self._x = x
        self._y = y
        self._dof = dof
        self._anchors = anchors
        self._squared_norms = np.einsum("ij,ij->i", x, x)
        # The log likelihood ratio that the best of this many unrelated columns reaches.
        self._column_penalty = 2 * math.log(len(x))
        self._significant_ratio = 2 * math.log(len(x) / _SIGNIFICANCE_LEVEL)

    @cached_property
    def _anchor_gram(self) -> FloatArray:
        return self._x[self._anchors] @ self._x.T

    def find_significant_subsets(self) -> list[list[int]]:
        """Return the best set of each size that lowers the extended BIC of all smaller sets."""
        best_subsets: list[list[int]] = [[]]
        significant_subsets = []
        total_rss = self._compute_rss([])
        lowest_criterion = 0.0
        for size in range(1, min(_MAX_SUBSET_SIZE, self._dof - _MIN_DOF) + 1):
            starts = [self._add_column(best_subsets[-1])]
            if 2 <= size <= _MAX_PAIR_STEP_SIZE:
                starts.append(self._add_pair(best_subsets[-2]))
            starts = [self._swap_columns(start) for start in starts if len(start) == size]
            if not starts:
                break
            best_subsets.append(min(starts, key=self._compute_rss))
            log_ratio = math.log(self._compute_rss(best_subsets[-1]) / total_rss)
            criterion = (self._dof - size) * log_ratio + size * self._column_penalty
            if criterion < lowest_criterion:
                lowest_criterion = criterion
                significant_subsets.append(best_subsets[-1])
        return significant_subsets

    def move_onto_grid(self, subset: list[int], grid: IntArray) -> list[int]:
        """Replace each member by the best column of `grid`, unless that is significantly worse."""
        for column in np.setdiff1d(subset, grid).tolist():
            replaced_subset = self._add_column(
                [other_column for other_column in subset if other_column != column], grid
            )
            log_ratio = math.log(self._compute_rss(replaced_subset) / self._compute_rss(subset))
            if (self._dof - len(subset)) * log_ratio <= self._significant_ratio:
                subset = replaced_subset
        return subset

    def _compute_residual(self, subset: list[int]) -> tuple[FloatArray, FloatArray]:
        """Return an orthonormal basis (row_count, size) of `subset`, and the residual of y."""
        basis = np.linalg.qr(self._x[subset].T)[0]
        return basis, self._y - basis @ (self._y @ basis)

    def _compute_rss(self, subset: list[int]) -> float:
        residual = self._compute_residual(subset)[1]
        return max(float(residual @ residual), _MIN_RSS)

    def _project_out(self, subset: list[int]) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each column's coordinates on `subset`, 1 / residual norm, and product with y.

        The product is that of the normalised residual. It is 0 for a dependent column.
        """
        basis, residual = self._compute_residual(subset)
        products = self._x @ np.column_stack([basis, residual])
        coordinates = products[:, :-1]
        squared_residuals = self._squared_norms - np.einsum("ij,ij->i", coordinates, coordinates)
        scales = 1 / np.sqrt(
            np.where(squared_residuals > _MIN_SQUARED_NORM, squared_residuals, np.inf)
        )
        return coordinates, scales, products[:, -1] * scales

    def _add_column(self, subset: list[int], allowed_columns: IntArray | None = None) -> list[int]:
        """Return `subset` plus the column that lowers the RSS most, if any does."""
        gains = np.abs(self._project_out(subset)[2])
        allowed_columns = np.arange(len(gains)) if allowed_columns is None else allowed_columns
        if not gains[allowed_columns].any():
            return subset
        return [*subset, int(allowed_columns[gains[allowed_columns].argmax()])]

    def _add_pair(self, subset: list[int]) -> list[int]:
        """Return `subset` plus the best pair: two columns may be only jointly informative."""
        coordinates, scales, products = self._project_out(subset)
        best_gain = 0.0
        best_pair = []
        block_size = max(1, _PAIR_BLOCK_SIZE // len(scales))
        for start in range(0, len(self._anchors), block_size):
            block = slice(start, start + block_size)
            anchors = self._anchors[block]
            correlations = self._anchor_gram[block] - coordinates[anchors] @ coordinates.T
            correlations *= scales
            correlations *= scales[anchors, None]
            squared_residuals = 1 - correlations**2
            # Cancellation in `correlations` grows with the square of `scales`.
            min_squared_residuals = _MIN_SQUARED_NORM * scales[anchors, None] ** 2
            squared_residuals[
                squared_residuals <= np.maximum(min_squared_residuals, _MIN_SQUARED_NORM)
            ] = np.inf
            gains = (products - correlations * products[anchors, None]) ** 2 / squared_residuals
            partners = gains.argmax(axis=1)
            totals = gains[np.arange(len(anchors)), partners] + products[anchors] ** 2
            index = totals.argmax()
            if totals[index] > best_gain and anchors[index] != partners[index]:
                best_gain = totals[index]
                best_pair = [int(anchors[index]), int(partners[index])]
        return [*subset, *best_pair]

    def _swap_columns(self, subset: list[int]) -> list[int]:
        """Swap each member in turn for the best other column, until no swap lowers the RSS."""
        rss = self._compute_rss(subset)
        unchanged_count = 0
        while unchanged_count < len(subset):
            swapped_subset = self._add_column(subset[1:])
            swapped_rss = self._compute_rss(swapped_subset)
            # Small gains only shift a column within a broad band, which refinement does later.
            if len(swapped_subset) == len(subset) and swapped_rss < 0.99 * rss:
                subset = swapped_subset
                rss = swapped_rss
                unchanged_count = 1
            else:
                subset = [*subset[1:], subset[0]]
                unchanged_count += 1
        return subset
