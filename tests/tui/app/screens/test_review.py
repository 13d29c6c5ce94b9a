import csv
import json
import os
import runpy
import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from support.app_driver import write_csv
from support.fit_factories import make_fit, make_spectra
from wavepick.engine import store
from wavepick.engine.codegen import EXPORT_FORMATS
from wavepick.engine.prediction import predict
from wavepick.tui.app.state.preferences import get_state_path

SUBSETS = [(2, 5, 11), (2, 5), (2,), *combinations((0, 3, 5, 7, 9), 2)]


def make_spectra_with_outlier(ids=None):
    data = make_spectra(ids=ids)
    fat = data.reference("fat")
    fat[6] += 5
    return replace(data, columns={"fat": tuple(map(str, fat))})


def get_listed_ranks(driver):
    return driver.app.active_screen.model_list.ranks


async def test_model_list_is_sorted_and_filtered(launch_app):
    fit = make_fit(sets=SUBSETS)
    async with launch_app(fit) as driver:
        await driver.wait_for_text("* 1 GLM 3", "1004 1010 1022", "13 models saved")
        await driver.press("s", *"aicc", "enter")
        ranks_by_aicc = sorted(range(1, 14), key=lambda rank: fit.model(rank).statistics[0]["aicc"])
        assert get_listed_ranks(driver) == ranks_by_aicc
        await driver.wait_for_text("AICc")
        await driver.press("s", "enter")
        assert get_listed_ranks(driver) == ranks_by_aicc[::-1]

        await driver.press("/", *"n=2 glm 1010", "enter")
        matching_ranks = {
            rank for rank, subset in enumerate(SUBSETS, 1) if len(subset) == 2 and 5 in subset
        }
        assert get_listed_ranks(driver) == [
            rank for rank in ranks_by_aicc[::-1] if rank in matching_ranks
        ]
        await driver.press("/", *"best", "enter")
        assert sorted(get_listed_ranks(driver)) == [1, 2, 3]
        await driver.press("/", "3", "enter")
        await driver.wait_for_text("'3' is not a wavelength here", "Write a size as n=4")
        await driver.press("escape", "/", *"n=2", "enter", "r")
        assert (driver.app.active_screen.model_list.rank, len(get_listed_ranks(driver))) == (1, 13)


async def test_wide_layout_updates_chart_and_summary_with_cursor(launch_app):
    async with launch_app(make_fit(sets=SUBSETS), size=(200, 50)) as driver:
        await driver.wait_for_text("Predicted by fat", "Rank 1 GLM3(1004,1010,1022)", "Q1", "Q5")
        await driver.press("down", "3", "right")
        await driver.wait_for_text(
            "Rank 2 GLM2(1004,1010)", "1000: not in this model; used by 30.8%"
        )
        await driver.press("4", "right", "enter")
        await driver.wait_for_text("Size 1, rank 3", "Rank 3 GLM1(1004)")
        await driver.pilot.resize_terminal(80, 24)
        await driver.wait_for_text("Error in fat by size")
        assert "Rank 3 GLM1" not in driver.screen_text
        await driver.pilot.resize_terminal(20, 6)
        await driver.press("1", "6", "z", "?", "escape")


async def test_chart_cursor_stays_on_sample_and_shows_selected_interval(launch_app):
    fit = make_fit(sets=SUBSETS)
    lowest_row = int(fit.data.reference("fat").argmin())
    async with launch_app(fit) as driver:
        await driver.press("right", "down", "i", *"99%", "enter")
        results = predict(fit, fit.data, 2, 0.99)
        value = results.predicted[lowest_row, 0]
        upper = results.upper[lowest_row, 0]
        await driver.wait_for_text(
            f"Sample {lowest_row + 1}:", f"{value:.4g} +/- {upper - value:.3g}", "99%"
        )


async def test_exclusion_can_be_restored_and_undone(launch_app):
    async with launch_app(make_fit(make_spectra_with_outlier())) as driver:
        await driver.press("x")
        assert driver.app.state.exclusions == {}
        await driver.press("g", "enter", "x", *"quite a spill", "enter")
        assert driver.app.state.exclusions == {"7": "quite a spill"}
        await driver.press("escape")
        await driver.wait_for_text("x excluded", "1 exclusion changed")
        await driver.press("q")
        await driver.wait_for_text("1 exclusion changed since the last fit")
        await driver.press("escape", "X", "enter")
        assert driver.app.state.exclusions == {}
        await driver.press("u")
        assert driver.app.state.exclusions == {"7": "quite a spill"}
        await driver.press("u", "u")
        await driver.wait_for_text("nothing to undo")
        assert driver.app.state.exclusions == {}


