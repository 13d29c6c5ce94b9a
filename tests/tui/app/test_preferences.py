import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from wavepick.tui.app.state import preferences
from wavepick.tui.app.state.preferences import (
    PredictionPreset,
    UnfinishedFit,
    UserPreferences,
    get_state_path,
)


@pytest.fixture(autouse=True)
def state_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(preferences, "user_state_path", lambda *_, **__: tmp_path)


def test_preference_change_keeps_entries_of_another_window(tmp_path):
    first = UserPreferences.load()
    second = UserPreferences.load()
    path = tmp_path / "caf\udce9.wpk"
    preset = PredictionPreset(source="scans", options={"average": "on"})
    first.add_recent_file(path, {"rows": "lot=1"}, preset)
    second.set_ascii_charts(True)
    first.add_recent_file(tmp_path / "other.csv")
    stored = UserPreferences.load()
    assert stored.use_ascii_charts
    assert stored.recent_files == {str(tmp_path / "other.csv"): {}, str(path): {"rows": "lot=1"}}
    assert stored.prediction_presets == {str(path): preset}


def test_state_file_keys_are_stable():
    preset = {"source": "a", "saved": "b", "appended": "c", "options": {}, "layout": {"round": "2"}}
    content = {
        "recent": {"meat.csv": {}},
        "routines": {"fit.wpk": preset},
        "unfinished": {
            "meat.csv": {"reading": {"rows": "lot=1"}, "form": {"y": "fat"}, "exclusions": {}}
        },
        "plain_charts": True,
    }
    path = get_state_path("app.json")
    path.write_text(json.dumps(content), encoding="utf-8")
    UserPreferences().set_ascii_charts(False)
    assert json.loads(path.read_bytes()) == content | {"plain_charts": False}


def test_concurrent_updates_lose_no_entry(tmp_path):
    paths = [tmp_path / f"{index}.wpk" for index in range(24)]
    with ThreadPoolExecutor(6) as executor:
        list(
            executor.map(
                lambda path: UserPreferences().add_recent_file(
                    path, preset=PredictionPreset(source="scans")
                ),
                paths,
            )
        )
    assert UserPreferences.load().prediction_presets.keys() == set(map(str, paths))


def test_cluster_address_is_neither_stored_nor_loaded():
    fit = UnfinishedFit(read_options={}, form_values={"y": "fat", "cluster": "mock"}, exclusions={})
    UserPreferences().add_unfinished_fit("meat.csv", fit)
    content = get_state_path("app.json").read_bytes()
    assert b"mock" not in content
    get_state_path("app.json").write_bytes(content.replace(b'"y"', b'"cluster": "mock", "y"'))
    assert UserPreferences.load().unfinished_fits["meat.csv"].form_values == {"y": "fat"}
