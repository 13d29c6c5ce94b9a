import numpy as np
import pytest

from wavepick.engine.validation.adequacy import has_different_rmse


def compare_rows(nested_errors, test_errors):
    return has_different_rmse(
        nested_errors, np.arange(len(nested_errors)), test_errors, np.arange(len(test_errors))
    )


@pytest.mark.parametrize(("scale", "expected"), [(0.4, True), (1, False), (2.5, True)])
def test_only_a_different_scale_is_detected(scale, expected):
    generator = np.random.default_rng(0)
    assert compare_rows(generator.normal(size=100), generator.normal(0, scale, 30)) == expected


def test_heavy_tails_rarely_give_a_false_alarm():
    errors = np.random.default_rng(0).standard_t(2, size=(20, 80))
    assert sum(compare_rows(row[:60], row[60:]) for row in errors) <= 2


def test_repeat_scans_count_as_one_sample():
    nested_errors = np.repeat(np.random.default_rng(0).normal(size=12), 20)
    test_errors = np.full(20, 2.0)
    assert compare_rows(nested_errors, test_errors)
    assert not has_different_rmse(nested_errors, np.arange(240) // 20, test_errors, np.zeros(20))


def test_small_significant_difference_is_ignored():
    assert not compare_rows(np.ones(500), np.full(500, 1.2))