async def test_markup_and_control_characters_in_ids_are_escaped(launch_app):
    ids = [f"[b]{row}[/x]\x1b[2J" for row in range(40)]
    data = replace(make_spectra_with_outlier(ids), name="[red]a[/].csv")
    async with launch_app(make_fit(data)) as driver:
        await driver.press("g")
        await driver.wait_for_text("[b]6[/x]\\x1b[2J")
        await driver.press("enter", "x")
        await driver.wait_for_text("Exclude sample [b]6[/x]\\x1b[2J", "[red]a[/].csv")
        assert "\x1b" not in driver.screen_text


async def test_quit_prompts_to_save_chosen_model(launch_app):
    async with launch_app(make_fit()) as driver:
        await driver.press("down", "c")
        await driver.wait_for_text("> 2 GLM", "unsaved")
        await driver.press("q")
        await driver.wait_for_text("The fit is not saved")
        await driver.press("escape")
        assert driver.app.return_code is None
        driver.send_keys("q", "s", "enter")
        await driver.app._task
    assert store.load("fit.wpk").chosen == 2


async def test_replacing_a_file_requires_confirmation(launch_app, working_directory):
    (working_directory / "existing.wpk").write_bytes(b"original")
    async with launch_app(make_fit()) as driver:
        await driver.press("w", *"existing", "enter")
        await driver.wait_for_text("existing.wpk already exists")
        await driver.press("enter", "n", *"nowhere/x", "enter")
        await driver.wait_for_text("does not exist")
        await driver.press("escape")
        assert (working_directory / "existing.wpk").read_bytes() == b"original"
        await driver.press("w", *"existing", "enter", "y")
        await driver.wait_for_text("Saved")
    assert len(store.load("existing.wpk").models) == 3


async def test_every_export_is_of_the_model_under_the_cursor(launch_app, working_directory):
    fit = make_fit()
    async with launch_app(fit) as driver:
        await driver.press("down")
        for export_format in EXPORT_FORMATS.values():
            await driver.press("e", *export_format.label, "enter", *"spectrum", "enter")
            if export_format.suffix == ".xlsx":
                await driver.wait_for_text("Calibration data", "Omit")
                await driver.press("enter")
            await driver.wait_for_text(f"fit-fat-model-2{export_format.suffix}")
            await driver.press("enter")
            assert (working_directory / f"fit-fat-model-2{export_format.suffix}").stat().st_size
    prediction = runpy.run_path("fit-fat-model-2.py")["predict"](fit.data.values[0].tolist())
    assert prediction == pytest.approx(predict(fit, fit.data, 2).predicted[0, 0])


async def test_summary_is_configured_copied_saved_and_appended(launch_app, working_directory):
    async with launch_app(make_fit()) as driver:
        await driver.press("y")
        assert "Fit Statistics" in driver.app.clipboard
        await driver.press("t")
        driver.app.screen.query_one("Form").focus_setting("fit_statistics")
        await driver.press("enter", "y")
        await driver.wait_for_text("Rank 1 GLM3")
        await driver.press("y")
        assert "Fit Statistics" not in driver.app.clipboard
        assert "Analysis of Variance" in driver.app.clipboard
        await driver.press("v", "down", "y")
        assert driver.app.clipboard.startswith("Rank 1 GLM3")
        assert driver.app.clipboard.count("\n") == 2

        await driver.press("W", *"rtf", "enter", "enter")
        assert (working_directory / "fit-fat-summary-1.rtf").read_bytes().startswith(b"{\\rtf")
        await driver.press("A", *"json", "enter", "enter", "tab", "down", "A", "enter", "enter")
    reports = json.loads((working_directory / "fit-fat-report.json").read_bytes())
    assert [report["rank"] for report in reports] == [1, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="uses shell scripts")
