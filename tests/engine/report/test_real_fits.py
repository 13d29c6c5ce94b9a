"""End-to-end tests of real fits through the fit file, the summary and prediction."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from wavepick.engine import Settings, fit, load, predict, read, save
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.report.formats import FORMATS, render
from wavepick.engine.report.formats.json import serialize_report
from wavepick.engine.report.summary import summarise

FAST_SETTINGS = {
    "y": "fat",
    "method": "glm",
    "sizes": "1-4",
    "spacing": 5,
    "evaluate": 20,
    "keep": 5,
    "workers": 1,
}


def fit_and_reload(directory, **settings):
    settings = Settings(**{**FAST_SETTINGS, "test": "set=test", **settings})
    save(fit(read("sample:tecator"), settings), directory / "fit.wpk")
    return load(directory / "fit.wpk")


@pytest.mark.parametrize("power", [0, 1])
def test_searched_model_matches_statsmodels(tmp_path, power):
    result = fit_and_reload(tmp_path, weight_power=power, nested=0, x_from=880, exclude="3")
    rank = next(rank for rank, model in enumerate(result.models, 1) if model.is_least_squares)
    columns = result.data.axis.find_columns(result.model(rank).labels)
    design = sm.add_constant(result.data.values[:, columns])
    rows = result.get_rows(RowRole.CALIBRATION)
    y = result.data.reference("fat")[rows]
    scale = 1 / np.mean(y**-power)
    oracle = sm.WLS(y, design[rows], scale * y**-power).fit()
    document = serialize_report(summarise(result, rank))
    terms = document["parameters"]["terms"]
    regression, _, total = document["anova"]["sources"]
    assert_allclose([term["se"] for term in terms], oracle.bse, rtol=1e-7)
    assert_allclose([term["p"] for term in terms], oracle.pvalues, rtol=1e-5)
    assert_allclose(
        [regression["f"], total["sum_of_squares"]], [oracle.fvalue, oracle.centered_tss]
    )
    weights = scale * np.clip(oracle.predict(design), y.min(), y.max()) ** -power
    expected = oracle.get_prediction(design, weights=weights).conf_int(obs=True)
    results = predict(result, result.data, rank)
    assert_allclose(np.hstack([results.lower, results.upper]), expected, atol=1e-6)


def test_every_model_kind_reproduces_test_rmse_and_renders(tmp_path):
    result = fit_and_reload(
        tmp_path,
        y=["fat", "protein"],
        method="glm,pls,pcr,kpls,ann",
        factors=2,
        nested=3,
        components=3,
        preprocess="sg:7:2:1+msc",
        specific="2,912,930",
        max_predictors=5,
        validation="random-worst",
    )
    rank_by_kind = {model.kind: rank for rank, model in enumerate(result.models, 1)}
    assert len(rank_by_kind) == 9
    for rank in rank_by_kind.values():
        results = predict(result, result.data.take(result.get_rows(RowRole.TEST)), rank)
        for target, statistics in enumerate(result.model(rank).statistics):
            assert results.merit(target).rmse == pytest.approx(statistics["test_rmse"])
        assert (results.lower < results.upper).all()
        report = summarise(result, rank)
        assert all(results.model_hash in render(report, name) for name in FORMATS)
