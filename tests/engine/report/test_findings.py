"""The table and charts of every diagnostic, on fits of the bundled samples."""

import json
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from support.latent_fits import find_rank, get_latent_fit
from support.latent_reference import fit_arrays, load_sample, make_mixtures
from wavepick.engine.errors import DataError, SettingsError, Stopped
from wavepick.engine.latent.explore import explore
from wavepick.engine.latent.explore_options import ExploreOptions
from wavepick.engine.prediction import predict
from wavepick.engine.report import formats
from wavepick.engine.report.charts.models import FitCharts
from wavepick.engine.report.diagnostics.catalogue import (
    build_diagnostics_report,
    diagnose,
    get_applicable_diagnostics,
)
from wavepick.engine.report.diagnostics.exploration import EXPLORATION_REPORTS, ExplorationReporter
from wavepick.engine.report.diagnostics.options import DiagnosticOptions
from wavepick.tui.app.widgets.plot import TerminalPlot

OPTIONS = DiagnosticOptions(shuffles=19)


def assert_charts_render(result):
    for lazy_chart in (*result.charts[:3], *result.charts[3:][-1:]):
        chart = lazy_chart.build_chart({"3"})
        assert np.isfinite([chart.x.low, chart.x.high, chart.y.low, chart.y.high]).all()
        assert len(TerminalPlot(chart, 40, 8).render_lines()) == 8
        if cursor_points := chart.cursor_points:
            assert (np.diff(cursor_points.x) >= 0).all()
            assert all(
                "nan" not in cursor_points.describe_point(index)
                for index in range(len(cursor_points.x))[:80]
            )


@pytest.mark.parametrize(
    ("name", "model"),
    [
        *(("every", model) for model in ("PLS1", "PCR3", "KPLS2", "ANN2", "T2-PLS3", "UVE-PLS3")),
        *(("two", model) for model in ("PLS4", "Stack")),
        ("coffee", "PLSDA4"),
        ("coffees", "Stack"),
    ],
)
def test_applicable_diagnostics_run_and_render(name, model):
    fit = get_latent_fit(name)
    rank = find_rank(fit, model)
    names = [
        diagnostic.name
        for diagnostic in get_applicable_diagnostics(fit, rank)
        if (model, diagnostic.name) != ("ANN2", "chance")
    ]
    results = diagnose(fit, rank, names, OPTIONS)
    document = json.loads(formats.render(build_diagnostics_report(fit, rank, results), "json"))
    assert all(document[name][results[name].table.key] for name in names)
    for result in results.values():
        assert_charts_render(result)


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"components": 1}])
def test_exploration_reports_render(options):
    data = load_sample("tecator").take(range(40))
    options = ExploreOptions(**options)
    reporter = ExplorationReporter(data, options, explore(data, options, {"3"}))
    for build_result in EXPLORATION_REPORTS.values():
        assert_charts_render(build_result(reporter))


def test_factor_table_matches_model_statistics():
    fit = get_latent_fit("two")
    rank = find_rank(fit, "PLS3")
    rows = diagnose(fit, rank, ["factors"])["factors"].to_table().to_records()
    (row,) = (row for row in rows if (row["y"], row["factors"]) == ("protein", 3))
    expected = fit.model(rank).statistics[1]
    assert (row["rmsecv"], row["rmsep"]) == pytest.approx(
        (expected["rmsecv"], expected["test_rmse"])
    )


def test_factor_rule_determines_suggested_count():
    fit = get_latent_fit("two")
    fit = replace(fit, settings=fit.settings.replace(factor_rule="randomisation"))
    result = diagnose(fit, find_rank(fit, "PLS3"), ["factors"])["factors"]
    entries = {entry.key: entry.value for entry in result.entries}
    assert entries["suggested"] == entries["randomisation"]
    assert f"randomisation {entries['suggested']} (suggested)" in result.summary


def test_excluded_sample_does_not_affect_axis_range():
    data = load_sample("tecator").take(range(40))
    data = replace(data, values=data.values * np.where(np.arange(40) == 2, 50, 1)[:, None])
    reporter = ExplorationReporter(data, ExploreOptions(), explore(data, excluded_ids={"3"}))
    for title in ("Scores", "Q and T2", "Outlier map", "Residuals"):
        chart = EXPLORATION_REPORTS[title](reporter).charts[0].build_chart({"3"})
        index = chart.cursor_points.find_index(2)
        assert not chart.y.low < chart.cursor_points.y[index] < chart.y.high
        assert chart.cursor_points.describe_point(index).startswith("Sample 3 (excluded)")


def test_progress_is_monotonic_and_stop_raises():
    fit = get_latent_fit("two")
    stop = Event()
    fractions = []

    def record_progress(event):
        fractions.append(event.fraction)
        if event.stage == "Chance" and event.fraction > 0.7:
            stop.set()

    with pytest.raises(Stopped):
        diagnose(fit, find_rank(fit, "PLS4"), ["vip", "chance"], OPTIONS, record_progress, stop)
    assert fractions == sorted(fractions)
    assert 0.7 < fractions[-1] < 0.8


def test_unsupported_diagnostic_raises_only_when_requested_by_name():
    x, amounts = make_mixtures(20, 6)
    fit = fit_arrays(x, amounts[:, 0], "pls", factors=2)
    assert "polish" not in diagnose(fit, 2)
    with pytest.raises(SettingsError, match="PoLiSh"):
        diagnose(fit, 2, ["polish"])


def test_transferred_fit_is_rejected():
    fit = get_latent_fit("two")
    with pytest.raises(DataError, match="was transferred"):
        diagnose(replace(fit, source=fit), find_rank(fit, "PLS4"))


def test_class_chart_marks_misclassified_rows():
    fit = get_latent_fit("coffee")
    rank = find_rank(fit, "PLSDA1")
    is_misclassified = np.array(predict(fit, fit.data, rank).classes) != fit.data.get_column(
        "origin"
    )
    chart = FitCharts(fit).build_predicted_chart(rank, 0.95, ())
    (marked,) = (series for series in chart.series if series.label == "wrong or none")
    assert (
        set(chart.cursor_points.keys[marked.x.astype(int) - 1])
        == set(np.flatnonzero(is_misclassified))
        != set()
    )
    assert [band[0] for band in chart.bands] == ["Brasil", "Ethiopia", "Vietnam"]
