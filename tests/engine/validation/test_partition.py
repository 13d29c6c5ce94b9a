"""Row roles, and the checks of the calibration set."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.synthetic_datasets import (
    add_classes,
    add_columns,
    make_mixtures,
    make_partitioned_dataset,
    run_fast_fit,
)
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.validation.nested_folds import build_outer_folds


def test_rare_classes_are_listed_in_notes():
    grades = ["a", "b"] * 4 + ["solo", "late"]
    data = make_mixtures(10, grade=grades, set=["cal"] * 9 + ["test"])
    assert make_partitioned_dataset(data, y="grade", method="plsda", test="set=test").notes == [
        "Classes with no calibration row, which no model can predict: late.",
        "Classes with one sample, which validation always misclassifies: solo.",
    ]


def test_reference_range_is_rejected_for_classes():
    with pytest.raises(SettingsError, match="no range"):
        make_partitioned_dataset(
            make_mixtures(9, grade=[1, 2, 3] * 3), y="grade", method="plsda", y_min=2
        )


def test_too_few_rows_error_names_reference_with_missing_values():
    data = make_mixtures(8, z=[1, 2, 3, 4, *["n.d."] * 4])
    with pytest.raises(DataError, match=r"leaves 4 rows.* no value for z: 4 rows"):
        make_partitioned_dataset(data, y=("y", "z"))


def test_group_column_with_too_few_samples_is_rejected():
    with pytest.raises(SettingsError, match="fewer than 3 samples"):
        make_partitioned_dataset(make_mixtures(day=["a", "b"] * 20), group="day")


def test_exclusion_does_not_change_test_set():
    baseline = make_partitioned_dataset(make_mixtures(), test="kennard-stone")
    calibration_row = baseline.get_rows(RowRole.CALIBRATION)[0]
    test_row = baseline.get_rows(RowRole.TEST)[0]
    expected = baseline.roles.copy()
    expected[[calibration_row, test_row]] = RowRole.EXCLUDED, RowRole.EXCLUDED_TEST
    dataset = make_partitioned_dataset(
        make_mixtures(), test="kennard-stone", exclude=f"s{calibration_row}, S{test_row}"
    )
    assert_array_equal(dataset.roles, expected)


def test_missing_and_out_of_range_rows_are_counted():
    dataset = make_partitioned_dataset(
        add_columns(make_mixtures(10), y=["<0.05", "", 0, 1, 3, 4, 5, 6, 7, 9]),
        y_min=2,
        y_max=8,
        include_below=0.5,
    )
    assert dataset.roles.tolist() == [4, 4, 0, 5, 0, 0, 0, 0, 0, 5]
    assert "2 rows (found '<0.05')" in dataset.notes[0]
    assert "reference range: 2 rows" in dataset.notes[1]


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (make_mixtures(4), {}, "leaves 4 rows"),
        (make_mixtures(6), {"exclude": "S0,S1"}, "leaves 4 rows"),
        (make_mixtures(6), {"test": "kennard-stone:50%"}, "leaves 3 rows"),
        (make_mixtures(y=2.5), {}, "every calibration row has the value 2.5"),
        (
            make_mixtures(y=[1] * 39 + [2]),
            {"exclude": "S39"},
            "every calibration row has the value 1",
        ),
        (add_classes(make_mixtures()), {"y": "grade"}, "classify with method='all'"),
        (
            add_classes(make_mixtures()),
            {"y": "grade", "method": "plsda", "test": "grade=low,mid"},
            "every calibration row is of class 'high'",
        ),
    ],
)
def test_too_few_rows_or_constant_target_is_rejected(data, settings, message):
    with pytest.raises(DataError, match=message):
        make_partitioned_dataset(data, **settings)


@pytest.mark.parametrize("settings", [{"exclude": "S0"}, {"test": "id=S0"}])
def test_classes_come_from_calibration_rows(settings):
    data = make_mixtures(grade=["odd", "Low", *["low", "HIGH"] * 19])
    dataset = make_partitioned_dataset(data, y="grade", method="all", **settings)
    assert dataset.references.targets == ("HIGH", "Low")


def test_identical_spectra_do_not_raise_group_column_error():
    data = add_columns(make_mixtures(12), sample=np.arange(12))
    dataset = make_partitioned_dataset(
        replace(data, values=data.values[np.arange(12) % 2]), group="sample"
    )
    assert build_outer_folds(dataset) == []


def test_test_size_valid_for_full_fit_is_valid_for_folds():
    result = run_fast_fit(
        make_mixtures(), validation="random-average", test_size=30, repeats=5, sizes="1-2"
    )
    assert result.recommendation.headline_rmse < result.recommendation.baseline_rmse
