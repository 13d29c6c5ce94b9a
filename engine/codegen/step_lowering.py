"""Lowering of preprocessing pipelines and their steps to the intermediate representation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from wavepick.engine.codegen.ir import (
    MAX_NON_CONTIGUOUS_COLUMNS,
    Call,
    Conditional,
    Constant,
    Expression,
    Indexer,
    Program,
    Raise,
    build_sum,
)
from wavepick.engine.codegen.iterative_steps import lower_als, lower_despike
from wavepick.engine.errors import SettingsError
from wavepick.engine.preprocessing.absorbance import MAX_FULL_SCALE_RATIO, Absorbance
from wavepick.engine.preprocessing.als import AlsBaseline
from wavepick.engine.preprocessing.autoscale import Autoscale
from wavepick.engine.preprocessing.banded_transform import BandedLinearTransform
from wavepick.engine.preprocessing.despike import Despike
from wavepick.engine.preprocessing.detrend import Detrend
from wavepick.engine.preprocessing.emsc import Emsc
from wavepick.engine.preprocessing.msc import Msc
from wavepick.engine.preprocessing.normalisation import MIN_FLAT_COLUMN_COUNT, AreaNormalisation
from wavepick.engine.preprocessing.pds import Pds
from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline
from wavepick.engine.preprocessing.snv import Snv
from wavepick.engine.preprocessing.step import FLATNESS_TOLERANCE, ROUNDING_TOLERANCE
from wavepick.engine.utils.arrays import FloatArray, IntArray


def lower_pipeline(
    program: Program, x: Indexer, pipeline: PreprocessingPipeline, outputs: IntArray
) -> Indexer:
    """Add `pipeline` to `program`, and return the Indexer of its columns `outputs`.

    `x` indexes the input columns that `outputs` need. Each step computes only those used later.
    """
    dependencies = pipeline.trace_dependencies(outputs)
    step_texts = pipeline.name.split("+")
    for index, step in enumerate(pipeline.steps):
        program.stage = f"the step {step_texts[index]}"
        name = step_texts[index].partition(":")[0]
        context = _StepContext(program, name, x, dependencies[index], dependencies[index + 1])
        if index == len(pipeline.steps) - 1:
            labels: Sequence[str] = pipeline.output_axis.take(outputs).labels
        else:
            labels = build_numbered_labels(len(context.outputs))
        x = program.define_array(f"{name}_values", labels, _lower_step(step, context))
    return x


def build_numbered_labels(count: int) -> list[str]:
    """Return the labels `#1`, `#2` and so on, for `count` items that have no names."""
    return [f"#{index + 1}" for index in range(count)]


def select_columns(
    program: Program, x: Indexer, columns: IntArray, labels: Sequence[str]
) -> Indexer:
    """Return the Indexer of the items `columns` of `x`, which have `labels`."""
    column = program.add_lookup("used_columns", columns)
    if len(columns) > MAX_NON_CONTIGUOUS_COLUMNS and (np.diff(columns) > 1).any():
        return program.define_array("used_values", labels, lambda i: x(column(i)))
    return lambda index: x(column(index))


def build_unsupported_error(stage: str) -> SettingsError:
    """Return the error for a step or predictor, described by `stage`, that has no lowering."""
    return SettingsError(f"There is no export for {stage}.", hint="Predict with wavepick instead.")


@dataclass(frozen=True, eq=False)
class _StepContext:
    """A step being lowered: `x` indexes its input columns `inputs`, and it computes `outputs`."""

    program: Program
    name: str
    x: Indexer
    inputs: IntArray
    outputs: IntArray

    def sum_over_inputs(self, term: Indexer) -> Expression:
        return build_sum(len(self.inputs), term)

    def define_mean(self) -> Expression:
        column_count = float(len(self.inputs))
        return self.program.define_scalar(
            f"{self.name}_mean", self.sum_over_inputs(self.x) / column_count
        )

    def add_column_lookup(self) -> Indexer:
        """Return the Indexer of each output's column in `x`, for outputs that are also inputs."""
        columns = np.searchsorted(self.inputs, self.outputs)
        return self.program.add_lookup(f"{self.name}_columns", columns)


