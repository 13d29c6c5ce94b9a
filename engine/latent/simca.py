"""DD-SIMCA: a principal component model for each class, with limits from held-out samples.

T2 and Q are each taken as a scaled chi-squared variable, fitted by its mean and variance. Their
sum, in chi-squared units, is the distance from the class.
"""

import math
from dataclasses import dataclass

import numpy as np
lazy from scipy import special

from wavepick.engine.models.class_models import (
    MIN_ACCEPTED_SCORE,
    ClassModel,
    SimcaPredictor,
    convert_terms_to_scores,
)
from wavepick.engine.models.kinds import SIMCA_KIND
from wavepick.engine.models.method import FitContext, MethodResult, MethodSpec, TrainingSet
from wavepick.engine.models.model import ClassLimits, Model, ModelFamily
from wavepick.engine.models.predictors import Leverage
from wavepick.engine.settings import Settings
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.utils.formatting import format_list
from wavepick.engine.validation.groups import renumber_labels
from wavepick.engine.validation.principal import compute_full_scores, downdate_pca, fit_pca
from wavepick.engine.validation.splitters import build_configured_folds

MIN_CLASS_SAMPLE_COUNT = 3
_MAX_DOF = 250  # held-out distances that are nearly equal by chance must not give a knife edge


@dataclass(frozen=True, eq=False)
class SimcaFit:
    """The class models, and the distance terms of the training rows, shape (rows, classes, 2).

    A row's terms for its own class come from components that were fitted without its sample.
    """

    predictor: SimcaPredictor
    held_out_terms: FloatArray


def fit_class_model(
    x: FloatArray, groups: IntArray, settings: Settings
) -> tuple[ClassModel, FloatArray] | None:
    """Return the model of the members `x`, and their held-out distance terms, shape (rows, 2).

    groups: shape (rows,), numbered from 0. Return None if too few samples differ.
    """
    sample_count = int(groups.max()) + 1
    if sample_count < MIN_CLASS_SAMPLE_COUNT:
        return None
    scores = compute_full_scores(x, min(settings.factors, sample_count // 2))
    if not scores.shape[1]:
        return None
    # Half of the dimensions that the samples span are left to Q, which detects new features.
    component_count = min(settings.factors, min(sample_count, scores.shape[1]) // 2)
    statistics = np.empty((len(x), 2))
    for test_indices in build_configured_folds(settings, groups).get_test_indices():
        fold_subspace = downdate_pca(scores, test_indices, component_count)
        statistics[test_indices, 0] = fold_subspace.compute_t2(scores[test_indices])
        statistics[test_indices, 1] = fold_subspace.compute_q(scores[test_indices])
    if not statistics[:, 1].any():
        return None
    weights = _compute_distance_weights(statistics, sample_count, settings.class_alpha)
    subspace = fit_pca(x, max(component_count, 1), scores).truncate_components(component_count)
    model = ClassModel(subspace.centre, subspace.loadings, subspace.variances, *weights.tolist())
    return model, statistics * weights


def _compute_distance_weights(
    statistics: FloatArray, sample_count: int, alpha: float
) -> FloatArray:
    """Return the weights of the columns T2 and Q whose sum exceeds 1 with probability `alpha`."""
    is_used = statistics.any(axis=0)  # T2 is 0 without components
    weights = np.zeros(2)
    weights[is_used] = [_estimate_dof(column) / column.mean() for column in statistics.T[is_used]]
    # Held-out T2 and Q are correlated, so their sum has fewer degrees of freedom than the two.
    totals = statistics @ weights
    # The cube root of chi-squared is nearly normal (Wilson and Hilferty). Its mean and variance
    # are estimated from `sample_count` samples, so the limit is that of a prediction interval.
    variance = 2 / (9 * _estimate_dof(totals))
    t_critical = float(special.stdtrit(sample_count - 1, 1 - alpha))
    margin = t_critical * math.sqrt(variance * (1 + 1 / sample_count))
    return weights / (float(totals.mean()) * (1 - variance + margin) ** 3)


def _estimate_dof(values: FloatArray) -> float:
    """Return the degrees of freedom of the scaled chi-squared with the moments of `values`."""
    return 2 / float(np.clip(np.var(values / values.mean(), ddof=1), 2 / _MAX_DOF, 2))


def fit_class_models(
    x: FloatArray, y: FloatArray, groups: IntArray, settings: Settings
) -> SimcaFit:
    """Fit a model to the members of each class. y: shape (rows, classes), of 0 and 1."""
    member_masks = y.T == 1
    results = [
        fit_class_model(x[is_member], renumber_labels(groups[is_member]), settings)
        for is_member in member_masks
    ]
    predictor = SimcaPredictor(tuple(result[0] if result else None for result in results))
    terms = predictor.compute_distance_terms(x)
    for class_index, result in enumerate(results):
        if result:
            terms[member_masks[class_index], class_index] = result[1]
    return SimcaFit(predictor, terms)


def fit_simca(training: TrainingSet, settings: Settings, context: FitContext) -> MethodResult:
    """Return one model, which holds the model of every class that has enough samples."""
    x = training.x
    y = training.y
    simca_fit = fit_class_models(x, y, training.groups, settings)
    predictor = simca_fit.predictor
    notes = []
    class_models = dict(zip(training.targets, predictor.class_models, strict=True))
    if names := [name for name, class_model in class_models.items() if not class_model]:
        notes.append(
            f"Classes with fewer than {MIN_CLASS_SAMPLE_COUNT} different samples, which have no "
            f"SIMCA model: {format_list(names)}."
        )
    if len(names) == len(class_models):
        return MethodResult([], notes)
    held_out_scores = convert_terms_to_scores(simca_fit.held_out_terms)
    is_accepted = held_out_scores[y == 1] >= MIN_ACCEPTED_SCORE
    accuracy = float(np.mean(is_accepted & (held_out_scores.argmax(axis=1) == y.argmax(axis=1))))
    size = max(len(model.variances) for model in filter(None, predictor.class_models))
    model = Model(
        kind=SIMCA_KIND,
        name=f"{SIMCA_KIND}{size}",
        size=size,
        family=ModelFamily(SIMCA_KIND, size, training.pipeline.name),
        chain=training.pipeline,
        inputs=np.arange(x.shape[1]),
        targets=training.targets,
        predictor=predictor,
        # T2 is part of each class's distance, so no leverage is flagged besides.
        leverage=Leverage(x.mean(axis=0), np.zeros((x.shape[1], 0)), 1 / len(x)),
        statistics=tuple({"accuracy": accuracy} for _ in training.targets),
        classes=ClassLimits(
            training.targets,
            np.full(y.shape[1], MIN_ACCEPTED_SCORE),
            np.full(y.shape[1], np.inf),
            is_exclusive=False,
        ),
    )
    return MethodResult([model], notes)


SIMCA_METHOD = MethodSpec(SIMCA_KIND.lower(), fit_simca, "classes", is_one_class=True)
