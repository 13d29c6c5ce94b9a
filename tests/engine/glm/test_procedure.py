"""Each step of the procedure against its definition."""

from functools import cache
from itertools import combinations
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support import glm_reference
from support.glm_reference import (
    filter_models,
    fit_glm_arrays,
    get_coefficients,
    get_subsets,
    make_mixtures,
)
from wavepick.engine import Settings, Spectra, fit
from wavepick.engine.errors import DataError, NoModelError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.settings import SortKey
from wavepick.engine.workflows.cost_estimate import count_fits


class ReferenceProcedure:
    """Slow definitions of each stage, on subsets of the columns of `x`."""

    def __init__(self, x, y, power=0):
        self.x = x
        self.y = y
        self.weights = glm_reference.compute_weights(y, power)

    def compute_sse(self, columns):
        return glm_reference.compute_sse(self.x[:, list(columns)], self.y, self.weights)

    def compute_t_values(self, columns):
        return glm_reference.compute_t_values(self.x[:, list(columns)], self.y, self.weights)

    def find_best_subsets(self, size, top_k, spacing=1):
        return sorted(combinations(range(0, self.x.shape[1], spacing), size), key=self.compute_sse)[
            :top_k
        ]

    def compute_cv_metrics(self, columns):
        x = self.x[:, list(columns)]
        rows = glm_reference.make_loo_splits(len(self.y))
        errors = glm_reference.compute_cv_errors(x, self.y, self.weights, rows)
        return glm_reference.compute_prediction_metrics(errors, self.y, len(columns) + 1)

    def list_extensions(self, subset):
        others = set(range(self.x.shape[1])) - set(subset)
        return [tuple(sorted((*subset, column))) for column in others]

    def trace_stepwise_path(self, start, t_enter, t_remove, max_size):
        def add_column(subset):
            larger = min(self.list_extensions(subset), key=self.compute_sse)
            (added_column,) = set(larger) - set(subset)
            is_significant = (
                len(subset) < max_size
                and self.compute_t_values(larger)[larger.index(added_column)] >= t_enter
            )
            return larger if is_significant else subset

        def drop_column(subset):
            t_values = self.compute_t_values(subset)
            is_insignificant = len(subset) > 1 and t_values.min() < t_remove
            return (
                tuple(np.delete(subset, t_values.argmin()).tolist()) if is_insignificant else subset
            )

        def swap_column(subset):
            reduced_subsets = combinations(subset, len(subset) - 1)
            return min(
                (
                    other
                    for reduced_subset in reduced_subsets
                    for other in self.list_extensions(reduced_subset)
                ),
                key=self.compute_sse,
            )

        path = [start]
        previous = None
        while path[-1] != previous:
            previous = path[-1]
            for move in (add_column, drop_column, swap_column):
                while move(path[-1]) not in path:
                    path.append(move(path[-1]))
        return path[1:] or path

    def refine_subset(self, start, max_distance):
        subset = list(start)
        previous = None
        while subset != previous:
            previous = subset
            for position, initial_column in enumerate(start):
                neighbours = range(
                    max(initial_column - max_distance, 0),
                    min(initial_column + max_distance + 1, self.x.shape[1]),
                )
                moves = [
                    [*subset[:position], column, *subset[position + 1 :]] for column in neighbours
                ]
                subset = min(
                    (model for model in moves if len(set(model)) == len(model)),
                    key=self.compute_sse,
                )
        return tuple(sorted(subset))


@pytest.mark.parametrize(
    ("column_count", "filters", "fits"),
    [(101, None, 59_780_580), (201, None, 7_502_324_259), (201, "all", 59_836_809_196_006)],
)
def test_fit_counts_match_published_values(column_count, filters, fits):
    x, y = make_mixtures(column_count=column_count)
    settings = Settings(y="y", filters=filters or Settings().filters)
    assert count_fits(Spectra.from_arrays(x, columns={"y": y}), settings) == fits


def test_filters_round_halves_up_and_keep_at_least_the_size():
    result = fit_glm_arrays(
        *make_mixtures(column_count=25), filters="50,10,1,100,1,1,1,1", keep=1000
    )
    assert [
        (coverage.searched, coverage.available, coverage.fits) for coverage in result.coverage
    ] == [(13, 25, 13), (3, 25, 3), (3, 25, 1), (25, 25, 12650)]
    assert [len(get_subsets(result, "GLM", size)) for size in (1, 2, 3)] == [13, 3, 1]


