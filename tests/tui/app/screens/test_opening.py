from dataclasses import replace

import pytest

from support.app_driver import write_csv
from support.fit_factories import make_spectra
from wavepick.tui.app.state.preferences import UserPreferences, get_state_path


async def test_selected_file_is_summarised_and_added_to_recent_files(launch_app, working_directory):
    (working_directory / "[b]runs").mkdir()
    write_csv(working_directory / "[b]runs" / "meat.csv", make_spectra())
    async with launch_app() as driver:
        await driver.press("o")
        await driver.wait_for_text("[b]runs")
        await driver.submit_text("run")
        await driver.wait_for_text("/[b]runs", "meat.csv")
        await driver.press("down", "enter")
        await driver.wait_for_text(
            "40 spectra; 20 wavelengths, 1000 to 1038", "fat 40", "Rows by fat"
        )
        await driver.press("right", "right")
        await driver.wait_for_text("sample 2")
    async with launch_app() as driver:
        await driver.wait_for_text("Recent meat.csv")
        await driver.press("down", "enter")
        await driver.wait_for_text("40 spectra")


async def test_corrupt_state_file_loads_defaults(working_directory):
    for content in (b"\xff{", b"[]", b'{"recent": {"a": 1}, "plain_charts": 0}'):
        get_state_path("app.json").write_bytes(content)
        assert UserPreferences.load() == UserPreferences()


async def test_empty_or_missing_file_shows_error(launch_app, working_directory):
    (working_directory / "cut.wpk").write_bytes(b"")
    async with launch_app("cut.wpk") as driver:
        await driver.wait_for_text("cut.wpk is empty")
        await driver.press("enter", "o", *"absent", "enter")
        await driver.wait_for_text("There is no such file")


async def test_preprocessing_preview_updates_on_input_and_sets_form_value(launch_app):
    async with launch_app("sample:tecator") as driver:
        await driver.wait_for_text("As read by")
        await driver.press("p", *"snv")
        await driver.wait_for_text("snv by")
        await driver.submit_text("+sg:4")
        await driver.wait_for_text("“preprocess” snv+sg:4: the window must be odd")
        await driver.press("escape")
        await driver.wait_for_text("As read by")
        await driver.press("p", *"SNV+sg:7:2:1", "enter")
        await driver.wait_for_text("snv+sg:7:2:1 by")
        assert driver.app.state.form_values["preprocess"] == "snv+sg:7:2:1"


async def test_read_options_select_rows_and_reopen_after_error(launch_app):
    async with launch_app("sample:tecator") as driver:
        await driver.press("r")
        await driver.set_field("rows", "batch=1")
        await driver.press("y")
        await driver.wait_for_text("no column 'batch'", "o Change the options")
        await driver.press("o")
        await driver.set_field("rows", "id=1,2,3")
        await driver.press("y")
        await driver.wait_for_text("3 spectra;")


@pytest.mark.parametrize(
    ("key", "summary"), [("r", "4 spectra; 3 wavelengths"), ("c", "3 spectra; 4 wavelengths")]
)
async def test_ambiguous_layout_is_picked_from_preview(launch_app, working_directory, key, summary):
    text = ",1680,1940,2100\n1001,1,5,2\n1002,7,1,6\n1003,2,8,1\n1004,3,3,9\n"
    (working_directory / "filters.csv").write_text(text, encoding="utf-8")
    async with launch_app("filters.csv") as driver:
        await driver.wait_for_text("1680 1940 2100 1001 1 5 2", "r Rows", "c Columns")
        await driver.press(key)
        await driver.wait_for_text(summary)


async def test_directory_of_scans_is_joined_to_reference_file(launch_app, working_directory):
    data = make_spectra(6)
    (working_directory / "scans").mkdir()
    for row, values in enumerate(data.values.tolist()):
        lines = (f"{x},{y}\n" for x, y in zip(data.axis.labels, values, strict=True))
        (working_directory / "scans" / f"S{row}.csv").write_text("".join(lines), encoding="utf-8")
    sheet = "id,oil\n" + "".join(f"S{row},{row + 10}\n" for row in range(5))
    (working_directory / "lab.csv").write_text(sheet, encoding="utf-8")
    async with launch_app() as driver:
        await driver.press("o", *"scans", "ctrl+f")
        await driver.wait_for_text("6 spectra; 20 wavelengths")
        await driver.press("l", *"lab.csv", "enter")
        await driver.wait_for_text("oil 5 10 to 14")
        await driver.press("n")
        await driver.wait_for_text("S5")
    async with launch_app("scans") as driver:
        await driver.wait_for_text("oil 5 10 to 14", "Read with “references”")
    (working_directory / "lab.csv").unlink()
    async with launch_app("scans") as driver:
        await driver.wait_for_text("o Change the options")
        await driver.press("o", "down", "d", "y")
        await driver.wait_for_text("6 spectra", "No reference values")


async def test_group_column_is_not_the_default_reference(launch_app, working_directory):
    data = make_spectra(20)
    samples = tuple(str(row // 2) for row in range(20))
    write_csv(
        working_directory / "twice.csv", replace(data, columns={"sample": samples, **data.columns})
    )
    async with launch_app("twice.csv") as driver:
        await driver.wait_for_text("10 samples")
        await driver.press("enter")
        assert driver.app.state.form_values["y"] == "fat"
