"""Exploratory analysis without reference values: PCA or ROBPCA, and outlier detection."""

import logging
from collections.abc import Collection

import numpy as np

from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.latent.explore_options import ExploreOptions
from wavepick.engine.latent.outlier_map import (
    ControlLimits,
    OutlierMap,
    compute_control_limits,
    preprocess_valid_rows,
)
from wavepick.engine.latent.robpca import (
    MAX_AUTO_COMPONENT_COUNT,
    choose_component_count,
    compute_chi2_quantile,
    compute_held_out_cutoff,
    compute_orthogonal_cutoff,
    fit_robpca,
)
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.band import find_band_columns
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.exclusions import collect_exclusions
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.groups import group_by_name, renumber_labels
from wavepick.engine.validation.principal import (
    Subspace,
    compute_full_scores,
    compute_held_out_q,
    compute_loadings,
    compute_t2_limit,
    downdate_pca,
    fit_pca,
)
from wavepick.engine.validation.splitters import Splits, split_k_fold

_LOGGER = logging.getLogger(__name__)
_FOLD_COUNT = 10
_MIN_ROW_COUNT = 3
_MIN_ROBUST_ROW_COUNT = 6


def explore(
    data: Spectra, options: ExploreOptions | None = None, excluded_ids: Collection[str] = ()
) -> OutlierMap:
    """Fit PCA or ROBPCA to `data` and return the outlier map of its rows.

    data: the spectra.
    options: the band, preprocessing and component count; by default, `ExploreOptions()`.
    excluded_ids: rows that, like those of `options.exclude`, are projected but do not affect the
        components or the limits.
    """
    options = options or ExploreOptions()
    settings = Settings(**options.model_dump(include={"x_from", "x_to", "x_exclude", "exclude"}))
    all_excluded_ids = {*excluded_ids, *collect_exclusions(data, settings, {})}
    included_rows = np.flatnonzero([sample_id not in all_excluded_ids for sample_id in data.ids])
    min_row_count = _MIN_ROBUST_ROW_COUNT if options.robust else _MIN_ROW_COUNT
    if len(included_rows) < min_row_count:
        raise DataError(
            f"{data.name} has {len(included_rows)} spectra to explore, and "
            f"{options.method} needs {min_row_count}.",
            hint="Give more spectra.",
        )
    columns = find_band_columns(data.axis, settings)
    pipeline = fit_pipeline(
        options.preprocess,
        data.axis.take(columns),
        data.values[np.ix_(included_rows, columns)],
        [data.ids[row] for row in included_rows],
    )
    rows, preprocessed = preprocess_valid_rows(data, pipeline)
    is_fitted = np.isin(rows, included_rows)
    x = preprocessed[is_fitted]
    scores = compute_full_scores(x, options.components or MAX_AUTO_COMPONENT_COUNT)
    subspace = _fit_subspace(x, scores, options, data.name)
    splits = _build_folds(data, included_rows, options.seed)
    if options.robust:
        # Each fold repeats ROBPCA, so skip the folds unless unfitted rows need their limit.
        folds = [] if is_fitted.all() else splits.get_test_indices()
        held_out_q = _compute_robust_held_out_q(x, len(subspace), folds, options.seed)
        limit = compute_orthogonal_cutoff(np.sqrt(subspace.compute_q(x)), 0.95)
        new_limit = limit and compute_held_out_cutoff(
            np.sqrt(held_out_q[~np.isnan(held_out_q)]), 0.95
        )
        limits = (
            ControlLimits(compute_chi2_quantile(0.95, len(subspace)), limit and limit**2),
            ControlLimits(
                compute_t2_limit(len(x), len(subspace), for_new_rows=True),
                new_limit and new_limit**2,
            ),
        )
    else:
        held_out_q = compute_held_out_q(x, len(subspace), splits, scores)[np.argsort(splits.rows)]
        limits = compute_control_limits(subspace, x, held_out_q)
    ids = tuple(data.ids[row] for row in rows)
    return OutlierMap(
        rows, ids, is_fitted, pipeline.output_axis, preprocessed, subspace, *limits, held_out_q
    )


def _compute_robust_held_out_q(
    x: FloatArray, component_count: int, folds: list[IntArray], seed: int
) -> FloatArray:
    """Return Q of each fold's rows under the ROBPCA of the other rows, or NaN without one."""
    q = np.full(len(x), np.nan)
    for test_indices in folds:
        try:
            subspace = fit_robpca(np.delete(x, test_indices, axis=0), component_count, seed)
        except DataError as error:
            _LOGGER.info("A fold is left out of the held-out Q limit: %s", error)
        else:
            q[test_indices] = subspace.compute_q(x[test_indices])
    return q


def _fit_subspace(
    x: FloatArray, scores: FloatArray, options: ExploreOptions, dataset_name: str
) -> Subspace:
    requested_count = options.components
    classical = fit_pca(x, requested_count or choose_component_count(scores) or 1, scores)
    if not len(classical):
        raise DataError(
            f"{dataset_name}: the spectra are all the same.", hint="Check the file and the band."
        )
    max_count = min(len(classical), len(x) // 2) if options.robust else len(classical)
    if requested_count and requested_count > max_count:
        raise SettingsError(
            f"these {len(x)} spectra support {max_count}.",
            "components",
            value=requested_count,
            hint=f"Give {max_count} or fewer.",
        )
    return fit_robpca(x, requested_count, options.seed) if options.robust else classical


def _build_folds(data: Spectra, rows: IntArray, seed: int) -> Splits:
    groups = np.arange(len(rows))
    if data.group_column:
        sample_groups = renumber_labels(group_by_name(data.get_column(data.group_column))[rows])
        groups = sample_groups if sample_groups.any() else groups
    return split_k_fold(groups, _FOLD_COUNT, seed)


def pca_press(
    data: Spectra, outlier_map: OutlierMap, component_count: int = 10, seed: int = 0
) -> FloatArray:
    """Return the PRESS of classical PCA on the fitted rows, from 0 components up.

    Each residual is divided by one minus its column's leverage, as if the row had been projected
    without that value. Uncorrected residuals always decrease with more components.

    data: the spectra, whose groups stay whole in the folds.
    outlier_map: the result of `explore` for `data`.
    component_count: the largest count to validate.
    seed: the seed of the fold assignment.
    """
    x = outlier_map.x[outlier_map.fitted]
    scores = compute_full_scores(x, component_count)
    splits = _build_folds(data, outlier_map.rows[outlier_map.fitted], seed)
    basis = compute_loadings(x, scores)
    press_by_fold = []
    for test_indices in splits.get_test_indices():
        subspace = downdate_pca(scores, test_indices, component_count)
        residuals = (scores[test_indices] - subspace.centre) @ basis.T
        leverage_complement = np.ones(x.shape[1])
        fold_press = [np.sum(residuals**2)]
        for loading, score in zip(
            (basis @ subspace.loadings).T,
            subspace.compute_scores(scores[test_indices]).T,
            strict=True,
        ):
            residuals = residuals - np.outer(score, loading)
            leverage_complement = leverage_complement - loading**2
            if leverage_complement.min() < 1e-9:
                break
            fold_press.append(np.sum((residuals / leverage_complement) ** 2))
        press_by_fold.append(fold_press)
    return np.array([sum(press_values) for press_values in zip(*press_by_fold, strict=False)])
