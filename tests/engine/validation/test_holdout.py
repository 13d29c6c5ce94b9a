"""Selection of the test set by a rule or a file."""

from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal

from support.synthetic_datasets import (
    add_columns,
    make_mixtures,
    make_partitioned_dataset,
    make_replicates,
    save_csv,
)
from wavepick.engine import read
from wavepick.engine.errors import SettingsError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.spectra.axis import Axis


@pytest.mark.parametrize("fraction", ["0", "100%", "some", "-5"])
def test_invalid_test_fraction_is_rejected(fraction):
    with pytest.raises(SettingsError, match="such as kennard-stone:25%"):
        make_partitioned_dataset(make_mixtures(), test=f"kennard-stone:{fraction}")


@pytest.mark.parametrize("rule", ["set=b,c", " SET = B , c,", "site=Leeds, UK"])
def test_column_rule_selects_test_rows(rule):
    data = make_mixtures(set=list("aaaaaaBc") * 5, site=(["York"] * 6 + ["Leeds, UK"] * 2) * 5)
    test_rows = make_partitioned_dataset(data, test=rule).get_rows(RowRole.TEST)
    assert test_rows.tolist() == [row for row in range(40) if row % 8 > 5]


def test_unmatched_rule_value_is_reported():
    with pytest.raises(SettingsError, match=r"no row has 'tset'.*a, test"):
        make_partitioned_dataset(make_mixtures(set=["a", "test"] * 20), test="set=tset")


def test_group_split_by_test_set_is_rejected_unless_excluded():
    data = add_columns(make_replicates(make_mixtures(12), 2), set=["test"] * 5 + ["cal"] * 19)
    with pytest.raises(SettingsError, match="sample 'S2' has scans among both"):
        make_partitioned_dataset(data, test="set=test", group="sample")
    dataset = make_partitioned_dataset(data, test="set=test", group="sample", exclude="S2.1")
    assert len(dataset.get_rows(RowRole.TEST)) == 5


def test_duplicate_test_spectra_are_counted():
    dataset = make_partitioned_dataset(read("sample:tecator"), y="fat", test="set=test")
    assert "Test spectra that recur among the calibration rows: 7." in dataset.notes


@pytest.mark.parametrize("has_named_axis", [False, True])
def test_file_provides_test_rows(tmp_path, has_named_axis):
    data = make_mixtures()
    test_data = make_mixtures(8, seed=1)
    if has_named_axis:
        axis = Axis(tuple(f"{letter}_band" for letter in "abcdefghijklmnopqrstuvwx"), None)
        data = replace(data, axis=axis)
        test_data = replace(test_data, axis=axis)
    dataset = make_partitioned_dataset(data, test=save_csv(test_data, tmp_path / "a=b.csv"))
    assert_array_equal(dataset.get_spectra(dataset.get_rows(RowRole.TEST)), test_data.values)
    assert_array_equal(dataset.get_spectra(dataset.get_rows(RowRole.CALIBRATION)), data.values)
    assert len(set(dataset.data.ids)) == 48
    assert_array_equal(
        make_partitioned_dataset(dataset.data, test=dataset.settings.test).roles, dataset.roles
    )


def test_previous_test_file_never_enters_calibration_set(tmp_path):
    first_path, second_path = (
        save_csv(make_mixtures(8, seed), tmp_path / f"{seed}.csv") for seed in (1, 2)
    )
    previous = make_partitioned_dataset(make_mixtures(), test=first_path, exclude="1.csv:S3")
    for path, excluded_count in ((first_path, 1), (second_path, 0)):
        dataset = make_partitioned_dataset(previous.data, previous.exclusions, test=path)
        assert_array_equal(
            dataset.get_spectra(dataset.get_rows(RowRole.CALIBRATION)), make_mixtures().values
        )
        assert (len(dataset.data), len(dataset.get_rows(RowRole.EXCLUDED_TEST))) == (
            48,
            excluded_count,
        )
