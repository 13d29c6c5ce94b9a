"""Kernels that prune the triples of columns that may extend a union, one tile at a time.

A triple is three columns, high > middle > low. A quad is QUAD_WIDTH adjacent columns. A tile is
every triple with its high column in one quad, its middle column in one quad and its low column in
one panel. A list of unpruned tiles has rows (LOW_PANEL, MIDDLE_QUAD, HIGH_MASK), where HIGH_MASK
has a bit for each quad of the node's window.
"""

import math

from wavepick.engine.search.kernels.jit import jit_helper, jit_inline
from wavepick.engine.search.kernels.problem import SearchProblem
from wavepick.engine.search.kernels.projection import UNIT_ROUNDOFF, project_out_union
from wavepick.engine.search.kernels.simd import (
    Vector,
    add_product,
    broadcast,
    build_lane_indices,
    compare_greater,
    compute_sqrt,
    count_set_bits,
    count_trailing_zeros,
    disable_unrolling,
    load,
    select_if_greater,
    splat,
    store,
    subtract_product,
)
from wavepick.engine.search.kernels.top_k_heap import TopKHeap, evaluate_subset
from wavepick.engine.search.kernels.workspace import (
    LANE_COUNT,
    QUAD_WIDTH,
    WINDOW_WIDTH,
    ProjectionWorkspace,
    PruningBuffers,
    QRWorkspace,
)
from wavepick.engine.utils.arrays import FloatArray, IntArray

LOW_PANEL, MIDDLE_QUAD, HIGH_MASK = range(3)
_QUADS_PER_WINDOW = WINDOW_WIDTH // QUAD_WIDTH
_ALL_LANES_MASK = 2**LANE_COUNT - 1
_QUAD_MASK = 2**QUAD_WIDTH - 1
_ONE_MINUS_TOLERANCE = 1 - 64 * UNIT_ROUNDOFF
_MIN_RESIDUAL_DIAGONAL = 1e-30
_EVALUATIONS_PER_PRUNING_PASS = 512

# Approximate cost of each step on a desktop core. It only determines the size of tasks.
_TILE_COST_NS = 6
_ROW_COST_NS = 10
_EVALUATION_COST_NS = 1000


@jit_inline
def _mask_quads_below(column: int, window_start: int) -> int:
    """Return the bitmask of the window's quads that contain a column below `column`."""
    quad_count = (column - window_start + QUAD_WIDTH - 1) // QUAD_WIDTH
    return (1 << min(max(quad_count, 0), _QUADS_PER_WINDOW)) - 1


