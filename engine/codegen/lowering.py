"""Lowering of a model and its predictor to the intermediate representation."""

from functools import reduce, singledispatch
from typing import cast

import numpy as np

from wavepick.engine.codegen.binned_process import BinnedProcess, bin_process
from wavepick.engine.codegen.class_lowering import lower_classification, lower_simca
from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.codegen.ir import (
    ZERO,
    ArrayReference,
    Call,
    Conditional,
    Constant,
    Expression,
    Indexer,
    Program,
    build_sum,
)
from wavepick.engine.codegen.step_lowering import (
    build_numbered_labels,
    build_unsupported_error,
    lower_pipeline,
    select_columns,
)
from wavepick.engine.models.class_models import SimcaPredictor
from wavepick.engine.models.model import Model, StackingPredictor
from wavepick.engine.models.predictors import (
    GaussianProcessPredictor,
    KernelPredictor,
    LinearPredictor,
    NetworkPredictor,
)


def lower_to_program(context: ExportContext) -> Program:
    """Return the Program that predicts with the model of `context`, from its input columns."""
    program = Program()
    model = context.model
    predicted = _lower_model(program, context, model)
    if model.classes:
        memberships = program.define_array("memberships", model.targets, predicted)
        acceptance_scores = None
        if acceptance_model := model.classes.acceptance_model:
            scores = _lower_model(program, context, acceptance_model)
            acceptance_scores = program.define_array("acceptance", model.targets, scores)
        lower_classification(program, model.classes, memberships, acceptance_scores)
    elif len(model.targets) > 1:
        program.define_array("predicted", model.targets, predicted)
    else:
        program.define_scalar("predicted", predicted(ZERO))
    return program


def _lower_model(program: Program, context: ExportContext, model: Model) -> Indexer:
    """Add `model` to `program`, and return the Indexer of its prediction for each target."""
    pipeline = model.chain
    required_columns = pipeline.get_required_columns(model.inputs)
    source_columns = context.get_source_columns(pipeline.input_axis)[required_columns]
    program.stage = "the input"
    labels = pipeline.input_axis.take(required_columns).labels
    x = select_columns(
        program, ArrayReference("x"), np.searchsorted(context.input_columns, source_columns), labels
    )
    x = lower_pipeline(program, x, pipeline, model.inputs)
    program.stage = f"the model {model.name}"
    return _lower_predictor(model.predictor, program, x, model)


@singledispatch
def _lower_predictor(predictor: object, program: Program, x: Indexer, model: Model) -> Indexer:
    """Return the Indexer of the predictions by target. `x` indexes the inputs of `model`."""
    raise build_unsupported_error(program.stage)


_lower_predictor.register(SimcaPredictor, lower_simca)


@_lower_predictor.register
def _lower_linear(
    predictor: LinearPredictor, program: Program, x: Indexer, model: Model
) -> Indexer:
    intercept = program.add_table("intercept", predictor.intercept, model.targets)
    coefficients = program.add_matrix("coefficients", predictor.coefficients.T, model.labels)
    return lambda target: (
        intercept(target) + build_sum(len(model.inputs), lambda k: coefficients(target, k) * x(k))
    )


@_lower_predictor.register
def _lower_kernel(
    predictor: KernelPredictor, program: Program, x: Indexer, model: Model
) -> Indexer:
    support_count, input_count = predictor.support.shape
    intercept = program.add_table("intercept", predictor.intercept, model.targets)
    weights = program.add_matrix("kernel_weights", predictor.weights.T)
    support = program.add_matrix("kernel_support", predictor.support)
    negative_gamma = program.add_scalar("minus_gamma", -predictor.gamma)
    similarity = program.define_array(
        "similarity",
        build_numbered_labels(support_count),
        lambda i: Call(
            "exp", negative_gamma * build_sum(input_count, lambda k: (x(k) - support(i, k)) ** 2)
        ),
    )
    return lambda target: (
        intercept(target) + build_sum(support_count, lambda k: weights(target, k) * similarity(k))
    )


@_lower_predictor.register
def _lower_network(
    predictor: NetworkPredictor, program: Program, x: Indexer, model: Model
) -> Indexer:
    score_count, unit_count = predictor.hidden_weights.shape
    centre = program.add_table("network_centre", predictor.centre, model.labels)
    projection = program.add_matrix("projection", predictor.projection.T)
    hidden_weights = program.add_matrix("hidden_weights", predictor.hidden_weights.T)
    bias = program.add_table("hidden_bias", predictor.hidden_bias)
    output_weights = program.add_matrix("output_weights", predictor.output_weights.T)
    direct_weights = program.add_matrix("direct_weights", predictor.direct_weights.T)
    intercept = program.add_table("intercept", predictor.intercept, model.targets)
    scores = program.define_array(
        "scores",
        build_numbered_labels(score_count),
        lambda i: build_sum(len(model.inputs), lambda k: (x(k) - centre(k)) * projection(i, k)),
    )
    units = program.define_array(
        "hidden_units",
        build_numbered_labels(unit_count),
        lambda i: Call(
            "tanh", build_sum(score_count, lambda k: hidden_weights(i, k) * scores(k)) + bias(i)
        ),
    )
    return lambda target: (
        intercept(target)
        + build_sum(score_count, lambda k: direct_weights(target, k) * scores(k))
        + build_sum(unit_count, lambda k: output_weights(target, k) * units(k))
    )


