"""Kernels that evaluate each subset made of a base subset plus one or three columns."""

import math

from wavepick.engine.search.kernels.jit import jit_helper, jit_kernel
from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.projection import SCORE_TOLERANCE, project_out_union
from wavepick.engine.search.kernels.simd import (
    add_product,
    build_lane_indices,
    compare_greater,
    count_trailing_zeros,
    load,
    select_if_greater,
    splat,
    store,
)
from wavepick.engine.search.kernels.tile_pruning import evaluate_triples, list_all_tiles
from wavepick.engine.search.kernels.top_k_heap import TopKHeap, evaluate_subset, insert_if_absent
from wavepick.engine.search.kernels.workspace import (
    LANE_COUNT,
    WINDOW_WIDTH,
    ProjectionWorkspace,
    PruningBuffers,
    QRWorkspace,
)
from wavepick.engine.utils.arrays import FloatArray, IntArray


@jit_helper
def _compute_addition_bounds(
    problem: SearchProblem, projection: ProjectionWorkspace, base_size: int, bounds: FloatArray
) -> None:
    """Fill `bounds` with a lower bound on the score of the base plus each column.

    The bound is 0 if the projection fails, and NaN for padding and for the columns of the base.
    """
    panel_count = len(bounds)
    for panel in range(panel_count):
        projection.active_panels[panel] = panel
    is_projected = project_out_union(problem, projection, base_size, panel_count, 0.0)
    zero = splat(0.0)
    rss = splat(projection.residual_diagonal[base_size >> 3, 0, base_size & 7])
    for panel in range(panel_count):
        bound = zero
        if is_projected:
            residual_diagonal = load(
                projection.residual_diagonal, projection.panel_positions[panel], 0
            )
            y_component = load(
                projection.cholesky_factor, projection.panel_positions[panel], base_size
            )
            bound = select_if_greater(
                residual_diagonal,
                zero,
                rss * residual_diagonal / add_product(residual_diagonal, y_component, y_component),
                zero,
            )
        columns = build_lane_indices(panel * LANE_COUNT)
        bound = select_if_greater(splat(problem.column_count), columns, bound, splat(math.nan))
        store(bounds, panel, 0, bound)
    for j in range(base_size):
        bounds[projection.union[j] >> 3, 0, projection.union[j] & 7] = math.nan


@jit_helper
def _evaluate_addition(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    qr_workspace: QRWorkspace,
    heap: TopKHeap,
    column: int,
) -> None:
    base_size = heap.subsets.shape[1] - 1
    for j in range(base_size):
        qr_workspace.subset[j] = projection.union[j]
    qr_workspace.subset[base_size] = column
    evaluate_subset(problem.vectors, qr_workspace, heap)


@jit_kernel
def evaluate_single_additions(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    qr_workspace: QRWorkspace,
    heap: TopKHeap,
    bases: IntArray,
    visited_bases: IntArray,
    bounds: FloatArray,
    best_score_by_column: FloatArray,
) -> None:
    """Push onto `heap` each base plus one column that beats the threshold.

    visited_bases: hash table of the bases to skip; updated in place.
    bounds: scratch, shape (panels, 1, LANE_COUNT).
    best_score_by_column: same shape; lowered to the lowest positive bound of each added column.
    """
    for base in bases:
        if not insert_if_absent(visited_bases, base, len(base)):
            continue
        for j in range(len(base)):
            projection.union[j] = base[j]
        _compute_addition_bounds(problem, projection, len(base), bounds)
        # Evaluate the lowest bound first: its score may prune the other columns.
        lowest_bound = heap.scores[0] * (1 + SCORE_TOLERANCE)
        best_column = -1
        for panel in range(len(bounds)):
            bound = load(bounds, panel, 0)
            previous_best = load(best_score_by_column, panel, 0)
            minimum = select_if_greater(previous_best, bound, bound, previous_best)
            store(
                best_score_by_column,
                panel,
                0,
                select_if_greater(bound, splat(0.0), minimum, previous_best),
            )
            if compare_greater(splat(lowest_bound), bound):
                for lane in range(LANE_COUNT):
                    if bounds[panel, 0, lane] < lowest_bound:
                        lowest_bound = bounds[panel, 0, lane]
                        best_column = panel * LANE_COUNT + lane
        if best_column < 0:
            continue
        _evaluate_addition(problem, projection, qr_workspace, heap, best_column)
        bounds[best_column >> 3, 0, best_column & 7] = math.nan
        for panel in range(len(bounds)):
            threshold = splat(heap.scores[0] * (1 + SCORE_TOLERANCE))
            lane_mask = compare_greater(threshold, load(bounds, panel, 0))
            while lane_mask:
                column = panel * LANE_COUNT + count_trailing_zeros(lane_mask)
                _evaluate_addition(problem, projection, qr_workspace, heap, column)
                lane_mask &= lane_mask - 1


@jit_kernel
def evaluate_triple_additions(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    buffers: PruningBuffers,
    qr_workspace: QRWorkspace,
    heap: TopKHeap,
    bases: IntArray,
    visited_bases: IntArray,
    tiles: IntArray,
) -> None:
    """Push onto `heap` each base plus three columns that beats the threshold.

    visited_bases: hash table of the bases to skip; updated in place. `tiles` is scratch.
    """
    for base in bases:
        if insert_if_absent(visited_bases, base, len(base)):
            for j in range(len(base)):
                projection.union[j] = base[j]
            for window_start in range(0, problem.column_count, WINDOW_WIDTH):
                row_count = list_all_tiles(tiles, window_start, problem.column_count)
                evaluate_triples(
                    problem,
                    projection,
                    buffers,
                    qr_workspace,
                    heap,
                    tiles[:row_count],
                    len(base),
                    window_start,
                    problem.column_count,
                )
