from dataclasses import replace

import pytest

from support.fit_factories import make_fit
from wavepick.engine.errors import SettingsError
from wavepick.engine.models.model import ClassLimits
from wavepick.engine.report.model_table import MODEL_COLUMNS, build_model_table, sort_ranks


def test_model_columns_are_stable():
    assert " ".join(MODEL_COLUMNS) == (
        "rank y kind size predictors preprocess r2 se f aicc bic mdl dof pred_r2 pred_se pred_f "
        "pred_aicc pred_bic pred_mdl pred_dof median_err avg_err q1_err q2_err q3_err q4_err "
        "q5_err rmsecv expected_rmse test_rmse accuracy recommended"
    )


def test_rows_keep_rank_and_leave_inapplicable_cells_empty():
    columns = ["rank", "y", "predictors", "dof", "test_rmse", "recommended"]
    assert build_model_table(make_fit(), [2, 1], columns).to_csv().splitlines()[1:] == [
        "2,fat,1004 1010,37,,",
        "1,fat,1004 1010 1022,36,,yes",
    ]


@pytest.mark.parametrize(
    ("key", "order"),
    [("rank", [1, 2, 3]), ("size", [2, 1, 3]), ("Pred-R2", [3, 1, 2]), ("bic", [3, 1, 2])],
)
def test_sort_ranks_puts_best_first(key, order):
    fit = make_fit(sets=[[2, 5], [2], [2, 5, 11]])
    assert sort_ranks(fit, key) == order
    assert sort_ranks(fit, key, reverse=True) == order[::-1]


def test_missing_values_sort_last_in_both_directions():
    fit = make_fit()
    statistics = [{}, {"expected_rmse": 2.0}, {"expected_rmse": 1.0}]
    models = [
        replace(model, statistics=(metrics,))
        for model, metrics in zip(fit.models, statistics, strict=True)
    ]
    fit = replace(fit, models=tuple(models))
    assert sort_ranks(fit, "expected_rmse") == [3, 2, 1]
    assert sort_ranks(fit, "expected_rmse", reverse=True) == [2, 3, 1]


def test_mistyped_sort_key_gets_suggestion():
    with pytest.raises(SettingsError, match="Did you mean rmsecv"):
        sort_ranks(make_fit(), "rmscv")


def test_classifier_has_one_row_without_per_class_statistics():
    fit = make_fit()
    names = ("a", "b")
    statistics = ({"r2": 0.9, "accuracy": 0.8}, {"r2": 0.1, "accuracy": 0.8})
    model = replace(
        fit.models[0], targets=names, statistics=statistics, classes=ClassLimits(names, 0, 1)
    )
    table = build_model_table(replace(fit, models=(model,)), columns=["y", "r2", "accuracy"])
    assert table.rows == [["fat", None, 0.8]]
