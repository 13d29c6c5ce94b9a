"""Classification metrics: confusion matrix, sensitivity, specificity and ROC curves."""

from dataclasses import dataclass

import numpy as np

from wavepick.engine.latent.cross_validation import aggregate_errors_by_row, cross_validate_pls
from wavepick.engine.latent.diagnostics.acceptance import compute_class_distances, find_simca_model
from wavepick.engine.latent.diagnostics.context import CLASSIFIER_KINDS, DiagnosticContext
from wavepick.engine.latent.trainers import build_rbf_gram
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.kinds import STACK_KIND
from wavepick.engine.models.model import NO_CLASS, ClassLimits
from wavepick.engine.models.predictors import KernelPredictor, compute_squared_distances
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.splitters import build_inner_splits


@dataclass(frozen=True, eq=False)
class RocCurve:
    """One class against the rest: (0, 0), then a point for each distinct prediction."""

    false_positive_rate: FloatArray
    true_positive_rate: FloatArray
    auc: float


@dataclass(frozen=True, eq=False)
class ClassificationResult:
    """The classification of one set of rows.

    rows: row indices of the data.
    predictions: (rows, classes) class scores.
    predicted_classes: the class names that `predict` returns.
    confusion: (true, predicted) counts by the largest score. It gives `accuracy`, `sensitivity` and
        `specificity`, which are NaN where undefined.
    unassigned: (classes,) counts of members that are assigned "none of these classes".
    roc_curves: one per class; None if it has no members or no non-members.
    """

    rows: IntArray
    predictions: FloatArray
    predicted_classes: tuple[str, ...]
    confusion: IntArray
    unassigned: IntArray
    accuracy: float
    sensitivity: FloatArray
    specificity: FloatArray
    roc_curves: tuple[RocCurve | None, ...]


@dataclass(frozen=True, eq=False)
class ClassDiagnostics:
    """Cross-validation and test results. `test` is None without test rows of these classes."""

    class_names: tuple[str, ...]
    validation: ClassificationResult
    test: ClassificationResult | None


def class_results(fit: Fit, rank: int | None = None) -> ClassDiagnostics:
    """Return the classification metrics of a classifier.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    """
    model = fit.model(rank)
    context = DiagnosticContext.from_fit(
        fit, rank, [model.kind] if model.classes else CLASSIFIER_KINDS
    )
    assert model.classes
    classes = model.classes
    distances = compute_class_distances(fit, rank) if find_simca_model(model) else None

    def evaluate_rows(rows: IntArray, predictions: FloatArray) -> ClassificationResult:
        acceptance_scores = distances.get_scores(rows) if distances else np.ones_like(predictions)
        y = context.get_references(rows)
        return _evaluate_classification(classes, rows, y, predictions, acceptance_scores)

    if distances and distances.model is model:
        rows = context.get_rows(RowRole.CALIBRATION)
        validation = evaluate_rows(rows, distances.get_scores(rows))
    else:
        rows, errors = _compute_held_out_errors(context)
        validation = evaluate_rows(rows, context.get_references(rows) - errors)
    test = None
    rows = context.get_rows(RowRole.TEST)
    rows = rows[context.get_references(rows).any(axis=1)]
    if len(rows):
        test = evaluate_rows(
            rows, model.predictor(context.preprocess_spectra(rows)[:, model.inputs])
        )
    return ClassDiagnostics(model.targets, validation, test)


def _compute_held_out_errors(context: DiagnosticContext) -> tuple[IntArray, FloatArray]:
    """Return the indices of the held-out rows and their (rows, classes) errors."""
    fit = context.fit
    model = context.model
    rows = context.get_rows(RowRole.CALIBRATION)
    if model.kind == STACK_KIND:  # only the nested folds can repeat the choice of its members
        return rows, np.column_stack([fit.headline_errors[name] for name in model.targets])
    problem = context.problem
    splits = build_inner_splits(fit.settings, problem.groups)
    if isinstance(model.predictor, KernelPredictor):
        gram = build_rbf_gram(
            compute_squared_distances(problem.x, problem.x), model.predictor.gamma
        )
    else:
        gram = problem.gram
    errors = aggregate_errors_by_row(
        cross_validate_pls(gram, problem.y, splits, model.size)[-1:], splits
    )[0]
    return rows[splits.predicted_rows], errors


def _evaluate_classification(
    classes: ClassLimits,
    rows: IntArray,
    y: FloatArray,
    predictions: FloatArray,
    acceptance_scores: FloatArray,
) -> ClassificationResult:
    true_classes = y.argmax(axis=1)
    class_count = y.shape[1]
    predicted_classes = classes(predictions, acceptance_scores)
    confusion = np.zeros((class_count, class_count), dtype=np.int64)
    np.add.at(confusion, (true_classes, predictions.argmax(axis=1)), 1)
    correct_counts = confusion.diagonal()
    member_counts = confusion.sum(axis=1)
    with np.errstate(invalid="ignore"):
        sensitivity = correct_counts / member_counts
        specificity = 1 - (confusion.sum(axis=0) - correct_counts) / (len(y) - member_counts)
    return ClassificationResult(
        rows=rows,
        predictions=predictions,
        predicted_classes=predicted_classes,
        confusion=confusion,
        unassigned=np.bincount(
            true_classes[np.array(predicted_classes) == NO_CLASS], minlength=class_count
        ),
        accuracy=float(correct_counts.sum() / len(y)),
        sensitivity=sensitivity,
        specificity=specificity,
        roc_curves=tuple(
            compute_roc_curve(true_classes == class_index, predictions[:, class_index])
            for class_index in range(class_count)
        ),
    )


def compute_roc_curve(is_member: BoolArray, predictions: FloatArray) -> RocCurve | None:
    """Return the ROC curve, or None unless there are both members and non-members."""
    if is_member.all() or not is_member.any():
        return None
    thresholds, threshold_indices = np.unique(-predictions, return_inverse=True)
    false_positive_rate, true_positive_rate = (
        np.bincount(threshold_indices[mask] + 1, minlength=len(thresholds) + 1).cumsum()
        / mask.sum()
        for mask in (~is_member, is_member)
    )
    return RocCurve(
        false_positive_rate,
        true_positive_rate,
        float(np.trapezoid(true_positive_rate, false_positive_rate)),
    )
