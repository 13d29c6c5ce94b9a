"""The choice among families, on constructed errors."""

import numpy as np
import pytest

from wavepick.engine.models.model import ModelFamily
from wavepick.engine.validation.family_selection import (
    FamilySelector,
    choose_family,
    is_better_than_baseline,
    is_non_inferior,
)
from wavepick.engine.validation.nested_cv import NestedErrors

SMALL = ModelFamily("GLM", 2, "none")
LARGE = ModelFamily("GLM", 6, "none")
NOISE = np.tile([0.5, -0.5], 20)


def is_better(group_sse, baseline_sse, group_sizes=1):
    return is_better_than_baseline(np.array(group_sse), np.array(baseline_sse), group_sizes)


@pytest.mark.parametrize(
    ("family", "group_sse", "is_chosen"),
    [
        (SMALL, 1.04 + NOISE, True),
        (SMALL, 1.07 + NOISE, False),  # could be chance, but over 3% in RMSE
        (SMALL, 1.04 + NOISE / 100, False),  # within 3%, but worse on every sample
        (ModelFamily("Step", 2, "none"), 1.01 + NOISE, False),
        (ModelFamily("GLM", 2, "snv"), 1.01 + NOISE, False),
    ],
)
def test_smaller_family_must_be_of_the_same_kind_and_as_accurate(family, group_sse, is_chosen):
    assert choose_family([LARGE, family], np.array([np.ones(40), group_sse])) == (is_chosen, 0)


def test_fold_does_not_influence_the_family_that_scores_it():
    errors = {(SMALL, "y"): np.ones(6), (LARGE, "y"): np.array([0.0, 1.1, 1.1] * 2)}
    nested = NestedErrors(errors, errors, np.ones((6, 1)), np.arange(6) % 3, np.arange(6))
    selection = FamilySelector(nested, ("y",), np.ones(6)).select_family([SMALL, LARGE])
    assert selection.family == LARGE
    assert selection.errors[:, 0].tolist() == [1, 1.1, 1.1] * 2


@pytest.mark.parametrize(
    ("group_sse", "expected"),
    [
        (1.08 + NOISE / 10, True),
        (1.10 + NOISE / 10, False),
        (1.00 + NOISE, False),  # equal, but too uncertain
        (np.array([24.0, *[0.0] * 39]), True),  # uncertain, but 23% lower in RMSE
    ],
)
def test_non_inferiority_needs_evidence(group_sse, expected):
    assert is_non_inferior(group_sse, np.ones(40)) == expected


@pytest.mark.parametrize(("gain", "expected"), [(0.17, True), (0.15, False), (-0.5, False)])
def test_gain_must_exceed_two_standard_errors(gain, expected):
    assert is_better(2 - gain + NOISE, np.full(40, 2.0)) == expected


def test_one_large_group_does_not_hide_a_consistent_gain():
    sizes = np.array([200, *[1] * 20])
    assert is_better(0.6 * sizes, 1.0 * sizes, sizes)


@pytest.mark.parametrize(("outlier", "expected"), [(14.0, True), (20.0, False)])
def test_one_outlier_does_not_hide_a_large_gain_on_the_rest(outlier, expected):
    # These are 0.75 and 0.87 of the baseline's RMSE.
    assert is_better([outlier, *[0.1] * 29], np.ones(30)) == expected


@pytest.mark.parametrize(
    ("sample_count", "ratio", "expected"),
    [(2, 0.001, False), (4, 0.09, True), (4, 0.11, False), (8, 0.45, True), (8, 0.48, False)],
)
def test_fewer_samples_need_a_larger_gain(sample_count, ratio, expected):
    assert is_better(np.full(sample_count, ratio**2), np.ones(sample_count)) == expected


def test_one_large_gain_among_losses_is_not_enough():
    assert not is_better(np.full(10, 1.1), [1000.0, *[1] * 9])
