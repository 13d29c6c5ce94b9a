"""A method is one declaration in the registry, and conflicts are rejected before any work."""

from dataclasses import replace

import pytest

from support.synthetic_datasets import make_mixtures, run_fast_fit
from wavepick.engine import export, load, predict, save
from wavepick.engine.errors import SettingsError
from wavepick.engine.models.method import MethodResult, MethodSpec
from wavepick.engine.report.summary import summarise
from wavepick.engine.workflows.method_registry import METHODS


def fit_toy_models(training_set, settings, context):
    model = METHODS["pcr"].fit(training_set, settings, context).models[2]
    family = model.family._replace(kind="Toy")
    return MethodResult([replace(model, kind="Toy", name="Toy3", family=family)])


def test_registered_method_is_validated_saved_reported_and_exported(monkeypatch, tmp_path):
    monkeypatch.setitem(METHODS, "toy", MethodSpec("toy", fit_toy_models))
    data = make_mixtures()
    save(run_fast_fit(data, method="toy"), tmp_path / "fit.wpk")
    result = load(tmp_path / "fit.wpk")
    assert result.model().name == "Toy3"
    assert result.recommendation.headline_rmse < 0.05
    assert predict(result, data).merit().rmse < 0.05
    assert summarise(result).sections
    assert b"Toy3" in export(result, None, "python")


@pytest.mark.parametrize(
    ("settings", "parameter"),
    [
        ({"method": "glm,pls", "weight_power": 1}, "weight_power"),
        ({"method": "glm,plsda"}, "method"),
        ({"method": "lda"}, "method"),
    ],
)
def test_conflicting_settings_are_rejected_before_any_file_is_read(settings, parameter):
    with pytest.raises(SettingsError) as error:
        run_fast_fit(make_mixtures(), test="missing.csv", **settings)
    assert error.value.parameter == parameter
