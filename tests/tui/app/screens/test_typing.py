"""Text input that arrives faster than the screen updates."""

import pytest
from textual import events


@pytest.mark.parametrize(
    ("source", "keys"),
    [(None, ["o"]), (None, [":"]), ("sample:tecator", ["S", "enter"])],
    ids=["picker", "list", "form"],
)
async def test_late_focus_event_preserves_typed_text(launch_app, source, keys):
    async with launch_app(source) as driver:
        await driver.press(*keys, "1")
        field = driver.app.screen.focused
        field.post_message(events.Focus())
        await driver.pilot.pause()
        await driver.press("2")
        assert field.value == "12"
