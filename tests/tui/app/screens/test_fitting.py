import runpy
import shlex
from dataclasses import replace

import numpy as np
import pytest

from support.app_driver import write_csv
from support.fit_factories import make_fit, make_spectra
from wavepick.engine import store
from wavepick.engine.settings import Settings, define_setting
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.exclusions import collect_exclusions
from wavepick.tui.app.dialogs.options import OptionsDialog

COMPILE_TIMEOUT_SECONDS = 600


async def test_file_is_fitted_refitted_with_exclusion_and_exported(launch_app, working_directory):
    data = make_spectra()
    write_csv(working_directory / "meat.csv", data)
    async with launch_app() as driver:
        await driver.press("enter", *"meat.csv", "enter")
        await driver.wait_for_text("40 spectra")
        await driver.press("enter")
        await driver.set_field("method", "glm")
        await driver.set_field("sizes", "1-3")
        await driver.wait_for_text("1,350 fits, about", timeout_seconds=COMPILE_TIMEOUT_SECONDS)
        await driver.press("f")
        await driver.wait_for_text(
            "Review meat.csv fat 40 rows", "unsaved", timeout_seconds=COMPILE_TIMEOUT_SECONDS
        )

        await driver.press("g", "7", "enter", "x", *"spilt", "enter", "f")
        await driver.wait_for_text("fat 39 rows", timeout_seconds=60)
        await driver.press("b")
        await driver.wait_for_text("fat 40 rows")
        await driver.press("b", "/", *"n=3 glm", "enter", "c", "e", *"python", "enter", "enter")
        await driver.submit_text("model")
        await driver.press("w", "enter")
        await driver.wait_for_text("Saved")
    fit = store.load("meat-fat.wpk")
    assert fit.exclusions == {"7": "spilt"}
    assert fit.model().labels == ("1004", "1010", "1022")
    prediction = runpy.run_path("model.py")["predict"](data.values[0, [2, 5, 11]].tolist())
    assert prediction == pytest.approx(data.reference("fat")[0], abs=0.6)

    async with launch_app("meat-fat.wpk") as driver:
        await driver.press("X", "enter", "f")
        await driver.wait_for_text("fat 40 rows", timeout_seconds=60)
        assert driver.app.state.fit_state.fit.exclusions == {}


async def test_default_fit_opens_on_the_answer(launch_app, working_directory):
    write_csv(working_directory / "meat.csv", make_spectra())
    async with launch_app("meat.csv") as driver:
        driver.app.state.form_values |= {"sizes": "1-3", "nested": "3", "workers": "1"}
        await driver.press("enter", "f")
        await driver.wait_for_text(
            "Most accurate",
            "Few wavelengths",
            "3 wavelengths: 1004 1010 1022",
            "* Recommended:",
            timeout_seconds=COMPILE_TIMEOUT_SECONDS,
        )
        fit = driver.app.state.fit_state.fit
        model_list = driver.app.active_screen.model_list
        assert (model_list.row_count, model_list.rank) == (3, fit.recommendation.rank)
        await driver.press("space")
        assert (model_list.row_count, model_list.rank) == (len(fit.models), fit.recommendation.rank)
        await driver.press("space", "/", *"gp", "enter", "3", "right")
        await driver.wait_for_text("1000: relevance")
        assert "Most accurate" not in driver.screen_text


async def test_long_fit_is_flagged_and_stop_retains_finished_sizes(
    launch_app, working_directory, monkeypatch
):
    monkeypatch.setattr("wavepick.tui.app.screens.settings.LONG_FIT_SECONDS", 3)
    noise = np.random.default_rng(0).normal(size=(60, 181))
    data = Spectra.from_arrays(noise[:, 1:], columns={"y": noise[:, 0]})
    write_csv(working_directory / "noise.csv", data)
    async with launch_app("noise.csv") as driver:
        driver.app.state.form_values |= {
            "method": "glm",
            "sizes": "1,2,8",
            "spacing": "1",
            "x_to": "90",
            "min_t": "0",
            "nested": "60",  # multiplies the estimate, but not the time that it takes
            "workers": "1",
        }
        await driver.press("enter")
        driver.app.screen.query_one("Form").focus_setting("filters")
        await driver.press("a")
        await driver.wait_for_text("LONG", "--filters all", timeout_seconds=COMPILE_TIMEOUT_SECONDS)
        # The whole band leaves time to stop, and the fit starts before its slow estimate does.
        driver.app.screen.query_one("Form").focus_setting("x_to")
        await driver.press("d", "f")
        await driver.wait_for_text("Best r2", "r2 by size", " 2 0.", timeout_seconds=60)
        await driver.press("q")
        await driver.wait_for_text("A fit is still running")
        await driver.press("escape", "D")
        await driver.wait_for_text("fitting")
        await driver.press("P", "s")
        await driver.wait_for_text("Stopped", "f carries on", "Review", timeout_seconds=60)
        finished_sizes = {
            model.size for model in driver.app.state.fit_state.fit.models if model.kind == "GLM"
        }
        assert finished_sizes == {1, 2}


