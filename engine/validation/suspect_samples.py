"""Robust detection of mistyped references and failed scans, resistant to masking."""

import numpy as np

from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.utils.formatting import format_list
from wavepick.engine.validation.group_statistics import compute_group_means, compute_scores
from wavepick.engine.validation.partition import PartitionedDataset
lazy from wavepick.engine.validation.principal import fit_pca

MAX_ROBUST_Z_SCORE = 6.0
MIN_SAMPLE_COUNT = 10
_MAD_TO_STD = 1.4826
_MAX_TRIMMED_FRACTION = 0.2
_MAX_TRIM_STEP_COUNT = 30
_FLAT_FRACTION = 0.05
_MAX_RESIDUAL_RATIO = 10.0
_MAX_PCA_ROW_COUNT = 200
_MIN_COLUMN_COUNT = 8
_MAX_NAMED_COUNT = 10


def describe_suspect_samples(
    dataset: PartitionedDataset, nested_errors: FloatArray | None
) -> list[str]:
    """Return sentences that name the suspect rows. Nothing is excluded.

    nested_errors: the nested CV error of the first target for each calibration row, or None.
    """
    rows = dataset.get_rows(RowRole.CALIBRATION, RowRole.TEST)
    has_wavelengths = dataset.axis.positions is not None
    failures = find_failed_scans(dataset.get_spectra(rows)) if has_wavelengths else {}
    descriptions = [
        f"{dataset.data.ids[rows[index]]!r} ({failure})" for index, failure in failures.items()
    ]
    sentences = []
    if descriptions:
        sentences.append(f"Check these spectra: {format_list(descriptions, _MAX_NAMED_COUNT)}.")
    if not dataset.references.is_categorical:
        for target_index in range(len(dataset.references.targets)):
            errors = nested_errors if target_index == 0 else None
            sentences += _describe_suspect_references(
                dataset, target_index, rows[list(failures)], errors
            )
    if sentences:
        sentences.append("Nothing was excluded. Correct these samples, or exclude them.")
    return sentences


def _describe_suspect_references(
    dataset: PartitionedDataset,
    target_index: int,
    failed_rows: IntArray,
    nested_errors: FloatArray | None,
) -> list[str]:
    rows = dataset.get_rows(RowRole.CALIBRATION)
    is_usable = ~np.isin(rows, failed_rows)
    rows = rows[is_usable]
    y = dataset.references.values[rows, target_index]
    samples = dataset.get_inner_groups(rows)
    if samples.max(initial=0) + 1 < MIN_SAMPLE_COUNT:
        return []
    scores = compute_scores(dataset.get_spectra(rows))
    errors, relative_stds = compute_trimmed_errors(scores, y, samples)
    is_suspect = find_outlying_errors(errors / relative_stds, y - errors)
    if nested_errors is not None:
        # The fitted models are more accurate than the trimmed regression, so they must agree.
        model_errors = nested_errors[is_usable]
        is_suspect &= np.abs(model_errors) > np.abs(errors) / 2
        # Without gross outliers, their errors are reliable enough to detect smaller ones.
        if not is_suspect.any():
            errors = model_errors
            is_suspect = find_outlying_errors(model_errors, y - model_errors)
    indices = np.flatnonzero(is_suspect)
    descriptions = [
        f"{dataset.data.ids[rows[index]]!r} "
        f"({y[index]:g}, predicted {y[index] - errors[index]:.4g})"
        for index in indices[np.argsort(-np.abs(errors[indices]), kind="stable")]
    ]
    name = dataset.references.targets[target_index]
    listing = format_list(descriptions, _MAX_NAMED_COUNT)
    return [f"Check these values of {name}: {listing}."] if descriptions else []


def find_outlying_errors(errors: FloatArray, predictions: FloatArray) -> BoolArray:
    """Return which held-out `errors` are over MAX_ROBUST_Z_SCORE robust standard deviations.

    Errors may grow with the value, so a row's scale is at least that of its prediction tertile.
    """
    deviations = np.abs(errors - np.median(errors))
    scales = np.full(len(errors), max(np.median(deviations), 1e-6 * np.ptp(predictions)))
    for tertile in np.array_split(np.argsort(predictions, kind="stable"), 3):
        scales[tertile] = np.maximum(scales[tertile], np.median(deviations[tertile]))
    # The median of a few errors is itself uncertain.
    limit = MAX_ROBUST_Z_SCORE * (1 + MIN_SAMPLE_COUNT / len(errors))
    return np.asarray(deviations > limit * _MAD_TO_STD * scales)


