"""End-to-end tests of `fit`: nested errors, recommendation, test rows and the Stack."""

import re
from dataclasses import replace
from functools import cache
from threading import Event

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from support.synthetic_datasets import (
    FAST_SETTINGS,
    add_classes,
    add_columns,
    compute_root_mean_square,
    make_mixtures,
    make_partitioned_dataset,
    make_replicates,
    run_fast_fit,
)
from wavepick.engine import Settings, fit, load, predict, save
from wavepick.engine.errors import DataError, NoModelError, SettingsError, Stopped
from wavepick.engine.latent.diagnostics import kept_wavelengths, outliers
from wavepick.engine.progress import Progress, SizeFinished
from wavepick.engine.report.comparison import contenders, iter_comparison_tables
from wavepick.engine.report.summary import summarise
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.validation.family_selection import choose_family
from wavepick.engine.validation.nested_folds import build_outer_folds
from wavepick.engine.validation.stacking import compute_stack_weights
from wavepick.engine.workflows import job_runner, wavelength_method
from wavepick.engine.workflows.job_plan import JobPlan

PIPELINES = ("msc", "sg:7:2:0+msc")
COMPARISON_SETTINGS = {"method": "glm,pls,kpls", "factors": 4, "preprocess": PIPELINES, "nested": 3}
DATA = make_mixtures(noise=0.05, set=["cal"] * 30 + ["test"] * 10)


@cache
def get_comparison_fit():
    return run_fast_fit(DATA, **COMPARISON_SETTINGS, test="set=test")


def find_stack(result):
    """Return the rank and the model of the only Stack. A simpler finalist can rank above it."""
    (rank,) = (rank for rank, model in enumerate(result.models, 1) if model.kind == "Stack")
    return rank, result.model(rank)


def compute_errors_by_refitting(data, **settings):
    """Return the outer folds and each family's errors and error scales, with one fit per fold."""
    y, errors, error_scales = data.reference("y"), {}, {}
    folds = build_outer_folds(make_partitioned_dataset(data, **settings))
    for held_out_rows in folds:
        fold_result = run_fast_fit(
            data.take(np.delete(range(len(y)), held_out_rows)), **settings | {"nested": 0}
        )
        best_ranks = {
            model.family: rank for rank, model in reversed(list(enumerate(fold_result.models, 1)))
        }
        for family, rank in best_ranks.items():
            prediction, model = (
                predict(fold_result, data.take(held_out_rows), rank),
                fold_result.model(rank),
            )
            predicted = prediction.predicted[:, 0]
            errors.setdefault(family, y * np.nan)[held_out_rows] = y[held_out_rows] - predicted
            error_scale = np.sqrt(1 / model.weighting(predicted) + prediction.leverage)
            error_scales.setdefault(family, y * np.nan)[held_out_rows] = error_scale
    return (
        folds,
        {
            family: family_errors
            for family, family_errors in errors.items()
            if np.isfinite(family_errors).all()
        },
        error_scales,
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"stepwise": True, "spacing": 2, "preprocess": "msc"},
        {"weight_power": 2, "sort": "avg_err", "group": "sample"},
        {"method": "t2-pls", "factors": 3, "preprocess": "autoscale"},
        {"candidates": "t2", "factors": 3, "validation": "kfold"},
    ],
)
def test_expected_errors_match_refitting_each_fold(settings):
    data = make_replicates(make_mixtures(15, noise=0.05), 2, noise_std=0.02)
    result, (folds, errors, error_scales) = (
        run_fast_fit(data, **settings),
        compute_errors_by_refitting(data, **settings),
    )
    seen_families = set()
    for model in result.models:
        statistics, family = model.statistics[0], model.family
        assert ("expected_rmse" in statistics) == (family in errors and family not in seen_families)
        if "expected_rmse" in statistics:
            assert_allclose(statistics["expected_rmse"], compute_root_mean_square(errors[family]))
        if family in errors:
            inflation_factor = max(
                1, result.recommendation.headline_rmse / compute_root_mean_square(errors[family])
            )
            scale = compute_root_mean_square(errors[family] / error_scales[family])
            assert_allclose(statistics["interval_se"], scale * inflation_factor)
            seen_families.add(family)
    assert len(seen_families) >= 3
    y = data.reference("y")
    baseline = np.concatenate(
        [y[held_out_rows] - np.delete(y, held_out_rows).mean() for held_out_rows in folds]
    )
    assert_allclose(result.recommendation.baseline_rmse, compute_root_mean_square(baseline))


