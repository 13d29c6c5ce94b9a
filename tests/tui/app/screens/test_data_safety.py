import asyncio
import shutil

import pytest

from support.app_driver import write_csv
from support.export_cases import get_export_fit as build_export_fit
from support.fit_factories import make_fit, make_spectra
from wavepick.engine import store
from wavepick.tui.app.state.autosave import find_orphans
from wavepick.tui.app.state.preferences import get_state_path

COMPILE_TIMEOUT_SECONDS = 600


def list_autosaves():
    return list(get_state_path("unsaved").glob("*/*.wpk"))


async def test_finished_fit_is_on_disk_until_it_is_saved_or_discarded(
    launch_app, working_directory
):
    write_csv(working_directory / "meat.csv", make_spectra())
    async with launch_app("meat.csv") as driver:
        await driver.press("enter")
        await driver.set_field("sizes", "1-2")
        await driver.set_field("workers", "1")
        await driver.press("f")
        await driver.wait_for_text("Review", "unsaved", timeout_seconds=COMPILE_TIMEOUT_SECONDS)
        expected_hash = driver.app.state.fit_state.fit.model().compute_short_hash()
        assert find_orphans() == []
        # The state of the disk at a power failure.
        (autosave_path,) = list_autosaves()
        shutil.copytree(autosave_path.parent, working_directory / "snapshot")
        await driver.press("q")
        driver.send_keys("y")
        while driver.app.return_code is None:
            await asyncio.sleep(0.01)
    assert list_autosaves() == []

    shutil.copytree(working_directory / "snapshot", autosave_path.parent)
    async with launch_app() as driver:
        await driver.wait_for_text("Unsaved meat A finished fit")
        await driver.press("down", "enter")
        await driver.wait_for_text("Review", "unsaved")
        assert list_autosaves() == [autosave_path]
        await driver.press("w", "enter")
        await driver.wait_for_text("Saved")
        assert list_autosaves() == []
    assert store.load("meat-fat.wpk").model().compute_short_hash() == expected_hash


async def test_saving_asks_before_replacing_a_file_changed_elsewhere(launch_app):
    async with launch_app(make_fit()) as driver:
        store.save(make_fit(make_spectra(30)), "fit.wpk", replace=True)
        await driver.press("w", "enter")
        await driver.wait_for_text("fit.wpk already exists")
        assert len(store.load("fit.wpk").data) == 30


@pytest.mark.parametrize("name", ["meat.csv", "link.csv", "sheet.csv"])
async def test_output_cannot_replace_open_data_file(launch_app, working_directory, name):
    write_csv(working_directory / "meat.csv", make_spectra())
    (working_directory / "link.csv").hardlink_to(working_directory / "meat.csv")
    (working_directory / "sheet.csv").write_text("id,oil\n1,10\n2,11\n", encoding="utf-8")
    original = (working_directory / name).read_bytes()
    async with launch_app("meat.csv") as driver:
        await driver.press("l", *"sheet.csv", "enter", "o")
        await driver.wait_for_text("ellipses")
        await driver.press("w", *name, "enter")
        await driver.wait_for_text(f"{name} is an open data file")
    assert (working_directory / name).read_bytes() == original


@pytest.mark.parametrize("keys", [["W", "enter"], ["A", "enter"], ["a"], ["S", "w"]])
async def test_only_a_fit_can_replace_open_fit_file(launch_app, keys):
    async with launch_app(make_fit()) as driver:
        await driver.press("down", "c", *keys, *"fit.wpk", "enter")
        await driver.wait_for_text("fit.wpk is an open fit file")
        assert store.load("fit.wpk").chosen is None
        await driver.press("escape", "R", "w", "enter")
        await driver.wait_for_text("Saved")
    assert store.load("fit.wpk").chosen == 2


async def test_kernel_export_asks_for_consent(launch_app, working_directory):
    async with launch_app(build_export_fit("real_KPLS")) as driver:
        await driver.press("e", *"python", "enter", "enter")
        await driver.wait_for_text("This model stores the calibration spectra")
        await driver.press("y")
        await driver.submit_text("model")
        assert b"kernel_support" in (working_directory / "model.py").read_bytes()


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16"])
async def test_adding_a_specific_model_preserves_existing_bytes(
    launch_app, working_directory, encoding
):
    path = working_directory / "fit-fat-specific.txt"
    original = "# жир\r\n1,1004"
    path.write_bytes(original.encode(encoding))
    async with launch_app(make_fit()) as driver:
        await driver.press("a", "enter")
    assert path.read_bytes() == f"{original}\r\n3,1004,1010,1022\r\n".encode(encoding)
