"""Predictions with intervals and flags. Every limit depends on the calibration set alone."""

from collections.abc import Iterable

import numpy as np
lazy from scipy.special import stdtrit

from wavepick.engine.errors import DataError, Message, Parameter, SettingsError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.model import NO_CLASS, Model
from wavepick.engine.prediction.applicability_domain import (
    compute_leverage_limit,
    compute_reference_range,
)
from wavepick.engine.prediction.batch_predictor import BatchPredictor, ScanResults
from wavepick.engine.prediction.replicates import (
    Averaging,
    average_replicates,
    find_disagreeing_scans,
)
from wavepick.engine.prediction.results import Flag, Predictions
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.reading import Unreadable
from wavepick.engine.utils.arrays import BoolArray, FloatArray

_RANGE_CONFIDENCE_LEVEL = 0.95  # fixed, so that no flag depends on the requested `level`
_AGREEMENT_CONFIDENCE_LEVEL = 0.99  # scans of one sample have overlapping intervals at this level
_GROSS_OUTLIER_RATIO = 10  # the residual or the leverage, as a multiple of its limit
_NO_REPLICATES_NOTE = Message(
    t"No sample has two scans, so nothing was averaged. "
    t"Identify the replicates with {Parameter('id_pattern')} or {Parameter('group')}."
)


def predict(
    fit: Fit,
    data: Spectra | Iterable[Spectra | Unreadable],
    rank: int | None = None,
    level: float = 0.95,
    *,
    resample: bool = False,
    average: Averaging | None = None,
) -> Predictions:
    """Return one model's predictions for `data`, with prediction intervals and flags.

    Args:
        fit: The calibration.
        data: The spectra, or what `read_each` yields, which holds one file at a time in memory.
        rank: The model's rank. Default: the chosen model, or else the recommended one.
        level: The confidence level of the intervals, between 0 and 1.
        resample: Whether to interpolate spectra that have other wavelengths.
        average: How replicate scans are averaged. Default: they are not.

    Raises:
        DataError: No spectrum can be used. If only some cannot, they are flagged `no-result`.
    """
    if not 0 < level < 1:
        raise SettingsError(
            "it is not between 0 and 1.", "level", value=level, hint="Give a fraction such as 0.95."
        )
    rank = fit.resolve_rank(rank)
    model = fit.model(rank)
    predictor = BatchPredictor(fit, model, resample)
    scans, sample_ids = _predict_scans(predictor, data, average)
    scan_counts = None
    replicate_std = None
    leverage_limit = compute_leverage_limit(fit, rank)
    disagrees = np.zeros(len(scans.ids), dtype=bool)
    if average:
        bounds = _compute_agreement_bounds(model, scans, leverage_limit)
        disagrees = find_disagreeing_scans(scans, sample_ids, *bounds)
        scans, scan_counts, replicate_std, disagrees = average_replicates(
            scans, sample_ids, disagrees, split_disagreeing=not average.is_explicit
        )
    is_gross_outlier = (
        np.fmax(scans.residual, scans.leverage / leverage_limit) > _GROSS_OUTLIER_RATIO
    )
    half_widths = _compute_half_widths(model, scans.predicted, scans.leverage, level)
    classes = _assign_classes(model, scans, is_gross_outlier)
    is_outside_range = _is_outside_range(fit, model, scans, leverage_limit)
    notes = list(predictor.notes)
    if scan_counts is not None and scan_counts.max() < 2 and not disagrees.any():
        notes.insert(0, _NO_REPLICATES_NOTE)
    return Predictions(
        rank=rank,
        model_hash=model.compute_short_hash(),
        level=level,
        targets=model.targets,
        ids=tuple(scans.ids),
        files=tuple(scans.files),
        checksums=scans.checksums,
        predicted=scans.predicted,
        lower=scans.predicted - half_widths,
        upper=scans.predicted + half_widths,
        leverage=scans.leverage,
        leverage_limit=leverage_limit,
        residual=scans.residual,
        flag_masks=_build_flag_masks(scans, classes, leverage_limit, is_outside_range, disagrees),
        reference=scans.reference,
        reference_text=tuple(scans.reference_text),
        classes=classes,
        scan_counts=scan_counts,
        replicate_std=replicate_std,
        failures={row: message for row, message in enumerate(scans.error_messages) if message},
        notes=tuple(notes),
        is_unusable=is_gross_outlier | scans.is_truncated,
        class_column=fit.settings.y[0] if model.classes else "",
        identity=fit.identity,
    )


