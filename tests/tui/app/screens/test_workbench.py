"""Explore, Diagnostics, and Review of latent models."""

import csv
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from support.app_driver import write_csv
from support.latent_fits import find_rank, get_latent_fit
from support.latent_reference import load_sample
from wavepick.engine.errors import Stopped
from wavepick.engine.latent import diagnostics


def get_fit_with_chosen_model(name, model):
    fit = get_latent_fit(name)
    return fit.choose(find_rank(fit, model))


async def test_explore_detects_and_excludes_outlying_spectrum(launch_app, working_directory):
    data = load_sample("tecator").take(range(40))
    values = data.values.copy()
    values[11, 40:43] += 1
    write_csv(working_directory / "outlier.csv", replace(data, values=values))
    async with launch_app("outlier.csv") as driver:
        await driver.wait_for_text("40 spectra")
        await driver.press("o")
        await driver.wait_for_text("PCA, 2 PCs", "95%", "99%")
        await driver.press("r", "down", "down")
        await driver.wait_for_text("ROBPCA, 2 PCs", "cut-offs")
        await driver.press("g", "enter")
        await driver.wait_for_text("Sample 12:", "orthogonal", "sample 12")
        await driver.press("v")
        await driver.wait_for_text("Spectral residual by")
        await driver.press("escape", "x", *"spike", "enter")
        await driver.wait_for_text("39 spectra", "x excluded", "─ score distance")
        assert driver.app.state.exclusions == {"12": "spike"}
        await driver.press("u")
        await driver.wait_for_text("ROBPCA, 2 PCs 40 spectra")
        await driver.press("+")
        await driver.wait_for_text("ROBPCA, 3 PCs", "cut-offs")
        await driver.press("escape", "escape")
        await driver.wait_for_text("wavepick Data")


async def test_explore_reports_invalid_options_and_recovers(launch_app):
    async with launch_app(get_latent_fit("two")) as driver:
        await driver.wait_for_text("Review")
        await driver.press("o", "o")
        await driver.set_field("x_from", "5000")
        await driver.press("y")
        await driver.wait_for_text("No column is left")
        await driver.press("t", "g", "x", "tab", "right", "o")
        await driver.set_field("x_from", "900")
        await driver.set_field("exclude", "7")
        await driver.press("y", "down", "down", "down", "down")
        await driver.wait_for_text("Loadings of PC 1", "58 spectra")
        await driver.press("right")
        await driver.wait_for_text("900:")
        await driver.press("escape", "escape")
        await driver.wait_for_text("wavepick Review")


async def test_outliers_tab_identifies_and_excludes_sample(launch_app):
    fit = get_fit_with_chosen_model("two", "PLS4")
    outliers = diagnostics.outliers(fit)
    worst_index = np.maximum(
        outliers.t2 / outliers.limits.t2, outliers.q / outliers.limits.q
    ).argmax()
    async with launch_app(fit) as driver:
        await driver.wait_for_text("Review")
        await driver.press("5")
        await driver.wait_for_text("Q by T2", "95% limits")
        await driver.press("g", "enter", "5")
        await driver.wait_for_text(
            "Orthogonal distance", "score distance", f"Sample {outliers.ids[worst_index]}"
        )
        await driver.press("x", "enter")
        assert set(driver.app.state.exclusions) == {"5", outliers.ids[worst_index]}


async def test_model_list_and_charts_switch_reference(launch_app):
    fit = get_fit_with_chosen_model("two", "PLS4")
    fat, protein = (statistics["rmsecv"] for statistics in fit.model().statistics)
    async with launch_app(fit) as driver:
        await driver.wait_for_text("Predicted by fat", f"{fat:.2f}")
        await driver.press("m")
        await driver.wait_for_text("Predicted by protein", "PLS 4 protein", f"{protein:.3f}")
        await driver.press("3")
        await driver.wait_for_text("Coefficient for protein")
        await driver.press("4")
        await driver.wait_for_text("Error in protein")


