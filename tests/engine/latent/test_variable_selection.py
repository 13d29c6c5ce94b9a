import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.cross_decomposition import PLSRegression

from support.latent_reference import fit_naive_pls, make_training_set
from wavepick.engine.latent.methods import LATENT_METHODS, build_latent_problem, select_columns
from wavepick.engine.latent.variable_selection import select_by_t2, select_by_uve
from wavepick.engine.models.method import FitContext
from wavepick.engine.settings import Settings

BAND = np.arange(40, 46)


def make_informative_band_set(seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(40, 120))
    y = rng.normal(size=40)
    x[:, BAND] += 3 * y[:, None]
    return make_training_set(x, y)


@pytest.mark.parametrize("candidates", ["t2", "uve"])
def test_informative_band_is_selected_with_few_other_columns(candidates):
    columns = select_columns(
        make_informative_band_set(), Settings(candidates=candidates, factor_rule="one-sigma")
    )
    assert np.isin(BAND, columns).all()
    assert len(columns) < 30
    assert_array_equal(columns, np.unique(columns))


@pytest.mark.parametrize("limit", ["beta", "f"])
def test_t2_matches_its_definition(limit):
    training = make_informative_band_set()
    result = select_by_t2(build_latent_problem(training, Settings(t2_limit=limit)))
    factor_count = result.factor_count
    level = 1 - result.alpha
    weights = PLSRegression(factor_count, scale=False).fit(training.x, training.y).x_weights_
    centred = weights - weights.mean(axis=0)
    t2 = np.diag(centred @ np.linalg.inv(np.atleast_2d(np.cov(weights.T))) @ centred.T)
    cutoff = {
        "beta": 119**2 / 120 * stats.beta.ppf(level, factor_count / 2, (119 - factor_count) / 2),
        "f": factor_count
        * 119
        / (120 - factor_count)
        * stats.f.ppf(level, factor_count, 120 - factor_count),
    }[limit]
    assert_allclose(result.importance, t2, rtol=1e-6)
    assert result.cutoff == pytest.approx(cutoff)
    assert_array_equal(result.columns, np.flatnonzero(t2 > cutoff))


def test_t2_selects_at_least_five_columns():
    training = make_informative_band_set()
    result = select_by_t2(
        build_latent_problem(make_training_set(training.x[:, 32:41], training.y), Settings())
    )
    assert_array_equal(result.columns, np.sort(np.argsort(result.importance)[-5:]))


@pytest.mark.parametrize("percentile", [100, 99])
@pytest.mark.parametrize("columns", [slice(None), slice(35, 50)])
def test_uve_matches_refitting_with_the_noise_columns_appended(percentile, columns):
    x = make_informative_band_set().x[:, columns]
    y = make_informative_band_set().y
    result = select_by_uve(
        build_latent_problem(
            make_training_set(x, y), Settings(uve_percentile=percentile, factors=4)
        )
    )
    augmented_x = np.hstack([x, 1e-10 * np.random.default_rng(0).random(x.shape)])
    vectors = np.array(
        [
            fit_naive_pls(
                np.delete(augmented_x, row, 0), np.delete(y, row, 0), result.factor_count
            )[:, 0]
            for row in range(40)
        ]
    )
    expected_stability, noise_stability = np.split(
        np.abs(vectors.mean(axis=0) / vectors.std(axis=0, ddof=1)), 2
    )
    assert_allclose(result.importance, expected_stability, rtol=1e-6)
    assert result.cutoff == pytest.approx(np.percentile(noise_stability, percentile), rel=1e-4)


def test_empty_selection_gives_a_note_and_no_model():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(30, 20))
    y = rng.normal(size=30)
    centred = y - y.mean()
    x -= 0.99 * np.outer(centred, centred @ x) / (centred @ centred)
    result = LATENT_METHODS["uve-pls"](make_training_set(x, y), Settings(factors=1), FitContext())
    assert not result.models
    assert "better than noise" in result.notes[0]


@pytest.mark.parametrize("alpha", [0.001, 0.4])
def test_t2_alpha_setting_gives_the_limit(alpha):
    training = make_informative_band_set()
    selection = select_by_t2(build_latent_problem(training, Settings(t2_alpha=alpha)))
    count = selection.factor_count
    limit = 119**2 / 120 * stats.beta.ppf(1 - alpha, count / 2, (119 - count) / 2)
    assert selection.alpha == alpha
    assert_array_equal(selection.columns, np.flatnonzero(selection.importance > limit))