@pytest.mark.parametrize(("column_count", "spacing"), [(250, 1), (251, 2), (500, 2), (501, 3)])
def test_automatic_spacing_leaves_at_most_250(column_count, spacing):
    result = fit_glm_arrays(
        *make_mixtures(column_count=column_count), sizes="1", keep=250, refit=False
    )
    assert sorted(get_subsets(result, "GLM")) == [(j,) for j in range(0, column_count, spacing)]


@pytest.fixture(scope="module")
def evaluated_triples():
    """Return x, y and the CV metrics of the 40 best triples. Some have no `pred_mdl`."""
    x, y = make_mixtures(2, row_count=20, column_count=8, noise=1.0)
    reference = ReferenceProcedure(x, y)
    return (
        x,
        y,
        {
            columns: reference.compute_cv_metrics(columns)
            for columns in reference.find_best_subsets(3, 40)
        },
    )


@pytest.mark.parametrize("key", get_args(SortKey))
def test_best_evaluated_models_are_retained_for_each_sort_key(key, evaluated_triples):
    x, y, metrics = evaluated_triples
    sign = -1 if key in ("pred_r2", "pred_f", "pred_dof") else 1
    assert 0 < sum("pred_mdl" in row for row in metrics.values()) < 35
    ranked = sorted(metrics, key=lambda columns: sign * metrics[columns].get(key, np.inf))
    for keep in (5, 35, 1000):
        result = fit_glm_arrays(x, y, sizes="3", evaluate=40, keep=keep, sort=key)
        assert get_subsets(result, "GLM") == ranked[:keep]


@pytest.mark.parametrize(("min_t", "power"), [(2, 0), (4, 0), (2, 2)])
@pytest.mark.parametrize("validation", ["loo", "kfold"])
def test_min_t_drops_and_counts_insignificant_models(min_t, power, validation):
    x, y = make_mixtures(column_count=10)
    reference = ReferenceProcedure(x, y, power)
    expected = [
        columns
        for columns in reference.find_best_subsets(3, 90)
        if reference.compute_t_values(columns).min() >= min_t
    ]
    assert 0 < len(expected) < 90
    result = fit_glm_arrays(
        x, y, sizes="3", evaluate=90, min_t=min_t, weight_power=power, validation=validation
    )
    assert sorted(get_subsets(result, "GLM")) == sorted(expected)
    assert result.coverage[0].dropped == 90 - len(expected)
    assert any(f"under {min_t}: {90 - len(expected)} models" in note for note in result.notes)


def test_min_t_skips_truncated_models_and_reports_empty_sizes():
    result = fit_glm_arrays(*make_mixtures(), min_t=1000, components=2)
    assert {model.size for model in result.models} == {3, 4}
    assert "Searched sizes with no model left: 1, 2." in result.notes
    with pytest.raises(NoModelError, match="min_t=0"):
        fit_glm_arrays(*make_mixtures(), min_t=1000)


@pytest.mark.parametrize(
    ("t_enter", "t_remove", "max_size", "power"),
    [(2.5, 2, 12, 0), (0.6, 0.3, 12, 1), (1, 0.9, 3, 0)],
)
def test_stepwise_subsets_match_reference(t_enter, t_remove, max_size, power):
    x, y = make_mixtures(3, column_count=13)
    if t_enter < 1:
        y = y + x @ np.resize([40, -40], 13) + 40
    reference = ReferenceProcedure(x, y, power)
    reference.compute_sse = cache(reference.compute_sse)
    starts = [
        start
        for size in (1, 2, 4)
        if size <= max_size
        for start in reference.find_best_subsets(size, 10)
    ]
    visited = {
        subset
        for start in starts
        for subset in reference.trace_stepwise_path(start, t_enter, t_remove, max_size)
    }
    result = fit_glm_arrays(
        x,
        y,
        sizes="1,2,4",
        stepwise=True,
        t_enter=t_enter,
        t_remove=t_remove,
        max_predictors=max_size,
        weight_power=power,
    )
    assert sorted(get_subsets(result, "Step")) == sorted(visited)
    assert (max(map(len, visited)) == max_size) == (t_enter != 2.5)


