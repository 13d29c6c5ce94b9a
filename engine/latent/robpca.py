"""ROBPCA (Hubert, Rousseeuw and Vanden Branden 2005): PCA that is robust to outliers."""

import numpy as np
from scipy import special

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.principal import (
    Subspace,
    compute_full_scores,
    fit_pca,
    normalise_signs,
)

MAX_AUTO_COMPONENT_COUNT = 10
_TARGET_VARIANCE_FRACTION = 0.8
_TRIAL_COUNT = 250
_MCD_CANDIDATE_COUNT = 10
_CUTOFF_QUANTILE = 0.975
_HELD_OUT_OUTLIER_LEVEL = 1 - 1e-6
_MAD_TO_STD = 1.4826


def compute_chi2_quantile(level: float, dof: int) -> float:
    return float(special.chdtri(dof, 1 - level))


def choose_component_count(scores: FloatArray) -> int:
    """Return the fewest columns of `scores` that explain 80% of the variance, from 2 to 10."""
    sums_of_squares = (scores**2).sum(axis=0)
    component_count = (
        int(
            np.searchsorted(
                sums_of_squares.cumsum(), _TARGET_VARIANCE_FRACTION * sums_of_squares.sum()
            )
        )
        + 1
    )
    return min(max(component_count, 2), MAX_AUTO_COMPONENT_COUNT, len(sums_of_squares))


def compute_orthogonal_cutoff(
    distances: FloatArray, level: float = _CUTOFF_QUANTILE
) -> float | None:
    """Return the `level` quantile of orthogonal `distances`, or None if all are 0.

    Distances to the power 2/3 are approximately normal.
    """
    if not distances.any():
        return None
    transformed = distances ** (2 / 3)
    median = np.median(transformed)
    robust_std = _MAD_TO_STD * np.median(np.abs(transformed - median))
    return float((median + special.ndtri(level) * robust_std) ** 1.5)


def compute_held_out_cutoff(distances: FloatArray, level: float = _CUTOFF_QUANTILE) -> float | None:
    """Return a prediction limit for the orthogonal distance of a new row.

    distances: cross-validated. They are skewed by the error of the components, which a median
    absolute deviation misses, so it only removes the outliers before the moments are taken.
    """
    if (outlier_limit := compute_orthogonal_cutoff(distances, _HELD_OUT_OUTLIER_LEVEL)) is None:
        return None
    transformed = distances[distances <= outlier_limit] ** (2 / 3)
    if len(transformed) < 2:
        return None
    factor = special.stdtrit(len(transformed) - 1, level) * np.sqrt(1 + 1 / len(transformed))
    return float((transformed.mean() + factor * transformed.std(ddof=1)) ** 1.5)


def fit_robpca(x: FloatArray, component_count: int | None, seed: int = 0) -> Subspace:
    """Fit a subspace that tolerates about 25% outliers among the rows of `x`.

    component_count: None selects it by `choose_component_count`.
    """
    max_count = max(component_count or 0, MAX_AUTO_COMPONENT_COUNT)
    rows = compute_full_scores(x, max_count)
    rng = np.random.default_rng(seed)
    row_count = len(rows)
    min_subset_size = (row_count + min(max_count, rows.shape[1]) + 1) // 2
    subset_size = min(
        int(2 * min_subset_size - row_count + 1.5 * (row_count - min_subset_size)), row_count
    )

    outlyingness = _compute_outlyingness(rows, subset_size, rng)
    inliers = rows[np.argsort(outlyingness, kind="stable")[:subset_size]]
    scores = compute_full_scores(inliers, component_count or MAX_AUTO_COMPONENT_COUNT)
    subspace = fit_pca(inliers, component_count or max(choose_component_count(scores), 1), scores)
    transformed = subspace.compute_q(rows) ** (1 / 3)
    location, scale = _fit_univariate_mcd(transformed[:, None], subset_size)
    subspace = fit_pca(
        rows[transformed <= location + special.ndtri(_CUTOFF_QUANTILE) * scale], len(subspace) or 1
    )
    if not len(subspace):
        raise _build_zero_variance_error()

    standardised = subspace.compute_scores(rows) / np.sqrt(subspace.variances)
    centre, covariance = _fit_mcd(standardised, subset_size, rng)
    scaled_loadings = subspace.loadings * np.sqrt(subspace.variances)
    directions, stds, _ = np.linalg.svd(scaled_loadings @ np.linalg.cholesky(covariance), False)

    # Transform from score coordinates to wavelengths.
    score_vectors = np.column_stack([subspace.centre + scaled_loadings @ centre, directions])
    spectral_vectors = (x - x.mean(axis=0)).T @ (rows / (rows**2).sum(axis=0) @ score_vectors)
    loadings = normalise_signs(np.linalg.qr(spectral_vectors[:, 1:])[0])
    return Subspace(x.mean(axis=0) + spectral_vectors[:, 0], loadings, loadings, stds**2)


def _build_zero_variance_error() -> DataError:
    return DataError(
        "Most of the spectra are alike along a component, so it has no robust variance.",
        hint=t"Lower {Parameter('components')}, remove repeated spectra, "
        t"or omit {Parameter('robust')}.",
    )