def compute_selection_errors(families, errors, folds):
    """Return each fold's errors from the family that the other folds select."""
    table = np.array([errors[family] for family in families])
    selected_errors = np.empty(table.shape[1])
    for rows in folds:
        index = choose_family(families, np.delete(table, rows, 1) ** 2)[0]
        selected_errors[rows] = table[index, rows]
    return selected_errors


def test_stack_is_scored_with_the_members_and_weights_of_the_other_folds():
    folds, errors, _ = compute_errors_by_refitting(DATA.take(range(30)), **COMPARISON_SETTINGS)
    result = get_comparison_fit()
    pools = {}
    for family in errors:
        if family in {model.family for model in result.models}:
            pools.setdefault((family.kind, family.preprocess), []).append(family)
    selected_errors = np.array(
        [compute_selection_errors(pool, errors, folds) for pool in pools.values()]
    )
    priors = np.array([2.0 if kind == "Sparse" else 1.0 for kind, _ in pools])
    penalties = np.array([1 + 2 / 30**0.5 if kind == "KPLS" else 1 for kind, _ in pools])
    stack_errors = np.empty(30)
    for rows in folds:
        rmses = penalties * np.linalg.norm(np.delete(selected_errors, rows, 1), axis=1)
        stack_errors[rows] = compute_stack_weights(rmses, priors) @ selected_errors[:, rows]
    expected = compute_root_mean_square(stack_errors)
    assert_allclose(find_stack(result)[1].statistics[0]["expected_rmse"], expected)
    # On DATA, the GLM finalist has a lower RMSE than the Stack, so it has rank 1.
    glm_families = [family for pool in pools.values() for family in pool if family.kind == "GLM"]
    glm_rmse = compute_root_mean_square(compute_selection_errors(glm_families, errors, folds))
    assert glm_rmse < expected
    assert result.recommendation.finalists[0] == ("most_accurate", 1, pytest.approx(glm_rmse))
    assert result.model(result.recommendation.subset_model_rank).kind == "GLM"


def test_stack_weights_kpls_only_for_nonlinear_data():
    def compute_kpls_weight(data):
        model = run_fast_fit(data, method="pls,kpls", factors=6).model()
        weights = (
            model.predictor.get_family_weights() if model.kind == "Stack" else {model.family: 1}
        )
        return sum(weight for family, weight in weights.items() if family.kind == "KPLS")

    assert compute_kpls_weight(make_mixtures(30)) < 0.1
    nonlinear_data = make_mixtures(30)
    assert (
        compute_kpls_weight(add_columns(nonlinear_data, y=(nonlinear_data.reference("y") - 2) ** 2))
        > 0.9
    )


def test_stack_predicts_weighted_mean_of_members_with_intervals(tmp_path):
    save(get_comparison_fit(), tmp_path / "stack.wpk")
    result = load(tmp_path / "stack.wpk")
    stack_rank, stack = find_stack(result)
    hashes = [model.compute_short_hash() for model in result.models]
    ranks = [hashes.index(member.compute_short_hash()) + 1 for member in stack.predictor.members]
    member_predictions, prediction = (
        [predict(result, DATA, rank) for rank in ranks],
        predict(result, DATA, stack_rank),
    )
    assert stack.preprocess == "mixed"
    assert prediction.model_hash == find_stack(get_comparison_fit())[1].compute_short_hash()
    assert_allclose(
        prediction.predicted[:, 0],
        stack.predictor.weights @ [member.predicted[:, 0] for member in member_predictions],
    )
    assert_allclose(
        prediction.leverage,
        stack.predictor.weights @ [member.leverage for member in member_predictions],
    )
    statistics = stack.statistics[0]
    half_width = stats.t.ppf(0.975, statistics["dof"]) * statistics["interval_se"]
    assert_allclose(
        (prediction.upper - prediction.predicted)[:, 0],
        half_width * np.sqrt(1 + prediction.leverage),
    )
    assert_allclose(
        statistics["test_rmse"],
        compute_root_mean_square((DATA.reference("y") - prediction.predicted[:, 0])[30:]),
    )
    assert_allclose(
        predict(result, DATA.take([7]), stack_rank).predicted, prediction.predicted[[7]], rtol=1e-12
    )