@jit_helper
def list_all_tiles(tiles: IntArray, window_start: int, column_limit: int) -> int:
    """Fill `tiles` for the window's high columns below `column_limit`; return the row count."""
    row_count = 0
    high_mask = _mask_quads_below(column_limit, window_start)
    column_limit = min(column_limit, window_start + WINDOW_WIDTH)
    for low_panel in range((column_limit + LANE_COUNT - 1) // LANE_COUNT):
        for middle_quad in range(
            low_panel * LANE_COUNT // QUAD_WIDTH, (column_limit + QUAD_WIDTH - 1) // QUAD_WIDTH
        ):
            tiles[row_count, LOW_PANEL] = low_panel
            tiles[row_count, MIDDLE_QUAD] = middle_quad
            lower_quads = _mask_quads_below(middle_quad * QUAD_WIDTH, window_start)
            tiles[row_count, HIGH_MASK] = high_mask & ~lower_quads
            row_count += 1
    return row_count


@jit_inline
def _mark_required_quads(
    tiles: IntArray,
    window_start: int,
    column_limit: int,
    projection: ProjectionWorkspace,
    buffers: PruningBuffers,
) -> int:
    """Mark the correlations that `tiles` need, and return the number of active panels."""
    required_masks = buffers.required_quad_masks
    panel_count = (min(column_limit, window_start + WINDOW_WIDTH) + LANE_COUNT - 1) // LANE_COUNT
    for panel in range(panel_count):
        required_masks[panel] = 0
    allowed_mask = _mask_quads_below(column_limit, window_start)
    combined_high_mask = 0
    for row in range(len(tiles)):
        high_mask = tiles[row, HIGH_MASK] & allowed_mask
        if high_mask:
            middle_quad = tiles[row, MIDDLE_QUAD] - window_start // QUAD_WIDTH
            middle_bit = (middle_quad >= 0) << max(middle_quad, 0)  # 0 below the window
            required_masks[tiles[row, LOW_PANEL]] |= high_mask | middle_bit
            required_masks[tiles[row, MIDDLE_QUAD] >> 1] |= high_mask
            combined_high_mask |= high_mask
    active_count = 0
    for panel in range(panel_count):
        panel_mask = _mask_quads_below((panel + 1) * LANE_COUNT, window_start)
        panel_mask &= ~_mask_quads_below(panel * LANE_COUNT, window_start)
        projection.active_panels[active_count] = panel
        # Branchless: the entry is overwritten unless the panel is active.
        active_count += (required_masks[panel] | (combined_high_mask & panel_mask)) != 0
    return active_count


@jit_inline
def _compute_scales(
    projection: ProjectionWorkspace,
    buffers: PruningBuffers,
    union_size: int,
    active_count: int,
    window_start: int,
    free_limit: int,
) -> int:
    """Overwrite `residual_diagonal` with its inverse square roots; return the unprunable quads.

    Columns in the union, and those from `free_limit` up, get a scale of 0, so that a triple with
    one of them tests its other two columns. An unprunable column gets NaN.
    """
    residual_diagonal = projection.residual_diagonal
    unprunable_quads = 0
    for j in range(union_size):
        column = projection.union[j]
        if column < free_limit:
            for k in range(active_count):
                if projection.active_panels[k] == column >> 3:
                    position = projection.panel_positions[column >> 3]
                    residual_diagonal[position, 0, column & 7] += math.inf
    for k in range(active_count):
        panel = projection.active_panels[k]
        diagonal = load(residual_diagonal, projection.panel_positions[panel], 0)
        diagonal = select_if_greater(
            splat(free_limit),
            build_lane_indices(panel * LANE_COUNT),
            diagonal,
            diagonal + splat(math.inf),
        )
        min_diagonal = splat(_MIN_RESIDUAL_DIAGONAL)
        scales = select_if_greater(
            diagonal, min_diagonal, splat(1.0) / compute_sqrt(diagonal), splat(math.nan)
        )
        store(residual_diagonal, projection.panel_positions[panel], 0, scales)
        buffers.unprunable_masks[panel] = _ALL_LANES_MASK ^ compare_greater(diagonal, min_diagonal)
        for half in range(2):
            quad = 2 * panel + half - window_start // QUAD_WIDTH
            quad_mask = (buffers.unprunable_masks[panel] >> QUAD_WIDTH * half) & _QUAD_MASK
            if quad_mask and 0 <= quad < _QUADS_PER_WINDOW:
                unprunable_quads |= 1 << quad
    return unprunable_quads


@jit_inline
def _compute_correlations(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    buffers: PruningBuffers,
    union_size: int,
    quad: int,
    panel: int,
    target_row: int,
) -> None:
    """Store the partial correlations of `quad` with `panel`, starting at `target_row`.

    An entry on or above the diagonal is NaN, so that no triple contains a column twice.
    """
    factor = projection.cholesky_factor
    scales = projection.residual_diagonal
    first = quad * QUAD_WIDTH
    panel_position = projection.panel_positions[panel]
    quad_position = projection.panel_positions[quad >> 1]
    lane = first & 7
    sum0 = load(problem.gram, panel, first)
    sum1 = load(problem.gram, panel, first + 1)
    sum2 = load(problem.gram, panel, first + 2)
    sum3 = load(problem.gram, panel, first + 3)
    for row in range(union_size + 1):
        disable_unrolling(True)
        values = load(factor, panel_position, row)
        sum0 = subtract_product(sum0, values, broadcast(factor, quad_position, row, lane))
        sum1 = subtract_product(sum1, values, broadcast(factor, quad_position, row, lane + 1))
        sum2 = subtract_product(sum2, values, broadcast(factor, quad_position, row, lane + 2))
        sum3 = subtract_product(sum3, values, broadcast(factor, quad_position, row, lane + 3))
    scale = load(scales, panel_position, 0)
    offsets = build_lane_indices(panel * LANE_COUNT - first)
    nan = splat(math.nan)
    sum0 = sum0 * select_if_greater(splat(0.0), offsets, scale, nan)
    sum1 = sum1 * select_if_greater(splat(1.0), offsets, scale, nan)
    sum2 = sum2 * select_if_greater(splat(2.0), offsets, scale, nan)
    sum3 = sum3 * select_if_greater(splat(3.0), offsets, scale, nan)
    sum0 = sum0 * broadcast(scales, quad_position, 0, lane)
    sum1 = sum1 * broadcast(scales, quad_position, 0, lane + 1)
    sum2 = sum2 * broadcast(scales, quad_position, 0, lane + 2)
    sum3 = sum3 * broadcast(scales, quad_position, 0, lane + 3)
    store(buffers.correlations, panel, target_row, sum0)
    store(buffers.correlations, panel, target_row + 1, sum1)
    store(buffers.correlations, panel, target_row + 2, sum2)
    store(buffers.correlations, panel, target_row + 3, sum3)


@jit_inline
def _prepare_middle_rows(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    buffers: PruningBuffers,
    union_size: int,
    window_start: int,
    middle_quad: int,
    low_panel: int,
) -> int:
    """Return the first correlation row of `middle_quad`; compute it if below the window."""
    if middle_quad * QUAD_WIDTH >= window_start:
        return middle_quad * QUAD_WIDTH - window_start
    _compute_correlations(
        problem, projection, buffers, union_size, middle_quad, low_panel, WINDOW_WIDTH
    )
    return WINDOW_WIDTH


@jit_inline
def _compute_pair_determinant(middle_low: Vector) -> Vector:
    return subtract_product(splat(_ONE_MINUS_TOLERANCE), middle_low, middle_low)


@jit_inline
def _update_max_quadratic_form(
    maximum: Vector, high_middle: Vector, high_low: Vector, middle_low: Vector
) -> Vector:
    """Return the larger of `maximum` and a^2 + b^2 - 2abc, ignoring NaN.

    The matrix of correlations a, b and c is positive definite when 1 - c^2 exceeds both this and 0.
    """
    linear_term = subtract_product(high_middle, middle_low + middle_low, high_low)
    quadratic_form = add_product(high_low * high_low, linear_term, high_middle)
    return select_if_greater(quadratic_form, maximum, quadratic_form, maximum)


@jit_inline
def _find_candidate_lanes(
    correlations: FloatArray,
    low_panel: int,
    middle: int,
    first_high: int,
    first_middle_low: Vector,
    second_middle_low: Vector,
) -> int:
    """Return the mask of unpruned low columns, for one high quad and two middle columns.

    They are `middle` and `middle` + 1. More than two would not fit in sixteen vector registers.
    """
    panel = middle >> 3
    lane = middle & 7
    first_maximum = splat(0.0)
    second_maximum = splat(0.0)
    for offset in range(QUAD_WIDTH):
        high = first_high + offset
        high_low = load(correlations, low_panel, high)
        first_maximum = _update_max_quadratic_form(
            first_maximum, broadcast(correlations, panel, high, lane), high_low, first_middle_low
        )
        second_maximum = _update_max_quadratic_form(
            second_maximum,
            broadcast(correlations, panel, high, lane + 1),
            high_low,
            second_middle_low,
        )
    return int(
        compare_greater(first_maximum, _compute_pair_determinant(first_middle_low))
        | compare_greater(second_maximum, _compute_pair_determinant(second_middle_low))
    )


@jit_inline
def _find_candidate_quads(
    buffers: PruningBuffers, low_panel: int, middle_quad: int, middle_row: int, high_mask: int
) -> int:
    """Return the quads of `high_mask` whose tile has a triple that may beat the threshold."""
    correlations = buffers.correlations
    middle_low0 = load(correlations, low_panel, middle_row)
    middle_low1 = load(correlations, low_panel, middle_row + 1)
    middle_low2 = load(correlations, low_panel, middle_row + 2)
    middle_low3 = load(correlations, low_panel, middle_row + 3)
    candidate_mask = 0
    while high_mask:
        quad = count_trailing_zeros(high_mask)
        high_mask &= high_mask - 1
        lane_mask = _find_candidate_lanes(
            correlations,
            low_panel,
            middle_quad * QUAD_WIDTH,
            quad * QUAD_WIDTH,
            middle_low0,
            middle_low1,
        )
        lane_mask |= _find_candidate_lanes(
            correlations,
            low_panel,
            middle_quad * QUAD_WIDTH + 2,
            quad * QUAD_WIDTH,
            middle_low2,
            middle_low3,
        )
        candidate_mask |= (lane_mask != 0) << quad
    return candidate_mask


@jit_inline
def prune_tiles(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    buffers: PruningBuffers,
    tiles: IntArray,
    survivors: IntArray,
    union_size: int,
    window_start: int,
    free_limit: int,
    column_limit: int,
    threshold: float,
) -> tuple[int, int]:
    """Copy to `survivors` the tiles that, added to the union, may beat `threshold`.

    Triples lie below `column_limit`, and every column from `free_limit` up to it is in the union.
    `survivors` may alias `tiles`. Return its row count (-1 if the projection failed) and the cost.
    """
    active_count = _mark_required_quads(tiles, window_start, column_limit, projection, buffers)
    cost = (active_count + 4) * (union_size + 4) ** 2 // 8
    if not project_out_union(problem, projection, union_size, active_count, threshold):
        return -1, cost
    unprunable_quads = _compute_scales(
        projection, buffers, union_size, active_count, window_start, free_limit
    )
    for k in range(active_count):
        panel = projection.active_panels[k]
        quads = buffers.required_quad_masks[panel]
        while quads:
            quad = count_trailing_zeros(quads)
            quads &= quads - 1
            _compute_correlations(
                problem,
                projection,
                buffers,
                union_size,
                window_start // QUAD_WIDTH + quad,
                panel,
                quad * QUAD_WIDTH,
            )
            cost += union_size + 4

    row_count = 0
    allowed_mask = _mask_quads_below(column_limit, window_start)
    for row in range(len(tiles)):
        low_panel = tiles[row, LOW_PANEL]
        middle_quad = tiles[row, MIDDLE_QUAD]
        high_mask = tiles[row, HIGH_MASK] & allowed_mask
        if not high_mask:
            continue
        middle_mask = buffers.unprunable_masks[middle_quad >> 1] >> (middle_quad * QUAD_WIDTH & 7)
        if not buffers.unprunable_masks[low_panel] | (middle_mask & _QUAD_MASK):
            middle_row = _prepare_middle_rows(
                problem, projection, buffers, union_size, window_start, middle_quad, low_panel
            )
            cost += _ROW_COST_NS + _TILE_COST_NS * count_set_bits(high_mask)
            prunable_quads = high_mask & ~unprunable_quads
            candidates = _find_candidate_quads(
                buffers, low_panel, middle_quad, middle_row, prunable_quads
            )
            high_mask = (high_mask & unprunable_quads) | candidates
        survivors[row_count, LOW_PANEL] = low_panel
        survivors[row_count, MIDDLE_QUAD] = middle_quad
        survivors[row_count, HIGH_MASK] = high_mask
        row_count += high_mask != 0  # branchless: an empty row is overwritten
    return row_count, cost


@jit_helper
def _evaluate_tile_row(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    buffers: PruningBuffers,
    qr_workspace: QRWorkspace,
    heap: TopKHeap,
    row: IntArray,
    union_size: int,
    window_start: int,
    column_limit: int,
    is_projected: bool,
) -> int:
    """Evaluate each unpruned triple of the tiles in `row`, and return how many there were."""
    low_panel = row[LOW_PANEL]
    middle_quad = row[MIDDLE_QUAD]
    high_mask = row[HIGH_MASK]
    correlations = buffers.correlations
    middle_row = 0
    if is_projected:
        middle_row = _prepare_middle_rows(
            problem, projection, buffers, union_size, window_start, middle_quad, low_panel
        )
    evaluation_count = 0
    while high_mask:
        first_high = window_start + count_trailing_zeros(high_mask) * QUAD_WIDTH
        high_mask &= high_mask - 1
        for high in range(first_high, min(first_high + QUAD_WIDTH, column_limit)):
            for middle in range(
                middle_quad * QUAD_WIDTH, min(middle_quad * QUAD_WIDTH + QUAD_WIDTH, high)
            ):
                lane_mask = compare_greater(
                    splat(middle), build_lane_indices(low_panel * LANE_COUNT)
                )
                if is_projected and not buffers.unprunable_masks[high >> 3] >> (high & 7) & 1:
                    # Another unprunable column makes `middle_low` NaN, which prunes nothing.
                    middle_low = load(correlations, low_panel, middle_row + middle % QUAD_WIDTH)
                    high_middle = broadcast(
                        correlations, middle >> 3, high - window_start, middle & 7
                    )
                    high_low = load(correlations, low_panel, high - window_start)
                    quadratic_form = _update_max_quadratic_form(
                        splat(0.0), high_middle, high_low, middle_low
                    )
                    lane_mask &= ~compare_greater(
                        _compute_pair_determinant(middle_low), quadratic_form
                    )
                while lane_mask:
                    subset = qr_workspace.subset
                    column_order = problem.column_order
                    for j in range(union_size):
                        subset[j] = column_order[projection.union[j]]
                    subset[union_size] = column_order[high]
                    subset[union_size + 1] = column_order[middle]
                    low = low_panel * LANE_COUNT + count_trailing_zeros(lane_mask)
                    subset[union_size + 2] = column_order[low]
                    lane_mask &= lane_mask - 1
                    evaluate_subset(problem.vectors, qr_workspace, heap)
                    evaluation_count += 1
    return evaluation_count


@jit_helper
def evaluate_triples(
    problem: SearchProblem,
    projection: ProjectionWorkspace,
    buffers: PruningBuffers,
    qr_workspace: QRWorkspace,
    heap: TopKHeap,
    tiles: IntArray,
    union_size: int,
    window_start: int,
    column_limit: int,
) -> int:
    """Push onto `heap` the union plus each triple of `tiles` that beats the threshold.

    Overwrites `tiles`. Returns the cost.
    """
    cost = 0
    start = 0
    end = len(tiles)
    while start < end:
        threshold = heap.scores[0]
        remaining_tiles = tiles[start:end]
        row_count, pruning_cost = prune_tiles(
            problem,
            projection,
            buffers,
            remaining_tiles,
            remaining_tiles,
            union_size,
            window_start,
            column_limit,
            column_limit,
            threshold,
        )
        if row_count >= 0:
            end = start + row_count
        evaluation_count = 0
        # Prune the remaining tiles again once the threshold has decreased.
        while start < end and (
            evaluation_count < _EVALUATIONS_PER_PRUNING_PASS or heap.scores[0] == threshold
        ):
            evaluation_count += _evaluate_tile_row(
                problem,
                projection,
                buffers,
                qr_workspace,
                heap,
                tiles[start],
                union_size,
                window_start,
                column_limit,
                row_count >= 0,
            )
            start += 1
        cost += pruning_cost + evaluation_count * _EVALUATION_COST_NS
    return cost
