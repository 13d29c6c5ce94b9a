"""Lowering of the preprocessing steps that need loops with state.

Each repeats the arithmetic of the step's `transform` in the same order, so that both take the same
branches.
"""

import numpy as np

from wavepick.engine.codegen.ir import (
    Assignment,
    Branch,
    Call,
    Conditional,
    Constant,
    Expression,
    Indexer,
    Loop,
    Program,
    Statement,
    Variable,
    build_sum,
)
from wavepick.engine.preprocessing.als import AlsBaseline
from wavepick.engine.preprocessing.despike import (
    MAX_HEIGHT_PER_SHOULDER,
    MEDIAN_CURVATURE_PER_STD,
    NOISE_RADIUS,
    Despike,
)
from wavepick.engine.preprocessing.step import find_segment_limits
from wavepick.engine.utils.arrays import IntArray

_FLOAT_ZERO = Constant(0.0)
_FLOAT_ONE = Constant(1.0)


def lower_als(step: AlsBaseline, program: Program, x: Indexer, inputs: IntArray) -> Indexer:
    """Return the Indexer of `x` minus its baseline. `x` indexes `inputs`, whole segments."""
    count = len(inputs)
    first_columns = find_segment_limits(step.boundaries)[0][inputs]
    lengths = np.unique_counts(first_columns).counts.tolist()
    # The bands are 0 across a gap, so one sweep solves every segment.
    bands = np.hstack([step.build_penalty_bands(length) for length in lengths])
    diagonal = program.add_table("als_diagonal", bands[0])
    first_band = program.add_table("als_first_band", bands[1])
    second_band = program.add_table("als_second_band", bands[2])
    origin = program.add_lookup("als_origins", np.searchsorted(inputs, first_columns))
    weight_above = program.add_scalar("als_weight_above", step.asymmetry)
    weight_below = program.add_scalar("als_weight_below", 1 - step.asymmetry)

    values = _define_work_array(program, "als_shifted", count, lambda i: x(i) - x(origin(i)))
    weights = _define_work_array(program, "als_weights", count, lambda i: _FLOAT_ONE)
    # Two items of padding at each end: column i is at index i + 2.
    pivots = _define_work_array(program, "als_pivots", count + 4, lambda i: _FLOAT_ONE)
    near, far, forward, baseline, curvature, correction = (
        _define_work_array(program, f"als_{name}", count + 4, lambda i: _FLOAT_ZERO)
        for name in ("near", "far", "forward", "baseline", "curvature", "correction")
    )
    coupling = program.define_scalar("als_coupling", _FLOAT_ZERO)

    i = Variable("i")
    k = Variable("k")

    def loop_over_columns(*body: Statement) -> Loop:
        return Loop(i, Constant(count), body)

    def solve(solution: Indexer, right_side: Expression) -> tuple[Loop, Loop]:
        current, first_next, second_next = (Constant(count + offset) - i for offset in (1, 2, 3))
        forward_value = right_side - near(i + 2) * forward(i + 1) - far(i + 2) * forward(i)
        backward_value = (
            forward(current) / pivots(current)
            - near(first_next) * solution(first_next)
            - far(second_next) * solution(second_next)
        )
        return (
            loop_over_columns(Assignment(forward(i + 2), forward_value)),
            loop_over_columns(Assignment(solution(current), backward_value)),
        )

    def compute_second_difference(array: Indexer) -> Expression:
        return (array(i + 2) - array(i + 1)) - (array(i + 1) - array(i))

    weight = Conditional((baseline(i + 2), values(i)), weight_above, weight_below)
    reweight = Branch((Constant(0), k), [loop_over_columns(Assignment(weights(i), weight))])
    factorise = loop_over_columns(
        Assignment(coupling, first_band(i) - second_band(i) * near(i + 1)),
        Assignment(near(i + 2), coupling / pivots(i + 1)),
        Assignment(far(i + 2), second_band(i) / pivots(i)),
        Assignment(
            pivots(i + 2),
            weights(i) + diagonal(i) - near(i + 2) * coupling - far(i + 2) * second_band(i),
        ),
    )
    iteration: list[Statement] = [reweight, factorise, *solve(baseline, weights(i) * values(i))]
    program.add_statements(Loop(k, Constant(step.iteration_count), iteration))

    # One step of iterative refinement.
    penalised_curvature = second_band(i) * compute_second_difference(baseline)
    defect = weights(i) * (values(i) - baseline(i + 2)) - compute_second_difference(curvature)
    program.add_statements(
        loop_over_columns(Assignment(curvature(i), penalised_curvature)), *solve(correction, defect)
    )
    return lambda index: values(index) - baseline(index + 2) - correction(index + 2)


