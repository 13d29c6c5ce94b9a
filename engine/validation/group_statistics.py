"""Statistical tests of whether the rows of each group share a reference, or a spectrum."""

import numpy as np
lazy from scipy import special

from wavepick.engine.utils.arrays import FloatArray, IntArray
lazy from wavepick.engine.validation.principal import fit_pca

MAX_COMPONENT_COUNT = 20
COMPONENT_COUNTS = (2, 5, 10, MAX_COMPONENT_COUNT)
"""The number of components above the scan noise is unknown, so each test tries each count."""
_MAX_PCA_ROW_COUNT = 400
_SIGNATURE_ALPHA = 0.01
_MIN_INTRACLASS_CORRELATION = 0.4
_TINY = float(np.finfo(np.float64).tiny)


def compute_scores(spectra: FloatArray) -> FloatArray:
    """Return the leading principal scores, shape (row_count, at most MAX_COMPONENT_COUNT)."""
    stride = -(-len(spectra) // _MAX_PCA_ROW_COUNT)
    # Sorting makes the subsample of a large set independent of the row order.
    subsample = spectra[np.argsort(spectra.sum(axis=1), kind="stable")[::stride]]
    component_count = min(MAX_COMPONENT_COUNT, max(1, len(subsample) // 2))
    return fit_pca(subsample, component_count).compute_scores(spectra)


def compute_group_means(values: FloatArray, groups: IntArray) -> FloatArray:
    """Return the mean row of each group, shape (group_count, column_count)."""
    sums = np.zeros((int(groups.max()) + 1, values.shape[1]))
    np.add.at(sums, groups, values)
    return np.asarray(sums / np.bincount(groups)[:, None])


def remove_linear_effect(values: FloatArray, references: FloatArray) -> FloatArray:
    """Return the residuals of `values` after least squares on `references` and an intercept."""
    design = references - references.mean(axis=0)
    centred = values - values.mean(axis=0)
    return np.asarray(centred - design @ np.linalg.lstsq(design, centred)[0])


def compute_within_fraction(references: FloatArray, groups: IntArray) -> float:
    """Return the variance within groups over the total: 0 if groups fix the reference, 1 if not."""
    within_dof = len(groups) - int(groups.max()) - 1
    total_variance = references.var(axis=0, ddof=1).sum()
    if not within_dof or not total_variance:
        return 1.0
    deviations = references - compute_group_means(references, groups)[groups]
    return float((deviations**2).sum() / within_dof / total_variance)


def compute_anova_p_value(references: FloatArray, groups: IntArray) -> float:
    """Return the one-way ANOVA probability that groups explain this much by chance."""
    between_dof = int(groups.max())
    within_dof = len(groups) - between_dof - 1
    if not between_dof or not within_dof:
        return 1.0
    residual_fraction = compute_within_fraction(references, groups) * within_dof / (len(groups) - 1)
    return float(special.betainc(within_dof / 2, between_dof / 2, min(residual_fraction, 1.0)))


def compute_within_p_value(scores: FloatArray, references: FloatArray, groups: IntArray) -> float:
    """Return the probability that spectra explain this much within the groups by chance.

    Scan noise is independent of reference noise, so a small value means that the groups are
    products or batches of different samples.
    """
    y = references - compute_group_means(references, groups)[groups]
    within_dof = len(groups) - int(groups.max()) - 1
    component_count = min(scores.shape[1], within_dof // 3)
    if not component_count or (y**2).sum() <= 1e-18 * (references**2).sum():
        return 1.0
    x = (scores - compute_group_means(scores, groups)[groups])[:, :component_count]
    unexplained_fraction = min((remove_linear_effect(y, x) ** 2).sum() / (y**2).sum(), 1.0)
    residual_dof = within_dof - component_count
    return float(special.betainc(residual_dof / 2, component_count / 2, unexplained_fraction))


def has_spectral_signature(scores: FloatArray, references: FloatArray, groups: IntArray) -> bool:
    """Return whether groups differ in their spectra beyond the effect of the reference.

    Scans of one sample do, so a model can memorise their reference. Independent mixtures of one
    concentration do not. Each component gets an F test, and Fisher's method combines the tests.
    """
    sizes = np.bincount(groups)
    group_references = compute_group_means(references, groups)
    effect_dof = np.linalg.matrix_rank(group_references - group_references.mean(axis=0))
    # Successive differences overlap, and have two thirds of the degrees of freedom.
    between_dof = (len(sizes) - 1 - effect_dof) * 2 / 3
    within_dof = len(groups) - len(sizes)
    if between_dof <= 0 or within_dof < 1:
        return False
    means = compute_group_means(scores, groups)
    within_variances = ((scores - means[groups]) ** 2).sum(axis=0) / within_dof
    # Differences between groups of adjacent reference also cancel a curved effect.
    order = np.lexsort(group_references.T[::-1])
    differences = np.diff(remove_linear_effect(means, group_references)[order], axis=0)
    variance_factors = 1 / sizes[order][1:] + 1 / sizes[order][:-1]
    between_variances = (differences**2).sum(axis=0) / variance_factors.sum()
    f_values = between_variances / np.maximum(within_variances, 1e-20 * between_variances + _TINY)
    surprisal = -np.log(np.maximum(special.fdtrc(between_dof, within_dof, f_values), _TINY))
    correlations = (f_values - 1) / (f_values + sizes.mean() - 1)
    component_counts = {min(count, scores.shape[1]) for count in (1, *COMPONENT_COUNTS)} - {0}
    return any(
        special.gammaincc(count, surprisal[:count].sum()) < _SIGNATURE_ALPHA
        and correlations[:count].mean() > _MIN_INTRACLASS_CORRELATION
        for count in component_counts
    )
