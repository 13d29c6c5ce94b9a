"""A test driver that sends keys to the app and reads its rendered screen."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from textual import events
from textual.keys import _character_to_key, key_to_character

from wavepick.engine import store
from wavepick.tui.app.app import WavepickApp
from wavepick.tui.app.dialogs.busy import BusyDialog
from wavepick.tui.app.state import preferences
from wavepick.tui.app.workers.engine_process import EngineProcess

TIMEOUT_SECONDS = 10


class AppDriver:
    def __init__(self, app, pilot):
        self.app = app
        self.pilot = pilot

    def send_keys(self, *keys):
        """Post all `keys` without waiting, as they arrive over a slow connection."""
        for key in keys:
            key_name = _character_to_key(key) if len(key) == 1 else key
            self.app.post_message(
                events.Key(key_name, key if len(key) == 1 else key_to_character(key))
            )

    async def press(self, *keys):
        """Send `keys`, and wait until the app has handled them and is idle."""
        self.send_keys(*keys)
        handled_event = asyncio.Event()
        self.app.call_later(handled_event.set)
        await handled_event.wait()
        while (
            not self.app.input_ready_event.is_set()
            or isinstance(self.app.screen, BusyDialog)
            or self.app.input_queue
        ):
            await asyncio.sleep(0.005)
        await self.pilot.pause(0)

    async def submit_text(self, text):
        await self.press(*text, "enter")

    @property
    def screen_text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def _has_text(self, *texts):
        normalized_text = " ".join(self.screen_text.replace("│", " ").replace("║", " ").split())
        return all(text in normalized_text for text in texts)

    async def wait_for_text(self, *texts, timeout_seconds=TIMEOUT_SECONDS):
        """Wait until the screen contains all `texts`, ignoring line wraps. Fail on an error."""
        deadline = time.monotonic() + timeout_seconds
        while not self._has_text(*texts):
            assert self.app.unhandled_error is None, repr(self.app.unhandled_error)
            # Only an error dialog has a double border, and this corner is drawn last.
            assert not self._has_text("╝"), f"An error instead of {texts}:\n{self.screen_text}"
            if self._has_text("No estimate"):  # transient if it predates the last input
                deadline = min(deadline, time.monotonic() + TIMEOUT_SECONDS)
            assert time.monotonic() < deadline, f"{texts} not in\n{self.screen_text}"
            await asyncio.sleep(0.02)

    async def set_field(self, name, text):
        """Type `text` into the field `name` of the current form."""
        self.app.screen.query_one("Form").focus_setting(name)
        await self.press("enter", *text, "enter")


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty working directory, with a separate state directory for the app."""
    monkeypatch.setattr(preferences, "user_state_path", lambda *_, **__: tmp_path / "state")
    (tmp_path / "lab").mkdir()
    monkeypatch.chdir(tmp_path / "lab")
    return tmp_path / "lab"


@pytest.fixture(scope="module")
def engine():
    process = EngineProcess()
    yield process
    process.close()


@pytest.fixture
def launch_app(working_directory, engine):
    """Return a context manager that runs the app on a path, or on a Fit saved as fit.wpk."""

    @asynccontextmanager
    async def launch(source=None, size=(80, 24), expect_error=False):
        if source is not None and not isinstance(source, str):
            store.save(source, "fit.wpk")
            source = "fit.wpk"
        app = WavepickApp(engine, source)
        async with app.run_test(size=size) as pilot:
            driver = AppDriver(app, pilot)
            await driver.press()
            yield driver
        log_path = preferences.get_state_path("fault.log")
        if app.unhandled_error is not None and not expect_error:
            raise app.unhandled_error
        assert expect_error or not log_path.exists(), log_path.read_text(encoding="utf-8")

    return launch


def write_csv(path, data, separator=","):
    rows = [["id", *data.columns, *data.axis.labels]]
    for row, sample_id in enumerate(data.ids):
        cells = (column[row] for column in data.columns.values())
        rows.append([sample_id, *cells, *map(repr, data.values[row].tolist())])
    path.write_text("".join(separator.join(row) + "\n" for row in rows), encoding="utf-8")
