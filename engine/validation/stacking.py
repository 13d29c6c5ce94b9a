"""The Stack: the best model of each kind and pipeline, averaged with soft weights.

Least-squares weights over many families overfit a small set. These weights depend only on each
candidate's own error, and on a prior for its kind.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.kinds import (
    GP_KIND,
    SEARCH_KIND,
    SPARSE_KIND,
    STACK_KIND,
    SUBSET_KINDS,
)
from wavepick.engine.models.model import (
    ClassLimits,
    Model,
    ModelFamily,
    StackingLeverage,
    StackingPredictor,
)
from wavepick.engine.models.predictors import KernelPredictor, NetworkPredictor
from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.validation.family_selection import FamilySelector, Selection
from wavepick.engine.validation.metrics import compute_fit_statistics, iter_model_statistics
from wavepick.engine.validation.partition import PartitionedDataset

PRIOR_WEIGHTS = {GP_KIND: 8.0, SPARSE_KIND: 2.0}
"""Relative to a single model. These kinds are averages already, so their errors vary less."""
WEIGHT_SHARPNESS = 6.0
"""A weight is the prior times exp(-this * log(RMSE / lowest)^2): half at 40% more error."""
MIN_RELATIVE_WEIGHT = 0.1
"""Of the largest. A member with less would lengthen every export, and gain nothing."""
NONLINEAR_PENALTY = 2.0
"""The RMSE of kernel PLS or a network counts 1 + this / sqrt(samples) times. They extrapolate
badly, and the fewer the samples, the less likely the folds are to show it."""
_MAX_STATISTICS_ROW_COUNT = 2000


def compute_stack_weights(rmses: FloatArray, priors: FloatArray) -> FloatArray:
    """Return weights with a sum of 1, shape (candidates,). A negligible weight is 0."""
    rmses = np.maximum(rmses, np.finfo(np.float64).tiny)
    weights = priors * np.exp(-WEIGHT_SHARPNESS * (np.log(rmses) - np.log(rmses.min())) ** 2)
    weights[weights < MIN_RELATIVE_WEIGHT * weights.max()] = 0
    return np.asarray(weights / weights.sum())


def build_stack(
    best_models: Mapping[ModelFamily, Model], selector: FamilySelector, dataset: PartitionedDataset
) -> tuple[Model | None, Selection]:
    """Return the Stack of `best_models`, and its nested errors.

    If one candidate gets all the weight there is no Stack, and the selection names that family.
    """
    pools = defaultdict(list)
    for family in best_models:
        kind = SEARCH_KIND if family.kind in SUBSET_KINDS else family.kind
        pools[kind, family.preprocess].append(family)
    candidates = [selector.select_family(families) for families in pools.values()]
    models = [best_models[candidate.family] for candidate in candidates]
    pipeline_counts = Counter(kind for kind, _ in pools)
    priors = np.array([PRIOR_WEIGHTS.get(kind, 1.0) / pipeline_counts[kind] for kind, _ in pools])
    group_sse = np.array([selector.compute_group_sse(candidate.errors) for candidate in candidates])
    for index, model in enumerate(models):
        if isinstance(model.predictor, KernelPredictor | NetworkPredictor):
            group_sse[index] *= (1 + NONLINEAR_PENALTY / np.sqrt(group_sse.shape[1])) ** 2

    candidate_errors = np.array([candidate.errors for candidate in candidates])
    candidate_variances = np.array([candidate.error_scales**2 for candidate in candidates])
    errors = np.empty(candidate_errors.shape[1:])
    variances = np.empty_like(errors)
    group_folds = selector.group_folds
    for fold_index in np.unique(group_folds):
        other_sse = group_sse[:, group_folds != fold_index].sum(axis=1)
        weights = compute_stack_weights(np.sqrt(other_sse), priors)
        rows = selector.nested.fold_indices == fold_index
        errors[rows] = np.tensordot(weights, candidate_errors[:, rows], 1)
        variances[rows] = np.tensordot(weights, candidate_variances[:, rows], 1)

    weights = compute_stack_weights(np.sqrt(group_sse.sum(axis=1)), priors)
    indices = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    if len(indices) == 1:
        return None, Selection(candidates[indices[0]].family, errors, np.sqrt(variances))
    members = [models[index] for index in indices]
    stack = _build_stack_model(members, weights[indices], dataset, selector.targets, errors)
    return stack, Selection(stack.family, errors, np.sqrt(variances))


def _build_stack_model(
    members: Sequence[Model],
    weights: FloatArray,
    dataset: PartitionedDataset,
    targets: tuple[str, ...],
    nested_errors: FloatArray,
) -> Model:
    leaves: list[Model] = []
    leaf_weights: list[float] = []
    for member, weight in zip(members, weights, strict=True):
        if isinstance(member.predictor, StackingPredictor):
            leaves += member.predictor.members
            leaf_weights += (weight * member.predictor.weights).tolist()
        else:
            leaves.append(member)
            leaf_weights.append(weight)
    columns = np.unique(np.concatenate([member.required_columns for member in members]))
    predictor = StackingPredictor(tuple(leaves), np.array(leaf_weights), targets, columns)
    references = dataset.references
    rows = dataset.get_rows(RowRole.CALIBRATION)
    y = references.values[rows][:, [references.targets.index(target) for target in targets]]
    dof = round(float(weights @ [member.statistics[0]["dof"] for member in members]))
    stride = -(-len(rows) // _MAX_STATISTICS_ROW_COUNT)
    fitted = predictor(dataset.get_spectra(rows[::stride])[:, columns])
    statistics: list[dict[str, float]] = []
    for reference, residuals in zip(y.T, (y[::stride] - fitted).T, strict=True):
        row_weights = members[0].weighting(reference)
        deviations = reference - np.average(reference, weights=row_weights)
        sse = len(y) * np.mean(row_weights[::stride] * residuals**2)
        table = compute_fit_statistics([sse], row_weights @ deviations**2, len(y), len(y) - dof)
        # The information criteria would need a true count of parameters.
        statistics += iter_model_statistics({key: table[key] for key in ("r2", "se", "dof")})
    classes = None
    if references.is_categorical:
        labels = y.argmax(axis=1)
        predictions = y - nested_errors
        classes = ClassLimits.from_names(targets)
        accuracy = float(np.mean(predictions.argmax(axis=1) == labels))
        statistics = [class_statistics | {"accuracy": accuracy} for class_statistics in statistics]
    pipeline_names = list(predictor.get_member_pipelines())
    preprocess = pipeline_names[0] if len(pipeline_names) == 1 else "mixed"
    band = members[0].chain.input_axis
    return Model(
        kind=STACK_KIND,
        name=f"{STACK_KIND}[{len(members)}]",
        size=len(columns),
        family=ModelFamily(STACK_KIND, len(members), preprocess),
        chain=PreprocessingPipeline("none", band, band),
        inputs=columns,
        targets=targets,
        predictor=predictor,
        leverage=StackingLeverage(predictor),
        statistics=tuple(statistics),
        weighting=members[0].weighting,
        classes=classes,
    )
