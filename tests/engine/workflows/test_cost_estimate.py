"""The cost estimate, with a fake clock that each method call advances by a known time."""

from threading import Event

import pytest

from support.synthetic_datasets import make_mixtures
from wavepick.engine import Settings
from wavepick.engine.errors import Stopped
from wavepick.engine.models.method import MethodSpec
from wavepick.engine.workflows import cost_estimate
from wavepick.engine.workflows.method_registry import METHODS


@pytest.mark.parametrize(
    ("settings", "expected_seconds"),
    [
        ({"nested": 0}, 10 + 100),
        ({"nested": 5}, 10 + 5 * 1 + 6 * 100),
        ({"nested": 4, "preprocess": ("none", "snv", "msc")}, 3 * (10 + 4 * 1 + 5 * 100)),
    ],
)
def test_estimate_sums_costs_of_full_fit_and_folds(settings, expected_seconds, monkeypatch):
    clock = [0.0]

    def fit_fake_method(training_set, settings, context):
        clock[0] += 1 if context.is_nested_fold else 10
        context.on_runtime_estimate(100)

    monkeypatch.setitem(METHODS, "fake", MethodSpec("fake", fit_fake_method))
    monkeypatch.setattr(cost_estimate.time, "thread_time", lambda: clock[0])
    estimate = cost_estimate.estimate_cost(
        make_mixtures(), Settings(y="y", method="fake", workers=1, **settings)
    )
    assert estimate.seconds == expected_seconds


def test_stopped_estimate_raises():
    stop_event = Event()
    stop_event.set()
    with pytest.raises(Stopped):
        cost_estimate.estimate_cost(make_mixtures(), Settings(y="y", method="pls"), stop_event)