def test_searched_and_stepwise_duplicates_have_equal_statistics():
    result = fit_glm_arrays(*make_mixtures(), stepwise=True)
    searched = dict(zip(get_subsets(result, "GLM"), filter_models(result, "GLM"), strict=True))
    duplicates = [
        model for model in filter_models(result, "Step") if tuple(model.inputs) in searched
    ]
    assert duplicates
    for model in duplicates:
        assert model.statistics == searched[tuple(model.inputs)].statistics


def test_stepwise_uses_columns_excluded_by_filter():
    result = fit_glm_arrays(*make_mixtures(), sizes="1", filters="1,1,1,1,1,1,1,1", stepwise=True)
    assert len(get_subsets(result, "GLM")) == 1
    assert max(map(len, get_subsets(result, "Step"))) > 1


@pytest.mark.parametrize(
    ("spacing", "power", "min_t"), [(2, 0, 0), (3, 1, 0), (4, 0, 2), (5, 0, 0)]
)
def test_refinement_matches_coordinate_descent(spacing, power, min_t):
    x, y = make_mixtures(4, column_count=29)
    reference = ReferenceProcedure(x, y, power)
    settings = {"spacing": spacing, "weight_power": power, "min_t": min_t}
    grid_subsets = get_subsets(fit_glm_arrays(x, y, keep=8, refit=False, **settings), "GLM")
    assert not (np.concatenate(grid_subsets) % spacing).any()
    refined_subsets = {reference.refine_subset(columns, spacing // 2) for columns in grid_subsets}
    assert refined_subsets - set(grid_subsets)
    expected = [
        columns for columns in refined_subsets if reference.compute_t_values(columns).min() >= min_t
    ]
    assert sorted(get_subsets(fit_glm_arrays(x, y, keep=8, **settings), "GLM")) == sorted(expected)


def test_refinement_skips_constant_and_excluded_columns():
    x, y = make_mixtures(column_count=20)
    x[:, 4] = 0.1
    x[:, 7] = y
    result = fit_glm_arrays(x, y, spacing=3, x_exclude="7-7")
    assert not {"4", "7"} & {label for model in result.models for label in model.labels}


def test_reference_range_keeps_blanks():
    x, y = make_mixtures(row_count=50)
    y[:3] = 0
    y[3] = 8
    y[4] = 16
    y[5] = np.nan
    for blank, is_used in [(None, (y >= 8) & (y <= 16)), (1, (y >= 8) & (y <= 16) | (y < 1))]:
        result = fit_glm_arrays(
            x, y, y_min=8, y_max=16, include_below=blank, weight_power=1, keep=3
        )
        assert result.get_rows(RowRole.CALIBRATION).tolist() == np.flatnonzero(is_used).tolist()
        expected = fit_glm_arrays(x[is_used], y[is_used], weight_power=1, keep=3)
        assert [model.statistics for model in result.models] == [
            model.statistics for model in expected.models
        ]
        assert any("1% of the largest: 3" in note for note in result.notes) == bool(blank)


def test_blank_is_weighted_as_one_percent_of_maximum():
    x, y = make_mixtures()
    y[:2] = 0, -0.3
    model = fit_glm_arrays(x, y, weight_power=2).models[0]
    weights = glm_reference.compute_weights(y, 2)
    assert_allclose(
        get_coefficients(model),
        glm_reference.solve_weighted_lstsq(x[:, model.inputs], y, weights),
        rtol=1e-9,
    )
    with pytest.raises(DataError, match="needs positive"):
        fit_glm_arrays(x, -20 - y, weight_power=1)


ALL_STAGES = {"stepwise": True, "sparse_pls": True, "min_t": 2, "spacing": 2, "keep": 10}


@pytest.mark.parametrize(
    "overrides", [{}, {"weight_power": 2, "components": 2, "validation": "kfold"}]
)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1e9), (1e9, 1e-9), (1e-9, 1e-9), (1e9, 1)])
def test_selection_is_scale_invariant(x_unit, y_unit, overrides):
    x, y = make_mixtures(column_count=24)
    unscaled, scaled = (
        fit_glm_arrays(x * x_factor, y * y_factor, **ALL_STAGES, **overrides)
        for x_factor, y_factor in [(1, 1), (x_unit, y_unit)]
    )
    for model, other_model in zip(unscaled.models, scaled.models, strict=True):
        assert (model.name, model.labels) == (other_model.name, other_model.labels)
        units = np.append(y_unit, np.full(model.size, y_unit / x_unit))
        assert_allclose(get_coefficients(other_model) / units, get_coefficients(model), rtol=1e-8)
        assert other_model.statistics[0]["pred_r2"] == pytest.approx(model.statistics[0]["pred_r2"])


