import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from support.glm_reference import make_mixtures
from support.resources import IS_THOROUGH
from wavepick.engine import Settings, Spectra, WavepickRegressor, fit, predict

FAST_SETTINGS = {"evaluate": 10, "keep": 3, "workers": 1, "stepwise": False}


def make_regressor(**parameters):
    return WavepickRegressor(
        **{"method": "glm", "sizes": "1-3", "nested": 3, "settings": FAST_SETTINGS} | parameters
    )


@pytest.mark.filterwarnings("ignore:No model is recommended")
@parametrize_with_checks([make_regressor(), *[WavepickRegressor()] * IS_THOROUGH])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["auto", "glm", "pls"])
def test_regressor_matches_fit_and_predict(method):
    x, y = make_mixtures()
    wavelengths = np.arange(12)[::-1] * 2 + 900
    regressor = make_regressor(method=method, preprocess="sg:5:2:0", wavelengths=wavelengths).fit(
        x[:25], y[:25]
    )
    settings = Settings(
        y="y", sizes="1-3", nested=3, method=method, preprocess="sg:5:2:0", **FAST_SETTINGS
    )
    result = fit(Spectra.from_arrays(x[:25], wavelengths, {"y": y[:25]}), settings)
    assert regressor.model_.compute_short_hash() == result.model().compute_short_hash()
    expected = predict(result, Spectra.from_arrays(x[25:], wavelengths)).predicted[:, 0]
    assert_allclose(pickle.loads(pickle.dumps(regressor)).predict(x[25:]), expected)


def test_scaling_in_a_pipeline_changes_no_prediction():
    x, y = make_mixtures()
    pipeline = make_pipeline(StandardScaler(), make_regressor()).fit(x, y)
    assert_allclose(pipeline.predict(x), make_regressor().fit(x, y).predict(x), rtol=1e-9)


def test_cross_validation_with_groups_and_grid_search():
    x, y = make_mixtures(row_count=60)
    groups = np.arange(60) // 2
    scores = cross_val_score(
        make_regressor(), x, y, groups=groups, cv=GroupKFold(3), params={"groups": groups}
    )
    assert scores.min() > 0.9
    assert make_regressor().fit(x, y, groups).fit_.groups.tolist() == groups.tolist()
    search = GridSearchCV(make_regressor(), {"sizes": ["1", "3"]}, cv=3).fit(x, y)
    assert search.best_params_ == {"sizes": "3"}


@pytest.mark.parametrize("min_t", [0, 1000])
def test_mean_is_predicted_without_recommended_model(min_t):
    x = make_mixtures()[0]
    y = np.random.default_rng(0).normal(size=30)
    with pytest.warns(UserWarning, match="every prediction is the mean"):
        regressor = make_regressor(settings=FAST_SETTINGS | {"min_t": min_t}).fit(x, y)
    assert regressor.model_ is None
    assert (regressor.fit_ is None) == bool(min_t)
    assert_allclose(regressor.predict(x), y.mean())


@pytest.mark.filterwarnings("ignore:No model is recommended")
def test_mean_uses_only_calibration_rows():
    x = make_mixtures()[0]
    y = np.random.default_rng(0).normal(size=30)
    y[0] = 1000
    for min_t in (0, 1000):
        regressor = make_regressor(settings=FAST_SETTINGS | {"y_max": 10, "min_t": min_t}).fit(x, y)
        assert_allclose(regressor.predict(x), y[1:].mean())


def test_invalid_setting_raises_value_error():
    with pytest.raises(ValueError, match="give sizes from 1 to 8"):
        make_regressor(sizes="9").fit(*make_mixtures())
    with pytest.raises(ValueError, match="cannot classify"):
        make_regressor(method="plsda").fit(make_mixtures()[0], np.arange(30) % 2)


@pytest.mark.parametrize("flat_rows", [slice(1), slice(None)])
def test_rejected_spectrum_raises_value_error(flat_rows):
    x, y = make_mixtures()
    regressor = make_regressor(preprocess="snv", nested=0).fit(x, y)
    x[flat_rows] = 1
    with pytest.raises(ValueError, match="flat spectrum"):
        regressor.predict(x)


WAVELENGTHS = 922 - 2 * np.arange(12)


@pytest.mark.parametrize("format_heading", [int, str, "{:.1f} nm".format, "X{}".format])
def test_dataframe_headings_are_the_wavelengths(format_heading):
    x, y = make_mixtures()
    frame = pd.DataFrame(x, columns=[format_heading(value) for value in WAVELENGTHS])
    settings = FAST_SETTINGS | {"x_from": 904}
    regressor = make_regressor(settings=settings).fit(frame, y)
    expected = make_regressor(settings=settings, wavelengths=WAVELENGTHS).fit(x, y)
    assert regressor.model_.labels == expected.model_.labels
    reordered = pd.DataFrame(x, columns=WAVELENGTHS).iloc[:, ::-1]
    for table in (frame, reordered):
        assert_allclose(regressor.predict(table), expected.predict(x))
    with pytest.raises(ValueError, match=regressor.model_.labels[0]):
        regressor.predict(pd.DataFrame(x, columns=WAVELENGTHS + 1))


@pytest.mark.parametrize(
    "headings", [range(12), [f"x{index}" for index in range(12)], list("abcdefghijkl")]
)
def test_other_headings_are_not_wavelengths(headings):
    x, y = make_mixtures()
    frame = pd.DataFrame(x, columns=headings)
    regressor = make_regressor(wavelengths=WAVELENGTHS).fit(frame, y)
    assert_allclose(
        regressor.predict(frame), make_regressor(wavelengths=WAVELENGTHS).fit(x, y).predict(x)
    )


def test_inconsistent_headings_raise():
    x, y = make_mixtures()
    frame = pd.DataFrame(x, columns=WAVELENGTHS.astype(str))
    with pytest.raises(ValueError, match=r"wavelengths\[0\]=900 conflicts with the heading 922"):
        make_regressor(wavelengths=WAVELENGTHS[::-1]).fit(frame, y)
    with pytest.raises(ValueError, match="'fat' of X is not a wavelength"):
        make_regressor().fit(frame.assign(fat=y), y)


def test_conflict_between_settings_and_named_parameter_raises():
    x, y = make_mixtures()
    with pytest.raises(ValueError, match=r"sizes='1-3' conflicts with settings\['sizes'\]='2'"):
        make_regressor(settings=FAST_SETTINGS | {"sizes": "2"}).fit(x, y)
    regressor = WavepickRegressor(settings=FAST_SETTINGS | {"sizes": "2"}, nested=0)
    assert regressor.fit(x, y).fit_.settings.sizes == "2"
    with pytest.raises(ValueError, match="conflicts with settings"):
        GridSearchCV(regressor, {"sizes": [Settings().sizes]}, cv=3).fit(x, y)
    with pytest.raises(ValueError, match="conflicts with `groups`"):
        make_regressor(settings=FAST_SETTINGS | {"group": "none"}).fit(x, y, np.arange(30) // 2)