def test_stack_reports_spectrum_rejected_by_member():
    data = replace(DATA, values=DATA.values.copy())
    data.values[4] = 1
    (error_message,) = predict(
        get_comparison_fit(), data, find_stack(get_comparison_fit())[0]
    ).error_messages
    assert re.search(r"'S4' .*flat", error_message)


def test_stack_hash_depends_on_weights_and_members():
    _, stack = find_stack(get_comparison_fit())
    predictor = stack.predictor
    reversed_predictors = [
        replace(predictor, **{field: getattr(predictor, field)[::-1]})
        for field in ("weights", "members")
    ]
    assert (
        len(
            {
                replace(stack, predictor=candidate).compute_short_hash()
                for candidate in [predictor, *reversed_predictors]
            }
        )
        == 3
    )


def test_comparison_lists_best_model_per_kind_and_pipeline():
    result = get_comparison_fit()
    ((title, table),) = iter_comparison_tables(result)
    assert title.startswith("The expected RMSE for y")
    assert {row["kind"] for row in table.to_records()} == {"GLM", "Sparse", "PLS", "KPLS"}
    for row in table.to_records():
        for pipeline in PIPELINES:
            candidate_models = [
                model
                for model in result.models
                if (model.kind, model.chain.name) == (row["kind"], pipeline)
            ]
            assert row[pipeline] == min(
                model.statistics[0].get("expected_rmse", np.inf) for model in candidate_models
            )
    stack_rank, stack = find_stack(result)
    sections = {
        section.key: section.blocks[0] for section in summarise(result, stack_rank).sections
    }
    assert len(sections["comparison"].rows) == 9
    family_weights = stack.predictor.get_family_weights()
    assert len(sections["parameters"].rows) == len(family_weights) > 1
    for weight, rank, name, pipeline, _ in sections["parameters"].rows:
        assert (result.model(rank).name, result.model(rank).preprocess) == (name, pipeline)
        assert weight == family_weights[result.model(rank).family]


def test_single_method_and_pipeline_has_no_stack_or_comparison():
    result = run_fast_fit(DATA)
    assert {model.kind for model in result.models} == {"GLM", "Sparse"}
    assert contenders(result) == []


def test_disabled_nested_cv_omits_stack_and_reports_optimistic_error():
    result = run_fast_fit(DATA, **COMPARISON_SETTINGS | {"nested": 0})
    assert all(
        model.kind != "Stack" and "expected_rmse" not in model.statistics[0]
        for model in result.models
    )
    assert (result.recommendation.rank, result.recommendation.headline_rmse) == (1, None)
    assert "optimistic" in result.recommendation.reason
    assert "optimistic" in next(iter_comparison_tables(result))[0]


def test_each_pipeline_is_fitted_once_per_fold(monkeypatch):
    calls, build_training_set = [], JobPlan.build_training_set
    monkeypatch.setattr(
        JobPlan, "build_training_set", lambda *args: calls.append(1) or build_training_set(*args)
    )
    parallel_result = run_fast_fit(DATA, **COMPARISON_SETTINGS, test="set=test", workers=2)
    assert len(calls) == 2 * 4
    assert get_selection_state(parallel_result) == get_selection_state(get_comparison_fit())


def get_selection_state(result):
    """Return the model hashes, the statistics without test RMSEs, and the recommendation."""
    masked_test_statistics = dict.fromkeys(["test_rmse", "test_rmse_all"])
    statistics = [model.statistics[0] | masked_test_statistics for model in result.models]
    return (
        [model.compute_short_hash() for model in result.models],
        statistics,
        result.recommendation,
    )


def test_test_rows_do_not_affect_models_or_recommendation():
    y, values = DATA.reference("y"), DATA.values.copy()
    y[30:], values[30:] = y[:10], values[30:, ::-1] * 3
    modified_result = run_fast_fit(
        add_columns(replace(DATA, values=values), y=y), **COMPARISON_SETTINGS, test="set=test"
    )
    assert get_selection_state(modified_result) == get_selection_state(get_comparison_fit())
    assert get_selection_state(
        run_fast_fit(DATA.take(range(30)), **COMPARISON_SETTINGS)
    ) == get_selection_state(get_comparison_fit())
    original_rmse, modified_rmse = (
        result.model().statistics[0]["test_rmse"]
        for result in (get_comparison_fit(), modified_result)
    )
    assert modified_rmse > 2 * original_rmse


