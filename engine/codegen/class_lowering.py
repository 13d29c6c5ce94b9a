"""Lowering of class models, and of the rules that name a class from the scores."""

import numpy as np

from wavepick.engine.codegen.ir import (
    ZERO,
    ArgMax,
    ArrayReference,
    Conditional,
    Constant,
    Expression,
    Indexer,
    Program,
    build_sum,
)
from wavepick.engine.codegen.step_lowering import build_numbered_labels
from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.models.class_models import ClassModel, SimcaPredictor
from wavepick.engine.models.model import NO_CLASS, ClassLimits, Model

MAX_NON_EXCLUSIVE_CLASS_COUNT = 10
"""The exported code has a table with the text for every combination of the classes."""


def lower_simca(predictor: SimcaPredictor, program: Program, x: Indexer, model: Model) -> Indexer:
    """Return the Indexer of the scores by class. `x` indexes the inputs of `model`."""
    scores: Indexer = program.add_table("no_scores", np.zeros(len(model.targets)))
    for class_index, class_model in enumerate(predictor.class_models):
        if class_model:
            distance = _lower_class_distance(class_model, program, x, model)
            score = program.define_scalar("class_score", Constant(1.0) / (distance + 1.0))
            scores = _replace_item(program, scores, class_index, score, model.targets)
    return scores


def _replace_item(
    program: Program, values: Indexer, index: int, item: Expression, labels: tuple[str, ...]
) -> Indexer:
    """Return the Indexer of `values` with `item` in place of the 0 at `index`."""
    selector = program.add_table("class_selector", np.eye(len(labels))[index], labels)
    return program.define_array("class_scores", labels, lambda i: values(i) + selector(i) * item)


def _lower_class_distance(
    class_model: ClassModel, program: Program, x: Indexer, model: Model
) -> Expression:
    input_count, component_count = class_model.loadings.shape
    centre = program.add_table("class_centre", class_model.centre, model.labels)
    centred = program.define_array("class_centred", model.labels, lambda i: x(i) - centre(i))
    q_weight = program.add_scalar("q_weight", class_model.q_weight)
    squared_norm = build_sum(input_count, lambda k: centred(k) ** 2)
    distance = program.define_scalar("class_distance", q_weight * squared_norm)
    if not component_count:
        return distance
    loadings = program.add_matrix("class_loadings", class_model.loadings.T)
    # The loadings are orthonormal, so Q is the squared norm less the squared scores.
    weights = program.add_table(
        "score_weights", class_model.t2_weight / class_model.variances - class_model.q_weight
    )
    scores = program.define_array(
        "class_components",
        build_numbered_labels(component_count),
        lambda i: build_sum(input_count, lambda k: centred(k) * loadings(i, k)),
    )
    return program.define_scalar(
        "class_distance",
        distance + build_sum(component_count, lambda k: weights(k) * scores(k) ** 2),
    )


def lower_classification(
    program: Program,
    classes: ClassLimits,
    memberships: ArrayReference,
    acceptance_scores: ArrayReference | None,
) -> None:
    """Define the result: the text that `classes` returns for these scores."""
    if not classes.is_exclusive:
        _lower_class_combination(program, classes, memberships)
        return
    class_count = len(classes.names)
    names = program.add_table("class_names", np.array([*classes.names, NO_CLASS], dtype=object))
    # Not every language can write infinity, which marks a class with no limit.
    low = program.add_table("class_low", np.clip(classes.low, -1e300, 1e300), classes.names)
    high = program.add_table("class_high", np.clip(classes.high, -1e300, 1e300), classes.names)
    best_index = program.define_scalar("winner", ArgMax(memberships.name, class_count), "integer")

    def define_index(comparands: tuple[Expression, ...], index: Expression) -> Expression:
        value = Conditional(comparands, index, Constant(class_count), is_strict=False)
        return program.define_scalar("verdict", value, "integer")

    index = define_index((low(best_index), memberships(best_index), high(best_index)), best_index)
    if acceptance_scores:
        minima = program.add_table("acceptance_low", classes.min_acceptance_scores, classes.names)
        index = define_index((minima(best_index), acceptance_scores(best_index)), index)
    program.define_scalar("predicted", names(index), "string")


def _lower_class_combination(
    program: Program, classes: ClassLimits, memberships: ArrayReference
) -> None:
    """Define the result by a bit mask of the classes whose score reaches their lower limit."""
    class_count = len(classes.names)
    if class_count > MAX_NON_EXCLUSIVE_CLASS_COUNT:
        raise SettingsError(
            f"A SIMCA model of {class_count} classes cannot be exported as code or a workbook, "
            f"which take at most {MAX_NON_EXCLUSIVE_CLASS_COUNT}.",
            hint=t"Export it with {Parameter('kind', 'json')}, or fit fewer classes.",
        )
    texts = [
        classes.format_classes(bool(mask >> bit & 1) for bit in range(class_count))
        for mask in range(2**class_count)
    ]
    names = program.add_table("class_names", np.array(texts, dtype=object))
    low = program.add_table("class_low", classes.low, classes.names)
    mask: Expression = ZERO
    for bit in range(class_count):
        comparands = (low(Constant(bit)), memberships(Constant(bit)))
        value = Conditional(comparands, mask + 2**bit, mask, is_strict=False)
        mask = program.define_scalar("class_mask", value, "integer")
    program.define_scalar("predicted", names(mask), "string")