def _compute_outlyingness(
    rows: FloatArray, subset_size: int, rng: np.random.Generator
) -> FloatArray:
    """Return each row's largest standardised deviation along directions through row pairs."""
    row_count = len(rows)
    if row_count * (row_count - 1) // 2 <= _TRIAL_COUNT:
        first, second = np.triu_indices(row_count, 1)
    else:
        first = rng.integers(row_count, size=_TRIAL_COUNT)
        second = (first + rng.integers(1, row_count, size=_TRIAL_COUNT)) % row_count
    directions = rows[first] - rows[second]
    tolerance = 1e-12 * np.abs(rows).max()
    positions = rows @ directions.T
    lengths = np.linalg.norm(directions, axis=1)
    location, scale = _fit_univariate_mcd(positions, subset_size)
    is_valid = (lengths > tolerance) & (scale > tolerance * lengths)
    deviations = np.abs(positions - location)[:, is_valid] / scale[is_valid]
    return np.asarray(deviations.max(axis=1, initial=0))


def _fit_univariate_mcd(values: FloatArray, subset_size: int) -> tuple[FloatArray, FloatArray]:
    """Return the reweighted MCD location and scale of each column of `values`."""
    row_count = len(values)
    median = np.median(values, axis=0)
    if subset_size == row_count:
        return values.mean(axis=0), values.std(axis=0, ddof=1)
    sorted_values = np.sort(values - median, axis=0)

    def compute_window_sums(terms: FloatArray) -> FloatArray:
        # Summed outwards from the median, which is in every window, so outliers cost no precision.
        trimmed_count = row_count - subset_size
        below = np.cumsum(terms[:trimmed_count][::-1], axis=0)[::-1]
        above = np.cumsum(terms[trimmed_count:], axis=0)[subset_size - trimmed_count - 1 :]
        return np.asarray(np.vstack([below, np.zeros(terms.shape[1])]) + above)

    sums = compute_window_sums(sorted_values)
    best_window = (compute_window_sums(sorted_values**2) - sums**2 / subset_size).argmin(axis=0)
    squares = (sorted_values - sums[best_window, np.arange(values.shape[1])] / subset_size) ** 2
    threshold = np.partition(squares, subset_size - 1, axis=0)[subset_size - 1]
    cutoff_quantile = compute_chi2_quantile(_CUTOFF_QUANTILE, 1)
    subset_quantile = compute_chi2_quantile(min(subset_size / row_count, _CUTOFF_QUANTILE), 1)
    is_inlier = squares <= threshold * cutoff_quantile / subset_quantile
    return median + sorted_values.mean(axis=0, where=is_inlier), sorted_values.std(
        axis=0, ddof=1, where=is_inlier
    )


def _compute_moments(subsets: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the centres (subsets, 1, k) and covariances (subsets, k, k) of (subsets, rows, k)."""
    centres = subsets.mean(axis=1, keepdims=True)
    centred = subsets - centres
    return centres, centred.mT @ centred / (subsets.shape[1] - 1)


def _compute_squared_mahalanobis(
    points: FloatArray, centres: FloatArray, covariances: FloatArray
) -> FloatArray:
    """Return (subsets, rows) squared distances, with eigenvalues floored for singular subsets."""
    variances, axes = np.linalg.eigh(covariances)
    standardised = (points - centres) @ (axes / np.sqrt(np.maximum(variances, 1e-14))[:, None])
    return np.asarray(np.einsum("sik,sik->si", standardised, standardised))


def _fit_mcd(
    points: FloatArray, subset_size: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return the reweighted FAST-MCD centre and covariance of roughly standardised `points`."""
    row_count, dimension = points.shape

    def select_nearest(distances: FloatArray) -> IntArray:
        return np.sort(np.argpartition(distances, subset_size - 1)[:, :subset_size], axis=1)

    def run_c_step(subsets: IntArray) -> IntArray:
        return select_nearest(
            _compute_squared_mahalanobis(points, *_compute_moments(points[subsets]))
        )

    def select_min_determinant(subsets: IntArray, subset_count: int) -> IntArray:
        _, covariances = _compute_moments(points[subsets])
        return subsets[np.argsort(np.linalg.slogdet(covariances).logabsdet)[:subset_count]]

    starts = np.argpartition(rng.random((_TRIAL_COUNT, row_count)), dimension)[:, : dimension + 1]
    subsets = select_min_determinant(
        run_c_step(run_c_step(run_c_step(starts))), _MCD_CANDIDATE_COUNT
    )
    subsets = np.vstack([subsets, select_nearest((points**2).sum(axis=1)[None])])
    for _ in range(100):
        previous = subsets
        subsets = run_c_step(previous)
        if np.array_equal(previous, subsets):
            break
    distances = _compute_squared_mahalanobis(
        points, *_compute_moments(points[select_min_determinant(subsets, 1)])
    )[0]
    cutoff = np.median(distances) * compute_chi2_quantile(_CUTOFF_QUANTILE, dimension)
    is_inlier = distances * compute_chi2_quantile(0.5, dimension) <= cutoff
    centres, covariances = _compute_moments(points[None, is_inlier])
    if np.linalg.eigvalsh(covariances[0])[0] < 1e-12:
        raise _build_zero_variance_error()
    inlier_fraction = float(is_inlier.mean())
    consistency = inlier_fraction / special.chdtr(
        dimension + 2, compute_chi2_quantile(inlier_fraction, dimension)
    )
    return centres[0, 0], covariances[0] * consistency