async def test_summary_is_sent_to_editor_and_printer(launch_app, working_directory, monkeypatch):
    for name, body in {"lp": 'cp "$1" printed', "mock_editor": 'echo checked >> "$1"'}.items():
        (working_directory / name).write_text(f"#!/bin/sh\n{body}\n", encoding="utf-8")
        (working_directory / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{working_directory}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("VISUAL", "mock_editor")
    async with launch_app(make_fit()) as driver:
        await driver.press("L", "y")
        await driver.wait_for_text("Sent to the printer")
        monkeypatch.setattr(driver.app, "suspend", nullcontext)
        await driver.press("E", *"edited", "enter")
        monkeypatch.setenv("VISUAL", "no-such-editor")
        await driver.press("E")
        await driver.wait_for_text("Set EDITOR")
    printed = (working_directory / "printed").read_text(encoding="utf-8")
    assert printed.startswith("Rank 1 GLM3")
    assert (working_directory / "edited.txt").read_text(encoding="utf-8") == printed + "checked\n"


async def test_specific_models_are_added_once(launch_app, working_directory):
    async with launch_app(make_fit()) as driver:
        await driver.press("a", "enter", "a", "enter", "down", "a", "enter")
        assert driver.app.state.form_values["specific"] == "fit-fat-specific.txt"
    assert (
        working_directory / "fit-fat-specific.txt"
    ).read_bytes() == b"3,1004,1010,1022\n2,1004,1010\n"


async def test_saved_predictions_match_engine(launch_app, working_directory):
    fit = make_fit()
    new_spectra = make_spectra(5, seed=3)
    write_csv(working_directory / "new.csv", new_spectra)
    async with launch_app(fit) as driver:
        await driver.press("down", "p", *"new.csv", "enter")
        await driver.wait_for_text("fat 5 spectra rank 2 95%", "RMSEP")
        await driver.press("w", "enter", "escape")
        assert driver.app.active_screen.model_list.rank == 2
    rows = csv.DictReader(
        (working_directory / "new-predicted.csv").read_text(encoding="utf-8").splitlines()
    )
    values = [float(row["predicted"]) for row in rows]
    np.testing.assert_allclose(values, predict(fit, new_spectra, 2).predicted[:, 0])


async def test_queued_keys_skip_intermediate_charts(launch_app, monkeypatch):
    fit = make_fit()
    async with launch_app(replace(fit, models=fit.models * 100)) as driver:
        charts = driver.app.active_screen.charts
        drawn_ranks = []
        original = charts.build_predicted_chart
        monkeypatch.setattr(
            charts,
            "build_predicted_chart",
            lambda *arguments: drawn_ranks.append(arguments[0]) or original(*arguments),
        )
        await driver.press(*["down"] * 200)
        await driver.wait_for_text("201/300")
        assert drawn_ranks[-1] == 201
        assert len(drawn_ranks) < 10


async def test_help_lists_bindings_and_palette_runs_actions(launch_app):
    async with launch_app(make_fit()) as driver:
        await driver.press("?")
        await driver.wait_for_text("/ Filter by size")
        await driver.press("q", "ctrl+p", *"resid", "enter")
        await driver.wait_for_text("Residual by fat")
        await driver.press(":", *"plain", "enter")
        await driver.wait_for_text("o fitted")
        assert not any("⠀" <= character <= "⣿" for character in driver.screen_text)


async def test_exception_in_action_shows_error_and_preserves_state(launch_app, monkeypatch):
    async with launch_app(make_fit(), expect_error=True) as driver:
        monkeypatch.setattr(
            driver.app.active_screen.chart_view, "move_cursor", lambda offset: 1 / 0
        )
        await driver.press("right")
        await driver.wait_for_text("Internal error in wavepick (ZeroDivisionError)")
        assert "1 / 0" in get_state_path("fault.log").read_text(encoding="utf-8")
        await driver.press("enter", "down")
        await driver.wait_for_text("2/3")


async def test_wavelength_labels_are_rounded_to_distinguishing_decimals(launch_app):
    data = make_spectra()
    axis = 1000.00137 + 0.5 * np.arange(20)
    fit = make_fit(type(data).from_arrays(data.values, axis, {"fat": data.reference("fat")}))
    async with launch_app(fit) as driver:
        await driver.wait_for_text("1001.0 1002.5 1005.5")
