import numpy as np
import pytest

from support.brute_force import DATA_GENERATORS, RegressionData, normalize_columns
from wavepick.engine.search.columns import (
    find_constant_columns,
    find_dependent_columns,
    find_duplicate_columns,
    standardise_columns,
)


def compute_unit_columns(x):
    return standardise_columns(x, np.ones(len(x))).unit_columns


def is_linearly_dependent(unit_columns, column, others):
    basis = unit_columns[others].T
    residual = unit_columns[column] - basis @ np.linalg.lstsq(basis, unit_columns[column])[0]
    return residual @ residual < 1e-12


@pytest.mark.parametrize("kind", ["noise", "extreme_units", "collinear"])
def test_standardised_columns_match_reference_and_are_invertible(kind):
    rng = np.random.default_rng(0)
    data = RegressionData(*DATA_GENERATORS[kind](rng, 25, 30), rng.uniform(0.1, 10, 25))
    values = np.column_stack([data.x, data.y])
    standardised = standardise_columns(values, data.weights)
    np.testing.assert_allclose(
        standardised.unit_columns.T, normalize_columns(data), rtol=0, atol=1e-14
    )
    reconstructed = (
        standardised.means
        + standardised.norms * standardised.unit_columns.T / np.sqrt(data.weights)[:, None]
    )
    np.testing.assert_allclose(reconstructed, values, rtol=1e-11)


@pytest.mark.parametrize("row_count", [7, 12, 49, 215])
def test_constant_column_becomes_zeros(row_count):
    rng = np.random.default_rng(row_count)
    values = np.tile(rng.uniform(0, 5, 200), (row_count, 1))
    for weights in (np.ones(row_count), rng.uniform(0.1, 10, row_count)):
        assert not standardise_columns(values, weights).unit_columns.any()


def test_constant_detection_is_scale_invariant():
    variation = np.array([0.0, 1, 0, 1])
    x = np.column_stack(
        [0 * variation, 0.3 + 5e-17 * variation, 1e-200 * variation, 1e9 + 1e-3 * variation]
    )
    assert find_constant_columns(x).tolist() == [True, True, False, False]


@pytest.mark.parametrize("seed", range(4))
def test_duplicate_columns_match_pairwise_comparison(seed):
    unit_columns = compute_unit_columns(
        DATA_GENERATORS["duplicated"](np.random.default_rng(seed), 15, 50)[0]
    )
    expected = []
    for column in range(50):
        if not any(is_linearly_dependent(unit_columns, column, [other]) for other in expected):
            expected.append(column)
    assert len(expected) < 50
    assert np.flatnonzero(~find_duplicate_columns(unit_columns)).tolist() == expected


@pytest.mark.parametrize("kind", ["interpolated", "nearly_noiseless", "duplicated", "noise"])
@pytest.mark.parametrize("seed", range(3))
def test_dependent_columns_match_regression_on_three_preceding(kind, seed):
    unit_columns = compute_unit_columns(
        DATA_GENERATORS[kind](np.random.default_rng(seed), 15, 80)[0]
    )
    expected = [0]
    for column in range(1, 80):
        if not is_linearly_dependent(unit_columns, column, expected[-3:]):
            expected.append(column)
    assert np.flatnonzero(~find_dependent_columns(unit_columns)).tolist() == expected
