"""A fit reports mistyped references and failed scans, and excludes nothing."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.synthetic_datasets import add_columns, make_mixtures, run_fast_fit
from wavepick.engine import read
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.validation.suspect_samples import compute_trimmed_errors, find_failed_scans


def get_reported_ids(result):
    return set(re.findall(r"'(\w+)' \(", " ".join(result.recommendation.warnings)))


@pytest.mark.parametrize("nested", [0, 5])
@pytest.mark.parametrize("typo_count", [0, 1, 2, 6])
def test_every_mistyped_reference_is_reported(typo_count, nested):
    data = make_mixtures(60, noise=0.03)
    y = data.reference("y")
    y[:typo_count] *= 10
    result = run_fast_fit(add_columns(data, y=y), nested=nested)
    assert get_reported_ids(result) == set(data.ids[:typo_count])
    assert (result.roles == RowRole.CALIBRATION).all()


def test_typos_in_nonlinear_calibration_are_reported():
    data = read("sample:tecator").take(range(100))
    y = data.reference("fat")
    y[[24, 87]] *= 10
    assert get_reported_ids(run_fast_fit(add_columns(data, y=y))) == {"25", "88"}


def test_heteroscedastic_errors_are_not_reported():
    rng = np.random.default_rng(0)
    y = 10 ** rng.uniform(-1, 2, 90)
    data = add_columns(make_mixtures(90, y=y), y=y * rng.normal(1, 0.05, 90))
    assert not get_reported_ids(run_fast_fit(data))


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_failed_scans_are_classified(scale):
    values = make_mixtures(50).values
    rng = np.random.default_rng(0)
    values[[3, 4]] = 0
    values[7] = rng.normal(0, 1e-3, 24)
    values[11] = np.minimum(values[11], np.quantile(values[11], 0.6))
    values[20] = rng.permutation(values[20])
    expected = {3: "blank", 4: "blank", 7: "blank", 11: "saturated", 20: "unlike the others"}
    assert find_failed_scans(values * scale) == expected


def test_dilute_samples_are_not_blanks():
    concentrations = 10 ** np.random.default_rng(0).uniform(-2, 2, 200)
    assert find_failed_scans(np.outer(concentrations, make_mixtures(1).values[0])) == {}


def test_blank_test_spectrum_is_reported():
    data = make_mixtures(set=["cal"] * 35 + ["test"] * 5)
    data.values[37] = 0
    assert "'S37' (blank)" in run_fast_fit(data, test="set=test").recommendation.warnings[0]


def test_trimmed_errors_equal_explicit_refits():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(30, 3))
    y = scores @ [1, 2, 3] + rng.uniform(-0.1, 0.1, 30)
    y[0] += 50
    design = np.column_stack([np.ones(30), scores])
    expected = []
    for row in range(30):
        train_rows = np.setdiff1d(np.arange(30), [0, row])
        expected.append(
            y[row] - design[row] @ np.linalg.lstsq(design[train_rows], y[train_rows])[0]
        )
    assert_allclose(compute_trimmed_errors(scores, y, np.arange(30))[0], expected)
