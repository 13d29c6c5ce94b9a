"""Statistics against statsmodels, and coefficients against NIST's certified values."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.regression.linear_model import OLS, WLS

from support import glm_reference
from support.glm_reference import filter_models, fit_glm_arrays, get_coefficients, make_mixtures
from support.resources import require_shared_file


def compute_standard_errors(model):
    """Return the coefficients' standard errors. The intercept is the prediction at x = 0."""
    intercept_leverage = model.leverage(np.zeros((1, model.size)))
    variances = np.append(intercept_leverage, (model.leverage.basis**2).sum(axis=1))
    return model.statistics[0]["se"] * np.sqrt(variances)


@pytest.mark.parametrize("power", [0, 1, 2, -1.5])
def test_statistics_agree_with_statsmodels(power):
    x, y = make_mixtures()
    weights = glm_reference.compute_weights(y, power)
    for model in fit_glm_arrays(x, y, sizes="1-8", keep=2, weight_power=power).models:
        design = glm_reference.build_design_matrix(x[:, model.inputs])
        statistics = model.statistics[0]
        expected = (WLS(y, design, weights) if power else OLS(y, design)).fit()
        assert_allclose(model.weighting(y), weights)
        assert_allclose(get_coefficients(model), expected.params, rtol=1e-9)
        assert_allclose(compute_standard_errors(model), expected.bse, rtol=1e-9)
        assert_allclose(
            [statistics["r2"], statistics["se"] ** 2, statistics["f"], statistics["dof"]],
            [expected.rsquared, expected.scale, expected.fvalue, expected.df_resid],
            rtol=1e-9,
        )
        # The statsmodels likelihood has a weight term, which is the same for every model.
        for key in ("aicc", "bic"):
            criterion = expected.info_criteria(key.replace("aicc", "aic"), dk_params=1)
            k = model.size + 2
            correction = 2 * k * (k + 1) / (len(y) - k - 1) if key == "aicc" else 0
            assert statistics[key] == pytest.approx(criterion + correction + np.log(weights).sum())
        if not power:
            press = expected.get_influence().ess_press
            assert statistics["pred_r2"] == pytest.approx(1 - press / expected.centered_tss)


def count_correct_digits(actual, certified):
    return -np.log10(max(np.abs(actual / certified - 1).max(), 1e-15))


@pytest.mark.parametrize(
    "name",
    ["Norris", "Pontius", "Longley", "Filip", *(f"Wampler{number}" for number in range(1, 6))],
)
def test_nist_coefficients_are_at_least_as_accurate_as_lstsq(name):
    text = require_shared_file(f"nist/{name}.dat").read_text(encoding="utf-8")
    certified, certified_errors = np.array(
        re.findall(r"^\s+B\d+ +(\S+) +(\S+)\s*$", text, re.M), float
    ).T
    table = np.loadtxt(text.splitlines()[60:])
    y = table[:, 0]
    x = table[:, 1:]
    size = len(certified) - 1
    x = x if x.shape[1] == size else x ** np.arange(1, size + 1)
    line = ",".join(map(str, [size, *range(size)]))
    (model,) = filter_models(fit_glm_arrays(x, y, sizes="1", specific=line), "Specific")
    # With the default rcond, lstsq truncates Filip's rank and has no correct digit.
    expected = np.linalg.lstsq(glm_reference.build_design_matrix(x), y, rcond=0)[0]
    assert count_correct_digits(get_coefficients(model), certified) >= max(
        count_correct_digits(expected, certified), 7
    )
    if certified_errors.all():
        assert count_correct_digits(compute_standard_errors(model), certified_errors) >= 7