def lower_despike(step: Despike, program: Program, x: Indexer, inputs: IntArray) -> Indexer:
    """Return the Indexer of `x` without spikes. `x` indexes the columns `inputs`.

    Each range of adjacent `inputs` is treated as a segment. That changes only the results in the
    margins that `get_required_columns` adds, which are not used.
    """
    count = len(inputs)
    is_start = (np.diff(inputs, prepend=-1) > 1) | np.isin(inputs, step.boundaries)
    first_indices, last_indices = find_segment_limits(np.append(np.flatnonzero(is_start), count))
    indices = np.arange(count)
    before = program.add_table("despike_before", np.minimum(indices - first_indices, NOISE_RADIUS))
    after = program.add_table("despike_after", np.minimum(last_indices - indices, NOISE_RADIUS))
    limit_factor = program.add_scalar("despike_factor", MEDIAN_CURVATURE_PER_STD / step.threshold)

    # C++ marks a rejected value as NaN, which the comparisons below would not propagate.
    nan_or_zero = program.define_scalar("despike_nan_or_zero", build_sum(count, x) * 0.0)
    result = _define_work_array(program, "despike_result", count, x)
    rises = _define_work_array(program, "despike_rises", count + 1, lambda i: _FLOAT_ZERO)
    slope, height, excess, margin, lower_count = (
        program.define_scalar(f"despike_{name}", _FLOAT_ZERO)
        for name in ("slope", "height", "excess", "margin", "lower_count")
    )

    i = Variable("i")
    k = Variable("k")
    has_previous = (Constant(0), before(i))
    set_rise = Branch(has_previous, [Assignment(rises(i), x(i) - x(i - 1))])
    program.add_statements(Loop(i, Constant(count), [set_rise]))
    chord = x(i - 1) + slope * (k + 1)
    curvature_count = before(i) + after(i) - 1

    def count_lower_curvature(offset: Expression) -> Expression:
        index = i - before(i) + offset
        curvature = Call("abs", rises(index + 2) - rises(index + 1))
        return Conditional((curvature, margin * limit_factor), _FLOAT_ONE, _FLOAT_ZERO)

    for width in range(1, step.max_width + 1):
        replace_run = Loop(k, Constant(width), [Assignment(result(i + k), chord)])
        compare_with_noise: list[Statement] = [
            Assignment(lower_count, build_sum(curvature_count, count_lower_curvature)),
            Branch((curvature_count, lower_count * 2.0), [replace_run]),
        ]
        update_height: list[Statement] = [
            Assignment(excess, x(i + k) - chord),
            Branch((excess, height), [Assignment(height, excess)]),
        ]
        shoulders = Call("abs", rises(i - 1) - slope) + Call("abs", rises(i + (width + 1)) - slope)
        check_run: list[Statement] = [
            Assignment(slope, (x(i + width) - x(i - 1)) / (width + 1.0)),
            Assignment(height, x(i) - (x(i - 1) + slope)),
            Loop(k, Constant(width), update_height),
            Assignment(margin, height - shoulders * MAX_HEIGHT_PER_SHOULDER),
            Branch((_FLOAT_ZERO, margin), compare_with_noise),
        ]
        check_if_interior = Branch(
            has_previous, [Branch((Constant(width - 1), after(i)), check_run)]
        )
        program.add_statements(Loop(i, Constant(count), [check_if_interior]))
    return lambda index: result(index) + nan_or_zero


def _define_work_array(program: Program, name: str, length: int, item: Indexer) -> Indexer:
    return program.define_array(name, [""] * length, item)
