import numpy as np

from support.synthetic_datasets import add_classes, add_columns, make_mixtures, run_fast_fit
from wavepick.engine.report.overview import format_recommendation_lines
from wavepick.tui.messages import format_with_flags


def fit_and_format_recommendation(data, **settings):
    lines = format_recommendation_lines(run_fast_fit(data, **settings))
    return " ".join(map(format_with_flags, lines))


def test_classifier_recommendation_reports_expected_accuracy():
    data = add_classes(make_mixtures(40))
    grades = ["mid", "high", *data.get_column("grade")[2:]]  # two of forty are labelled wrongly
    text = fit_and_format_recommendation(
        add_columns(data, grade=grades), y="grade", method="plsda", factors=5
    )
    assert "score highest for 95% of them" in text


def test_model_at_max_factors_suggests_more_factors():
    assert "a larger --factors" in fit_and_format_recommendation(
        make_mixtures(), method="pls", factors=2
    )
    assert "a larger --factors" not in fit_and_format_recommendation(
        make_mixtures(), method="pls", factors=12
    )


def test_missing_recommendation_suggests_more_methods():
    noise = add_columns(make_mixtures(), y=np.random.default_rng(0).normal(size=40))
    assert "--method auto may" in fit_and_format_recommendation(noise)
    assert "may find" not in fit_and_format_recommendation(noise, method="pls,pcr", factors=3)