def test_kennard_stone_test_references_do_not_affect_selection():
    original_result = run_fast_fit(DATA, test="kennard-stone")
    y = DATA.reference("y") + 5 * original_result.roles
    assert get_selection_state(
        run_fast_fit(add_columns(DATA, y=y), test="kennard-stone")
    ) == get_selection_state(original_result)


def test_excluded_rows_are_ignored_and_refit_preserves_exclusions():
    settings = Settings(**FAST_SETTINGS, test="set=test")
    result = fit(DATA, settings, exclusions={"S0": "wet", "S39": "dropped"})
    assert get_selection_state(result) == get_selection_state(run_fast_fit(DATA.take(range(1, 30))))
    errors = DATA.reference("y") - predict(result, DATA).predicted[:, 0]
    statistics = result.model().statistics[0]
    assert_allclose(statistics["test_rmse"], compute_root_mean_square(errors[30:39]))
    assert_allclose(statistics["test_rmse_all"], compute_root_mean_square(errors[30:]))
    assert fit(result).exclusions == {"S0": "wet", "S39": "dropped"}


def test_invalid_test_spectrum_raises_before_search_unless_excluded():
    data, events = replace(DATA, values=DATA.values.copy()), []
    data.values[35] = 1
    settings = Settings(**FAST_SETTINGS, test="set=test", preprocess="snv")
    with pytest.raises(DataError, match="'S35' has a flat spectrum"):
        fit(data, settings, listener=events.append)
    assert not any(isinstance(event, SizeFinished) for event in events)
    assert "test_rmse" in fit(data, settings.replace(exclude="S35")).model().statistics[0]


@pytest.mark.parametrize("scan_count", [1, 3])
@pytest.mark.parametrize("method", ["glm", "pls,pcr"])
def test_noise_is_not_recommended(scan_count, method):
    recommended_count = 0
    for seed in range(10):
        noise = np.random.default_rng([seed, 1]).normal(size=25)
        data = make_replicates(add_columns(make_mixtures(25, seed), y=noise), scan_count)
        result = run_fast_fit(data, method=method, min_t=0)
        recommended_count += result.recommendation.rank is not None
    assert recommended_count <= 1
    with pytest.raises(SettingsError, match=r"not clearly below.*`rank`"):
        result.model()


@pytest.mark.parametrize(
    "y", [[1, 2, 5, 10, 20, 50, 100, 200], [*range(1, 30), 500], [0] * 60 + [*range(1, 15)]]
)
def test_skewed_references_get_recommendation(y):
    recommendation = run_fast_fit(make_mixtures(len(y), y=y)).recommendation
    assert recommendation.rank
    assert recommendation.headline_rmse < recommendation.baseline_rmse / 10


def test_reason_reports_sample_that_dominates_error():
    y = DATA.reference("y")
    assert "Sample" not in run_fast_fit(DATA).recommendation.reason
    y[17] += 1
    assert "Sample 'S17' alone" in run_fast_fit(add_columns(DATA, y=y)).recommendation.reason


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-9, 1e9), (1e9, 1e-9)])
def test_units_change_only_the_scale(x_scale, y_scale):
    data = add_columns(replace(DATA, values=DATA.values * x_scale), y=DATA.reference("y") * y_scale)
    scaled_result = run_fast_fit(data, **COMPARISON_SETTINGS, test="set=test")
    assert_allclose(
        find_stack(scaled_result)[1].predictor.weights,
        find_stack(get_comparison_fit())[1].predictor.weights,
        1e-6,
    )
    assert_allclose(
        scaled_result.recommendation.headline_rmse,
        get_comparison_fit().recommendation.headline_rmse * y_scale,
        1e-6,
    )


@pytest.mark.parametrize("row_count", [5, 6, 7])
@pytest.mark.parametrize("method", ["glm", "all"])
def test_small_row_count_gives_finite_statistics(row_count, method):
    result = run_fast_fit(
        make_mixtures(row_count, y=np.arange(row_count) * 10), method=method, nested=10
    )
    assert f"has {row_count} folds" in " ".join(result.notes)
    assert all(np.isfinite([*model.statistics[0].values()]).all() for model in result.models)
    assert result.recommendation.reason


@pytest.mark.parametrize(("row_count", "nested", "folds"), [(6, 5, 6), (7, 3, 4)])
def test_fold_count_increases_to_leave_enough_training_rows(row_count, nested, folds):
    result = run_fast_fit(make_mixtures(row_count, y=np.arange(row_count) * 10), nested=nested)
    assert f"has {folds} folds, to leave each enough rows" in " ".join(result.notes)
    assert result.model().family.size == 1