@_lower_predictor.register
def _lower_gaussian_process(
    predictor: GaussianProcessPredictor, program: Program, x: Indexer, model: Model
) -> Indexer:
    process = bin_process(predictor)
    bin_count = len(process.bin_starts)
    bins = x if bin_count == len(model.inputs) else _lower_bins(process, program, x)
    intercept = program.add_scalar("gp_intercept", process.intercept)
    coefficients = program.add_table("gp_coefficients", process.coefficients)
    linear_term = build_sum(bin_count, lambda k: coefficients(k) * bins(k))
    value: Expression = program.define_scalar(
        "gp_value", intercept + linear_term + _lower_matern_term(process, program, bins)
    )
    if process.is_square_root:
        # In this order the NaN of a rejected spectrum propagates in C++.
        value = program.define_scalar(
            "gp_square", Conditional((value, Constant(0.0)), Constant(0.0), value**2)
        )
    if (process.output_offset, process.output_scale) != (0, 1):
        offset = program.add_scalar("gp_output_offset", process.output_offset)
        value = offset + program.add_scalar("gp_output_scale", process.output_scale) * value
    return lambda target: value


def _lower_bins(process: BinnedProcess, program: Program, x: Indexer) -> Indexer:
    start = program.add_lookup("gp_bin_starts", process.bin_starts)
    length = program.add_lookup("gp_bin_lengths", process.bin_lengths)
    return program.define_array(
        "gp_bins",
        build_numbered_labels(len(process.bin_starts)),
        lambda i: build_sum(length(i), lambda k: x(start(i) + k)),
    )


def _lower_matern_term(process: BinnedProcess, program: Program, bins: Indexer) -> Expression:
    support_count, score_count = process.support.shape
    centre = program.add_table("gp_centre", process.centre)
    projection = program.add_matrix("gp_projection", process.projection.T)
    support = program.add_matrix("gp_support", process.support)
    weights = program.add_table("gp_support_weights", process.support_weights)
    scores = program.define_array(
        "gp_scores",
        build_numbered_labels(score_count),
        lambda i: build_sum(
            len(process.centre), lambda k: (bins(k) - centre(k)) * projection(i, k)
        ),
    )
    distances = program.define_array(
        "gp_distances",
        build_numbered_labels(support_count),
        lambda i: Call(
            "sqrt", build_sum(score_count, lambda k: (scores(k) - support(i, k)) ** 2) * 5.0
        ),
    )

    def build_term(k: Expression) -> Expression:
        polynomial = (distances(k) / 3.0 + 1.0) * distances(k) + 1.0
        return weights(k) * polynomial * Call("exp", Constant(0.0) - distances(k))

    return build_sum(support_count, build_term)


@_lower_predictor.register
def _lower_stack(
    predictor: StackingPredictor, program: Program, x: Indexer, model: Model
) -> Indexer:
    # Members that share a pipeline share its code.
    lowered_pipelines = {}
    for name, (pipeline, outputs) in predictor.get_member_pipelines().items():
        required_columns = pipeline.get_required_columns(outputs)
        labels = pipeline.input_axis.take(required_columns).labels
        columns = np.searchsorted(predictor.columns, required_columns)
        inputs = select_columns(program, x, columns, labels)
        lowered_pipelines[name] = lower_pipeline(program, inputs, pipeline, outputs), outputs

    def lower_member(member: Model) -> Indexer:
        program.stage = f"the member {member.name}"
        values, outputs = lowered_pipelines[member.chain.name]
        columns = np.searchsorted(outputs, member.inputs)
        inputs = select_columns(program, values, columns, member.labels)
        predicted = _lower_predictor(member.predictor, program, inputs, member)
        target_indices = np.array([member.targets.index(target) for target in model.targets])
        member_target = program.add_lookup("targets", target_indices)
        return program.define_array(
            "member", model.targets, lambda target: predicted(member_target(target))
        )

    names = [member.name for member in predictor.members]
    weights = program.add_table("member_weights", predictor.weights, names)

    # A running sum, as VBA limits the length of a line.
    def add_member(partial_sum: Indexer, index: int) -> Indexer:
        weight = weights(Constant(index))
        predicted = lower_member(predictor.members[index])
        return program.define_array(
            "weighted_sum",
            model.targets,
            lambda target: partial_sum(target) + weight * predicted(target),
        )

    return reduce(add_member, range(len(names)), cast(Indexer, lambda target: ZERO))