async def test_diagnostic_is_shown_as_chart_and_table_and_saved(launch_app, working_directory):
    fit = get_fit_with_chosen_model("two", "PLS4")
    async with launch_app(fit) as driver:
        await driver.wait_for_text("Review")
        await driver.press("d")
        await driver.wait_for_text("Error, fat", "minimum 4 (suggested), one-sigma", "chart 1 of 6")
        await driver.press("shift+tab", "o")
        await driver.set_field("shuffles", "19")
        await driver.press("y")
        await driver.wait_for_text("Explained, protein")
        await driver.press(*["down"] * 6)
        await driver.wait_for_text("have a VIP over 1")
        await driver.press("t")
        await driver.wait_for_text("Wavelength VIP")
        await driver.press("w", "enter", "escape", "escape", "d")
        await driver.wait_for_text("VIP by")
    with (working_directory / "fit-vip.csv").open(encoding="utf-8") as stream:
        saved_vip = [float(row["vip"]) for row in csv.DictReader(stream)]
    assert saved_vip == pytest.approx(diagnostics.structure(fit).vip)


async def test_slow_diagnostic_runs_in_background_and_can_be_stopped(launch_app, monkeypatch):
    original_chance_test = diagnostics.chance_test
    release_event = Event()
    stopped_event = Event()

    def blocking_chance_test(fit, rank, shuffles, stop, advance):
        advance(0.25)
        while not release_event.wait(0.01):
            if stop.is_set():
                stopped_event.set()
                raise Stopped
        return original_chance_test(fit, rank, shuffles, stop, advance)

    monkeypatch.setattr(diagnostics, "chance_test", blocking_chance_test)
    async with launch_app(get_fit_with_chosen_model("two", "PLS4")) as driver:
        await driver.wait_for_text("Review")
        await driver.press("d", "end", "up")
        await driver.wait_for_text("Enter runs it")
        await driver.press("enter")
        await driver.wait_for_text("Working… 25%")
        await driver.press("s")
        await driver.wait_for_text("Enter runs it")
        assert stopped_event.wait(10)
        await driver.press("enter", "escape")
        await driver.wait_for_text("wavepick Review")
        release_event.set()
        await driver.press("d")
        await driver.wait_for_text("P = 0.005")


async def test_classifier_has_class_charts_and_diagnostics(launch_app):
    async with launch_app(get_fit_with_chosen_model("coffee", "PLSDA4")) as driver:
        await driver.wait_for_text(
            "Accuracy", "all 1,841", "Own class's score", "Brasil Ethiopia Vietnam"
        )
        await driver.press("2", "right")
        await driver.wait_for_text("Lead over next class", "(Brasil")
        await driver.press("escape", "4")
        await driver.wait_for_text("Accuracy by size")
        await driver.press("d")
        await driver.wait_for_text(
            "True Brasil Ethiopia Vietnam None Sens. Spec.", "CV Brasil 15 0 0"
        )
        await driver.press("down")
        await driver.wait_for_text("ROC of Brasil", "AUC 1.000")
        await driver.press("down", "down", "down", "down")
        await driver.wait_for_text("B Brasil E Ethiopia V Vietnam")


async def test_simca_has_class_charts_and_an_acceptance_plot(launch_app):
    async with launch_app(get_fit_with_chosen_model("coffee_simca", "SIMCA")) as driver:
        await driver.wait_for_text("SIMCA", "Own class's score")
        await driver.press("2")
        await driver.wait_for_text("Lead over next class")
        await driver.press("3", "4")
        await driver.wait_for_text("Accuracy by size")
        await driver.press("d")
        await driver.wait_for_text("True Brasil Ethiopia Vietnam None Sens. Spec.")
        await driver.press("down", "down")
        await driver.wait_for_text("Acceptance by Brasil", "log(1 + T2 term)")


async def test_text_reference_replaces_a_regression_method_with_auto(launch_app):
    async with launch_app("sample:coffee") as driver:
        await driver.wait_for_text("origin", "Ethiopia (20)")
        driver.app.state.form_values["method"] = "glm"
        await driver.press("enter")
        await driver.wait_for_text("method auto", "No wavelength search")