@singledispatch
def _lower_step(step: object, context: _StepContext) -> Indexer:
    """Add the tables and definitions of `step`, and return the Indexer of its outputs."""
    raise build_unsupported_error(context.program.stage)


@_lower_step.register
def _lower_absorbance(step: Absorbance, context: _StepContext) -> Indexer:
    max_value = MAX_FULL_SCALE_RATIO * step.full_scale
    return lambda i: Conditional(
        (Constant(0.0), context.x(i), Constant(max_value)),
        Call("log10", Constant(step.full_scale) / context.x(i)),
        Raise(f"absorbance needs values above 0 and under {max_value:g}"),
    )


@_lower_step.register
def _lower_snv(step: Snv, context: _StepContext) -> Indexer:
    program = context.program
    x = context.x
    mean = context.define_mean()
    column = context.add_column_lookup()
    sum_of_squares = context.sum_over_inputs(lambda k: (x(k) - mean) ** 2)
    std = program.define_scalar(
        "snv_spread", Call("sqrt", sum_of_squares / (step.column_count - 1.0))
    )
    min_std = Call("abs", mean) * ROUNDING_TOLERANCE + program.add_scalar("snv_least", step.min_std)
    divisor = program.define_scalar(
        "snv_divisor", Conditional((min_std, std), std, Raise("flat spectrum"))
    )
    return lambda i: (x(column(i)) - mean) / divisor


@_lower_step.register
def _lower_msc(step: Msc, context: _StepContext) -> Indexer:
    x = context.x
    mean = context.define_mean()
    column = context.add_column_lookup()
    reference_mean = context.program.add_scalar("msc_level", step.reference_mean)
    divisor = _define_reference_slope(context, lambda k: x(k) - mean, step.centred_reference)
    return lambda i: (x(column(i)) - mean) / divisor + reference_mean


@_lower_step.register
def _lower_emsc(step: Emsc, context: _StepContext) -> Indexer:
    program = context.program
    column = context.add_column_lookup()
    detrended = program.define_array(
        "emsc_detrended",
        build_numbered_labels(len(context.inputs)),
        _subtract_polynomials(context, step.basis),
    )
    trend = program.add_table("emsc_trend", step.reference_trend[context.outputs])
    divisor = _define_reference_slope(context, detrended, step.detrended_reference)
    return lambda i: detrended(column(i)) / divisor + trend(i)


def _define_reference_slope(
    context: _StepContext, residual: Indexer, reference_values: FloatArray
) -> Expression:
    """Define the slope of `residual` on `reference_values`, and reject one of rounding error."""
    program = context.program
    name = context.name
    reference = program.add_table(f"{name}_shape", reference_values)
    sum_of_squares = program.add_scalar(
        f"{name}_shape_squares", float(reference_values @ reference_values)
    )
    slope = program.define_scalar(
        f"{name}_slope",
        context.sum_over_inputs(lambda k: residual(k) * reference(k)) / sum_of_squares,
    )
    relative_norm = program.define_scalar(
        f"{name}_size",
        Call("sqrt", context.sum_over_inputs(lambda k: context.x(k) ** 2) / sum_of_squares),
    )
    return program.define_scalar(
        f"{name}_divisor",
        Conditional(
            (relative_norm * ROUNDING_TOLERANCE + FLATNESS_TOLERANCE, Call("abs", slope)),
            slope,
            Raise(f"the spectrum is flat or unlike the {name} reference"),
        ),
    )


@_lower_step.register
def _lower_detrend(step: Detrend, context: _StepContext) -> Indexer:
    column = context.add_column_lookup()
    detrended = _subtract_polynomials(context, step.basis)
    return lambda i: detrended(column(i))