def compute_trimmed_errors(
    scores: FloatArray, y: FloatArray, samples: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return each row's held-out error, and its relative standard deviation.

    The model is a regression of `y` on `scores` that iteratively drops outlying `samples`.
    """
    sample_scores = compute_group_means(scores, samples)
    sample_y = compute_group_means(y[:, None], samples)[:, 0]
    component_count = min(scores.shape[1], len(sample_y) // 4)
    design = np.column_stack([np.ones(len(sample_y)), sample_scores[:, :component_count]])
    design /= np.linalg.norm(design, axis=0).clip(min=np.finfo(np.float64).tiny)
    is_inlier = np.ones(len(sample_y), dtype=bool)
    step_size = 1 + int(_MAX_TRIMMED_FRACTION * len(sample_y)) // _MAX_TRIM_STEP_COUNT
    while True:
        pseudoinverse = np.linalg.pinv(design[is_inlier])
        residuals = sample_y - design @ (pseudoinverse @ sample_y[is_inlier])
        leverage = np.einsum(
            "ij,jk,ik->i", design, pseudoinverse @ pseudoinverse.T, design, optimize=True
        )
        inflation = np.where(is_inlier, 1 / np.maximum(1 - leverage, 1e-9), 1.0)
        relative_stds = np.sqrt(np.where(is_inlier, inflation, 1 + leverage))
        studentised = np.abs(residuals) * relative_stds * is_inlier
        outliers = np.argsort(-studentised, kind="stable")[:step_size]
        limit = MAX_ROBUST_Z_SCORE / 2 * _MAD_TO_STD * np.median(studentised[is_inlier])
        outliers = outliers[studentised[outliers] > limit]
        if not len(outliers) or np.mean(~is_inlier) >= _MAX_TRIMMED_FRACTION:
            return y - (sample_y - residuals * inflation)[samples], relative_stds[samples]
        is_inlier[outliers] = False


def find_failed_scans(spectra: FloatArray) -> dict[int, str]:
    """Return, by row index, why a spectrum looks like a failed scan."""
    if len(spectra) < MIN_SAMPLE_COUNT or spectra.shape[1] < _MIN_COLUMN_COUNT:
        return {}
    ranges = np.ptp(spectra, axis=1)
    max_counts = (spectra == spectra.max(axis=1, keepdims=True)).sum(axis=1)
    min_counts = (spectra == spectra.min(axis=1, keepdims=True)).sum(axis=1)
    extreme_counts = np.maximum(max_counts, min_counts)
    lower_quartile, upper_quartile = np.quantile(ranges, [0.25, 0.75])
    # Where the concentrations span decades, a weak spectrum is only a dilute sample.
    spread_limit = (lower_quartile / upper_quartile) ** 3 if upper_quartile else 1.0
    is_blank = ranges < min(_FLAT_FRACTION, spread_limit) * lower_quartile
    is_clipped = extreme_counts > 3 * np.quantile(extreme_counts, 0.75) + spectra.shape[1] // 100
    failures = {
        "unlike the others": _find_outlying_spectra(spectra, ~(is_blank | is_clipped)),
        "saturated": is_clipped,
        "blank": is_blank,
    }
    by_row = {
        int(row): failure for failure, mask in failures.items() for row in np.flatnonzero(mask)
    }
    return dict(sorted(by_row.items()))


def _find_outlying_spectra(spectra: FloatArray, is_candidate: BoolArray) -> BoolArray:
    """Return a mask of the `spectra` with a large Q residual in a PCA of typical candidates."""
    rows = np.flatnonzero(is_candidate)
    rows = rows[:: 1 + len(rows) // _MAX_PCA_ROW_COUNT]
    if len(rows) < MIN_SAMPLE_COUNT:
        return np.zeros(len(spectra), dtype=bool)
    distances = np.linalg.norm(spectra[rows] - np.median(spectra[rows], axis=0), axis=1)
    typical_rows = rows[distances <= np.quantile(distances, 1 - _MAX_TRIMMED_FRACTION)]
    component_count = min(5, len(typical_rows) // 6, spectra.shape[1] // 4)
    # With one PCA for each half of the rows, every spectrum is held out of at least one.
    even_q = fit_pca(spectra[typical_rows[0::2]], component_count).compute_q(spectra)
    odd_q = fit_pca(spectra[typical_rows[1::2]], component_count).compute_q(spectra)
    residuals = np.sqrt(np.maximum(even_q, odd_q))
    scale = max(np.quantile(residuals, 1 - _MAX_TRIMMED_FRACTION), 1e-6 * distances.max())
    return np.asarray(residuals > _MAX_RESIDUAL_RATIO * scale)