def test_descending_axis_gives_identical_models():
    x, y = make_mixtures(column_count=24)
    descending = Spectra.from_arrays(x[:, ::-1], np.arange(24)[::-1], {"y": y})
    for band in [{"x_from": 3, "x_to": 20}, {"x_from": 20, "x_to": 3}]:
        models = fit(
            descending, glm_reference.SEARCH_ONLY_SETTINGS.replace(**band, **ALL_STAGES)
        ).models
        other_model = fit_glm_arrays(x, y, x_from=3, x_to=20, **ALL_STAGES).models
        assert [model.compute_short_hash() for model in models] == [
            model.compute_short_hash() for model in other_model
        ]


def test_redundant_columns_are_excluded_and_reported():
    x, y = make_mixtures()
    x[:, 1] = 3.3
    x[:, 9] = 2 - x[:, 0]
    x[:, 6] = (x[:, 4] + x[:, 5]) / 2
    result = fit_glm_arrays(x, y, stepwise=True, keep=1000)
    used_columns = {column for columns in get_subsets(result, "GLM") for column in columns}
    assert used_columns == set(range(12)) - {1, 6, 9}
    assert [note for note in result.notes if note.startswith("Left out")] == [
        "Left out as constant: 1.",
        "Left out as duplicates of another column: 9.",
        "Left out as linearly dependent on the three preceding columns: 6.",
    ]


def test_constant_data_raise_errors():
    x, y = make_mixtures()
    with pytest.raises(DataError, match="nothing to learn"):
        fit_glm_arrays(x, np.full(30, 0.1))
    with pytest.raises(NoModelError, match="constant"):
        fit_glm_arrays(np.full_like(x, 0.1), y, stepwise=True, sparse_pls=True, nested=3)


def test_size_requires_four_extra_rows():
    result = fit_glm_arrays(*make_mixtures(row_count=7), stepwise=True, t_enter=0.1, t_remove=0)
    assert {model.size for model in result.models} == {1, 2, 3}
    assert "Sizes skipped, as 7 rows cannot support them: 4." in result.notes


def test_exact_fit_skips_larger_sizes():
    x, _ = make_mixtures()
    result = fit_glm_arrays(x, 5 + 2 * x[:, 3] - x[:, 8], sizes="1-8", stepwise=True, min_t=2)
    assert max(model.size for model in result.models) == 2
    assert_allclose(get_coefficients(result.models[0]), [5, 2, -1], rtol=1e-13)
    assert any("Size 2 fits y almost exactly" in note for note in result.notes)


def test_nested_error_has_no_selection_bias_on_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 60))
    y = rng.normal(size=40)
    result = fit_glm_arrays(x, y, nested=5, evaluate=50, keep=5)
    assert result.models[0].statistics[0]["pred_r2"] > 0.2
    assert result.models[0].statistics[0]["expected_rmse"] > y.std()
    assert result.recommendation.rank is None


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_nested_fold_gives_no_expected_error():
    x, y = make_mixtures()
    data = Spectra.from_arrays(x, columns={"y": y, "rare": np.eye(30)[4]})
    result = fit(
        data,
        glm_reference.SEARCH_ONLY_SETTINGS.replace(
            y=("y", "rare"), nested=3, sparse_pls=True, keep=3
        ),
    )
    assert {model.targets for model in result.models if "expected_rmse" in model.statistics[0]} == {
        ("y",)
    }
    small_result = fit_glm_arrays(x[:5], y[:5], nested=3, validation="random-average")
    assert small_result.models
    assert small_result.recommendation.rank is None


@pytest.mark.parametrize("sizes", ["1-5", "5"])
def test_filter_keeps_jointly_informative_columns(sizes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 60)).cumsum(axis=1)
    y = x[:, 10] - x[:, 11] + x[:, 40] - 2 * x[:, 41] + x[:, 42] + rng.normal(0, 0.05, 80)
    result = fit_glm_arrays(x, y, sizes=sizes, filters="100,100,100,100,20,20,20,20", evaluate=1)
    assert get_subsets(result, "GLM", 5) == [(10, 11, 40, 41, 42)]