def test_five_rows_give_hint_to_disable_nested_cv():
    assert (
        "set nested to 0"
        in run_fast_fit(make_mixtures(5, y=np.arange(5) * 10)).recommendation.reason
    )


def test_search_includes_linearly_dependent_descriptor():
    rng = np.random.default_rng(0)
    components = rng.normal(size=(20, 3))
    x, y = (
        np.column_stack([components, components.sum(1)]),
        components.sum(1) + rng.normal(0, 0.01, 20),
    )
    data = add_columns(
        replace(make_mixtures(20), values=x, axis=Axis(("a", "b", "c", "sum"), None)), y=y
    )
    assert [model.labels for model in run_fast_fit(data).models if model.name == "GLM1"][:1] == [
        ("sum",)
    ]


@pytest.mark.parametrize("candidates", ["t2", "uve"])
def test_candidates_are_per_reference_and_scale_invariant(candidates):
    data = add_columns(DATA, z=DATA.reference("z") * 1e9)
    single_target_result, multi_target_result = (
        run_fast_fit(data, y=y, candidates=candidates, factors=3, nested=0)
        for y in ("y", ("y", "z"))
    )
    assert (
        get_selection_state(multi_target_result)[0][: len(single_target_result.models)]
        == get_selection_state(single_target_result)[0]
    )
    for rank in (1, len(multi_target_result.models)):
        selected_columns = kept_wavelengths(multi_target_result, rank).selection.columns
        assert np.isin(multi_target_result.model(rank).inputs, selected_columns).all()


def test_specific_model_is_listed_when_no_candidate_is_selected(monkeypatch):
    monkeypatch.setattr(wavelength_method, "select_columns", lambda *_: np.arange(0))
    result = run_fast_fit(DATA, candidates="uve", specific="1,1014")
    assert [model.name for model in result.models] == ["Specific1"]
    with pytest.raises(NoModelError, match=r"kept 0 wavelengths.* Try candidates='all', a wider"):
        run_fast_fit(DATA, candidates="uve")


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"method": "pls,all", "weight_power": 1}, "were fitted: glm, gp, gp-linear"),
        ({"method": "pls", "specific": "1,1014"}, "specific setting was not used"),
        ({"method": "pls", "candidates": "t2"}, "candidates setting was not used"),
    ],
)
def test_notes_report_ignored_settings(settings, expected_message):
    assert expected_message in " ".join(run_fast_fit(DATA, nested=0, **settings).notes)


def test_class_with_one_replicated_sample_is_predicted():
    data = add_classes(make_mixtures(13))
    data.values[12, 7] += 3
    data = make_replicates(add_columns(data, grade=[*data.get_column("grade")[:12], "rare"]), 3)
    result = run_fast_fit(data, y="grade", method="plsda", group="sample", factors=5, nested=0)
    rank = [model.size for model in result.models].index(5) + 1
    assert predict(result, data, rank).classes[-3:] == ("rare",) * 3


def test_spectra_that_differ_by_rounding_give_no_latent_model_and_no_outliers():
    values = 1 + np.finfo(float).eps * np.random.default_rng(0).integers(0, 3, DATA.values.shape)
    with pytest.raises(NoModelError, match=r"KPLS has no model.* Try a wider band"):
        run_fast_fit(replace(DATA, values=values), method="kpls")
    result = run_fast_fit(replace(DATA, values=1 + (values - 1) * 5), min_t=0, nested=0)
    with pytest.raises(SettingsError, match="only by rounding"):
        outliers(result, 1)


def test_two_distinct_spectra_give_no_recommendation():
    data = make_mixtures(2).take([0, 1] * 5)
    data = add_columns(data, y=data.reference("y") + np.arange(10) / 100)
    recommendation = run_fast_fit(data).recommendation
    assert recommendation.rank is None
    assert "only 2 samples, too few to validate" in recommendation.reason


def test_constant_spectra_raise_no_model_error():
    with pytest.raises(NoModelError, match="constant"):
        run_fast_fit(replace(DATA, values=DATA.values * 0 + 1))


@pytest.mark.parametrize("y", ["rare", ("y", "rare")])
@pytest.mark.parametrize("method", ["glm", "all"])
def test_reference_constant_in_one_fold_gives_finite_statistics(y, method):
    data = make_mixtures(20, rare=[1] + [0] * 19)
    data.values[0, 5] += 0.1
    result = run_fast_fit(data, y=y, method=method, min_t=0, factors=2)
    assert all(
        np.isfinite([*statistics.values()]).all()
        for model in result.models
        for statistics in model.statistics
    )
    assert (result.recommendation.rank is None) == (y == "rare")