def _predict_scans(
    predictor: BatchPredictor,
    data: Spectra | Iterable[Spectra | Unreadable],
    average: Averaging | None,
) -> tuple[ScanResults, list[str]]:
    """Return the results of the single scans and, with `average`, the sample id of each."""
    parts: list[ScanResults] = []
    sample_ids: list[str] = []
    seen_ids: set[str] = set()
    for file_data in [data] if isinstance(data, Spectra) else data:
        file_sample_ids = [file_data.name]
        skipped_results = (
            list(predictor.report_skipped(file_data)) if isinstance(file_data, Spectra) else []
        )
        if average and isinstance(file_data, Spectra):
            try:
                file_sample_ids = average.get_sample_ids(file_data, seen_ids)
            except DataError as error:
                file_data = Unreadable(file_data.name, error.message)
        file_results = list(predictor.predict_scans(file_data))
        parts += [*file_results, *skipped_results]
        if average:
            sample_ids += file_sample_ids[: sum(len(part.ids) for part in file_results)]
            sample_ids += [part.ids[0] for part in skipped_results]
    if not parts:
        raise DataError(
            "There are no spectra to predict.", hint="Name a file or a directory that has some."
        )
    scans = ScanResults.concatenate(parts)
    if all(scans.error_messages):
        raise DataError(scans.error_messages[0])
    return scans, sample_ids


def compute_t_critical(dof: float, level: float) -> float:
    """Return the two-sided critical value of Student's t for `dof` and the confidence `level`."""
    return float(-stdtrit(dof, (1 - level) / 2))


def _compute_half_widths(
    model: Model, predicted: FloatArray, leverage: FloatArray, level: float
) -> FloatArray:
    """Return the intervals' half widths, shape (row_count, target_count); NaN for classes."""
    scales = [
        compute_t_critical(statistics.get("interval_dof", statistics["dof"]), level)
        * statistics["interval_se"]
        if model.classes is None and {"dof", "interval_se"} <= statistics.keys()
        else np.nan
        for statistics in model.statistics
    ]
    variance = model.compute_relative_variances(predicted, leverage)
    for index, statistics in enumerate(model.statistics):
        # The part of `interval_se` that a transfer added does not shrink with the prediction.
        if transfer_se := statistics.get("transfer_se"):
            deficit = np.maximum(1 + leverage - variance[:, index], 0)
            variance[:, index] += (transfer_se / statistics["interval_se"]) ** 2 * deficit
    return np.asarray(scales * np.sqrt(variance))


def _compute_agreement_bounds(
    model: Model, scans: ScanResults, leverage_limit: float
) -> tuple[FloatArray, FloatArray]:
    """Return the lower and upper bounds of intervals that overlap for scans of one sample."""
    if model.classes:
        class_names = model.classes(scans.predicted, scans.acceptance_scores)
        indices = [
            model.targets.index(name) if name in model.targets else np.nan for name in class_names
        ]
        points = np.array(indices, dtype=np.float64)[:, None]
        return points, points
    leverage = np.minimum(scans.leverage, leverage_limit)
    half_widths = _compute_half_widths(
        model, scans.predicted, leverage, _AGREEMENT_CONFIDENCE_LEVEL
    )
    return scans.predicted - half_widths, scans.predicted + half_widths


def _is_outside_range(
    fit: Fit, model: Model, scans: ScanResults, leverage_limit: float
) -> BoolArray:
    """Return where a prediction exceeds the reference range by more than its own uncertainty."""
    # The leverage is capped, or an outlier's wide interval would suppress the flag.
    leverage = np.minimum(scans.leverage, leverage_limit)
    margin = np.nan_to_num(
        _compute_half_widths(model, scans.predicted, leverage, _RANGE_CONFIDENCE_LEVEL)
    )
    min_reference, max_reference = compute_reference_range(fit, model)
    return (scans.predicted < min_reference - margin) | (scans.predicted > max_reference + margin)


def _build_flag_masks(
    scans: ScanResults,
    classes: tuple[str, ...] | None,
    leverage_limit: float,
    is_outside_range: BoolArray,
    disagrees: BoolArray,
) -> dict[Flag, BoolArray]:
    def broadcast_to_targets(row_mask: BoolArray) -> BoolArray:
        return np.broadcast_to(row_mask[:, None], scans.predicted.shape)

    return {
        Flag.OUTSIDE_RANGE: is_outside_range,
        # The tolerance keeps rounding errors from flagging the calibration row that set the limit.
        Flag.HIGH_LEVERAGE: broadcast_to_targets(scans.leverage > leverage_limit * (1 + 1e-9)),
        Flag.HIGH_RESIDUAL: broadcast_to_targets(scans.residual > 1),
        Flag.TRUNCATED: broadcast_to_targets(scans.is_truncated),
        Flag.SCANS_DISAGREE: broadcast_to_targets(disagrees),
        Flag.NO_CLASS: broadcast_to_targets(
            np.array([name == NO_CLASS for name in classes or [""]])
        ),
        Flag.TRAINING_ROW: broadcast_to_targets(scans.is_training_row),
        Flag.NO_RESULT: np.isnan(scans.predicted),
    }


def _assign_classes(
    model: Model, scans: ScanResults, is_gross_outlier: BoolArray
) -> tuple[str, ...] | None:
    if model.classes is None:
        return None
    names = model.classes(scans.predicted, scans.acceptance_scores)
    rows = zip(names, scans.error_messages, is_gross_outlier, strict=True)
    return tuple(
        "" if message else NO_CLASS if is_outlier else name for name, message, is_outlier in rows
    )
