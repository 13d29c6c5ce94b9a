from dataclasses import replace

import numpy as np
import pytest

from support.fit_factories import make_fit, make_spectra
from support.synthetic_datasets import run_fast_fit
from wavepick.engine.models.fit_result import Finalist, Recommendation
from wavepick.engine.report.answer import iter_cautions, list_finalists
from wavepick.engine.report.charts.models import FitCharts
from wavepick.engine.report.formats import render
from wavepick.engine.report.formats.json import serialize_report
from wavepick.engine.report.summary import summarise


@pytest.fixture(scope="module")
def stacked_fit():
    return run_fast_fit(make_spectra(), y="fat", method="glm,gp", nested=3)


def find_kind_rank(fit, kind):
    return [model.kind for model in fit.models].index(kind) + 1


def test_model_with_two_roles_has_one_error():
    finalists = (Finalist("most_accurate", 1, 0.3), Finalist("few_wavelengths", 1, 0.2))
    recommendation = Recommendation(1, "", 1, 0.2, 1.0, finalists=finalists)
    rows = list_finalists(replace(make_fit(), recommendation=recommendation))
    assert [(row.rmse, row.recommended) for row in rows] == [(0.2, True)] * 2


@pytest.mark.parametrize(("baseline_rmse", "expected"), [(2.96, ["RPD 2.9;"]), (3.0, [])])
def test_low_rpd_is_only_fit_for_screening(baseline_rmse, expected):
    fit = replace(make_fit(), recommendation=Recommendation(1, "", 1, 1.0, baseline_rmse))
    for caution, text in zip(iter_cautions(fit), expected, strict=True):
        assert "only fit for screening" in caution
        assert text in caution


@pytest.mark.parametrize(("nested_std", "expected"), [(0.02, "higher"), (2.0, "lower")])
def test_disagreement_of_the_test_error_is_reported(nested_std, expected):
    errors = np.random.default_rng(0).normal(0, nested_std, 28)
    fit = replace(make_fit(roles=[0] * 28 + [1] * 12), headline_errors={"fat": errors})
    assert f"significantly {expected} than" in list(iter_cautions(fit))[-1]


def test_summary_displays_one_expected_error_and_keeps_json_keys(stacked_fit):
    report = summarise(stacked_fit)
    text = render(report, "txt")
    assert "Few wavelengths" in text
    assert "Headline RMSE" not in text
    section = serialize_report(report)["recommendation"]
    assert section["headline_rmse"] == stacked_fit.recommendation.headline_rmse
    assert {"plain", "expected_rmse", "finalists"} <= section.keys()


def test_ensemble_is_one_member_of_a_stack(stacked_fit):
    report = summarise(stacked_fit, find_kind_rank(stacked_fit, "Stack"))
    members = serialize_report(report)["parameters"]["members"]
    assert [member["rank"] for member in members if member["name"] == "GP"] == [
        find_kind_rank(stacked_fit, "GP")
    ]
    assert sum(member["weight"] for member in members) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["GP", "Stack"])
def test_relevance_is_charted(stacked_fit, kind):
    rank = find_kind_rank(stacked_fit, kind)
    chart = FitCharts(stacked_fit).build_selection_chart(rank)
    heights = chart.series[0].y - chart.y.low
    expected = stacked_fit.model(find_kind_rank(stacked_fit, "GP")).relevance
    np.testing.assert_allclose(heights / heights.sum(), expected, atol=1e-12)
    sections = summarise(stacked_fit, rank).sections
    assert any("relevance" in figure.caption for section in sections for figure in section.figures)
