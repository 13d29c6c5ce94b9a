"""Screen snapshots. After a visual change, run with --snapshot-update and inspect them."""

from pathlib import Path

import pytest

from support.app_driver import AppDriver
from support.fit_factories import make_fit
from wavepick.engine import store
from wavepick.tui.app.app import WavepickApp


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        pytest.param(["right"], "Sample", id="predicted"),
        pytest.param(["down", "3"], "Mean spectrum", id="wavelengths"),
        pytest.param(["D"], "Column", id="data"),
        pytest.param(["o"], "ellipses", id="explore"),
        pytest.param(["d", "down"], "by leverage", id="diagnostics"),
    ],
)
def test_screen(snap_compare, working_directory, engine, monkeypatch, keys, text):
    monkeypatch.delenv("NO_COLOR", raising=False)
    store.save(make_fit(), Path("fit.wpk"))
    app = WavepickApp(engine, "fit.wpk")

    async def send_keys(pilot):
        driver = AppDriver(app, pilot)
        await driver.wait_for_text("Predicted by fat")
        await driver.press(*keys)
        await driver.wait_for_text(text)
        await pilot.pause()

    assert snap_compare(app, run_before=send_keys, terminal_size=(80, 24))