def _subtract_polynomials(context: _StepContext, basis_rows: FloatArray) -> Indexer:
    """Return the Indexer of the input minus its projection on the orthonormal `basis_rows`."""
    x = context.x
    term_count = len(basis_rows)
    basis = context.program.add_matrix(f"{context.name}_basis", basis_rows)
    coefficients = context.program.define_array(
        f"{context.name}_amounts",
        build_numbered_labels(term_count),
        lambda i: context.sum_over_inputs(lambda k: basis(i, k) * x(k)),
    )
    return lambda i: x(i) - build_sum(term_count, lambda k: coefficients(k) * basis(k, i))


@_lower_step.register
def _lower_area_normalisation(step: AreaNormalisation, context: _StepContext) -> Indexer:
    program = context.program
    name = context.name
    x = context.x
    start = Constant(int(np.searchsorted(context.inputs, step.start)))
    weights = program.add_table(f"{name}_weights", step.weights)
    min_area = program.add_scalar(f"{name}_minimum", step.min_area)

    def integrate_magnitude(term: Indexer) -> Expression:
        return build_sum(len(step.weights), lambda k: weights(k) * Call("abs", term(start + k)))

    area = program.define_scalar(f"{name}_integral", integrate_magnitude(x))
    rejection = Raise("the spectrum is zero or flat where it is normalised")
    divisor = Conditional((min_area, area), area, rejection)
    if len(step.weights) >= MIN_FLAT_COLUMN_COUNT:
        variation = program.define_scalar(
            f"{name}_variation", integrate_magnitude(lambda k: x(k) - x(start))
        )
        divisor = Conditional((area * ROUNDING_TOLERANCE + min_area, variation), divisor, rejection)
    checked_area = program.define_scalar(f"{name}_divisor", divisor)
    column = context.add_column_lookup()
    return lambda i: x(column(i)) / checked_area


@_lower_step.register
def _lower_als(step: AlsBaseline, context: _StepContext) -> Indexer:
    corrected = lower_als(step, context.program, context.x, context.inputs)
    column = context.add_column_lookup()
    return lambda i: corrected(column(i))


@_lower_step.register
def _lower_despike(step: Despike, context: _StepContext) -> Indexer:
    corrected = lower_despike(step, context.program, context.x, context.inputs)
    column = context.add_column_lookup()
    return lambda i: corrected(column(i))


@_lower_step.register
def _lower_autoscale(step: Autoscale, context: _StepContext) -> Indexer:
    centre = context.program.add_table("autoscale_centre", step.centre[context.outputs])
    scale = context.program.add_table("autoscale_scale", step.scale[context.outputs])
    return lambda i: (context.x(i) - centre(i)) / scale(i)


@_lower_step.register
def _lower_banded_transform(step: BandedLinearTransform, context: _StepContext) -> Indexer:
    program = context.program
    name = context.name
    starts = np.searchsorted(context.inputs, step.starts[context.outputs])
    required_transform = BandedLinearTransform.from_kernels(
        starts.tolist(), [step.get_kernel(output) for output in context.outputs.tolist()]
    )
    weights = program.add_table(f"{name}_weights", required_transform.weights)
    start = program.add_lookup(f"{name}_starts", required_transform.starts)
    length = program.add_lookup(f"{name}_lengths", required_transform.lengths)
    offset = program.add_lookup(f"{name}_offsets", required_transform.offsets)
    return lambda i: build_sum(
        length(i), lambda k: weights(offset(i) + k) * context.x(start(i) + k)
    )


@_lower_step.register
def _lower_pds(step: Pds, context: _StepContext) -> Indexer:
    weighted_sum = _lower_banded_transform(step.banded_transform, context)
    constants = context.program.add_table("pds_constants", step.offsets[context.outputs])
    return lambda i: weighted_sum(i) + constants(i)
