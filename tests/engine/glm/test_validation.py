"""Coefficients, leverage and CV errors against explicit refits, for single and averaged models."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support import glm_reference
from support.glm_reference import filter_models, fit_glm_arrays, get_coefficients, make_mixtures
from wavepick.engine.validation.splitters import build_inner_splits

VALIDATIONS = {
    "loo": {},
    "kfold": {"validation": "kfold", "folds": 4},
    "halves": {"validation": "kfold", "folds": 2},
    "average": {"validation": "random-average", "repeats": 4},
    "worst": {"validation": "random-worst", "repeats": 4},
}
UNEVEN_GROUPS = np.random.default_rng(0).permutation(np.arange(41) ** 2 // 120)


class ReferenceFit:
    """A fit, with slow definitions of its coefficients, errors and leverages."""

    def __init__(self, x, y, groups=None, **settings):
        self.x = x
        self.y = y
        self.result = fit_glm_arrays(x, y, groups, **settings)
        self.settings = self.result.settings
        self.weights = glm_reference.compute_weights(y, self.settings.weight_power)
        self.new_x = make_mixtures(99, 5, x.shape[1])[0]
        groups = np.arange(len(y)) if groups is None else self.result.groups
        self.test_indices = build_inner_splits(self.settings, groups).get_test_indices()

    def solve_subset(self, columns):
        """Return the coefficients on all columns, the errors by split, and leverages of `new_x`."""
        columns = list(columns)
        components = self.settings.components
        x = self.x[:, columns]
        coefficients = np.zeros(self.x.shape[1] + 1)
        coefficients[[0, *np.add(columns, 1)]] = glm_reference.solve_weighted_lstsq(
            x, self.y, self.weights, components
        )
        errors = glm_reference.compute_cv_errors(
            x, self.y, self.weights, self.test_indices, components
        )
        return (
            coefficients,
            errors,
            glm_reference.compute_leverages(x, self.weights, self.new_x[:, columns], components),
        )

    def compute_residuals(self, coefficients):
        return self.y - glm_reference.build_design_matrix(self.x) @ coefficients

    def compute_metrics(self, coefficients, errors, size):
        parameter_count = min(size, self.settings.components or size) + 1
        is_worst_case = self.settings.validation == "random-worst"
        return glm_reference.compute_all_metrics(
            self.compute_residuals(coefficients),
            errors,
            self.y,
            self.weights,
            parameter_count,
            is_worst_case,
        )

    def assert_model_matches(self, model, coefficients, errors, leverages):
        assert_allclose(
            get_coefficients(model), coefficients[[0, *model.inputs + 1]], rtol=1e-8, atol=1e-10
        )
        assert_allclose(model.leverage(self.new_x[:, model.inputs]), leverages, rtol=1e-8)
        expected = self.compute_metrics(coefficients, errors, model.family.size)
        if self.result.groups is not None:
            group_count = len(set(self.result.groups))
            parameter_count = len(self.y) - expected["dof"]
            expected["interval_dof"] = max(group_count - parameter_count, group_count // 2)
        assert model.statistics[0] == pytest.approx(expected, rel=1e-7)

    def compute_averages(self, size):
        """Return the result of `solve_subset` for each averaged model, by name, smallest first."""
        subsets = {
            *glm_reference.get_subsets(self.result, "GLM", size),
            *glm_reference.get_subsets(self.result, "Step", size),
        }
        solutions = {columns: self.solve_subset(columns) for columns in subsets}
        member_weights = {
            subset: 1 / (self.weights @ self.compute_residuals(solutions[subset][0]) ** 2)
            for subset in subsets
        }
        column_weights = Counter()
        for columns in sorted(subsets):
            column_weights.update(dict.fromkeys(columns, member_weights[columns]))
        ranked = sorted(column_weights, key=lambda column: (-column_weights[column], column))
        averages = {}
        for top_column_count in range(1, len(ranked) + 1):
            members = [
                subset for subset in subsets if set(subset) <= set(ranked[:top_column_count])
            ]
            if len(members) >= 2:
                name = f"PLS[{len(set().union(*members))},{len(members)},{size}]"
                averages[name] = [
                    np.average(
                        values, axis=0, weights=[member_weights[subset] for subset in members]
                    )
                    for values in zip(*(solutions[subset] for subset in members), strict=True)
                ]
        return averages


@pytest.mark.parametrize("components", [None, 1, 3])
@pytest.mark.parametrize("weight_power", [0, 2])
@pytest.mark.parametrize("groups", [None, UNEVEN_GROUPS], ids=["rows", "groups"])
@pytest.mark.parametrize("validation", VALIDATIONS)
def test_statistics_match_explicit_refits(validation, groups, weight_power, components):
    settings = {"weight_power": weight_power, "components": components, **VALIDATIONS[validation]}
    all_columns_line = "12," + ",".join(map(str, range(12)))
    reference = ReferenceFit(
        *make_mixtures(row_count=41),
        groups,
        sizes="1,3,4,8",
        evaluate=19,
        keep=2,
        specific=all_columns_line,
        filters="all",
        **settings,
    )
    assert len(reference.result.models) == 9
    for model in reference.result.models:
        reference.assert_model_matches(model, *reference.solve_subset(model.inputs))
        assert model.is_least_squares == (model.size <= (components or model.size))


@pytest.mark.parametrize("components", [None, 2])
@pytest.mark.parametrize(("test_size", "repeats"), [(1, 12), (1, 200), (70, 3)])
def test_random_splits_of_one_and_many_rows_match_refits(test_size, repeats, components):
    reference = ReferenceFit(
        *make_mixtures(row_count=150),
        sizes="3",
        keep=2,
        components=components,
        validation="random-worst",
        test_size=test_size,
        repeats=repeats,
    )
    for model in reference.result.models:
        reference.assert_model_matches(model, *reference.solve_subset(model.inputs))
        assert model.statistics[0]["pred_dof"] < model.statistics[0]["dof"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"weight_power": 1, "sort": "median_err", "groups": UNEVEN_GROUPS},
        {"components": 2, **VALIDATIONS["kfold"]},
        {"sort": "q5_err", **VALIDATIONS["average"]},
        {"groups": UNEVEN_GROUPS, **VALIDATIONS["worst"]},
        {"sizes": "3", "keep": 6, "validation": "random-worst", "repeats": 70, "test_size": 2},
        {"sizes": "3", "keep": 6, "validation": "random-worst", "repeats": 33, "test_size": 1},
        {"sizes": "3", "keep": 300, **VALIDATIONS["halves"]},
        {"spacing": 3, "min_t": 2},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_sparse_models_equal_the_average_of_their_members(settings):
    settings = {"sizes": "1,3", "keep": 20, "sparse_pls": True, "stepwise": True} | settings
    reference = ReferenceFit(*make_mixtures(1, 41, 30), **settings)
    sizes = {model.family.size for model in reference.result.models}
    assert filter_models(reference.result, "Sparse", 3)
    for size in sizes:
        averages = reference.compute_averages(size)
        models = filter_models(reference.result, "Sparse", size)
        for model in models:
            reference.assert_model_matches(model, *averages[model.name])
            assert model.name.startswith(f"PLS[{model.size},")
            assert not model.is_least_squares
        key = reference.settings.sort
        names = list(averages)
        metrics = {
            name: reference.compute_metrics(*averages[name][:2], size)[key] for name in names
        }
        best_names = sorted(names[:-1], key=metrics.get, reverse=key == "pred_r2")[:10]
        assert sorted(model.name for model in models) == sorted(best_names + names[-1:])
        assert [model.name for model in models if model.family.variant == "all"] == names[-1:]


@pytest.mark.parametrize("validation", ["loo", "kfold"])
@pytest.mark.parametrize("components", [None, 1])
def test_model_dependent_on_one_row_is_dropped(validation, components):
    x, y = make_mixtures(column_count=5)
    x[:, 2] = np.arange(30) == 7
    result = fit_glm_arrays(x, y, sizes="2", validation=validation, components=components)
    assert len(result.models) == 6
    assert not any(2 in model.inputs for model in result.models)
    assert any("single sample" in note and "4 models" in note for note in result.notes)


def test_model_dependent_on_one_group_is_dropped():
    x, y = make_mixtures(column_count=5)
    groups = np.arange(30) // 3
    x[groups != 4, 2] = 0.7
    assert len(fit_glm_arrays(x, y, sizes="1").models) == 5
    result = fit_glm_arrays(x, y, groups, sizes="1")
    assert sorted(glm_reference.get_subsets(result, "GLM")) == [(0,), (1,), (3,), (4,)]


def test_more_folds_than_rows_equals_leave_one_out():
    x, y = make_mixtures(row_count=12)
    result = fit_glm_arrays(x, y, validation="kfold", folds=50, keep=2)
    assert any("12 folds" in note for note in result.notes)
    for model, expected in zip(result.models, fit_glm_arrays(x, y, keep=2).models, strict=True):
        assert model.statistics[0] == pytest.approx(expected.statistics[0])
