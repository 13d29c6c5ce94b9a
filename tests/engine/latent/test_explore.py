import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

from support.latent_reference import R_RESULTS, load_sample, make_mixtures
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.latent.explore import explore, pca_press
from wavepick.engine.latent.explore_options import ExploreOptions
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.validation.splitters import split_k_fold


def explore_array(x, **options):
    return explore(Spectra.from_arrays(x), ExploreOptions(**options))


def make_outlier_spectra():
    """Return spectra with five outliers of each kind, followed by clean rows."""
    x, _ = make_mixtures(100, 80)
    band = np.exp(-(((np.linspace(0, 1, 80) - 0.5) / 0.08) ** 2))
    interference = np.sin(np.arange(80))
    x[:5] = 1 + np.linspace(8, 9, 5)[:, None] * band
    x[5:10] = 1 + 0.3 * (x[5:10] - 1) + 3 * interference
    x[10:15] += 15 * band + 3 * interference
    return x


def test_robpca_agrees_with_rrcov_on_tecator():
    result = explore(load_sample("tecator"), ExploreOptions(robust=True, components=4))
    loadings = np.reshape(R_RESULTS["robpca_loadings"], (4, 100)).T
    assert np.degrees(subspace_angles(result.space.loadings, loadings).max()) < 3
    assert_allclose(result.space.variances, R_RESULTS["robpca_variances"], rtol=0.15)
    assert_allclose(
        [result.score_cutoff, result.orthogonal_cutoff], R_RESULTS["robpca_cutoffs"], rtol=0.1
    )
    distances = np.array(
        [R_RESULTS["robpca_score_distance"], R_RESULTS["robpca_orthogonal_distance"]]
    ).T
    regular = (distances <= R_RESULTS["robpca_cutoffs"]).all(axis=1)
    assert np.mean(regular == (np.array(result.outlier) == "regular")) > 0.95


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_robpca_detects_outliers_that_classical_pca_masks(scale):
    kinds = explore_array(make_outlier_spectra() * scale, robust=True, components=3).outlier
    assert kinds[:15] == ("good-leverage",) * 5 + ("orthogonal",) * 5 + ("bad-leverage",) * 5
    assert kinds[15:].count("regular") >= 77
    assert explore_array(make_outlier_spectra(), components=3).outlier[:15] != kinds[:15]


def test_robpca_recovers_the_variances_of_clean_data():
    x, _ = make_mixtures(1500, 30)
    classical, robust = (explore_array(x, robust=robust, components=3) for robust in (False, True))
    assert_allclose(robust.space.variances, classical.space.variances, rtol=0.1)
    assert_allclose([robust.over_t2.mean(), robust.over_q.mean()], 0.05, atol=0.02)


def test_robpca_is_unaffected_by_one_extreme_spectrum():
    x = make_outlier_spectra()
    x[20] *= 1e8
    assert (
        explore_array(x, robust=True, components=3).outlier[:15]
        == explore_array(make_outlier_spectra(), robust=True, components=3).outlier[:15]
    )


@pytest.mark.parametrize("level", [0.95, 0.99])
def test_ellipse_coverage_matches_level(level):
    result = explore_array(make_mixtures(4000, 10)[0], components=3)
    inside = ((result.scores[:, [0, 2]] / result.ellipse(level, (1, 3))) ** 2).sum(axis=1) <= 1
    assert inside.mean() == pytest.approx(level, abs=0.007)
    assert result.ellipse(level, (1, 4)) is None


@pytest.mark.parametrize("robust", [False, True])
def test_full_rank_gives_no_orthogonal_outliers(robust):
    result = explore_array(make_mixtures(40, 3)[0], robust=robust, components=3)
    assert result.orthogonal_cutoff is result.limits.q is result.new_limits.q is None
    assert set(result.outlier) <= {"regular", "good-leverage"}


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("shape", [(6, 1), (6, 50), (7, 2), (11, 50), (23, 4)])
def test_small_sets_give_finite_distances(shape, robust):
    result = explore_array(make_mixtures(*shape, noise=0.2)[0], robust=robust)
    assert np.isfinite([result.score_distance, result.orthogonal_distance]).all()


def test_automatic_component_count_explains_80_percent():
    result = explore_array(make_mixtures(200, 80, component_count=6)[0])
    assert result.explained[:-1].sum() < 0.8 <= result.explained.sum()


@pytest.mark.parametrize("robust", [False, True])
def test_excluded_rows_do_not_affect_scores_or_limits(robust):
    x = make_outlier_spectra()[4:]
    result = explore_array(x, robust=robust, exclude="1, 2", preprocess="msc")
    expected = explore_array(x[2:], robust=robust, preprocess="msc")
    assert result.fitted.tolist() == [False] * 2 + [True] * 94
    assert_allclose(result.scores[2:], expected.scores, atol=1e-9)
    assert_allclose(result.limits, expected.limits)


def test_band_is_selected_before_preprocessing():
    x = make_outlier_spectra()
    result = explore_array(x, x_from=60, x_to=10, x_exclude="20-29", preprocess="snv")
    assert_allclose(result.t2, explore_array(x[:, np.r_[10:20, 30:61]], preprocess="snv").t2)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (np.full((8, 5), 0.1), {}, DataError, "all the same"),
        (np.eye(2), {}, DataError, "PCA needs 3"),
        (np.eye(4), {"components": 9}, SettingsError, "Give 3 or fewer"),
        (np.eye(4), {"exclude": "x"}, SettingsError, "'x'"),
        (np.eye(4), {"x_from": 50}, SettingsError, "x.from"),
        (np.eye(30)[[0] * 28 + [1, 2]], {"robust": True}, DataError, "alike"),
    ],
)
def test_invalid_input_raises(x, options, error, message):
    with pytest.raises(error, match=message):
        explore_array(x, **options)


def test_pca_validation_matches_predicting_each_value_from_the_others():
    x, _ = make_mixtures(30, 15)
    data = Spectra.from_arrays(x)
    expected = 0
    press = pca_press(data, explore(data), 7)
    for test_indices in split_k_fold(np.arange(30), 10, 0).get_test_indices():
        train_x = np.delete(x, test_indices, axis=0)
        loadings = np.linalg.svd(train_x - train_x.mean(axis=0))[2][:4].T
        test_x = x[test_indices] - train_x.mean(axis=0)
        for column in range(15):
            scores = np.linalg.lstsq(
                np.delete(loadings, column, 0), np.delete(test_x, column, 1).T
            )[0]
            expected += np.sum((test_x[:, column] - loadings[column] @ scores) ** 2)
    assert press[4] == pytest.approx(expected)
    assert press.argmin() == 3
