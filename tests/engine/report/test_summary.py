from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from support.fit_factories import make_fit, make_spectra
from support.latent_fits import find_rank, get_latent_fit
from wavepick.engine.errors import SettingsError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.predictors import Leverage, LinearPredictor
from wavepick.engine.report.formats import json as json_format
from wavepick.engine.report.formats import render
from wavepick.engine.report.summary import SummaryOptions, summarise
from wavepick.engine.validation.metrics import compute_fit_statistics, iter_model_statistics

MODEL_COLUMNS = [2, 5, 11]


def add_sample_column(fit, groups):
    columns = fit.data.columns | {"sample": tuple(map(str, groups))}
    return replace(
        fit, data=replace(fit.data, columns=columns, group_column="sample"), groups=groups
    )


def serialize_summary(fit, rank=None, **options):
    return json_format.serialize_report(summarise(fit, rank, SummaryOptions(**options)))


def get_column(records, key):
    return [record[key] for record in records]


@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize("confidence", ["90", "95", "99", "99.9", "99.99"])
def test_coefficients_and_anova_agree_with_statsmodels(power, confidence):
    fit = make_fit(power=power, roles=[0] * 30 + [1, 2, 3, 4, 5] * 2)
    y = fit.data.reference("fat")[:30]
    weights = y**-power / np.mean(y**-power)
    oracle = sm.WLS(y, sm.add_constant(fit.data.values[:30, MODEL_COLUMNS]), weights).fit()
    document = serialize_summary(fit, confidence=confidence)
    terms = document["parameters"]["terms"]
    sources = document["anova"]["sources"]
    lower, upper = oracle.conf_int(1 - float(confidence) / 100).T
    expected = {"value": oracle.params, "se": oracle.bse, "t": oracle.tvalues, "p": oracle.pvalues}
    for key, values in {**expected, "lower": lower, "upper": upper}.items():
        assert_allclose(get_column(terms, key), values, rtol=1e-8)
    assert get_column(terms, "term") == ["Constant", "1004", "1010", "1022"]
    assert_allclose(
        get_column(sources, "sum_of_squares"), [oracle.ess, oracle.ssr, oracle.centered_tss]
    )
    assert_allclose(get_column(sources[:2], "mean_square"), [oracle.mse_model, oracle.mse_resid])
    assert get_column(sources, "df") == [3, 26, 29]
    assert_allclose([sources[0]["f"], sources[0]["p"]], [oracle.fvalue, oracle.f_pvalue])


def test_statistics_match_published_values():
    se = 0.6405
    fit = make_fit(sets=[[2]])
    (statistics,) = iter_model_statistics(compute_fit_statistics([se**2 * 294], 2961.6342, 301, 7))
    model = replace(
        fit.models[0],
        predictor=LinearPredictor(np.zeros(1), np.array([[1.408300609]])),
        leverage=Leverage(np.zeros(1), np.array([[1.490640133 / se]]), 1 / 301),
        statistics=(statistics,),
    )
    document = serialize_summary(replace(fit, models=(model,)))
    published = [0.9592756, se, 1154.2112, 595.41678, 624.58051, 654.85546, 294]
    assert_allclose(list(document["fit_statistics"].values()), published, rtol=5e-7)
    term = document["parameters"]["terms"][1]
    assert_allclose([term["lower"], term["upper"]], [-1.52537709, 4.341978310], rtol=1e-8)
    assert term["p"] == pytest.approx(0.34556, abs=1e-5)


def test_summary_has_title_and_headline_rmse():
    document = serialize_summary(make_fit(), 2)
    assert document["title"] == "Rank 2 GLM2(1004,1010)"
    assert (document["observations"], document["headline_rmse"]) == (40, 0.25)
    assert document["recommendation"]["recommended"] == "Rank 1 GLM3(1004,1010,1022)"


