"""SIMCA against its definition, and the class models of every classifier."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from wavepick.engine import Settings, Spectra, export, fit, load, predict, save, transfer
from wavepick.engine.errors import DataError, NoModelError, SettingsError
from wavepick.engine.latent import diagnostics
from wavepick.engine.latent.simca import fit_class_model
from wavepick.engine.models.model import NO_CLASS
from wavepick.engine.prediction.transfer import TransferOptions
from wavepick.engine.report.diagnostics.catalogue import diagnose
from wavepick.engine.report.formats import render
from wavepick.engine.report.summary import summarise

BANDS = np.exp(-(((np.linspace(0, 1, 30) - np.linspace(0.1, 0.9, 6)[:, None]) / 0.08) ** 2))
# Classes b and c overlap. The foreign class is like a, and no gross outlier.
AMOUNTS = {
    "a": [2, 1, 1, 0, 0, 0],
    "b": [1, 2, 1, 0, 0, 0],
    "c": [1, 2, 1.2, 0, 0, 0],
    "foreign": [2, 1, 1.7, 0, 0, 0],
}


def make_classes(sample_counts, seed=0):
    """Return two scans of each sample, for the given sample count of each class."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(list(sample_counts), list(sample_counts.values()))
    amounts = np.array([AMOUNTS[label] for label in labels], dtype=float)
    amounts[:, :3] += rng.normal(0, 0.08, (len(labels), 3))
    samples = amounts @ BANDS + rng.normal(0, 0.004, (len(labels), 30))
    x = np.repeat(samples, 2, axis=0) + rng.normal(0, 0.001, (2 * len(labels), 30))
    columns = {"kind": np.repeat(labels, 2).tolist(), "sample": np.arange(len(x)) // 2}
    return Spectra.from_arrays(x, columns=columns)


def fit_classes(sample_counts, method, **settings):
    defaults = {"y": "kind", "group": "sample", "factors": 4, "nested": 3, "workers": 1}
    return fit(make_classes(sample_counts), Settings(**defaults | settings, method=method))


@cache
def get_fit(method):
    names = {"one": "a", "simca": "abc"}.get(method, "ab")
    return fit_classes(dict.fromkeys(names, 20), "simca" if method == "one" else method)


def compute_naive_t2_and_q(training, x, component_count):
    centre = training.mean(axis=0)
    _, singular_values, vectors = np.linalg.svd(training - centre)
    scores = (x - centre) @ vectors.T
    t2 = (len(training) - 1) * (
        (scores[:, :component_count] / singular_values[:component_count]) ** 2
    )
    return np.column_stack([t2.sum(axis=1), (scores[:, component_count:] ** 2).sum(axis=1)])


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_distances_match_the_definition(scale):
    x = make_classes({"a": 9}).values
    new_x = make_classes({"a": 2, "b": 2}, seed=1).values
    groups = np.arange(18) // 2
    held_out = np.vstack(
        [compute_naive_t2_and_q(x[groups != group], x[groups == group], 4) for group in range(9)]
    )
    means = held_out.mean(axis=0)
    dofs = np.clip(2 * means**2 / held_out.var(axis=0, ddof=1), 1, 250)
    totals = held_out @ (dofs / means)
    variance = totals.var(ddof=1) / totals.mean() ** 2 / 9
    cube_root_limit = stats.t.ppf(0.95, 8, 1 - variance, np.sqrt(variance * 10 / 9))
    weights = dofs / means / (totals.mean() * cube_root_limit**3)
    model, terms = fit_class_model(x * scale, groups, Settings(class_alpha=0.05))
    assert_allclose(terms, held_out * weights, rtol=1e-6)
    expected = compute_naive_t2_and_q(x, new_x, 4) * weights
    assert_allclose(model.compute_distance_terms(new_x * scale), expected, rtol=1e-6)


def test_new_members_are_rejected_at_about_class_alpha():
    new_x = make_classes({"a": 300}, seed=99).values
    rates = []
    for seed in range(20):
        x = make_classes({"a": 20}, seed).values
        model, _ = fit_class_model(x, np.arange(40) // 2, Settings(class_alpha=0.05))
        rates.append(np.mean(model.compute_distance_terms(new_x).sum(axis=1) > 1))
    assert 0.01 < np.mean(rates) < 0.07


def test_spectrum_belongs_to_one_class_several_or_none():
    data = make_classes({"a": 10, "b": 10, "foreign": 10}, seed=1)
    classes = predict(get_fit("simca"), data).classes
    assert classes[:20].count("a") >= 18
    assert "b or c" in classes[20:40]
    assert set(classes[40:]) == {NO_CLASS}


@pytest.mark.parametrize("method", ["one", "auto", "plsda", "kplsda", "all"])
def test_classifier_withholds_the_class_from_foreign_spectra(method, tmp_path):
    save(get_fit(method), tmp_path / "fit.wpk")
    results = predict(load(tmp_path / "fit.wpk"), make_classes({"a": 20, "foreign": 10}, seed=1))
    assert results.classes[:40].count("a") >= 36
    assert set(results.classes[40:]) == {NO_CLASS}
    assert not results.is_unusable.any()


def test_stack_has_class_models_and_no_simca_member():
    models = get_fit("all").models
    assert {model.kind for model in models} == {"PLSDA", "KPLSDA", "SIMCA", "Stack"}
    (stack,) = (model for model in models if model.kind == "Stack")
    assert stack.classes.acceptance_model.kind == "SIMCA"
    assert "SIMCA" not in {member.kind for member in stack.predictor.members}


def test_class_of_two_samples_has_no_model():
    data = make_classes({"b": 2})
    assert "b" not in predict(fit_classes({"a": 12, "b": 2}, "simca"), data).classes
    result = fit_classes({"b": 2, "a": 12}, "plsda", nested=0)
    assert predict(result, data).classes == ("b",) * 4
    assert any("no SIMCA model: b." in note for note in result.notes)
    with pytest.raises(NoModelError, match="no SIMCA model"):
        fit_classes({"a": 2, "b": 2}, "simca")


def test_one_class_needs_simca():
    with pytest.raises(DataError, match="simca"):
        fit_classes({"a": 12}, "plsda")


@pytest.mark.parametrize("method", ["one", "simca", "auto", "kplsda"])
def test_python_export_gives_the_classes_of_predict(method):
    data = make_classes(dict.fromkeys(AMOUNTS, 5), seed=2)
    namespace = {}
    exec(export(get_fit(method), None, "python", "spectrum", include_data=True), namespace)
    expected = predict(get_fit(method), data).classes
    assert len(set(expected)) > 1
    assert tuple(map(namespace["predict"], data.values.tolist())) == expected


@pytest.mark.parametrize(
    ("method", "correction"), [("simca", "auto"), ("plsda", "pds"), ("plsda", "bias")]
)
def test_transfer_adapts_the_class_models(method, correction):
    def shift_spectra(data):
        return replace(data, values=data.values + 0.1 * BANDS[4])

    standards = make_classes({"a": 15, "b": 15}, seed=3)
    options = TransferOptions(method=correction)
    result = transfer(get_fit(method), standards, shift_spectra(standards), options=options)
    data = make_classes({"a": 40}, seed=4)
    primary_count = predict(get_fit(method), data).classes.count("a")
    assert "a" not in predict(get_fit(method), shift_spectra(data)).classes
    assert predict(result, shift_spectra(data)).classes.count("a") >= primary_count - 2 > 60


def test_simca_refuses_a_bias_transfer():
    data = make_classes({"a": 5})
    with pytest.raises(SettingsError, match="corrected spectra"):
        transfer(
            get_fit("simca"),
            data,
            replace(data, values=data.values + 1),
            options=TransferOptions(method="bias"),
        )


@pytest.mark.parametrize("method", ["one", "simca", "kplsda"])
def test_reports_have_an_acceptance_plot_for_each_class(method):
    result = get_fit(method)
    titles = [f"Acceptance by {name}" for name in result.model().targets]
    results = diagnose(result)
    assert [chart.title for chart in results["acceptance"].charts] == titles
    assert all(chart.build_chart(()).series for item in results.values() for chart in item.charts)
    html = render(summarise(result), "html")
    assert all(title in html for title in titles)


def test_kernel_roc_uses_the_scores_behind_rmsecv():
    result = fit_classes({"b": 15, "c": 15}, "kplsda", nested=0)
    validation = diagnostics.class_results(result).validation
    is_member = np.arange(60) < 30
    scores = validation.predictions[:, 0]
    assert_allclose(
        np.sqrt(np.mean((is_member - scores) ** 2)), result.model().statistics[0]["rmsecv"]
    )
    assert_allclose(validation.roc_curves[0].auc, roc_auc_score(is_member, scores))


def test_cross_validated_q_is_aligned_with_the_rows():
    result = fit_classes({"a": 4, "b": 4}, "kplsda", nested=0)
    outlier_map = diagnostics.outliers(result)
    x = result.data.values
    groups = np.arange(16) // 2
    expected = [
        compute_naive_t2_and_q(x[groups != group], x[groups == group], len(outlier_map.space))[:, 1]
        for group in range(8)
    ]
    assert_allclose(outlier_map.cross_validated_q, np.concatenate(expected), rtol=1e-6)