def test_several_references_have_a_stack_each_and_the_first_is_recommended():
    result = run_fast_fit(
        DATA, **COMPARISON_SETTINGS | {"preprocess": ("none", "msc")}, y=("z", "Y")
    )
    stack_ranks = [rank for rank, model in enumerate(result.models, 1) if model.kind == "Stack"]
    assert [result.model(rank).targets for rank in stack_ranks] == [("z",), ("y",)]
    stack_rmse = result.model(stack_ranks[0]).statistics[0]["expected_rmse"]
    assert result.recommendation.finalists[0] == ("most_accurate", 1, pytest.approx(stack_rmse))
    assert stack_ranks[0] == 1
    for rank in stack_ranks:
        name, prediction = result.model(rank).targets[0], predict(result, DATA, rank)
        assert compute_root_mean_square(prediction.predicted[:, 0] - DATA.reference(name)) < 0.06
        assert summarise(result, rank).sections
    assert len(list(iter_comparison_tables(result))) == 2


def test_second_reference_does_not_affect_wavelength_models_of_first():
    single_target_result, multi_target_result = run_fast_fit(DATA), run_fast_fit(DATA, y=("y", "z"))
    assert multi_target_result.recommendation.rank == single_target_result.recommendation.rank
    assert_allclose(
        multi_target_result.recommendation.headline_rmse,
        single_target_result.recommendation.headline_rmse,
    )
    assert (
        get_selection_state(multi_target_result)[1][: len(single_target_result.models)]
        == get_selection_state(single_target_result)[1]
    )


def test_classifiers_are_stacked_across_pipelines():
    data = add_classes(DATA)
    result = run_fast_fit(
        data, y="grade", method="plsda", preprocess="auto", factors=3, test="set=test"
    )
    stack = result.model()
    assert (stack.kind, stack.targets) == ("Stack", ("high", "low", "mid"))
    assert stack.statistics[0]["accuracy"] == 1
    prediction = predict(result, data)
    assert_array_equal(
        np.array(stack.targets)[prediction.predicted.argmax(1)], data.get_column("grade")
    )
    assert np.mean(np.array(prediction.classes) == data.get_column("grade")) > 0.85
    assert {row.y for row in contenders(result)} == {"grade"}
    assert summarise(result).sections


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [({"method": "pls,lda"}, "is not a method"), ({"method": "glm,plsda", "y": "set"}, "not suit")],
)
def test_invalid_method_raises_settings_error(settings, expected_message):
    with pytest.raises(SettingsError, match=expected_message):
        run_fast_fit(DATA, **settings)


def test_fit_raises_stopped_when_stop_event_is_already_set():
    stop = Event()
    stop.set()
    with pytest.raises(Stopped):
        fit(DATA, Settings(**FAST_SETTINGS), stop=stop)


def test_fit_stopped_during_nested_cv_has_no_expected_error(monkeypatch):
    stop, run_fold = Event(), job_runner.JobRunner._run_fold

    def run_fold_with_stop(runner, job, fold_index, run):
        if fold_index == 1:
            stop.set()
            assert run.stop_event.wait(30)
        return run_fold(runner, job, fold_index, run)

    monkeypatch.setattr(job_runner.JobRunner, "_run_fold", run_fold_with_stop)
    result = fit(DATA, Settings(**FAST_SETTINGS | COMPARISON_SETTINGS), stop=stop)
    assert (
        get_selection_state(result)[:2]
        == get_selection_state(run_fast_fit(DATA, **COMPARISON_SETTINGS | {"nested": 0}))[:2]
    )
    assert "stopped before its nested validation" in result.recommendation.reason


def test_progress_includes_folds_and_is_monotonic(monkeypatch):
    monkeypatch.setattr("wavepick.engine.workflows.progress_tracker._MIN_EVENT_INTERVAL_SECONDS", 0)
    events = []
    fit(DATA, Settings(**FAST_SETTINGS), listener=events.append)
    progress = [event for event in events if isinstance(event, Progress)]
    assert (np.diff([event.fraction for event in progress]) >= 0).all()
    assert progress[-1].fraction == pytest.approx(1)
    assert any(event.stage.startswith("Nested fold 5 of 5") for event in progress)