SWITCHES = [
    name for name in SummaryOptions.model_fields if SummaryOptions.get_section(name) == "Sections"
]


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_section_has_its_own_switch(switch):
    fit = add_sample_column(make_fit(), np.arange(40) // 2)
    fit = replace(fit, models=fit.models + make_fit(preprocess="snv").models)
    options = SummaryOptions(**{name: name == switch for name in SWITCHES})
    keys = [section.key for section in summarise(fit, 1, options).sections]
    assert keys == (["details", "settings"] if switch == "details" else [switch])


@pytest.mark.parametrize("confidence", [95, 0.95, "95%", " 95.0 ", "0,95"])
def test_confidence_accepts_percentages_and_fractions(confidence):
    assert SummaryOptions(confidence=confidence).confidence == "95"


@pytest.mark.parametrize("confidence", ["80", "high", "nan", ""])
def test_unsupported_confidence_is_rejected(confidence):
    with pytest.raises(SettingsError, match=r"99\.99"):
        SummaryOptions(confidence=confidence)


def test_non_least_squares_model_has_no_t_p_or_anova():
    fit = make_fit()
    document = serialize_summary(
        replace(fit, models=(replace(fit.models[0], is_least_squares=False),))
    )
    assert list(document["parameters"]["terms"][0]) == ["term", "value"]
    assert "anova" not in document


def test_metrics_are_reported_with_and_without_excluded_rows():
    roles = np.array(
        [RowRole.CALIBRATION] * 30 + [RowRole.TEST] * 8 + [RowRole.EXCLUDED_TEST, RowRole.EXCLUDED]
    )
    fit = replace(make_fit(roles=roles), exclusions={"39": "spilt", "40": ""})
    errors = (
        fit.data.reference("fat") - fit.model().predictor(fit.data.values[:, MODEL_COLUMNS])[:, 0]
    )
    document = serialize_summary(fit)
    rmse = document["merit"]["figures"][1]
    for key, rows in {
        "calibration": errors[:30],
        "test": errors[30:38],
        "test_all": errors[30:39],
    }.items():
        assert rmse[key] == pytest.approx(np.mean(rows**2) ** 0.5)
    assert document["details"]["left_out"] == [
        {"id": "39", "reason": "excluded from the test: spilt"},
        {"id": "40", "reason": "excluded"},
    ]
    assert document["details"]["data_sha256"] == fit.data.compute_sha256()
    assert document["details"]["coverage"][0]["search"] == "exact over 14 of 20 columns"


def test_low_rpd_is_noted():
    assert "RPD is low" in serialize_summary(make_fit(), 3)["merit"]["notes"][-1]
    assert "RPD is low" not in serialize_summary(make_fit(), 1)["merit"]["notes"][-1]


def test_quintile_bounds_are_percentiles_of_the_calibration():
    fit = make_fit(roles=[0] * 35 + [1] * 5)
    rows = serialize_summary(fit)["prediction_statistics"]["quintiles"]
    expected = np.percentile(fit.data.reference("fat")[:35], [20, 40, 60, 80, 100])
    assert_allclose(get_column(rows, "to"), expected)


def test_repeat_scans_give_repeatability_and_reproducibility():
    fit = make_fit(make_spectra(day=["Mon", "mon ", "Tue", "Tue"] * 10))
    with pytest.raises(SettingsError, match="Fit with `group`"):
        serialize_summary(fit, reproducibility="day")
    assert "repeatability" not in serialize_summary(
        replace(fit, groups=np.arange(40) // 4)
    )  # only inferred
    fit = add_sample_column(fit, np.arange(40) // 4)
    scans = fit.model().predictor(fit.data.values[:, MODEL_COLUMNS]).reshape(10, 2, 2)
    (repeatability,) = serialize_summary(fit)["repeatability"]["figures"]
    assert repeatability["sd"] == pytest.approx(
        scans.reshape(10, 4).var(axis=1, ddof=1).mean() ** 0.5
    )
    within, between = serialize_summary(fit, reproducibility="Day")["repeatability"]["figures"]
    assert within["sd"] == pytest.approx(scans.var(axis=2, ddof=1).mean() ** 0.5)
    assert (within["dof"], between["dof"]) == (20, 10)


def test_abstract_reports_range_errors_and_caveats():
    roles = np.array([RowRole.CALIBRATION] * 30 + [RowRole.TEST] * 9 + [RowRole.EXCLUDED_TEST])
    data = make_spectra()
    data = replace(data, values=data.values[[*range(30), 0, *range(31, 40)]])
    fit = make_fit(data, roles=roles)
    y = data.reference("fat")
    errors = y - fit.model().predictor(data.values[:, MODEL_COLUMNS])[:, 0]
    description, performance = summarise(fit).abstract
    assert f"fat from {y[:30].min():.6g} to {y[:30].max():.6g}" in description
    assert "linear in 3 wavelengths, and was fitted to 30 spectra" in description
    assert "excluded 1 row." in description
    test_rmse, all_rmse = (np.mean(errors[30:end] ** 2) ** 0.5 for end in (39, 40))
    assert "(RMSE) of 0.25 in fat" in performance
    assert f"is {test_rmse:.4g} ({all_rmse:.4g} with the excluded ones)" in performance
    assert performance.endswith("which cause optimistic bias: 1.")
    assert "not the recommended model" in summarise(fit, 2).abstract[1]


def test_classes_share_sections_and_stack_lists_members_once():
    fit = get_latent_fit("coffees")
    stack = fit.model()
    document = serialize_summary(fit)
    assert [key for key in document if ":" in key] == []
    assert (
        get_column(document["parameters"]["members"], "weight") == stack.predictor.weights.tolist()
    )
    r2, *other_rows = document["fit_statistics"]["figures"]
    assert [r2[f"class:{name}"] for name in stack.targets] == get_column(stack.statistics, "r2")
    assert get_column(other_rows, "figure") == ["SE", "DOF"]
    assert document["confusion"]["accuracy:cv"] == stack.statistics[0]["accuracy"]
    plsda_document = serialize_summary(fit, find_rank(fit, "PLSDA3"))
    assert plsda_document["prediction_statistics"]["method"] == "leave-one-out, by row"
    assert [key for key in plsda_document if ":" in key] == [
        f"parameters:{y}" for y in stack.targets
    ]


def test_inapplicable_statistic_is_null_in_json_and_omitted_from_text():
    fit = get_latent_fit("two")
    assert serialize_summary(fit)["fit_statistics"]["aicc"] is None
    assert "AICc" not in render(summarise(fit), "txt")
