"""Key input while the app is busy."""

import asyncio
import os
from pathlib import Path
from threading import Event, current_thread, main_thread

import pytest

from support.app_driver import TIMEOUT_SECONDS, write_csv
from support.fit_factories import make_fit, make_spectra
from wavepick.engine.errors import FileError
from wavepick.engine.utils import files
from wavepick.tui.app.actions import loading


@pytest.fixture
def slow_read(monkeypatch):
    """Make `read` block until `release_event` is set, and then raise `error` if there is one."""
    read = loading.read

    def blocking_read(*arguments, **options):
        blocking_read.release_event.wait(TIMEOUT_SECONDS)
        if blocking_read.error:
            raise blocking_read.error
        return read(*arguments, **options)

    blocking_read.release_event = Event()
    blocking_read.error = None
    monkeypatch.setattr(loading, "read", blocking_read)
    return blocking_read


async def type_while_waiting(driver, *keys):
    driver.send_keys("down", "enter")
    await driver.wait_for_text("Please wait")
    driver.send_keys(*keys)
    while len(driver.app.input_queue) < len(keys):
        await asyncio.sleep(0.005)


async def test_queued_keys_run_in_order_after_busy_dialog(launch_app, slow_read):
    async with launch_app() as driver:
        await type_while_waiting(driver, "p", *"snv")
        slow_read.release_event.set()
        await driver.press(*"+msc", "enter")
        assert driver.app.state.form_values["preprocess"] == "snv+msc"


async def test_keys_queued_after_file_selection_reach_data_screen(launch_app, working_directory):
    write_csv(working_directory / "meat.csv", make_spectra())
    async with launch_app() as driver:
        await driver.press("o", *"meat.csv", "enter", "p", *"snv", "enter")
        assert driver.app.state.form_values["preprocess"] == "snv"


async def test_queued_keys_do_not_dismiss_error_of_failed_task(launch_app, slow_read):
    async with launch_app() as driver:
        await type_while_waiting(driver, "enter", "enter")
        slow_read.error = FileError("The disk is gone.")
        slow_read.release_event.set()
        await driver.press()
        await driver.wait_for_text("The disk is gone.")
        with pytest.raises(AssertionError, match="An error instead of"):
            await driver.wait_for_text("215 spectra", timeout_seconds=600)


async def test_escape_cancels_task_and_discards_queued_keys(launch_app, slow_read):
    async with launch_app() as driver:
        await type_while_waiting(driver, "o")
        await driver.press("escape")
        slow_read.release_event.set()
        assert driver.app.screen.TITLE == "Start"
        assert not driver.app.input_queue


@pytest.mark.parametrize(
    ("keys", "name", "notice"),
    [
        (["w"], "output.wpk", "Saved"),
        (["W", "enter"], "output.txt", "Saved"),
        (["p", *"meat.csv", "enter", "w"], "output.csv", "Saved"),
        (["p", *"meat.csv", "enter", "A"], "output.csv", "Added 40 results"),
    ],
)
async def test_write_cannot_be_cancelled(launch_app, monkeypatch, keys, name, notice):
    fsync = os.fsync
    started_event = Event()
    release_event = Event()
    check_writable = files.check_writable
    destinations = set()

    def record_destination(path, **options):
        destinations.add(path.name)
        check_writable(path, **options)

    def block_fsync(descriptor):
        if name in destinations and current_thread() is not main_thread():
            started_event.set()
            release_event.wait(TIMEOUT_SECONDS)
        fsync(descriptor)

    monkeypatch.setattr(files, "check_writable", record_destination)
    monkeypatch.setattr(os, "fsync", block_fsync)
    write_csv(Path("meat.csv"), make_spectra())
    async with launch_app(make_fit()) as driver:
        await driver.press(*keys, *name)
        driver.send_keys("enter")
        await asyncio.to_thread(started_event.wait, TIMEOUT_SECONDS)
        await driver.wait_for_text("Please wait")
        assert "Cancel" not in driver.screen_text
        driver.send_keys("S", "escape", "ctrl+c")
        await asyncio.sleep(0.1)
        await driver.wait_for_text("Please wait")
        release_event.set()
        await driver.press()
        await driver.wait_for_text(notice)
        assert name in "".join(driver.screen_text.split())  # a long path wraps
    assert Path(name).exists()
