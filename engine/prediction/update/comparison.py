"""Comparison of the old and the new model, on rows that neither was trained on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.models.fit_result import Fit, RowRole, UpdateComparison, UpdateRecord
from wavepick.engine.prediction.predicting import compute_t_critical, predict
from wavepick.engine.prediction.results import Flag
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.utils.formatting import format_count
from wavepick.engine.validation.groups import group_equal_rows, merge_groupings, renumber_labels
from wavepick.engine.validation.nested_cv import compute_rms


def compared(old: Fit, new: Fit, rank: int | None = None) -> Fit:
    """Return `new` with an `update` record that compares its model with that of `old`.

    Args:
        old: The previous fit.
        new: A fit of `extended(old, ...)`.
        rank: The old model's rank. Default: the chosen model, or else the recommended one.
    """
    labels = _format_model_label(old, rank), _format_model_label(new, None)
    comparisons: list[UpdateComparison] = []
    notes: list[str] = []
    if not all(labels):
        unrecommended_fit = "new" if labels[0] else "old"
        notes.append(f"Nothing is compared, as the {unrecommended_fit} fit recommends no model.")
    elif new.model().targets[0] not in old.model(rank).targets and not (
        old.model(rank).classes and new.model().classes and old.settings.y == new.settings.y
    ):
        notes.append("Nothing is compared, as the two models predict different things.")
    else:
        comparisons, notes = _compare_models(old, old.resolve_rank(rank), new)
    added_row_count = len(set(new.data.ids) - set(old.data.ids))
    return replace(
        new, update=UpdateRecord(*labels, added_row_count, tuple(comparisons), tuple(notes))
    )


def _format_model_label(fit: Fit, rank: int | None) -> str:
    if rank is None and not (fit.chosen or fit.recommendation.rank):
        return ""
    model = fit.model(rank)
    return f"rank {fit.resolve_rank(rank)} {model.name}, model {model.compute_short_hash()}"


def _compare_models(old: Fit, rank: int, new: Fit) -> tuple[list[UpdateComparison], list[str]]:
    try:
        old_predictions = predict(old, replace(new.data, skipped=()), rank)
        new_predictions = predict(new, new.data)
    except (DataError, SettingsError) as error:
        return [], [f"Nothing is compared. {error.reason}"]
    sample_indices = _group_replicates(new)
    old_ids = np.array(old.data.ids)
    is_old_training_row = np.isin(new.data.ids, old_ids[old.get_rows(RowRole.CALIBRATION)])
    is_old_training_row |= old_predictions.flag_masks[Flag.TRAINING_ROW][:, 0]
    is_unseen = ~np.isin(sample_indices, sample_indices[is_old_training_row]) & np.isfinite(
        old_predictions.leverage
    )
    is_new = ~np.isin(new.data.ids, old_ids)
    is_calibration = new.roles == RowRole.CALIBRATION
    is_test = (new.roles == RowRole.TEST) & ~np.isin(sample_indices, sample_indices[is_calibration])
    row_sets = {
        "new samples": (
            is_new & is_calibration & bool(new.headline_errors),
            _get_nested_predictions(new),
        ),
        "new test rows": (is_new & is_test, new_predictions.predicted),
        "old test rows": (~is_new & is_test, new_predictions.predicted),
    }
    comparisons: list[UpdateComparison] = []
    for label, (is_member, predicted) in row_sets.items():
        rows = np.flatnonzero(is_member & is_unseen & np.isfinite(predicted[:, 0]))
        if len(rows):
            comparisons += _iter_target_comparisons(
                old, rank, new, label, rows, old_predictions.predicted, predicted, sample_indices
            )
    return comparisons, _build_notes(
        new, comparisons, int((is_new & is_calibration & ~is_unseen).sum())
    )


def _build_notes(new: Fit, comparisons: list[UpdateComparison], seen_row_count: int) -> list[str]:
    notes = []
    if any(comparison.rows == "new samples" for comparison in comparisons):
        notes.append(
            "The new model's error on the new samples is from nested cross-validation. "
            "Each fold has fewer calibration rows, so it is slightly pessimistic."
        )
    elif not new.headline_errors:
        notes.append("Without nested validation, only test rows can be compared.")
    if seen_row_count:
        notes.append(
            "Not compared, as their samples are in the old calibration set: "
            f"{format_count(seen_row_count, 'new row')}."
        )
    if not comparisons:
        notes.append("No row is held out from both models, so nothing is compared.")
    return notes


def _group_replicates(new: Fit) -> IntArray:
    """Return a sample index for each row, by group, equal spectrum, or equal id and reference."""
    sample_indices = group_equal_rows(new.data.values)
    if new.groups is not None:
        sample_indices = merge_groupings(sample_indices, new.groups)
    if new.model().classes is None:
        y = new.data.reference(new.settings.y[0])
        same_id_rows = np.arange(len(new.data))
        rows_by_id = {name: row for row, name in enumerate(new.data.ids)}
        for row, name in enumerate(new.data.ids):
            earlier_row = rows_by_id.get(name.partition(":")[2], row)
            same_id_rows[row] = earlier_row if y[earlier_row] == y[row] else row
        sample_indices = merge_groupings(sample_indices, renumber_labels(same_id_rows))
    return sample_indices


def _build_reference_matrix(new: Fit) -> FloatArray:
    """Return the references, shape (row_count, target_count); classes are one-hot encoded."""
    model = new.model()
    if model.classes is None:
        return np.column_stack([new.data.reference(name) for name in model.targets])
    cells = np.array([cell.strip().casefold() for cell in new.data.get_column(new.settings.y[0])])
    return np.asarray(cells[:, None] == [name.casefold() for name in model.targets], np.float64)


def _get_nested_predictions(new: Fit) -> FloatArray:
    """Return the nested cross-validation predictions; NaN outside the calibration set."""
    references = _build_reference_matrix(new)
    rows = new.get_rows(RowRole.CALIBRATION)
    predicted = np.full(references.shape, np.nan)
    for target_index, name in enumerate(new.model().targets):
        predicted[rows, target_index] = references[rows, target_index] - new.headline_errors.get(
            name, np.nan
        )
    return predicted


def _iter_target_comparisons(
    old: Fit,
    rank: int,
    new: Fit,
    label: str,
    rows: IntArray,
    old_predictions: FloatArray,
    new_predictions: FloatArray,
    sample_indices: IntArray,
) -> Iterator[UpdateComparison]:
    old_targets = old.model(rank).targets
    targets = new.model().targets
    if new.model().classes:
        name = new.settings.y[0]
        references = np.char.lower(np.char.strip(np.array(new.data.get_column(name))[rows]))
        is_misclassified: list[BoolArray] = [
            np.char.lower(np.array(names)[scores[rows].argmax(axis=1)]) != references
            for names, scores in ((old_targets, old_predictions), (targets, new_predictions))
        ]
        better = _select_better_model(
            is_misclassified[0].astype(np.float64) - is_misclassified[1], sample_indices[rows]
        )
        error_rates = float(is_misclassified[0].mean()), float(is_misclassified[1].mean())
        yield UpdateComparison(label, name, len(rows), *error_rates, None, None, better)
        return
    for target_index, name in enumerate(targets):
        y = new.data.reference(name)[rows]
        new_errors = y - new_predictions[rows, target_index]
        if name in old_targets and np.isfinite(new_errors).all():
            old_errors = y - old_predictions[rows, old_targets.index(name)]
            metrics = (
                compute_rms(old_errors),
                compute_rms(new_errors),
                old_errors.mean(),
                new_errors.mean(),
            )
            better = _select_better_model(old_errors**2 - new_errors**2, sample_indices[rows])
            yield UpdateComparison(label, name, len(rows), *metrics, better)


def _select_better_model(gains: FloatArray, sample_indices: IntArray) -> str:
    """Return "new", "old" or "neither", by a paired t-test at 5% on each sample's mean gain."""
    groups = renumber_labels(sample_indices)
    gains = np.bincount(groups, gains) / np.bincount(groups)
    if len(gains) < 2:
        return "neither"
    threshold = compute_t_critical(len(gains) - 1, 0.95) * gains.std(ddof=1) / np.sqrt(len(gains))
    if gains.mean() > threshold:
        return "new"
    return "old" if gains.mean() < -threshold else "neither"
