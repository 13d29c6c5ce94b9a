"""An interrupted fit resumes from its checkpoint and gives the same models."""

import shutil
import time
from threading import Event
from unittest.mock import Mock

import pytest

from wavepick.engine import Settings, fit, read
from wavepick.engine.errors import FileError, SettingsError
from wavepick.engine.progress import Progress, SizeFinished
from wavepick.engine.search import exact
from wavepick.engine.workflows import job_runner
from wavepick.engine.workflows.checkpoint import compute_fingerprint, load_checkpoint
from wavepick.engine.workflows.preparation import prepare_dataset

SETTINGS = Settings(
    y="fat", method="glm", sizes="2,8", filters="all", evaluate=30, nested=3, workers=1
)


def summarise_fit(result):
    return [
        (model.name, model.labels, model.statistics) for model in result.models
    ], result.recommendation


@pytest.fixture(scope="module")
def data():
    return read("sample:tecator")


@pytest.fixture(scope="module")
def checkpoint_path(data, tmp_path_factory):
    """Return the checkpoint of a fit that was stopped during a nested fold's search."""
    path = tmp_path_factory.mktemp("resume") / "fat.checkpoint"
    stop_event = Event()
    search_events = []

    def handle_event(event):
        if isinstance(event, Progress) and event.stage.endswith("2 of 3: Searching size 8"):
            search_events.append(event)
            if len(search_events) == 5:
                stop_event.set()
                time.sleep(0.5)  # let the coordinator poll stop_event

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job_runner, "MIN_SECONDS_FOR_CHECKPOINT", 0)
        patch.setattr("wavepick.engine.workflows.progress_tracker._MIN_EVENT_INTERVAL_SECONDS", 0)
        patch.setattr(exact, "_MIN_TASK_BUDGET_NS", 1e6)
        patch.setattr(exact, "_DEFAULT_TASK_BUDGET_NS", 1e6)
        partial_fit = fit(data, SETTINGS, listener=handle_event, stop=stop_event, checkpoint=path)
    assert "stopped" in partial_fit.recommendation.reason
    return path


def test_resumed_fit_skips_finished_jobs_and_gives_same_result(data, checkpoint_path, monkeypatch):
    state = load_checkpoint(checkpoint_path, compute_fingerprint(prepare_dataset(data, SETTINGS)))
    assert sorted(state.finished_jobs) == [0, 1]
    (search_state,) = state.search_states[2].values()
    assert len(search_state.pending_nodes)

    uninterrupted_events = []
    resumed_events = []
    uninterrupted = fit(data, SETTINGS, listener=uninterrupted_events.append)
    tune_search = Mock(wraps=exact.tune_search)
    monkeypatch.setattr(exact, "tune_search", tune_search)
    resumed = fit(
        data,
        SETTINGS.replace(workers=2),
        listener=resumed_events.append,
        checkpoint=checkpoint_path,
        resume=True,
    )
    assert summarise_fit(resumed) == summarise_fit(uninterrupted)
    size_events = [
        [event for event in events if isinstance(event, SizeFinished)]
        for events in (uninterrupted_events, resumed_events)
    ]
    assert size_events[0] == size_events[1] != []
    assert tune_search.call_count == 1  # only the last fold begins a search


def test_checkpoint_of_other_data_or_settings_is_rejected(data, checkpoint_path):
    with pytest.raises(SettingsError, match="`evaluate` was '30'"):
        fit(data, SETTINGS.replace(evaluate=31), checkpoint=checkpoint_path, resume=True)
    with pytest.raises(SettingsError, match="the data changed"):
        fit(data.take(range(200)), SETTINGS, checkpoint=checkpoint_path, resume=True)
    with pytest.raises(SettingsError, match="the excluded samples changed"):
        fit(data, SETTINGS, exclusions={"7": ""}, checkpoint=checkpoint_path, resume=True)


@pytest.mark.parametrize(
    "damage",
    [lambda content: content[:-9], lambda content: content[:900] + b"\x07" * 4 + content[904:]],
)
def test_damaged_checkpoint_is_rejected(data, checkpoint_path, tmp_path, damage):
    damaged_path = shutil.copy(checkpoint_path, tmp_path / "copy")
    damaged_path.write_bytes(damage(damaged_path.read_bytes()))
    with pytest.raises(FileError, match="damaged"):
        fit(data, SETTINGS, checkpoint=damaged_path, resume=True)


def test_checkpoint_write_failure_does_not_abort_fit(data, tmp_path, monkeypatch):
    monkeypatch.setattr(job_runner, "CHECKPOINT_INTERVAL_SECONDS", 0)
    result = fit(data, SETTINGS, checkpoint=tmp_path / "missing" / "fat.checkpoint")
    assert result.recommendation.headline_rmse
    assert any("without a checkpoint" in note for note in result.notes)
