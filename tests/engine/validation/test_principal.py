import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.decomposition import PCA

from support.latent_reference import load_tecator, make_mixtures
from wavepick.engine.validation.principal import (
    compute_held_out_q,
    compute_q_limit,
    compute_t2_limit,
    fit_pca,
)
from wavepick.engine.validation.splitters import Splits


@pytest.mark.parametrize("rows", [slice(None), slice(40)])
@pytest.mark.parametrize("component_count", [3, 20, 30])
def test_pca_matches_scikit_learn(rows, component_count):
    x = load_tecator()[0][rows]
    subspace = fit_pca(x, component_count)
    reference = PCA(component_count, svd_solver="full").fit(x)
    assert_allclose(subspace.variances, reference.explained_variance_, rtol=1e-5)
    assert_allclose(subspace.loadings, reference.components_.T, atol=1e-5)


def test_pca_stops_at_rank_despite_large_offset():
    x = make_mixtures(30, 50, noise=0)[0] + 1e6
    subspace = fit_pca(x, 10)
    assert len(subspace) == 3
    assert compute_q_limit(subspace.compute_q(x)) is None


@pytest.mark.parametrize("noise", [0.01, 100])
@pytest.mark.parametrize("shape", [(25, 60), (300, 8), (300, 320), (400, 320)])
def test_held_out_q_matches_refitting(shape, noise):
    x = make_mixtures(*shape, noise=noise)[0]
    test_indices = [np.array([0]), np.array([3, 9]), np.arange(9), np.arange(len(x) // 4)]
    expected = []
    for test_rows in test_indices:
        reference = PCA(3, svd_solver="full").fit(np.delete(x, test_rows, axis=0))
        residuals = x[test_rows] - reference.inverse_transform(reference.transform(x[test_rows]))
        expected += list((residuals**2).sum(axis=1))
    assert_allclose(
        compute_held_out_q(x, 3, Splits.from_test_indices(test_indices)), expected, rtol=1e-8
    )


def test_limits_match_their_distributions():
    assert compute_t2_limit(30, 4, 0.99) == pytest.approx(
        29**2 / 30 * stats.beta.ppf(0.99, 2, 12.5)
    )
    assert compute_t2_limit(30, 4, for_new_rows=True) == pytest.approx(
        4 * 899 / 780 * stats.f.ppf(0.95, 4, 26)
    )
    assert compute_t2_limit(5, 4) is None
    q = np.array([1.0, 2, 4, 9])
    mean = q.mean()
    variance = q.var(ddof=1)
    expected = variance / (2 * mean) * stats.chi2.ppf(0.95, 2 * mean**2 / variance)
    assert compute_q_limit(q * 1e-200) * 1e200 == pytest.approx(expected)