async def test_errors_are_shown_beside_their_field_and_block_the_fit(launch_app):
    async with launch_app(make_fit()) as driver:
        await driver.press("S")
        await driver.set_field("sizes", "9")
        await driver.wait_for_text("sizes 9 ! give sizes from 1 to 8", "correct sizes")
        await driver.press("end", "f", "enter")
        assert driver.app.state.job is None
        await driver.press("d")
        await driver.wait_for_text("sizes 1-8", "fits")
        await driver.press("enter", *"2-x", "escape")
        assert driver.app.state.form_values["sizes"] == "1-8"
        await driver.set_field("y", "oil")
        await driver.wait_for_text("no column 'oil'")


async def test_settings_are_saved_reset_loaded_and_copied_as_command(launch_app):
    async with launch_app(make_fit()) as driver:
        await driver.press("S")
        await driver.set_field("preprocess", "none; snv")
        await driver.set_field("x_exclude", "1010 - 1014")
        driver.app.screen.query_one("Form").focus_setting("stepwise")
        await driver.press("enter", "w", "enter")
        expected = Settings(
            y="fat", preprocess=["none", "snv"], x_exclude="1010 - 1014", stepwise=False
        )
        assert Settings.read("fit-fat.toml") == expected
        await driver.press("r", "y", "c", "c")
        assert driver.app.clipboard == "wavepick fit fit.wpk --y fat"
        await driver.press("o", *"fit-fat.toml", "enter", "c", "c")
        assert shlex.split(driver.app.clipboard)[3:] == expected.to_cli_args()


async def test_command_excludes_only_the_selected_row_of_a_duplicate_id(launch_app):
    fit = make_fit(make_spectra(ids=["a", "a#2", *map(str, range(38))]))
    async with launch_app(replace(fit, exclusions={"a": "", "7": ""})) as driver:
        await driver.press("S", "c", "c")
    parsed_settings = Settings(exclude=shlex.split(driver.app.clipboard)[-1])
    assert collect_exclusions(fit.data, parsed_settings, {}).keys() == {"a", "7"}


async def test_a_new_setting_appears_in_the_form(launch_app):
    class ExtendedSettings(Settings):
        lamp_hours: int = define_setting(5, "Lamp", "Hours that the lamp has burnt.", ge=0)

    async with launch_app() as driver:
        await driver.app.push_screen(OptionsDialog("More", ExtendedSettings, {}))
        await driver.press("end", "enter", *"-1")
        await driver.wait_for_text("Lamp", "lamp hours", "greater than or equal to 0")
        await driver.press("escape")
        await driver.wait_for_text("Hours that the lamp has burnt.")


async def test_killed_engine_process_shows_error_and_restarts(launch_app, engine):
    async with launch_app("sample:tecator") as driver:
        await driver.wait_for_text("215 spectra")
        await driver.press("enter")
        await driver.set_field("method", "glm")
        await driver.set_field("nested", "200")
        await driver.press("f")
        await driver.wait_for_text("r2 by size", timeout_seconds=COMPILE_TIMEOUT_SECONDS)
        engine._process.kill()
        await driver.wait_for_text("The search ended without a result")
        await driver.press("enter", "r", "y")
        await driver.set_field("method", "glm")
        await driver.set_field("sizes", "1")
        await driver.press("f")
        await driver.wait_for_text("Review", "unsaved", timeout_seconds=60)


async def test_unfinished_fit_resumes_with_its_settings_and_exclusions(
    launch_app, working_directory
):
    write_csv(working_directory / "meat.csv", make_spectra())
    async with launch_app("meat.csv") as driver:
        await driver.press("enter")
        await driver.set_field("method", "glm")
        await driver.set_field("sizes", "1-2")
        driver.app.state.exclusions = {"7": "spilt"}
        await driver.press("f", "s")
    async with launch_app("meat.csv") as driver:
        await driver.wait_for_text("A fit of these data is unfinished")
        await driver.press("O")
        await driver.wait_for_text("Resume meat.csv An unfinished fit of fat")
        await driver.press("down", "enter", "f")
        await driver.wait_for_text("Review", "fat 39 rows", timeout_seconds=COMPILE_TIMEOUT_SECONDS)
        fit = driver.app.state.fit_state.fit
        assert fit.settings == Settings(y="fat", method="glm", sizes="1-2")
        assert fit.exclusions == {"7": "spilt"}
        await driver.press("O")
        await driver.wait_for_text("Recent")
        assert "Resume" not in driver.screen_text
