"""The `x_include` setting against brute force."""

from itertools import combinations

import numpy as np
import pytest

from support import glm_reference
from support.glm_reference import filter_models, fit_glm_arrays, get_subsets, make_mixtures
from wavepick.engine.errors import DataError, SettingsError

INCLUDED = (3, 8)


def rank_subsets(x, y, size, power=0):
    weights = glm_reference.compute_weights(y, power)
    subsets = [
        subset for subset in combinations(range(x.shape[1]), size) if {*INCLUDED} <= {*subset}
    ]
    return sorted(subsets, key=lambda subset: glm_reference.compute_sse(x[:, subset], y, weights))


@pytest.mark.parametrize("power", [0, 1])
def test_search_matches_brute_force(power):
    x, y = make_mixtures()
    result = fit_glm_arrays(
        x, y, x_include="8,3", sizes="1-5", filters="all", evaluate=6, weight_power=power
    )
    assert not filter_models(result, "GLM", 1)
    for size in range(2, 6):
        assert set(get_subsets(result, "GLM", size)) == set(rank_subsets(x, y, size, power)[:6])
    assert [coverage.fits for coverage in result.coverage] == [1, 10, 45, 120]


def test_min_t_applies_only_to_the_other_columns():
    x, y = make_mixtures()
    x[:, 3] = np.random.default_rng(1).normal(size=len(y))
    result = fit_glm_arrays(x, y, x_include=["3", "8"], sizes="4", min_t=2)
    weak_columns = {
        subset: set(
            np.array(subset)[
                np.abs(glm_reference.compute_t_values(x[:, subset], y, np.ones(len(y))))[-4:] < 2
            ]
        )
        for subset in rank_subsets(x, y, 4)
    }
    expected = {subset for subset, columns in weak_columns.items() if columns <= {*INCLUDED}}
    assert 0 < len(expected) < len(weak_columns)
    assert any(weak_columns[subset] for subset in expected)
    assert set(get_subsets(result, "GLM", 4)) == expected


@pytest.mark.parametrize("settings", [{}, {"spacing": 20}, {"candidates": "t2", "factors": 3}])
def test_included_columns_survive_every_stage(settings):
    x, y = make_mixtures(row_count=40, column_count=300)
    result = fit_glm_arrays(
        x, y, x_include="101,203", sizes="2-4", stepwise=True, sparse_pls=True, keep=5, **settings
    )
    assert {model.kind for model in result.models} == {"GLM", "Step", "Sparse"}
    for model in result.models:
        assert {"101", "203"} <= set(model.labels)
        assert len(set(model.labels)) == model.size


def test_included_columns_that_fit_exactly_give_one_model():
    x, _ = make_mixtures()
    result = fit_glm_arrays(x, x[:, 3] - 2 * x[:, 8], x_include="3,8", stepwise=True)
    assert [model.labels for model in result.models] == [("3", "8")]


@pytest.mark.parametrize(
    ("x_include", "error", "message"),
    [
        ("3,99", SettingsError, "not among the columns"),
        ("1,2,3,4,5", SettingsError, "cannot include 5"),
        ("0,3", DataError, "constant"),
    ],
)
def test_invalid_columns_are_rejected(x_include, error, message):
    x, y = make_mixtures()
    x[:, 0] = 1
    with pytest.raises(error, match=message):
        fit_glm_arrays(x, y, x_include=x_include)
