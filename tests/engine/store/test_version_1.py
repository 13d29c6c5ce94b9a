"""Files that format 1 wrote must open whole, and reproduce their recorded predictions."""

import json
from pathlib import Path

import msgpack
import pytest
from numpy.testing import assert_allclose

from wavepick.engine import load, predict
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.report.formats import render
from wavepick.engine.report.summary import summarise

FIXTURE_DIRECTORY = Path(__file__).parent / "version_1"


def get_class_names(records):
    return {type(record).__name__ for record in records}


@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_every_model_reproduces_recorded_predictions(name):
    path = FIXTURE_DIRECTORY / f"{name}.wpk"
    fit = load(path)
    document = msgpack.unpackb(path.read_bytes())
    assert (document["format_version"], document["data_sha256"]) == (1, fit.data.compute_sha256())
    recorded_results = list(
        map(json.loads, path.with_suffix(".jsonl").read_text("ascii").splitlines())
    )
    assert [model.name for model in fit.models] == [
        expected["name"] for expected in recorded_results
    ]
    for rank, expected in enumerate(recorded_results, 1):
        predictions = predict(fit, fit.data.take(range(len(fit.data))[-3:]), rank)
        assert predictions.model_hash == expected["hash"]
        assert_allclose(predictions.predicted, expected["predicted"], rtol=0, atol=1e-9)
        if predictions.classes:
            assert list(predictions.classes) == expected["classes"]
        else:
            assert_allclose(predictions.upper, expected["upper"], rtol=0, atol=1e-9)
    assert fit.model().compute_short_hash() in render(summarise(fit))


def test_updated_regression_fit_loads_completely():
    fit = load(FIXTURE_DIRECTORY / "numbers.wpk")
    assert get_class_names(model.predictor for model in fit.models) == {
        "LinearPredictor",
        "KernelPredictor",
        "NetworkPredictor",
        "StackingPredictor",
    }
    steps = get_class_names(step for model in fit.models for step in model.chain.steps)
    assert steps == {"Absorbance", "Autoscale", "Detrend", "Msc", "Snv", "BandedLinearTransform"}
    assert fit.exclusions == {"3": "vial cracked", "6": ""}
    assert [len(fit.get_rows(RowRole(role))) for role in range(4)] == [24, 4, 1, 1]
    assert (fit.settings.y, fit.settings.sizes, fit.settings.group) == (("fat",), "1-2", "lot")
    assert (fit.chosen, fit.recommendation.rank, fit.update.added_row_count) == (2, 1, 6)
    assert (len(fit.groups), len(fit.headline_errors["fat"]), len(fit.coverage)) == (30, 24, 4)


def test_transferred_classification_fit_loads_completely():
    fit = load(FIXTURE_DIRECTORY / "classes.wpk")
    assert set(fit.model().classes.names) == {"sour", "süß"}
    assert (fit.transfer.method, fit.transfer.differences.shape) == ("pds:2:2", (10, 12))
    assert get_class_names(fit.models[-1].chain.steps[:1]) == {"Pds"}
    assert (len(fit.source.data), len(fit.source.models)) == (30, len(fit.models))
